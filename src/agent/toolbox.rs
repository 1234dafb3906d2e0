//! The tools of one agent, under its rules.

use std::collections::BTreeMap;

use super::{Event, Host};
use crate::config::{Profile, Rule, ToolName};
use crate::error::Result;
use crate::message::{Call, Message};
use crate::provider::ToolSpec;
use crate::store::Turn;
use crate::tool::{Bench, Output, ToolError};

pub(super) struct Toolbox {
    pub(super) specs: Vec<ToolSpec>,
    tools: BTreeMap<String, (ToolName, Rule)>,
}

impl Toolbox {
    pub(super) fn new(profile: &Profile) -> Self {
        let mut toolbox = Self { specs: Vec::new(), tools: BTreeMap::new() };
        for &tool in &profile.tools {
            let spec = tool.spec();
            let rule = profile.rules.get(&spec.name).copied().unwrap_or_default();
            if toolbox.tools.insert(spec.name.clone(), (tool, rule)).is_none() {
                toolbox.specs.push(spec);
            }
        }
        toolbox
    }

    pub(super) async fn run(
        &self,
        call: &Call,
        arguments: &str,
        bench: &Bench<'_>,
        host: &dyn Host,
        output: &mut Output,
    ) -> Result<(), ToolError> {
        let refused = |reason: String| Err(ToolError::Failed(reason));
        let Some(&(tool, rule)) = self.tools.get(&call.tool) else {
            return refused(format!("there is no tool named {:?}", call.tool));
        };
        let is_allowed =
            async { rule == Rule::Allow || rule == Rule::Ask && host.approve(call, arguments).await };
        match bench.cancel.run_until_cancelled(is_allowed).await.filter(|_| !bench.cancel.is_cancelled()) {
            Some(true) => tool.run(arguments, bench, output).await,
            Some(false) if rule == Rule::Ask => {
                refused(format!("denied: {} needs approval, which was not given", call.tool))
            }
            Some(false) => refused(format!("denied: a rule forbids {}", call.tool)),
            None => refused("cancelled before it ran".to_owned()),
        }
    }
}

/// Saves what a tool produced, however it ended, and tells the host.
pub(super) fn save_result(
    turn: &mut Turn,
    (call, arguments): (&Call, &str),
    mut output: Output,
    ending: Result<(), ToolError>,
    host: &dyn Host,
) -> Result<()> {
    match ending {
        Ok(()) => {}
        Err(ToolError::Store(error)) => return Err(error),
        Err(ToolError::Failed(reason)) => {
            output.failed = true;
            output.spool.write(reason.as_bytes())?;
        }
    }
    let result = if output.failed {
        Message::tool_error(call.clone(), "")
    } else {
        Message::tool_result(call.clone(), "")
    };
    let note = (!output.notes.is_empty()).then(|| output.notes.join("; "));
    let anchor = turn.push_spooled(Message { images: output.images, note, ..result }, output.spool)?;

    let store = turn.session().store();
    let result = &store.item(turn.session().id(), anchor)?.message;
    host.show(Event::ToolFinished { call, arguments, result, store });
    Ok(())
}
