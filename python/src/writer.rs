//! The writer of one session.

use std::path::PathBuf;

use pyo3::prelude::*;
use raw_sessions::{ErrorKind, Provenance, SessionId, SessionOptions, SessionWriter, Usage, Workspace};

use crate::calls::{Closable, blocking};
use crate::error::Result;
use crate::message::{MessageIn, MessageOut, Text, UsageIn};
use crate::query::named;
use crate::store::Store;

#[pyclass(frozen, module = "raw_sessions._native")]
pub(crate) struct Writer {
    writer: Closable<SessionWriter>,
    #[pyo3(get)]
    id: String,
    /// The program that its messages and requests count for.
    source: String,
}

impl Writer {
    fn new(mut writer: SessionWriter, source: String) -> Result<Self> {
        writer.set_provenance(Provenance::of_agent(&source));
        Ok(Self { id: writer.id().to_string(), writer: Closable::new("session", || Ok(writer))?, source })
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut SessionWriter) -> Result<T> + Send,
    ) -> PyResult<T> {
        blocking(py, || self.writer.with(work))
    }
}

#[pymethods]
impl Writer {
    /// Claims a new session. With a `name`, it claims the session that has that name, if there is one.
    #[staticmethod]
    fn open(
        py: Python<'_>,
        store: &Store,
        source: String,
        name: Option<&str>,
        workspace: PathBuf,
    ) -> PyResult<Self> {
        store.run(py, |store| {
            let options = SessionOptions::new(Workspace::at(workspace)?).source(&source);
            let writer = match name.map(|name| SessionId::of_source(&source, name)) {
                None => store.create_with(options)?,
                Some(id) => match store.create_with(options.id(id)) {
                    Err(error) if error.kind() == ErrorKind::Conflict => store.resume(id)?,
                    created => created?,
                },
            };
            Self::new(writer, source)
        })
    }

    #[staticmethod]
    fn resume(py: Python<'_>, store: &Store, source: String, session: &str) -> PyResult<Self> {
        store.run_on(py, session, |store, id| Self::new(store.resume(id)?, source))
    }

    fn close(&self, py: Python<'_>) {
        self.writer.close(py);
    }

    fn begin_turn(&self, py: Python<'_>, first: MessageIn) -> PyResult<()> {
        self.run(py, |writer| Ok(writer.begin_turn(first.into_message()?).map(drop)?))
    }

    fn append(
        &self,
        py: Python<'_>,
        messages: Vec<MessageIn>,
        model: Option<String>,
        usage: Option<UsageIn>,
    ) -> PyResult<()> {
        self.run(py, |writer| {
            let mut provenance = Provenance::of_agent(&self.source);
            provenance.model.clone_from(&model);
            writer.set_provenance(provenance);
            let usage = usage.map(|usage| (model.as_deref().unwrap_or("unknown"), Usage::from(usage)));
            Ok(writer.last_turn().push_response(MessageIn::into_messages(messages)?, usage, None)?)
        })
    }

    fn finish_turn(&self, py: Python<'_>, outcome: &str) -> PyResult<()> {
        self.run(py, |writer| Ok(writer.last_turn().finish(named(outcome)?)?))
    }

    fn compact(
        &self,
        py: Python<'_>,
        summary: Text,
        context: Vec<MessageIn>,
        in_turn: bool,
    ) -> PyResult<String> {
        self.run(py, |writer| {
            let context = MessageIn::into_messages(context)?;
            let node = if in_turn {
                writer.last_turn().compact(summary.0, context)
            } else {
                writer.compact(summary.0, context)
            };
            Ok(node?.to_string())
        })
    }

    fn context(&self, py: Python<'_>) -> PyResult<Vec<MessageOut>> {
        self.run(py, |writer| MessageOut::of_all(writer.store(), writer.context()?))
    }

    fn checkout(&self, py: Python<'_>, node: &str) -> PyResult<()> {
        self.run(py, |writer| Ok(writer.checkout(node.parse()?)?))
    }

    fn set_title(&self, py: Python<'_>, title: &str) -> PyResult<()> {
        self.run(py, |writer| Ok(writer.set_title(title)?))
    }
}
