//! Files on Windows.

use std::borrow::Cow;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, PathBuf, Prefix};

use tempfile::NamedTempFile;
use windows_permissions::constants::{SeObjectType, SecurityInformation};
use windows_permissions::{LocalBox, SecurityDescriptor, utilities, wrappers};

use super::FileStamp;

/// The option in a SQLite URI with which a database is opened and no lock is taken.
pub(crate) const SQLITE_WITHOUT_LOCKS: &str = "vfs=win32-none";

/// Windows calls take at most 260 characters, and SQLite adds an ending to the name that it is given.
const MAX_PLAIN_PATH_BYTES: usize = 240;
const TICKS_PER_SECOND: u64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;
/// Without this flag, a folder cannot be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const ERROR_INVALID_FUNCTION: i32 = 1;
const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_LOCK_VIOLATION: i32 = 33;
const ERROR_NOT_SUPPORTED: i32 = 50;

/// Bytes that are not UTF-8 come from another system, where alone they can name a file.
pub(crate) fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// A long path gets the prefix `\\?\`, which Rust's own calls add by themselves.
pub(crate) fn for_system(path: &Path) -> Cow<'_, Path> {
    let is_long = |whole: &PathBuf| whole.as_os_str().len() > MAX_PLAIN_PATH_BYTES;
    let prefixed = |whole: PathBuf| Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?));
    std::path::absolute(path).ok().filter(is_long).and_then(prefixed).map_or(path.into(), Cow::Owned)
}

pub(crate) fn stamp(file: &Metadata) -> FileStamp {
    let ticks = file.last_write_time();
    let seconds = (ticks / TICKS_PER_SECOND).cast_signed() - SECONDS_FROM_1601_TO_1970;
    let modified_at = (seconds, (ticks % TICKS_PER_SECOND * 100).cast_signed());
    FileStamp { identity: file.creation_time(), bytes: file.len(), modified_at, changed_at: modified_at }
}

pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

pub(crate) fn has_one_output() -> bool {
    let (out, err) = (io::stdout(), io::stderr());
    out.as_raw_handle() == err.as_raw_handle() || out.is_terminal() && err.is_terminal()
}

/// Here a lock belongs to its handle, so opening a database and closing it again does no harm.
pub(crate) fn check_readable(path: &Path) -> io::Result<()> {
    OpenOptions::new().read(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).map(drop)
}

pub(crate) fn is_writable(path: &Path) -> bool {
    if path.is_dir() {
        return path.metadata().is_ok();
    }
    OpenOptions::new()
        .write(true)
        .open(path)
        .err()
        .is_none_or(|error| error.kind() != ErrorKind::PermissionDenied)
}

/// Like PostgreSQL's own client, this trusts that a user's folders are theirs alone.
pub(crate) fn is_open_to_others(_file: &Metadata) -> bool {
    false
}

pub(crate) fn is_handed_out_by_root(_file: &Metadata) -> bool {
    false
}

pub(crate) fn max_open_files() -> u64 {
    u64::MAX
}

/// A drive that is mapped to a share resolves to that share, and so do the files of WSL.
pub(crate) fn is_on_network(folder: &Path) -> bool {
    let is_share = |start: Component| matches!(start, Component::Prefix(it) if matches!(it.kind(), Prefix::VerbatimUNC(..)));
    folder.canonicalize().is_ok_and(|folder| folder.components().next().is_some_and(is_share))
}

/// A file that is open elsewhere, as in a virus scanner, may not be renamed, replaced or removed. For some of those, Windows
/// says only that access is denied.
pub(crate) fn is_in_use(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION))
}

pub(in crate::sys) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    give_to_this_user(path, "OICI")
}

/// Such a file is in a private folder, whose permissions it inherits.
pub(in crate::sys) fn open_private(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub(in crate::sys) fn restrict(_file: &File, path: &Path) -> io::Result<()> {
    give_to_this_user(path, "")
}

/// Replaces the inherited permissions with full access for this user and the system. `inheritance` is in SDDL.
fn give_to_this_user(path: &Path, inheritance: &str) -> io::Result<()> {
    let user = utilities::current_process_sid()?;
    let descriptor: LocalBox<SecurityDescriptor> =
        format!("D:P(A;{inheritance};FA;;;{user})(A;{inheritance};FA;;;SY)").parse()?;
    let parts = SecurityInformation::Dacl | SecurityInformation::ProtectedDacl;
    let path = for_system(path);
    match wrappers::SetNamedSecurityInfo(
        path.as_os_str(),
        SeObjectType::SE_FILE_OBJECT,
        parts,
        None,
        None,
        descriptor.dacl(),
        None,
    ) {
        // FAT has no permissions.
        Err(error) if matches!(error.raw_os_error(), Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED)) => {
            Ok(())
        }
        given => given,
    }
}

pub(crate) fn ordinary_temporary(folder: &Path, _at_most: Option<Permissions>) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(for_system(folder))
}

/// Makes a file that is open for writing survive a power loss, as far as its file system can.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// NTFS can flush a folder. Other file systems refuse, and have no other way.
pub(in crate::sys) fn sync_folder(path: &Path) -> io::Result<()> {
    let folder = OpenOptions::new().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    let _ = folder.and_then(|folder| folder.sync_all());
    Ok(())
}
