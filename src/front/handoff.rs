//! The messages about a handoff that the command line, the chat and the dashboard share.

use super::problem::Problem;
use crate::handoff::HandedOver;
use crate::import::handoff::Target;
use crate::model::id::short_agent_name;

const BRIEF: &str = "markdown";

/// The names that `--to` accepts: every agent that can receive a session, and the brief.
pub(crate) fn destinations() -> Vec<String> {
    Target::all().map(|target| target.name().to_owned()).chain([BRIEF.to_owned()]).collect()
}

/// The agent with this name, or `None` if `name` asks for the brief.
pub(crate) fn target_named(name: &str) -> Result<Option<Target>, Problem> {
    match Target::all().find(|target| short_agent_name(target.name()) == short_agent_name(name)) {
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

pub(crate) fn outcome(HandedOver { resumable, is_new, is_restored, left_out }: &HandedOver) -> Vec<String> {
    let agent = &resumable.copy.source;
    let mut lines = Vec::new();
    if let Some(omitted) = left_out.omitted() {
        lines.push(format!("Left out: {omitted}."));
    }
    if *is_new {
        lines.push(format!("Handed to {agent}. Its new turns will join this session."));
    } else if *is_restored {
        lines.push(format!("Restored the transcript that {agent} had of this session."));
    } else {
        lines.push(format!("{agent} has this session as it is, so nothing was written."));
    }
    lines
}
