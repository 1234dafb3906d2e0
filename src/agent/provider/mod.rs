//! Talking to a model: one streamed request, in either wire format.

mod anthropic;
mod http;
mod openai;
mod repair;
mod reply;
mod request;

use futures_util::StreamExt;
use sse_stream::SseByteStream;

pub(crate) use self::http::{client, root_cause};
pub(crate) use self::repair::{Framing, abridged, media_type, valid_name};
use self::reply::Decoder;
pub(crate) use self::reply::{Delta, Reply, Stop};
pub(crate) use self::request::{Request, ToolSpec, counted_tokens};
use super::config::{Method, Model};

/// More than any model says at once. It ends a server that streams for ever.
const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{url} answered {status}: {message}")]
    Refused { url: String, status: reqwest::StatusCode, message: String },
    #[error("the conversation is too long for the model: {message}")]
    Overflow { message: String },
    #[error("the model's answer broke off: {cause}")]
    Broken { cause: String },
    #[error("{url} did not answer with a model's event stream")]
    NotAStream { url: String },
}

pub(crate) struct Provider {
    model: Model,
    client: reqwest::Client,
}

impl Provider {
    pub(crate) fn new(model: Model, timeout: std::time::Duration) -> Result<Self, ProviderError> {
        let client = http::client(&model.base_url, timeout)
            .map_err(|error| http::unreachable(&model.base_url, error))?;
        Ok(Self { model, client })
    }

    /// Streams the answer into `reply`, which keeps what came even if this fails or is dropped.
    pub(crate) async fn ask(
        &self,
        request: &Request,
        reply: &mut Reply,
        show: &dyn Fn(Delta),
    ) -> Result<(), ProviderError> {
        let body = match self.model.method {
            Method::OpenAi => openai::body(&self.model, request),
            Method::Anthropic => anthropic::body(&self.model, request),
        };
        let (body, mut attempt) = (body.to_string(), 0);
        loop {
            let failure = match self.post(body.clone()).await {
                Ok(response) => match self.read_stream(response, reply, show).await {
                    Ok(()) => return Ok(()),
                    // What was shown cannot be taken back, so only a stream with nothing in it is tried again.
                    Err(error) => {
                        let again = reply.is_empty() && matches!(error, ProviderError::Broken { .. });
                        http::Failure { error, again, wait: None }
                    }
                },
                Err(failure) => failure,
            };
            let Some(wait) = failure.wait_before(attempt) else { return Err(failure.error) };
            show(Delta::Retry(&failure.error, wait));
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    async fn read_stream(
        &self,
        response: reqwest::Response,
        reply: &mut Reply,
        show: &dyn Fn(Delta),
    ) -> Result<(), ProviderError> {
        let broken = |cause: &str| ProviderError::Broken { cause: cause.to_owned() };
        let mut decoder: Box<dyn Decoder> = match self.model.method {
            Method::OpenAi => Box::<openai::Stream>::default(),
            Method::Anthropic => Box::<anthropic::Stream>::default(),
        };
        let mut received = 0;
        let mut events = std::pin::pin!(SseByteStream::new(response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| std::io::Error::other(http::root_cause(&error)))?;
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
                // Only the usage was still to come.
                Err(_) if reply.stop.is_some() => break,
                Err(error) => return Err(broken(&http::root_cause(&error))),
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
                .map_err(|error| broken(&format!("an event is not JSON ({error})")))?;
            if !event["error"].is_null() {
                return Err(self.reported(&event, |message| broken(&message)));
            }
            if decoder.take(&event, reply, show).is_break() {
                break;
            }
        }
        match reply.stop {
            Some(Stop::Overflow) => {
                Err(ProviderError::Overflow { message: "its window filled as it answered".into() })
            }
            Some(_) => Ok(()),
            None if reply.began => Err(broken("the stream ended early")),
            None => Err(ProviderError::NotAStream { url: http::shown(&self.endpoint()) }),
        }
    }
}
