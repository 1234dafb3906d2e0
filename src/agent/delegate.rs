//! The `delegate` tool: a task run by an agent in a child session.

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::provider::ToolSpec;
use super::tool::{self, Output, ToolContext, ToolResult};
use super::{Agent, Event, Host, Processes, Proposal};
use crate::config::Choice;
use crate::model::message::Message;
use crate::model::turn::{Outcome, RunState};
use crate::sys::human;
use crate::transcript::call_subject;

const MAX_DEPTH: u8 = 3;
const SUBJECT_CHARS: usize = 100;

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "prompt")]
    task: String,
    agent: Option<String>,
}

pub(super) fn spec(agents: Vec<String>) -> ToolSpec {
    let properties = json!({ "task": { "type": "string" }, "agent": { "type": "string", "enum": agents } });
    tool::spec(
        "delegate",
        "Have an agent do a task in its own session, and get its answer.",
        properties,
        &["task"],
    )
}

impl Agent {
    pub(super) async fn delegate(
        &self,
        arguments: &str,
        context: &ToolContext<'_>,
        host: &dyn Host,
        output: &mut Output,
    ) -> ToolResult {
        let Arguments { task, agent } = tool::parse(arguments)?;
        if self.depth == MAX_DEPTH {
            return Err(tool::failed(format!(
                "runs can be nested only {MAX_DEPTH} deep; do this one yourself"
            )));
        }
        let flags = Choice {
            agent: agent.filter(|name| Some(name) != self.profile.choice.agent.as_ref()),
            ..Choice::default()
        };
        let delegate = flags
            .over(self.profile.choice.clone())
            .map_err(Into::into)
            .and_then(|chosen| Self::new(chosen, &self.history));
        let delegate = Self { depth: self.depth + 1, ..delegate.map_err(tool::failed)? };

        let mut child = context.session.delegate()?;
        let mut processes = Processes::default();
        let report = Box::pin(delegate.run(
            &mut child,
            &mut processes,
            Message::user(task),
            &ChildHost(host),
            context.cancel,
        ))
        .await;
        processes.close().await;
        output.failed = report.outcome != Outcome::Completed;
        child.set_run_state(if output.failed { RunState::Failed } else { RunState::Done })?;
        output.notes.push(format!("run {}", child.id()));
        if output.failed {
            let reason = match report.failure {
                Some(failure) => human::causes(&failure),
                None => json!(report.outcome).to_string(),
            };
            output.notes.push(reason);
        }
        output.write(report.answer)
    }
}

/// Shows a child's work without mixing it into the parent's answer.
struct ChildHost<'a>(&'a dyn Host);

impl Host for ChildHost<'_> {
    fn show(&self, event: Event) {
        match event {
            Event::ToolStarted { proposal: Proposal { call, arguments, .. }, .. } => {
                let subject = crate::sys::text::one_line(&call_subject(&call.tool, arguments), SUBJECT_CHARS);
                self.0.show(Event::Activity(&format!("delegated: {} {subject}", call.tool)));
            }
            Event::Notice(_) | Event::Activity(_) | Event::ToolOutput(_) => self.0.show(event),
            _ => {}
        }
    }

    fn approve<'a>(&'a self, proposal: &'a Proposal) -> LocalBoxFuture<'a, bool> {
        self.0.approve(proposal)
    }
}
