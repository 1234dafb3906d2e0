//! The store format: checking it for each transaction, reading an older one, and migrating.

use std::path::PathBuf;

use rusqlite::Connection;

use super::database::Queries;
use super::old_index;
use crate::model::error::{DatabaseFault, Error, Result};

mod embedded {
    refinery::embed_migrations!("migrations");
}

/// The number of the newest migration. Each also sets `user_version` to its number.
pub(super) const FORMAT: u32 = 3;

/// The format as of this transaction, unless a newer raw has upgraded the store.
pub(in crate::store) fn of(connection: &Connection) -> Result<u32> {
    supported(connection.value("PRAGMA user_version", [])?)
}

/// Like [`of`], but also asks the record of migrations.
pub(super) fn on_opening(connection: &Connection) -> Result<u32> {
    // The header comes first, as this SQLite may be unable to parse a newer schema.
    of(connection)?;
    supported(connection.value("SELECT max(version) FROM refinery_schema_history", [])?)
}

/// Has an older format read as the newest, until this transaction rolls back.
pub(in crate::store) fn show_as_newest(snapshot: &Connection) -> Result<()> {
    match of(snapshot)? {
        1 => snapshot.execute_batch(include_str!("format_1.sql"))?,
        2 => snapshot.execute_batch(include_str!("format_2.sql"))?,
        _ => {}
    }
    Ok(())
}

/// Runs every migration that is due, in one transaction. The caller keeps other processes from doing the same.
pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    embedded::migrations::runner().set_grouped(true).run(connection).map_err(|error| {
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
            .find_map(|error| error.downcast_ref::<rusqlite::ffi::Error>());
        match cause {
            Some(&cause) => rusqlite::Error::SqliteFailure(cause, None).into(),
            None => Error::Database {
                path: PathBuf::new(),
                fault: DatabaseFault::Other,
                detail: error.to_string(),
            },
        }
    })?;
    Ok(())
}

/// Gives an empty database the newest schema, with no work left to do.
pub(super) fn create(connection: &mut Connection) -> Result<()> {
    migrate(connection)?;
    old_index::drop_some(connection).map(drop)
}

fn supported(found: u32) -> Result<u32> {
    match found {
        ..=FORMAT => Ok(found),
        _ => Err(Error::NewerStore { path: PathBuf::new(), found, supported: FORMAT }),
    }
}
