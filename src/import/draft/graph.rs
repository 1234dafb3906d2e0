//! Following a tree of small entries that each name their parent, as pi and Rho write.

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

/// What differs between the programs that write such trees.
pub(crate) struct Dialect {
    /// Entries are read again when they are needed again, so that none has to be kept.
    pub(crate) decode: fn(&Value) -> TimedMessages,
    /// How many bytes at the start of a prompt the agent put there.
    pub(crate) injected: fn(&str) -> usize,
}

pub(crate) struct Graph<'a> {
    path: &'a Path,
    dialect: Dialect,
    entries: Vec<Entry>,
    by_name: FxHashMap<Uid, usize>,
}

struct Entry {
    name: Uid,
    parent: Option<usize>,
    /// It has none if it was read before the bookmark that this read went on from.
    offset: Option<u64>,
    /// The last item on the path to it, its own included.
    end: Option<Slot>,
}

/// How a source refers to an entry.
pub(crate) enum Name<'a> {
    Id(&'a str),
    /// Old versions refer to it by its place, which says nothing of what it is.
    Place(String),
}

impl<'a> Graph<'a> {
    /// `last` is the entry that a draft that has been resumed ends in.
    pub(crate) fn new(path: &'a Path, dialect: Dialect, last: Option<Uid>, draft: &Draft) -> Self {
        let entries =
            Vec::from_iter(last.map(|name| Entry { name, parent: None, offset: None, end: draft.leaf() }));
        Self { path, dialect, entries, by_name: last.map(|name| (name, 0)).into_iter().collect() }
    }

    pub(crate) fn last_name(&self) -> Option<Uid> {
        self.entries.last().map(|entry| entry.name)
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.entries.len().checked_sub(1)
    }

    /// The entry that `name` refers to. One that was lost with a bad line is taken to be the last.
    pub(crate) fn find(&self, name: &Value, draft: &Draft) -> SourceResult<Option<usize>> {
        match name.as_str().and_then(|name| self.by_name.get(&Uid::of_names(&[name]))) {
            Some(&entry) => Ok(Some(entry)),
            None => draft.reach_back().map(|()| self.last().filter(|_| name.is_string())),
        }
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
            Name::Place(place) => draft.reach_back().map(|()| (None, Uid::of_names(&[&place])))?,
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
        self.entries.last_mut().into_iter().for_each(|entry| entry.end = draft.leaf());
        Ok(())
    }

    /// The messages on the path from the entry named `first` to the last one, if it is on that path.
    pub(crate) fn messages_since(&self, first: &str, draft: &Draft) -> SourceResult<Vec<Message>> {
        let first = self.by_name.get(&Uid::of_names(&[first]));
        let Some(&first) = first.filter(|&&first| self.entries[first].offset.is_some()) else {
            return draft.reach_back().map(|()| Vec::new());
        };
        let ancestry = std::iter::successors(self.last(), |&at| self.entries[at].parent);
        let path = Vec::from_iter(ancestry.take_while(|&at| at >= first));
        let mut messages = Vec::new();
        let offsets = path.iter().rev().filter_map(|&at| self.entries[at].offset);
        for offset in offsets.filter(|_| path.last() == Some(&first)) {
            let record = Lines::record_at(self.path, offset)?;
            messages.extend((self.dialect.decode)(&record).into_iter().map(|(message, _)| message));
        }
        Ok(messages)
    }
}
