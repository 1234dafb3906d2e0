//! `raw sessions usage`

use clap::ValueEnum;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::price_list;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::Problem;
use crate::store::{Scope, UsageBy, UsageQuery, UsageTotal};
use crate::sys::human;

const EXAMPLES: &str = "\
With no scope, every folder counts, but --branch means a branch of this repository.

Examples:
  raw usage --by month                       Report the cost of each month
  raw usage --repo --by week                 Report this repository's cost for each week
  raw usage --by model --since \"this month\"  Report this month's cost for each model";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// What to group the totals by
    #[arg(long, value_enum, default_value = "day")]
    by: By,
    /// Download today's list prices first, from LiteLLM or from a copy at this address or in this file
    #[arg(long, value_name = "FROM", num_args = 0..=1, require_equals = true, default_missing_value = price_list::URL)]
    refresh_prices: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum By {
    Day,
    Week,
    Month,
    Model,
    #[value(alias = "agent")]
    Source,
    Workspace,
    #[value(alias = "repo")]
    Repository,
    Session,
}

struct Row {
    key: String,
    /// The short id and the title, if the key is the id of a session that is still there.
    session: Option<(String, String)>,
    total: UsageTotal,
}

#[derive(Serialize)]
struct Report<'a> {
    by: &'a str,
    rows: &'a [Row],
    total: Value,
    prices_as_of: &'a str,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, workspace, prices } = context;
    if let Some(from) = &args.refresh_prices {
        let models = store.update_prices(&price_list::fetch(from)?)?;
        screen.status(format!("Updated the prices of {}.", human::count(models as u64, "model")));
    }
    let prices_as_of = store.prices_as_of()?;
    let (by, name) = match args.by {
        By::Day => (UsageBy::Day, "day"),
        By::Week => (UsageBy::Week, "week"),
        By::Month => (UsageBy::Month, "month"),
        By::Model => (UsageBy::Model, "model"),
        By::Source => (UsageBy::Source, "source"),
        By::Workspace => (UsageBy::Workspace, "workspace"),
        By::Repository => (UsageBy::Repository, "repository"),
        By::Session => (UsageBy::Session, "session"),
    };
    let scope = args.scope.given().unwrap_or(super::usual_scope(&args.filters, workspace));
    let within = (scope != Scope::All).then(|| (scope, workspace.clone()));
    let query =
        UsageQuery { by, only: args.filters.resolve(workspace, None)?, prices: prices.clone(), within };
    let mut rows = Vec::new();
    let mut all = UsageTotal::default();
    for (key, total) in store.usage_report(&query)? {
        all += &total;
        let session = match key.parse() {
            Ok(id) if args.by == By::Session => {
                store.session(id).ok().map(|session| (session.short_id, session.title))
            }
            _ => None,
        };
        rows.push(Row { key, session, total });
    }
    if args.by == By::Session {
        rows.sort_by(|a, b| b.total.cost_usd().unwrap_or(0.0).total_cmp(&a.total.cost_usd().unwrap_or(0.0)));
    }

    if json {
        return screen.json(&Report {
            by: name,
            rows: &rows,
            total: document(&all),
            prices_as_of: &prices_as_of.to_string(),
        });
    }
    if rows.is_empty() {
        screen.status(if args.filters == FilterArgs::default() && scope == Scope::All {
            "No model has been asked anything yet."
        } else if query.only.branch.is_some() {
            "No request matches. --branch takes a branch's whole name, as `raw sessions log` prints it."
        } else if scope == Scope::All {
            "No request matches."
        } else {
            "No request matches here; --all looks everywhere."
        });
        return Ok(());
    }
    let cells =
        rows.into_iter().map(|row| cells(row.label(), &row.total)).chain([cells("total".to_owned(), &all)]);
    screen.table([&name.to_uppercase(), "REQUESTS", "IN", "CACHED", "WRITTEN", "OUT", "COST"], cells)?;
    if all.unknown_requests > 0 {
        let requests = human::count(all.unknown_requests, "request");
        screen.status(format!("+ means at least: the counts of {requests} are missing or incomplete."));
    }
    if all.underpriced_requests > 0 {
        let requests = human::count(all.underpriced_requests, "request");
        screen.status(format!(
            "{requests} may have cost more, for cache writes, a long prompt or a faster service."
        ));
    }
    if query.only.branch.is_some() || query.only.tool.is_some() || query.only.file.is_some() {
        screen.status("Each session that matches counts whole.");
    }
    if scope != Scope::All && args.scope.given().is_none() {
        screen.status("This is the branch of this repository; --all adds those of its name in others.");
    }
    if !all.unpriced_models.is_empty() {
        let models = Vec::from_iter(all.unpriced_models.iter().map(String::as_str)).join(", ");
        screen.status(format!(
            "The cost leaves out what has no price: {models}.\nTry --refresh-prices, or give one under \"prices\" in the config."
        ));
    }
    screen.status(format!(
        "IN includes CACHED and WRITTEN, the cache's reads and writes.\nList prices of {prices_as_of}."
    ));
    Ok(())
}

impl Row {
    fn label(&self) -> String {
        self.session.as_ref().map_or(self.key.clone(), |(short_id, title)| format!("{short_id} {title}"))
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = document(&self.total);
        row["key"] = json!(self.key);
        if let Some((_, title)) = &self.session {
            row["title"] = json!(title);
        }
        row.serialize(serializer)
    }
}

fn document(total: &UsageTotal) -> Value {
    let mut document = json!(total);
    document["is_complete"] = json!(total.is_complete());
    document["cache_write_tokens"] = json!(total.usage.cache_write_tokens);
    document
}

fn cells(label: String, total: &UsageTotal) -> [String; 7] {
    let usage = total.usage;
    let at_least = if total.unknown_requests > 0 { "+" } else { "" };
    let [input, cached, written, output] =
        [usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens]
            .map(|count| count.map_or("unknown".to_owned(), |count| human::abridged(count) + at_least));
    [label, human::grouped(total.requests), input, cached, written, output, total.cost_label()]
}
