//! Laying a tree out in lines. The main line stays at the margin however long it is; only side branches indent.

use std::collections::HashMap;

use crate::model::id::NodeId;
use crate::model::turn::{NodeKind, Outcome};
use crate::store::{Node, Tree};

pub(crate) const ONLY_THE_CONVERSATION: &str =
    "Only the conversation went back: what tools did to files and the world remains.";
/// Branches nested deeper than this share the last column.
const MAX_DEPTH: usize = 8;

pub(crate) struct Line<'a> {
    /// The drawing to the left of the node, its own mark included.
    pub(crate) graph: String,
    pub(crate) node: &'a Node,
}

/// Every node once, each side branch straight after the node that it leaves from.
pub(crate) fn layout(tree: &Tree) -> Vec<Line<'_>> {
    let mut children = HashMap::<Option<NodeId>, Vec<&Node>>::new();
    for node in &tree.nodes {
        children.entry(node.parent).or_default().push(node);
    }
    // This uses a stack instead of recursion, because a chain can be 200,000 nodes long.
    let mut lines = Vec::new();
    let mut stack = Vec::<(&Node, usize, bool)>::new();
    let mut parent = None;
    let mut depth = 0;
    loop {
        let mut below = children.remove(&parent).unwrap_or_default();
        let main = below.iter().position(|node| node.active).or(below.len().checked_sub(1));
        if let Some(main) = main {
            stack.push((below.remove(main), depth, false));
        }
        stack.extend(below.into_iter().rev().map(|node| (node, depth + 1, true)));

        let Some((node, own_depth, starts_branch)) = stack.pop() else { return lines };
        let columns = own_depth.min(MAX_DEPTH) - usize::from(starts_branch);
        let mark = if node.active { '●' } else { '○' };
        lines.push(Line {
            graph: format!("{}{}{mark}", "│ ".repeat(columns), if starts_branch { "├─" } else { "" }),
            node,
        });
        parent = Some(node.id);
        depth = own_depth;
    }
}

/// What is unusual about a node, in a word.
pub(crate) fn label(node: &Node) -> Option<&'static str> {
    match (node.kind, node.outcome) {
        (NodeKind::Compaction, _) => Some("compaction"),
        (_, None) => Some("unfinished"),
        (_, Some(Outcome::Cancelled)) => Some("cancelled"),
        (_, Some(Outcome::Error)) => Some("failed"),
        (_, Some(Outcome::MaxSteps)) => Some("step limit"),
        (_, Some(Outcome::Completed)) => None,
    }
}

/// `12 nodes, 2 branches`
pub(crate) fn counts(tree: &Tree) -> String {
    let branches = if tree.branch_count == 1 { "branch" } else { "branches" };
    format!("{}, {} {branches}", crate::sys::human::count(tree.nodes.len(), "node"), tree.branch_count)
}
