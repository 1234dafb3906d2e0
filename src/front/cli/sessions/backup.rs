//! `raw sessions backup`

use std::path::PathBuf;

use crate::catch_up::CatchUp;
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::model::error::Error;
use crate::sys::human;
use crate::sys::quoting::Dialect;

const EXAMPLES: &str = "\
Examples:
  raw sessions backup ~/raw-backup  Make a backup, or update the one that is there
  raw sessions import ~/raw-backup  Restore its sessions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder to write the backup to. An earlier backup there is updated
    dir: PathBuf,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    screen.print_warnings(CatchUp::new(store).everything());
    let backup =
        store.backup(&args.dir, screen.progress("copying").reporter()).map_err(|error| match error {
            Error::BackupOfAnotherStore { .. } => Problem::from(error).hint(format!(
                "make this backup in another folder, or first restore that one with: raw sessions import {}",
                quoted(&args.dir.to_string_lossy())
            )),
            other => other.into(),
        })?;
    if backup.missing_payloads > 0 {
        screen.warn(format!(
            "the store lacks {}; `raw sessions verify` says which",
            human::count(backup.missing_payloads, "payload")
        ));
    }
    if json {
        return screen.json(&backup);
    }
    let state_home = crate::sys::private::parent_of(&backup.folder).to_string_lossy();
    let place = quoted(&state_home);
    screen.status(format!(
        "{} {} ({}).",
        if backup.updated { "Updated the backup, which has" } else { "Copied" },
        human::count(backup.sessions, "session"),
        human::bytes(backup.bytes)
    ));
    if backup.kept_sessions > 0 {
        screen.status(format!(
            "It keeps {} that this store no longer has, or has only in part.",
            human::count(backup.kept_sessions, "session")
        ));
    }
    let open = Dialect::of_user().with_variable("XDG_STATE_HOME", &state_home, "raw sessions --all");
    screen.status(format!("open it with: {open}\nrestore it with: raw sessions import {place}"));
    Ok(())
}
