//! Putting kept transcripts back where their agents look for them.
//!
//! An original may have come from a backup or a remote, so nothing that it says of its path is trusted.

use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::formats::importer::Importer;
use super::formats::importers;
use super::kept;
use super::report::lossy_paths;
use super::source::file;
use crate::model::error::{Error, IoContext};
use crate::model::id::SessionId;
use crate::model::original::OriginalKind;
use crate::store::{Original, Session, Store};
use crate::sys::files;
use crate::sys::{folders, paths, private};

/// What [`restore`](super::restore()) did for one session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Restored {
    /// The files that were written.
    #[serde(serialize_with = "lossy_paths")]
    pub written: Vec<PathBuf>,
    /// The files that were there already, and have been left as they are.
    #[serde(serialize_with = "lossy_paths")]
    pub existing: Vec<PathBuf>,
    /// The transcripts among both that are shorter than a kept version of them, as they were once cut or replaced.
    #[serde(serialize_with = "lossy_paths")]
    pub shortened: Vec<PathBuf>,
    /// The transcripts among `written`.
    #[serde(skip)]
    pub(crate) transcripts: Vec<PathBuf>,
}

/// Why a session could not be restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// The store could not be read, or a file could not be written.
    #[error(transparent)]
    Store(#[from] Error),
    /// The session has no original.
    #[error("no transcript of it was kept")]
    NotKept,
    /// The session's original is only a part of a database or of another file.
    #[error("it is from a file of {agent}'s that also has other sessions, which raw does not change")]
    NotAFile {
        /// The name of the session's source.
        agent: String,
    },
    /// A program saved the session through a [`Journal`](crate::Journal), so it never had a file.
    #[error("{agent} keeps it in the store itself, so it has no file to put back")]
    OnlyInStore {
        /// The name of the session's source.
        agent: String,
    },
    /// The transcript continues that of another session, without which its agent cannot resume it.
    #[error("it continues another session's transcript, which is not kept or has been redacted")]
    LacksStart,
    /// The original has no place among its agent's own files.
    #[error("{} has no place in the folder in which {agent} keeps its sessions here", path.display())]
    NoPlace {
        /// The name of the original's source.
        agent: String,
        /// Where the original says that it was.
        path: PathBuf,
    },
}

struct Restorer<'a> {
    store: &'a Store,
    session: Session,
    home: PathBuf,
    restored: Restored,
}

/// Restores the files of session `id`. With `agent`, it restores only that agent's.
pub(super) fn run(store: &Store, id: SessionId, agent: Option<&str>) -> Result<Restored, RestoreError> {
    let store = &store.exact();
    let mut originals = kept::latest(store, id)?;
    originals.retain(|original| agent.is_none_or(|agent| original.source == agent));
    let has_transcript =
        |origin| originals.iter().any(|it| it.origin == origin && it.kind == OriginalKind::Transcript);
    let files = Vec::from_iter(originals.iter().filter(|it| it.kind.is_file() && has_transcript(it.origin)));
    let versions = store.originals(id)?;
    if files.is_empty() {
        let journal = versions.iter().find(|version| version.kind == OriginalKind::Journal);
        return Err(match (originals.first(), journal) {
            (Some(original), _) => RestoreError::NotAFile { agent: original.source.clone() },
            (None, Some(journal)) => RestoreError::OnlyInStore { agent: journal.source.clone() },
            (None, None) => RestoreError::NotKept,
        });
    }

    let importers = importers();
    let home = folders::home().ok_or(Error::NoHome {})?;
    let mut restorer = Restorer { store, session: store.session(id)?, home, restored: Restored::default() };
    // Every place is checked before any original is written. The session's own transcript comes last, so that it is still
    // missing if this is interrupted.
    let mut plan = Vec::new();
    for original in files.into_iter().rev() {
        let importer = importers.iter().find(|importer| importer.name() == original.source);
        let importer = importer.ok_or_else(|| no_place(original))?.as_ref();
        plan.push((importer, original, restorer.place_of(importer, original)?));
    }
    for (importer, original, path) in plan {
        restorer.write(original, &path)?;
        if original.kind == OriginalKind::Transcript {
            kept::each_continued(store, importer, vec![path.clone()], |earlier| {
                let path = restorer.place_of(importer, earlier)?;
                restorer.write(earlier, &path)?;
                Ok::<_, RestoreError>(Some(path))
            })?;
            if restorer.restored.written.contains(&path) && importer.lacks_start(&path) {
                restorer
                    .restored
                    .written
                    .iter()
                    .try_for_each(|path| private::remove_file(path))
                    .map_err(Error::from)?;
                return Err(RestoreError::LacksStart);
            }
            let is_longer = |version: &Original| {
                version.is_version_of(original)
                    && path.metadata().is_ok_and(|file| file.len() < version.bytes)
            };
            if !file::is_compressed(&path) && versions.iter().any(is_longer) {
                restorer.restored.shortened.push(path);
            }
        }
    }
    Ok(restorer.restored)
}

impl Restorer<'_> {
    /// Where the agent would look for an original. That is where it was, unless the session has been moved, or the
    /// agent's folder here is another.
    fn place_of(&self, importer: &dyn Importer, original: &Original) -> Result<PathBuf, RestoreError> {
        let places = importer.usual_places(&self.home);
        let places =
            Vec::from_iter(places.iter().filter_map(|place| paths::resolved(place)).chain(places.clone()));
        let is_within = |path: &Path| places.iter().any(|place| is_safely_within(path, place));
        let old_path = file::as_expanded(&original.path);
        let has_moved = self.store.session(original.session)?.workspace.path() != original.workspace;
        if !has_moved && is_within(&old_path) {
            // The agent may have compressed the file, which then counts as being there.
            return Ok(if original.path.exists() { original.path.clone() } else { old_path });
        }
        let by_agent = importer.place_for(&old_path, &self.session, &self.home)?;
        let path = by_agent.or_else(|| places.iter().find_map(|place| rebase_onto_place(&old_path, place)));
        path.filter(|path| is_within(path)).ok_or_else(|| no_place(original))
    }

    /// Writes a file that only its owner can read, unless there is one. It appears atomically, and is dated now.
    fn write(&mut self, original: &Original, path: &Path) -> Result<(), Error> {
        let Restored { written, existing, transcripts, .. } = &mut self.restored;
        if path.symlink_metadata().is_ok() {
            if !written.iter().chain(&*existing).any(|other| other == path) {
                existing.push(path.to_owned());
            }
            return Ok(());
        }
        let folder = private::parent_of(path);
        private::create_folder(folder)?;
        let file = private::temporary_file(folder)?;
        for chunk in self.store.original_chunks(original)? {
            file.as_file().write_all(&chunk?).on("write", path)?;
        }
        files::sync(file.as_file()).on("write", path)?;
        match private::create_from(file, path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => existing.push(path.to_owned()),
            persisted => {
                persisted.on("create", path)?;
                written.push(path.to_owned());
                transcripts.extend((original.kind == OriginalKind::Transcript).then(|| path.to_owned()));
            }
        }
        Ok(private::sync_folder(folder)?)
    }
}

fn no_place(original: &Original) -> RestoreError {
    RestoreError::NoPlace { agent: original.source.clone(), path: original.path.clone() }
}

/// Whether `path` is inside `place`, with no `..` and no symlink on the way. As in an import, a folder that is directly
/// in the place may be a symlink, because a person may keep one project's transcripts elsewhere.
fn is_safely_within(path: &Path, place: &Path) -> bool {
    let Ok(rest) = path.strip_prefix(place) else { return false };
    let depth = rest.components().count();
    let has_link = path.ancestors().take(depth.saturating_sub(1)).skip(1).any(Path::is_symlink);
    depth > 0 && rest.components().all(|part| matches!(part, Component::Normal(_))) && !has_link
}

/// The path under `place` for a file that was in the same place of another home folder. A place is known by its last
/// two names.
fn rebase_onto_place(path: &Path, place: &Path) -> Option<PathBuf> {
    let ending = place.strip_prefix(file::above(place, 2)).ok()?;
    let path = PathBuf::from(paths::with_slashes(path));
    let namesake = path.ancestors().find(|folder| folder.ends_with(ending))?;
    Some(paths::normalised(&place.join(path.strip_prefix(namesake).ok()?)))
}
