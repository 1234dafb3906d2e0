//! The writer claim: a lock on a file named after the session, which ends with its process.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::error::{Error, IoContext, Result};
use crate::id::SessionId;
use crate::private;

/// The claims of one store.
pub(super) enum Claims {
    Folder(PathBuf),
    /// A store in memory has no other process to keep out.
    Memory(Mutex<HashMap<SessionId, Weak<()>>>),
}

/// The sole right to change one session.
pub(super) enum Claim {
    File(File, PathBuf),
    Memory { _alive: Arc<()> },
}

impl Claims {
    pub(super) fn new(store: Option<&Path>) -> Self {
        store.map_or(Self::Memory(Mutex::default()), |store| Self::Folder(store.join("claims")))
    }

    pub(super) fn take(&self, id: SessionId) -> Result<Claim> {
        let folder = match self {
            Self::Folder(folder) => folder,
            Self::Memory(held) => return take_in_memory(held, id),
        };
        private::create_folder(folder)?;
        let path = folder.join(id.to_string());
        loop {
            let mut file = private::open_file(&path)?;
            match file.try_lock() {
                Ok(()) if is_still_named(&file) => {
                    // The pid only improves a message, so a full disk must not stop a deletion here.
                    let _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
                    return Ok(Claim::File(file, path));
                }
                Ok(()) => {}
                Err(TryLockError::WouldBlock) if is_locked(&file) => {
                    let holder = fs::read_to_string(&path).ok().and_then(|pid| pid.parse().ok());
                    return Err(Error::Busy { id, holder });
                }
                // Only a reader, looking whether it is held.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(error).on("lock", &path),
            }
        }
    }

    /// The claim, unless someone holds it.
    pub(super) fn take_if_free(&self, id: SessionId) -> Result<Option<Claim>> {
        match self.take(id) {
            Err(Error::Busy { .. }) => Ok(None),
            taken => taken.map(Some),
        }
    }

    /// The sessions that a live process holds, and those whose holder died.
    pub(super) fn survey(&self) -> Result<(Vec<SessionId>, Vec<SessionId>)> {
        let Self::Folder(folder) = self else { return Ok(Default::default()) };
        let ids = private::names_in(folder)?.into_iter().filter_map(|name| name.parse::<SessionId>().ok());
        Ok(ids.partition(|id| File::open(folder.join(id.to_string())).is_ok_and(|file| is_locked(&file))))
    }
}

fn take_in_memory(held: &Mutex<HashMap<SessionId, Weak<()>>>, id: SessionId) -> Result<Claim> {
    let (mut held, alive) = (held.lock().unwrap_or_else(PoisonError::into_inner), Arc::new(()));
    held.retain(|_, claim| claim.strong_count() > 0);
    if held.contains_key(&id) {
        return Err(Error::Busy { id, holder: Some(std::process::id()) });
    }
    held.insert(id, Arc::downgrade(&alive));
    Ok(Claim::Memory { _alive: alive })
}

/// Whether a locked file is still the one at its path, as the last holder removes it.
pub(super) fn is_still_named(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
}

fn is_locked(file: &File) -> bool {
    let locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    locked
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Self::File(file, path) = &*self {
            let _ = fs::remove_file(path);
            // Closing is not enough while a forked tool still has the descriptor.
            let _ = file.unlock();
        }
    }
}
