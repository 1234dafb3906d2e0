//! A fork copies rows and index segments as they are, and must still own just what its path has.

use raw_sessions::*;

use crate::support::{Fixture, noise};

fn found(store: &Fixture, words: &str) -> Vec<SessionId> {
    let mut query = SearchQuery::new(words, store.workspace.clone());
    query.exact = true;
    let mut ids = Vec::from_iter(store.search(&query).unwrap().sessions.iter().map(|found| found.session));
    ids.sort_by_key(ToString::to_string);
    ids
}

fn assert_sound(store: &Fixture) {
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
}

#[test]
fn a_whole_copy_has_about_the_same_size_and_the_same_turns_title_and_calls() {
    let store = Fixture::new();
    let id = store.start("first");
    store.call(id, "edit", "write_file", r#"{"path": "a.rs", "content": ""}"#, Role::ToolError);
    store.resume(id).unwrap().compact("summary", vec![Message::user(noise(1, 50_000))]).unwrap();
    // More than one transaction holds.
    store.say(id, (0..450).map(|seed| Message::user(noise(seed, 30_000))));
    store.rename(id, "named").unwrap();

    let copy = store.fork(id, None).unwrap();
    let about =
        |id| store.session(id).map(|session| (session.bytes / 10_000, session.turns, session.title)).unwrap();
    assert_eq!(about(copy), about(id));
    assert_eq!(store.tool_calls(copy).unwrap(), store.tool_calls(id).unwrap());
    let items = |id| store.items(id, None).unwrap().map(Result::unwrap);
    assert!(items(copy).eq(items(id)));
    assert_eq!(found(&store, &noise(449, 59)).len(), 2);
    assert_sound(&store);
}

#[test]
fn the_copy_of_one_path_keeps_no_word_or_payload_of_another() {
    let store = Fixture::new();
    let id = store.start(format!("trunk {}", noise(1, 40_000)));
    let root = store.session(id).unwrap().active_leaf;
    store.say(id, [Message::user(format!("left {}", noise(2, 40_000)))]);
    store.resume(id).unwrap().checkout(root).unwrap();
    store.say(id, [Message::user("right")]);
    store.resume(id).unwrap().compact("summary", vec![Message::user(noise(3, 40_000))]).unwrap();
    let other = store.start("stranger");
    // One segment now has them all.
    store.vacuum(|_, _| {}).unwrap();

    let copy = store.fork(id, None).unwrap();
    assert_eq!((found(&store, "left"), found(&store, "stranger")), (vec![id], vec![other]));
    store.delete(id, Unfinished::Refuse).unwrap();
    assert_eq!(
        [found(&store, "trunk"), found(&store, "right"), found(&store, "left")],
        [vec![copy], vec![copy], vec![]]
    );
    assert_eq!((store.payload_files().len(), store.session(copy).unwrap().turns), (2, 2));
    assert_sound(&store);
}

#[test]
fn a_call_has_the_result_that_is_on_the_copied_path() {
    let store = Fixture::new();
    let (id, call) = (store.start("first"), Call::new("1", "bash"));
    let result = |role| {
        let mut result = Message::new(role, "done");
        result.call = Some(call.clone());
        result
    };
    store.say(id, [Message::user("run"), Message::tool_call(call.clone(), "{}")]);
    let asked = store.session(id).unwrap().active_leaf;
    store.say(id, [result(Role::ToolError)]);
    store.sql("UPDATE facts SET result = 4, failed = TRUE WHERE tool NOTNULL");
    store.resume(id).unwrap().checkout(asked).unwrap();
    store.say(id, [result(Role::ToolResult)]);

    let failed = |node| store.tool_calls(store.fork(id, node).unwrap()).unwrap()[0].failed;
    assert_eq!([failed(Some(asked)), failed(None)], [None, Some(false)]);
}

#[test]
fn what_a_killed_fork_left_is_no_fault_and_goes_with_a_redaction() {
    let store = Fixture::new();
    let id = store.start("the key is swordfish-1234");
    store.fork(id, None).unwrap();
    store.sql("UPDATE sessions SET stage = 'building', last_item = 0 WHERE key = 2; DELETE FROM nodes WHERE id >> 24 = 2");
    assert_sound(&store);

    assert_eq!(store.redact("swordfish-1234", |_, _| {}).unwrap().obstacles, [""; 0]);
    let database = rusqlite::Connection::open(store.path("sessions.sqlite")).unwrap();
    assert_eq!(database.query_row("SELECT count(*) FROM items", [], |row| row.get(0)), Ok(1));
}
