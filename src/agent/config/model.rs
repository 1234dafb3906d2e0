//! Which model to talk to, where, and with what key.

use std::num::{NonZeroU32, NonZeroU64};

use reqwest::Url;
use serde::Deserialize;

use super::ConfigError;

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Method {
    #[serde(rename = "openai-chat-completions")]
    OpenAi,
    #[serde(rename = "anthropic-messages")]
    Anthropic,
}

impl Method {
    /// Its number in the hashes that stored messages hold, which must never change.
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::OpenAi => 0,
            Self::Anthropic => 1,
        }
    }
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
}

/// A model that is ready to be asked. It has no `Debug`, as it holds the key.
#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) method: Method,
    pub(crate) id: String,
    pub(crate) base_url: Url,
    pub(crate) api_key: Option<String>,
    pub(crate) context_window_tokens: Option<u64>,
    pub(crate) max_output_tokens: Option<u32>,
}

struct Service {
    name: &'static str,
    method: Method,
    base_url: &'static str,
    key_variable: Option<&'static str>,
}

const OPENAI: Service = Service {
    name: "openai",
    method: Method::OpenAi,
    base_url: "https://api.openai.com/v1",
    key_variable: Some("OPENAI_API_KEY"),
};
const ANTHROPIC: Service = Service {
    name: "anthropic",
    method: Method::Anthropic,
    base_url: "https://api.anthropic.com/v1",
    key_variable: Some("ANTHROPIC_API_KEY"),
};
const SERVICES: [Service; 4] = [
    OPENAI,
    ANTHROPIC,
    Service {
        name: "openrouter",
        method: Method::OpenAi,
        base_url: "https://openrouter.ai/api/v1",
        key_variable: Some("OPENROUTER_API_KEY"),
    },
    Service {
        name: "ollama",
        method: Method::OpenAi,
        base_url: "http://127.0.0.1:11434/v1",
        key_variable: None,
    },
];

pub(super) fn service_key_variables() -> impl Iterator<Item = String> {
    SERVICES.iter().filter_map(|service| service.key_variable).map(String::from)
}

impl ModelEntry {
    /// Reads `SERVICE/NAME`, which needs no config.
    pub(super) fn shorthand(name: &str) -> Option<Self> {
        let (service, model_id) = name.split_once('/').filter(|(_, model_id)| !model_id.is_empty())?;
        let service = SERVICES.iter().find(|known| known.name == service)?;
        Some(Self {
            method: service.method,
            model_id: model_id.to_owned(),
            base_url: Some(service.base_url.to_owned()),
            api_key_env: None,
            context_window_tokens: None,
            max_output_tokens: None,
        })
    }

    pub(super) fn resolve(self) -> Result<Model, ConfigError> {
        let makers = if self.method == Method::OpenAi { OPENAI } else { ANTHROPIC };
        let url = self.base_url.as_deref().unwrap_or(makers.base_url);
        let base_url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| ConfigError::BadUrl { url: url.to_owned() })?;
        // A service's usual key goes to that service alone, never to another base URL.
        let service = SERVICES.iter().find(|service| is_at(service, &base_url));
        let variable = self.api_key_env.or_else(|| Some(service?.key_variable?.to_owned()));
        Ok(Model {
            method: self.method,
            id: self.model_id,
            api_key: variable.map(read_key).transpose()?,
            base_url,
            context_window_tokens: self.context_window_tokens.map(NonZeroU64::get),
            max_output_tokens: self.max_output_tokens.map(NonZeroU32::get),
        })
    }
}

impl Model {
    /// Whether this is the format's own maker, which takes fields that its imitators refuse.
    pub(crate) fn is_first_party(&self) -> bool {
        is_at(&OPENAI, &self.base_url) || is_at(&ANTHROPIC, &self.base_url)
    }
}

fn is_at(service: &Service, url: &Url) -> bool {
    Url::parse(service.base_url).is_ok_and(|own| own.origin() == url.origin())
}

fn read_key(variable: String) -> Result<String, ConfigError> {
    let key = std::env::var(&variable).unwrap_or_default().trim().to_owned();
    let fits_a_header = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    if fits_a_header { Ok(key) } else { Err(ConfigError::NoKey { variable }) }
}

impl Model {
    /// The name of the service at its address, or else its host.
    pub(crate) fn provider(&self) -> String {
        let is_there = |service: &&Service| {
            Url::parse(service.base_url).is_ok_and(|url| url.origin() == self.base_url.origin())
        };
        SERVICES
            .iter()
            .find(is_there)
            .map_or(self.base_url.host_str().unwrap_or_default(), |service| service.name)
            .to_owned()
    }
}
