//! What a file system can say and do, where systems differ.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

pub(crate) use self::system::*;

/// What changes when a file or a folder does.
#[derive(Clone, Copy, Hash)]
pub(crate) struct FileStamp {
    /// What tells it from another file that has taken its name.
    pub(crate) identity: u64,
    pub(crate) bytes: u64,
    /// Seconds and nanoseconds.
    pub(crate) modified_at: (i64, i64),
    /// When it was last modified, or as far as the system tells, moved or given other permissions.
    pub(crate) changed_at: (i64, i64),
}

/// Fills `buffer` from `offset` on. No other thread may be reading through `file`.
pub(crate) fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}
