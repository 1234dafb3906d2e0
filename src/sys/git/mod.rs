//! All that raw asks of Git.
//!
//! Finding a repository and its branch happens in every command, so that reads the few files which
//! gitrepository-layout(5) describes. Everything else is left to the `git` program, which knows every format.

mod history;
mod notes;
mod repository;
#[cfg(any(feature = "import", feature = "sync"))]
mod url;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{files, paths};

pub(crate) use self::history::{FileDiff, Origin};
pub(crate) use self::repository::{Commit, GitError, Objects, Repository};
#[cfg(any(feature = "import", feature = "sync"))]
pub(crate) use self::url::normalised_url;

/// The Git directory that all worktrees of a repository share, if `folder` is the top of one of them, or is a bare
/// repository that has some.
pub(crate) fn common_dir(folder: &Path) -> Option<PathBuf> {
    let mut git_dir = git_dir(folder);
    if !git_dir.join("HEAD").exists() {
        let is_bare =
            !folder.ends_with(".git") && ["HEAD", "worktrees"].iter().all(|name| folder.join(name).exists());
        return is_bare.then(|| folder.to_owned());
    }
    if let Some(common) = path_in_file(&git_dir.join("commondir"), b"") {
        git_dir = git_dir.join(common);
    }
    paths::canonical(git_dir).ok()
}

/// The branch that is checked out in a worktree. `None` if `HEAD` is detached.
pub(crate) fn branch(worktree: &Path) -> Option<String> {
    let git_dir = git_dir(worktree);
    let head = path_in_file(&git_dir.join("HEAD"), b"ref: refs/heads/")?;
    // A repository that keeps its references in a reftable has only this placeholder in the file.
    if head == Path::new(".invalid") {
        let reference = run(&git_dir, &["symbolic-ref", "--quiet", "HEAD"])?;
        return reference.strip_prefix("refs/heads/").map(String::from);
    }
    Some(head.to_string_lossy().into())
}

/// Whether the file with this name, at the top of a worktree, is in Git's index. It may be, if Git cannot say.
pub(crate) fn may_be_tracked(worktree: &Path, name: &str) -> bool {
    if common_dir(worktree).is_none() {
        return false;
    }
    let listed =
        run(&git_dir(worktree), &["ls-files", "--full-name", "--", &format!(":(top,literal){name}")]);
    listed.is_none_or(|names| !names.is_empty())
}

/// The first commit of the checked-out branch. A shallow clone does not have it.
pub(crate) fn root_commit(repository: &Path) -> Option<String> {
    if repository.join("shallow").exists() {
        return None;
    }
    run(repository, &["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"])
}

/// The URL of `origin`, or else of the first remote. It may hold a password.
pub(crate) fn origin_url(repository: &Path) -> Option<String> {
    let remotes = run(repository, &["remote"])?;
    let remote = remotes.lines().min_by_key(|&name| name != "origin")?;
    // This expands the short forms that `insteadOf` defines.
    run(repository, &["remote", "get-url", "--", remote])
}

/// The URLs in a repository's own config, as they are written there. Unlike [`origin_url`], this starts no process.
pub(crate) fn written_urls(repository: &Path) -> Vec<String> {
    let config = fs::read_to_string(repository.join("config")).unwrap_or_default();
    let remotes = config.split("\n[").filter(|section| section.starts_with("remote "));
    remotes
        .flat_map(str::lines)
        .filter_map(|line| line.trim().strip_prefix("url = "))
        .map(String::from)
        .collect()
}

/// In a linked worktree or a submodule, `.git` is a file that names the Git directory.
fn git_dir(worktree: &Path) -> PathBuf {
    let dot_git = worktree.join(".git");
    path_in_file(&dot_git, b"gitdir:").map_or(dot_git, |linked| worktree.join(linked))
}

fn path_in_file(file: &Path, label: &[u8]) -> Option<PathBuf> {
    if !file.is_file() {
        return None;
    }
    let line = fs::read(file).ok()?;
    Some(files::path_from_bytes(line.strip_prefix(label)?.trim_ascii().to_vec()))
}

/// What Git prints. `None` if it fails, or is not installed.
fn run(git_dir: &Path, arguments: &[&str]) -> Option<String> {
    let output = command(git_dir).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(output.stdout.trim_ascii()).into())
}

/// Git, set up so that the repository's own config cannot have it run another program or use the network.
fn command(git_dir: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .arg("--git-dir")
        .arg(git_dir)
        // Reading the index would start the monitor, and writing a note would run a hook.
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        // A partial clone would fetch what it lacks, through whatever program its config names.
        .env("GIT_ALLOW_PROTOCOL", "")
        // In a Git hook, these name the parts of another repository.
        .env_remove("GIT_INDEX_FILE")
        .env_remove("GIT_COMMON_DIR")
        .env_remove("GIT_WORK_TREE");
    command
}
