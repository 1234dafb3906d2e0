//! Where each agent keeps its MCP servers, and how it describes one.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Agent;
use super::change::{Change, Place};
use super::launch::{self, Launch};
use super::settings::Settings;
use crate::config::{self, ConfigError};
use crate::front::problem::Problem;
use crate::store::Scope;

/// The change that adds raw's server, or removes it if `launch` is `None`. With no `scope`, an earlier one is kept.
pub(in crate::front::cli) fn plan(
    agent: Agent,
    launch: Option<&Launch>,
    scope: Option<Scope>,
) -> Result<Change, Problem> {
    let path = config_path(agent)?;
    let keys = vec![table_of_servers(agent), "raw"];
    let before = Settings::read(&path)?.value(&keys)?;
    if before.as_ref().is_some_and(|entry| !is_ours(entry)) {
        return Err(Problem::runtime(format!("{} has another server that is named raw", path.display()))
            .hint("rename or remove it there; nothing was changed"));
    }
    let after = launch.map(|launch| entry(agent, launch, scope, before.clone()));
    Ok(Change { path, place: Place::Value(keys), before, after })
}

fn config_path(agent: Agent) -> Result<PathBuf, ConfigError> {
    let folder = agent.folder()?;
    Ok(match agent {
        // Claude Code still prefers the file of its early versions, where there is one.
        Agent::ClaudeCode if folder.join(".config.json").exists() => folder.join(".config.json"),
        Agent::ClaudeCode => config::base_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
        Agent::Codex => folder.join("config.toml"),
        Agent::Gemini | Agent::Qwen => folder.join("settings.json"),
        Agent::Pi | Agent::Cursor => folder.join("mcp.json"),
        Agent::Opencode => {
            let plain = folder.join("opencode.json");
            let commented = plain.with_extension("jsonc");
            if commented.exists() && !plain.exists() { commented } else { plain }
        }
    })
}

fn table_of_servers(agent: Agent) -> &'static str {
    match agent {
        Agent::Codex => "mcp_servers",
        Agent::Opencode => "mcp",
        _ => "mcpServers",
    }
}

/// The server entry for this agent's config. Fields that the user added to an `earlier` entry are kept.
fn entry(agent: Agent, launch: &Launch, scope: Option<Scope>, earlier: Option<Value>) -> Value {
    let mut entry = earlier.unwrap_or_else(|| match agent {
        Agent::ClaudeCode => json!({ "type": "stdio", "command": "", "args": ["mcp"] }),
        Agent::Opencode => json!({ "type": "local", "command": ["", "mcp"] }),
        _ => json!({ "command": "", "args": ["mcp"] }),
    });
    match &mut entry["command"] {
        Value::Array(words) => words[0] = json!(launch.program),
        command => *command = json!(launch.program),
    }
    let words = if entry["command"].is_array() { "command" } else { "args" };
    if let (Some(scope), Value::Array(words)) = (scope, &mut entry[words]) {
        set_scope(words, scope);
    }
    let environment = if agent == Agent::Opencode { "environment" } else { "env" };
    let variables = json!({ "XDG_STATE_HOME": launch.state_home, "XDG_CONFIG_HOME": launch.config_home });
    json_patch::merge(&mut entry[environment], &variables);
    entry
}

fn set_scope(words: &mut Vec<Value>, scope: Scope) {
    if let Some(option) = words.iter().position(|word| word == "--scope") {
        words.drain(option..words.len().min(option + 2));
    }
    words.retain(|word| {
        !word.as_str().is_some_and(|word| word.starts_with("--scope=") || matches!(word, "--all" | "--repo"))
    });
    if scope == Scope::All {
        words.extend([json!("--scope"), json!("all")]);
    }
}

/// Whether the server entry runs `raw mcp`.
fn is_ours(entry: &Value) -> bool {
    let (program, argument) = match &entry["command"] {
        words @ Value::Array(_) => (&words[0], &words[1]),
        program => (program, &entry["args"][0]),
    };
    *argument == "mcp" && program.as_str().is_some_and(launch::is_raw)
}
