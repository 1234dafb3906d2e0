use raw_sessions::*;

use crate::support::{DAY, Fixture, noise};

#[test]
fn checkout_branches_and_keeps_the_path_left_behind() {
    let store = Fixture::new();
    let id = store.start("root");
    let root = store.session(id).unwrap().active_leaf;
    store.say(id, [Message::user("left"), Message::assistant("l")]);
    let left = store.session(id).unwrap().active_leaf;
    store.resume(id).unwrap().checkout(root).unwrap();
    store.say(id, [Message::user("right")]);

    assert_eq!(store.texts(&store.context(id, None).unwrap()), ["root", "right"]);
    assert_eq!(store.texts(&store.context(id, Some(left)).unwrap()), ["root", "left", "l"]);
    let tree = store.tree(id).unwrap();
    let drawn: Vec<_> =
        tree.nodes.iter().map(|node| (node.preview.as_str(), node.parent, node.active)).collect();
    assert_eq!(drawn, [("root", None, true), ("left", Some(root), false), ("right", Some(root), true)]);
    assert_eq!(tree.branch_count, 2);
    let items = store.newest(id);
    assert_eq!(store.read(id, items[0].anchor, 0, 9).unwrap().next_anchor, Some(items[1].anchor));
    assert_eq!(store.read(id, items[1].anchor, 0, 9).unwrap().previous_anchor, Some(items[0].anchor));
    assert!(matches!(
        store.resume(id).unwrap().checkout("n3".parse().unwrap()),
        Err(Error::UnknownNode { .. })
    ));
}

#[test]
fn a_compaction_holds_the_exact_context_and_the_history_keeps_all() {
    let store = Fixture::new();
    let id = store.start("old");
    let before = store.session(id).unwrap().active_leaf;
    let large = noise(1, 50_000);
    store
        .resume(id)
        .unwrap()
        .compact("summary", vec![Message::user("kept"), Message::assistant(large.as_str())])
        .unwrap();
    store.say(id, [Message::user("new")]);

    assert_eq!(store.texts(&store.context(id, None).unwrap()), ["kept", &large, "new"]);
    assert_eq!(store.texts(&store.context(id, Some(before)).unwrap()), ["old"]);
    assert_eq!(store.texts(store.newest(id).iter().map(|item| &item.message)), ["old", "summary", "new"]);

    store.sql("UPDATE contexts SET record = x'00'");
    assert_eq!(store.texts(&store.context(id, None).unwrap()), ["old", "new"]);
}

#[test]
fn a_fork_is_independent_keeps_anchors_and_counts_no_usage_twice() {
    let store = Fixture::new();
    let id = store.start(noise(1, 40_000));
    store.resume(id).unwrap().record_usage("m", Usage::new(Some(100), None, None)).unwrap();
    store.say(id, [Message::user("abandoned")]);
    store.resume(id).unwrap().checkout("n1".parse().unwrap()).unwrap();
    store.say(id, [Message::user("kept")]);
    let original = store.newest(id);

    store.wait(6 * DAY);
    let copy = store.fork(id, None).unwrap();
    store.resume(copy).unwrap().record_usage("m", Usage::new(Some(50), None, None)).unwrap();
    store.wait(2 * DAY);
    assert_eq!(store.prune().unwrap().sessions[0].id, id);

    assert_eq!(store.newest(copy), original);
    assert_eq!(store.text(&original[0].message.content).unwrap(), noise(1, 40_000));
    assert_eq!(
        store.usage_report(&UsageQuery::new(UsageBy::Model)).unwrap()["m"].usage.input_tokens,
        Some(150)
    );
}
