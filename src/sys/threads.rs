//! Doing things at once.

use std::{panic, thread};

/// Runs `aside` on another thread, while this one does `here`.
pub(crate) fn both<A: Send, H>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> H) -> (A, H) {
    thread::scope(|scope| {
        let (aside, here) = (scope.spawn(aside), here());
        (aside.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), here)
    })
}

/// Does each of `tasks` on whichever core is free, and returns the results in order. Each thread has its own `state`.
#[cfg(feature = "secrets")]
pub(crate) fn map<Task: Sync, State, Done: Send>(
    tasks: &[Task],
    state: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &Task) -> Done + Sync,
) -> Vec<Done> {
    use std::sync::atomic::{AtomicUsize, Ordering};

    let next = AtomicUsize::new(0);
    let take_turns = || {
        let (mut state, turns) = (state(), std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(turns.map_while(|at| Some((at, work(&mut state, tasks.get(at)?)))))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from).min(tasks.len());
    let mut done = thread::scope(|scope| {
        let (others, own) = (Vec::from_iter((1..cores).map(|_| scope.spawn(take_turns))), take_turns());
        let theirs = others
            .into_iter()
            .flat_map(|other| other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        Vec::from_iter(theirs.chain(own))
    });
    done.sort_by_key(|&(at, _)| at);
    done.into_iter().map(|(_, result)| result).collect()
}
