//! The languages in which agents write patches.

use std::borrow::Cow;

use super::edit::{Action, FileEdit, Hunk};

pub(super) const START: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// The edits of every `apply_patch` document in `text`, which may be a command or a script around them.
pub(super) fn within(text: &str) -> Vec<FileEdit> {
    let mut edits = Vec::new();
    let mut rest = text;
    while let Some((_, after)) = rest.split_once(START) {
        let is_escaped = after.starts_with("\\n");
        let end = format!("{}{END}", if is_escaped { "\\n" } else { "\n" });
        let body;
        (body, rest) = after.split_once(&end).unwrap_or((after, ""));
        let body = if is_escaped { unescaped(body) } else { body.into() };
        body.lines().for_each(|line| take_line(line, &mut edits));
    }
    edits
}

/// The command or script that `text` is, with its patches left out. `None` if it is a patch alone.
pub(crate) fn around(text: &str) -> Option<String> {
    let mut pieces = text.split(START);
    let before = pieces.next();
    let afters = pieces.map(|piece| piece.rsplit_once(END).map_or("", |(_, after)| after));
    let outside = Vec::from_iter(before.into_iter().chain(afters));
    outside.iter().any(|piece| !piece.trim().is_empty()).then(|| outside.join("…"))
}

/// The inside of a JavaScript string in either kind of quotes.
fn unescaped(literal: &str) -> Cow<'_, str> {
    let requoted =
        literal.split("\\\\").map(|part| part.replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\""));
    let json = format!("\"{}\"", Vec::from_iter(requoted).join("\\\\"));
    serde_json::from_str::<String>(&json).map_or(literal.into(), Cow::from)
}

fn take_line(line: &str, edits: &mut Vec<FileEdit>) {
    let headings = [
        ("*** Add File: ", Action::Write),
        ("*** Update File: ", Action::Edit),
        ("*** Delete File: ", Action::Delete),
    ];
    for (label, action) in headings {
        if let Some(path) = line.strip_prefix(label) {
            return edits.push(FileEdit { path: path.trim().to_owned(), action, hunks: Vec::new() });
        }
    }
    let Some(FileEdit { action, hunks, .. }) = edits.last_mut() else { return };
    if let Some(path) = line.strip_prefix("*** Move to: ") {
        *action = Action::MoveTo(path.trim().to_owned());
    } else if let Some(place) = line.strip_prefix("@@") {
        hunks.push(Hunk { place: place.trim().to_owned(), ..Hunk::default() });
    } else if let Some((mark @ ("+" | "-" | " "), text)) =
        line.split_at_checked(1).or(line.is_empty().then_some((" ", "")))
    {
        hunks.extend(hunks.is_empty().then(Hunk::default));
        let Some(Hunk { old, new, .. }) = hunks.last_mut() else { return };
        for (side, left_out) in [(old, "+"), (new, "-")] {
            side.extend([text, "\n"].into_iter().filter(|_| mark != left_out));
        }
    }
}

/// The hunks of one file, from `SEARCH` and `REPLACE` blocks or from a unified diff.
pub(super) fn hunks_in(diff: &str) -> Vec<Hunk> {
    let is_mark = |line: &str, marks: [char; 2], word: &str| {
        let rest = line.trim_start_matches(marks);
        line.len() - rest.len() >= 3 && rest.trim().trim_end_matches('>') == word
    };
    let mut hunks = Vec::<Hunk>::new();
    let mut side = None;
    for line in diff.lines() {
        match (side, hunks.last_mut()) {
            (None, _) if is_mark(line, ['<', '-'], "SEARCH") => {
                hunks.push(Hunk::default());
                side = Some(false);
            }
            (Some(false), _) if is_mark(line, ['=', '='], "") => side = Some(true),
            (Some(true), _) if is_mark(line, ['>', '+'], "REPLACE") => side = None,
            // Roo Code says where to look first.
            (Some(false), Some(hunk))
                if hunk.old.is_empty() && (line.starts_with(":start_line:") || line == "-------") => {}
            (Some(is_new), Some(hunk)) => {
                if is_new { &mut hunk.new } else { &mut hunk.old }.extend([line, "\n"])
            }
            _ => {}
        }
    }
    if !hunks.is_empty() {
        return hunks;
    }
    let mut edits = vec![FileEdit { path: String::new(), action: Action::Edit, hunks }];
    let lines =
        diff.lines().skip_while(|line| !line.starts_with("@@")).take_while(|line| !line.starts_with("```"));
    lines.for_each(|line| take_line(line, &mut edits));
    edits.swap_remove(0).hunks
}

/// Rho's edits: `[path#TAG]`, then `PUT` or `CUT` with line numbers. What they replace is not in the call.
pub(super) fn of_numbered_lines(document: &str) -> Vec<FileEdit> {
    let mut edits = Vec::<FileEdit>::new();
    for line in document.lines() {
        let heading = line.trim().strip_prefix('[').and_then(|line| line.strip_suffix(']')?.rsplit_once('#'));
        match (heading, edits.last_mut(), line.strip_prefix('+')) {
            (Some((path, _)), ..) => {
                edits.push(FileEdit { path: path.to_owned(), action: Action::Edit, hunks: Vec::new() })
            }
            (None, Some(edit), Some(text)) => {
                edit.hunks.last_mut().into_iter().for_each(|hunk| hunk.new.extend([text, "\n"]))
            }
            (None, Some(edit), None) if !line.trim().is_empty() => {
                edit.hunks.push(Hunk { place: line.trim().to_owned(), ..Hunk::default() });
            }
            _ => {}
        }
    }
    edits
}
