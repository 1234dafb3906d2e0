//! `raw mcp`, and registering it with other agents.

use std::num::NonZeroUsize;

use super::agents::Agent;
use super::agents::launch::Launch;
use super::agents::server;
use super::context::Context;
use super::scope::RepoOrAll;
use crate::front::mcp::Server;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::store::Scope;

const EXAMPLES: &str = "\
With no command, this runs the server on standard input and output. An agent usually starts it.
With no scope, it serves the repository that it starts in.

Examples:
  raw mcp install claude-code        Let Claude Code search the history of the repository it is in
  raw mcp install codex --scope all  Let Codex search all of your history";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    scope: RepoOrAll,
    /// Maximum size of one reply, in bytes
    #[arg(long, value_name = "N", default_value = "16384")]
    max_output_bytes: NonZeroUsize,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add this server to an agent's user-wide config. With no scope, one that was installed before is kept
    Install {
        #[command(flatten)]
        registration: Registration,
        #[command(flatten)]
        scope: RepoOrAll,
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
            register(&registration, Some(Launch::of_this_program()?), scope.given(), *screen)
        }
        Some(Command::Uninstall(registration)) => register(&registration, None, None, *screen),
        None => {
            let Context { store, workspace, prices, .. } = Context::open(screen)?;
            let is_confined = !args.scope.is_all();
            Server { store, workspace, is_confined, prices, budget_bytes: args.max_output_bytes.into() }
                .serve()
        }
    }
}

/// Adds raw to the agent's config, or removes it if `launch` is `None`.
fn register(
    &Registration { agent, dry_run, json }: &Registration,
    launch: Option<Launch>,
    scope: Option<Scope>,
    screen: Screen,
) -> Result<(), Problem> {
    let change = server::plan(agent, launch.as_ref(), scope)?;
    if change.is_needed() && !dry_run {
        change.apply()?;
    }
    if json {
        return screen.json(&change.json(agent));
    }
    if change.is_needed() {
        change.show(screen)?;
    }
    let path = &change.path;
    screen.status(match (change.is_needed(), dry_run, launch.is_some()) {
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
