//! Originals go to a remote only if they are asked for.

use raw_sessions::{JournalEntry, JournalOptions};

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn originals_stay_here_until_asked_for_and_then_follow_growth_and_redaction() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let mut transcript = laptop.transcript(Agent::Claude);
    transcript
        .turn("first", &bulky(1), "yes")
        .aside(serde_json::json!({ "type": "progress", "data": "only-in-the-file" }));
    let path = transcript.save(&laptop.home);
    laptop.import(&[]);
    sync_in_turn(&postgres.url("ann"), [&laptop, &desktop]);
    assert!(desktop.kept().is_empty() && !text_of(&postgres).contains("only-in-the-file"));

    let exchange = || [&laptop, &desktop].map(|machine| machine.sync(&postgres.url("ann"), &["--originals"]));
    for _ in 0..2 {
        exchange();
        assert!(desktop.original(ID) == std::fs::read(&path).unwrap());
        transcript.turn("more", "out", "yes").save(&laptop.home);
    }
    exchange();
    assert_eq!(exchange().map(|report| counts(&report, ["pushed", "pulled"])), [[0, 0]; 2]);
    assert_eq!(desktop.kept().len(), 1);

    laptop.piped(&["sessions", "redact"], "only-in-the-file").ok();
    exchange();
    assert!(!text_of(&postgres).contains("only-in-the-file"));
    let redacted = std::fs::read_to_string(&path).unwrap().replace("only-in-the-file", "[redacted]");
    assert!(desktop.kept().iter().all(|(_, bytes)| *bytes == redacted.as_bytes()));
    assert!(desktop.restore(ID)[0].starts_with(&desktop.home));
    desktop.import(&[]);
    assert_eq!(desktop.shared_state(), laptop.shared_state());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_a_journal_that_two_machines_add_to_the_later_wins_whole_and_no_other_person_opens_it() {
    let (postgres, laptop, desktop, bob) =
        (Postgres::start(), Sandbox::new(), Sandbox::new(), Sandbox::new());
    let open = |machine: &Sandbox| {
        let options = JournalOptions::new("mine", "j", raw_sessions::Workspace::at(&machine.home).unwrap());
        machine.store().journal(options).unwrap()
    };
    let lines_on = |machine: &Sandbox| open(machine).read().unwrap().lines;
    // Each line is long enough to be a segment of its own.
    let append = |machine: &Sandbox, word: &str| {
        let mut journal = open(machine);
        journal.read().unwrap();
        journal.append(JournalEntry::new(format!("[{:?}]\n", format!("{word} ").repeat(5000)))).unwrap();
    };
    let sync = |machine: &Sandbox| machine.sync(&postgres.url("ann"), &["--originals"]);
    append(&laptop, "first");
    sync(&laptop);
    sync(&desktop);
    assert!(lines_on(&desktop) == lines_on(&laptop));

    append(&laptop, "laptop");
    sync(&laptop);
    append(&desktop, "desktop");
    sync(&desktop);
    append(&laptop, "latest");
    let latest = lines_on(&laptop);
    for _ in 0..3 {
        for machine in [&laptop, &desktop] {
            sync(machine);
            assert!(lines_on(machine) == latest);
        }
    }
    assert_eq!([&laptop, &desktop].map(|machine| counts(&sync(machine), ["pushed", "pulled"])), [[0, 0]; 2]);
    assert!(desktop.kept().iter().any(|(_, bytes)| bytes.ends_with(b"desktop \"]\n")));

    assert_eq!(counts(&bob.sync(&postgres.url("bob"), &["--originals", "--from", "ann"]), ["pulled"]), [1]);
    assert!(!bob.kept().is_empty() && lines_on(&bob).is_empty());
    append(&bob, "bob");
    assert_ne!(open(&bob).session().unwrap(), open(&laptop).session().unwrap());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_role_that_made_the_tables_can_admit_originals() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    sandbox.start("hello");
    sandbox.raw(&["sessions", "sync", &postgres.url("ann"), "--set-up"]).ok();
    let as_other = ["sessions", "sync", &postgres.url("bob"), "--yes", "--originals"];
    sandbox.raw(&as_other).fails(1, &["not set up for originals", "--set-up --originals"]);
    sandbox.raw(&["sessions", "sync", &postgres.url("ann"), "--set-up", "--originals"]).ok();
    sandbox.raw(&as_other).ok();

    // A later format may have other tables.
    postgres.sql(
        "DROP TABLE raw_sessions.commits; CREATE OR REPLACE VIEW raw_sessions.format AS SELECT 3 AS version",
    );
    sandbox.raw(&as_other).fails(1, &["format 3", "upgrade raw"]);
}
