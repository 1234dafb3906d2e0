//! The client, as the threads that send it updates see it.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{SessionNotification, SessionUpdate};
use agent_client_protocol::{Client, Error};

use crate::front::problem::{self, Problem};
use crate::model::id::SessionId;

const MAX_BACKLOG: usize = 64;
const NOT_FOUND: i32 = -32002;
/// In JSON-RPC's range for a server's own errors.
const BUSY: i32 = -32010;

/// Limits the updates that wait to be written, because the connection's own queue has no bound.
pub(super) struct Backlog {
    /// How many updates are waiting, or `None` once the connection has ended.
    count: Mutex<Option<usize>>,
    changed: Condvar,
}

#[derive(Clone)]
pub(super) struct Peer {
    pub(super) connection: ConnectionTo<Client>,
    backlog: Arc<Backlog>,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { count: Mutex::new(Some(0)), changed: Condvar::new() }
    }
}

impl Backlog {
    pub(super) fn remove_one(&self) {
        self.change(|count| count.map(|count| count.saturating_sub(1)));
    }

    pub(super) fn abandon(&self) {
        self.change(|_| None);
    }

    fn change(&self, to: impl FnOnce(Option<usize>) -> Option<usize>) {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count = to(*count);
        self.changed.notify_all();
    }

    fn add_one(&self) {
        let count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        let mut count = self
            .changed
            .wait_while(count, |count| *count >= Some(MAX_BACKLOG))
            .unwrap_or_else(PoisonError::into_inner);
        *count = count.map(|count| count + 1);
    }
}

impl Peer {
    pub(super) fn new(connection: ConnectionTo<Client>, backlog: &Arc<Backlog>) -> Self {
        Self { connection, backlog: backlog.clone() }
    }

    /// Sends an update, waiting first if the client is far behind. False if the client has gone.
    pub(super) fn update(&self, session: SessionId, update: SessionUpdate) -> bool {
        self.backlog.add_one();
        self.connection.send_notification(SessionNotification::new(session.to_string(), update)).is_ok()
    }
}

pub(super) fn protocol_error(problem: Problem) -> Error {
    let code = match problem.status {
        _ if problem.is_not_found => NOT_FOUND,
        problem::USAGE => Error::invalid_params().code.into(),
        problem::BUSY => BUSY,
        _ => Error::internal_error().code.into(),
    };
    // Editors show only the message, so the hint is appended to it.
    Error::new(
        code,
        problem.hint.map_or(problem.message.clone(), |hint| format!("{} ({hint})", problem.message)),
    )
}
