//! The wire formats. Each is one file that implements [`Wire`].

mod anthropic;
mod chat;
mod responses;

use std::ops::ControlFlow;

use reqwest::RequestBuilder;
use serde_json::Value;

use super::reply::{Delta, Reply};
use super::request::Request;
use crate::config::{Method, Model};

pub(super) trait Wire {
    /// The path to post to, under a base URL with this path.
    fn path(&self, base: &str) -> String;

    /// Adds the key, and any other header that the format needs.
    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    fn body(&self, model: &Model, request: &Request) -> Value;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the events of one stream.
pub(super) trait Decoder {
    /// Adds an event to `reply`, and breaks after the last one.
    fn take(&mut self, event: &Value, reply: &mut Reply, show: &dyn Fn(Delta)) -> ControlFlow<()>;
}

pub(super) fn of(method: Method) -> &'static dyn Wire {
    match method {
        Method::Chat => &chat::Chat,
        Method::Responses => &responses::Responses,
        Method::Anthropic => &anthropic::Anthropic,
    }
}

/// OpenAI's clients take a base URL with the version, but people also give a bare host.
fn versioned(base: &str, endpoint: &str) -> String {
    format!("{}/{endpoint}", if base.is_empty() { "/v1" } else { base })
}

fn non_empty_str(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
