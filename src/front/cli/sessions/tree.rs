//! `raw sessions tree`

use std::io::Write;

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::terminal::screen::{DIM, MARK, PERSON, TOOL};
use crate::front::terminal::tree::{self, Line};
use crate::sys::printable::printable_line;
use crate::sys::text;

const PREVIEW_CHARS: usize = 60;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let screen = context.screen;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let tree = context.store.tree(session.id)?;
    if json {
        return screen.json(&tree);
    }
    let mut out = screen.writer();
    let paint = screen.out;
    for Line { graph, node } in tree::layout(&tree) {
        let graph = paint.with(if node.active { PERSON } else { DIM }, graph);
        let label =
            tree::label(node).map(|label| paint.with(MARK, format!("[{label}] "))).unwrap_or_default();
        let preview = printable_line(text::one_line(&node.preview, PREVIEW_CHARS));
        let here =
            if node.id == tree.active_leaf { paint.with(PERSON, "  ← active") } else { String::new() };
        writeln!(out, "{graph} {} {label}{preview}{here}", paint.with(TOOL, node.id))?;
    }
    out.flush()?;
    screen.status(format!(
        "{}. Go back with: raw sessions checkout {} NODE",
        tree::counts(&tree),
        session.short_id
    ));
    Ok(())
}
