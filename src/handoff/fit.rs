//! Cutting a context down so that it fits the model of the agent that receives it.

use serde::Serialize;

use crate::agent::provider;
use crate::model::error::Result;
use crate::model::message::{Message, Role};
use crate::model::notice;
use crate::store::{Session, Store};
use crate::sys::human;
use crate::sys::text::FEWEST_BYTES_PER_TOKEN;

/// The longest tool output that is sent. Agents cut their own tools' output at about this size.
const MAX_OUTPUT_BYTES: u64 = 50_000;
/// The approximate size of the stub that replaces a tool output. A shorter output is kept.
const STUB_BYTES: u64 = 120;
const BYTES_PER_MESSAGE: u64 = 40;
const BYTES_PER_IMAGE: u64 = 4500;
/// The newest tool outputs keep one part in this many of the room, even if the oldest turns must go.
const OUTPUT_ROOM_DIVISOR: u64 = 5;

/// Counts of what a handoff had to leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct LeftOut {
    /// The oldest turns, dropped whole.
    turns: usize,
    /// The oldest messages of the last turn, dropped if that turn alone is too long.
    messages: usize,
    tool_outputs: usize,
    /// Long texts of which only the start and the end are sent.
    shortened: usize,
    /// Reasoning blocks, which only the model that wrote them would accept.
    reasoning: usize,
    pub(super) images: usize,
    /// Notices in which another agent described its own sandbox and tools to its model.
    instructions: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Sent,
    Stub,
    Dropped,
}

struct Fit {
    messages: Vec<(Message, Treatment)>,
    room: u64,
    used: u64,
}

/// The messages that fit in about `tokens`, with all text inline. If any were cut, a notice at the start says
/// so.
pub(super) fn fit(
    store: &Store,
    session: &Session,
    context: Vec<Message>,
    tokens: usize,
) -> Result<(Vec<Message>, LeftOut)> {
    let (instructions, context): (Vec<_>, Vec<_>) = context.into_iter().partition(is_instruction);
    let mut left_out = LeftOut { instructions: instructions.len(), ..LeftOut::default() };
    let mut fit = Fit::new(context, (tokens as u64).saturating_mul(FEWEST_BYTES_PER_TOKEN as u64));
    fit.drop_outputs();
    (left_out.turns, left_out.messages) = fit.drop_oldest();

    let mut sent = Vec::new();
    for (mut message, treatment) in std::mem::take(&mut fit.messages) {
        let read_more_hint = |_| {
            let item = message.recall_id.and_then(|recall| store.recall(session.id, recall).ok());
            item.map(|item| format!(" To read it all: raw sessions cat {} {}", session.short_id, item.anchor))
        };
        let bytes = message.content.len();
        let limit = fit.limit(&message);
        message.content = match treatment {
            Treatment::Dropped => continue,
            Treatment::Stub => {
                left_out.tool_outputs += 1;
                format!(
                    "[{} of output are left out.{}]",
                    human::bytes(bytes),
                    read_more_hint(0).unwrap_or_default()
                )
            }
            Treatment::Sent => {
                left_out.shortened += usize::from(bytes > limit);
                provider::abridged_with(store, &message.content, limit as usize, read_more_hint)?
            }
        }
        .into();
        left_out.reasoning += std::mem::take(&mut message.reasoning).len();
        left_out.images += message.images.len();
        if treatment == Treatment::Stub {
            message.images.clear();
        }
        sent.push(message);
    }
    if let Some(cut) = left_out.cut() {
        let id = &session.short_id;
        let words = format!(
            "This conversation was cut to fit, and lacks {cut}. `raw sessions outline {id}` lists all its turns, \
             and `raw sessions search WORDS` finds anything in them."
        );
        sent.insert(0, Message::new(Role::Notice, words));
    }
    Ok((sent, left_out))
}

fn is_instruction(message: &Message) -> bool {
    message.role == Role::Notice && message.content.inline().is_some_and(notice::describes_its_agent)
}

impl Fit {
    fn new(context: Vec<Message>, room: u64) -> Self {
        let mut fit = Self {
            messages: context.into_iter().map(|message| (message, Treatment::Sent)).collect(),
            room,
            used: 0,
        };
        fit.used = (0..fit.messages.len()).map(|at| fit.size(at)).sum();
        fit
    }

    fn drop_outputs(&mut self) {
        let is_output = |&at: &usize| {
            self.messages[at].0.role.is_result() && self.size(at) > BYTES_PER_MESSAGE + STUB_BYTES
        };
        let outputs = Vec::from_iter((0..self.messages.len()).filter(is_output));
        let mut kept: u64 = outputs.iter().map(|&at| self.size(at)).sum();
        for at in outputs {
            if self.used <= self.room || kept <= self.room / OUTPUT_ROOM_DIVISOR {
                break;
            }
            kept -= self.size(at);
            self.decide(at, Treatment::Stub);
        }
    }

    /// Drops the oldest messages until the rest fits, but keeps compactions and the last prompt. Returns the
    /// number of turns dropped, and the number of messages dropped from the last turn.
    fn drop_oldest(&mut self) -> (usize, usize) {
        let starts =
            Vec::from_iter((0..self.messages.len()).filter(|&at| self.messages[at].0.is_typed_by_user()));
        let last_prompt = starts.last().copied();
        let mut dropped_turns = 0;
        let mut dropped_messages = 0;
        for at in 0..self.messages.len() {
            let role = self.messages[at].0.role;
            let is_start = starts.binary_search(&at).is_ok();
            let is_in_last = last_prompt.is_none_or(|last| at > last);
            let can_start_here = at == 0 || is_start || is_in_last && role.is_from_model();
            if self.used <= self.room && can_start_here {
                break;
            }
            if role != Role::Compaction && Some(at) != last_prompt {
                self.decide(at, Treatment::Dropped);
                dropped_turns += usize::from(is_start);
                dropped_messages += usize::from(is_in_last);
            }
        }
        (dropped_turns, dropped_messages)
    }

    fn decide(&mut self, at: usize, treatment: Treatment) {
        self.used -= self.size(at);
        self.messages[at].1 = treatment;
        self.used += self.size(at);
    }

    fn size(&self, at: usize) -> u64 {
        match &self.messages[at] {
            (_, Treatment::Dropped) => 0,
            (_, Treatment::Stub) => BYTES_PER_MESSAGE + STUB_BYTES,
            (message, Treatment::Sent) => {
                let text = message.content.len().min(self.limit(message));
                BYTES_PER_MESSAGE + text + message.images.len() as u64 * BYTES_PER_IMAGE
            }
        }
    }

    /// The most bytes that are sent of `message`. The limits let a summary, a prompt and an output fit
    /// together.
    fn limit(&self, message: &Message) -> u64 {
        if message.role.is_result() {
            MAX_OUTPUT_BYTES.min(self.room / OUTPUT_ROOM_DIVISOR)
        } else {
            self.room / 3
        }
    }
}

impl LeftOut {
    /// Describes what was dropped for lack of room.
    pub(crate) fn cut(&self) -> Option<String> {
        listed([
            (self.turns, "older turn"),
            (self.messages, "older message"),
            (self.tool_outputs, "tool output"),
        ])
    }

    /// Describes everything else that was left out.
    pub(crate) fn omitted(&self) -> Option<String> {
        listed([
            (self.reasoning, "reasoning block"),
            (self.images, "image"),
            (self.shortened, "long text's middle"),
            (self.instructions, "agent's own instruction"),
        ])
    }
}

fn listed<const N: usize>(counts: [(usize, &str); N]) -> Option<String> {
    let phrases =
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| human::count(count, noun));
    Some(Vec::from_iter(phrases).join(", ")).filter(|list| !list.is_empty())
}
