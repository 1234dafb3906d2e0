//! `raw sessions prune`

use crate::front::cli::context::{Context, expired_summary};
use crate::front::problem::Problem;
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    /// List the expired sessions without removing them
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let sessions = if args.dry_run { store.expired()? } else { store.prune()?.sessions };
    if json {
        return screen.json(&serde_json::json!({ "dry_run": args.dry_run, "sessions": sessions }));
    }
    if sessions.is_empty() {
        screen.status("Nothing has expired.");
        return Ok(());
    }
    let rows = sessions
        .iter()
        .map(|old| [old.short_id.clone(), human::age(old.last_activity_at), old.title.clone()]);
    screen.table(["ID", "ACTIVE", "TITLE"], rows)?;
    screen.status(format!(
        "{} {}.",
        if args.dry_run { "Would remove" } else { "Removed" },
        expired_summary(&sessions)
    ));
    Ok(())
}
