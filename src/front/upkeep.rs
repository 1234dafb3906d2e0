//! The retention sweep as front ends run it, after a command or while a server is idle, and a server's log.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::problem::Problem;
use crate::config::Config;
use crate::refresh::Refresh;
use crate::store::{Store, Swept};
use crate::sys::human;
use crate::sys::printable::printable_line;

const FIRST_AFTER: Duration = Duration::from_secs(1);
const EVERY: Duration = Duration::from_secs(30);

/// Sweeps whenever `is_idle` says so, for ever, and says on standard error what went.
pub(crate) async fn sweep_while_idle(store: &Store, is_idle: impl Fn() -> bool) {
    let mut wait = FIRST_AFTER;
    let mut last_problem = String::new();
    loop {
        tokio::time::sleep(wait).await;
        wait = if is_idle() { EVERY } else { FIRST_AFTER };
        if wait == EVERY {
            let store = store.clone();
            match tokio::task::spawn_blocking(move || sweep(&store)).await {
                Ok(Ok(swept)) if !swept.sessions.is_empty() => {
                    say(format!("removed {}", human::count(swept.sessions.len(), "expired session")))
                }
                Ok(Err(problem)) if problem.message != last_problem => {
                    say(format!("expired sessions were not removed: {}", problem.message));
                    last_problem = problem.message;
                }
                _ => {}
            }
        }
    }
}

/// Reads the config first, so that an edit counts and a broken one deletes nothing.
pub(crate) fn sweep(store: &Store) -> Result<Swept, Problem> {
    Config::global()?.retention().map(|retention| store.set_retention(retention)).transpose()?;
    Ok(store.sweep()?)
}

/// Logs what a catch-up has to remark on, but not twice in a row, as a page may ask every second.
pub(crate) fn log(mut caught_up: Refresh) {
    static LAST: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let remarks = caught_up.remarks();
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if !remarks.is_empty() && remarks != *last {
        remarks.iter().for_each(|remark| say(printable_line(remark)));
        *last = remarks;
    }
}

fn say(line: String) {
    use std::io::Write;

    let _ = writeln!(std::io::stderr(), "raw: {line}");
}
