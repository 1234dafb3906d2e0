//! `raw sessions log`

use std::io::Write;

use clap::ValueEnum;
use serde_json::json;

use crate::export::log::markdown;
use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::Problem;
use crate::front::terminal::log;
use crate::import::find::places;
use crate::store::{Filter, ListQuery, LogQuery};
use crate::sys::human;

const EXAMPLES: &str = "\
With no period, it starts yesterday. With no scope it has every folder, but --branch means a branch
of this repository.

Examples:
  raw sessions log --since monday                           See this week's work
  raw sessions log --since 'last week' --until 'last week'  See only last week's
  raw sessions log --repo --since 3d --budget 1000          Write Markdown for a model to read";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The format to print [default: text]
    #[arg(long, value_enum, conflicts_with = "json")]
    format: Option<Kind>,
    /// Print Markdown of at most about this many tokens, with less detail and then fewer days
    #[arg(long, value_name = "TOKENS", conflicts_with = "json", value_parser = clap::value_parser!(u32).range(50..))]
    budget: Option<u32>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub(super) fn run(mut args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let kind = match (args.format, args.budget) {
        (Some(Kind::Text | Kind::Json), Some(_)) => {
            return Err(Problem::usage("only Markdown is fitted to a budget").hint("leave out --format"));
        }
        (Some(kind), _) => kind,
        (None, _) if json => Kind::Json,
        (None, Some(_)) => Kind::Markdown,
        (None, None) => Kind::Text,
    };
    context.catch_up();
    let Context { store, screen, workspace, prices } = context;
    if args.filters.since.is_none() && args.filters.until.is_none() {
        args.filters.since = Some("yesterday".to_owned());
    }
    let query = LogQuery {
        workspace: Some(workspace.clone()),
        scope: args.scope.given().unwrap_or(super::usual_scope(&args.filters, workspace)),
        only: args.filters.resolve(workspace, None)?,
        latest_sessions: None,
        prices: prices.clone(),
    };
    let entries = store.log(&query)?.entries;
    let mut out = screen.writer();
    match kind {
        Kind::Json => {
            return screen
                .json(&json!({ "since": query.only.since, "until": query.only.until, "entries": entries }));
        }
        _ if entries.is_empty() => screen.status(why_empty(&args, query, context)?),
        Kind::Text => log::print(&mut out, screen, &entries)?,
        Kind::Markdown => out.write_all(
            markdown(&entries, args.budget.map_or(usize::MAX, |tokens| tokens as usize)).as_bytes(),
        )?,
    }
    Ok(out.flush()?)
}

/// Leads to the last day before the period on which something was done.
fn why_empty(args: &Args, query: LogQuery, Context { store, .. }: &Context) -> Result<String, Problem> {
    let LogQuery { workspace, scope, only, .. } = query;
    let since = only.since;
    let only = Filter { since: None, until: None, ..only };
    let latest =
        store.list(&ListQuery { workspace, scope, only, limit: 1, ..ListQuery::default() })?.sessions.pop();
    let mut lines = vec!["Nothing was done in that period.".to_owned()];
    if let Some(session) = latest.filter(|session| Some(session.last_activity_at) < since) {
        let mut filters = args.filters.clone();
        filters.since = Some(human::local_date(session.last_activity_at));
        lines.push(format!(
            "For the latest work: raw sessions log{}{}",
            args.scope.as_option(),
            super::as_options(&filters)
        ));
    }
    lines.extend(super::sources::import_hint(&places::unfollowed(store)?));
    Ok(lines.join("\n"))
}
