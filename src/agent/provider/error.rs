//! What a server's error means, and whether to try again.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::config::Model;
use crate::sys::text;

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// If a server asks for a longer wait than this, its error is reported instead of retried.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MESSAGE_CHARS: usize = 500;
/// A shorter header value is not taken for a key.
const MIN_KEY_BYTES: usize = 16;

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

/// One failed attempt at a request.
pub(super) struct Failure {
    pub(super) error: ProviderError,
    pub(super) retry_advice: RetryAdvice,
    /// How long the server asked us to wait before retrying.
    pub(super) wait: Option<Duration>,
}

/// Whether another try could help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RetryAdvice {
    Final,
    /// The error may be transient.
    Doubtful,
    /// The server is overloaded, so more retries are worthwhile.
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
        // The wait doubles with each retry, and is then shortened at random by up to a quarter.
        let jitter = 1.0 - f64::from(crate::model::id::random_i64() as u8) / 1024.0;
        let wait = self.wait.unwrap_or((FIRST_WAIT * (1 << retries)).mul_f64(jitter));
        (retries < allowed && wait <= LONGEST_WAIT).then_some(wait)
    }
}

impl ProviderError {
    /// Classifies a server's error `report`: as an overflow, or else by passing its message to `other`. Keys
    /// are removed from the message.
    pub(super) fn reported(report: &Value, model: &Model, other: impl FnOnce(String) -> Self) -> Self {
        let whole = report.to_string();
        let mut message = message_in(report).unwrap_or(&whole).to_owned();
        // OpenRouter says only that a provider failed, and keeps that provider's own report here.
        if let Some(upstream) = report["error"]["metadata"]["raw"].as_str() {
            let parsed = serde_json::from_str(upstream).unwrap_or_default();
            message = format!("{message}: {}", message_in(&parsed).unwrap_or(upstream));
        }
        if let Some(key) = &model.api_key {
            message = message.replace(key, "[key]");
        }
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

    /// Whether images may be what was rejected. Servers word this in too many ways, so any invalid request
    /// counts.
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
    words
        .filter(|word| word.len() >= MIN_KEY_BYTES)
        .fold(message, |message, key| message.replace(key, "[key]"))
}

/// The message in an error report. Google wraps its report in a list.
fn message_in(report: &Value) -> Option<&str> {
    let report = report.get(0).unwrap_or(report);
    [&report["error"]["message"], &report["error"], &report["message"], report]
        .iter()
        .find_map(|place| place.as_str())
}

fn status_line(status: StatusCode) -> String {
    match status.canonical_reason() {
        Some(reason) => format!("{} {reason}", status.as_u16()),
        None if status == 529 => "529 Overloaded".to_owned(),
        None => status.as_u16().to_string(),
    }
}
