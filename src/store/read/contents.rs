//! A session's nodes and items together, for whatever must go through them all.

use super::history::Items;
use super::nodes::{NodeRow, Rows};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::identity::LegacyNames;
use crate::model::turn::Stamps;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::database::Queries;

/// Some nodes of a session as they stood at one moment.
pub(crate) struct Contents {
    /// Parents first.
    pub(crate) nodes: Vec<NodeRow>,
    /// Those of `nodes`, in the same order.
    pub(crate) items: Items,
    pub(crate) names: LegacyNames,
    pub(crate) leaf: NodeId,
    pub(crate) stamps: Stamps,
}

impl Store {
    /// The whole tree, or the active path alone.
    pub(crate) fn contents(&self, id: SessionId, whole: bool) -> Result<Contents> {
        self.view(|view| {
            let rows = view.rows(id)?;
            Contents::of(
                self,
                rows,
                if whole { rows.nodes()? } else { rows.path_to(rows.node_or_leaf(None)?)? },
            )
        })
    }

    /// The whole tree of a session that may be hidden.
    pub(in crate::store) fn whole_tree(&self, key: Key, id: SessionId) -> Result<Contents> {
        self.with_rows(key, id, |rows| Contents::of(self, rows, rows.nodes()?))
    }

    /// Every session that has rows, whether or not it is a child, expired or still being written.
    pub(in crate::store) fn all_sessions(&self) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions WHERE stage != 'deleted' ORDER BY key";
        self.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))
    }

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

impl Contents {
    pub(in crate::store) fn of(store: &Store, rows: Rows, nodes: Vec<NodeRow>) -> Result<Self> {
        let source: Option<String> =
            rows.connection.value("SELECT source FROM sessions WHERE key = ?", [rows.key])?;
        let mut names = LegacyNames::new(source.as_deref());
        nodes.iter().for_each(|node| names.add_node(&node.head, node.items.len()));
        let items = Items::new(store, rows, nodes.clone(), None);
        Ok(Self { nodes, items, names, leaf: rows.tip()?.0, stamps: rows.stamps()? })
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
