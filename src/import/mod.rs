//! Importing the history of other agents, and raw's own exports and backups.
//!
//! Transcripts are never changed. Importing again adds only what is new. The store keeps each transcript as it was
//! written, and [`restore()`] puts one back that has been deleted.

// An import is a pipeline, which `run` drives:
//
// 1. `find` lists the files that may hold history.
// 2. `source` opens a file, as lines or as a document.
// 3. `formats` has an importer for each agent, which turns records into messages.
// 4. `draft` arranges the messages of one session into turns and branches.
// 5. `sink` decides whether the store takes the session, saves it, and keeps the report.

mod budget;
mod draft;
mod error;
pub(crate) mod find;
pub(crate) mod formats;
pub(crate) mod handoff;
mod kept;
mod report;
mod restore;
mod run;
mod sink;
mod source;

use std::path::PathBuf;

pub(crate) use self::budget::ReadBudget;
use self::find::places;
pub use self::formats::claude::ClaudeTranscript;
use self::formats::custom;
pub use self::formats::custom::{Conversation, Conversations, CustomFormat, Record};
use self::formats::importers;
pub use self::report::{Counts, FailedSource, ImportReport, Progress, SkippedRecord};
pub use self::restore::{RestoreError, Restored};
use self::run::catch_up::try_catch_up;
pub(crate) use self::run::catch_up::{CaughtUp, Sources, catch_up};
use self::run::requested;
use crate::model::error::Result;
use crate::model::id::{IdPrefix, SessionId, short_agent_name};
use crate::store::Store;

/// What to import, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The files and folders to import. If empty, the usual places of every agent that raw knows are
    /// imported.
    pub paths: Vec<PathBuf>,
    /// Also bring back what was deleted here, and restore sessions whose backup has gaps.
    pub force: bool,
    /// Count what would be imported, and change nothing.
    pub dry_run: bool,
    /// Read files even if they have not changed. With no `paths`, that includes the originals of files that are gone.
    pub reread: bool,
    /// Import only the session whose id has this prefix, with its runs, even if it was deleted from this
    /// store.
    pub session: Option<IdPrefix>,
    /// The name of the agent that wrote the sessions in an open format. An agent's own files keep its name.
    pub source: Option<String>,
}

/// Imports history into `store`, on three threads, while other processes go on using the store.
///
/// A file that cannot be read is listed in the report, and does not stop the import. An error is returned
/// only if the store itself fails. If an import fails or is killed, the next import completes the work.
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

/// Catches up with the followed files and folders, as each `raw` command does before it answers.
///
/// If nothing is new, this costs one `stat` for each followed file. A place that was never imported is not
/// opened.
pub fn refresh(store: &Store) -> Result<ImportReport> {
    Ok(try_catch_up(store, Sources::All, ReadBudget::UNLIMITED)?.report)
}

/// Writes the kept transcripts of session `id` and of its runs back into their agents' usual places.
///
/// No file is replaced, and nothing is written outside those places. The files are followed from then on.
pub fn restore(store: &Store, id: SessionId) -> Result<Restored, RestoreError> {
    let restored = restore::run(store, id, None)?;
    follow(store, &restored.transcripts)?;
    Ok(restored)
}

/// Like [`restore()`], but the caller must [`follow`] the transcripts. With `agent`, only its files are written.
pub(crate) fn restore_files(
    store: &Store,
    id: SessionId,
    agent: Option<&str>,
) -> Result<Restored, RestoreError> {
    restore::run(store, id, agent)
}

/// Imports restored transcripts, so that the store knows where they now are.
pub(crate) fn follow(store: &Store, transcripts: &[PathBuf]) -> Result<()> {
    if transcripts.is_empty() {
        return Ok(());
    }
    import(store, &ImportOptions { paths: transcripts.to_vec(), ..ImportOptions::default() }, |_| {})
        .map(drop)
}

/// The usual places that exist of the agent with this name or short name, or `None` if there is no such agent.
pub(crate) fn usual_places_of(name: &str) -> Option<Vec<PathBuf>> {
    let mut named = importers();
    named.retain(|importer| short_agent_name(importer.name()) == short_agent_name(name));
    let has_places = !places::usual(&named).is_empty();
    has_places.then(|| places::present(&named).into_iter().map(|place| place.path).collect())
}
