//! `raw sessions blame`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::screen::{BOLD, DIM, TOOL};
use crate::front::typed;
use crate::store::BlameQuery;
use crate::sys::printable::printable_line;
use crate::sys::{human, text};

pub(super) const SHELL_EDITS: &str = "Edits made by shell commands are not seen.";
const PROMPT_CHARS: usize = 150;

const EXAMPLES: &str = "\
Edits made by shell commands are not seen.

Examples:
  raw blame src/main.rs     List the changes to the file, newest first
  raw blame src/main.rs:42  List only the changes that wrote line 42";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The file. With :LINE, list only the changes that wrote that line's current text
    #[arg(value_name = "PATH[:LINE]")]
    place: PathBuf,
    /// Maximum number of changes to print
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Number of changes to skip, to get a later page
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
}

pub(super) fn run(Args { place, limit, offset }: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let (path, line) = typed::file_and_line(place.clone())?;
    let blame = store.blame(&BlameQuery { line, limit: limit.into(), offset, ..BlameQuery::new(&path) })?;
    if json {
        let mut document = serde_json::json!(blame);
        document["note"] = SHELL_EDITS.into();
        return screen.json(&document);
    }

    let mut out = screen.writer();
    let paint = screen.out;
    if let Some((number, line)) = line.zip(blame.line.as_deref()) {
        writeln!(
            out,
            "{}\n",
            paint.with(BOLD, printable_line(format!("{number}: {}", text::one_line(line, PROMPT_CHARS))))
        )?;
    }
    for change in &blame.changes {
        let delegated = if change.delegated_run.is_some() { " sub-agent" } else { "" };
        let unanswered = if change.has_result { "" } else { " (no result)" };
        let time = human::local_time(change.created_at);
        let source = &change.source;
        let tool = &change.tool;
        let about =
            printable_line(format!("{time}  {source}{delegated}  {tool}{unanswered}  {}", change.anchor));
        writeln!(out, "{}  {}", paint.with(TOOL, &change.short_id), paint.with(DIM, about))?;
        let prompt = printable_line(text::one_line(&change.prompt, PROMPT_CHARS));
        writeln!(
            out,
            "{}",
            textwrap::indent(&textwrap::fill(&prompt, screen.width().saturating_sub(2).max(20)), "  ")
        )?;
    }
    out.flush()?;
    screen.status(match (blame.changes.is_empty(), line) {
        (false, _) => "See one with: raw sessions show ID --at ANCHOR".to_owned(),
        (true, Some(_)) => "No agent's edit wrote that line as it is now.".to_owned(),
        (true, None) if path.exists() => "No agent has changed that file.".to_owned(),
        (true, None) => format!("No agent has changed {}, and there is no such file.", path.display()),
    });
    screen.status(SHELL_EDITS);
    if let Some(next) = blame.next_offset {
        screen.status(format!(
            "more: raw sessions blame --limit {limit} --offset {next} -- {}",
            quoted(&place.to_string_lossy())
        ));
    }
    Ok(())
}
