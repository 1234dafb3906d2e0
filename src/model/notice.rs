//! Classifying notices as a typed command, a report of work, or boilerplate.

/// The tags that a report is wrapped in, and those of its fields.
const REPORT_TAGS: &str = "bash-stdout bash-stderr user_shell_command task-notification subagent_notification \
    teammate-message agent-message task_result";
const FIELD_TAGS: &str = "bash-exit-code command result summary status task task-id tool-use-id output-file usage \
    system-reminder";
const REPORT_STARTS: [&str; 4] = [
    "[rho boundary transcript",
    "[agent notification]",
    "The request failed: ",
    "The user explored a different conversation branch",
];
/// The starts of the notices in which an agent tells its model about its own sandbox, tools and modes.
const SETUP_STARTS: &str = "<environment_context> <permissions <skills_instructions> <apps_instructions> \
    <plugins_instructions> <collaboration_mode> <multi_agent_ <recommended_plugins> <model_switch> <personality_spec>";
/// The starts of the stock lines that agents put around a summary or a report.
const STOCK_LINES: [&str; 8] = [
    "This session is being continued from a previous conversation",
    "If you need specific details from before compaction",
    "Please continue the conversation from where we left",
    "Continue the conversation from where it left off",
    "Another language model started to solve this problem",
    "The user explored a different conversation branch",
    "Read the output file to retrieve the result",
    "Full transcript available at",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    /// `/name words`
    Request,
    /// `$ command` or `!command`, with any output below it.
    Shell,
    /// The outcome of a command or of a background run.
    Report,
    Boilerplate,
}

impl Notice {
    /// Classifies a notice. For a long text, its start is enough.
    pub(crate) fn of(text: &str) -> Self {
        let command = text.split_once(char::is_whitespace).and_then(|(name, _)| name.strip_prefix('/'));
        let mut tags = text.split('<').skip(1).filter_map(tag_name);
        if command.is_some_and(|name| !name.is_empty() && !name.contains('/')) {
            Self::Request
        } else if text.starts_with("$ ") || text.starts_with('!') {
            Self::Shell
        } else if REPORT_STARTS.iter().any(|start| text.starts_with(start))
            // A report can come inside a reminder.
            || tags.by_ref().take(2).any(|name| is_among(name, REPORT_TAGS))
        {
            Self::Report
        } else {
            Self::Boilerplate
        }
    }

    pub(crate) fn is_typed(self) -> bool {
        matches!(self, Self::Request | Self::Shell)
    }
}

/// Whether a notice is a slash command with no words after it, such as `/clear`. It starts no turn.
pub(crate) fn is_bare_command(text: &str) -> bool {
    text.strip_prefix('/').is_some_and(|name| !name.is_empty() && !name.contains(['/', ' ', '\n']))
}

/// The task in the notice with which Codex starts a sub-agent, or only its name if the rest was encrypted.
pub(crate) fn task_in(text: &str) -> Option<&str> {
    let (heading, payload) = text.strip_prefix("Message Type: NEW_TASK")?.split_once("Payload:")?;
    let name = heading.split_once("Task name:").and_then(|(_, rest)| rest.split_whitespace().next());
    Some(payload.trim()).filter(|payload| !payload.is_empty()).or(name)
}

/// Whether a notice describes the agent that wrote it. Such a notice would mislead another agent's model.
pub(crate) fn describes_its_agent(text: &[u8]) -> bool {
    SETUP_STARTS.split(' ').any(|start| text.trim_ascii_start().starts_with(start.as_bytes()))
}

/// A report or a summary without the tags and stock lines around it.
pub(crate) fn unwrapped(text: &str) -> String {
    let is_stock =
        |line: &&str| text.contains('\n') && STOCK_LINES.iter().any(|start| line.starts_with(start));
    let text: String = text.split_inclusive('\n').filter(|line| !is_stock(line)).collect();
    without_tags(&text, |name| is_among(name, REPORT_TAGS) || is_among(name, FIELD_TAGS))
}

/// `text` with a space in place of each tag whose name `is_dropped`.
pub(crate) fn without_tags(text: &str, is_dropped: impl Fn(&str) -> bool) -> String {
    let mut pieces = text.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('>').filter(|_| tag_name(piece).is_some_and(&is_dropped)) {
            Some((_, after)) if plain.is_empty() || plain.ends_with(char::is_whitespace) => {
                plain.push_str(after)
            }
            Some((_, after)) => plain.extend([" ", after]),
            None => plain.extend(["<", piece]),
        }
    }
    plain
}

/// The name of the tag that opens or closes just after a `<`.
pub(crate) fn tag_name(after_bracket: &str) -> Option<&str> {
    let rest = after_bracket.strip_prefix('/').unwrap_or(after_bracket);
    let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '-' | '_'))?;
    (end > 0 && rest[end..].starts_with(['>', ' ', '\n'])).then(|| &rest[..end])
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_is_classified_by_its_start() {
        for (text, kind) in [
            ("/review the diff", Notice::Request),
            ("/clear", Notice::Boilerplate),
            ("/usr/bin/env failed", Notice::Boilerplate),
            ("$ ls\nsrc", Notice::Shell),
            ("!ls", Notice::Shell),
            ("$5 spent", Notice::Boilerplate),
            ("The request failed: 429", Notice::Report),
            ("<bash-stdout>ok</bash-stdout>", Notice::Report),
            ("<system-reminder><task-notification>done", Notice::Report),
            ("<a><b><task-notification>quoted", Notice::Boilerplate),
            ("", Notice::Boilerplate),
        ] {
            assert_eq!(Notice::of(text), kind, "{text}");
        }
    }

    #[test]
    fn unwrapping_drops_only_known_tags_and_stock_lines() {
        for (text, plain) in [
            ("<bash-stdout>a</bash-stdout><bash-stderr>b", "a b"),
            ("<result id=\"1\">Vec<u8> if a < b", "Vec<u8> if a < b"),
            ("Full transcript available at /x\nFixed it.", "Fixed it."),
            ("Full transcript available at /x", "Full transcript available at /x"),
        ] {
            assert_eq!(unwrapped(text), plain, "{text}");
        }
    }

    #[test]
    fn only_a_setup_tag_at_the_start_describes_the_agent() {
        assert!(describes_its_agent(b"\n<environment_context>"));
        assert!(describes_its_agent(b"<permissions instructions>"));
        assert!(!describes_its_agent(b"see <environment_context>"));
    }
}
