//! Narrowing lists and searches, and sessions as their turns.

use raw_sessions::*;

use crate::support::{DAY, Fixture};

fn filter(change: impl FnOnce(&mut Filter)) -> Filter {
    let mut only = Filter::default();
    change(&mut only);
    only
}

fn listed(store: &Fixture, only: Filter) -> Vec<SessionId> {
    let mut query = ListQuery::default();
    query.only = only;
    store.list(&query).unwrap().sessions.iter().map(|session| session.id).collect()
}

fn excerpts(store: &Fixture, words: &str, only: Filter) -> Vec<String> {
    let mut query = SearchQuery::new(words, store.workspace.clone());
    query.only = only;
    store
        .search(&query)
        .unwrap()
        .all()
        .flat_map(|found| &found.excerpts)
        .map(|excerpt| excerpt.text.clone())
        .collect()
}

#[test]
fn a_period_keeps_the_sessions_and_the_messages_of_that_time() {
    let store = Fixture::new();
    let long = store.start("otter one");
    store.wait(2 * DAY);
    store.say(long, [Message::user("otter two")]);
    store.wait(2 * DAY);
    store.say(long, [Message::user("otter three")]);
    let late = store.start("late");
    let days = |first: i64, after: i64| {
        filter(|only| {
            (only.since, only.until) =
                [first, after].map(|day| Timestamp::from_second(1_800_000_000 + day * DAY).ok()).into()
        })
    };
    assert_eq!(
        [days(1, 2), days(1, 3), days(3, 9), days(5, 9)].map(|only| listed(&store, only)),
        [vec![], vec![long], vec![late, long], vec![]]
    );
    assert_eq!(excerpts(&store, "otter", days(1, 3)), ["otter two"]);
}

#[test]
fn what_a_delegated_run_did_counts_for_its_session_and_a_mention_is_no_touch() {
    let store = Fixture::new();
    let (worker, talker) = (store.start("go"), store.start("otter in a.txt with Bash and opus"));
    let mut child = store.resume(worker).unwrap().delegate().unwrap();
    let mut provenance = Provenance::of_agent("raw");
    (provenance.model, provenance.branch) = (Some("claude-Opus-4".into()), Some("fix".into()));
    child.set_provenance(provenance);
    let mut turn = child.begin_turn(Message::user("otter asked")).unwrap();
    let (read, bash) = (Call::new("1", "Read"), Call::new("2", "Bash"));
    turn.push(Message::tool_call(read.clone(), r#"{"file_path":"a.txt"}"#)).unwrap();
    turn.push(Message::tool_call(bash.clone(), "{}")).unwrap();
    turn.push_all([Message::tool_result(read, "otter read"), Message::tool_error(bash, "otter ran")])
        .unwrap();
    turn.finish(Outcome::Completed).unwrap();

    let by_tool = filter(|only| only.tool = Some("bash".into()));
    for only in [
        filter(|only| only.model = Some("opus".into())),
        filter(|only| only.branch = Some("fix".into())),
        filter(|only| only.file = Some(store.workspace.path().join("a.txt"))),
        by_tool.clone(),
    ] {
        assert_eq!(listed(&store, only.clone()), [worker], "{only:?}");
    }
    assert!(
        listed(&store, filter(|only| (only.branch, only.tool) = (Some("fix".into()), Some("Grep".into()))))
            .is_empty()
    );
    assert_eq!(
        ["RAW", "codex"].map(|name| listed(&store, filter(|only| only.source = Some(name.into())))),
        [vec![talker, worker], vec![]]
    );
    assert_eq!(excerpts(&store, "otter", by_tool), ["otter ran"]);
    assert_eq!(excerpts(&store, "otter", filter(|only| only.roles = vec![Role::ToolResult])), ["otter read"]);
}

#[test]
fn a_turn_starts_with_what_a_person_typed() {
    let store = Fixture::new();
    let notice = |text| Message::new(Role::Notice, text);
    let mut session = store.create(store.workspace.clone()).unwrap();
    session.begin_turn(notice("<env>injected</env>")).unwrap().finish(Outcome::Completed).unwrap();
    let id = session.id();
    drop(session);
    assert_eq!(store.session(id).unwrap().title, "injected");
    store.say(id, [Message::assistant("Hello there")]);
    assert_eq!(store.session(id).unwrap().title, "Hello there");

    store.call(id, "first", "write", r#"{"path":"a","content":""}"#, Role::ToolResult);
    store.say(
        id,
        [
            notice("/plan the rest"),
            notice("<reminder>hm</reminder>"),
            Message::user("queued"),
            Message::assistant("ok"),
        ],
    );
    let outline = store.outline(id).unwrap();
    let lines = outline
        .iter()
        .map(|turn| (turn.turn, turn.prompt.as_str(), turn.items, turn.tool_calls, turn.files.len()));
    assert_eq!(
        Vec::from_iter(lines),
        [(1, "first", 5, 1, 1), (2, "/plan the rest", 2, 0, 0), (3, "queued", 2, 0, 0)]
    );
    assert_eq!([id, store.fork(id, None).unwrap()].map(|id| store.session(id).unwrap().turns), [3; 2]);

    let texts = |turns| {
        Vec::from_iter(
            store.turns(id, turns).unwrap().map(|item| store.text(&item.unwrap().message.content).unwrap()),
        )
    };
    assert_eq!(
        [texts(2..=2), texts(3..=9)],
        [["/plan the rest", "<reminder>hm</reminder>"], ["queued", "ok"]]
    );
    assert!(matches!(store.turns(id, 4..=4).err(), Some(Error::UnknownTurn { turns: 3, .. })));
}
