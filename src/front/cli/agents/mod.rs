//! Putting raw's MCP server and its end-of-turn hook into other agents' configs, and taking them out.

pub(super) mod change;
pub(super) mod hook;
pub(super) mod launch;
pub(super) mod server;
mod settings;

use std::path::PathBuf;

use clap::ValueEnum;

use crate::config::{self, ConfigError};
use crate::sys::programs;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Agent {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Opencode,
    #[value(alias = "gemini-cli")]
    Gemini,
    Pi,
    #[value(alias = "qwen-code")]
    Qwen,
    Cursor,
}

impl Agent {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether the agent has been used here, or its program is on the PATH.
    pub(super) fn is_present(self) -> bool {
        let program = match self {
            Self::ClaudeCode => "claude".to_owned(),
            Self::Cursor => "cursor-agent".to_owned(),
            _ => self.name(),
        };
        self.folder().is_ok_and(|folder| folder.is_dir()) || programs::find(&program).is_some()
    }

    /// The folder of the agent's user-wide config.
    fn folder(self) -> Result<PathBuf, ConfigError> {
        Ok(match self {
            Self::ClaudeCode => config::base_folder("CLAUDE_CONFIG_DIR", ".claude")?,
            Self::Codex => config::base_folder("CODEX_HOME", ".codex")?,
            Self::Opencode => config::base_folder("XDG_CONFIG_HOME", ".config")?.join("opencode"),
            Self::Gemini => config::base_folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
            Self::Pi => config::base_folder("PI_CODING_AGENT_DIR", ".pi/agent")?,
            Self::Qwen => config::base_folder("QWEN_HOME", ".qwen")?,
            Self::Cursor => config::base_folder("HOME", "")?.join(".cursor"),
        })
    }
}
