//! Reading a part of one item, with the anchors of the items before and after it.

use serde::{Deserialize, Serialize};

use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::message::Role;
use crate::store::Store;

/// A part of one item's text, as [`Store::read`] returns it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passage {
    /// The role of the item's message.
    pub role: Role,
    /// The node that holds the item.
    pub node: NodeId,
    /// The part of the text that was asked for.
    pub text: String,
    /// How many characters of the item come before `text`.
    pub start: u64,
    /// How many characters the whole item has.
    pub total_chars: u64,
    /// The `start` of the next part, if the item has more text.
    pub next_start: Option<u64>,
    /// The item before this one.
    pub previous_anchor: Option<Anchor>,
    /// The item after this one. Where the tree branches, this follows the active path, or else the newest branch.
    pub next_anchor: Option<Anchor>,
}

impl Store {
    /// Up to `chars` characters of the item at `anchor`, from character `start`.
    ///
    /// The item may also be in a run that the session delegated, so any anchor from a search can be read.
    pub fn read(&self, id: SessionId, anchor: Anchor, start: u64, chars: usize) -> Result<Passage> {
        self.update_masks();
        let (item, previous_anchor, next_anchor) = self.view(|view| {
            let (rows, item) = view.locate(id, anchor)?;
            let previous = rows.before(anchor.item, 1)?.pop();
            let next = rows.after(anchor.item, 1)?.pop();
            Ok((item, rows.anchor_of(previous)?, rows.anchor_of(next)?))
        })?;
        let content = &item.message.content;
        let total_chars = item.message.content.chars();
        let start = start.min(total_chars);
        let text = self.text_range(content, start, chars)?;
        let next_start = Some(start + text.chars().count() as u64).filter(|&end| end < total_chars);
        let role = item.message.role;
        let node = item.node;
        Ok(Passage { role, node, text, start, total_chars, next_start, previous_anchor, next_anchor })
    }
}
