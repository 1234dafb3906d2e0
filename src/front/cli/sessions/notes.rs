//! `raw sessions notes`

use crate::blame::{CommitQuery, Commits};
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::sys::human;

const EXAMPLES: &str = "\
The notes are in git-ai's format, under refs/notes/ai. They have line numbers, and each session's
agent, model and id, but no prompt. A commit that has a note keeps it. Nothing is pushed.

Examples:
  raw sessions notes main..HEAD  Add a note to each commit of this branch that agents wrote lines of
  git push origin refs/notes/ai  Share the notes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A commit, or a range of commits
    #[arg(value_name = "COMMIT|A..B")]
    revisions: String,
    /// Count the notes that would be written, and write none
    #[arg(long)]
    pub(super) dry_run: bool,
}

pub(super) fn run(Args { revisions, dry_run }: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, workspace, .. } = context;
    let notes =
        store.write_notes(&CommitQuery::new(Commits::Revisions(revisions), workspace.clone()), dry_run)?;
    if json {
        return screen.json(&notes);
    }
    let verb = if dry_run { "Would write" } else { "Wrote" };
    screen.print(format!("{verb} {} under refs/notes/ai.", human::count(notes.written.len(), "note")))?;
    if !notes.kept.is_empty() {
        screen.print(format!("{} had a note already.", human::count(notes.kept.len(), "commit")))?;
    }
    if !notes.without_agent.is_empty() {
        let commits = human::count(notes.without_agent.len(), "commit");
        screen.print(format!("{commits} had no line that an agent is known to have written."))?;
    }
    Ok(())
}
