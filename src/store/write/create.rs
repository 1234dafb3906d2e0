//! Starting a new session.

use super::catalog::NewSession;
use super::writer::SessionWriter;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::SessionId;
use crate::model::id::is_source_name;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::queries::Queries;

/// What a new session is to start with, for [`Store::create_with`].
///
/// ```
/// use raw_sessions::{SessionId, SessionOptions, Store, Workspace};
///
/// let store = Store::in_memory()?;
/// let id = SessionId::of_source("my-agent", "thread-42");
/// let session = store.create_with(SessionOptions::new(Workspace::at(".")?).id(id).source("my-agent"))?;
/// assert_eq!(session.id(), id);
/// # Ok::<(), raw_sessions::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SessionOptions {
    id: Option<SessionId>,
    session: NewSession,
}

impl SessionOptions {
    /// An unpinned session of raw's own in `workspace`, with a random id.
    pub fn new(workspace: Workspace) -> Self {
        Self { id: None, session: NewSession::in_workspace(workspace) }
    }

    /// Gives the session this id. [`SessionId::of_source`] makes an id from any name.
    #[must_use]
    pub fn id(mut self, id: SessionId) -> Self {
        self.id = Some(id);
        self
    }

    /// Names the program that writes the session, such as `my-agent`. Lists, filters and usage reports show this
    /// name.
    #[must_use]
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.session.source = Some(source.into()).filter(|source| source != "raw");
        self
    }

    /// Keeps the session from expiring, whatever the retention period.
    #[must_use]
    pub fn pinned(mut self, pinned: bool) -> Self {
        self.session.pinned = pinned;
        self
    }
}

impl Store {
    /// Claims a new session, which exists only once its first message is saved.
    pub fn create(&self, workspace: Workspace) -> Result<SessionWriter> {
        self.create_with(SessionOptions::new(workspace))
    }

    /// Like [`Store::create`], with an id, a source or a pin of the caller's own.
    ///
    /// It fails with [`Error::SessionExists`] if the store has that id, or [`Error::Busy`] if a writer holds it.
    /// A session that has expired keeps its id until [`Store::sweep`] removes it.
    pub fn create_with(&self, SessionOptions { id, session }: SessionOptions) -> Result<SessionWriter> {
        if session.source.as_deref().is_some_and(|source| !is_source_name(source)) {
            return Err(InvalidInput::SourceName.into());
        }
        let Some(id) = id else { return SessionWriter::unsaved(self, SessionId::random(), session) };
        // The claim comes first, so that no other process can create the session after the check.
        let writer = SessionWriter::unsaved(self, id, session)?;
        if self.has_row(id)? {
            return Err(Error::SessionExists { id });
        }
        Ok(writer)
    }

    fn has_row(&self, id: SessionId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?)";
        self.shared.database.read(|connection| connection.value(sql, [id]))
    }
}
