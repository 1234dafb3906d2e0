//! The services that raw knows by their address, and what each needs.

use reqwest::Url;

use super::model::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    OpenAi,
    Anthropic,
    OpenRouter,
    Ollama,
}

impl Service {
    pub(super) const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::OpenRouter, Self::Ollama];

    /// The service at the host and port of `url`.
    pub(super) fn at(url: &Url) -> Option<Self> {
        let host = url.host_str().map(|host| if host == "localhost" { "127.0.0.1" } else { host });
        Self::ALL
            .into_iter()
            .find(|service| (service.url().host_str(), service.url().port()) == (host, url.port()))
    }

    /// The prefix of `--model` that names it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::OpenRouter => "openrouter",
            Self::Ollama => "ollama",
        }
    }

    pub(super) fn url(self) -> Url {
        let url = match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::Ollama => "http://127.0.0.1:11434/v1",
        };
        Url::parse(url).expect("each is a valid address")
    }

    /// The wire format to use at `url`. Most OpenAI-compatible servers support only chat completions.
    pub(super) fn method_at(self, url: &Url) -> Method {
        match self {
            Self::OpenAi if Self::at(url) == Some(self) => Method::Responses,
            Self::Anthropic => Method::Anthropic,
            Self::OpenAi | Self::OpenRouter | Self::Ollama => Method::Chat,
        }
    }

    pub(super) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::Ollama => None,
        }
    }
}
