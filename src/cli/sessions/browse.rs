//! `raw sessions browse`

use crate::cli::context::Context;
use crate::config::Choice;
use crate::problem::Problem;
use crate::terminal::browse;
use crate::terminal::chat::Chat;

pub(super) fn run(Context { store, screen, workspace }: &Context) -> Result<(), Problem> {
    match browse::manage(store, *screen, workspace, None)? {
        Some(session) => Chat::new(store.clone(), *screen, Choice::default(), session)?.run(None),
        None => Ok(()),
    }
}
