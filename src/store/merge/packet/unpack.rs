//! Giving a merge the packets of one session, in the order in which the remote got them.

use super::{End, Known, Packet, damaged};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::store::Store;
use crate::store::merge::head::Ending;
use crate::store::merge::receiver::Receiver;
use crate::store::merge::session::{Merge, Written};
use crate::store::write::catalog::Edit;
use crate::store::write::receipt::{Receipt, Received};

pub(in crate::store) struct Unpacker<'a> {
    merge: Merge<'a>,
    id: SessionId,
    /// The receiver for the current push. The next push may be from another store, which numbers its items
    /// differently.
    receiver: Receiver,
    /// The leaf and title that result from the pushes that are complete so far.
    ending: Option<Ending>,
    has_had_whole: bool,
}

impl<'a> Unpacker<'a> {
    /// Starts unpacking into `merge`. The payloads that the packets name are in `inbox`.
    pub(in crate::store) fn new(
        mut merge: Merge<'a>,
        id: SessionId,
        inbox: &Store,
        receipt: Receipt,
    ) -> Self {
        merge.read_payloads_from(inbox);
        merge.change.receipt = Some(receipt);
        Self { merge, id, receiver: Receiver::new(id), ending: None, has_had_whole: false }
    }

    /// Whether `packet` can join this merge. A push of the whole session must be the first of its merge.
    pub(in crate::store) fn admits(&self, packet: &Packet) -> bool {
        packet.original.is_none() && (!packet.is_whole || self.ending.is_none())
    }

    pub(in crate::store) fn take(
        &mut self,
        Packet { is_whole, known, items, attachments, end, .. }: Packet,
    ) -> Result<()> {
        self.has_had_whole |= is_whole;
        if !is_whole {
            self.merge.plan.expect_parts();
        }
        for Known { number, uid, source_id } in known {
            if let Some(slot) = self.merge.plan.find_by_identity(uid, source_id) {
                self.receiver.recognise(number, slot);
            }
        }
        for item in items {
            self.receiver.take(&mut self.merge, item)?;
        }
        for (name, content) in attachments {
            self.merge.attach(&name, content)?;
        }
        if let Some(end) = end {
            self.end_push(end)?;
        }
        Ok(())
    }

    /// Completes the merge. `change` is the remote's commit that this brings the session up to.
    pub(in crate::store) fn finish(mut self, pin: Pin, kept_at: i64, change: i64) -> Result<Written> {
        let ending = self.ending.filter(|_| self.receiver.is_empty()).ok_or_else(|| damaged(self.id))?;
        let covered = if self.has_had_whole { self.merge.plan.covered() } else { 0 };
        if let Some(receipt) = &mut self.merge.change.receipt {
            receipt.end = Some(Received { change, covered });
        }
        self.merge.change.edits.extend([Edit::PinOfPeer(pin), Edit::KeptAt(kept_at)]);
        self.merge.finish(ending, None)
    }

    fn end_push(
        &mut self,
        End { leaf, title, fallback_title, stamps, active_at, has_untraced_redaction }: End,
    ) -> Result<()> {
        let leaf = self.receiver.slot_of(leaf).ok_or_else(|| damaged(self.id))?;
        let ending = Ending { leaf: Some(leaf), title, fallback_title, stamps: Some(stamps), revisions: 0 };
        let plan = &mut self.merge.plan;
        plan.newest = plan.newest.max(Millis(active_at));
        self.ending = Some(self.ending.take().unwrap_or_default().merged_with_peer(ending, plan));
        self.merge.start_with(None, has_untraced_redaction);
        self.receiver = Receiver::new(self.id);
        Ok(())
    }
}
