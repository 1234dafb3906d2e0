//! `grep` against a plain scan of the items.

use std::ops::ControlFlow;

use raw_sessions::*;
use regex::RegexBuilder;

use crate::support::Fixture;

/// A line's session, anchor, number and text, and whether it matches.
type Found = (SessionId, Anchor, u64, String, bool);

fn grep(store: &Store, query: &GrepQuery) -> (Vec<Found>, u64) {
    let mut lines = Vec::new();
    let report = store.grep(query, |line| {
        assert_eq!(line.pieces().map(|piece| piece.0).collect::<String>(), line.text);
        lines.push((line.session, line.anchor, line.line, line.text, line.is_match));
        Ok(ControlFlow::Continue(()))
    });
    let unread = report.unwrap().unread_items;
    (lines, unread)
}

fn scan(store: &Fixture, query: &GrepQuery) -> Vec<Found> {
    let mut pattern = if query.fixed { regex::escape(&query.pattern) } else { query.pattern.clone() };
    if query.whole_words {
        pattern = format!(r"(^|\W)({pattern})(\W|$)");
    }
    let regex = RegexBuilder::new(&pattern).case_insensitive(query.ignore_case).build().unwrap();
    let mut found = Vec::new();
    for id in store.listed() {
        for item in store.items(id, None).unwrap().map(Result::unwrap) {
            if !query.only.roles.is_empty() && !query.only.roles.contains(&item.message.role) {
                continue;
            }
            let text = store.text(&item.message.content).unwrap();
            let lines = Vec::from_iter(text.lines().map(|line| (line, regex.is_match(line))));
            for (at, &(line, is_match)) in lines.iter().enumerate() {
                let beside = &lines
                    [at.saturating_sub(query.lines_after)..lines.len().min(at + query.lines_before + 1)];
                if beside.iter().any(|&(_, is_match)| is_match) {
                    found.push((id, item.anchor, at as u64 + 1, line.to_owned(), is_match));
                }
            }
        }
    }
    found
}

#[test]
fn grep_equals_a_plain_scan_of_the_items() {
    let pieces = [
        "otter", "Otter", "ot", "ter", "a.b", "axb", "ÉTÉ", "été", "服务", "_", "(", " ", " ", "\n", "\r\n",
        "\n\n",
    ];
    let patterns =
        ["otter", "a.b", "^ot", "ter$", "^$", r"\w+é", "务|tt", r"o\S*r\s+a", "[^a-z]{4}", "nowhere"];
    for seed in 0..3 {
        let store = Fixture::new();
        let mut random = fastrand::Rng::with_seed(seed);
        for session in 0..5 {
            let id = store.start("first");
            // One session has more items than a thread takes at once, and some items are long enough to be payloads.
            let messages = Vec::from_iter((0..if session == 0 { 600 } else { 20 }).map(|number| {
                let length = if number == 7 { 15_000 } else { random.usize(..20) };
                let text = String::from_iter((0..length).map(|_| random.choice(pieces).unwrap()));
                match random.u8(..3) {
                    0 => Message::assistant(text),
                    1 => Message::new(Role::Notice, text),
                    _ => Message::tool_result(Call::new("1", "bash"), text),
                }
            }));
            store.say(id, messages);
            store.wait(1);
        }
        for pattern in patterns {
            let mut query = GrepQuery::new(pattern, store.workspace.clone())
                .fixed(random.u8(..5) == 0)
                .ignore_case(random.bool())
                .whole_words(random.u8(..3) == 0)
                .lines_before(random.usize(..2))
                .lines_after(random.usize(..3));
            query.only.roles.extend(random.bool().then_some(Role::Assistant));
            assert!(grep(&store, &query) == (scan(&store, &query), 0), "seed {seed}: {query:?}");
        }
    }
}

#[test]
fn every_branch_and_run_is_read_and_a_session_can_be_cut_short() {
    let store = Fixture::new();
    let id = store.start("otter 1");
    let root = store.session(id).unwrap().active_leaf;
    store.say(id, [Message::user("otter 2\notter 3")]);
    let mut session = store.resume(id).unwrap();
    session.checkout(root).unwrap();
    session
        .delegate()
        .unwrap()
        .begin_turn(Message::user("otter 4"))
        .unwrap()
        .finish(Outcome::Completed)
        .unwrap();

    let query = GrepQuery::new("otter", store.workspace.clone());
    let texts = |query: GrepQuery| Vec::from_iter(grep(&store, &query).0.into_iter().map(|line| line.3));
    assert_eq!(texts(query.clone()), ["otter 1", "otter 2", "otter 3", "otter 4"]);
    assert_eq!(texts(query.clone().max_per_session(2)), ["otter 1", "otter 2"]);
    assert_eq!(texts(query.exclude(id)), [""; 0]);
}

#[test]
fn a_long_line_is_cut_around_its_match_and_a_lost_payload_is_counted() {
    let store = Fixture::new();
    let padding = "é".repeat(40_000);
    store.start(format!("{padding} otter {padding}"));
    let query = GrepQuery::new("otter", store.workspace.clone());
    let text = grep(&store, &query).0.remove(0).3;
    assert!(
        text.starts_with("…é") && text.contains(" otter ") && text.ends_with("é…") && text.len() < 510,
        "{text}"
    );

    std::fs::remove_file(&store.payload_files()[0]).unwrap();
    assert_eq!(grep(&store, &query), (Vec::new(), 1));
    let refusal = store.grep(&GrepQuery::new("(", store.workspace.clone()), |_| unreachable!()).unwrap_err();
    assert!(matches!(refusal, Error::Pattern { .. }));
}
