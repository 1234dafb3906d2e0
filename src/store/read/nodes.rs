//! Node rows, and the walk from one of them towards the root.

use rusqlite::{Connection, Row};

use crate::model::error::{Error, Result};
use crate::model::id::{MAX_ITEM, NodeId, SessionId};
use crate::model::turn::{NodeKind, Outcome};
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::db::view::View;

/// The items from `id` to `last_item`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeRow {
    pub(crate) id: NodeId,
    pub(crate) last_item: u32,
    pub(crate) parent: Option<NodeId>,
    pub(crate) kind: NodeKind,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) uid: i64,
}

/// One session's rows, within a snapshot.
#[derive(Clone, Copy)]
pub(in crate::store) struct Rows<'a> {
    pub(in crate::store) connection: &'a Connection,
    pub(in crate::store) id: SessionId,
    pub(in crate::store) key: Key,
}

impl View<'_> {
    pub(in crate::store) fn rows(&self, id: SessionId) -> Result<Rows<'_>> {
        Ok(Rows { connection: self, id, key: self.key(id)? })
    }
}

impl NodeRow {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: NodeId(columns::number_of_row(row.get(0)?)),
            last_item: row.get::<_, u32>(1)?.min(MAX_ITEM),
            parent: row.get(2)?,
            kind: row.get(3)?,
            outcome: row.get(4)?,
            uid: row.get(5)?,
        })
    }

    pub(crate) fn len(&self) -> u32 {
        (self.last_item + 1).saturating_sub(self.id.0)
    }
}

impl<'a> Rows<'a> {
    /// The active leaf, and the number of the newest item.
    pub(in crate::store) fn tip(self) -> Result<(NodeId, u32)> {
        let sql = "SELECT leaf, last_item FROM sessions WHERE key = ? AND stage != 'deleted'";
        self.connection.first(sql, [self.key], |row| Ok(row.try_into()?))?.ok_or(Error::not_found(self.id))
    }

    pub(in crate::store) fn node(self, node: NodeId) -> Result<NodeRow> {
        self.node_holding(node.0)?
            .filter(|found| found.id == node)
            .ok_or(Error::UnknownNode { id: self.id, node })
    }

    pub(in crate::store) fn node_or_leaf(self, node: Option<NodeId>) -> Result<NodeRow> {
        match node {
            Some(node) => self.node(node),
            None => self.linked_node(self.tip()?.0),
        }
    }

    pub(in crate::store) fn node_holding(self, item: u32) -> Result<Option<NodeRow>> {
        let sql = "SELECT * FROM nodes WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1";
        let nearest = self.connection.first(sql, (self.key.row(0), self.key.row(item)), NodeRow::from_row)?;
        Ok(nearest.filter(|node| item <= node.last_item))
    }

    /// Every node, parents first.
    pub(in crate::store) fn nodes(self) -> Result<Vec<NodeRow>> {
        let sql = "SELECT * FROM nodes WHERE id BETWEEN ? AND ? ORDER BY id";
        self.connection.all(sql, self.key.rows().into_inner(), NodeRow::from_row)
    }

    /// `start` and its ancestors, nearest first. Each is read only when it is asked for.
    pub(in crate::store) fn ancestry(self, start: NodeRow) -> impl Iterator<Item = Result<NodeRow>> + 'a {
        let mut below: Option<NodeRow> = None;
        let mut start = Some(start);
        std::iter::from_fn(move || {
            let node = match start.take() {
                Some(start) => Ok(start),
                None => self.parent_of(&below.take()?)?,
            };
            below = node.as_ref().ok().copied();
            Some(node)
        })
    }

    /// The nodes from the root down to `end`.
    pub(in crate::store) fn path_to(self, end: NodeRow) -> Result<Vec<NodeRow>> {
        let mut path = self.ancestry(end).collect::<Result<Vec<_>>>()?;
        path.reverse();
        Ok(path)
    }

    pub(in crate::store) fn parent_of(self, node: &NodeRow) -> Option<Result<NodeRow>> {
        // A parent always has the lower number, which is what rules out a cycle.
        node.parent.map(
            |parent| if parent < node.id { self.linked_node(parent) } else { Err(self.damaged(node.id)) },
        )
    }

    fn linked_node(self, node: NodeId) -> Result<NodeRow> {
        self.node_holding(node.0)?.filter(|found| found.id == node).ok_or_else(|| self.damaged(node))
    }

    fn damaged(self, node: NodeId) -> Error {
        Error::DamagedRow { id: self.id, what: format!("node {node}") }
    }
}
