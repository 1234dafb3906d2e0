//! A shell command as a person would run it again, and how it ended.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::{COMMAND_FIELDS, Script, is_shell, scripts, syntax};
use crate::model::message::{Message, Role};
use crate::model::notice::Notice;
use crate::sys::paths;

/// What agents write before an exit status, in lower case.
const STATUS_LABELS: [&str; 3] = ["exit code", "exit status", "exited with code"];
/// How agents say that a command had not ended when they answered.
const STILL_RUNNING: [&str; 2] = ["Command running in background", "Process running with session ID"];
/// How many lines at either end of an output may be the agent's own.
const AGENT_LINES: usize = 8;
/// The programs that only shorten or copy the output of the command before them.
const FILTERS: [&str; 7] = ["tail", "head", "grep", "rg", "tee", "cat", "wc"];
/// The other programs, and the commands of Git, whose output is some file's text.
const VIEWERS: [&str; 5] = ["sed", "awk", "jq", "echo", "gh"];
const GIT_VIEWERS: [&str; 4] = ["diff", "show", "log", "grep"];

#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct CommandLine {
    pub(crate) command: String,
    /// The folder that it started in.
    pub(crate) folder: String,
}

/// The commands in a call to a shell, or in the notice of one that a person typed. `text` is the message's content.
pub(crate) fn command_lines(message: &Message, text: &str, workspace: &Path) -> Vec<CommandLine> {
    let scripts = match message.tool() {
        Some(tool) if is_shell(tool) && tool != "SlashCommand" => scripts(text.as_bytes()),
        None if message.role == Role::Notice && Notice::of(text) == Notice::Shell => {
            // Most agents put the output below the command, with nothing between them.
            let line = text[1..].lines().next().unwrap_or_default();
            vec![Script { text: line.to_owned(), folder: String::new() }]
        }
        _ => Vec::new(),
    };
    let line = |script: Script| {
        let command = quoted_words(text).unwrap_or(script.text).trim().to_owned();
        let folder = match script.folder.as_str() {
            "" => workspace.to_owned(),
            folder => {
                paths::with_own_separators(path_clean::clean(paths::joined(workspace, folder.as_ref())))
            }
        };
        // Codex takes `apply_patch` for itself, and no shell has it.
        let is_for_a_shell = !command.is_empty() && !command.starts_with("apply_patch");
        is_for_a_shell.then(|| CommandLine { command, folder: folder.display().to_string() })
    };
    scripts.into_iter().filter_map(line).collect()
}

/// The command with its words quoted, if the arguments give it as a list of words that no shell has read.
fn quoted_words(arguments: &str) -> Option<String> {
    let fields: Value = serde_json::from_str(arguments).ok()?;
    let words = COMMAND_FIELDS.iter().find_map(|name| fields.get(name))?.as_array()?;
    match words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
        [shell, "-c" | "-lc", _] if shell.ends_with("sh") => None,
        ref words => shlex::try_join(words.iter().copied()).ok(),
    }
}

/// The exit status that a `result` reports, if any. `start` and `end` are the two ends of its text.
pub(crate) fn exit_status(result: &Message, start: &str, end: &str) -> Option<i64> {
    if let Some(status) = result.note.iter().flat_map(|note| note.split([',', ';'])).find_map(status_in) {
        return Some(status);
    }
    let header = || start.lines().take(AGENT_LINES).take_while(|line| *line != "Output:");
    if result.role == Role::ToolResult {
        let is_running = header().any(|line| STILL_RUNNING.iter().any(|words| line.starts_with(words)));
        return (!is_running).then_some(0);
    }
    // A command may print such a line itself, so only the places where agents put theirs are read.
    let has_header = start.lines().take(AGENT_LINES).any(|line| line == "Output:");
    let first_lines = header().take(if has_header { AGENT_LINES } else { 1 });
    let last_lines = end.lines().rev().take(AGENT_LINES);
    first_lines.chain(last_lines).filter_map(status_in).find(|&status| status != 0)
}

/// The status at the end of a line such as `Exit code: 1` or `<shell completed with exit code 1>`.
fn status_in(line: &str) -> Option<i64> {
    let line = line.to_ascii_lowercase();
    let (_, rest) = STATUS_LABELS.iter().find_map(|label| line.rsplit_once(label))?;
    rest.trim_matches([':', ' ', '.', ']', '>']).parse().ok()
}

/// `command` without the `2>&1` and `| tail` with which agents vary how much of its output they see.
pub(crate) fn without_filters(mut command: &str) -> String {
    let is_filter = |stage: &str| {
        let program = stage.split_whitespace().next().unwrap_or_default();
        FILTERS.contains(&program) && !stage.contains("&&") && !stage.contains([';', '\n'])
    };
    while let Some((before, _)) = command.rsplit_once(" | ").filter(|(_, stage)| is_filter(stage)) {
        command = before;
    }
    Vec::from_iter(command.split_whitespace().filter(|word| *word != "2>&1")).join(" ")
}

/// Whether each step of `command` only shows text, so that an error in its output is a quotation and not its own.
pub(crate) fn only_shows_text(command: &str) -> bool {
    syntax::commands(command).iter().all(|step| match step.program() {
        Some(("git", [verb, ..])) => GIT_VIEWERS.contains(&verb.text.as_str()),
        Some((program, _)) => program == "cd" || FILTERS.contains(&program) || VIEWERS.contains(&program),
        None => true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::message::Call;

    fn lines(tool: &str, arguments: &str) -> Vec<String> {
        let call = Message::tool_call(Call::new("1", tool), arguments);
        let lines = command_lines(&call, arguments, "/shop".as_ref());
        lines.into_iter().map(|line| format!("{}: {}", line.folder, line.command)).collect()
    }

    #[test]
    fn each_form_of_a_call_gives_lines_that_a_shell_would_read_the_same_way() {
        for (tool, arguments, expected) in [
            ("Bash", r#"{"command":"ls -l"}"#, &["/shop: ls -l"][..]),
            ("shell", r#"{"command":["bash","-lc","a | b"],"workdir":"web"}"#, &["/shop/web: a | b"]),
            ("shell", r#"{"command":["rg","two words"]}"#, &["/shop: rg 'two words'"]),
            ("run_commands", r#"{"commands":["a","b"]}"#, &["/shop: a", "/shop: b"]),
            ("exec", r#"await exec_command({cmd: "make", workdir: "/x"})"#, &["/x: make"]),
            ("shell", r#"{"command":["apply_patch","*** Begin Patch"]}"#, &[]),
            ("SlashCommand", r#"{"command":"/review"}"#, &[]),
            ("editor", r#"{"command":"view"}"#, &[]),
        ] {
            assert_eq!(lines(tool, arguments), expected, "{arguments}");
        }
    }

    #[test]
    fn a_status_is_read_only_where_an_agent_puts_it() {
        for (role, text, status) in [
            (Role::ToolError, "Exit code 2\nmake: Exit code 7", Some(2)),
            (Role::ToolError, "Wall time: 1s\nProcess exited with code 3\nOutput:\nExit code 9", Some(3)),
            (Role::ToolError, "boom\n\nCommand exited with code 4", Some(4)),
            (Role::ToolError, "<shellId: 1 completed with exit code 6>", Some(6)),
            (Role::ToolError, "The user refused it.", None),
            (Role::ToolResult, "Exit code 5", Some(0)),
            (Role::ToolResult, "Command running in background with ID: b1", None),
        ] {
            assert_eq!(exit_status(&Message::new(role, text), text, text), status, "{text}");
        }
    }

    #[test]
    fn only_what_trims_the_output_is_left_out_of_a_command() {
        for (command, plain) in [
            ("go test ./... 2>&1 | grep FAIL | tail -5", "go test ./..."),
            ("cat in | sort", "cat in | sort"),
            ("make | tail && deploy", "make | tail && deploy"),
        ] {
            assert_eq!(without_filters(command), plain);
        }
    }

    #[test]
    fn a_command_only_shows_text_if_each_of_its_steps_does() {
        for command in ["cd a && git diff | head", "cat a; sed -n 1p b"] {
            assert!(only_shows_text(command), "{command}");
        }
        for command in ["cd a; npm test 2>&1 | tail", "cd a\nmake", "cat in | python x.py | tail", "git push"]
        {
            assert!(!only_shows_text(command), "{command}");
        }
    }
}
