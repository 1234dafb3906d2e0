//! A session's whole tree, for drawing and for choosing a node.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::nodes::{NodeRow, Rows};
use super::records::RecordReader;
use super::session;
use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::model::turn::{NodeKind, Outcome};
use crate::store::Store;
use crate::sys::text;

const PREVIEW_CHARS: usize = 100;
/// How far into a node to look for the prompt, which injected text may come before.
const PREVIEW_ITEMS: u32 = 5;

/// Every node of a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tree {
    /// The node that the next turn follows.
    pub active_leaf: NodeId,
    /// How many nodes have no child. A conversation that never went back has one.
    pub branch_count: usize,
    /// The nodes, oldest first. No node comes before its parent.
    pub nodes: Vec<Node>,
}

/// A turn or a compaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// The node's id, which is the number of its first item.
    pub id: NodeId,
    /// The node that this one follows, or `None` for a root.
    pub parent: Option<NodeId>,
    /// Whether the node is a turn or a compaction.
    pub kind: NodeKind,
    /// The start of the node's prompt or summary, on one line.
    pub preview: String,
    /// How the turn ended. It is `None` while the turn runs, and stays so if its process died.
    pub outcome: Option<Outcome>,
    /// How many items the node holds.
    pub items: u32,
    /// When the node's first item was saved.
    pub created_at: Timestamp,
    /// Whether the node is on the active path.
    pub active: bool,
}

impl Store {
    /// The tree of a session.
    pub fn tree(&self, id: SessionId) -> Result<Tree> {
        self.update_masks();
        self.view(|view| {
            let rows = view.rows(id)?;
            let (active_leaf, _) = rows.tip()?;
            let mut reader = RecordReader::default();
            let mut nodes = rows
                .nodes()?
                .iter()
                .map(|node| self.describe(rows, &mut reader, node))
                .collect::<Result<Vec<_>>>()?;
            let mut next_active = Some(active_leaf);
            for node in nodes.iter_mut().rev() {
                if Some(node.id) == next_active {
                    node.active = true;
                    next_active = node.parent;
                }
            }
            let parents: HashSet<NodeId> = nodes.iter().filter_map(|node| node.parent).collect();
            Ok(Tree { active_leaf, branch_count: nodes.len().saturating_sub(parents.len()), nodes })
        })
    }

    fn describe(&self, rows: Rows, reader: &mut RecordReader, node: &NodeRow) -> Result<Node> {
        let mut items = rows.items(reader, node, 0..1, None)?;
        if !items[0].message.is_prompt() {
            items = rows.items(reader, node, 0..PREVIEW_ITEMS, None)?;
        }
        let shown = &items.iter().find(|item| item.message.is_prompt()).unwrap_or(&items[0]).message;
        let start = session::prompt_start(shown, self.chunks(&shown.content)).unwrap_or_default();
        Ok(Node {
            id: node.head.id,
            parent: node.head.parent,
            kind: node.head.kind,
            preview: text::one_line(&start, PREVIEW_CHARS),
            outcome: node.head.outcome,
            items: node.items.len(),
            created_at: items[0].created_at,
            active: false,
        })
    }
}
