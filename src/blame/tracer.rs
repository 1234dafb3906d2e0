//! Finding the authors of one change to one file, from the edits under each of its names and from the commit's note.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::attribution::{Attribution, Change, Period};
use super::edits::Edit;
use super::note::{self, Author, Note};
use super::proposals;
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::workspace::Workspace;
use crate::store::{ItemPlace, Store, Within};
use crate::sys::git::{Commit, Objects, Repository};
use crate::sys::parallel;

/// The lines of a larger file are not compared.
pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;
/// Git's times are whole seconds, and an agent may note a call a little after it has started.
pub(super) const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);
/// How many files that are gone are tried as the former names of a new one.
const FORMER_NAMES_TRIED: usize = 12;
/// How much of a new file another's edits must explain before that counts as its former name.
const FORMER_NAME_WEIGHT: usize = 16;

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
    /// See [`Change::is_old`].
    pub(super) is_old: bool,
}

pub(super) struct Authors {
    /// For each line of the file after the change. Only added lines have a writer.
    pub(super) lines: Vec<Option<Writer>>,
    /// The edits that removed lines.
    pub(super) removals: Vec<Credit>,
}

/// A file in a commit, or in the worktree. Its paths start from the top of the worktree.
pub(super) struct Version<'a> {
    pub(super) commit: Option<&'a Commit>,
    pub(super) path: &'a Path,
    /// Its path before the change, unless it is new.
    pub(super) old_path: Option<&'a Path>,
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

impl Period {
    pub(super) fn of(commit: &Commit, objects: &mut Objects) -> Result<Self> {
        let parent = commit.parents.first().map(|parent| objects.commit(parent)).transpose()?.flatten();
        let with_slack = |time: Timestamp| time.saturating_add(CLOCK_SLACK).unwrap_or(time);
        Ok(Self {
            // A rebase puts a commit after a later one.
            since: parent
                .map(|parent| parent.authored_at)
                .filter(|&since| since <= commit.authored_at)
                .unwrap_or(Timestamp::MIN),
            authored_at: with_slack(commit.authored_at),
            until: with_slack(commit.authored_at.max(commit.committed_at)),
        })
    }

    /// The period of the changes that have been made since `head`.
    pub(super) fn since(head: Option<&Commit>) -> Self {
        Self {
            since: head.map_or(Timestamp::MIN, |head| head.authored_at),
            authored_at: Timestamp::MAX,
            until: Timestamp::MAX,
        }
    }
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
        version: &Version,
        change: &Change,
        mut objects: Option<&mut Objects>,
    ) -> Result<Authors> {
        let mut files = vec![self.edits_to(version.path)?];
        if let Some(old_path) = version.old_path.filter(|old_path| *old_path != version.path) {
            files.push(self.edits_to(old_path)?);
        }
        let attribution = self.attribute(change, &files);
        let unexplained = change.unexplained_weight(&attribution);
        let mut authors = Authors::of(&attribution, change);
        if version.old_path != Some(version.path) && unexplained >= FORMER_NAME_WEIGHT {
            // Git never saw the name of a file that was written and renamed within one commit, or before a squash.
            for name in self.possible_former_names(version, objects.as_deref_mut())? {
                let other = [self.edits_to(&name)?];
                let with_other = [&files[..], &other].concat();
                if self.explains_most(change, &other, &with_other, unexplained) {
                    authors = Authors::of(&self.attribute(change, &with_other), change);
                    break;
                }
            }
        }
        proposals::add(self.store, self.within, change, &mut authors.lines)?;
        if let Some(commit) = version.commit {
            self.apply(&note_of(version, objects)?, version.path, commit, &mut authors)?;
        }
        Ok(authors)
    }

    fn attribute<'e>(&self, change: &Change, files: &'e [Arc<[Edit]>]) -> Attribution<'e> {
        let mut edits = Vec::from_iter(files.iter().flat_map(|edits| edits.iter()));
        edits.sort_by_key(|edit| Reverse(edit.call.created_at));
        change.attribute(&edits, |edit| edit.overwritten(self.store))
    }

    /// Whether the edits of an `other` file explain most of what was `unexplained`.
    fn explains_most(
        &self,
        change: &Change,
        other: &[Arc<[Edit]>],
        with_other: &[Arc<[Edit]>],
        unexplained: usize,
    ) -> bool {
        self.attribute(change, other).claims.iter().flatten().any(|claim| !claim.is_guess)
            && change.unexplained_weight(&self.attribute(change, with_other)) * 2 <= unexplained
    }

    fn edits_to(&self, path: &Path) -> Result<Arc<[Edit]>> {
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
        version: &Version,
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
                _ if path == version.path || Some(&**path) == version.old_path => true,
                (Some(commit), Some(objects)) => {
                    first_changed_at.duration_since(commit.committed_at) > CLOCK_SLACK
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

fn note_of(version: &Version, objects: Option<&mut Objects>) -> Result<Note> {
    let Some((commit, objects)) = version.commit.zip(objects) else { return Ok(Note::default()) };
    Ok(objects.note(note::REFERENCE, &commit.hash)?.and_then(|text| Note::parse(&text)).unwrap_or_default())
}

impl Credit {
    pub(super) fn new(place: ItemPlace, evidence: Evidence) -> Self {
        Self { place, evidence, weight: 0, is_old: false }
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
    fn of(Attribution { claims, removals }: &Attribution, change: &Change) -> Self {
        let credit = |edit: &Edit, is_guess, weight| Credit {
            place: edit.call.place,
            evidence: if is_guess { Evidence::Guess } else { Evidence::Edits },
            weight,
            is_old: change.is_old(edit),
        };
        Self {
            lines: claims
                .iter()
                .map(|claim| claim.map(|it| Writer::Session(credit(it.edit, it.is_guess, it.weight))))
                .collect(),
            removals: removals.iter().map(|&(edit, weight)| credit(edit, false, weight)).collect(),
        }
    }
}
