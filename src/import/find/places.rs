//! Where to look for history: the usual places of each agent, and the places that are followed.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::import::formats::importer::Importer;
use crate::import::formats::importers;
use crate::import::source::file;
use crate::model::error::Result;
use crate::model::workspace::Workspace;
use crate::store::{FollowedPath, ImportedFile, Store, WatchedPath, lossy_path};
use crate::sys::{folders, paths};

/// A folder with more unrelated files than this would be slow to follow, so only the transcripts in it are
/// followed.
pub(crate) const MAX_OTHER_FILES: usize = 10_000;

/// A followed folder or file, with what has been imported from it.
#[derive(Serialize)]
pub(crate) struct Followed {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) path: PathBuf,
    /// The agents that write there.
    pub(crate) sources: BTreeSet<String>,
    pub(crate) exists: bool,
    pub(crate) files: u64,
    pub(crate) sessions: u64,
    /// When something new was last read there.
    pub(crate) read_at: Option<Timestamp>,
}

/// A usual place on this machine that holds history, but is not followed.
#[derive(Serialize)]
pub(crate) struct Unfollowed {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) path: PathBuf,
    pub(crate) source: String,
}

/// The usual places of every agent, whether or not they exist.
pub(crate) fn usual(importers: &[Box<dyn Importer + '_>]) -> Vec<FollowedPath> {
    usual_if(importers, |_| true)
}

/// The usual places that exist. This is much faster than [`usual`], which also resolves missing paths.
pub(crate) fn present(importers: &[Box<dyn Importer + '_>]) -> Vec<FollowedPath> {
    usual_if(importers, Path::exists)
}

fn usual_if(importers: &[Box<dyn Importer + '_>], is_wanted: fn(&Path) -> bool) -> Vec<FollowedPath> {
    let home = folders::home().unwrap_or_default();
    let mut places = Vec::new();
    for importer in importers {
        for path in importer.usual_places(&home) {
            if is_wanted(&path)
                && let Some(path) = paths::resolved(&path)
            {
                places.push(FollowedPath { path, source: Some(importer.name().to_owned()) });
            }
        }
    }
    places
}

/// The paths at which agents would keep history inside `projects`, whether or not the files exist.
///
/// Only the agents that have a place among `places` are asked. See [`Importer::project_files`].
pub(crate) fn project_files(
    importers: &[Box<dyn Importer + '_>],
    places: &[FollowedPath],
    projects: &[Workspace],
) -> BTreeSet<PathBuf> {
    let home = folders::home().unwrap_or_default();
    let mut paths = BTreeSet::new();
    for importer in importers {
        if places.iter().any(|place| place.source.as_deref() == Some(importer.name())) {
            let found = importer.project_files(&home, projects);
            paths.extend(found.into_iter().map(|path| paths::canonical(&path).unwrap_or(path)));
        }
    }
    paths
}

/// The files that exist at the [`project_files`] paths of all [`projects`].
pub(crate) fn scattered_files(
    store: &Store,
    importers: &[Box<dyn Importer + '_>],
    places: &[FollowedPath],
) -> Result<Vec<PathBuf>> {
    let paths = project_files(importers, places, &projects(store)?);
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
}

/// The workspace of every session, and the current folder.
pub(crate) fn projects(store: &Store) -> Result<Vec<Workspace>> {
    let known = store.workspaces()?.into_iter().map(|(workspace, _)| workspace);
    Ok(known.chain(Workspace::at(".").ok()).collect())
}

/// The places that an import of `roots` covers completely.
///
/// These are the usual places under `roots`. With `takes_folders`, so is each root folder that holds no usual
/// place.
pub(crate) fn within(
    roots: &[PathBuf],
    mut usual: Vec<FollowedPath>,
    takes_folders: bool,
) -> Vec<FollowedPath> {
    usual.retain(|place| place.path.exists() && roots.iter().any(|root| place.path.starts_with(root)));
    let mut other_folders = Vec::new();
    if takes_folders {
        for root in roots {
            let holds_usual_place = usual.iter().any(|place| place.path.starts_with(root));
            if root.is_dir() && !holds_usual_place {
                other_folders.push(FollowedPath { path: root.clone(), source: None });
            }
        }
    }
    [usual, other_folders].concat()
}

pub(crate) fn not_yet_followed(
    mut chosen: Vec<FollowedPath>,
    followed: &[FollowedPath],
) -> Vec<FollowedPath> {
    chosen.retain(|place| !is_within(followed, &place.path));
    chosen
}

pub(crate) fn is_within(places: &[FollowedPath], path: &Path) -> bool {
    places.iter().any(|place| paths::is_under(path, &place.path))
}

pub(crate) fn is_followed(importers: &[Box<dyn Importer + '_>], source: &str) -> bool {
    importers.iter().any(|importer| importer.is_followed() && importer.name() == source)
}

/// Where catching up starts: the followed `places`, and the imported transcripts that lie outside them.
pub(crate) fn roots(
    places: &[FollowedPath],
    known: &HashMap<PathBuf, ImportedFile>,
    importers: &[Box<dyn Importer + '_>],
) -> BTreeSet<PathBuf> {
    let is_alone = |(path, file): &(&PathBuf, &ImportedFile)| {
        file.source.as_ref().is_some_and(|source| is_followed(importers, source)) && !is_within(places, path)
    };
    let alone = known.iter().filter(is_alone).map(|(path, _)| path);
    places.iter().map(|place| &place.path).chain(alone).cloned().collect()
}

/// Every followed folder and file, sorted by path.
pub(crate) fn followed(store: &Store) -> Result<Vec<Followed>> {
    let places = store.places()?;
    let known = store.imported_files()?;
    let importers = importers();
    let empty = |path: PathBuf| {
        let usual = places.iter().filter(|place| place.path == path).filter_map(|place| place.source.clone());
        Followed {
            sources: usual.collect(),
            exists: path.exists(),
            path,
            files: 0,
            sessions: 0,
            read_at: None,
        }
    };
    let mut all: Vec<Followed> = roots(&places, &known, &importers).into_iter().map(empty).collect();
    for (path, file) in &known {
        let Some(source) = file.source.clone().filter(|source| is_followed(&importers, source)) else {
            continue;
        };
        let nearest = path
            .ancestors()
            .find_map(|above| all.binary_search_by(|root| root.path.as_path().cmp(above)).ok());
        if let Some(root) = nearest.map(|at| &mut all[at]) {
            root.sources.insert(source);
            root.files += 1;
            root.sessions += file.sessions;
            root.read_at = root.read_at.max(file.read_at.map(Into::into));
        }
    }
    Ok(all)
}

/// The usual places that hold something, but have not been imported whole. No transcript is opened.
pub(crate) fn unfollowed(store: &Store) -> Result<Vec<Unfollowed>> {
    let importers = importers();
    let is_history =
        |path: &Path| file::is_json_lines(path) || importers.iter().any(|importer| importer.owns_path(path));
    let holds_history = |place: &FollowedPath| {
        let mut entries = walkdir::WalkDir::new(&place.path).into_iter().flatten();
        place.path.is_file() || entries.any(|entry| is_history(entry.path()) || entry.path_is_symlink())
    };
    let places = not_yet_followed(usual(&importers), &store.places()?).into_iter().filter(holds_history);
    Ok(places
        .map(|FollowedPath { path, source }| Unfollowed { path, source: source.unwrap_or_default() })
        .collect())
}

/// The transcripts that the last command had to leave unread, and that the user still has no permission to read.
pub(crate) fn unreadable(store: &Store) -> Result<Vec<PathBuf>> {
    let watched = store.watch_list()?.map(|list| list.paths).unwrap_or_default();
    let unread = watched.into_iter().filter(|watched| watched.stamp == WatchedPath::UNCHECKED);
    Ok(unread.map(|watched| watched.path).filter(|path| !file::is_readable(path)).collect())
}
