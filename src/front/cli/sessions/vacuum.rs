//! `raw sessions vacuum`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::sys::human;

pub(super) fn run(context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let size = || store.stats().map(|stats| stats.database_bytes + stats.wal_bytes + stats.payload_bytes);
    let before = size()?;
    let is_complete = store.vacuum(screen.progress("rewriting").reporter())?;
    let after = size()?;
    if json {
        screen.json(
            &serde_json::json!({ "bytes_before": before, "bytes_after": after, "complete": is_complete }),
        )?;
    } else {
        screen.print(format!(
            "The store took {}, and now takes {}.",
            human::bytes(before),
            human::bytes(after)
        ))?;
    }
    let obstacle = Problem::runtime("an open reader or a running backup keeps old pages or files")
        .hint("run this again once it ends");
    if is_complete { Ok(()) } else { Err(obstacle) }
}
