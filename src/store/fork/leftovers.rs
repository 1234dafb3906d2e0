//! Freeing the copy of one path from what belongs to the other branches: their payloads, and their results.

use rustc_hash::FxHashSet;

use super::Fork;
use crate::model::content::{Content, Sha256Sum};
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
        let mut keep =
            |content: &Content| _ = content.payload().map(|payload| unused.remove(&payload.sha256));
        let mut keep_all = |mut message: Message| message.contents_mut().for_each(|content| keep(content));
        for item in store.whole_tree(key, id)?.items {
            let item = item?;
            let call = calls.follow(&item.message, item.anchor.item);
            if let Some(call) = call.filter(|call| unanswered.binary_search(call).is_ok()) {
                answers.answer(call, item.anchor.item, item.message.role);
            }
            is_damaged |= item.damaged;
            keep_all(item.message);
        }
        let mut holders = Vec::new();
        for compaction in self.path.iter().filter(|node| node.head.kind == NodeKind::Compaction) {
            match store.stored_context(key, id, compaction.head.id) {
                Err(error) if error.is_gap() => is_damaged = true,
                stored => stored.map(|(holder, context)| {
                    holders.extend(holder);
                    context.into_iter().for_each(&mut keep_all);
                })?,
            }
        }
        for attachment in store.with_rows(key, id, attachments::all)? {
            attachment.content.as_ref().map_or_else(|| is_damaged = true, &mut keep);
        }
        holders.iter().for_each(|holder| _ = unused.remove(&holder.sha256));

        store.write(|transaction| {
            let sql = "UPDATE facts SET result = NULL, failed = NULL WHERE id = ?";
            unanswered.iter().try_for_each(|&call| transaction.run(sql, [key.row(call)]).map(drop))?;
            answers.write(transaction, key)?;
            // What cannot be read may name any of them.
            unused.iter().filter(|_| !is_damaged).try_for_each(|sum| payload::release(transaction, key, sum))
        })
    }
}
