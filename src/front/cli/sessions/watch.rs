//! `raw sessions import --watch`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{Event, RecursiveMode, Watcher};

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::import::find::places;
use crate::import::{self, CaughtUp, ReadBudget, Sources};
use crate::sys::human;

/// An agent writes a turn in bursts. Each burst is read once.
const SETTLE: Duration = Duration::from_millis(250);
/// This makes up for events that were lost, and for places that cannot be watched.
const CHECK_ANYWAY_EVERY: Duration = Duration::from_secs(60);

/// Reads what the followed sources gain, as they gain it, until the process is ended.
pub(super) fn run(context: &Context, json: bool) -> Result<(), Problem> {
    let (sender, events) = mpsc::channel();
    let cannot_watch = |error| Problem::runtime(format!("cannot watch for changes: {error}"));
    let mut watcher = notify::recommended_watcher(sender).map_err(cannot_watch)?;
    let mut watched = BTreeSet::new();
    context.screen.status("Watching for more. Press Ctrl-C to stop.");
    loop {
        let roots: Vec<PathBuf> =
            places::followed(&context.store)?.into_iter().map(|place| place.path).collect();
        watched.retain(|folder: &PathBuf| folder.is_dir());
        for (folder, mode) in roots.iter().filter_map(|root| folder_to_watch(root)) {
            if watched.insert(folder.to_owned())
                && let Err(error) = watcher.watch(folder, mode)
            {
                context.screen.warn(format!("{} is looked at only once a minute: {error}", folder.display()));
            }
        }
        let until = Instant::now() + CHECK_ANYWAY_EVERY;
        take(context, json)?;
        while let Some(changed) = next_changes(&events, until) {
            if changed.iter().any(|path| roots.contains(path) && path.is_dir() && !watched.contains(path)) {
                break;
            }
            take(context, json)?;
        }
    }
}

/// A single file may be replaced, and a place may be yet to come, so the folder above is watched for those.
fn folder_to_watch(root: &Path) -> Option<(&Path, RecursiveMode)> {
    let above = || Some((root.parent().filter(|above| above.is_dir())?, RecursiveMode::NonRecursive));
    if root.is_dir() { Some((root, RecursiveMode::Recursive)) } else { above() }
}

fn next_changes(events: &Receiver<notify::Result<Event>>, until: Instant) -> Option<BTreeSet<PathBuf>> {
    // Reading a source is an event too, which must not start another read.
    let is_change = |event: &Event| !event.kind.is_access();
    let mut waiting =
        std::iter::from_fn(|| events.recv_timeout(until.checked_duration_since(Instant::now())?).ok())
            .flatten();
    let first = waiting.find(is_change)?;
    std::thread::sleep(SETTLE);
    let changes = std::iter::once(first).chain(events.try_iter().flatten().filter(is_change));
    Some(changes.flat_map(|event| event.paths).collect())
}

fn take(Context { store, screen, .. }: &Context, json: bool) -> Result<(), Problem> {
    let CaughtUp { report, behind } = import::catch_up(store, Sources::All, ReadBudget::ALL);
    behind.inspect(|cause| screen.warn(format!("the store is behind, as {}", human::causes(cause))));
    report
        .failed
        .iter()
        .for_each(|failed| screen.warn(format!("{}: {}", failed.path.display(), failed.error)));
    for (source, counts) in
        report.sources.iter().filter(|(_, counts)| !json && counts.imported + counts.updated > 0)
    {
        screen.status(format!("{source}: {} imported, {} updated", counts.imported, counts.updated));
    }
    if json && report.total.imported + report.total.updated > 0 { screen.json(&report) } else { Ok(()) }
}
