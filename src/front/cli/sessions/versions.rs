//! `raw sessions versions`

use std::path::PathBuf;

use serde_json::json;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::sys::human;
use crate::versions::{self, Event, FileVersion};

const EXAMPLES: &str = "\
What a shell command or a person did to the file is known only once an agent has read it again.

Examples:
  raw sessions versions src/main.rs             List its versions, oldest first
  raw sessions recover src/main.rs --version 3  Get one of them back";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The file, which need not exist any more
    path: PathBuf,
}

pub(super) fn run(Args { path }: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let versions = versions::of_file(store, &path)?;
    if json {
        return screen.json(&json!({ "path": path.to_string_lossy(), "versions": versions }));
    }
    if versions.is_empty() {
        screen.status(format!("No agent has read all of {}, or changed it.", path.display()));
        return Ok(());
    }
    let header = ["VERSION", "TIME", "ID", "AGENT", "EVENT", "SIZE", "WHOLE"];
    screen.table(header, versions.iter().map(row))?;
    screen.status(format!(
        "Get one back with: raw sessions recover {} --version N",
        quoted(&path.to_string_lossy())
    ));
    Ok(())
}

fn row(version: &FileVersion) -> [String; 7] {
    let whole = match version.doubt {
        _ if version.event == Event::Deleted => String::new(),
        None => "yes".to_owned(),
        Some(doubt) => format!("no: {doubt}"),
    };
    [
        version.version.to_string(),
        human::local_time(version.created_at),
        version.short_id.clone(),
        version.source.clone(),
        json!(version.event).as_str().unwrap_or_default().to_owned(),
        version.bytes.map(|bytes| human::bytes(bytes as u64)).unwrap_or_default(),
        whole,
    ]
}
