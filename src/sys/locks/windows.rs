//! On Windows a lock keeps others from reading, so a hold is a handle that does not share the right to write.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::sys::error::{FileContext, FileError};
use crate::sys::files;

const SHARE_NOTHING: u32 = 0;
const SHARE_READ: u32 = 1;
const SHARE_DELETE: u32 = 4;
const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
const ERROR_SHARING_VIOLATION: i32 = 32;
/// How long someone who only looks at a file, or removes it, may keep a taker waiting.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(2);

/// A file that one process holds, with its id in it. Dropping this removes the file.
pub(crate) struct PidFile(Option<File>, PathBuf);

/// A file whose writer has ended.
pub(crate) struct Abandoned;

impl PidFile {
    /// `None` if someone holds it.
    pub(crate) fn take(path: &Path) -> Result<Option<Self>, FileError> {
        let start = Instant::now();
        loop {
            match OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(false)
                .share_mode(SHARE_READ)
                .open(path)
            {
                Ok(file) => {
                    super::write_pid(&file);
                    return Ok(Some(Self(Some(file), path.to_owned())));
                }
                Err(_) if Self::is_held(path) => return Ok(None),
                Err(error) if files::is_in_use(&error) && start.elapsed() < IN_USE_TIMEOUT => {
                    std::thread::yield_now()
                }
                Err(error) => return Err(error).on("lock", path),
            }
        }
    }

    pub(crate) fn is_held(path: &Path) -> bool {
        let without_writers = OpenOptions::new().read(true).share_mode(SHARE_READ | SHARE_DELETE).open(path);
        without_writers.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
    }

    /// A file that is held cannot be removed.
    pub(crate) fn remove_abandoned(_folder: &Path, paths: impl Iterator<Item = PathBuf>) {
        paths.for_each(|path| drop(fs::remove_file(path)));
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        self.0 = None;
        let _ = fs::remove_file(&self.1);
    }
}

/// Having a file open is all that it takes.
pub(crate) fn mark_in_use(_file: &File) -> io::Result<bool> {
    Ok(true)
}

pub(crate) fn abandoned(path: &Path) -> Option<Abandoned> {
    OpenOptions::new().read(true).share_mode(SHARE_NOTHING).open(path).ok().map(|_| Abandoned)
}

/// A folder cannot be locked, nor renamed with an open file in it, so the lock is a file beside it.
pub(crate) fn lock_folder(folder: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create(true)
        .truncate(false)
        .share_mode(SHARE_NOTHING)
        .custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    let taken =
        |error: io::Error| if files::is_in_use(&error) { ErrorKind::WouldBlock.into() } else { error };
    options.open(folder.with_added_extension("lock")).map_err(taken)
}
