//! `raw sessions pin` and `unpin`

use crate::front::cli::context::{Context, name_of};
use crate::front::problem::Problem;
use crate::front::terminal::labels;
use crate::model::error::Error;
use crate::store::Session;

#[derive(clap::Args)]
pub(super) struct PinArgs {
    #[arg(required = true, value_name = "ID", help = super::IDS_HELP)]
    ids: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct UnpinArgs {
    #[arg(required = true, value_name = "ID", help = super::IDS_HELP)]
    ids: Vec<String>,
    /// Do not ask for confirmation, even if a session would expire at once
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn pin(args: PinArgs, context: &Context, json: bool) -> Result<(), Problem> {
    set(context.sessions(&args.ids)?, true, context, json)
}

pub(super) fn unpin(args: UnpinArgs, context: &Context, json: bool) -> Result<(), Problem> {
    let mut agreed = Vec::new();
    for session in context.sessions(&args.ids)? {
        let is_safe = !session.pinned || !context.store.is_past_retention(&session)?;
        let question = format!("Unpin {}? It would expire at once, and be deleted.", name_of(&session));
        if context.screen.confirm(&question, args.yes || is_safe)? {
            agreed.push(session);
        }
    }
    set(agreed, false, context, json)
}

fn set(sessions: Vec<Session>, pinned: bool, context: &Context, json: bool) -> Result<(), Problem> {
    let mut changed = Vec::new();
    let mut expired = Vec::new();
    for session in sessions {
        context.store.set_pinned(session.id, pinned)?;
        let state = match context.store.session(session.id) {
            Err(Error::NotFound { .. }) => {
                expired.push(session.id);
                "expired".to_owned()
            }
            Err(error) => return Err(error.into()),
            Ok(updated) => {
                let expiry = labels::expiry_phrase(&updated);
                changed.push(updated);
                expiry
            }
        };
        if !json {
            context.screen.status(format!("{}: {state}", name_of(&session)));
        }
    }
    if json {
        context.screen.json(&serde_json::json!({ "sessions": changed, "expired": expired }))
    } else {
        Ok(())
    }
}
