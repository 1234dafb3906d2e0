//! An import that the user has asked for.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::files::{self, Candidate, ImportMode};
use super::reread;
use crate::import::budget::ReadBudget;
use crate::import::draft::start::Selection;
use crate::import::find::places;
use crate::import::find::walk::{Found, Walk};
use crate::import::formats::importer::Importers;
use crate::import::sink::Sink;
use crate::import::{FailedSource, ImportOptions, ImportReport, Progress};
use crate::model::error::{Error, Result};
use crate::model::id::IdPrefix;
use crate::store::{SourceNote, Store};
use crate::sys::paths;

pub(crate) fn run(
    store: &Store,
    options: &ImportOptions,
    importers: Importers,
    progress: &mut dyn FnMut(Progress),
) -> Result<ImportReport> {
    let mut sink = Sink::new(store, options, ReadBudget::UNLIMITED)?;
    let usual = if options.paths.is_empty() { places::usual(importers) } else { places::present(importers) };
    let mut roots = match &options.paths[..] {
        [] => usual.iter().map(|place| place.path.clone()).filter(|path| path.exists()).collect(),
        paths => existing(paths, &mut sink.report.failed),
    };
    let asked_for =
        if options.paths.is_empty() { usual.clone() } else { places::within(&roots, usual.clone(), false) };
    let rereads = options.force || options.reread || options.session.is_some();
    let (known, mode) = if rereads {
        (HashMap::new(), ImportMode::Reread)
    } else {
        (store.imported_files()?, ImportMode::Import)
    };

    // Imports everything under `roots`. Returns how many files were not candidates, or `None` if the session
    // that the user asked for is not there.
    let mut import_roots = |roots: &[PathBuf],
                            sink: &mut Sink,
                            importers: Importers|
     -> Result<Option<usize>> {
        let Found { files, links, failed, others, .. } = Walk::new(importers).find(roots, store);
        sink.report.failed.extend(failed);
        sink.report.skipped_links.extend(links);
        let names = store.remembered_as(files.iter().map(|file| file.path.as_path()))?;
        let candidates = Candidate::all(&files, &names, &known, importers, store);
        if let Some(prefix) = &options.session
            && !select(prefix, &candidates, importers, sink)?
        {
            let error = format!("it holds no session whose id starts with {prefix}");
            sink.report.failed.push(FailedSource { path: roots.first().cloned().unwrap_or_default(), error });
            return Ok(None);
        }
        files::read(&candidates, mode, importers, sink, progress)?;
        files::revive_runs(store, mode, importers, sink)?;
        Ok(Some(others))
    };
    roots.extend(places::scattered_files(store, importers, &asked_for)?);
    let Some(others) = import_roots(&roots, &mut sink, importers)? else {
        return sink.finish();
    };
    // The new sessions may have workspaces that the store did not know, in which agents keep more history.
    if !asked_for.is_empty() && options.session.is_none() && sink.report.total.imported > 0 {
        sink.flush()?;
        let mut more = places::scattered_files(store, importers, &asked_for)?;
        more.retain(|path| !roots.contains(path));
        import_roots(&more, &mut sink, importers)?;
    }

    if !options.dry_run && options.session.is_none() {
        let is_forced = rereads && options.paths.is_empty();
        reread::run(store, is_forced, importers, &mut sink)?;
    }

    let has_transcripts = sink.report.sources.keys().any(|source| places::is_followed(importers, source));
    let chosen = match &options.paths[..] {
        _ if options.session.is_some() => Vec::new(),
        [] => usual,
        _ => places::within(&roots, usual, has_transcripts && others <= places::MAX_OTHER_FILES),
    };
    let new_places = places::not_yet_followed(chosen, &store.places()?);
    for place in new_places {
        sink.remember(SourceNote::FollowedPath(place));
    }
    sink.finish()
}

/// The canonical form of each path that exists. The others are added to `failed`.
fn existing(paths: &[PathBuf], failed: &mut Vec<FailedSource>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in paths {
        match paths::canonical(path) {
            Ok(canonical) => found.push(canonical),
            Err(error) => {
                failed.push(FailedSource { path: path.clone(), error: format!("cannot find it: {error}") })
            }
        }
    }
    found
}

/// Restricts `sink` to the session that `prefix` names, and its runs. Returns false if there is no such
/// session.
///
/// To find the session, this reads all candidates once without writing anything.
fn select(
    prefix: &IdPrefix,
    candidates: &[Candidate],
    importers: Importers,
    sink: &mut Sink,
) -> Result<bool> {
    let report_before = sink.report.clone();
    sink.selection = Selection::Finding(prefix.clone(), Vec::new());
    files::read(candidates, ImportMode::Reread, importers, sink, &mut |_| {})?;
    let Selection::Finding(prefix, matches) = std::mem::replace(&mut sink.selection, Selection::All) else {
        unreachable!("it was set just above")
    };
    match matches[..] {
        [] => return Ok(false),
        [(id, _)] => {
            sink.selection = Selection::Family(HashSet::from([id]));
            sink.report = report_before;
        }
        _ => return Err(Error::Ambiguous { prefix, matches }),
    }
    Ok(true)
}
