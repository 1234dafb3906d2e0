//! Refusing a task that is more likely a command, before a model is paid to read it.

use std::io::{self, IsTerminal};

use clap::CommandFactory;

use crate::front::problem::{Problem, quoted};
use crate::model::id::IdPrefix;

/// A script could run these words as a task before they were commands, and still can.
const NEWER_COMMANDS: [&str; 9] =
    ["blame", "doctor", "files", "handoff", "outline", "secrets", "sources", "sql", "sync"];
/// A search of more words than this, or with one of those, reads as a sentence.
const MAX_SEARCH_WORDS: usize = 4;
const SENTENCE_WORDS: [&str; 16] = [
    "a", "all", "an", "and", "every", "for", "in", "my", "of", "our", "the", "these", "this", "through",
    "to", "whether",
];

/// A task that follows `--` is never refused.
pub(super) fn refuse(task: &[String]) -> Result<(), Problem> {
    if task.is_empty() || std::env::args_os().any(|argument| argument == "--") {
        return Ok(());
    }
    let (root, is_typed) = (super::Cli::command(), io::stdin().is_terminal() && io::stdout().is_terminal());
    let names = |command: &clap::Command| {
        let names = command.get_subcommands().map(clap::Command::get_name);
        Vec::from_iter(names.filter(|name| is_typed || !NEWER_COMMANDS.contains(name)).map(String::from))
    };
    let of_sessions = root.find_subcommand("sessions").map(names).unwrap_or_default();

    let words = Vec::from_iter(task.iter().flat_map(|argument| argument.split_whitespace()));
    let as_command = || match task {
        [_] => format!("sessions {}", words.join(" ")),
        _ => format!("sessions {}", Vec::from_iter(task.iter().map(|argument| quoted(argument))).join(" ")),
    };
    let meant = misspelt(task, &names(&root), &of_sessions).or_else(|| {
        (is_typed && (matches!(task, [first, _] if first == "search") || reads_like_a_command(&words)))
            .then(as_command)
    });
    match meant {
        None => Ok(()),
        Some(command) => {
            Err(Problem::usage(format!("{:?} is not a command", words.first().copied().unwrap_or_default()))
                .hint(format!(
                    "did you mean `raw {command}`? To run it as a task: raw -- {}",
                    task.join(" ")
                )))
        }
    }
}

/// The command for one word that is nearly one, or for such a word before a command of `sessions`.
fn misspelt(task: &[String], commands: &[String], of_sessions: &[String]) -> Option<String> {
    let word = match task {
        [word] => word,
        [word, next, ..] if of_sessions.contains(next) => word,
        _ => return None,
    };
    let is_close =
        |name: &&String| strsim::damerau_levenshtein(word, name) <= if name.len() > 6 { 2 } else { 1 };
    commands
        .iter()
        .find(is_close)
        .cloned()
        .or_else(|| of_sessions.contains(word).then(|| format!("sessions {word}")))
}

fn reads_like_a_command(words: &[&str]) -> bool {
    // Many short words are hexadecimal, but few have a digit.
    let is_id = |word: &str| {
        word == "last"
            || word.parse::<IdPrefix>().is_ok()
                && (word.len() >= 8 || word.contains(char::is_numeric) && word.len() >= 4)
    };
    let is_path = |word: &str| word.contains(['/', '.', ':']) || std::path::Path::new(word).exists();
    match *words {
        ["search", ref sought @ ..] => {
            sought.len() <= MAX_SEARCH_WORDS
                && !sought.iter().any(|word| SENTENCE_WORDS.contains(&word.to_lowercase().as_str()))
        }
        ["rename", id, ..] => is_id(id) && (id != "last" || words.len() <= 4),
        ["read" | "cat", id, anchor] => is_id(id) && anchor.parse::<crate::Anchor>().is_ok(),
        ["export", id, path] if is_path(path) => is_id(id),
        ["checkout", id, node] => is_id(id) && node.parse::<crate::NodeId>().is_ok(),
        [
            "show" | "tree" | "fork" | "export" | "outline" | "files" | "pin" | "unpin" | "delete" | "rm",
            ref ids @ ..,
        ] => !ids.is_empty() && ids.iter().all(|id| is_id(id)),
        ["import", agent] if agent == "claude" || crate::import::is_source(agent) => true,
        ["usage", "today" | "yesterday"] => true,
        ["blame" | "import" | "backup", path] => is_path(path),
        ["sql", first, ..] => ["select", "with"].iter().any(|start| first.eq_ignore_ascii_case(start)),
        ["list", "sessions"] => true,
        _ => false,
    }
}
