//! The writer claim: a lock on a file named after the session, which ends with its process.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::wait::WaitPolicy;
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::SessionId;
use crate::sys::private;

/// Whoever holds a claim for longer than this probably has the session open in a chat.
const BRIEF_HOLD: Duration = Duration::from_secs(10);

/// The claims of one store.
pub(in crate::store) enum Claims {
    Folder(PathBuf),
    /// A store in memory has no other process to keep out.
    Memory(Mutex<HashMap<SessionId, Weak<()>>>),
}

/// The sole right to change one session.
pub(in crate::store) enum Claim {
    File(File, PathBuf),
    Memory { _alive: Arc<()> },
}

impl Claims {
    pub(in crate::store) fn new(store: Option<&Path>) -> Self {
        store.map_or(Self::Memory(Mutex::default()), |store| Self::Folder(store.join("claims")))
    }

    pub(in crate::store) fn take(&self, id: SessionId) -> Result<Claim> {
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
                    // The file is cut after the write, because ext4 flushes one that was first emptied.
                    let pid = std::process::id().to_string();
                    let _ = file.write_all(pid.as_bytes()).and_then(|()| file.set_len(pid.len() as u64));
                    return Ok(Claim::File(file, path));
                }
                // The last holder has just removed this file, so the next round makes a new one.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) if is_locked(&file) => {
                    return Err(Error::Busy { id, holder: holder_in(&path) });
                }
                // A reader or a sweep has a shared lock for a moment, to see whether the claim is held.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(error).on("lock", &path),
            }
        }
    }

    /// Takes the claim once another brief holder has let go of it. A lasting one is reported as by [`Self::take`].
    pub(in crate::store) fn take_soon(&self, id: SessionId, wait_policy: &WaitPolicy) -> Result<Claim> {
        let mut wait = wait_policy.wait("writing to the session").at_most(BRIEF_HOLD);
        loop {
            match self.take(id) {
                Err(Error::Busy { .. }) if wait.pause().is_ok() => {}
                taken => return taken,
            }
        }
    }

    /// Takes the claim, or returns `None` if someone holds it.
    pub(in crate::store) fn take_if_free(&self, id: SessionId) -> Result<Option<Claim>> {
        match self.take(id) {
            Err(Error::Busy { .. }) => Ok(None),
            taken => taken.map(Some),
        }
    }

    /// The sessions that a live process holds.
    pub(in crate::store) fn held(&self) -> Result<Vec<SessionId>> {
        let Self::Folder(folder) = self else { return Ok(Vec::new()) };
        let files = files_in(folder)?;
        Ok(files
            .filter(|(_, path)| File::open(path).is_ok_and(|file| is_locked(&file)))
            .map(|(id, _)| id)
            .collect())
    }

    /// The id of the process that holds a claim, if the claim's file records it.
    pub(in crate::store) fn holder(&self, id: SessionId) -> Option<u32> {
        let Self::Folder(folder) = self else { return Some(std::process::id()) };
        holder_in(&folder.join(id.to_string()))
    }

    /// Removes the claim files of processes that died. In a read-only store they stay.
    ///
    /// Taking the claim here would get a real writer refused. So this takes a shared lock, which a writer waits for.
    pub(in crate::store) fn remove_dead(&self) -> Result<()> {
        let Self::Folder(folder) = self else { return Ok(()) };
        // Only one process cleans up at a time. A second could remove a file that a writer made after the first had
        // removed the old one.
        let Some(turn) = File::open(folder).ok().filter(|turn| turn.try_lock().is_ok()) else {
            return Ok(());
        };
        for (_, path) in files_in(folder)? {
            let Ok(file) = File::open(&path) else { continue };
            if file.try_lock_shared().is_ok() && is_still_named(&file) {
                let _ = fs::remove_file(&path);
            }
            let _ = file.unlock();
        }
        turn.unlock().on("unlock", folder)
    }
}

fn holder_in(claim: &Path) -> Option<u32> {
    fs::read_to_string(claim).ok()?.parse().ok()
}

fn files_in(folder: &Path) -> Result<impl Iterator<Item = (SessionId, PathBuf)>> {
    Ok(private::names_in(folder)?
        .into_iter()
        .filter_map(|name| Some((name.parse().ok()?, folder.join(name)))))
}

fn take_in_memory(held: &Mutex<HashMap<SessionId, Weak<()>>>, id: SessionId) -> Result<Claim> {
    let mut held = held.lock().unwrap_or_else(PoisonError::into_inner);
    let alive = Arc::new(());
    held.retain(|_, claim| claim.strong_count() > 0);
    if held.contains_key(&id) {
        return Err(Error::Busy { id, holder: Some(std::process::id()) });
    }
    held.insert(id, Arc::downgrade(&alive));
    Ok(Claim::Memory { _alive: alive })
}

/// Whether a locked file still has its path. A holder removes the file as it lets go, which makes a lock on it
/// worthless.
pub(in crate::store) fn is_still_named(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
}

pub(super) fn is_locked(file: &File) -> bool {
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
