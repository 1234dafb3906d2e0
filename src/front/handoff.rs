//! What the command, the chat and the dashboard say of a handoff.

use super::problem::Problem;
use crate::handoff::HandedOver;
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

/// What to warn of, if the history had to be cut.
pub(crate) fn warning(handed: &HandedOver) -> Option<String> {
    handed.left_out.cut().map(|cut| format!("the history is too large for a model, so it goes without {cut}"))
}

pub(crate) fn outcome(HandedOver { resumable, is_new, left_out }: &HandedOver) -> Vec<String> {
    let agent = &resumable.copy.source;
    let done = match is_new {
        true => format!("Handed to {agent}. Its new turns will join this session."),
        false => format!("{agent} has this session as it is, so nothing was written."),
    };
    left_out.omitted().map(|omitted| format!("Left out: {omitted}.")).into_iter().chain([done]).collect()
}
