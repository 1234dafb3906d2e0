//! Commands that go on in the background, for as long as the program that started them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use tokio::sync::oneshot;

use super::{Output, Shell, ToolResult, failed};
use crate::sys::process::Lifetime;

/// The most unread output that a job keeps. Older bytes are dropped.
const UNREAD_BYTES: usize = 4 << 20;
const MAX_RUNNING: usize = 16;

#[derive(Default)]
pub(crate) struct Jobs(RefCell<Vec<Job>>);

struct Job {
    state: Arc<Mutex<State>>,
    /// Dropping this stops the job.
    lifeline: Option<oneshot::Sender<()>>,
}

#[derive(Default)]
struct State {
    unread: VecDeque<u8>,
    dropped_bytes: usize,
    exit_status: Option<i32>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    fn is_running(&self) -> bool {
        self.lifeline.is_some() && lock(&self.state).exit_status.is_none()
    }
}

impl Jobs {
    pub(crate) fn running(&self) -> usize {
        self.0.borrow().iter().filter(|job| job.is_running()).count()
    }

    /// Starts `command`, and returns its number.
    pub(super) fn start(
        &self,
        command: &str,
        directory: &Path,
        hidden_variables: &[String],
    ) -> ToolResult<usize> {
        if self.running() >= MAX_RUNNING {
            return Err(failed(format!("{MAX_RUNNING} jobs are running already; stop one first")));
        }
        let (lifeline, mut stopped) = oneshot::channel();
        let runtime = crate::sys::runtime::new().map_err(failed)?;
        let state = Arc::<Mutex<State>>::default();
        let (started, start) = mpsc::channel();
        let command = command.to_owned();
        let directory = directory.to_owned();
        let hidden_variables = hidden_variables.to_vec();
        let shared = state.clone();
        // The job has its own thread, so that its pipe is drained even while raw waits for the user.
        std::thread::spawn(move || {
            runtime.block_on(async {
                let shell = Shell {
                    command: &command,
                    directory: &directory,
                    hidden_variables: &hidden_variables,
                    stdin: Stdio::null(),
                    separates_stderr: false,
                };
                let mut process = match shell.spawn(Lifetime::EndsWithUs) {
                    Ok(process) => process,
                    Err(error) => {
                        let _ = started.send(error);
                        return;
                    }
                };
                // Closing the channel with no error in it tells the caller that the job has started.
                drop(started);
                let keep = |_, bytes: &[u8]| {
                    lock(&shared).add(bytes);
                    Ok(())
                };
                tokio::select! {
                    status = process.wait(keep) => lock(&shared).exit_status = Some(status.unwrap_or(1)),
                    _ = &mut stopped => return,
                }
                // What the command has left running goes on until the job is stopped.
                let _ = stopped.await;
            });
        });
        if let Ok(error) = start.recv() {
            return Err(error);
        }
        self.0.borrow_mut().push(Job { state, lifeline: Some(lifeline) });
        Ok(self.0.borrow().len())
    }

    /// Hands over what job `number` has printed since it was last asked, and stops it if told to.
    pub(super) fn read(&self, number: usize, stop: bool, output: &mut Output) -> ToolResult {
        let mut jobs = self.0.borrow_mut();
        let job = number.checked_sub(1).and_then(|index| jobs.get_mut(index));
        let job = job.ok_or_else(|| {
            failed(format!("there is no job {number}; jobs end with the program that started them"))
        })?;
        if stop {
            job.lifeline = None;
        }
        let mut state = lock(&job.state);
        output.write(Vec::from(std::mem::take(&mut state.unread)))?;
        let dropped = std::mem::take(&mut state.dropped_bytes);
        if dropped > 0 {
            output.notes.push(format!("{dropped} earlier bytes were not kept"));
        }
        output.notes.push(match (state.exit_status, &job.lifeline) {
            (_, None) => "stopped".to_owned(),
            (Some(status), _) => format!("exit status {status}"),
            (None, _) => "still running".to_owned(),
        });
        Ok(())
    }
}

impl State {
    fn add(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
        let excess = self.unread.len().saturating_sub(UNREAD_BYTES);
        self.unread.drain(..excess);
        self.dropped_bytes += excess;
    }
}
