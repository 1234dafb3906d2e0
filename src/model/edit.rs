//! What a call to any agent's edit, write or patch tool does to files, as far as its arguments say.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::patch;
use crate::sys::json;

const WRITERS: [&str; 8] =
    ["write", "write_file", "edit", "edit_file", "multiedit", "notebookedit", "str_replace", "replace"];
const PATCHERS: [&str; 2] = ["apply_patch", "patch"];
/// Codex also applies a patch from a command or a script.
const SHELLS: [&str; 5] = ["shell", "local_shell_call", "shell_command", "exec_command", "exec"];
pub(super) const PATH_FIELDS: [&str; 4] = ["path", "file_path", "filePath", "notebook_path"];
const OLD_FIELDS: [&str; 4] = ["old_string", "oldString", "old_text", "oldText"];
const NEW_FIELDS: [&str; 5] = ["new_string", "newString", "new_text", "newText", "new_source"];
/// After this, a comparison settles for a longer diff.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(crate) struct FileEdit {
    /// As the call gave it.
    pub(crate) path: String,
    pub(crate) action: Action,
    pub(crate) hunks: Vec<Hunk>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Write,
    Edit,
    Delete,
    MoveTo(String),
}

/// Text that takes the place of other text.
#[derive(Debug, Default)]
pub(crate) struct Hunk {
    /// Where it applies, if the call says so in words of its own.
    pub(crate) place: String,
    pub(crate) old: String,
    pub(crate) new: String,
    /// It may start and end in the middle of a line.
    pub(crate) is_fragment: bool,
    /// It replaces every occurrence.
    pub(crate) is_everywhere: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Kept,
    Removed,
    Added,
}

impl Hunk {
    /// The lines of both texts, without their ends, in the order of a diff.
    pub(crate) fn lines(&self) -> Vec<(Mark, &str)> {
        let (old, new) = (Vec::from_iter(self.old.lines()), Vec::from_iter(self.new.lines()));
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&old, &new);
        let line =
            |change: similar::Change<&str>| match (change.tag(), change.old_index(), change.new_index()) {
                (ChangeTag::Delete, Some(at), _) => Some((Mark::Removed, old[at])),
                (ChangeTag::Insert, _, Some(at)) => Some((Mark::Added, new[at])),
                (_, _, at) => Some((Mark::Kept, new[at?])),
            };
        diff.iter_all_changes().filter_map(line).collect()
    }
}

pub(super) fn is_among(tool: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(tool))
}

pub(super) fn may_edit(tool: &str) -> bool {
    [&WRITERS[..], &PATCHERS, &SHELLS].iter().any(|names| is_among(tool, names))
}

pub(crate) fn edits(tool: &str, arguments: &[u8]) -> Vec<FileEdit> {
    let is_patch = || {
        let text = String::from_utf8_lossy(arguments);
        // A command may only be writing a patch down.
        text.contains(patch::START)
            && (is_among(tool, &PATCHERS) || is_among(tool, &SHELLS) && text.contains(PATCHERS[0]))
    };
    if !is_among(tool, &WRITERS) && !is_patch() {
        return Vec::new();
    }
    let fields =
        json::parse::<Value>(arguments).unwrap_or_else(|_| String::from_utf8_lossy(arguments).into());
    match field(&fields, &PATH_FIELDS) {
        Some(path) => vec![of_fields(path, &fields)],
        None if is_among(tool, &WRITERS) => {
            patch::of_numbered_lines(fields["input"].as_str().unwrap_or_default())
        }
        None => patches_among(&fields),
    }
}

/// The first of `names` that is a string in `fields`.
pub(super) fn field<'a>(fields: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| fields[name].as_str())
}

fn of_fields(path: &str, fields: &Value) -> FileEdit {
    let replacement = |edit: &Value| {
        let is_everywhere = edit["replace_all"] == true || edit["replaceAll"] == true;
        Some(Hunk {
            place: if is_everywhere { "everywhere" } else { "" }.to_owned(),
            old: field(edit, &OLD_FIELDS).unwrap_or_default().to_owned(),
            new: field(edit, &NEW_FIELDS)?.to_owned(),
            is_fragment: true,
            is_everywhere,
        })
    };
    let (action, hunks) = match fields["content"].as_str() {
        Some(content) => (Action::Write, vec![Hunk { new: content.to_owned(), ..Hunk::default() }]),
        None => {
            let several = fields["edits"].as_array().into_iter().flatten();
            (Action::Edit, several.chain([fields]).filter_map(replacement).collect())
        }
    };
    FileEdit { path: path.to_owned(), action, hunks }
}

/// A patch is all of the arguments, or a string among them.
fn patches_among(arguments: &Value) -> Vec<FileEdit> {
    let fields = arguments.as_object().into_iter().flat_map(|fields| fields.values()).chain([arguments]);
    let texts = fields.flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
    let mut edits = Vec::from_iter(texts.filter_map(Value::as_str).flat_map(patch::within));
    if let Some(folder) = arguments["workdir"].as_str() {
        let moved = |path: &mut String| *path = Path::new(folder).join(&path).to_string_lossy().into();
        for edit in &mut edits {
            moved(&mut edit.path);
            if let Action::MoveTo(path) = &mut edit.action {
                moved(path);
            }
        }
    }
    edits
}
