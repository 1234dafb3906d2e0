//! Other agents' histories: importing them, and keeping up with them while a page is open.

use std::path::PathBuf;
use std::sync::{Mutex, TryLockError};

use super::lock;
use crate::catch_up::{CatchUp, Purpose};
use crate::front::problem::{BUSY, Problem};
use crate::front::upkeep;
use crate::import::{self, ImportOptions, ImportReport};
use crate::model::id::SessionId;
use crate::store::Store;

pub(super) struct Sources {
    store: Store,
    catching_up: Mutex<()>,
    /// The fraction that is done of an import that the page started, while that runs.
    progress: Mutex<Option<f64>>,
}

impl Sources {
    pub(super) fn new(store: &Store) -> Self {
        Self { store: store.clone(), catching_up: Mutex::default(), progress: Mutex::default() }
    }

    /// Catches up, unless another thread is doing so or an import is running. The feed reports what those
    /// bring in.
    pub(super) fn catch_up(&self) {
        let turn = self.catching_up.try_lock();
        if !matches!(turn, Err(TryLockError::WouldBlock)) && self.progress().is_none() {
            upkeep::log(CatchUp::new(&self.store).all());
        }
    }

    /// Imports `paths`, or the usual places if there are none.
    pub(super) fn import(&self, paths: Vec<PathBuf>) -> Result<ImportReport, Problem> {
        match &mut *lock(&self.progress) {
            Some(_) => {
                return Err(Problem { status: BUSY, ..Problem::runtime("an import is running already") });
            }
            idle => *idle = Some(0.0),
        }
        let report =
            import::import(&self.store, &ImportOptions { paths, ..ImportOptions::default() }, |now| {
                *lock(&self.progress) = Some(now.done_bytes as f64 / now.total_bytes.max(1) as f64);
            });
        *lock(&self.progress) = None;
        Ok(report?)
    }

    pub(super) fn progress(&self) -> Option<f64> {
        *lock(&self.progress)
    }

    /// Catches up with one session, and returns what its reader should be told.
    pub(super) fn catch_up_with(&self, id: SessionId) -> Vec<String> {
        CatchUp::new(&self.store).session(id, Purpose::Read).take_warnings()
    }
}
