//! Text that an agent put into a conversation, as a person reads it.

use crate::model::notice::{self, Notice};
use crate::sys::text;

/// How much of a notice's start is enough to tell what it is, and to sum it up.
pub(crate) const NOTICE_START_CHARS: usize = 2000;
const FOLDED_CHARS: usize = 76;
const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

/// The line that boilerplate is folded to. `None` for a notice that was typed, or that reports work.
pub(crate) fn folded(start: &str) -> Option<String> {
    (Notice::of(start) == Notice::Boilerplate).then(|| {
        let kind =
            start.trim_start().strip_prefix('<').and_then(notice::tag_name).map(|name| format!("{name}: "));
        text::one_line(&(kind.unwrap_or_default() + &notice::without_tags(start, |_| true)), FOLDED_CHARS)
    })
}

/// A tool's output with the reminders that Claude Code adds to it folded, and its errors unwrapped.
pub(crate) fn tidied(output: &str) -> String {
    let mut pieces = output.split(&format!("\n{}", REMINDER[0])).map(String::from).collect::<Vec<_>>();
    for piece in &mut pieces[1..] {
        let (reminder, after) = piece.split_once(REMINDER[1]).unwrap_or((piece, ""));
        *piece = format!("\n{}{after}", folded(&[REMINDER[0], reminder].concat()).unwrap_or_default());
    }
    let text = pieces.concat();
    let error = text.strip_prefix("<tool_use_error>").map(|rest| rest.replacen("</tool_use_error>", "", 1));
    error.unwrap_or(text)
}
