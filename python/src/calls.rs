//! What every call into the store needs: to let other threads run, to hear Ctrl-C, and to be in the right process.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::process;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::{Failure, Result};

/// Taking the GIL can mean waiting for another thread, so signals are looked for only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// How many [`Open`] values there are, and the process that made them. A forked child inherits both.
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// What a signal's handler has raised during the current call.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    static SIGNALS_CHECKED_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// A value that keeps a database open. A forked child must neither use nor close it, as it has none of the locks.
pub(crate) struct Open<T>(Option<T>);

/// An [`Open`] value that threads share, until one closes it.
pub(crate) struct Closable<T> {
    value: Mutex<Option<Open<T>>>,
    name: &'static str,
}

/// Runs `work` without the GIL.
pub(crate) fn blocking<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    check_process(py)?;
    let outcome = py.detach(work);
    match INTERRUPTION.take() {
        Some(interruption) => Err(interruption),
        None => outcome.map_err(|failure| failure.into_exception(py)),
    }
}

/// Raises `ForkError` if this process was forked from one that had a store open.
#[pyfunction]
pub(crate) fn check_process(py: Python<'_>) -> PyResult<()> {
    if is_forked() { Err(Failure::Forked.into_exception(py)) } else { Ok(()) }
}

/// Runs Python's signal handlers, and returns whether one has raised. [`blocking`] then raises that.
pub(crate) fn is_interrupted() -> bool {
    if SIGNALS_CHECKED_AT.get().is_none_or(|checked| checked.elapsed() > SIGNAL_INTERVAL) {
        SIGNALS_CHECKED_AT.set(Some(Instant::now()));
        if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
            INTERRUPTION.set(Some(raised));
        }
    }
    INTERRUPTION.with_borrow(Option::is_some)
}

fn is_forked() -> bool {
    OPEN_COUNT.load(SeqCst) > 0 && OWNER.load(SeqCst) != process::id()
}

impl<T> Open<T> {
    /// The value counts as open from before `open` runs, in case another thread forks meanwhile.
    pub(crate) fn new(open: impl FnOnce() -> Result<T>) -> Result<Self> {
        OWNER.store(process::id(), SeqCst);
        OPEN_COUNT.fetch_add(1, SeqCst);
        let mut counted = Self(None);
        counted.0 = Some(open()?);
        Ok(counted)
    }
}

impl<T> Deref for Open<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it has its value until it is dropped")
    }
}

impl<T> DerefMut for Open<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it has its value until it is dropped")
    }
}

impl<T> Drop for Open<T> {
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.0.take());
        } else {
            drop(self.0.take());
            OPEN_COUNT.fetch_sub(1, SeqCst);
        }
    }
}

impl<T: Send> Closable<T> {
    /// `name` says what it is, in the error for a use after closing.
    pub(crate) fn new(name: &'static str, open: impl FnOnce() -> Result<T>) -> Result<Self> {
        Ok(Self { value: Mutex::new(Some(Open::new(open)?)), name })
    }

    /// Runs `work` with other threads kept out. Call this only within [`blocking`].
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.lock().as_mut().ok_or(Failure::Closed(self.name))?)
    }

    pub(crate) fn close(&self, py: Python<'_>) {
        // In a forked child, the lock may be held by a thread that no longer exists.
        if !is_forked() {
            py.detach(|| drop(self.lock().take()));
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open<T>>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
