//! The connections of one process. Each is opened by the thread that first needs it, as a short command has no
//! time to start another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OpenFlags};

use super::patience::keep_waiting;
use crate::model::error::Result;

const MAX_IDLE: usize = 16;

pub(super) enum Pool {
    File {
        uri: String,
        flags: OpenFlags,
        idle: Mutex<Vec<Connection>>,
    },
    /// The database lives in its one connection.
    Memory(Mutex<Connection>),
}

impl Pool {
    pub(super) fn of_file(uri: String, flags: OpenFlags) -> Self {
        let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
        Self::File { uri, flags, idle: Mutex::default() }
    }

    pub(super) fn in_memory() -> Result<Self> {
        Ok(Self::Memory(configured(Connection::open_in_memory()?)?.into()))
    }

    pub(super) fn lend<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let (uri, flags, idle) = match self {
            Self::Memory(only) => return work(&mut locked(only)),
            Self::File { uri, flags, idle } => (uri, *flags, idle),
        };
        let spare = locked(idle).pop();
        let mut connection =
            spare.map_or_else(|| configured(Connection::open_with_flags(uri, flags)?), Ok)?;
        let result = work(&mut connection);
        let mut idle = locked(idle);
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
        result
    }
}

fn configured(mut connection: Connection) -> Result<Connection> {
    connection.set_prepared_statement_cache_capacity(64);
    connection.busy_handler(Some(keep_waiting))?;
    connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
