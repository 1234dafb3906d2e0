//! Sessions as rows of a list, and what can be done to one there.

use std::collections::BTreeSet;

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_truncate::UnicodeTruncateStr;

use crate::catch_up::{CatchUp, Purpose};
use crate::front::problem::Problem;
use crate::front::terminal::labels;
use crate::front::terminal::screen::Screen;
use crate::import::handoff::Resumable;
use crate::model::id::{SessionId, short_agent_name};
use crate::store::{Session, SessionWriter, Store, Unfinished};
use crate::sys::human;
use crate::sys::printable::printable_line;

/// How a person chose to go on with a session.
pub(crate) enum Resumption {
    Here(Box<Resumed>),
    Elsewhere(Box<Session>, Resumable),
}

/// A session that raw has claimed, to go on with it.
pub(crate) struct Resumed {
    session: SessionWriter,
    /// The warnings of catching up with its source, which wait until the full screen has closed.
    warnings: Vec<String>,
}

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
    /// The widths of the agent and the expiry. Each is 0 if it is the same for all the sessions, and so is left out.
    agent_width: usize,
    expiry_width: usize,
    in_use: Option<SessionId>,
    pub(super) accent: Style,
}

impl RowStyle {
    pub(super) fn of<'a>(
        sessions: impl IntoIterator<Item = &'a Session>,
        in_use: Option<SessionId>,
        accent: Style,
    ) -> Self {
        let sessions = Vec::from_iter(sessions);
        let width_if_varied = |label: fn(&Session) -> String| {
            let labels = BTreeSet::from_iter(sessions.iter().copied().map(label));
            labels.iter().map(|label| label.len() + 2).max().filter(|_| labels.len() > 1).unwrap_or(0)
        };
        Self {
            id_width: sessions.iter().map(|session| session.short_id.len()).max().unwrap_or(0),
            agent_width: width_if_varied(|session| short_agent_name(session.agent()).to_owned()),
            expiry_width: width_if_varied(labels::expiry),
            in_use,
            accent,
        }
    }

    pub(super) fn row(&self, session: &Session, width: usize) -> Line<'static> {
        let age = match (Some(session.id) == self.in_use, session.busy) {
            (true, _) => "this one".to_owned(),
            (_, true) => "open now".to_owned(),
            _ => human::age(session.last_activity_at),
        };
        let id = format!("{:<1$}  ", session.short_id, self.id_width);
        let cell = |label: &str, width| {
            if width == 0 { String::new() } else { fitted(&format!("  {label}"), width) }
        };
        let agent = cell(short_agent_name(session.agent()), self.agent_width);
        let facts = format!("{agent}  {age:>10}{}", cell(&labels::expiry(session), self.expiry_width));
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

pub(super) fn resume(store: &Store, id: SessionId) -> crate::Result<Resumed> {
    let warnings = CatchUp::new(store).session(id, Purpose::Continue).take_warnings();
    Ok(Resumed { session: store.resume(id)?, warnings })
}

/// Resumes `session` in `agent`, or else in raw.
pub(super) fn resume_in(
    agent: Option<Resumable>,
    store: &Store,
    session: &Session,
) -> crate::Result<Resumption> {
    match agent {
        Some(agent) => Ok(Resumption::Elsewhere(Box::new(session.clone()), agent)),
        None => resume(store, session.id).map(Box::new).map(Resumption::Here),
    }
}

/// The keys that resume a session.
pub(super) fn resume_keys(agent: Option<&Resumable>) -> String {
    match agent {
        Some(agent) => format!("Enter resume in {} · Tab in raw", short_agent_name(&agent.copy.source)),
        None => "Enter resume in raw".to_owned(),
    }
}

impl Resumption {
    /// The claimed session, unless it is to go on elsewhere.
    pub(crate) fn here(self) -> Option<Resumed> {
        if let Self::Here(resumed) = self { Some(*resumed) } else { None }
    }
}

impl Resumed {
    /// Prints the warnings, and returns the session.
    pub(crate) fn warn_and_take(self, screen: Screen) -> SessionWriter {
        for warning in self.warnings {
            screen.warn(warning);
        }
        self.session
    }
}
