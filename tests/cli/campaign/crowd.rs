//! Many processes on one store.

use std::io::Read;
use std::time::{Duration, Instant};

use raw_sessions::Message;

use crate::support::*;

/// Writes, reads and deletes until `end`, and returns how many commands that took.
fn work(sandbox: &Sandbox, seed: u64, end: Instant) -> usize {
    let (mut random, mut commands) = (fastrand::Rng::with_seed(seed), 0);
    while Instant::now() < end {
        let lengths: Vec<u32> =
            (0..random.usize(1..4)).map(|_| [5, 3000, 9000, 9001][random.usize(..4)]).collect();
        let id =
            sandbox.raw(&["--json", "--shell", "true"]).ok().json()["session"].as_str().unwrap().to_owned();
        for length in &lengths {
            assert!(
                !sandbox.raw(&["-R", &id, "--shell", &format!("seq {length}")]).ok().err.contains("warning")
            );
        }
        let expected =
            lengths.iter().map(|length| (1..=*length).map(|n| format!("{n}\n")).collect::<String>());
        assert!(
            sandbox
                .items(&id)
                .iter()
                .skip(3)
                .step_by(2)
                .map(|item| item["text"].as_str().unwrap())
                .eq(expected)
        );
        sandbox.json([&["search", "3000"][..], &["prune"], &["stats"], &["list"]][random.usize(..4)]);
        commands += lengths.len() + 3;
        if random.u8(..4) > 0 {
            sandbox.json(&["delete", &id]);
            commands += 1;
        }
    }
    commands
}

#[test]
fn a_crowd_loses_nothing_and_the_wal_stays_small() {
    let (processes, seconds) = super::size((8, 2), (32, 60));
    let (sandbox, end) = (&Sandbox::new(), Instant::now() + Duration::from_secs(seconds));
    std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..processes).map(|seed| scope.spawn(move || work(sandbox, seed, end))).collect();
        let mut largest = 0;
        while !workers.iter().all(|worker| worker.is_finished()) {
            largest = largest
                .max(sandbox.state().join("sessions.sqlite-wal").metadata().map_or(0, |wal| wal.len()));
            std::thread::sleep(Duration::from_millis(2));
        }
        let commands: usize = workers.into_iter().map(|worker| worker.join().unwrap()).sum();
        println!("crowd: {commands} commands, and a WAL of at most {largest} bytes");
        assert!(largest < 64_000_000);
    });
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn a_stalled_pager_does_not_make_the_wal_grow() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut noise = || Message::assistant((0..30_000).map(|_| random.u8(0x80..0xc0)).collect::<Vec<u8>>());
    let id = sandbox.save((0..300).map(|_| noise()));
    let commands = [&["show", "last", "--full", "--limit", "300"][..], &["export", "last", "--output", "-"]];
    let mut pagers = commands.map(|command| sandbox.spawn(&[&["sessions"], command].concat()));
    pagers.iter_mut().for_each(|pager| pager.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap());

    let store = sandbox.store();
    let mut session = store.resume(id).unwrap();
    for _ in 0..super::size(150, 500) {
        session.begin_turn(noise()).unwrap().push_all((0..9).map(|_| noise())).unwrap();
    }
    assert!(store.stats().unwrap().wal_bytes < 10_000_000);
    pagers.into_iter().for_each(|pager| drop(Ran::from(pager).ok()));
}
