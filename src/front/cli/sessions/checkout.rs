//! `raw sessions checkout`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;

const EXAMPLES: &str = "\
Only the conversation goes back; your files stay as they are. The later turns are kept as a branch.

Examples:
  raw sessions tree last         List the nodes of the latest session
  raw sessions checkout last n5  Have the next turn follow node n5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The node that the next turn will follow, such as n5. `tree` lists the nodes
    node: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let id = context.resolve(&args.id)?;
    let node = args.node.parse()?;
    context.store.resume(id)?.checkout(node)?;
    context.screen.status(format!(
        "The next turn follows {node}. {}",
        crate::front::terminal::tree::ONLY_THE_CONVERSATION
    ));
    if json { context.screen.json(&context.store.session(id)?) } else { Ok(()) }
}
