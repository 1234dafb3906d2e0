//! `raw sessions cleanup`

use super::delete::{self, Consent};
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::{ListQuery, Session};
use crate::sys::human;

pub(super) fn run(consent: Consent, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let mut homeless = Vec::new();
    for (workspace, _) in store.workspaces()? {
        if workspace.is_gone()? {
            homeless.extend(
                store
                    .list(&ListQuery {
                        workspace: Some(workspace),
                        limit: usize::MAX,
                        ..ListQuery::default()
                    })?
                    .sessions,
            );
        }
    }
    // The folder of one that was pulled may never have been here, and deleting it would reach the machine that has it.
    let pulled = store.pulled_sessions()?;
    let is_kept = |session: &Session| session.pinned || pulled.contains(&session.id);
    if !json && homeless.is_empty() {
        screen.status("Every session's directory is still there.");
    } else if !json {
        let row = |session: &Session| {
            let fate = match (is_kept(session), session.pinned) {
                (false, _) => "to delete",
                (true, true) => "kept: pinned",
                (true, false) => "kept: pulled",
            };
            [
                session.short_id.clone(),
                fate.to_owned(),
                session.title.clone(),
                session.workspace.path().display().to_string(),
            ]
        };
        screen.table(["ID", "FATE", "TITLE", "WORKSPACE"], homeless.iter().map(row))?;
    }

    let (kept, mut doomed): (Vec<_>, Vec<_>) = homeless.into_iter().partition(is_kept);
    let question = format!(
        "Delete {} whose directory is gone? (`raw sessions move` follows one that moved.)",
        human::count(doomed.len(), "session")
    );
    if !screen.confirm(&question, consent.yes || doomed.is_empty())? {
        doomed.clear();
    }
    let (deleted, result) = delete::delete_each(&doomed, &consent, context, json);
    if json {
        screen.json(&serde_json::json!({ "deleted": deleted, "kept": kept.iter().map(|session| session.id).collect::<Vec<_>>() }))?;
    }
    result
}
