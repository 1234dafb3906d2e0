use std::fs;
use std::path::Path;

use raw_sessions::*;

use crate::support::{Fixture, files_in, noise};

fn contents(folder: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let outside = files_in(folder).into_iter().filter(|file| !file.starts_with(folder.join("stores")));
    outside.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

#[test]
fn a_foreign_database_and_its_neighbours_stay_byte_for_byte() {
    let (source, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let foreign = rusqlite::Connection::open(source.path().join("sessions.sqlite")).unwrap();
    foreign
        .execute_batch(
            "PRAGMA journal_mode = WAL; CREATE TABLE sessions (x); INSERT INTO sessions VALUES (1)",
        )
        .unwrap();
    for file in files_in(source.path()) {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    fs::create_dir(folder.path().join("payloads")).unwrap();
    fs::write(folder.path().join("payloads/theirs.zst"), "theirs").unwrap();
    let before = contents(folder.path());

    for sessions in 1..=2 {
        let store = Store::open(&folder).unwrap();
        store
            .create(Workspace::at(".").unwrap())
            .unwrap()
            .begin_turn(Message::user(noise(1, 50_000)))
            .unwrap();
        store.prune().unwrap();
        assert!(store.folder().unwrap().starts_with(folder.path().join("stores")));
        assert_eq!(store.stats().unwrap().sessions, sessions);
    }
    assert_eq!(contents(folder.path()), before);

    fs::remove_file(folder.path().join("sessions.sqlite")).unwrap();
    assert_eq!(Store::open(&folder).unwrap().stats().unwrap().sessions, 2);
}

#[test]
fn a_store_in_memory_has_one_writer_per_session_too() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create(Workspace::at(".").unwrap()).unwrap();
    session.begin_turn(Message::user("one")).unwrap();
    assert!(matches!(store.resume(session.id()), Err(Error::Busy { .. })));
    let id = { session }.id();
    assert_eq!(store.resume(id).unwrap().context().unwrap().len(), 1);
}

#[test]
fn a_newer_store_is_refused_with_both_versions() {
    for bump in ["PRAGMA user_version = 9", "UPDATE refinery_schema_history SET version = version + 6"] {
        let store = Fixture::new();
        store.sql(bump);
        let error = Store::open(store.path("")).unwrap_err();
        assert!(matches!(error, Error::NewerStore { found: 9, supported: 3, .. }), "{error}");
    }
}

#[test]
fn an_open_store_notices_that_a_newer_raw_has_upgraded_it() {
    let store = Fixture::new();
    let mut session = store.resume(store.start("first")).unwrap();
    store.sql("PRAGMA user_version = 9");
    let errors = [store.stats().unwrap_err(), session.begin_turn(Message::user("second")).unwrap_err()];
    assert!(errors.iter().all(
        |error| matches!(error, Error::NewerStore { path, .. } if *path == store.path("sessions.sqlite"))
    ));
    store.sql("PRAGMA user_version = 2");
    assert_eq!(store.newest(session.id()).len(), 1);
}

#[test]
fn a_damaged_database_is_reported_and_never_replaced() {
    let Fixture { store, root, .. } = Fixture::new();
    drop(store);
    let path = root.path().join("raw/sessions.sqlite");
    let good = fs::read(&path).unwrap();
    for bad in [
        noise(1, 9000).into_bytes(),
        Vec::new(),
        good[..5000].to_vec(),
        [&good[..100], &[7; 20_000]].concat(),
    ] {
        fs::write(&path, &bad).unwrap();
        let error = Store::open(root.path().join("raw")).unwrap_err();
        assert!(matches!(error, Error::Database { fault: DatabaseFault::Damaged, .. }), "{error}");
        assert_eq!(fs::read(&path).unwrap(), bad);
    }
}

#[test]
fn opening_reading_and_upkeep_do_not_wait_for_a_writer() {
    let store = Fixture::new();
    let id = store.start("hello");
    let writer = rusqlite::Connection::open(store.path("sessions.sqlite")).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();

    let far_future = Store::options().clock(|| Timestamp::MAX).open(store.path("")).unwrap();
    assert!(far_future.sweep().unwrap().sessions.is_empty());
    far_future.set_retention(Retention::Never).unwrap();
    assert_eq!(far_future.session(id).unwrap().expires_at, None);
}

#[test]
fn any_folder_name_will_do() {
    let root = tempfile::tempdir().unwrap();
    #[cfg(target_os = "linux")]
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"a b?c#d%41\xff");
    // APFS takes only UTF-8, and Windows no question mark.
    #[cfg(not(target_os = "linux"))]
    let name = if cfg!(windows) { "a b é#d%41" } else { "a b?c#d%41" };
    let folder = root.path().join(name);
    assert_eq!(Store::open(&folder).unwrap().stats().unwrap().path, folder.join("sessions.sqlite"));
    assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
}

#[test]
fn the_callback_of_a_query_can_read_a_store_in_memory() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create(Workspace::at(".").unwrap()).unwrap();
    session.begin_turn(Message::user("hello")).unwrap().finish(Outcome::Completed).unwrap();
    let (sender, titles) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        store.query(&SqlQuery::new("SELECT id FROM sessions"), |_, row| {
            let title = store.session(row[0].as_str().unwrap().parse().unwrap()).unwrap().title;
            sender.send(title).map_err(std::io::Error::other)
        })
    });
    // The limit only keeps a deadlock from hanging the tests.
    assert_eq!(titles.recv_timeout(std::time::Duration::from_secs(60)).unwrap(), "hello");
}

#[test]
fn dropping_a_store_closes_its_database_at_once() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..300 {
        drop(Store::open(&folder).unwrap());
        // SQLite removes the WAL as the last connection closes.
        let has_wal = files_in(folder.path()).iter().any(|file| file.ends_with("sessions.sqlite-wal"));
        assert!(!has_wal);
    }
}
