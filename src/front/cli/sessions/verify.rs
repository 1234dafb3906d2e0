//! `raw sessions verify`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::sys::human;
use crate::sys::printable::printable_line;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Rebuild the search index and remove stray files before checking. No history is deleted
    #[arg(long)]
    repair: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    if args.repair {
        store.repair(screen.progress("repairing").reporter())?;
    }
    let found = store.verify(screen.progress("checking").reporter())?;
    if json {
        screen.json(&found)?;
    } else {
        found.faults.iter().try_for_each(|fault| screen.print(printable_line(fault)))?;
        for path in &found.stray_files {
            screen.status(format!("stray file, which a sweep will remove: {path}"));
        }
        let counts = [
            (found.sessions, "session"),
            (found.items, "item"),
            (found.payloads, "payload"),
            (found.originals, "original"),
        ];
        let verdict = if found.faults.is_empty() { ": no faults" } else { "" };
        screen.status(format!(
            "Checked {}{verdict}.",
            counts.map(|(count, noun)| human::count(count, noun)).join(", ")
        ));
    }
    if found.faults.is_empty() {
        return Ok(());
    }
    let hint = "--repair mends the index; for the rest, delete the session and import it with --force from a backup or its source";
    Err(Problem::runtime(format!("the store has {}", human::count(found.faults.len(), "fault"))).hint(hint))
}
