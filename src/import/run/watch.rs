//! Comparing the followed files with the store's watch list, and working out what that list should become.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::import::find::walk::Found;
use crate::import::formats::importer::Importers;
use crate::import::source::file;
use crate::model::error::Result;
use crate::store::{FollowedPath, Store, WatchList, WatchUpdate, WatchedPath};
use crate::sys::{files, parallel, paths};

/// Some file systems keep times only to within this. A folder that has changed so lately could gain a file, and still
/// have the same stamp.
const COARSE_TIME_SECONDS: u64 = 2;

/// Checking fewer paths than this takes less time than starting threads saves.
const MANY_PATHS: usize = 500;
const PATHS_PER_TASK: usize = 50;

/// How much has to be looked into.
#[derive(PartialEq, Eq)]
pub(super) enum Extent {
    /// These files, and all that is in these folders.
    Paths(Vec<PathBuf>),
    Everything,
}

/// The stamps that one scan has taken.
#[derive(Default)]
pub(super) struct NewStamps {
    paths: BTreeMap<PathBuf, i64>,
    side_files: BTreeMap<PathBuf, i64>,
}

/// What has changed since the list was saved. `version` is that of the importers.
pub(super) fn changes(list: &WatchList, version: i64) -> Extent {
    if list.version != version {
        return Extent::Everything;
    }
    let changed = changed_among(&list.paths);
    if changed.iter().any(|watched| watched.is_side_file) {
        return Extent::Everything;
    }
    Extent::Paths(changed.into_iter().map(|watched| watched.path.clone()).collect())
}

/// The paths whose stamps are no longer the same. A long list is checked on several cores.
fn changed_among(paths: &[WatchedPath]) -> Vec<&WatchedPath> {
    let per_task = if paths.len() < MANY_PATHS { MANY_PATHS } else { PATHS_PER_TASK };
    let tasks = Vec::from_iter(paths.chunks(per_task));
    let has_changed = |watched: &&WatchedPath| stamp_at(&watched.path) != watched.stamp;
    parallel::map(&tasks, || (), |(), &paths| Vec::from_iter(paths.iter().filter(has_changed))).concat()
}

impl NewStamps {
    pub(super) fn add_found(&mut self, found: &Found, importers: Importers) {
        for (path, metadata) in &found.folders {
            self.paths.insert(path.clone(), folder_stamp(metadata));
        }
        for file in &found.files {
            self.paths.insert(file.path.clone(), file.watch_stamp);
            for importer in importers.iter() {
                importer.side_files(&file.path).into_iter().for_each(|path| self.add_side_file(path));
            }
        }
    }

    pub(super) fn add_absent(&mut self, paths: Vec<PathBuf>) {
        self.paths.extend(paths.into_iter().map(|path| (path, WatchedPath::ABSENT)));
    }

    pub(super) fn add_side_file(&mut self, path: PathBuf) {
        self.side_files.entry(path).or_insert_with_key(|path| stamp_at(path));
    }

    /// Has the next command look at `path`, whether or not it changes.
    pub(super) fn check_again(&mut self, path: PathBuf) {
        if let Some(stamp) = self.side_files.get_mut(&path) {
            *stamp = WatchedPath::UNCHECKED;
        }
        self.paths.insert(path, WatchedPath::UNCHECKED);
    }

    /// How `list` must change, now that all within `extent` has been looked at.
    pub(super) fn difference(
        mut self,
        list: &WatchList,
        extent: &Extent,
        places: &[FollowedPath],
        store: &Store,
    ) -> Result<WatchUpdate> {
        self.drop_redacted(places, store)?;
        // The folder above it will tell if it comes back.
        let is_in_place =
            |path: &Path| places.iter().any(|place| place.path != path && paths::is_under(path, &place.path));
        self.paths.retain(|path, stamp| *stamp != WatchedPath::ABSENT || !is_in_place(path));
        self.paths.retain(|path, _| !self.side_files.contains_key(path));

        let roots = match extent {
            Extent::Paths(roots) => Some(BTreeSet::from_iter(roots.iter().map(PathBuf::as_path))),
            Extent::Everything => None,
        };
        // Only a scan of everything has checked all the files that depend on a side file.
        let was_looked_at = |old: &WatchedPath| {
            roots.as_ref().is_none_or(|roots| {
                !old.is_side_file && old.path.ancestors().any(|above| roots.contains(above))
            })
        };

        let mut update = WatchUpdate::default();
        for old in &list.paths {
            if was_looked_at(old)
                && !self.paths.contains_key(&old.path)
                && !self.side_files.contains_key(&old.path)
            {
                update.removed.push(old.path.clone());
            }
        }
        for (stamps, is_side_file) in [(self.paths, false), (self.side_files, true)] {
            for (path, stamp) in stamps {
                let new = WatchedPath { path, stamp, is_side_file };
                let may_replace = |old: &WatchedPath| {
                    was_looked_at(old) || stamp == WatchedPath::UNCHECKED && !old.is_side_file
                };
                if list.get(&new.path).is_none_or(|old| *old != new && may_replace(old)) {
                    update.changed.push(new);
                }
            }
        }
        Ok(update)
    }

    /// A path that holds a redacted secret must not be saved. Its whole place is looked through each time instead.
    fn drop_redacted(&mut self, places: &[FollowedPath], store: &Store) -> Result<()> {
        let all = Vec::from_iter(self.paths.keys().chain(self.side_files.keys()).cloned());
        let names = store.remembered_as(all.iter().map(PathBuf::as_path))?;
        for (path, _) in all.iter().zip(names).filter(|(path, name)| *path != name) {
            self.paths.remove(path);
            self.side_files.remove(path);
            if let Some(place) = places.iter().find(|place| paths::is_under(path, &place.path)) {
                self.check_again(place.path.clone());
            }
        }
        Ok(())
    }
}

fn stamp_at(path: &Path) -> i64 {
    match path.metadata() {
        Ok(metadata) => file::watch_stamp(&metadata, file::wal_of(path).as_ref()),
        Err(_) => WatchedPath::ABSENT,
    }
}

fn folder_stamp(metadata: &Metadata) -> i64 {
    if Timestamp::now().as_second().abs_diff(files::stamp(metadata).changed_at.0) <= COARSE_TIME_SECONDS {
        return WatchedPath::UNCHECKED;
    }
    file::watch_stamp(metadata, None)
}
