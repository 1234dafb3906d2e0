//! Giving identities to the items of format 1 and of its exports, which named only their nodes.

use rustc_hash::FxHashMap;

use crate::model::id::NodeId;
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::model::turn::NodeHead;

/// Names the items of a session from release 0.1, which named only its nodes.
pub(crate) struct LegacyNames {
    is_imported: bool,
    /// For each node: its turn, how many items of the turn come before it, and how many it has.
    turns: FxHashMap<NodeId, (Uid, u32, u32)>,
}

impl LegacyNames {
    pub(crate) fn new(source: Option<&str>) -> Self {
        Self { is_imported: source.is_some_and(|source| source != "raw"), turns: FxHashMap::default() }
    }

    /// Takes the next node, after its parent. One that went on with its parent's turn was named after it.
    pub(crate) fn add_node(&mut self, &NodeHead { id, uid, parent, .. }: &NodeHead, items: u32) {
        let above = parent.and_then(|parent| self.turns.get(&parent));
        let continued = above.map(|&(turn, before, own)| (turn, before.saturating_add(own)));
        let (turn, before) = continued.filter(|&(turn, before)| turn.then(before) == uid).unwrap_or((uid, 0));
        self.turns.insert(id, (turn, before, items));
    }

    pub(crate) fn of_item(&self, node: NodeId, number: u32, message: &Message, created_at: Millis) -> Uid {
        match self.turns.get(&node).filter(|_| !self.is_imported) {
            Some(&(turn, before, _)) => turn.then(before.saturating_add(number.abs_diff(node.0))),
            None => Uid::of_content(message, created_at),
        }
    }
}
