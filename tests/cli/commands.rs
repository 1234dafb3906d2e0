//! `raw sessions commands`, and the view of that name.

use raw_sessions::{Call, Message};
use serde_json::{Value, json};

use crate::support::*;

/// A call with its result, which has failed if it starts with an exit code.
fn step(tool: &str, arguments: Value, output: &str) -> [Message; 2] {
    let call = Call::new("1", tool);
    let result = if output.starts_with("Exit code") { Message::tool_error } else { Message::tool_result };
    [Message::tool_call(call.clone(), arguments.to_string()), result(call, output)]
}

fn bash(command: &str, output: &str) -> [Message; 2] {
    step("Bash", json!({ "command": command }), output)
}

fn a_build_that_is_mended(sandbox: &Sandbox) {
    let steps = [
        bash("ls", "src"),
        bash("make test 2>&1", "Exit code 2\nld: cannot find -lssl"),
        bash("apt install 'libssl dev'", "done"),
        step("Write", json!({ "file_path": "Makefile", "content": "x" }), "ok"),
        bash("make test | tail -3", "ld: Cannot find -lssl"),
        step("shell", json!({ "command": ["make", "a b"], "workdir": "web" }), "Exit code: 1"),
        bash("make test", "ok"),
        bash("ls", "src\nweb"),
    ];
    let id = sandbox.save([Message::user("build it")].into_iter().chain(steps.into_iter().flatten()));
    sandbox.json(&["fork", &id.to_string()]);
}

#[test]
fn each_command_is_listed_once_with_its_status_and_folder() {
    let sandbox = Sandbox::new();
    a_build_that_is_mended(&sandbox);
    let listed = |options: &[&str]| {
        let runs = sandbox.json(&[&["commands"], options].concat())["commands"].take();
        Value::from_iter(
            runs.as_array().unwrap().iter().map(|run| json!([run["command"], run["exit_status"]])),
        )
    };
    assert_eq!(listed(&["--limit", "2"]), json!([["ls", 0], ["make test", 0]]));
    assert_eq!(listed(&["ls"]), json!([["ls", 0]]));
    assert_eq!(listed(&["--failed"]), json!([["make 'a b'", 1], ["make test 2>&1", 2]]));
    assert_eq!([listed(&["est"]), listed(&["test make"])], [json!([]), json!([])]);
    assert_eq!(listed(&["DEV", "apt"]), json!([["apt install 'libssl dev'", 0]]));
    assert_eq!(sandbox.raw_in("other", &["sessions", "commands"]).ok().out, "");

    let failed =
        sandbox.rows("SELECT command, folder, exit_status FROM commands WHERE failed ORDER BY exit_status");
    assert_eq!(
        failed,
        json!([["make 'a b'", sandbox.work.join("web"), 1], ["make test 2>&1", sandbox.work, 2]])
    );
    assert_eq!(sandbox.column("SELECT count(*) FROM commands"), [7]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn what_is_printed_can_be_pasted_and_runs_nothing_else() {
    let sandbox = Sandbox::new();
    let arguments = json!({ "command": "cat <<'END'\none  two\nEND", "cwd": "x\ntouch injected" });
    sandbox.save([Message::user("go")].into_iter().chain(step("bash", arguments, "")));
    assert_eq!(sandbox.script("$RAW sessions commands | bash").ok().out, "one  two\n");
    assert!(!sandbox.work.join("injected").exists());
}

#[test]
fn a_command_that_a_person_ran_has_its_status_too() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.raw(&["--shell", "exit 7"]).status, 7);
    assert!(
        sandbox
            .raw(&["sessions", "commands", "--failed"])
            .ok()
            .out
            .starts_with("# exit 7 · just now · raw · ")
    );
}

#[test]
fn after_an_error_come_the_steps_until_its_command_succeeds_without_it() {
    let sandbox = Sandbox::new();
    a_build_that_is_mended(&sandbox);
    sandbox.save(
        [Message::user("again")].into_iter().chain(bash("cc main.c", "Exit code 1\ncannot find -lssl")),
    );
    let found = sandbox.json(&["commands", "--after-error", "cannot find -lssl"]);
    let [fix] = &found["fixes"].as_array().unwrap()[..] else { panic!("{found}") };
    let steps =
        fix["steps"].as_array().unwrap().iter().map(|step| step.get("command").unwrap_or(&step["files"][0]));
    assert!(steps.eq(["apt install 'libssl dev'", "Makefile", "make test | tail -3", "make 'a b'"]));
    assert_eq!(
        json!([
            fix["error"],
            fix["failure"]["command"],
            fix["success"]["command"],
            found["unresolved"][0]["command"]
        ]),
        json!(["ld: cannot find -lssl", "make test 2>&1", "make test", "cc main.c"])
    );
    assert!(
        sandbox.raw(&["sessions", "commands", "--after-error=-lssl"]).ok().out.contains("# edited Makefile")
    );
    sandbox.raw(&["sessions", "commands", "--after-error", " "]).fails(2, &["one line"]);
}

#[test]
fn a_status_that_codex_keeps_beside_the_output_is_not_lost() {
    let sandbox = Sandbox::new();
    let record =
        |kind, payload| json!({ "timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload });
    let output = json!({ "output": "no such file", "metadata": { "exit_code": 66 } }).to_string();
    let arguments = json!({ "command": ["cat", "x"] }).to_string();
    let records = [
        record("session_meta", json!({ "id": ID, "cwd": sandbox.work })),
        record(
            "response_item",
            json!({ "type": "function_call", "call_id": "c", "name": "shell", "arguments": arguments }),
        ),
        record("response_item", json!({ "type": "function_call_output", "call_id": "c", "output": output })),
    ];
    sandbox.write(&format!(".codex/sessions/rollout-2026-01-01T00-00-00-{ID}.jsonl"), lines(&records));
    sandbox.import(&["codex"]);
    assert_eq!(sandbox.rows("SELECT command, exit_status FROM commands"), json!([["cat x", 66]]));
}

#[test]
fn a_quoted_error_is_none_and_a_success_may_start_with_its_own_mending() {
    let sandbox = Sandbox::new();
    let steps = [
        bash("git diff | head", "+# Retry if index.lock exists"),
        bash("git pull", "Exit code 128\nfatal: index.lock exists"),
        bash("rm .git/index.lock && git pull", "Done"),
        bash("git diff", ""),
    ];
    sandbox.save([Message::user("pull")].into_iter().chain(steps.into_iter().flatten()));
    let found = sandbox.json(&["commands", "--after-error", "index.lock"]);
    let [fix] = &found["fixes"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!(fix["success"]["command"], "rm .git/index.lock && git pull");
}
