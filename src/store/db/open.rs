//! Finding our database in a state folder, creating it, and bringing it up to date.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rustix::fs::Access;

use super::database::{self, Database, Queries};
use crate::model::error::{DatabaseFault, Error, IoContext, Result};
use crate::sys::private;

refinery::embed_migrations!("migrations");

pub(in crate::store) const DATABASE_FILE: &str = "sessions.sqlite";
/// Where the store goes if another program's database has its place.
const ASIDE: &str = "stores/main";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"RAWS");
/// The number of the newest migration. Each also sets `user_version` to its number.
const FORMAT: u32 = 1;
/// Serialises creation and migration, for which refinery takes no lock.
const SETUP_LOCK: &str = "setup.lock";
const WRITE_LOCK: &str = "write.lock";

#[derive(PartialEq, Eq)]
pub(in crate::store) enum Found {
    Nothing,
    Ours,
    Foreign,
}

/// Opens the store in `state`, or under `stores/` if another program's database is there.
/// Returns the folder that it is in.
pub(in crate::store) fn open(state: &Path) -> Result<(PathBuf, Database)> {
    let mut folder = state.to_owned();
    loop {
        match identify(&folder)? {
            Found::Ours => break,
            // Removing the other program's database must not hide the sessions saved beside it.
            Found::Nothing if !folder.join(ASIDE).join(DATABASE_FILE).exists() => break create(&folder)?,
            Found::Nothing | Found::Foreign => folder.push(ASIDE),
        }
    }
    let path = folder.join(DATABASE_FILE);
    let writable = [&folder, &path].iter().all(|path| rustix::fs::access(*path, Access::WRITE_OK).is_ok());
    let database = Database::open(&path, writable.then(|| folder.join(WRITE_LOCK)));
    database.connect(|connection| {
        if format_of(connection, &path)? < FORMAT {
            let _lock = lock_setup(&folder)?;
            migrate(connection)?;
        }
        Ok(())
    })?;
    Ok((folder, database))
}

/// The database in `folder`, if it is ours, for reading alone.
pub(in crate::store) fn read_only(folder: &Path) -> Result<Option<Database>> {
    if identify(folder)? != Found::Ours {
        return Ok(None);
    }
    let database = Database::open(&folder.join(DATABASE_FILE), None);
    database.connect(|connection| format_of(connection, database.path()))?;
    Ok(Some(database))
}

pub(in crate::store) fn in_memory() -> Result<Database> {
    let database = Database::in_memory();
    database.connect(migrate)?;
    Ok(database)
}

/// Says whose database is in `folder`, while changing nothing there.
pub(in crate::store) fn identify(folder: &Path) -> Result<Found> {
    let path = folder.join(DATABASE_FILE);
    if !path.try_exists().on("read", &path)? {
        return Ok(Found::Nothing);
    }
    rustix::fs::access(&path, Access::READ_OK).on("read", &path)?;
    // `immutable` takes no lock and makes no side file. Reading the header with std instead
    // would, on closing, drop the locks of this process's other connections.
    let application_id = || -> Result<i32> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(database::uri(&path, "immutable=1"), flags)?;
        // Halfway through someone's checkpoint, the header counts more pages than the file has.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        connection.value("PRAGMA application_id", [])
    };
    match application_id().map_err(|error| database::located(error, &path))? {
        APPLICATION_ID => Ok(Found::Ours),
        // Ours is never empty, so one that we made has been truncated.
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
fn create(folder: &Path) -> Result<()> {
    private::create_folder(folder)?;
    let _lock = lock_setup(folder)?;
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
        migrate(&mut connection)?;
        Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?)
    };
    build().map_err(|error| database::located(error, &path))?;
    fs::rename(&draft, &path).on("create", &path)?;
    private::sync_folder(folder)
}

fn lock_setup(folder: &Path) -> Result<fs::File> {
    let path = folder.join(SETUP_LOCK);
    let file = private::open_file(&path)?;
    file.lock().on("lock", &path)?;
    Ok(file)
}

fn format_of(connection: &Connection, path: &Path) -> Result<u32> {
    let supported = |found| match found {
        ..=FORMAT => Ok(found),
        _ => Err(Error::NewerStore { path: path.to_owned(), found, supported: FORMAT }),
    };
    // The header comes first, as this SQLite may be unable to parse a newer schema.
    supported(connection.value("PRAGMA user_version", [])?)?;
    supported(connection.value("SELECT max(version) FROM refinery_schema_history", [])?)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    migrations::runner().set_grouped(true).run(connection).map_err(|error| {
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

/// Whether `folder` is on NFS, SMB, AFS, Ceph or 9P, where WAL's shared memory does not work.
#[cfg(target_os = "linux")]
pub(in crate::store) fn is_on_network(folder: &Path) -> bool {
    const MAGIC_NUMBERS: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x5346_414f, 0x00c3_6400, 0x0102_1997];
    rustix::fs::statfs(folder).is_ok_and(|system| MAGIC_NUMBERS.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(in crate::store) fn is_on_network(_folder: &Path) -> bool {
    false
}
