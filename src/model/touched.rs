//! The files that a tool call reads or changes, as far as its arguments say.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::edit::{self, Action};
use super::shell;
use crate::sys::{json, paths};

const READERS: [&str; 7] =
    ["read", "read_file", "read_file_v2", "readfile", "view", "view_file", "notebookread"];
pub(super) const MAX_PATH_BYTES: usize = 4096;

/// A file that a call names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TouchedFile {
    /// Relative to the session's workspace, if it is within it.
    pub path: String,
    /// The call writes or removes it, rather than reading it.
    pub changed: bool,
}

/// The files that a call to `tool` names. `arguments` is called only if that tool can name files.
pub(crate) fn touched_files<A: AsRef<[u8]>>(
    tool: &str,
    arguments: impl FnOnce() -> Option<A>,
    workspace: &Path,
) -> Vec<TouchedFile> {
    let is_reader = is_reader(tool);
    if !is_reader && !edit::may_edit(tool) {
        return Vec::new();
    }
    let Some(arguments) = arguments() else { return Vec::new() };
    // Each path comes with whether the call changes that file.
    let mut paths = Vec::new();
    if is_reader {
        let fields = json::parse(arguments.as_ref()).unwrap_or_default();
        paths.extend(edit::field(&fields, edit::PATH_FIELDS).map(|path| (path.to_owned(), false)));
    } else {
        let by_commands = shell::effects(tool, arguments.as_ref());
        for edit in edit::edits(tool, arguments.as_ref()).into_iter().chain(by_commands.edits) {
            paths.push((edit.path, true));
            if let Action::MoveTo(path) = edit.action {
                paths.push((path, true));
            }
        }
        paths.extend(by_commands.reads.into_iter().map(|path| (path, false)));
    }
    let paths = paths.into_iter().filter(|(path, _)| (1..=MAX_PATH_BYTES).contains(&path.len()));
    paths.map(|(path, changed)| TouchedFile { path: within(workspace, path.as_ref()), changed }).collect()
}

/// The files that an answer with this note changed.
pub(crate) fn applied_files(note: &str, workspace: &Path) -> Vec<TouchedFile> {
    let paths = edit::applied_files(note).filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()));
    paths.map(|path| TouchedFile { path: within(workspace, path.as_ref()), changed: true }).collect()
}

/// `path` relative to `workspace`, if it is within it. It is the same on every system, and has `/` between its names.
pub(crate) fn within(workspace: &Path, path: &Path) -> String {
    // No link is followed, as the file may be long gone.
    let whole = paths::joined(workspace, path);
    let whole = if paths::is_of_windows(&whole) { paths::with_slashes(&whole).into() } else { whole };
    let whole = path_clean::clean(whole);
    paths::with_slashes(&paths::below(&whole, workspace).unwrap_or(whole))
}

/// Whether the `path` in a call is the one that was `saved` with it, for a session that is now in `workspace`.
pub(crate) fn is_saved_as(path: &str, saved: &str, workspace: &Path) -> bool {
    // After a move of the workspace, only the end of an absolute path is the same.
    within(workspace, path.as_ref()) == saved
        || paths::with_slashes(path.as_ref()).ends_with(&format!("/{saved}"))
}

pub(crate) fn is_reader(tool: &str) -> bool {
    edit::is_among(tool, &READERS)
}

/// Replaces each absolute path with the longest path in `relative` that it ends in, if there is one.
pub(crate) fn shorten(files: &mut [TouchedFile], relative: &[String]) {
    for TouchedFile { path, .. } in
        files.iter_mut().filter(|file| paths::is_absolute_anywhere(file.path.as_ref()))
    {
        let ends = relative.iter().filter(|end| Path::new(path).ends_with(end));
        if let Some(end) = ends.max_by_key(|end| end.len()) {
            path.clone_from(end);
        }
    }
}
