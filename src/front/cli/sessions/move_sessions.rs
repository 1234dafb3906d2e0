//! `raw sessions move`

use std::path::PathBuf;

use crate::catch_up::CatchUp;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::model::error::Error;
use crate::model::workspace::Workspace;
use crate::sys::{human, paths};

const EXAMPLES: &str = "\
Only the store changes; no files are moved.

Examples:
  raw sessions move ~/old-name ~/new-name  Update the sessions of a folder that was renamed
  raw sessions move 1a2b3c4d .             Make this folder the workspace of one session";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder's old path, as `raw sessions --all` shows it. To move one session, give its id, the start
    /// of its id, or `last`
    old: PathBuf,
    /// The folder that becomes the workspace
    new: PathBuf,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let new = Workspace::at(&args.new)?;
    // Try the path as typed first, because a path from another machine must not be resolved through local links.
    let mut moved = context.store.move_workspace(&args.old, &new)?;
    if moved == 0
        && let Some(resolved) = paths::resolved(&args.old)
    {
        moved = context.store.move_workspace(&resolved, &new)?;
    }
    if moved == 0
        && let Some(name) = args.old.to_str().filter(|name| !name.contains(std::path::is_separator))
    {
        match CatchUp::new(&context.store).resolve(name, &context.workspace) {
            Ok(id) => {
                let was_excluded = context.store.is_excluded(&context.store.session(id)?.workspace)?;
                context.store.move_session(id, &new)?;
                if was_excluded && !context.store.is_excluded(&new)? {
                    context
                        .screen
                        .warn("it has left an excluded folder, so it can now be synced and served to models");
                }
                moved = 1;
            }
            Err(Error::NotFound { .. } | Error::Malformed { .. } | Error::NoSessionHere { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if moved == 0 {
        let hint = "`raw sessions --all` shows each session's folder";
        return Err(Problem::runtime(format!("no session is in or under {}", args.old.display())).hint(hint));
    }
    if json {
        return context.screen.json(&serde_json::json!({ "moved": moved, "workspace": new }));
    }
    context.screen.status(format!("Moved {} to {}.", human::count(moved, "session"), new.path().display()));
    Ok(())
}
