//! A repository's commits and files, through the `git` program.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use jiff::Timestamp;

use crate::sys::paths;

/// Why Git gave no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("cannot run git: {0}")]
    NotRun(#[from] io::Error),
    /// The first line of what Git printed.
    #[error("git says: {0}")]
    Refused(String),
    #[error("git has stopped at {0}: either that names nothing, or the repository cannot be read")]
    Stopped(String),
}

pub(crate) type GitResult<T> = Result<T, GitError>;

/// A repository, as seen from one of its worktrees.
pub(crate) struct Repository {
    worktree: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) struct Commit {
    pub(crate) hash: String,
    pub(crate) parents: Vec<String>,
    /// When the commit was first made. An amend or a rebase keeps this time.
    pub(crate) authored_at: Timestamp,
    pub(crate) committed_at: Timestamp,
    /// The first line of its message.
    pub(crate) subject: String,
}

/// A running `git cat-file`, which gives any number of objects for the price of one process.
pub(crate) struct Objects {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Repository {
    pub(crate) fn at(worktree: &Path) -> Self {
        Self { worktree: worktree.to_owned() }
    }

    pub(crate) fn worktree(&self) -> &Path {
        &self.worktree
    }

    pub(crate) fn objects(&self) -> GitResult<Objects> {
        let mut command = self.command(["cat-file", "--batch"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?);
        Ok(Objects { child, output })
    }

    /// The commits that these revisions reach, such as `main..topic`, newest first.
    pub(crate) fn commits_in(&self, revisions: &[&str]) -> GitResult<Vec<String>> {
        self.lines_of([&["rev-list", "--end-of-options"], revisions, &["--"]].concat())
    }

    /// The commits up to `last` that have changed a file since a time, newest first.
    pub(crate) fn commits_changing(
        &self,
        last: &str,
        path: &Path,
        since: Timestamp,
    ) -> GitResult<Vec<String>> {
        let since = format!("--max-age={}", since.as_second().max(0));
        self.lines_of(["rev-list", &since, last, "--"].map(OsStr::new).into_iter().chain([path.as_os_str()]))
    }

    /// The commits of a shallow clone whose parents were not fetched.
    pub(crate) fn shallow_commits(&self) -> Vec<String> {
        let list = super::common_dir(&self.worktree)
            .and_then(|folder| std::fs::read_to_string(folder.join("shallow")).ok());
        list.unwrap_or_default().lines().map(String::from).collect()
    }

    /// The commits on any branch with a line in their message that matches a regular expression, newest first.
    pub(crate) fn commits_saying(&self, pattern: &str) -> GitResult<Vec<String>> {
        self.lines_of(["rev-list", "--branches", "--remotes", "HEAD", "-E", "--grep", pattern, "--"])
    }

    pub(super) fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = super::command(&super::git_dir(&self.worktree));
        command
            .current_dir(&self.worktree)
            .args(["--literal-pathspecs", "-c", "core.quotePath=true"])
            .args(arguments);
        command
    }

    pub(super) fn lines_of(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> GitResult<Vec<String>> {
        let mut lines = Vec::new();
        self.stream(arguments, "", |line| lines.push(String::from_utf8_lossy(line).into()))?;
        Ok(lines)
    }

    /// Runs Git on `input`, and calls `take` with each line of its output, without the line's end.
    pub(super) fn stream(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &str,
        mut take: impl FnMut(&[u8]),
    ) -> GitResult<()> {
        let mut command = self.command(arguments);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
        };
        let mut complaint = Vec::new();
        // Git would stop if any of the three pipes were left full, so each has a thread.
        let read = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            scope.spawn(|| stderr.read_to_end(&mut complaint));
            BufReader::new(stdout).split(b'\n').try_for_each(|line| line.map(|line| take(&line)))
        });
        if !child.wait()?.success() {
            let complaint = String::from_utf8_lossy(&complaint);
            let fatal = complaint.lines().find_map(|line| line.strip_prefix("fatal: "));
            return Err(GitError::Refused(fatal.or(complaint.lines().next()).unwrap_or_default().to_owned()));
        }
        Ok(read?)
    }
}

impl Objects {
    /// The commit that a revision such as `HEAD~2` names, if it names one.
    pub(crate) fn commit(&mut self, revision: &str) -> GitResult<Option<Commit>> {
        let found = self.read(format!("{revision}^{{commit}}").as_bytes(), u64::MAX)?;
        Ok(found.and_then(|object| Commit::parse(object.hash, &String::from_utf8_lossy(&object.bytes))))
    }

    /// The text of a file in a commit. `None` if there is no such file, or if it is binary or over `max_bytes`.
    pub(crate) fn text(&mut self, commit: &str, path: &Path, max_bytes: u64) -> GitResult<Option<String>> {
        let path = if cfg!(windows) { paths::with_slashes(path).into() } else { path.to_owned() };
        let found =
            self.read(&[commit.as_bytes(), b":", path.as_os_str().as_encoded_bytes()].concat(), max_bytes)?;
        let is_text = |object: &Object| object.kind == "blob" && !object.bytes.contains(&0);
        Ok(found.filter(is_text).map(|object| String::from_utf8_lossy(&object.bytes).into()))
    }

    fn read(&mut self, name: &[u8], max_bytes: u64) -> GitResult<Option<Object>> {
        // A name ends with its line, so this one cannot be asked for.
        if name.contains(&b'\n') {
            return Ok(None);
        }
        let input = self.child.stdin.as_mut().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        let mut header = Vec::new();
        if input.write_all(&[name, b"\n"].concat()).is_err()
            || self.output.read_until(b'\n', &mut header)? == 0
        {
            return Err(GitError::Stopped(String::from_utf8_lossy(name).replace("^{commit}", "")));
        }
        // An object that is there has the header `HASH KIND SIZE`.
        let header = String::from_utf8_lossy(&header);
        let [hash, kind, size] = Vec::from_iter(header.split_whitespace())[..] else { return Ok(None) };
        let Ok(size) = size.parse::<u64>() else { return Ok(None) };
        let mut with_line_end = self.output.by_ref().take(size + 1);
        if size > max_bytes {
            io::copy(&mut with_line_end, &mut io::sink())?;
            return Ok(None);
        }
        let mut bytes = Vec::new();
        with_line_end.read_to_end(&mut bytes)?;
        bytes.pop();
        Ok(Some(Object { hash: hash.to_owned(), kind: kind.to_owned(), bytes }))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Closing its input is not enough while another child that is being started has a copy of that pipe.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Object {
    hash: String,
    kind: String,
    bytes: Vec<u8>,
}

impl Commit {
    fn parse(hash: String, object: &str) -> Option<Self> {
        let (header, message) = object.split_once("\n\n").unwrap_or((object, ""));
        let fields = |name| header.lines().filter_map(move |line| line.strip_prefix(name));
        // A person's field ends with the seconds and the time zone.
        let time = |name| Timestamp::from_second(fields(name).next()?.rsplit(' ').nth(1)?.parse().ok()?).ok();
        let committed_at = time("committer ")?;
        Some(Self {
            hash,
            parents: fields("parent ").map(String::from).collect(),
            authored_at: time("author ").unwrap_or(committed_at),
            committed_at,
            subject: message.trim_start().lines().next().unwrap_or_default().trim().to_owned(),
        })
    }
}
