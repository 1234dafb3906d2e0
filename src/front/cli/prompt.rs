//! The prompt of a one-shot task: its words, and whatever is piped in.

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::content::MAX_ITEM_BYTES;

/// How long a pipe may stay silent before the person is told what is being waited for.
const IDLE: Duration = Duration::from_secs(1);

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
    // Reading one byte over the limit is enough to make the store refuse the prompt.
    io::stdin().take(MAX_ITEM_BYTES + 1).read_to_end(prompt)?;
    drop(done);
    Ok(())
}
