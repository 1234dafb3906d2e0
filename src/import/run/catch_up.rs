//! Reading what the followed sources have gained, before a command answers.
//!
//! Looking at thousands of files would cost more than most commands do. So each time, only the lookouts are
//! looked at: the places, and the folders and files that changed last. Now and then, everything is.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::files::{self, Candidate, FileState, ImportMode};
use crate::import::budget::ReadBudget;
use crate::import::find::places;
use crate::import::find::walk::{Found, Walk};
use crate::import::formats::importers;
use crate::import::sink::Sink;
use crate::import::source::file::FileStamp;
use crate::import::{ImportOptions, ImportReport};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::store::{FollowedPath, Lookout, LookoutKind, SetAside, SourceNote, Store};

pub(crate) const FULL_LOOK_EVERY: Duration = Duration::from_secs(60);
/// Some file systems keep times only to within this.
const COARSE_TIME: Duration = Duration::from_secs(2);
/// How long a bounded budget waits for another process.
const PATIENCE: Duration = Duration::from_millis(200);

/// What to look at.
pub(crate) enum Sources {
    /// The lookouts, or everything if that is due.
    Routine,
    Everything,
    /// These files and folders, which are known to have changed.
    Paths(Vec<PathBuf>),
    /// The source of one session.
    Session(SessionId),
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
/// A bounded `budget` never waits for long. What it leaves undone, the next call goes on with.
pub(crate) fn catch_up(store: &Store, sweep: Sources, budget: ReadBudget) -> CaughtUp {
    look(store, sweep, budget).unwrap_or_else(|error| {
        let behind = match error.kind() {
            ErrorKind::Busy => Behind::Busy,
            _ => Behind::Failed(error),
        };
        CaughtUp { behind: Some(behind), ..CaughtUp::default() }
    })
}

fn look(store: &Store, sweep: Sources, budget: ReadBudget) -> Result<CaughtUp> {
    let Some(lookouts) = store.lookouts()? else { return Ok(CaughtUp::default()) };
    let (now, last) = (SystemTime::now(), store.last_full_look().unwrap_or(SystemTime::UNIX_EPOCH));
    let has_changed = |lookout: &&Lookout| FileStamp::at(&lookout.path).stamp != lookout.stamp;
    let changed = match sweep {
        Sources::Routine if now.duration_since(last).is_ok_and(|age| age < FULL_LOOK_EVERY) => {
            Some(lookouts.iter().filter(has_changed).map(|lookout| lookout.path.clone()).collect())
        }
        Sources::Routine | Sources::Everything => None,
        Sources::Paths(paths) => Some(paths),
        Sources::Session(id) => Some(store.files_behind(id)?),
    };
    if changed.as_ref().is_some_and(Vec::is_empty) {
        return Ok(CaughtUp::default());
    }
    let is_full = changed.is_none();
    let since =
        last.duration_since(SystemTime::UNIX_EPOCH + COARSE_TIME).unwrap_or_default().as_secs().cast_signed();
    let caught_up = Pass { store, places: store.places()?, lookouts, budget }.run(changed, since);
    // After a backlog, the lookouts cannot tell what is left.
    match caught_up.as_ref().map(|(_, is_complete)| *is_complete) {
        Ok(true) if is_full => store.set_last_full_look(now),
        Ok(false) => store.set_last_full_look(SystemTime::UNIX_EPOCH),
        _ => {}
    }
    caught_up.map(|(caught_up, _)| caught_up)
}

struct Pass<'a> {
    store: &'a Store,
    places: Vec<FollowedPath>,
    lookouts: Vec<Lookout>,
    budget: ReadBudget,
}

impl Pass<'_> {
    /// Reads what is new in the `changed` paths, or in all. Also says whether the lookouts now hold.
    fn run(self, changed: Option<Vec<PathBuf>>, since: i64) -> Result<(CaughtUp, bool)> {
        let (store, importers) = (self.store, &mut importers());
        let all_known = changed.is_none().then(|| store.imported_files()).transpose()?;
        let is_stirred =
            |place: &&FollowedPath| changed.as_ref().is_none_or(|changed| changed.contains(&place.path));
        let stirred = Vec::from_iter(self.places.iter().filter(is_stirred).cloned());
        let scattered = places::scattered(store, importers, &stirred)?;
        let (looked_at, since) = match (changed, &all_known) {
            (_, Some(known)) => (Vec::from_iter(places::roots(&self.places, known, importers)), i64::MIN),
            (changed, None) => (changed.unwrap_or_default(), since),
        };
        let (roots, absent): (Vec<PathBuf>, Vec<PathBuf>) =
            looked_at.into_iter().chain(scattered).partition(|path| path.exists());
        let mut found = Walk::new(importers, since).find(&roots, store);

        let names = store.remembered_as(found.files.iter().map(|file| file.path.as_path()))?;
        let kept = if all_known.is_some() { &[][..] } else { &self.lookouts };
        let known = all_known.map_or_else(|| store.imported_files_at(&names), Ok)?;
        for (file, name) in found.files.iter_mut().zip(&names) {
            file.named &= known.get(name).is_some_and(|known| known.source.is_some());
        }
        let candidates = Candidate::all(&found.files, &names, &known, importers);
        let lookouts = self.next_lookouts(kept, &absent, &found, &candidates);
        let mode = ImportMode::CatchUp(self.budget);
        let is_too_long = |candidate: &Candidate| {
            candidate.state == FileState::SetAside(SetAside::TooLong) && !candidate.is_due(mode)
        };
        let behind = candidates.iter().any(is_too_long).then_some(Behind::Backlog);
        let mut caught_up = CaughtUp { behind, ..CaughtUp::default() };
        files::count_unchanged(&candidates, &mut caught_up.report);

        if !candidates.iter().any(|candidate| candidate.is_due(mode)) {
            // Failing to save them costs only time.
            return Ok((caught_up, lookouts == self.lookouts || self.save(lookouts).is_ok()));
        }
        if store.is_read_only() {
            return Ok((CaughtUp { behind: Some(Behind::ReadOnly), ..caught_up }, false));
        }
        let patient = if self.budget.is_bounded() { store.with_wait_limit(PATIENCE) } else { store.clone() };
        let mut sink = Sink::new(&patient, &ImportOptions::default(), self.budget)?;
        files::read(&candidates, mode, importers, &mut sink, &mut |_| {})?;
        files::revive_runs(store, mode, importers, &mut sink)?;
        if !sink.report.is_behind {
            sink.remember(SourceNote::Lookouts(lookouts));
        }
        let report = sink.finish()?;
        let is_complete = !report.is_behind;
        let behind = (!is_complete).then_some(Behind::Backlog).or(caught_up.behind);
        Ok((CaughtUp { report, behind }, is_complete))
    }

    fn save(&self, lookouts: Vec<Lookout>) -> Result<()> {
        let mut sink =
            Sink::new(&self.store.with_wait_limit(Duration::ZERO), &ImportOptions::default(), self.budget)?;
        sink.remember(SourceNote::Lookouts(lookouts));
        sink.finish().map(drop)
    }

    /// Of those that are `kept` and what was found, the ones that changed last, by path.
    fn next_lookouts(
        &self,
        kept: &[Lookout],
        absent: &[PathBuf],
        found: &Found,
        files: &[Candidate],
    ) -> Vec<Lookout> {
        let lookout = |path: &PathBuf, FileStamp { stamp, modified_at }, is_folder| {
            let is_place = |path| self.places.iter().any(|place| Some(place.path.as_path()) == path);
            let kind = match is_folder {
                _ if is_place(Some(path)) => LookoutKind::FollowedPath,
                true if is_place(path.parent()) => LookoutKind::Project,
                true => LookoutKind::Folder,
                false => LookoutKind::File,
            };
            (path.clone().into_os_string(), Lookout { path: path.clone(), kind, stamp, modified_at })
        };
        let may_grow = |Candidate { file, known, .. }: &&Candidate| {
            file.is_json_lines() || file.named || known.is_none_or(|known| known.source.is_some())
        };
        let mut all: BTreeMap<_, _> =
            kept.iter().map(|kept| (kept.path.clone().into_os_string(), kept.clone())).collect();
        all.extend(absent.iter().map(|path| lookout(path, FileStamp::default(), false)));
        all.extend(found.folders.iter().map(|(path, look)| lookout(path, *look, true)));
        all.extend(
            files.iter().filter(may_grow).map(|found| lookout(&found.file.path, found.file.look, false)),
        );

        let mut all: Vec<Lookout> = all.into_values().collect();
        all.sort_by_key(|lookout| (lookout.kind, std::cmp::Reverse(lookout.modified_at)));
        let newest =
            all.chunk_by(|a, b| a.kind == b.kind).flat_map(|same| same.iter().take(room_for(same[0].kind)));
        let mut newest: Vec<Lookout> = newest.cloned().collect();
        newest.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        newest
    }
}

/// Each costs a system call in every command.
fn room_for(kind: LookoutKind) -> usize {
    match kind {
        LookoutKind::FollowedPath => usize::MAX,
        LookoutKind::Project => 128,
        LookoutKind::Folder => 32,
        LookoutKind::File => 96,
    }
}
