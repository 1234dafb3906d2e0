//! `raw sessions exclude`

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::store::Purged;
use crate::sys::human;
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
Examples:
  raw sessions exclude ~/clients          Exclude the folder from now on
  raw sessions exclude ~/clients --purge  Also delete what the store already has of it";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder to exclude, with everything under it. With no PATH, list the excluded folders
    path: Option<PathBuf>,
    /// Also delete the folder's sessions and usage records from the store
    #[arg(long, requires = "path")]
    purge: bool,
    /// Stop excluding the folder
    #[arg(long, requires = "path", conflicts_with = "purge")]
    undo: bool,
    /// Do not ask for confirmation before a purge
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let mut purged = None;
    match &args.path {
        None => {}
        Some(path) if args.undo => undo(path, context)?,
        Some(path) if args.purge => purged = purge(path, args.yes, context)?,
        Some(path) => exclude(path, context)?,
    }
    let excluded = Vec::from_iter(context.store.exclusions()?.iter().map(|path| path.display().to_string()));
    if json {
        context.screen.json(&json!({ "excluded": excluded, "purged": purged }))?;
    } else if args.path.is_none() {
        list(&excluded, context)?;
    }
    let obstacles = purged.map(|purged| purged.obstacles).unwrap_or_default().join("; ");
    if obstacles.is_empty() {
        return Ok(());
    }
    Err(Problem::runtime(format!("some of it may still be in the store: {obstacles}"))
        .hint("run this again once that is cleared"))
}

fn list(excluded: &[String], Context { screen, .. }: &Context) -> Result<(), Problem> {
    if excluded.is_empty() {
        screen.status("No folder is excluded. Exclude one with: raw sessions exclude PATH");
    }
    excluded.iter().try_for_each(|folder| screen.print(printable_line(folder)))
}

fn exclude(path: &Path, context: &Context) -> Result<(), Problem> {
    let folder = add(path, context)?;
    let sessions = context.store.count_sessions_under(&folder)?;
    if sessions > 0 {
        context.screen.status(format!(
            "The store has {} of it, which you can still read. To remove that history: raw sessions exclude {} --purge",
            human::count(sessions, "session"),
            quoted(&folder.to_string_lossy())
        ));
    }
    Ok(())
}

/// Excludes the folder and deletes its history. If the user declines, this returns `None` and the folder
/// stays excluded.
fn purge(path: &Path, yes: bool, context: &Context) -> Result<Option<Purged>, Problem> {
    let Context { store, screen, .. } = context;
    let folder = add(path, context)?;
    let sessions = human::count(store.count_sessions_under(&folder)?, "session");
    let question = format!(
        "Remove its {sessions} and its usage for good? What this machine has backed up or synced of it goes too."
    );
    if !screen.confirm(&question, yes)? {
        return Ok(None);
    }
    let purged = store.purge(&folder, screen.progress("erasing").reporter())?;
    screen.status(format!(
        "Removed {} and the usage of {}. A backup loses them when it is next updated, and a remote at the next sync.\n\
         Out of reach: exports, and the agents' own files.",
        human::count(purged.sessions, "session"),
        human::count(purged.requests, "request")
    ));
    if purged.pulled_sessions > 0 {
        screen.warn(format!(
            "{} came from another machine, and will stay there and on the remote; purge the folder there too",
            human::count(purged.pulled_sessions, "session")
        ));
    }
    Ok(Some(purged))
}

fn add(path: &Path, Context { store, screen, .. }: &Context) -> Result<PathBuf, Problem> {
    let folder = store.exclude(path)?;
    if !folder.is_dir() {
        screen.warn(format!("there is no folder {} now; check the spelling", folder.display()));
    }
    screen.status(format!("Nothing under {} is imported, synced or served to a model.", folder.display()));
    Ok(folder)
}

fn undo(path: &Path, Context { store, screen, .. }: &Context) -> Result<(), Problem> {
    if !store.remove_exclusion(path)? {
        return Err(Problem::runtime(format!("{} is not among the excluded folders", path.display()))
            .hint("`raw sessions exclude` lists them"));
    }
    screen.status(format!(
        "{} is no longer excluded. What was purged comes back only with: raw sessions import --force",
        path.display()
    ));
    Ok(())
}
