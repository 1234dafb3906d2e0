//! Finding the files that could be transcripts, without opening any.

use std::cell::OnceCell;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::places;
use crate::import::FailedSource;
use crate::import::formats::importer::Importer;
use crate::import::source::file::{SourceFile, has_database_extension, name_of};
use crate::store::{FollowedPath, Store};

/// A search for candidates, which are files whose path some importer may own.
pub(crate) struct Walk<'a, 'b> {
    importers: &'a [Box<dyn Importer + 'b>],
    /// The usual places. A symlink to a folder is followed only if it is directly in one of them, because a
    /// person may keep one project's transcripts elsewhere.
    places: OnceCell<Vec<FollowedPath>>,
}

#[derive(Default)]
pub(crate) struct Found {
    /// The candidates. A session's file comes before those of its forks, and usually before those of its
    /// runs.
    pub(crate) files: Vec<SourceFile>,
    pub(crate) folders: Vec<(PathBuf, Metadata)>,
    /// The symlinks that were skipped, although they lead to a folder or a candidate.
    pub(crate) links: Vec<PathBuf>,
    pub(crate) failed: Vec<FailedSource>,
    /// How many files were not candidates.
    pub(crate) others: usize,
}

impl<'a, 'b> Walk<'a, 'b> {
    pub(crate) fn new(importers: &'a [Box<dyn Importer + 'b>]) -> Self {
        Self { importers, places: OnceCell::new() }
    }

    /// Lists everything at or under `roots`.
    pub(crate) fn find(&self, roots: &[PathBuf], store: &Store) -> Found {
        let mut found = Found::default();
        roots.iter().for_each(|root| self.search(root, &mut found));
        let files = &mut found.files;
        files.retain(|file| file.is_json_lines() || !store.is_database_file(&file.path));
        // The files of runs, `agent-*`, go last. Databases go first, because they hold more of a chat than a
        // transcript does. Names start with the time, so sorting by name puts an original before its forks.
        files.sort_by_cached_key(|file| {
            let name = name_of(&file.path);
            (
                name.starts_with("agent"),
                !has_database_extension(&file.path),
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
            let skips_folder = entry.and_then(|entry| {
                let is_folder = entry.file_type().is_dir();
                let is_wanted = self.visit(entry, found)?;
                Ok(is_folder && !is_wanted)
            });
            match skips_folder {
                Ok(true) => entries.skip_current_dir(),
                Ok(false) => {}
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

    fn should_skip(&self, path: &Path) -> bool {
        self.importers.iter().any(|importer| importer.should_skip(path))
    }

    /// Adds `entry` to `found` if it is wanted. Returns false if the entry, and anything in it, is to be
    /// skipped.
    fn visit(&self, entry: DirEntry, found: &mut Found) -> walkdir::Result<bool> {
        let path = entry.path();
        let kind = entry.file_type();
        let is_root = entry.depth() == 0;
        if !is_root && self.should_skip(path) {
            return Ok(false);
        }
        if kind.is_symlink() && !is_root {
            let places = || self.places.get_or_init(|| places::present(self.importers));
            let is_folder = path.is_dir();
            if is_folder && places().iter().any(|place| path.parent() == Some(&place.path)) {
                self.search(path, found);
            } else if is_folder || self.is_candidate(path) {
                found.links.push(path.to_owned());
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
        if metadata.is_dir() {
            found.folders.push((entry.into_path(), metadata));
        } else if metadata.is_file() {
            found.files.push(SourceFile::new(entry.into_path(), &metadata, is_root));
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
