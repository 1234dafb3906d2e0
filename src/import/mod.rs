//! Bringing in the history of other agents, and raw's own exports and backups.
//!
//! Sources are only read. Importing again adds only what is new.

mod budget;
mod draft;
mod error;
pub(crate) mod find;
pub(crate) mod formats;
pub(crate) mod handoff;
mod report;
mod run;
mod sink;
mod source;

use std::path::PathBuf;

pub(crate) use self::budget::ReadBudget;
use self::find::places;
use self::formats::custom;
pub use self::formats::custom::{Conversation, Conversations, CustomFormat, Record};
use self::formats::importers;
pub use self::report::{Counts, FailedSource, ImportReport, Progress, SkippedRecord};
use self::run::catch_up::try_catch_up;
pub(crate) use self::run::catch_up::{CaughtUp, Sources, catch_up};
use self::run::requested;
use crate::model::error::Result;
use crate::model::id::IdPrefix;
use crate::store::Store;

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

/// Imports history into `store`, on three threads, while other processes go on using it.
///
/// A source that cannot be read is listed in the report, and the others go on. An error here is
/// the store's own. Whether it fails or is killed, the next import completes the work.
pub fn import(
    store: &Store,
    options: &ImportOptions,
    mut progress: impl FnMut(Progress),
) -> Result<ImportReport> {
    requested::run(store, options, &mut importers(), &mut progress)
}

/// Like [`import`], but for files in a format of the caller's own, under `options.paths`.
pub fn import_format(
    store: &Store,
    format: &mut dyn CustomFormat,
    options: &ImportOptions,
    mut progress: impl FnMut(Progress),
) -> Result<ImportReport> {
    requested::run(store, options, &mut [Box::new(custom::Custom(format))], &mut progress)
}

/// Reads what the files and folders that were imported before have gained since, as each `raw` command does first.
///
/// With nothing new, it costs one `stat` for each followed file. It opens no place that was never imported.
pub fn refresh(store: &Store) -> Result<ImportReport> {
    Ok(try_catch_up(store, Sources::All, ReadBudget::ALL)?.report)
}

/// Whether imported sessions may have this as their source.
pub(crate) fn is_source(name: &str) -> bool {
    places::is_followed(&importers(), name)
}
