//! One blocking connection to PostgreSQL, which gives up on a server that has gone silent.

use std::io;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::query::Query;
use sqlx::{Connection as _, Executor, Postgres, SqlSafeStr};
use tokio::runtime::{Builder, Runtime};

use super::SyncError;
use super::address::Address;

const CONNECTING: Duration = Duration::from_secs(15);
/// No statement carries more than a few megabytes, but one may wait for another store's commit.
const ANSWERING: Duration = Duration::from_secs(300);

pub(super) type Statement<'a> = Query<'a, Postgres, PgArguments>;

pub(super) struct Connection {
    /// Absent only while it is dropped.
    server: Option<PgConnection>,
    runtime: Runtime,
    name: String,
}

impl Connection {
    pub(super) fn open(Address { options, name }: &Address) -> Result<Self, SyncError> {
        let unreachable = |error| SyncError::connecting(name, error);
        let runtime =
            Builder::new_current_thread().enable_all().build().map_err(|error| unreachable(error.into()))?;
        let server =
            runtime.block_on(within(CONNECTING, PgConnection::connect_with(options))).map_err(unreachable)?;
        Ok(Self { server: Some(server), runtime, name: name.clone() })
    }

    /// Runs statements that have no parameters, in one round trip.
    pub(super) fn script(&mut self, sql: impl SqlSafeStr) -> Result<Vec<PgRow>, SyncError> {
        let (server, runtime, name) = self.parts();
        runtime
            .block_on(within(ANSWERING, server.fetch_all(sqlx::raw_sql(sql))))
            .map_err(|error| SyncError::using(name, error))
    }

    pub(super) fn run(&mut self, statement: Statement) -> Result<(), SyncError> {
        self.each(statement, |_| Ok(()))
    }

    /// Hands `take` each row as it comes.
    pub(super) fn each(
        &mut self,
        statement: Statement,
        mut take: impl FnMut(PgRow) -> Result<(), SyncError>,
    ) -> Result<(), SyncError> {
        let (server, runtime, name) = self.parts();
        runtime.block_on(async {
            let mut rows = statement.fetch(server);
            while let Some(row) =
                within(ANSWERING, rows.try_next()).await.map_err(|error| SyncError::using(name, error))?
            {
                take(row)?;
            }
            Ok(())
        })
    }

    fn parts(&mut self) -> (&mut PgConnection, &Runtime, &str) {
        (self.server.as_mut().expect("it is open until it is dropped"), &self.runtime, &self.name)
    }
}

impl Drop for Connection {
    /// Says goodbye, so that the server logs no lost client. That ends any open transaction.
    fn drop(&mut self) {
        let _ = self
            .server
            .take()
            .map(|server| self.runtime.block_on(within(Duration::from_secs(1), server.close())));
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let silent =
        |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} seconds", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(silent)?
}
