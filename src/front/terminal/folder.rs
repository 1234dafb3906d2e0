//! Asking the user for a folder in which to continue a session that has none.

use std::io::{self, IsTerminal, Write};

use super::screen::Screen;
use crate::agent::Failure;
use crate::front::problem::Problem;
use crate::front::typed;
use crate::model::workspace::Workspace;
use crate::store::{Session, Store};
use crate::sys::printable::printable_line;

/// Returns `session` with a workspace, and asks for one if it has none. The answer is saved, so it is asked
/// only once.
pub(crate) fn ensure_workspace(
    session: Session,
    here: &Workspace,
    store: &Store,
    screen: Screen,
) -> Result<Session, Problem> {
    if !session.workspace.is_nowhere() {
        return Ok(session);
    } else if !io::stdin().is_terminal() {
        return Err(Failure::NoFolder(session.id).into());
    }
    screen.status("This conversation has no folder, and tools need one to work in.");
    let folder = loop {
        let _ = write!(io::stderr(), "Continue it in [{}]: ", printable_line(here.path().display()));
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            return Err(Failure::Cancelled.into());
        }
        match Workspace::at(typed::path(here, answer.trim())) {
            Ok(folder) => break folder,
            Err(error) => screen.problem(&error.into()),
        }
    };
    store.move_session(session.id, &folder)?;
    Ok(store.session(session.id)?)
}
