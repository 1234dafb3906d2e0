//! A session's expiry and usage in a few words.

use jiff::Timestamp;

use crate::model::usage::Usage;
use crate::store::{Session, UsageTotal};
use crate::sys::human::{grouped, span};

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

/// `$1.23`, with a `+` if some requests have no price or lack a count.
pub(crate) fn cost(total: &UsageTotal) -> String {
    let at_least = if total.is_complete() { "" } else { "+" };
    match total.cost_usd() {
        None => "unknown".to_owned(),
        Some(usd) if usd > 0.0 && usd < 0.005 => format!("${usd:.4}{at_least}"),
        Some(usd) => format!("${usd:.2}{at_least}"),
    }
}

/// `1,200 tokens in (800 cached), 35 out`, if any count is known.
pub(crate) fn tokens(usage: Usage) -> Option<String> {
    let known = |count: Option<u64>| count.map_or("unknown".to_owned(), grouped);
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
