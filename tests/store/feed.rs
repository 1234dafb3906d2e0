//! The store's id and its change feed.

use raw_sessions::*;

use crate::support::{DAY, Fixture};

/// What has changed since `cursor`, which moves on.
fn news(store: &Store, cursor: &mut Option<Cursor>) -> Vec<(SessionId, ChangeKind)> {
    let changes = store.changes(cursor.as_ref(), usize::MAX).unwrap();
    *cursor = Some(changes.cursor.to_string().parse().unwrap());
    changes.sessions.iter().map(|change| (change.id, change.kind)).collect()
}

#[test]
fn every_kind_of_change_is_reported_once_and_reading_is_none() {
    let (store, mut cursor) = (Fixture::new(), None);
    let [id, other] = ["one", "two"].map(|prompt| store.start(prompt));
    assert_eq!(news(&store, &mut cursor), [(id, ChangeKind::Updated), (other, ChangeKind::Updated)]);

    let writer = || store.resume(id).unwrap();
    let changes: [&dyn Fn(); 7] = [
        &|| store.say(id, [Message::user("a secret word"), Message::assistant("more")]),
        &|| store.rename(id, "name").unwrap(),
        &|| store.set_pinned(id, true).unwrap(),
        &|| writer().checkout("n1".parse().unwrap()).unwrap(),
        &|| writer().record_usage("model", Usage::default()).unwrap(),
        &|| writer().attach("page", "text").unwrap(),
        &|| drop(store.redact("a secret", |_, _| {}).unwrap()),
    ];
    for change in changes {
        change();
        assert_eq!(news(&store, &mut cursor), [(id, ChangeKind::Updated)]);
        drop((store.newest(id), store.sweep().unwrap()));
        assert_eq!(news(&store, &mut cursor), []);
    }

    store.delete(id, Unfinished::Refuse).unwrap();
    store.wait(8 * DAY);
    store.sweep().unwrap();
    let gone = [(id, ChangeKind::Deleted), (other, ChangeKind::Expired)];
    assert_eq!([news(&store, &mut cursor), news(&store, &mut None)], [gone; 2]);
}

#[test]
fn the_feed_pages_and_refuses_the_cursor_of_another_store() {
    let store = Fixture::new();
    let ids = ["one", "two", "three"].map(|prompt| store.start(prompt));
    let first = store.changes(None, 2).unwrap();
    store.rename(ids[0], "again").unwrap();
    let rest = store.changes(Some(&first.cursor), 2).unwrap();
    let listed: Vec<SessionId> =
        first.sessions.iter().chain(&rest.sessions).map(|change| change.id).collect();
    assert_eq!(listed, [ids[0], ids[1], ids[2], ids[0]]);

    let backup =
        Store::open(store.backup(store.root.path().join("copy"), |_, _| {}).unwrap().folder).unwrap();
    assert_ne!(backup.id().unwrap(), store.id().unwrap());
    assert_eq!(Store::open(store.path("")).unwrap().stats().unwrap().id, store.id().unwrap());
    assert_eq!(backup.changes(Some(&first.cursor), 2).unwrap_err().kind(), ErrorKind::InvalidInput);
}
