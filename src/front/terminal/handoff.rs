//! What the command and the chat both say of a handoff.

use super::screen::Screen;
use crate::agent::handoff::HandedOver;
use crate::front::problem::Problem;
use crate::import::handoff::Target;

const BRIEF: &str = "markdown";

/// All that a session can be handed to.
pub(crate) fn destinations() -> Vec<String> {
    Target::all().map(|target| target.name().to_owned()).chain([BRIEF.to_owned()]).collect()
}

/// `None` for the brief.
pub(crate) fn target_named(name: &str) -> Result<Option<Target>, Problem> {
    match Target::all().find(|target| target.name() == name) {
        None if name != BRIEF => {
            let problem = if name.is_empty() {
                "no agent is named".to_owned()
            } else {
                format!("a session cannot be handed to {name:?}")
            };
            Err(Problem::usage(problem).hint(format!("choose one of: {}", destinations().join(", "))))
        }
        target => Ok(target),
    }
}

pub(crate) fn announce(screen: &Screen, HandedOver { resumable, is_new, left_out }: &HandedOver) {
    let agent = &resumable.copy.source;
    if let Some(cut) = left_out.cut() {
        screen.warn(format!("the history is too large for a model, so it goes without {cut}"));
    }
    if let Some(omitted) = left_out.omitted() {
        screen.status(format!("Left out: {omitted}."));
    }
    screen.status(match is_new {
        true => format!("Handed to {agent}. Its new turns will join this session."),
        false => format!("{agent} has this session as it is, so nothing was written."),
    });
}
