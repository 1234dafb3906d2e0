//! What is said when a task or a chat ends.

use super::labels;
use super::screen::Screen;
use crate::front::problem::Problem;
use crate::model::usage::Usage;
use crate::store::SessionWriter;

/// The session, its tokens, its expiry and the command that resumes it.
pub(crate) fn footer(screen: Screen, session: &SessionWriter, usage: Usage) -> Result<(), Problem> {
    let tokens = labels::tokens(usage).map(|tokens| format!(" · {tokens}")).unwrap_or_default();
    if !session.is_saved() {
        return Ok(());
    }
    if session.store().folder().is_none() {
        screen.status(format!("not saved{tokens}"));
        return Ok(());
    }
    let saved = session.store().session(session.id())?;
    screen.status(format!("session {}{tokens} · {}", saved.short_id, labels::expiry_phrase(&saved)));
    screen.status(format!("resume with: raw --resume {}", saved.short_id));
    Ok(())
}
