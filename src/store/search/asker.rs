//! Recognising the conversation that a search comes from.
//!
//! Another agent's transcript is imported before its search is answered, so the prompt that led to the search is
//! usually the best match for it. An MCP client does not say which session it is.

use super::candidate::ScoredSession;
use super::document;
use crate::model::error::Result;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::view::View;

/// The asker's own words match well, so it is among the first sessions if it matters at all.
const SESSIONS_CHECKED: usize = 10;

/// Marks those of the first `sessions` whose best item is in a turn that is asking.
pub(super) fn mark(view: &View, sessions: &mut [ScoredSession]) -> Result<()> {
    for session in sessions.iter_mut().take(SESSIONS_CHECKED) {
        if let Some(best) = session.items.iter().find(|item| !item.is_title()) {
            session.is_asker = is_in_asking_turn(view, best.row)?;
        }
    }
    Ok(())
}

/// Whether the item is in the last turn of another agent's session, and that turn has either called our tools or
/// saved nothing yet but its prompt.
fn is_in_asking_turn(view: &View, row: i64) -> Result<bool> {
    let key = Key::of_row(row);
    let (first, last) = key.rows().into_inner();
    let sql = "SELECT facts.id, facts.id = (key << 24) + last_item FROM sessions CROSS JOIN facts
               WHERE key = ? AND source NOTNULL AND facts.id BETWEEN ? AND ? AND is_typed_by_user
               ORDER BY facts.id DESC LIMIT 1";
    let prompt: Option<(i64, bool)> = view.first(sql, (key, first, last), |row| Ok(row.try_into()?))?;
    let Some((prompt, is_last_item)) = prompt.filter(|&(prompt, _)| prompt <= row) else { return Ok(false) };
    let tools: Vec<String> = view.column(
        "SELECT DISTINCT tool FROM facts WHERE id BETWEEN ? AND ? AND tool NOTNULL",
        (prompt, last),
    )?;
    Ok(is_last_item || tools.iter().any(|tool| document::is_own_tool(tool)))
}
