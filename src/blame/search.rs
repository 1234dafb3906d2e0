//! A search that also takes a commit's hash.

use super::commits::{CommitQuery, Commits};
use crate::model::error::{Error, Result};
use crate::model::evidence::Evidence;
use crate::model::git_mentions::is_hash;
use crate::store::{Filter, SearchPage, SearchQuery, SessionCommit, Store};

/// Like [`Store::search`]. If the query is the hash of a commit, the sessions behind that commit come first, whether
/// they printed more of the hash, less of it, or none.
pub(crate) fn search(store: &Store, query: &SearchQuery) -> Result<SearchPage> {
    let hash = query.words.trim().to_ascii_lowercase();
    if !is_hash(&hash) || query.exact || query.only != Filter::default() {
        return store.search(query);
    }
    let commits = Commits::Revisions(hash.clone());
    let mut first = match store.blame_commits(&CommitQuery {
        scope: query.scope,
        ..CommitQuery::new(commits, query.workspace.clone())
    }) {
        Ok(blame) => Vec::from_iter(
            blame
                .sessions
                .iter()
                .filter(|it| it.evidence != Evidence::Guess)
                .map(|it| (it.session, it.anchor)),
        ),
        // The commit may have been replaced, or be in another repository.
        Err(
            Error::NoRepository { .. }
            | Error::UnknownRevision { .. }
            | Error::ShallowCommit { .. }
            | Error::Git { .. },
        ) => Vec::new(),
        Err(error) => return Err(error),
    };
    let is_it = |made: &SessionCommit| {
        made.hash.as_ref().is_some_and(|own| own.starts_with(&hash) || hash.starts_with(own))
    };
    let recorded = store.recorded_commits(Some(&(query.scope, query.workspace.clone())), is_it)?;
    first.extend(recorded.iter().map(|made| (made.place.session, made.what.anchor)));
    first.retain(|(session, _)| Some(*session) != query.exclude);
    store.search(&SearchQuery { first, ..query.clone() })
}
