//! Several people in one database.

use serde_json::json;

use super::{bulky, counts, text_of};
use crate::support::*;

const TABLES: [&str; 6] = ["people", "commits", "streams", "packets", "payloads", "verdicts"];

#[test]
#[ignore = "needs PostgreSQL"]
fn one_role_cannot_alter_anothers_rows_even_if_it_made_the_tables() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    bob.raw(&["sessions", "sync", &postgres.url("bob"), "--yes"])
        .fails(1, &["permission denied", "--set-up"]);
    for _ in 0..2 {
        ann.raw(&["sessions", "sync", &postgres.url("ann"), "--set-up"]).ok();
    }
    for (machine, role) in [(&ann, "ann"), (&bob, "bob")] {
        machine.say(machine.start(role), "large", &bulky(1));
        machine.piped(&["sessions", "redact"], "some secret").ok();
        assert_eq!(machine.synced(&postgres.url(role)), [1, 0]);
    }

    let before = text_of(&postgres);
    for ((role, other), table) in
        [("ann", "bob"), ("bob", "ann")].into_iter().flat_map(|roles| TABLES.map(|table| (roles, table)))
    {
        let tried = |sql: &str| {
            postgres
                .sql_as(role, &sql.replace("{}", &format!("raw_sessions.{table}")).replace("OTHER", other))
        };
        assert_eq!(
            tried("SELECT count(*) > 0 FROM {} WHERE owner = 'OTHER'"),
            if table == "verdicts" { "f" } else { "t" }
        );
        assert_eq!(tried("UPDATE {} SET owner = owner WHERE owner = 'OTHER'"), "UPDATE 0");
        assert_eq!(tried("DELETE FROM {} WHERE owner = 'OTHER'"), "DELETE 0");
        assert!(tried("UPDATE {} SET owner = 'OTHER'").contains("row-level security"));
        let forged =
            r#"INSERT INTO {} SELECT (jsonb_populate_record(t, '{"owner": "OTHER"}')).* FROM {} AS t"#;
        assert!(tried(forged).contains("row-level security"));
        assert!(role == "ann" || tried("TRUNCATE {}").contains("permission denied"));
    }
    assert_eq!(text_of(&postgres).len(), before.len());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn others_sessions_come_on_request_and_stay_theirs() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let [as_ann, as_bob] = &["ann", "bob"].map(|role| postgres.url(role));
    let [redacted, deleted, continued, shared] =
        ["the private phrase", "two", "three", "both"].map(|text| ann.start(text));
    ann.say(continued, "costs", "something");
    bob.import(&[&ann.backup(), "--session", &shared.to_string()]);
    ann.store().rename(shared, "By Ann").unwrap();
    let own = bob.start("the private phrase");
    assert_eq!([ann.synced(as_ann), bob.synced(as_bob), ann.synced(as_ann)], [[4, 0], [2, 0], [0, 0]]);
    bob.raw(&["sessions", "sync", as_bob, "--from", "an'n"])
        .fails(1, &["nobody has pushed there as \"an'n\""]);
    assert_eq!(counts(&bob.sync(as_bob, &["--from", "ann"]), ["pushed", "pulled"]), [0, 3]);
    let session = |id| bob.store().session(id).unwrap();
    assert_eq!(
        (session(deleted).owner.as_deref(), session(shared).title.as_str(), bob.tokens()),
        (Some("ann"), "both", (0, 0))
    );
    assert!(bob.raw(&["sessions", "--all"]).ok().out.contains("ann's raw"));

    bob.say(continued, "by bob", "alone");
    assert_eq!(
        [bob.synced(as_bob), counts(&ann.sync(as_ann, &["--team"]), ["pushed", "pulled"])],
        [[0, 0], [0, 1]]
    );
    ann.raw(&["sessions", "delete", "--yes", &deleted.to_string(), &continued.to_string(), &own.to_string()])
        .ok();
    ann.piped(&["sessions", "redact"], "private phrase").ok();
    assert_eq!(
        counts(&ann.sync(as_ann, &["--team"]), ["deleted_there", "redacted_there", "pulled"]),
        [2, 1, 0]
    );

    let report = bob.sync(as_bob, &[]);
    assert_eq!((&report["deleted_here"], &report["diverged"]), (&json!(1), &json!([continued])));
    assert_eq!([redacted, own].map(|id| session(id).title), ["the [redacted]", "the private phrase"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn anothers_session_of_the_same_id_never_joins_or_displaces_ones_own() {
    let (postgres, [ann, bob, early, late]) = (Postgres::start(), [(); 4].map(|()| Sandbox::new()));
    let ([as_ann, as_bob], id) = (&["ann", "bob"].map(|role| postgres.url(role)), ann.start("by ann"));
    ann.raw(&["sessions", "sync", as_ann, "--set-up"]).ok();
    ann.merge_into(&bob);
    bob.say(id, "by", "bob");
    bob.synced(as_bob);
    assert_eq!(early.sync(as_ann, &["--team"])["pulled"], 1);
    ann.synced(as_ann);
    for machine in [&early, &late, &ann] {
        assert_eq!(machine.sync(as_ann, &["--team"])["pushed"], 0);
        assert_eq!(
            (machine.branches(&id.to_string()), machine.store().session(id).unwrap().owner),
            (vec!["by ann".into()], None)
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_owners_redaction_is_followed_across_a_wipe() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let ([as_ann, as_bob], id) =
        (&["ann", "bob"].map(|role| postgres.url(role)), ann.start("the private phrase"));
    ann.synced(as_ann);
    bob.sync(as_bob, &["--team"]);
    ann.piped(&["sessions", "redact"], "private phrase").ok();
    assert_eq!(
        ["--pull", "--dry-run", "--push"]
            .map(|flag| ann.sync(as_ann, &[flag])["has_unsent_redaction"].take()),
        [true, true, false]
    );
    postgres.sql("DROP SCHEMA raw_sessions CASCADE");
    ann.synced(as_ann);
    assert_eq!(
        (bob.json(&["sync", as_bob])["diverged"].take(), bob.context(&id.to_string())),
        (json!([]), vec!["the [redacted]".into()])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_next_sync_erases_what_one_could_not_of_an_owners_redaction() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let [as_ann, as_bob] = &["ann", "bob"].map(|role| postgres.url(role));
    ann.start("the private phrase");
    ann.synced(as_ann);
    bob.sync(as_bob, &["--team"]);
    ann.piped(&["sessions", "redact"], "private phrase").ok();
    ann.synced(as_ann);

    let reader = bob.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM items").unwrap();
    bob.raw(&["sessions", "sync", as_bob]).fails(1, &["an open reader", "sync again"]);
    reader.execute_batch("COMMIT").unwrap();
    assert!(bob.has_on_disk("private phrase"));
    bob.synced(as_bob);
    assert!(!bob.has_on_disk("private phrase"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn last_and_continue_never_pick_a_colleagues_session() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let in_anns_folder = |args: &[&str]| Ran::from(bob.command(args).current_dir(&ann.work).spawn().unwrap());
    let own = in_anns_folder(&["--json", "--shell", "echo mine"]).ok().json()["session"].take();
    let theirs = ann.echo(&[], "theirs");
    ann.sync(&postgres.url("ann"), &[]);
    assert_eq!(bob.sync(&postgres.url("bob"), &["--team"])["pulled"], 1);

    assert_eq!(in_anns_folder(&["sessions", "show", "last", "--json"]).ok().json()["session"]["id"], own);
    assert_eq!(in_anns_folder(&["-c", "--json", "--shell", "true"]).ok().json()["session"], own);
    assert!(bob.raw(&["-R", &theirs, "--shell", "true"]).ok().err.contains("ann's session"));
    bob.raw(&["sessions", "delete", "--yes", own.as_str().unwrap()]).ok();
    in_anns_folder(&["-c", "--shell", "true"]).fails(1, &["no session"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_could_change_other_peoples_history_is_warned() {
    let (postgres, ann, bob) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    ann.echo(&[], "theirs");
    ann.sync(&postgres.url("ann"), &[]);
    let is_warned = || {
        bob.raw(&["sessions", "sync", "--yes", &postgres.url("bob")]).ok().err.contains("row-level security")
    };
    assert!(!is_warned());
    postgres.sql("ALTER ROLE bob BYPASSRLS");
    assert!(is_warned());
}
