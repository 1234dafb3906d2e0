//! The async runtime, and the signals that ask a program to stop.

use std::io;

use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

/// A runtime on the calling thread. Store calls block, so each running session has its own.
pub(crate) fn new() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Runs `work` to its end, and cancels `cancel` on a signal to stop.
pub(crate) async fn cancel_on_signal<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    super::signals::listen()?;
    let mut stops = super::signals::Stops::new()?;
    let mut work = std::pin::pin!(work);
    tokio::select! {
        value = &mut work => return Ok(value),
        _ = stops.next() => {}
    }
    cancel.cancel();
    Ok(work.await)
}
