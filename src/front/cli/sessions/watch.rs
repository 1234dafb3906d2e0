//! `raw sessions import --watch`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{Event, RecursiveMode, Watcher};

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::import::find::places;
use crate::import::{self, CaughtUp, FULL_LOOK_EVERY, ReadBudget, Sources};
use crate::sys::{human, paths};

/// An agent writes a turn in bursts. Each burst is read once.
const SETTLE: Duration = Duration::from_millis(250);

/// Reads what the followed sources gain, as they gain it, until the process is ended.
pub(super) fn run(context: &Context, json: bool) -> Result<(), Problem> {
    let (sender, events) = mpsc::channel();
    let cannot_watch = |error| Problem::runtime(format!("cannot watch for changes: {error}"));
    let mut watcher = notify::recommended_watcher(sender).map_err(cannot_watch)?;
    let mut watched = BTreeSet::new();
    context.screen.status("Watching for more. Press Ctrl-C to stop.");
    loop {
        // Looking at everything makes up for events that were lost, and for places that cannot be watched.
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
        take(Sources::Everything, context, json)?;
        let until = Instant::now() + FULL_LOOK_EVERY;
        while let Some(changed) = next_changes(&events, until) {
            let is_followed = |path: &PathBuf| {
                roots.contains(path)
                    || import::may_hold_history(path) && roots.iter().any(|root| paths::is_under(path, root))
            };
            let changed: Vec<PathBuf> = changed.into_iter().filter(is_followed).collect();
            if changed.iter().any(|path| roots.contains(path) && path.is_dir() && !watched.contains(path)) {
                break;
            }
            take(Sources::Paths(changed), context, json)?;
        }
    }
}

/// A single file may be replaced, and a place may be yet to come, so the folder above is watched for those.
fn folder_to_watch(root: &Path) -> Option<(&Path, RecursiveMode)> {
    let above = || Some((root.parent().filter(|above| above.is_dir())?, RecursiveMode::NonRecursive));
    if root.is_dir() { Some((root, RecursiveMode::Recursive)) } else { above() }
}

fn next_changes(events: &Receiver<notify::Result<Event>>, until: Instant) -> Option<BTreeSet<PathBuf>> {
    let first = events.recv_timeout(until.checked_duration_since(Instant::now())?).ok()?;
    std::thread::sleep(SETTLE);
    let changes =
        std::iter::once(first).chain(events.try_iter()).flatten().filter(|event| !event.kind.is_access());
    Some(changes.flat_map(|event| event.paths).map(import::owner_of_wal).collect())
}

fn take(sweep: Sources, Context { store, screen, .. }: &Context, json: bool) -> Result<(), Problem> {
    let CaughtUp { report, behind } = import::catch_up(store, sweep, ReadBudget::ALL);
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
