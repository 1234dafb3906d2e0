//! The config file's schema. Unknown keys are errors, because a misspelt key would otherwise be silently
//! ignored.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::headers::Headers;
use super::model::ModelEntry;
use super::profile::ToolName;
use super::server::ServerEntry;
use super::service::Service;
use super::{ConfigError, global_path};
use crate::model::prices::Prices;
use crate::store::Retention;
use crate::sys::{decode, paths};

/// The file that `raw config init` writes. Its retention is "never", so that writing it cannot expire
/// anything.
pub(crate) const STARTER: &str = include_str!("starter.json");
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(super) default_agent: Option<String>,
    pub(super) models: BTreeMap<String, ModelEntry>,
    pub(super) agents: BTreeMap<String, AgentEntry>,
    pub(super) mcp: Mcp,
    pub(crate) ui: Ui,
    pub(crate) prices: Prices,
    sessions: Option<Sessions>,
    pub(crate) sync: Remotes,
    #[serde(skip)]
    pub(super) path: PathBuf,
    #[serde(skip)]
    text: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentEntry {
    pub(super) model: String,
    pub(super) system_prompt: Option<String>,
    pub(super) tools: Option<Vec<ToolName>>,
    #[serde(default)]
    pub(super) rules: BTreeMap<String, Rule>,
    #[serde(default)]
    pub(super) skills: Vec<PathBuf>,
    #[serde(default)]
    pub(super) mcp: Vec<String>,
    pub(super) max_steps: Option<NonZeroU32>,
    pub(super) max_output_bytes: Option<NonZeroU32>,
    pub(super) request_timeout_ms: Option<NonZeroU64>,
    #[serde(default)]
    pub(super) compact: Compact,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Compact {
    pub(super) trigger_tokens: Option<NonZeroU64>,
    pub(super) keep_recent_turns: Option<usize>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sessions {
    #[serde(default, deserialize_with = "not_null")]
    retention_days: Option<Retention>,
    catch_up: Option<bool>,
    keep_originals: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Remotes {
    /// PostgreSQL URLs, by name.
    pub(crate) remotes: BTreeMap<String, String>,
    /// Whether every sync sends originals too.
    pub(crate) originals: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Mcp {
    pub(super) servers: BTreeMap<String, ServerEntry>,
}

/// Whether a tool may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ui {
    pub(crate) color: Color,
    pub(crate) density: Density,
    pub(crate) reasoning: ReasoningView,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

/// How much of a long item is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Density {
    Compact,
    #[default]
    Normal,
    Verbose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningView {
    Hidden,
    #[default]
    Summary,
    Full,
}

impl Config {
    /// The global config, which is empty if its file does not exist.
    pub(crate) fn global() -> Result<Self, ConfigError> {
        let path = global_path()?;
        match Self::read(&path) {
            // A link that leads nowhere is a config that cannot be read, not a missing one.
            Err(ConfigError::Unreadable { source, .. })
                if source.kind() == ErrorKind::NotFound && !path.is_symlink() =>
            {
                Ok(Self { path, ..Self::default() })
            }
            config => config,
        }
    }

    /// Reads a config that was named with `--config`.
    pub(super) fn named(path: &Path) -> Result<Self, ConfigError> {
        let config = Self::read(path)?;
        if config.sessions.is_some() && paths::canonical(path).ok() != paths::canonical(global_path()?).ok() {
            let problem = format!(
                "only the global config, {}, may have `sessions`, which sets retention and catching up",
                global_path()?.display()
            );
            return Err(config.invalid(&["sessions"], problem));
        }
        Ok(config)
    }

    /// The retention period, if this file sets one.
    pub(crate) fn retention(&self) -> Option<Retention> {
        self.sessions.as_ref()?.retention_days
    }

    pub(crate) fn catches_up(&self) -> bool {
        self.sessions.as_ref().and_then(|sessions| sessions.catch_up).unwrap_or(true)
    }

    pub(crate) fn keeps_originals(&self) -> bool {
        self.sessions.as_ref().and_then(|sessions| sessions.keep_originals).unwrap_or(true)
    }

    /// The environment variables that may hold a key. They are hidden from every tool.
    pub(crate) fn key_variables(&self) -> Vec<String> {
        let named = self.models.values().filter_map(|model| model.api_key_env.clone());
        let model_headers = self.models.values().map(|model| &model.extra_headers);
        let server_headers = self.mcp.servers.values().filter_map(|server| server.headers.as_ref());
        let headers = model_headers.chain(server_headers);
        let usual = Service::ALL.into_iter().filter_map(Service::key_variable).map(String::from);
        usual.chain(named).chain(headers.flat_map(Headers::variables)).collect()
    }

    fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = File::open(path)
            .and_then(|file| decode::read_to_string(file.take(MAX_FILE_BYTES + 1)))
            .and_then(|text| match text.len() as u64 {
                ..=MAX_FILE_BYTES => Ok(text),
                _ => Err(io::Error::other("it is over the limit of 4 MiB")),
            })
            .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })?;
        let invalid = |key: Option<String>, error: &serde_json::Error| {
            let position = format!(" at line {} column {}", error.line(), error.column());
            let problem = error.to_string().trim_end_matches(&position).to_owned();
            // Serde's message quotes the bad value, which under `sync` may be a URL with a password.
            let (key, problem) = match key.as_deref().and_then(|key| key.split('.').next()) {
                Some("sync") => (
                    Some("sync".into()),
                    r#"it should look like {"remotes": {"NAME": "URL"}, "originals": false}"#.into(),
                ),
                _ => (key, problem),
            };
            ConfigError::Invalid { path: path.to_owned(), line: error.line(), key, problem }
        };
        let mut json = serde_json::Deserializer::from_str(&text);
        let config: Self = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let key = error.path().to_string().trim_end_matches(['.', '?']).to_owned();
            invalid(Some(key).filter(|key| !key.is_empty()), error.inner())
        })?;
        json.end().map_err(|error| invalid(None, &error))?;
        let config = Self { path: path.to_owned(), text, ..config };
        match config.prices.negative() {
            Some(model) => Err(config.invalid(&["prices", model], "a price cannot be below zero")),
            None => Ok(config),
        }
    }

    /// An error for a value that parsed but is not valid. `keys` is its path, which is used to find its line.
    pub(super) fn invalid(&self, keys: &[&str], problem: impl ToString) -> ConfigError {
        // Each key is looked for after the one before it.
        let mut offset = 0;
        for key in keys {
            let quoted = serde_json::json!(key).to_string();
            let rest = &self.text[offset..];
            let mut ends = rest.match_indices(&quoted).map(|(start, _)| start + quoted.len());
            if let Some(end) = ends.find(|&end| rest[end..].trim_start().starts_with(':')) {
                offset += end;
            }
        }
        let line = self.text[..offset].matches('\n').count() + 1;
        ConfigError::Invalid {
            path: self.path.clone(),
            line,
            key: Some(keys.join(".")),
            problem: problem.to_string(),
        }
    }
}

/// `null` could mean "never" or "the default", so it is refused as unclear.
fn not_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Retention>, D::Error> {
    Retention::deserialize(deserializer).map(Some)
}
