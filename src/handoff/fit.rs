//! Choosing what of a context goes to another agent, so that its model has room for it.

use serde::Serialize;

use crate::agent::provider;
use crate::model::error::Result;
use crate::model::message::{Message, Role};
use crate::model::notice;
use crate::store::{Session, Store};
use crate::sys::human;
use crate::sys::text::FEWEST_BYTES_PER_TOKEN;

/// Agents cut their own tools' output at about this.
const MAX_OUTPUT_BYTES: u64 = 50_000;
/// About what stands in for an output. A shorter one stays.
const STUB_BYTES: u64 = 120;
const BYTES_PER_MESSAGE: u64 = 40;
const BYTES_PER_IMAGE: u64 = 4500;
/// The newest outputs keep this share of the room, even at the cost of the oldest turns.
const SHARE_FOR_OUTPUTS: u64 = 5;

/// How much could not go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct LeftOut {
    /// The oldest ones, whole.
    turns: usize,
    /// The oldest of the last turn, if even that is too long alone.
    messages: usize,
    tool_outputs: usize,
    /// Long texts, of which the two ends go.
    shortened: usize,
    /// Blocks of it, which only the model that wrote them would take back.
    reasoning: usize,
    pub(super) images: usize,
    /// What another agent told its model of its own sandbox and tools.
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

/// What fits in about `tokens`, with all its text inline. It starts by saying what was cut, if anything was.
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
    for (mut message, fate) in std::mem::take(&mut fit.messages) {
        let way_to_rest = |_| {
            let item = message.recall_id.and_then(|recall| store.recall(session.id, recall).ok());
            item.map(|item| format!(" To read it all: raw sessions cat {} {}", session.short_id, item.anchor))
        };
        let bytes = message.content.len();
        let limit = fit.limit(&message);
        message.content = match fate {
            Treatment::Dropped => continue,
            Treatment::Stub => {
                left_out.tool_outputs += 1;
                format!(
                    "[{} of output are left out.{}]",
                    human::bytes(bytes),
                    way_to_rest(0).unwrap_or_default()
                )
            }
            Treatment::Sent => {
                left_out.shortened += usize::from(bytes > limit);
                provider::abridged_with(store, &message.content, limit as usize, way_to_rest)?
            }
        }
        .into();
        left_out.reasoning += std::mem::take(&mut message.reasoning).len();
        left_out.images += message.images.len();
        message.images.retain(|_| fate == Treatment::Sent);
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
            if self.used <= self.room || kept <= self.room / SHARE_FOR_OUTPUTS {
                break;
            }
            kept -= self.size(at);
            self.decide(at, Treatment::Stub);
        }
    }

    /// Returns how many turns went, and then how many messages of the last. Summaries stay.
    fn drop_oldest(&mut self) -> (usize, usize) {
        let starts =
            Vec::from_iter((0..self.messages.len()).filter(|&at| self.messages[at].0.is_typed_by_user()));
        let last_prompt = starts.last().copied();
        let mut dropped = (0, 0);
        for at in 0..self.messages.len() {
            let role = self.messages[at].0.role;
            let is_start = starts.binary_search(&at).is_ok();
            let is_in_last = last_prompt.is_none_or(|last| at > last);
            if self.used <= self.room && (at == 0 || is_start || is_in_last && role.is_models()) {
                break;
            }
            if role != Role::Compaction && Some(at) != last_prompt {
                self.decide(at, Treatment::Dropped);
                dropped = (dropped.0 + usize::from(is_start), dropped.1 + usize::from(is_in_last));
            }
        }
        dropped
    }

    fn decide(&mut self, at: usize, fate: Treatment) {
        self.used -= self.size(at);
        self.messages[at].1 = fate;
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

    /// A summary, a prompt and an output always fit together.
    fn limit(&self, message: &Message) -> u64 {
        if message.role.is_result() {
            MAX_OUTPUT_BYTES.min(self.room / SHARE_FOR_OUTPUTS)
        } else {
            self.room / 3
        }
    }
}

impl LeftOut {
    /// What had to go for lack of room.
    pub(crate) fn cut(&self) -> Option<String> {
        listed([
            (self.turns, "older turn"),
            (self.messages, "older message"),
            (self.tool_outputs, "tool output"),
        ])
    }

    /// All the rest.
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
