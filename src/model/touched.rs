//! The files that a tool call reads or changes, as far as its arguments say.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::json;

const READERS: [&str; 3] = ["read", "read_file", "notebookread"];
const WRITERS: [&str; 6] = ["write", "write_file", "edit", "edit_file", "multiedit", "notebookedit"];
/// Codex applies a patch through any of these, and OpenCode through the first two.
const PATCHERS: [&str; 5] = ["apply_patch", "patch", "shell", "shell_command", "exec_command"];
const PATCH_START: &str = "*** Begin Patch";
const PATCH_LABELS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
const MAX_PATH_BYTES: usize = 4096;

/// A file that a call names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TouchedFile {
    /// Relative to the session's workspace, if it is within it.
    pub path: String,
    /// The call writes or removes it, rather than reading it.
    pub changed: bool,
}

#[derive(Deserialize)]
struct OneFile {
    #[serde(alias = "file_path", alias = "filePath", alias = "notebook_path")]
    path: String,
}

/// The files of a call to `tool`. `arguments` is asked for only if that tool can name any.
pub(crate) fn touched_files<A: AsRef<[u8]>>(
    tool: &str,
    arguments: impl FnOnce() -> Option<A>,
    workspace: &Path,
) -> Vec<TouchedFile> {
    let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(tool));
    let paths = if is_among(&READERS) || is_among(&WRITERS) {
        arguments()
            .and_then(|arguments| json::parse::<OneFile>(arguments.as_ref()).ok())
            .map(|file| vec![file.path])
    } else if is_among(&PATCHERS) {
        arguments().map(|arguments| patched_paths(&String::from_utf8_lossy(arguments.as_ref())))
    } else {
        None
    };
    let paths = paths.into_iter().flatten().filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()));
    paths
        .map(|path| TouchedFile { path: within(workspace, path.as_ref()), changed: !is_among(&READERS) })
        .collect()
}

/// The paths in a patch, which is either all of the arguments or a string among them.
fn patched_paths(arguments: &str) -> Vec<String> {
    if !arguments.contains(PATCH_START) {
        return Vec::new();
    }
    let parsed = json::parse::<Value>(arguments.as_bytes()).unwrap_or(arguments.into());
    let fields = parsed.as_object().into_iter().flat_map(|fields| fields.values()).chain([&parsed]);
    let texts = fields.flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
    let lines = texts.filter_map(Value::as_str).flat_map(str::lines);
    lines
        .filter_map(|line| {
            PATCH_LABELS.iter().find_map(|label| Some(line.strip_prefix(label)?.trim().to_owned()))
        })
        .collect()
}

/// `path` without `.` and `..`. No link is followed, as the file may be long gone.
fn within(workspace: &Path, path: &Path) -> String {
    let mut whole = PathBuf::new();
    for part in workspace.join(path).components() {
        if part != Component::ParentDir || !whole.pop() {
            whole.push(part);
        }
    }
    whole.strip_prefix(workspace).unwrap_or(&whole).to_string_lossy().into()
}
