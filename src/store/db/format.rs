//! The store format: its number, the schema of a new store, and the migrations from older ones.

use std::path::PathBuf;

use refinery::{Runner, Target};
use rusqlite::Connection;

use super::queries::Queries;
use crate::model::error::{DatabaseFault, Error, Result};

mod embedded {
    refinery::embed_migrations!("migrations");
}

/// The number of the newest migration. Each migration also sets `user_version` to its number.
pub(in crate::store) const FORMAT: u32 = 3;

/// The format of the database. It is an error if a newer raw has upgraded it.
pub(in crate::store) fn of(connection: &Connection) -> Result<u32> {
    supported(connection.value("PRAGMA user_version", [])?)
}

/// Like [`of`], but also checks refinery's record of migrations.
pub(super) fn on_opening(connection: &Connection) -> Result<u32> {
    // The header is checked first, because this SQLite may be unable to parse a newer schema.
    of(connection)?;
    supported(connection.value("SELECT max(version) FROM refinery_schema_history", [])?)
}

/// Gives an empty database the newest schema. The migrations are recorded as done, but not run.
pub(super) fn create(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction()?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()?;
    run(embedded::migrations::runner().set_target(Target::Fake), connection)
}

/// Runs every migration that is due, in one transaction. The caller must keep other processes from doing the same.
pub(in crate::store) fn migrate(connection: &mut Connection) -> Result<()> {
    run(embedded::migrations::runner(), connection)
}

fn run(runner: Runner, connection: &mut Connection) -> Result<()> {
    let Err(error) = runner.set_grouped(true).run(connection) else { return Ok(()) };
    // SQLite's own code is what tells a full disk from damage.
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<rusqlite::ffi::Error>()) {
        Some(&code) => Err(rusqlite::Error::SqliteFailure(code, None).into()),
        None => Err(Error::Database {
            path: PathBuf::new(),
            fault: DatabaseFault::Other,
            detail: error.to_string(),
        }),
    }
}

fn supported(found: u32) -> Result<u32> {
    match found {
        ..=FORMAT => Ok(found),
        _ => Err(Error::NewerStore { path: PathBuf::new(), found, supported: FORMAT }),
    }
}
