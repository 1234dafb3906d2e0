//! Giving a merge the packets of one session, in the order in which the remote got them.

use rustc_hash::FxHashMap;

use super::{End, Known, PackedItem, Packet, damaged};
use crate::model::error::Result;
use crate::model::id::{RecallId, SessionId};
use crate::model::time::Millis;
use crate::model::turn::Pin;
use crate::store::Store;
use crate::store::merge::copy::repoint;
use crate::store::merge::head::Ending;
use crate::store::merge::outline::Slot;
use crate::store::merge::session::{AsCopied, Incoming, Merge, Written};
use crate::store::write::catalog::Edit;
use crate::store::write::receipt::{Receipt, Received};

pub(in crate::store) struct Unpacker<'a> {
    merge: Merge<'a>,
    id: SessionId,
    /// The items that the current push has named, by its sender's numbers.
    slots: FxHashMap<u32, Slot>,
    /// What the pushes that are complete come to.
    ending: Option<Ending>,
    has_had_whole: bool,
}

impl<'a> Unpacker<'a> {
    /// The payloads that the packets name are in `inbox`.
    pub(in crate::store) fn new(
        mut merge: Merge<'a>,
        id: SessionId,
        inbox: &Store,
        receipt: Receipt,
    ) -> Self {
        merge.read_payloads_from(inbox);
        merge.change.receipt = Some(receipt);
        Self { merge, id, slots: FxHashMap::default(), ending: None, has_had_whole: false }
    }

    /// A push of the whole session must be the first of its merge.
    pub(in crate::store) fn admits(&self, packet: &Packet) -> bool {
        !packet.is_whole || self.ending.is_none()
    }

    pub(in crate::store) fn take(
        &mut self,
        Packet { is_whole, known, items, attachments, end }: Packet,
    ) -> Result<()> {
        self.has_had_whole |= is_whole;
        if !is_whole {
            self.merge.plan.expect_parts();
        }
        let here = |Known { number, uid, source_id }| Some((number, self.merge.plan.named(uid, source_id)?));
        self.slots.extend(known.into_iter().filter_map(here));
        items.into_iter().try_for_each(|item| self.item(item))?;
        attachments.into_iter().try_for_each(|(name, content)| self.merge.attach(&name, content))?;
        end.map_or(Ok(()), |end| self.end(end))
    }

    /// `change` is the remote's commit that this brings the session up to.
    pub(in crate::store) fn finish(mut self, pin: Pin, kept_at: i64, change: i64) -> Result<Written> {
        let ending = self.ending.filter(|_| self.slots.is_empty()).ok_or_else(|| damaged(self.id))?;
        let covered = if self.has_had_whole { self.merge.plan.covered() } else { 0 };
        self.merge
            .change
            .receipt
            .iter_mut()
            .for_each(|receipt| receipt.end = Some(Received { change, covered }));
        self.merge.change.edits.extend([Edit::PinOfPeer(pin), Edit::KeptAt(kept_at)]);
        self.merge.finish(ending, None)
    }

    fn item(&mut self, item: PackedItem) -> Result<()> {
        let PackedItem {
            anchor,
            uid,
            moves,
            opens_turn,
            outcome,
            source_id,
            provenance,
            message,
            mut context,
            paths,
            ..
        } = item;
        let here = |theirs: RecallId| Some(self.merge.recall_id(*self.slots.get(&theirs.0)?));
        context.iter_mut().flatten().for_each(|message| repoint(message, here));
        let incoming = Incoming {
            created_at: Millis(item.created_at),
            parent: item.parent.map(|parent| self.slot(parent)).transpose()?,
            is_abridged: false,
            formerly: None,
            message,
            opens_turn,
            source_id,
            provenance,
            context,
        };
        self.merge.change.records.paths_there = paths;
        let slot =
            self.merge.take(incoming, Some(AsCopied { uid, anchor, moves, node_uid: None, outcome }))?;
        self.slots.insert(anchor.item, slot);
        Ok(())
    }

    fn end(
        &mut self,
        End { leaf, title, stand_in, stamps, active_at, has_untraced_redaction }: End,
    ) -> Result<()> {
        let ending =
            Ending { leaf: Some(self.slot(leaf)?), title, stand_in, stamps: Some(stamps), revisions: 0 };
        let plan = &mut self.merge.plan;
        plan.newest = plan.newest.max(Millis(active_at));
        self.ending = Some(self.ending.take().unwrap_or_default().or_later(ending, plan));
        self.merge.start_with(None, has_untraced_redaction);
        self.slots.clear();
        Ok(())
    }

    fn slot(&self, number: u32) -> Result<Slot> {
        self.slots.get(&number).copied().ok_or_else(|| damaged(self.id))
    }
}
