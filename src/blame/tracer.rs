//! Finding the authors of one change to one file, from the edits under each of its names and from the commit's note.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::attribution::Attribution;
use super::background::{Background, FileRevision};
use super::change::{Change, with_slack};
use super::edits::Edit;
use super::note_format::{self, Author, Note};
use super::{proposals, weights};
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::workspace::Workspace;
use crate::store::{ItemPlace, Store, Within};
use crate::sys::git::{Commit, Objects, Repository};
use crate::sys::parallel;

/// The lines of a larger file are not compared.
pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;
/// How many files that are gone are tried as the former names of a new one.
const FORMER_NAMES_TRIED: usize = 12;

/// Who wrote a line.
#[derive(Clone, Copy)]
pub(super) enum Writer {
    Session(Credit),
    /// A note names an agent's session that is not in the store.
    UnknownAgent,
}

/// Something that ties a session to a change.
#[derive(Clone, Copy)]
pub(super) struct Credit {
    pub(super) place: ItemPlace,
    pub(super) evidence: Evidence,
    /// The weight of the text that shows it.
    pub(super) weight: usize,
}

pub(super) struct Authors {
    /// For each line of the file after the change. Only added lines have a writer.
    pub(super) lines: Vec<Option<Writer>>,
    /// The edits that removed lines.
    pub(super) removals: Vec<Credit>,
    /// The calls that had just written lines which the change rewrites or removes, each with how many.
    pub(super) reworked: Vec<(ItemPlace, u64)>,
    /// The weight of the new lines that no edit has.
    unexplained: usize,
}

pub(super) struct Tracer<'a> {
    store: &'a Store,
    /// The top of the worktree, or outside Git the file's folder.
    top: Workspace,
    within: Within<'a>,
    /// No later edit is needed.
    until: Timestamp,
    edits: Mutex<FxHashMap<PathBuf, Arc<[Edit]>>>,
    /// The files that agents changed and that are no longer there, with the time of each one's first change.
    gone_files: OnceLock<Vec<(PathBuf, Timestamp)>>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(store: &'a Store, top: &Path, within: Within<'a>, until: Timestamp) -> Self {
        Self {
            store,
            top: Workspace::recorded(top),
            within,
            until,
            edits: Mutex::default(),
            gone_files: OnceLock::new(),
        }
    }

    /// Frees the memory of a file that will not be asked about again.
    pub(super) fn forget(&self, path: &Path) {
        self.edits.lock().unwrap_or_else(PoisonError::into_inner).remove(path);
    }

    /// `objects` is `None` outside Git.
    pub(super) fn authors(
        &self,
        version: &FileRevision,
        change: &Change,
        objects: Option<&mut Objects>,
    ) -> Result<Authors> {
        let background = &mut Background::new(self.store, &self.top, self.within, version, objects);
        let mut files = vec![self.edits_to(version.path)?];
        if let Some(old_path) = version.old_path().filter(|old_path| *old_path != version.path) {
            files.push(self.edits_to(old_path)?);
        }
        let mut authors = Authors::of(change, &files, background)?;

        // The rest is slow, and is skipped if the lines that are asked about have their writers.
        let lacks_writer = |authors: &Authors| {
            let is_open =
                |&line: &usize| authors.lines.get(line).is_some_and(Option::is_none) && change.is_new(line);
            authors.unexplained >= weights::TELLING
                && version.asked.as_ref().is_none_or(|asked| asked.iter().any(is_open))
        };
        if lacks_writer(&authors) && version.old_path() != Some(version.path) {
            // Git never saw the name of a file that was written and renamed within one commit, or before a squash.
            for name in self.possible_former_names(version, background.objects.as_deref_mut())? {
                let with_other =
                    Authors::of(change, &[&files[..], &[self.edits_to(&name)?]].concat(), background)?;
                if with_other.unexplained * 2 <= authors.unexplained
                    && with_other.firm_lines() > authors.firm_lines()
                {
                    authors = with_other;
                    break;
                }
            }
        }
        if lacks_writer(&authors) {
            proposals::add(self.store, self.within, change, &mut authors.lines)?;
        }
        if let Some((commit, objects)) = version.commit.zip(background.objects.as_deref_mut())
            && let Some(note) = objects
                .note(note_format::REFERENCE, &commit.hash)?
                .and_then(|text| Note::parse(&text, commit))
        {
            self.apply(&note, version.path, commit, &mut authors)?;
        }
        Ok(authors)
    }

    pub(super) fn edits_to(&self, path: &Path) -> Result<Arc<[Edit]>> {
        let known = || self.edits.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(edits) = known().get(path) {
            return Ok(edits.clone());
        }
        let edits = Arc::<[Edit]>::from(Edit::all_to(
            self.store,
            &self.top.path().join(path),
            self.within,
            self.until,
        )?);
        known().insert(path.to_owned(), edits.clone());
        Ok(edits)
    }

    /// The last files that agents began to change before `version`, and that are not beside it.
    fn possible_former_names(
        &self,
        version: &FileRevision,
        mut objects: Option<&mut Objects>,
    ) -> Result<Vec<PathBuf>> {
        if self.gone_files.get().is_none() {
            let mut files = self.store.changed_paths(&self.top)?;
            files.retain(|(path, _)| !self.top.path().join(path).exists());
            self.gone_files.get_or_init(|| files);
        }
        let mut names = Vec::new();
        for (path, first_changed_at) in self.gone_files.get().into_iter().flatten() {
            if names.len() == FORMER_NAMES_TRIED {
                break;
            }
            let is_ruled_out = match (version.commit, objects.as_deref_mut()) {
                _ if path == version.path || Some(&**path) == version.old_path() => true,
                (Some(commit), Some(objects)) => {
                    *first_changed_at > with_slack(commit.committed_at)
                        || objects.text(&commit.hash, path, MAX_FILE_BYTES)?.is_some()
                }
                _ => false,
            };
            names.extend((!is_ruled_out).then(|| path.clone()));
        }
        Ok(names)
    }

    /// A note was written by someone who watched the file change, so it outweighs a match of text.
    fn apply(&self, note: &Note, path: &Path, commit: &Commit, authors: &mut Authors) -> Result<()> {
        let mut sessions = FxHashMap::<&str, Option<ItemPlace>>::default();
        for (author, numbers) in note.authors_in(path) {
            let end = authors.lines.len().min(*numbers.end());
            let lines = authors.lines.get_mut(numbers.start().saturating_sub(1)..end).unwrap_or_default();
            let Author::Agent(name) = author else {
                lines.fill(None);
                continue;
            };
            if !sessions.contains_key(name.as_str()) {
                let session = self.store.session_known_as(name, self.within)?;
                sessions.insert(
                    name,
                    session.map(|id| self.store.last_prompt_by(id, commit.committed_at)).transpose()?,
                );
            }
            for line in lines {
                *line = Some(noted(*line, sessions[name.as_str()]));
            }
        }
        Ok(())
    }
}

/// Maps `tasks` on all cores, where each thread has its own reader of the repository.
pub(super) fn map_with_objects<Task: Sync, Output: Send>(
    repository: &Repository,
    tasks: &[Task],
    work: impl Fn(&mut Objects, &Task) -> Result<Output> + Send + Sync,
) -> Result<Vec<Output>> {
    // Rayon asks for a new state for each stretch of tasks, and starting Git for each would be slow.
    let idle = Mutex::new(Vec::new());
    let run = |(): &mut (), task: &Task| {
        let reused = idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut objects = reused.map_or_else(|| repository.objects(), Ok)?;
        let output = work(&mut objects, task)?;
        idle.lock().unwrap_or_else(PoisonError::into_inner).push(objects);
        Ok(output)
    };
    parallel::map(tasks, || (), run).into_iter().collect()
}

/// The writer of a line that was `matched` by its text, and that a note gives to the session of `prompt`.
fn noted(matched: Option<Writer>, prompt: Option<ItemPlace>) -> Writer {
    let Some(prompt) = prompt else { return matched.unwrap_or(Writer::UnknownAgent) };
    let call = matched
        .and_then(Writer::credit)
        .map(|credit| credit.place)
        .filter(|call| call.session == prompt.session);
    Writer::Session(Credit::new(call.unwrap_or(prompt), Evidence::Note))
}

impl Credit {
    pub(super) fn new(place: ItemPlace, evidence: Evidence) -> Self {
        Self { place, evidence, weight: 0 }
    }
}

impl Writer {
    pub(super) fn credit(self) -> Option<Credit> {
        match self {
            Self::Session(credit) => Some(credit),
            Self::UnknownAgent => None,
        }
    }
}

impl Authors {
    /// The authors among the edits of some `files`, which are one file under its several names.
    fn of(change: &Change, files: &[Arc<[Edit]>], background: &mut Background) -> Result<Self> {
        let mut edits = Vec::from_iter(files.iter().flat_map(|edits| edits.iter()));
        edits.sort_by_key(|edit| Reverse(edit.call.created_at));
        let attribution = Attribution::of(change, &edits, background)?;
        let credit = |edit: &Edit, is_guess, weight| Credit {
            place: edit.call.place,
            evidence: if is_guess { Evidence::Guess } else { Evidence::Edits },
            weight,
        };
        let writers = attribution
            .claims
            .iter()
            .map(|claim| claim.map(|it| Writer::Session(credit(it.edit, it.is_guess, it.weight))));
        Ok(Self {
            lines: writers.collect(),
            removals: attribution
                .removals
                .iter()
                .map(|&(edit, weight)| credit(edit, false, weight))
                .collect(),
            reworked: attribution.reworked.iter().map(|&(edit, lines)| (edit.call.place, lines)).collect(),
            unexplained: attribution.unexplained_weight(change),
        })
    }

    fn firm_lines(&self) -> usize {
        let credits = self.lines.iter().flatten().filter_map(|writer| writer.credit());
        credits.filter(|credit| credit.evidence != Evidence::Guess).count()
    }
}
