//! `raw sessions`

mod backup;
mod blame;
mod browse;
mod cat;
mod checkout;
mod cleanup;
mod commands;
mod delete;
mod embed;
mod exclude;
mod export;
mod files;
mod fork;
mod grep;
mod handoff;
pub(super) mod import;
mod item_json;
mod list;
mod log;
mod move_sessions;
mod notes;
mod originals;
mod outline;
mod pin;
mod prune;
mod read;
mod recover;
mod redact;
mod rename;
mod restore;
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
mod versions;
mod watch;

use super::context::Context;
use crate::filters::FilterArgs;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::screen::Screen;
use crate::model::workspace::Workspace;
use crate::store::Scope;

/// The help of an argument that names one session.
const ID_HELP: &str = "The session: its id, the start of its id, or `last` for the latest in this folder";
/// The help of an argument that names several sessions.
const IDS_HELP: &str =
    "The sessions: each an id, the start of an id, or `last` for the latest in this folder";

const EXAMPLES: &str = "\
Where a command takes an ID, give a session's id, the start of its id, or `last` for the latest
session in this folder.

Examples:
  raw sessions import                         Import other agents' history and keep it current
  raw sessions log --since monday             See what was done this week
  raw sessions search --all flaky test        Search every project
  raw sessions show last                      Read the latest session in this folder
  raw sessions blame src/main.rs:42           See which prompt led to that line
  raw sessions usage --by month               See what each month cost
  raw sessions handoff last --to codex        Continue the latest session in Codex";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Show keys and passwords instead of masking them
    #[arg(long, global = true, display_order = 101)]
    show_secrets: bool,
    #[command(flatten)]
    list: list::Args,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// List the sessions of this folder, latest first (the default command)
    #[command(after_help = list::EXAMPLES)]
    List(list::Args),
    /// Print what was done, by day and repository
    Log(log::Args),
    /// List the shell commands that were run, ready to paste, or what fixed an error
    Commands(commands::Args),
    /// Browse, read and delete sessions in a full-screen list
    Browse,
    /// Print a session's history, a page at a time
    Show(show::Args),
    /// Print the exact bytes of one item or attachment, with no secrets masked
    Cat(cat::Args),
    /// Search the text of sessions for words or a question
    Search(search::Args),
    /// Print the lines of sessions that match a regular expression
    Grep(grep::Args),
    /// Switch on search by meaning, with a small model that runs on this machine
    Embed(embed::Args),
    /// Print part of one item, such as a search hit
    Read(read::Args),
    /// List the turns of a session, one line for each
    Outline(outline::Args),
    /// Find the sessions and prompts behind a commit, a pull request, a file or a line
    Blame(blame::Args),
    /// Add Git notes that say which sessions wrote the lines of commits
    Notes(notes::Args),
    /// List the files that a session changed, and its commits and pull requests
    Files(files::Args),
    /// List the states of a file that history knows
    Versions(versions::Args),
    /// Get back a file as an agent last saw it, or an earlier version
    Recover(recover::Args),
    /// Run a read-only SQL query on your history
    Sql(sql::Args),
    /// Draw a session's turns and branches as a tree
    Tree(tree::Args),
    /// Go back to an earlier turn, so that the next turn starts a branch there
    Checkout(checkout::Args),
    /// Copy one path of a session into a new session
    Fork(fork::Args),
    /// Continue a session in another agent; its new turns come back to this session
    Handoff(handoff::Args),
    /// Put deleted transcripts back, so that their agents can resume them
    Restore(restore::Args),
    /// List the files that a session was imported from, as raw has kept them
    Originals(originals::Args),
    /// Write sessions as HTML, Markdown, JSON, ATIF or their agents' originals
    Export(export::Args),
    /// Import the history of other agents and web chats, or an export or a backup
    Import(import::Args),
    /// Push and pull sessions through a PostgreSQL database
    Sync(sync::Args),
    /// List the folders and files that are followed for new history, or stop following one
    Sources(sources::Args),
    /// Change the workspace of sessions, as after a folder was moved or renamed
    Move(move_sessions::Args),
    /// Set a session's title
    Rename(rename::Args),
    /// Pin sessions, so that they never expire
    Pin(pin::PinArgs),
    /// Unpin sessions, so that they can expire
    Unpin(pin::UnpinArgs),
    /// Delete sessions permanently
    #[command(visible_alias = "rm")]
    Delete(delete::Args),
    /// Keep a folder's history from being imported, synced or given to a model
    Exclude(exclude::Args),
    /// Delete the sessions whose workspace no longer exists
    Cleanup(delete::Consent),
    /// Remove the expired sessions now, and free their space
    Prune(prune::Args),
    /// Print the store's size, location and largest sessions
    Stats,
    /// Report the tokens used and their cost
    Usage(usage::Args),
    /// Check the store for damage
    Verify(verify::Args),
    /// Back up the whole store, even while it is in use
    Backup(backup::Args),
    /// List the keys, tokens and passwords found in the store, or redact them
    Secrets(secrets::Args),
    /// Permanently replace a secret that you enter, everywhere in the store
    Redact(redact::Args),
    /// Return free space to the disk, and erase what remains of deleted text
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
    let context = match &command {
        Some(Command::Import(args)) if args.dry_run => Context::open_for_dry_run(screen),
        _ => Context::open(screen),
    };
    let context = &context?.showing_secrets(show_secrets);
    let command = command.unwrap_or(Command::List(list));
    match command {
        // An arm that returns skips the sweep below. `prune` is itself a sweep, and a dry run must remove
        // nothing.
        Command::Prune(args) => return prune::run(args, context, json),
        Command::Import(args) if args.dry_run => return import::run(args, context, json),
        Command::Import(args) => import::run(args, context, json),
        Command::Sources(args) => sources::run(args, context, json),
        Command::Export(args) => export::run(args, context, json),
        Command::Move(args) => move_sessions::run(args, context, json),
        // A store that may be damaged must not be swept. A redaction ends by rewriting the database, and
        // that stays its command's last write.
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
        Command::Log(args) => log::run(args, context, json),
        Command::Commands(args) => commands::run(args, context, json),
        Command::Show(args) => show::run(args, context, json),
        Command::Cat(args) => cat::run(args, context, json),
        Command::Search(args) => search::run(args, context, json),
        Command::Grep(args) => grep::run(args, context, json),
        Command::Embed(args) => embed::run(args, context, json),
        Command::Read(args) => read::run(args, context, json),
        Command::Outline(args) => outline::run(args, context, json),
        Command::Blame(args) => blame::run(args, context, json),
        Command::Notes(args) if args.dry_run => return notes::run(args, context, json),
        Command::Notes(args) => notes::run(args, context, json),
        Command::Files(args) => files::run(args, context, json),
        Command::Versions(args) => versions::run(args, context, json),
        Command::Recover(args) => recover::run(args, context, json),
        Command::Sql(args) => sql::run(args, context, json),
        Command::Tree(args) => tree::run(args, context, json),
        Command::Checkout(args) => checkout::run(args, context, json),
        Command::Fork(args) => fork::run(args, context, json),
        Command::Handoff(args) => handoff::run(args, context, json),
        Command::Restore(args) => restore::run(args, context, json),
        Command::Originals(args) => originals::run(args, context, json),
        Command::Rename(args) => rename::run(args, context, json),
        Command::Pin(args) => pin::pin(args, context, json),
        Command::Unpin(args) => pin::unpin(args, context, json),
        Command::Delete(args) => delete::run(args, context, json),
        Command::Stats => stats::run(context, json),
    }?;
    context.sweep();
    Ok(())
}

/// The scope of a report with no option for it: everything, unless it asks for a branch. Many repositories have a `main`.
fn usual_scope(filters: &FilterArgs, here: &Workspace) -> Scope {
    if filters.branch.is_some() && here.repository().is_some() { Scope::Repo } else { Scope::All }
}

/// Formats `filters` as command-line options, each after a space.
fn as_options(filters: &FilterArgs) -> String {
    filters.given().iter().map(|(name, value)| format!(" --{name}={}", quoted(value))).collect()
}

/// Parses an option that may be absent, so that a bad one gets the same error and hint everywhere.
fn parsed<T: std::str::FromStr<Err = crate::Error>>(typed: &Option<String>) -> Result<Option<T>, Problem> {
    Ok(typed.as_deref().map(str::parse).transpose()?)
}
