//! Knowing an item that comes with less than the store has of it: a cut output, or a text with a secret taken out.

use rustc_hash::FxHashMap;

use super::{Incoming, Merge};
use crate::model::error::Result;
use crate::model::identity::Uid;
use crate::store::merge::outline::Entry;
use crate::store::merge::plan::Authority;
use crate::store::merge::untraced::{has_mark, is_redaction_of, is_same_step};

impl Merge<'_> {
    /// The saved item of which `incoming` is a poorer form, if there is one.
    pub(super) fn fuller_form(&mut self, incoming: &Incoming, entry: &Entry) -> Result<Option<Uid>> {
        let Incoming { message, is_abridged, .. } = incoming;
        let plan = &self.plan;
        let store = &self.bulk.store;
        let Some(key) = self.saved.key else { return Ok(None) };
        let may_be_poorer = *is_abridged || plan.authority == Authority::Peer && has_mark(&message.content);
        if !may_be_poorer || plan.find(entry).is_some() {
            return Ok(None);
        }
        let by_time = self.by_time.get_or_insert_with(|| {
            let mut by_time = FxHashMap::<_, Vec<_>>::default();
            plan.outline
                .iter()
                .for_each(|(slot, entry)| by_time.entry(entry.created_at).or_default().push(slot));
            by_time
        });
        for &slot in
            by_time.get(&entry.created_at).into_iter().flatten().filter(|&&slot| !plan.is_incoming(slot))
        {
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
