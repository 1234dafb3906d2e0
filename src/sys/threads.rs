//! Doing two things at once.

use std::{panic, thread};

/// Runs `aside` on another thread, while this one does `here`.
pub(crate) fn both<A: Send, H>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> H) -> (A, H) {
    thread::scope(|scope| {
        let (aside, here) = (scope.spawn(aside), here());
        (aside.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), here)
    })
}
