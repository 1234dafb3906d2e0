//! Reading kept originals again, once their importer has improved.
//!
//! Reading a source brings its original up to date, so the only originals that are left behind are those whose
//! sources are gone. They are written into a scratch folder under their old paths, and read like any other file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Component, Path, PathBuf};

use crate::import::FailedSource;
use crate::import::budget::ReadBudget;
use crate::import::draft::start::Selection;
use crate::import::error::{SourceError, SourceResult};
use crate::import::formats::importer::{Importer, Importers};
use crate::import::kept;
use crate::import::sink::Sink;
use crate::import::source::file::{self, SourceFile};
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::SessionId;
use crate::model::original::OriginalKind;
use crate::model::workspace::Workspace;
use crate::store::{ForeignDatabase, ImportedFile, Original, Store};
use crate::sys::{human, private};

pub(super) fn is_due(store: &Store, importers: Importers) -> Result<bool> {
    let oldest_readers = store.oldest_readers()?;
    for importer in importers.iter() {
        if store.folder().is_some()
            && oldest_readers.get(importer.name()).is_some_and(|&oldest| oldest < importer.version())
            && !store.sessions_read_before(importer.name(), importer.version())?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Reads the originals that an older importer has read, as far as the budget goes. With `is_forced` it reads those
/// of every session that this import has not written.
pub(super) fn run(store: &Store, is_forced: bool, importers: Importers, sink: &mut Sink) -> Result<()> {
    let Some(scratch) = store.scratch_folder().filter(|_| !sink.report.is_behind) else { return Ok(()) };
    let store = &store.exact();
    sink.flush()?;
    let oldest_readers = store.oldest_readers()?;
    for importer in importers.iter_mut() {
        let version = if is_forced { u32::MAX } else { importer.version() };
        if oldest_readers.get(importer.name()).is_none_or(|&oldest| oldest >= version) {
            continue;
        }
        for id in store.sessions_read_before(importer.name(), version)? {
            let mut originals = match kept::latest(store, id) {
                // It has expired.
                Err(Error::NotFound { .. }) => continue,
                originals => originals?,
            };
            originals.retain(|original| original.source == importer.name());
            let is_stale = originals.iter().any(|original| original.importer_version < importer.version());
            if !is_stale && sink.has_written(id) {
                continue;
            }
            let bytes = originals.iter().map(|original| original.bytes).sum();
            if sink.budget.bytes_left() == 0 || sink.budget.check_fits(bytes).is_err() {
                sink.fall_behind();
                continue;
            }
            let reread = Reread { store, folder: scratch.join(id.to_string()), originals };
            reread.session(id, importer.as_mut(), sink)?;
            private::remove_folder(&scratch)?;
            sink.budget.spend(bytes);
        }
    }
    Ok(())
}

/// The latest originals that one agent wrote for one session and its runs.
struct Reread<'a> {
    store: &'a Store,
    folder: PathBuf,
    originals: Vec<Original>,
}

impl Reread<'_> {
    fn session(&self, id: SessionId, importer: &mut dyn Importer, sink: &mut Sink) -> Result<()> {
        // No progress is saved, so the read cannot stop halfway.
        let budget = std::mem::replace(&mut sink.budget, ReadBudget::UNLIMITED);
        let failures = sink.report.failed.len();
        sink.selection =
            Selection::Family(HashSet::from_iter(self.originals.iter().map(|it| it.origin).chain([id])));
        sink.starts_over = true;
        sink.waiting.has_given_up = true;
        let outcome = self.read(importer, sink);
        sink.selection = Selection::All;
        sink.waiting.has_given_up = false;
        sink.rereading = None;
        sink.budget = budget;

        match outcome {
            Err(SourceError::Store(error))
                if sink.is_store_failure(&error) && !self.is_in_scratch(&error) =>
            {
                return Err(error);
            }
            // It would fail in the same way every time, so it is reported once.
            Err(error) => sink.report.failed.push(FailedSource {
                path: self.originals.first().map(|original| original.path.clone()).unwrap_or_default(),
                error: format!("its kept original could not be read again: {}", human::causes(&error)),
            }),
            // The session is open for writing, and will be tried again.
            Ok(()) if sink.report.failed.len() > failures => return Ok(()),
            Ok(()) => {}
        }
        sink.flush()?;
        self.store.note_read(&self.originals, importer.version())
    }

    fn is_in_scratch(&self, error: &Error) -> bool {
        matches!(error, Error::Database { path, .. } if path.starts_with(&self.folder))
    }

    fn read(&self, importer: &mut dyn Importer, sink: &mut Sink) -> SourceResult {
        let mut files = Vec::new();
        for original in &self.originals {
            // The prompts from a list of them stand in for a transcript only while there is none.
            let is_transcript =
                |other: &Original| other.origin == original.origin && other.kind == OriginalKind::Transcript;
            if original.kind == OriginalKind::Record && self.originals.iter().any(is_transcript) {
                continue;
            }
            let path = self.write(original)?;
            if original.kind != OriginalKind::SideFile && files.iter().all(|(other, _)| *other != path) {
                files.push((path, original));
            }
        }
        let paths = files.iter().map(|(path, _)| path.clone()).collect();
        kept::each_continued(self.store, importer, paths, |original| self.write(original).map(Some))?;

        for (path, original) in files {
            let file = SourceFile::new(path.clone(), &path.metadata()?, true);
            let source = Some(importer.name().to_owned());
            sink.begin_file(
                &file,
                ImportedFile { source, importer_version: importer.version(), ..ImportedFile::default() },
            );
            sink.rereading = Some(Workspace::recorded(&original.workspace));
            importer.import(&path, sink)?;
        }
        Ok(())
    }

    /// Writes an original in the form that its importer reads, and returns where.
    fn write(&self, original: &Original) -> Result<PathBuf> {
        let old_path = file::as_expanded(&original.path);
        let names = old_path.components().filter(|part| matches!(part, Component::Normal(_)));
        let path = self.folder.join(PathBuf::from_iter(names));
        private::create_folder(private::parent_of(&path))?;
        match original.kind {
            OriginalKind::Rows => {
                let rows = self.folder.join("rows.jsonl");
                self.write_file(original, &rows, ["", ""])?;
                ForeignDatabase::add_rows(&path, BufReader::new(File::open(&rows).on("read", &rows)?))?;
            }
            // An export is a list of such records.
            OriginalKind::Record if original.name.ends_with(".json") => {
                self.write_file(original, &path, ["[", "]"])?
            }
            _ => self.write_file(original, &path, ["", ""])?,
        }
        Ok(path)
    }

    fn write_file(&self, original: &Original, path: &Path, [before, after]: [&str; 2]) -> Result<()> {
        private::remove_file(path)?;
        let mut file = private::open_file(path)?;
        file.write_all(before.as_bytes()).on("write", path)?;
        for chunk in self.store.original_chunks(original)? {
            file.write_all(&chunk?).on("write", path)?;
        }
        file.write_all(after.as_bytes()).on("write", path)
    }
}
