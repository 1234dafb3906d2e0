//! `raw sessions usage`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::{UsageBy, UsageTotal};
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to total by
    #[arg(long, value_enum, default_value = "day")]
    by: By,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Day,
    Model,
    Workspace,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let (by, name) = match args.by {
        By::Day => (UsageBy::Day, "day"),
        By::Model => (UsageBy::Model, "model"),
        By::Workspace => (UsageBy::Workspace, "workspace"),
    };
    let (groups, mut total) = (context.store.usage(by)?, UsageTotal::default());
    groups.values().for_each(|group| total += group);
    if json {
        let row = |(key, group)| {
            let mut row = serde_json::json!(group);
            row["key"] = serde_json::json!(key);
            row
        };
        return context.screen.json(&serde_json::json!({ "by": name, "rows": groups.iter().map(row).collect::<Vec<_>>(), "total": total }));
    }
    if groups.is_empty() {
        context.screen.status("No model has been asked anything yet.");
        return Ok(());
    }

    let row = |(key, group): (&str, &UsageTotal)| {
        let at_least = if group.unknown_requests > 0 { "+" } else { "" };
        let cell =
            |count: Option<u64>| count.map_or("unknown".to_owned(), |count| human::grouped(count) + at_least);
        [
            key.to_owned(),
            human::grouped(group.requests),
            cell(group.usage.input_tokens),
            cell(group.usage.cached_tokens),
            cell(group.usage.output_tokens),
        ]
    };
    let rows = groups.iter().map(|(key, group)| (key.as_str(), group)).chain([("total", &total)]);
    context
        .screen
        .table([&name.to_uppercase(), "REQUESTS", "TOKENS IN", "CACHED", "TOKENS OUT"], rows.map(row))?;
    if total.unknown_requests > 0 {
        context.screen.status(format!(
            "+ leaves out {} with no count.",
            human::count(total.unknown_requests, "request")
        ));
    }
    Ok(())
}
