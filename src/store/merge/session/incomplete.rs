//! Recognising an incoming item that has less than the saved one: an output that was cut, or a text with a secret
//! redacted.

use rustc_hash::FxHashMap;

use super::{Incoming, Merge};
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::store::merge::outline::Entry;
use crate::store::merge::plan::Authority;
use crate::store::merge::untraced::{has_mark, is_redaction_of, is_same_step};

impl Merge<'_> {
    /// The uid of the saved item of which `incoming` is an incomplete form, if there is one.
    pub(super) fn complete_form(&mut self, incoming: &Incoming, entry: &Entry) -> Result<Option<Uid>> {
        let Incoming { message, is_abridged, .. } = incoming;
        let plan = &self.plan;
        let store = &self.bulk.store;
        let Some(key) = self.saved.key else { return Ok(None) };
        let may_be_incomplete =
            *is_abridged || plan.authority == Authority::Peer && has_mark(&message.content);
        if !may_be_incomplete || plan.find(entry).is_some() {
            return Ok(None);
        }
        let by_time = self.by_time.get_or_insert_with(|| {
            let mut by_time = FxHashMap::<_, Vec<_>>::default();
            for (slot, entry) in plan.outline.iter() {
                by_time.entry(entry.created_at).or_default().push(slot);
            }
            by_time
        });
        let same_time = by_time.get(&entry.created_at).into_iter().flatten();
        for &slot in same_time.filter(|&&slot| !plan.is_incoming(slot)) {
            let saved = store.with_rows(key, self.id, |rows| rows.item(plan.outline[slot].number))?;
            let Some(saved) = saved.map(|item| item.message).filter(|saved| is_same_step(saved, message))
            else {
                continue;
            };
            let redacted = || String::from_utf8_lossy(message.content.inline().unwrap_or_default());
            if *is_abridged
                || store.text(&saved.content).is_ok_and(|text| is_redaction_of(&redacted(), &text))
            {
                return Ok(Some(plan.outline[slot].uid));
            }
        }
        Ok(None)
    }
}
