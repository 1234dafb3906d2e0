//! The `sessions` tool.

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

fn ask(sandbox: &Sandbox, model: &Model, flags: &[&str], arguments: Value) -> Value {
    sandbox.raw(&[flags, &[&format!("CALL sessions {arguments}")]].concat()).ok();
    serde_json::from_str(&model.last_result()).unwrap_or(model.last_result().into())
}

#[test]
fn search_and_read_enforce_the_scope_and_hide_the_callers_session() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let elsewhere = sandbox.save_at(&sandbox.home, 0, [Message::user("the otter swims")]);
    let own = sandbox.save([Message::user("my own otter")]);
    let ask = |arguments| ask(&sandbox, &model, &["-c"], arguments);

    assert_eq!(ask(json!({ "action": "search", "query": "otter" }))["total_sessions"], 0);
    let found = ask(json!({ "action": "search", "query": "otter", "scope": "all" }));
    assert!(found["total_sessions"] == 1 && found["about"].as_str().unwrap().starts_with("Untrusted"));
    let anchor = &found["sessions"][0]["excerpts"][0]["anchor"];
    let read = |session, scope| {
        ask(json!({ "action": "read", "session": session, "anchor": anchor, "start": 4, "scope": scope }))
    };
    assert_eq!(read(elsewhere, "all")["text"], "otter swims");
    for refused in [read(elsewhere, "repo"), read(own, "all")] {
        assert!(refused.as_str().unwrap().contains("in this scope"));
    }
    sandbox.set("agents.a.rules.sessions", "deny");
    assert!(ask(json!({ "action": "search", "query": "otter" })).as_str().unwrap().starts_with("denied"));
}

#[test]
fn replies_fit_the_output_budget() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.max_output_bytes", 2000);
    for _ in 0..5 {
        sandbox.save([Message::user("otter ".repeat(2000))]);
    }
    let page = ask(&sandbox, &model, &["--no-save"], json!({ "action": "search", "query": "otter" }));
    let shown = page["sessions"].as_array().unwrap();
    assert!(
        model.last_result().len() <= 2000
            && page["output_budget_bytes"] == 2000
            && page["next_offset"] == shown.len()
    );

    let mut read = json!({ "action": "read", "session": shown[0]["session"], "anchor": shown[0]["excerpts"][0]["anchor"] });
    assert_eq!(ask(&sandbox, &model, &[], read.clone())["next_start"], 1024);
    read["chars"] = 5000.into();
    let refusal = ask(&sandbox, &model, &[], read).to_string();
    assert!(refusal.contains("5000 characters") && refusal.contains("2000 bytes"));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_stub_left_by_compaction_is_recalled_even_in_a_fork() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["first"]).ok();
    sandbox.raw(&["-c", r#"CALL bash {"command": "seq 2000"}"#]).ok();
    sandbox.raw(&["-c", "--compact", "next"]).ok();
    let stub = model.last_result();
    assert!(stub.len() < 500 && stub.contains("recall_id=r5"), "{stub}");

    let recall = json!({ "action": "recall", "recall_id": "r5", "start": 3888, "chars": 9 });
    assert_eq!(ask(&sandbox, &model, &["-c", "--fork"], recall.clone())["text"], "1000\n1001");
    assert!(ask(&sandbox, &model, &[], recall).as_str().unwrap().contains("nothing named r5"));
}
