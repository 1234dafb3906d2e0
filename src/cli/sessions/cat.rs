//! `raw sessions cat`

use std::io::Write;

use super::show::ItemDocument;
use crate::cli::context::Context;
use crate::terminal::problem::Problem;

#[derive(clap::Args)]
pub(super) struct Args {
    id: String,
    /// The item, as `show` and `search` name it
    anchor: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let item = store.item(context.resolve(&args.id)?, args.anchor.parse()?)?;
    if json {
        // Checked first, as half a document cannot be taken back.
        store.chunks(&item.message.content).try_for_each(|chunk| chunk.map(drop))?;
        return screen.json(&ItemDocument::new(store, &item, true));
    }
    let mut out = screen.writer();
    for chunk in store.chunks(&item.message.content) {
        out.write_all(&chunk?)?;
    }
    Ok(out.flush()?)
}
