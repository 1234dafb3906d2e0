//! `raw sessions rename`

use crate::front::cli::context::{Context, name_of};
use crate::front::problem::Problem;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The new title. Several words need no quotes
    #[arg(required = true)]
    words: Vec<String>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let id = context.resolve(&args.id)?;
    context.store.rename(id, &args.words.join(" "))?;
    let session = context.store.session(id)?;
    if json {
        return context.screen.json(&session);
    }
    context.screen.status(format!("Renamed {}.", name_of(&session)));
    Ok(())
}
