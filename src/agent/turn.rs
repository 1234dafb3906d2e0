//! One turn: ask the model, run its calls, and ask again, saving each step before the next.

use tokio_util::sync::CancellationToken;

use super::provider::{Delta, Framing, ProviderError, Reply, Request, StopReason};
use super::tool::{Jobs, Output, ToolContext};
use super::toolbox::{self, Toolbox};
use super::{Agent, Event, Failure, Host, Processes, Report, processes};
use crate::config::Service;
use crate::model::message::{Message, Role};
use crate::model::turn::{Outcome, RunState};
use crate::store::{SessionWriter, Turn};
use crate::sys::human;

/// How often one request is compacted and tried again after an overflow.
const OVERFLOW_RETRIES: usize = 2;
/// The context window that Ollama uses by default on an ordinary machine, whatever the model supports.
const OLLAMA_WINDOW_TOKENS: u64 = 4096;

/// The state of one turn or one compaction while it runs.
pub(super) struct TurnRunner<'a> {
    pub(super) agent: &'a Agent,
    pub(super) host: &'a dyn Host,
    cancel: &'a CancellationToken,
    jobs: &'a Jobs,
    toolbox: Toolbox<'a>,
    pub(super) report: Report,
    /// Images and reasoning are sent until the model rejects a request because of them.
    with_images: bool,
    with_reasoning: bool,
    has_warned_of_truncation: bool,
}

impl Agent {
    /// Runs a turn. The prompt is saved before anything is sent, so no failure loses it.
    pub(crate) async fn run(
        &self,
        session: &mut SessionWriter,
        processes: &mut Processes,
        prompt: Message,
        host: &dyn Host,
        cancel: &CancellationToken,
    ) -> Report {
        let remembered = super::remember(&self.profile.choice, Some(&self.profile.model), session);
        let mut turn = match remembered.and_then(|()| session.begin_turn(prompt)) {
            Ok(turn) => turn,
            Err(error) => return Report::failed(error.into()),
        };
        host.show(Event::PromptSaved);
        let Processes { jobs, servers, extra_servers, .. } = processes;
        let wanted = self.profile.servers.clone().into_iter().chain(extra_servers.clone()).collect();
        let context = self.tool_context(turn.session(), jobs, cancel);
        processes::reconcile_servers(servers, &wanted, &context, host).await;

        let mut mentioned = std::mem::take(&mut processes.mentioned);
        let mut run = TurnRunner::new(self, processes, host, cancel);
        for remark in run.toolbox.remarks(&wanted) {
            if mentioned.insert(remark.clone()) {
                host.show(Event::Notice(&remark));
            }
        }
        let steps = run.steps(&mut turn).await;
        run.report.note(steps);
        run.report.note(turn.finish(run.report.outcome));
        let report = run.report;
        processes.mentioned = mentioned;
        report
    }

    fn tool_context<'a>(
        &'a self,
        session: &'a SessionWriter,
        jobs: &'a Jobs,
        cancel: &'a CancellationToken,
    ) -> ToolContext<'a> {
        let Self { history, hidden_variables, profile, .. } = self;
        ToolContext {
            session,
            history,
            hidden_variables,
            jobs,
            prices: &profile.config.prices,
            max_output_bytes: profile.max_output_bytes,
            timeout: profile.server_timeout,
            cancel,
        }
    }
}

impl<'a> TurnRunner<'a> {
    pub(super) fn new(
        agent: &'a Agent,
        processes: &'a Processes,
        host: &'a dyn Host,
        cancel: &'a CancellationToken,
    ) -> Self {
        let jobs = &processes.jobs;
        let toolbox = Toolbox::new(agent, &processes.servers);
        let report = Report { window_tokens: agent.profile.model.context_window_tokens, ..Report::new() };
        Self {
            agent,
            host,
            cancel,
            jobs,
            toolbox,
            report,
            with_images: true,
            with_reasoning: true,
            has_warned_of_truncation: false,
        }
    }

    async fn steps(&mut self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        if self.agent.depth > 0 {
            turn.set_run_state(RunState::Running)?;
        }
        for _ in 0..self.agent.profile.max_steps {
            let response = self.respond(turn).await?;
            let calls: Vec<&Message> = response.iter().filter(|message| message.call.is_some()).collect();
            if calls.is_empty() {
                return Ok(());
            }
            for call in calls {
                self.run_call(turn, call).await?;
            }
            if self.cancel.is_cancelled() {
                return Err(Failure::Cancelled);
            }
        }
        self.report.outcome = Outcome::MaxSteps;
        Ok(())
    }

    /// Gets and saves the model's next response, compacting first if it must.
    async fn respond(&mut self, turn: &mut Turn<'_>) -> Result<Vec<Message>, Failure> {
        let mut request = self.request(turn.session(), &turn.session().context()?)?;
        if self.agent.profile.trigger_tokens.is_some_and(|trigger| request.tokens >= trigger) {
            self.compact_early(turn).await?;
            request = self.request(turn.session(), &turn.session().context()?)?;
        }
        let mut overflows = 0;
        loop {
            let (reply, mut result) = self.ask(&request, true).await;
            // The usage is saved with the response, so that a step is one commit. Under `--no-save` the session is in
            // memory, so the usage is recorded separately, in the store on disk.
            let agent = self.agent;
            let model = agent.profile.model.ledger_name();
            let mut usage = None;
            if reply.began {
                if turn.session().store().folder().is_some() {
                    usage = Some((model.as_str(), reply.usage));
                } else {
                    result = self.record_usage(turn.session(), &reply).and(result);
                }
            }
            let had_nothing = reply.is_empty();
            let text = reply.text();
            let cut_short = reply.stop == Some(StopReason::Length);
            let counted = reply
                .usage
                .input_tokens
                .map(|input| input.saturating_add(reply.usage.output_tokens.unwrap_or(0)));
            self.report.context_tokens = counted.or(Some(request.tokens));
            self.report.cut_short = cut_short;
            if !self.report.answer.is_empty() && !text.is_empty() {
                self.report.answer.push('\n');
            }
            self.report.answer += &text;
            self.warn_if_truncated(&request, &reply);
            let unanswered = match reply.stop {
                Some(StopReason::Refused) => Some(Failure::Refused(reply.explanation.clone())),
                Some(StopReason::Length) if reply.has_no_answer() => Some(Failure::NoAnswer),
                _ => None,
            };
            let response = reply.into_messages(&request);
            let result = result.and(unanswered.map_or(Ok(()), Err));
            let is_last = result.is_ok() && response.iter().all(|message| message.call.is_none());
            turn.push_response(response.clone(), usage, is_last.then_some(Outcome::Completed))?;

            match result {
                Ok(()) if cut_short => {
                    self.host.show(Event::Notice("the answer was cut off at the limit on output tokens"))
                }
                Ok(()) if had_nothing => self.host.show(Event::Notice("the model's answer was empty")),
                Ok(()) => {}
                Err(overflow @ Failure::Provider(ProviderError::Overflow { .. }))
                    if had_nothing && overflows < OVERFLOW_RETRIES =>
                {
                    match self.compact_after_overflow(turn, overflows > 0).await {
                        Err(Failure::NothingToCompact) => return Err(overflow),
                        compacted => compacted?,
                    }
                    overflows += 1;
                    request = self.request(turn.session(), &turn.session().context()?)?;
                    continue;
                }
                Err(Failure::Provider(error)) if self.leave_out(&request, &error) => {
                    request = self.request(turn.session(), &turn.session().context()?)?;
                    continue;
                }
                Err(failure) => return Err(failure),
            }
            let has_cut_call = response
                .iter()
                .any(|message| message.role == Role::AssistantAborted && message.call.is_some());
            return if has_cut_call { Err(Failure::CutOffCall) } else { Ok(response) };
        }
    }

    /// Stops sending the reasoning or the images, if they may have caused `error`. Returns whether a retry is
    /// worthwhile.
    fn leave_out(&mut self, request: &Request, error: &ProviderError) -> bool {
        let (is_sent, what) = if request.has_reasoning() && error.may_be_about_reasoning() {
            (&mut self.with_reasoning, "the model's earlier reasoning")
        } else if request.has_images() && error.may_be_about_images() {
            (&mut self.with_images, "its images")
        } else {
            return false;
        };
        self.host.show(Event::Notice(&format!("the request was rejected, so it is tried without {what}")));
        std::mem::take(is_sent)
    }

    /// Warns if the server counted far fewer tokens than were sent. Some servers silently drop the oldest
    /// messages.
    fn warn_if_truncated(&mut self, request: &Request, reply: &Reply) {
        let Some(counted) = reply.usage.input_tokens.filter(|&counted| counted > 0) else { return };
        let sent = request.text_tokens;
        let is_ollama = self.agent.profile.model.service == Some(Service::Ollama);
        let is_lost = sent > OLLAMA_WINDOW_TOKENS
            && (counted < sent / 2 || is_ollama && counted <= OLLAMA_WINDOW_TOKENS);
        if is_lost && !self.has_warned_of_truncation {
            self.has_warned_of_truncation = true;
            let counted = human::grouped(counted);
            let sent = human::grouped(sent);
            self.host.show(Event::Notice(&format!(
                "the server counted {counted} tokens where about {sent} were sent, so it may have dropped the start of the \
                 conversation; give it a larger window (for Ollama, set OLLAMA_CONTEXT_LENGTH where it runs)"
            )));
        }
    }

    async fn run_call(&self, turn: &mut Turn<'_>, message: &Message) -> Result<(), Failure> {
        let Some(call) = &message.call else { return Ok(()) };
        let session = turn.session();
        let arguments = session.store().text(&message.content)?;

        let context = self.agent.tool_context(session, self.jobs, self.cancel);
        let mut output = Output::new(session.store());
        let ending = self.toolbox.run(call, &arguments, &context, self.host, &mut output).await;
        Ok(toolbox::save_result(turn, call, output, ending, self.host)?)
    }

    pub(super) fn request(&self, session: &SessionWriter, context: &[Message]) -> Result<Request, Failure> {
        Ok(Request::build(session.store(), &self.framing(), context)?)
    }

    pub(super) fn framing(&self) -> Framing<'_> {
        let profile = &self.agent.profile;
        Framing {
            model: &profile.model,
            system: &self.toolbox.system_prompt,
            tools: &self.toolbox.specs,
            max_output_bytes: profile.max_output_bytes,
            with_images: self.with_images,
            with_reasoning: self.with_reasoning,
        }
    }

    /// Makes one request. The reply holds whatever came, even on failure.
    pub(super) async fn ask(&mut self, request: &Request, shown: bool) -> (Reply, Result<(), Failure>) {
        let show = |delta: Delta| match delta {
            Delta::Text(text) if shown && !text.is_empty() => self.host.show(Event::Text(text)),
            Delta::Reasoning(text) if shown && !text.is_empty() => self.host.show(Event::Reasoning(text)),
            Delta::Retry(error, wait) => {
                self.host.show(Event::Activity(&format!("retrying in {wait:.1?}: {error}")))
            }
            Delta::Text(_) | Delta::Reasoning(_) => {}
        };
        let mut reply = Reply::default();
        let asked =
            self.cancel.run_until_cancelled(self.agent.provider.ask(request, &mut reply, &show)).await;
        if reply.began {
            self.report.usage += reply.usage;
        }
        let result = match asked {
            Some(result) => result.map_err(Failure::from),
            None => Err(Failure::Cancelled),
        };
        (reply, result)
    }

    /// Records a request's usage in the ledger, in a commit of its own.
    pub(super) fn record_usage(&self, session: &SessionWriter, reply: &Reply) -> Result<(), Failure> {
        if !reply.began {
            return Ok(());
        }
        let model = &self.agent.profile.model.ledger_name();
        if session.store().folder().is_some() {
            session.record_usage(model, reply.usage)?;
        } else {
            self.agent.history.record_usage(session.workspace(), model, reply.usage)?;
        }
        Ok(())
    }
}
