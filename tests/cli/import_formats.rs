//! The traps of each format.

use raw_sessions::Role;
use serde_json::{Value, json};

use crate::support::*;

fn with(mut record: Value, key: &str, value: impl Into<Value>) -> Value {
    record[key] = value.into();
    record
}

#[test]
fn claude_code_rewinds_compactions_sidecars_runs_and_titles() {
    let sandbox = Sandbox::new();
    let call = json!([{ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": "ls" } }]);
    let result = sandbox.claude(
        3,
        "user",
        json!([{ "type": "tool_result", "tool_use_id": "t", "content": "preview" }]),
    );
    let records = [
        sandbox.claude(1, "user", json!([{ "text": "<system-reminder>x" }, { "text": "first" }])),
        sandbox.claude(2, "assistant", call),
        with(result, "toolUseResult", json!({ "persistedOutputPath": "/their/machine/t.txt" })),
        with(sandbox.claude(20, "user", "delegated"), "isSidechain", true),
        sandbox.claude(4, "user", "abandoned"),
        with(sandbox.claude(5, "user", "second"), "parentUuid", "u3"),
        with(sandbox.claude(6, "user", "summary"), "isCompactSummary", true),
        with(sandbox.claude(5, "user", "second"), "uuid", "replayed"),
        sandbox.claude(7, "user", "<command-name>/model</command-name>"),
    ];
    sandbox.write_claude(lines(&records));
    sandbox.write(&format!(".claude/projects/p/{ID}/tool-results/t.txt"), "whole");
    sandbox.write(".claude/projects/p/agent-1.jsonl", lines(&[sandbox.claude(1, "user", "Warmup")]));
    assert_eq!(sandbox.json(&["import"])["delegated_runs"], 1);
    let expected = [
        "notice: <system-reminder>x",
        "user: first",
        r#"tool_call: {"command":"ls"}"#,
        "tool_result: whole",
        "user: second",
        "compaction: summary",
        "notice: /model",
    ];
    assert_eq!(
        (sandbox.history(ID), sandbox.context(ID)),
        (expected.map(String::from).into(), vec!["summary".into(), "/model".into()])
    );
    assert_eq!(sandbox.json(&["tree", ID])["branch_count"], 2);

    let later = ".claude/projects/p/bbbbbbbb-0000-4000-8000-000000000002.jsonl";
    sandbox
        .write(later, lines(&[json!({ "type": "summary", "summary": "From elsewhere", "leafUuid": "u7" })]));
    sandbox.import(&[]);
    assert_eq!(sandbox.listed()[0]["title"], "From elsewhere");
}

#[test]
fn pi_branches_in_mid_turn_and_a_fork_counts_only_its_own_usage() {
    let sandbox = Sandbox::new();
    let entry = |n: u32, parent: u32, role: &str, text: &str, input: u64| {
        let message = json!({ "role": role, "content": text, "usage": (input > 0).then(|| json!({ "input": input, "output": 1 })) });
        let time = format!("2026-01-01T00:00:0{n}Z");
        json!({ "type": "message", "id": format!("e{n}"), "parentId": (parent > 0).then(|| format!("e{parent}")), "timestamp": time, "message": message })
    };
    let header = |id: &str| json!({ "type": "session", "version": 3, "id": id, "timestamp": "2026-01-01T00:00:00Z", "cwd": "/w" });
    let compaction = json!({ "type": "compaction", "id": "c", "parentId": "e5", "summary": "gist", "firstKeptEntryId": "e5" });
    let start = [
        entry(1, 0, "user", "q", 0),
        entry(2, 1, "assistant", "a", 100),
        entry(3, 2, "assistant", "left", 0),
    ];
    sandbox.write(".pi/agent/sessions/w/1.jsonl", lines([&header(ID)].into_iter().chain(&start)));
    sandbox.import(&[]);

    let more = [entry(4, 2, "user", "right", 0), entry(5, 4, "assistant", "kept", 0), compaction];
    sandbox
        .write(".pi/agent/sessions/w/1.jsonl", lines([&header(ID)].into_iter().chain(&start).chain(&more)));
    sandbox.write(
        ".pi/agent/sessions/w/2.jsonl",
        lines([&header("fork"), &start[0], &start[1], &entry(6, 2, "assistant", "own", 50)]),
    );
    assert_eq!([sandbox.import(&[]), sandbox.import(&["--force"])], [[1, 1, 0], [0, 0, 2]]);
    assert_eq!(
        sandbox.history(ID),
        ["user: q", "assistant: a", "user: right", "assistant: kept", "compaction: gist"]
    );
    assert_eq!((sandbox.context(ID), sandbox.tokens().0), (vec!["gist".into(), "kept".into()], 150));
}

#[test]
fn rho_upgrades_by_offset_and_recovers_a_result_from_its_recall_file() {
    let said = |text: &str| json!({ "User": [{ "Text": text }] });
    let header = json!({ "type": "session", "version": 3, "id": ID, "timestamp": "1", "cwd": "/w" });
    let legacy = [
        header.clone(),
        json!({ "type": "message", "message": said("old") }),
        json!({ "type": "message", "message": said("left") }),
    ];
    let call = json!({ "Assistant": [{ "ToolCall": { "id": "t", "name": "bash", "arguments": {} } }] });
    let stub = json!({ "ToolResult": { "id": "t", "ok": true, "content": "[elided tool result: recall_id=r0123456789abcdef]" } });
    let first = format!("legacy:{:016x}", lines([&header]).len());
    let nodes = [
        json!({ "type": "node", "id": "a", "parent_id": first, "transition": { "delta": { "appended_history": [said("new"), call] } },
                "display_messages": [{ "model": 0 }, { "model": 1 }] }),
        json!({ "type": "node", "id": "b", "parent_id": "a", "kind": "compaction", "transition": { "snapshot": { "history": [{ "System": "x" }, call, stub] } } }),
    ];
    for line_end in ["\n", "\r\n\r\n"] {
        let (sandbox, folder) = (Sandbox::new(), format!(".rho/sessions/w/1_{ID}"));
        sandbox.write(
            &format!("{folder}/session.jsonl"),
            lines(legacy.iter().chain(&nodes)).replace('\n', line_end),
        );
        sandbox.write(&format!("{folder}/recall/r0123456789abcdef.json"), r#"{"content": "original"}"#);
        sandbox.write(&format!("{folder}/web/page.md"), "page");
        sandbox.import(&[]);
        assert_eq!(
            sandbox.history(ID)[..4],
            ["user: old", "user: new", "tool_call: {}", "tool_result: original"]
        );
        assert_eq!(sandbox.context(ID), ["{}", "[elided tool result: recall_id=r5]"]);
        assert_eq!(sandbox.store().attachments(ID.parse().unwrap()).unwrap()[1].name, "web/page.md");
    }
}

#[test]
fn codex_follows_a_fork_into_a_compressed_file() {
    let sandbox = Sandbox::new();
    let base = "bbbbbbbb-0000-4000-8000-000000000002";
    let record = |ordinal: u32, kind: &str, payload: Value| json!({ "ordinal": ordinal, "type": kind, "payload": payload });
    let user = |n, text: &str| {
        record(
            n,
            "response_item",
            json!({ "type": "message", "role": "user", "content": [{ "text": text }] }),
        )
    };
    let typed = |n, text: &str| record(n, "event_msg", json!({ "type": "user_message", "message": text }));
    let total = |n, input: u64| {
        record(
            n,
            "event_msg",
            json!({ "type": "token_count", "info": { "total_token_usage": { "input_tokens": input } } }),
        )
    };
    let failure = json!({ "type": "function_call_output", "call_id": "t", "output": "Process exited with code 2\nOutput:" });
    let parent = [
        record(0, "session_meta", json!({ "id": base, "cwd": "/w" })),
        user(1, "q"),
        typed(2, "q"),
        total(3, 100),
        user(4, "later"),
        typed(5, "later"),
    ];
    let fork = [
        record(
            4,
            "session_meta",
            json!({ "id": ID, "cwd": "/w", "history_base": { "thread_id": base, "end_ordinal_exclusive": 4 } }),
        ),
        user(5, "some new kind of injected text"),
        record(6, "response_item", failure),
        total(7, 150),
        total(8, 150),
    ];
    sandbox.write(
        &format!(".codex/archived_sessions/rollout-1-{base}.jsonl.zst"),
        zstd::encode_all(lines(&parent).as_bytes(), 1).unwrap(),
    );
    sandbox.write(&format!(".codex/sessions/2026/rollout-2-{ID}.jsonl"), lines(&fork));
    assert_eq!((sandbox.import(&[]), sandbox.tokens().0), ([2, 0, 0], 150));
    let roles: Vec<Role> = sandbox
        .store()
        .context(ID.parse().unwrap(), None)
        .unwrap()
        .iter()
        .map(|message| message.role)
        .collect();
    assert_eq!(roles, [Role::User, Role::Notice, Role::ToolError]);
}

#[test]
fn opencode_is_read_through_its_wal_and_left_byte_for_byte() {
    let sandbox = Sandbox::new();
    let live = rusqlite::Connection::open(sandbox.write("live.db", "")).unwrap();
    live.execute_batch(
        r#"PRAGMA journal_mode = WAL;
           CREATE TABLE session (id, parent_id, directory, title, revert, time_created);
           CREATE TABLE message (id, session_id, time_created, data);
           CREATE TABLE part (id, message_id, data);
           INSERT INTO session VALUES ('s', NULL, '/w', 'Title', '{"messageID": "c"}', 1);
           INSERT INTO message VALUES ('a', 's', 1, '{"role": "user"}'), ('b', 's', 2, '{"role": "assistant", "time": {"completed": 2}}'), ('c', 's', 3, '{"role": "user"}'),
               ('running', 's', 4, '{"role": "assistant"}'), ('queued', 's', 5, '{"role": "user"}');
           INSERT INTO part VALUES (1, 'a', '{"type": "text", "text": "q"}'), (3, 'c', '{"type": "text", "text": "undone"}'), (4, 'running', '{"type": "text", "text": "unfinished"}'),
               (2, 'b', '{"type": "tool", "tool": "bash", "callID": "t", "state": {"output": "no", "metadata": {"exit": 1}}}')"#,
    )
    .unwrap();
    let copy = |suffix: &str| {
        sandbox.write(
            &format!(".local/share/opencode/opencode.db{suffix}"),
            std::fs::read(sandbox.home.join(format!("live.db{suffix}"))).unwrap(),
        )
    };
    let listing = || {
        let files = std::fs::read_dir(sandbox.home.join(".local/share/opencode")).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        std::collections::BTreeMap::from_iter(paths.map(|path| (path.clone(), std::fs::read(path).unwrap())))
    };
    for suffixes in [&["", "-wal"][..], &["-shm"]] {
        suffixes.iter().for_each(|suffix| drop(copy(suffix)));
        let before = listing();
        sandbox.import(&["--force"]);
        assert_eq!(
            sandbox.history(sandbox.listed()[0]["id"].as_str().unwrap()),
            ["user: q", "tool_call: {}", "tool_error: no"]
        );
        assert_eq!(listing(), before);
    }
    assert_eq!(sandbox.json(&["search", "--scope", "all", "unfinished"])["total_sessions"], 0);
}

#[test]
fn a_record_with_commands_and_a_prompt_keeps_them_all() {
    let sandbox = Sandbox::new();
    let blocks = ["<command-name>/a</command-name>", "<command-name>/b</command-name>", "typed"]
        .map(|text| json!({ "type": "text", "text": text }));
    sandbox
        .write_claude(lines(&[sandbox.claude(1, "user", "one"), sandbox.claude(2, "user", json!(blocks))]));
    assert_eq!([sandbox.import(&[]), sandbox.import(&["--force"])], [[1, 0, 0], [0, 0, 1]]);
    assert_eq!(sandbox.history(ID), ["user: one", "notice: /a", "notice: /b", "user: typed"]);
}
