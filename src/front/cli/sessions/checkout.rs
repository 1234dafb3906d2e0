//! `raw sessions checkout`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;

#[derive(clap::Args)]
pub(super) struct Args {
    id: String,
    /// The turn or compaction, as `tree` names it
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
