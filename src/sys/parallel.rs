//! Sharing work among the cores.

use std::thread;

use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

/// Maps `tasks` on as many threads as there are cores, and returns the results in the order of the tasks. `work` gets
/// a state from `start`, which it may keep using for further tasks.
///
/// The threads are our own, so that a host's global pool is neither started nor used. If there is only one task, or no
/// thread can be started, the calling thread does the work.
pub(crate) fn map<Task: Sync, State, Output: Send>(
    tasks: &[Task],
    start: impl Fn() -> State + Send + Sync,
    work: impl Fn(&mut State, &Task) -> Output + Send + Sync,
) -> Vec<Output> {
    // The threads are joined before this returns. If they lingered, the next ones would each get a new heap from glibc.
    let in_pool = |pool: &ThreadPool| pool.install(|| tasks.par_iter().map_init(&start, &work).collect());
    if tasks.len() > 1
        && let Ok(outputs) = ThreadPoolBuilder::new()
            .num_threads(cores().min(tasks.len()))
            .build_scoped(ThreadBuilder::run, in_pool)
    {
        return outputs;
    }
    let mut state = start();
    tasks.iter().map(|task| work(&mut state, task)).collect()
}

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
