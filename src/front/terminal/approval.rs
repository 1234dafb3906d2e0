//! Asking the person at the terminal whether a tool may run.

use std::io;
use std::time::Duration;

use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use ratatui::crossterm::terminal;

const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Yes,
    Always,
    No,
    CancelTurn,
}

struct RawMode;

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = terminal::disable_raw_mode();
    }
}

/// Calls `show_question`, and waits for one key.
pub(super) async fn ask(show_question: impl FnOnce()) -> io::Result<Answer> {
    terminal::enable_raw_mode()?;
    let _raw = RawMode;
    // Discard keys that were pressed before the question, so that they are not taken as its answer.
    while event::poll(Duration::ZERO)? {
        event::read()?;
    }
    show_question();
    loop {
        if !event::poll(Duration::ZERO)? {
            tokio::time::sleep(POLL).await;
            continue;
        }
        // Windows also reports releases, and that of the last question's `y` must not answer this one.
        let Some(key) = event::read()?.as_key_press_event() else { continue };
        return Ok(match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => Answer::CancelTurn,
            (KeyCode::Char('y' | 'Y'), false) => Answer::Yes,
            (KeyCode::Char('a' | 'A'), false) => Answer::Always,
            (KeyCode::Char('n' | 'N') | KeyCode::Enter | KeyCode::Esc, _) => Answer::No,
            _ => continue,
        });
    }
}
