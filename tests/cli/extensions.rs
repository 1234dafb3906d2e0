//! The opt-in tools, and the children and attachments that they make.

use serde_json::json;

use crate::support::*;

fn delegate(task: &str) -> String {
    format!("CALL delegate {}", json!({ "agent": "b", "task": task }))
}

fn with_delegate() -> (Sandbox, Model) {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.tools", json!(["delegate", "web_fetch"]));
    sandbox.set("agents.b.model", "m");
    (sandbox, model)
}

#[test]
fn deleting_a_parent_removes_its_children_and_attachments_and_leaves_its_usage() {
    let ((sandbox, model), site) = (with_delegate(), Model::start());
    let page = format!("<h1>Caf\u{e9}</h1><script>hidden()</script><!--{}-->", "x".repeat(40_000));
    site.queue(Canned::status(302, "location: /moved\r\n", ""));
    site.queue(Canned::status(200, "content-type: text/html; charset=utf-8\r\n", &page));
    sandbox.raw(&[&format!("CALL web_fetch {}", json!({ "url": site.url }))]).ok();
    assert!(model.last_result().starts_with("# Café\n\n[200 OK"), "{}", model.last_result());
    assert_eq!(sandbox.raw(&["-c", &delegate("child task")]).ok().out, "done\n");
    assert!(model.last_result().starts_with("reply 1"));

    let shown = sandbox.json(&["show", "last"]);
    let (child, name) =
        (shown["children"][0]["id"].as_str().unwrap(), shown["attachments"][0]["name"].as_str().unwrap());
    assert_eq!((&shown["children"][0]["run_state"], sandbox.listed().len()), (&json!("done"), 1));
    assert_eq!(sandbox.history(child), ["user: child task", "assistant: reply 1"]);
    assert_eq!(sandbox.raw(&["sessions", "cat", "last", name]).ok().out, page);

    sandbox.raw(&["sessions", "delete", "last"]).ok();
    sandbox.raw(&["sessions", "show", child]).fails(1, &["no session"]);
    assert_eq!((&sandbox.json(&["stats"])["payload_files"], sandbox.tokens()), (&json!(0), (55, 10)));
}

#[test]
fn a_child_left_running_by_a_kill_needs_force() {
    let (sandbox, model) = with_delegate();
    let mut parent = sandbox.spawn(&[&delegate("SLOW")]);
    eventually(|| (model.requests().len() == 2).then_some(()));
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert_eq!(sandbox.json(&["show", "last"])["children"][0]["run_state"], "running");
    sandbox.raw(&["sessions", "delete", "last"]).fails(1, &["has not finished", "--force"]);
    sandbox.raw(&["sessions", "delete", "last", "--force"]).ok();
}

#[test]
fn web_fetch_takes_only_web_addresses() {
    let (sandbox, model) = with_delegate();
    let file = sandbox.write("private.txt", "private");
    sandbox
        .raw(&[&format!("CALL web_fetch {}", json!({ "url": format!("file://{}", file.display()) }))])
        .ok();
    assert!(model.last_result().starts_with("only http and https"));
}
