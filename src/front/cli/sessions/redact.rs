//! `raw sessions redact`

use std::io::{self, IsTerminal, Read};

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::Redacted;
use crate::sys::{decode, human};

const OUT_OF_REACH: [&str; 3] = ["exports", "backups", "import sources"];
const MAX_SECRET_BYTES: u64 = 1 << 20;

const EXAMPLES: &str = "\
The secret is read from standard input, so that it stays out of the shell's history.

Examples:
  raw sessions redact                      Type the secret at a hidden prompt
  raw sessions redact --dry-run < key.txt  Count the occurrences of the secret in key.txt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Count the secret's occurrences without changing anything
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let secret = read_secret()?;
    if !args.dry_run && io::stdin().is_terminal() && !is_confirmed(&secret, context)? {
        return Ok(());
    }
    let progress = screen.progress("searching").reporter();
    let found =
        if args.dry_run { store.find_secret(&secret, progress)? } else { store.redact(&secret, progress)? };
    if json {
        let mut document = serde_json::json!(found);
        document["dry_run"] = args.dry_run.into();
        document["out_of_reach"] = OUT_OF_REACH.into();
        screen.json(&document)?;
    } else {
        summarise(&found, args.dry_run, context)?;
    }
    if args.dry_run { Ok(()) } else { obstacles(&found) }
}

fn is_confirmed(secret: &str, Context { store, screen, .. }: &Context) -> Result<bool, Problem> {
    let found = store.find_secret(secret, screen.progress("counting").reporter())?;
    let question = format!(
        "Replace {} in {}, and {} such as titles and paths? This cannot be undone.",
        occurrences(&found),
        human::count(found.sessions, "session"),
        human::count(found.catalog_fields, "catalog field")
    );
    screen.confirm(&question, false)
}

fn occurrences(found: &Redacted) -> String {
    match (human::count(found.occurrences, "occurrence"), found.in_originals) {
        (in_history, 0) => in_history,
        (in_history, more) => format!("{in_history} (and {} in kept originals)", human::grouped(more)),
    }
}

pub(super) fn summarise(found: &Redacted, is_dry_run: bool, context: &Context) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let verb = if is_dry_run || !found.obstacles.is_empty() { "Found" } else { "Replaced" };
    let times = occurrences(found);
    let sessions = human::count(found.sessions, "session");
    screen.print(format!(
        "{verb} {times} in {sessions}, and {}.",
        human::count(found.catalog_fields, "catalog field")
    ))?;
    let exports = store.folder().map(|folder| folder.join("exports")).filter(|folder| folder.exists());
    let exports =
        exports.map(|folder| format!(" Some exports are in {}.", folder.display())).unwrap_or_default();
    screen.status(format!(
        "Out of reach: {}, and whatever was sent to a provider.{exports}",
        OUT_OF_REACH.join(", ")
    ));
    if !found.copies.is_empty() {
        screen.status("Other agents keep those sessions in these files, which may still hold it:");
        for file in &found.copies {
            screen.status(format!("  {file}"));
        }
    }
    Ok(())
}

pub(super) fn obstacles(found: &Redacted) -> Result<(), Problem> {
    if found.obstacles.is_empty() {
        return Ok(());
    }
    Err(Problem::runtime(format!("the secret may still be in the store: {}", found.obstacles.join("; ")))
        .hint("run this again once that is cleared"))
}

fn read_secret() -> Result<String, Problem> {
    let typed = if io::stdin().is_terminal() {
        rpassword::prompt_password("Secret (not shown): ")
    } else {
        decode::read_to_string(io::stdin().take(MAX_SECRET_BYTES))
    };
    Ok(typed?.trim_matches(['\r', '\n']).to_owned())
}
