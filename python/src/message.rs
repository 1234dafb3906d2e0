//! Messages and usage, from the dataclasses of `raw_sessions.messages` and back to their fields.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyString;
use raw_sessions::{Call, Image, Item, Message, Reasoning, Store, Usage};

use crate::error::Result;
use crate::query::named;

/// Any `str`. A lone surrogate, which UTF-8 cannot hold, becomes U+FFFD.
pub(crate) struct Text(pub(crate) String);

#[derive(FromPyObject)]
pub(crate) struct MessageIn {
    role: String,
    text: Text,
    call: Option<CallIn>,
    reasoning: Vec<ReasoningIn>,
    images: Vec<ImageIn>,
    note: Option<Text>,
}

#[derive(FromPyObject)]
struct CallIn {
    id: Text,
    tool: Text,
    by_user: bool,
}

#[derive(FromPyObject)]
struct ReasoningIn {
    text: Text,
    signature: Option<String>,
    encrypted: Option<String>,
}

#[derive(FromPyObject)]
struct ImageIn {
    media_type: Text,
    data: PyBackedBytes,
}

#[derive(FromPyObject)]
pub(crate) struct UsageIn {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_write_1h_tokens: Option<u64>,
}

#[derive(IntoPyObject)]
pub(crate) struct MessageOut {
    role: &'static str,
    text: String,
    call: Option<(String, String, bool)>,
    reasoning: Vec<(String, Option<String>, Option<String>)>,
    images: Vec<(String, Vec<u8>)>,
    note: Option<String>,
}

#[derive(IntoPyObject)]
pub(crate) struct ItemOut {
    anchor: String,
    node: String,
    created_at: String,
    message: MessageOut,
    model: Option<String>,
    branch: Option<String>,
    damaged: bool,
    interrupted: bool,
}

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(object.cast::<PyString>()?.to_string_lossy().into_owned()))
    }
}

impl MessageIn {
    pub(crate) fn into_message(self) -> Result<Message> {
        let mut message = Message::new(named(&self.role)?, self.text.0);
        message.call = self.call.map(|CallIn { id, tool, by_user }| {
            let mut call = Call::new(id.0, tool.0);
            call.by_user = by_user;
            call
        });
        for ReasoningIn { text, signature, encrypted } in self.reasoning {
            let mut block = Reasoning::new(text.0);
            block.signature = signature;
            block.encrypted = encrypted;
            message.reasoning.push(block);
        }
        message
            .images
            .extend(self.images.into_iter().map(|image| Image::new(image.media_type.0, &*image.data)));
        message.note = self.note.map(|note| note.0);
        Ok(message)
    }

    pub(crate) fn into_messages(messages: Vec<Self>) -> Result<Vec<Message>> {
        messages.into_iter().map(Self::into_message).collect()
    }
}

impl From<UsageIn> for Usage {
    fn from(given: UsageIn) -> Self {
        let mut usage = Self::new(given.input_tokens, given.output_tokens, given.cached_tokens);
        usage.cache_write_tokens = given.cache_write_tokens;
        usage.cache_write_1h_tokens = given.cache_write_1h_tokens;
        usage
    }
}

impl MessageOut {
    /// Reads any payloads that `message` has from `store`.
    pub(crate) fn of(store: &Store, message: Message) -> Result<Self> {
        let mut reasoning = Vec::new();
        for block in message.reasoning {
            reasoning.push((store.text(&block.text)?, block.signature, block.encrypted));
        }
        let mut images = Vec::new();
        for image in message.images {
            images.push((image.media_type, store.bytes(&image.data)?));
        }
        Ok(Self {
            role: message.role.name(),
            text: store.text(&message.content)?,
            call: message.call.map(|call| (call.id, call.tool, call.by_user)),
            reasoning,
            images,
            note: message.note,
        })
    }

    pub(crate) fn of_all(store: &Store, messages: Vec<Message>) -> Result<Vec<Self>> {
        messages.into_iter().map(|message| Self::of(store, message)).collect()
    }
}

impl ItemOut {
    pub(crate) fn of(store: &Store, item: Item) -> Result<Self> {
        Ok(Self {
            anchor: item.anchor.to_string(),
            node: item.node.to_string(),
            created_at: item.created_at.to_string(),
            message: MessageOut::of(store, item.message)?,
            model: item.provenance.model,
            branch: item.provenance.branch,
            damaged: item.damaged,
            interrupted: item.interrupted,
        })
    }
}
