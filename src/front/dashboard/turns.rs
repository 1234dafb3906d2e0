//! The turns that the page has started. They belong to the server, and outlive their tab.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::lock;
use super::progress::{Progress, TurnStatus};
use crate::agent::{Failure, Work, Worker, WorkerSetup};
use crate::config::Choice;
use crate::front::problem::{BUSY, Problem};
use crate::model::id::SessionId;
use crate::store::{SessionWriter, Store};

const REMEMBERED_SUBMITS: usize = 1000;
/// Beyond this many, an idle session gives up its thread and MCP servers.
const KEPT_WORKERS: usize = 8;

pub(super) struct Turns {
    store: Store,
    workers: Mutex<HashMap<SessionId, (Worker, Progress)>>,
    /// The most recent submits, by the id that the page gave each.
    submits: Mutex<VecDeque<(String, Submit)>>,
}

/// The session of a submit, once its turn has begun. It is locked until then, so that a duplicate submit
/// waits for it.
type Submit = Arc<Mutex<Option<SessionId>>>;

#[derive(Serialize)]
pub(super) struct Submitted {
    id: SessionId,
    is_repeat: bool,
}

impl Turns {
    pub(super) fn new(store: &Store) -> Self {
        Self { store: store.clone(), workers: Mutex::default(), submits: Mutex::default() }
    }

    /// Starts `work` in the session that `open` gives, unless this submit has been seen before.
    pub(super) fn submit(
        &self,
        submit_id: String,
        work: Work,
        flags: Choice,
        open: impl FnOnce() -> Result<(SessionId, Option<SessionWriter>), Problem>,
    ) -> Result<Submitted, Problem> {
        let submit = self.remember(submit_id);
        let mut begun_in = lock(&submit);
        if let Some(id) = *begun_in {
            return Ok(Submitted { id, is_repeat: true });
        }
        let (id, writer) = open()?;
        let (progress, start) = Progress::new();
        {
            let mut workers = lock(&self.workers);
            if workers.len() >= KEPT_WORKERS {
                // Drop one idle worker, if there is one.
                workers.extract_if(|_, (worker, _)| !worker.is_running() && worker.jobs() == 0).next();
            }
            let (worker, shown) = match workers.entry(id) {
                Entry::Occupied(known) if known.get().0.is_running() => {
                    return Err(Failure::TurnRunning.into());
                }
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let setup =
                        WorkerSetup { store: self.store.clone(), id, writer, servers: Default::default() };
                    place.insert((Worker::start(setup).map_err(Problem::starting)?, Progress::default()))
                }
            };
            // Other work counts as begun once its prompt is saved, but a compaction has no prompt.
            if let Work::Compact = work {
                progress.begin("Compacting");
            }
            let client = progress.client(&self.store, id, &work);
            worker.begin(work, flags, client);
            *shown = progress;
        }
        start.recv().map_err(Problem::runtime)??;
        *begun_in = Some(id);
        Ok(Submitted { id, is_repeat: false })
    }

    fn remember(&self, submit_id: String) -> Submit {
        let mut submits = lock(&self.submits);
        if let Some((_, submit)) = submits.iter().find(|(known, _)| *known == submit_id) {
            return submit.clone();
        }
        let submit = Submit::default();
        submits.truncate(REMEMBERED_SUBMITS);
        submits.push_front((submit_id, submit.clone()));
        submit
    }

    /// The latest turn of each session that has had one here.
    pub(super) fn all(&self) -> HashMap<SessionId, TurnStatus> {
        let status_of = |(&id, (worker, progress)): (_, &(Worker, Progress))| {
            let mut status = progress.status();
            status.jobs = worker.jobs();
            (id, status)
        };
        lock(&self.workers).iter().map(status_of).collect()
    }

    /// Fails if this dashboard is running a turn or a job in the session. The store's own error would blame
    /// another process.
    pub(super) fn refuse_if_busy(&self, id: SessionId) -> Result<(), Problem> {
        let (cause, hint) = match lock(&self.workers).get(&id) {
            Some((worker, _)) if worker.is_running() => {
                ("a turn is running in this session", "wait for it, or stop it")
            }
            Some((worker, _)) if worker.jobs() > 0 => {
                ("a background job is running in this session", "stop it first")
            }
            _ => return Ok(()),
        };
        Err(Problem { status: BUSY, ..Problem::runtime(cause).hint(hint) })
    }

    pub(super) fn stop(&self, id: SessionId) {
        if let Some((worker, _)) = lock(&self.workers).get(&id) {
            worker.cancel();
        }
    }

    /// Answers an approval question. Returns false if it is no longer being asked.
    pub(super) fn answer(&self, id: SessionId, question: &str, allow: bool) -> bool {
        lock(&self.workers).get(&id).is_some_and(|(_, progress)| progress.answer(question, allow))
    }

    /// Ends a session's background jobs and gives up its claim, unless a turn is running.
    pub(super) fn release(&self, id: SessionId) {
        let idle: Vec<_> =
            lock(&self.workers).extract_if(|&own, (worker, _)| own == id && !worker.is_running()).collect();
        for (_, (worker, _)) in idle {
            worker.close();
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        !lock(&self.workers).values().any(|(worker, _)| worker.is_running())
    }

    pub(super) fn close_all(&self) {
        let workers = std::mem::take(&mut *lock(&self.workers));
        for (worker, _) in workers.into_values() {
            worker.close();
        }
    }
}
