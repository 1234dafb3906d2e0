//! Nothing expires until a period is set, nothing expires while it is in use, and what has expired can come back.

use serde_json::json;

use crate::support::*;

fn with_a_week() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.expire_after_a_week();
    sandbox
}

#[test]
fn nothing_expires_by_default_or_under_the_starter_config() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[sandbox.claude(1, "user", "from long ago")]);
    sandbox.raw(&["sessions", "unpin", "--yes", ID]).ok();
    assert_eq!(
        (sandbox.ids(), &sandbox.json(&["stats"])["retention_days"]),
        (vec![ID.into()], &json!("never"))
    );

    let path = sandbox.raw(&["config", "init"]).ok().out;
    assert!(std::fs::read_to_string(path.trim()).unwrap().contains(r#""retention_days": "never""#));
    assert_eq!(sandbox.json(&["prune"])["sessions"], json!([]));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn the_old_default_becomes_never_on_upgrade_and_any_other_period_stays() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stores/0.2/conversation");
    for (saved, configured, expected) in
        [(7, None, json!("never")), (7, Some(7), json!(7)), (30, None, json!(30))]
    {
        let sandbox = Sandbox::new();
        sandbox.script(&format!("mkdir -p ~/.local/state && cp -R '{fixture}' ~/.local/state/raw")).ok();
        let sql = format!("UPDATE store SET retention_days = {saved}, is_backup = FALSE, seen_at = NULL;
                           UPDATE sessions SET pinned = FALSE, last_activity_at = unixepoch('now', '-8 days') * 1000");
        sandbox.database().execute_batch(&sql).unwrap();
        configured.into_iter().for_each(|days: u32| sandbox.set("sessions.retention_days", days));
        assert_eq!(sandbox.json(&["stats"])["retention_days"], expected);
        assert_eq!(sandbox.ids().is_empty(), expected == 7);
    }
}

#[test]
fn a_fork_of_a_pinned_session_is_pinned_and_any_other_is_told_of_its_expiry() {
    let sandbox = with_a_week();
    sandbox.import_claude(&[sandbox.claude(1, "user", "design the parser")]);
    let fork = sandbox.echo(&["-R", ID, "--fork"], "precious");
    assert_eq!(sandbox.json(&["show", &fork])["session"]["expires_at"], json!(null));
    assert!(
        sandbox.raw(&["sessions", "fork", &sandbox.echo(&[], "plain")]).ok().err.contains("expires in 7d")
    );
}

#[test]
#[ignore = "needs faketime"]
fn a_session_that_goes_on_in_another_agent_stays_though_nothing_has_read_its_turns() {
    let sandbox = with_a_week();
    let [used, unused] = ["used", "unused"].map(|word| sandbox.echo(&[], word));
    let copy = LiveTranscript::handed(&sandbox, &used);
    LiveTranscript::handed(&sandbox, &unused);
    sandbox.listed();
    sandbox.go_to_day(6);
    copy.turn(&sandbox, "go on", "done");
    sandbox.go_to_day(8);
    // This sweeps, and does not catch up.
    assert_eq!(sandbox.json(&["prune"])["sessions"].as_array().unwrap().len(), 1);
    assert_eq!((sandbox.ids(), sandbox.history(&used).len()), (vec![used.clone()], 4));
}

#[test]
#[ignore = "needs faketime"]
fn a_run_that_is_continued_or_pinned_keeps_its_session() {
    for keeps in ["turn", "pin", "fork"] {
        let sandbox = with_a_week();
        let transcript = LiveTranscript::new(&sandbox, "work");
        transcript.turn(&sandbox, "delegate", "ok").run().turn(&sandbox, "task", "done");
        sandbox.import(&[]);
        let run = sandbox.column("SELECT delegated_run FROM messages WHERE text = 'task'").remove(0);
        let (run, mut kept) = (run.as_str().unwrap(), transcript.id.clone());
        if keeps == "fork" {
            kept = sandbox.json(&["fork", run])["id"].as_str().unwrap().to_owned();
        }
        sandbox.raw(&["sessions", "unpin", &transcript.id]).ok();
        sandbox.go_to_day(6);
        match keeps {
            "turn" => drop(sandbox.echo(&["-R", run], "more")),
            "pin" => drop(sandbox.raw(&["sessions", "pin", run]).ok()),
            _ => {}
        }
        sandbox.go_to_day(8);
        sandbox.raw(&["sessions", "prune"]).ok();
        assert_eq!(sandbox.ids(), [kept], "{keeps}");
        sandbox.go_to_day(14);
        assert_eq!(sandbox.ids().is_empty(), keeps == "turn");
    }
}

#[test]
#[ignore = "needs faketime"]
fn an_expired_import_comes_back_with_its_runs_once_its_source_goes_on() {
    let sandbox = with_a_week();
    let transcript = LiveTranscript::new(&sandbox, "work");
    transcript.turn(&sandbox, "first", "ok").run().turn(&sandbox, "task", "done");
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "unpin", &transcript.id]).ok();
    sandbox.go_to_day(8);
    assert_eq!(sandbox.json(&["prune"])["sessions"].as_array().unwrap().len(), 1);

    // A file that is only saved again has no news, and its run does not come back alone.
    sandbox.script("find ~/.claude -name '*.jsonl' -exec touch {} +").ok();
    let expired = sandbox.json(&["import"])["expired"].take();
    assert!(sandbox.ids().is_empty());

    transcript.turn(&sandbox, "zebra", "ok");
    assert_eq!(
        sandbox.column("SELECT text FROM messages WHERE role = 'user' ORDER BY 1"),
        ["first", "task", "zebra"]
    );
    assert_eq!((sandbox.column("SELECT count(*) FROM usage"), expired), (vec![json!(3)], json!(1)));
}

#[test]
#[ignore = "needs faketime"]
fn a_backup_keeps_what_expires_until_that_is_deleted_and_gives_it_back_for_good() {
    let sandbox = with_a_week();
    let large = sandbox.raw(&["--json", "--shell", "seq 20000"]).ok().json()["session"].take();
    let (large, regretted) = (large.as_str().unwrap(), sandbox.echo(&[], "regretted"));
    let imported = LiveTranscript::new(&sandbox, "work");
    imported.turn(&sandbox, "imported", "ok");
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "unpin", &imported.id]).ok();
    let history = sandbox.history(large);
    sandbox.json(&["backup", "../nas"]);

    // The first of these comes before the sweep, and the others after it.
    for day in [8, 9, 10] {
        sandbox.go_to_day(day);
        assert_eq!(
            (sandbox.json(&["backup", "../nas"])["sessions"].take(), sandbox.ids()),
            (json!(3), vec![])
        );
    }
    sandbox.raw(&["sessions", "delete", &regretted[..8]]).fails(1, &["has expired here", "--yes"]);
    sandbox.raw(&["sessions", "delete", "--yes", &regretted[..8]]).ok();
    assert_eq!(sandbox.json(&["backup", "../nas"])["sessions"], 2);

    assert_eq!(sandbox.import(&["../nas"]), [2, 0, 0]);
    sandbox.go_to_day(30);
    assert_eq!((sandbox.ids().len(), sandbox.history(large)), (2, history));
    sandbox.script("XDG_STATE_HOME=~/nas $RAW sessions verify").ok();
}

#[test]
#[ignore = "needs faketime"]
fn turns_or_a_pin_that_a_restore_brings_back_do_not_expire() {
    let sandbox = with_a_week();
    let [longer, pinned, _untouched] = ["longer", "pinned", "untouched"].map(|word| sandbox.echo(&[], word));
    sandbox.script("cp -a ~/.local ~/snapshot").ok();
    sandbox.echo(&["-R", &longer], "more");
    sandbox.raw(&["sessions", "pin", &pinned]).ok();
    sandbox.json(&["backup", "../nas"]);
    sandbox.script("rm -r ~/.local && mv ~/snapshot ~/.local").ok();
    sandbox.import(&["../nas"]);
    sandbox.go_to_day(8);
    assert_eq!(sandbox.ids(), [longer, pinned]);
}
