//! `raw sessions sync`

use std::collections::BTreeMap;
use std::path::Path;

use super::sync_problem::EXAMPLE;
use crate::config::Config;
use crate::front::cli::context::{Context, name_of};
use crate::front::cli::scope::RepoOrAll;
use crate::front::problem::{Problem, RUNTIME};
use crate::front::terminal::progress::Progress;
use crate::front::terminal::screen::Screen;
use crate::store::Session;
use crate::sync::{self, Attendant, Phase, Question, SyncError, SyncOptions, SyncReport};
use crate::sys::human;
use crate::sys::printable::printable_line;

/// How many folders or sessions a question names.
const NAMED: usize = 10;

const EXAMPLES: &str = "\
The password is taken from the URL, PGPASSWORD or ~/.pgpass, and is never stored.

Examples:
  raw sessions sync postgres://me@host/history   Sync this repository's sessions
  raw sessions sync --all --dry-run              Preview a full sync with the config's remote";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A PostgreSQL URL, or a name under sync.remotes in the config [default: the config's remote, if it has
    /// only one]
    remote: Option<String>,
    #[command(flatten)]
    scope: RepoOrAll,
    /// Only push: send sessions to the remote
    #[arg(long)]
    push: bool,
    /// Only pull: fetch sessions from the remote
    #[arg(long)]
    pull: bool,
    /// Also pull the sessions of the person with this PostgreSQL role; may be repeated
    #[arg(long, value_name = "ROLE")]
    from: Vec<String>,
    /// Also pull the sessions of everyone else who uses the remote
    #[arg(long)]
    team: bool,
    /// Also send the kept transcripts, so that `restore` works on other machines
    #[arg(long)]
    originals: bool,
    /// Count what would be synced, without changing anything
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Do not ask for confirmation before the first push of a repository or folder, or before deleting many
    /// sessions
    #[arg(long, short)]
    yes: bool,
    /// Create the remote's tables without syncing. For a team, run this once as the database's owner
    #[arg(long, conflicts_with_all = ["reach", "push", "pull", "from", "team", "dry_run"])]
    set_up: bool,
}

/// Asks a sync's questions and shows its progress on the terminal.
struct Console {
    screen: Screen,
    yes: bool,
    has_named_remote: bool,
    bar: Option<(Phase, Progress)>,
    /// The reason that a question could not be asked, such as there being no terminal.
    unasked: Option<Problem>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, workspace, .. } = context;
    let url = url_of(args.remote)?;
    if args.set_up {
        let remote = if args.originals { sync::set_up_for_originals(&url) } else { sync::set_up(&url) }?;
        screen.status(format!("{remote} is set up. Every role that can connect to it can sync."));
        return if json { screen.json(&serde_json::json!({ "remote": remote })) } else { Ok(()) };
    }
    context.catch_up();
    let Args { from, team, dry_run, .. } = args;
    let all = args.scope.is_all();
    let originals = args.originals || Config::global()?.sync.originals;
    let push = args.push || !args.pull;
    let pull = args.pull || !args.push;
    let options =
        SyncOptions { workspace: workspace.clone(), all, push, pull, from, team, originals, dry_run };
    let mut console =
        Console { screen: *screen, yes: args.yes, has_named_remote: false, bar: None, unasked: None };
    let report = sync::sync(store, &url, &options, &mut console);
    console.bar = None;
    let report = report.map_err(|error| match error {
        SyncError::Declined => console.unasked.take().unwrap_or(error.into()),
        error => error.into(),
    })?;
    if json {
        screen.json(&report)?
    } else {
        summarise(&report, screen)?
    }
    print_warnings(&report, screen);
    match console.unasked {
        Some(problem) => Err(problem),
        None if report.failed.is_empty() => Ok(()),
        None => Err(Problem::silent(RUNTIME)),
    }
}

/// The URL of the remote that `typed` names. An error repeats `typed` only if it cannot hold a password.
fn url_of(typed: Option<String>) -> Result<String, Problem> {
    let mut remotes = Config::global()?.sync.remotes;
    let is_name = |typed: &str| typed.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let problem = match typed {
        Some(name) if remotes.contains_key(&name) => return Ok(remotes.remove(&name).unwrap_or_default()),
        Some(name) if is_name(&name) => format!("the config has no remote named {name:?}"),
        Some(url) => return Ok(url),
        None if remotes.len() == 1 => return Ok(remotes.into_values().collect()),
        None => "no remote is named".to_owned(),
    };
    let names = Vec::from_iter(remotes.into_keys()).join(", ");
    let hint = if names.is_empty() {
        format!("give a URL such as {EXAMPLE}, or name one under sync.remotes in the config")
    } else {
        format!("give a URL, or one of: {names}")
    };
    Err(Problem::usage(problem).hint(hint))
}

fn summarise(report: &SyncReport, screen: &Screen) -> Result<(), Problem> {
    let sessions = |count: u64| human::count(count, "session");
    let pushed = sessions(report.pushed);
    let pulled = sessions(report.pulled);
    if report.dry_run {
        for line in by_folder(&report.leaving) {
            screen.status(line);
        }
        for folder in &report.unanswered {
            screen.status(format!("Would ask first about {}.", folder_name(folder)));
        }
    }
    if report.dry_run {
        screen.print(format!("Would push {pushed} and pull {pulled}."))?;
    } else {
        screen.print(format!("Pushed {pushed} and pulled {pulled}."))?;
    }
    let deleted = if report.dry_run { "Would delete" } else { "Deleted" };
    for (count, place) in [(report.deleted_here, "here"), (report.deleted_there, "on the remote")] {
        if count > 0 {
            screen.print(format!("{deleted} {} {place}.", sessions(count)))?;
        }
    }
    if report.redacted_here > 0 {
        screen.print(format!("Redacted {} here.", human::count(report.redacted_here, "occurrence")))?;
    }
    if report.redacted_there > 0 {
        screen.print(format!("Redacted {} on the remote.", sessions(report.redacted_there)))?;
    }
    Ok(())
}

fn print_warnings(report: &SyncReport, screen: &Screen) {
    if report.refilled {
        screen.warn("the remote has been wiped or restored since the last sync; each store fills in what it has as it syncs");
    }
    if report.bypasses_row_security {
        screen.warn(
            "your role there bypasses row-level security, so it could change or delete other people's history; \
             sync with one that was made by a plain CREATE ROLE",
        );
    }
    if report.kept > 0 {
        let sessions = human::count(report.kept, "session");
        screen.warn(format!(
            "{sessions} deleted on one machine but wanted on another will stay; delete again what should go"
        ));
    }
    if report.has_unsent_redaction {
        screen.warn("a redaction made here has not reached the remote; the next sync that pushes takes the secret out there");
    }
    if report.held_back > 0 {
        screen.warn(format!(
            "held back {} for what seems to be a secret; `raw sessions secrets` shows where, and erases or dismisses it",
            human::count(report.held_back, "session")
        ));
    }
    if !report.not_agreed.is_empty() {
        screen.status(
            "Not sent, as you have not agreed to that. A sync from within one, without --all, asks about it:",
        );
        let folders = report.not_agreed.iter().map(|folder| format!("  {}", folder_name(folder.as_ref())));
        for line in first_few(folders, "more folder") {
            screen.status(line);
        }
    }
    if report.too_old > 0 {
        let sessions = human::count(report.too_old, "session");
        screen.status(format!(
            "Not pulled: {sessions} older than this store keeps them (sessions.retention_days)."
        ));
    }
    for id in &report.busy {
        screen.warn(format!("session {id} is open for writing, so its changes wait for the next sync"));
    }
    for id in &report.diverged {
        screen.warn(format!("session {id} was deleted or redacted by its owner, but has your turns; fork it to keep them, then delete it"));
    }
    for failure in &report.failed {
        screen.problem(&Problem::runtime(failure));
    }
}

fn folder_name(folder: &Path) -> String {
    if folder.as_os_str().is_empty() { "(no folder)".to_owned() } else { printable_line(folder.display()) }
}

/// `  12 sessions, 3.4 MB  /home/me/app`, the largest first.
fn by_folder(sessions: &[Session]) -> Vec<String> {
    let mut folders = BTreeMap::<String, (u64, u64)>::new();
    for Session { workspace, bytes, .. } in sessions {
        let folder = workspace.worktree().map_or(workspace.label(), |top| top.display());
        let (size, count) = folders.entry(printable_line(folder.to_string())).or_default();
        *size += bytes;
        *count += 1;
    }
    let mut folders = Vec::from_iter(folders);
    folders.sort_by_key(|&(_, sizes)| std::cmp::Reverse(sizes));
    let line = |(folder, (bytes, count)): &(String, (u64, u64))| {
        format!("{:>16}  {:>8}  {folder}", human::count(*count, "session"), human::bytes(*bytes))
    };
    first_few(folders.iter().map(line), "more folder")
}

fn first_few(mut lines: impl ExactSizeIterator<Item = String>, rest: &str) -> Vec<String> {
    let mut shown = Vec::from_iter(lines.by_ref().take(NAMED));
    if lines.len() > 0 {
        shown.push(format!("  and {}", human::count(lines.len(), rest)));
    }
    shown
}

impl Attendant for Console {
    fn agrees(&mut self, question: &Question) -> Option<bool> {
        self.bar = None;
        let (lines, text) = match *question {
            Question::FirstPush { remote, folder, sessions, held_back, requests } => {
                let mut lines = Vec::new();
                if !self.has_named_remote {
                    self.has_named_remote = true;
                    lines.push(format!("Whoever can connect to {remote} can read what is sent there."));
                }
                let folder = folder_name(folder);
                let bytes = human::bytes(sessions.iter().map(|session| session.bytes).sum());
                let sessions = human::count(sessions.len(), "session");
                let requests = human::count(requests, "request");
                lines.push(format!(
                    "New there: {folder}, with {sessions} ({bytes}) and the usage of {requests}."
                ));
                if held_back > 0 {
                    lines.push(format!(
                        "{} will be held back for a secret.",
                        human::count(held_back, "session")
                    ));
                }
                (lines, format!("Send {folder}, now and in later syncs?"))
            }
            Question::DeleteThere { sessions } => {
                let sessions = human::count(sessions, "session");
                (
                    Vec::new(),
                    format!(
                        "{sessions} from other machines were deleted here. Delete them everywhere? If you answer no, they are pulled again."
                    ),
                )
            }
            Question::DeleteHere { sessions } => (
                first_few(sessions.iter().map(|session| format!("  {}", name_of(session))), "more session"),
                format!(
                    "Another machine has deleted {} of this one. Delete them here too? If you answer no, they are pushed again.",
                    human::count(sessions.len(), "session")
                ),
            ),
        };
        for line in lines {
            self.screen.aside(crate::sys::printable::printable(&line));
        }
        match self.screen.confirm(&text, self.yes) {
            Ok(answer) => Some(answer),
            Err(problem) => {
                self.unasked = Some(problem);
                None
            }
        }
    }

    fn progress(&mut self, phase: Phase, done: u64, total: u64) {
        let doing = match phase {
            Phase::Searching => "searching",
            Phase::Redacting => "redacting",
            Phase::Pushing => "pushing",
            Phase::Pulling => "pulling",
        };
        if self.bar.as_ref().is_some_and(|(shown, _)| *shown != phase) {
            self.bar = None;
        }
        let (_, bar) = self.bar.get_or_insert_with(|| (phase, self.screen.progress(doing)));
        bar.set(done, total);
    }
}
