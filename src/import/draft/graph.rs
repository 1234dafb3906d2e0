//! Writing a draft from a log whose entries each name their parent, as pi, OpenClaw, Qwen Code and Rho write.

use std::path::Path;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Draft, parts};
use crate::import::error::SourceResult;
use crate::import::source::lines::Lines;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::store::Slot;

/// The messages of an entry, each with its time.
pub(crate) type TimedMessages = Vec<(Message, Option<Timestamp>)>;

/// What differs between the agents that write such logs.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    /// Gives an entry's messages. A compaction decodes earlier entries again, so that they need not stay in
    /// memory.
    pub(crate) decode: fn(&Value) -> TimedMessages,
    /// Gives the number of bytes at the start of a prompt that the agent injected.
    pub(crate) injected: fn(&str) -> usize,
}

/// Where the entries can be read again, each by its offset.
pub(crate) enum Records<'a> {
    InFile(&'a Path),
    InMemory(&'a [Value]),
}

/// The entries that have been read so far. An entry is referred to by its index.
pub(crate) struct Graph<'a> {
    records: Records<'a>,
    dialect: Dialect,
    entries: Vec<Entry>,
    by_name: FxHashMap<Uid, usize>,
}

struct Entry {
    name: Uid,
    parent: Option<usize>,
    /// Where the entry is in the file. `None` if it lies before the bookmark at which this read resumed.
    offset: Option<u64>,
    /// The last item on the path to this entry, including the entry's own items.
    end: Option<Slot>,
}

/// How a source refers to an entry.
pub(crate) enum Name<'a> {
    Id(&'a str),
    /// A name made from the entry's position in the file, for old versions that have no ids.
    Place(String),
}

impl<'a> Graph<'a> {
    /// If the draft has been resumed, `last` is the last entry before the bookmark.
    pub(crate) fn new(records: Records<'a>, dialect: Dialect, last: Option<Uid>, draft: &Draft) -> Self {
        let mut graph = Self { records, dialect, entries: Vec::new(), by_name: FxHashMap::default() };
        if let Some(name) = last {
            graph.by_name.insert(name, 0);
            graph.entries.push(Entry { name, parent: None, offset: None, end: draft.leaf() });
        }
        graph
    }

    pub(crate) fn last_name(&self) -> Option<Uid> {
        self.entries.last().map(|entry| entry.name)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.entries.len().checked_sub(1)
    }

    /// The entry that `name` refers to. An unknown name is taken to mean the last entry, because the named
    /// entry was probably on a damaged line.
    pub(crate) fn find(&self, name: &Value, draft: &Draft) -> SourceResult<Option<usize>> {
        if let Some(&entry) = name.as_str().and_then(|name| self.by_name.get(&Uid::of_names(&[name]))) {
            return Ok(Some(entry));
        }
        draft.reread_if_resumed()?;
        Ok(if name.is_string() { self.last() } else { None })
    }

    pub(crate) fn end_of(&self, entry: Option<usize>) -> Option<Slot> {
        self.entries[entry?].end
    }

    /// Adds the entry at `offset`, and its messages.
    pub(crate) fn add(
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
            Name::Id(id) => (Some(id), Uid::of_names(&[id])),
            Name::Place(place) => {
                // Positions are only right if they are counted from the start of the file.
                draft.reread_if_resumed()?;
                (None, Uid::of_names(&[&place]))
            }
        };
        draft.at(id, None);
        for (message, time) in messages {
            let mut injected = 0;
            if message.role == Role::User {
                draft.begin_turn()?;
                injected = (self.dialect.injected)(parts::text_of(&message));
            }
            draft.at(id, time);
            draft.push_prompt(message, injected)?;
        }
        self.by_name.insert(name, self.entries.len());
        self.entries.push(Entry { name, parent, offset: Some(offset), end: draft.leaf() });
        Ok(())
    }

    /// Makes the last entry end in a compaction.
    pub(crate) fn compact(
        &mut self,
        draft: &mut Draft,
        time: Option<Timestamp>,
        summary: &str,
        context: Vec<Message>,
    ) -> SourceResult {
        draft.set_time(time);
        draft.compact(summary, context)?;
        if let Some(entry) = self.entries.last_mut() {
            entry.end = draft.leaf();
        }
        Ok(())
    }

    /// The messages on the path from the entry named `first` to the last entry. There are none if `first` is
    /// not an ancestor of the last entry.
    pub(crate) fn messages_since(&self, first: &str, draft: &Draft) -> SourceResult<Vec<Message>> {
        let first = self.by_name.get(&Uid::of_names(&[first]));
        let Some(&first) = first.filter(|&&first| self.entries[first].offset.is_some()) else {
            draft.reread_if_resumed()?;
            return Ok(Vec::new());
        };
        let ancestry = std::iter::successors(self.last(), |&at| self.entries[at].parent);
        let path = Vec::from_iter(ancestry.take_while(|&at| at >= first));
        if path.last() != Some(&first) {
            return Ok(Vec::new());
        }
        let mut messages = Vec::new();
        for offset in path.iter().rev().filter_map(|&at| self.entries[at].offset) {
            let record = match self.records {
                Records::InFile(path) => Lines::record_at(path, offset)?,
                Records::InMemory(records) => records[offset as usize].clone(),
            };
            messages.extend((self.dialect.decode)(&record).into_iter().map(|(message, _)| message));
        }
        Ok(messages)
    }
}
