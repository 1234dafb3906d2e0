//! `raw sessions search`

use std::io::Write;
use std::num::NonZeroUsize;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::filters::Filters;
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::hits;
use crate::import::find::places;
use crate::store::{Scope, SearchQuery};
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Words or a question. Put `--` before any words that start with a dash
    #[arg(required = true)]
    words: Vec<String>,
    /// This Git repository with its worktrees, this worktree, or everything
    #[arg(long, default_value = "repo", value_parser = PossibleValuesParser::new(["repo", "worktree", "all"])
        .try_map(|name| serde_json::from_value::<Scope>(name.into())))]
    scope: Scope,
    /// How many sessions to print
    #[arg(long, value_name = "N", default_value = "5")]
    limit: NonZeroUsize,
    /// How many sessions to pass over first
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
    /// Only sessions with all the words in one message, and no related ones
    #[arg(long)]
    exact: bool,
    /// How many items to print before and after each hit
    #[arg(long, value_name = "N", default_value = "0")]
    context: usize,
    #[command(flatten)]
    filters: Filters,
    /// In messages of this role: user, assistant, tool, tool_call, tool_result, …
    #[arg(long, help_heading = "Filters")]
    role: Option<String>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, workspace, .. } = context;
    let Args { words, scope, limit, offset, exact, context: around, filters, role } = args;
    let query = SearchQuery {
        scope,
        only: filters.resolve(workspace, role.as_deref())?,
        limit: limit.into(),
        offset,
        exact,
        context: around,
        ..SearchQuery::new(words.join(" "), workspace.clone())
    };
    let page = store.search(&query)?;
    if json {
        return screen.json(&page);
    }

    let mut out = screen.writer();
    hits::print(&mut out, screen.out, &page)?;
    out.flush()?;

    page.corrections.iter().for_each(|correction| screen.status(hits::correction(correction)));
    let elsewhere = if scope == Scope::All { "" } else { " here; --scope all looks everywhere" };
    if offset > 0 && page.all().next().is_none() {
        screen.status("There are no more.");
    } else if page.all().next().is_none() {
        screen.status(format!("Nothing matches{elsewhere}."));
    } else {
        screen.status(match page.total_sessions {
            0 => format!("No message has every word{elsewhere}."),
            total => format!("{} with every word.", human::count(total, "session")),
        });
        screen.status("Open a hit with: raw sessions show ID --at ANCHOR");
    }
    if page.total_sessions == 0 {
        super::sources::invitation(&places::unfollowed(store)?)
            .inspect(|invitation| screen.status(invitation));
    }
    let scope = serde_json::json!(scope);
    let scope = scope.as_str().unwrap_or_default();
    let words = quoted(&query.words);
    let exact = if exact { " --exact" } else { "" };
    let around = if around > 0 { format!(" --context {around}") } else { String::new() };
    let filters =
        super::as_options(&filters) + &role.map(|role| format!(" --role={role}")).unwrap_or_default();
    for (name, next) in [("more", page.next_offset), ("related", page.next_related_offset)] {
        let command = format!("raw sessions search --scope {scope}{exact}{around}{filters} --limit {limit}");
        next.into_iter()
            .for_each(|next| screen.status(format!("{name}: {command} --offset {next} -- {words}")));
    }
    Ok(())
}
