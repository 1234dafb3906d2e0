use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_file_tools_write_edit_and_read() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let call = |tool: &str, arguments: Value| {
        sandbox.raw(&[&format!("CALL {tool} {arguments}")]).ok();
        model.last_result()
    };
    call("write_file", json!({ "path": "a/b.txt", "content": "one\r\ntwo\r\ntwo\r\n" }));
    assert!(
        call("edit_file", json!({ "path": "a/b.txt", "old_text": "two", "new_text": "2" }))
            .contains("occurs 2 times")
    );
    call("edit_file", json!({ "path": "a/b.txt", "old_text": "one\ntwo", "new_text": "1\n2" }));
    assert_eq!(fs::read_to_string(sandbox.work.join("a/b.txt")).unwrap(), "1\r\n2\r\ntwo\r\n");
    assert_eq!(call("read_file", json!({ "path": "a/b.txt", "offset": 2, "limit": 1 })), "2\r\n");

    let database = sandbox.state().join("sessions.sqlite-shm");
    for (path, reason) in [
        ("absent", "cannot read"),
        ("/dev/zero", "not a regular file"),
        (database.to_str().unwrap(), "session database"),
    ] {
        assert!(call("read_file", json!({ "path": path })).contains(reason));
        assert_eq!(sandbox.items("last")[2]["role"], "tool_error");
    }
    assert!(call("read_file", json!({})).contains("missing field `path`"));
    assert!(call("teleport", json!({})).contains("no tool named"));
}

#[test]
fn bash_has_a_timeout_and_does_not_wait_for_what_it_leaves_running() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&[r#"CALL bash {"command": "sleep 100", "timeout_ms": 50}"#]).ok();
    assert_eq!(model.last_result(), "(no output)\n[stopped after 50 ms]");
    sandbox.raw(&[r#"CALL bash {"command": "sleep 100 & echo $! >pid; echo left"}"#]).ok();
    assert_eq!(model.last_result(), "left\n");
    rustix::process::kill_process(sandbox.pid_in("pid"), rustix::process::Signal::KILL).unwrap();
}

#[test]
fn deny_and_ask_with_nobody_to_ask_both_refuse() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    for rule in ["deny", "ask"] {
        sandbox.set("agents.a.rules.bash", rule);
        sandbox.raw(&[r#"CALL bash {"command": "touch ran"}"#]).ok();
        assert!(model.last_result().starts_with("denied") && !sandbox.work.join("ran").exists());
    }
}
