//! `raw sessions browse`

use crate::config::Choice;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::terminal::browse::{self, Resumption};
use crate::front::terminal::chat::Chat;

pub(super) fn run(Context { store, screen, workspace, .. }: &Context) -> Result<(), Problem> {
    match browse::manage(store, *screen, workspace, None)? {
        Some(Resumption::Elsewhere(session, agent)) => resume::start(&agent, &session),
        Some(Resumption::Here(resumed)) => {
            Chat::new(store.clone(), *screen, Choice::default(), resumed.warn_and_take(*screen))?.run(None)
        }
        None => Ok(()),
    }
}
