use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

fn connect(sandbox: &Sandbox) -> Rpc {
    let mut agent = Rpc::start(sandbox, "acp");
    assert_eq!(agent.call("initialize", json!({ "protocolVersion": 1 }))["result"]["protocolVersion"], 1);
    agent
}

fn place(sandbox: &Sandbox, id: impl ToString) -> Value {
    json!({ "sessionId": id.to_string(), "cwd": sandbox.work, "mcpServers": [] })
}

fn create(agent: &mut Rpc, sandbox: &Sandbox) -> String {
    agent.call("session/new", place(sandbox, ""))["result"]["sessionId"].as_str().unwrap().to_owned()
}

fn prompt(id: &str, text: &str) -> Value {
    json!({ "sessionId": id, "prompt": [{ "type": "text", "text": text }] })
}

#[test]
fn one_session_runs_while_another_is_cancelled_and_both_go_on_in_a_terminal() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut agent = connect(&sandbox);
    let [slow, quick] = [(); 2].map(|()| create(&mut agent, &sandbox));
    agent.request("session/prompt", prompt(&slow, "SLOW"));
    assert_eq!(agent.next()["params"]["update"]["content"]["text"], "word ");
    assert_eq!(agent.call("session/prompt", prompt(&quick, "hi"))["result"]["stopReason"], "end_turn");
    assert_eq!(agent.call("session/prompt", prompt(&slow, "again"))["error"]["code"], -32010);
    sandbox.raw(&["-R", &slow, "too"]).fails(4, &["open for writing"]);

    agent.send(json!({ "method": "session/cancel", "params": { "sessionId": slow } }));
    assert_eq!(agent.reply()["result"]["stopReason"], "cancelled");
    assert_eq!([&slow, &quick].map(|id| sandbox.raw(&["-R", id, "on"]).ok().out), ["reply 2\n"; 2]);
    agent.call("session/prompt", prompt(&quick, "back"));
    assert_eq!(agent.updates[0]["content"]["text"], "reply 3");
}

#[test]
fn every_update_of_a_load_comes_before_its_reply() {
    let sandbox = Sandbox::new();
    let id =
        sandbox.save((0..300).map(|n| {
            if n % 2 == 0 { Message::user(n.to_string()) } else { Message::assistant(n.to_string()) }
        }));
    let mut agent = connect(&sandbox);
    assert!(agent.call("session/load", place(&sandbox, id))["result"].is_object());
    assert!(
        agent
            .updates
            .iter()
            .map(|update| update["content"]["text"].as_str().unwrap().parse::<i32>().unwrap())
            .eq(0..300)
    );
    assert!(
        agent.call("session/resume", place(&sandbox, id))["result"].is_object() && agent.updates.is_empty()
    );
}

#[test]
fn sessions_with_one_timestamp_are_each_listed_once() {
    let sandbox = Sandbox::new();
    let now = raw_sessions::Timestamp::now();
    let store = raw_sessions::Store::options().clock(move || now).open(sandbox.state()).unwrap();
    for _ in 0..120 {
        store
            .create(raw_sessions::Workspace::at(&sandbox.work).unwrap())
            .unwrap()
            .begin_turn(Message::user("x"))
            .unwrap();
    }
    let (mut agent, mut cursor, mut ids) = (connect(&sandbox), Value::Null, Vec::new());
    while ids.is_empty() || !cursor.is_null() {
        let page =
            agent.call("session/list", json!({ "cwd": sandbox.work, "cursor": cursor }))["result"].take();
        ids.extend(
            page["sessions"].as_array().unwrap().iter().map(|session| session["sessionId"].to_string()),
        );
        cursor = page["nextCursor"].clone();
    }
    assert_eq!((ids.len(), ids.iter().collect::<std::collections::HashSet<_>>().len()), (120, 120));
    assert_eq!(agent.call("session/list", json!({ "cursor": "garbage" }))["error"]["code"], -32602);
}

#[test]
fn bad_requests_get_protocol_errors_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("x")]);
    let mut agent = connect(&sandbox);
    for frame in [&b"{not json"[..], b"\xff\xfe"] {
        agent.send_bytes(frame);
        assert_eq!(agent.reply()["error"]["code"], -32700);
    }
    let writer = sandbox.store().resume(id).unwrap();
    for (method, params, code) in [
        ("teleport", json!({}), -32601),
        ("session/new", json!({}), -32602),
        ("session/new", json!({ "cwd": "relative", "mcpServers": [] }), -32602),
        ("session/load", place(&sandbox, "unknown"), -32002),
        ("session/prompt", prompt(ID, "x"), -32002),
        ("session/resume", place(&sandbox, id), -32010),
        ("session/delete", place(&sandbox, id), -32010),
    ] {
        assert_eq!(agent.call(method, params)["error"]["code"], code, "{method}");
    }
    drop(writer);
    agent.call("session/resume", place(&sandbox, id));
    assert!(
        agent.call("session/prompt", prompt(&id.to_string(), "x"))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("no model")
    );
    assert!((0..2).all(|_| agent.call("session/delete", place(&sandbox, id))["result"].is_object()));
    assert!(sandbox.listed().is_empty());
}

#[test]
fn an_ask_rule_asks_the_client_until_it_says_always() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.rules.bash", "ask");
    let mut agent = connect(&sandbox);
    let call = prompt(&create(&mut agent, &sandbox), r#"CALL bash {"command": "echo ran"}"#);
    for (option, result) in [("reject_once", "denied"), ("allow_always", "ran")] {
        let asked = agent.call("session/prompt", call.clone());
        assert_eq!(asked["params"]["toolCall"]["rawInput"]["command"], "echo ran");
        agent.send(json!({ "id": asked["id"], "result": { "outcome": { "outcome": "selected", "optionId": option } } }));
        assert!(
            agent.reply()["result"]["stopReason"] == "end_turn" && model.last_result().starts_with(result)
        );
    }
    assert_eq!(agent.call("session/prompt", call)["result"]["stopReason"], "end_turn");
}

#[test]
fn flags_hold_only_for_sessions_that_remember_no_choice() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    for name in ["code", "careful"] {
        sandbox.set(&format!("agents.{name}"), json!({ "model": "m", "system_prompt": name }));
    }
    let mut server = sandbox.command(&["acp", "--agent", "code"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut call = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut messages = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let mut reply = messages.find(|message| message["id"] == 1).unwrap();
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    };
    let system_prompt = || model.last()["messages"][0]["content"].take();
    call("initialize", json!({ "protocolVersion": 1 }));
    let id = call("session/new", place(&sandbox, ""))["sessionId"].as_str().unwrap().to_owned();
    call("session/prompt", prompt(&id, "one"));
    assert_eq!(system_prompt(), "code");

    sandbox.raw(&["-R", &id, "--agent", "careful", "two"]).ok();
    call("session/prompt", prompt(&id, "three"));
    assert_eq!(system_prompt(), "careful");
    call("session/load", place(&sandbox, &id));
    call("session/prompt", prompt(&id, "four"));
    assert_eq!(system_prompt(), "careful");
    // Waiting closes its input, which ends it.
    server.wait().unwrap();
}

#[test]
#[cfg(unix)] // It sends signals, or follows a process by its Unix id.
fn a_background_job_holds_its_session_and_ends_with_its_host() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.expire_after_a_week();
    let mut agent = connect(&sandbox);
    let id = create(&mut agent, &sandbox);
    let mut bash = |arguments: Value| {
        agent.call("session/prompt", prompt(&id, &format!("CALL bash {arguments}")));
        model.last_result()
    };
    let start = |name| json!({ "command": format!("echo up; sleep 100 & echo $! >{name}; wait"), "background": true });
    assert_eq!([bash(start("a")), bash(start("b"))], ["Started job 1.", "Started job 2."]);
    let [stopped, orphaned] = ["a", "b"].map(|name| sandbox.pid_in(name));
    eventually(|| (bash(json!({ "job": 1 })) == "up\n\n[still running]").then_some(()));
    assert_eq!(bash(json!({ "job": 1, "stop": true })), "(no output)\n[stopped]");
    eventually(|| (!is_running(stopped)).then_some(()));

    let far_future =
        raw_sessions::Store::options().clock(|| raw_sessions::Timestamp::MAX).open(sandbox.state()).unwrap();
    assert!(far_future.expired().unwrap().is_empty() && is_running(orphaned));
    agent.child.kill().unwrap();
    eventually(|| (!is_running(orphaned) && far_future.expired().unwrap().len() == 1).then_some(()));
}

#[test]
fn an_idle_server_sweeps() {
    let sandbox = Sandbox::new();
    sandbox.expire_after_a_week();
    sandbox.save_at(&sandbox.work, 8, [Message::user("old")]);
    let (_agent, store) = (connect(&sandbox), sandbox.store());
    eventually(|| store.expired().unwrap().is_empty().then_some(()));
}

#[test]
fn an_edit_is_a_pending_diff_with_its_location_until_it_is_approved() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.rules.edit_file", "ask");
    let file = sandbox.write("work/a.txt", "one\ntwo\n");
    let mut agent = connect(&sandbox);
    let id = create(&mut agent, &sandbox);
    let edit = r#"CALL edit_file {"path": "a.txt", "old_text": "two", "new_text": "2"}"#;
    let asked = agent.call("session/prompt", prompt(&id, edit));
    let diff = json!([{ "type": "diff", "path": file, "oldText": "one\ntwo\n", "newText": "one\n2\n" }]);
    for call in [&agent.updates[0], &asked["params"]["toolCall"]] {
        assert_eq!((&call["content"], &call["locations"]), (&diff, &json!([{ "path": file, "line": 2 }])));
        assert_eq!(call["status"].as_str().unwrap_or("pending"), "pending");
    }

    agent.send(json!({ "id": asked["id"], "result": { "outcome": { "outcome": "selected", "optionId": "allow_once" } } }));
    assert_eq!(agent.reply()["result"]["stopReason"], "end_turn");
    assert_eq!([&agent.updates[0]["status"], &agent.updates[1]["status"]], ["in_progress", "completed"]);
    assert!(agent.updates[1]["content"].is_null() && std::fs::read_to_string(file).unwrap() == "one\n2\n");
    agent.call("session/load", place(&sandbox, id));
    assert_eq!(agent.updates[1]["content"][0]["newText"], "2");
}

#[test]
fn a_refusal_and_a_cancelled_request_have_their_own_stop_reasons() {
    let (sandbox, model) = Sandbox::with_model(ANTHROPIC);
    let mut agent = connect(&sandbox);
    let id = create(&mut agent, &sandbox);
    model.queue(Canned::answer(ANTHROPIC, &[], End::Refused("against the policy")));
    assert_eq!(agent.call("session/prompt", prompt(&id, "dubious"))["result"]["stopReason"], "refusal");
    assert!(json!(agent.updates).to_string().contains("against the policy"));

    agent.send(json!({ "id": "slow", "method": "session/prompt", "params": prompt(&id, "SLOW") }));
    assert_eq!(agent.next()["params"]["update"]["content"]["text"], "word ");
    agent.send(json!({ "method": "$/cancel_request", "params": { "requestId": "slow" } }));
    assert_eq!(agent.reply()["result"]["stopReason"], "cancelled");
}

#[test]
fn an_editors_server_that_cannot_be_used_is_only_left_out() {
    let ((sandbox, _model), server) = (Sandbox::with_model(OPENAI), Model::start());
    let mut agent = connect(&sandbox);
    let entry = |kind| json!({ "type": kind, "name": kind, "url": server.url, "headers": [{ "name": "X-A", "value": "b" }] });
    let created = agent
        .call("session/new", json!({ "cwd": sandbox.work, "mcpServers": [entry("http"), entry("sse")] }));
    let answer = agent.call("session/prompt", prompt(created["result"]["sessionId"].as_str().unwrap(), "hi"));
    assert_eq!(answer["result"]["stopReason"], "end_turn");
    assert_eq!(json!(agent.updates).to_string().matches("are left out").count(), 2);
    assert!(server.last_head().contains("x-a: b\r\n"));
}

#[test]
fn overwriting_a_file_that_cannot_be_shown_does_not_read_as_a_new_file() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.write("work/latin", b"caf\xe9");
    let mut agent = connect(&sandbox);
    let id = create(&mut agent, &sandbox);
    for (name, old) in [("latin", json!("[4 bytes that cannot be shown]\n")), ("fresh", Value::Null)] {
        let write = format!("CALL write_file {}", json!({ "path": name, "content": "new" }));
        agent.call("session/prompt", prompt(&id, &write));
        assert_eq!(agent.updates[0]["content"][0]["oldText"], old);
    }
}
