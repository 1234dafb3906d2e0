//! What a source file is, judged from outside: by its name, size and times.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::{DirEntry, WalkDir};

use crate::model::id::{SessionId, stable_hash};

/// These hold keys or account details, and are not opened even to see what they are.
const PRIVATE_FILES: &str = ".* auth.json credentials* oauth* secrets* user.json users.json providers.json \
    google_accounts.json *-tokens.json config.json settings.json crush.json";

pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    pub(crate) look: FileStamp,
    /// It was asked for by name, not found in a folder.
    pub(crate) named: bool,
}

/// How a file or folder looks from outside.
#[derive(Clone, Copy, Default)]
pub(crate) struct FileStamp {
    /// Changes whenever it does.
    pub(crate) stamp: i64,
    /// In seconds.
    pub(crate) modified_at: i64,
}

impl SourceFile {
    pub(crate) fn is_json_lines(&self) -> bool {
        is_json_lines(&self.path)
    }
}

impl FileStamp {
    /// That of something absent is the default.
    pub(crate) fn at(path: &Path) -> Self {
        path.metadata().map_or_else(|_| Self::default(), |metadata| Self::of(path, &metadata))
    }

    pub(crate) fn of(path: &Path, metadata: &Metadata) -> Self {
        // A database's recent rows can be in its WAL alone.
        let wal = |mut name: OsString| {
            name.push("-wal");
            std::fs::metadata(name).ok()
        };
        let wal = is_database(path).then(|| wal(path.into())).flatten();
        let (wal_stamp, wal_time) = wal.map_or((0, 0), |wal| (stamp(&wal), wal.mtime()));
        Self { stamp: stamp(metadata) ^ wal_stamp, modified_at: metadata.mtime().max(wal_time) }
    }
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_json_lines(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zst")
}

pub(crate) fn is_database(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    [&b".db"[..], b".sqlite", b".vscdb"].iter().any(|ending| name.ends_with(ending))
}

/// The folder `levels` above `path`.
pub(crate) fn above(path: &Path, levels: usize) -> &Path {
    path.ancestors().nth(levels).unwrap_or(Path::new(""))
}

pub(crate) fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// Whether a file that is found in a folder could be in one of the built-in formats.
pub(crate) fn may_be_history(path: &Path) -> bool {
    let name = name_of(path);
    let is_document = || [".json", ".db", ".sqlite", ".zip"].iter().any(|ending| name.ends_with(ending));
    is_json_lines(path) || is_document() && !is_among(name, PRIVATE_FILES)
}

pub(crate) fn stamp(metadata: &Metadata) -> i64 {
    let times = [metadata.mtime(), metadata.mtime_nsec()].map(i64::cast_unsigned);
    stable_hash(&[[metadata.ino(), metadata.len(), times[0], times[1]].map(u64::to_le_bytes).as_flattened()])
}

/// What changes whenever any file at or under `path` does.
pub(crate) fn stamps(path: &Path) -> String {
    files_under(path)
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| format!("{};", stamp(&file)))
        .collect()
}

/// The regular files at or under `path`, by name. No symlink is followed, not even `path` itself.
pub(crate) fn files_under(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name().into_iter();
    entries.flatten().filter(|entry| entry.file_type().is_file())
}

pub(crate) fn modified_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// The UUID that a file's name ends in, extensions aside.
pub(crate) fn last_uuid(path: &Path) -> Option<SessionId> {
    let stem = crate::import::source::file::name_of(path).split('.').next()?;
    stem.get(stem.len().checked_sub(36)?..)?.parse().ok()
}

/// Whether one of the space-separated `patterns` is `name`. Each may start or end with `*`.
pub(crate) fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| {
        match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
            (Some(end), _) => name.ends_with(end),
            (_, Some(start)) => name.starts_with(start),
            _ => name == pattern,
        }
    })
}
