//! Prompts that are typed while Claude Code is working.
//!
//! Such a prompt waits in a queue. It usually comes again as a `user` record, but sometimes the queue's
//! records are the only trace of it.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;

use super::content::UserBlock;
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, text};
use crate::import::error::SourceResult;
use crate::import::source::file;
use crate::model::message::{Message, Role};

/// The longest queue. It bounds the search for a prompt, in case a file never takes anything out.
const MAX_WAITING: usize = 100;

#[derive(Default)]
pub(super) struct Queue(VecDeque<Queued>);

pub(super) struct Queued {
    pub(super) message: Message,
    pub(super) time: Option<Timestamp>,
    is_typed: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    /// The prompt starts the next turn, so a `user` record will follow.
    Dequeued,
    /// The prompt went into the running turn. Only later versions of Claude Code then write an attachment for
    /// it.
    Absorbed,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Applies a `queue-operation` record.
    pub(super) fn apply(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let message = parts::message(Role::User, parts::blocks(&record["content"]));
        let is_meant = |queued: &Queued| {
            queued.stage == Stage::Waiting
                && (message.content.is_empty() || queued.message.content == message.content)
        };
        match (text(&record["operation"]), self.0.iter().position(is_meant)) {
            ("enqueue", _) => {
                let is_typed = parts::blocks(&record["content"])
                    .iter()
                    .all(|block| matches!(UserBlock::of(block, record), UserBlock::Typed));
                let time = parts::time(&record["timestamp"]);
                self.0.push_back(Queued { message, time, is_typed, stage: Stage::Waiting });
                if self.0.len() > MAX_WAITING
                    && let Some(oldest) = self.0.pop_front()
                {
                    oldest.keep(draft)?;
                }
            }
            ("dequeue", Some(at)) => self.0[at].stage = Stage::Dequeued,
            ("remove", Some(at)) if !file::is_among(text(&record["reason"]), "cleared_* dropped_*") => {
                self.0[at].stage = Stage::Absorbed
            }
            // The prompt was thrown away, or taken back into the editor.
            ("remove" | "popAll" | "popOne", Some(at)) => {
                self.0.remove(at);
            }
            ("dequeue" | "remove" | "popAll" | "popOne", None) => {}
            (operation, _) => draft.unknown.add(&["queue-operation", operation]),
        }
        Ok(())
    }

    /// Removes and returns the queued entry that has now arrived as `prompt`.
    pub(super) fn deliver(&mut self, prompt: &Message) -> Option<Queued> {
        let same = self.0.iter().position(|queued| queued.message.content == prompt.content);
        let next = || self.0.iter().position(|queued| queued.stage == Stage::Dequeued && queued.is_typed);
        self.0.remove(same.or_else(next)?)
    }

    /// Call this before an answer. The prompts that went into the running turn are saved now, because no
    /// other record of them will come.
    pub(super) fn before_answer(&mut self, draft: &mut Draft) -> SourceResult {
        self.0.retain(|queued| queued.stage != Stage::Dequeued);
        self.keep_if(draft, |queued| queued.stage == Stage::Absorbed)
    }

    /// Saves the prompts that are still queued, when the file ends or a later prompt has overtaken them.
    pub(super) fn keep_all(&mut self, draft: &mut Draft) -> SourceResult {
        self.keep_if(draft, |queued| queued.stage != Stage::Dequeued)
    }

    fn keep_if(&mut self, draft: &mut Draft, is_due: fn(&Queued) -> bool) -> SourceResult {
        let (due, rest): (VecDeque<_>, VecDeque<_>) = self.0.drain(..).partition(is_due);
        self.0 = rest;
        due.into_iter().try_for_each(|queued| queued.keep(draft))
    }
}

impl Queued {
    fn keep(self, draft: &mut Draft) -> SourceResult {
        if !self.is_typed || self.message.content.is_empty() {
            return Ok(());
        }
        draft.begin_turn()?;
        draft.at(None, self.time);
        draft.push(self.message)
    }
}
