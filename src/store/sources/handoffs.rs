//! Sessions that were handed to other agents: where each left its original, and which copies still match it.

use super::watch;
use super::{ImportedFile, Origin};
use crate::model::error::Result;
use crate::model::handoff::{Handoff, ItemName};
use crate::model::id::{NodeId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::secrets::scrubber::Scrubber;

/// A session as another agent keeps it.
pub(crate) struct NativeCopy {
    pub(crate) source: String,
    /// The name that the agent has for the session.
    pub(crate) name: String,
    pub(crate) path: std::path::PathBuf,
}

impl Store {
    /// The context at `node` or the active leaf, with the handoff mark to write into the other agent's copy.
    pub(crate) fn context_to_hand(
        &self,
        id: SessionId,
        node: Option<NodeId>,
    ) -> Result<(Vec<Message>, Handoff)> {
        self.update_masks();
        self.view(|view| {
            let rows = view.rows(id)?;
            let end = rows.node_or_leaf(node)?;
            let number = end.items.last();
            let sql =
                "SELECT created_at, coalesce(uid, 0) FROM items LEFT JOIN facts USING (id) WHERE id = ?";
            let found = view.first(sql, [rows.key.row(number)], |row| Ok(row.try_into()?))?;
            let (created_at, uid): (Millis, Uid) = found.ok_or_else(|| rows.damaged(end.head.id))?;
            let last = ItemName { number, created_at, uid };
            let at = Millis(self.now().0 - 1);
            let mut context = self.context_at(rows, end)?;
            context.iter_mut().for_each(|message| self.mask_details(message));
            Ok((context, Handoff { original: id, last, at }))
        })
    }

    /// Records a copy that a handoff has just written. Unless its file is known already, the file is followed, with
    /// `unread` as its state.
    pub(crate) fn note_handoff(
        &self,
        handoff: Handoff,
        mut origin: Origin,
        unread: ImportedFile,
    ) -> Result<()> {
        origin.scrub(&mut Scrubber::of_fingerprints(self.fingerprints()?));
        self.write(|transaction| {
            let key = self.view_of(transaction)?.key(handoff.original)?;
            origin.write(transaction, key, handoff.last.number)?;
            let sql = "SELECT EXISTS (SELECT 1 FROM imported_files WHERE path = ?)";
            let is_known: bool = transaction.value(sql, [columns::path_bytes(&origin.path)])?;
            if !is_known {
                unread.write(transaction, &origin.path)?;
                watch::add(transaction, &origin.path)?;
            }
            Ok(())
        })
    }

    /// The session in this store that a source's session `id` is merged into, and its handoff mark if it came from a
    /// handoff.
    pub(crate) fn destination_of(&self, id: SessionId) -> Result<Option<(SessionId, Option<Handoff>)>> {
        let sql = "SELECT sessions.id, handoff FROM origins JOIN sessions ON key = session
                   WHERE origins.id = ? AND sessions.id NOTNULL";
        self.shared.database.read(|connection| {
            connection.first(sql, [id], |row| {
                Ok((row.get(0)?, row.get_ref(1)?.as_str().ok().and_then(Handoff::parse)))
            })
        })
    }

    /// The number and time, in this store, of the last item that was handed over.
    pub(in crate::store) fn last_handed(&self, handoff: &Handoff) -> Result<Option<(u32, Millis)>> {
        let ItemName { number, created_at, uid } = handoff.last;
        self.view(|view| {
            let Some(key) = view.find(handoff.original)? else { return Ok(None) };
            // The first half tries the item's number, confirmed by its uid or, since a redaction changes that, by its
            // time. The second half finds it by its uid alone, as another store may have numbered it differently.
            let sql = "SELECT id, created_at FROM items LEFT JOIN facts USING (id)
                       WHERE id = ?1 AND (uid = ?2 OR created_at = ?3)
                       UNION ALL
                       SELECT id, created_at FROM facts CROSS JOIN items USING (id)
                       WHERE facts.id BETWEEN ?4 AND ?5 AND uid = ?2";
            let (first, last) = key.rows().into_inner();
            view.first(sql, (key.row(number), uid, created_at, first, last), |row| {
                Ok((columns::number_of_row(row.get(0)?), row.get(1)?))
            })
        })
    }

    pub(crate) fn was_deleted(&self, id: SessionId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tombstones WHERE id = ? AND NOT has_expired)";
        self.shared.database.read(|connection| connection.value(sql, [id]))
    }

    /// The other agents' copies that are in the same workspace and that, when last read, ended where `node` or the
    /// active leaf does.
    pub(crate) fn matching_copies(&self, id: SessionId, node: Option<NodeId>) -> Result<Vec<NativeCopy>> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let sql = "SELECT origins.source, name, path FROM origins JOIN sessions ON key = session
                       WHERE session = ? AND leaf = ? AND origins.workspace = sessions.workspace AND parent ISNULL
                       ORDER BY handoff NOTNULL, origins.source";
            view.all(sql, (rows.key, rows.node_or_leaf(node)?.items.last()), |row| {
                Ok(NativeCopy { source: row.get(0)?, name: row.get(1)?, path: columns::path_from(row.get(2)?) })
            })
        })
    }
}
