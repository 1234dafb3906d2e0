//! Writing a draft from a conversation that is in memory as a whole, as messages that each name their parent.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::Draft;
use crate::import::error::SourceResult;

pub(crate) struct Node<'a> {
    pub(crate) id: &'a str,
    /// A node whose parent is absent or unknown is a root.
    pub(crate) parent: Option<&'a str>,
    /// A node with no time gets the time of its parent.
    pub(crate) time: Option<Timestamp>,
    pub(crate) record: &'a Value,
}

/// Writes every branch to `draft`, depth first. `add` is called with each record and the record of its
/// parent.
///
/// The session's leaf is the node with the id `leaf`, or else the last node.
pub(crate) fn write(
    nodes: &[Node],
    leaf: Option<&str>,
    draft: &mut Draft,
    mut add: impl FnMut(&Value, Option<&Value>, &mut Draft) -> SourceResult,
) -> SourceResult {
    let index_of: HashMap<&str, usize> = nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
    let mut children = HashMap::<Option<usize>, Vec<usize>>::new();
    for (at, node) in nodes.iter().enumerate().rev() {
        children.entry(node.parent.and_then(|parent| index_of.get(parent).copied())).or_default().push(at);
    }
    let mut take_children =
        |parent| children.remove(&parent).unwrap_or_default().into_iter().map(move |at| (at, parent));

    // The draft's leaf and time just after each node, which is where that node's children go on.
    let mut ends = vec![(None, None); nodes.len()];
    let mut last = None;
    let mut stack = Vec::from_iter(take_children(None));
    let start = draft.time();
    while let Some((at, parent)) = stack.pop() {
        let (end, time) = parent.map_or((None, start), |parent| ends[parent]);
        if last != parent {
            draft.go_to(end)?;
        }
        let node = &nodes[at];
        draft.at(Some(node.id), node.time.or(time).or(Some(Timestamp::UNIX_EPOCH)));
        add(node.record, parent.map(|parent| nodes[parent].record), draft)?;
        ends[at] = (draft.leaf(), draft.time());
        last = Some(at);
        stack.extend(take_children(last));
    }
    // The nodes that are left are in a cycle or under one, so no root leads to them.
    draft.unreadable += children.values().map(|lost| lost.len() as u64).sum::<u64>();
    let leaf = leaf.and_then(|leaf| index_of.get(leaf).copied()).or(nodes.len().checked_sub(1));
    draft.ending.leaf = leaf.and_then(|leaf| ends[leaf].0).or(draft.leaf());
    Ok(())
}
