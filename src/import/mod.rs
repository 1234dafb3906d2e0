//! Bringing in the history of other agents, and raw's own exports and backups.
//!
//! Sources are only read. Importing again adds only what is new.

mod blocks;
mod catch_up;
mod custom;
mod database;
mod documents;
mod draft;
mod files;
mod formats;
mod graph;
pub(crate) mod handoff;
mod lines;
mod log;
mod parts;
pub(crate) mod places;
mod report;
mod run;
mod share;
mod sink;
mod specimen;
mod speech;
mod start;
mod tree;
mod walk;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::catch_up::{CaughtUp, FULL_LOOK_EVERY, Sweep, catch_up};
pub use self::custom::{Conversation, Conversations, CustomFormat, Record};
use self::formats::importers;
pub use self::report::{Counts, FailedSource, ImportReport, Progress, SkippedRecord};
pub(crate) use self::share::Share;
use self::sink::Sink;
use self::specimen::Specimen;
use self::walk::SourceFile;
use crate::model::error::{Error, Result};
use crate::model::id::IdPrefix;
use crate::model::identity::Uid;
use crate::model::workspace::Workspace;
use crate::store::{NativeCopy, Store};

/// What to import, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Files and folders. With none, the usual places of every agent that raw knows.
    pub paths: Vec<PathBuf>,
    /// Also bring back what was deleted here, and restore sessions whose backup has gaps.
    pub force: bool,
    /// Count what would be imported, and change nothing.
    pub dry_run: bool,
    /// Read files even if they have not changed.
    pub reread: bool,
    /// Import only the session whose id starts so, with its delegated runs, even if it was deleted here.
    pub session: Option<IdPrefix>,
}

/// One program's history format.
trait Importer {
    /// What imported sessions name as their source.
    fn name(&self) -> &str;

    /// Raising it has every file that an earlier version read be read again, once.
    fn version(&self) -> u32 {
        1
    }

    /// Whether its files are caught up with once they have been imported. Such an importer counts what it reads.
    fn is_followed(&self) -> bool {
        true
    }

    /// Whether a file that is found in a folder is worth a look, judged by its path alone.
    fn may_own(&self, path: &Path) -> bool {
        walk::may_be_history(path) || self.owns_path(path)
    }

    /// Whether only its own history is ever at such a path.
    fn owns_path(&self, _path: &Path) -> bool {
        false
    }

    /// Where the program keeps its history, unless told otherwise.
    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The end of a folder that has one for each project, and the only name in those that is worth a look.
    fn only_in_projects(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// The files that it keeps in people's `projects`. They count as being in its usual places.
    fn scattered(&self, _home: &Path, _projects: &[Workspace]) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether this record can only be from one of its transcripts.
    fn owns_record(&self, _record: &Value) -> bool {
        false
    }

    /// Whether this file, which is not JSON Lines, is its own.
    fn owns_file(&self, _file: &Specimen) -> bool {
        false
    }

    /// What else the sessions in this file depend on, judged by its path alone. A change has it read again.
    fn surroundings(&mut self, _path: &Path) -> String {
        String::new()
    }

    /// Looks over the files whose start is new, and names the marks of others that this affects.
    fn survey(&mut self, _changed: &[&SourceFile]) -> Vec<Uid> {
        Vec::new()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult;

    /// The command that resumes a session which is in one of its usual places, if the program still has it.
    fn resume_command(&self, _copy: &NativeCopy) -> Option<Vec<String>> {
        None
    }

    /// What writes a new session for the program, if sessions can be handed to it.
    fn writer(&self) -> Option<handoff::Writer> {
        None
    }
}

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("cannot read it")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    #[error("a record refers to one that has not been read")]
    NeedsEarlier,
    #[error("it is too long to be read now")]
    TooLong,
}

type Importers<'a, 'b> = &'a mut [Box<dyn Importer + 'b>];

type SourceResult<T = ()> = std::result::Result<T, SourceError>;

fn invalid(reason: impl ToString) -> SourceError {
    SourceError::Invalid(reason.to_string())
}

/// Imports history into `store`, on three threads, while other processes go on using it.
///
/// A source that cannot be read is listed in the report, and the others go on. An error here is
/// the store's own. Whether it fails or is killed, the next import completes the work.
pub fn import(
    store: &Store,
    options: &ImportOptions,
    mut progress: impl FnMut(Progress),
) -> Result<ImportReport> {
    run::run(store, options, &mut importers(), &mut progress)
}

/// Like [`import`], but for files in a format of the caller's own, under `options.paths`.
pub fn import_format(
    store: &Store,
    format: &mut dyn CustomFormat,
    options: &ImportOptions,
    mut progress: impl FnMut(Progress),
) -> Result<ImportReport> {
    run::run(store, options, &mut [Box::new(custom::Custom(format))], &mut progress)
}

/// Whether something that has changed in a followed place is worth a look.
pub(crate) fn may_hold_history(path: &Path) -> bool {
    path.is_dir() || importers().iter().any(|importer| importer.may_own(path))
}

/// Whether imported sessions may have this as their source.
pub(crate) fn is_source(name: &str) -> bool {
    places::is_followed(&importers(), name)
}

/// The database that `path` is the WAL of, or else `path`.
pub(crate) fn owner_of_wal(path: PathBuf) -> PathBuf {
    let database = path.to_str().and_then(|path| path.strip_suffix("-wal")).map(PathBuf::from);
    database.filter(|database| walk::is_database(database)).unwrap_or(path)
}

/// The folder that an environment variable names.
fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Where programs that follow the XDG rules on every system keep their data.
fn data_home(home: &Path) -> PathBuf {
    folder_in("XDG_DATA_HOME").unwrap_or(home.join(".local/share"))
}
