//! Reading what the followed sources have gained, before a command answers.
//!
//! Every followed file and folder is compared with the store's watch list, which costs one `stat` each. Only those
//! that differ are looked into.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::files::{self, Candidate, FileState, ImportMode};
use super::reread;
use super::watch::{self, Extent, NewStamps};
use crate::import::budget::ReadBudget;
use crate::import::find::places;
use crate::import::find::walk::Walk;
use crate::import::formats::importer::Importers;
use crate::import::formats::importers;
use crate::import::sink::Sink;
use crate::import::{ImportOptions, ImportReport};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{FollowedPath, SetAside, Store, WatchList};

/// How long a command with a bounded budget waits for another process.
const WAIT_LIMIT: Duration = Duration::from_millis(200);

/// Which sources to catch up with.
#[derive(Clone, Copy)]
pub(crate) enum Sources {
    All,
    OfSession(SessionId),
}

/// What kept a catch-up from being complete.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Behind {
    #[error("there is more than one command reads")]
    Backlog,
    #[error("the store is busy")]
    Busy,
    #[error("the store is read-only")]
    ReadOnly,
    #[error("reading them failed")]
    Failed(#[source] Error),
}

#[derive(Default)]
pub(crate) struct CaughtUp {
    pub(crate) report: ImportReport,
    pub(crate) behind: Option<Behind>,
}

/// Reads what is new in the places and files that were imported before, and nothing else.
///
/// With a bounded `budget` it never waits for long. The next call goes on with whatever it leaves undone.
pub(crate) fn catch_up(store: &Store, sources: Sources, budget: ReadBudget) -> CaughtUp {
    try_catch_up(store, sources, budget).unwrap_or_else(|error| {
        let behind = match error.kind() {
            ErrorKind::Busy => Behind::Busy,
            _ => Behind::Failed(error),
        };
        CaughtUp { behind: Some(behind), ..CaughtUp::default() }
    })
}

pub(crate) fn try_catch_up(store: &Store, sources: Sources, budget: ReadBudget) -> Result<CaughtUp> {
    let Some(list) = store.watch_list()? else { return Ok(CaughtUp::default()) };
    let importers = &mut importers();
    let mut scan = Scan { store, places: store.places()?, list, budget };
    if let Sources::OfSession(id) = sources {
        return scan.run(Extent::Paths(store.files_behind(id)?), importers);
    }

    let here = Vec::from_iter(Workspace::at(".").ok());
    let extent = if scan.misses_files_in(&here, importers) {
        Extent::Everything
    } else {
        watch::changes(&scan.list, version_of(importers, store))
    };
    let mut caught_up = scan.run(extent, importers)?;

    // A new session may be the first of its project, where Aider may have a file too.
    if caught_up.report.total.imported > 0
        && caught_up.behind.is_none()
        && let Some(list) = store.watch_list()?
    {
        scan.list = list;
        if scan.misses_files_in(&places::projects(store)?, importers) {
            caught_up.behind = scan.run(Extent::Everything, importers)?.behind;
        }
    }
    Ok(caught_up)
}

/// Every file is checked again when any importer is new or better, and when originals are turned on.
fn version_of(importers: Importers, store: &Store) -> i64 {
    2 * i64::from(files::version_for(importers, None)) + i64::from(store.keeps_originals())
}

struct Scan<'a> {
    store: &'a Store,
    places: Vec<FollowedPath>,
    list: WatchList,
    budget: ReadBudget,
}

impl Scan<'_> {
    /// Whether an agent keeps a file in one of these projects that is not on the watch list.
    fn misses_files_in(&self, projects: &[Workspace], importers: Importers) -> bool {
        let paths = places::project_files(importers, &self.places, projects);
        paths.iter().any(|path| self.list.get(path).is_none() && path.is_file())
    }

    /// Reads what is new within `extent`, and brings that part of the watch list up to date.
    fn run(&self, extent: Extent, importers: Importers) -> Result<CaughtUp> {
        let store = self.store;
        let mut stamps = NewStamps::default();
        let roots = match &extent {
            Extent::Paths(paths) if paths.is_empty() => return Ok(CaughtUp::default()),
            Extent::Paths(paths) => BTreeSet::from_iter(paths.iter().cloned()),
            Extent::Everything => self.all_roots(importers, &mut stamps)?,
        };
        let (present, absent): (Vec<PathBuf>, Vec<PathBuf>) =
            roots.into_iter().partition(|root| root.exists());
        let mut found = Walk::new(importers).find(&present, store);
        // Each stamp is taken before its file is read, so that whatever is written meanwhile counts as new.
        stamps.add_found(&found, importers);
        stamps.add_absent(absent);

        let names = store.remembered_as(found.files.iter().map(|file| file.path.as_path()))?;
        let known = store.imported_files_at(&names)?;
        for (file, name) in found.files.iter_mut().zip(&names) {
            file.named &= known.get(name).is_some_and(|known| known.source.is_some());
        }
        let candidates = Candidate::all(&found.files, &names, &known, importers, store);
        let mut caught_up = self.read(&candidates, importers, extent == Extent::Everything)?;
        caught_up.report.failed.append(&mut found.failed);

        for path in self.unfinished(&candidates, &names, importers)? {
            stamps.check_again(path);
        }
        let mut update = stamps.difference(&self.list, &extent, &self.places, store)?;
        if extent == Extent::Everything && !reread::is_due(store, importers)? {
            update.version = Some(version_of(importers, store));
        }
        // If this fails, the next command only has to look at the same paths again.
        let _ = store.update_watch_list(&self.list, &update);
        Ok(caught_up)
    }

    /// The followed places, the transcripts that are followed alone, and the files that agents keep in projects.
    fn all_roots(&self, importers: Importers, stamps: &mut NewStamps) -> Result<BTreeSet<PathBuf>> {
        let mut roots = places::roots(&self.places, &self.store.imported_files()?, importers);
        for path in places::project_files(importers, &self.places, &places::projects(self.store)?) {
            if path.is_file() {
                roots.insert(path);
            } else {
                stamps.add_side_file(path);
            }
        }
        Ok(roots)
    }

    /// Reads the candidates that are due, and with `rereads` the originals that an older importer has read.
    fn read(&self, candidates: &[Candidate], importers: Importers, rereads: bool) -> Result<CaughtUp> {
        let mode = ImportMode::CatchUp(self.budget);
        let is_too_long = |candidate: &Candidate| {
            candidate.state == FileState::SetAside(SetAside::TooLong) && !candidate.is_due(mode)
        };
        let mut caught_up = CaughtUp::default();
        let rereads = rereads && reread::is_due(self.store, importers)?;
        if !rereads && !candidates.iter().any(|candidate| candidate.is_due(mode)) {
            files::count_unchanged(candidates, &mut caught_up.report);
        } else if self.store.is_read_only() {
            caught_up.behind = Some(Behind::ReadOnly);
        } else {
            let store = if self.budget.is_bounded() {
                self.store.with_wait_limit(WAIT_LIMIT)
            } else {
                self.store.clone()
            };
            let mut sink = Sink::new(&store, &ImportOptions::default(), self.budget)?;
            files::read(candidates, mode, importers, &mut sink, &mut |_| {})?;
            files::revive_runs(self.store, mode, importers, &mut sink)?;
            if rereads {
                reread::run(&store, false, importers, &mut sink)?;
            }
            caught_up.report = sink.finish()?;
        }
        if caught_up.report.is_behind || candidates.iter().any(is_too_long) {
            caught_up.behind.get_or_insert(Behind::Backlog);
        }
        Ok(caught_up)
    }

    /// The files that still have something unread, going by what the store now remembers under their `names`.
    fn unfinished(
        &self,
        candidates: &[Candidate],
        names: &[PathBuf],
        importers: Importers,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let (candidates, names): (Vec<_>, Vec<_>) = candidates
            .iter()
            .zip(names.iter().cloned())
            .filter(|(candidate, _)| candidate.state != FileState::Current)
            .unzip();
        let known = self.store.imported_files_at(&names)?;
        for (candidate, name) in candidates.into_iter().zip(&names) {
            let state = candidate.state_given(known.get(name), importers);
            let is_finished = match state {
                FileState::Current | FileState::SetAside(SetAside::Unimportable | SetAside::NotRequested) => {
                    true
                }
                // Its stamp changes with its permissions, but until then every command must say that it is behind.
                FileState::Unreadable => candidate.permission_failure().is_none(),
                FileState::Grown | FileState::Changed | FileState::SetAside(SetAside::TooLong) => false,
            };
            if !is_finished {
                paths.push(candidate.file.path.clone());
            }
        }
        Ok(paths)
    }
}
