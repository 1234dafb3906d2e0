//! Bringing in the history of other agents, and raw's own exports and backups.
//!
//! Sources are only read. Importing again adds only what is new.

mod catch_up;
mod custom;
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
mod start;
mod walk;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::catch_up::{CaughtUp, FULL_LOOK_EVERY, Sweep, catch_up};
pub use self::custom::{Conversation, Conversations, Format, Record};
use self::formats::{archive, backup, claude, codex, opencode, pi, rho};
pub use self::report::{Counts, FailedSource, ImportReport, Progress, SkippedRecord};
pub(crate) use self::share::Share;
use self::sink::Sink;
use self::walk::SourceFile;
use crate::model::error::{Error, Result};
use crate::model::id::IdPrefix;
use crate::model::identity::Uid;
use crate::store::{NativeCopy, Store};

/// What to import, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Files and folders. With none, the usual places of Rho, Claude Code, Codex, pi and OpenCode.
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
        walk::may_be_history(path)
    }

    /// Where the program keeps its history, unless told otherwise.
    fn usual_places(&self, home: &Path) -> Vec<PathBuf>;

    /// Whether this record can only be from one of its transcripts.
    fn owns_record(&self, _record: &Value) -> bool {
        false
    }

    /// Whether this file, which is not JSON Lines, is its own.
    fn owns_file(&self, _file: &SourceFile) -> bool {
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

fn importers() -> [Box<dyn Importer>; 7] {
    [
        Box::<rho::Rho>::default(),
        Box::<claude::ClaudeCode>::default(),
        Box::<codex::Codex>::default(),
        Box::new(pi::Pi),
        Box::new(backup::Backup),
        Box::new(opencode::OpenCode),
        Box::new(archive::Archive),
    ]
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
    format: &mut dyn Format,
    options: &ImportOptions,
    mut progress: impl FnMut(Progress),
) -> Result<ImportReport> {
    run::run(store, options, &mut [Box::new(custom::Custom(format))], &mut progress)
}

/// Whether something that has changed in a followed place is worth a look.
pub(crate) fn may_hold_history(path: &Path) -> bool {
    path.is_dir() || walk::may_be_history(path)
}

/// The folder that an environment variable names.
fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}
