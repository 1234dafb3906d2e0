//! Refusing a task that is probably a mistyped command, so that no model is paid to read it.

use clap::CommandFactory;

use crate::front::problem::{Problem, quoted};
use crate::model::id::IdPrefix;

/// Fails with a hint if `task` looks like a command, in a script as on a terminal. A task in quotes, or one
/// that follows `--`, is never refused.
pub(super) fn refuse(task: &[String]) -> Result<(), Problem> {
    let is_quoted = matches!(task, [only] if only.trim().contains(char::is_whitespace));
    if task.is_empty() || is_quoted || std::env::args_os().any(|argument| argument == "--") {
        return Ok(());
    }
    let root = super::Cli::command();
    let names = |command: &clap::Command| {
        Vec::from_iter(command.get_subcommands().map(|sub| sub.get_name().to_owned()))
    };
    let of_sessions = root.find_subcommand("sessions").map(names).unwrap_or_default();

    let words = Vec::from_iter(task.iter().map(String::as_str));
    let as_command = |name: &str| {
        let arguments = task[1..].iter().map(|argument| quoted(argument));
        format!("sessions {name} {}", Vec::from_iter(arguments).join(" "))
    };
    let meant = misspelt(task, &names(&root), &of_sessions)
        .or_else(|| reads_like_a_command(&words).then(|| as_command(words[0])))
        .or_else(|| misspelt_shortcut(&words).map(as_command));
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

/// The command that `task` misspells. Only a lone word is checked, or a word before a command of `sessions`.
fn misspelt(task: &[String], commands: &[String], of_sessions: &[String]) -> Option<String> {
    let word = match task {
        [word] => word,
        [word, next, ..] if of_sessions.contains(next) => word,
        _ => return None,
    };
    let is_close = |name: &&String| {
        let max_typos = if name.len() > 6 { 2 } else { 1 };
        strsim::damerau_levenshtein(word, name) <= max_typos
    };
    match commands.iter().find(is_close) {
        Some(command) => Some(command.clone()),
        None if task.len() == 1 && of_sessions.contains(word) => Some(format!("sessions {word}")),
        None => None,
    }
}

/// The shortcut, such as `search`, that the first word is one typo away from.
fn misspelt_shortcut(words: &[&str]) -> Option<&'static str> {
    let first = words.first()?.to_lowercase();
    // A longer sentence that starts with a capital, such as `Show me the tests`, is a task.
    if words.len() > 2 && super::SHORTCUTS.contains(&first.as_str()) {
        return None;
    }
    let is_meant = |name: &&str| {
        // A short name is one letter away from many words, such as `slow` and `shop`, so it must also have
        // the same letters.
        let has_its_letters = name.len() == first.len() && name.chars().all(|letter| first.contains(letter));
        strsim::damerau_levenshtein(&first, name) <= 1 && (name.len() > 5 || has_its_letters)
    };
    super::SHORTCUTS.into_iter().find(is_meant)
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
        // A shortcut is parsed as a task only when it follows a task's option, such as `--model`.
        [name, ..] if super::SHORTCUTS.contains(&name) => true,
        ["rename", id, ..] => is_id(id) && (id != "last" || words.len() <= 4),
        ["read" | "cat", id, anchor] => {
            is_id(id) && (anchor.parse::<crate::Anchor>().is_ok() || anchor.parse::<u32>().is_ok())
        }
        ["export", id, format] if is_path(format) || ["html", "md", "markdown", "json"].contains(&format) => {
            is_id(id)
        }
        ["secrets" | "sources" | "stats" | "sync" | "redact" | "prune" | "vacuum", _] | ["import", "all"] => {
            true
        }
        ["checkout", id, node] => is_id(id) && node.parse::<crate::NodeId>().is_ok(),
        [
            "tree" | "fork" | "export" | "outline" | "files" | "pin" | "unpin" | "delete" | "rm",
            ref ids @ ..,
        ] => !ids.is_empty() && ids.iter().all(|id| is_id(id)),
        ["import", agent] if crate::import::usual_places_of(agent).is_some() => true,
        ["import" | "backup" | "exclude", path] => is_path(path),
        ["sql", first, ..] => ["select", "with"].iter().any(|start| first.eq_ignore_ascii_case(start)),
        ["handoff", id, ..] => is_id(id),
        ["move", old, new] => {
            (is_id(old) || is_path(old)) && is_path(new) && std::path::Path::new(new).is_dir()
        }
        ["list", "sessions"] => true,
        _ => false,
    }
}
