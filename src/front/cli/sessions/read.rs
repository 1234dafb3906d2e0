//! `raw sessions read`

use std::num::NonZeroUsize;

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::lookup::READ_CHARS;
use crate::sys::printable::printable;

const EXAMPLES: &str = "\
Examples:
  raw sessions read 1a2b3c4d 34-6811a53a               Print the start of an item
  raw sessions read 1a2b3c4d 34-6811a53a --start 4096  Print its next part";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The item's anchor, such as 34-6811a53a, as `show` and `search` print it, or only its number
    anchor: String,
    /// Number of characters to skip
    #[arg(long, value_name = "N", default_value = "0")]
    start: u64,
    /// Maximum number of characters to print [default: 4096]
    #[arg(long, value_name = "N")]
    chars: Option<NonZeroUsize>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let screen = context.screen;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let passage = context.store.read(
        session.id,
        context.store.resolve_item(session.id, &args.anchor)?,
        args.start,
        args.chars.map_or(READ_CHARS, Into::into),
    )?;
    if json {
        return screen.json(&passage);
    }
    screen.print(printable(&passage.text).trim_end_matches('\n'))?;
    let end = passage.next_start.unwrap_or(passage.total_chars);
    screen.status(format!(
        "{}, characters {} to {end} of {}",
        passage.role, passage.start, passage.total_chars
    ));
    let command = format!("raw sessions read {}", session.short_id);
    if let Some(start) = passage.next_start {
        screen.status(format!("more: {command} {} --start {start}", args.anchor));
    }
    if let Some(anchor) = passage.previous_anchor {
        screen.status(format!("before: {command} {anchor}"));
    }
    if let Some(anchor) = passage.next_anchor {
        screen.status(format!("after: {command} {anchor}"));
    }
    Ok(())
}
