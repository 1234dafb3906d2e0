//! All the evidence on some commits: the writers of their lines, and the commands that made them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::background::FileRevision;
use super::change::{Change, Period, with_slack};
use super::commit_commands::{self, TELLING_SUBJECT_BYTES};
use super::tracer::{Authors, Credit, MAX_FILE_BYTES, Tracer, Writer, map_with_objects};
use super::{proposals, weights};
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{ItemPlace, Scope, Store};
use crate::sys::git::{Commit, FileDiff, Objects, Repository};
use crate::sys::parallel;

/// All that is known of one commit's authors.
pub(super) struct Traced {
    pub(super) commit: Commit,
    pub(super) added_lines: u64,
    /// Each added line that an agent wrote, by its file and its index there.
    pub(super) files: Vec<(PathBuf, Vec<(usize, Writer)>)>,
    /// What ties sessions to the commit apart from its added lines.
    pub(super) others: Vec<Credit>,
    /// See [`Authors::reworked`].
    pub(super) reworked: Vec<(ItemPlace, u64)>,
}

/// Traces each of `commits`, to the sessions `within` a scope around a folder of their repository.
pub(super) fn all(
    store: &Store,
    repository: &Repository,
    commits: &[Commit],
    within: &(Scope, Workspace),
) -> Result<Vec<Traced>> {
    let mut all = by_their_lines(store, repository, commits, within)?;
    for (traced, commands) in
        all.iter_mut().zip(commit_commands::credits(store, commits, &within.1, Some(within))?)
    {
        traced.others.extend(commands);
        traced.drop_unfounded_sessions();
    }
    let proposals = parallel::map(&all, || (), |(), traced| traced.proposal_of_subject(store, within));
    for (traced, proposal) in all.iter_mut().zip(proposals) {
        traced.others.extend(proposal?);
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
    let tracer = Tracer::new(store, repository.worktree(), Some(within), with_slack(last));
    let indexes =
        FxHashMap::from_iter(commits.iter().enumerate().map(|(index, commit)| (commit.hash.as_str(), index)));
    let new = |commit: &Commit| Traced {
        commit: commit.clone(),
        added_lines: 0,
        files: Vec::new(),
        others: Vec::new(),
        reworked: Vec::new(),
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
        let of_diff = |&(index, diff): &(usize, &FileDiff)| {
            let mut authors = authors_of(&tracer, &commits[index], path, diff, objects)?;
            // A note may tell of other lines too, and a list of all the lines of every file would take much memory.
            let all_lines = std::mem::take(&mut authors.lines);
            let added = diff.added.iter().cloned().flatten();
            Ok((Vec::from_iter(added.filter_map(|line| Some((line, (*all_lines.get(line)?)?)))), authors))
        };
        let found = diffs.iter().map(of_diff).collect::<Result<Vec<_>>>();
        tracer.forget(path);
        found
    })?;
    for ((path, diffs), found) in files.iter().zip(found) {
        for (&(index, _), (lines, Authors { removals, reworked, .. })) in diffs.iter().zip(found) {
            all[index].files.push((path.to_path_buf(), lines));
            all[index].others.extend(removals);
            all[index].reworked.extend(reworked);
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
    let previous = commit.parents.first().map(String::as_str).zip(diff.old_path.as_deref());
    let version = FileRevision { commit: Some(commit), path, previous, asked: None };
    let old = previous
        .map(|(parent, old_path)| objects.text(parent, old_path, MAX_FILE_BYTES))
        .transpose()?
        .flatten();
    let new = objects.text(&commit.hash, path, MAX_FILE_BYTES)?.unwrap_or_default();
    let change = Change::new(old.as_deref(), &new, &diff.removed, &diff.added, Period::of(commit, objects)?);
    tracer.authors(&version, &change, Some(objects))
}

impl Traced {
    /// A guess at the session that came up with the commit's subject, if nothing else ties a session to the commit.
    fn proposal_of_subject(&self, store: &Store, within: &(Scope, Workspace)) -> Result<Option<Credit>> {
        let Commit { subject, authored_at, parents, .. } = &self.commit;
        let has_session = !self.others.is_empty() || self.files.iter().any(|(_, lines)| !lines.is_empty());
        // Git itself words the subject of a merge.
        if has_session || parents.len() > 1 || subject.len() < TELLING_SUBJECT_BYTES {
            return Ok(None);
        }
        let proposal = proposals::recent(store, &[subject], Some(within), *authored_at)?;
        Ok(proposal.map(|proposal| Credit::new(proposal.place, Evidence::Guess)))
    }

    /// Forgets each session that has no more in the commit than lines which someone else moved, or a few guesses. The
    /// blame of a line still shows those, as it is not asked who made the commit.
    fn drop_unfounded_sessions(&mut self) {
        let mut founded = FxHashSet::from_iter(self.others.iter().map(|credit| credit.place.session));
        let mut totals = FxHashMap::<SessionId, usize>::default();
        let lines = self.files.iter().flat_map(|(_, lines)| lines).filter_map(|(_, writer)| writer.credit());
        for Credit { place, evidence, weight } in lines {
            let total = totals.entry(place.session).or_default();
            *total += weight;
            if evidence == Evidence::Note
                || evidence == Evidence::Edits && weight > 0
                || *total >= weights::WORTH_A_GUESS
            {
                founded.insert(place.session);
            }
        }
        for (_, lines) in &mut self.files {
            lines.retain(|(_, writer)| {
                writer.credit().is_none_or(|credit| founded.contains(&credit.place.session))
            });
        }
    }
}
