//! Following a tree of small entries that each name their parent, as pi and Rho write.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::SourceResult;
use super::draft::Draft;
use super::lines::Lines;
use crate::model::message::{Message, Role};
use crate::store::Slot;

/// The messages of an entry, each with its time.
pub(super) type TimedMessages = Vec<(Message, Option<Timestamp>)>;

pub(super) struct Graph<'a> {
    path: &'a Path,
    /// Entries are read again when they are needed again, so that none has to be kept.
    decode: fn(&Value) -> TimedMessages,
    entries: Vec<Entry>,
    by_name: HashMap<String, usize>,
}

struct Entry {
    parent: Option<usize>,
    offset: u64,
    /// The last item on the path to it, its own included.
    end: Option<Slot>,
}

/// How a source refers to an entry.
pub(super) enum Name<'a> {
    Id(&'a str),
    /// Old versions refer to it by its place, which says nothing of what it is.
    Place(String),
}

impl<'a> Graph<'a> {
    pub(super) fn new(path: &'a Path, decode: fn(&Value) -> TimedMessages) -> Self {
        Self { path, decode, entries: Vec::new(), by_name: HashMap::new() }
    }

    pub(super) fn last(&self) -> Option<usize> {
        self.entries.len().checked_sub(1)
    }

    /// The entry that `name` refers to. One that was lost with a bad line is taken to be the last.
    pub(super) fn find(&self, name: &Value) -> Option<usize> {
        self.by_name.get(name.as_str()?).copied().or(self.last())
    }

    pub(super) fn end_of(&self, entry: Option<usize>) -> Option<Slot> {
        self.entries[entry?].end
    }

    /// Adds the entry at `offset`, and its messages.
    pub(super) fn add(
        &mut self,
        draft: &mut Draft,
        name: Name,
        parent: Option<usize>,
        offset: u64,
        messages: TimedMessages,
    ) -> SourceResult {
        if self.end_of(parent) != draft.leaf() {
            draft.go_to(self.end_of(parent))?;
        }
        let (id, name) = match name {
            Name::Id(id) => (Some(id), id.to_owned()),
            Name::Place(place) => (None, place),
        };
        draft.at(id, None);
        for (message, time) in messages {
            if message.role == Role::User {
                draft.begin_turn()?;
            }
            draft.at(id, time);
            draft.push(message)?;
        }
        self.by_name.insert(name, self.entries.len());
        self.entries.push(Entry { parent, offset, end: draft.leaf() });
        Ok(())
    }

    /// Makes the last entry end in a compaction.
    pub(super) fn compact(
        &mut self,
        draft: &mut Draft,
        time: Option<Timestamp>,
        summary: &str,
        context: Vec<Message>,
    ) -> SourceResult {
        draft.set_time(time);
        draft.compact(summary, context)?;
        self.entries.last_mut().into_iter().for_each(|entry| entry.end = draft.leaf());
        Ok(())
    }

    /// The messages on the path from the entry named `first` to the last one, if it is on that path.
    pub(super) fn messages_since(&self, first: &str) -> SourceResult<Vec<Message>> {
        let Some(&first) = self.by_name.get(first) else { return Ok(Vec::new()) };
        let ancestry = std::iter::successors(self.last(), |&at| self.entries[at].parent);
        let (path, mut messages) = (Vec::from_iter(ancestry.take_while(|&at| at >= first)), Vec::new());
        for &at in path.iter().rev().filter(|_| path.last() == Some(&first)) {
            let record = Lines::record_at(self.path, self.entries[at].offset)?;
            messages.extend((self.decode)(&record).into_iter().map(|(message, _)| message));
        }
        Ok(messages)
    }
}
