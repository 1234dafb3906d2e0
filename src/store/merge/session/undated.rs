//! Recognising an item whose source gives it no time. Such an item keeps the time that it was first saved with.

use rustc_hash::FxHashMap;

use super::Merge;
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::merge::outline::Slot;

impl Merge<'_> {
    /// The time of the item after `parent` that says the same as `message`, if there is one.
    pub(crate) fn time_of(&mut self, message: &Message, parent: Option<Slot>) -> Result<Option<Millis>> {
        let by_parent = self.by_parent.get_or_insert_with(|| {
            let mut by_parent = FxHashMap::<_, Vec<_>>::default();
            for (slot, entry) in self.plan.outline.iter() {
                by_parent.entry(entry.parent).or_default().push(slot);
            }
            by_parent
        });
        let Some(following) = by_parent.get(&parent).cloned() else { return Ok(None) };
        let mut scrubbed = message.clone();
        self.scrub(|rewriter| rewriter.message(&mut scrubbed))?;
        let mut entries = following.into_iter().map(|slot| self.plan.outline[slot]);
        let same = entries.find(|entry| Uid::of_content(&scrubbed, entry.created_at) == entry.uid);
        Ok(same.map(|entry| entry.created_at))
    }
}
