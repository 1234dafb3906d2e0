//! Sending a request, and reading its rejection.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use serde_json::Value;

use super::error::{Failure, ProviderError, RetryAdvice};
use super::{Provider, wire};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_BYTES: usize = 64 << 10;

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
        url.set_path(&wire::of(self.model.method).path(url.path().trim_end_matches('/')));
        url
    }

    pub(super) async fn post(&self, body: String) -> Result<Response, Failure> {
        let request = self.client.post(self.endpoint()).header("content-type", "application/json").body(body);
        let request = wire::of(self.model.method).authorize(request, self.model.api_key.as_deref());
        match request.headers(self.model.extra_headers.clone()).send().await {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(self.rejection(response).await),
            Err(error) if error.is_timeout() && !error.is_connect() => Err(self.timeout_failure()),
            Err(error) => Err(Failure::new(unreachable(&self.endpoint(), error), RetryAdvice::Doubtful)),
        }
    }

    /// The failure for a request that timed out. It is not retried: the model may still be working, and would
    /// be paid twice.
    pub(super) fn timeout_failure(&self) -> Failure {
        Failure::new(
            ProviderError::Silent { url: shown(&self.endpoint()), waited: self.timeout },
            RetryAdvice::Final,
        )
    }

    async fn rejection(&self, mut response: Response) -> Failure {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body = String::from_utf8_lossy(&body);
        let status = response.status();
        let url = shown(response.url());
        let report = serde_json::from_str(&body).unwrap_or_else(|_| Value::from(&*body));
        let error = ProviderError::reported(&report, &self.model, |message| ProviderError::Rejected {
            url,
            status,
            message,
        });

        let will_not_clear =
            body.contains("insufficient_quota") || matches!(error, ProviderError::Overflow { .. });
        let retry_advice = match (header(response.headers(), "x-should-retry"), status.as_u16()) {
            (Some("false"), _) => RetryAdvice::Final,
            (None, _) if will_not_clear => RetryAdvice::Final,
            (_, 429 | 502..=504 | 529) => RetryAdvice::Busy,
            (Some("true"), _) | (_, 408 | 409 | 500..) => RetryAdvice::Doubtful,
            _ => RetryAdvice::Final,
        };
        Failure { error, retry_advice, wait: asked_wait(response.headers()) }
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
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
