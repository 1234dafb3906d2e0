//! Recognising the conversation that a search comes from.
//!
//! Another agent's transcript is imported before its search is answered, so the prompt that led to the search is
//! usually the best match for it. An MCP client does not say which session it is.

use std::time::Duration;

use super::candidate::ScoredSession;
use super::document;
use crate::model::error::Result;
use crate::model::message::Role;
use crate::model::time::Millis;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// The asker's own words match well, so it is among the first sessions if it matters at all.
const SESSIONS_CHECKED: usize = 10;
/// A turn that has saved nothing for this long has been abandoned.
const LIVE_FOR: Duration = Duration::from_mins(30);

/// Marks those of the first `sessions` whose best item is in a turn that is asking.
pub(super) fn mark(view: &View, sessions: &mut [ScoredSession]) -> Result<()> {
    for session in sessions.iter_mut().take(SESSIONS_CHECKED) {
        if let Some(best) = session.items.iter().find(|item| !item.is_title()) {
            session.is_asker = is_in_asking_turn(view, best.row)?;
        }
    }
    Ok(())
}

/// Whether the item is in a turn that another agent is in the middle of, and that has either called our tools or saved
/// nothing yet but its prompt.
fn is_in_asking_turn(view: &View, row: i64) -> Result<bool> {
    let key = Key::of_row(row);
    let (first, last) = key.rows().into_inner();
    let sql = "SELECT id FROM facts WHERE id BETWEEN ? AND ? AND is_typed_by_user ORDER BY id DESC LIMIT 1";
    let Some(prompt) = view.column::<i64>(sql, (first, last))?.pop().filter(|&prompt| prompt <= row) else {
        return Ok(false);
    };
    let sql = "SELECT id, role FROM items WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1";
    let newest: Option<(i64, u8)> = view.first(sql, (first, last), |row| Ok(row.try_into()?))?;
    let Some((newest, _)) = newest.filter(|&(_, role)| role != Role::Assistant as u8) else {
        return Ok(false);
    };
    let sql = "SELECT DISTINCT tool FROM facts WHERE id BETWEEN ? AND ? AND tool NOTNULL";
    let tools: Vec<String> = view.column(sql, (prompt, last))?;
    Ok((newest == prompt || tools.iter().any(|tool| document::is_own_tool(tool))) && is_live(view, key)?)
}

/// Whether another agent has just written to the session. Not every agent dates its records, so its file's time counts too.
fn is_live(view: &View, key: Key) -> Result<bool> {
    let sql = "SELECT last_activity_at, path FROM sessions JOIN origins ON session = key WHERE key = ?";
    let origins: Vec<(Millis, Vec<u8>)> = view.all(sql, [key], |row| Ok(row.try_into()?))?;
    Ok(origins.into_iter().any(|(last_activity, path)| {
        let modified = columns::path_from(path).metadata().and_then(|file| file.modified());
        view.clock.now.0 - last_activity.0 < LIVE_FOR.as_millis() as i64
            || modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < LIVE_FOR)
    }))
}
