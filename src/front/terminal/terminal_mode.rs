//! Giving the terminal back as it was, however the program ends.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use ratatui::crossterm::{cursor, event, execute, terminal};

use crate::sys::signals::{Stop, Stops};

static IS_FULL_SCREEN: AtomicBool = AtomicBool::new(false);
static TURN: Mutex<()> = Mutex::new(());

/// Whether there is a person to draw for and to take keys from.
pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// From now on, a panic or a signal to end restores the terminal first.
pub(super) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        std::thread::spawn(|| -> io::Result<()> {
            let status = crate::sys::runtime::new()?.block_on(ending_signal())?;
            let _saved = hold_exit();
            restore();
            std::process::exit(status)
        });
    });
}

/// Delays the exit on a signal while the guard is held. A turn holds it, so that its partial answer is saved
/// first.
pub(super) fn hold_exit() -> MutexGuard<'static, ()> {
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a signal that ends the program, and returns the usual exit status for it.
async fn ending_signal() -> io::Result<i32> {
    let mut stops = Stops::new()?;
    loop {
        match stops.next().await {
            // In a terminal, Ctrl-C ends only the turn.
            Stop::Interrupt if is_interactive() => {}
            stop => return Ok(stop as i32),
        }
    }
}

pub(super) fn enter_full_screen() -> io::Result<()> {
    install();
    IS_FULL_SCREEN.store(true, Ordering::Relaxed);
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen)
}

pub(super) fn restore() {
    if IS_FULL_SCREEN.swap(false, Ordering::Relaxed) {
        let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen);
    }
    if is_interactive() {
        let _ = terminal::disable_raw_mode();
        let _ = execute!(io::stdout(), event::DisableBracketedPaste, cursor::Show);
    }
}
