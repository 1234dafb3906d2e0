//! The items before and after a given item, in reading order.

use super::nodes::{NodeRow, Rows};
use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId};
use crate::store::db::queries::Queries;

impl Rows<'_> {
    /// The numbers of up to `count` items that lead to item `number`, in reading order.
    pub(in crate::store) fn before(self, number: u32, count: usize) -> Result<Vec<u32>> {
        let Some(node) = self.node_holding(number)?.filter(|_| count > 0) else { return Ok(Vec::new()) };
        let mut end = node.items.position(number);
        let mut numbers = Vec::new();
        for node in self.ancestry(node) {
            let items = node?.items;
            let earlier =
                (0..end.take().unwrap_or(items.len())).rev().filter_map(|position| items.at(position));
            numbers.extend(earlier.take(count - numbers.len()));
            if numbers.len() == count {
                break;
            }
        }
        numbers.reverse();
        Ok(numbers)
    }

    /// The numbers of up to `count` items after item `number`. Where the tree branches, this follows the
    /// active path or else the newest.
    pub(in crate::store) fn after(self, number: u32, count: usize) -> Result<Vec<u32>> {
        let Some(mut node) = self.node_holding(number)? else { return Ok(Vec::new()) };
        let first = node.head.id;
        let mut numbers = Vec::new();
        let mut start = node.items.position(number).map_or(0, |position| position + 1);
        loop {
            let later = (start..node.items.len()).filter_map(|position| node.items.at(position));
            numbers.extend(later.take(count - numbers.len()));
            if numbers.len() == count {
                return Ok(numbers);
            }
            // A node has one parent, so a cycle in a damaged tree must come back to the first node.
            match self.following(node.head.id)?.filter(|next| next.head.id != first) {
                Some(next) => {
                    node = next;
                    start = 0;
                }
                None => return Ok(numbers),
            }
        }
    }

    pub(super) fn anchor_of(self, number: Option<u32>) -> Result<Option<Anchor>> {
        let Some(number) = number else { return Ok(None) };
        Ok(self.item(number)?.map(|item| item.anchor))
    }

    /// The nodes whose parent is `node`, oldest first.
    pub(in crate::store) fn children(self, node: NodeId) -> Result<Vec<NodeId>> {
        let sql = "SELECT id & 0xffffff FROM nodes WHERE id >> 24 = ? AND parent = ? ORDER BY id";
        self.connection.column(sql, (self.key, node))
    }

    /// The child of `node` that is on the active path, or else its newest child.
    fn following(self, node: NodeId) -> Result<Option<NodeRow>> {
        let children = self.children(node)?;
        if children.len() > 1 {
            for ancestor in self.ancestry(self.node_or_leaf(None)?) {
                let ancestor = ancestor?;
                if ancestor.head.parent == Some(node) {
                    return Ok(Some(ancestor));
                }
            }
        }
        children.last().map(|&child| self.node(child)).transpose()
    }
}
