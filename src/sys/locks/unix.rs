//! On Linux and macOS a hold is an advisory lock, which does not keep a file from being removed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::sys::error::{FileContext, FileError};
use crate::sys::private;

/// A file that one process holds, with its id in it. Dropping this removes the file.
pub(crate) struct PidFile(File, PathBuf);

/// A file whose writer has ended. Nobody can take it up again while this is held.
pub(crate) struct Abandoned(File);

impl PidFile {
    /// `None` if someone holds it.
    pub(crate) fn take(path: &Path) -> Result<Option<Self>, FileError> {
        loop {
            let file = private::open_file(path)?;
            match file.try_lock() {
                Ok(()) if is_still_named(&file) => {
                    super::write_pid(&file);
                    return Ok(Some(Self(file, path.to_owned())));
                }
                // The last holder has just removed this file, so the next round makes a new one.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) if super::has_lock(&file) => return Ok(None),
                // A reader or a sweep has a shared lock for a moment, to see whether the file is held.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(error).on("lock", path),
            }
        }
    }

    pub(crate) fn is_held(path: &Path) -> bool {
        super::is_locked(path)
    }

    /// Removes those of `paths`, all in `folder`, that nobody holds. It never makes [`Self::take`] fail.
    pub(crate) fn remove_abandoned(folder: &Path, paths: impl Iterator<Item = PathBuf>) {
        // Only one process cleans up at a time. A second could remove a file that a taker made after the first had
        // removed the old one.
        let Ok(turn) = lock_folder(folder) else { return };
        for path in paths {
            if let Some(file) = abandoned(&path)
                && is_still_named(&file.0)
            {
                let _ = fs::remove_file(&path);
            }
        }
        let _ = turn.unlock();
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.1);
        // Closing is not enough while a forked tool still has the descriptor.
        let _ = self.0.unlock();
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Keeps a new file from counting as [`abandoned`] while it is open. False if it has been removed as that already.
pub(crate) fn mark_in_use(file: &File) -> io::Result<bool> {
    file.lock().map(|()| is_still_named(file))
}

pub(crate) fn abandoned(path: &Path) -> Option<Abandoned> {
    File::open(path).ok().filter(|file| file.try_lock_shared().is_ok()).map(Abandoned)
}

/// Fails at once if another process has the lock. The folder may be renamed or removed while it is locked.
pub(crate) fn lock_folder(folder: &Path) -> io::Result<File> {
    let file = File::open(folder)?;
    file.try_lock()?;
    Ok(file)
}

/// A holder removes its file as it lets go, which makes a lock on that file worthless.
fn is_still_named(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
}
