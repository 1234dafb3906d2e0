//! `raw sessions sources`

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::config::Config;
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::import::find::places::{self, Followed, Unfollowed};
use crate::sys::printable::printable_line;
use crate::sys::{human, paths};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Stop following PATH and everything under it. The imported sessions stay
    #[arg(long, value_name = "PATH")]
    forget: Option<PathBuf>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    if let Some(path) = &args.forget {
        forget(path, context)?;
    }
    let followed = places::followed(store)?;
    let found = places::unfollowed(store)?;
    let is_on = Config::global()?.catches_up();
    if json {
        return screen.json(&json!({ "followed": followed, "found": found, "catch_up": is_on }));
    }
    if args.forget.is_some() {
        return Ok(());
    }
    let (present, absent): (Vec<_>, Vec<_>) =
        followed.iter().partition(|place| place.exists || place.files > 0);
    if followed.is_empty() {
        screen.status("No history is followed.");
    } else if !present.is_empty() {
        screen.table(["SOURCE", "SESSIONS", "READ", "PLACE"], present.into_iter().map(row))?;
    }
    if !absent.is_empty() {
        let places = human::count(absent.len(), "usual place");
        screen.status(format!("Also followed: {places} with nothing there yet, which --json lists."));
    }
    if !is_on {
        screen.status("Catching up is off, as the config sets sessions.catch_up to false.");
    }
    if let Some(hint) = import_hint(&found) {
        screen.status(hint);
    }
    Ok(())
}

fn row(place: &Followed) -> [String; 4] {
    let read = match (place.exists, place.read_at) {
        (true, Some(at)) => human::age(at),
        (true, None) if place.files > 0 => "by raw 0.1".to_owned(),
        (false, _) if place.files > 0 => "gone".to_owned(),
        _ => "nothing yet".to_owned(),
    };
    let sources = Vec::from_iter(place.sources.iter().map(String::as_str)).join(", ");
    [sources, human::grouped(place.sessions), read, place.path.display().to_string()]
}

fn forget(typed: &Path, Context { store, screen, .. }: &Context) -> Result<(), Problem> {
    let path = paths::resolved(typed).unwrap_or(typed.to_owned());
    if let Some(whole) =
        store.places()?.iter().find(|place| place.path != path && path.starts_with(&place.path))
    {
        let problem = format!("{} is followed as part of {}", path.display(), whole.path.display());
        let all = quoted(&whole.path.to_string_lossy());
        return Err(Problem::runtime(problem)
            .hint(format!("forget all of it with: raw sessions sources --forget {all}")));
    }
    if !store.forget_sources(&path)? {
        let problem = format!("nothing at or under {} is followed", path.display());
        return Err(Problem::runtime(problem).hint("`raw sessions sources` lists what is"));
    }
    screen.status(format!("Forgot {}. Its sessions stay.", path.display()));
    Ok(())
}

/// Says what history is on this machine but not followed, and how to import it.
pub(super) fn import_hint(found: &[Unfollowed]) -> Option<String> {
    if found.is_empty() {
        return None;
    }
    let line = |found: &Unfollowed| format!("\n  {}  {}", found.source, printable_line(found.path.display()));
    let places: String = found.iter().map(line).collect();
    Some(format!(
        "Other agents have history on this machine:{places}\nImport it, and keep it current, with: raw sessions import"
    ))
}
