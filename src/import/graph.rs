//! Turning a tree of small entries, as pi and Rho write, into a tree of turns.
//!
//! A saved node is never split. Where the source branches in the middle of a turn, the branch
//! gets its own copy of the turn's start.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::draft::Draft;
use super::lines::Lines;
use super::{SourceResult, parts};
use crate::model::id::stable_hash;
use crate::model::message::{Message, Role};

/// The messages of an entry, each with its time.
pub(super) type TimedMessages = Vec<(Message, Option<Timestamp>)>;

pub(super) struct Graph<'a> {
    path: &'a Path,
    /// Entries are read again when they are needed again, so that none has to be kept.
    decode: fn(&Value) -> TimedMessages,
    entries: Vec<Entry>,
    by_name: HashMap<String, usize>,
    /// Each node's parent, and how many items it has.
    nodes: HashMap<i64, (Option<i64>, u32)>,
}

struct Entry {
    parent: Option<usize>,
    offset: u64,
    place: Place,
}

/// A node, and how many of its items lie up to here.
type Place = Option<(i64, u32)>;

impl<'a> Graph<'a> {
    pub(super) fn new(path: &'a Path, decode: fn(&Value) -> TimedMessages) -> Self {
        Self { path, decode, entries: Vec::new(), by_name: HashMap::new(), nodes: HashMap::new() }
    }

    pub(super) fn last(&self) -> Option<usize> {
        self.entries.len().checked_sub(1)
    }

    /// The entry that `name` refers to. One that was lost with a bad line is taken to be the last.
    pub(super) fn find(&self, name: &Value) -> Option<usize> {
        self.by_name.get(name.as_str()?).copied().or(self.last())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Gives the last entry another name.
    pub(super) fn alias(&mut self, name: String) {
        self.by_name.extend(self.last().map(|last| (name, last)));
    }

    /// Adds the entry at `offset`, and its messages.
    pub(super) fn add(
        &mut self,
        draft: &mut Draft,
        name: String,
        parent: Option<usize>,
        offset: u64,
        said: TimedMessages,
    ) -> SourceResult {
        let place = parent.and_then(|parent| self.entries[parent].place);
        if !said.is_empty() && (place.map(|(node, _)| node) != draft.leaf() || !self.is_end(place)) {
            let leaf = self.node_ending_at(draft, parent)?;
            draft.branch(leaf)?;
        }
        let uid = parts::uid(&[&name]);
        self.by_name.insert(name, self.entries.len());
        self.entries.push(Entry { parent, offset, place });
        for (index, (message, time)) in said.into_iter().enumerate() {
            if message.role == Role::User {
                draft.begin_turn()?;
            }
            draft.at(uid.wrapping_add(index as i64), time);
            self.push(draft, message)?;
        }
        Ok(())
    }

    /// Makes the last entry end in a compaction.
    pub(super) fn compact(
        &mut self,
        draft: &mut Draft,
        name: &str,
        time: Option<Timestamp>,
        summary: &str,
        context: Vec<Message>,
    ) -> SourceResult {
        let parent = self.node_ending_at(draft, self.last())?;
        draft.branch(parent)?;
        draft.at(parts::uid(&[name]), time);
        draft.compact(summary, context)?;
        self.count(parent, draft.leaf());
        Ok(())
    }

    /// The node whose path holds exactly what lies up to `entry`.
    pub(super) fn node_ending_at(
        &mut self,
        draft: &mut Draft,
        entry: Option<usize>,
    ) -> SourceResult<Option<i64>> {
        let place = entry.and_then(|entry| self.entries[entry].place);
        let Some((node, items)) = place.filter(|_| !self.is_end(place)) else {
            return Ok(place.map(|(node, _)| node));
        };
        let in_node = |at: usize| self.entries[at].place.is_some_and(|(own, _)| own == node);
        let said = self.said(self.ancestry(entry).take_while(|&at| in_node(at)).collect())?;
        // The first of those entries may have begun in the node before.
        let start = said.len().saturating_sub(items as usize);
        draft.branch(self.nodes[&node].0)?;
        for (message, time) in said.into_iter().skip(start) {
            draft.at(stable_hash(&[&node.to_le_bytes(), b"up to", &items.to_le_bytes()]), time);
            draft.push(message)?;
        }
        let copy = draft.leaf();
        self.nodes.extend(copy.map(|copy| (copy, (self.nodes[&node].0, items))));
        draft.branch(copy)?;
        entry.into_iter().for_each(|entry| self.entries[entry].place = copy.map(|copy| (copy, items)));
        Ok(copy)
    }

    /// The messages on the path from the entry named `first` to the last one, if it is on that path.
    pub(super) fn said_since(&self, first: &str) -> SourceResult<Vec<Message>> {
        let Some(&first) = self.by_name.get(first) else { return Ok(Vec::new()) };
        let path: Vec<usize> = self.ancestry(self.last()).take_while(|&at| at >= first).collect();
        let said = if path.last() == Some(&first) { self.said(path)? } else { Vec::new() };
        Ok(said.into_iter().map(|(message, _)| message).collect())
    }

    fn push(&mut self, draft: &mut Draft, message: Message) -> SourceResult {
        let (before, items) = (draft.leaf(), draft.items);
        draft.push(message)?;
        if draft.items > items {
            self.count(before, draft.leaf());
        }
        Ok(())
    }

    /// Notes one more item in `node`, which if it is new lies under `parent`.
    fn count(&mut self, parent: Option<i64>, node: Option<i64>) {
        if let (Some(node), Some(entry)) = (node, self.entries.last_mut()) {
            let (_, items) = self.nodes.entry(node).or_insert((parent, 0));
            *items += 1;
            entry.place = Some((node, *items));
        }
    }

    fn is_end(&self, place: Place) -> bool {
        place.is_none_or(|(node, items)| self.nodes[&node].1 == items)
    }

    fn ancestry(&self, entry: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(entry, |&at| self.entries[at].parent)
    }

    fn said(&self, nearest_first: Vec<usize>) -> SourceResult<TimedMessages> {
        let mut said = Vec::new();
        for at in nearest_first.into_iter().rev() {
            said.extend((self.decode)(&Lines::record_at(self.path, self.entries[at].offset)?));
        }
        Ok(said)
    }
}
