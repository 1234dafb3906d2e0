//! Talking to a model: one streamed request, in any wire format.

mod abridge;
mod call_ids;
mod error;
mod http;
mod images;
mod repair;
mod reply;
mod request;
mod wire;

use std::cell::Cell;
use std::time::Duration;

use futures_util::StreamExt;
use sse_stream::SseByteStream;

pub(crate) use self::abridge::{abridged, abridged_with};
pub(crate) use self::call_ids::valid_name;
use self::error::{Failure, RetryAdvice};
pub(crate) use self::error::{ProviderError, without_header_keys};
pub(crate) use self::http::{client, root_cause, shown};
pub(crate) use self::images::media_type;
pub(crate) use self::repair::{Framing, portable, without_refused};
pub(crate) use self::reply::{Delta, Reply, StopReason};
pub(crate) use self::request::{Request, ToolSpec, counted_tokens, kept_fields};
use crate::config::Model;

/// A limit that no real answer reaches. It stops a server that streams forever.
const MAX_REPLY_BYTES: usize = 256 << 20;

pub(crate) struct Provider {
    model: Model,
    client: reqwest::Client,
    timeout: Duration,
}

impl Provider {
    pub(crate) fn new(model: Model, timeout: Duration) -> Result<Self, ProviderError> {
        let client = http::client(&model.base_url, timeout)
            .map_err(|error| http::unreachable(&model.base_url, error))?;
        Ok(Self { model, client, timeout })
    }

    /// Streams the answer into `reply`, which keeps what came even if this fails or is dropped.
    pub(crate) async fn ask(
        &self,
        request: &Request,
        reply: &mut Reply,
        show: &dyn Fn(Delta),
    ) -> Result<(), ProviderError> {
        let mut body = wire::of(self.model.method).body(&self.model, request);
        json_patch::merge(&mut body, &self.model.extra_body);
        // A summary is asked for without tools, and settings for tools would have that rejected.
        if let Some(fields) = body.as_object_mut().filter(|fields| !fields.contains_key("tools")) {
            fields.retain(|name, _| name != "tool_choice" && name != "parallel_tool_calls");
        }
        let body = body.to_string();
        let mut retries = 0;
        loop {
            let tried = async { self.read_stream(self.post(body.clone()).await?, reply, show).await };
            let Err(failure) = tried.await else { return Ok(()) };
            reply.began |= matches!(failure.error, ProviderError::Silent { .. });
            // Text that was shown cannot be taken back, so a request is retried only if nothing has arrived.
            let Some(wait) = failure.wait_before(retries).filter(|_| reply.is_empty()) else {
                return Err(failure.error);
            };
            *reply = Reply { began: reply.began, usage: reply.usage, ..Reply::default() };
            show(Delta::Retry(&failure.error, wait));
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    async fn read_stream(
        &self,
        response: reqwest::Response,
        reply: &mut Reply,
        show: &dyn Fn(Delta),
    ) -> Result<(), Failure> {
        let broken = |cause: String| Failure::new(ProviderError::Broken { cause }, RetryAdvice::Doubtful);
        let mut decoder = wire::of(self.model.method).decoder();
        let mut received = 0;
        let timed_out = Cell::new(false);
        let mut events = std::pin::pin!(SseByteStream::new(response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| {
                timed_out.set(error.is_timeout());
                std::io::Error::other(http::root_cause(&error))
            })?;
            received += chunk.len();
            if received > MAX_REPLY_BYTES {
                Err(std::io::Error::other("it passed the limit of 256 MiB"))
            } else {
                Ok(chunk)
            }
        })));

        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => event.data.unwrap_or_default(),
                // The answer is complete, and only the usage report is missing.
                Err(_) if reply.stop.is_some() => break,
                Err(_) if timed_out.get() => return Err(self.timeout_failure()),
                Err(error) => return Err(broken(http::root_cause(&error))),
            };
            if data.trim().is_empty() {
                continue;
            }
            reply.began = true;
            if data.trim() == "[DONE]" {
                reply.end();
                break;
            }
            let event = crate::sys::json::parse::<serde_json::Value>(data.as_bytes())
                .map_err(|error| broken(format!("an event is not JSON ({error})")))?;
            if !event["error"].is_null() {
                reply.fault = Some(event);
                break;
            }
            if decoder.take(&event, reply, show).is_break() {
                break;
            }
        }
        if let Some(report) = reply.fault.take() {
            reply.stop = None;
            return Err(self.fault_in_stream(&report));
        }
        match reply.stop {
            Some(StopReason::Overflow) => Err(Failure::new(
                ProviderError::Overflow { message: "its window filled as it answered".into() },
                RetryAdvice::Final,
            )),
            Some(_) => Ok(()),
            None if reply.began => Err(broken("the stream ended early".into())),
            None => Err(Failure::new(
                ProviderError::NotAStream { url: http::shown(&self.endpoint()) },
                RetryAdvice::Final,
            )),
        }
    }

    fn fault_in_stream(&self, report: &serde_json::Value) -> Failure {
        let error = ProviderError::reported(report, &self.model, |cause| ProviderError::Broken { cause });
        let words = report.to_string().to_lowercase();
        let retry_advice = match error {
            ProviderError::Overflow { .. } => RetryAdvice::Final,
            _ if ["overloaded", "rate_limit"].iter().any(|sign| words.contains(sign)) => RetryAdvice::Busy,
            _ => RetryAdvice::Doubtful,
        };
        Failure::new(error, retry_advice)
    }
}
