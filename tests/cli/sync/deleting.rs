//! Deletions travel, and expiry does not.

use raw_sessions::Message;
use serde_json::json;

use super::{bulky, counts, sync_in_turn, text_of};
use crate::support::*;

const DELETED: [&str; 2] = ["deleted_here", "deleted_there"];

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deletion_reaches_every_store_and_its_usage_stays() {
    let (postgres, [laptop, desktop, server]) = (Postgres::start(), [(); 3].map(|()| Sandbox::new()));
    let (url, id) = (&postgres.url("ann"), laptop.start("regretted"));
    laptop.say(id, "large", &bulky(1));
    let backup = laptop.backup();
    sync_in_turn(url, [&laptop, &desktop]);
    desktop.raw(&["sessions", "delete", "--yes", &id.to_string()]).ok();
    assert_eq!(
        [&desktop, &laptop, &server].map(|machine| counts(&machine.sync(url, &[]), DELETED)),
        [[0, 1], [1, 0], [0, 0]]
    );
    assert!(
        [&laptop, &server].iter().all(|machine| machine.listed().is_empty() && machine.tokens() == (10, 1))
    );
    assert!(
        !text_of(&postgres).contains("regretted")
            && postgres.sql("SELECT count(*) FROM raw_sessions.payloads") == "0"
    );

    // Restoring it is deliberate too.
    laptop.import(&[&backup]);
    assert_eq!([&laptop, &desktop, &server].map(|machine| machine.synced(url)), [[1, 0], [0, 1], [0, 1]]);
    assert!(
        desktop.shared_state() == laptop.shared_state() && server.shared_state() == laptop.shared_state()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_that_was_used_after_its_deletion_stays_whichever_syncs_first() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    for order in [[&laptop, &desktop], [&desktop, &laptop]] {
        let (url, id) = (&postgres.url("ann"), laptop.start("one"));
        let mut run = laptop.store().resume(id).unwrap().delegate().unwrap();
        run.begin_turn(Message::user("delegated")).unwrap().finish(raw_sessions::Outcome::Completed).unwrap();
        drop(run);
        sync_in_turn(url, [&laptop, &desktop]);
        laptop.raw(&["sessions", "delete", "--force", &id.to_string()]).ok();
        desktop.say(id, "still", "needed");
        sync_in_turn(url, [order[0], order[1], order[0]]);
        assert_eq!(
            (laptop.branches(&id.to_string()), laptop.store().children(id).unwrap().len()),
            (vec!["one still needed".into()], 1)
        );
        assert_eq!(laptop.shared_state(), desktop.shared_state());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn deleting_many_of_another_machines_sessions_asks_first_at_either_end() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, ids) = (&postgres.url("ann"), [(); 6].map(|()| laptop.start("one").to_string()));
    let sync = ["sessions", "sync", url, "--all"];
    let delete_all = || {
        desktop
            .raw(&[&["sessions", "delete", "--yes"], &ids.each_ref().map(String::as_str)[..]].concat())
            .ok()
    };
    desktop.start("agreed to");
    sync_in_turn(url, [&laptop, &desktop]);
    delete_all();
    desktop.start("goes all the same");
    assert_eq!(
        desktop.raw(&sync).fails(1, &["6 sessions from other machines", "--yes"]).out,
        "Pushed 1 session and pulled 0 sessions.\n"
    );
    Terminal::start(&desktop.command(&sync)).sees("everywhere?").press("n\r").sees("pulled 6 sessions");

    delete_all();
    assert_eq!(counts(&desktop.sync(url, &[]), DELETED), [0, 6]);
    laptop.raw(&sync).fails(1, &["has deleted 6 sessions", &ids[0][..8]]);
    Terminal::start(&laptop.command(&sync)).sees("here too?").press("n\r").sees("Pushed 6 sessions");
    assert_eq!((desktop.synced(url), desktop.listed().len()), ([0, 6], 8));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn expiry_is_local_and_what_has_expired_comes_back_under_a_longer_period() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    laptop.set("sessions.retention_days", "never");
    laptop.listed();
    let (url, [recent, old]) =
        (&postgres.url("ann"), [3, 30].map(|days| laptop.save_at(&laptop.work, days, [Message::user("x")])));
    laptop.synced(url);
    desktop.expire_after_a_week();
    assert_eq!(counts(&desktop.sync(url, &[]), ["pulled", "too_old"]), [1, 1]);

    desktop.set("sessions.retention_days", 1);
    desktop.raw(&["sessions", "prune"]).ok();
    laptop.store().rename(recent, "no message").unwrap();
    assert_eq!([&laptop, &desktop].map(|machine| machine.synced(url)), [[1, 0], [0, 0]]);
    desktop.set("sessions.retention_days", "never");
    assert_eq!([&desktop, &laptop].map(|machine| machine.synced(url)), [[0, 2], [0, 0]]);
    assert_eq!((&desktop.listed()[1]["id"], laptop.listed().len()), (&json!(old), 2));

    laptop.say(recent, "a message", "at last");
    assert_eq!([&laptop, &desktop].map(|machine| machine.synced(url)), [[1, 0], [0, 1]]);
    assert_eq!(laptop.shared_state(), desktop.shared_state());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deletion_does_not_take_a_turn_that_its_machine_never_had() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    for is_pushed in [false, true] {
        let (url, id) = (&postgres.url("ann"), laptop.start("one"));
        sync_in_turn(url, [&laptop, &desktop]);
        laptop.say(id, "the only", "copy");
        if is_pushed {
            drop(laptop.sync(url, &[]))
        } else {
            desktop.say(id, "a later", "turn")
        }
        desktop.raw(&["sessions", "delete", "--yes", &id.to_string()]).ok();
        let kept = [&desktop, &laptop, &desktop].map(|machine| counts(&machine.sync(url, &[]), ["kept"]));
        assert_eq!(
            (kept.concat().iter().sum::<u64>(), desktop.branches(&id.to_string())),
            (if is_pushed { 1 } else { 2 }, vec!["one the only copy".into()])
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restored_session_outlives_its_deletion_on_another_remote_or_in_an_old_dump() {
    let ([first, second], [laptop, desktop, new]) =
        ([(); 2].map(|()| Postgres::start()), [(); 3].map(|()| Sandbox::new()));
    let ([one, two], records) =
        (&[&first, &second].map(|postgres| postgres.url("ann")), [laptop.claude(1, "user", "one")]);
    laptop.import_claude(&records);
    sync_in_turn(one, [&laptop]);
    sync_in_turn(two, [&laptop]);
    laptop.raw(&["sessions", "delete", "--yes", ID]).ok();
    sync_in_turn(one, [&laptop, &desktop]);
    sync_in_turn(two, [&laptop]);
    first.run("pg_dump", &["--clean", "-f", "dump.sql", "history"]);
    laptop.merge_into(&new);

    laptop.import(&["--force"]);
    sync_in_turn(one, [&laptop, &desktop]);
    sync_in_turn(two, [&desktop]);
    first.run("psql", &["-f", "dump.sql", "history"]);
    sync_in_turn(one, [&desktop, &laptop, &new]);
    assert_eq!([&laptop, &desktop, &new].map(|machine| machine.listed().len()), [1; 3]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn cleanup_keeps_a_session_whose_folder_is_on_another_machine() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let id = laptop.start("one");
    sync_in_turn(&postgres.url("ann"), [&laptop, &desktop]);
    drop(laptop);
    assert_eq!(desktop.json(&["cleanup", "--yes"]), json!({ "deleted": [], "kept": [id] }));
}
