//! A wrong clock erases nothing, and leaves no session out of order.

use raw_sessions::{Message, Outcome, SessionId, Store, Timestamp, Workspace};

use crate::support::*;

/// The store, with a clock that is ahead by so many days.
fn ahead(sandbox: &Sandbox, days: i64) -> Store {
    Store::options()
        .clock(move || Timestamp::now() + jiff::SignedDuration::from_hours(24 * days))
        .open(sandbox.state())
        .unwrap()
}

fn write(store: &Store, sandbox: &Sandbox, prompt: &str) -> SessionId {
    let mut session = store.create(Workspace::at(&sandbox.work).unwrap()).unwrap();
    session.begin_turn(Message::user(prompt)).unwrap().finish(Outcome::Completed).unwrap();
    session.id()
}

fn titles(sandbox: &Sandbox) -> Vec<String> {
    sandbox.listed().iter().map(|session| session["title"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_clock_far_ahead_hides_sessions_and_erases_none_until_it_has_stayed_a_day() {
    let sandbox = Sandbox::new();
    sandbox.expire_after_a_week();
    sandbox.save([Message::user("kept")]);
    let wrong = ahead(&sandbox, 3650);
    assert!(wrong.sweep().unwrap().sessions.is_empty() && wrong.stats().unwrap().sessions == 0);
    assert_eq!(wrong.backup(sandbox.home.join("copy"), |_, _| {}).unwrap().sessions, 1);
    assert_eq!(titles(&sandbox), ["kept"]);

    assert!(ahead(&sandbox, 3651).sweep().unwrap().sessions.is_empty());
    assert_eq!(ahead(&sandbox, 3652).sweep().unwrap().sessions.len(), 1);
}

#[test]
fn pruning_and_an_ordinary_absence_erase_at_once() {
    for (days, prunes) in [(8, false), (29, false), (3650, true)] {
        let sandbox = Sandbox::new();
        sandbox.expire_after_a_week();
        sandbox.save([Message::user("old")]);
        let later = ahead(&sandbox, days);
        assert_eq!(if prunes { later.prune() } else { later.sweep() }.unwrap().sessions.len(), 1);
    }
}

#[test]
fn a_session_written_by_a_wrong_clock_is_kept_in_its_place() {
    for days in [-3650, 3650] {
        let sandbox = Sandbox::new();
        sandbox.expire_after_a_week();
        sandbox.save([Message::user("before")]);
        write(&ahead(&sandbox, days), &sandbox, "during");
        assert_eq!(titles(&sandbox), ["during", "before"]);
        sandbox.save([Message::user("after")]);
        assert_eq!(titles(&sandbox), ["after", "during", "before"]);
        assert_eq!(ahead(&sandbox, 8).sweep().unwrap().sessions.len(), 3);
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_store_that_a_wrong_clock_began_recovers() {
    for shift in ["-3650d", "+3650d"] {
        let sandbox = Sandbox::new();
        sandbox.script(&format!("faketime -f {shift} $RAW --shell 'echo during'")).ok();
        sandbox.expire_after_a_week();
        assert_eq!(titles(&sandbox), ["$ echo during"]);
        sandbox.raw(&["--shell", "echo after"]).ok();
        assert_eq!(titles(&sandbox), ["$ echo after", "$ echo during"]);
        assert!(sandbox.json(&["prune"])["sessions"].as_array().unwrap().is_empty());
        assert_eq!(titles(&sandbox), ["$ echo after", "$ echo during"]);
        assert_eq!(ahead(&sandbox, 8).sweep().unwrap().sessions.len(), 2);
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_is_only_weeks_behind_erases_nothing_either() {
    let sandbox = Sandbox::new();
    sandbox.script("$RAW --shell 'echo before' && faketime -f -20d $RAW --shell 'echo during'").ok();
    assert_eq!(titles(&sandbox), ["$ echo during", "$ echo before"]);
}
