//! Making the packets of one push.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{End, Known, Packet, Sealed};
use crate::model::content::Content;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::merge::outline::{Entry, Outline, Slot};
use crate::store::merge::portable::{OnDamage, PortableItems};
use crate::store::merge::saved::Saved;
use crate::store::read::delta::{Delta, Watermark};
use crate::store::read::nodes::Rows;
use crate::store::{Attachment, Store};

/// About how many bytes a packet holds, and how many bytes are added to each content's size for its fields.
const PACKET_BYTES: u64 = 2 << 20;
const ITEM_BYTES: u64 = 400;

/// Makes the packets for one session, as it stood when the packer was made.
pub(crate) struct Packer {
    store: Store,
    id: SessionId,
    outline: Outline,
    slot_of: FxHashMap<u32, Slot>,
    /// The numbers of the items that this push sends.
    sent: FxHashSet<u32>,
    items: PortableItems,
    attachments: Vec<Attachment>,
    /// Absent once the last packet is made.
    end: Option<End>,
    /// How much of the session the remote will have after this push.
    pub(in crate::store) reached: Watermark,
    /// The newest item's turn may still go on. A turn's outcome is kept with its last item, so the next push must
    /// send that item again.
    pub(in crate::store) is_open: bool,
}

impl Packer {
    /// Prepares a push to a remote that has the session up to `watermark`.
    pub(in crate::store) fn new(
        store: &Store,
        key: Key,
        id: SessionId,
        watermark: Watermark,
    ) -> Result<Self> {
        let (delta, (fallback_title, active_at)) = store.with_rows(key, id, |rows| {
            let sql = "SELECT iif(last_prompt ISNULL, first_prompt, NULL), last_activity_at FROM sessions WHERE key = ?";
            let row = rows.connection.first(sql, [key], |row| Ok(row.try_into()?))?;
            Ok((rows.delta_since(watermark)?, row.unwrap_or_default()))
        })?;
        let is_live = store.view(|view| Ok(view.held()?.contains(&id)))?;
        let (saved, outline) = Saved::read(store, id, key, None)?;
        let leaf = saved.head.leaf.ok_or(Error::DamagedRow { id, what: "the leaf".into() })?;
        let slot_of = FxHashMap::from_iter(outline.iter().map(|(slot, entry)| (entry.number, slot)));

        let Delta { reached, numbers, attachments } = delta;
        let newer = outline.iter().map(|(_, entry)| entry.number).filter(|&number| number > watermark.item);
        let mut sent = FxHashSet::from_iter(numbers.into_iter().chain(newer));
        // A result is paired with its call only as the two are merged, so the call must be sent again.
        sent.extend(store.with_rows(key, id, |rows| calls_answered(rows, &sent))?);
        if !has_unique_uids(&outline, &sent, leaf) {
            sent.extend(slot_of.keys());
        }
        sent.retain(|number| slot_of.contains_key(number));

        let is_open =
            is_live || slot_of.get(&saved.last_item).is_some_and(|&last| outline[last].outcome.is_none());
        let to_send = outline.iter().filter(|(_, entry)| sent.contains(&entry.number));
        let links = to_send.map(|(slot, _)| outline.link(slot)).collect();
        let end = End {
            leaf: outline[leaf].number,
            title: saved.head.title,
            fallback_title,
            stamps: saved.head.stamps,
            active_at,
            has_untraced_redaction: saved.has_untraced_redaction,
        };
        Ok(Self {
            items: store.with_rows(key, id, |rows| store.portable_items(rows, links, OnDamage::Fail))?,
            reached: Watermark { item: saved.last_item, ..reached },
            store: store.clone(),
            end: Some(end),
            is_open,
            id,
            outline,
            slot_of,
            sent,
            attachments,
        })
    }

    fn pack(&mut self) -> Result<Sealed> {
        let mut packet = Packet { is_whole: self.sent.len() == self.outline.len(), ..Packet::default() };
        let mut bytes = 0;
        let size = |content: &Content| ITEM_BYTES + content.len();
        while bytes < PACKET_BYTES && packet.end.is_none() {
            if let Some(item) = self.items.next().transpose()? {
                let item = packet.items.push_mut(item);
                let messages = item.context.iter_mut().flatten().chain([&mut item.message]);
                bytes += messages
                    .flat_map(|message| message.contents_mut())
                    .map(|content| size(content))
                    .sum::<u64>();
            } else if let Some(Attachment { name, content }) = self.attachments.pop() {
                let content = content.ok_or_else(|| self.damaged(format!("attachment {name}")))?;
                bytes += size(&content);
                packet.attachments.push((name, content));
            } else {
                packet.end = self.end.take();
            }
        }

        let named = packet.items.iter().flat_map(|item| {
            let recalled = item.context.iter().flatten().filter_map(|message| Some(message.recall_id?.0));
            recalled.chain(item.parent)
        });
        let earlier =
            named.chain(packet.end.as_ref().map(|end| end.leaf)).filter(|number| !self.sent.contains(number));
        let known = |&slot: &Slot| {
            let Entry { number, uid, source_id, .. } = self.outline[slot];
            Known { number, uid, source_id }
        };
        packet.known = earlier.filter_map(|number| self.slot_of.get(&number)).map(known).collect();
        packet.seal(&self.store)
    }

    fn is_finished(&self) -> bool {
        self.end.is_none()
    }

    fn damaged(&self, what: String) -> Error {
        Error::DamagedRow { id: self.id, what }
    }
}

impl Iterator for Packer {
    type Item = Result<Sealed>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished() {
            return None;
        }
        let packet = self.pack();
        if packet.is_err() {
            self.end = None;
        }
        Some(packet)
    }
}

fn calls_answered(rows: Rows, results: &FxHashSet<u32>) -> Result<Vec<u32>> {
    let sql = "SELECT id, result FROM facts WHERE id BETWEEN ? AND ? AND result NOTNULL";
    let calls: Vec<(i64, u32)> =
        rows.connection.all(sql, rows.key.rows().into_inner(), |row| Ok(row.try_into()?))?;
    Ok(calls
        .into_iter()
        .filter(|(_, result)| results.contains(result))
        .map(|(call, _)| columns::number_of_row(call))
        .collect())
}

/// Whether the items `sent`, their parents and the leaf each have a uid that no other item has.
///
/// If not, the receiver can match them only by their order, and needs the whole session for that.
fn has_unique_uids(outline: &Outline, sent: &FxHashSet<u32>, leaf: Slot) -> bool {
    let mut counts = FxHashMap::<Uid, u32>::default();
    for (_, entry) in outline.iter() {
        *counts.entry(entry.uid).or_default() += 1;
    }
    let sent = outline.iter().filter(|(_, entry)| sent.contains(&entry.number));
    let mut named = sent.flat_map(|(slot, entry)| entry.parent.into_iter().chain([slot])).chain([leaf]);
    named.all(|slot| counts[&outline[slot].uid] == 1)
}
