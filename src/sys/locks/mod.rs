//! Files that show that a process is at work. However that process ends, its hold on them ends with it.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;

pub(crate) use self::system::*;

/// The id of the process that holds a [`PidFile`], or last did.
pub(crate) fn pid_in(path: &Path) -> Option<u32> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

/// Whether someone has locked the file at `path` with [`File::lock`].
pub(crate) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| has_lock(&file))
}

fn has_lock(file: &File) -> bool {
    let locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    locked
}

/// A failure is ignored, because the pid is only for error messages, and a lock must be possible on a full disk.
fn write_pid(mut file: &File) {
    // The file is cut after the write, because ext4 flushes one that was first emptied.
    let pid = std::process::id().to_string();
    let _ = file.write_all(pid.as_bytes()).and_then(|()| file.set_len(pid.len() as u64));
}
