//! `raw sessions handoff`

use clap::builder::{PossibleValue, PossibleValuesParser};
use serde_json::json;

use crate::catch_up::Purpose;
use crate::export::brief;
use crate::front::cli::context::Context;
use crate::front::handoff::{destinations, target_named};
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::terminal::folder;
use crate::front::terminal::sharing::{announce, warn_of_secrets};
use crate::handoff;
use crate::model::id::short_agent_name;
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
Examples:
  raw sessions handoff last --to codex --run  Continue the latest session in Codex now
  raw sessions handoff last --to markdown     Print a brief to paste into any tool";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The agent to continue in, or `markdown` to print a brief that any tool can read
    #[arg(long, value_name = "AGENT", value_parser = PossibleValuesParser::new(destinations().into_iter().map(with_aliases)))]
    to: String,
    /// Hand off the path that ends at this node instead of the active path. `tree` lists the nodes
    #[arg(long)]
    node: Option<String>,
    /// Shorten the history to about this many tokens [default: 150000 for an agent, 4000 for a brief]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(200..))]
    budget: Option<u32>,
    /// Also start the agent, instead of only printing its command
    #[arg(long, conflicts_with = "json")]
    run: bool,
}

fn with_aliases(name: String) -> PossibleValue {
    let short = short_agent_name(&name).to_owned();
    PossibleValue::new(name).aliases([format!("{short}-cli"), short])
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, workspace, .. } = context;
    let target = target_named(&args.to)?;
    let node = super::parsed(&args.node)?;
    if args.run && target.is_none() {
        return Err(Problem::usage("a brief has no agent to run").hint("leave out --run, or name an agent"));
    }
    let session = context.caught_up_session(&args.id, Purpose::Continue)?;
    let budget = args.budget.map(|tokens| tokens as usize);
    handoff::check_not_excluded(store, &session)?;
    warn_of_secrets(screen, store, &session);
    let Some(target) = target else {
        let text = brief::brief(store, &session, node, budget.unwrap_or(brief::DEFAULT_TOKENS))?;
        if !json {
            return screen.print(text.trim_end());
        }
        return screen.json(&json!({
            "session": session.id, "to": args.to, "id": null, "path": null, "command": null,
            "left_out": null, "written": false, "text": text,
        }));
    };

    let session = folder::ensure_workspace(session, workspace, store, *screen)?;
    let handed = handoff::hand_over(store, &session, node, &target, budget)?;
    let copy = &handed.resumable.copy;
    let command = resume::command_line(&handed.resumable, &session, Some(workspace.path()));
    if json {
        return screen.json(&json!({
            "session": session.id, "to": copy.source, "id": copy.name, "path": copy.path.to_string_lossy(), "command": command,
            "left_out": handed.left_out, "written": handed.is_new || handed.is_restored, "text": null,
        }));
    }
    announce(screen, &handed);
    screen.print(printable_line(command))?;
    if args.run { resume::start(&handed.resumable, &session) } else { Ok(()) }
}
