//! Finding the commits of a pull request, with no network.

use rustc_hash::FxHashSet;

use super::commits::{CommitQuery, named_by};
use super::tracer::Credit;
use crate::model::error::{Error, Result};
use crate::model::evidence::Evidence;
use crate::model::git_mentions::pull_request_parts;
use crate::store::{Scope, Store};
use crate::sys::git::{self, Commit, Objects, Repository};

/// The branches that pull requests are usually made against.
const TRUNKS: [&str; 3] = ["main", "master", "HEAD"];

/// The commits of a pull request, and the sessions that opened it or were linked to it.
///
/// The commits are those of its merge or squash. Before it has one, they are those of the branch that a session opened
/// it from, and once that branch is gone, those that sessions made on it.
pub(super) fn find(
    store: &Store,
    query: &CommitQuery,
    number: u32,
    repository: &Repository,
    objects: &mut Objects,
) -> Result<(Vec<Commit>, Vec<Credit>)> {
    // Every repository numbers its pull requests from 1, so other repositories' sessions never count.
    let scope = if query.scope == Scope::All { Scope::Repo } else { query.scope };
    let within = (scope, query.workspace.clone());
    let own_name = query.workspace.repository().and_then(git::origin_url).and_then(|url| name_on_host(&url));
    let mut records = store.recorded_pull_requests(Some(&within))?;
    records.retain(|record| {
        pull_request_parts(&record.what.url).is_some_and(|(name, found)| {
            found == number && own_name.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(name))
        })
    });
    let links = Vec::from_iter(records.iter().map(|record| Credit::new(record.place, Evidence::PullRequest)));
    if let Some(merge) = merge_of(number, repository, objects)? {
        return Ok((named_by(&merge.hash, repository, objects)?, links));
    } else if records.is_empty() {
        return Err(Error::UnknownPullRequest { number });
    }

    // Some agents note the branch only when a session starts, so the session's last commit may know better.
    let made = store.recorded_commits(Some(&within), |_| true)?;
    let branches = records.iter().flat_map(|record| {
        let earlier = made.iter().filter(|it| {
            it.place.session == record.place.session && it.what.created_at <= record.finished_at
        });
        [&record.what.branch]
            .into_iter()
            .chain(earlier.max_by_key(|it| it.what.created_at).map(|it| &it.what.branch))
    });
    let Some(branch) = branches.flatten().find(|branch| !TRUNKS.contains(&branch.as_str())) else {
        return Ok((Vec::new(), links));
    };
    let base = records.iter().find_map(|record| record.what.base.as_deref());
    let mut hashes = unmerged_commits(branch, base, repository, objects)?;
    if hashes.is_empty() {
        let on_branch = made.iter().filter(|it| it.what.branch.as_ref() == Some(branch));
        hashes.extend(on_branch.rev().filter_map(|it| it.what.hash.clone()));
    }
    let mut commits = Vec::new();
    for hash in &hashes {
        commits.extend(objects.commit(hash)?);
    }
    // An amend keeps the author's time, and only its last form belongs to the pull request.
    let mut seen = FxHashSet::default();
    commits.retain(|commit| seen.insert((commit.authored_at, commit.parents.clone())));
    Ok((commits, links))
}

/// The commit that merged or squashed a pull request, by the message that GitHub, Bitbucket, Gitea or GitLab gives it.
fn merge_of(number: u32, repository: &Repository, objects: &mut Objects) -> Result<Option<Commit>> {
    if objects.commit("HEAD")?.is_none() {
        return Ok(None);
    }
    let (start, end) = (format!("Merge pull request #{number} "), format!("#{number})"));
    let pattern = format!(r"^{start}|\((pull request )?#{number}\)|^See merge request .*!{number}$");
    let mut found = Vec::new();
    for hash in repository.commits_saying(&pattern)? {
        found.extend(objects.commit(&hash)?);
    }
    // Another commit's body may quote the subject of the right one, and a backport repeats it.
    found.retain(|commit| commit.parents.len() > 1 || commit.subject.ends_with(&end));
    Ok(found.into_iter().min_by_key(|commit| (!commit.subject.starts_with(&start), commit.committed_at)))
}

fn unmerged_commits(
    branch: &str,
    base: Option<&str>,
    repository: &Repository,
    objects: &mut Objects,
) -> Result<Vec<String>> {
    let mut tips = Vec::new();
    for reference in [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")] {
        tips.extend(objects.commit(&reference)?.map(|tip| tip.hash));
    }
    let mut revisions = Vec::from_iter(tips.into_iter().take(1));
    for trunk in TRUNKS.into_iter().chain(base) {
        for reference in [format!("refs/heads/{trunk}"), format!("refs/remotes/origin/{trunk}")] {
            revisions.extend(objects.commit(&reference)?.map(|trunk| format!("^{}", trunk.hash)));
        }
    }
    let has_tip_and_trunk = revisions.len() > 1 && !revisions[0].starts_with('^');
    if !has_tip_and_trunk {
        return Ok(Vec::new());
    }
    Ok(repository.commits_in(&Vec::from_iter(revisions.iter().map(String::as_str)))?)
}

/// The name of a repository in its address on a host. A path on this machine says nothing of that.
fn name_on_host(url: &str) -> Option<String> {
    let name = url.trim_end_matches('/').rsplit(['/', ':']).next()?.trim_end_matches(".git");
    (url.contains(':') && !url.starts_with("file:")).then(|| name.to_owned())
}
