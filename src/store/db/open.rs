//! Finding our database in a state folder, and creating it.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::database::{self, Database, SETUP_LOCK};
use super::queries::Queries;
use super::wait::WaitPolicy;
use super::{errors, format};
use crate::model::error::{DatabaseFault, Error, IoContext, Result};
use crate::sys::{files, private};

pub(in crate::store) const DATABASE_FILE: &str = "sessions.sqlite";
/// Where the store goes if another program's database has its place.
const ASIDE: &str = "stores/main";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"RAWS");

/// Whose database a folder holds.
#[derive(PartialEq, Eq)]
pub(in crate::store) enum Found {
    Nothing,
    Ours,
    Foreign,
}

/// Opens the store in `state`, or under `stores/` if another program's database is there.
/// Returns the folder that it is in.
pub(in crate::store) fn open(state: &Path, wait_policy: &WaitPolicy) -> Result<(PathBuf, Database)> {
    let mut folder = state.to_owned();
    loop {
        match identify(&folder)? {
            Found::Ours => break,
            // Removing the other program's database must not hide the sessions saved beside it.
            Found::Nothing if !folder.join(ASIDE).join(DATABASE_FILE).exists() => {
                create(&folder, wait_policy)?;
                break;
            }
            Found::Nothing | Found::Foreign => folder.push(ASIDE),
        }
    }
    let path = folder.join(DATABASE_FILE);
    let writable = [&folder, &path].iter().all(|path| files::is_writable(path));
    let database = Database::open(&path, writable)?;
    database.connect(|connection| format::on_opening(connection))?;
    Ok((folder, database))
}

/// Whether [`open`] would find a store, rather than make one.
pub(in crate::store) fn exists(state: &Path) -> Result<bool> {
    Ok(identify(state)? == Found::Ours || state.join(ASIDE).exists() && exists(&state.join(ASIDE))?)
}

/// Opens the store's database at `path` for reading only.
pub(in crate::store) fn read_only(path: &Path) -> Result<Database> {
    // This call gives a precise error for a file that is unreadable or has been truncated.
    identify(private::parent_of(path))?;
    let database = Database::open(path, false)?;
    database.connect(|connection| format::on_opening(connection))?;
    Ok(database)
}

pub(in crate::store) fn in_memory() -> Result<Database> {
    let database = Database::in_memory();
    database.connect(format::create)?;
    Ok(database)
}

/// Says whose database is in `folder`, while changing nothing there.
pub(in crate::store) fn identify(folder: &Path) -> Result<Found> {
    let path = folder.join(DATABASE_FILE);
    if !path.try_exists().on("read", &path)? {
        return Ok(Found::Nothing);
    }
    files::check_readable(&path).on("read", &path)?;
    // `immutable` takes no lock and makes no side file. Reading the header with std instead
    // would, on closing, drop the locks of this process's other connections.
    let application_id = || -> Result<i32> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(database::uri(&path, "immutable=1"), flags)?;
        // Halfway through someone's checkpoint, the header counts more pages than the file has.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        connection.value("PRAGMA application_id", [])
    };
    match application_id().map_err(|error| errors::located(error, &path))? {
        APPLICATION_ID => Ok(Found::Ours),
        // A store's database is never empty. The setup lock shows that raw made this file, so it has been truncated.
        _ if folder.join(SETUP_LOCK).exists() && fs::metadata(&path).is_ok_and(|file| file.len() == 0) => {
            Err(Error::Database {
                path,
                fault: DatabaseFault::Damaged,
                detail: "it is damaged (empty)".into(),
            })
        }
        _ => Ok(Found::Foreign),
    }
}

/// Builds the database under another name, so that nobody ever sees half of one.
fn create(folder: &Path, wait_policy: &WaitPolicy) -> Result<()> {
    private::create_folder(folder)?;
    let _lock = wait_policy.lock(&folder.join(SETUP_LOCK), "setting up the store")?;
    let path = folder.join(DATABASE_FILE);
    if path.exists() {
        return Ok(());
    }
    let draft = folder.join("setup.sqlite");
    private::remove_file(&draft)?;
    drop(private::open_file(&draft)?);
    let build = || -> Result<()> {
        let mut connection = Connection::open(database::uri(&draft, ""))?;
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY")?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        format::create(&mut connection)?;
        Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?)
    };
    build().map_err(|error| errors::located(error, &path))?;
    Ok(private::rename(&draft, &path)?)
}
