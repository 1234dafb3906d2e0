//! The tools of one agent, under its rules.

use super::config::{Rule, ToolName};
use super::provider::ToolSpec;
use super::tool::{self, Builtin, Output, Server, ToolContext, ToolError};
use super::{Agent, Event, Host, delegate};
use crate::model::error::Result;
use crate::model::message::{Call, Message};
use crate::store::Turn;

const UNSAVED_SHOWN_BYTES: usize = 4 << 10;

pub(super) struct Toolbox<'a> {
    agent: &'a Agent,
    pub(super) specs: Vec<ToolSpec>,
    /// What is behind each of `specs`.
    tools: Vec<(Tool<'a>, Rule)>,
}

#[derive(Clone, Copy)]
enum Tool<'a> {
    Builtin(Builtin),
    Delegate,
    Skill,
    Remote(&'a Server, usize),
}

impl<'a> Toolbox<'a> {
    pub(super) fn new(agent: &'a Agent, servers: &'a [Server]) -> Self {
        let (profile, mut toolbox) = (&agent.profile, Self { agent, specs: Vec::new(), tools: Vec::new() });
        for name in &profile.tools {
            let builtin = match name {
                ToolName::Bash => Builtin::Bash,
                ToolName::ReadFile => Builtin::ReadFile,
                ToolName::WriteFile => Builtin::WriteFile,
                ToolName::EditFile => Builtin::EditFile,
                ToolName::Sessions => Builtin::Sessions,
                ToolName::WebFetch => Builtin::WebFetch,
                ToolName::Delegate => {
                    toolbox.add(delegate::spec(profile.config.agent_names()), Tool::Delegate);
                    continue;
                }
            };
            toolbox.add(builtin.spec(), Tool::Builtin(builtin));
        }
        if !profile.skills.is_empty() {
            toolbox.add(tool::skill::spec(), Tool::Skill);
        }
        for server in servers {
            server
                .specs()
                .enumerate()
                .for_each(|(index, spec)| toolbox.add(spec, Tool::Remote(server, index)));
        }
        toolbox
    }

    /// A server's tools take its rule, unless they have their own.
    fn add(&mut self, spec: ToolSpec, tool: Tool<'a>) {
        let rules = &self.agent.profile.rules;
        let of_server = if let Tool::Remote(server, _) = tool { rules.get(&server.name) } else { None };
        if !self.specs.iter().any(|known| known.name == spec.name) {
            self.tools.push((tool, rules.get(&spec.name).or(of_server).copied().unwrap_or_default()));
            self.specs.push(spec);
        }
    }

    pub(super) async fn run(
        &self,
        call: &Call,
        arguments: &str,
        context: &ToolContext<'_>,
        host: &dyn Host,
        output: &mut Output,
    ) -> Result<(), ToolError> {
        let found = self.specs.iter().position(|spec| spec.name == call.tool);
        let (tool, rule) = self.tools
            [found.ok_or_else(|| tool::failed(format!("there is no tool named {:?}", call.tool)))?];
        let is_allowed =
            async { rule == Rule::Allow || rule == Rule::Ask && host.approve(call, arguments).await };
        match (
            context.cancel.run_until_cancelled(is_allowed).await.filter(|_| !context.cancel.is_cancelled()),
            tool,
        ) {
            (None, _) => Err(tool::failed("cancelled before it ran")),
            (Some(false), _) if rule == Rule::Ask => {
                Err(tool::failed(format!("denied: {} needs approval, which was not given", call.tool)))
            }
            (Some(false), _) => Err(tool::failed(format!("denied: a rule forbids {}", call.tool))),
            (_, Tool::Builtin(builtin)) => builtin.run(arguments, context, output).await,
            (_, Tool::Delegate) => self.agent.delegate(arguments, context, host, output).await,
            (_, Tool::Skill) => tool::skill::load(arguments, &self.agent.profile.skills, output),
            (_, Tool::Remote(server, index)) => server.call(index, arguments, context, output).await,
        }
    }
}

/// Saves what a tool produced, however it ended, and tells the host.
pub(super) fn save_result(
    turn: &mut Turn,
    call: &Call,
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
    let end = String::from_utf8_lossy(output.spool.latest(UNSAVED_SHOWN_BYTES)).into_owned();
    let anchor = turn
        .push_spooled(Message { images: output.images, note, ..result }, output.spool)
        .inspect_err(|_| {
            // The tool has acted, so the person must learn what came of it. Their own command has shown its output.
            if !call.by_user {
                host.show(Event::Notice(&format!(
                    "the result of {} was not saved. It ends:\n{}",
                    call.tool,
                    end.trim_end()
                )));
            }
        })?;

    let store = turn.session().store();
    let result = &store.item(turn.session().id(), anchor)?.message;
    host.show(Event::ToolFinished { call, result, store });
    Ok(())
}
