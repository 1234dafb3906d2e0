//! `raw sessions browse`

use crate::config::Choice;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::terminal::browse::{self, Resumption};
use crate::front::terminal::chat::Chat;
use crate::refresh;

pub(super) fn run(Context { store, screen, workspace, .. }: &Context) -> Result<(), Problem> {
    match browse::manage(store, *screen, workspace, None)? {
        Some(Resumption::Elsewhere(session, agent)) => resume::start(&agent, &session),
        Some(Resumption::Here(session)) => {
            if let Some(remark) = refresh::other_branch(store, session.id()) {
                screen.warn(remark);
            }
            Chat::new(store.clone(), *screen, Choice::default(), *session)?.run(None)
        }
        None => Ok(()),
    }
}
