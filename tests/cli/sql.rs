//! `raw sessions sql`

use raw_sessions::{Call, Message};
#[cfg(target_os = "linux")]
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

fn rows(sandbox: &Sandbox, sql: &str) -> Value {
    sandbox.json(&["sql", sql])["rows"].take()
}

#[test]
fn every_query_in_the_docs_has_an_answer_and_every_column_is_documented() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&[r#"CALL write_file {"path": "a.txt", "content": "text"}"#]).ok();
    for _ in 0..2 {
        sandbox.raw(&["-c", r#"CALL bash {"command": "cargo test --no-such-flag; exit 1"}"#]).ok();
    }
    let docs = include_str!("../../docs/answers.md");
    let blocks =
        docs.split("```sql\n").skip(1).flat_map(|rest| rest.split("```").next().unwrap().split("\n\n"));
    assert_eq!(
        blocks.inspect(|sql| assert!(rows(&sandbox, &format!(" {sql}"))[0].is_array(), "{sql}")).count(),
        11
    );

    let help =
        sandbox.raw(&["sessions", "sql", "--help"]).ok().out.split_whitespace().collect::<Vec<_>>().join(" ");
    for view in ["sessions", "messages", "tool_calls", "file_changes", "usage"] {
        let answer = sandbox.json(&["sql", &format!("SELECT * FROM {view}")]);
        let columns =
            Vec::from_iter(answer["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()));
        assert!(help.contains(&format!("{view} {}", columns.join(", "))), "{view}");
        assert!(docs.contains(&format!("| `{view}` | `{}` |", columns.join("`, `"))), "{view}");
        assert_eq!(
            rows(&sandbox, &format!("SELECT count(*) FROM {view}"))[0][0],
            answer["rows"].as_array().unwrap().len()
        );
    }
}

#[test]
fn the_views_have_whole_texts_and_anchors_and_hide_what_has_expired() {
    let sandbox = Sandbox::new();
    sandbox.expire_after_a_week();
    let (call, long) = (Call::new("1", "bash"), "long ".repeat(50_000));
    let id = sandbox.save([
        Message::user("go"),
        Message::tool_call(call.clone(), "{}"),
        Message::tool_error(call, long.clone()),
    ]);
    let anchor = sandbox.items(&id.to_string())[1]["anchor"].take();
    sandbox.save_at(&sandbox.work, 8, [Message::user("expired")]);

    let sql = "SELECT (SELECT group_concat(title) FROM sessions), (SELECT count(*) FROM messages), session, anchor, failed, output FROM tool_calls";
    assert_eq!(rows(&sandbox, sql), json!([["go", 3, id, anchor, 1, long]]));
    assert_eq!(rows(&sandbox, "SELECT value FROM json_each('[1]')"), json!([[1]]));
}

#[test]
fn nothing_but_one_select_over_the_views_runs() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("kept")]);
    for sql in [
        "DELETE FROM sessions",
        "UPDATE main.sessions SET title = 'x'",
        "CREATE TABLE t (x)",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA user_version = 9",
        "SELECT 1; DROP VIEW sessions",
        "SELECT count(*) FROM main.sessions",
        "WITH messages AS (SELECT * FROM items) SELECT * FROM messages",
        "SELECT * FROM visible",
        "SELECT * FROM sqlite_schema",
        "SELECT * FROM pragma_database_list",
        "SELECT raw_text(1)",
        "SELECT load_extension('x')",
        "SELECT json('{')",
        "SELECT ?",
        "COMMIT",
        "",
    ] {
        assert!(
            sandbox.raw(&["sessions", "sql", "--json", sql]).fails(2, &["cannot be run"]).out.is_empty(),
            "{sql}"
        );
    }
    assert!(!sandbox.work.join("made.db").exists() && sandbox.listed()[0]["title"] == "kept");
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_on_a_terminal() {
    let sandbox = Sandbox::new();
    let sql =
        r#"SELECT '=1+1' AS "@a", ' -x', -1, 'a,"b"' || char(10) || 'é', NULL, char(27) || '[2Jz', x'ff'"#;
    let csv = sandbox.piped(&["sessions", "sql", "--csv", "-"], format!("\u{feff}{sql};\r\n")).ok().out;
    assert!(
        csv.starts_with("'@a,") && csv.ends_with("\n'=1+1,' -x,-1,\"a,\"\"b\"\"\né\",,\x1b[2Jz,ff\n"),
        "{csv}"
    );
    assert!(!sandbox.raw(&["sessions", "sql", sql]).ok().out.contains('\x1b'));
}

#[cfg(target_os = "linux")]
#[test]
#[cfg(unix)] // It sends signals, or follows a process by its Unix id.
fn ctrl_c_stops_a_query_that_would_never_end() {
    let sandbox = Sandbox::new();
    let child = sandbox.spawn(&[
        "sessions",
        "sql",
        "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
    ]);
    let catches_it = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
        caught.filter(|caught| caught & 0b10 != 0)
    };
    eventually(catches_it);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
}
