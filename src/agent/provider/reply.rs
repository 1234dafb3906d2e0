//! A model's answer as it streams in, and the messages that it is saved as.

use std::time::Duration;

use serde_json::Value;

use super::ProviderError;
use super::request::{ProviderFields, Request};
use crate::model::message::{Call, Message, Reasoning, Role};
use crate::model::usage::Usage;

/// A piece of the stream that is shown as soon as it arrives.
pub(crate) enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    Retry(&'a ProviderError, Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopReason {
    Finished,
    /// The answer reached the limit on output tokens.
    Length,
    /// The answer filled the context window.
    Overflow,
    /// The model, or a filter before it, would not answer.
    Refused,
}

#[derive(Default)]
pub(crate) struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) reasoning_field: Option<&'static str>,
    pub(super) reasoning_details: Vec<Value>,
    /// The reason that the model gave for a refusal, if any.
    pub(crate) explanation: String,
    /// The error that the stream ended with.
    pub(super) fault: Option<Value>,
    pub(crate) usage: Usage,
    /// `None` until the model has said that it is done.
    pub(crate) stop: Option<StopReason>,
    /// The provider took the request, and so may charge for it.
    pub(crate) began: bool,
}

pub(super) enum Part {
    Text { text: String, extra: Option<Value> },
    Thinking { text: String, signature: String, encrypted: Option<String> },
    Call { id: String, name: String, arguments: String, extra: Option<Value> },
}

impl Part {
    pub(super) fn text() -> Self {
        Self::Text { text: String::new(), extra: None }
    }

    pub(super) fn thinking() -> Self {
        Self::Thinking { text: String::new(), signature: String::new(), encrypted: None }
    }

    /// The text that deltas add to.
    pub(super) fn buffer(&mut self) -> &mut String {
        match self {
            Self::Text { text, .. } | Self::Thinking { text, .. } | Self::Call { arguments: text, .. } => {
                text
            }
        }
    }

    /// Adds a delta, and shows it.
    pub(super) fn add(&mut self, delta: &str, show: &dyn Fn(Delta)) {
        self.buffer().push_str(delta);
        match self {
            Self::Text { .. } => show(Delta::Text(delta)),
            Self::Thinking { .. } => show(Delta::Reasoning(delta)),
            Self::Call { .. } => {}
        }
    }
}

impl Reply {
    /// Whether nothing has come that a person could see. Thinking may be hidden.
    pub(crate) fn is_empty(&self) -> bool {
        self.parts.iter().all(
            |part| matches!(part, Part::Text { text, .. } | Part::Thinking { text, .. } if text.is_empty()),
        )
    }

    /// Whether the reply has neither text nor a call, and so at most thinking.
    pub(crate) fn has_no_answer(&self) -> bool {
        self.text().trim().is_empty() && !self.parts.iter().any(|part| matches!(part, Part::Call { .. }))
    }

    pub(crate) fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text { text, .. } = part { Some(&**text) } else { None })
            .collect()
    }

    /// Marks the normal end of the stream. If no stop reason came, the reply is finished provided its calls
    /// are valid JSON.
    pub(super) fn end(&mut self) {
        let is_whole = |part: &Part| match part {
            Part::Call { arguments, .. } => serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok(),
            _ => true,
        };
        if self.stop.is_none() && self.parts.iter().all(is_whole) {
            self.stop = Some(StopReason::Finished);
        }
    }

    /// The messages to save. If the model did not finish, all are marked as aborted, so that none of the
    /// calls is run.
    pub(crate) fn into_messages(self, request: &Request) -> Vec<Message> {
        let finished = self.stop == Some(StopReason::Finished);
        let role = |whole| if finished { whole } else { Role::AssistantAborted };
        let mut messages = Vec::new();
        let mut reasoning = Vec::new();
        for part in self.parts {
            let (message, extra) = match part {
                Part::Thinking { text, signature, encrypted } => {
                    let signature = Some(signature).filter(|signature| !signature.is_empty());
                    reasoning.push(Reasoning { text: text.into(), signature, encrypted });
                    continue;
                }
                Part::Text { text, .. } if text.trim().is_empty() => continue,
                Part::Text { text, extra } => (Message::new(role(Role::Assistant), text), extra),
                Part::Call { id, name, arguments, extra } => {
                    let id =
                        if id.is_empty() { format!("call_{:x}", crate::model::id::random_i64()) } else { id };
                    let arguments =
                        if finished && arguments.trim().is_empty() { "{}".to_owned() } else { arguments };
                    let call = Message::tool_call(Call::new(id, name), arguments);
                    (Message { role: role(Role::ToolCall), ..call }, extra)
                }
            };
            messages.push((Message { reasoning: std::mem::take(&mut reasoning), ..message }, extra));
        }
        let refused = self.stop == Some(StopReason::Refused);
        if !reasoning.is_empty() || refused && messages.is_empty() {
            messages.push((Message { reasoning, ..Message::new(role(Role::Assistant), "") }, None));
        }
        if refused && let Some((last, _)) = messages.last_mut() {
            last.note =
                Some(format!("refused: {}", self.explanation).trim_end_matches([':', ' ']).to_owned());
        }
        if self.stop == Some(StopReason::Length)
            && let Some((last, _)) = messages.last_mut()
        {
            last.note = Some("stopped at the limit on output tokens".to_owned());
        }

        let tokens =
            self.usage.input_tokens.map(|input| input.saturating_add(self.usage.output_tokens.unwrap_or(0)));
        let count = messages.len();
        let mut reasoning_details = self.reasoning_details;
        let add_provider_fields = |(index, (mut message, extra)): (usize, (Message, Option<Value>))| {
            let is_last = index + 1 == count;
            let is_signed =
                message.reasoning.iter().any(|block| block.signature.is_some() || block.encrypted.is_some());
            let fields = ProviderFields {
                model: request.fields.model,
                prefix: request.fields.prefix.filter(|_| is_signed),
                reasoning_field: self
                    .reasoning_field
                    .filter(|_| !message.reasoning.is_empty())
                    .map(String::from),
                tokens: tokens.filter(|_| is_last).and_then(|tokens| tokens.try_into().ok()),
                extra,
                reasoning_details: std::mem::take(&mut reasoning_details),
                refused: refused && is_last,
            };
            if !message.reasoning.is_empty() || fields.tokens.is_some() || fields.is_needed() {
                message.provider = serde_json::to_value(fields).ok();
            }
            message
        };
        messages.into_iter().enumerate().map(add_provider_fields).collect()
    }
}
