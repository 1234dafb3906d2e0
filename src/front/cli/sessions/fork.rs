//! `raw sessions fork`

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::terminal::labels;

const EXAMPLES: &str = "\
Examples:
  raw sessions fork last            Copy the active path of the latest session
  raw sessions fork last --node n5  Copy only the path that ends at node n5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// Copy the path that ends at this node instead of the active path. `tree` lists the nodes
    #[arg(long)]
    node: Option<String>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let original = context.caught_up_session(&args.id, Purpose::Continue)?;
    let node = super::parsed(&args.node)?;
    let copy = store.session(store.fork(original.id, node)?)?;
    if json {
        return screen.json(&copy);
    }
    screen.print(copy.id)?;
    if copy.expires_at.is_some() {
        screen.status(format!(
            "{}; keep it with: raw sessions pin {}",
            labels::expiry_phrase(&copy),
            copy.short_id
        ));
    }
    screen.status(format!("resume with: raw --resume {}", copy.short_id));
    Ok(())
}
