//! What can be told of a file without opening it: from its name, size and times.

use std::fs::Metadata;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::FxBuildHasher;
use walkdir::{DirEntry, WalkDir};

use crate::model::id::{SessionId, stable_hash};
use crate::sys::files;

/// Files with these names hold keys or account details, so they are not opened even to identify them.
const PRIVATE_FILES: &str = ".* auth.json credentials* oauth* secrets* user.json users.json providers.json \
    google_accounts.json config.json settings.json crush.json auth[-_]*.json *[-_]token.json *[-_]tokens.json \
    agent_settings.json mcp.json models.json openclaw.json";

/// The length of a UUID as text.
const UUID_CHARS: usize = 36;

pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    /// A hash that changes whenever the file's content does.
    pub(crate) stamp: i64,
    /// See [`watch_stamp`].
    pub(crate) watch_stamp: i64,
    /// The user named this file. It was not just found in a folder.
    pub(crate) named: bool,
}

impl SourceFile {
    pub(crate) fn new(path: PathBuf, metadata: &Metadata, named: bool) -> Self {
        let wal = wal_of(&path);
        let stamp = stamp(metadata) ^ wal.as_ref().map_or(0, stamp);
        Self { bytes: metadata.len(), stamp, watch_stamp: watch_stamp(metadata, wal.as_ref()), named, path }
    }

    pub(crate) fn is_json_lines(&self) -> bool {
        is_json_lines(&self.path)
    }
}

/// False only if the user lacks the permission. It is safe on any database.
pub(crate) fn is_readable(path: &Path) -> bool {
    !files::check_readable(path).is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_json_lines(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zst")
}

pub(crate) fn has_database_extension(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    [&b".db"[..], b".sqlite", b".sqlite3", b".vscdb"].iter().any(|ending| name.ends_with(ending))
}

/// The folder `levels` above `path`.
pub(crate) fn above(path: &Path, levels: usize) -> &Path {
    path.ancestors().nth(levels).unwrap_or(Path::new(""))
}

pub(crate) fn is_compressed(path: &Path) -> bool {
    is_json_lines(path) && path.extension().is_some_and(|extension| extension == "zst")
}

/// The path that a compressed file had before it was compressed. Any other path stays as it is.
pub(crate) fn as_expanded(path: &Path) -> PathBuf {
    if is_compressed(path) { path.with_extension("") } else { path.to_owned() }
}

/// Whether a file that is found in a folder could be in one of the built-in formats.
pub(crate) fn may_be_history(path: &Path) -> bool {
    let name = name_of(path);
    let is_document = || [".json", ".db", ".sqlite", ".zip"].iter().any(|ending| name.ends_with(ending));
    is_json_lines(path) || is_document() && !is_among(name, PRIVATE_FILES)
}

/// A hash of the inode, size and modification time, which changes whenever the content does.
pub(crate) fn stamp(metadata: &Metadata) -> i64 {
    let files::FileStamp { identity, bytes, modified_at: (seconds, nanos), .. } = files::stamp(metadata);
    stable_hash(&[[identity, bytes, seconds.cast_unsigned(), nanos.cast_unsigned()]
        .map(u64::to_le_bytes)
        .as_flattened()])
}

/// Like [`stamp`], but it also changes with the permissions, which decide whether the file or folder can be read.
pub(crate) fn watch_stamp(metadata: &Metadata, wal: Option<&Metadata>) -> i64 {
    FxBuildHasher.hash_one((files::stamp(metadata), wal.map(files::stamp))).cast_signed()
}

/// The metadata of the WAL beside a database. Recent rows may be in the WAL only.
pub(crate) fn wal_of(path: &Path) -> Option<Metadata> {
    if !has_database_extension(path) {
        return None;
    }
    let mut name = path.as_os_str().to_owned();
    name.push("-wal");
    std::fs::metadata(name).ok()
}

/// A text that changes whenever any file at or under `path` does.
pub(crate) fn stamps(path: &Path) -> String {
    files_under(path)
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| format!("{};", stamp(&file)))
        .collect()
}

/// The regular files at or under `path`, sorted by name. No symlink is followed, not even `path` itself.
pub(crate) fn files_under(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name().into_iter();
    entries.flatten().filter(|entry| entry.file_type().is_file())
}

pub(crate) fn modified_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// The UUID that a file's name ends in, extensions aside.
pub(crate) fn last_uuid(path: &Path) -> Option<SessionId> {
    let stem = name_of(path).split('.').next()?;
    stem.get(stem.len().checked_sub(UUID_CHARS)?..)?.parse().ok()
}

/// Whether `name` matches one of these glob patterns, which are separated by spaces.
pub(crate) fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| fast_glob::glob_match(pattern, name))
}
