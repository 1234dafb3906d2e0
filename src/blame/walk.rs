//! Following the lines of a file back through its commits, to the change that gave each its text.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{DiffOp, DiffTag, TextDiff};

use super::background::FileRevision;
use super::change::{Change, Period};
use super::tracer::{Credit, MAX_FILE_BYTES, Tracer, Writer, map_with_objects};
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::evidence::Evidence;
use crate::model::workspace::Workspace;
use crate::store::{ItemPlace, Store, Within};
use crate::sys::git::{Commit, Objects, Origin, Repository};
use crate::sys::paths;

/// Through how many commits that only formatted or moved a line it is followed.
const MAX_FORMATTINGS: usize = 8;
/// After this time, the diff algorithm settles for a diff that is not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Lines that one call wrote.
pub(super) struct Written {
    pub(super) place: ItemPlace,
    pub(super) evidence: Evidence,
    pub(super) commit: Option<String>,
    /// They count from 0.
    pub(super) lines: Vec<usize>,
}

/// Lines of the file as it is now, each with the line that it is in an earlier version.
type LineMap = Vec<(usize, usize)>;

/// What is known of some lines from the change that gave them their form.
#[derive(Default)]
struct Step {
    commit: Option<String>,
    credits: Vec<(usize, Credit)>,
    /// The commit and path in which to look for the lines that are older than the change, and those lines.
    earlier: Option<(String, PathBuf, LineMap)>,
}

/// A file that is asked about. It need not exist.
pub(super) struct File {
    /// The top of its worktree, or outside Git its folder.
    pub(super) top: PathBuf,
    /// Its path from there.
    pub(super) path: PathBuf,
    is_in_worktree: bool,
}

impl File {
    pub(super) fn at(given: &Path) -> Result<Self> {
        let absolute = path_clean::clean(std::path::absolute(given).on("find", given)?);
        let whole = paths::resolved(&absolute).unwrap_or(absolute);
        if whole.is_dir() {
            return Err(Error::Invalid(InvalidInput::PathIsFolder));
        }
        let folder = Workspace::recorded(whole.parent().unwrap_or(&whole));
        let top = folder.worktree().unwrap_or(folder.path()).to_owned();
        let path = whole.strip_prefix(&top).unwrap_or(&whole).to_owned();
        Ok(Self { top, path, is_in_worktree: folder.worktree().is_some() })
    }

    /// Its repository and the commit that is checked out. `None` if there is no commit, or no `git` to read it.
    pub(super) fn repository(&self) -> Option<(Repository, Objects, Commit)> {
        let repository = self.is_in_worktree.then(|| Repository::at(&self.top))?;
        let mut objects = repository.objects().ok()?;
        let head = objects.commit("HEAD").ok()??;
        Some((repository, objects, head))
    }

    /// Follows the `wanted` lines of `text` back through the commits, until each has come to the change that made it.
    pub(super) fn trace(
        &self,
        store: &Store,
        text: &str,
        wanted: Range<usize>,
        within: Within,
    ) -> Result<Vec<Written>> {
        let tracer = Tracer::new(store, &self.top, within, Timestamp::MAX);
        let mut git = self.repository();
        let mut steps = vec![self.uncommitted(&tracer, text, wanted, git.as_mut())?];
        let mut written = FxHashMap::<_, Vec<usize>>::default();
        // One more round is for the uncommitted changes, and one for the commit that wrote the line.
        for _ in 0..=MAX_FORMATTINGS + 1 {
            let mut origins = Vec::new();
            for Step { commit, credits, earlier } in steps {
                for (line, credit) in credits {
                    written.entry((credit.place, credit.evidence, commit.clone())).or_default().push(line);
                }
                if let Some(((repository, ..), (commit, path, lines))) = git.as_ref().zip(earlier) {
                    // The edits are read while Git works.
                    let (found, edits) = std::thread::scope(|scope| {
                        let git = scope.spawn(|| origins_of(repository, &commit, &path, &lines));
                        let edits = tracer.edits_to(&path);
                        (git.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), edits)
                    });
                    edits?;
                    origins.extend(found?);
                }
            }
            let Some((repository, objects, _)) = &mut git else { break };
            steps = match &origins[..] {
                [only] => vec![committed(&tracer, only, objects)?],
                _ => map_with_objects(repository, &origins, |objects, origin| {
                    committed(&tracer, origin, objects)
                })?,
            };
        }
        let sorted = |((place, evidence, commit), mut lines): (_, Vec<usize>)| {
            lines.sort_unstable();
            Written { place, evidence, commit, lines }
        };
        Ok(written.into_iter().map(sorted).collect())
    }

    /// Its path in `head`, which is another if it has been renamed in the index since.
    pub(super) fn committed_path(
        &self,
        repository: &Repository,
        objects: &mut Objects,
        head: &Commit,
    ) -> Result<PathBuf> {
        let is_there = objects.text(&head.hash, &self.path, MAX_FILE_BYTES)?.is_some();
        let former = if is_there { None } else { repository.staged_rename(&self.path)? };
        Ok(former.unwrap_or_else(|| self.path.clone()))
    }

    /// The first step, from the file as it is to the file as it was committed.
    fn uncommitted(
        &self,
        tracer: &Tracer,
        text: &str,
        wanted: Range<usize>,
        git: Option<&mut (Repository, Objects, Commit)>,
    ) -> Result<Step> {
        let (old, old_path, objects, head) = match git {
            Some((repository, objects, head)) => {
                let path = self.committed_path(repository, objects, head)?;
                (objects.text(&head.hash, &path, MAX_FILE_BYTES)?, path, Some(objects), Some(&*head))
            }
            None => (None, self.path.clone(), None, None),
        };
        let diff = line_diff(old.as_deref().unwrap_or_default(), text);
        let mut kept = LineMap::new();
        let mut changed = LineMap::new();
        for (tag, old_lines, new_lines) in diff.iter().map(DiffOp::as_tag_tuple) {
            for line in new_lines.clone().filter(|line| wanted.contains(line)) {
                match tag {
                    DiffTag::Equal => kept.push((line, old_lines.start + line - new_lines.start)),
                    _ => changed.push((line, line)),
                }
            }
        }
        let mut step = Step::default();
        if !changed.is_empty() {
            let previous =
                head.filter(|_| old.is_some()).map(|head| (head.hash.as_str(), old_path.as_path()));
            let (removed, added) = changed_lines(&diff);
            let change = Change::new(old.as_deref(), text, &removed, &added, Period::since(head));
            let version =
                FileRevision { commit: None, path: &self.path, previous, asked: asked(&change, &changed) };
            let (credits, carried) = split_written_and_carried(
                &tracer.authors(&version, &change, objects)?.lines,
                &change,
                &changed,
            );
            step.credits = credits;
            kept.extend(carried);
        }
        step.earlier = head.map(|head| (head.hash.clone(), old_path, kept));
        Ok(step)
    }
}

/// Git's blame of some lines in one commit. Its lines are given as those of the file as it is now.
fn origins_of(repository: &Repository, commit: &str, path: &Path, lines: &LineMap) -> Result<Vec<Origin>> {
    // A formatter may have made several lines of one.
    let mut present = FxHashMap::<usize, Vec<usize>>::default();
    lines.iter().for_each(|&(now, then)| present.entry(then).or_default().push(now));
    let Some((first, last)) = present.keys().min().zip(present.keys().max()) else { return Ok(Vec::new()) };
    let mut origins = repository.origins(commit, path, *first..last + 1)?;
    for origin in &mut origins {
        let all_of = |&(asked, there): &(usize, usize)| {
            present.get(&asked).into_iter().flatten().map(move |&now| (now, there))
        };
        origin.lines = origin.lines.iter().flat_map(all_of).collect();
    }
    origins.retain(|origin| !origin.lines.is_empty());
    Ok(origins)
}

/// The step through the commit that gave some lines their form.
fn committed(tracer: &Tracer, origin: &Origin, objects: &mut Objects) -> Result<Step> {
    let text = objects.text(&origin.commit, &origin.path, MAX_FILE_BYTES)?;
    let Some((commit, text)) = objects.commit(&origin.commit)?.zip(text) else { return Ok(Step::default()) };
    let old = match &origin.previous {
        Some((parent, path)) => objects.text(parent, path, MAX_FILE_BYTES)?,
        None => None,
    };
    // Two diffs can differ in which of some equal lines they call added, and Git's is the one that counts.
    let (removed, mut added) = changed_lines(&line_diff(old.as_deref().unwrap_or_default(), &text));
    added.extend(origin.lines.iter().map(|&(_, line)| line..line + 1));
    let change = Change::new(old.as_deref(), &text, &removed, &added, Period::of(&commit, objects)?);
    let previous = origin.previous.as_ref().map(|(parent, path)| (parent.as_str(), path.as_path()));
    let version = FileRevision {
        commit: Some(&commit),
        path: &origin.path,
        previous,
        asked: asked(&change, &origin.lines),
    };
    let authors = tracer.authors(&version, &change, Some(objects))?;
    let (credits, carried) = split_written_and_carried(&authors.lines, &change, &origin.lines);
    let earlier = origin.previous.clone().map(|(parent, path)| (parent, path, carried));
    Ok(Step { commit: Some(commit.hash), credits, earlier })
}

/// Sorts the `lines` of a change into those that a session wrote, and those that the change only formatted or moved.
fn split_written_and_carried(
    writers: &[Option<Writer>],
    change: &Change,
    lines: &LineMap,
) -> (Vec<(usize, Credit)>, LineMap) {
    let mut credits = Vec::new();
    let mut carried = LineMap::new();
    for &(now, line) in lines {
        match writers.get(line).copied().flatten() {
            Some(writer) => credits.extend(writer.credit().map(|credit| (now, credit))),
            None => carried.extend(change.carried_from.get(line).copied().flatten().map(|then| (now, then))),
        }
    }
    (credits, carried)
}

/// A diff in which line ends and a BOM count for nothing, as Git may change those when it checks a file out.
pub(super) fn line_diff(old: &str, new: &str) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.trim_start_matches('\u{feff}').lines()));
    TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new).ops().to_vec()
}

/// The lines of a change that are asked about. A blank one goes with its neighbours, so then all are.
fn asked(change: &Change, lines: &LineMap) -> Option<FxHashSet<usize>> {
    let has_tokens =
        |line: usize| change.new.text.lines.get(line).is_some_and(|line| !line.tokens.is_empty());
    lines.iter().map(|&(_, then)| has_tokens(then).then_some(then)).collect()
}

/// The lines that a diff removes, and those that it adds.
fn changed_lines(diff: &[DiffOp]) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
    diff.iter()
        .filter(|step| step.tag() != DiffTag::Equal)
        .map(|step| (step.old_range(), step.new_range()))
        .unzip()
}
