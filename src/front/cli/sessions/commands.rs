//! `raw sessions commands`

use std::io::Write;
use std::num::NonZeroUsize;

use serde_json::json;

use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::Problem;
use crate::front::terminal::commands as print;
use crate::store::{CommandQuery, Scope};
use crate::sys::human;

const DEFAULT_FIXES: usize = 3;

const EXAMPLES: &str = "\
Each command is listed once, by its latest run, below a comment with its status and folder. With no
scope, it looks in this repository.

Examples:
  raw sessions commands docker run                    List the commands that have both words
  raw sessions commands --failed --since today        List those that failed today
  raw sessions commands --all --after-error EACCES    See what was done until that error went away";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only commands that have each of these words, or quoted phrases. Put `--` before words that start with a dash
    words: Vec<String>,
    /// Only commands that failed
    #[arg(long)]
    failed: bool,
    /// Print what was run and edited between an output with TEXT and that command's next success
    #[arg(long, value_name = "TEXT", conflicts_with = "failed", allow_hyphen_values = true)]
    after_error: Option<String>,
    /// Maximum number of results to print [default: 20, or 3 with --after-error]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, workspace, .. } = context;
    let usual = CommandQuery::new(workspace.clone());
    let query = CommandQuery {
        scope: args.scope.given().unwrap_or(usual.scope),
        only: args.filters.resolve(workspace, None)?,
        words: args.words,
        only_failed: args.failed,
        limit: args
            .limit
            .map_or(if args.after_error.is_some() { DEFAULT_FIXES } else { usual.limit }, Into::into),
        ..usual
    };
    let elsewhere = if query.scope == Scope::All { "" } else { " here; --all looks everywhere" };
    let mut out = screen.writer();

    let Some(error) = args.after_error else {
        let runs = store.commands(&query)?;
        if json {
            return screen.json(&json!({ "commands": runs }));
        }
        print::runs(&mut out, screen, &runs)?;
        out.flush()?;
        if runs.is_empty() && query.only_failed {
            screen.status(format!("No failed command matches{elsewhere}."));
            screen.status(
                "A pipe such as `| tail` hides a failure, which --after-error TEXT finds in the output.",
            );
        } else if runs.is_empty() {
            screen.status(format!("No command matches{elsewhere}."));
        } else if runs.len() == query.limit {
            screen.status("These are the latest; --limit lists more.");
        }
        return Ok(());
    };

    let error = error.trim();
    if error.is_empty() || error.contains('\n') {
        return Err(Problem::usage("--after-error takes some text from one line of an output")
            .hint("give the words that tell the error best"));
    }
    let found = store.fixes(&query, error)?;
    if json {
        return screen.json(&found);
    }
    print::fixes(&mut out, screen, &found.fixes)?;
    out.flush()?;
    if let Some(latest) = found.unresolved.first() {
        let commands = human::count(found.unresolved.len(), "command");
        screen.status(format!("{commands} printed that, and had no later success in the same session."));
        screen.status(format!(
            "Read on from the latest with: raw show {} --at {}",
            latest.short_id, latest.anchor
        ));
    } else if found.fixes.is_empty() {
        screen.status(format!("No command printed that{elsewhere}."));
    }
    Ok(())
}
