//! `raw sessions backup`

use std::path::PathBuf;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder to make the backup in. It must not hold one already
    dir: PathBuf,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let backup = store.backup(&args.dir, screen.progress("copying").reporter())?;
    if backup.missing_payloads > 0 {
        screen.warn(format!(
            "the store lacks {}; `raw sessions verify` says which",
            human::count(backup.missing_payloads, "payload")
        ));
    }
    if json {
        return screen.json(&backup);
    }
    let place = quoted(&crate::sys::private::parent_of(&backup.folder).to_string_lossy());
    screen.status(format!(
        "Copied {} ({}).",
        human::count(backup.sessions, "session"),
        human::bytes(backup.bytes)
    ));
    screen.status(format!("open it with: XDG_STATE_HOME={place} raw sessions --all\nrestore it with: raw sessions import {place}"));
    Ok(())
}
