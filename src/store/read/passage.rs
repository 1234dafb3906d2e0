//! Reading part of one item, with the way to its neighbours.

use serde::Serialize;

use super::nodes::Rows;
use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::message::Role;
use crate::store::Store;
use crate::store::db::database::Queries;

/// Some characters of one item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Passage {
    /// Whose item it is.
    pub role: Role,
    /// The node that holds the item.
    pub node: NodeId,
    /// The characters.
    pub text: String,
    /// How many characters come before them.
    pub start: u64,
    /// How many the whole item has.
    pub total_chars: u64,
    /// Where to go on, if there are more.
    pub next_start: Option<u64>,
    /// The item before it.
    pub previous_anchor: Option<Anchor>,
    /// The item after it. Where the tree branches, this follows the active path or else the newest.
    pub next_anchor: Option<Anchor>,
}

impl Store {
    /// Up to `chars` characters of the item at `anchor`, from character `start`.
    pub fn read(&self, id: SessionId, anchor: Anchor, start: u64, chars: usize) -> Result<Passage> {
        let (item, previous_anchor, next_anchor) = self.view(|view| {
            let rows = view.rows(id)?;
            let item = rows.anchored(anchor)?;
            let node = rows.node(item.node)?;
            let position = node.items.position(anchor.item).unwrap_or_default();
            let previous = match (position.checked_sub(1), node.head.parent) {
                (Some(before), _) => node.items.at(before),
                (None, Some(parent)) => Some(rows.linked_node(parent)?.items.last()),
                (None, None) => None,
            };
            let next = match node.items.at(position + 1) {
                None => following(rows, item.node)?,
                next => next,
            };
            Ok((item, anchor_of(rows, previous)?, anchor_of(rows, next)?))
        })?;
        let (content, total_chars) = (&item.message.content, item.message.content.chars());
        let start = start.min(total_chars);
        let text = self.text_range(content, start, chars)?;
        let next_start = Some(start + text.chars().count() as u64).filter(|&end| end < total_chars);
        let (role, node) = (item.message.role, item.node);
        Ok(Passage { role, node, text, start, total_chars, next_start, previous_anchor, next_anchor })
    }
}

fn anchor_of(rows: Rows, number: Option<u32>) -> Result<Option<Anchor>> {
    Ok(number.map(|number| rows.item(number)).transpose()?.flatten().map(|item| item.anchor))
}

/// The number of the first item of the child to go on in.
fn following(rows: Rows, node: NodeId) -> Result<Option<u32>> {
    let sql = "SELECT id - ?1 FROM nodes WHERE id BETWEEN ?1 AND ?2 AND parent = ?3 ORDER BY id";
    let (first, last) = rows.key.rows().into_inner();
    let children: Vec<NodeId> = rows.connection.column(sql, (first, last, node))?;
    if children.len() > 1 {
        for ancestor in rows.ancestry(rows.node_or_leaf(None)?) {
            let ancestor = ancestor?.head;
            if ancestor.parent == Some(node) {
                return Ok(Some(ancestor.id.0));
            }
        }
    }
    Ok(children.last().map(|child| child.0))
}
