//! Waiting for another process: saying so, and giving up.

use std::fmt;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::error::{DatabaseFault, Error, IoContext, Result};
use crate::sys::{locks, private};

/// How long a write waits for its turn, unless the policy has a limit of its own.
const LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_micros(500);
/// A wait that is shorter than this is neither announced nor cancelled, so that a cancelled turn is still saved.
const NOTICEABLE: Duration = Duration::from_secs(1);

type Announce = Arc<dyn Fn(&str) + Send + Sync>;
type IsCancelled = Arc<dyn Fn() -> bool + Send + Sync>;

/// How a handle to a store waits for other processes. A wait that ends early is an error of the kind `Busy`.
///
/// By default a write waits a minute for its turn. A wait for another process's upgrade, import or sync has no limit.
#[derive(Clone, Default)]
pub struct WaitPolicy {
    announce: Option<Announce>,
    is_cancelled: Option<IsCancelled>,
    limit: Option<Duration>,
}

/// The state of one wait for another process.
pub(super) struct Wait<'a> {
    wait_policy: &'a WaitPolicy,
    /// What the other process is doing.
    reason: &'a str,
    /// A lock file, and the reason to give in place of `reason` while that file is locked.
    other_reason: Option<(PathBuf, &'a str)>,
    limit: Duration,
    start: Instant,
    is_announced: bool,
}

/// A locked file. Dropping it unlocks it, even if a forked tool still has the descriptor.
pub(in crate::store) struct Lock(File);

impl WaitPolicy {
    /// Ends every wait after this long. With `Duration::MAX`, no wait has a limit.
    pub fn limit(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Ends a wait when `is_cancelled` returns true.
    ///
    /// The function is called only after the first second, so that the last message of a cancelled turn is still
    /// saved.
    pub fn cancel_when(self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_cancelled: Some(Arc::new(is_cancelled)), ..self }
    }

    /// Calls `announce` once for each wait of over a second, with what the other process is doing.
    pub fn on_long_wait(self, announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { announce: Some(Arc::new(announce)), ..self }
    }

    pub(super) fn wait<'a>(&'a self, reason: &'a str) -> Wait<'a> {
        let limit = self.limit.unwrap_or(LIMIT);
        Wait {
            wait_policy: self,
            reason,
            other_reason: None,
            limit,
            start: Instant::now(),
            is_announced: false,
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.as_ref().is_some_and(|is_cancelled| is_cancelled())
    }

    /// Takes the lock of a long job, such as an import. Unless the policy has a limit, this waits indefinitely.
    pub(in crate::store) fn lock(&self, path: &Path, reason: &str) -> Result<Lock> {
        Wait { limit: self.limit.unwrap_or(Duration::MAX), ..self.wait(reason) }.lock(path)
    }
}

impl fmt::Debug for WaitPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitPolicy").field("limit", &self.limit).finish_non_exhaustive()
    }
}

impl<'a> Wait<'a> {
    pub(super) fn with_reason_while_locked(self, path: PathBuf, reason: &'a str) -> Self {
        Self { other_reason: Some((path, reason)), ..self }
    }

    /// Shortens the wait. With a `limit` of zero, the first pause fails.
    pub(super) fn at_most(self, limit: Duration) -> Self {
        Self { limit: self.limit.min(limit), ..self }
    }

    pub(super) fn lock(&mut self, path: &Path) -> Result<Lock> {
        loop {
            match Lock::if_free(path)? {
                Some(lock) => return Ok(lock),
                None => self.pause()?,
            }
        }
    }

    /// Sleeps before another try, or gives up.
    pub(super) fn pause(&mut self) -> Result<()> {
        let waited = self.start.elapsed();
        let is_long = waited > NOTICEABLE;
        if waited >= self.limit || is_long && self.wait_policy.is_cancelled() {
            let detail = format!("another process is {}", self.reason());
            return Err(Error::Database { path: PathBuf::new(), fault: DatabaseFault::Locked, detail });
        }
        if is_long && !self.is_announced {
            self.is_announced = true;
            if let Some(announce) = &self.wait_policy.announce {
                announce(self.reason());
            }
        }
        std::thread::sleep(if is_long { 4 * POLL } else { POLL });
        Ok(())
    }

    fn reason(&self) -> &str {
        match &self.other_reason {
            Some((path, reason)) if locks::is_locked(path) => reason,
            _ => self.reason,
        }
    }
}

/// A busy handler that polls evenly, where SQLite's own backs off to 100 ms.
pub(super) fn keep_waiting(attempts: i32) -> bool {
    std::thread::sleep(POLL);
    POLL * attempts.unsigned_abs() < LIMIT
}

impl Lock {
    pub(in crate::store) fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = private::open_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).on("lock", path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
