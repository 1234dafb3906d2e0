//! Removing from a fork what belongs to the original's other branches and kept transcripts: uses of their payloads, and
//! links from calls to their results.

use rustc_hash::FxHashSet;

use super::Fork;
use crate::model::content::{Payload, Sha256Sum};
use crate::model::error::Result;
use crate::model::message::Message;
use crate::model::pairing::Pairing;
use crate::model::turn::NodeKind;
use crate::store::db::queries::Queries;
use crate::store::payload;
use crate::store::read::attachments;
use crate::store::write::facts::Facts;

impl Fork<'_> {
    pub(super) fn drop_leftovers(&self) -> Result<()> {
        let store = self.store;
        let key = self.copier.copy;
        let id = self.id;
        let (mut unused, unanswered): (FxHashSet<Sha256Sum>, Vec<u32>) =
            store.with_rows(key, id, |rows| {
                let uses =
                    rows.connection.column("SELECT sha256 FROM payload_uses WHERE session = ?", [key])?;
                let sql = "SELECT id - ?1 FROM facts AS call WHERE id BETWEEN ?1 AND ?2 AND result NOTNULL
                       AND NOT EXISTS (SELECT 1 FROM facts WHERE id = ?1 + call.result) ORDER BY id";
                Ok((uses.into_iter().collect(), rows.connection.column(sql, key.rows().into_inner())?))
            })?;
        if unused.is_empty() && unanswered.is_empty() {
            return Ok(());
        }

        let mut calls = Pairing::default();
        let mut answers = Facts::default();
        let mut is_damaged = false;
        // The payloads that the fork's own records name.
        let mut used = Vec::new();
        for item in store.whole_tree(key, id)?.items {
            let mut item = item?;
            let call = calls.follow(&item.message, item.anchor.item);
            if let Some(call) = call.filter(|call| unanswered.binary_search(call).is_ok()) {
                answers.answer(call, item.anchor.item, item.message.role);
            }
            is_damaged |= item.damaged;
            used.extend(payloads_of(&mut item.message));
        }
        for compaction in self.path.iter().filter(|node| node.head.kind == NodeKind::Compaction) {
            match store.stored_context(key, id, compaction.head.id) {
                Ok((holder, mut context)) => {
                    used.extend(holder);
                    used.extend(context.iter_mut().flat_map(payloads_of));
                }
                Err(error) if error.is_gap() => is_damaged = true,
                Err(error) => return Err(error),
            }
        }
        for attachment in store.with_rows(key, id, attachments::all)? {
            match attachment.content {
                Some(content) => used.extend(content.payload()),
                None => is_damaged = true,
            }
        }
        for payload in used {
            unused.remove(&payload.sha256);
        }

        store.write(|transaction| {
            let sql = "UPDATE facts SET result = NULL, failed = NULL WHERE id = ?";
            unanswered.iter().try_for_each(|&call| transaction.run(sql, [key.row(call)]).map(drop))?;
            answers.write(transaction, key)?;
            // A damaged record may name any of these payloads, so then all of them stay.
            if is_damaged {
                return Ok(());
            }
            unused.iter().try_for_each(|sha256| payload::release(transaction, key, sha256))
        })
    }
}

fn payloads_of(message: &mut Message) -> impl Iterator<Item = Payload> {
    message.contents_mut().filter_map(|content| content.payload())
}
