//! Signals on Linux and macOS.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{SIGNALLED, Stop, was_received};

/// How many bytes a pipe that has any room is sure to take without blocking.
#[cfg(target_os = "linux")]
const PIECE_BYTES: usize = 4096;
#[cfg(not(target_os = "linux"))]
const PIECE_BYTES: usize = 512;
/// How long a reader may stall after a signal.
const STALL_LIMIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub(super) fn set_on_any(flag: &Arc<AtomicBool>) -> io::Result<()> {
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, flag.clone()).map(drop))
}

/// The signals to stop that come from now on.
pub(crate) struct Stops([Signal; 3]);

impl Stops {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    pub(crate) async fn next(&mut self) -> Stop {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Stop::Interrupt,
            _ = terminate.recv() => Stop::Terminate,
            _ = hangup.recv() => Stop::Hangup,
        }
    }
}

/// A stream whose writes fail with [`ErrorKind::TimedOut`] if a signal has come and nobody is reading.
pub(crate) struct Interruptible<W> {
    stream: W,
    can_stall: bool,
}

impl<W: Write + AsFd> Interruptible<W> {
    pub(crate) fn new(stream: W) -> Self {
        let is_file =
            || rustix::fs::fstat(&stream).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_file());
        Self { can_stall: SIGNALLED.get().is_some() && !is_file(), stream }
    }
}

impl<W: Write + AsFd> Write for Interruptible<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.can_stall {
            return self.stream.write(bytes);
        }
        loop {
            match poll(&mut [PollFd::new(&self.stream, PollFlags::OUT)], Some(&STALL_LIMIT)) {
                Ok(0) if was_received() => return Err(ErrorKind::TimedOut.into()),
                Ok(0) | Err(Errno::INTR) => {}
                _ => return Ok(rustix::io::write(&self.stream, &bytes[..bytes.len().min(PIECE_BYTES)])?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
