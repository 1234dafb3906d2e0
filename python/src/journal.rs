//! Journals, which the adapters are built on.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use raw_sessions::{
    Error, Follows, JournalEntry, JournalMessage, JournalOptions, JournalRequest, Workspace, import,
};

use crate::calls::{Closable, blocking};
use crate::error::Result;
use crate::message::{MessageIn, Text, UsageIn};
use crate::store::Store;

#[pyclass(frozen, module = "raw_sessions._native")]
pub(crate) struct Journal {
    journal: Closable<(raw_sessions::Store, raw_sessions::Journal)>,
    options: JournalOptions,
}

#[pyclass(frozen, module = "raw_sessions._native")]
pub(crate) struct ClaudeTranscript(Mutex<import::ClaudeTranscript>);

/// `raw_sessions._journal.Entry`.
#[derive(FromPyObject)]
pub(crate) struct EntryIn {
    lines: PyBackedBytes,
    follows: Option<String>,
    restarts: bool,
    messages: Vec<(String, MessageIn, Option<Text>)>,
    requests: Vec<(Text, Text, UsageIn)>,
    note: Option<String>,
}

impl EntryIn {
    fn into_entry(self) -> Result<JournalEntry> {
        let mut entry = JournalEntry::new(&*self.lines);
        entry.follows =
            if self.restarts { Follows::Start } else { self.follows.map_or(Follows::Leaf, Follows::Message) };
        for (id, message, model) in self.messages {
            let mut message = JournalMessage::new(id, message.into_message()?);
            message.provenance.model = model.map(|model| model.0);
            entry.messages.push(message);
        }
        for (id, model, usage) in self.requests {
            entry.requests.push(JournalRequest::new(id.0, model.0, usage.into()));
        }
        entry.note = self.note;
        Ok(entry)
    }
}

impl Journal {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut raw_sessions::Journal) -> Result<T> + Send,
    ) -> PyResult<T> {
        blocking(py, || self.journal.with(|(_, journal)| work(journal)))
    }
}

#[pymethods]
impl Journal {
    #[new]
    #[pyo3(signature = (store, source, name, workspace, id, parent))]
    fn new(
        py: Python<'_>,
        store: &Store,
        source: &str,
        name: &str,
        workspace: PathBuf,
        id: Option<&str>,
        parent: Option<&str>,
    ) -> PyResult<Self> {
        store.run(py, |store| {
            let mut options = JournalOptions::new(source, name, Workspace::recorded(&workspace));
            options.id = id.map(str::parse).transpose()?;
            options.parent = parent.map(str::parse).transpose()?;
            let journal = Closable::new("store", || Ok((store.clone(), store.journal(options.clone())?)))?;
            Ok(Self { journal, options })
        })
    }

    fn session(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |journal| Ok(journal.session()?.to_string()))
    }

    /// Whether the journal starts over, and the lines that are new.
    fn read(&self, py: Python<'_>) -> PyResult<(bool, Vec<u8>)> {
        self.run(py, |journal| Ok(journal.read().map(|update| (update.starts_over, update.lines))?))
    }

    /// Returns false if nothing was saved, because the journal must be read first.
    fn append(&self, py: Python<'_>, entry: EntryIn) -> PyResult<bool> {
        self.run(py, |journal| match journal.append(entry.into_entry()?) {
            Err(Error::JournalChanged { .. }) => Ok(false),
            appended => Ok(appended.map(|()| true)?),
        })
    }

    fn delete(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, |journal| Ok(journal.delete()?))
    }
}

#[pymethods]
impl ClaudeTranscript {
    #[new]
    fn new() -> Self {
        Self(Mutex::default())
    }

    #[staticmethod]
    fn id_of_run(py: Python<'_>, session: &str, name: &str) -> PyResult<String> {
        blocking(py, || Ok(import::ClaudeTranscript::id_of_run(session.parse()?, name).to_string()))
    }

    /// Adds `lines`, and imports all that is new into the session of `journal`.
    fn extend(&self, py: Python<'_>, lines: PyBackedBytes, journal: &Journal) -> PyResult<()> {
        blocking(py, || {
            let mut transcript = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            transcript.extend(&lines);
            journal
                .journal
                .with(|(store, handle)| Ok(transcript.import(store, handle.session()?, &journal.options)?))
        })
    }
}
