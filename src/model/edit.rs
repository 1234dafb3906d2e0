//! What a call to any agent's edit, write or patch tool does to files, as far as its arguments say.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::message::Message;
use super::{patch, shell};
use crate::sys::{json, paths};

/// Aider has no edit tool, and applies the edits in an answer's text. The answer's note then has this prefix,
/// and a path, for each file.
pub(crate) const APPLIED: &str = "Applied edit to ";
const WRITERS: &[&str] = &[
    "write",
    "write_file",
    "write_to_file",
    "create",
    "create_file",
    "edit",
    "edit_file",
    "edit_file_v2",
    "editor",
    "multiedit",
    "notebookedit",
    "notebook_edit",
    "str_replace",
    "strreplace",
    "str_replace_editor",
    "replace",
    "search_replace",
    "replace_in_file",
    "apply_diff",
    "replace_string_in_file",
    "multi_replace_string_in_file",
    "insert_edit_into_file",
    "text_editor",
    "developer__text_editor",
    "developer__write",
    "developer__edit",
    "writefile",
    "strreplacefile",
    "file_editor",
    "fs_write",
    "replace_file_content",
    "multi_replace_file_content",
    "patch",
];
const PATCHERS: [&str; 3] = ["apply_patch", "ApplyPatch", "patch"];
/// Codex also applies a patch from a command or a script.
const SHELLS: [&str; 5] = ["shell", "local_shell_call", "shell_command", "exec_command", "exec"];
pub(super) const PATH_FIELDS: &[&str] = &[
    "path",
    "file_path",
    "filePath",
    "absolutePath",
    "notebook_path",
    "target_file",
    "relativeWorkspacePath",
    "TargetFile",
    "AbsolutePath",
];
const CONTENT_FIELDS: &[&str] = &["content", "contents", "file_text", "text", "CodeContent"];
const OLD_FIELDS: &[&str] = &[
    "old_string",
    "oldString",
    "old_text",
    "oldText",
    "old_str",
    "before",
    "old",
    "oldStr",
    "TargetContent",
];
const NEW_FIELDS: &[&str] = &[
    "new_string",
    "newString",
    "new_text",
    "newText",
    "new_source",
    "new_str",
    "after",
    "code",
    "code_edit",
    "streamingContent",
    "new",
    "newStr",
    "ReplacementContent",
];
/// The fields that have one edit to the call's file, or a list of them.
const EDITS_FIELDS: [&str; 4] = ["edits", "edit", "content", "ReplacementChunks"];
/// The lists in which each edit names its own file.
const BATCH_FIELDS: [&str; 2] = ["replacements", "operations"];
/// After this time, the diff algorithm settles for a diff that is not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(crate) struct FileEdit {
    /// The path as the call gave it.
    pub(crate) path: String,
    pub(crate) action: Action,
    pub(crate) hunks: Vec<Hunk>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Write,
    Edit,
    Delete,
    MoveTo(String),
}

/// Text that takes the place of other text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hunk {
    /// Where the hunk applies, if the call says so, as in the text after `@@`.
    pub(crate) place: String,
    pub(crate) old: String,
    pub(crate) new: String,
    /// The texts may start and end in the middle of a line.
    pub(crate) is_fragment: bool,
    /// The hunk replaces every occurrence of `old`.
    pub(crate) is_everywhere: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Kept,
    Removed,
    Added,
}

impl FileEdit {
    /// Where the file is after the edit.
    pub(crate) fn final_path(&self) -> &str {
        if let Action::MoveTo(path) = &self.action { path } else { &self.path }
    }
}

impl Hunk {
    /// The lines of both texts, without their ends, in the order of a diff.
    pub(crate) fn lines(&self) -> Vec<(Mark, &str)> {
        let old = Vec::from_iter(self.old.lines());
        let new = Vec::from_iter(self.new.lines());
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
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
    is_among(tool, WRITERS) || is_among(tool, &PATCHERS) || shell::is_shell(tool)
}

/// The edits that a message makes, be it a call or an answer whose edits its agent applied. `content` is its bytes.
pub(crate) fn in_message(message: &Message, content: &[u8]) -> Vec<FileEdit> {
    match (message.tool(), &message.note) {
        (None, Some(note)) => applied_edits(note, &String::from_utf8_lossy(content)),
        (tool, _) => edits(tool.unwrap_or_default(), content),
    }
}

/// The edits that a call to `tool` makes. There are none if the tool does not edit files.
pub(crate) fn edits(tool: &str, arguments: &[u8]) -> Vec<FileEdit> {
    let is_patch = || {
        let text = String::from_utf8_lossy(arguments);
        // A shell command counts only if it names `apply_patch`. Otherwise it may just be saving a patch to a
        // file.
        text.contains(patch::START)
            && (is_among(tool, &PATCHERS) || is_among(tool, &SHELLS) && text.contains(PATCHERS[0]))
    };
    if !is_among(tool, WRITERS) && !is_patch() {
        return Vec::new();
    }
    let fields =
        json::parse::<Value>(arguments).unwrap_or_else(|_| String::from_utf8_lossy(arguments).into());
    let batch = BATCH_FIELDS.iter().find_map(|name| fields[name].as_array());
    match field(&fields, PATH_FIELDS) {
        // Some edit tools can also view a file.
        Some(_) if fields["command"] == "view" => Vec::new(),
        None if let Some(batch) = batch => {
            batch.iter().filter_map(|edit| Some(of_fields(field(edit, PATH_FIELDS)?, edit))).collect()
        }
        // One agent's tool of this name has its blocks where others have a whole file.
        Some(path)
            if tool == "search_replace"
                && let Some(blocks) = fields["content"].as_str() =>
        {
            vec![FileEdit { path: path.to_owned(), action: Action::Edit, hunks: patch::hunks_in(blocks) }]
        }
        Some(path) => vec![of_fields(path, &fields)],
        None if !is_patch() => patch::of_numbered_lines(fields["input"].as_str().unwrap_or_default()),
        None => patches_among(&fields),
    }
}

/// The files that the `note` of an answer says its text was applied to.
pub(crate) fn applied_files(note: &str) -> impl Iterator<Item = &str> {
    note.split("; ").filter_map(|remark| remark.strip_prefix(APPLIED))
}

/// The edits in an answer that has such a note. Each is in a fenced block, with the file's name just before
/// the fence or just inside it.
fn applied_edits(note: &str, answer: &str) -> Vec<FileEdit> {
    let lines = Vec::from_iter(answer.lines());
    let files = Vec::from_iter(applied_files(note));
    let file_in = |line: &str| {
        let name = line.trim_start_matches("+++").trim_matches([' ', '*', '`', ':', '#']);
        files.iter().find(|file| **file == name || file.ends_with(&format!("/{name}")))
    };
    let edit = |section: &[&str]| {
        let path = file_in(section[0])?.to_string();
        let body = section[1..].join("\n");
        let mut hunks = patch::hunks_in(&body);
        if hunks.is_empty() {
            let whole = section[1..].iter().skip(1).take_while(|line| !line.starts_with("```"));
            hunks.push(Hunk { new: whole.flat_map(|line| [line, "\n"]).collect(), ..Hunk::default() });
        }
        Some(FileEdit { path, action: Action::Edit, hunks })
    };
    lines.chunk_by(|_, next| file_in(next).is_none()).filter_map(edit).collect()
}

/// The first of `names` that is a string in `fields`.
pub(super) fn field<'a>(fields: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| fields[name].as_str())
}

fn of_fields(path: &str, fields: &Value) -> FileEdit {
    let replacement = |edit: &Value| {
        let is_everywhere = ["replace_all", "replaceAll", "allow_multiple", "AllowMultiple"]
            .iter()
            .any(|name| edit[name] == true);
        Some(Hunk {
            place: if is_everywhere { "everywhere" } else { "" }.to_owned(),
            old: field(edit, OLD_FIELDS).unwrap_or_default().to_owned(),
            new: field(edit, NEW_FIELDS)?.to_owned(),
            is_fragment: true,
            is_everywhere,
        })
    };
    let (action, hunks) = match field(fields, CONTENT_FIELDS) {
        Some(added)
            if fields["command"] == "insert" || fields["Append"] == true || fields["mode"] == "append" =>
        {
            (Action::Edit, vec![Hunk { new: added.to_owned(), is_fragment: true, ..Hunk::default() }])
        }
        Some(content) => (Action::Write, vec![Hunk { new: content.to_owned(), ..Hunk::default() }]),
        None if let Some(diff) = fields["diff"].as_str() => (Action::Edit, patch::hunks_in(diff)),
        None => {
            let several = EDITS_FIELDS.iter().filter_map(|name| fields.get(name));
            let several =
                several.flat_map(|edits| edits.as_array().map_or(std::slice::from_ref(edits), Vec::as_slice));
            (Action::Edit, several.chain([fields]).filter_map(replacement).collect())
        }
    };
    FileEdit { path: path.to_owned(), action, hunks }
}

/// The edits of the patches in `arguments`. A patch may be the whole of the arguments, or a string among
/// them.
fn patches_among(arguments: &Value) -> Vec<FileEdit> {
    let fields = arguments.as_object().into_iter().flat_map(|fields| fields.values()).chain([arguments]);
    let texts = fields.flat_map(|field| field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice));
    let mut edits = Vec::from_iter(texts.filter_map(Value::as_str).flat_map(patch::within));
    if let Some(folder) = arguments["workdir"].as_str() {
        let resolve = |path: &mut String| {
            *path = paths::joined(Path::new(folder), path.as_ref()).to_string_lossy().into()
        };
        for edit in &mut edits {
            resolve(&mut edit.path);
            if let Action::MoveTo(path) = &mut edit.action {
                resolve(path);
            }
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// One line for each edit, such as `Edit a "old"->"new"`.
    fn describe(edits: &[FileEdit]) -> Vec<String> {
        let line = |edit: &FileEdit| {
            let hunks = edit.hunks.iter().map(|hunk| format!(" {:?}->{:?}", hunk.old, hunk.new));
            format!("{:?} {}{}", edit.action, edit.path, String::from_iter(hunks))
        };
        edits.iter().map(line).collect()
    }

    fn edits_of(tool: &str, arguments: &Value) -> Vec<FileEdit> {
        edits(tool, arguments.to_string().as_bytes())
    }

    #[test]
    fn the_edit_tools_of_each_agent_are_understood() {
        let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n*** End Patch";
        for (tool, arguments, expected) in [
            ("Write", json!({ "file_path": "a", "content": "x" }), r#"Write a ""->"x""#),
            ("Edit", json!({ "file_path": "a", "old_string": "x", "new_string": "y" }), r#"Edit a "x"->"y""#),
            (
                "edit",
                json!({ "path": "a", "edits": [{ "oldText": "1", "newText": "2" }, { "newText": "3" }] }),
                r#"Edit a "1"->"2" ""->"3""#,
            ),
            (
                "multi_replace_string_in_file",
                json!({ "replacements": [{ "filePath": "a", "oldString": "x", "newString": "" }] }),
                r#"Edit a "x"->"""#,
            ),
            ("apply_diff", json!({ "path": "a", "diff": "@@\n-x\n+y" }), r#"Edit a "x\n"->"y\n""#),
            ("edit", json!({ "input": "[a#1F]\nPUT 1:\n+y" }), r#"Edit a ""->"y\n""#),
            (
                "shell",
                json!({ "command": ["apply_patch", patch], "workdir": "/w" }),
                r#"MoveTo("/w/b") /w/a"#,
            ),
        ] {
            assert_eq!(describe(&edits_of(tool, &arguments)), [expected], "{arguments}");
        }
        assert_eq!(describe(&edits("apply_patch", patch.as_bytes())), [r#"MoveTo("b") a"#]);
    }

    #[test]
    fn a_call_that_changes_no_file_has_no_edits() {
        for (tool, arguments) in [
            ("read", json!({ "path": "a", "content": "x" })),
            ("text_editor", json!({ "command": "view", "path": "a" })),
            ("shell", json!({ "command": "cat <<EOF\n*** Begin Patch\n*** Delete File: a\n*** End Patch" })),
            ("write", json!("not an object")),
        ] {
            assert_eq!(describe(&edits_of(tool, &arguments)), [""; 0], "{arguments}");
        }
    }

    #[test]
    fn replace_all_marks_a_hunk_as_applying_everywhere() {
        for replace_all in [false, true] {
            let edits =
                edits_of("Edit", &json!({ "path": "a", "new_string": "y", "replace_all": replace_all }));
            assert_eq!(edits[0].hunks[0].is_everywhere, replace_all);
        }
    }

    #[test]
    fn only_the_blocks_that_aider_applied_are_edits() {
        let note = "Applied edit to src/a.py; Applied edit to b.py";
        let answer = "c.py\n```\nunused\n```\n**a.py**\n```\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n```\n\
                      b.py\n```python\nwhole\n```\nDone.";
        assert_eq!(
            describe(&applied_edits(note, answer)),
            [r#"Edit src/a.py "x\n"->"y\n""#, r#"Edit b.py ""->"whole\n""#]
        );
    }

    #[test]
    fn a_hunk_lists_its_lines_as_a_diff() {
        let hunk = Hunk { old: "a\nb\n".into(), new: "a\nc".into(), ..Hunk::default() };
        assert_eq!(hunk.lines(), [(Mark::Kept, "a"), (Mark::Removed, "b"), (Mark::Added, "c")]);
    }
}
