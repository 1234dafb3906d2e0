//! Parsers for the formats in which agents write patches.

use std::borrow::Cow;

use super::edit::{Action, FileEdit, Hunk};

pub(crate) const START: &str = "*** Begin Patch";
pub(crate) const END: &str = "*** End Patch";

/// The edits of every `apply_patch` document in `text`, which may be a command or a script around them.
pub(super) fn within(text: &str) -> Vec<FileEdit> {
    let mut edits = Vec::new();
    let mut rest = text;
    while let Some((_, after)) = rest.split_once(START) {
        // In a script, the patch is a string literal whose line ends are written as `\n`.
        let is_escaped = after.starts_with("\\n");
        let end = format!("{}{END}", if is_escaped { "\\n" } else { "\n" });
        let (body, after_end) = after.split_once(&end).unwrap_or((after, ""));
        rest = after_end;
        let body = if is_escaped { unescaped(body) } else { body.into() };
        for line in body.lines() {
            take_line(line, &mut edits);
        }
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

/// Decodes the inside of a JavaScript string literal, in either kind of quotes, by rewriting it as JSON.
fn unescaped(literal: &str) -> Cow<'_, str> {
    let requoted =
        literal.split("\\\\").map(|part| part.replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\""));
    let json = format!("\"{}\"", Vec::from_iter(requoted).join("\\\\"));
    serde_json::from_str::<String>(&json).map_or(literal.into(), Cow::from)
}

/// Adds one line of an `apply_patch` document or of a unified diff to `edits`.
fn take_line(line: &str, edits: &mut Vec<FileEdit>) {
    let headings = [
        ("*** Add File: ", Action::Write),
        ("*** Update File: ", Action::Edit),
        ("*** Delete File: ", Action::Delete),
    ];
    for (label, action) in headings {
        if let Some(path) = line.strip_prefix(label) {
            edits.push(FileEdit { path: path.trim().to_owned(), action, hunks: Vec::new() });
            return;
        }
    }
    let Some(FileEdit { action, hunks, .. }) = edits.last_mut() else { return };
    if let Some(path) = line.strip_prefix("*** Move to: ") {
        *action = Action::MoveTo(path.trim().to_owned());
    } else if let Some(place) = line.strip_prefix("@@") {
        hunks.push(Hunk { place: place.trim().to_owned(), ..Hunk::default() });
    } else if line.is_empty() || line.starts_with(['+', '-', ' ']) {
        // An empty line is a line of context that has lost its leading space.
        let text = line.get(1..).unwrap_or_default();
        if hunks.is_empty() {
            hunks.push(Hunk::default());
        }
        let Some(hunk) = hunks.last_mut() else { return };
        if !line.starts_with('+') {
            push_line(&mut hunk.old, text);
        }
        if !line.starts_with('-') {
            push_line(&mut hunk.new, text);
        }
    }
}

fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}

/// The hunks of one file, from `SEARCH` and `REPLACE` blocks or from a unified diff.
pub(super) fn hunks_in(diff: &str) -> Vec<Hunk> {
    let hunks = search_and_replace_hunks(diff);
    if hunks.is_empty() { unified_diff_hunks(diff) } else { hunks }
}

fn search_and_replace_hunks(diff: &str) -> Vec<Hunk> {
    #[derive(Clone, Copy)]
    enum Section {
        Outside,
        Search,
        Replace,
    }
    // A marker is three or more of `marks`, and then `word`, as in `<<<<<<< SEARCH`.
    let is_marker = |line: &str, marks: &[char], word: &str| {
        let rest = line.trim_start_matches(marks);
        line.len() - rest.len() >= 3 && rest.trim().trim_end_matches('>') == word
    };
    let mut hunks = Vec::<Hunk>::new();
    let mut section = Section::Outside;
    for line in diff.lines() {
        match (section, hunks.last_mut()) {
            (Section::Outside, _) if is_marker(line, &['<', '-'], "SEARCH") => {
                hunks.push(Hunk::default());
                section = Section::Search;
            }
            (Section::Search, _) if is_marker(line, &['='], "") => section = Section::Replace,
            (Section::Replace, _) if is_marker(line, &['>', '+'], "REPLACE") => section = Section::Outside,
            // Roo Code puts a line number and a rule before the text to search for.
            (Section::Search, Some(hunk))
                if hunk.old.is_empty() && (line.starts_with(":start_line:") || line == "-------") => {}
            (Section::Search, Some(hunk)) => push_line(&mut hunk.old, line),
            (Section::Replace, Some(hunk)) => push_line(&mut hunk.new, line),
            _ => {}
        }
    }
    hunks
}

/// The hunks from the first `@@` to the end of the text or of its code fence.
fn unified_diff_hunks(diff: &str) -> Vec<Hunk> {
    let mut edits = vec![FileEdit { path: String::new(), action: Action::Edit, hunks: Vec::new() }];
    let lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
    for line in lines.take_while(|line| !line.starts_with("```")) {
        take_line(line, &mut edits);
    }
    edits.swap_remove(0).hunks
}

/// The edits of a diff as `git diff` writes it, which may have several files.
pub(super) fn of_unified_diff(diff: &str) -> Vec<FileEdit> {
    let lines = Vec::from_iter(diff.lines());
    let mut edits = Vec::new();
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        match lines
            .get(index + 1)
            .and_then(|next| next.strip_prefix("+++ "))
            .filter(|_| line.starts_with("--- "))
        {
            Some(name) => {
                let path =
                    name.strip_prefix("b/").unwrap_or(name).split('\t').next().unwrap_or_default().to_owned();
                edits.push(FileEdit { path, action: Action::Edit, hunks: Vec::new() });
                index += 1;
            }
            None => take_line(line, &mut edits),
        }
        index += 1;
    }
    edits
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
                if let Some(hunk) = edit.hunks.last_mut() {
                    push_line(&mut hunk.new, text);
                }
            }
            (None, Some(edit), None) if !line.trim().is_empty() => {
                edit.hunks.push(Hunk { place: line.trim().to_owned(), ..Hunk::default() });
            }
            _ => {}
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The place, old text and new text of each hunk.
    fn texts(hunks: &[Hunk]) -> Vec<[&str; 3]> {
        hunks.iter().map(|hunk| [&*hunk.place, &*hunk.old, &*hunk.new]).collect()
    }

    #[test]
    fn a_patch_gives_each_file_its_action_and_hunks() {
        let patch = [
            START,
            "*** Add File: new.rs",
            "+one",
            "*** Update File: a.rs",
            "*** Move to: b.rs",
            "@@ fn main",
            " kept",
            "",
            "-old",
            "+new",
            "@@",
            "-gone",
            "*** End of File",
            "*** Delete File: c.rs",
            END,
            "+outside",
        ];
        let edits = within(&patch.join("\n"));
        let actions = Vec::from_iter(edits.iter().map(|edit| (&*edit.path, &edit.action)));
        assert_eq!(
            actions,
            [("new.rs", &Action::Write), ("a.rs", &Action::MoveTo("b.rs".into())), ("c.rs", &Action::Delete)]
        );
        assert_eq!(texts(&edits[0].hunks), [["", "", "one\n"]]);
        assert_eq!(
            texts(&edits[1].hunks),
            [["fn main", "kept\n\nold\n", "kept\n\nnew\n"], ["", "gone\n", ""]]
        );
        assert!(edits[2].hunks.is_empty());
    }

    #[test]
    fn a_patch_in_a_script_literal_is_unescaped() {
        let edits =
            within(r#"apply('*** Begin Patch\n*** Add File: a\n+it\'s "b" \"c\" \\n\n*** End Patch')"#);
        assert_eq!(texts(&edits[0].hunks), [["", "", "it's \"b\" \"c\" \\n\n"]]);
    }

    #[test]
    fn every_patch_in_a_text_is_read_even_if_the_last_has_no_end() {
        let edits = within(&format!("{START}\n*** Delete File: a\n{END}\nls\n{START}\n*** Delete File: b"));
        assert_eq!(Vec::from_iter(edits.iter().map(|edit| &*edit.path)), ["a", "b"]);
    }

    #[test]
    fn the_command_around_a_patch_is_kept() {
        let patch = format!("{START}\n+a\n{END}");
        assert_eq!(around(&format!("apply '{patch}' && ls")).as_deref(), Some("apply '…' && ls"));
        assert_eq!(around("ls").as_deref(), Some("ls"));
        assert_eq!(around(&format!("{patch}\n")), None);
    }

    #[test]
    fn each_style_of_diff_gives_the_same_old_and_new_text() {
        for (diff, place) in [
            ("<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\nprose", ""),
            ("------- SEARCH\nold\n=======\nnew\n+++++++ REPLACE", ""),
            ("<<<<<<< SEARCH\n:start_line:4\n-------\nold\n=======\nnew\n>>>>>>> REPLACE", ""),
            ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n```\n- prose", "-1 +1 @@"),
        ] {
            assert_eq!(texts(&hunks_in(diff)), [[place, "old\n", "new\n"]], "{diff}");
        }
        assert!(hunks_in("<< SEARCH\n- prose").is_empty());
    }

    #[test]
    fn an_edit_by_line_numbers_has_only_new_text() {
        let edits = of_numbered_lines("+stray\n[src/a#b.rs#1F]\nPUT 2:\n+one\n+two\n\nCUT 9");
        assert_eq!(Vec::from_iter(edits.iter().map(|edit| &*edit.path)), ["src/a#b.rs"]);
        assert_eq!(texts(&edits[0].hunks), [["PUT 2:", "", "one\ntwo\n"], ["CUT 9", "", ""]]);
    }
}
