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

/// How long to wait after an event. An agent writes in bursts, and each burst should be read only once.
const SETTLE: Duration = Duration::from_millis(250);
/// How often to check without an event, since events can be lost and some folders cannot be watched.
const CHECK_ANYWAY_EVERY: Duration = Duration::from_secs(60);

/// Imports new history from the followed sources as it is written, until the process is ended.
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
        import_new(context, json)?;
        while let Some(changed) = next_changes(&events, until) {
            if changed.iter().any(|path| roots.contains(path) && path.is_dir() && !watched.contains(path)) {
                break;
            }
            import_new(context, json)?;
        }
    }
}

/// A file can be replaced and a folder may not exist yet, so in those cases the parent folder is watched.
fn folder_to_watch(root: &Path) -> Option<(&Path, RecursiveMode)> {
    if root.is_dir() {
        return Some((root, RecursiveMode::Recursive));
    }
    let parent = root.parent().filter(|parent| parent.is_dir())?;
    Some((parent, RecursiveMode::NonRecursive))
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

fn import_new(Context { store, screen, .. }: &Context, json: bool) -> Result<(), Problem> {
    let CaughtUp { report, behind } = import::catch_up(store, Sources::All, ReadBudget::UNLIMITED);
    if let Some(cause) = &behind {
        screen.warn(format!("the store is behind, as {}", human::causes(cause)));
    }
    for failed in &report.failed {
        screen.warn(format!("{}: {}", failed.path.display(), failed.error));
    }
    for (source, counts) in &report.sources {
        if !json && counts.imported + counts.updated > 0 {
            screen.status(format!("{source}: {} imported, {} updated", counts.imported, counts.updated));
        }
    }
    if json && report.total.imported + report.total.updated > 0 { screen.json(&report) } else { Ok(()) }
}
