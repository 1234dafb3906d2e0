//! Listing and paging with 10,000 sessions, one of them of 200,000 items.

use raw_sessions::{HistoryQuery, ListQuery, Message};

use crate::measure::{Home, add_turn, median_millis, report, text};

pub(crate) fn run() {
    let (home, random) = (Home::new(), &mut fastrand::Rng::with_seed(1));
    let store = home.store();
    for _ in 1..10_000 {
        store.create(home.workspace()).unwrap().begin_turn(Message::user(text(random, 200))).unwrap();
    }
    let mut long = store.create(home.workspace()).unwrap();
    (0..4000).for_each(|_| add_turn(&mut long, random, 50, 300));
    let id = { long }.id();

    let before = |newer_items| {
        let mut query = HistoryQuery::default();
        query.limit = newer_items;
        store.history(id, &query).unwrap().next_cursor.unwrap().to_string()
    };
    let (second, oldest) = (before(20), before(199_980));
    report("library: list 20", median_millis(501, || drop(store.list(&ListQuery::default()).unwrap())), "ms");
    report(
        "library: page of 20",
        median_millis(501, || drop(store.history(id, &HistoryQuery::default()).unwrap())),
        "ms",
    );
    drop(store);

    let id = id.to_string();
    home.report_added("raw sessions", &["sessions"]);
    home.report_added("raw sessions show", &["sessions", "show", &id]);
    home.report_added(
        "raw sessions show --before, second page",
        &["sessions", "show", &id, "--before", &second],
    );
    home.report_added(
        "raw sessions show --before, oldest page",
        &["sessions", "show", &id, "--before", &oldest],
    );
    home.report_added("raw sessions stats", &["sessions", "stats"]);
}
