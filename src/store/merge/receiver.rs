//! Giving a merge a stream of portable items.

use rustc_hash::FxHashMap;

use super::outline::Slot;
use super::portable::PortableItem;
use super::session::{AsCopied, Incoming, Merge};
use crate::model::error::{Error, Result};
use crate::model::id::{RecallId, SessionId};
use crate::model::message::Message;
use crate::model::time::Millis;

/// Feeds the items of one sender to a merge, and translates the sender's item numbers into slots.
pub(crate) struct Receiver {
    id: SessionId,
    /// The slot of each item, by the number that the sender has for it.
    slots: FxHashMap<u32, Slot>,
}

impl Receiver {
    pub(crate) fn new(id: SessionId) -> Self {
        Self { id, slots: FxHashMap::default() }
    }

    /// Adds an item, whose parent must have come before it.
    pub(crate) fn take(&mut self, merge: &mut Merge, mut item: PortableItem) -> Result<()> {
        for message in item.context.iter_mut().flatten() {
            repoint(message, |theirs| Some(merge.recall_id(self.slot_of(theirs.0)?)));
        }
        let parent = match item.parent {
            Some(number) => Some(self.slot_of(number).ok_or_else(|| Error::DamagedRow {
                id: self.id,
                what: format!("the parent of item {}", item.anchor.item),
            })?),
            None => None,
        };
        let PortableItem { uid, anchor, moves, node_uid, outcome, .. } = item;
        let incoming = Incoming {
            message: item.message,
            created_at: Millis(item.created_at),
            parent,
            opens_turn: item.opens_turn,
            source_id: item.source_id,
            provenance: item.provenance,
            context: item.context,
            is_abridged: false,
            formerly: None,
        };
        merge.change.records.sender_paths = item.paths;
        let slot = merge.take(incoming, Some(AsCopied { uid, anchor, moves, node_uid, outcome }))?;
        self.slots.insert(anchor.item, slot);
        Ok(())
    }

    /// The item that has this number at the sender.
    pub(crate) fn slot_of(&self, number: u32) -> Option<Slot> {
        self.slots.get(&number).copied()
    }

    /// Says that the sender's item `number` is one that the store has already.
    pub(super) fn recognise(&mut self, number: u32, slot: Slot) {
        self.slots.insert(number, slot);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }
}

/// Changes the recall id of a message in a context from the sender's number to this store's, which `here` gives.
///
/// A stub, which is a shortened message, also has the id in its text.
fn repoint(message: &mut Message, here: impl FnOnce(RecallId) -> Option<RecallId>) {
    let Some((theirs, ours)) = message.recall_id.and_then(|id| Some((id, here(id)?))) else { return };
    if let Some(Ok(text)) = message.content.inline().map(str::from_utf8) {
        let mention = format!("recall_id={theirs}");
        let mut pieces = text.split(&mention);
        let first = pieces.next().unwrap_or_default().to_owned();
        let repointed = pieces.fold(first, |text, rest| {
            let id = if rest.starts_with(|c: char| c.is_ascii_digit()) { theirs } else { ours };
            format!("{text}recall_id={id}{rest}")
        });
        message.content = repointed.into();
    }
    message.recall_id = Some(ours);
}
