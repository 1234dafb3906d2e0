//! A transcript that a program hands over line by line, as the Claude Agent SDK does.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::reader::{Place, Reader, State};
use super::{Summaries, VERSION};
use crate::import::ImportOptions;
use crate::import::budget::ReadBudget;
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceError;
use crate::import::sink::Sink;
use crate::import::sink::log::Bookmark;
use crate::import::source::lines::{LineSource, SharedBytes};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::store::{JournalOptions, Store};

/// A growing transcript in Claude Code's format that is not a file. Keep its lines in a [`Journal`](crate::Journal).
///
/// It is read as the file would be. So if that file is imported too, each message and request is still saved once.
#[derive(Default)]
pub struct ClaudeTranscript {
    lines: SharedBytes,
    bookmarks: Vec<Bookmark<State>>,
    /// The folder that the transcript names, once it has a record that does.
    workspace: Option<PathBuf>,
}

impl ClaudeTranscript {
    /// The id that an import gives the run whose file is `agent-NAME.jsonl`.
    pub fn id_of_run(session: SessionId, name: &str) -> SessionId {
        super::id_of_run(session, name)
    }

    /// Adds whole lines at the end.
    pub fn extend(&mut self, lines: &[u8]) {
        Arc::make_mut(&mut self.lines.0).extend(lines);
    }

    /// Imports what is new since the last call into session `id`, which is that of the `journal`.
    ///
    /// While another writer holds the session, or a run's parent is missing, that is left for a later call.
    pub fn import(&mut self, store: &Store, id: SessionId, journal: &JournalOptions) -> Result<()> {
        if self.workspace.is_none() {
            self.workspace = self.first_folder();
            self.workspace.iter().try_for_each(|folder| store.place_if_nowhere(id, folder))?;
        }
        // A program that writes to a deleted conversation is starting it again.
        let options = ImportOptions { force: true, ..ImportOptions::default() };
        let mut sink = Sink::new(store, &options, ReadBudget::UNLIMITED)?;
        sink.new_record.importer_version = VERSION;
        let workspace = self.workspace.as_deref().unwrap_or(journal.workspace.path());
        let start = SessionStart::new(&journal.source, id, workspace).under(journal.parent);
        let session = journal.id.filter(|_| journal.parent.is_none());
        let place = Place { lines: LineSource::Memory(&self.lines), session, outputs: None };
        let bookmarks = std::mem::take(&mut self.bookmarks);
        let read = sink.log_in_memory(&start, &self.lines, bookmarks, |draft, log| {
            let mut summaries = Summaries::default();
            let mut reader = Reader::new(place, &mut summaries, log.state.clone());
            while let Some(record) = log.next()? {
                reader.take(&record, log.lines.offset, draft)?;
                log.add_bookmark(draft, || reader.state());
            }
            reader.finish(draft)
        });
        self.bookmarks = read.map_err(|error| match error {
            SourceError::Store(error) => error,
            other => Error::DamagedRow { id, what: format!("its transcript ({other})") },
        })?;
        Ok(())
    }

    fn first_folder(&self) -> Option<PathBuf> {
        let mut lines = LineSource::Memory(&self.lines).open_at(0).ok()?;
        std::iter::from_fn(|| lines.next().ok()?).find_map(|record| record["cwd"].as_str().map(PathBuf::from))
    }
}

impl fmt::Debug for ClaudeTranscript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClaudeTranscript").field("bytes", &self.lines.0.len()).finish_non_exhaustive()
    }
}
