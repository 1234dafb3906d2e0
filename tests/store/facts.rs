//! What a writer can say of its messages, and what the store then knows without expanding them.

use raw_sessions::*;
use serde_json::json;

use crate::support::{DAY, Fixture};

#[test]
fn each_message_keeps_its_agent_model_and_branch() {
    let store = Fixture::new();
    std::fs::create_dir(store.root.path().join(".git")).unwrap();
    let mut provenance = Provenance::of_agent("mine");
    (provenance.provider, provenance.model) = (Some("local".into()), Some("tiny".into()));
    let check_out = |head: &str| std::fs::write(store.root.path().join(".git/HEAD"), head).unwrap();
    check_out("ref: refs/heads/fix/login\n");
    let mut session = store.create(Workspace::at(&store.root).unwrap()).unwrap();
    session.set_provenance(provenance);
    session.begin_turn(Message::user("one")).unwrap().push(Message::assistant("two")).unwrap();
    check_out("0123abcd\n");
    session.begin_turn(Message::user("detached")).unwrap();

    let expected = json!([
        { "agent": "mine", "branch": "fix/login" },
        { "agent": "mine", "provider": "local", "model": "tiny", "branch": "fix/login" },
        { "agent": "mine" },
    ]);
    for id in [session.id(), store.fork(session.id(), None).unwrap()] {
        assert_eq!(json!(store.newest(id).iter().map(|item| &item.provenance).collect::<Vec<_>>()), expected);
    }
}

#[test]
fn each_call_keeps_its_tool_outcome_and_files() {
    let store = Fixture::new();
    let inside = store.workspace.path().join("src/../a.rs");
    let patch = "*** Begin Patch\n*** Update File: old.rs\n*** Move to: new.rs\n+*** Add File: not this\n*** End Patch";
    let calls = [
        ("Read", json!({ "file_path": inside }).to_string()),
        ("write_file", json!({ "path": "/etc/big", "content": "x".repeat(40_000) }).to_string()),
        ("apply_patch", patch.to_owned()),
        ("shell", json!({ "command": ["apply_patch", patch] }).to_string()),
        ("bash", json!({ "command": "cat a.rs" }).to_string()),
    ];
    let id = store.start("go");
    let made = calls.map(|(tool, arguments)| Message::tool_call(Call::new("same", tool), arguments));
    let results = [
        Message::tool_result(Call::new("same", "Read"), ""),
        Message::tool_error(Call::new("same", "write_file"), ""),
    ];
    store.say(id, made.into_iter().chain(results));

    let calls = store.tool_calls(id).unwrap();
    assert_eq!(store.item(id, calls[0].anchor).unwrap().message.tool(), Some("Read"));
    let patched = json!([{ "path": "new.rs", "changed": true }, { "path": "old.rs", "changed": true }]);
    assert_eq!(
        json!(calls.iter().map(|call| (&call.tool, call.failed, &call.files)).collect::<Vec<_>>()),
        json!([
            ["Read", false, [{ "path": "a.rs", "changed": false }]],
            ["write_file", true, [{ "path": "/etc/big", "changed": true }]],
            ["apply_patch", null, patched],
            ["shell", null, patched],
            ["bash", null, [{ "path": "a.rs", "changed": false }]],
        ])
    );
}

#[test]
fn cache_writes_and_a_reported_cost_are_totalled() {
    let store = Fixture::new();
    let (session, mut usage) =
        (store.resume(store.start("go")).unwrap(), Usage::new(Some(100), Some(5), Some(60)));
    session.record_usage("model", usage).unwrap();
    (usage.cache_write_tokens, usage.cost_nano_usd) = (Some(30), Some(1_500_000));
    (0..2).for_each(|_| session.record_usage("model", usage).unwrap());
    let total = store.session_usage(session.id()).unwrap().usage;
    assert_eq!(
        (total.input_tokens, total.cache_write_tokens, total.cost_nano_usd),
        (Some(300), Some(60), Some(3_000_000))
    );
}

#[test]
fn a_message_keeps_the_time_that_it_is_given_and_its_session_does_not_expire_for_that() {
    let store = Fixture::new();
    let [then, later] =
        [0, 1].map(|seconds| Timestamp::from_second(1_800_000_000 - 400 * DAY + seconds).unwrap());
    let mut session = store.create(store.workspace.clone()).unwrap();
    session
        .begin_turn_at(Message::user("one"), then)
        .unwrap()
        .push_at(Message::assistant("two"), later)
        .unwrap();
    let id = session.id();
    drop(session);
    assert!(store.newest(id).iter().map(|item| item.created_at).eq([then, later]));
    assert_eq!((store.session(id).unwrap().created_at, store.listed()), (then, vec![id]));
}

#[test]
fn an_owned_turn_crosses_threads_and_gives_its_writer_back() {
    let store = Fixture::new();
    let mut turn = store.create(store.workspace.clone()).unwrap().into_turn(Message::user("one")).unwrap();
    let id = turn.as_turn().session().id();
    assert_eq!(store.resume(id).unwrap_err().kind(), ErrorKind::Busy);
    let finish = move || turn.push(Message::assistant("two")).and_then(|_| turn.finish(Outcome::Completed));
    let mut session = std::thread::spawn(finish).join().unwrap().unwrap();
    session.begin_turn(Message::user("three")).unwrap();
    assert!(
        store
            .tree(id)
            .unwrap()
            .nodes
            .iter()
            .map(|node| (node.items, node.outcome))
            .eq([(2, Some(Outcome::Completed)), (1, None)])
    );
}

#[test]
fn what_the_store_returns_can_be_serialized() {
    let store = Fixture::new();
    let id = store.start("one");
    store.resume(id).unwrap().attach("page", "text").unwrap();
    let page = json!(store.history(id, &HistoryQuery::default()).unwrap());
    assert_eq!(
        (&page["items"][0]["message"]["content"], &page["items"][0]["node"]),
        (&json!("one"), &json!("n1"))
    );
    assert_eq!(json!(store.attachments(id).unwrap()), json!([{ "name": "page", "content": "text" }]));
    assert_eq!(json!(store.sweep().unwrap()), json!({ "sessions": [], "stray_files": 0 }));
}

#[test]
fn a_result_that_is_pushed_again_after_a_failure_still_answers_its_call() {
    let store = Fixture::new();
    let mut session = store.create(store.workspace.clone()).unwrap();
    let (id, call) = (session.id(), Call::new("1", "edit_file"));
    let mut turn = session.begin_turn(Message::user("edit it")).unwrap();
    turn.push(Message::tool_call(call.clone(), r#"{"path": "a.rs"}"#)).unwrap();
    store.sql("CREATE TRIGGER full BEFORE INSERT ON items BEGIN SELECT raise(ABORT, 'no room'); END");
    assert!(turn.push(Message::tool_error(call.clone(), "no match")).is_err());
    store.sql("DROP TRIGGER full");
    turn.push(Message::tool_error(call, "no match")).unwrap();
    assert_eq!(store.tool_calls(id).unwrap()[0].failed, Some(true));
}

#[test]
#[ignore = "needs git 2.45 or later"]
fn a_repository_with_a_reftable_has_a_branch_too() {
    let store = Fixture::new();
    let mut init = std::process::Command::new("git");
    assert!(
        init.args(["init", "-q", "--ref-format=reftable", "-b", "feat"])
            .arg(store.root.path())
            .status()
            .unwrap()
            .success()
    );
    let id = store.start_in(&Workspace::at(&store.root).unwrap(), "go");
    assert_eq!(store.newest(id)[0].provenance.branch.as_deref(), Some("feat"));
}
