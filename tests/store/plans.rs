//! Everyday operations must not scan the store. Bytes read are counted, so no clock is involved.
#![cfg(target_os = "linux")] // Only Linux tells a thread how much it has read.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use raw_sessions::*;

use crate::support::Fixture;

fn bytes_read() -> u64 {
    let counters = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    counters.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

/// A store with many pinned old sessions, and a long one that was compacted near its end.
fn store_of(scale: usize) -> (Fixture, SessionId, Cursor) {
    let store = Fixture::new();
    let id = store.start("first");
    for _ in 0..scale * 4 {
        store.say(id, (0..50).map(|n| Message::user(crate::support::noise(n, 200))));
    }
    store.resume(id).unwrap().compact("summary", vec![Message::user("kept")]).unwrap();
    store.say(id, [Message::user("last")]);
    store.sql(&format!(
        "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {scale} * 500)
         INSERT INTO sessions (root, id, stage, pinned, created_at, last_activity_at, workspace, first_prompt)
         SELECT i + 1, format('%08x-0000-4000-8000-000000000000', i), 'listed', 1, i, i, x'2f', hex(zeroblob(50)) FROM n"
    ));
    let mut query = HistoryQuery::default();
    query.limit = scale * 200 - 20;
    let oldest = store.history(id, &query).unwrap().next_cursor.unwrap();
    (store, id, oldest)
}

/// How many bytes `work` reads from a store whose cache is cold.
fn cost(folder: &Path, work: impl FnOnce(&Store)) -> u64 {
    let store =
        Store::options().clock(|| Timestamp::from_second(1_800_000_000).unwrap()).open(folder).unwrap();
    let before = bytes_read();
    work(&store);
    bytes_read() - before
}

#[test]
fn list_page_resume_and_the_idle_sweep_read_no_more_of_a_store_forty_times_as_large() {
    let [small, large] = [1, 40].map(store_of).map(|(fixture, id, oldest)| {
        let (folder, mut here, mut page) = (fixture.path(""), ListQuery::default(), HistoryQuery::default());
        (here.workspace, page.before) = (Some(fixture.workspace.clone()), Some(oldest));
        [
            cost(&folder, |store| drop(store.list(&ListQuery::default()).unwrap())),
            cost(&folder, |store| drop(store.list(&here).unwrap())),
            cost(&folder, |store| assert_eq!(store.resolve(&id.into(), &fixture.workspace).unwrap(), id)),
            cost(&folder, |store| drop(store.history(id, &HistoryQuery::default()).unwrap())),
            cost(&folder, |store| drop(store.history(id, &page).unwrap())),
            cost(&folder, |store| assert_eq!(store.resume(id).unwrap().context().unwrap().len(), 2)),
            cost(&folder, |store| drop(store.sweep().unwrap())),
        ]
    });
    // Each tree that is walked may be a level deeper. The smallest scan would add 70 pages.
    assert!(
        small.iter().zip(large).all(|(small, large)| *small > 0 && large <= small + 10 * 4096),
        "{small:?} {large:?}"
    );
}

#[test]
fn filters_blame_and_usage_read_no_more_for_forty_times_the_items_and_requests() {
    let [small, large] = [1, 40].map(|scale| {
        let store = Fixture::new();
        let id = store.start("first");
        for _ in 0..scale * 4 {
            let call = |n| {
                Message::tool_call(
                    Call::new("1", "read"),
                    format!(r#"{{"path":"{}"}}"#, crate::support::noise(n, 59)),
                )
            };
            store.say(id, (0..50).map(call));
            let writer = store.resume(id).unwrap();
            (0..5).for_each(|_| writer.record_usage("gpt-5", Usage::new(Some(9), Some(9), None)).unwrap());
        }
        store.sql(&format!(
            "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {scale} * 500)
             INSERT INTO usage (uid, session, account, created_at) SELECT i, 1, 1, 1800000000000 FROM n"
        ));
        store.call(id, "change it", "write", r#"{"path":"a.txt","content":"x"}"#, Role::ToolResult);
        let (folder, file) = (store.path(""), store.workspace.path().join("a.txt"));
        let mut only = Filter::default();
        (only.since, only.until) =
            [1_799_000_100, 1_801_000_800].map(|second| Timestamp::from_second(second).ok()).into();
        let (mut list, mut usage) = (ListQuery::default(), UsageQuery::new(UsageBy::Month));
        usage.only = only.clone();
        (only.source, only.tool, only.file) = (Some("raw".into()), Some("write".into()), Some(file.clone()));
        list.only = only;
        [
            cost(&folder, |store| assert_eq!(store.list(&list).unwrap().sessions.len(), 1)),
            cost(&folder, |store| assert_eq!(store.blame(&BlameQuery::new(&file)).unwrap().changes.len(), 1)),
            cost(&folder, |store| assert_eq!(store.usage_report(&usage).unwrap().len(), 1)),
        ]
    });
    assert!(small.iter().zip(large).all(|(small, large)| large <= small + 16 * 4096), "{small:?} {large:?}");
}

/// About how many thousand steps SQLite takes for a query.
fn steps(store: &Store, sql: &str) -> u64 {
    let count = Arc::new(AtomicU64::new(1));
    let counter = count.clone();
    let query = SqlQuery::new(sql).cancel_when(move || counter.fetch_add(1, Ordering::Relaxed) == 0);
    store.query(&query, |_, _| Ok(())).unwrap();
    count.load(Ordering::Relaxed)
}

#[test]
fn joins_between_the_views_take_steps_in_proportion_to_the_store() {
    let write = |n| {
        Message::tool_call(Call::new(format!("{n}"), "write"), format!(r#"{{"path":"{n}","content":""}}"#))
    };
    let [small, large] = [1, 4].map(|scale| {
        let store = Store::in_memory().unwrap();
        for number in 0..scale * 50 {
            let mut session = store.create(Workspace::at("/").unwrap()).unwrap();
            let calls = if number == 0 { scale * 200 } else { 1 };
            session.begin_turn(Message::user("go")).unwrap().push_all((0..calls).map(write)).unwrap();
            session.record_usage("m", Usage::new(Some(1), Some(1), None)).unwrap();
        }
        store
    });
    for join in [
        "messages JOIN usage USING (session)",
        "usage JOIN messages USING (session)",
        "sessions JOIN usage ON id = session",
        "sessions LEFT JOIN tool_calls ON id = session",
        "tool_calls JOIN messages USING (session, anchor)",
        "messages LEFT JOIN tool_calls USING (session, number)",
        "tool_calls JOIN file_changes USING (session, anchor)",
        "file_changes JOIN messages USING (session, anchor)",
        "messages AS a JOIN messages AS b ON b.session = a.session AND b.number = a.number + 1",
    ] {
        let sql = format!("SELECT count(*) FROM {join}");
        let [few, many] = [&small, &large].map(|store| steps(store, &sql));
        assert!(many <= 5 * few, "{join}: {few} and then {many}");
    }
    let id = large.list(&ListQuery::default()).unwrap().sessions[0].id;
    assert_eq!(steps(&large, &format!("SELECT * FROM messages WHERE session = '{id}'")), 1);
}
