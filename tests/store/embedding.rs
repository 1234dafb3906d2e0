//! What a front end of another program needs from the library.

use std::sync::mpsc;
use std::time::Duration;

use raw_sessions::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::support::{DAY, Fixture};

#[test]
fn a_session_takes_its_own_id_source_and_pin() {
    let store = Fixture::new();
    let id = SessionId::of_source("my-agent", "thread 7");
    let options = SessionOptions::new(store.workspace.clone()).id(id).source("my-agent").pinned(true);
    let mut session = store.create_with(options.clone()).unwrap();
    assert!(matches!(store.create_with(options.clone()), Err(Error::Busy { .. })));
    session.begin_turn(Message::user("otter")).unwrap();
    drop(session);

    store.wait(9 * DAY);
    assert_eq!(store.resolve_name("thread 7", &store.workspace).unwrap(), id);
    assert_eq!(store.session(id).unwrap().source.as_deref(), Some("my-agent"));
    assert!(matches!(store.create_with(options.clone()), Err(Error::SessionExists { .. })));
    assert!(matches!(
        store.create_with(options.clone().source("My Agent")),
        Err(Error::Invalid(InvalidInput::SourceName))
    ));

    store.delete(id, Unfinished::Refuse).unwrap();
    store.create_with(options).unwrap().begin_turn(Message::user("anew")).unwrap();
    assert_eq!(store.newest(id).len(), 1);
}

#[test]
fn a_wait_for_another_writer_is_bounded_announced_and_cancelled() {
    let store = Fixture::new();
    let id = store.start("otter");
    let other = rusqlite::Connection::open(store.path("sessions.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    let bounded = store.with_wait_policy(WaitPolicy::default().limit(Duration::from_millis(10)));
    assert_eq!(bounded.rename(id, "late").unwrap_err().kind(), ErrorKind::Busy);

    let (sender, reasons) = mpsc::channel();
    let reasons = std::sync::Mutex::new(reasons);
    let until_announced = WaitPolicy::default()
        .limit(Duration::MAX)
        .on_long_wait(move |reason| sender.send(reason.to_owned()).unwrap())
        .cancel_when(move || {
            reasons.lock().unwrap().try_recv().is_ok_and(|reason| reason == "writing to the store")
        });
    assert_eq!(
        store.with_wait_policy(until_announced).rename(id, "late").unwrap_err().kind(),
        ErrorKind::Busy
    );

    drop(other);
    bounded.rename(id, "in time").unwrap();
}

#[test]
fn a_query_that_would_never_end_is_cancelled() {
    let endless = "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    let cancelled = Fixture::new().query(&SqlQuery::new(endless).cancel_when(|| true), |_, _| Ok(()));
    assert!(matches!(cancelled, Err(Error::Query { .. })));
}

#[track_caller]
fn assert_reads_back<T: Serialize + DeserializeOwned>(result: Result<T>) {
    let written = json!(result.unwrap());
    let read: T = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(json!(read), written);
}

#[test]
fn every_result_can_be_read_back_from_its_json() {
    let store = Fixture::new();
    let id = store.start("otter");
    store.call(id, "change it", "write", r#"{"path":"a.txt","content":"x"}"#, Role::ToolResult);
    store.resume(id).unwrap().record_usage("gpt-5", Usage::new(Some(1200), Some(30), Some(7))).unwrap();

    assert_reads_back(store.list(&ListQuery::default()));
    assert_reads_back(store.history(id, &HistoryQuery::default().limit(2)));
    assert_reads_back(store.context(id, None));
    assert_reads_back(store.tree(id));
    assert_reads_back(store.outline(id));
    assert_reads_back(store.tool_calls(id));
    assert_reads_back(store.changed_files(id));
    assert_reads_back(store.search(&SearchQuery::new("otter", store.workspace.clone()).context(1)));
    assert_reads_back(store.blame(&BlameQuery::new(store.workspace.path().join("a.txt"))));
    assert_reads_back(store.usage_report(&UsageQuery::new(UsageBy::Model)));
    assert_reads_back(store.changes(None, 9));
    assert_reads_back(store.stats());
    assert_reads_back(store.verify(|_, _| {}));
}

#[test]
fn a_large_message_is_serialized_whole_once_its_content_is_read() {
    let store = Fixture::new();
    let text = "otter ".repeat(10_000);
    let message = store.context(store.start(text.clone()), None).unwrap().remove(0);
    assert_eq!(json!(store.with_content(message).unwrap())["content"], text);
}

#[test]
fn the_feed_can_be_followed_from_now_on() {
    let store = Fixture::new();
    store.start("before");
    let now = store.latest_change().unwrap();
    let id = store.start("after");
    assert_eq!(
        Vec::from_iter(store.changes(Some(&now), 9).unwrap().sessions.iter().map(|change| change.id)),
        [id]
    );
}
