use serde_json::Value;

use crate::support::*;

/// Each finding as `subject status`, and whether it has a hint.
fn findings(report: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let [subject, status] = ["subject", "status"].map(|name| finding[name].as_str().unwrap());
        assert_eq!(finding["hint"].is_null(), status == "ok", "{finding}");
        format!("{subject} {status}")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_new_machine_is_healthy_and_is_left_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.transcript(Agent::Codex).turn("otter", "", "yes").save(&sandbox.home);
    let report = sandbox.raw(&["doctor", "--json"]).ok().json();
    assert_eq!(findings(&report), ["config ok", "store ok", "sources note", "model note"]);
    assert!(report["findings"][2]["detail"].as_str().unwrap().ends_with("not imported: codex"));
    assert!(!sandbox.state().exists());
}

#[test]
fn the_model_is_asked_once_and_the_request_is_counted() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.transcript(Agent::Codex).turn("otter", "", "yes").save(&sandbox.home);
    sandbox.import(&[]);
    let requests = || sandbox.json(&["usage"])["total"]["requests"].as_u64().unwrap();
    let before = requests();
    assert!(sandbox.raw(&["doctor", "--offline"]).ok().out.contains("was not asked"));
    let screen = sandbox.raw(&["doctor"]).ok().out;
    assert!(
        ["1 session in", "following 1 session of codex", "answered in"]
            .iter()
            .all(|part| screen.contains(part)),
        "{screen}"
    );
    assert_eq!((model.requests().len(), requests() - before, sandbox.listed().len()), (1, 1, 1));

    model.queue(Canned::status(401, "", "no"));
    let failed = sandbox.raw(&["doctor"]);
    assert!(failed.status == 1 && failed.out.contains("check the API key"), "{failed:?}");
}

#[test]
fn a_broken_config_and_a_damaged_store_are_both_reported() {
    let sandbox = Sandbox::new();
    sandbox.echo(&[], "a");
    sandbox.write(".config/raw/config.json", "{ \"modles\": 1 }");
    std::fs::write(sandbox.state().join("sessions.sqlite"), "").unwrap();
    let report = sandbox.raw(&["doctor", "--json"]);
    assert_eq!(
        (findings(&report.json()).join(", ").as_str(), report.status),
        ("config problem, store problem", 1)
    );
}

#[test]
fn a_named_config_and_a_folder_that_cannot_be_made_are_checked_too() {
    let sandbox = Sandbox::new();
    sandbox.write("work/bad.json", "{");
    sandbox.write(sandbox.state().parent().unwrap().to_str().unwrap(), "a file");
    let found = findings(&sandbox.raw(&["doctor", "--json", "--config", "bad.json"]).json());
    assert!(
        found.contains(&"store problem".into()) && found.last().unwrap() == "config problem",
        "{found:?}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_store_of_release_0_1_is_not_upgraded() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stores/0.1");
    sandbox.script(&format!("mkdir -p ~/.local/state && cp -R '{fixture}' ~/.local/state/raw")).ok();
    let report = sandbox.raw(&["doctor", "--json"]).ok().json();
    assert_eq!(findings(&report), ["config ok", "store ok", "store note", "sources note", "model ok"]);
    let [now, then] = [sandbox.state(), fixture.into()]
        .map(|folder| std::fs::read(folder.join("sessions.sqlite")).unwrap());
    assert!(now == then);
}
