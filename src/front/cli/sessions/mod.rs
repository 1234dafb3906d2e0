//! `raw sessions`

mod backup;
mod blame;
mod browse;
mod cat;
mod checkout;
mod cleanup;
mod delete;
mod exclude;
mod export;
mod files;
mod fork;
mod handoff;
pub(super) mod import;
mod list;
mod outline;
mod pin;
mod prune;
mod read;
mod redact;
mod rehome;
mod rename;
mod search;
mod secrets;
mod show;
mod sources;
mod sql;
mod stats;
mod sync;
mod sync_problem;
mod tree;
mod usage;
mod vacuum;
mod verify;
mod watch;

use super::context::Context;
use crate::filters::Filters;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::screen::Screen;

const EXAMPLES: &str = "ID is a session's id, the start of one, or `last` for this directory's latest.

Examples:
  raw sessions import                         Bring in history, which then stays current
  raw sessions search --scope all flaky test  Search every project
  raw sessions show last                      Read this directory's latest session
  raw sessions blame src/main.rs:42           See which prompt wrote that line
  raw sessions usage --by month               See what it all cost
  raw sessions handoff last --to codex        Go on in another agent";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print one JSON document
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Print keys and passwords as they are, and not masked
    #[arg(long, global = true, display_order = 101)]
    show_secrets: bool,
    #[command(flatten)]
    list: list::Args,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// List this directory's sessions, latest first (the default)
    List(list::Args),
    /// Browse, read and delete the sessions of every directory
    Browse,
    /// Print the newest items of a session
    Show(show::Args),
    /// Print one item's exact bytes
    Cat(cat::Args),
    /// Find sessions by words or a question
    Search(search::Args),
    /// Print part of one item, such as a search hit
    Read(read::Args),
    /// Print a line for each turn of a session
    Outline(outline::Args),
    /// List the changes that agents made to a file, with the prompts behind them
    Blame(blame::Args),
    /// List the files that a session changed
    Files(files::Args),
    /// Ask anything in SQL
    Sql(sql::Args),
    /// Draw a session's turns and branches
    Tree(tree::Args),
    /// Go back to an earlier turn, so that the next one branches there
    Checkout(checkout::Args),
    /// Copy one path of a session into a new session
    Fork(fork::Args),
    /// Hand a session to another agent, whose new turns then join it
    Handoff(handoff::Args),
    /// Write a session as HTML, Markdown or JSON
    Export(export::Args),
    /// Bring in the history of other agents and web chats, or an export or backup
    Import(import::Args),
    /// Push and pull sessions through a PostgreSQL database
    Sync(sync::Args),
    /// List the histories that are kept current, or forget one
    Sources(sources::Args),
    /// Follow a folder that was moved or renamed, or give one session another folder
    Move(rehome::Args),
    /// Name a session
    Rename(rename::Args),
    /// Keep sessions from expiring
    Pin(pin::PinArgs),
    /// Let sessions expire again
    Unpin(pin::UnpinArgs),
    /// Remove sessions for good
    #[command(visible_alias = "rm")]
    Delete(delete::Args),
    /// Keep a folder's history from being imported, synced or served to a model
    Exclude(exclude::Args),
    /// Remove the sessions whose directory is gone
    Cleanup(delete::Consent),
    /// Remove the sessions that have expired
    Prune(prune::Args),
    /// Print the store's sizes and counts
    Stats,
    /// Total the tokens used, and their cost
    Usage(usage::Args),
    /// Check the database, the trees, the index and every payload
    Verify(verify::Args),
    /// Copy the whole store, while it is in use
    Backup(backup::Args),
    /// Find keys, tokens and passwords in the store, and erase them
    Secrets(secrets::Args),
    /// Replace a secret throughout the store
    Redact(redact::Args),
    /// Give back all free space, and erase what is left of deleted text
    Vacuum,
}

pub(super) fn run(args: Args, screen: &mut Screen) -> Result<(), Problem> {
    let Args { command, list, json, show_secrets } = args;
    if command.is_some() && list != list::Args::default() {
        return Err(Problem::usage("an option comes before the command")
            .hint("put the command first, then its options"));
    }
    if show_secrets && matches!(command, Some(Command::Handoff(_))) {
        return Err(Problem::usage("a handoff is for a model, so its secrets are always masked")
            .hint("leave out --show-secrets"));
    }
    let context = &Context::open(screen)?.showing_secrets(show_secrets);
    let command = command.unwrap_or(Command::List(list));
    if matches!(
        command,
        Command::List(_)
            | Command::Search(_)
            | Command::Usage(_)
            | Command::Blame(_)
            | Command::Sql(_)
            | Command::Secrets(_)
    ) {
        context.catch_up();
    }
    match command {
        // This is the sweep itself, and a dry run must remove nothing.
        Command::Prune(args) => return prune::run(args, context, json),
        Command::Import(args) if args.dry_run => return import::run(args, context, json),
        Command::Import(args) => import::run(args, context, json),
        Command::Sources(args) => sources::run(args, context, json),
        Command::Export(args) => export::run(args, context, json),
        Command::Move(args) => rehome::run(args, context, json),
        // A store that may be damaged is only read, and a redaction must be the last thing done to it.
        Command::Verify(args) => return verify::run(args, context, json),
        Command::Redact(args) => return redact::run(args, context, json),
        Command::Secrets(args) => return secrets::run(args, context, json),
        Command::Sync(args) if args.dry_run => return sync::run(args, context, json),
        Command::Sync(args) => sync::run(args, context, json),
        Command::Exclude(args) => exclude::run(args, context, json),
        Command::Cleanup(consent) => cleanup::run(consent, context, json),
        Command::Usage(args) => usage::run(args, context, json),
        Command::Backup(args) => backup::run(args, context, json),
        Command::Browse => browse::run(context),
        Command::Vacuum => vacuum::run(context, json),
        Command::List(args) => list::run(args, context, json),
        Command::Show(args) => show::run(args, context, json),
        Command::Cat(args) => cat::run(args, context, json),
        Command::Search(args) => search::run(args, context, json),
        Command::Read(args) => read::run(args, context, json),
        Command::Outline(args) => outline::run(args, context, json),
        Command::Blame(args) => blame::run(args, context, json),
        Command::Files(args) => files::run(args, context, json),
        Command::Sql(args) => sql::run(args, context, json),
        Command::Tree(args) => tree::run(args, context, json),
        Command::Checkout(args) => checkout::run(args, context, json),
        Command::Fork(args) => fork::run(args, context, json),
        Command::Handoff(args) => handoff::run(args, context, json),
        Command::Rename(args) => rename::run(args, context, json),
        Command::Pin(args) => pin::pin(args, context, json),
        Command::Unpin(args) => pin::unpin(args, context, json),
        Command::Delete(args) => delete::run(args, context, json),
        Command::Stats => stats::run(context, json),
    }?;
    context.sweep();
    Ok(())
}

/// The options that repeat `filters`, each after a space.
fn as_options(filters: &Filters) -> String {
    filters.given().iter().map(|(name, value)| format!(" --{name}={}", quoted(value))).collect()
}

/// Parses an option that may be absent, so that a bad one gets the same error and hint everywhere.
fn parsed<T: std::str::FromStr<Err = crate::Error>>(typed: &Option<String>) -> Result<Option<T>, Problem> {
    Ok(typed.as_deref().map(str::parse).transpose()?)
}
