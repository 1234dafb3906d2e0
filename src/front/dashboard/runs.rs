//! The turns that the page has started. They belong to the server, and outlive their tab.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{App, reply};
use crate::agent::{Assignment, Client, Event, Host, Proposal, Report, Worker};
use crate::front::problem::Problem;
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::store::SessionWriter;
use crate::transcript::spelled_out;

const REMEMBERED_SUBMITS: usize = 1000;
/// Beyond this many, idle sessions give up their threads and MCP servers.
const KEPT_WORKERS: usize = 8;

#[derive(Default)]
pub(super) struct Runs {
    workers: Mutex<HashMap<SessionId, (Worker, Shared)>>,
    /// The latest submits and their sessions. It is held during one, so that its twin waits and is then known.
    submits: Mutex<VecDeque<(String, SessionId)>>,
}

type Shared = Arc<Mutex<Progress>>;

/// What is happening that is not in the store yet.
#[derive(Default)]
struct Progress {
    is_running: bool,
    text: String,
    activity: String,
    approval: Option<(Value, oneshot::Sender<bool>)>,
    problem: Option<Problem>,
}

struct Tab {
    progress: Shared,
    /// Told once the prompt is saved, or why it was not.
    started: Mutex<Option<mpsc::Sender<Result<(), Problem>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl App {
    /// Starts a turn in the session that `open` gives, unless this submit has been seen before.
    pub(super) fn submit(
        &self,
        submit_id: String,
        text: String,
        open: impl FnOnce() -> Result<(SessionId, Option<SessionWriter>), Problem>,
    ) -> Result<SessionId, Problem> {
        if text.trim().is_empty() || !(1..=100).contains(&submit_id.len()) {
            return Err(Problem::usage("a prompt needs some text, and a submit_id of 1 to 100 bytes"));
        }
        let mut submits = lock(&self.runs.submits);
        if let Some(&(_, id)) = submits.iter().find(|(known, _)| *known == submit_id) {
            return Ok(id);
        }
        let ((id, writer), (started, start)) = (open()?, mpsc::channel());
        {
            let mut workers = lock(&self.runs.workers);
            if workers.len() >= KEPT_WORKERS {
                workers.retain(|&id, (worker, _)| {
                    worker.is_running() || self.store.session(id).is_ok_and(|session| session.busy)
                });
            }
            let (worker, progress) = match workers.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let (store, flags) = (self.store.clone(), self.flags.clone());
                    place.insert((
                        Worker::start(Assignment { store, id, writer, flags, servers: Default::default() })?,
                        Shared::default(),
                    ))
                }
            };
            worker.prompt(
                Message::user(text),
                Box::new(Tab { progress: progress.clone(), started: Some(started).into() }),
            );
        }
        start.recv().map_err(Problem::runtime)??;
        submits.truncate(REMEMBERED_SUBMITS);
        submits.push_front((submit_id, id));
        Ok(id)
    }
}

impl Runs {
    /// The state of a session's latest turn, or null if it has had none here.
    pub(super) fn describe(&self, id: SessionId) -> Value {
        lock(&self.workers).get(&id).map_or(Value::Null, |(_, progress)| {
            let Progress { is_running, text, activity, approval, problem } = &*lock(progress);
            let (approval, problem) = (approval.as_ref().map(|(asked, _)| asked), problem.as_ref().map(reply::describe));
            json!({ "running": is_running, "text": text, "activity": activity, "approval": approval, "problem": problem })
        })
    }

    pub(super) fn stop(&self, id: SessionId) {
        lock(&self.workers).get(&id).inspect(|(worker, _)| worker.cancel());
    }

    /// Answers the question with that id. False if it is no longer being asked.
    pub(super) fn approve(&self, id: SessionId, approval_id: &str, allow: bool) -> bool {
        let workers = lock(&self.workers);
        let waiting = workers.get(&id).and_then(|(_, progress)| {
            lock(progress).approval.take_if(|(asked, _)| asked["id"] == approval_id)
        });
        waiting.is_some_and(|(_, answer)| answer.send(allow).is_ok())
    }

    /// Ends a session's background jobs and gives up its claim, unless a turn is running.
    pub(super) fn release(&self, id: SessionId) {
        let idle: Vec<_> =
            lock(&self.workers).extract_if(|&own, (worker, _)| own == id && !worker.is_running()).collect();
        idle.into_iter().for_each(|(_, (worker, _))| worker.close());
    }

    pub(super) fn is_idle(&self) -> bool {
        !lock(&self.workers).values().any(|(worker, _)| worker.is_running())
    }

    pub(super) fn close_all(&self) {
        std::mem::take(&mut *lock(&self.workers)).into_values().for_each(|(worker, _)| worker.close());
    }
}

impl Host for Tab {
    fn show(&self, event: Event) {
        let mut progress = lock(&self.progress);
        match event {
            Event::PromptSaved => {
                *progress = Progress {
                    is_running: true,
                    activity: "Waiting for the model".into(),
                    ..Progress::default()
                };
                lock(&self.started).take().map(|started| started.send(Ok(())));
            }
            Event::Text(text) => {
                (progress.text, progress.activity) =
                    (std::mem::take(&mut progress.text) + text, "Answering".into())
            }
            Event::Reasoning(_) => progress.activity = "Thinking".into(),
            // What was said up to a call is in the store now.
            Event::ToolStarted { proposal, .. } => {
                (progress.text, progress.activity) =
                    (String::new(), format!("Running {}", proposal.call.tool))
            }
            Event::ToolFinished { .. } => {
                (progress.approval, progress.activity) = (None, "Waiting for the model".into())
            }
            Event::Notice(notice) => progress.activity = notice.into(),
            Event::ShellOutput(..) => {}
        }
    }

    fn approve<'a>(&'a self, Proposal { call, arguments, .. }: &'a Proposal) -> LocalBoxFuture<'a, bool> {
        let (sender, answer) = oneshot::channel();
        let arguments = crate::sys::printable::revealed(&spelled_out(arguments));
        let asked = json!({ "id": format!("{:x}", crate::model::id::random_uid()), "tool": call.tool, "arguments": arguments });
        lock(&self.progress).approval = Some((asked, sender));
        Box::pin(async { answer.await.unwrap_or(false) })
    }
}

impl Client for Tab {
    fn finish(self: Box<Self>, mut report: Report) {
        let problem = report.problem().err().filter(|problem| !problem.message.is_empty());
        match lock(&self.started).take() {
            Some(started) => drop(started.send(problem.map_or(Ok(()), Err))),
            None => *lock(&self.progress) = Progress { problem, ..Progress::default() },
        }
    }
}
