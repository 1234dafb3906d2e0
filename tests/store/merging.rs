//! A source changes in every way while stores import it, go on by themselves and merge, against a simple model.

use std::collections::BTreeSet;
use std::path::Path;

use raw_sessions::import::{self, Counts, ImportOptions};
use raw_sessions::*;
use serde_json::json;

use crate::support::Fixture;

const ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";

/// A record of the source. Its text is `word`, which is never used twice.
#[derive(Clone, Debug)]
struct Record {
    id: u32,
    word: String,
    millis: i64,
    is_broken: bool,
}

struct Source {
    records: Vec<Record>,
    title: Option<String>,
    made: u32,
    /// How far apart the times of appended records are. Some formats give many the same.
    pace: i64,
}

/// A store, and the words that it must hold, each once.
struct Replica {
    store: Fixture,
    words: BTreeSet<String>,
    follows_source: bool,
    earlier: Option<BackedUp>,
}

/// All that must not depend on the order of merges.
#[derive(Debug, PartialEq)]
struct Shape {
    /// Each node as the words from the root to its end, how many are its own, and its outcome.
    nodes: BTreeSet<(Vec<String>, u32, String)>,
    active: Vec<String>,
    title: String,
}

impl Source {
    fn record(&mut self, random: &mut fastrand::Rng, millis: i64) -> Record {
        self.made += 1;
        let word = format!("{}{}", if random.u8(..3) == 0 { 'q' } else { 'a' }, self.made);
        Record { id: self.made, word, millis, is_broken: false }
    }

    fn grow(&mut self, random: &mut fastrand::Rng) {
        for _ in 0..random.usize(1..4) {
            let record = self.record(random, i64::from(self.made) * self.pace);
            self.records.push(record);
        }
    }

    fn mutate(&mut self, random: &mut fastrand::Rng) {
        let at = random.usize(..self.records.len());
        let millis = self.records[at].millis - self.pace / 1000 * random.i64(1..500);
        let other = self.record(random, millis);
        match random.u8(..8) {
            0 => self.records.insert(at, other),
            1 => self.records[at].word = other.word,
            2 => self.records[at].is_broken = true,
            3 => self.records.iter_mut().for_each(|record| record.is_broken = false),
            4 => self.records.truncate(at),
            5 => self.title = Some(other.word),
            _ => {}
        }
        self.grow(random);
    }

    fn words(&self) -> Vec<String> {
        self.records.iter().filter(|record| !record.is_broken).map(|record| record.word.clone()).collect()
    }

    fn write(&self, path: &Path) {
        let line = |record: &Record| {
            let role = if record.word.starts_with('q') { "user" } else { "assistant" };
            let time = Timestamp::from_millisecond(1_790_000_000_000 + record.millis).unwrap();
            let line = json!({
                "type": role, "uuid": format!("u{}", record.id), "sessionId": ID, "cwd": "/w", "timestamp": time,
                "message": { "role": role, "content": record.word },
            });
            line.to_string()[usize::from(record.is_broken)..].to_owned() + "\n"
        };
        let title =
            self.title.iter().map(|title| format!("{}\n", json!({ "type": "ai-title", "aiTitle": title })));
        // The end of the file is half written.
        std::fs::write(
            path,
            self.records.iter().map(line).chain(title).collect::<String>() + r#"{"type": "user", "uu"#,
        )
        .unwrap();
    }
}

fn id() -> SessionId {
    ID.parse().unwrap()
}

fn import(store: &Store, path: &Path) -> Counts {
    let mut options = ImportOptions::default();
    (options.paths, options.reread) = (vec![path.to_owned()], true);
    let report = import::import(store, &options, |_| {}).unwrap();
    assert!(report.failed.is_empty(), "{:?}", report.failed);
    report.total
}

fn shape(store: &Store) -> Shape {
    let words = |node| -> Vec<String> {
        store
            .items(id(), node)
            .unwrap()
            .map(|item| store.text(&item.unwrap().message.content).unwrap())
            .collect()
    };
    let node = |node: &Node| (words(Some(node.id)), node.items, format!("{:?}", node.outcome));
    Shape {
        nodes: store.tree(id()).unwrap().nodes.iter().map(node).collect(),
        active: words(None),
        title: store.session(id()).unwrap().title,
    }
}

impl Shape {
    fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = self
            .nodes
            .iter()
            .flat_map(|(path, own, _)| path[path.len() - *own as usize..].to_vec())
            .collect();
        words.sort();
        words
    }
}

impl Replica {
    fn read(&mut self, source: &Source, path: &Path) {
        import(&self.store, path);
        self.words.extend(source.words());
        let (shape, clean) = (shape(&self.store), Store::in_memory().unwrap());
        assert!(shape.nodes.iter().any(|(path, ..)| path.starts_with(&source.words())));
        if self.follows_source {
            assert_eq!(shape.active, source.words());
        }
        if self.words.len() == source.words().len() && self.follows_source {
            import(&clean, path);
            assert_eq!(shape, self::shape(&clean));
        }
    }

    fn go_on(&mut self, random: &mut fastrand::Rng, word: String) {
        let mut session = self.store.resume(id()).unwrap();
        self.follows_source = false;
        match random.u8(..4) {
            0 => session.checkout(random.choice(self.store.tree(id()).unwrap().nodes).unwrap().id).unwrap(),
            1 => session.set_title(&word).unwrap(),
            ending => {
                let turn = session.begin_turn(Message::user(word.as_str())).unwrap();
                (ending == 2).then(|| turn.finish(Outcome::Cancelled).unwrap());
                self.words.insert(word);
            }
        }
    }

    /// Its own past, merged into it, changes nothing.
    fn look_back(&mut self) {
        let (before, parent) = (shape(&self.store), tempfile::tempdir_in(&self.store.root).unwrap().keep());
        if let Some(earlier) = self.earlier.replace(self.store.backup(parent, |_, _| {}).unwrap()) {
            assert_eq!((import(&self.store, &earlier.folder).unchanged, shape(&self.store)), (1, before));
        }
    }
}

fn run(seed: u64) {
    let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let path = folder.path().join(format!("{ID}.jsonl"));
    let mut source =
        Source { records: Vec::new(), title: None, made: 0, pace: if seed % 4 == 3 { 0 } else { 1000 } };
    let mut replicas = [(); 3].map(|()| {
        source.grow(&mut random);
        source.write(&path);
        let mut replica =
            Replica { store: Fixture::new(), words: BTreeSet::new(), follows_source: true, earlier: None };
        replica.read(&source, &path);
        replica
    });
    for step in 0..30 {
        let (at, other) = (random.usize(..3), random.usize(..3));
        replicas[at].store.wait(random.i64(0..2));
        match random.u8(..8) {
            0..4 => {
                source.mutate(&mut random);
                source.write(&path);
                replicas[at].read(&source, &path);
            }
            4 if seed % 2 == 1 => replicas[at].go_on(&mut random, format!("own{step}")),
            5 | 6 if at != other => {
                let (from, words, follows) = (
                    replicas[other].store.path(""),
                    replicas[other].words.clone(),
                    replicas[other].follows_source,
                );
                let replica = &mut replicas[at];
                import(&replica.store, &from);
                let merged = shape(&replica.store);
                assert_eq!((import(&replica.store, &from).unchanged, shape(&replica.store)), (1, merged));
                replica.words.extend(words);
                replica.follows_source &= follows;
            }
            _ => replicas[at].look_back(),
        }
        assert_eq!(
            shape(&replicas[at].store).words(),
            Vec::from_iter(replicas[at].words.clone()),
            "step {step}"
        );
    }

    let [first, others @ ..] =
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].map(|order| {
            let store = Store::in_memory().unwrap();
            order.iter().for_each(|&at| _ = import(&store, &replicas[at].store.path("")));
            assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
            shape(&store)
        });
    others.iter().for_each(|other| assert_eq!(other, &first));
    assert_eq!(
        first.words(),
        Vec::from_iter(BTreeSet::from_iter(replicas.iter().flat_map(|replica| replica.words.clone())))
    );
    replicas.iter().for_each(|replica| assert_eq!(replica.store.verify(|_, _| {}).unwrap().faults, [""; 0]));
}

#[test]
fn nothing_is_lost_or_doubled_and_the_order_of_merges_makes_no_difference() {
    let seeds = if std::env::var("RAW_CAMPAIGN").is_ok_and(|size| size == "full") { 1000 } else { 16 };
    let failed: Vec<u64> =
        (0..seeds).filter(|&seed| std::panic::catch_unwind(|| run(seed)).is_err()).collect();
    assert_eq!(failed, [0; 0], "these seeds failed");
}
