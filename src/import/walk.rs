//! Finding the files that could be transcripts, without opening any.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{FailedSource, Importer, parts, places};
use crate::model::id::stable_hash;
use crate::store::{Place, Store};

/// These hold keys or account details, and are not opened even to see what they are.
const PRIVATE_FILES: &str = ".* auth.json credentials* oauth* secrets* user.json users.json providers.json \
    google_accounts.json *-tokens.json config.json settings.json crush.json";

pub(super) struct SourceFile {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    pub(super) look: Look,
    /// It was asked for by name, not found in a folder.
    pub(super) named: bool,
}

/// How a file or folder looks from outside.
#[derive(Clone, Copy, Default)]
pub(super) struct Look {
    /// Changes whenever it does.
    pub(super) stamp: i64,
    /// In seconds.
    pub(super) modified_at: i64,
}

/// A search for candidates.
pub(super) struct Walk<'a, 'b> {
    importers: &'a [Box<dyn Importer + 'b>],
    /// The folders in which a link to a folder is followed, as a project's may be kept elsewhere.
    places: OnceCell<Vec<Place>>,
    /// What is under a root, and has not changed since this second, is left out.
    since: i64,
}

#[derive(Default)]
pub(super) struct Found {
    /// Parents come before their forks, and mostly before their delegated runs.
    pub(super) files: Vec<SourceFile>,
    pub(super) folders: Vec<(PathBuf, Look)>,
    /// Those that were not followed, but lead to a folder or a candidate.
    pub(super) links: Vec<PathBuf>,
    pub(super) failed: Vec<FailedSource>,
    /// How many files were no candidates.
    pub(super) others: usize,
}

impl SourceFile {
    pub(super) fn is_json_lines(&self) -> bool {
        is_json_lines(&self.path)
    }
}

impl Look {
    /// That of something absent is the default.
    pub(super) fn at(path: &Path) -> Self {
        path.metadata().map_or_else(|_| Self::default(), |metadata| Self::of(path, &metadata))
    }

    fn of(path: &Path, metadata: &Metadata) -> Self {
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

impl<'a, 'b> Walk<'a, 'b> {
    pub(super) fn new(importers: &'a [Box<dyn Importer + 'b>], since: i64) -> Self {
        Self { importers, places: OnceCell::new(), since }
    }

    /// All that is at or under `roots`.
    pub(super) fn find(&self, roots: &[PathBuf], store: &Store) -> Found {
        let mut found = Found::default();
        roots.iter().for_each(|root| self.search(root, &mut found));
        let files = &mut found.files;
        files.retain(|file| file.is_json_lines() || !store.is_database_file(&file.path));
        // Forks have names that start with the time. A database has more of a chat than a transcript of it does.
        files.sort_by_cached_key(|file| {
            let name = name_of(&file.path);
            (
                name.starts_with("agent"),
                !is_database(&file.path),
                name.to_owned(),
                file.path.as_os_str().to_owned(),
                !file.named,
            )
        });
        files.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        found
    }

    fn search(&self, root: &Path, found: &mut Found) {
        let mut entries = WalkDir::new(root).into_iter();
        while let Some(entry) = entries.next() {
            match entry.and_then(|entry| Ok((entry.file_type().is_dir(), self.take(entry, found)?))) {
                Ok((true, false)) => entries.skip_current_dir(),
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                    found.fail(error.path().unwrap_or(root), format!("cannot read it: {cause}"));
                }
            }
        }
    }

    fn is_candidate(&self, path: &Path) -> bool {
        self.importers.iter().any(|importer| importer.may_own(path))
    }

    /// Whether it is one of the many other things that some programs keep for each project.
    fn is_clutter(&self, path: &Path) -> bool {
        let Some(above) = path.parent().and_then(Path::parent) else { return false };
        let mut rules = self.importers.iter().filter_map(|importer| importer.only_in_projects());
        let name = name_of(above);
        rules.any(|(place, only)| place.ends_with(name) && above.ends_with(place) && name_of(path) != only)
    }

    /// False if it is not wanted, nor anything in it.
    fn take(&self, entry: DirEntry, found: &mut Found) -> walkdir::Result<bool> {
        let (path, kind, is_root) = (entry.path(), entry.file_type(), entry.depth() == 0);
        if !is_root && self.is_clutter(path) {
            return Ok(false);
        }
        if kind.is_symlink() && !is_root {
            let places = || self.places.get_or_init(|| places::present(self.importers));
            match path.is_dir() {
                true if places().iter().any(|place| path.parent() == Some(&place.path)) => {
                    self.search(path, found)
                }
                is_dir if is_dir || self.is_candidate(path) => found.links.push(path.to_owned()),
                _ => {}
            }
            return Ok(false);
        }
        let is_wanted = if kind.is_dir() {
            !matches!(name_of(path), ".git" | "node_modules")
        } else {
            self.is_candidate(path)
        };
        if !is_root && !is_wanted {
            found.others += 1;
            return Ok(false);
        }
        let metadata =
            if is_root { path.metadata().or_else(|_| entry.metadata()) } else { entry.metadata() }?;
        if !is_root && metadata.ctime() < self.since {
            return Ok(false);
        }
        let look = Look::of(path, &metadata);
        if metadata.is_dir() {
            found.folders.push((entry.into_path(), look));
        } else if metadata.is_file() {
            found.files.push(SourceFile {
                path: entry.into_path(),
                bytes: metadata.len(),
                look,
                named: is_root,
            });
        } else if is_root {
            found.fail(path, "it is not a regular file".into());
        }
        Ok(true)
    }
}

impl Found {
    fn fail(&mut self, path: &Path, error: String) {
        self.failed.push(FailedSource { path: path.to_owned(), error });
    }
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn is_json_lines(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zst")
}

pub(super) fn is_database(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    [&b".db"[..], b".sqlite", b".vscdb"].iter().any(|ending| name.ends_with(ending))
}

/// The folder `levels` above `path`.
pub(super) fn above(path: &Path, levels: usize) -> &Path {
    path.ancestors().nth(levels).unwrap_or(Path::new(""))
}

pub(super) fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// Whether a file that is found in a folder could be in one of the built-in formats.
pub(super) fn may_be_history(path: &Path) -> bool {
    let name = name_of(path);
    let is_document = || [".json", ".db", ".sqlite", ".zip"].iter().any(|ending| name.ends_with(ending));
    is_json_lines(path) || is_document() && !parts::is_among(name, PRIVATE_FILES)
}

pub(super) fn stamp(metadata: &Metadata) -> i64 {
    let times = [metadata.mtime(), metadata.mtime_nsec()].map(i64::cast_unsigned);
    stable_hash(&[[metadata.ino(), metadata.len(), times[0], times[1]].map(u64::to_le_bytes).as_flattened()])
}

/// What changes whenever any file at or under `path` does.
pub(super) fn stamps(path: &Path) -> String {
    files_under(path)
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| format!("{};", stamp(&file)))
        .collect()
}

/// The regular files at or under `path`, by name. No symlink is followed, not even `path` itself.
pub(super) fn files_under(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name().into_iter();
    entries.flatten().filter(|entry| entry.file_type().is_file())
}
