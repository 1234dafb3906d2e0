//! Secrets stay at home, and a redaction follows one that has not.

use raw_sessions::Message;
use serde_json::json;

use super::{bulky, counts, sync_in_turn, text_of};
use crate::secrets::token;
use crate::support::*;

const PHRASE: &str = "correct horse battery";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_with_a_finding_is_held_back_until_that_is_erased_or_dismissed() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, [real, harmless]) = (&postgres.url("ann"), [1, 2].map(token));
    let [erased, dismissed, _] = [&real, &harmless, "clean"].map(|text| laptop.start(&format!("use {text}")));
    let first = laptop.raw(&["sessions", "sync", url, "--yes", "--json"]).ok();
    assert_eq!(counts(&first.json(), ["pushed", "held_back"]), [1, 2]);
    assert!(first.err.contains("held back 2 sessions") && !text_of(&postgres).contains(&real[..8]));

    let finding = |id: raw_sessions::SessionId| {
        laptop.json(&["secrets", "--session", &id.to_string()])["findings"][0]["id"].take()
    };
    laptop.json(&["secrets", "--redact", finding(erased).as_str().unwrap()]);
    laptop.json(&["secrets", "--dismiss", finding(dismissed).as_str().unwrap()]);
    assert_eq!([laptop.synced(url), desktop.synced(url)], [[2, 0], [0, 3]]);
    assert!(!text_of(&postgres).contains(&real[..8]) && text_of(&postgres).contains(&harmless));

    // The other store knows of both.
    desktop.say(dismissed, "goes", "on");
    desktop.say(erased, "once more", &real);
    let report = desktop.sync(url, &[]);
    assert_eq!((&report["pushed"], &report["held_sessions"]), (&json!(1), &json!([erased])));
    assert_eq!(desktop.json(&["secrets"])["findings"][0]["kind"], "redacted-before");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_redaction_reaches_the_remote_and_every_store_even_from_one_that_lacks_the_session() {
    let (postgres, [laptop, desktop, server, fresh]) = (Postgres::start(), [(); 4].map(|()| Sandbox::new()));
    let mut records =
        vec![laptop.claude(1, "user", "one"), laptop.claude(2, "assistant", format!("it is {PHRASE}"))];
    let (url, id) =
        (&postgres.url("ann"), laptop.save([Message::user(PHRASE), Message::assistant(bulky(1) + PHRASE)]));
    laptop.store().rename(id, &format!("Of {PHRASE}")).unwrap();
    laptop.import_claude(&records);
    sync_in_turn(url, [&laptop, &desktop]);
    // This push names the item with the secret, by a name that is made from its text.
    records.push(laptop.claude(3, "user", "three"));
    laptop.import_claude(&records);
    laptop.synced(url);
    desktop.say(id, "not pushed yet", PHRASE);

    server.piped(&["sessions", "redact"], PHRASE).ok();
    assert_eq!(server.sync(url, &["--push"])["redacted_there"], 2);
    assert!(!text_of(&postgres).contains("horse") && text_of(&postgres).contains("Of [redacted]"));
    for machine in [&desktop, &laptop, &server, &fresh, &desktop] {
        machine.synced(url);
        assert_eq!(
            machine.script("grep -rl horse ~/.local/state; $RAW sessions search --scope all horse").out,
            ""
        );
    }
    assert!(!text_of(&postgres).contains("horse"));
    assert_eq!(fresh.branches(ID), ["one it is [redacted] three"]);
    assert!(
        [&laptop, &desktop, &server].iter().all(|machine| machine.shared_state() == fresh.shared_state())
    );
}
