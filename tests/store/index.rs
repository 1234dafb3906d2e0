//! The index against a plain reading of the texts, through merges, deletions and damage.

use std::collections::BTreeMap;

use raw_sessions::*;

use crate::support::Fixture;

/// How many items of each session have all of `words`.
fn found(store: &Fixture, words: &str) -> BTreeMap<String, usize> {
    let mut query = SearchQuery::new(words, store.workspace.clone());
    (query.exact, query.limit) = (true, usize::MAX);
    let sessions = store.search(&query).unwrap().sessions;
    sessions
        .iter()
        .map(|found| (found.session.to_string(), found.excerpts.len() + found.omitted_matches))
        .collect()
}

/// Low numbers are common, and high ones rare.
fn word(random: &mut fastrand::Rng) -> String {
    format!("w{}x", 2f64.powf(random.f64() * 15.0) as u32)
}

#[test]
fn search_agrees_with_reading_every_item() {
    for seed in 0..3 {
        let (store, random) = (Fixture::new(), &mut fastrand::Rng::with_seed(seed));
        let mut sessions: Vec<(SessionId, Vec<String>)> = Vec::new();
        for step in 1..=120 {
            let text = |random: &mut fastrand::Rng| {
                let words = if random.u8(..25) == 0 { 30_000 } else { random.usize(1..40) };
                (0..words).map(|_| format!(" {} ", word(random))).collect::<String>().replace("  ", " ")
            };
            let chosen = random.usize(..sessions.len().max(1));
            match if sessions.len() < 3 { 0 } else { random.u8(..40) } {
                0..4 => {
                    let first = text(random);
                    sessions.push((store.start(first.clone()), vec![first]));
                }
                4 | 5 => store.delete(sessions.remove(chosen).0, Unfinished::Refuse).unwrap(),
                6 => {
                    sessions.push((store.fork(sessions[chosen].0, None).unwrap(), sessions[chosen].1.clone()))
                }
                7 => assert!(store.vacuum(|_, _| {}).unwrap()),
                8 => {
                    store.redact("w1x w2x w3x", |_, _| {}).unwrap();
                    let texts = sessions
                        .iter_mut()
                        .flat_map(|(id, texts)| store.items(*id, None).unwrap().zip(texts));
                    texts.for_each(|(item, text)| {
                        *text = store.text(&item.unwrap().message.content).unwrap().replace(['[', ']'], " ");
                    });
                }
                _ => {
                    let texts = Vec::from_iter((0..random.usize(1..4)).map(|_| text(random)));
                    let message = |text: String| match random.bool() {
                        true => Message::user(text),
                        false => Message::tool_result(Call::new("1", "bash"), text),
                    };
                    store.say(sessions[chosen].0, texts.iter().cloned().map(message));
                    sessions[chosen].1.extend(texts);
                }
            }
            for _ in 0..if step % 30 == 0 { 8 } else { 0 } {
                let joint = [" ", "-"][random.usize(..2)];
                let words = Vec::from_iter((0..random.usize(1..3)).map(|_| word(random))).join(joint);
                let has_all = |text: &&String| {
                    words.split(' ').all(|phrase| text.contains(&format!(" {} ", phrase.replace('-', " "))))
                };
                let counts =
                    sessions.iter().map(|(id, texts)| (id.to_string(), texts.iter().filter(has_all).count()));
                let expected = BTreeMap::from_iter(counts.filter(|&(_, count)| count > 0));
                assert_eq!(found(&store, &words), expected, "seed {seed}, step {step}: {words}");
            }
        }
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
    }
}

#[test]
fn a_damaged_index_is_reported_never_stops_a_commit_and_is_built_again() {
    let store = Fixture::new();
    let id = store.start("otter");
    for (round, damage) in [
        "DELETE FROM search_prose_data WHERE id > 10",
        "UPDATE search_prose_data SET block = x'ffffffffffffff' WHERE id = 10",
    ]
    .into_iter()
    .enumerate()
    {
        store.sql(damage);
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, ["the search index is damaged"], "{damage}");
        (0..10).for_each(|_| store.say(id, [Message::user("otter")]));
        assert_eq!(found(&store, "otter"), BTreeMap::from([(id.to_string(), 11 + 10 * round)]));
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
    }
}

#[test]
fn an_index_that_has_lost_every_term_is_reported_and_repaired() {
    let store = Fixture::new();
    let id = store.start("?!");
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);

    store.say(id, [Message::user("otter")]);
    store.sql(
        "CREATE TEMP TABLE sizes AS SELECT * FROM search_prose_docsize;
         INSERT INTO search_prose (search_prose) VALUES ('delete-all');
         INSERT INTO search_prose_docsize SELECT * FROM sizes",
    );
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, ["the search index is damaged"]);
    store.repair(|_, _| {}).unwrap();
    assert_eq!(found(&store, "otter"), BTreeMap::from([(id.to_string(), 1)]));
}
