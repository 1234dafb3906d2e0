//! Who changed a file, and who wrote its lines.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use similar::{DiffOp, DiffTag, TextDiff};

use super::attribution::{Change, Period};
use super::tracer::{CLOCK_SLACK, Credit, MAX_FILE_BYTES, Tracer, Version, Writer};
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::evidence::Evidence;
use crate::model::workspace::Workspace;
use crate::store::{FileChange, ItemPlace, Scope, Store, Within, setters};
use crate::sys::git::{Commit, Objects, Origin, Repository};
use crate::sys::{parallel, paths};

/// Through how many commits that only formatted or moved a line it is followed.
const MAX_FORMATTINGS: usize = 8;
/// After this time, the diff algorithm settles for a diff that is not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Which file to ask about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlameQuery {
    /// The file's path. The file need not exist any more, unless `line` is given.
    pub path: PathBuf,
    /// Only the change that wrote this line of the file as it is now. Lines count from 1.
    pub line: Option<u32>,
    /// With `line`, the changes that wrote the lines from that one to this one.
    pub last_line: Option<u32>,
    /// The most changes to return. The default is 50.
    pub limit: usize,
    /// How many changes to pass over first.
    pub offset: usize,
    /// Only the changes of the sessions in this scope around this workspace.
    pub within: Option<(Scope, Workspace)>,
}

/// One page of the changes to a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    /// The changes, newest first.
    pub changes: Vec<FileChange>,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The text of the line or the lines that were asked about.
    #[serde(skip)]
    pub line: Option<String>,
}

/// The lines of a file, with the changes that wrote them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Annotation {
    /// The lines, in order.
    pub lines: Vec<AnnotatedLine>,
    /// The changes, newest first.
    pub changes: Vec<FileChange>,
}

/// One line of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnnotatedLine {
    /// Its number, from 1.
    pub number: u32,
    /// Its text, without its end.
    pub text: String,
    /// The index of the change that wrote it, if an agent's did.
    pub change: Option<usize>,
}

/// Lines that one call wrote.
struct Written {
    place: ItemPlace,
    evidence: Evidence,
    commit: Option<String>,
    /// They count from 0.
    lines: Vec<usize>,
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

impl BlameQuery {
    /// Every change to the file at `path`, in any worktree of its repository.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), line: None, last_line: None, limit: 50, offset: 0, within: None }
    }
}

setters!(BlameQuery {
    line: u32 => Some(line),
    last_line: u32 => Some(last_line),
    limit: usize => limit,
    offset: usize => offset,
    within: (Scope, Workspace) => Some(within),
});

impl Store {
    /// The changes that agents made to a file, each with the prompt that led to it.
    ///
    /// In a Git repository this runs `git`, to follow renames and to learn when each line was committed.
    pub fn blame(&self, query: &BlameQuery) -> Result<Blame> {
        self.update_masks();
        let (mut changes, line) = if query.line.is_some() {
            let Annotation { lines, changes } = self.annotate(query)?;
            let text = Vec::from_iter(lines.into_iter().map(|line| line.text)).join("\n");
            (
                Vec::from_iter(changes.into_iter().skip(query.offset).take(query.limit.saturating_add(1))),
                Some(text),
            )
        } else {
            let places = self.places_of_changes(&query.path, query.within.as_ref())?;
            let page = places.into_iter().skip(query.offset).take(query.limit.saturating_add(1));
            (page.map(|place| self.change_at(place)).collect::<Result<_>>()?, None)
        };
        let next_offset = (changes.len() > query.limit).then(|| query.offset + query.limit);
        changes.truncate(query.limit);
        Ok(Blame { changes, next_offset, line })
    }

    /// The lines that `query` names, or else all the file's, each with the change that wrote it. There are no pages.
    pub fn annotate(&self, query: &BlameQuery) -> Result<Annotation> {
        self.update_masks();
        let file = File::at(&query.path)?;
        let text = self.text_of_file(&file.top.join(&file.path))?;
        let count = text.lines().count();
        let wanted = match query.line.map(|first| (first as usize, query.last_line.unwrap_or(first) as usize))
        {
            None => 0..count,
            Some((first, last)) if (1..=count.min(last)).contains(&first) => first - 1..last.min(count),
            Some(_) => return Err(Error::Invalid(InvalidInput::NoSuchLine)),
        };

        let mut changes = Vec::new();
        for Written { place, evidence, commit, lines } in
            file.trace(self, &text, wanted.clone(), query.within.as_ref())?
        {
            let lines = lines.into_iter().map(|line| line as u32 + 1).collect();
            changes.push(FileChange { lines, evidence: Some(evidence), commit, ..self.change_at(place)? });
        }
        changes.sort_by_key(|change| (Reverse((change.created_at, change.anchor.item)), change.lines[0]));
        let texts = self.masked_lines(&text).into_iter().enumerate().skip(wanted.start).take(wanted.len());
        let mut lines = Vec::from_iter(texts.map(|(index, text)| AnnotatedLine {
            number: index as u32 + 1,
            text,
            change: None,
        }));
        for (index, change) in changes.iter().enumerate() {
            for &number in &change.lines {
                lines[number as usize - 1 - wanted.start].change = Some(index);
            }
        }
        Ok(Annotation { lines, changes })
    }

    /// The calls that changed a file under its present name or a former one, newest first.
    fn places_of_changes(&self, path: &Path, within: Within) -> Result<Vec<ItemPlace>> {
        let file = File::at(path)?;
        let mut calls = self.changes_to(path, within)?;
        if let Some((repository, mut objects, _)) = file.repository() {
            for (commit, name) in repository.former_paths(&file.path)? {
                let (Some(rename), former) = (objects.commit(&commit)?, file.top.join(name)) else {
                    continue;
                };
                // Another file may have had the name since.
                let earlier = if former.is_dir() { Vec::new() } else { self.changes_to(&former, within)? };
                calls.extend(
                    earlier
                        .into_iter()
                        .filter(|call| call.created_at.duration_since(rename.committed_at) <= CLOCK_SLACK),
                );
            }
        }
        calls.sort_by_key(|call| Reverse(call.created_at));
        let mut seen = FxHashSet::default();
        Ok(calls
            .iter()
            .filter(|call| !call.failed && seen.insert(call.place))
            .map(|call| call.place)
            .collect())
    }

    fn text_of_file(&self, path: &Path) -> Result<String> {
        let file = path.metadata().on("read", path)?;
        if !file.is_file() || self.is_database_file(path) {
            return Err(Error::Invalid(InvalidInput::NotARegularFile));
        } else if file.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge { what: "a file whose lines are asked about", limit: "8 MiB" });
        }
        let bytes = std::fs::read(path).on("read", path)?;
        if bytes.contains(&0) {
            return Err(Error::Invalid(InvalidInput::BinaryFile));
        }
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// The lines of a file as this handle shows them. The mask of a key that has several lines is in the first.
    fn masked_lines(&self, text: &str) -> Vec<String> {
        let masked = self.masked_from_outside(text.to_owned());
        let shown = Vec::from_iter(masked.lines());
        let mut lines = vec![String::new(); text.lines().count()];
        for (_, own, new) in line_diff(text, &masked).iter().map(DiffOp::as_tag_tuple) {
            lines[own].iter_mut().zip(&shown[new]).for_each(|(line, shown)| line.push_str(shown));
        }
        lines
    }
}

/// A file that is asked about. It need not exist.
struct File {
    /// The top of its worktree, or outside Git its folder.
    top: PathBuf,
    /// Its path from there.
    path: PathBuf,
    is_in_worktree: bool,
}

impl File {
    fn at(given: &Path) -> Result<Self> {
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
    fn repository(&self) -> Option<(Repository, Objects, Commit)> {
        let repository = self.is_in_worktree.then(|| Repository::at(&self.top))?;
        let mut objects = repository.objects().ok()?;
        let head = objects.commit("HEAD").ok()??;
        Some((repository, objects, head))
    }

    /// Follows the `wanted` lines of `text` back through the commits, until each has come to the change that made it.
    fn trace(&self, store: &Store, text: &str, wanted: Range<usize>, within: Within) -> Result<Vec<Written>> {
        let tracer = Tracer::new(store, &self.top, within, Timestamp::MAX);
        let mut git = self.repository();
        let mut steps = vec![self.uncommitted(
            &tracer,
            text,
            wanted,
            git.as_mut().map(|(_, objects, head)| (objects, &*head)),
        )?];
        let mut written = FxHashMap::<_, Vec<usize>>::default();
        for _ in 0..=MAX_FORMATTINGS + 1 {
            let mut origins = Vec::new();
            for Step { commit, credits, earlier } in steps {
                for (line, credit) in credits {
                    written.entry((credit.place, credit.evidence, commit.clone())).or_default().push(line);
                }
                if let Some(((repository, ..), (commit, path, lines))) = git.as_ref().zip(earlier) {
                    origins.extend(origins_of(repository, &commit, &path, &lines)?);
                }
            }
            let Some((repository, objects, _)) = &mut git else { break };
            steps = match &origins[..] {
                [only] => vec![committed(&tracer, only, objects)?],
                _ => {
                    let step = |objects: &mut Option<Objects>, origin: &Origin| match objects {
                        Some(objects) => committed(&tracer, origin, objects),
                        None => committed(&tracer, origin, objects.insert(repository.objects()?)),
                    };
                    parallel::map(&origins, || None, step).into_iter().collect::<Result<_>>()?
                }
            };
        }
        let sorted = |((place, evidence, commit), mut lines): (_, Vec<usize>)| {
            lines.sort_unstable();
            Written { place, evidence, commit, lines }
        };
        Ok(written.into_iter().map(sorted).collect())
    }

    /// The first step, from the file as it is to the file as it was committed.
    fn uncommitted(
        &self,
        tracer: &Tracer,
        text: &str,
        wanted: Range<usize>,
        git: Option<(&mut Objects, &Commit)>,
    ) -> Result<Step> {
        let (mut objects, head) = git.unzip();
        let old = match objects.as_deref_mut().zip(head) {
            Some((objects, head)) => objects.text(&head.hash, &self.path, MAX_FILE_BYTES)?,
            None => None,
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
            let version =
                Version { commit: None, path: &self.path, old_path: old.is_some().then_some(&self.path) };
            let change = Change::new(old.as_deref(), text, &[], &added_lines(&diff), Period::since(head));
            let (credits, carried) =
                sort_out(&tracer.authors(&version, &change, objects)?.lines, &change, &changed);
            step.credits = credits;
            kept.extend(carried);
        }
        step.earlier = head.map(|head| (head.hash.clone(), self.path.clone(), kept));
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
    let mut added = added_lines(&line_diff(old.as_deref().unwrap_or_default(), &text));
    added.extend(origin.lines.iter().map(|&(_, line)| line..line + 1));
    let change = Change::new(old.as_deref(), &text, &[], &added, Period::of(&commit, objects)?);
    let old_path = origin.previous.as_ref().map(|(_, path)| path.as_path());
    let authors = tracer.authors(
        &Version { commit: Some(&commit), path: &origin.path, old_path },
        &change,
        Some(objects),
    )?;
    let (credits, carried) = sort_out(&authors.lines, &change, &origin.lines);
    let earlier = origin.previous.clone().map(|(parent, path)| (parent, path, carried));
    Ok(Step { commit: Some(commit.hash), credits, earlier })
}

/// Sorts the `lines` of a change into those that a session wrote, and those that the change only formatted or moved.
fn sort_out(writers: &[Option<Writer>], change: &Change, lines: &LineMap) -> (Vec<(usize, Credit)>, LineMap) {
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
fn line_diff(old: &str, new: &str) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.trim_start_matches('\u{feff}').lines()));
    TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new).ops().to_vec()
}

fn added_lines(diff: &[DiffOp]) -> Vec<Range<usize>> {
    diff.iter().filter(|step| step.tag() != DiffTag::Equal).map(DiffOp::new_range).collect()
}
