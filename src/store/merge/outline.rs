//! A session as a tree of items without their content, and the nodes that follow from that tree.

use std::ops::{Index, IndexMut};

use super::portable::TreeLink;
use crate::model::id::NodeId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome};
use crate::store::read::nodes::NodeRow;
use crate::store::read::numbers::Numbers;

/// An item's position in an [`Outline`]. It names the item only for the length of one merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot(pub(super) u32);

/// What a merge needs to know of one item.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) uid: Uid,
    /// A hash of the source's record id. It tells apart records that have the same text and time.
    pub(super) source_id: Option<Uid>,
    /// The item's number. For an incoming item, this is the number that it had at the sender, or 0 if it has none.
    pub(super) number: u32,
    pub(super) created_at: Millis,
    /// The item before it.
    pub(super) parent: Option<Slot>,
    /// How often a source has given it another parent.
    pub(super) moves: u32,
    pub(super) opens_turn: bool,
    pub(super) kind: NodeKind,
    /// The outcome that a node has if it ends with this item.
    pub(super) outcome: Option<Outcome>,
    /// The uid that a node has if it starts with this item.
    pub(super) node_uid: Uid,
    /// The item may be a prompt or a person's shell command. Only its record can say for sure.
    pub(super) may_be_typed: bool,
}

/// The items of a session, each with a link to the item before it.
#[derive(Default)]
pub(super) struct Outline(Vec<Entry>);

impl Slot {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Outline {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, entry: Entry) -> Slot {
        self.0.push(entry);
        Slot(self.0.len() as u32 - 1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Entry)> {
        (0..).map(Slot).zip(&self.0)
    }

    /// `start` and the items before it, nearest first.
    pub(super) fn ancestry(&self, start: Option<Slot>) -> impl Iterator<Item = Slot> {
        std::iter::successors(start, |&slot| self[slot].parent)
    }

    /// Where an item is, in terms that another store can use.
    pub(super) fn link(&self, slot: Slot) -> TreeLink {
        let Entry { number, parent, opens_turn, outcome, kind, .. } = self[slot];
        let parent = parent.map(|parent| self[parent].number);
        TreeLink {
            number,
            parent,
            opens_turn,
            outcome,
            node_uid: None,
            is_compaction: kind == NodeKind::Compaction,
        }
    }

    /// Whether `item` is `end` or one of its ancestors.
    pub(super) fn leads_to(&self, item: Slot, end: Option<Slot>) -> bool {
        self.ancestry(end).any(|slot| slot == item)
    }

    /// Groups the items into nodes. Returns the nodes in the order of their ids, and the id of the node that ends at
    /// `leaf`.
    ///
    /// A node is a turn, cut wherever the tree forks and at the leaf. So the same items give the
    /// same nodes, in whatever order they came.
    pub(super) fn nodes(&self, leaf: Option<Slot>) -> (Vec<NodeRow>, Option<NodeId>) {
        // For each item, how many children it has and the last of them.
        let mut children = vec![(0u32, Slot(0)); self.len()];
        for (slot, entry) in self.iter() {
            if let Some(parent) = entry.parent {
                let (count, last_child) = &mut children[parent.index()];
                *count += 1;
                *last_child = slot;
            }
        }
        let continues_turn = |entry: &Entry| {
            let is_turn = |entry: &Entry| entry.kind == NodeKind::Turn;
            !entry.opens_turn && is_turn(entry) && entry.parent.is_some_and(|parent| is_turn(&self[parent]))
        };
        let next_in_node = |&slot: &Slot| {
            let (count, child) = children[slot.index()];
            (count == 1 && Some(slot) != leaf && continues_turn(&self[child])).then_some(child)
        };

        let mut nodes = Vec::new();
        let mut node_ending_at = vec![NodeId(0); self.len()];
        let starts_node =
            |&(slot, entry): &(Slot, &Entry)| entry.parent.as_ref().and_then(next_in_node) != Some(slot);
        for (first, entry) in self.iter().filter(starts_node) {
            let id = NodeId(entry.number);
            let mut items = Numbers::one(entry.number);
            let mut last = first;
            for slot in std::iter::successors(next_in_node(&first), next_in_node) {
                items.push(self[slot].number);
                last = slot;
            }
            node_ending_at[last.index()] = id;
            let uid = entry.node_uid;
            let kind = entry.kind;
            let outcome = self[last].outcome;
            let head = NodeHead { id, uid, parent: None, kind, outcome, is_split: continues_turn(entry) };
            nodes.push((NodeRow { head, items }, entry.parent));
        }
        let link = |(mut node, parent): (NodeRow, Option<Slot>)| {
            node.head.parent = parent.map(|parent| node_ending_at[parent.index()]);
            node
        };
        let mut nodes: Vec<NodeRow> = nodes.into_iter().map(link).collect();
        nodes.sort_by_key(|node| node.head.id);
        (nodes, leaf.map(|leaf| node_ending_at[leaf.index()]))
    }

    /// The nodes for the items that were pushed after `last`, which is the last item of node `end`.
    ///
    /// Returns `None` if any of those items follows an item earlier than `last`, as existing nodes might then have to
    /// change.
    pub(super) fn nodes_after(&self, last: Slot, end: NodeId) -> Option<Vec<NodeRow>> {
        // The root of `tail` stands for the whole of node `end`, and has its id as its number.
        let mut tail = Self(vec![Entry { parent: None, number: end.0, ..self[last] }]);
        for entry in &self.0[last.index() + 1..] {
            let parent_in_tail = Slot(entry.parent?.0.checked_sub(last.0)?);
            tail.push(Entry { parent: Some(parent_in_tail), ..*entry });
        }
        let (mut nodes, _) = tail.nodes(Some(Slot(0)));
        nodes.retain(|node| node.head.id != end);
        Some(nodes)
    }

    pub(super) fn last(&self) -> Option<Slot> {
        (self.0.len() as u32).checked_sub(1).map(Slot)
    }
}

impl Index<Slot> for Outline {
    type Output = Entry;

    fn index(&self, slot: Slot) -> &Entry {
        &self.0[slot.index()]
    }
}

impl IndexMut<Slot> for Outline {
    fn index_mut(&mut self, slot: Slot) -> &mut Entry {
        &mut self.0[slot.index()]
    }
}
