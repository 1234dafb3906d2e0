//! Where a session runs, and the Git repository around that place.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Serialize, Serializer};

use super::error::{IoContext, Result};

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
        // The final `.` makes a file an error too.
        fs::canonicalize(path.join(".")).map(Self::around).on("find the directory", path)
    }

    /// The workspace at `path`, which may be gone or on another machine.
    pub(crate) fn recorded(path: &Path) -> Self {
        if path.is_relative() {
            return Self { path: path.to_owned(), worktree: None, repository: None };
        }
        Self::at(path).unwrap_or_else(|_| Self::around(path.components().collect()))
    }

    fn around(path: PathBuf) -> Self {
        let (worktree, repository) =
            path.ancestors().find_map(|folder| Some((folder.to_owned(), common_git_dir(folder)?))).unzip();
        Self::of_parts(path, worktree, repository)
    }

    /// A repository of dotfiles in the home folder does not make one project of everything there, so it is left out.
    pub(crate) fn of_parts(path: PathBuf, worktree: Option<PathBuf>, repository: Option<PathBuf>) -> Self {
        static HOME: LazyLock<Option<PathBuf>> =
            LazyLock::new(|| std::env::home_dir().and_then(|home| home.canonicalize().ok()));
        if worktree.is_some() && worktree == *HOME {
            return Self { path, worktree: None, repository: None };
        }
        Self { path, worktree, repository }
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it stands for no folder at all, as that of a web chat does. Its path is then empty.
    pub fn is_nowhere(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// What to show a person for it.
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
        let head = path_in_file(&git_dir(self.worktree.as_ref()?).join("HEAD"), b"ref: refs/heads/")?;
        // A repository that keeps its references in a table has only this placeholder here.
        Some(head.to_string_lossy().into()).filter(|branch| branch != ".invalid")
    }

    /// Whether Git's index has a file with this in its name.
    #[cfg(feature = "import")]
    pub(crate) fn may_track(&self, name: &str) -> bool {
        let index =
            self.worktree.as_ref().and_then(|worktree| fs::File::open(git_dir(worktree).join("index")).ok());
        let finder = aho_corasick::AhoCorasick::new([name]).ok();
        index.zip(finder).is_some_and(|(index, finder)| finder.stream_find_iter(index).next().is_some())
    }

    /// The top of the Git working tree that holds the directory.
    pub fn worktree(&self) -> Option<&Path> {
        self.worktree.as_deref()
    }

    /// The Git directory that all worktrees of the repository share.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_deref()
    }
}

impl Serialize for Workspace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.path.display())
    }
}

/// Follows the layout in gitrepository-layout(5), so that no `git` process is needed.
fn git_dir(worktree: &Path) -> PathBuf {
    let dot_git = worktree.join(".git");
    path_in_file(&dot_git, b"gitdir:").map_or(dot_git, |linked| worktree.join(linked))
}

fn common_git_dir(worktree: &Path) -> Option<PathBuf> {
    let mut git_dir = git_dir(worktree);
    if !git_dir.join("HEAD").exists() {
        return None;
    }
    if let Some(common) = path_in_file(&git_dir.join("commondir"), b"") {
        git_dir = git_dir.join(common);
    }
    fs::canonicalize(git_dir).ok()
}

fn path_in_file(file: &Path, label: &[u8]) -> Option<PathBuf> {
    let line = file.is_file().then(|| fs::read(file))?.ok()?;
    Some(OsStr::from_bytes(line.strip_prefix(label)?.trim_ascii()).into())
}
