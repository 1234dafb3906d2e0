//! `raw sessions move`

use std::path::{Path, PathBuf};

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::model::workspace::Workspace;
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where the folder was, as `raw sessions --all` shows it
    old: PathBuf,
    /// Where it is now
    new: PathBuf,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let new = Workspace::at(&args.new)?;
    let mut moved = 0;
    // As typed comes first: another machine's path must not be resolved through this one's links.
    for old in [Some(args.old.clone()), resolved(&args.old)].into_iter().flatten() {
        if moved == 0 {
            moved = context.store.move_workspace(&old, &new)?;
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

/// The canonical form of a path whose end may no longer exist.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let (existing, real) = path.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)))?;
    Some(real.join(path.strip_prefix(existing).ok()?))
}
