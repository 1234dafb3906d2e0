//! The settings of one run: flags, what the session remembers, and the config as it is now.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ConfigError;
use super::file::{AgentEntry, Config, Rule};
use super::model::{Model, ModelEntry};
use super::server::ServerAddress;
use super::skill::Skill;
use crate::sys::folders;

const SYSTEM_PROMPT: &str = "You are a helpful coding assistant. Be concise.";
const DEFAULT_MAX_STEPS: u32 = 25;
const DEFAULT_MAX_OUTPUT_BYTES: usize = 16 << 10;
/// A model that is loading, or reasoning in silence, can take minutes to send its first byte.
const DEFAULT_REQUEST_TIMEOUT_MS: u64 = 600_000;
const DEFAULT_SERVER_TIMEOUT_MS: u64 = 120_000;
const DEFAULT_KEEP_RECENT_TURNS: usize = 2;

/// Which config, agent and model to use. A session remembers these names, never their contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Choice {
    /// An absolute path, or `None` for the global config.
    pub(crate) config: Option<OsString>,
    pub(crate) agent: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) base_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolName {
    Bash,
    ReadFile,
    WriteFile,
    EditFile,
    Sessions,
    WebFetch,
    Delegate,
}

/// Everything that a turn needs to know, with every default filled in.
#[derive(Clone)]
pub(crate) struct Profile {
    /// The choice that the session saves for its next turn.
    pub(crate) choice: Choice,
    pub(crate) config: Config,
    pub(crate) model: Model,
    pub(crate) system_prompt: String,
    pub(crate) tools: Vec<ToolName>,
    pub(crate) rules: BTreeMap<String, Rule>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) servers: BTreeMap<String, ServerAddress>,
    pub(crate) max_steps: u32,
    pub(crate) max_output_bytes: usize,
    /// How long the model may be silent.
    pub(crate) request_timeout: Duration,
    /// How long an MCP server may take to answer a call.
    pub(crate) server_timeout: Duration,
    pub(crate) trigger_tokens: Option<u64>,
    pub(crate) keep_recent_turns: usize,
}

impl Choice {
    /// The choice saved in a session's host state. State that another program saved gives the empty choice.
    pub(crate) fn remembered(state: Option<&serde_json::Value>) -> Self {
        state.and_then(|state| Self::deserialize(state).ok()).unwrap_or_default()
    }

    /// Applies these flags to what a session remembers, and reads the config that results.
    pub(crate) fn over(&self, remembered: Self) -> Result<(Self, Config), ConfigError> {
        let config = match (&self.config, &remembered.config) {
            (None, Some(path)) if !Path::new(path).exists() => {
                Err(ConfigError::RememberedGone { path: path.into() })
            }
            (Some(path), _) | (None, Some(path)) => Config::named(Path::new(path)),
            (None, None) => Config::global(),
        }?;
        let keeps_model = self.config.is_none() && self.agent.is_none() && self.model.is_none();
        let keeps_agent = |name: &String| self.config.is_none() || config.agents.contains_key(name);
        let choice = Self {
            config: self.config.clone().or(remembered.config),
            agent: self.agent.clone().or(remembered.agent.filter(keeps_agent)),
            model: self.model.clone().or(remembered.model.filter(|_| keeps_model)),
            base_url: self.base_url.clone().or(remembered.base_url.filter(|_| keeps_model)),
        };
        Ok((choice, config))
    }

    /// These flags after `/agent NAME`. The agent brings its own model and address.
    pub(crate) fn with_agent(&self, name: &str) -> Self {
        Self { config: self.config.clone(), agent: Some(name.to_owned()), model: None, base_url: None }
    }

    /// These flags after `/model NAME`. The agent stays, and so does the address for a model of the same service.
    pub(crate) fn with_model(&self, name: &str, remembered: Self) -> Result<Self, ConfigError> {
        let (current, config) = self.over(remembered)?;
        // Keep a custom address when switching within one service, so that requests do not go to the real
        // service.
        let service = |model: &str| model.split_once('/').map(|(service, _)| service.to_owned());
        let is_same_service =
            service(name).is_some() && service(name) == config.model_name(&current).and_then(service);
        let base_url = current.base_url.filter(|_| is_same_service);
        Ok(Self { model: Some(name.to_owned()), base_url, ..self.clone() })
    }

    /// The part of a server's flags that applies to one of its sessions.
    ///
    /// The flags were not given with that session in mind, so they must not replace its agent and that
    /// agent's rules. They apply only to a session that remembers nothing, except that `--config` replaces a
    /// file that is gone.
    pub(crate) fn as_defaults_for(&self, remembered: &Self) -> Self {
        let is_config_gone = remembered.config.as_ref().is_some_and(|path| !Path::new(path).exists());
        if *remembered == Self::default() {
            self.clone()
        } else if is_config_gone && self.config.is_some() {
            Self { config: self.config.clone(), ..remembered.clone() }
        } else {
            Self::default()
        }
    }
}

impl Profile {
    pub(crate) fn new(mut choice: Choice, config: Config) -> Result<Self, ConfigError> {
        choice.agent = config.agent_name(&choice)?;
        let name = choice.agent.clone().unwrap_or_default();
        let agent = config.agents.get(&name).cloned().unwrap_or_default();
        config.check_rules(&name, &agent)?;
        let model = config.model(&choice, &agent)?;
        let skills = config.skills(&name, &agent)?;
        let servers = config.servers(&name, &agent)?;
        let mut system_prompt = agent.system_prompt.unwrap_or_else(|| SYSTEM_PROMPT.to_owned());
        if !skills.is_empty() {
            system_prompt += "\n\nWhen one of these skills applies, load it with the skill tool:";
            system_prompt
                .extend(skills.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description)));
        }

        let default_tools =
            [ToolName::Bash, ToolName::ReadFile, ToolName::WriteFile, ToolName::EditFile, ToolName::Sessions];
        // By default, compaction starts when the context fills four fifths of the window.
        let default_trigger = model.context_window_tokens.map(|window| window / 5 * 4);
        let timeout_ms = agent.request_timeout_ms.map(u64::from);
        Ok(Self {
            system_prompt,
            skills,
            servers,
            tools: agent.tools.unwrap_or_else(|| default_tools.into()),
            rules: agent.rules,
            max_steps: agent.max_steps.map_or(DEFAULT_MAX_STEPS, Into::into),
            max_output_bytes: agent
                .max_output_bytes
                .map_or(DEFAULT_MAX_OUTPUT_BYTES, |bytes| bytes.get() as usize),
            request_timeout: Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_REQUEST_TIMEOUT_MS)),
            server_timeout: Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_SERVER_TIMEOUT_MS)),
            trigger_tokens: agent.compact.trigger_tokens.map(Into::into).or(default_trigger),
            keep_recent_turns: agent.compact.keep_recent_turns.unwrap_or(DEFAULT_KEEP_RECENT_TURNS),
            choice,
            config,
            model,
        })
    }
}

impl Config {
    pub(crate) fn model_names(&self) -> Vec<String> {
        self.models.keys().cloned().collect()
    }

    /// The model that `choice` names, itself or through its agent.
    fn model_name<'a>(&'a self, choice: &'a Choice) -> Option<&'a str> {
        if let Some(model) = &choice.model {
            return Some(model);
        }
        let agent = self.agent_name(choice).ok().flatten()?;
        Some(&self.agents.get(&agent)?.model)
    }

    pub(crate) fn agent_names(&self) -> Vec<String> {
        self.agents.keys().cloned().collect()
    }

    /// A skill's folder is absolute, under `~`, or beside the config file.
    fn skills(&self, name: &str, agent: &AgentEntry) -> Result<Vec<Skill>, ConfigError> {
        let read = |folder: &std::path::PathBuf| {
            let under_home = folder.strip_prefix("~").ok().and_then(|rest| Some(folders::home()?.join(rest)));
            Skill::read(
                &under_home.unwrap_or_else(|| crate::sys::private::parent_of(&self.path).join(folder)),
            )
        };
        agent
            .skills
            .iter()
            .map(read)
            .collect::<Result<_, _>>()
            .map_err(|problem| self.invalid(&["agents", name, "skills"], problem))
    }

    fn servers(
        &self,
        name: &str,
        agent: &AgentEntry,
    ) -> Result<BTreeMap<String, ServerAddress>, ConfigError> {
        let find = |server: &String| match self.mcp.servers.get(server) {
            Some(entry) => Ok((
                server.clone(),
                entry.resolve().map_err(|problem| self.invalid(&["mcp", "servers", server], problem))?,
            )),
            None => {
                Err(self.invalid(&["agents", name, "mcp"], format!("mcp.servers has none named {server:?}")))
            }
        };
        agent.mcp.iter().map(find).collect()
    }

    /// The agent to use, or `None` for the built-in one.
    fn agent_name(&self, choice: &Choice) -> Result<Option<String>, ConfigError> {
        let known = || self.agent_names();
        match (&choice.agent, &self.default_agent) {
            (Some(name), _) | (None, Some(name)) if self.agents.contains_key(name) => Ok(Some(name.clone())),
            (Some(name), _) => Err(ConfigError::UnknownAgent { name: name.clone(), known: known() }),
            (None, Some(name)) => {
                Err(self.invalid(&["default_agent"], format!("there is no agent named {name:?}")))
            }
            (None, None) if self.agents.len() > 1 => Err(ConfigError::NoDefaultAgent { known: known() }),
            (None, None) => Ok(known().pop()),
        }
    }

    fn model(&self, choice: &Choice, agent: &AgentEntry) -> Result<Model, ConfigError> {
        let find = |name: &String| {
            self.models.get(name).cloned().or_else(|| ModelEntry::shorthand(name, choice.base_url.as_deref()))
        };
        let name = choice.model.as_ref().unwrap_or(&agent.model);
        let mut entry = find(name).ok_or_else(|| {
            let unknown = ConfigError::UnknownModel { name: name.clone() };
            match (&choice.model, &choice.agent) {
                (Some(_), _) => unknown,
                (None, Some(agent)) => self.invalid(&["agents", agent, "model"], unknown),
                (None, None) => ConfigError::NoModel,
            }
        })?;
        entry.base_url = choice.base_url.clone().or(entry.base_url);
        let headers = entry
            .extra_headers
            .resolve()
            .map_err(|problem| self.invalid(&["models", name, "extra_headers"], problem))?;
        entry.resolve(headers).map_err(|error| match error {
            ConfigError::BadUrl { .. } if choice.base_url.is_none() => {
                self.invalid(&["models", name, "base_url"], error)
            }
            other => other,
        })
    }

    /// Refuses a rule for an unknown tool, because a misspelt name would leave the real tool allowed.
    fn check_rules(&self, name: &str, agent: &AgentEntry) -> Result<(), ConfigError> {
        let is_from_a_server = |tool: &str| tool.contains("__") || self.mcp.servers.contains_key(tool);
        let is_tool = |tool: &str| {
            ToolName::deserialize(serde_json::json!(tool)).is_ok()
                || tool == "skill"
                || is_from_a_server(tool)
        };
        match agent.rules.keys().find(|tool| !is_tool(tool)) {
            Some(tool) => Err(self.invalid(&["agents", name, "rules", tool], "there is no such tool")),
            None => Ok(()),
        }
    }
}
