//! Hearing that the program is asked to stop, even during a blocking call, when no async task can run.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use self::system::{Interruptible, Stops};

/// A way to ask a program to stop. Its value is the usual exit status after it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// The terminal has been closed.
    Hangup = 129,
    /// Ctrl+C.
    Interrupt = 130,
    /// SIGTERM, or Ctrl+Break on Windows.
    Terminate = 143,
}

/// Whether a signal has come. It is unset until [`listen`] is called, and until then a signal ends the
/// process.
static SIGNALLED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Catches every [`Stop`] from now on. A later call forgets any that has come.
pub(crate) fn listen() -> io::Result<()> {
    let flag = Arc::<AtomicBool>::default();
    if SIGNALLED.set(flag.clone()).is_ok() {
        // The flag must not be cleared after this, or a signal that comes at once would be lost.
        system::set_on_any(&flag)?;
    } else if let Some(flag) = SIGNALLED.get() {
        flag.store(false, Ordering::Relaxed);
    }
    Ok(())
}

pub(crate) fn was_received() -> bool {
    SIGNALLED.get().is_some_and(|flag| flag.load(Ordering::Relaxed))
}
