//! The sweep that front ends run after a command or while a server is idle, and the log of a server.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::problem::Problem;
use crate::catch_up::CatchUp;
use crate::config::Config;
use crate::store::{Store, Swept};
use crate::sys::human;
use crate::sys::printable::printable_line;

const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// Sweeps at intervals while `is_idle` returns true, and logs what was removed. It never returns.
pub(crate) async fn sweep_while_idle(store: &Store, is_idle: impl Fn() -> bool) {
    let mut wait = IDLE_CHECK_INTERVAL;
    let mut last_problem = String::new();
    loop {
        tokio::time::sleep(wait).await;
        if !is_idle() {
            wait = IDLE_CHECK_INTERVAL;
            continue;
        }
        wait = SWEEP_INTERVAL;
        let store = store.clone();
        match tokio::task::spawn_blocking(move || sweep(&store)).await {
            Ok(Ok(swept)) if !swept.sessions.is_empty() => {
                log_line(format!("removed {}", human::count(swept.sessions.len(), "expired session")))
            }
            Ok(Err(problem)) if problem.message != last_problem => {
                log_line(format!("expired sessions were not removed: {}", problem.message));
                last_problem = problem.message;
            }
            _ => {}
        }
    }
}

/// Sweeps once. The config is read first, so that an edit takes effect and a broken config deletes nothing.
pub(crate) fn sweep(store: &Store) -> Result<Swept, Problem> {
    if let Some(retention) = Config::global()?.retention() {
        store.set_retention(retention)?;
    }
    Ok(store.sweep()?)
}

/// Logs the warnings of a catch-up, unless they repeat the last ones. The dashboard may catch up every
/// second.
pub(crate) fn log(mut caught_up: CatchUp) {
    static LAST: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let remarks = caught_up.take_warnings();
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if !remarks.is_empty() && remarks != *last {
        for remark in &remarks {
            log_line(printable_line(remark));
        }
        *last = remarks;
    }
}

fn log_line(line: String) {
    use std::io::Write;

    let _ = writeln!(std::io::stderr(), "raw: {line}");
}
