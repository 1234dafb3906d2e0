//! All the evidence on some commits: the writers of their lines, and the commands that made them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attribution::{Change, Period};
use super::proposals;
use super::tracer::{
    Authors, CLOCK_SLACK, Credit, MAX_FILE_BYTES, Tracer, Version, Writer, map_with_objects,
};
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{Recorded, Scope, SessionCommit, Store};
use crate::sys::git::{Commit, FileDiff, Objects, Repository};

/// A shorter subject, such as "fix lint", is no reason even to guess.
const TELLING_SUBJECT_BYTES: usize = 20;
/// Guesses and old edits name a session only if they have this weight in the commit.
const DOUBTFUL_WEIGHT: usize = 100;
/// Old edits also do if they explain one in this many of the commit's lines.
const OLD_EDITS_SHARE: u64 = 4;

/// All that is known of one commit's authors.
pub(super) struct Traced {
    pub(super) commit: Commit,
    pub(super) added_lines: u64,
    /// Each added line that an agent wrote, by its file and its index there.
    pub(super) files: Vec<(PathBuf, Vec<(usize, Writer)>)>,
    /// What ties sessions to the commit apart from its added lines.
    pub(super) others: Vec<Credit>,
}

/// What the lines of one session in a commit add up to.
#[derive(Default)]
struct Support {
    is_firm: bool,
    old_lines: u64,
    weight: usize,
}

/// Traces each of `commits`, to the sessions `within` a scope around a folder of their repository.
pub(super) fn all(
    store: &Store,
    repository: &Repository,
    commits: &[Commit],
    within: &(Scope, Workspace),
) -> Result<Vec<Traced>> {
    let mut all = by_their_lines(store, repository, commits, within)?;
    let may_be = |made: &SessionCommit| {
        commits.iter().any(|commit| has_hash(made, commit) || has_subject(made, commit))
    };
    let recorded = store.recorded_commits(Some(within), may_be)?;
    for traced in &mut all {
        for made in &recorded {
            traced.others.extend(
                evidence_of(made, &traced.commit, &within.1)
                    .map(|evidence| Credit::new(made.place, evidence)),
            );
        }
        traced.drop_unfounded_sessions();
        let Commit { subject, authored_at, .. } = &traced.commit;
        let has_session =
            !traced.others.is_empty() || traced.files.iter().any(|(_, lines)| !lines.is_empty());
        if !has_session && subject.len() >= TELLING_SUBJECT_BYTES {
            let proposal = proposals::recent(store, &[subject], Some(within), *authored_at)?;
            traced.others.extend(proposal.map(|proposal| Credit::new(proposal.place, Evidence::Guess)));
        }
    }
    Ok(all)
}

fn by_their_lines(
    store: &Store,
    repository: &Repository,
    commits: &[Commit],
    within: &(Scope, Workspace),
) -> Result<Vec<Traced>> {
    let last =
        commits.iter().map(|commit| commit.committed_at.max(commit.authored_at)).max().unwrap_or_default();
    let tracer = Tracer::new(
        store,
        repository.worktree(),
        Some(within),
        last.saturating_add(CLOCK_SLACK).unwrap_or(last),
    );
    let indexes =
        FxHashMap::from_iter(commits.iter().enumerate().map(|(index, commit)| (commit.hash.as_str(), index)));
    let new = |commit: &Commit| Traced {
        commit: commit.clone(),
        added_lines: 0,
        files: Vec::new(),
        others: Vec::new(),
    };
    let mut all = Vec::from_iter(commits.iter().map(new));

    // A file's edits are read once for all the commits that change it.
    let diffs = repository.diffs(&Vec::from_iter(commits.iter().map(|commit| commit.hash.as_str())))?;
    let mut by_path = BTreeMap::<&Path, Vec<(usize, &FileDiff)>>::new();
    for diff in &diffs {
        let path = diff.new_path.as_deref().or(diff.old_path.as_deref());
        let Some((&index, path)) = indexes.get(diff.commit.as_str()).zip(path) else { continue };
        all[index].added_lines += diff.added.iter().map(|lines| lines.len() as u64).sum::<u64>();
        by_path.entry(path).or_default().push((index, diff));
    }
    let files = Vec::from_iter(by_path);
    let found = map_with_objects(repository, &files, |objects, (path, diffs)| {
        let mut found = Vec::new();
        for &(index, diff) in diffs {
            let Authors { lines, removals } = authors_of(&tracer, &commits[index], path, diff, objects)?;
            let added = diff.added.iter().cloned().flatten();
            found.push((
                index,
                Vec::from_iter(added.filter_map(|line| Some((line, (*lines.get(line)?)?)))),
                removals,
            ));
        }
        tracer.forget(path);
        Ok(found)
    })?;
    for ((path, _), found) in files.iter().zip(found) {
        for (index, lines, removals) in found {
            all[index].files.push((path.to_path_buf(), lines));
            all[index].others.extend(removals);
        }
    }
    Ok(all)
}

fn authors_of(
    tracer: &Tracer,
    commit: &Commit,
    path: &Path,
    diff: &FileDiff,
    objects: &mut Objects,
) -> Result<Authors> {
    let version = Version { commit: Some(commit), path, old_path: diff.old_path.as_deref() };
    let old = match commit.parents.first().zip(version.old_path) {
        Some((parent, old_path)) => objects.text(parent, old_path, MAX_FILE_BYTES)?,
        None => None,
    };
    let new = objects.text(&commit.hash, path, MAX_FILE_BYTES)?.unwrap_or_default();
    let change = Change::new(old.as_deref(), &new, &diff.removed, &diff.added, Period::of(commit, objects)?);
    tracer.authors(&version, &change, Some(objects))
}

impl Traced {
    /// Forgets each session that has no more in the commit than lines which were moved, or a few lines which someone
    /// else may have written again.
    fn drop_unfounded_sessions(&mut self) {
        let lines = self.files.iter().flat_map(|(_, lines)| lines).filter_map(|(_, writer)| writer.credit());
        let mut supports = FxHashMap::<SessionId, Support>::default();
        for Credit { place, evidence, weight, is_old } in lines {
            let support = supports.entry(place.session).or_default();
            let is_new_text = evidence == Evidence::Edits && weight > 0;
            support.is_firm |= evidence == Evidence::Note || is_new_text && !is_old;
            support.old_lines += u64::from(is_new_text && is_old);
            support.weight += weight;
        }
        for credit in &self.others {
            supports.entry(credit.place.session).or_default().is_firm |=
                !credit.is_old || self.added_lines == 0;
        }
        let is_founded = |Support { is_firm, old_lines, weight }: &Support| {
            *is_firm
                || *weight >= DOUBTFUL_WEIGHT
                || *old_lines > 0 && old_lines * OLD_EDITS_SHARE >= self.added_lines
        };
        let founded = FxHashSet::from_iter(
            supports.iter().filter(|(_, support)| is_founded(support)).map(|(id, _)| *id),
        );
        self.others.retain(|credit| founded.contains(&credit.place.session));
        for (_, lines) in &mut self.files {
            lines.retain(|(_, writer)| {
                writer.credit().is_none_or(|credit| founded.contains(&credit.place.session))
            });
        }
    }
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
        let is_recent = commit.authored_at.duration_since(made.finished_at) <= proposals::MAX_AGE;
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
