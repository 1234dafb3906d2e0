//! `raw sessions list`

use std::num::NonZeroUsize;

use serde_json::json;

use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::{MOVED_FOLDER, Problem, quoted};
use crate::front::terminal::labels;
use crate::import::find::places;
use crate::model::id::short_agent_name;
use crate::model::workspace::Workspace;
use crate::store::Scope;
use crate::store::{ListQuery, Session};
use crate::sys::human;

/// In a terminal narrower than this, the other columns make room for the title.
const MIN_WIDE_COLUMNS: usize = 110;

pub(super) const EXAMPLES: &str = "\
With no scope, it lists the sessions of this directory.

Examples:
  raw sessions list --all --since yesterday  List the recent sessions of every folder
  raw sessions list --repo --source codex    List this repository's Codex sessions";

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Only sessions with TEXT in their id, title, workspace, or first or last prompt
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Maximum number of sessions to list [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// List older sessions, using the cursor from the last page
    #[arg(long, value_name = "CURSOR")]
    before: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, workspace, .. } = context;
    // A session in any folder may have touched the file, so `--file` implies `--all`.
    let scope =
        args.scope.given().unwrap_or(if args.filters.file.is_some() { Scope::All } else { Scope::Directory });
    let page = store.list(&ListQuery {
        workspace: Some(workspace.clone()),
        scope,
        text: args.search.clone(),
        only: args.filters.resolve(workspace, None)?,
        before: super::parsed(&args.before)?,
        limit: args.limit.map_or(ListQuery::default().limit, Into::into),
    })?;
    let gone =
        store.gone_sources(page.sessions.iter().filter(|it| it.owner.is_none()).map(|session| session.id))?;
    if json {
        let mut document = json!(page);
        for (index, session) in page.sessions.iter().enumerate() {
            if let Some(source) = gone.get(&session.id) {
                document["sessions"][index]["source_gone"] = json!(source);
            }
        }
        return screen.json(&document);
    }
    if page.sessions.is_empty() {
        screen.status(why_empty(&args, scope, context)?);
        return Ok(());
    }

    let is_narrow = screen.width() < MIN_WIDE_COLUMNS;
    let some_expire = page.sessions.iter().any(|session| session.expires_at.is_some());
    let header = [
        "ID",
        "ACTIVE",
        "AGENT",
        if is_narrow { "" } else { "TURNS" },
        "TITLE",
        if is_narrow && !some_expire { "" } else { "EXPIRES" },
        if scope == Scope::Directory { "" } else { "WORKSPACE" },
    ];
    screen.table(
        header,
        page.sessions.iter().map(|session| row(session, gone.contains_key(&session.id), is_narrow)),
    )?;
    if gone.values().any(|source| source.is_kept) {
        screen.status("To put back a transcript that is gone: raw sessions restore ID");
    }
    if let Some(cursor) = page.next_cursor {
        let scope = args.scope.as_option();
        let search = args.search.map(|text| format!(" --search={}", quoted(&text))).unwrap_or_default();
        let limit = args.limit.map(|limit| format!(" --limit {limit}")).unwrap_or_default();
        let filters = super::as_options(&args.filters);
        screen.status(format!("more: raw sessions{scope}{search}{filters}{limit} --before {cursor}"));
    }
    Ok(())
}

fn row(session: &Session, is_gone: bool, is_narrow: bool) -> [String; 7] {
    let active = if session.busy { "open now".to_owned() } else { human::age(session.last_activity_at) };
    let place = match session.workspace.path().file_name() {
        Some(name) if is_narrow => name.display().to_string(),
        _ => session.workspace.label().to_string(),
    };
    let whose = session.owner.as_ref().map(|owner| format!("{owner}'s ")).unwrap_or_default();
    let name = if is_narrow { short_agent_name(session.agent()) } else { session.agent() };
    let agent = whose + name + if is_gone { " (gone)" } else { "" };
    let turns = human::grouped(session.turns.into());
    [session.short_id.clone(), active, agent, turns, session.title.clone(), labels::expiry(session), place]
}

fn why_empty(
    args: &Args,
    scope: Scope,
    Context { store, workspace, .. }: &Context,
) -> Result<String, Problem> {
    if args.filters != FilterArgs::default() {
        return Ok(format!(
            "No session matches{}",
            if scope == Scope::All { "." } else { " here; --all looks everywhere." }
        ));
    }
    let workspaces = store.workspaces()?;
    let is_nearby =
        |place: &Workspace| workspace.repository().is_some() && place.repository() == workspace.repository();
    let mut lines = vec![if workspaces.is_empty() {
        "No sessions yet. Start one with: raw \"task\"".to_owned()
    } else if args.search.is_some() || args.before.is_some() {
        "No session matches. `raw sessions search WORDS` looks inside them.".to_owned()
    } else if workspaces.iter().any(|(place, _)| is_nearby(place)) {
        "No sessions in this directory, but its repository has some. List them with: raw sessions --repo"
            .to_owned()
    } else {
        format!("No sessions in this directory; --all lists the others.\n{MOVED_FOLDER}")
    }];
    lines.extend(super::sources::import_hint(&places::unfollowed(store)?));
    Ok(lines.join("\n"))
}
