//! Sessions as rows of a list, and what can be done to one there.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_truncate::UnicodeTruncateStr;

use crate::front::problem::Problem;
use crate::front::terminal::labels;
use crate::model::id::SessionId;
use crate::refresh::{Purpose, Refresh};
use crate::store::{Session, SessionWriter, Store, Unfinished};
use crate::sys::human;
use crate::sys::printable::printable_line;

/// Pads or truncates `text` to exactly `width` columns.
pub(super) fn fitted(text: &str, width: usize) -> String {
    let text = printable_line(text);
    let (start, used) = text.unicode_truncate(width);
    let (start, used) =
        if start.len() < text.len() { text.unicode_truncate(width.saturating_sub(1)) } else { (start, used) };
    let ellipsis = if start.len() < text.len() { "…" } else { "" };
    format!("{start}{ellipsis:<0$}", width.saturating_sub(used))
}

/// What the session rows of one list share.
pub(super) struct RowStyle {
    id_width: usize,
    in_use: Option<SessionId>,
    pub(super) accent: Style,
}

impl RowStyle {
    pub(super) fn of<'a>(
        sessions: impl IntoIterator<Item = &'a Session>,
        in_use: Option<SessionId>,
        accent: Style,
    ) -> Self {
        let id_width = sessions.into_iter().map(|session| session.short_id.len()).max().unwrap_or(0);
        Self { id_width, in_use, accent }
    }

    pub(super) fn row(&self, session: &Session, width: usize) -> Line<'static> {
        let age = match (Some(session.id) == self.in_use, session.busy) {
            (true, _) => "this one".to_owned(),
            (_, true) => "open now".to_owned(),
            _ => human::age(session.last_activity_at),
        };
        let id = format!("{:<1$}  ", session.short_id, self.id_width);
        let facts = format!("  {age:>10}  {:<6}", labels::expiry(session));
        let title = fitted(&session.title, width.saturating_sub(id.len() + facts.len()));
        Line::from(vec![Span::styled(id, self.accent), title.into(), facts.dim()])
    }
}

pub(super) fn deletion_question(session: &Session) -> String {
    format!(
        "Delete {}{:?} for good?",
        if session.pinned { "the pinned session " } else { "" },
        crate::sys::text::one_line(&session.title, 40)
    )
}

pub(super) fn delete(store: &Store, id: SessionId, in_use: Option<SessionId>) -> Result<(), Problem> {
    if Some(id) == in_use {
        return Err(Problem::runtime("That is the session in use; start another with /new first."));
    }
    Ok(store.delete(id, Unfinished::Refuse)?)
}

pub(super) fn resume(store: &Store, id: SessionId) -> crate::Result<SessionWriter> {
    Refresh::new(store).session(id, Purpose::Continue);
    store.resume(id)
}
