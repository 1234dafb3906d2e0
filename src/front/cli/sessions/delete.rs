//! `raw sessions delete`

use crate::front::cli::context::{Context, name_of};
use crate::front::problem::Problem;
use crate::store::{Session, Unfinished};

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub(super) struct Consent {
    /// Do not ask first
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Also delete delegated runs that a crash left unfinished
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let mut agreed = Vec::new();
    for session in context.sessions(&args.ids)? {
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
        if context.screen.confirm(&question, args.consent.yes || pinned.is_empty() && elsewhere.is_empty())? {
            agreed.push(session);
        }
    }
    let (deleted, result) = delete_each(&agreed, &args.consent, context, json);
    if json {
        context.screen.json(&serde_json::json!({ "deleted": deleted }))?;
    }
    result
}

/// Goes on past one that is refused, and ends with the last refusal's exit status.
pub(super) fn delete_each(
    sessions: &[Session],
    consent: &Consent,
    context: &Context,
    json: bool,
) -> (Vec<crate::SessionId>, Result<(), Problem>) {
    let unfinished = if consent.force { Unfinished::Delete } else { Unfinished::Refuse };
    let (mut deleted, mut result) = (Vec::new(), Ok(()));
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
