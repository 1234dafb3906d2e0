//! Redacting a packet exactly as each store redacts the same items, so that the items get the same uids everywhere.

use rustc_hash::FxHashMap;

use super::{Known, Packet, PortableItem, Sealed, damaged};
use crate::model::error::{IoContext, Result};
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::redact::rewriter::Rewriter;
use crate::store::secrets::scrubber::Scrubber;
use crate::sys::private;

/// The uids that redaction has changed, from old to new. Later packets may still use the old ones.
#[derive(Default)]
pub(in crate::store) struct Renamed(FxHashMap<Uid, Uid>);

impl Packet {
    /// The packet without the secrets that `scrubber` knows, or `None` if it has none. Its payloads are in `inbox`.
    pub(in crate::store) fn scrubbed(
        mut self,
        id: SessionId,
        scrubber: &mut Scrubber,
        renamed: &mut Renamed,
        inbox: &Store,
    ) -> Result<Option<Sealed>> {
        let mut rewriter = Rewriter::new(scrubber, inbox, Some(inbox));
        let mut count = 0;
        for Known { uid, source_id, .. } in &mut self.known {
            for name in source_id.iter_mut().chain([uid]) {
                if let Some(&new) = renamed.0.get(name) {
                    *name = new;
                    count += 1;
                }
            }
        }
        for item in &mut self.items {
            count += item.scrub(&mut rewriter, renamed)?;
        }
        for (name, content) in &mut self.attachments {
            count += rewriter.content(content)? + rewriter.scrubber.scrub_text(name);
        }
        count += self.original.as_mut().map_or(0, |segment| segment.scrub(rewriter.scrubber));
        let titles = self.end.iter_mut().flat_map(|end| [&mut end.title, &mut end.fallback_title]).flatten();
        count += titles.map(|title| rewriter.scrubber.cut_text(title)).sum::<u64>();
        if rewriter.is_damaged {
            return Err(damaged(id));
        }
        for staged in rewriter.staged {
            let path = inbox.payload_path(&staged.payload)?;
            private::replace(staged.file, &path).on("write", &path)?;
        }
        (count > 0).then(|| self.seal(inbox)).transpose()
    }
}

impl PortableItem {
    fn scrub(&mut self, rewriter: &mut Rewriter, Renamed(renamed): &mut Renamed) -> Result<u64> {
        let name = |item: &Self| Uid::of_content(&item.message, Millis(item.created_at));
        let source_name = |item: &Self| item.source_id.as_ref().map(|id| Uid::of_names(&[id]));
        let is_named_by_content = self.uid == name(self);
        let old_source = source_name(self);
        let in_message = rewriter.message(&mut self.message)?;
        if in_message > 0 {
            // The old anchor and the old uid are hashes of the text, so either would let a guess at the secret be
            // checked.
            self.anchor = Anchor::unknown(self.anchor.item);
            if is_named_by_content {
                let new = name(self);
                renamed.insert(self.uid, new);
                self.uid = new;
            }
        }
        let facts = self.source_id.iter_mut().chain(self.provenance.texts_mut()).chain(&mut self.paths);
        let in_facts: u64 = facts.map(|text| rewriter.scrubber.scrub_text(text)).sum();
        if let (Some(old), Some(new)) = (old_source, source_name(self))
            && old != new
        {
            renamed.insert(old, new);
        }
        Ok(in_message + in_facts + rewriter.context(self.context.as_deref_mut().unwrap_or_default())?)
    }
}
