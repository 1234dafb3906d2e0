//! `raw sessions cleanup`

use super::delete::{self, Consent};
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::{ListQuery, Session};
use crate::sys::human;

pub(super) fn run(consent: Consent, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let mut orphaned = Vec::new();
    for (workspace, _) in store.workspaces()? {
        if workspace.is_gone()? {
            let query = ListQuery { workspace: Some(workspace), limit: usize::MAX, ..ListQuery::default() };
            orphaned.extend(store.list(&query)?.sessions);
        }
    }
    // A pulled session's folder may exist only on another machine, and a sync would delete the session there
    // too.
    let pulled = store.pulled_sessions()?;
    let is_kept = |session: &Session| session.pinned || pulled.contains(&session.id);
    let (kept, mut to_delete): (Vec<_>, Vec<_>) = orphaned.into_iter().partition(is_kept);
    if !json {
        describe(&kept, &to_delete, context)?;
    }
    let question = format!(
        "Delete {} whose directory is gone? (`raw sessions move` follows one that moved.)",
        human::count(to_delete.len(), "session")
    );
    if !screen.confirm(&question, consent.yes || to_delete.is_empty())? {
        to_delete.clear();
    }
    let (deleted, result) = delete::delete_each(&to_delete, &consent, context, json);
    if json {
        screen.json(&serde_json::json!({ "deleted": deleted, "kept": kept.iter().map(|session| session.id).collect::<Vec<_>>() }))?;
    }
    result
}

/// Lists the sessions to delete. Those that stay are only counted.
fn describe(
    kept: &[Session],
    to_delete: &[Session],
    Context { screen, .. }: &Context,
) -> Result<(), Problem> {
    if !to_delete.is_empty() {
        let row = |session: &Session| {
            [session.short_id.clone(), session.title.clone(), session.workspace.label().to_string()]
        };
        screen.table(["TO DELETE", "TITLE", "WORKSPACE"], to_delete.iter().map(row))?;
    } else if kept.is_empty() {
        screen.status("Every session's directory is still there.");
    }
    let pinned = kept.iter().filter(|session| session.pinned).count();
    for (sessions, kind) in [(pinned, "pinned session"), (kept.len() - pinned, "pulled session")] {
        if sessions > 0 {
            screen.status(format!("Kept {} whose directory is gone.", human::count(sessions, kind)));
        }
    }
    Ok(())
}
