//! Turning SQLite's errors into ours.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::model::error::{DatabaseFault, Error};

/// Fills in the path, which the conversion from a SQLite error cannot know.
pub(in crate::store) fn located(mut error: Error, database: &Path) -> Error {
    if let Error::Database { path, .. } | Error::NewerStore { path, .. } = &mut error
        && path.as_os_str().is_empty()
    {
        database.clone_into(path);
    }
    error
}

#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error,
        };

        // The only virtual tables that keep data are those of the search index.
        if error.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_CORRUPT_VTAB) {
            return Self::DamagedIndex {};
        }
        let no_room_for_wal_index =
            error.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE);
        let fault = match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (
                _,
                FromSqlConversionFailure(..)
                | IntegralValueOutOfRange(..)
                | InvalidColumnType(..)
                | Utf8Error(..),
            ) => DatabaseFault::Damaged,
            (Some(ErrorCode::DiskFull), _) => DatabaseFault::Full,
            _ if no_room_for_wal_index => DatabaseFault::Full,
            (Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied), _) => {
                DatabaseFault::ReadOnly
            }
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => DatabaseFault::Locked,
            _ => DatabaseFault::Other,
        };
        let detail = match fault {
            DatabaseFault::Damaged => format!("it is damaged ({error})"),
            DatabaseFault::Full => "the disk is full".to_owned(),
            _ => error.to_string(),
        };
        Self::Database { path: PathBuf::new(), fault, detail }
    }
}
