//! Recognising an item that an earlier importer saved in another form, such as a prompt with injected text still in
//! it.

use super::{Incoming, Merge};
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::merge::outline::Entry;
use crate::store::payload::Staged;
use crate::store::write::facts::ItemFacts;

impl Merge<'_> {
    /// If the store has only the former form of `incoming`, gives that item the new identity in the plan, and returns
    /// the checksum of its anchor.
    pub(super) fn former_form(&mut self, incoming: &mut Incoming, entry: &Entry) -> Result<Option<u32>> {
        let (Some((mut message, created_at)), Some(key)) = (incoming.formerly.take(), self.saved.key) else {
            return Ok(None);
        };
        self.scrub(|rewriter| rewriter.message(&mut message))?;
        let former = self.plan.find(&Entry { uid: Uid::of_content(&message, created_at), ..*entry });
        let Some(slot) =
            former.filter(|&slot| !self.plan.is_incoming(slot) && self.plan.find(entry).is_none())
        else {
            return Ok(None);
        };
        let saved =
            self.bulk.store.with_rows(key, self.id, |rows| rows.item(self.plan.outline[slot].number))?;
        let Some(saved) = saved else { return Ok(None) };
        self.plan.rename(slot, entry);
        Ok(Some(saved.anchor.checksum))
    }

    /// Puts `message` in the place of its former form.
    pub(super) fn supersede(
        &mut self,
        item_facts: ItemFacts,
        message: Message,
        created_at: Millis,
        staged: Vec<Staged>,
    ) -> Result<()> {
        self.has_revised = true;
        self.is_updated = true;
        self.change.records.staged.extend(staged);
        self.change.records.replace(item_facts, message, created_at)
    }
}
