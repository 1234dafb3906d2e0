//! Running async work from a terminal, where Ctrl-C cancels it.

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::problem::Problem;

pub(crate) fn runtime() -> Result<Runtime, Problem> {
    let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
    built.map_err(|error| Problem::runtime(format!("cannot start: {error}")))
}

/// Runs `work` to its end, and cancels `cancel` on SIGINT, SIGTERM or SIGHUP.
pub(crate) async fn cancel_on_signal<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> Result<T, Problem> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut work = std::pin::pin!(work);
    tokio::select! {
        value = &mut work => return Ok(value),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    cancel.cancel();
    Ok(work.await)
}
