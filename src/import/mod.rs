//! Bringing in the history of other agents, and raw's own exports and backups.
//!
//! Sources are only read. Importing again adds only what is new.

mod draft;
mod formats;
mod graph;
mod lines;
mod parts;
mod report;
mod sink;
mod walk;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::formats::{archive, backup, claude, codex, opencode, pi, rho};
use self::lines::Lines;
pub use self::report::{Counts, FailedSource, ImportReport, Progress, SkippedRecord};
use self::sink::Sink;
use self::walk::SourceFile;
use crate::model::error::{Error, Result};
use crate::model::id::stable_hash;
use crate::store::{ImportedFile, Store};
use crate::sys::human;

/// How many records of a file are looked at to tell its format.
const SNIFFED_RECORDS: usize = 50;

/// What to import, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Files and folders. With none, the usual places of Rho, Claude Code, Codex, pi and OpenCode.
    pub paths: Vec<PathBuf>,
    /// Also bring back what was deleted or redacted here, and restore sessions whose backup has gaps.
    pub force: bool,
    /// Count what would be imported, and change nothing.
    pub dry_run: bool,
    /// Read files even if they have not changed.
    pub reread: bool,
}

/// One program's history format.
trait Importer {
    /// What imported sessions name as their source.
    fn name(&self) -> &'static str;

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

    /// Looks over the files that have changed, and names the marks of others that this affects.
    fn survey(&mut self, _changed: &[&SourceFile]) -> Vec<i64> {
        Vec::new()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult;
}

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("cannot read it")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
}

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
    let (mut importers, mut sink) = (importers(), Sink::new(store, options)?);
    let roots = if options.paths.is_empty() { usual_places(&importers) } else { options.paths.clone() };
    let files = walk::find(&roots, store, &mut sink.report.failed);
    let known = if options.force || options.reread { HashMap::new() } else { store.imported_files()? };
    let whole: Vec<PathBuf> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
    for place in usual_places(&importers).iter().filter_map(|place| place.canonicalize().ok()) {
        // This is how a refresh knows that all of this history has been chosen.
        if place.is_dir() && !known.contains_key(&place) && whole.iter().any(|root| place.starts_with(root)) {
            sink.remember(&place);
        }
    }

    let mut fingerprint = |file: &SourceFile| {
        let surroundings: String =
            importers.iter_mut().map(|importer| importer.surroundings(&file.path)).collect();
        stable_hash(&[file.stamp.as_bytes(), surroundings.as_bytes()])
    };
    let fingerprints: Vec<i64> = files.iter().map(&mut fingerprint).collect();
    let as_before = |at: usize| {
        known.get(&files[at].path).filter(|seen| {
            seen.fingerprint == fingerprints[at] && (seen.source.is_some() || !files[at].named)
        })
    };
    let changed: Vec<&SourceFile> =
        (0..files.len()).filter(|&at| as_before(at).is_none()).map(|at| &files[at]).collect();
    let affected: Vec<i64> = importers.iter_mut().flat_map(|importer| importer.survey(&changed)).collect();

    let mut state = Progress { done_bytes: 0, total_bytes: changed.iter().map(|file| file.bytes).sum() };
    sink.report.files_checked = files.len() as u64;
    for (at, file) in files.iter().enumerate() {
        if let Some(seen) =
            as_before(at).filter(|seen| seen.mark.is_none_or(|mark| !affected.contains(&mark)))
        {
            seen.source
                .iter()
                .for_each(|source| sink.report.count(source, |counts| counts.unchanged += seen.sessions));
            continue;
        }
        progress(state);
        sink.seen = ImportedFile { fingerprint: fingerprints[at], ..ImportedFile::default() };
        match import_file(&mut importers, file, &mut sink) {
            Ok(()) => sink.remember(&file.path),
            Err(SourceError::Store(error)) if sink.is_own_fault(&error) => return Err(error),
            Err(error) => sink
                .report
                .failed
                .push(FailedSource { path: file.path.clone(), error: human::causes(&error) }),
        }
        state.done_bytes += file.bytes;
    }
    sink.finish()
}

/// Imports again from the files that were imported before, and from the usual places that were imported whole.
///
/// A model may ask for this, so it never reaches into a history that nobody has chosen to import.
pub(crate) fn refresh(store: &Store) -> Result<ImportReport> {
    let known = store.imported_files()?;
    let mut paths: Vec<PathBuf> =
        usual_places(&importers()).iter().filter_map(|place| place.canonicalize().ok()).collect();
    paths.retain(|place| known.contains_key(place));
    let elsewhere: Vec<PathBuf> = known
        .into_iter()
        .filter_map(|(path, file)| file.source.filter(|source| source != "backup").and(Some(path)))
        .filter(|file| !paths.iter().any(|place| file.starts_with(place)) && file.is_file())
        .collect();
    paths.extend(elsewhere);
    if paths.is_empty() {
        return Ok(ImportReport::default());
    }
    import(store, &ImportOptions { paths, ..ImportOptions::default() }, |_| {})
}

fn usual_places(importers: &[Box<dyn Importer>]) -> Vec<PathBuf> {
    let home = dirs::home_dir().unwrap_or_default();
    importers
        .iter()
        .flat_map(|importer| importer.usual_places(&home))
        .filter(|place| place.exists())
        .collect()
}

/// The folder that an environment variable names.
fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

fn import_file(importers: &mut [Box<dyn Importer>], file: &SourceFile, sink: &mut Sink) -> SourceResult {
    let Some(owner) = identify(importers, file)? else { return Ok(()) };
    sink.seen.source = Some(importers[owner].name().to_owned());
    sink.report.bytes_read += file.bytes;
    importers[owner].import(&file.path, sink)
}

/// The importer for `file`. Having none is an error only for a file that was meant to be a transcript.
fn identify(importers: &[Box<dyn Importer>], file: &SourceFile) -> SourceResult<Option<usize>> {
    if let Some(owner) = importers.iter().position(|importer| importer.owns_file(file)) {
        return Ok(Some(owner));
    }
    if !file.named && !file.is_json_lines() {
        return Ok(None);
    }
    let (mut lines, mut records) = (Lines::open(&file.path)?, 0);
    while records < SNIFFED_RECORDS
        && let Some(record) = lines.next()?
    {
        if let Some(owner) = importers.iter().position(|importer| importer.owns_record(&record)) {
            return Ok(Some(owner));
        }
        records += 1;
    }
    match lines.skipped.first().filter(|first| records == 0 && !first.unfinished) {
        Some(first) if file.named || parts::last_uuid(&file.path).is_some() => Err(invalid(format!(
            "no line of it can be read as a record (line {}: {})",
            first.line, first.reason
        ))),
        _ if file.named && file.bytes > 0 => {
            Err(invalid("it is not a transcript of Rho, Claude Code, Codex, pi, OpenCode or raw"))
        }
        _ => Ok(None),
    }
}
