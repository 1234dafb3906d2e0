//! Two machines, a backup, a remote and another agent in a seeded order, against a model of what must survive.

use std::collections::{BTreeMap, BTreeSet};

use crate::campaign::size;
use crate::support::*;

const PERIOD_DAYS: i64 = 7;

/// The least that one place must have of a session.
#[derive(Clone, Debug, Default)]
struct Expected {
    words: BTreeSet<String>,
    is_pinned: bool,
    last_day: i64,
    /// This store has synced it. One that is rolled back to before that cannot know that the remote has it.
    was_synced: bool,
    /// It was synced, and the remote lacks a turn that is here.
    has_unsent_turn: bool,
    /// Its copies in the other agent that this store follows, as places in `World::handed`.
    copies: Vec<usize>,
}

type Place = BTreeMap<String, Expected>;

struct World {
    random: fastrand::Rng,
    has_period: bool,
    url: String,
    /// Only the first is backed up, handed from and rolled back.
    machines: [Sandbox; 2],
    stores: [Place; 2],
    snapshot: Option<Place>,
    backup: Place,
    remote: Place,
    handed: Vec<LiveTranscript>,
    words: u32,
}

/// Gives `to` what `from` has. Returns the sessions that gained a word.
fn merge(from: &Place, to: &mut Place) -> Vec<String> {
    let mut gained = Vec::new();
    for (id, theirs) in from {
        let ours = to.entry(id.clone()).or_default();
        if !theirs.words.is_subset(&ours.words) {
            gained.push(id.clone());
        }
        ours.words.extend(theirs.words.iter().cloned());
        ours.is_pinned |= theirs.is_pinned;
        ours.last_day = ours.last_day.max(theirs.last_day);
    }
    gained
}

impl World {
    fn day(&self) -> i64 {
        self.machines[0].day()
    }

    fn new_word(&mut self) -> String {
        self.words += 1;
        format!("word{}", self.words)
    }

    fn add_turn(&mut self, machine: usize, id: &str, word: String) -> &mut Expected {
        let day = self.day();
        let session = self.stores[machine].entry(id.to_owned()).or_default();
        session.words.insert(word);
        (session.last_day, session.has_unsent_turn) = (day, session.was_synced);
        session
    }

    /// From here on, the model no longer asks for what is allowed to expire.
    fn forget_what_may_expire(&mut self) {
        let (day, has_period) = (self.day(), self.has_period);
        for store in &mut self.stores {
            store.retain(|_, it| {
                !has_period || it.is_pinned || it.has_unsent_turn || day - it.last_day < PERIOD_DAYS
            });
        }
    }

    /// Returns what it did.
    fn step(&mut self) -> &'static str {
        let machine = usize::from(self.random.u8(..3) == 0);
        let chosen = self.random.choice(self.stores[machine].keys().cloned().collect::<Vec<_>>());
        let word = self.new_word();
        match (self.random.u8(..20), chosen) {
            (0..=1, Some(id)) => {
                self.machines[machine].echo(&["-R", &id], &word);
                self.add_turn(machine, &id, word);
                "turn"
            }
            (2, Some(id)) => {
                self.machines[machine].json(&["pin", &id]);
                self.stores[machine].get_mut(&id).unwrap().is_pinned = true;
                "pin"
            }
            (3, Some(id)) => {
                let fork = self.machines[machine].echo(&["-R", &id, "--fork"], &word);
                self.add_turn(machine, &fork, word).is_pinned = self.stores[machine][&id].is_pinned;
                "fork"
            }
            (4..=7, Some(id)) if machine == 0 => self.use_other_agent(&id, word),
            (8..=9, _) => {
                self.machines[0].json(&["backup", "../nas"]);
                merge(&self.stores[0], &mut self.backup);
                "backup"
            }
            (10, _) if !self.backup.is_empty() => self.restore(),
            (11..=12, _) => self.sync(machine),
            (13, _) => self.take_or_put_back_snapshot(),
            (14..=16, _) => {
                let day = self.day() + self.random.i64(1..=5);
                self.machines.iter().for_each(|machine| machine.go_to_day(day));
                // It sweeps, and does not catch up.
                self.machines[machine].json(&["prune"]);
                "wait"
            }
            _ => {
                let id = self.machines[machine].echo(&[], &word);
                self.add_turn(machine, &id, word);
                "start"
            }
        }
    }

    fn use_other_agent(&mut self, id: &str, word: String) -> &'static str {
        let Some(&copy) = self.stores[0][id].copies.last() else {
            self.stores[0].get_mut(id).unwrap().copies.push(self.handed.len());
            self.handed.push(LiveTranscript::handed(&self.machines[0], id));
            return "handoff";
        };
        self.handed[copy].turn(&self.machines[0], &word, "ok");
        self.add_turn(0, id, word).is_pinned = true;
        "turn in another agent"
    }

    fn restore(&mut self) -> &'static str {
        // The store may have more than the model asks for, and only what a restore really brings back is pinned.
        let before = words_in(&self.machines[0]);
        self.machines[0].import(&["../nas"]);
        merge(&self.backup, &mut self.stores[0]);
        for (id, restored) in &self.backup {
            let has_gained = before.get(id).is_none_or(|words| !restored.words.is_subset(words));
            self.stores[0].get_mut(id).unwrap().is_pinned |= has_gained;
        }
        "restore"
    }

    fn sync(&mut self, machine: usize) -> &'static str {
        self.machines[machine].sync(&self.url, &[]);
        merge(&self.stores[machine], &mut self.remote);
        merge(&self.remote, &mut self.stores[machine]);
        for session in self.stores[machine].values_mut() {
            (session.was_synced, session.has_unsent_turn) = (true, false);
        }
        "sync"
    }

    fn take_or_put_back_snapshot(&mut self) -> &'static str {
        let Some(snapshot) = self.snapshot.take() else {
            self.machines[0].listed();
            self.machines[0].script("cp -a ~/.local ~/snapshot").ok();
            self.snapshot = Some(self.stores[0].clone());
            return "snapshot";
        };
        self.machines[0].script("rm -r ~/.local && mv ~/snapshot ~/.local").ok();
        self.stores[0] = snapshot;
        "roll back"
    }
}

/// The words of each session.
fn words_in(sandbox: &Sandbox) -> BTreeMap<String, BTreeSet<String>> {
    let mut sessions = BTreeMap::<String, BTreeSet<String>>::new();
    let rows =
        sandbox.json(&["sql", "SELECT session, text FROM messages WHERE text LIKE 'word%'"])["rows"].take();
    for row in rows.as_array().unwrap() {
        let [session, word] = [0, 1].map(|column| row[column].as_str().unwrap().trim().to_owned());
        sessions.entry(session).or_default().insert(word);
    }
    sessions
}

#[track_caller]
fn assert_has(sandbox: &Sandbox, expected: &Place, story: &[&str]) {
    let found = words_in(sandbox);
    for (id, session) in expected {
        let words = found.get(id);
        assert!(
            words.is_some_and(|words| session.words.is_subset(words)),
            "{id}: {session:?} is {words:?} after {story:?}"
        );
    }
}

fn run(seed: u64, has_period: bool) -> Vec<&'static str> {
    let (postgres, backup) = (Postgres::start(), Sandbox::new());
    let mut world = World {
        random: fastrand::Rng::with_seed(seed),
        has_period,
        url: postgres.url("ann"),
        machines: [Sandbox::new(), Sandbox::new()],
        stores: Default::default(),
        snapshot: None,
        backup: Place::new(),
        remote: Place::new(),
        handed: Vec::new(),
        words: 0,
    };
    if has_period {
        world.machines.iter().for_each(Sandbox::expire_after_a_week);
    }
    // The second machine is never restored to, so nothing pins this one. It is left out of the model's choices.
    let idle = world.machines[1].raw_in("idle", &["--json", "--shell", "true"]).ok().json()["session"].take();
    world.machines[1].json(&["exclude", "../idle"]);
    backup
        .script(&format!("mkdir ~/.local && ln -s {}/nas ~/.local/state", world.machines[0].home.display()))
        .ok();

    let mut story = Vec::new();
    for _ in 0..size(80, 200) {
        let step = *story.push_mut(world.step());
        world.forget_what_may_expire();
        match step {
            "backup" => assert_has(&backup, &world.backup, &story),
            // Looking catches up, so it is not done after every step.
            "wait" | "sync" | "restore" | "roll back" => {
                (0..2)
                    .for_each(|machine| assert_has(&world.machines[machine], &world.stores[machine], &story));
            }
            _ => {}
        }
    }
    assert!(world.day() > PERIOD_DAYS);
    assert_eq!(world.machines[1].ids().iter().any(|id| *id == idle), !has_period);
    for sandbox in world.machines.iter().chain([&backup]) {
        sandbox.raw(&["sessions", "verify"]).ok();
    }
    story
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn what_is_pinned_restored_backed_up_or_in_use_survives_with_a_period_and_everything_does_without() {
    let mut steps = BTreeSet::new();
    for seed in 0..size(3, 24) as u64 {
        steps.extend(run(seed, seed % 3 != 2));
    }
    assert_eq!(steps.len(), 12, "some kind of step was never taken: {steps:?}");
}
