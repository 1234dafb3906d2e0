//! Originals go to a remote only if they are asked for.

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
