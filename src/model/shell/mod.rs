//! What a call to a shell does, as far as its command line says. Nothing is ever run.

mod edits;
mod printing;
mod runs;
mod sed;
pub(super) mod syntax;

use serde_json::Value;

pub(crate) use self::edits::{edits, effects};
pub(crate) use self::runs::{CommandLine, command_lines, exit_status, only_shows_text, without_filters};
use crate::sys::json;

pub(crate) const COMMAND_FIELDS: [&str; 3] = ["command", "cmd", "CommandLine"];
const FOLDER_FIELDS: [&str; 6] = ["workdir", "cwd", "Cwd", "directory", "dir_path", "working_dir"];

/// A command line that a call runs.
pub(crate) struct Script {
    pub(crate) text: String,
    /// The folder that it starts in. It is empty for the session's workspace.
    pub(super) folder: String,
}

pub(crate) fn is_shell(tool: &str) -> bool {
    let tool = tool.to_ascii_lowercase();
    ["bash", "shell", "exec", "terminal", "command"].iter().any(|word| tool.contains(word))
}

/// The shell command among a call's arguments. Codex gives one as the list `["bash", "-lc", SCRIPT]`.
pub(crate) fn command_in(fields: &Value) -> Option<String> {
    let command = COMMAND_FIELDS.iter().find_map(|name| fields.get(name))?;
    let Some(words) = command.as_array() else { return command.as_str().map(String::from) };
    Some(match words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
        [shell, "-c" | "-lc", script] if shell.ends_with("sh") => script.to_owned(),
        ref words => words.join(" "),
    })
}

/// The output in a result of a shell, which some agents wrap in a line of JSON.
pub(crate) fn output_in(result: &[u8]) -> String {
    let mut output = String::new();
    for line in String::from_utf8_lossy(result).lines() {
        match line.starts_with("{\"").then(|| json::parse(line.as_bytes())) {
            Some(Ok(Value::Object(fields))) => {
                output.extend(fields.values().filter_map(Value::as_str).flat_map(|text| [text, "\n"]))
            }
            _ => output.extend([line, "\n"]),
        }
    }
    output
}

/// The command lines in the arguments of a call to a shell.
pub(crate) fn scripts(arguments: &[u8]) -> Vec<Script> {
    let Ok(fields) = json::parse::<Value>(arguments) else {
        return scripts_in_javascript(&String::from_utf8_lossy(arguments));
    };
    let folder = FOLDER_FIELDS.iter().find_map(|name| fields[name].as_str()).unwrap_or_default().to_owned();
    // Cline gives several commands in one call.
    let listed = fields["commands"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let texts = command_in(&fields).into_iter().chain(listed.map(String::from));
    texts.map(|text| Script { text, folder: folder.clone() }).collect()
}

/// The commands of a call that do not apply a patch, each without its quotes and its input.
pub(crate) fn commands_beside_patches(arguments: &[u8]) -> Vec<String> {
    let scripts = scripts(arguments);
    let commands = scripts.iter().flat_map(|script| syntax::commands(&script.text));
    let others = commands.filter(|command| !matches!(command.program(), Some(("apply_patch", _))));
    let as_text = |command: syntax::Command| {
        let words = command.words.iter().map(|word| word.text.as_str());
        Vec::from_iter(words.chain(command.output.is_some().then_some(">"))).join(" ")
    };
    others.map(as_text).collect()
}

/// Codex's model may write a program that calls `exec_command({cmd: "…", workdir: "…"})`.
fn scripts_in_javascript(program: &str) -> Vec<Script> {
    let field = |call: &str, name: &str| {
        call.match_indices(name).find_map(|(start, _)| {
            let value = call[start + name.len()..].trim_start_matches('"').trim_start().strip_prefix(':')?;
            serde_json::Deserializer::from_str(value).into_iter::<String>().next()?.ok()
        })
    };
    let script =
        |call| Some(Script { text: field(call, "cmd")?, folder: field(call, "workdir").unwrap_or_default() });
    program.split("exec_command(").skip(1).filter_map(script).collect()
}
