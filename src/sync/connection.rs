//! One blocking connection to PostgreSQL, which gives up on a server that has gone silent.
//!
//! A pooler may run each transaction on another server connection, so nothing may outlive a transaction:
//! no statement is prepared under a name, and settings are made with `SET LOCAL`.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage, SimpleQueryRow};

use super::SyncError;
use super::address::Address;
use super::login::{Login, log_in};
use crate::model::content::Sha256Sum;
use crate::sys::human;

/// How long to wait for an answer. No statement carries more than a few megabytes, but a statement may have
/// to wait for another store's commit.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A value with its type, which lets a statement be sent and run in one round trip.
pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Connection {
    // Fields are dropped in this order, and the driver ends only once the client has gone.
    client: Client,
    driver: Driver,
}

/// Runs the client's requests to their end.
struct Driver {
    /// `None` once the task has ended.
    task: Option<JoinHandle<Result<(), tokio_postgres::Error>>>,
    runtime: Runtime,
    remote: String,
}

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self, SyncError> {
        let remote = address.name.clone();
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| SyncError::Unreachable { remote: remote.clone(), detail: error.to_string() })?;
        let Login { client, task } = runtime.block_on(log_in(address))?;
        Ok(Self { client, driver: Driver { task: Some(task), runtime, remote } })
    }

    /// Runs statements that have no parameters, in one round trip. The rows' values are text.
    pub(super) fn script(&mut self, sql: &str) -> Result<Vec<SimpleQueryRow>, SyncError> {
        let messages = self.driver.wait_for(self.client.simple_query(sql))?;
        let rows = messages.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        Ok(rows.collect())
    }

    pub(super) fn run(&mut self, sql: &str, parameters: &[Parameter]) -> Result<(), SyncError> {
        self.each(sql, parameters, |_| Ok(()))
    }

    /// Hands `take` each row as it comes.
    pub(super) fn each(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        mut take: impl FnMut(&Row) -> Result<(), SyncError>,
    ) -> Result<(), SyncError> {
        let rows = self.driver.wait_for(self.client.query_typed_raw(sql, parameters.iter().cloned()))?;
        let mut rows = pin!(rows);
        while let Some(row) = self.driver.wait_for(rows.try_next())? {
            take(&row)?;
        }
        Ok(())
    }
}

/// The value in a row's column `index`.
pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, SyncError> {
    row.try_get(index).map_err(|error| SyncError::unexpected(human::causes(&error)))
}

pub(super) fn sha256_column(row: &Row, index: usize) -> Result<Sha256Sum, SyncError> {
    let bytes: &[u8] = column(row, index)?;
    bytes.try_into().map_err(|_| SyncError::unexpected("a payload's SHA-256 has the wrong length"))
}

impl Driver {
    fn wait_for<T>(
        &mut self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, SyncError> {
        match self.runtime.block_on(async { timeout(ANSWER_TIMEOUT, request).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => {
                // The client learns only that the connection has closed. The task knows why.
                let cause = if error.is_closed() { self.finish() } else { None };
                Err(SyncError::using(&self.remote, &cause.unwrap_or(error)))
            }
            Err(_) => Err(SyncError::Lost {
                remote: self.remote.clone(),
                detail: SyncError::silence(ANSWER_TIMEOUT),
            }),
        }
    }

    /// Gives the task a moment to end, and returns its error if it has one.
    fn finish(&mut self) -> Option<tokio_postgres::Error> {
        let task = self.task.take()?;
        match self.runtime.block_on(async { timeout(CLOSE_TIMEOUT, task).await }) {
            Ok(Ok(Err(error))) => Some(error),
            _ => None,
        }
    }
}

impl Drop for Driver {
    /// Lets the task say goodbye, so that the server logs no lost client. That ends any open transaction.
    fn drop(&mut self) {
        self.finish();
    }
}
