//! Finding the files that could be transcripts, without opening any.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::FailedSource;
use crate::store::Store;

pub(super) struct SourceFile {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    /// Changes whenever the file does.
    pub(super) stamp: String,
    /// It was asked for by name, not found in a folder.
    pub(super) named: bool,
}

impl SourceFile {
    pub(super) fn is_json_lines(&self) -> bool {
        is_json_lines(&self.path)
    }
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_json_lines(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zst")
}

/// Every candidate under `roots`, with parents before their delegated runs and forks.
pub(super) fn find(
    roots: &[PathBuf],
    is_candidate: impl Fn(&Path) -> bool,
    store: &Store,
    failed: &mut Vec<FailedSource>,
) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for root in roots {
        let mut fail =
            |path: &Path, error: String| failed.push(FailedSource { path: path.to_owned(), error });
        let Ok(root) =
            root.canonicalize().inspect_err(|error| fail(root, format!("cannot find it: {error}")))
        else {
            continue;
        };
        let is_searched = |entry: &DirEntry| {
            entry.depth() == 0 || !matches!(name_of(entry.path()), ".git" | "node_modules")
        };
        for entry in WalkDir::new(&root).into_iter().filter_entry(is_searched) {
            match entry.and_then(|entry| {
                Ok((
                    (entry.depth() == 0 || is_candidate(entry.path()))
                        .then(|| entry.metadata())
                        .transpose()?,
                    entry,
                ))
            }) {
                Ok((Some(metadata), entry)) if metadata.is_file() => {
                    let (named, stamp) = (entry.depth() == 0, stamp(&metadata));
                    files.push(SourceFile { path: entry.into_path(), bytes: metadata.len(), stamp, named });
                }
                Ok((_, entry)) if entry.depth() == 0 && !entry.file_type().is_dir() => {
                    fail(&root, "it is not a regular file".into())
                }
                Ok(_) => {}
                Err(error) => fail(
                    error.path().unwrap_or(&root),
                    format!(
                        "cannot read it: {}",
                        error.io_error().map_or(error.to_string(), ToString::to_string)
                    ),
                ),
            }
        }
    }
    files.retain(|file| file.is_json_lines() || !store.is_database_file(&file.path));
    // Names start with the time wherever forks and runs have files of their own, except for Claude Code's runs.
    files.sort_by_cached_key(|file| {
        (
            name_of(&file.path).starts_with("agent-"),
            file.path.file_name().map(ToOwned::to_owned),
            file.path.clone(),
        )
    });
    files.dedup_by(|a, b| a.path == b.path);
    files
}

/// Whether a file that is found in a folder could be in one of the built-in formats.
pub(super) fn may_be_history(path: &Path) -> bool {
    let name = name_of(path);
    let may_hold_keys = name.starts_with('.') || name == "auth.json" || name.starts_with("credentials");
    let is_document = [".json", ".db", ".sqlite"].iter().any(|ending| name.ends_with(ending));
    is_json_lines(path) || is_document && !may_hold_keys
}

fn stamp(metadata: &Metadata) -> String {
    format!("{} {} {}.{};", metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// What changes whenever any file at or under `path` does.
pub(super) fn stamps(path: &Path) -> String {
    files_under(path).filter_map(|entry| entry.metadata().ok()).map(|metadata| stamp(&metadata)).collect()
}

/// The regular files at or under `path`, by name. No symlink is followed, not even `path` itself.
pub(super) fn files_under(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name().into_iter();
    entries.flatten().filter(|entry| entry.file_type().is_file())
}
