//! An item in the form in which it travels between stores. Exports, restores and syncs are all streams of these.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome, Stamps};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::history::Item;
use crate::store::read::items::Items;
use crate::store::read::nodes::{NodeRow, Rows};

/// An item, with all that another store needs to put it in its place. Numbers are those of the store that it comes from.
///
/// Its JSON is part of the remote's format.
#[derive(Serialize, Deserialize)]
pub(crate) struct PortableItem {
    pub(crate) anchor: Anchor,
    pub(crate) uid: Uid,
    /// The number of the item before it.
    pub(crate) parent: Option<u32>,
    pub(crate) created_at: i64,
    /// How often its source has given it another parent.
    pub(crate) moves: u32,
    pub(crate) opens_turn: bool,
    /// The outcome that a node has if it ends with this item.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) source_id: Option<String>,
    pub(crate) provenance: Provenance,
    pub(crate) message: Message,
    /// For a compaction, the messages that a model is sent in place of everything before it.
    pub(crate) context: Option<Vec<Message>>,
    /// The files that the item names, as paths within the sender's workspace. The receiver's workspace may be another
    /// folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) paths: Vec<String>,
    /// The uid of the node that starts with this item, if one does. A sync does not send it.
    #[serde(skip)]
    pub(crate) node_uid: Option<Uid>,
}

/// Where an item is in its session's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TreeLink {
    pub(crate) number: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) opens_turn: bool,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) node_uid: Option<Uid>,
    pub(crate) is_compaction: bool,
}

/// Turns nodes into links between items. Each node must come after its parent.
#[derive(Default)]
pub(crate) struct Linker {
    /// The last item of each node so far. A node with no items ends where its parent does.
    ends: FxHashMap<NodeId, Option<u32>>,
}

/// What to do about an item that is damaged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnDamage {
    Fail,
    /// Put a message in the item's place that says it is damaged.
    MarkGap,
}

/// Streams items of one session, a few at a time.
pub(crate) struct PortableItems {
    store: Store,
    key: Key,
    id: SessionId,
    links: std::vec::IntoIter<TreeLink>,
    items: Items,
    paths: FxHashMap<u32, Vec<String>>,
    on_damage: OnDamage,
}

/// A session as it stood at one moment.
pub(crate) struct PortableSession {
    /// Parents first.
    pub(crate) nodes: Vec<NodeRow>,
    /// The items of `nodes`, in the same order.
    pub(crate) items: PortableItems,
    pub(crate) leaf: NodeId,
    /// The number of the item that the next turn follows.
    pub(crate) leaf_item: Option<u32>,
    pub(crate) stamps: Stamps,
}

impl Linker {
    /// The links of a node whose items have these numbers, or `None` if the node's parent has not been linked yet.
    pub(crate) fn node(&mut self, head: &NodeHead, numbers: &[u32]) -> Option<Vec<TreeLink>> {
        let mut parent = match head.parent {
            Some(parent) => *self.ends.get(&parent)?,
            None => None,
        };
        let mut links = Vec::new();
        for (position, &number) in numbers.iter().enumerate() {
            let is_first = position == 0;
            let is_last = position + 1 == numbers.len();
            links.push(TreeLink {
                number,
                parent,
                opens_turn: is_first && !head.is_split,
                outcome: if is_last { head.outcome } else { Some(Outcome::Completed) },
                node_uid: is_first.then_some(head.uid),
                is_compaction: is_first && head.kind == NodeKind::Compaction,
            });
            parent = Some(number);
        }
        self.ends.insert(head.id, parent);
        Some(links)
    }

    /// The number of the last item of a node that has been linked.
    pub(crate) fn end_of(&self, node: NodeId) -> Option<u32> {
        *self.ends.get(&node)?
    }

    /// The links of all these nodes of session `id`.
    pub(crate) fn nodes(&mut self, id: SessionId, nodes: &[NodeRow]) -> Result<Vec<TreeLink>> {
        let mut links = Vec::new();
        for node in nodes {
            let of_node = self.node(&node.head, &Vec::from_iter(node.items.iter()));
            links.extend(
                of_node.ok_or_else(|| Error::DamagedRow { id, what: format!("node {}", node.head.id) })?,
            );
        }
        Ok(links)
    }
}

/// How much of a session's tree is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Branches {
    All,
    ActivePath,
}

impl Store {
    /// Streams the items that `links` name, in that order.
    pub(in crate::store) fn portable_items(
        &self,
        rows: Rows,
        links: Vec<TreeLink>,
        on_damage: OnDamage,
    ) -> Result<PortableItems> {
        let Rows { key, id, .. } = rows;
        let numbers = Vec::from_iter(links.iter().map(|link| link.number));
        Ok(PortableItems {
            store: self.clone(),
            key,
            id,
            links: links.into_iter(),
            items: Items::numbered(self, key, id, &numbers),
            paths: relative_paths(rows, &numbers)?,
            on_damage,
        })
    }

    /// The tree and the items of a session at one moment.
    pub(crate) fn portable_session(
        &self,
        id: SessionId,
        branches: Branches,
        on_damage: OnDamage,
    ) -> Result<PortableSession> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let nodes = match branches {
                Branches::All => rows.nodes()?,
                Branches::ActivePath => rows.path_to(rows.node_or_leaf(None)?)?,
            };
            let mut linker = Linker::default();
            let items = self.portable_items(rows, linker.nodes(id, &nodes)?, on_damage)?;
            let (leaf, _) = rows.tip()?;
            Ok(PortableSession { nodes, items, leaf, leaf_item: linker.end_of(leaf), stamps: rows.stamps()? })
        })
    }
}

impl PortableItems {
    fn read(&mut self, link: TreeLink, mut item: Item) -> Result<PortableItem> {
        if item.damaged && self.on_damage == OnDamage::Fail {
            return Err(Error::DamagedRow { id: self.id, what: format!("item {}", link.number) });
        }
        // An item's recall id is its number, which the store that takes it may have to change.
        item.message.recall_id = None;
        Ok(PortableItem {
            anchor: item.anchor,
            uid: item.uid,
            parent: link.parent,
            created_at: Millis::from(item.created_at).0,
            moves: item.moves,
            opens_turn: link.opens_turn,
            outcome: link.outcome,
            source_id: item.source_id,
            provenance: item.provenance,
            message: item.message,
            context: if link.is_compaction { Some(self.context(NodeId(link.number))?) } else { None },
            paths: self.paths.remove(&link.number).unwrap_or_default(),
            node_uid: link.node_uid,
        })
    }

    /// The context of a compaction. If the stored context is damaged, the messages that it summarised take its place.
    fn context(&self, compaction: NodeId) -> Result<Vec<Message>> {
        self.store.with_rows(self.key, self.id, |rows| self.store.context_at(rows, rows.node(compaction)?))
    }
}

impl Iterator for PortableItems {
    type Item = Result<PortableItem>;

    fn next(&mut self) -> Option<Self::Item> {
        let link = self.links.next()?;
        Some(self.items.next()?.and_then(|item| self.read(link, item)))
    }
}

/// For each of these items, the files that it names within the workspace.
fn relative_paths(rows: Rows, numbers: &[u32]) -> Result<FxHashMap<u32, Vec<String>>> {
    let mut paths = FxHashMap::<u32, Vec<String>>::default();
    let (Some(&first), Some(&last)) = (numbers.iter().min(), numbers.iter().max()) else { return Ok(paths) };
    let sql = "SELECT call, path FROM touched_files WHERE call BETWEEN ? AND ? AND path NOT LIKE '/%'";
    rows.connection.all(sql, (rows.key.row(first), rows.key.row(last)), |row| {
        paths.entry(columns::number_of_row(row.get(0)?)).or_default().push(row.get(1)?);
        Ok(())
    })?;
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(id: u32, parent: Option<u32>, outcome: Option<Outcome>) -> NodeHead {
        let parent = parent.map(NodeId);
        NodeHead {
            id: NodeId(id),
            uid: Uid(id.into()),
            parent,
            kind: NodeKind::Turn,
            outcome,
            is_split: false,
        }
    }

    #[test]
    fn an_item_follows_the_one_before_it_or_the_end_of_its_parent_node() {
        let mut linker = Linker::default();
        let first = linker.node(&turn(1, None, Some(Outcome::Cancelled)), &[1, 5, 2]).unwrap();
        assert_eq!(Vec::from_iter(first.iter().map(|link| link.parent)), [None, Some(1), Some(5)]);
        assert_eq!(Vec::from_iter(first.iter().map(|link| link.opens_turn)), [true, false, false]);
        assert_eq!(
            (first[1].outcome, first[2].outcome),
            (Some(Outcome::Completed), Some(Outcome::Cancelled))
        );

        assert_eq!(linker.node(&turn(3, Some(1), None), &[]), Some(Vec::new()));
        assert_eq!(linker.node(&turn(4, Some(3), None), &[4]).unwrap()[0].parent, Some(2));
        assert_eq!(linker.node(&turn(6, Some(9), None), &[6]), None);
    }
}
