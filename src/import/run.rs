//! One import: finding the files, telling which have changed, and handing each to its importer.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::lines::Lines;
use super::sink::{Selection, Sink};
use super::walk::{self, SourceFile};
use super::{
    FailedSource, ImportOptions, ImportReport, Importer, Progress, SourceError, SourceResult, invalid, parts,
    usual_places,
};
use crate::model::error::{Error, Result};
use crate::model::id::stable_hash;
use crate::model::identity::Uid;
use crate::store::{ImportedFile, Store};
use crate::sys::human;

/// How many records of a file are looked at to tell its format.
const SNIFFED_RECORDS: usize = 50;

type Importers<'a, 'b> = &'a mut [Box<dyn Importer + 'b>];

pub(super) fn run(
    store: &Store,
    options: &ImportOptions,
    importers: Importers,
    progress: &mut dyn FnMut(Progress),
) -> Result<ImportReport> {
    let mut sink = Sink::new(store, options)?;
    let places = usual_places(importers);
    let roots = if options.paths.is_empty() { &places } else { &options.paths };
    let is_candidate = |path: &_| importers.iter().any(|importer| importer.may_own(path));
    let files = walk::find(roots, is_candidate, store, &mut sink.report.failed);
    let rereads = options.force || options.reread || options.session.is_some();
    let known = if rereads { HashMap::new() } else { store.imported_files()? };

    if let Some(prefix) = &options.session {
        let before = sink.report.clone();
        sink.selection = Selection::Finding(prefix.clone(), Vec::new());
        read_changed(&files, &known, importers, &mut sink, &mut |_| {})?;
        let Selection::Finding(prefix, matches) = std::mem::replace(&mut sink.selection, Selection::All)
        else {
            unreachable!("it was set just above")
        };
        sink.selection = match matches[..] {
            [(id, _)] => Selection::Family(HashSet::from([id])),
            [] => {
                let error = format!("it holds no session whose id starts with {prefix}");
                sink.report
                    .failed
                    .push(FailedSource { path: roots.first().cloned().unwrap_or_default(), error });
                return sink.finish();
            }
            _ => return Err(Error::Ambiguous { prefix, matches }),
        };
        sink.report = before;
    }

    let whole: Vec<PathBuf> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
    for place in places.iter().filter_map(|place| place.canonicalize().ok()) {
        // This is how a refresh knows that all of this history has been chosen.
        if place.is_dir() && !known.contains_key(&place) && whole.iter().any(|root| place.starts_with(root)) {
            sink.begin_file(&place, ImportedFile::default());
            sink.end_file();
        }
    }
    read_changed(&files, &known, importers, &mut sink, progress)?;
    sink.finish()
}

fn read_changed(
    files: &[SourceFile],
    known: &HashMap<PathBuf, ImportedFile>,
    importers: Importers,
    sink: &mut Sink,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    // Each file's fingerprint, and what the store remembers of it if that still holds.
    let look = |file: &SourceFile| {
        let surroundings: String =
            importers.iter_mut().map(|importer| importer.surroundings(&file.path)).collect();
        let fingerprint = stable_hash(&[file.stamp.as_bytes(), surroundings.as_bytes()]);
        let holds = |seen: &&ImportedFile| {
            let is_read_as_well = seen.importer_version >= version_for(importers, seen.source.as_deref());
            seen.fingerprint == fingerprint && is_read_as_well && (seen.source.is_some() || !file.named)
        };
        (fingerprint, known.get(&sink.remembered_as(&file.path)).filter(holds))
    };
    let looks: Vec<(i64, Option<&ImportedFile>)> = files.iter().map(look).collect();
    let changed: Vec<&SourceFile> =
        files.iter().zip(&looks).filter(|(_, look)| look.1.is_none()).map(|(file, _)| file).collect();
    let affected: Vec<Uid> = importers.iter_mut().flat_map(|importer| importer.survey(&changed)).collect();

    let mut state = Progress { done_bytes: 0, total_bytes: changed.iter().map(|file| file.bytes).sum() };
    sink.report.files_checked = files.len() as u64;
    for (file, (fingerprint, as_before)) in files.iter().zip(looks) {
        if let Some(seen) = as_before.filter(|seen| seen.mark.is_none_or(|mark| !affected.contains(&mark))) {
            seen.source
                .iter()
                .for_each(|source| sink.report.count(source, |counts| counts.unchanged += seen.sessions));
            continue;
        }
        progress(state);
        sink.begin_file(&file.path, ImportedFile { fingerprint, ..ImportedFile::default() });
        match import_file(importers, file, sink) {
            Ok(()) => sink.seen.importer_version = version_for(importers, sink.seen.source.as_deref()),
            Err(SourceError::Store(error)) if sink.is_own_fault(&error) => return Err(error),
            Err(error) => sink.fail(human::causes(&error)),
        }
        sink.end_file();
        state.done_bytes += file.bytes;
    }
    Ok(())
}

/// The version of the importer of that name. A file that none knew is tried again when any is better, or new.
fn version_for(importers: &[Box<dyn Importer + '_>], source: Option<&str>) -> u32 {
    let concerned = importers.iter().filter(|importer| source.is_none_or(|source| importer.name() == source));
    concerned.map(|importer| importer.version()).sum()
}

fn import_file(importers: Importers, file: &SourceFile, sink: &mut Sink) -> SourceResult {
    let Some(owner) = identify(importers, file)? else { return Ok(()) };
    sink.seen.source = Some(importers[owner].name().to_owned());
    sink.report.bytes_read += file.bytes;
    importers[owner].import(&file.path, sink)
}

/// The importer for `file`. Having none is an error only for a file that was meant to be a transcript.
fn identify(importers: &[Box<dyn Importer + '_>], file: &SourceFile) -> SourceResult<Option<usize>> {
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
