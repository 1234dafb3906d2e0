//! Which model to talk to, where, and with what key.

use std::num::{NonZeroU32, NonZeroU64};

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::ConfigError;
use super::headers::Headers;
use super::service::Service;

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Method {
    #[serde(rename = "openai-chat-completions")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "anthropic-messages")]
    Anthropic,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelEntry {
    method: Method,
    model_id: String,
    pub(super) base_url: Option<String>,
    pub(super) api_key_env: Option<String>,
    context_window_tokens: Option<NonZeroU64>,
    max_output_tokens: Option<NonZeroU32>,
    reasoning_effort: Option<String>,
    #[serde(default)]
    extra_body: Map<String, Value>,
    #[serde(default)]
    pub(super) extra_headers: Headers,
}

/// A model with all its settings resolved. It does not derive `Debug`, because it holds the API key.
#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) method: Method,
    pub(crate) id: String,
    pub(crate) base_url: Url,
    /// The known service at `base_url`, if any. Those accept fields that compatible servers refuse.
    pub(crate) service: Option<Service>,
    pub(crate) api_key: Option<String>,
    pub(crate) context_window_tokens: Option<u64>,
    pub(crate) max_output_tokens: Option<u32>,
    /// Passed on as it is, because each provider has its own values and adds new ones.
    pub(crate) reasoning_effort: Option<String>,
    /// A JSON merge patch for each request.
    pub(crate) extra_body: Value,
    pub(crate) extra_headers: HeaderMap,
}

impl Method {
    /// The method's number in the model hash that stored messages hold. These numbers must never change.
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Chat => 0,
            Self::Anthropic => 1,
            Self::Responses => 2,
        }
    }
}

impl ModelEntry {
    /// Parses `SERVICE/NAME`, which needs no config. `base_url` is the server's address, if it is not the
    /// service's own.
    pub(super) fn shorthand(name: &str, base_url: Option<&str>) -> Option<Self> {
        let (service, model_id) = name.split_once('/').filter(|(_, model_id)| !model_id.is_empty())?;
        let service = Service::ALL.into_iter().find(|known| known.name() == service)?;
        let url = base_url.and_then(|url| web_address(url).ok()).unwrap_or(service.url());
        Some(Self {
            method: service.method_at(&url),
            model_id: model_id.to_owned(),
            base_url: Some(service.url().into()),
            api_key_env: None,
            context_window_tokens: None,
            max_output_tokens: None,
            reasoning_effort: None,
            extra_body: Map::new(),
            extra_headers: Headers::default(),
        })
    }

    pub(super) fn resolve(self, extra_headers: HeaderMap) -> Result<Model, ConfigError> {
        let default_service =
            if self.method == Method::Anthropic { Service::Anthropic } else { Service::OpenAi };
        let base_url = self.base_url.as_deref().map_or(Ok(default_service.url()), web_address)?;
        let service = Service::at(&base_url);
        // A service's usual key is sent only to that service's own origin, and so never over plain HTTP.
        let usual_key = service
            .filter(|service| service.url().origin() == base_url.origin())
            .and_then(Service::key_variable);
        Ok(Model {
            method: self.method,
            id: self.model_id,
            api_key: self.api_key_env.or(usual_key.map(String::from)).map(read_key).transpose()?,
            base_url,
            service,
            context_window_tokens: self.context_window_tokens.map(NonZeroU64::get),
            max_output_tokens: self.max_output_tokens.map(NonZeroU32::get),
            reasoning_effort: self.reasoning_effort,
            extra_body: self.extra_body.into(),
            extra_headers,
        })
    }
}

impl Model {
    pub(crate) fn host(&self) -> &str {
        self.base_url.host_str().unwrap_or_default()
    }

    /// Its name in the ledger. A local model keeps its prefix, so that it gets no hosted model's price.
    pub(crate) fn ledger_name(&self) -> String {
        match self.service {
            Some(service @ Service::Ollama) => format!("{}/{}", service.name(), self.id),
            _ => self.id.clone(),
        }
    }

    /// The name of its service, or else its host.
    pub(crate) fn provider(&self) -> String {
        self.service.map_or(self.host(), |service| service.name()).to_owned()
    }
}

pub(super) fn web_address(url: &str) -> Result<Url, ConfigError> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| ConfigError::BadUrl { url: url.to_owned() })
}

fn read_key(variable: String) -> Result<String, ConfigError> {
    let key = std::env::var(&variable).unwrap_or_default().trim().to_owned();
    let fits_a_header = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    if fits_a_header { Ok(key) } else { Err(ConfigError::NoKey { variable }) }
}
