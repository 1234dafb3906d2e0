//! Three stores that work and sync in a seeded order, while connections are cut and processes killed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use raw_sessions::{Message, SessionId, Unfinished};

use super::text_of;
use crate::campaign::size;
use crate::support::*;

struct World {
    postgres: Postgres,
    link: Link,
    machines: [Sandbox; 3],
    random: fastrand::Rng,
    /// Each prompt, with its session.
    said: Vec<(SessionId, String)>,
    deleted: BTreeSet<SessionId>,
    redacted: Vec<String>,
    /// How long a sync takes that nothing disturbs.
    usual: Duration,
    faults: BTreeMap<&'static str, u32>,
}

impl World {
    fn step(&mut self, step: u32) {
        let (at, prompt) = (self.random.usize(..3), format!("prompt{step:04}x"));
        let (machine, random) = (&self.machines[at], &mut self.random);
        let store = machine.store();
        let mut query = raw_sessions::ListQuery::default();
        query.limit = usize::MAX;
        let session = random.choice(store.list(&query).unwrap().sessions).map(|session| session.id);
        match (random.u32(..20), session) {
            (0..2, _) | (2..12, None) => {
                self.said.push((machine.save([Message::user(prompt.as_str())]), prompt))
            }
            (2..7, Some(id)) => {
                let answer = format!("word{step:04}y {}", "x".repeat([0, 40_000][random.usize(..2)]));
                machine.say(id, &prompt, &answer);
                self.said.push((id, prompt));
            }
            (7, Some(id)) => store.rename(id, &format!("title {step}")).unwrap(),
            (8, Some(id)) => store.set_pinned(id, random.bool()).unwrap(),
            (9, Some(id)) => {
                let node = random.choice(store.tree(id).unwrap().nodes).unwrap().id;
                store.resume(id).unwrap().checkout(node).unwrap();
            }
            (10, Some(id)) => {
                store.delete(id, Unfinished::Delete).unwrap();
                self.deleted.insert(id);
            }
            (11, Some(_)) => {
                let (_, prompt) = random.choice(&self.said).unwrap();
                let secret = self.redacted.push_mut(prompt.replace("prompt", "word").replace('x', "y"));
                assert_eq!(store.redact(secret, |_, _| {}).unwrap().obstacles, [""; 0]);
            }
            _ => self.sync(at),
        }
    }

    fn sync(&mut self, at: usize) {
        let (url, flag) = (
            self.link.url("ann"),
            ["--push", "--pull", "--json", "--json", "--json"][self.random.usize(..5)],
        );
        let fault =
            ["none", "none", "another", "cut", "cut", "kill", "kill", "crash"][self.random.usize(..8)];
        self.link
            .counts
            .room
            .store(if fault == "cut" { self.random.i64(0..12_000) } else { i64::MAX }, Ordering::SeqCst);
        let start =
            |at: usize| self.machines[at % 3].spawn(&["sessions", "sync", &url, "--all", "--yes", flag]);
        let (mut child, other, began) =
            (start(at), (fault == "another").then(|| start(at + 1)), Instant::now());
        if matches!(fault, "kill" | "crash") {
            std::thread::sleep(self.usual.mul_f64(self.random.f64()));
            if fault == "kill" { child.kill().unwrap() } else { self.postgres.crash() }
        }
        for ran in [child].into_iter().chain(other).map(Ran::from) {
            match (ran.status, fault) {
                (0, "none") => self.usual = began.elapsed(),
                (0, _) => {}
                (-1, "kill") => *self.faults.entry(fault).or_default() += 1,
                (1, "cut" | "crash") if ran.err.contains("connect") => {
                    *self.faults.entry(fault).or_default() += 1
                }
                _ => panic!("{fault}: {}{}", ran.out, ran.err),
            }
        }
    }

    fn check(&self) {
        self.link.counts.room.store(i64::MAX, Ordering::SeqCst);
        let (url, fresh) = (self.link.url("ann"), Sandbox::new());
        let is_quiet = |machine: &Sandbox| {
            super::counts(
                &machine.sync(&url, &[]),
                ["pushed", "pulled", "held_back", "deleted_here", "deleted_there"],
            ) == [0; 5]
        };
        assert!((0..5).any(|_| self.machines.each_ref().map(is_quiet) == [true; 3]));
        fresh.synced(&url);
        let state = fresh.shared_state();
        self.machines.iter().for_each(|machine| assert_eq!(machine.shared_state(), state));

        let (store, remote) = (fresh.store(), text_of(&self.postgres));
        for (id, prompt) in &self.said {
            let nodes = store.tree(*id).map(|tree| tree.nodes).unwrap_or_default();
            let count = nodes.iter().filter(|node| node.preview == *prompt).count();
            assert!(count == 1 || count == 0 && self.deleted.contains(id), "{prompt} is there {count} times");
        }
        assert!(
            self.redacted
                .iter()
                .all(|secret| !remote.contains(secret) && !format!("{state:?}").contains(secret))
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn three_stores_converge_whatever_is_cut_or_killed() {
    let mut faults = BTreeMap::new();
    for seed in 0..size(2, 20) {
        println!("seed {seed}");
        let postgres = Postgres::start();
        let (link, machines, random) =
            (Link::to(&postgres), [(); 3].map(|()| Sandbox::new()), fastrand::Rng::with_seed(seed));
        let (said, deleted, redacted) = Default::default();
        let mut world = World {
            postgres,
            link,
            machines,
            random,
            said,
            deleted,
            redacted,
            usual: Duration::from_millis(200),
            faults,
        };
        (0..200).for_each(|step| world.step(step));
        world.check();
        faults = world.faults;
    }
    println!("syncs that a fault ended: {faults:?}");
    assert!(faults.contains_key("cut") && faults.contains_key("kill"));
}
