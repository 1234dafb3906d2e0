//! A call's arguments as a person reads them.

use serde_json::Value;

use crate::model::edit::{self, Action, FileEdit, Hunk, Mark};
use crate::model::patch;
use crate::model::shell::{COMMAND_FIELDS, command_in};
use crate::sys::text;

/// How many unchanged lines are shown on each side of a changed line.
const CONTEXT_LINES: usize = 3;

/// The kind of a line in a drawn call, which decides its style.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineKind {
    Plain,
    File,
    Added,
    Removed,
    Remark,
}

/// A call as a diff, a command, or else its arguments by name.
pub(crate) struct Drawing {
    /// The language to put on a Markdown code fence.
    pub(crate) language: &'static str,
    pub(crate) lines: Vec<(LineKind, String)>,
}

impl Drawing {
    pub(crate) fn of(tool: &str, arguments: &str) -> Self {
        let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
        let lines_of = |kind, text: &str| Vec::from_iter(text.lines().map(|line| (kind, line.to_owned())));
        let edits = edit::edits(tool, arguments.as_bytes());
        let command = command_in(&fields);
        if edits.iter().any(|edit| !edit.hunks.is_empty() || edit.action != Action::Edit) {
            // A command or a script can do more than apply its patch.
            let script = command.as_deref().or(fields.is_null().then_some(arguments)).and_then(patch::around);
            let lines = lines_of(LineKind::Remark, &script.unwrap_or_default())
                .into_iter()
                .chain(edits.iter().flat_map(diff));
            return Self { language: "diff", lines: lines.collect() };
        }
        let Some(command) = command else {
            return Self { language: "", lines: lines_of(LineKind::Plain, &spelled_out(arguments)) };
        };
        let others = fields
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !COMMAND_FIELDS.contains(&name.as_str()));
        let remarks =
            others.flat_map(|(name, value)| lines_of(LineKind::Remark, &format!("# {}", named(name, value))));
        Self {
            language: "console",
            lines: lines_of(LineKind::Plain, &format!("$ {command}")).into_iter().chain(remarks).collect(),
        }
    }

    /// A call that writes a whole file, as a diff from the text that it `replaced`.
    pub(crate) fn of_overwrite(tool: &str, arguments: &str, replaced: &str) -> Self {
        let mut edits = edit::edits(tool, arguments.as_bytes());
        for hunk in edits.iter_mut().flat_map(|edit| &mut edit.hunks) {
            replaced.clone_into(&mut hunk.old);
        }
        Self { language: "diff", lines: edits.iter().flat_map(diff).collect() }
    }

    /// `+3 −1`, for a diff.
    pub(crate) fn line_counts(&self) -> Option<String> {
        let count = |wanted| self.lines.iter().filter(|(kind, _)| *kind == wanted).count();
        (self.language == "diff")
            .then(|| format!("+{} −{}", count(LineKind::Added), count(LineKind::Removed)))
    }

    pub(crate) fn text(&self) -> String {
        self.lines.iter().flat_map(|(_, line)| [line, "\n"]).collect()
    }
}

/// What a call does, in the fewest words: its command, files or address, or else its arguments.
pub(crate) fn call_subject(tool: &str, arguments: &str) -> String {
    let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
    let files = Vec::from_iter(edit::edits(tool, arguments.as_bytes()).into_iter().map(|edit| edit.path));
    let names = ["path", "file_path", "filePath", "url", "query", "task", "pattern", "description", "prompt"];
    let field = || names.iter().find_map(|name| fields[name].as_str()).map(String::from);
    if !files.is_empty() {
        return files.join(", ");
    }
    command_in(&fields).or_else(field).unwrap_or_else(|| spelled_out(arguments))
}

/// A call's arguments with nothing left out: each on its own line, with strings as they are.
pub(crate) fn spelled_out(arguments: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(arguments) else { return arguments.to_owned() };
    let line = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) if fields.len() == 1 && COMMAND_FIELDS.contains(&name.as_str()) => text.to_owned(),
        _ => named(name, value),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn named(name: &str, value: &Value) -> String {
    match value {
        Value::String(text) => format!("{name}:{}{text}", if text.contains('\n') { "\n" } else { " " }),
        Value::Array(elements) if elements.iter().any(Value::is_object) => {
            let element = |element: &Value| {
                let fields = element
                    .as_object()
                    .map(|fields| Vec::from_iter(fields.iter().map(|(name, value)| named(name, value))));
                format!("\n- {}", fields.map_or_else(|| element.to_string(), |fields| fields.join("; ")))
            };
            format!("{name}:{}", String::from_iter(elements.iter().map(element)))
        }
        _ => format!("{name}: {value}"),
    }
}

fn diff(FileEdit { path, action, hunks }: &FileEdit) -> Vec<(LineKind, String)> {
    let heading = match action {
        Action::Edit => path.clone(),
        Action::Write if hunks.iter().any(|hunk| !hunk.old.is_empty()) => format!("{path} (overwritten)"),
        Action::Write => format!("{path} (written)"),
        Action::Delete => format!("{path} (deleted)"),
        Action::MoveTo(other) => format!("{path} (moved to {other})"),
    };
    let mut lines = vec![(LineKind::File, text::one_line(&heading, usize::MAX))];
    for (index, hunk) in hunks.iter().enumerate() {
        if index > 0 || !hunk.place.is_empty() {
            lines.push((LineKind::Remark, format!("@@ {}", hunk.place).trim_end().to_owned()));
        }
        draw_hunk(hunk, &mut lines);
    }
    lines
}

fn draw_hunk(hunk: &Hunk, drawn: &mut Vec<(LineKind, String)>) {
    let lines = hunk.lines();
    let mut last = None;
    for (index, &(mark, line)) in lines.iter().enumerate() {
        let nearby = &lines[index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + CONTEXT_LINES + 1)];
        if nearby.iter().all(|&(mark, _)| mark == Mark::Kept) {
            continue;
        }
        if last.is_some_and(|last| last + 1 < index) {
            drawn.push((LineKind::Remark, "@@".to_owned()));
        }
        last = Some(index);
        drawn.push(match mark {
            Mark::Kept => (LineKind::Plain, format!(" {line}")),
            Mark::Removed => (LineKind::Removed, format!("-{line}")),
            Mark::Added => (LineKind::Added, format!("+{line}")),
        });
    }
}
