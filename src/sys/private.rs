//! Files and folders that only their owner can read, from the moment they exist.
//!
//! Modes are set at creation, so that nothing is ever too open, and again after it, as a
//! umask can also take away the owner's rights.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::error::{FileContext, FileError};

type Result<T> = std::result::Result<T, FileError>;

const FILE_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o700;

/// Creates `path` and whatever is missing above it, durably.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = parent_of(path);
    if parent != path {
        create_folder(parent)?;
    }
    match DirBuilder::new().mode(FOLDER_MODE).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        created => {
            created
                .and_then(|()| fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE)))
                .on("create the folder", path)?;
            sync_folder(parent)
        }
    }
}

/// Opens `path` to read and write, creating it if needed.
pub(crate) fn open_file(path: &Path) -> Result<File> {
    let opened =
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(FILE_MODE).open(path);
    opened.and_then(|file| restrict(&file).map(|()| file)).on("write", path)
}

/// A file in `folder` that removes itself unless it is persisted.
pub(crate) fn temporary_file(folder: &Path) -> Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
        .and_then(|file| restrict(file.as_file()).map(|()| file))
        .on("write in", folder)
}

/// Makes a file survive a power loss, as far as its file system can.
///
/// On macOS `sync_all` is `F_FULLFSYNC`, which a network share refuses. SQLite falls back in the same way.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => Ok(rustix::fs::fsync(file)?),
        _ => Err(error),
    })
}

/// Makes the names in a folder survive a power loss.
pub(crate) fn sync_folder(path: &Path) -> Result<()> {
    File::open(path).and_then(|folder| sync(&folder)).on("sync", path)
}

/// Removes a file that someone else may have removed already.
pub(crate) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on("remove", path),
    }
}

/// Removes a folder that need not exist, with all that is in it.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on("remove", path),
    }
}

/// The names in a folder that need not exist yet.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries
            .and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
            })
            .on("list", folder),
    }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn restrict(file: &File) -> io::Result<()> {
    if file.metadata()?.permissions().mode() & 0o777 == FILE_MODE {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(FILE_MODE))
}
