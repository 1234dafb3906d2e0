//! `raw sessions delete`

use std::collections::BTreeSet;

use crate::front::cli::context::{Context, name_of};
use crate::front::problem::Problem;
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::store::{Session, Unfinished};

const EXAMPLES: &str = "\
You are asked first only if a session is pinned, belongs to another folder, or has expired.

Examples:
  raw sessions delete last               Delete the latest session in this folder
  raw sessions delete 1a2b3c4d 5e6f7a8b  Delete two sessions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(required = true, value_name = "ID", help = super::IDS_HELP)]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub(super) struct Consent {
    /// Do not ask for confirmation
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Delete a session even if a crash left one of its delegated runs unfinished
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let (present, expired) = split_off_expired(args.ids, context);
    let mut agreed = Vec::new();
    for session in context.sessions(&present)? {
        let pinned = if session.pinned { "pinned " } else { "" };
        let place = session.workspace.path();
        let elsewhere = if place == context.workspace.path() {
            String::new()
        } else if session.workspace.is_nowhere() {
            ", which has no folder".to_owned()
        } else {
            format!(" of {}", place.display())
        };
        let question = format!("Delete {pinned}session {}{elsewhere}?", name_of(&session));
        let needs_confirmation = session.pinned || !elsewhere.is_empty();
        if context.screen.confirm(&question, args.consent.yes || !needs_confirmation)? {
            agreed.push(session);
        }
    }
    let mut deleted = Vec::new();
    for id in expired {
        let question = format!("Session {id} has expired here. Delete it from backups and remotes too?");
        if context.screen.confirm(&question, args.consent.yes)? {
            context.store.delete_expired(id)?;
            context
                .screen
                .status(format!("Deleted {id}. The next backup and the next sync remove it there."));
            deleted.push(id);
        }
    }
    let (others, result) = delete_each(&agreed, &args.consent, context, json);
    deleted.extend(others);
    if json {
        context.screen.json(&serde_json::json!({ "deleted": deleted }))?;
    }
    result
}

/// Separates the names of expired sessions from the others. A name that matches nothing stays among the
/// others, where it gets the usual error.
fn split_off_expired(names: Vec<String>, context: &Context) -> (Vec<String>, BTreeSet<SessionId>) {
    let mut others = Vec::new();
    let mut expired = BTreeSet::new();
    for name in names {
        let found = match context.store.resolve_name(&name, &context.workspace) {
            Err(Error::NotFound { prefix }) => context.store.resolve_expired(&prefix).ok(),
            _ => None,
        };
        match found {
            Some(id) => {
                expired.insert(id);
            }
            None => others.push(name),
        }
    }
    (others, expired)
}

/// Deletes the sessions, and continues past any that is refused. The result has the exit status of the last
/// refusal.
pub(super) fn delete_each(
    sessions: &[Session],
    consent: &Consent,
    context: &Context,
    json: bool,
) -> (Vec<SessionId>, Result<(), Problem>) {
    let unfinished = if consent.force { Unfinished::Delete } else { Unfinished::Refuse };
    let mut deleted = Vec::new();
    let mut result = Ok(());
    for session in sessions {
        match context.store.delete(session.id, unfinished).map_err(Problem::from) {
            Ok(()) => {
                deleted.push(session.id);
                if !json {
                    context.screen.status(format!("Deleted {}.", name_of(session)));
                }
            }
            Err(problem) => {
                context.screen.problem(&problem);
                result = Err(Problem::silent(problem.status));
            }
        }
    }
    (deleted, result)
}
