//! The writer claim: a hold on a file named after the session, which ends with its process.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::wait::WaitPolicy;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::sys::locks::{self, PidFile};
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
    File { _held: PidFile },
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
        match PidFile::take(&path)? {
            Some(file) => Ok(Claim::File { _held: file }),
            None => Err(Error::Busy { id, holder: locks::pid_in(&path) }),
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
        Ok(match self {
            Self::Folder(folder) => {
                files_in(folder)?.filter(|(_, path)| PidFile::is_held(path)).map(|(id, _)| id).collect()
            }
            Self::Memory(held) => {
                let held = held.lock().unwrap_or_else(PoisonError::into_inner);
                held.iter().filter(|(_, claim)| claim.strong_count() > 0).map(|(&id, _)| id).collect()
            }
        })
    }

    /// The id of the process that holds a claim, if the claim's file records it.
    pub(in crate::store) fn holder(&self, id: SessionId) -> Option<u32> {
        let Self::Folder(folder) = self else { return Some(std::process::id()) };
        locks::pid_in(&folder.join(id.to_string()))
    }

    /// Removes the claim files of processes that died. In a read-only store they stay.
    pub(in crate::store) fn remove_dead(&self) -> Result<()> {
        if let Self::Folder(folder) = self {
            PidFile::remove_abandoned(folder, files_in(folder)?.map(|(_, path)| path));
        }
        Ok(())
    }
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
