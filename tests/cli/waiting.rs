//! A command that cannot go on says why, and still hears a signal.

use std::fs::File;
use std::process::Child;

use raw_sessions::{Message, Outcome};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn signal(child: &mut Child, signal: Signal) -> Option<i32> {
    kill_process(Pid::from_child(child), signal).unwrap();
    eventually(|| child.try_wait().unwrap()).code()
}

fn lock(sandbox: &Sandbox) -> rusqlite::Connection {
    let holder = sandbox.database();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    holder
}

/// Starts `raw`, and returns it with a way to read its standard error so far.
fn watched(sandbox: &Sandbox, args: &[&str]) -> (Child, impl Fn() -> String + use<>) {
    let log = sandbox.home.join("errors");
    let child = sandbox.command(args).stderr(File::create(&log).unwrap()).spawn().unwrap();
    (child, move || std::fs::read_to_string(&log).unwrap())
}

#[test]
fn a_signal_is_heard_while_nobody_reads_the_output() {
    for shares_pipe in [false, true] {
        let (sandbox, (unread, pipe)) = (Sandbox::new(), std::io::pipe().unwrap());
        let mut command = sandbox.command(&["--shell", "seq 3000000"]);
        if shares_pipe {
            command.stderr(pipe.try_clone().unwrap());
        }
        let mut child = command.stdout(pipe).spawn().unwrap();
        eventually(|| (rustix::io::ioctl_fionread(&unread).unwrap() > 8000).then_some(()));
        assert_eq!(signal(&mut child, Signal::TERM), Some(130));
        let result = sandbox.items("last").remove(1);
        assert!(result["text"].as_str().unwrap().starts_with("1\n2\n") && result["note"] == "cancelled");
    }
}

#[test]
fn a_turn_that_a_closed_pipe_cancels_says_so() {
    let sandbox = Sandbox::new();
    let ran = sandbox.script("set -o pipefail; $RAW --shell 'yes 1' | head -1");
    assert!(ran.err.contains("standard output was closed") && ran.err.contains("is saved"), "{}", ran.err);
    assert_eq!(ran.ok().out, "1\n");
    assert_eq!(sandbox.json(&["tree", "last"])["nodes"][0]["outcome"], "cancelled");
}

#[test]
fn a_wait_for_the_write_lock_is_announced_and_can_be_stopped() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("first")]);
    let holder = lock(&sandbox);
    let (mut task, errors) = watched(&sandbox, &["--shell", "touch ran"]);
    eventually(|| errors().contains("Waiting for").then_some(()));
    assert_eq!(signal(&mut task, Signal::INT), Some(130));
    assert!(!sandbox.work.join("ran").exists());

    let (pin, errors) = watched(&sandbox, &["sessions", "pin", "last"]);
    eventually(|| errors().contains("Waiting for").then_some(()));
    drop(holder);
    Ran::from(pin).ok();
}

#[test]
fn whoever_waits_for_a_vacuum_is_told_so() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("first")]);
    // As a vacuum holds them.
    let (holder, sign) = (lock(&sandbox), File::create(sandbox.state().join("rewrite.lock")).unwrap());
    sign.lock().unwrap();
    let (pin, errors) = watched(&sandbox, &["sessions", "pin", "last"]);
    eventually(|| errors().contains("the last step of a vacuum or a redaction").then_some(()));
    drop((holder, sign));
    Ran::from(pin).ok();
}

#[test]
fn a_finished_result_waits_for_the_lock_and_is_shown_if_the_wait_is_stopped() {
    for is_stopped in [false, true] {
        let (sandbox, _model) = Sandbox::with_model(OPENAI);
        let call = r#"CALL bash {"command": "echo $$ >pid; until [ -e go ]; do sleep 0.01; done; echo $((6 * 7))nd"}"#;
        let (mut task, errors) = watched(&sandbox, &[call]);
        sandbox.pid_in("pid");
        let holder = lock(&sandbox);
        sandbox.write("work/go", "");
        eventually(|| errors().contains("Waiting for").then_some(()));
        if is_stopped {
            assert_eq!(signal(&mut task, Signal::INT), Some(130));
            assert!(errors().contains("not saved") && errors().contains("42nd"), "{}", errors());
        } else {
            drop(holder);
            Ran::from(task).ok();
            assert_eq!(sandbox.history("last")[2], "tool_result: 42nd\n");
            assert_eq!(
                sandbox.json(&["tree", "last"])["nodes"][0]["outcome"],
                serde_json::json!(Outcome::Completed)
            );
        }
    }
}

#[test]
fn a_database_that_its_owner_writes_to_during_an_import_is_read_as_it_then_is() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(".local/share/opencode/opencode.db", "");
    let write = |sql: &str| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    write(
        r#"PRAGMA journal_mode = WAL;
           CREATE TABLE session (id, parent_id, directory, title, revert, time_created);
           CREATE TABLE message (id, session_id, time_created, data);
           CREATE TABLE part (id, message_id, data);
           WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
           INSERT INTO session SELECT 's' || i, NULL, '/w', 'Title', NULL, i FROM n;
           INSERT INTO message SELECT id, id, 1, '{"role": "user"}' FROM session;
           INSERT INTO part SELECT id, id, json_object('type', 'text', 'text', hex(zeroblob(20000))) FROM session"#,
    );
    drop(sandbox.store());
    let holder = lock(&sandbox);
    let (import, errors) = watched(&sandbox, &["sessions", "import"]);
    eventually(|| errors().contains("Waiting for").then_some(()));
    write(r#"UPDATE part SET data = '{"type": "text", "text": "rewritten"}'; VACUUM"#);
    drop(holder);
    assert_eq!(Ran::from(import).status, 0, "{}", errors());
    assert_eq!(sandbox.listed().len(), 300);
    assert_ne!(sandbox.json(&["search", "--scope", "all", "rewritten"])["total_sessions"], 0);
}
