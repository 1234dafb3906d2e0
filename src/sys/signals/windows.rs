//! The console's events, which are what Windows has for signals.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use super::Stop;

pub(super) fn set_on_any(flag: &Arc<AtomicBool>) -> io::Result<()> {
    let (flag, mut stops) = (flag.clone(), Stops::new()?);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let listen = async move {
        loop {
            stops.next().await;
            flag.store(true, Ordering::Relaxed);
        }
    };
    std::thread::Builder::new().spawn(move || -> () { runtime.block_on(listen) }).map(drop)
}

/// The events to stop that come from now on.
pub(crate) struct Stops(CtrlC, CtrlBreak, CtrlClose);

impl Stops {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?))
    }

    pub(crate) async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.0.recv() => Stop::Interrupt,
            _ = self.1.recv() => Stop::Terminate,
            _ = self.2.recv() => Stop::Hangup,
        }
    }
}

/// Windows cannot tell whether a pipe has room, so a write waits until its reader goes on or ends.
pub(crate) struct Interruptible<W>(W);

impl<W: Write> Interruptible<W> {
    pub(crate) fn new(stream: W) -> Self {
        Self(stream)
    }
}

impl<W: Write> Write for Interruptible<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
