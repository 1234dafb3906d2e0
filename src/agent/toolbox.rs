//! The tools of one agent, under its rules.

use std::collections::BTreeMap;

use super::provider::{ToolSpec, valid_name};
use super::tool::{self, Builtin, FileEdit, Output, Server, ToolContext, ToolError};
use super::{Agent, Event, Host, Proposal, delegate};
use crate::config::{Rule, ServerAddress, ToolName};
use crate::model::error::Result;
use crate::model::id::stable_hash;
use crate::model::message::{Call, Message};
use crate::store::Turn;

const MAX_NAME_CHARS: usize = 64;
const UNSAVED_SHOWN_BYTES: usize = 4 << 10;

pub(super) struct Toolbox<'a> {
    agent: &'a Agent,
    pub(super) specs: Vec<ToolSpec>,
    /// The implementation and the rule of each tool, in the order of `specs`.
    tools: Vec<(Tool<'a>, Rule)>,
    /// The agent's system prompt, followed by the instructions of its MCP servers.
    pub(super) system_prompt: String,
    servers: &'a [Server],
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
        let profile = &agent.profile;
        let system_prompt = std::iter::once(profile.system_prompt.clone())
            .chain(servers.iter().filter_map(Server::instructions));
        let system_prompt = Vec::from_iter(system_prompt).join("\n\n");
        let mut toolbox = Self { agent, specs: Vec::new(), tools: Vec::new(), system_prompt, servers };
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
            for (index, spec) in server.specs().enumerate().filter(|(_, spec)| is_usable(spec)) {
                toolbox.add_remote(spec, server, index);
            }
        }
        toolbox
    }

    /// Warnings about tools that are left out and rules that match no tool. `wanted` includes servers that
    /// failed to start.
    pub(super) fn remarks(&self, wanted: &BTreeMap<String, ServerAddress>) -> Vec<String> {
        let unusable = self.remote_specs().filter(|spec| !is_usable(spec));
        let left_out = unusable.map(|spec| {
            format!(
                "the tool {} is left out: providers refuse a schema with anyOf, oneOf or allOf at its root",
                spec.name
            )
        });
        let has_failed = |server: &&String| self.servers.iter().all(|running| running.name != **server);
        let matches_no_tool = |rule: &&String| {
            rule.contains("__")
                && !self.specs.iter().any(|spec| spec.name == **rule)
                && !self.remote_specs().any(|spec| spec.name == **rule)
                && !wanted.keys().any(|server| {
                    server == *rule || has_failed(&server) && rule.starts_with(&format!("{server}__"))
                })
        };
        let unmatched = self.agent.profile.rules.keys().filter(matches_no_tool);
        left_out.chain(unmatched.map(|rule| format!("the rule for {rule} matches no tool"))).collect()
    }

    fn add(&mut self, spec: ToolSpec, tool: Tool<'a>) {
        if self.specs.iter().all(|known| known.name != spec.name) {
            self.tools.push((tool, self.agent.profile.rules.get(&spec.name).copied().unwrap_or_default()));
            self.specs.push(spec);
        }
    }

    /// Adds an MCP tool. Its rule may use the server's name for it or the rewritten one; otherwise the
    /// server's rule applies.
    fn add_remote(&mut self, mut spec: ToolSpec, server: &'a Server, index: usize) {
        let rules = &self.agent.profile.rules;
        let own_name = spec.name.clone();
        spec.name = wire_name(&own_name);
        if self.specs.iter().any(|known| known.name == spec.name) {
            let suffix = format!("_{:08x}", stable_hash(&[own_name.as_bytes()]) as u32);
            spec.name = valid_name(&own_name, MAX_NAME_CHARS - suffix.len()) + &suffix;
        }
        let rule = [&own_name, &spec.name, &wire_name(&own_name), &server.name]
            .into_iter()
            .find_map(|name| rules.get(name));
        self.tools.push((Tool::Remote(server, index), rule.copied().unwrap_or_default()));
        self.specs.push(spec);
    }

    fn remote_specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.servers.iter().flat_map(Server::specs)
    }

    pub(super) async fn run(
        &self,
        call: &Call,
        arguments: &str,
        context: &ToolContext<'_>,
        host: &dyn Host,
        output: &mut Output,
    ) -> Result<(), ToolError> {
        let found = self.specs.iter().position(|spec| spec.name == call.tool).map(|at| self.tools[at]);
        let workspace = context.session.workspace().path();
        let edit = FileEdit::planned(call, arguments, context);
        let proposal = &Proposal { call, arguments, workspace, edit };
        host.show(Event::ToolStarted { proposal, needs_approval: matches!(found, Some((_, Rule::Ask))) });
        let (tool, rule) =
            found.ok_or_else(|| tool::failed(format!("there is no tool named {:?}", call.tool)))?;
        let is_allowed = async { rule == Rule::Allow || rule == Rule::Ask && host.approve(proposal).await };
        match context.cancel.run_until_cancelled(is_allowed).await {
            Some(true) if !context.cancel.is_cancelled() => {}
            Some(false) if !context.cancel.is_cancelled() => return Err(denied(rule, &call.tool)),
            _ => return Err(tool::failed("cancelled before it ran")),
        }
        match tool {
            Tool::Builtin(builtin) => {
                builtin.run(arguments, context, output, &|_, bytes| host.show(Event::ToolOutput(bytes))).await
            }
            Tool::Delegate => self.agent.delegate(arguments, context, host, output).await,
            Tool::Skill => tool::skill::load(arguments, &self.agent.profile.skills, output),
            Tool::Remote(server, index) => server.call(index, arguments, context, output).await,
        }
    }
}

fn denied(rule: Rule, name: &str) -> ToolError {
    if rule == Rule::Ask {
        tool::failed(format!("denied: {name} needs approval, which was not given"))
    } else {
        tool::failed(format!("denied: a rule forbids {name}"))
    }
}

fn wire_name(name: &str) -> String {
    valid_name(name, MAX_NAME_CHARS)
}

/// Whether providers accept the tool's schema. A single bad schema would get every request rejected.
fn is_usable(spec: &ToolSpec) -> bool {
    ["anyOf", "oneOf", "allOf"].iter().all(|keyword| spec.parameters.get(keyword).is_none())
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
            // The tool has already run, so show the end of its output. The user's own command has shown its
            // output already.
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
