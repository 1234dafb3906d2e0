//! `raw sessions show`

use std::io::Write;
use std::num::NonZeroUsize;

use serde::Serialize;
use serde_json::json;

use super::item_json::ItemDocument;
use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::front::resume::{self, Offer};
use crate::front::terminal::screen::{BOLD, DIM};
use crate::front::terminal::transcript::Transcript;
use crate::front::terminal::{blame, labels};
use crate::model::content::Content;
use crate::model::id::{Anchor, Cursor};
use crate::store::{Attachment, GoneSource, HistoryQuery, PullRequest, Session, SessionCommit};
use crate::sys::human;
use crate::sys::printable::printable_line;

const DEFAULT_LIMIT: NonZeroUsize = NonZeroUsize::new(20).unwrap();

const EXAMPLES: &str = "\
Examples:
  raw show last                       Print the newest items of the latest session
  raw show 1a2b3c4d --at 34-6811a53a  Print a session, starting at a search hit";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// Maximum number of items to print
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMIT)]
    limit: NonZeroUsize,
    /// Print older items, using the cursor from the last page
    #[arg(long, value_name = "CURSOR")]
    before: Option<String>,
    /// Print the path that ends at this node instead of the active path. `tree` lists the nodes
    #[arg(long)]
    node: Option<String>,
    /// Start at the item with this anchor, as `search` prints it, or with this number
    #[arg(long, value_name = "ANCHOR", conflicts_with_all = ["before", "node"])]
    at: Option<String>,
    /// Start at this turn, as `outline` numbers them
    #[arg(long, value_name = "N", conflicts_with_all = ["before", "node", "at"])]
    turn: Option<NonZeroUsize>,
    /// Print long items in full instead of shortening them
    #[arg(long)]
    full: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let mut query = HistoryQuery {
        node: super::parsed(&args.node)?,
        before: super::parsed(&args.before)?,
        at: None,
        limit: args.limit.into(),
    };
    let mut session = context.caught_up_session(&args.id, Purpose::Read)?;
    if let Some(name) = &args.at {
        let anchor = store.resolve_item(session.id, name)?;
        query.at = Some(anchor);
        session = store.session(store.session_with_item(session.id, anchor)?)?;
    }
    if let Some(turn) = args.turn.map(usize::from) {
        query.at = store.turns(session.id, turn..=turn)?.next().transpose()?.map(|item| item.anchor);
    }
    let page = store.history(session.id, &query)?;
    let children = store.children(session.id)?;
    let attachments = store.attachments(session.id)?;
    let (commits, pull_requests) = (store.commits(session.id)?, store.pull_requests(session.id)?);
    let turns_off_path = store.turns_off_path(session.id)?;
    let offers = resume::offers(store, &session, Some(context.workspace.path()));
    let source_gone =
        store.gone_sources([session.id])?.remove(&session.id).filter(|_| session.owner.is_none());
    let size = |attachment: &Attachment| attachment.content.as_ref().map_or(0, Content::len);
    if json {
        let attachments = attachments
            .iter()
            .map(|attachment| json!({ "name": attachment.name, "bytes": size(attachment) }))
            .collect();
        let items = page.items.iter().map(|item| ItemDocument::new(store, item, args.full)).collect();
        return screen.json(&Document {
            session: &session,
            items,
            next_cursor: page.next_cursor,
            next_anchor: page.next_anchor,
            children,
            attachments,
            commits,
            pull_requests,
            resume: offers,
            source_gone,
            turns_off_path,
        });
    }

    let mut out = screen.writer();
    let place = printable_line(session.workspace.label());
    let about = format!("{} · {place} · {}", session.short_id, labels::expiry_phrase(&session));
    writeln!(
        out,
        "{}\n{}\n",
        screen.out.with(BOLD, screen.filled(&printable_line(&session.title))),
        screen.out.with(DIM, about)
    )?;
    let transcript = Transcript {
        screen: *screen,
        store,
        session: session.id,
        full: args.full,
        is_delegated: session.parent.is_some(),
    };
    page.items.iter().try_for_each(|item| transcript.print(&mut out, item))?;
    let runs = children.iter().map(|child| {
        let state = json!(child.run_state);
        format!(
            "delegated run, {}: raw sessions show {}  # {}",
            state.as_str().unwrap_or_default(),
            child.short_id,
            child.title
        )
    });
    let files = attachments.iter().map(|attachment| {
        format!(
            "attachment, {}: raw sessions cat {} {}",
            human::bytes(size(attachment)),
            session.short_id,
            quoted(&attachment.name)
        )
    });
    let parent = session.parent.map(|parent| format!("delegated by: raw sessions show {parent}"));
    let resumes = offers.iter().map(|Offer { agent, command }| format!("resume in {agent}: {command}"));
    let gone = source_gone.map(|GoneSource { path, is_kept }| match is_kept {
        true => {
            format!("its transcript is gone; put it back with: raw sessions restore {}", session.short_id)
        }
        false => format!("its transcript is gone from {}", path.display()),
    });
    for line in runs
        .chain(files)
        .chain(blame::made_by_session(&commits, &pull_requests))
        .chain(labels::turns_off_path(turns_off_path, &session))
        .chain(parent)
        .chain(gone)
        .chain(resumes)
    {
        writeln!(out, "{}", screen.out.with(DIM, screen.filled(&printable_line(line))))?;
    }
    let limit = if args.limit == DEFAULT_LIMIT { String::new() } else { format!(" --limit {}", query.limit) };
    let command =
        format!("raw sessions show {}{limit}{}", session.short_id, if args.full { " --full" } else { "" });
    let older = page.next_cursor.map(|cursor| format!("older: {command} --before {cursor}"));
    let newer = page.next_anchor.map(|anchor| format!("newer: {command} --at {anchor}"));
    for line in [older, newer].into_iter().flatten() {
        writeln!(out, "{}", screen.out.with(DIM, line))?;
    }
    Ok(out.flush()?)
}

#[derive(Serialize)]
struct Document<'a> {
    session: &'a Session,
    items: Vec<ItemDocument<'a>>,
    next_cursor: Option<Cursor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_anchor: Option<Anchor>,
    children: Vec<Session>,
    attachments: Vec<serde_json::Value>,
    commits: Vec<SessionCommit>,
    pull_requests: Vec<PullRequest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resume: Vec<Offer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_gone: Option<GoneSource>,
    turns_off_path: usize,
}
