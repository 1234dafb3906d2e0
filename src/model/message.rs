//! What is said in a conversation, in a form that belongs to no provider.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::id::RecallId;
use super::notice::{self, Notice};

/// How much of a notice's start is enough to tell what kind it is.
const NOTICE_START_BYTES: usize = 200;

/// Who or what a message comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// What a person typed.
    User = 0,
    /// A model's answer.
    Assistant = 1,
    /// An answer that was cut off.
    AssistantAborted = 2,
    /// A request to run a tool. The content is its arguments.
    ToolCall = 3,
    /// What a tool returned.
    ToolResult = 4,
    /// What a tool that failed returned.
    ToolError = 5,
    /// A summary that stands in for earlier history.
    Compaction = 6,
    /// Text that a program put into the conversation.
    Notice = 7,
}

impl Role {
    /// The name used in JSON, such as `tool_call`.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::AssistantAborted => "assistant_aborted",
            Self::ToolCall => "tool_call",
            Self::ToolResult => "tool_result",
            Self::ToolError => "tool_error",
            Self::Compaction => "compaction",
            Self::Notice => "notice",
        }
    }

    /// Whether a model writes messages of this role.
    pub(crate) fn is_from_model(self) -> bool {
        matches!(self, Self::Assistant | Self::AssistantAborted | Self::ToolCall)
    }

    /// Whether this answers a tool call, with success or failure.
    pub fn is_result(self) -> bool {
        matches!(self, Self::ToolResult | Self::ToolError)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One step of a conversation. A model's response with text and two calls is three messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who or what it comes from.
    pub role: Role,
    /// The text, a call's arguments, or a tool's output.
    pub content: Content,
    /// The call that this message makes or answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// What the model thought just before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
    /// Pictures that go with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// A fact about the content that is no part of it, such as `exit status 1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whatever else must go back to the provider that sent it. The store only keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<serde_json::Value>,
    /// Where the original is. A store sets this on the messages that it returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall_id: Option<RecallId>,
}

/// Ties a tool call to its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The provider's id. It may repeat: a result answers the nearest earlier call with its id.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// A person ran it, not the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
}

/// One block of a model's reasoning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reasoning {
    /// What can be read of it, which may be nothing.
    pub text: Content,
    /// The provider's signature over the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Reasoning that only its provider can read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<String>,
}

/// A picture in a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes.
    pub data: Content,
}

impl Message {
    /// A message of any role, with nothing but content.
    pub fn new(role: Role, content: impl Into<Content>) -> Self {
        Self {
            role,
            content: content.into(),
            call: None,
            reasoning: Vec::new(),
            images: Vec::new(),
            note: None,
            provider: None,
            recall_id: None,
        }
    }

    /// A prompt.
    pub fn user(text: impl Into<Content>) -> Self {
        Self::new(Role::User, text)
    }

    /// A model's answer.
    pub fn assistant(text: impl Into<Content>) -> Self {
        Self::new(Role::Assistant, text)
    }

    /// A request to run a tool, with its arguments as JSON.
    pub fn tool_call(call: Call, arguments: impl Into<Content>) -> Self {
        Self { call: Some(call), ..Self::new(Role::ToolCall, arguments) }
    }

    /// The output of a call that succeeded.
    pub fn tool_result(call: Call, output: impl Into<Content>) -> Self {
        Self { call: Some(call), ..Self::new(Role::ToolResult, output) }
    }

    /// The output of a call that failed.
    pub fn tool_error(call: Call, output: impl Into<Content>) -> Self {
        Self { call: Some(call), ..Self::new(Role::ToolError, output) }
    }

    /// The tool that this message calls or answers for.
    pub fn tool(&self) -> Option<&str> {
        self.call.as_ref().map(|call| call.tool.as_str())
    }

    /// Whether this is a person's prompt or shell command, either of which starts a turn.
    pub(crate) fn is_prompt(&self) -> bool {
        self.role == Role::User
            || self.role == Role::ToolCall && self.call.as_ref().is_some_and(|call| call.by_user)
    }

    /// Whether a person typed this message. That includes another agent's slash and shell commands, which are
    /// saved as notices.
    pub(crate) fn is_typed_by_user(&self) -> bool {
        self.is_prompt() || self.notice_start().is_some_and(|start| Notice::of(&start).is_typed())
    }

    /// Whether this is a notice that asks the model for something: a slash command, or a sub-agent's task.
    pub(crate) fn is_request_notice(&self) -> bool {
        self.notice_start().is_some_and(|start| {
            Notice::of(&start) == Notice::Request
                || notice::is_bare_command(&start)
                || notice::task_in(&start).is_some()
        })
    }

    fn notice_start(&self) -> Option<Cow<'_, str>> {
        let bytes = self.content.inline().filter(|_| self.role == Role::Notice)?;
        Some(String::from_utf8_lossy(&bytes[..bytes.len().min(NOTICE_START_BYTES)]))
    }

    /// The command line, if this is a call that has one among its `arguments`.
    pub(crate) fn shell_command(&self, arguments: &[u8]) -> Option<String> {
        #[derive(Deserialize)]
        struct Arguments {
            command: String,
        }
        if self.role != Role::ToolCall {
            return None;
        }
        let arguments: Arguments = serde_json::from_slice(arguments).ok()?;
        Some(arguments.command)
    }

    /// This message as a store on disk would return it, for comparing with a saved message.
    pub(crate) fn as_saved(&self) -> Self {
        let mut saved = self.clone();
        saved.contents_mut().for_each(|content| *content = content.as_saved());
        saved
    }

    /// Every part of the message that can be large enough to become a payload.
    pub(crate) fn contents_mut(&mut self) -> impl Iterator<Item = &mut Content> {
        std::iter::once(&mut self.content)
            .chain(self.reasoning.iter_mut().map(|block| &mut block.text))
            .chain(self.images.iter_mut().map(|image| &mut image.data))
    }
}

impl Call {
    /// A call that a model made.
    pub fn new(id: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { id: id.into(), tool: tool.into(), by_user: false }
    }
}

impl Reasoning {
    /// Readable reasoning with no signature.
    pub fn new(text: impl Into<Content>) -> Self {
        Self { text: text.into(), signature: None, encrypted: None }
    }
}

impl Image {
    /// A picture from its file's bytes.
    pub fn new(media_type: impl Into<String>, data: impl Into<Content>) -> Self {
        Self { media_type: media_type.into(), data: data.into() }
    }
}
