//! `raw mcp`, and registering it with other agents.

mod agents;
mod settings;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use self::agents::{Agent, Launch};
use self::settings::Settings;
use super::context::Context;
use crate::front::mcp::Server;
use crate::front::problem::Problem;
use crate::front::terminal::screen::{ADDED, BOLD, REMOVED, Screen};
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
With no command, this runs the server on standard input and output. An agent usually starts it.

Examples:
  raw mcp install claude-code        Let Claude Code search the history of the repository it is in
  raw mcp install codex --scope all  Let Codex search all of your history";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Which sessions an agent may search and read
    #[arg(long, value_enum, default_value = "repo")]
    scope: ServedScope,
    /// Maximum size of one reply, in bytes
    #[arg(long, value_name = "N", default_value = "16384")]
    max_output_bytes: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ServedScope {
    /// Sessions of the Git repository that the server starts in (outside Git, of that folder)
    Repo,
    /// Sessions of every folder that is not excluded
    All,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add this server to an agent's user-wide config
    Install {
        #[command(flatten)]
        registration: Registration,
        /// Which sessions the agent may search and read [default: repo, or the scope that was installed
        /// before]
        #[arg(long, value_enum)]
        scope: Option<ServedScope>,
    },
    /// Remove this server from an agent's config
    Uninstall(Registration),
}

#[derive(clap::Args)]
struct Registration {
    /// The agent whose config is changed
    #[arg(value_enum)]
    agent: Agent,
    /// Show the change without writing it
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args, screen: &mut Screen) -> Result<(), Problem> {
    match args.command {
        Some(Command::Install { registration, scope }) => {
            register(&registration, Some(Launch::of_this_program(scope)?), *screen)
        }
        Some(Command::Uninstall(registration)) => register(&registration, None, *screen),
        None => {
            let Context { store, workspace, .. } = Context::open(screen)?;
            let is_confined = args.scope == ServedScope::Repo;
            Server { store, workspace, is_confined, budget_bytes: args.max_output_bytes.into() }.serve()
        }
    }
}

/// Adds raw to the agent's config, or removes it if `launch` is `None`.
fn register(
    &Registration { agent, dry_run, json }: &Registration,
    launch: Option<Launch>,
    screen: Screen,
) -> Result<(), Problem> {
    let path = agent.config_path()?;
    let table = agent.table_of_servers();
    let mut settings = Settings::read(&path)?;
    let before = settings.server(table)?;
    if before.as_ref().is_some_and(|entry| !agents::is_ours(entry)) {
        return Err(Problem::runtime(format!("{} has another server that is named raw", path.display()))
            .hint("rename or remove it there; nothing was changed"));
    }
    let after = launch.map(|launch| agent.entry(&launch, before.clone()));
    let is_changed = before != after;
    if is_changed && !dry_run {
        settings.set_server(table, after.as_ref())?;
        settings.write()?;
    }
    if json {
        let path = path.to_string_lossy();
        return screen.json(&serde_json::json!({ "agent": agent.name(), "path": path, "changed": is_changed, "before": before, "after": after }));
    }

    if is_changed {
        show_change(
            &path,
            [&before, &after].map(|entry| entry.as_ref().map(|entry| settings.shown(table, entry))),
            screen,
        )?;
    }
    screen.status(match (is_changed, dry_run, after.is_some()) {
        (false, _, true) => format!("It is in {} already.", path.display()),
        (false, _, false) => format!("It is not in {}.", path.display()),
        (true, true, _) => "Nothing was written.".to_owned(),
        (true, false, true) => {
            format!("Restart the agent to use it. To undo: raw mcp uninstall {}", agent.name())
        }
        (true, false, false) => "Removed.".to_owned(),
    });
    Ok(())
}

/// Prints the change as a diff of raw's entry alone, because the rest of the file may hold keys.
fn show_change(path: &Path, [before, after]: [Option<String>; 2], screen: Screen) -> Result<(), Problem> {
    let mut out = screen.writer();
    writeln!(out, "{}", screen.out.with(BOLD, printable_line(path.display())))?;
    for (entry, mark, style) in [(before, '-', REMOVED), (after, '+', ADDED)] {
        for line in entry.unwrap_or_default().lines() {
            writeln!(out, "{}", screen.out.with(style, format!("{mark}{line}")))?;
        }
    }
    Ok(out.flush()?)
}
