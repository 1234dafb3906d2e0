//! How a message is presented to a reader. The terminal, the HTML and Markdown exports and editors all share
//! this.

mod calls;
mod notices;

pub(crate) use self::calls::{Drawing, LineKind, call_subject, spelled_out};
pub(crate) use self::notices::{NOTICE_START_CHARS, folded, tidied};
use crate::model::message::{Message, Reasoning, Role};

/// How a message is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Prompt,
    /// A shell command that a person ran.
    Command,
    Answer,
    Call,
    Output,
    Failure,
    Summary,
    Notice,
}

/// One message of a transcript.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) kind: Kind,
    pub(crate) message: &'a Message,
}

impl Kind {
    /// Whether the message is part of the dialogue, which is always shown. Other kinds may be folded.
    pub(crate) fn is_speech(self) -> bool {
        matches!(self, Self::Prompt | Self::Answer)
    }

    /// Whether its text is read as Markdown. A prompt is not: people paste diffs, globs and logs.
    pub(crate) fn is_prose(self) -> bool {
        matches!(self, Self::Answer | Self::Summary)
    }

    /// Whether its text is a tool's arguments.
    pub(crate) fn is_call(self) -> bool {
        matches!(self, Self::Command | Self::Call)
    }

    pub(crate) fn is_result(self) -> bool {
        matches!(self, Self::Output | Self::Failure)
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn of(message: &'a Message) -> Self {
        let kind = match message.role {
            Role::User => Kind::Prompt,
            Role::Assistant | Role::AssistantAborted => Kind::Answer,
            Role::ToolCall if message.is_prompt() => Kind::Command,
            Role::ToolCall => Kind::Call,
            Role::ToolResult => Kind::Output,
            Role::ToolError => Kind::Failure,
            Role::Compaction => Kind::Summary,
            Role::Notice if message.is_request_notice() => Kind::Prompt,
            Role::Notice => Kind::Notice,
        };
        Self { kind, message }
    }

    /// Who speaks: `you`, `assistant`, `bash`, `bash result`.
    pub(crate) fn speaker(self) -> String {
        let tool = self.message.tool().filter(|tool| !tool.is_empty()).unwrap_or("tool");
        match self.kind {
            Kind::Prompt => "you".to_owned(),
            Kind::Command => "you ran".to_owned(),
            Kind::Call => tool.to_owned(),
            Kind::Output => format!("{tool} result"),
            Kind::Failure => format!("{tool} failed"),
            Kind::Answer if self.message.role == Role::AssistantAborted => "assistant (cut off)".to_owned(),
            Kind::Answer | Kind::Summary | Kind::Notice => self.message.role.to_string(),
        }
    }

    /// Like [`Self::speaker`]. The prompt of a delegated run comes from the agent that started it, and not from a person.
    pub(crate) fn speaker_in(self, is_delegated: bool) -> String {
        if is_delegated && self.kind == Kind::Prompt { "task".to_owned() } else { self.speaker() }
    }

    /// The reasoning that a person can read.
    pub(crate) fn thoughts(self) -> impl Iterator<Item = &'a Reasoning> {
        self.message.reasoning.iter().filter(|reasoning| !reasoning.text.is_empty())
    }
}
