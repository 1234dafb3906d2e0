//! Files on Linux and macOS.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tempfile::NamedTempFile;

use super::FileStamp;

/// The option in a SQLite URI with which a database is opened and no lock is taken.
pub(crate) const SQLITE_WITHOUT_LOCKS: &str = "vfs=unix-none";

const FILE_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o700;
/// The mode that an ordinary new file asks for, of which the umask takes away its share.
const ORDINARY_MODE: u32 = 0o666;

pub(crate) fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// A path in the form that a library needs if it calls the system itself.
pub(crate) fn for_system(path: &Path) -> Cow<'_, Path> {
    path.into()
}

pub(crate) fn stamp(file: &Metadata) -> FileStamp {
    FileStamp {
        identity: file.ino(),
        bytes: file.len(),
        modified_at: (file.mtime(), file.mtime_nsec()),
        changed_at: (file.ctime(), file.ctime_nsec()),
    }
}

/// This opens neither file, so it is safe on a database.
pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| identity(other) == Some(one))
}

/// Whether standard output and standard error go to one file, pipe or terminal.
pub(crate) fn has_one_output() -> bool {
    let identity = |stream| rustix::fs::fstat(stream).ok().map(|file| (file.st_dev, file.st_ino));
    identity(rustix::stdio::stdout()) == identity(rustix::stdio::stderr())
}

/// This opens nothing, so it is safe on a database.
pub(crate) fn check_readable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, Access::READ_OK)?)
}

pub(crate) fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}

pub(crate) fn is_open_to_others(file: &Metadata) -> bool {
    file.mode() & 0o077 != 0
}

/// Whether root owns the file, and lets only a group read it.
pub(crate) fn is_handed_out_by_root(file: &Metadata) -> bool {
    file.uid() == 0 && file.mode() & 0o037 == 0
}

pub(crate) fn max_open_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Whether `folder` is on NFS, SMB, AFS, Ceph or 9P.
#[cfg(target_os = "linux")]
pub(crate) fn is_on_network(folder: &Path) -> bool {
    const MAGIC_NUMBERS: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x5346_414f, 0x00c3_6400, 0x0102_1997];
    rustix::fs::statfs(folder).is_ok_and(|system| MAGIC_NUMBERS.contains(&(system.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub(crate) fn is_on_network(folder: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_flags & MNT_LOCAL == 0)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn is_on_network(_folder: &Path) -> bool {
    false
}

/// Whether another process's use of a file has caused `error`. Here that stands in nobody's way.
pub(crate) fn is_in_use(_error: &io::Error) -> bool {
    false
}

/// Modes are set at creation, so that nothing is ever too open, and again after it, as a umask can also take away the
/// owner's rights.
pub(in crate::sys) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(FOLDER_MODE).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE))
}

pub(in crate::sys) fn open_private(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.mode(FILE_MODE).open(path)?;
    restrict(&file, path).map(|()| file)
}

pub(in crate::sys) fn restrict(file: &File, _path: &Path) -> io::Result<()> {
    if file.metadata()?.mode() & 0o777 == FILE_MODE {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(FILE_MODE))
}

/// A temporary file with the permissions that any new file in `folder` gets, but no more than `at_most`.
pub(crate) fn ordinary_temporary(folder: &Path, at_most: Option<Permissions>) -> io::Result<NamedTempFile> {
    let permissions = at_most.unwrap_or(Permissions::from_mode(ORDINARY_MODE));
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder)
}

/// Makes a file that is open for writing survive a power loss, as far as its file system can.
///
/// On macOS `sync_all` is `F_FULLFSYNC`, which a network share refuses. SQLite falls back in the same way.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => Ok(rustix::fs::fsync(file)?),
        _ => Err(error),
    })
}

pub(in crate::sys) fn sync_folder(path: &Path) -> io::Result<()> {
    sync(&File::open(path)?)
}
