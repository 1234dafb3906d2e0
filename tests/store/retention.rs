use raw_sessions::*;

use crate::support::{DAY, Fixture, noise};

#[test]
fn only_a_new_message_puts_off_expiry() {
    let store = Fixture::new();
    let (used, read) = (store.start("used"), store.start(noise(1, 40_000)));
    for _ in 0..15 {
        store.wait(6 * DAY);
        store.say(used, [Message::user("again")]);
        let _ = (
            store.rename(read, "renamed"),
            store.history(read, &HistoryQuery::default()),
            store.resume(read),
        );
    }
    assert_eq!(store.listed(), [used]);
    assert!(matches!(store.resume(read), Err(Error::NotFound { .. })));
    assert_eq!((store.stats().unwrap().sessions, store.stats().unwrap().largest.len()), (1, 1));

    assert_eq!(store.expired().unwrap()[0].id, read);
    assert_eq!(store.sweep().unwrap().sessions[0].id, read);
    assert!(store.payload_files().is_empty() && store.expired().unwrap().is_empty());
}

#[test]
fn pinned_and_held_sessions_are_exempt() {
    let store = Fixture::new();
    let (pinned, held) = (store.start("pinned"), store.start("held"));
    store.set_pinned(pinned, true).unwrap();
    let writer = store.resume(held).unwrap();
    store.wait(7 * DAY);
    assert!(store.prune().unwrap().sessions.is_empty());
    assert_eq!((store.listed(), store.stats().unwrap().sessions), (vec![held, pinned], 2));
    drop(writer);
    assert_eq!(store.listed(), [pinned]);
}

#[test]
fn the_store_remembers_the_period_for_programs_that_set_none() {
    let store = Fixture::new();
    let month = Retention::Days(30.try_into().unwrap());
    store.set_retention(Retention::Days(1.try_into().unwrap())).unwrap();
    Store::open(store.path("")).unwrap().set_retention(month).unwrap();
    let id = store.start("kept");
    store.wait(29 * DAY);
    store.prune().unwrap();
    assert_eq!((store.listed(), store.retention().unwrap()), (vec![id], month));
}

#[test]
fn a_routine_sweep_is_bounded_and_a_prune_is_not() {
    let store = Fixture::new();
    store.start("one");
    store.sql(
        "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 999)
         INSERT INTO sessions (id, stage, pinned, created_at, last_activity_at, workspace)
         SELECT format('%08x-0000-4000-8000-000000000000', i), 'listed', 0, 0, 0, x'2f' FROM n",
    );
    store.wait(8 * DAY);
    assert_eq!((store.sweep().unwrap().sessions.len(), store.prune().unwrap().sessions.len()), (800, 200));
}

#[test]
fn a_sweep_never_makes_a_free_session_busy() {
    let store = Fixture::new();
    let id = store.start("free");
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..1000 {
                drop(store.resume(id).unwrap());
                // What a killed holder leaves. On Windows, a sweep that is removing the file is in the way.
                while std::fs::write(store.path(&format!("claims/{id}")), "").is_err() {}
            }
        });
        while !writer.is_finished() {
            store.sweep().unwrap();
        }
    });
    store.sweep().unwrap();
    assert_eq!(store.path("claims").read_dir().unwrap().count(), 0);
}

#[test]
fn a_new_store_keeps_everything() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Store::open(&folder).unwrap().retention().unwrap(), Retention::Never);
    assert_eq!(Store::in_memory().unwrap().retention().unwrap(), Retention::Never);
}

#[test]
fn a_run_keeps_its_session_while_it_is_held_and_for_a_period_after_its_last_message() {
    let store = Fixture::new();
    let id = store.start("delegate");
    let mut run = store.resume(id).unwrap().delegate().unwrap();
    run.begin_turn(Message::user("task")).unwrap().finish(Outcome::Completed).unwrap();
    store.wait(8 * DAY);
    assert_eq!((store.listed(), store.session(id).unwrap().expires_at), (vec![id], None));

    run.begin_turn(Message::user("more")).unwrap().finish(Outcome::Completed).unwrap();
    drop(run);
    store.wait(6 * DAY);
    assert!(store.prune().unwrap().sessions.is_empty() && store.session(id).unwrap().expires_at.is_some());
    store.wait(DAY);
    assert_eq!(store.prune().unwrap().sessions[0].id, id);
}
