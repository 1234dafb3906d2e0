//! Full-text search over every branch of every session.

mod excerpt;
mod index;
mod ranking;
mod stems;
mod terms;
mod words;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::excerpt::Excerpt;
pub(crate) use self::index::SESSIONS_TOOL;
pub(super) use self::index::{
    IndexEntry, IndexText, add, clear, count_orphans, covers, indexed_numbers, merge_all, merge_some, remove,
    was_misjudged,
};
use self::terms::Terms;
use super::Store;
use super::db::columns::{self, Key};
use super::db::view::{View, unexpired};
use super::read::nodes::Rows;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;

/// Which sessions a search sees, from where it is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// This Git repository with its linked worktrees, or outside Git this exact directory.
    #[default]
    Repo,
    /// This Git worktree, or outside Git this exact directory.
    Worktree,
    /// Every session.
    All,
}

/// What to search for, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchQuery {
    /// Literal words, all required in one item. Punctuation within one only asks that its parts be adjacent.
    pub words: String,
    /// Where the search is made from. This worktree's sessions come first.
    pub workspace: Workspace,
    /// How far it reaches from there.
    pub scope: Scope,
    /// A session to leave out.
    pub exclude: Option<SessionId>,
    /// The most sessions to return. The default is five.
    pub limit: usize,
    /// How many sessions to pass over first.
    pub offset: usize,
}

/// One page of the sessions that match.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SearchPage {
    /// How many sessions match in all.
    pub total_sessions: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// This worktree's first, then by BM25, then the newest.
    pub sessions: Vec<SessionMatch>,
}

/// A session that matches.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionMatch {
    /// Its id.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// Its title.
    pub title: String,
    /// Where it runs.
    pub workspace: Workspace,
    /// How many matching items have no excerpt here.
    pub omitted_matches: usize,
    /// From its two best items.
    pub excerpts: Vec<Excerpt>,
}

impl Scope {
    /// Whether a search made from `here` sees a session whose workspace is `there`.
    pub fn includes(self, here: &Workspace, there: &Workspace) -> bool {
        let in_worktree = here.path == there.path
            || here.worktree.as_ref().is_some_and(|worktree| match &there.worktree {
                Some(other) => other == worktree,
                // It was begun before `git init`.
                None => there.path.starts_with(worktree),
            });
        match self {
            Self::All => true,
            Self::Repo => in_worktree || here.repository.is_some() && here.repository == there.repository,
            Self::Worktree => in_worktree,
        }
    }
}

impl SearchQuery {
    /// A search for `words` in the repository around `workspace`.
    pub fn new(words: impl Into<String>, workspace: Workspace) -> Self {
        Self { words: words.into(), workspace, scope: Scope::Repo, exclude: None, limit: 5, offset: 0 }
    }
}

impl Store {
    /// Finds the sessions that have an item with all the words, ignoring case, accents and English endings.
    ///
    /// No query is a syntax error. One that is blank, or over 4 KiB, is refused.
    pub fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        let terms = Terms::parse(&query.words)?;
        let (total_sessions, found) = self.view(|view| {
            let in_scope = view.in_scope(query)?;
            let mut ranked = ranking::rank(view, &terms, in_scope.keys().copied())?;
            ranked.sort_by(|a, b| {
                (in_scope[&b.key].cmp(&in_scope[&a.key]))
                    .then(a.score().total_cmp(&b.score()))
                    .then(b.key.cmp(&a.key))
            });
            let page = ranked.iter().skip(query.offset).take(query.limit).map(|hits| {
                let session = view.session(hits.key)?;
                let rows = Rows { connection: view, id: session.id, key: hits.key };
                let items = hits
                    .best()
                    .filter_map(|number| rows.item(number).transpose())
                    .collect::<Result<Vec<_>>>()?;
                Ok((session, hits.count, items))
            });
            Ok((ranked.len(), page.collect::<Result<Vec<_>>>()?))
        })?;

        let mut sessions = Vec::new();
        for (session, matches, items) in found {
            let excerpts =
                items.iter().map(|item| Excerpt::of(self, item, &terms)).collect::<Result<Vec<_>>>()?;
            sessions.push(SessionMatch {
                session: session.id,
                short_id: session.short_id,
                title: session.title,
                workspace: session.workspace,
                omitted_matches: matches - excerpts.len(),
                excerpts,
            });
        }
        let next_offset =
            Some(query.offset.saturating_add(sessions.len())).filter(|&next| next < total_sessions);
        Ok(SearchPage { total_sessions, next_offset, sessions })
    }
}

impl View<'_> {
    /// The sessions that `query` sees, and whether each is in the worktree that it is made from.
    fn in_scope(&self, query: &SearchQuery) -> Result<FxHashMap<Key, bool>> {
        let sql = concat!(
            "SELECT key, workspace, worktree, repository FROM sessions NOT INDEXED
             WHERE stage = 'listed' AND id IS NOT ?3 AND ",
            unexpired!()
        );
        let mut statement = self.prepare_cached(sql)?;
        let mut rows = statement.query((self.cutoff, self.exempt(), query.exclude))?;
        let mut sessions = FxHashMap::default();
        while let Some(row) = rows.next()? {
            let there = columns::workspace_at(row, 1)?;
            if query.scope.includes(&query.workspace, &there) {
                sessions.insert(row.get(0)?, Scope::Worktree.includes(&query.workspace, &there));
            }
        }
        Ok(sessions)
    }
}
