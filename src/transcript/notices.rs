//! Text that an agent put into a conversation, as a person reads it.

use crate::model::notice::{self, Notice};
use crate::sys::text;

/// How much of a notice's start is enough to tell what it is, and to sum it up.
pub(crate) const NOTICE_START_CHARS: usize = 2000;
const FOLDED_CHARS: usize = 76;
const REMINDER_START: &str = "<system-reminder>";
const REMINDER_END: &str = "</system-reminder>";

/// The one-line summary of a boilerplate notice. `None` for a notice that was typed, or that reports work.
pub(crate) fn folded(start: &str) -> Option<String> {
    if Notice::of(start) != Notice::Boilerplate {
        return None;
    }
    let tag = start.trim_start().strip_prefix('<').and_then(notice::tag_name);
    let prefix = tag.map(|name| format!("{name}: ")).unwrap_or_default();
    Some(text::one_line(&(prefix + &notice::without_tags(start, |_| true)), FOLDED_CHARS))
}

/// Tidies a tool's output: folds the reminders that Claude Code appends, and removes the tags around an
/// error.
pub(crate) fn tidied(output: &str) -> String {
    let mut pieces = output.split(&format!("\n{REMINDER_START}")).map(String::from).collect::<Vec<_>>();
    for piece in &mut pieces[1..] {
        let (reminder, after) = piece.split_once(REMINDER_END).unwrap_or((piece, ""));
        *piece = format!("\n{}{after}", folded(&[REMINDER_START, reminder].concat()).unwrap_or_default());
    }
    let text = pieces.concat();
    let error = text.strip_prefix("<tool_use_error>").map(|rest| rest.replacen("</tool_use_error>", "", 1));
    error.unwrap_or(text)
}
