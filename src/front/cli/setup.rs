//! `raw setup`

use std::io::IsTerminal;

use serde_json::json;

use super::agents::change::Change;
use super::agents::launch::Launch;
use super::agents::{Agent, hook, server};
use super::context::Context;
use super::sessions::import;
use crate::front::problem::{Problem, RUNTIME};
use crate::front::terminal::screen::Screen;
use crate::import::ImportOptions;

const EXAMPLES: &str = "\
Each agent that is found gets raw's MCP server, and a hook that imports its history at the end of
every turn. The rest of its config is kept.

Examples:
  raw setup --dry-run  Show what would be imported and changed
  raw setup            Import, show the changes, and ask before making them
  raw setup --brief    Also start each session with the latest work on its branch
  raw setup --undo     Take the server and the hooks out again";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Also start each new session of an agent with 300 tokens of `raw sessions log` for its branch
    #[arg(long, conflicts_with_all = ["no_brief", "undo"])]
    brief: bool,
    /// Stop doing that
    #[arg(long)]
    no_brief: bool,
    /// Remove the server and the hooks from every agent. Your history stays
    #[arg(long)]
    undo: bool,
    /// Show what would be done, without changing anything
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first. Without a terminal, nothing is asked anyway
    #[arg(long, short)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// What is to be changed, and what cannot be. One agent's broken config does not stop the others.
#[derive(Default)]
struct Plan {
    agents: Vec<String>,
    changes: Vec<(Agent, Change)>,
    problems: Vec<Problem>,
}

pub(super) fn run(args: Args, screen: &mut Screen) -> Result<(), Problem> {
    let mut report = None;
    if !args.undo {
        let context = if args.dry_run { Context::open_for_dry_run(screen) } else { Context::open(screen) }?;
        let options = ImportOptions { dry_run: args.dry_run, ..ImportOptions::default() };
        report = Some(import::run_once(&options, &context, !args.json)?);
    }
    let screen = *screen;
    let launch = if args.undo { None } else { Some(Launch::of_this_program()?) };
    let mut plan = Plan::new(launch.as_ref(), (args.brief || args.no_brief).then_some(args.brief));
    if !args.json {
        plan.changes.iter().try_for_each(|(_, change)| change.show(screen))?;
    }
    let is_agreed = args.yes || !std::io::stdin().is_terminal();
    let goes_ahead =
        !args.dry_run && !plan.changes.is_empty() && screen.confirm("Make these changes?", is_agreed)?;
    if goes_ahead {
        plan.apply();
    }
    if args.json {
        let changes = Vec::from_iter(plan.changes.iter().map(|(agent, change)| change.json(*agent)));
        screen.json(
            &json!({ "import": report, "agents": plan.agents, "changes": changes, "written": goes_ahead }),
        )?;
    }
    plan.report(goes_ahead, args.undo, screen);
    let is_complete = plan.problems.is_empty() && report.is_none_or(|report| report.failed.is_empty());
    if is_complete { Ok(()) } else { Err(Problem::silent(RUNTIME)) }
}

impl Plan {
    /// Plans to install raw, or to remove it if `launch` is `None`.
    fn new(launch: Option<&Launch>, brief: Option<bool>) -> Self {
        let mut plan = Self::default();
        for agent in Agent::all().filter(|agent| launch.is_none() || agent.is_present()) {
            plan.agents.push(agent.name());
            for planned in [
                server::plan(agent, launch, None).map(|change| vec![change]),
                hook::plan(agent, launch, brief),
            ] {
                match planned {
                    Ok(changes) => plan
                        .changes
                        .extend(changes.into_iter().filter(Change::is_needed).map(|change| (agent, change))),
                    Err(problem) => plan.problems.push(problem),
                }
            }
        }
        plan.problems.dedup_by(|one, other| one.message == other.message);
        plan
    }

    /// Makes the changes, and keeps only those that were made.
    fn apply(&mut self) {
        self.changes
            .retain(|(_, change)| change.apply().map_err(|problem| self.problems.push(problem)).is_ok());
    }

    fn report(&self, was_applied: bool, is_undo: bool, screen: Screen) {
        self.problems.iter().for_each(|problem| screen.problem(problem));
        let mut changed = Vec::from_iter(self.changes.iter().map(|(agent, _)| agent.name()));
        changed.dedup();
        let changed = changed.join(", ");
        if self.agents.is_empty() {
            screen.status("No agent with hooks was found. `raw sessions import --watch` follows any other.");
        } else if self.changes.is_empty() && self.problems.is_empty() {
            let agents = self.agents.join(", ");
            screen.status(if is_undo {
                "No agent has raw in its config.".to_owned()
            } else {
                format!("Set up already: {agents}.")
            });
        } else if self.changes.is_empty() || !was_applied {
            screen.status("No agent's config was changed.");
        } else if is_undo {
            screen.status(format!("Removed from {changed}. Your history stays in the store."));
        } else {
            screen
                .status(format!("Set up {changed}. Restart any that is running. To undo: raw setup --undo"));
            let mut steps = Vec::from_iter(
                self.changes.iter().filter_map(|(agent, change)| hook::next_step(*agent, change)),
            );
            steps.dedup();
            steps.into_iter().for_each(|step| screen.warn(step));
        }
    }
}
