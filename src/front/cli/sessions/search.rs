//! `raw sessions search`

use std::io::Write;
use std::num::NonZeroUsize;

use crate::blame;
use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::hits;
use crate::import::find::places;
use crate::model::workspace::Workspace;
use crate::store::{Filter, Scope, SearchQuery};
use crate::sys::human;

const EXAMPLES: &str = "\
The best session comes first. Double quotes within the words ask for a phrase. With no scope, it
searches this repository.

Examples:
  raw search why does the login redirect loop         Search this repository's sessions
  raw search '\"connection refused\"'                   Search for a phrase
  raw search --scope all --since \"last week\" timeout  Search the recent sessions of every folder";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The words or the question to search for. Put `--` before words that start with a dash
    #[arg(required = true)]
    words: Vec<String>,
    /// Maximum number of sessions to print
    #[arg(long, value_name = "N", default_value = "5")]
    limit: NonZeroUsize,
    /// Number of sessions to skip, to get a later page
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
    /// Print only sessions that have all the words in one message, with this worktree's first
    #[arg(long)]
    exact: bool,
    /// Number of items to print before and after each hit
    #[arg(long, value_name = "N", default_value = "0")]
    context: usize,
    #[command(flatten)]
    place: Place,
}

// These options say which items `search` and `grep` look at. Clap would take a doc comment for those commands' own.
#[derive(clap::Args)]
pub(super) struct Place {
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    filters: FilterArgs,
    /// Search only messages with this role: user, assistant, tool, tool_call, tool_result, tool_error,
    /// compaction or notice
    #[arg(long, help_heading = "Filters")]
    role: Option<String>,
}

impl Place {
    pub(super) fn scope(&self) -> Scope {
        self.scope.given().unwrap_or(Scope::Repo)
    }

    pub(super) fn filter(&self, workspace: &Workspace) -> Result<Filter, Problem> {
        Ok(self.filters.resolve(workspace, self.role.as_deref())?)
    }
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, workspace, .. } = context;
    let Args { words, limit, offset, exact, context: around, place } = args;
    let only = place.filter(workspace)?;
    let scope = place.scope();
    let Place { scope: scope_args, filters, role } = place;
    let query = SearchQuery {
        scope,
        only,
        limit: limit.into(),
        offset,
        exact,
        context: around,
        ..SearchQuery::new(words.join(" "), workspace.clone())
    };
    let page = blame::search(store, &query)?;
    if let Some(warning) = &page.meaning_warning {
        screen.warn(format!("{warning}; run `raw sessions embed`"));
    }
    if json {
        return screen.json(&page);
    }

    let mut out = screen.writer();
    hits::print(&mut out, screen, &page, workspace)?;
    out.flush()?;

    for correction in &page.corrections {
        screen.status(hits::correction(correction));
    }
    let elsewhere = if scope == Scope::All { "" } else { " here; --all looks everywhere" };
    if page.total_sessions == 0 {
        screen.status(format!("Nothing matches{elsewhere}."));
    } else if page.sessions.is_empty() {
        screen.status("There are no more.");
    }
    if page.total_sessions == 0
        && let Some(hint) = super::sources::import_hint(&places::unfollowed(store)?)
    {
        screen.status(hint);
    }
    let scope = scope_args.as_option();
    let words = quoted(&query.words);
    let exact = if exact { " --exact" } else { "" };
    let around = if around > 0 { format!(" --context {around}") } else { String::new() };
    let filters =
        super::as_options(&filters) + &role.map(|role| format!(" --role={role}")).unwrap_or_default();
    let command = format!("raw sessions search{scope}{exact}{around}{filters} --limit {limit}");
    if let Some(next) = page.next_offset {
        let left = human::count(page.total_sessions - next, "more session");
        screen.status(format!("{left}: {command} --offset {next} -- {words}"));
    }
    Ok(())
}
