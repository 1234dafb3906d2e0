//! `raw sessions browse`

use crate::catch_up;
use crate::config::Choice;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::terminal::browse::{self, Resumption};
use crate::front::terminal::chat::Chat;

pub(super) fn run(Context { store, screen, workspace, .. }: &Context) -> Result<(), Problem> {
    match browse::manage(store, *screen, workspace, None)? {
        Some(Resumption::Elsewhere(session, agent)) => resume::start(&agent, &session),
        Some(Resumption::Here(session)) => {
            if let Some(remark) = catch_up::other_branch_warning(store, session.id()) {
                screen.warn(remark);
            }
            Chat::new(store.clone(), *screen, Choice::default(), *session)?.run(None)
        }
        None => Ok(()),
    }
}
