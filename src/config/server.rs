//! How to reach an MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::Deserialize;

use super::headers::Headers;
use super::model::web_address;

/// A server as the config has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServerEntry {
    command: Option<PathBuf>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    pub(super) headers: Option<Headers>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ServerAddress {
    Stdio {
        command: PathBuf,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    },
    Http {
        url: Url,
        headers: HeaderMap,
    },
    /// A server that an editor named but raw cannot use, with the reason. It is left out like one that fails
    /// to start.
    Unusable(String),
}

impl ServerEntry {
    pub(super) fn resolve(&self) -> Result<ServerAddress, String> {
        match self.clone() {
            Self { command: Some(command), args, env, url: None, headers: None } => {
                Ok(ServerAddress::Stdio { command, args, env })
            }
            Self { command: None, args, env, url: Some(url), headers }
                if args.is_empty() && env.is_empty() =>
            {
                ServerAddress::http(&url, headers.unwrap_or_default().resolve()?)
            }
            _ => Err("give either command, with args and env, or url, with headers".into()),
        }
    }
}

impl ServerAddress {
    pub(crate) fn http(url: &str, headers: HeaderMap) -> Result<Self, String> {
        Ok(Self::Http { url: web_address(url).map_err(|error| error.to_string())?, headers })
    }
}
