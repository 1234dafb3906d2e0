//! The prompt of a one-shot task: its words, and whatever is piped in.

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use clap::CommandFactory;

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::content::MAX_ITEM_BYTES;

/// How long a pipe may stay silent before the person is told what is being waited for.
const IDLE: Duration = Duration::from_secs(1);

/// Refuses a task that is more likely a mistyped command, unless it follows `--`.
pub(super) fn refuse_typo(words: &[String]) -> Result<(), Problem> {
    let root = super::Cli::command();
    let names = |command: &clap::Command| {
        command.get_subcommands().map(|sub| sub.get_name().to_owned()).collect::<Vec<_>>()
    };
    let of_sessions = root.find_subcommand("sessions").map(names).unwrap_or_default();
    let word = match words {
        [word] => word,
        [word, next, ..] if of_sessions.contains(next) => word,
        _ => return Ok(()),
    };
    let is_close =
        |name: &String| strsim::damerau_levenshtein(word, name) <= if name.len() > 6 { 2 } else { 1 };
    let meant = (names(&root).into_iter().find(is_close))
        .or_else(|| of_sessions.contains(word).then(|| format!("sessions {word}")));
    match meant.filter(|_| !std::env::args_os().any(|argument| argument == "--")) {
        None => Ok(()),
        Some(command) => Err(Problem::usage(format!("{word:?} is not a command"))
            .hint(format!("did you mean `raw {command}`? To run it as a task: raw -- {}", words.join(" ")))),
    }
}

pub(super) fn read(words: &[String], screen: Screen) -> Result<Vec<u8>, Problem> {
    let mut prompt = words.join(" ").into_bytes();
    if !io::stdin().is_terminal() {
        let task_bytes = prompt.len();
        prompt.extend(b"\n\n");
        read_piped(&mut prompt, screen)?;
        if prompt[task_bytes..].trim_ascii().is_empty() {
            prompt.truncate(task_bytes);
        }
    }
    if prompt.trim_ascii().is_empty() {
        return Err(Problem::usage("the task is empty").hint("say what to do: raw \"task\""));
    }
    Ok(prompt)
}

fn read_piped(prompt: &mut Vec<u8>, screen: Screen) -> io::Result<()> {
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if waiting.recv_timeout(IDLE) == Err(mpsc::RecvTimeoutError::Timeout) {
            screen.status("waiting for standard input to end; if there is none, add </dev/null");
        }
    });
    // One byte more than fits is enough for the store to refuse it.
    io::stdin().take(MAX_ITEM_BYTES + 1).read_to_end(prompt)?;
    drop(done);
    Ok(())
}
