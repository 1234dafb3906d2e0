//! How each agent is made to run `raw end-of-turn`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Agent;
use super::change::{Change, Place};
use super::launch::{self, Launch};
use super::settings::{self, Settings};
use crate::front::problem::Problem;

const COMMAND: &str = "end-of-turn";
/// Keeps the hook silent and successful even after raw has been uninstalled.
const SHELL_ENDING: &str = ">/dev/null 2>&1 || true";
/// What stands in the plugins' source for the words of the command.
const PLUGIN_COMMAND: &str = r#"["raw", "end-of-turn"]"#;

/// The changes that add raw's hook, or remove it if `launch` is `None`.
pub(in crate::front::cli) fn plan(agent: Agent, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let folder = agent.folder()?;
    match agent {
        Agent::ClaudeCode | Agent::Gemini | Agent::Qwen => {
            let path = folder.join("settings.json");
            events(agent).iter().map(|event| on_event(&path, event, launch.map(group))).collect()
        }
        Agent::Codex => for_codex(&folder, launch),
        Agent::Cursor => for_cursor(folder.join("hooks.json"), launch),
        Agent::Pi => {
            Ok(vec![plugin(folder.join("extensions/raw.js"), include_str!("plugins/pi.js"), launch)?])
        }
        Agent::Opencode => {
            Ok(vec![plugin(folder.join("plugins/raw.js"), include_str!("plugins/opencode.js"), launch)?])
        }
    }
}

/// What the user has left to do after `change`.
pub(in crate::front::cli) fn next_step(agent: Agent, change: &Change) -> Option<&'static str> {
    let needs_approval = agent == Agent::Codex && matches!(change.place, Place::Element(_));
    (needs_approval && change.after.is_some())
        .then_some("Codex runs the hook only after you approve it there with /hooks.")
}

/// Whether the agent deletes old transcripts, and no hook has raw import them first.
pub(in crate::front::cli) fn can_lose_history(agent: Agent) -> Result<bool, Problem> {
    const DAYS_THAT_MEAN_NEVER: u64 = 3650;
    let (Agent::ClaudeCode | Agent::Gemini, Some(folder)) =
        (agent, agent.folder().ok().filter(|folder| folder.is_dir()))
    else {
        return Ok(false);
    };
    let settings = Settings::read(&folder.join("settings.json"))?.whole();
    let keeps_history = settings["cleanupPeriodDays"].as_u64() >= Some(DAYS_THAT_MEAN_NEVER)
        || settings["general"]["sessionRetention"]["enabled"] == false;
    let runs_hooks = settings["disableAllHooks"] != true && settings["hooksConfig"]["enabled"] != false;
    let hooks = settings["hooks"][events(agent)[0]].as_array().into_iter().flatten();
    let has_hook = hooks.filter_map(program_of).any(|program| Path::new(&program).exists());
    Ok(!(keeps_history || runs_hooks && has_hook))
}

/// The end of a turn, and the end of the session. A turn's last record may be written only after the first.
fn events(agent: Agent) -> [&'static str; 2] {
    [if agent == Agent::Gemini { "AfterAgent" } else { "Stop" }, "SessionEnd"]
}

fn words(launch: &Launch) -> [&str; 6] {
    [&launch.program, COMMAND, "--state-home", &launch.state_home, "--config-home", &launch.config_home]
}

fn shell_command(launch: &Launch) -> String {
    // Quoting fails only for a NUL, which no path holds.
    format!("{} {SHELL_ENDING}", shlex::try_join(words(launch)).unwrap_or_default())
}

fn group(launch: &Launch) -> Value {
    json!({ "hooks": [{ "type": "command", "command": shell_command(launch) }] })
}

/// The program of an entry that runs raw's hook and nothing else.
fn program_of(entry: &Value) -> Option<String> {
    let hook = match entry["hooks"].as_array().map(Vec::as_slice) {
        Some([only]) => only,
        _ => entry,
    };
    match shlex::split(hook["command"].as_str()?)?.as_slice() {
        [program, command, ..] if launch::is_raw(program) && command == COMMAND => Some(program.clone()),
        _ => None,
    }
}

fn on_event(path: &Path, event: &'static str, after: Option<Value>) -> Result<Change, Problem> {
    let keys = vec!["hooks", event];
    let before = Settings::read(path)?.elements(&keys)?.into_iter().find(|entry| program_of(entry).is_some());
    Ok(Change { path: path.to_owned(), place: Place::Element(keys), before, after })
}

/// Codex runs its `notify` program unasked, but has room for only one. Its hooks need the user's approval.
fn for_codex(folder: &Path, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let path = folder.join("config.toml");
    let keys = vec!["notify"];
    let before = Settings::read(&path)?.value(&keys)?;
    let is_ours = |words: &Value| words[0].as_str().is_some_and(launch::is_raw) && words[1] == COMMAND;
    let hooks = folder.join("hooks.json");
    if !before.as_ref().is_none_or(is_ours) {
        return Ok(vec![on_event(&hooks, "Stop", launch.map(group))?]);
    }
    let after = launch.map(|launch| json!(words(launch)));
    Ok(vec![Change { path, place: Place::Value(keys), before, after }, on_event(&hooks, "Stop", None)?])
}

fn for_cursor(path: PathBuf, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let hook = on_event(&path, "stop", launch.map(|launch| json!({ "command": shell_command(launch) })))?;
    let keys = vec!["version"];
    let before = Settings::read(&path)?.value(&keys)?;
    let after = before.clone().or(launch.map(|_| json!(1)));
    Ok(vec![Change { path, place: Place::Value(keys), before, after }, hook])
}

/// A plugin counts as raw's if it starts with the same line as `source`.
fn plugin(path: PathBuf, source: &str, launch: Option<&Launch>) -> Result<Change, Problem> {
    let before = Some(settings::text_of(&path)?).filter(|text| !text.is_empty());
    if before.as_ref().is_some_and(|text| text.lines().next() != source.lines().next()) {
        return Err(Problem::runtime(format!("{} is another plugin that is named raw", path.display()))
            .hint("rename or remove it; nothing was changed"));
    }
    let after = launch.map(|launch| source.replace(PLUGIN_COMMAND, &json!(words(launch)).to_string()));
    Ok(Change { path, place: Place::File, before: before.map(Value::from), after: after.map(Value::from) })
}
