//! What a server's error means, and whether to try again.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::config::Model;
use crate::sys::text;

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for more patience than this is reported instead.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MESSAGE_CHARS: usize = 500;

/// How servers say that a conversation does not fit, in lower case. All the words of one row must be there.
const OVERFLOW_SIGNS: [&[&str]; 17] = [
    &["context_length_exceeded"],                  // OpenAI
    &["exceeds the context window"],               // OpenAI
    &["maximum context length"],                   // OpenRouter, vLLM, Mistral, DeepSeek
    &["prompt is too long"],                       // Anthropic
    &["request_too_large"],                        // Anthropic
    &["input token count", "exceeds the maximum"], // Gemini
    &["maximum prompt length"],                    // xAI
    &["longer than the", "context length"],        // Together, Ollama
    &["exceeds the context length"],               // Ollama
    &["prompt too long"],                          // Ollama
    &["greater than the context length"],          // LM Studio
    &["exceed_context_size_error"],                // llama.cpp
    &["exceeded model token limit"],               // Kimi
    &["input is too long for requested model"],    // Bedrock
    &["reduce the length of the messages"],        // Groq
    &["context window exceeds limit"],             // MiniMax
    &["prompt token count", "exceeds the limit"],  // GitHub Copilot
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{url} took the request, but timed out after {} ms of silence", waited.as_millis())]
    Silent { url: String, waited: Duration },
    #[error("{url} answered {}: {message}", status_line(*status))]
    Rejected { url: String, status: StatusCode, message: String },
    #[error("the conversation is too long for the model: {message}")]
    Overflow { message: String },
    #[error("the model's answer broke off: {cause}")]
    Broken { cause: String },
    #[error("{url} did not answer with a model's event stream")]
    NotAStream { url: String },
}

/// A failed try.
pub(super) struct Failure {
    pub(super) error: ProviderError,
    pub(super) retry_advice: RetryAdvice,
    /// How long the server asked to be left alone.
    pub(super) wait: Option<Duration>,
}

/// Whether another try could help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RetryAdvice {
    Final,
    /// It may have been a slip.
    Doubtful,
    /// The server is overloaded, which passes.
    Busy,
}

impl Failure {
    pub(super) fn new(error: ProviderError, retry_advice: RetryAdvice) -> Self {
        Self { error, retry_advice, wait: None }
    }

    /// How long to wait after this many earlier retries, or `None` to give up.
    pub(super) fn wait_before(&self, retries: u32) -> Option<Duration> {
        let allowed = match self.retry_advice {
            RetryAdvice::Final => 0,
            RetryAdvice::Doubtful => 2,
            RetryAdvice::Busy => 6,
        };
        let jitter = 1.0 - f64::from(crate::model::id::random_uid() as u8) / 1024.0;
        let wait = self.wait.unwrap_or((FIRST_WAIT * (1 << retries)).mul_f64(jitter));
        (retries < allowed && wait <= LONGEST_WAIT).then_some(wait)
    }
}

impl ProviderError {
    /// The error in a server's `report`: an overflow, or else what `other` makes of its message.
    pub(super) fn reported(report: &Value, model: &Model, other: impl FnOnce(String) -> Self) -> Self {
        let whole = report.to_string();
        let mut message = message_in(report).unwrap_or(&whole).to_owned();
        // OpenRouter says only that a provider failed, and keeps that provider's own report here.
        if let Some(upstream) = report["error"]["metadata"]["raw"].as_str() {
            let parsed = serde_json::from_str(upstream).unwrap_or_default();
            message = format!("{message}: {}", message_in(&parsed).unwrap_or(upstream));
        }
        let message = model.api_key.iter().fold(message, |message, key| message.replace(key, "[key]"));
        let message = without_header_keys(message, &model.extra_headers);
        let message = text::one_line(&message, MESSAGE_CHARS);
        let whole = whole.to_lowercase();
        let is_overflow = OVERFLOW_SIGNS.iter().any(|words| words.iter().all(|word| whole.contains(word)));
        if is_overflow { Self::Overflow { message } } else { other(message) }
    }

    /// Whether the reasoning that was sent back may be what was rejected.
    pub(crate) fn may_be_about_reasoning(&self) -> bool {
        self.is_invalid_request() && self.mentions(&["signature", "thinking", "reasoning", "encrypted"])
    }

    /// Whether images may be what was rejected. Servers have too many words for that to go by.
    pub(crate) fn may_be_about_images(&self) -> bool {
        self.is_invalid_request() || self.mentions(&["image", "multimodal"])
    }

    /// Whether the server says that this model is served only by OpenAI's Responses API.
    pub(crate) fn asks_for_responses_api(&self) -> bool {
        self.mentions(&["/responses"])
    }

    fn is_invalid_request(&self) -> bool {
        matches!(self, Self::Rejected { status, .. } if matches!(status.as_u16(), 400 | 415 | 422))
    }

    fn mentions(&self, words: &[&str]) -> bool {
        matches!(self, Self::Rejected { message, .. } if words.iter().any(|word| message.to_lowercase().contains(word)))
    }
}

/// `message` without any value of `headers` that is long enough to be a key.
pub(crate) fn without_header_keys(message: String, headers: &HeaderMap) -> String {
    let words = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
    words.filter(|word| word.len() >= 16).fold(message, |message, key| message.replace(key, "[key]"))
}

/// Google wraps its report in a list.
fn message_in(report: &Value) -> Option<&str> {
    let report = report.get(0).unwrap_or(report);
    [&report["error"]["message"], &report["error"], &report["message"], report]
        .iter()
        .find_map(|place| place.as_str())
}

fn status_line(status: StatusCode) -> String {
    let reason = status.canonical_reason().or((status == 529).then_some("Overloaded"));
    format!("{} {}", status.as_u16(), reason.unwrap_or_default()).trim_end().to_owned()
}
