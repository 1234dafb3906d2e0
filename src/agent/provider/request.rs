//! A request that any provider accepts, before it is put in a wire format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::dialogue::{ToolUse, UserContent};
use crate::model::message::Message;

/// A tool as a model is told of it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ToolSpec {
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema.
    pub(crate) parameters: Value,
}

pub(crate) struct Request {
    pub(super) system: String,
    pub(super) tools: Vec<ToolSpec>,
    /// The conversation. It starts with a user entry, and every call in it has a result.
    pub(super) entries: Vec<Entry>,
    /// The provider fields that the answer to this request will be saved with.
    pub(super) fields: ProviderFields,
    /// The approximate size of the request in tokens.
    pub(crate) tokens: u64,
    /// The tokens of the text alone, estimated from its length and never taken from a provider's count.
    pub(crate) text_tokens: u64,
}

#[derive(Serialize)]
pub(super) enum Entry {
    User(UserContent),
    Assistant(Vec<Block>),
}

#[derive(Serialize)]
pub(super) enum Block {
    Text(Answer),
    /// OpenRouter's form of reasoning, in which other providers' signatures travel.
    ReasoningDetails(Vec<Value>),
    Thinking {
        text: String,
        signature: Option<String>,
        encrypted: Option<String>,
        #[serde(skip)]
        fields: ProviderFields,
    },
    Call(ToolUse),
}

/// The text of an answer. It serializes as the text alone, because stored prefix hashes were computed from
/// that form.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Answer {
    pub(super) text: String,
    #[serde(skip)]
    pub(super) extra: Option<Value>,
}

/// What is kept in [`Message::provider`](crate::Message::provider).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProviderFields {
    /// A hash of the method, address and model. Provider fields go back only where it matches.
    pub(super) model: i64,
    /// A hash of the whole request. A signature covers all that came before it, so signed
    /// thinking goes back only while that is sent unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prefix: Option<i64>,
    /// The field that an OpenAI-style server sent its reasoning in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_field: Option<String>,
    /// Data that the wire format wants back with a call or an answer, such as Gemini's signature in
    /// `extra_content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) extra: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) reasoning_details: Vec<Value>,
    /// The model refused the exchange that ends here, and would go on refusing while that is sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) refused: bool,
    /// The provider's count of the tokens up to and including this answer. A count too large for `u32` is
    /// dropped, and an estimate is used instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tokens: Option<u32>,
}

impl Entry {
    pub(super) fn calls(&self) -> impl Iterator<Item = &ToolUse> {
        let blocks = match self {
            Self::User(_) => &[][..],
            Self::Assistant(blocks) => blocks,
        };
        blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }
}

impl ProviderFields {
    pub(super) fn of(message: &Message) -> Option<Self> {
        Self::deserialize(message.provider.as_ref()?).ok()
    }

    /// Whether any of these fields affects a later request.
    pub(super) fn is_needed(&self) -> bool {
        self.extra.is_some() || !self.reasoning_details.is_empty() || self.refused
    }
}

impl Request {
    pub(crate) fn has_reasoning(&self) -> bool {
        // Gemini's signature is on its call.
        let is_reasoning = |block: &Block| {
            matches!(
                block,
                Block::Thinking { .. }
                    | Block::ReasoningDetails(_)
                    | Block::Call(ToolUse { extra: Some(_), .. })
            )
        };
        self.entries
            .iter()
            .any(|entry| matches!(entry, Entry::Assistant(blocks) if blocks.iter().any(is_reasoning)))
    }

    pub(crate) fn has_images(&self) -> bool {
        self.entries.iter().any(|entry| {
            matches!(entry, Entry::User(content) if !content.images.is_empty())
                || entry.calls().any(|call| !call.result.images.is_empty())
        })
    }
}

/// The size of the conversation up to and with `message`, if its provider counted it.
pub(crate) fn counted_tokens(message: &Message) -> Option<u64> {
    ProviderFields::of(message)?.tokens.map(u64::from)
}

/// The provider's fields of `message` that still hold once what came before it is compacted.
///
/// Gemini wants its signature back with each call of the turn in progress, whatever came before.
pub(crate) fn kept_fields(message: &Message) -> Option<Value> {
    let ProviderFields { model, extra, mut reasoning_details, refused, .. } = ProviderFields::of(message)?;
    reasoning_details.retain(|detail| detail["type"] == "reasoning.encrypted");
    let kept = ProviderFields { model, extra, reasoning_details, refused, ..ProviderFields::default() };
    kept.is_needed().then(|| serde_json::json!(kept))
}
