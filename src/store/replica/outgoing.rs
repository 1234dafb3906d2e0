//! What goes to a remote, and the record of what has gone.

use std::fs::File;

use rustc_hash::FxHashSet;

use super::stream::{Description, Listing, Stream};
use super::{PlannedStep, Replica};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::store::Parts;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::merge::packet::{DueSegments, Packer, Sealed};
use crate::store::read::delta::Watermark;

pub(crate) enum Outgoing {
    Ready(Box<Push>),
    /// The session seems to hold a secret, and is not sent.
    HeldBack,
    /// The session has been deleted on the remote since the plan was made.
    Overtaken,
}

pub(crate) struct Push {
    pub(crate) packets: Box<dyn Iterator<Item = Result<Sealed>>>,
    pub(crate) sent: Sent,
}

/// What to record of a stream once its commit is durable.
pub(crate) struct Sent {
    pub(crate) listing: Listing,
    /// The store has everything that the stream holds, so there is nothing to pull.
    pub(super) is_fully_pulled: bool,
    pub(super) reached: Watermark,
    pub(super) is_open: bool,
    /// The remote now has the originals as of `reached` too.
    pub(super) has_originals: bool,
}

impl Replica {
    /// Which of these sessions seem to hold a secret, or would send one that was found in another session.
    pub(crate) fn holders_of_secrets(
        &self,
        planned_steps: &[&PlannedStep],
        progress: impl FnMut(u64, u64),
    ) -> Result<FxHashSet<SessionId>> {
        if planned_steps.is_empty() {
            return Ok(FxHashSet::default());
        }
        self.masking.update_masks_with_progress(progress);
        let sessions = self.store.present(planned_steps.iter().map(|planned| planned.id))?;
        let findings = self.store.findings_in(&sessions, self.parts, |_, _| {})?;
        let mut holders = FxHashSet::from_iter(findings.iter().map(|finding| finding.session));
        for (key, id) in sessions {
            let stream =
                self.store.shared.database.read(|connection| Stream::own(connection, self.remote, id))?;
            let stream = stream.filter(|stream| stream.about.deleted_at.is_none());
            let sent = stream.as_ref().map_or(Watermark::START, Stream::resume_point);
            let is_masked = || {
                let due = self.due_segments(key, id, stream.as_ref())?;
                Ok::<_, Error>(
                    self.masking.masks_any_since(key, id, sent)?
                        || due.map_or(Ok(false), |due| due.has_masked(&self.masking))?,
                )
            };
            match is_masked() {
                Ok(true) => {
                    holders.insert(id);
                }
                // The push reports a session that is damaged, and passes over one that has gone.
                Err(error) if !error.is_gap() && error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(holders)
    }

    /// Keeps payload files from being removed, in case a session is deleted while it is being pushed.
    pub(crate) fn hold_payloads(&self) -> Result<Option<File>> {
        match &self.store.shared.payloads {
            Some(payloads) => payloads.hold(),
            None => Ok(None),
        }
    }

    /// Prepares the push of what the remote lacks of a session, as the remote's commit `change`.
    pub(crate) fn outgoing(&self, id: SessionId, change: i64) -> Result<Outgoing> {
        let (key, stream) =
            self.store.view(|view| Ok((view.key(id)?, Stream::own(view, self.remote, id)?)))?;
        let deleted_at = stream.as_ref().and_then(|stream| stream.about.deleted_at);
        if deleted_at.is_some() && stream.as_ref().is_some_and(Stream::is_ahead) {
            return Ok(Outgoing::Overtaken);
        }
        let stream = stream.filter(|_| deleted_at.is_none());
        // The packets' content is fixed first, so that the search for secrets covers all of it, and the listing is
        // not older than it.
        let packets = Packer::new(
            &self.store,
            key,
            id,
            stream.as_ref().map_or(Watermark::START, Stream::resume_point),
        )?;
        let originals = self.due_segments(key, id, stream.as_ref())?;
        if !self.store.findings_in(&[(key, id)], self.parts, |_, _| {})?.is_empty() {
            return Ok(Outgoing::HeldBack);
        }
        let is_fully_pulled = !stream.as_ref().is_some_and(Stream::is_ahead);
        let new_stream = || Description {
            born_in: change,
            kept_at: deleted_at.map_or(0, |at| at.saturating_add(1)),
            ..Description::default()
        };
        let about = self.updated(stream.map_or_else(new_stream, |stream| stream.about), id)?;
        let sent = Sent {
            listing: about.listed(id, change),
            is_fully_pulled,
            reached: packets.reached,
            is_open: packets.is_open,
            has_originals: originals.is_some(),
        };
        let packets = Box::new(packets.chain(originals.into_iter().flatten()));
        Ok(Outgoing::Ready(Box::new(Push { packets, sent })))
    }

    /// Records that the user's commit `change` is durable on the remote, and holds what `sent` describes.
    pub(crate) fn record(&mut self, change: i64, sent: &[Sent]) -> Result<()> {
        self.record_commit(change, |transaction, remote| {
            sent.iter().try_for_each(|Sent { listing, is_fully_pulled, reached, is_open, has_originals }| {
                listing.save(transaction, remote)?;
                let sql = "UPDATE streams SET pulled = iif(?, change, pulled), sent_change = ?2, sent_item = ?, is_open = ?,
                               sent_originals = iif(?, ?2, sent_originals)
                           WHERE remote = ? AND owner = '' AND id = ?";
                transaction.run(sql, (is_fully_pulled, reached.change, reached.item, is_open, has_originals, remote, listing.id)).map(drop)
            })
        })
    }

    /// Makes this sync send originals too, even of sessions that the remote has without them.
    pub(crate) fn send_originals(&mut self) -> Result<()> {
        self.parts = Parts::All;
        // Any update puts a session in the change feed, and so in the plan.
        let sql = "UPDATE sessions SET bytes = bytes WHERE key IN (
                       SELECT key FROM streams JOIN sessions USING (id)
                       WHERE remote = ? AND streams.owner = '' AND sessions.changed = sent_change AND sent_originals < (
                           SELECT max(original_pieces.changed) FROM original_pieces
                           WHERE original BETWEEN key << 24 AND ((key + 1) << 24) - 1))";
        self.store.write(|transaction| transaction.run(sql, [self.remote]).map(drop))
    }

    /// The segments that go with a push to `stream`, or `None` unless originals are sent.
    fn due_segments(&self, key: Key, id: SessionId, stream: Option<&Stream>) -> Result<Option<DueSegments>> {
        let sent = stream.map_or(Watermark::START.change, |stream| stream.sent_originals);
        let may_have_diverged = stream.is_some_and(Stream::is_ahead);
        let due = || DueSegments::since(&self.store, key, id, sent, may_have_diverged);
        (self.parts == Parts::All).then(due).transpose()
    }

    fn updated(&self, old: Description, id: SessionId) -> Result<Description> {
        let (session, (stamp, kept_at)) = self.store.view(|view| {
            let key = view.key(id)?;
            let sql = "SELECT pin_stamp, kept_at FROM sessions WHERE key = ?";
            Ok((view.session(key)?, view.first(sql, [key], |row| Ok(row.try_into()?))?.unwrap_or_default()))
        })?;
        Ok(Description {
            place: self.locator.revised(old.place, &session.workspace)?,
            parent: session.parent,
            source: session.source,
            run_state: old.run_state.filter(|state| state.is_over()).or(session.run_state),
            pin: old.pin.max(Pin { stamp, is_pinned: session.pinned }),
            created_at: Millis::from(session.created_at).0,
            active_at: old.active_at.max(Millis::from(session.last_activity_at).0),
            kept_at: old.kept_at.max(kept_at),
            ..old
        })
    }
}
