//! Files and folders that only their owner can read, from the moment they exist.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::error::{FileContext, FileError};
use super::files;

type Result<T> = std::result::Result<T, FileError>;

/// The pauses before further tries at a file that another process has open.
const RETRY_MILLIS: [u64; 5] = [1, 10, 50, 200, 700];

/// Creates `path` and whatever is missing above it, durably.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = parent_of(path);
    if parent != path {
        create_folder(parent)?;
    }
    match files::create_private_folder(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        created => {
            created.on("create the folder", path)?;
            sync_folder(parent)
        }
    }
}

/// Opens `path` to read and write, creating it if needed.
pub(crate) fn open_file(path: &Path) -> Result<File> {
    let open =
        || files::open_private(OpenOptions::new().read(true).write(true).create(true).truncate(false), path);
    retry_while_in_use(open).on("write", path)
}

/// A file in `folder` that removes itself unless it is persisted.
pub(crate) fn temporary_file(folder: &Path) -> Result<NamedTempFile> {
    NamedTempFile::new_in(files::for_system(folder))
        .and_then(|file| files::restrict(file.as_file(), file.path()).map(|()| file))
        .on("write in", folder)
}

/// Gives a temporary file the name `path` in one step, in place of any file that has it.
pub(crate) fn replace(file: NamedTempFile, path: &Path) -> io::Result<()> {
    persist_with(file, |file| file.persist(files::for_system(path)))
}

/// Gives a temporary file the name `path` in one step, unless a file has it.
pub(crate) fn create_from(file: NamedTempFile, path: &Path) -> io::Result<()> {
    persist_with(file, |file| file.persist_noclobber(files::for_system(path)))
}

fn persist_with(
    file: NamedTempFile,
    persist: impl Fn(NamedTempFile) -> std::result::Result<File, tempfile::PersistError>,
) -> io::Result<()> {
    let mut waiting = Some(file);
    retry_while_in_use(|| match waiting.take().map(&persist) {
        Some(Err(tempfile::PersistError { error, file })) => {
            waiting = Some(file);
            Err(error)
        }
        _ => Ok(()),
    })
}

/// Renames a file or a folder, durably.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    retry_while_in_use(|| fs::rename(from, to)).on("create", to)?;
    sync_folder(parent_of(to))
}

/// Makes the names in a folder survive a power loss.
pub(crate) fn sync_folder(path: &Path) -> Result<()> {
    files::sync_folder(path).on("sync", path)
}

/// Removes a file, or returns false if another process is in the way of that, as one can be on Windows.
pub(crate) fn remove_if_free(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if files::is_in_use(&error) => Ok(false),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).on("remove", path),
        _ => Ok(true),
    }
}

/// Removes a file that someone else may have removed already.
pub(crate) fn remove_file(path: &Path) -> Result<()> {
    match retry_while_in_use(|| fs::remove_file(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on("remove", path),
    }
}

/// Removes a folder that need not exist, with all that is in it.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    match retry_while_in_use(|| fs::remove_dir_all(path)) {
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

/// Tries again for about a second while another process's use of a file is in the way.
fn retry_while_in_use<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for millis in RETRY_MILLIS {
        match attempt() {
            Err(error) if files::is_in_use(&error) => std::thread::sleep(Duration::from_millis(millis)),
            result => return result,
        }
    }
    attempt()
}
