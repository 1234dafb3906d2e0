//! Sending a request, reading a refusal, and deciding whether to try again.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use serde_json::Value;

use super::{Provider, ProviderError};
use crate::agent::config::Method;
use crate::sys::text;

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for more patience than this is reported instead.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) struct Failure {
    pub(super) error: ProviderError,
    /// Whether another try could help.
    pub(super) again: bool,
    /// How long the server asked to be left alone.
    pub(super) wait: Option<Duration>,
}

impl Failure {
    /// How long to wait after this many earlier retries, or `None` to give up.
    pub(super) fn wait_before(&self, retries: u32) -> Option<Duration> {
        let jitter = 1.0 - f64::from(crate::model::id::random_uid() as u8) / 1024.0;
        let wait = self.wait.unwrap_or((FIRST_WAIT * (1 << retries)).mul_f64(jitter));
        (self.again && retries < RETRIES && wait <= LONGEST_WAIT).then_some(wait)
    }
}

/// A client for `url` that follows no redirect, and gives up after `timeout` of silence.
pub(crate) fn client(url: &Url, timeout: Duration) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("raw/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT.min(timeout))
        .read_timeout(timeout);
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than the rest of a local request.
        builder = builder.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder.build()
}

impl Provider {
    pub(super) fn endpoint(&self) -> Url {
        let mut url = self.model.base_url.clone();
        let base = url.path().trim_end_matches('/');
        let path = match self.model.method {
            Method::OpenAi if base.is_empty() => "/v1/chat/completions".to_owned(),
            Method::OpenAi => format!("{base}/chat/completions"),
            // Anthropic's own clients take a base URL without the version, so both forms are about.
            Method::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        };
        url.set_path(&path);
        url
    }

    pub(super) async fn post(&self, body: String) -> Result<Response, Failure> {
        let url = self.endpoint();
        let mut request = self.client.post(url.clone()).header("content-type", "application/json").body(body);
        if self.model.method == Method::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (&self.model.api_key, self.model.method) {
            (Some(key), Method::OpenAi) => request.bearer_auth(key),
            (Some(key), Method::Anthropic) => request.header("x-api-key", key),
            (None, _) => request,
        };
        match request.send().await {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(self.refusal(response).await),
            Err(error) => Err(Failure { error: unreachable(&url, error), again: true, wait: None }),
        }
    }

    async fn refusal(&self, mut response: Response) -> Failure {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body = String::from_utf8_lossy(&body);
        let (status, url) = (response.status(), shown(response.url()));
        let report = serde_json::from_str(&body).unwrap_or_else(|_| Value::from(&*body));
        let error = self.reported(&report, |message| ProviderError::Refused { url, status, message });

        let will_not_clear =
            body.contains("insufficient_quota") || matches!(error, ProviderError::Overflow { .. });
        let again = match header(response.headers(), "x-should-retry") {
            Some(advice @ ("true" | "false")) => advice == "true",
            _ => (matches!(status.as_u16(), 408 | 409 | 429) || status.is_server_error()) && !will_not_clear,
        };
        Failure { error, again, wait: asked_wait(response.headers()) }
    }

    /// The error in a server's `report`: an overflow, or else what `other` makes of its message.
    pub(super) fn reported(
        &self,
        report: &Value,
        other: impl FnOnce(String) -> ProviderError,
    ) -> ProviderError {
        const OVERFLOW_SIGNS: [&str; 6] = [
            "context_length_exceeded",
            "exceed_context_size_error",
            "prompt is too long",
            "maximum context length",
            "exceeds the context window",
            "request_too_large",
        ];
        let whole = report.to_string();
        let places = [&report["error"]["message"], &report["error"], &report["message"], report];
        let mut message = places.iter().find_map(|place| place.as_str()).unwrap_or(&whole).to_owned();
        if let Some(key) = &self.model.api_key {
            message = message.replace(key, "[key]");
        }
        let message = text::one_line(&message, 500);
        if OVERFLOW_SIGNS.iter().any(|sign| whole.contains(sign)) {
            ProviderError::Overflow { message }
        } else {
            other(message)
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        Some(date.timestamp().duration_since(Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms")
        .map(|millis| millis / 1000.0)
        .or(number("retry-after"))
        .or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

pub(super) fn unreachable(url: &Url, error: reqwest::Error) -> ProviderError {
    ProviderError::Unreachable { url: shown(url), cause: root_cause(&error) }
}

/// The address without the parts that can hold a secret.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
