//! What the result of a read shows of a file. Each agent presents it in its own way.

use serde_json::Value;

/// The arguments with which a read asks for only a part of a file.
const PART_FIELDS: [&str; 6] = ["offset", "limit", "start_line", "end_line", "startLine", "endLine"];
/// With no arguments, Claude Code shows up to this many lines, and this many characters of each.
const CLAUDE_LIMIT: usize = 2000;

/// What a read has seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Seen {
    Whole(String),
    /// All its lines, but not how they end.
    Lines(String),
    /// Some lines, from the line `first`, and how many there are in all if that is known.
    Part {
        first: usize,
        text: String,
        total_lines: Option<usize>,
    },
}

/// `None` if nothing can be told from the result.
pub(super) fn seen(agent: &str, arguments: &Value, result: &str) -> Option<Seen> {
    let asks_for_all = PART_FIELDS.iter().all(|field| arguments[field].is_null());
    match agent {
        "claude-code" => {
            let (first, lines) = numbered(result, &["→", "\t"])?;
            let may_be_cut =
                lines.len() >= CLAUDE_LIMIT || lines.iter().any(|line| line.chars().count() >= CLAUDE_LIMIT);
            let rest = result.split('\n').skip(lines.len()).find(|line| !line.is_empty());
            let is_all = asks_for_all
                && first == 1
                && !may_be_cut
                && rest.is_none_or(|line| line == "<system-reminder>");
            Some(match (is_all, lines.join("\n")) {
                (true, text) => Seen::Whole(text),
                (false, text) => Seen::Part { first, text, total_lines: None },
            })
        }
        "opencode" | "kilo" => {
            let (_, content) = result.split_once("<content>\n")?;
            let (first, lines) = numbered(content, &[": "])?;
            let is_all =
                first == 1 && content.contains("\n(End of file") && !content.contains("(line truncated");
            is_all.then(|| Seen::Lines(lines.join("\n") + "\n"))
        }
        "raw" | "pi" | "gemini" | "qwen" => {
            (asks_for_all && !is_cut(result)).then(|| Seen::Whole(result.to_owned()))
        }
        _ => None,
    }
}

/// Whether a result that is otherwise the file's own text has a remark that says it is not.
fn is_cut(result: &str) -> bool {
    const STARTS: [&str; 6] = [
        "IMPORTANT: The file content has been truncated",
        "Showing lines ",
        "Cannot display content of binary file",
        "[Line 1 is ",
        "[File ",
        "<tool_output_masked>",
    ];
    const WITHIN: [&str; 4] =
        ["to continue.]", "... [truncated]", "Output too large. Showing", "Tool output was too large"];
    STARTS.iter().any(|remark| result.trim_start().starts_with(remark))
        || WITHIN.iter().any(|remark| result.contains(remark))
}

/// The lines at the start of `text` that each begin with the next number and one of `marks`, and the first number.
fn numbered<'a>(text: &'a str, marks: &[&str]) -> Option<(usize, Vec<&'a str>)> {
    let split = |line: &'a str| {
        let line = line.trim_start_matches(' ');
        let (digits, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit()).unwrap_or(line.len()));
        // The end of a result may have been trimmed, mark and all.
        let content =
            marks.iter().find_map(|mark| rest.strip_prefix(mark)).or(rest.is_empty().then_some(""))?;
        Some((digits.parse::<usize>().ok()?, content))
    };
    let mut lines = text.split('\n').map_while(split).peekable();
    let &(first, _) = lines.peek().filter(|&&(first, _)| first > 0)?;
    let in_order = lines
        .enumerate()
        .map_while(|(index, (number, line))| (number.checked_sub(first) == Some(index)).then_some(line));
    Some((first, in_order.collect()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_read_is_whole_only_if_all_was_asked_for_and_nothing_was_cut() {
        let whole = Some(Seen::Whole("a\n\tb\n".into()));
        let part = |first| Some(Seen::Part { first, text: "a".into(), total_lines: None });
        for (agent, arguments, result, expected) in [
            (
                "claude-code",
                json!({}),
                "     1→a\n     2→\tb\n     3→\n\n<system-reminder>\nx",
                whole.clone(),
            ),
            ("claude-code", json!({}), "1\ta\n2\t\tb\n3\t", whole.clone()),
            ("claude-code", json!({ "limit": 1 }), "1\ta", part(1)),
            ("claude-code", json!({}), "7\ta", part(7)),
            ("claude-code", json!({}), "1\ta\n[the rest was cut]", part(1)),
            ("claude-code", json!({}), "File unchanged since last read.", None),
            ("pi", json!({}), "a\n\tb\n", whole),
            ("pi", json!({}), "a\n\n[Showing lines 1-1 of 9. Use offset=2 to continue.]", None),
            ("gemini", json!({ "start_line": 2 }), "a", None),
            (
                "opencode",
                json!({}),
                "<content>\n1: a\n\n(End of file - total 1 lines)",
                Some(Seen::Lines("a\n".into())),
            ),
            ("another", json!({}), "a", None),
        ] {
            assert_eq!(seen(agent, &arguments, result), expected, "{result}");
        }
    }
}
