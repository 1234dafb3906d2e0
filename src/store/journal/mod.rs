//! Journals: a program's own record of a conversation, kept as the original of an ordinary session.
//!
//! A framework must get back exactly what it saved, which messages alone cannot give. So it appends its own lines to a
//! journal, and each append also adds the messages that those lines mean, in the same commit.

mod entry;
mod lines;
mod locate;
mod placement;

use std::fmt;

use rusqlite::Connection;

use self::entry::START_NOTICE_ID;
pub use self::entry::{Follows, JournalEntry, JournalMessage, JournalRequest};
use self::lines::JournalEnd;
use self::locate::JournalVersion;
pub use self::locate::{JournalOptions, JournalSummary};
use self::placement::Placement;
use super::Store;
use super::db::columns::{self, Key};
use super::db::database::CommitMode;
use super::db::queries::Queries;
use super::read::history::Item;
use super::read::nodes::Rows;
use super::write::catalog::{Edit, NewSession};
use super::write::change::{Change, Commit};
use super::write::delete::Unfinished;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{SessionId, is_source_name};
use crate::model::identity::Uid;
use crate::model::turn::RunState;
use crate::model::usage::UsageRecord;

/// One reader and writer of a journal. It holds no lock between calls, so any number of them may share a journal.
///
/// ```
/// use raw_sessions::{JournalEntry, JournalMessage, JournalOptions, Message, Store, Workspace};
///
/// let store = Store::in_memory()?;
/// let options = JournalOptions::new("my-agent", "thread-42", Workspace::at(".")?);
/// let mut entry = JournalEntry::new("{\"said\":\"Hello\"}\n");
/// entry.messages.push(JournalMessage::new("1", Message::user("Hello")));
/// store.journal(options.clone())?.append(entry)?;
///
/// let mut journal = store.journal(options)?;
/// assert_eq!(journal.read()?.lines, b"{\"said\":\"Hello\"}\n");
/// assert_eq!(store.session(journal.session()?)?.title, "Hello");
/// # Ok::<(), raw_sessions::Error>(())
/// ```
pub struct Journal {
    store: Store,
    options: JournalOptions,
    /// The journal as this handle last read or wrote it. `None` if there was none.
    seen: Option<(JournalVersion, JournalEnd)>,
}

/// What a journal has gained since its handle last read or wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalUpdate {
    /// What was read before no longer holds, because the journal was deleted, redacted or replaced from another store.
    /// `lines` then has all of it.
    pub starts_over: bool,
    /// Whole lines, each with its line end.
    pub lines: Vec<u8>,
}

impl Store {
    /// A handle to a journal, which exists only once something is appended. The handle has read nothing yet.
    pub fn journal(&self, options: JournalOptions) -> Result<Journal> {
        if !is_source_name(&options.source) {
            return Err(InvalidInput::SourceName.into());
        }
        Ok(Journal { store: self.exact(), options, seen: None })
    }

    /// The notice that session `id` starts with, if a journal made the session before anything was said. A transcript
    /// of that session must go on from this item, or it would be another branch.
    pub(crate) fn journal_start_notice(&self, id: SessionId) -> Result<Option<Item>> {
        let sql = "SELECT key FROM sessions JOIN facts ON facts.id = (key << 24) + 1 WHERE sessions.id = ? AND source_id = ?";
        self.shared.database.read(|connection| match connection.column(sql, (id, START_NOTICE_ID))?.pop() {
            Some(key) => Rows { connection, id, key }.item(1),
            None => Ok(None),
        })
    }
}

impl Journal {
    /// The id of the journal's session, or the id that the first append would give it.
    pub fn session(&self) -> Result<SessionId> {
        match &self.seen {
            Some((saved, _)) => Ok(saved.session),
            None => self.store.view(|view| self.options.session_in(view)),
        }
    }

    /// Returns the lines that this handle has neither read nor written. If there are none, this costs one lookup.
    pub fn read(&mut self) -> Result<JournalUpdate> {
        loop {
            match self.try_read() {
                // The journal was written or deleted between two of the short reads.
                Err(Error::JournalChanged { .. } | Error::NotFound { .. }) => {}
                read => return read,
            }
        }
    }

    /// Adds an entry's lines, messages and requests in one durable commit.
    ///
    /// If the journal or its session has changed since this handle last read or wrote it, nothing is saved, and the
    /// error is [`Error::JournalChanged`]. Read it, make the entry afresh, and try again. If another writer keeps the
    /// session for ten seconds, the error is [`Error::Busy`].
    pub fn append(&mut self, mut entry: JournalEntry) -> Result<()> {
        if !entry.lines.ends_with(b"\n") {
            return Err(InvalidInput::UnendedLine.into());
        }
        let id = self.session()?;
        let _claim = self.store.shared.claims.take_soon(id, &self.store.wait_policy)?;
        let mut change = self.change_for(id, &mut entry)?;
        let start = JournalEnd::default();
        let position = self.seen.as_ref().map_or(&start, |(_, position)| position);
        let mut addition = position.add(&self.store, &entry.lines)?;
        change.records.staged.extend(addition.take_staged());

        let mut saved = None;
        Commit::prepare(vec![change])?.write(&self.store, CommitMode::Single, |transaction| {
            let row = match &self.seen {
                Some((saved, _)) => saved.row,
                None => self.options.insert(transaction, id)?,
            };
            // A sync or the import of a backup adds to originals without the claim.
            if !position.is_end_of(transaction, row)? {
                return Err(Error::JournalChanged { id });
            }
            addition.write(&self.store, transaction, row)?;
            saved = Some(self.note_append(transaction, id, row, entry.note.as_deref())?);
            Ok(())
        })?;
        let mut position = self.seen.take().map_or(start, |(_, position)| position);
        position.pass(addition);
        self.seen = saved.map(|saved| (saved, position));
        Ok(())
    }

    /// Deletes the journal's session, as [`Store::delete`] does. It is no error if there is none.
    pub fn delete(&self) -> Result<()> {
        let Some(JournalVersion { session, .. }) = self.store.view(|view| self.options.find(view))? else {
            return Ok(());
        };
        let claim = self.store.shared.claims.take_soon(session, &self.store.wait_policy)?;
        match self.store.delete_claimed(session, claim, Unfinished::Delete) {
            Err(Error::NotFound { .. }) => Ok(()),
            deleted => deleted,
        }
    }

    fn try_read(&mut self) -> Result<JournalUpdate> {
        let found = self.store.view(|view| {
            let Some(saved) = self.options.find(view)? else { return Ok(None) };
            let is_unchanged = self.seen.as_ref().is_some_and(|(seen, _)| *seen == saved);
            Ok(Some((saved, if is_unchanged { None } else { Some(lines::digests(view, saved.row)?) })))
        })?;
        let (saved, digests) = match found {
            None => return Ok(JournalUpdate { starts_over: self.seen.take().is_some(), lines: Vec::new() }),
            Some((_, None)) => return Ok(JournalUpdate::default()),
            Some((saved, Some(digests))) => (saved, digests),
        };
        let start = JournalEnd::default();
        let position = self.seen.as_ref().map_or(&start, |(_, position)| position);
        let (position, update) = position.read_on(&self.store, saved, digests)?;
        self.seen = Some((saved, position));
        Ok(update)
    }

    /// The change to session `id` for an entry's messages and requests. The caller must hold the session's claim.
    fn change_for(&self, id: SessionId, entry: &mut JournalEntry) -> Result<Change> {
        let JournalOptions { source, workspace, .. } = &self.options;
        let seen = self.seen.as_ref().map(|(saved, _)| *saved);
        if seen.is_none() {
            self.store.remove_if_expired(id)?;
        }
        let (placement, workspace) = self.store.view(|view| {
            if self.options.find(view)? != seen || seen.is_none() && self.options.session_in(view)? != id {
                return Err(Error::JournalChanged { id });
            }
            let Some(key) = view.find(id)? else { return Ok((None, workspace.clone())) };
            let sql = "SELECT workspace, worktree, repository FROM sessions WHERE key = ?";
            let saved_workspace = view.first(sql, [key], |row| columns::workspace_at(row, 0))?;
            let placement = Placement::of(Rows { connection: view, id, key }, entry)?;
            Ok((Some(placement), saved_workspace.ok_or(Error::not_found(id))?))
        })?;

        let mut change = Change::new(&self.store, id, workspace.path());
        if placement.is_none() {
            change.create = Some(NewSession {
                parent: self.options.parent,
                run_state: self.options.parent.map(|_| RunState::Done),
                pinned: true,
                source: Some(source.clone()),
                ..NewSession::in_workspace(workspace.clone())
            });
            change.edits.push(Edit::Publish);
            // Every session has an item, but a program may save its state before anything is said.
            if entry.messages.is_empty() {
                entry.messages.push(JournalMessage::heading(&self.options));
            }
        }
        let branch = if entry.messages.is_empty() { None } else { workspace.branch() };
        for JournalMessage { provenance, .. } in &mut entry.messages {
            provenance.agent.get_or_insert_with(|| source.clone());
            provenance.branch = provenance.branch.take().or_else(|| branch.clone());
        }
        placement.unwrap_or_default().add(
            std::mem::take(&mut entry.messages),
            self.store.now(),
            &mut change,
        )?;
        for JournalRequest { id, model, usage } in &entry.requests {
            let request = UsageRecord::live(&self.store, &workspace, Some(source), model, *usage);
            change.usage.push(UsageRecord { uid: Uid::of_names(&[source, id]), ..request });
        }
        Ok(change)
    }

    fn note_append(
        &self,
        transaction: &Connection,
        id: SessionId,
        row: i64,
        note: Option<&str>,
    ) -> Result<JournalVersion> {
        let sql =
            "UPDATE originals SET kept_at = max(kept_at, ?), progress = ?, scanned_with = NULL WHERE id = ?";
        transaction.run(sql, (self.store.now(), note, row))?;
        let changed = transaction.value("SELECT changed FROM sessions WHERE key = ?", [Key::of_row(row)])?;
        Ok(JournalVersion { session: id, row, changed })
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").field("options", &self.options).finish_non_exhaustive()
    }
}
