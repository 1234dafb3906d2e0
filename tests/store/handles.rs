//! What the handles that mask secrets and hide excluded folders give to a program.

use raw_sessions::*;

use crate::support::Fixture;

/// It is put together here, so that no scanner takes this file for a leak.
fn key() -> String {
    ["ghp", "x7Qm2LkP9vRt4WzA8bNc3DfG6hJs1YuE5oKi"].join("_")
}

#[test]
fn every_way_to_read_an_item_masks_its_note() {
    let store = Fixture::new();
    let id = store.start("hello");
    let mut message = Message::user("again");
    message.note = Some(format!("with {}", key()));
    store.say(id, [message]);
    let item = store.newest(id).pop().unwrap();

    let messages = [
        store.with_secrets_masked().context(id, None).unwrap().pop().unwrap(),
        store.with_secrets_masked().item(id, item.anchor).unwrap().message,
        store.with_secrets_masked().recall(id, item.message.recall_id.unwrap()).unwrap().message,
    ];
    for message in messages {
        assert!(message.note.as_ref().unwrap().starts_with("with [masked"), "{message:?}");
    }
}

#[test]
fn a_finding_that_has_been_through_json_can_still_be_counted_and_redacted() {
    let store = Fixture::new();
    let id = store.start(format!("use {}", key()));
    let json = serde_json::to_string(&store.findings(None, |_, _| {}).unwrap()).unwrap();
    let findings: Vec<Finding> = serde_json::from_str(&json).unwrap();
    assert_eq!(store.count_occurrences(&findings, |_, _| {}).unwrap(), [1]);
    assert_eq!(store.redact_findings(&findings, |_, _| {}).unwrap().occurrences, 1);
    assert_eq!(store.texts([&store.newest(id)[0].message]), ["use [redacted]"]);
}

#[test]
fn a_models_handle_has_nothing_of_an_excluded_folder_and_cannot_delete_it() {
    let store = Fixture::new();
    let id = store.start("private");
    store.resume(id).unwrap().record_usage("m", Usage::new(Some(1), Some(1), None)).unwrap();
    store.exclude(store.workspace.path()).unwrap();

    let for_model = store.for_model();
    assert!(for_model.stats().unwrap().largest.is_empty());
    assert!(for_model.usage_report(&UsageQuery::new(UsageBy::Workspace)).unwrap().is_empty());
    assert!(matches!(for_model.delete_expired(id), Err(Error::NotFound { .. })));
    let rows_of_usage = |store: &Store| {
        let mut rows = 0;
        let count = |_: &[String], _: &[serde_json::Value]| {
            rows += 1;
            Ok(())
        };
        store.query(&SqlQuery::new("SELECT workspace FROM usage"), count).unwrap();
        rows
    };
    assert_eq!([&for_model, &store].map(rows_of_usage), [0, 1]);
}
