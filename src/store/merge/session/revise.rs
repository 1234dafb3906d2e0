//! Updating a saved item with what a newer importer has read from the same record.

use super::Merge;
use crate::codec::record;
use crate::model::error::Result;
use crate::model::id::NodeId;
use crate::model::message::Message;
use crate::store::merge::outline::Slot;
use crate::store::merge::plan::Authority;
use crate::store::merge::saved::Details;
use crate::store::payload::Staged;
use crate::store::write::facts::ItemFacts;

impl Merge<'_> {
    /// Updates the saved item in `slot` from `message` and its facts. Returns whether the item's record was
    /// rewritten.
    pub(super) fn revise(
        &mut self,
        slot: Slot,
        mut item_facts: ItemFacts,
        message: Message,
        staged: Vec<Staged>,
    ) -> Result<bool> {
        let Some(&saved) = self.saved.details.get(slot.index()) else { return Ok(false) };
        let created_at = self.plan.outline[slot].created_at;
        let knows_more = self.plan.authority == Authority::Source
            || saved.source_id.is_none() && item_facts.source_id.is_some();
        let Some(key) = self.saved.key.filter(|_| knows_more) else { return Ok(false) };
        let checksum = record::checksum_of(&message.as_saved(), created_at);
        if checksum != saved.checksum
            && self.untraced.is_none()
            && let Some(old) = self.bulk.store.with_rows(key, self.id, |rows| rows.item(item_facts.number))?
            && is_improvement(&message, &old.message)
        {
            item_facts.anchor =
                (old.message.content.sha256() == message.content.sha256()).then_some(old.anchor.checksum);
            self.has_revised |= message.role != old.message.role;
            self.change.records.staged.extend(staged);
            self.change.records.replace(item_facts, message, created_at)?;
            return Ok(true);
        }
        let details = Details::new(checksum, item_facts.source_id.as_deref(), &item_facts.provenance);
        if (details.source_id, details.provenance) != (saved.source_id, saved.provenance) {
            self.change.records.facts.set_origin(
                item_facts.number,
                item_facts.source_id,
                item_facts.provenance,
            );
        }
        Ok(false)
    }

    /// Replaces the saved context of a compaction if the source now gives another. Returns whether it was replaced.
    pub(super) fn revise_context(
        &mut self,
        compaction: NodeId,
        context: Option<Vec<Message>>,
    ) -> Result<bool> {
        let may_revise = self.plan.authority == Authority::Source && self.untraced.is_none();
        let (Some(context), Some(key)) = (context.filter(|_| may_revise), self.saved.key) else {
            return Ok(false);
        };
        let saved = self.bulk.store.stored_context(key, self.id, compaction).map(|(_, saved)| saved);
        if saved
            .is_ok_and(|saved| saved.iter().map(Message::as_saved).eq(context.iter().map(Message::as_saved)))
        {
            return Ok(false);
        }
        self.change.records.put_context(compaction, context)?;
        Ok(true)
    }
}

/// Whether `new` differs from `old` and has lost no reasoning or image. Damage at the source must not remove those
/// here.
fn is_improvement(new: &Message, old: &Message) -> bool {
    let old = Message { recall_id: new.recall_id, ..old.as_saved() };
    new.reasoning.len() >= old.reasoning.len()
        && new.images.len() >= old.images.len()
        && new.as_saved() != old
}
