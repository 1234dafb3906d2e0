//! A turn that is being written, by a writer that is borrowed or owned.

use jiff::Timestamp;

use super::writer::SessionWriter;
use crate::model::content::Content;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::{Anchor, NodeId};
use crate::model::message::Message;
use crate::model::provenance::Provenance;
use crate::model::turn::{Outcome, RunState};
use crate::model::usage::Usage;
use crate::store::payload::Spool;

/// A turn that is being written. If it is dropped unfinished, it reads as interrupted.
#[derive(Debug)]
pub struct Turn<'a> {
    session: &'a mut SessionWriter,
}

/// A turn that owns its session's writer, and so can be kept in a struct or sent to another thread.
#[derive(Debug)]
pub struct OwnedTurn {
    session: SessionWriter,
}

impl SessionWriter {
    /// Starts a turn under the active leaf. `first` is durable on return.
    pub fn begin_turn(&mut self, first: Message) -> Result<Turn<'_>> {
        self.start_turn(first, None)
    }

    /// Like [`Self::begin_turn`], for a message that was said at another time. See [`Turn::push_at`].
    pub fn begin_turn_at(&mut self, first: Message, created_at: Timestamp) -> Result<Turn<'_>> {
        self.start_turn(first, Some(created_at))
    }

    /// Like [`Self::begin_turn`], but the turn takes the writer with it. An error drops the writer.
    pub fn into_turn(mut self, first: Message) -> Result<OwnedTurn> {
        self.begin_turn(first)?;
        Ok(OwnedTurn { session: self })
    }

    /// The turn that was begun last, for a program that cannot keep a [`Turn`] borrowed between its messages.
    pub fn last_turn(&mut self) -> Turn<'_> {
        Turn { session: self }
    }

    fn start_turn(&mut self, first: Message, said_at: Option<Timestamp>) -> Result<Turn<'_>> {
        self.close_turn();
        self.append(self.change(), [first], said_at, None)?;
        Ok(Turn { session: self })
    }
}

impl Turn<'_> {
    /// The session that this turn is in.
    pub fn session(&self) -> &SessionWriter {
        self.session
    }

    /// Adds a message, which is durable on return.
    pub fn push(&mut self, message: Message) -> Result<Anchor> {
        Ok(self.push_all([message])?[0])
    }

    /// Adds a message that was said at another time. The session's expiry still counts from now.
    pub fn push_at(&mut self, message: Message, created_at: Timestamp) -> Result<Anchor> {
        Ok(self.session.append(self.session.change(), [message], Some(created_at), None)?[0])
    }

    /// Adds messages in one commit: all of them, or none.
    pub fn push_all(&mut self, messages: impl IntoIterator<Item = Message>) -> Result<Vec<Anchor>> {
        self.session.append(self.session.change(), messages, None, None)
    }

    /// Adds a model's response in one commit with the request's model and usage and, if it is the last, the turn's
    /// outcome.
    pub fn push_response(
        &mut self,
        response: Vec<Message>,
        usage: Option<(&str, Usage)>,
        outcome: Option<Outcome>,
    ) -> Result<()> {
        let mut change = self.session.change();
        if let Some((model, usage)) = usage {
            change.usage.push(self.session.request(model, usage));
        }
        let appended = self.session.append(change, response, None, outcome);
        // The request was paid for, so its usage is recorded even if no message of the response was saved.
        let is_unsaved = !appended.as_ref().is_ok_and(|anchors| !anchors.is_empty());
        let is_store_busy = appended.as_ref().is_err_and(|error| error.kind() == ErrorKind::Busy);
        let recorded = match usage {
            Some((model, usage)) if is_unsaved && !is_store_busy => self.session.record_usage(model, usage),
            _ => Ok(()),
        };
        appended.and(recorded)
    }

    /// Adds `message`, with what `spool` collected as its content.
    pub fn push_spooled(&mut self, mut message: Message, spool: Spool) -> Result<Anchor> {
        let mut change = self.session.change();
        message.content = change.records.adopt(spool)?;
        Ok(self.session.append(change, [message], None, None)?[0])
    }

    /// Compacts in mid-turn, as [`SessionWriter::compact`] does. The turn goes on in a node below.
    pub fn compact(&mut self, summary: impl Into<Content>, context: Vec<Message>) -> Result<NodeId> {
        self.session.add_compaction(summary.into(), context)
    }

    /// See [`SessionWriter::set_provenance`].
    pub fn set_provenance(&mut self, provenance: Provenance) {
        self.session.set_provenance(provenance);
    }

    /// See [`SessionWriter::set_run_state`].
    pub fn set_run_state(&mut self, run_state: RunState) -> Result<()> {
        self.session.set_run_state(run_state)
    }

    /// Records how the turn ended.
    pub fn finish(self, outcome: Outcome) -> Result<()> {
        if !self.session.is_saved() || self.session.outcome() == Some(outcome) {
            return Ok(());
        }
        self.session.ending(outcome).commit(self.session.store()).map(drop)
    }
}

impl OwnedTurn {
    /// Borrows the turn in order to add to it. Dropping the borrowed [`Turn`] does not end the turn.
    pub fn as_turn(&mut self) -> Turn<'_> {
        Turn { session: &mut self.session }
    }

    /// Adds a message, which is durable on return.
    pub fn push(&mut self, message: Message) -> Result<Anchor> {
        self.as_turn().push(message)
    }

    /// Gives the writer back, as dropping a [`Turn`] does.
    pub fn into_writer(self) -> SessionWriter {
        self.session
    }

    /// Records how the turn ended, and gives the writer back.
    ///
    /// An error drops the writer. To be able to try again, finish [`Self::as_turn`] and call [`Self::into_writer`].
    pub fn finish(mut self, outcome: Outcome) -> Result<SessionWriter> {
        self.as_turn().finish(outcome)?;
        Ok(self.session)
    }
}
