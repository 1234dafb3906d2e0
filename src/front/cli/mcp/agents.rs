//! Where each agent keeps its MCP servers, and how it describes one.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::ServedScope;
use crate::config::{self, ConfigError};
use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::store::Store;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Agent {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Opencode,
    #[value(alias = "gemini-cli")]
    Gemini,
}

/// How to start this program on this store, from any folder and with any environment.
pub(super) struct Launch {
    program: String,
    state: String,
    config: String,
    /// `None` keeps the scope of an earlier registration.
    scope: Option<ServedScope>,
}

impl Launch {
    pub(super) fn of_this_program(scope: Option<ServedScope>) -> Result<Self, Problem> {
        let text = |path: Option<&Path>| {
            let path = path.unwrap_or(Path::new("/"));
            let whole = std::path::absolute(path).on("find", path)?.into_os_string().into_string();
            whole.map_err(|_| {
                Problem::runtime(format!("{} is not UTF-8, so no config can name it", path.display()))
            })
        };
        let program = std::env::current_exe().on("find", Path::new("this program"))?;
        // Prefer a link on the PATH: a package manager keeps it working after an upgrade moves the binary.
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut on_path = std::env::split_paths(&folders).map(|folder| folder.join("raw"));
        let link = on_path
            .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == program));
        Ok(Self {
            program: text(Some(&link.unwrap_or(program)))?,
            state: text(Store::default_folder()?.parent())?,
            config: text(config::global_path()?.ancestors().nth(2))?,
            scope,
        })
    }
}

impl Agent {
    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(super) fn config_path(self) -> Result<PathBuf, ConfigError> {
        Ok(match self {
            Self::ClaudeCode => config::base_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            Self::Codex => config::base_folder("CODEX_HOME", ".codex")?.join("config.toml"),
            Self::Gemini => config::base_folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            Self::Opencode => {
                let plain = config::base_folder("XDG_CONFIG_HOME", ".config")?.join("opencode/opencode.json");
                let commented = plain.with_extension("jsonc");
                if commented.exists() && !plain.exists() { commented } else { plain }
            }
        })
    }

    pub(super) fn table_of_servers(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Gemini => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::Opencode => "mcp",
        }
    }

    /// The server entry for this agent's config. Fields that the user added to an `earlier` entry are kept.
    pub(super) fn entry(
        self,
        Launch { program, state, config, scope }: &Launch,
        earlier: Option<Value>,
    ) -> Value {
        let variables = json!({ "XDG_STATE_HOME": state, "XDG_CONFIG_HOME": config });
        let mut entry = earlier.unwrap_or_else(|| match self {
            Self::ClaudeCode => json!({ "type": "stdio", "command": "", "args": ["mcp"] }),
            Self::Codex | Self::Gemini => json!({ "command": "", "args": ["mcp"] }),
            Self::Opencode => json!({ "type": "local", "command": ["", "mcp"] }),
        });
        match &mut entry["command"] {
            Value::Array(words) => words[0] = json!(program),
            command => *command = json!(program),
        }
        let words = if entry["command"].is_array() { "command" } else { "args" };
        if let (Some(scope), Value::Array(words)) = (scope, &mut entry[words]) {
            set_scope(words, *scope);
        }
        let environment = if self == Self::Opencode { "environment" } else { "env" };
        json_patch::merge(&mut entry[environment], &variables);
        entry
    }
}

fn set_scope(words: &mut Vec<Value>, scope: ServedScope) {
    if let Some(option) = words.iter().position(|word| word == "--scope") {
        words.drain(option..words.len().min(option + 2));
    }
    words.retain(|word| !word.as_str().is_some_and(|word| word.starts_with("--scope=")));
    if scope == ServedScope::All {
        words.extend([json!("--scope"), json!("all")]);
    }
}

/// Whether the server entry runs `raw mcp`, from any installation of raw.
pub(super) fn is_ours(entry: &Value) -> bool {
    let (program, argument) = match &entry["command"] {
        words @ Value::Array(_) => (&words[0], &words[1]),
        program => (program, &entry["args"][0]),
    };
    *argument == "mcp"
        && program
            .as_str()
            .and_then(|program| Path::new(program).file_name()?.to_str())
            .is_some_and(|name| name.starts_with("raw"))
}
