//! What is happening in one turn that is not in the store yet.

use std::sync::{Arc, Mutex, mpsc};

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use tokio::sync::oneshot;

use super::lock;
use super::reply::Explanation;
use crate::agent::{Client, Event, Host, Proposal, Report, Work};
use crate::front::problem::Problem;
use crate::model::id::{self, NodeId, SessionId};
use crate::store::Store;
use crate::sys::printable::{printable, revealed};
use crate::sys::text;
use crate::transcript::spelled_out;

/// How much of the end of a running command's output is shown.
const OUTPUT_BYTES: usize = 4 << 10;
const MAX_NOTICES: usize = 5;

/// A session's latest turn, as the page is told of it.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(super) struct TurnStatus {
    pub(super) running: bool,
    /// The answer so far.
    pub(super) text: String,
    output: String,
    activity: String,
    approval: Option<Question>,
    notices: Vec<String>,
    problem: Option<Explanation>,
    /// The session's leaf when the turn ended. The notices and the problem are shown only until the leaf
    /// moves.
    leaf: Option<NodeId>,
    /// The background jobs that still hold the session.
    pub(super) jobs: usize,
}

#[derive(Clone, PartialEq, Serialize)]
struct Question {
    id: String,
    tool: String,
    arguments: String,
    /// Whether the call is a sub-agent's, and so is not among this session's items.
    is_delegated: bool,
}

#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    status: TurnStatus,
    output: Vec<u8>,
    /// The id of this session's call that is under way.
    call: String,
    answer: Option<oneshot::Sender<bool>>,
    /// Receives `Ok` once the turn has begun, or else the reason that it could not.
    started: Option<mpsc::Sender<Result<(), Problem>>>,
}

/// The front end of one turn.
struct PageClient {
    progress: Progress,
    store: Store,
    id: SessionId,
    /// The activity while nothing else is known to be going on.
    waiting: &'static str,
}

impl TurnStatus {
    pub(super) fn at(self, leaf: NodeId) -> Self {
        if self.running || self.leaf == Some(leaf) {
            self
        } else {
            Self { jobs: self.jobs, ..Self::default() }
        }
    }
}

impl Progress {
    /// Also returns the channel that reports whether the turn has started.
    pub(super) fn new() -> (Self, mpsc::Receiver<Result<(), Problem>>) {
        let (started, start) = mpsc::channel();
        (Self(Arc::new(Mutex::new(State { started: Some(started), ..State::default() }))), start)
    }

    pub(super) fn client(&self, store: &Store, id: SessionId, work: &Work) -> Box<dyn Client> {
        let waiting =
            if let Work::Shell(_) = work { "Running your command" } else { "Waiting for the model" };
        Box::new(PageClient { progress: self.clone(), store: store.clone(), id, waiting })
    }

    pub(super) fn begin(&self, activity: &str) {
        let mut state = lock(&self.0);
        state.status.running = true;
        state.status.activity = activity.to_owned();
        if let Some(started) = state.started.take() {
            let _ = started.send(Ok(()));
        }
    }

    pub(super) fn status(&self) -> TurnStatus {
        let state = lock(&self.0);
        TurnStatus { output: printable(&String::from_utf8_lossy(&state.output)), ..state.status.clone() }
    }

    /// Answers the question with that id. False if it is no longer being asked.
    pub(super) fn answer(&self, question: &str, allow: bool) -> bool {
        let mut state = lock(&self.0);
        let is_asked = state.status.approval.take_if(|asked| asked.id == question).is_some();
        is_asked && state.answer.take().is_some_and(|answer| answer.send(allow).is_ok())
    }
}

impl Host for PageClient {
    fn show(&self, event: Event) {
        if let Event::PromptSaved = event {
            self.progress.begin(self.waiting);
            return;
        }
        let State { status, output, call, .. } = &mut *lock(&self.progress.0);
        match event {
            Event::Text(text) => {
                status.text += text;
                status.activity = "Answering".into();
            }
            Event::Reasoning(_) => status.activity = "Thinking".into(),
            // The text before a call has been saved by now, so the page reads it from the store.
            Event::ToolStarted { proposal, .. } => {
                call.clone_from(&proposal.call.id);
                status.text = String::new();
                status.activity = format!("Running {}", proposal.call.tool);
            }
            Event::ToolOutput(bytes) | Event::ShellOutput(_, bytes) => {
                output.extend(bytes);
                output.drain(..text::cut_after(output, output.len().saturating_sub(OUTPUT_BYTES)));
            }
            Event::ToolFinished { .. } => {
                *output = Vec::new();
                status.approval = None;
                status.activity = self.waiting.into();
            }
            Event::Activity(activity) => {
                *output = Vec::new();
                status.activity = activity.into();
            }
            Event::Notice(notice) if status.notices.len() < MAX_NOTICES => status.notices.push(notice.into()),
            Event::Notice(notice) => status.notices[MAX_NOTICES - 1] = notice.into(),
            Event::PromptSaved => {}
        }
    }

    fn approve<'a>(&'a self, Proposal { call, arguments, .. }: &'a Proposal) -> LocalBoxFuture<'a, bool> {
        let (sender, answer) = oneshot::channel();
        let id = format!("{:x}", id::random_i64());
        let arguments = revealed(&spelled_out(arguments));
        let mut state = lock(&self.progress.0);
        let question =
            Question { id, tool: call.tool.clone(), arguments, is_delegated: call.id != state.call };
        state.status.approval = Some(question);
        state.answer = Some(sender);
        Box::pin(async { answer.await.unwrap_or(false) })
    }
}

impl Client for PageClient {
    fn finish(self: Box<Self>, mut report: Report) {
        let problem = report.problem().err().filter(|problem| !problem.message.is_empty());
        let leaf = self.store.session(self.id).ok().map(|session| session.active_leaf);
        let mut state = lock(&self.progress.0);
        let State { status: TurnStatus { notices, .. }, started, .. } = std::mem::take(&mut *state);
        match started {
            Some(started) => {
                let _ = started.send(problem.map_or(Ok(()), Err));
            }
            None => {
                state.status =
                    TurnStatus { notices, problem: problem.map(Into::into), leaf, ..TurnStatus::default() }
            }
        }
    }
}
