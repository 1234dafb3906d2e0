//! A transcript with each delegated run in its place, after the call that started it.

use std::io;

use super::{Part, into_io_error};
use crate::model::id::SessionId;
use crate::store::{Item, Session, Store};

pub(super) enum Step<'a> {
    Item(&'a Item),
    RunBegins(&'a Session),
    RunEnds,
}

/// Passes each item and run to `write`, in order. A run whose call is unknown comes last, and is left out if
/// only some turns are wanted.
pub(super) fn walk(
    store: &Store,
    id: SessionId,
    part: &Part,
    write: &mut dyn FnMut(Step) -> io::Result<()>,
) -> io::Result<()> {
    walk_under(store, &[id], part, write)
}

/// Walks the last session of `lineage`. The others are its ancestors, which guard against a cycle in a
/// damaged store.
fn walk_under(
    store: &Store,
    lineage: &[SessionId],
    part: &Part,
    write: &mut dyn FnMut(Step) -> io::Result<()>,
) -> io::Result<()> {
    let id = lineage[lineage.len() - 1];
    let whole_run = Part { turns: None, ..part.clone() };
    let mut runs = store.delegations(id).map_err(into_io_error)?;
    runs.retain(|delegation| !lineage.contains(&delegation.run.id));
    let runs_of = |call, write: &mut dyn FnMut(Step) -> io::Result<()>| {
        runs.iter().filter(|delegation| delegation.call == call).try_for_each(|delegation| {
            write(Step::RunBegins(&delegation.run))?;
            walk_under(store, &[lineage, &[delegation.run.id]].concat(), &whole_run, write)?;
            write(Step::RunEnds)
        })
    };
    for item in part.items(store, id).map_err(into_io_error)? {
        let item = item.map_err(into_io_error)?;
        write(Step::Item(&item))?;
        runs_of(Some(item.anchor), write)?;
    }
    if part.turns.is_none() { runs_of(None, write) } else { Ok(()) }
}
