//! Each store has its own retention period, and none loses what another still uses.

use serde_json::json;

use super::{sync_in_turn, text_of};
use crate::support::*;

fn two_machines() -> (Postgres, Sandbox, Sandbox) {
    let machines = (Postgres::start(), Sandbox::new(), Sandbox::new());
    machines.1.expire_after_a_week();
    machines.2.expire_after_a_week();
    machines
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn a_pin_on_another_machine_keeps_a_session_with_its_unsent_turn_and_brings_back_an_expired_one() {
    let (postgres, laptop, desktop) = two_machines();
    let url = postgres.url("ann");
    let [continued, idle, _unpinned] = ["continued", "idle", "unpinned"].map(|word| laptop.echo(&[], word));
    sync_in_turn(&url, [&laptop, &desktop]);
    desktop.raw(&["sessions", "pin", &continued, &idle]).ok();
    desktop.json(&["sync", "--all", &url]);
    laptop.echo(&["-R", &continued], "unsent");

    laptop.go_to_day(8);
    laptop.raw(&["sessions", "prune"]).ok();
    laptop.sync(&url, &[]);
    assert_eq!(laptop.ids(), [&*continued, &idle]);
    assert_eq!(laptop.history(&continued).len(), 4);
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn an_expired_session_can_be_deleted_from_the_remote_and_comes_back_under_a_longer_period() {
    let (postgres, laptop, _) = two_machines();
    let url = postgres.url("ann");
    let (wanted, regretted) = (laptop.echo(&[], "wanted"), LiveTranscript::new(&laptop, "work"));
    regretted.turn(&laptop, "regretted", "ok").run().turn(&laptop, "regretted task", "done");
    laptop.import(&[]);
    laptop.raw(&["sessions", "unpin", &regretted.id]).ok();
    laptop.sync(&url, &[]);
    laptop.go_to_day(8);
    laptop.raw(&["sessions", "prune"]).ok();
    assert_eq!((laptop.synced(&url), laptop.ids()), ([0, 0], vec![]));

    laptop.raw(&["sessions", "delete", "--yes", &regretted.id]).ok();
    laptop.set("sessions.retention_days", "never");
    assert_eq!((laptop.synced(&url), laptop.ids()), ([0, 1], vec![wanted]));
    assert!(!text_of(&postgres).contains("regretted"));
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn a_session_whose_run_goes_on_elsewhere_is_not_too_old_to_pull() {
    let (postgres, laptop, desktop) = two_machines();
    let transcript = LiveTranscript::new(&laptop, "work");
    let run = transcript.turn(&laptop, "delegate", "ok").run();
    laptop.import(&[]);
    laptop.raw(&["sessions", "unpin", &transcript.id]).ok();
    laptop.go_to_day(6);
    run.turn(&laptop, "task", "done");
    laptop.import(&[]);
    laptop.sync(&postgres.url("ann"), &[]);
    desktop.go_to_day(8);
    desktop.sync(&postgres.url("ann"), &[]);
    assert_eq!(
        desktop.column("SELECT text FROM messages WHERE role = 'user' ORDER BY 1"),
        ["delegate", "task"]
    );
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn a_purge_also_takes_from_the_remote_what_has_expired_here() {
    let (postgres, laptop, _) = two_machines();
    laptop.echo(&[], "confidential");
    laptop.sync(&postgres.url("ann"), &[]);
    laptop.go_to_day(8);
    laptop.json(&["prune"]);
    laptop.json(&["exclude", ".", "--purge", "--yes"]);
    laptop.sync(&postgres.url("ann"), &[]);
    assert!(!text_of(&postgres).contains("confidential"));
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn an_expired_session_that_is_restored_from_an_older_backup_gets_its_later_turns_and_sends_its_new_ones() {
    let (postgres, laptop, desktop) = two_machines();
    let url = postgres.url("ann");
    let id = laptop.echo(&[], "backed-up");
    laptop.json(&["backup", "../nas"]);
    laptop.echo(&["-R", &id], "only-synced");
    laptop.sync(&url, &[]);
    [&laptop, &desktop].iter().for_each(|machine| machine.go_to_day(8));
    laptop.raw(&["sessions", "prune"]).ok();

    laptop.import(&["../nas"]);
    laptop.echo(&["-R", &id], "after-restore");
    laptop.sync(&url, &[]);
    desktop.sync(&url, &[]);
    for machine in [&laptop, &desktop] {
        let sql = "SELECT trim(text, char(10)) FROM messages WHERE role != 'user' AND text NOT LIKE '%echo%' ORDER BY 1";
        assert_eq!(
            machine.json(&["sql", sql])["rows"],
            json!([["after-restore"], ["backed-up"], ["only-synced"]])
        );
    }
    assert_eq!(laptop.synced(&url), [0, 0]);
}
