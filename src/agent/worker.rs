//! A session that a server keeps open: its turns run on a thread of its own, one at a time.
//!
//! It holds the writer claim only while a turn or a background job runs, so that the same
//! session can go on in a terminal at any other time.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::config::{Choice, ServerAddress};
use super::current::{Current, Purpose};
use super::{Agent, Failure, Host, Processes, Report};
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::store::{SessionWriter, Store};

/// How soon the claim is given back after the last background job has ended.
const JOB_POLL: Duration = Duration::from_secs(1);

pub(crate) struct Worker {
    orders: mpsc::UnboundedSender<Order>,
    running: Arc<Running>,
    thread: JoinHandle<()>,
}

/// What a worker needs to know of its session.
pub(crate) struct Assignment {
    pub(crate) store: Store,
    pub(crate) id: SessionId,
    /// Needed for a session that is not saved yet, as it can be claimed only once.
    pub(crate) writer: Option<SessionWriter>,
    pub(crate) flags: Choice,
    pub(crate) servers: BTreeMap<String, ServerAddress>,
}

/// The front end of one turn, which is told last how it went.
pub(crate) trait Client: Host + Send {
    fn finish(self: Box<Self>, report: Report);
}

struct Order {
    prompt: Message,
    client: Box<dyn Client>,
    cancel: CancellationToken,
}

#[derive(Default)]
struct Running(Mutex<Option<CancellationToken>>);

impl Running {
    fn turn(&self) -> MutexGuard<'_, Option<CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    pub(crate) fn start(assignment: Assignment) -> io::Result<Self> {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (running, runtime) = (Arc::<Running>::default(), crate::sys::runtime::new()?);
        let shared = running.clone();
        let thread =
            std::thread::Builder::new().spawn(move || runtime.block_on(assignment.serve(inbox, &shared)))?;
        Ok(Self { orders, running, thread })
    }

    /// Starts a turn, and returns what cancels it. If one is running already, `client` is told so at once.
    pub(crate) fn prompt(&self, prompt: Message, client: Box<dyn Client>) -> CancellationToken {
        let (mut turn, cancel) = (self.running.turn(), CancellationToken::new());
        if turn.is_some() {
            drop(turn);
            client.finish(Report::failed(Failure::TurnRunning));
        } else {
            *turn = Some(cancel.clone());
            let _ = self.orders.send(Order { prompt, client, cancel: cancel.clone() });
        }
        cancel
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.turn().is_some()
    }

    pub(crate) fn cancel(&self) {
        self.running.turn().iter().for_each(CancellationToken::cancel);
    }

    /// Cancels its turn, ends its processes, and waits until the claim is free.
    pub(crate) fn close(self) {
        self.cancel();
        drop(self.orders);
        let _ = self.thread.join();
    }
}

impl Assignment {
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<Order>, running: &Running) {
        let mut processes =
            Processes { extra_servers: std::mem::take(&mut self.servers), ..Processes::default() };
        loop {
            let order = tokio::select! {
                order = inbox.recv() => order,
                () = tokio::time::sleep(JOB_POLL), if self.writer.as_ref().is_some_and(SessionWriter::is_saved) => {
                    self.release(&processes);
                    continue;
                }
            };
            let Some(Order { prompt, client, cancel }) = order else { return processes.close().await };
            let report =
                self.turn(&mut processes, prompt, &*client, &cancel).await.unwrap_or_else(Report::failed);
            self.release(&processes);
            running.turn().take();
            client.finish(report);
        }
    }

    async fn turn(
        &mut self,
        processes: &mut Processes,
        prompt: Message,
        host: &dyn Host,
        cancel: &CancellationToken,
    ) -> Result<Report, Failure> {
        let session = match &mut self.writer {
            Some(session) => session,
            None => {
                Current::new(&self.store).session(self.id, Purpose::Continue);
                self.writer.insert(self.store.resume(self.id)?)
            }
        };
        super::check_workspace(session.id(), session.workspace())?;
        super::wait_until_cancelled(session, cancel);
        // The config is read again for every turn, so that an edit takes effect at the next.
        Ok(Agent::for_session(&self.flags, session, &self.store)?
            .run(session, processes, prompt, host, cancel)
            .await)
    }

    fn release(&mut self, processes: &Processes) {
        self.writer.take_if(|session| session.is_saved() && processes.jobs.running() == 0);
    }
}
