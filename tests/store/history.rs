use raw_sessions::*;

use crate::support::{Fixture, noise, size_of};

#[test]
fn a_session_exists_only_once_its_first_message_is_saved() {
    let store = Fixture::new();
    let mut session = store.create(store.workspace.clone()).unwrap();
    session.set_title("named early").unwrap();
    assert!(matches!(store.session(session.id()), Err(Error::NotFound { .. })));
    session.begin_turn(Message::user("hello")).unwrap();
    let saved = store.session(session.id()).unwrap();
    assert_eq!((saved.title.as_str(), saved.busy), ("named early", true));
}

#[test]
fn every_part_of_a_message_comes_back() {
    let store = Fixture::new();
    let mut message = Message::tool_error(Call::new("a|b", "bash"), &b"\xff\x00 not text\n"[..]);
    message.reasoning.push(Reasoning::new("hm"));
    message.reasoning[0].signature = Some("signed".into());
    message.images.push(Image::new("image/png", &[0x89, 0, 1][..]));
    message.note = Some("exit status 1".into());
    message.provider = Some(serde_json::json!({ "field": [1] }));
    let id = store.start("go");
    store.say(id, [message.clone()]);

    let saved = store.newest(id).pop().unwrap().message;
    message.recall_id = saved.recall_id;
    assert_eq!(saved, message);
}

#[test]
fn a_dropped_turn_reads_as_interrupted_once_its_writer_is_gone() {
    let store = Fixture::new();
    let mut session = store.create(store.workspace.clone()).unwrap();
    let id = session.begin_turn(Message::user("hello")).unwrap().session().id();
    assert!(!store.newest(id)[0].interrupted);
    assert!(
        matches!(store.resume(id), Err(Error::Busy { holder: Some(pid), .. }) if pid == std::process::id())
    );
    drop(session);
    assert!(store.newest(id)[0].interrupted);
}

#[test]
fn pages_cover_the_history_once_while_it_grows() {
    let store = Fixture::new();
    let id = store.start("0");
    for turn in 0..10 {
        store.say(id, (1..=5).map(|step| Message::assistant((turn * 5 + step).to_string())));
    }
    for limit in [1, 5, 7, 51] {
        let expected: Vec<Item> = store.items(id, None).unwrap().map(Result::unwrap).collect();
        let (mut query, mut seen) = (HistoryQuery::default(), Vec::new());
        query.limit = limit;
        loop {
            let page = store.history(id, &query).unwrap();
            assert!(!page.items.is_empty());
            seen.splice(..0, page.items);
            let Some(cursor) = page.next_cursor else { break };
            query.before = Some(cursor.to_string().parse().unwrap());
            store.say(id, [Message::user("later")]);
        }
        assert_eq!(seen, expected);
    }
}

#[test]
fn sessions_with_one_timestamp_are_each_listed_once() {
    let store = Fixture::new();
    let mut made: Vec<_> = (0..120).map(|n| store.start(format!("task {n}"))).collect();
    let (mut query, mut seen) = (ListQuery::default(), Vec::new());
    loop {
        let page = store.list(&query).unwrap();
        seen.extend(page.sessions.iter().map(|session| session.id));
        store.delete(page.sessions.last().unwrap().id, Unfinished::Refuse).unwrap();
        let Some(cursor) = page.next_cursor else { break };
        query.before = Some(cursor);
    }
    made.reverse();
    assert_eq!(seen, made);
}

#[test]
fn a_cursor_works_only_where_it_came_from() {
    let store = Fixture::new();
    let (one, other) = (store.start("a"), store.start("b"));
    store.say(one, [Message::user("c")]);
    let mut query = HistoryQuery::default();
    query.limit = 1;
    query.before = store.history(one, &query).unwrap().next_cursor;
    assert!(matches!(store.history(other, &query), Err(Error::Invalid { .. })));

    let text = query.before.unwrap().to_string();
    for garbage in ["", "x", "é", &text[..text.len() - 1], &text.replacen('1', "2", 1)] {
        assert!(matches!(garbage.parse::<Cursor>(), Err(Error::Malformed { .. })), "{garbage}");
    }
}

#[test]
fn the_filter_ignores_case_in_any_script_and_is_no_pattern() {
    let store = Fixture::new();
    let (greek, german) = (store.start("ΟΔΥΣΣΕΎΣ\0 ПРИВЕТ"), store.start("first"));
    store.say(german, [Message::user("Straße 100%")]);
    let find = |text: &str| {
        let mut query = ListQuery::default();
        query.text = Some(text.into());
        store.list(&query).unwrap().sessions.iter().map(|session| session.id).collect::<Vec<_>>()
    };
    assert_eq!(
        [find("οδυσσεύς"), find("привет"), find("STRASSE"), find("%")],
        [[greek], [greek], [german], [german]]
    );
}

#[test]
fn a_prefix_is_looked_up_here_first_and_short_ids_are_unique() {
    let store = Fixture::new();
    let elsewhere = Workspace::at(store.path("")).unwrap();
    store.start("here");
    store.start_in(&elsewhere, "there");
    store.sql("UPDATE sessions SET id = 'aaaaaaaa-aa' || key || '0-4000-8000-000000000000'");

    let prefix: IdPrefix = "AAAA".parse().unwrap();
    let here = store.session(store.resolve(&prefix, &store.workspace).unwrap()).unwrap();
    assert_eq!((here.title.as_str(), here.short_id.as_str()), ("here", "aaaaaaaa-aa1"));
    let nowhere = Workspace::at("/").unwrap();
    assert!(
        matches!(store.resolve(&prefix, &nowhere), Err(Error::Ambiguous { matches, .. }) if matches.len() == 2)
    );
}

#[test]
fn a_damaged_or_missing_row_is_marked_and_the_rest_reads() {
    let store = Fixture::new();
    let id = store.start("one");
    store.say(id, ["two", "three", "four", "five"].map(Message::user));
    let anchor = store.newest(id)[1].anchor;
    store.sql(
        "UPDATE items SET record = CAST(replace(record, 'two', 'twa') AS BLOB) WHERE id & 255 = 2;
         UPDATE items SET role = 1 WHERE id & 255 = 3;
         DELETE FROM items WHERE id & 255 = 4",
    );
    assert_eq!(
        store.newest(id).iter().map(|item| item.damaged).collect::<Vec<_>>(),
        [false, true, true, true, false]
    );
    assert!(store.item(id, anchor).unwrap_err().is_gap());
    assert_eq!(store.context(id, None).unwrap().len(), 5);
}

#[test]
fn size_is_linear_in_the_content_whatever_the_branching() {
    let size_after = |turns: u64| {
        let Fixture { store, workspace, root, .. } = Fixture::new();
        let mut session = store.create(workspace).unwrap();
        for n in 0..turns {
            session.begin_turn(Message::user(noise(n, 2000))).unwrap().finish(Outcome::Completed).unwrap();
            if n % 4 == 3 {
                session.checkout(n.to_string().parse().unwrap()).unwrap();
            }
        }
        drop((session, store));
        size_of(root.path())
    };
    let (empty, half, whole) = (size_after(1), size_after(100), size_after(200));
    assert!(
        whole - empty < (half - empty) * 5 / 2 && whole - empty < 4 * 200 * 2000,
        "{empty} {half} {whole}"
    );
}

#[test]
fn usage_outlives_its_session_and_unknown_is_not_zero() {
    let store = Fixture::new();
    let id = store.start("go");
    let session = store.resume(id).unwrap();
    session.record_usage("a", Usage::new(Some(100), Some(5), None)).unwrap();
    session.record_usage("a", Usage::default()).unwrap();
    drop(session);
    store.delete(id, Unfinished::Refuse).unwrap();

    let total = &store.usage_report(&UsageQuery::new(UsageBy::Model)).unwrap()["a"];
    assert_eq!(
        (total.requests, total.unknown_requests, total.usage),
        (2, 1, Usage::new(Some(100), Some(5), None))
    );
}

#[test]
fn children_stay_out_of_lists_and_go_with_their_parent() {
    let store = Fixture::new();
    let parent = store.start("parent");
    let mut child = store.resume(parent).unwrap().delegate().unwrap();
    child.begin_turn(Message::user("child")).unwrap();
    child.attach("page", noise(1, 40_000)).unwrap();
    assert_eq!(store.listed(), [parent]);
    assert!(matches!(store.delete(parent, Unfinished::Delete), Err(Error::Busy { .. })));

    let child = { child }.id();
    assert!(matches!(store.delete(parent, Unfinished::Refuse), Err(Error::ChildRunning { .. })));
    assert_eq!(store.children(parent).unwrap()[0].run_state, Some(RunState::Starting));
    store.delete(parent, Unfinished::Delete).unwrap();
    assert!(store.session(child).is_err() && store.payload_files().is_empty());
}

#[test]
fn a_turn_is_interrupted_only_once_its_writer_is_gone_in_memory_too() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create(Workspace::at(".").unwrap()).unwrap();
    let id = session.id();
    let is_interrupted = || store.history(id, &HistoryQuery::default()).unwrap().items[0].interrupted;
    session.begin_turn(Message::user("hello")).unwrap();
    assert!(!is_interrupted());
    drop(session);
    assert!(is_interrupted());
}

#[test]
fn finishing_a_turn_that_never_began_saves_no_session() {
    let store = Fixture::new();
    store.create(store.workspace.clone()).unwrap().last_turn().finish(Outcome::Completed).unwrap();
    assert_eq!(store.listed(), []);
}
