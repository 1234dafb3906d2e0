//! A session that a server keeps open: its turns run on a thread of its own, one at a time.
//!
//! It holds the writer claim only while a turn or a background job runs, so that the same
//! session can go on in a terminal at any other time.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Failure, Host, Processes, Report, Work};
use crate::catch_up::{CatchUp, Purpose};
use crate::config::{Choice, ServerAddress};
use crate::model::id::SessionId;
use crate::store::{SessionWriter, Store};

/// How soon the claim is given back after the last background job has ended.
const JOB_POLL: Duration = Duration::from_secs(1);

pub(crate) struct Worker {
    queue: mpsc::UnboundedSender<QueuedWork>,
    running: Arc<Running>,
    thread: JoinHandle<()>,
}

/// What a worker needs to know of its session.
pub(crate) struct WorkerSetup {
    pub(crate) store: Store,
    pub(crate) id: SessionId,
    /// The writer of a new session. Until it is saved, a session cannot be claimed by its id.
    pub(crate) writer: Option<SessionWriter>,
    pub(crate) servers: BTreeMap<String, ServerAddress>,
}

/// The front end of one turn. It gets the turn's report after all other events.
pub(crate) trait Client: Host + Send {
    fn finish(self: Box<Self>, report: Report);
}

struct QueuedWork {
    work: Work,
    flags: Choice,
    client: Box<dyn Client>,
    cancel: CancellationToken,
}

#[derive(Default)]
struct Running {
    turn: Mutex<Option<CancellationToken>>,
    jobs: AtomicUsize,
}

impl Running {
    fn turn(&self) -> MutexGuard<'_, Option<CancellationToken>> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    pub(crate) fn start(setup: WorkerSetup) -> io::Result<Self> {
        let (queue, inbox) = mpsc::unbounded_channel();
        let running = Arc::<Running>::default();
        let runtime = crate::sys::runtime::new()?;
        let shared = running.clone();
        let thread =
            std::thread::Builder::new().spawn(move || runtime.block_on(setup.serve(inbox, &shared)))?;
        Ok(Self { queue, running, thread })
    }

    /// Starts a turn, and returns the token that cancels it. If a turn is already running, `client` gets a
    /// failure at once.
    pub(crate) fn begin(&self, work: Work, flags: Choice, client: Box<dyn Client>) -> CancellationToken {
        let mut turn = self.running.turn();
        let cancel = CancellationToken::new();
        if turn.is_some() {
            drop(turn);
            client.finish(Report::failed(Failure::TurnRunning));
        } else {
            *turn = Some(cancel.clone());
            let _ = self.queue.send(QueuedWork { work, flags, client, cancel: cancel.clone() });
        }
        cancel
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.turn().is_some()
    }

    /// How many background jobs were running at the last check. Checks happen between turns.
    pub(crate) fn jobs(&self) -> usize {
        self.running.jobs.load(Ordering::Relaxed)
    }

    pub(crate) fn cancel(&self) {
        if let Some(turn) = &*self.running.turn() {
            turn.cancel();
        }
    }

    /// Cancels its turn, ends its processes, and waits until the claim is free.
    pub(crate) fn close(self) {
        self.cancel();
        drop(self.queue);
        let _ = self.thread.join();
    }
}

impl WorkerSetup {
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<QueuedWork>, running: &Running) {
        let mut processes =
            Processes { extra_servers: std::mem::take(&mut self.servers), ..Processes::default() };
        loop {
            let queued = tokio::select! {
                queued = inbox.recv() => queued,
                () = tokio::time::sleep(JOB_POLL), if self.writer.as_ref().is_some_and(SessionWriter::is_saved) => {
                    self.release(&processes, running);
                    continue;
                }
            };
            let Some(QueuedWork { work, flags, client, cancel }) = queued else {
                return processes.close().await;
            };
            let store = self.store.clone();
            let done =
                async { work.run(&flags, &store, self.claim()?, &mut processes, &*client, &cancel).await };
            let report = done.await.unwrap_or_else(Report::failed);
            self.release(&processes, running);
            *running.turn() = None;
            client.finish(report);
        }
    }

    fn claim(&mut self) -> crate::Result<&mut SessionWriter> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                CatchUp::new(&self.store).session(self.id, Purpose::Continue);
                self.store.resume(self.id)?
            }
        };
        Ok(self.writer.insert(writer))
    }

    fn release(&mut self, processes: &Processes, running: &Running) {
        let jobs = processes.jobs.running();
        if jobs == 0 && self.writer.as_ref().is_some_and(SessionWriter::is_saved) {
            self.writer = None;
        }
        running.jobs.store(jobs, Ordering::Relaxed);
    }
}
