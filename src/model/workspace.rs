//! Where a session runs, and the Git repository around that place.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::{IoContext, Result};
use crate::sys::{folders, git, paths};

/// The canonical directory that a session started in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workspace {
    pub(crate) path: PathBuf,
    pub(crate) worktree: Option<PathBuf>,
    pub(crate) repository: Option<PathBuf>,
}

impl Workspace {
    /// The workspace at `path`, whichever symlinks lead there.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let folder =
            |found: PathBuf| if found.is_dir() { Ok(found) } else { Err(ErrorKind::NotADirectory.into()) };
        paths::canonical(path).and_then(folder).map(Self::around).on("find the directory", path)
    }

    /// The workspace at `path`, which may be gone or on another machine.
    pub fn recorded(path: &Path) -> Self {
        if path.is_relative() {
            return Self { path: path.to_owned(), worktree: None, repository: None };
        }
        Self::at(path).unwrap_or_else(|_| Self::around(paths::likeliest_spelling(path)))
    }

    fn around(path: PathBuf) -> Self {
        let (worktree, repository) =
            path.ancestors().find_map(|folder| Some((folder.to_owned(), git::common_dir(folder)?))).unzip();
        Self::of_parts(path, worktree, repository)
    }

    /// A repository in the home folder is ignored. It holds dotfiles, and must not make one project of
    /// everything under that folder.
    pub(crate) fn of_parts(path: PathBuf, worktree: Option<PathBuf>, repository: Option<PathBuf>) -> Self {
        if worktree.is_some() && worktree.as_deref() == Self::dotfiles_worktree() {
            return Self { path, worktree: None, repository: None };
        }
        Self { path, worktree, repository }
    }

    /// The worktree that [`Self::of_parts`] leaves out, which is the home folder.
    pub(crate) fn dotfiles_worktree() -> Option<&'static Path> {
        static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| paths::canonical(folders::home()?).ok());
        HOME.as_deref()
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the session has no folder, as a web chat has none. The path is then empty.
    pub fn is_nowhere(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// The workspace as it is shown to a person.
    pub(crate) fn label(&self) -> std::path::Display<'_> {
        if self.is_nowhere() { Path::new("(no folder)") } else { &self.path }.display()
    }

    /// Whether the path no longer leads to a directory. Not being able to tell is an error.
    pub fn is_gone(&self) -> Result<bool> {
        match fs::metadata(&self.path) {
            _ if self.is_nowhere() => Ok(false),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(true),
            found => found.map(|found| !found.is_dir()).on("look at", &self.path),
        }
    }

    /// The branch that is checked out there now.
    pub(crate) fn branch(&self) -> Option<String> {
        git::branch(self.worktree.as_ref()?)
    }

    /// The top of the Git working tree that holds the directory.
    pub fn worktree(&self) -> Option<&Path> {
        self.worktree.as_deref()
    }

    /// The Git directory that all worktrees of the repository share.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_deref()
    }

    /// The folder by which its repository is known, the same for every worktree and submodule. Outside Git, the
    /// directory itself.
    pub fn project(&self) -> &Path {
        let Some(repository) = &self.repository else { return &self.path };
        let git_folder = repository.ancestors().find(|folder| folder.ends_with(".git"));
        git_folder.and_then(Path::parent).unwrap_or(repository)
    }
}

impl Serialize for Workspace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.path.display())
    }
}

/// JSON has only the path, so its repository is the one that is around that path on this machine.
impl<'de> Deserialize<'de> for Workspace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PathBuf::deserialize(deserializer).map(|path| Self::recorded(&path))
    }
}
