//! A conversation that comes whole, as messages that each name their parent.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::Draft;
use crate::import::error::SourceResult;

pub(crate) struct Node<'a> {
    pub(crate) id: &'a str,
    /// One that names no node is a root.
    pub(crate) parent: Option<&'a str>,
    /// One with none takes its parent's.
    pub(crate) time: Option<Timestamp>,
    pub(crate) record: &'a Value,
}

/// Has `add` write every branch, a record at a time, each after its parent. The session ends at `leaf`, or the last node.
pub(crate) fn write(
    nodes: &[Node],
    leaf: Option<&str>,
    draft: &mut Draft,
    mut add: impl FnMut(&Value, Option<&Value>, &mut Draft) -> SourceResult,
) -> SourceResult {
    let places: HashMap<&str, usize> = nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
    let mut children = HashMap::<Option<usize>, Vec<usize>>::new();
    for (at, node) in nodes.iter().enumerate().rev() {
        children.entry(node.parent.and_then(|parent| places.get(parent).copied())).or_default().push(at);
    }
    let mut take_children =
        |parent| children.remove(&parent).unwrap_or_default().into_iter().map(move |at| (at, parent));

    let mut ends = vec![(None, None); nodes.len()];
    let mut last = None;
    let mut waiting = Vec::from_iter(take_children(None));
    let start = draft.time();
    while let Some((at, parent)) = waiting.pop() {
        let (end, time) = parent.map_or((None, start), |parent| ends[parent]);
        if last != parent {
            draft.go_to(end)?;
        }
        let node = &nodes[at];
        draft.at(Some(node.id), node.time.or(time).or(Some(Timestamp::UNIX_EPOCH)));
        add(node.record, parent.map(|parent| nodes[parent].record), draft)?;
        ends[at] = (draft.leaf(), draft.time());
        last = Some(at);
        waiting.extend(take_children(last));
    }
    // Nodes that are their own ancestors are reached from no root.
    draft.unreadable += children.values().map(|lost| lost.len() as u64).sum::<u64>();
    let leaf = leaf.and_then(|leaf| places.get(leaf).copied()).or(nodes.len().checked_sub(1));
    draft.ending.leaf = leaf.and_then(|leaf| ends[leaf].0).or(draft.leaf());
    Ok(())
}
