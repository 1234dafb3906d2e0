//! What commits changed, and which commit each line of a file comes from.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::repository::{GitResult, Repository};
use crate::sys::files;

/// Without these, a repository's config could name programs that prepare or compare its files.
const NO_HELPERS: [&str; 2] = ["--no-textconv", "--no-ext-diff"];

/// How one commit changed one file. Lines count from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileDiff {
    pub(crate) commit: String,
    /// `None` if the commit adds the file.
    pub(crate) old_path: Option<PathBuf>,
    /// `None` if the commit deletes the file.
    pub(crate) new_path: Option<PathBuf>,
    pub(crate) removed: Vec<Range<usize>>,
    pub(crate) added: Vec<Range<usize>>,
}

/// Lines that one commit gave their present form.
#[derive(Debug, Default)]
pub(crate) struct Origin {
    pub(crate) commit: String,
    /// The file's path in that commit.
    pub(crate) path: PathBuf,
    /// The commit's parent and the file's path there, unless the file was new.
    pub(crate) previous: Option<(String, PathBuf)>,
    /// Each line that was asked about, and the line that it is in that commit. Both count from 0.
    pub(crate) lines: Vec<(usize, usize)>,
}

impl Repository {
    /// The text files in which these commits add or remove lines. Of a merge, those are the lines that no parent has.
    pub(crate) fn diffs(&self, commits: &[&str]) -> GitResult<Vec<FileDiff>> {
        let options =
            ["diff-tree", "--stdin", "--root", "-r", "-M", "-c", "-p", "-U0", "--ignore-submodules"];
        let mut reader = PatchReader::default();
        self.stream(options.iter().chain(&NO_HELPERS), &(commits.join("\n") + "\n"), |line| {
            reader.take(line)
        })?;
        Ok(reader.diffs)
    }

    /// Git's blame of some lines of a file in a commit. It follows renames.
    pub(crate) fn origins(&self, commit: &str, path: &Path, lines: Range<usize>) -> GitResult<Vec<Origin>> {
        let lines = format!("-L{},{}", lines.start + 1, lines.end);
        // A commit that the config says to ignore may be an agent's, and the file that lists those may be missing.
        let options = ["blame", "--porcelain", "--no-ignore-revs-file", NO_HELPERS[0], &lines, commit, "--"];
        let mut origins = FxHashMap::<(String, PathBuf), Origin>::default();
        // Git tells of a commit only at its first line, and again if it has the file under several paths.
        let mut known = FxHashMap::<String, (PathBuf, Option<(String, PathBuf)>)>::default();
        let mut previous = None;
        let mut header = None::<(String, usize, usize)>;
        self.stream(options.iter().map(OsStr::new).chain([path.as_os_str()]), "", |line| {
            let text = String::from_utf8_lossy(line);
            let Some((commit, then, now)) = &header else {
                header = line_header(&text);
                return;
            };
            if let Some((parent, path)) = text.strip_prefix("previous ").and_then(|rest| rest.split_once(' '))
            {
                previous = Some((parent.to_owned(), unquoted(path)));
            } else if let Some(path) = text.strip_prefix("filename ") {
                known.insert(commit.clone(), (unquoted(path), previous.take()));
            } else if text.starts_with('\t') {
                let (path, previous) = known.get(commit).cloned().unwrap_or_default();
                let new = Origin { commit: commit.clone(), path: path.clone(), previous, lines: Vec::new() };
                origins.entry((commit.clone(), path)).or_insert(new).lines.push((*now, *then));
                header = None;
            }
        })?;
        Ok(origins.into_values().collect())
    }

    /// The path that a file has in `HEAD`, if the index has it renamed.
    pub(crate) fn staged_rename(&self, path: &Path) -> GitResult<Option<PathBuf>> {
        let options = ["diff-index", "--cached", "-M", "--diff-filter=R", "--name-status"];
        let renames = self.lines_of(options.iter().chain(&NO_HELPERS).chain(&["HEAD", "--"]))?;
        Ok(renames.iter().find_map(|line| match Vec::from_iter(line.split('\t'))[..] {
            [_, old, new] if unquoted(new) == path => Some(unquoted(old)),
            _ => None,
        }))
    }

    /// The paths that a file had before its renames, newest first, each with the commit that renamed it.
    pub(crate) fn former_paths(&self, path: &Path) -> GitResult<Vec<(String, PathBuf)>> {
        let options =
            ["log", "--follow", "--diff-filter=R", "--name-status", "--format=%H", "--no-show-signature"];
        let options = options.iter().chain(&NO_HELPERS).chain(&["HEAD", "--"]);
        let mut renames = Vec::new();
        let mut commit = String::new();
        for line in self.lines_of(options.map(OsStr::new).chain([path.as_os_str()]))? {
            match line.split('\t').nth(1) {
                Some(old) => renames.push((commit.clone(), unquoted(old))),
                None if !line.is_empty() => commit = line,
                None => {}
            }
        }
        Ok(renames)
    }
}

/// Parses `HASH LINE_THEN LINE_NOW`.
fn line_header(line: &str) -> Option<(String, usize, usize)> {
    let mut fields = line.split(' ');
    let commit = fields.next()?.to_owned();
    let mut index = || fields.next()?.parse::<usize>().ok()?.checked_sub(1);
    Some((commit, index()?, index()?))
}

/// Reads patches with no context, each after a line with the hash of its commit.
#[derive(Default)]
struct PatchReader {
    diffs: Vec<FileDiff>,
    commit: String,
    old_path: Option<PathBuf>,
    hunk: Option<Hunk>,
}

/// How far a hunk has been read.
struct Hunk {
    /// Each of its lines starts with a mark for each parent of the commit.
    parents: usize,
    old_line: usize,
    new_line: usize,
}

impl PatchReader {
    fn take(&mut self, line: &[u8]) {
        // A line of a hunk can look like a file's header, but a hunk ends only at a line with no mark.
        self.hunk.take_if(|_| !line.first().is_some_and(|first| b" +-\\".contains(first)));
        if let Some((hunk, diff)) = self.hunk.as_mut().zip(self.diffs.last_mut()) {
            return hunk.take(line, diff);
        }
        let line = String::from_utf8_lossy(line);
        if let Some(path) = line.strip_prefix("--- ") {
            self.old_path = path_in_patch(path);
        } else if let Some(path) = line.strip_prefix("+++ ") {
            let (commit, old_path) = (self.commit.clone(), self.old_path.take());
            self.diffs.push(FileDiff {
                commit,
                old_path,
                new_path: path_in_patch(path),
                ..FileDiff::default()
            });
        } else if line.starts_with("@@") {
            self.hunk = Hunk::of_header(&line);
        } else if line.len() >= 40 && line.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            self.commit = line.into();
        }
    }
}

impl Hunk {
    /// Parses `@@ -START,COUNT +START,COUNT @@`. A merge's has a further `@` and old range for each further parent.
    fn of_header(header: &str) -> Option<Self> {
        let fields = Vec::from_iter(header.split(' '));
        let parents = fields[0].len() - 1;
        let start = |index: usize| fields.get(index)?.get(1..)?.split(',').next()?.parse::<usize>().ok();
        Some(Self {
            parents,
            old_line: start(1)?.saturating_sub(1),
            new_line: start(parents + 1)?.saturating_sub(1),
        })
    }

    fn take(&mut self, line: &[u8], diff: &mut FileDiff) {
        let marks = &line[..self.parents.min(line.len())];
        let extend = |ranges: &mut Vec<Range<usize>>, line: usize| match ranges.last_mut() {
            Some(last) if last.end == line => last.end += 1,
            _ => ranges.push(line..line + 1),
        };
        if marks == b"-" {
            extend(&mut diff.removed, self.old_line);
            self.old_line += 1;
        } else if !marks.contains(&b'-') && !marks.starts_with(b"\\") {
            if marks.iter().all(|&mark| mark == b'+') {
                extend(&mut diff.added, self.new_line);
            }
            self.new_line += 1;
        }
    }
}

/// Parses `a/PATH` or `b/PATH`. A tab follows a path that has a space.
fn path_in_patch(field: &str) -> Option<PathBuf> {
    (field != "/dev/null").then(|| unquoted(field.trim_end_matches('\t')).components().skip(1).collect())
}

/// Git puts a path with unusual bytes in quotes, and escapes them as C does.
fn unquoted(path: &str) -> PathBuf {
    let Some(escaped) = path.strip_prefix('"').and_then(|path| path.strip_suffix('"')) else {
        return path.into();
    };
    let mut bytes = Vec::new();
    let mut rest = escaped.as_bytes();
    loop {
        let (byte, length) = match rest {
            [] => return files::path_from_bytes(bytes),
            [b'\\', high @ b'0'..=b'3', middle, low, ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', letter, ..] => {
                // These letters stand for the control codes from 7 on.
                (
                    b"abtnvfr"
                        .iter()
                        .position(|known| known == letter)
                        .map_or(*letter, |index| index as u8 + 7),
                    2,
                )
            }
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_path_is_decoded() {
        assert_eq!(unquoted(r#""caf\303\251\t\"\\""#), Path::new("café\t\"\\"));
        assert_eq!(path_in_patch("b/a b\t").unwrap(), Path::new("a b"));
    }

    #[test]
    fn a_hunks_lines_are_never_taken_for_headers() {
        let hash = "a".repeat(40);
        let mut reader = PatchReader::default();
        for line in
            [&hash, "--- /dev/null", "+++ b/x", "@@ -3 +2,2 @@ fn", "--- a", "\\ No newline", "+++ b", "+"]
        {
            reader.take(line.as_bytes());
        }
        let [diff] = &reader.diffs[..] else { panic!() };
        assert_eq!((&diff.commit, &diff.old_path), (&hash, &None));
        assert_eq!((&diff.removed[0], &diff.added[0]), (&(2..3), &(1..3)));
    }

    #[test]
    fn a_merge_adds_only_the_lines_that_no_parent_has() {
        let mut reader = PatchReader::default();
        for line in ["--- a/x", "+++ b/x", "@@@ -4,1 -4,2 +4,2 @@@", "- ours", " -theirs", "+ kept", "++both"]
        {
            reader.take(line.as_bytes());
        }
        assert_eq!(reader.diffs[0].added.iter().cloned().flatten().collect::<Vec<_>>(), [4]);
    }
}
