//! Making a valid request out of any stored context. The stored messages are never changed.
//!
//! Each repair looks only at what came earlier, so a session that has merely grown starts
//! with the same bytes as before, and prompt caches hit.

use serde_json::{Value, json};

use super::abridge::abridged;
use super::call_ids::{CallIds, valid_name};
use super::images::{images_to_drop, is_sendable, picture};
use super::request::{Answer, Block, Entry, ProviderFields, Request, ToolSpec};
use crate::config::Model;
use crate::model::dialogue::{Act, Step, ToolUse, UserContent};
use crate::model::error::Result;
use crate::model::id::stable_hash;
use crate::model::message::{Message, Role};
use crate::model::pairing::Pairing;
use crate::store::Store;

const UNKNOWN_OUTCOME: &str = "The outcome of this call is unknown: the session was interrupted before its result was saved. It was not run again.";
/// A longer prompt or answer is cut to its start and end. No context window holds this much.
const MAX_MESSAGE_BYTES: usize = 2 << 20;
const BYTES_PER_TOKEN: u64 = 4;
const TOKENS_PER_IMAGE: u64 = 1500;
const TOKENS_PER_MESSAGE: u64 = 4;
const MAX_TOOL_NAME_CHARS: usize = 64;

/// What a request is made with, besides its messages.
pub(crate) struct Framing<'a> {
    pub(crate) model: &'a Model,
    pub(crate) system: &'a str,
    pub(crate) tools: &'a [ToolSpec],
    pub(crate) max_output_bytes: usize,
    pub(crate) with_images: bool,
    pub(crate) with_reasoning: bool,
}

struct Repair<'a> {
    store: &'a Store,
    /// `None` for a handoff, where the model is unknown and no provider-specific fields are sent.
    framing: Option<&'a Framing<'a>>,
    model: Option<i64>,
    entries: Vec<Entry>,
    /// The indexes of the entries that a person typed.
    prompts: Vec<usize>,
    /// The entry and block of each call that has no result yet.
    calls: Pairing<(usize, usize)>,
    call_ids: CallIds,
    /// The last entry is a response that may have more blocks to come.
    responding: bool,
    /// How many of the oldest images are left out, so that the rest fit.
    images_to_drop: usize,
    tokens: u64,
    text_tokens: u64,
}

impl Request {
    pub(crate) fn build(store: &Store, framing: &Framing, context: &[Message]) -> Result<Self> {
        let model = hash_of(framing.model);
        let preamble = json!([model, framing.system, framing.tools]).to_string();
        let context = without_refused(context, framing.model);
        let tokens = preamble.len() as u64 / BYTES_PER_TOKEN;
        let Repair { mut entries, tokens, text_tokens, .. } =
            Repair::run(store, Some(framing), &context, tokens)?;
        let mut prefix = stable_hash(&[preamble.as_bytes()]);
        for entry in &mut entries {
            if let Entry::Assistant(blocks) = entry {
                // Signed thinking is valid only after exactly the messages that preceded it when it was signed.
                blocks.retain(|block| match block {
                    Block::Thinking { fields, .. } => fields.prefix.is_none_or(|signed| signed == prefix),
                    _ => true,
                });
            }
            prefix = stable_hash(&[&prefix.to_le_bytes(), &serde_json::to_vec(entry).unwrap_or_default()]);
        }
        let fields = ProviderFields { model, prefix: Some(prefix), ..ProviderFields::default() };
        Ok(Self {
            system: framing.system.to_owned(),
            tools: framing.tools.to_vec(),
            entries,
            fields,
            tokens,
            text_tokens,
        })
    }
}

/// Converts `context` to steps that any model accepts. Tool output is not shortened.
pub(crate) fn portable(store: &Store, context: &[Message]) -> Result<Vec<Step>> {
    let Repair { entries, prompts, .. } = Repair::run(store, None, &Vec::from_iter(context), 0)?;
    let act = |block| match block {
        Block::Text(answer) => Some(Act::Say(answer.text)),
        Block::Call(call) => Some(Act::Call(call.into())),
        Block::Thinking { .. } | Block::ReasoningDetails(_) => None,
    };
    let step = |(at, entry)| match entry {
        Entry::User(content) if prompts.binary_search(&at).is_ok() => Step::Prompt(content),
        Entry::User(content) => Step::Notice(content),
        Entry::Assistant(blocks) => Step::Response(blocks.into_iter().filter_map(act).collect()),
    };
    Ok(entries.into_iter().enumerate().map(step).collect())
}

impl<'a> Repair<'a> {
    fn run(
        store: &'a Store,
        framing: Option<&'a Framing>,
        context: &[&'a Message],
        tokens: u64,
    ) -> Result<Self> {
        let mut repair = Self {
            store,
            framing,
            model: framing.map(|framing| hash_of(framing.model)),
            entries: Vec::new(),
            prompts: Vec::new(),
            calls: Pairing::default(),
            call_ids: CallIds::new(framing.map(|framing| framing.model)),
            responding: false,
            images_to_drop: images_to_drop(context, framing.is_none_or(|framing| framing.with_images)),
            tokens,
            text_tokens: tokens,
        };
        for message in context {
            repair.add(message)?;
        }
        Ok(repair)
    }

    fn with_reasoning(&self) -> bool {
        self.framing.is_some_and(|framing| framing.with_reasoning)
    }

    fn add(&mut self, message: &'a Message) -> Result<()> {
        let fields = ProviderFields::of(message).filter(|fields| Some(fields.model) == self.model);
        let counted = fields.as_ref().and_then(|fields| fields.tokens).map(u64::from);
        let limit = match self.framing {
            Some(framing) if message.role.is_result() => framing.max_output_bytes,
            _ => MAX_MESSAGE_BYTES,
        };
        let text = abridged(self.store, message, limit)?;
        let estimate = text.len() as u64 / BYTES_PER_TOKEN + TOKENS_PER_MESSAGE;
        self.tokens = counted.unwrap_or(self.tokens + estimate);
        self.text_tokens += estimate;

        let answered = self.calls.answered_by(message);
        match (message.role, &message.call) {
            // A call that was cut off was never run.
            (Role::AssistantAborted, Some(_)) => {}
            (Role::AssistantAborted, None) => {
                self.add_response_block(message, None, Block::Text(Answer { text, extra: None }))?
            }
            (Role::Assistant, _) | (Role::ToolCall, None) => {
                let extra = fields.as_ref().and_then(|fields| fields.extra.clone());
                self.add_response_block(message, fields, Block::Text(Answer { text, extra }))?
            }
            (Role::ToolCall, Some(call)) if call.by_user => {
                let command = message.shell_command(text.as_bytes()).unwrap_or(text);
                self.add_user_text(message, format!("I ran this command:\n$ {command}"))?;
            }
            (Role::ToolCall, Some(call)) => {
                let tool_use = ToolUse {
                    id: self.call_ids.unique_id(&call.id),
                    name: valid_name(&call.tool, MAX_TOOL_NAME_CHARS),
                    arguments: as_object(&text),
                    extra: fields
                        .as_ref()
                        .and_then(|fields| fields.extra.clone())
                        .filter(|_| self.with_reasoning()),
                    result: UserContent::text(UNKNOWN_OUTCOME),
                    failed: true,
                };
                self.add_response_block(message, fields, Block::Call(tool_use))?;
                if let Some(Entry::Assistant(blocks)) = self.entries.last() {
                    self.calls.call(&call.id, (self.entries.len() - 1, blocks.len() - 1));
                }
            }
            (Role::ToolResult | Role::ToolError, _) => self.add_result(message, answered, text)?,
            (Role::User | Role::Notice | Role::Compaction, _) => self.add_user_text(message, text)?,
        }
        Ok(())
    }

    fn add_user_text(&mut self, message: &Message, text: String) -> Result<()> {
        let content = self.with_images(message, text)?;
        if !content.text.trim().is_empty() {
            if message.role == Role::User {
                self.prompts.push(self.entries.len());
            }
            self.entries.push(Entry::User(content));
            self.responding = false;
        }
        Ok(())
    }

    fn add_response_block(
        &mut self,
        message: &Message,
        fields: Option<ProviderFields>,
        block: Block,
    ) -> Result<()> {
        if matches!(&block, Block::Text(answer) if answer.text.trim().is_empty()) {
            return Ok(());
        }
        let mut added = Vec::new();
        if self.with_reasoning()
            && let Some(fields) = fields
        {
            if !fields.reasoning_details.is_empty() {
                added.push(Block::ReasoningDetails(fields.reasoning_details.clone()));
            }
            for reasoning in &message.reasoning {
                let Ok(text) = self.store.text(&reasoning.text) else { continue };
                let signature = reasoning.signature.clone();
                let encrypted = reasoning.encrypted.clone();
                added.push(Block::Thinking { text, signature, encrypted, fields: fields.clone() });
            }
        }
        added.push(block);

        if self.entries.is_empty() {
            self.entries
                .push(Entry::User(UserContent::text("(The start of this conversation is not available.)")));
        }
        match self.entries.last_mut() {
            Some(Entry::Assistant(blocks)) if self.responding => blocks.extend(added),
            _ => self.entries.push(Entry::Assistant(added)),
        }
        self.responding = true;
        Ok(())
    }

    fn add_result(
        &mut self,
        message: &Message,
        call: Option<(usize, usize)>,
        mut text: String,
    ) -> Result<()> {
        if text.trim().is_empty() {
            text = "(no output)".to_owned();
        }
        if let Some(note) = &message.note {
            text = format!("{text}\n[{note}]");
        }
        let Some((entry, block)) = call else {
            return self.add_user_text(
                message,
                format!("Output of {}:\n{text}", message.tool().unwrap_or("a tool")),
            );
        };
        let result = self.with_images(message, text)?;
        if let Entry::Assistant(blocks) = &mut self.entries[entry]
            && let Block::Call(call) = &mut blocks[block]
        {
            call.result = result;
            call.failed = message.role == Role::ToolError;
        }
        self.responding = false;
        Ok(())
    }

    fn with_images(&mut self, message: &Message, text: String) -> Result<UserContent> {
        let mut content = UserContent::text(text);
        for image in &message.images {
            let bytes = if !is_sendable(message, image) {
                None
            } else if self.images_to_drop > 0 {
                self.images_to_drop -= 1;
                None
            } else {
                self.store.bytes(&image.data).ok()
            };
            match bytes.as_deref().and_then(picture) {
                Some(picture) => content.images.push(picture),
                None => {
                    content.text += &format!("\n[An image of {} bytes is left out here.]", image.data.len())
                }
            }
        }
        if !content.images.is_empty() && content.text.trim().is_empty() {
            content.text = "(image)".to_owned();
        }
        self.tokens += content.images.len() as u64 * TOKENS_PER_IMAGE;
        Ok(content)
    }
}

/// The hash by which a stored message identifies the model that wrote it.
fn hash_of(Model { method, base_url, id, .. }: &Model) -> i64 {
    stable_hash(&[&[method.code()], base_url.as_str().as_bytes(), id.as_bytes()])
}

/// `context` without the exchanges that this model refused. Another model may well answer them.
pub(crate) fn without_refused<'a>(context: &'a [Message], model: &Model) -> Vec<&'a Message> {
    let mut kept = Vec::with_capacity(context.len());
    let mut exchange = 0;
    let model = hash_of(model);
    for message in context {
        if message.is_prompt() {
            exchange = kept.len();
        }
        kept.push(message);
        match message.role {
            Role::Compaction => exchange = kept.len(),
            Role::AssistantAborted
                if ProviderFields::of(message)
                    .is_some_and(|fields| fields.refused && fields.model == model) =>
            {
                kept.truncate(exchange)
            }
            _ => {}
        }
    }
    kept
}

fn as_object(arguments: &str) -> Value {
    match crate::sys::json::parse(arguments.as_bytes()) {
        Ok(object @ Value::Object(_)) => object,
        _ if arguments.trim().is_empty() => json!({}),
        _ => json!({ "input": arguments }),
    }
}
