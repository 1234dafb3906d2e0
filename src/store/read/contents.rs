//! A session's nodes and items together, for whatever must go through them all.

use super::items::Items;
use super::nodes::{NodeRow, Rows};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::turn::Stamps;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;

/// The nodes of a session as they stood at one moment.
pub(in crate::store) struct Contents {
    /// Parents first.
    pub(in crate::store) nodes: Vec<NodeRow>,
    /// The items of `nodes`, in the same order.
    pub(in crate::store) items: Items,
}

impl Store {
    /// The whole tree of a session, even a hidden one.
    pub(in crate::store) fn whole_tree(&self, key: Key, id: SessionId) -> Result<Contents> {
        self.with_rows(key, id, |rows| {
            let nodes = rows.nodes()?;
            Ok(Contents { items: Items::new(self, rows, nodes.clone(), None), nodes })
        })
    }

    /// Every session that has rows, including runs, expired sessions and those that are still being written.
    pub(in crate::store) fn all_sessions(&self) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions WHERE stage != 'deleted' ORDER BY key";
        self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))
    }

    /// Runs `work` on one snapshot of a session's rows. Unlike a view, this also reaches hidden and expired sessions.
    pub(in crate::store) fn with_rows<T>(
        &self,
        key: Key,
        id: SessionId,
        work: impl FnOnce(Rows) -> Result<T>,
    ) -> Result<T> {
        self.shared.database.read(|connection| {
            let rows = Rows { connection, id, key };
            // A session that was deleted meanwhile is not found, rather than damaged.
            rows.tip().and_then(|_| work(rows))
        })
    }
}

impl Rows<'_> {
    pub(in crate::store) fn stamps(self) -> Result<Stamps> {
        let sql = "SELECT leaf_stamp, leaf_is_own, title_stamp, renamed FROM sessions WHERE key = ?";
        let found = self.connection.first(sql, [self.key], |row| Ok(row.try_into()?))?;
        let (leaf, leaf_is_own, title, is_renamed) = found.ok_or(Error::not_found(self.id))?;
        Ok(Stamps { leaf, leaf_is_own, title, is_renamed })
    }
}
