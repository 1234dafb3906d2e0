//! A session's expiry, usage and branches in a few words.

use jiff::Timestamp;

use crate::model::usage::Usage;
use crate::store::Session;
use crate::sys::human::{count, grouped, span};

/// `pinned`, `never`, `in 7d`.
pub(crate) fn expiry(session: &Session) -> String {
    match session.expires_at.map(|time| time.as_second() - Timestamp::now().as_second()) {
        None if session.pinned => "pinned".to_owned(),
        None if session.parent.is_some() => "with its parent".to_owned(),
        None => "never".to_owned(),
        Some(..=0) => "once released".to_owned(),
        Some(seconds) => format!("in {}", span(seconds)),
    }
}

/// `pinned`, `never expires`, `expires in 7d`.
pub(crate) fn expiry_phrase(session: &Session) -> String {
    match expiry(session).as_str() {
        "pinned" => "pinned".to_owned(),
        "never" => "never expires".to_owned(),
        when => format!("expires {when}"),
    }
}

/// `1,200 tokens in (800 cached), 35 out`, if any count is known.
pub(crate) fn tokens(usage: Usage) -> Option<String> {
    let known = |tokens: Option<u64>| tokens.map_or("unknown".to_owned(), grouped);
    let cached = usage
        .cached_tokens
        .filter(|&cached| cached > 0)
        .map(|cached| format!(" ({} cached)", grouped(cached)));
    let text = format!(
        "{} tokens in{}, {} out",
        known(usage.input_tokens),
        cached.unwrap_or_default(),
        known(usage.output_tokens)
    );
    (usage != Usage::default()).then_some(text)
}

/// Says how many turns are not on the active path, if any are, and where to see them.
pub(crate) fn turns_off_path(turns: usize, session: &Session) -> Option<String> {
    let verb = if turns == 1 { "is" } else { "are" };
    (turns > 0).then(|| {
        format!("{} {verb} on another branch: raw sessions tree {}", count(turns, "turn"), session.short_id)
    })
}
