//! Matching commits to the commands with which sessions made them.

use jiff::Timestamp;

use super::attribution::MAX_EDIT_AGE;
use super::change::CLOCK_SLACK;
use super::tracer::Credit;
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::workspace::Workspace;
use crate::store::{Recorded, Scope, SessionCommit, Store, Within};
use crate::sys::git::Commit;

/// A shorter subject, such as "fix lint", is no reason even to guess.
pub(super) const TELLING_SUBJECT_BYTES: usize = 20;

/// For each of `commits`, which are in the repository around `here`, the calls that made it or an earlier form of it.
pub(super) fn credits(
    store: &Store,
    commits: &[Commit],
    here: &Workspace,
    within: Within,
) -> Result<Vec<Vec<Credit>>> {
    let may_be = |made: &SessionCommit| {
        commits.iter().any(|commit| has_hash(made, commit) || has_subject(made, commit))
    };
    let recorded = store.recorded_commits(within, may_be)?;
    let of_commit = |commit| {
        recorded
            .iter()
            .filter_map(|made| Some(Credit::new(made.place, evidence_of(made, commit, here)?)))
            .collect()
    };
    Ok(commits.iter().map(of_commit).collect())
}

/// What shows that a commit which a session `made` is `commit`, or an earlier form of it.
fn evidence_of(made: &Recorded<SessionCommit>, commit: &Commit, here: &Workspace) -> Option<Evidence> {
    let is_here = Scope::Repo.includes(here, &made.workspace);
    let has_subject = has_subject(&made.what, commit);
    let had_begun = |time: Timestamp| made.what.created_at.duration_since(time) <= CLOCK_SLACK;
    if has_hash(&made.what, commit) && (is_here || has_subject) {
        Some(Evidence::Hash)
    } else if !is_here || !has_subject {
        None
    } else if had_begun(commit.authored_at)
        && commit.authored_at.duration_since(made.finished_at) <= CLOCK_SLACK
    {
        Some(Evidence::Message)
    } else {
        // People and bots use one subject again and again, so only a recent one is a reason to guess.
        let is_recent = commit.authored_at.duration_since(made.finished_at) <= MAX_EDIT_AGE;
        (had_begun(commit.committed_at) && is_recent && commit.subject.len() >= TELLING_SUBJECT_BYTES)
            .then_some(Evidence::Guess)
    }
}

fn has_hash(made: &SessionCommit, commit: &Commit) -> bool {
    made.hash.as_ref().is_some_and(|hash| commit.hash.starts_with(hash))
}

/// Git prints all of a message's first paragraph as its subject, so that may be longer than its first line.
fn has_subject(made: &SessionCommit, commit: &Commit) -> bool {
    let rest = made.subject.strip_prefix(&commit.subject).filter(|_| !commit.subject.is_empty());
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(' ') && commit.subject.len() >= TELLING_SUBJECT_BYTES
    })
}
