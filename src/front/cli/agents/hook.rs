//! How each agent is made to run `raw end-of-turn`, and `raw start-of-session` if that is wanted.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Agent;
use super::change::{Change, Place};
use super::launch::{self, Launch};
use super::settings::{self, Settings};
use crate::front::problem::Problem;
use crate::sys::paths;
use crate::sys::quoting::{self, Dialect};

/// One of raw's hooks.
#[derive(Clone, Copy)]
enum Hook {
    EndOfTurn,
    StartOfSession(Agent),
}

/// The changes that add raw's hooks, or remove them if `launch` is `None`. With no `brief`, the hook that gives one
/// stays as it is.
pub(in crate::front::cli) fn plan(
    agent: Agent,
    launch: Option<&Launch>,
    brief: Option<bool>,
) -> Result<Vec<Change>, Problem> {
    let folder = agent.folder()?;
    let mut changes = end_of_turn(agent, &folder, launch)?;
    let mut start = start_of_session(agent, &folder, launch)?;
    if !brief.unwrap_or(start.before.is_some()) {
        start.after = None;
    }
    changes.push(start);
    Ok(changes)
}

fn end_of_turn(agent: Agent, folder: &Path, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let hook = Hook::EndOfTurn;
    match agent {
        Agent::ClaudeCode | Agent::Gemini | Agent::Qwen => {
            let path = folder.join("settings.json");
            events(agent)
                .iter()
                .map(|event| hook.on_event(&path, event, launch.map(|it| hook.group(agent, it))))
                .collect()
        }
        Agent::Codex => for_codex(folder, launch),
        Agent::Cursor => for_cursor(folder.join("hooks.json"), launch),
        Agent::Pi => {
            Ok(vec![hook.plugin(folder.join("extensions/raw.js"), include_str!("plugins/pi.js"), launch)?])
        }
        Agent::Opencode => Ok(vec![hook.plugin(
            folder.join("plugins/raw.js"),
            include_str!("plugins/opencode.js"),
            launch,
        )?]),
    }
}

fn start_of_session(agent: Agent, folder: &Path, launch: Option<&Launch>) -> Result<Change, Problem> {
    let hook = Hook::StartOfSession(agent);
    let group = launch.map(|launch| hook.group(agent, launch));
    match agent {
        Agent::ClaudeCode | Agent::Gemini | Agent::Qwen => {
            hook.on_event(&folder.join("settings.json"), "SessionStart", group)
        }
        Agent::Codex => hook.on_event(&folder.join("hooks.json"), "SessionStart", group),
        Agent::Cursor => {
            hook.on_event(&folder.join("hooks.json"), "sessionStart", launch.map(|it| hook.cursor_entry(it)))
        }
        Agent::Pi => {
            hook.plugin(folder.join("extensions/raw-brief.js"), include_str!("plugins/pi-brief.js"), launch)
        }
        Agent::Opencode => hook.plugin(
            folder.join("plugins/raw-brief.js"),
            include_str!("plugins/opencode-brief.js"),
            launch,
        ),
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
    let has_hook = hooks
        .filter_map(|entry| Hook::EndOfTurn.program_of(entry))
        .any(|program| Path::new(&program).exists());
    Ok(!(keeps_history || runs_hooks && has_hook))
}

/// The end of a turn, and the end of the session. A turn's last record may be written only after the first.
fn events(agent: Agent) -> [&'static str; 2] {
    [if agent == Agent::Gemini { "AfterAgent" } else { "Stop" }, "SessionEnd"]
}

/// Codex runs its `notify` program unasked, but has room for only one. Its hooks need the user's approval.
fn for_codex(folder: &Path, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let hook = Hook::EndOfTurn;
    let path = folder.join("config.toml");
    let keys = vec!["notify"];
    let before = Settings::read(&path)?.value(&keys)?;
    let is_ours = |words: &Value| words[0].as_str().is_some_and(launch::is_raw) && words[1] == hook.command();
    let hooks = folder.join("hooks.json");
    if !before.as_ref().is_none_or(is_ours) {
        return Ok(vec![hook.on_event(
            &hooks,
            "Stop",
            launch.map(|launch| hook.group(Agent::Codex, launch)),
        )?]);
    }
    let after = launch.map(|launch| json!(hook.words(launch)));
    Ok(vec![Change { path, place: Place::Value(keys), before, after }, hook.on_event(&hooks, "Stop", None)?])
}

fn for_cursor(path: PathBuf, launch: Option<&Launch>) -> Result<Vec<Change>, Problem> {
    let hook =
        Hook::EndOfTurn.on_event(&path, "stop", launch.map(|launch| Hook::EndOfTurn.cursor_entry(launch)))?;
    let keys = vec!["version"];
    let before = Settings::read(&path)?.value(&keys)?;
    let after = before.clone().or(launch.map(|_| json!(1)));
    Ok(vec![Change { path, place: Place::Value(keys), before, after }, hook])
}

impl Hook {
    fn command(self) -> &'static str {
        match self {
            Self::EndOfTurn => "end-of-turn",
            Self::StartOfSession(_) => "start-of-session",
        }
    }

    fn words(self, launch: &Launch) -> Vec<String> {
        let Launch { program, state_home, config_home } = launch;
        let mut words = Vec::from(
            [program, self.command(), "--state-home", state_home, "--config-home", config_home]
                .map(String::from),
        );
        if let Self::StartOfSession(agent) = self {
            words.push(agent.name());
        }
        words
    }

    /// The hook as a shell line. Its ending keeps it quiet and successful after raw has been uninstalled.
    ///
    /// On Windows an agent's shell depends on what is installed. A line with no ending and no backslash suits them all,
    /// unless a path needs quotes.
    fn shell_command(self, agent: Agent, launch: &Launch) -> String {
        let words = self.words(launch);
        if !quoting::IS_ALWAYS_POSIX {
            let dialect = match agent {
                Agent::Gemini | Agent::Cursor => Dialect::PowerShell,
                Agent::Codex | Agent::Qwen => Dialect::Cmd,
                Agent::ClaudeCode | Agent::Pi | Agent::Opencode => Dialect::Posix,
            };
            return dialect
                .line(&Vec::from_iter(words.iter().map(|word| paths::with_slashes(word.as_ref()))));
        }
        let silenced = match self {
            Self::EndOfTurn => ">/dev/null 2>&1",
            Self::StartOfSession(_) => "2>/dev/null",
        };
        format!("{} {silenced} || true", Dialect::Posix.line(&words))
    }

    fn group(self, agent: Agent, launch: &Launch) -> Value {
        json!({ "hooks": [{ "type": "command", "command": self.shell_command(agent, launch) }] })
    }

    /// An entry for Cursor, which puts no group around a hook.
    fn cursor_entry(self, launch: &Launch) -> Value {
        json!({ "command": self.shell_command(Agent::Cursor, launch) })
    }

    /// The program of an entry that runs this hook and nothing else.
    fn program_of(self, entry: &Value) -> Option<String> {
        let hook = match entry["hooks"].as_array().map(Vec::as_slice) {
            Some([only]) => only,
            _ => entry,
        };
        match shlex::split(hook["command"].as_str()?.trim_start_matches("& "))?.as_slice() {
            [program, command, ..] if launch::is_raw(program) && command == self.command() => {
                Some(program.clone())
            }
            _ => None,
        }
    }

    fn on_event(self, path: &Path, event: &'static str, after: Option<Value>) -> Result<Change, Problem> {
        let keys = vec!["hooks", event];
        let before =
            Settings::read(path)?.elements(&keys)?.into_iter().find(|entry| self.program_of(entry).is_some());
        Ok(Change { path: path.to_owned(), place: Place::Element(keys), before, after })
    }

    /// A plugin counts as raw's if it starts with the same line as `source`.
    fn plugin(self, path: PathBuf, source: &str, launch: Option<&Launch>) -> Result<Change, Problem> {
        let before = Some(settings::text_of(&path)?).filter(|text| !text.is_empty());
        if before.as_ref().is_some_and(|text| text.lines().next() != source.lines().next()) {
            return Err(Problem::runtime(format!("{} is another plugin that is named raw", path.display()))
                .hint("rename or remove it; nothing was changed"));
        }
        let placeholder = format!(r#"["raw", "{}"]"#, self.command());
        let after = launch.map(|launch| source.replace(&placeholder, &json!(self.words(launch)).to_string()));
        Ok(Change {
            path,
            place: Place::File,
            before: before.map(Value::from),
            after: after.map(Value::from),
        })
    }
}
