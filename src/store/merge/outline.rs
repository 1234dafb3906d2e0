//! A session as a tree of items without their content, and the nodes that follow from that tree.

use std::ops::{Index, IndexMut};

use super::portable::TreeLink;
use crate::model::id::NodeId;
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Outcome};
use crate::store::read::nodes::NodeRow;
use crate::store::read::numbers::Numbers;

/// Names an item for the length of one merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot(pub(super) u32);

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) uid: Uid,
    /// Tells apart records that say the same at the same time.
    pub(super) source_id: Option<Uid>,
    /// Of an incoming item, the one that it would like to keep, or 0.
    pub(super) number: u32,
    pub(super) created_at: Millis,
    /// The item before it.
    pub(super) parent: Option<Slot>,
    /// How often a source has given it another parent.
    pub(super) moves: u32,
    pub(super) opens_turn: bool,
    pub(super) kind: NodeKind,
    /// That of a node that ends here.
    pub(super) outcome: Option<Outcome>,
    /// That of a node that starts here.
    pub(super) node_uid: Uid,
    /// It may be a prompt, or a person's shell command.
    pub(super) may_be_typed: bool,
}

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

    /// Whether `item` is `end`, or on the way to it.
    pub(super) fn leads_to(&self, item: Slot, end: Option<Slot>) -> bool {
        self.ancestry(end).any(|slot| slot == item)
    }

    /// The nodes, by id, and the one that ends at `leaf`.
    ///
    /// A node is a turn, cut wherever the tree forks and at the leaf. So the same items give the
    /// same nodes, in whatever order they came.
    pub(super) fn nodes(&self, leaf: Option<Slot>) -> (Vec<NodeRow>, Option<NodeId>) {
        let mut children = vec![(0u32, Slot(0)); self.len()];
        for (slot, parent) in self.iter().filter_map(|(slot, entry)| Some((slot, entry.parent?))) {
            children[parent.index()] = (children[parent.index()].0 + 1, slot);
        }
        let goes_on = |entry: &Entry| {
            let is_turn = |entry: &Entry| entry.kind == NodeKind::Turn;
            !entry.opens_turn && is_turn(entry) && entry.parent.is_some_and(|parent| is_turn(&self[parent]))
        };
        let next = |&slot: &Slot| {
            let (count, child) = children[slot.index()];
            (count == 1 && Some(slot) != leaf && goes_on(&self[child])).then_some(child)
        };

        let mut nodes = Vec::new();
        let mut node_of = vec![NodeId(0); self.len()];
        for (first, entry) in
            self.iter().filter(|(slot, entry)| entry.parent.as_ref().and_then(next) != Some(*slot))
        {
            let id = NodeId(entry.number);
            let mut items = Numbers::one(entry.number);
            let mut last = first;
            for slot in std::iter::successors(next(&first), next) {
                items.push(self[slot].number);
                last = slot;
            }
            node_of[last.index()] = id;
            let uid = entry.node_uid;
            let kind = entry.kind;
            let outcome = self[last].outcome;
            let head = NodeHead { id, uid, parent: None, kind, outcome, is_split: goes_on(entry) };
            nodes.push((NodeRow { head, items }, entry.parent));
        }
        let link = |(mut node, parent): (NodeRow, Option<Slot>)| {
            node.head.parent = parent.map(|parent| node_of[parent.index()]);
            node
        };
        let mut nodes: Vec<NodeRow> = nodes.into_iter().map(link).collect();
        nodes.sort_by_key(|node| node.head.id);
        (nodes, leaf.map(|leaf| node_of[leaf.index()]))
    }

    /// Nodes for the items after `last`, which ends node `end`. `None` if one of them follows an earlier item.
    pub(super) fn nodes_after(&self, last: Slot, end: NodeId) -> Option<Vec<NodeRow>> {
        let mut tail = Self(vec![Entry { parent: None, number: end.0, ..self[last] }]);
        for entry in &self.0[last.index() + 1..] {
            tail.push(Entry { parent: Some(Slot(entry.parent?.0.checked_sub(last.0)?)), ..*entry });
        }
        Some(tail.nodes(Some(Slot(0))).0.into_iter().filter(|node| node.head.id != end).collect())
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
