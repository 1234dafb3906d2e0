//! `raw sessions list`

use std::num::NonZeroUsize;

use crate::front::cli::context::Context;
use crate::front::problem::{MOVED_FOLDER, Problem, quoted};
use crate::front::terminal::labels;
use crate::store::{ListQuery, Session};
use crate::sys::human;

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct Args {
    /// List every directory's sessions
    #[arg(long, visible_alias = "all-projects")]
    all: bool,
    /// Keep those with TEXT in their id, title, directory, or first or last prompt
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// How many to list [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Go on from an earlier page
    #[arg(long, value_name = "CURSOR")]
    before: Option<String>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, workspace } = context;
    let page = store.list(&ListQuery {
        workspace: (!args.all).then(|| workspace.clone()),
        filter: args.search.clone(),
        before: super::parsed(&args.before)?,
        limit: args.limit.map_or(ListQuery::default().limit, Into::into),
    })?;
    if json {
        return screen.json(&page);
    }
    if page.sessions.is_empty() {
        screen.status(emptiness(&args, context)?);
        return Ok(());
    }

    let header = ["ID", "ACTIVE", "TITLE", "EXPIRES", if args.all { "WORKSPACE" } else { "" }];
    screen.table(header, page.sessions.iter().map(row))?;
    if let Some(cursor) = page.next_cursor {
        let all = if args.all { " --all" } else { "" };
        let search = args.search.map(|text| format!(" --search={}", quoted(&text))).unwrap_or_default();
        let limit = args.limit.map(|limit| format!(" --limit {limit}")).unwrap_or_default();
        screen.status(format!("more: raw sessions{all}{search}{limit} --before {cursor}"));
    }
    Ok(())
}

fn row(session: &Session) -> [String; 5] {
    let active = if session.busy { "open now".to_owned() } else { human::age(session.last_activity_at) };
    let place = session.workspace.path().display().to_string();
    [session.short_id.clone(), active, session.title.clone(), labels::expiry(session), place]
}

fn emptiness(args: &Args, context: &Context) -> Result<String, Problem> {
    let has_any = !context.store.list(&ListQuery { limit: 1, ..ListQuery::default() })?.sessions.is_empty();
    Ok(match (has_any, args.search.is_some() || args.before.is_some()) {
        (false, _) => "No sessions yet. Start one with: raw \"task\"".to_owned(),
        (true, true) => "No session matches. `raw sessions search WORDS` looks inside them.".to_owned(),
        (true, false) => format!("No sessions in this directory; --all lists the others.\n{MOVED_FOLDER}"),
    })
}
