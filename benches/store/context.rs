//! Claiming a session and loading its context, with a compaction every 40 turns.

use raw_sessions::Message;

use crate::measure::{Home, add_turn, median, millis, report, text};

pub(crate) fn run() {
    let sessions = [200, 20_000].map(|turns| {
        let home = Home::new();
        let (store, random) = (home.store(), &mut fastrand::Rng::with_seed(1));
        let mut session = store.create(home.workspace()).unwrap();
        for turn in 0..turns {
            if turn % 40 == 20 {
                // The same seed makes the last 20 turns of both sessions the same.
                random.seed(1);
                session.compact("summary", vec![Message::user(text(random, 6000))]).unwrap();
            }
            add_turn(&mut session, random, 4, 1100);
        }
        (store, session.id(), home)
    });
    let load = |which: usize| {
        millis(|| drop(sessions[which].0.resume(sessions[which].1).unwrap().context().unwrap()))
    };
    let (short, long) = (0..501).map(|_| (load(0), load(1))).unzip();
    report("resume and load the context, 200 turns", median(short), "ms");
    report("resume and load the context, 20,000 turns", median(long), "ms");
}
