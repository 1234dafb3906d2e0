//! Noticing a signal to stop during a blocking write, when no async task can run to pass it on.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How many bytes a pipe that has any room is sure to take without blocking.
#[cfg(target_os = "linux")]
const PIECE_BYTES: usize = 4096;
#[cfg(not(target_os = "linux"))]
const PIECE_BYTES: usize = 512;
/// How long a reader may stall after a signal.
const STALL_LIMIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// Whether a signal has come. It is unset until [`listen`] is called, and until then a signal ends the
/// process.
static SIGNALLED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Catches SIGINT, SIGTERM and SIGHUP from now on. A later call forgets any signal that has come.
pub(crate) fn listen() -> io::Result<()> {
    let flag = Arc::<AtomicBool>::default();
    if SIGNALLED.set(flag.clone()).is_ok() {
        // The flag must not be cleared after this, or a signal that comes at once would be lost.
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, flag.clone())?;
        }
    } else if let Some(flag) = SIGNALLED.get() {
        flag.store(false, Ordering::Relaxed);
    }
    Ok(())
}

pub(crate) fn has_come() -> bool {
    SIGNALLED.get().is_some_and(|flag| flag.load(Ordering::Relaxed))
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
                Ok(0) if has_come() => return Err(ErrorKind::TimedOut.into()),
                Ok(0) | Err(Errno::INTR) => {}
                _ => return Ok(rustix::io::write(&self.stream, &bytes[..bytes.len().min(PIECE_BYTES)])?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
