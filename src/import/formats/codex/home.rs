//! What Codex keeps for all threads in one home folder: their titles, and their transcripts, which it calls
//! rollouts.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::import::draft::parts::text;
use crate::import::source::file;
use crate::import::source::lines::Lines;
use crate::store::ForeignDatabase;
use crate::sys::folders;

pub(super) const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
const ID_CHARS: usize = 36;

/// For each thread id, its title and how often it has been renamed.
pub(super) struct Titles(HashMap<String, (String, u32)>);

pub(super) struct Rollouts {
    /// A thread's files, oldest first. Each revert starts another.
    by_thread: HashMap<String, Vec<PathBuf>>,
    /// Each file, by the last id in its name.
    by_id: HashMap<String, PathBuf>,
}

/// The home folder of a rollout, and whether the rollout is in one of Codex's own [`FOLDERS`]. If it is not,
/// its own folder serves as the home.
pub(super) fn root_of(path: &Path) -> (&Path, bool) {
    let in_home = path.ancestors().find(|folder| FOLDERS.contains(&file::name_of(folder)));
    (in_home.unwrap_or(path).parent().unwrap_or(path), in_home.is_some())
}

impl Titles {
    /// The database and the index file that hold the titles.
    pub(super) fn files(root: &Path) -> [PathBuf; 2] {
        let state =
            folders::path_from_env("CODEX_SQLITE_HOME").unwrap_or(root.to_owned()).join("state_5.sqlite");
        [state, root.join("session_index.jsonl")]
    }

    pub(super) fn read(root: &Path) -> Self {
        let [state, index] = Self::files(root);
        let sql = "SELECT id, name FROM threads WHERE name IS NOT NULL";
        let names = ForeignDatabase::open(&state).and_then(|state| state.pairs(sql)).unwrap_or_default();
        let mut titles: HashMap<_, _> = names.into_iter().map(|(thread, name)| (thread, (name, 0))).collect();
        let is_regular_file = index.symlink_metadata().is_ok_and(|file| file.is_file());
        if is_regular_file && let Ok(mut lines) = Lines::open(&index) {
            while let Ok(Some(entry)) = lines.next() {
                let (title, namings) = titles.entry(text(&entry["id"]).to_owned()).or_default();
                *title = text(&entry["thread_name"]).to_owned();
                *namings += 1;
            }
        }
        Self(titles)
    }

    pub(super) fn of(&self, thread: &str) -> (Option<String>, u32) {
        self.0.get(thread).map_or((None, 0), |(title, namings)| (Some(title.clone()), *namings))
    }
}

impl Rollouts {
    pub(super) fn read(root: &Path, is_home: bool) -> Self {
        let files = if is_home {
            Vec::from_iter(FOLDERS.iter().flat_map(|folder| file::files_under(&root.join(folder))))
        } else {
            // A stray file may be in the home folder, which would take minutes to walk.
            Vec::from_iter(walkdir::WalkDir::new(root).max_depth(1).sort_by_file_name().into_iter().flatten())
        };
        let mut by_name = BTreeMap::new();
        for file in files {
            // Names start with the time. A plain file sorts before its compressed copy, and wins.
            if let Some(name) = stem(file.path()) {
                by_name.entry(name.to_owned()).or_insert_with(|| file.path().to_owned());
            }
        }
        let mut by_thread = HashMap::<_, Vec<_>>::new();
        let mut by_id = HashMap::new();
        for (name, path) in by_name {
            if let Some(thread) = thread_in(&name) {
                by_thread.entry(thread.to_owned()).or_default().push(path.clone());
            }
            if let Some(id) = last_id(&name) {
                by_id.entry(id.to_owned()).or_insert(path);
            }
        }
        Self { by_thread, by_id }
    }

    pub(super) fn of_thread(&self, thread: &str) -> &[PathBuf] {
        self.by_thread.get(thread).map_or(&[], Vec::as_slice)
    }

    pub(super) fn named(&self, id: &str) -> Option<&Path> {
        self.by_id.get(id).map(PathBuf::as_path)
    }
}

/// A rollout's file name without `rollout-` and the extension. `None` for any other file.
pub(super) fn stem(path: &Path) -> Option<&str> {
    let name = file::name_of(path).strip_prefix("rollout-")?;
    name.strip_suffix(".jsonl").or(name.strip_suffix(".jsonl.zst"))
}

/// The thread id in `<time>-<thread>[_<rollout>]`.
pub(super) fn thread_in(stem: &str) -> Option<&str> {
    last_id(stem.split('_').next()?)
}

fn last_id(name: &str) -> Option<&str> {
    name.get(name.len().checked_sub(ID_CHARS)?..)
}
