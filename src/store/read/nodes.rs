//! Node rows, and the walk from one of them towards the root.

use std::collections::{BTreeMap, VecDeque};

use rusqlite::{Connection, Row};
use rustc_hash::FxHashSet;

use super::numbers::Numbers;
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::turn::NodeHead;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// A turn or a compaction, and the items that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeRow {
    pub(crate) head: NodeHead,
    pub(crate) items: Numbers,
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
        let id = NodeId(columns::number_of_row(row.get(0)?));
        let head = NodeHead {
            id,
            parent: row.get(2)?,
            kind: row.get(3)?,
            outcome: row.get(4)?,
            uid: row.get(5)?,
            is_split: row.get(7)?,
        };
        Ok(Self { head, items: Numbers::from_columns(id.0, row.get(1)?, row.get_ref(6)?.as_str().ok()) })
    }
}

macro_rules! nodes {
    ($rest:literal) => {
        concat!("SELECT id, last_item, parent, kind, outcome, uid, ranges, is_split FROM nodes WHERE ", $rest)
    };
}

impl<'a> Rows<'a> {
    /// The active leaf, and the number of the newest item.
    pub(in crate::store) fn tip(self) -> Result<(NodeId, u32)> {
        let sql = "SELECT active_leaf, last_item FROM sessions WHERE key = ? AND stage != 'deleted'";
        self.connection.first(sql, [self.key], |row| Ok(row.try_into()?))?.ok_or(Error::not_found(self.id))
    }

    pub(in crate::store) fn node(self, node: NodeId) -> Result<NodeRow> {
        self.find_node(node)?.ok_or(Error::UnknownNode { id: self.id, node })
    }

    pub(in crate::store) fn node_or_leaf(self, node: Option<NodeId>) -> Result<NodeRow> {
        match node {
            Some(node) => self.node(node),
            None => self.linked_node(self.tip()?.0),
        }
    }

    pub(in crate::store) fn node_holding(self, item: u32) -> Result<Option<NodeRow>> {
        let sql = nodes!("id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1");
        let nearest = self.connection.first(sql, (self.key.row(0), self.key.row(item)), NodeRow::from_row)?;
        let holds_it = |node: &NodeRow| node.items.position(item).is_some();
        if let Some(node) = nearest.filter(holds_it) {
            return Ok(Some(node));
        }
        let sql = nodes!("id BETWEEN ? AND ? AND ranges NOTNULL");
        Ok(self
            .connection
            .all(sql, self.key.rows().into_inner(), NodeRow::from_row)?
            .into_iter()
            .find(holds_it))
    }

    /// Every node, oldest first but never before its parent. Nodes that damage has cut off from the tree come last.
    pub(in crate::store) fn nodes(self) -> Result<Vec<NodeRow>> {
        let sql = nodes!("id BETWEEN ? AND ? ORDER BY id");
        let by_id = self.connection.all(sql, self.key.rows().into_inner(), NodeRow::from_row)?;
        if by_id.iter().all(|node| node.head.parent < Some(node.head.id)) {
            return Ok(by_id);
        }
        let mut nodes = Vec::new();
        let mut placed = FxHashSet::default();
        let mut waiting = BTreeMap::<NodeId, Vec<NodeRow>>::new();
        for node in by_id {
            if let Some(parent) = node.head.parent.filter(|parent| !placed.contains(parent)) {
                waiting.entry(parent).or_default().push(node);
                continue;
            }
            let mut ready = VecDeque::from([node]);
            while let Some(node) = ready.pop_front() {
                ready.extend(waiting.remove(&node.head.id).unwrap_or_default());
                placed.insert(node.head.id);
                nodes.push(node);
            }
        }
        nodes.extend(waiting.into_values().flatten());
        Ok(nodes)
    }

    /// `root` and its descendants, provided that they are exactly the nodes with an id from `root` up, each after its
    /// parent.
    pub(in crate::store) fn subtree_at_end(self, root: NodeId) -> Result<Option<Vec<NodeRow>>> {
        let (first, last) = self.key.rows().into_inner();
        let at = self.key.row(root.0);
        let nodes =
            self.connection.all(nodes!("id BETWEEN ? AND ? ORDER BY id"), (at, last), NodeRow::from_row)?;
        let is_within = |node: &NodeRow| (Some(root)..Some(node.head.id)).contains(&node.head.parent);
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM nodes WHERE id > ? AND id <= ? AND parent >= ?)";
        let is_all = nodes.iter().skip(1).all(is_within) && self.connection.value(sql, (first, at, root))?;
        Ok(is_all.then_some(nodes))
    }

    /// `start` and its ancestors, nearest first. Each is read only when it is asked for.
    pub(in crate::store) fn ancestry(self, start: NodeRow) -> impl Iterator<Item = Result<NodeRow>> + 'a {
        let mut start = Some(start);
        let mut below = None::<NodeHead>;
        // A parent usually has a lower id than its child. Every cycle has a link that breaks this rule, so only such
        // links are remembered.
        let mut younger_parents = FxHashSet::default();
        std::iter::from_fn(move || {
            let node = match (start.take(), below.take()) {
                (Some(start), _) => Ok(start),
                (None, Some(NodeHead { id, parent: Some(parent), .. })) => {
                    let is_cycle = parent >= id && !younger_parents.insert(id);
                    if is_cycle { Err(self.damaged(id)) } else { self.linked_node(parent) }
                }
                (None, _) => return None,
            };
            below = node.as_ref().ok().map(|node| node.head);
            Some(node)
        })
    }

    /// The nodes from the root down to `end`.
    pub(in crate::store) fn path_to(self, end: NodeRow) -> Result<Vec<NodeRow>> {
        let mut path = self.ancestry(end).collect::<Result<Vec<_>>>()?;
        path.reverse();
        Ok(path)
    }

    /// The numbers of the items that have no row in `facts`. A sound store of this format has none.
    pub(in crate::store) fn items_without_facts(self) -> Result<Vec<u32>> {
        let sql = "SELECT id - ?1 FROM items WHERE id BETWEEN ?1 AND ?2 AND id NOT IN (SELECT id FROM facts)";
        self.connection.column(sql, self.key.rows().into_inner())
    }

    /// A node that the session's own rows refer to, so that its absence means damage.
    pub(super) fn linked_node(self, node: NodeId) -> Result<NodeRow> {
        self.find_node(node)?.ok_or_else(|| self.damaged(node))
    }

    fn find_node(self, node: NodeId) -> Result<Option<NodeRow>> {
        self.connection.first(nodes!("id = ?"), [self.key.row(node.0)], NodeRow::from_row)
    }

    pub(in crate::store) fn damaged(self, node: NodeId) -> Error {
        Error::DamagedRow { id: self.id, what: format!("node {node}") }
    }
}
