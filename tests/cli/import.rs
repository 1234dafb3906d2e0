//! What holds for an import in any format.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn bad_lines_are_located_and_a_grown_file_adds_only_what_is_new() {
    let sandbox = Sandbox::new();
    let [one, two, three] = [(1, "user", "one"), (2, "assistant", "two"), (3, "assistant", "three")]
        .map(|(n, role, text)| format!("{}\n", sandbox.claude(n, role, text)));
    let start = format!("{one}{}\n{two}", "\0".repeat(300));
    sandbox.write_claude(format!("{start}{}", &three[..40]));
    let report = sandbox.json(&["import"]);
    assert_eq!(
        (&report["skipped_records"], &report["skipped"][0]["line"], &report["skipped"][1]["line"]),
        (&json!(1), &json!(2), &json!(4))
    );
    assert_eq!((sandbox.import(&[]), &sandbox.json(&["import"])["bytes_read"]), ([0, 0, 1], &json!(0)));
    let before = sandbox.items(ID);

    sandbox.write_claude(format!("{start}{three}"));
    assert_eq!([sandbox.import(&["--dry-run"]), sandbox.import(&[])], [[0, 1, 0]; 2]);
    assert_eq!(sandbox.history(ID), ["user: one", "assistant: two", "assistant: three"]);
    assert_eq!((&sandbox.items(ID)[..2], sandbox.tokens()), (&before[..], (200, 10)));
}

#[test]
fn turns_and_titles_given_here_outlast_a_later_import() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let records = [
        sandbox.claude(1, "user", "one"),
        sandbox.claude(2, "assistant", "two"),
        json!({ "type": "ai-title", "aiTitle": "theirs" }),
    ];
    let path = sandbox.write_claude(lines(&records[..1]));
    sandbox.raw(&["--resume", path.to_str().unwrap(), "--title", "mine", "here"]).ok();
    sandbox.write_claude(lines(&records));
    assert_eq!([sandbox.import(&[]), sandbox.import(&["--force"])], [[0, 1, 0], [0, 0, 1]]);

    assert_eq!(sandbox.history(ID), ["user: one", "user: here", "assistant: reply 2"]);
    assert_eq!(sandbox.json(&["tree", ID])["nodes"][2]["preview"], "two");
    let session = sandbox.listed().remove(0);
    assert_eq!(
        (&session["title"], &session["pinned"], &session["source"]),
        (&json!("mine"), &json!(true), &json!("claude-code"))
    );
}

#[test]
fn a_deleted_session_comes_back_only_by_force() {
    let sandbox = Sandbox::new();
    let records = [sandbox.claude(1, "user", "one"), sandbox.claude(2, "assistant", "two")];
    sandbox.write_claude(lines(&records[..1]));
    assert_eq!((sandbox.import(&["--dry-run"]), sandbox.listed().len()), ([1, 0, 0], 0));
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "delete", "--yes", ID]).ok();
    sandbox.write_claude(lines(&records));
    assert_eq!((sandbox.import(&[]), sandbox.listed().len()), ([0, 0, 0], 0));
    assert_eq!(sandbox.import(&["--force"]), [1, 0, 0]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_session() {
    let sandbox = Sandbox::new();
    let lone_surrogate = lines(&[sandbox.claude(2, "assistant", "xHALF 😀")]).replace("HALF", r"\ud83d");
    let clean = format!(
        "{}{lone_surrogate}{{\"type\":\"from-the-future\"}}\n",
        lines(&[sandbox.claude(1, "user", "one\u{2028}")])
    );
    for text in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("\n{}", clean.replace('\n', "\n \n")),
        clean.trim_end().into(),
        clean,
    ] {
        sandbox.write_claude(text);
        assert_eq!(sandbox.json(&["import", "--force"])["skipped"], json!([]));
        assert_eq!(sandbox.history(ID), ["user: one\u{2028}", "assistant: x\u{fffd} 😀"]);
        sandbox.raw(&["sessions", "delete", "--yes", ID]).ok();
    }
}

#[test]
fn a_bad_transcript_is_reported_and_other_files_and_links_are_passed_over() {
    let sandbox = Sandbox::new();
    #[cfg(unix)]
    let linked = sandbox
        .write("elsewhere/x.jsonl", lines(&[sandbox.claude(1, "user", "linked")]).replace(ID, "other"));
    let good = sandbox.write_claude(lines(&[sandbox.claude(1, "user", "one")]));
    #[cfg(unix)]
    std::os::unix::fs::symlink(linked, good.with_file_name("link.jsonl")).unwrap();
    fs::write(good.with_file_name("00000000-0000-4000-8000-000000000000.jsonl"), "not json\n").unwrap();
    let other = sandbox.write(".claude/projects/p/metrics.jsonl", "{\"count\": 1}\n");

    let report = sandbox.raw(&["sessions", "import", "--json"]).fails(1, &["00000000-", "line 1"]).json();
    assert_eq!((&report["imported"], report["failed"].as_array().unwrap().len()), (&json!(1), 1));
    sandbox.raw(&["sessions", "import", other.to_str().unwrap()]).fails(1, &["not a transcript"]);
    sandbox.raw(&["sessions", "import", "absent"]).fails(1, &["cannot find"]);
}

#[test]
fn an_import_that_is_killed_shows_no_half_session_and_is_completed_by_the_next() {
    let sandbox = Sandbox::new();
    let text = |n: u32| format!("{n} {}", "some words here ".repeat(1000));
    let records: Vec<_> = (1..=1500)
        .map(|n| sandbox.claude(n, if n % 5 == 1 { "user" } else { "assistant" }, text(n)))
        .collect();
    sandbox.write_claude(lines(&records));
    drop(sandbox.store());
    let database = sandbox.database();
    let saved = || database.query_row("SELECT count(*) FROM items", [], |row| row.get::<_, i64>(0)).unwrap();

    let mut import = sandbox.spawn(&["sessions", "import"]);
    eventually(|| (saved() > 0).then_some(()));
    import.kill().unwrap();
    import.wait().unwrap();
    assert_eq!(sandbox.store().stats().unwrap().sessions, u64::from(saved() == 1500));
    sandbox.import(&[]);
    assert_eq!(
        (saved(), sandbox.store().context(ID.parse().unwrap(), None).unwrap().len(), sandbox.tokens().1),
        (1500, 1500, 6000)
    );
}

#[test]
fn a_session_from_another_machine_continues_once_it_is_moved() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut record = sandbox.claude(1, "user", "one");
    record["cwd"] = "/gone/project/work".into();
    sandbox.write_claude(lines(&[record]));
    sandbox.import(&[]);
    sandbox.raw(&["-R", ID, "go on"]).fails(1, &["raw sessions move /gone/project/work"]);
    sandbox.raw(&["sessions", "move", "/gone/proj", ".."]).fails(1, &["no session"]);
    assert_eq!(sandbox.json(&["move", "/gone/project/", ".."])["moved"], 1);
    assert_eq!(sandbox.raw(&["-c", "go on"]).ok().out, "reply 2\n");
    assert_eq!(sandbox.json(&["move", "last", ".."])["moved"], 1);
    assert_eq!(sandbox.store().session(ID.parse().unwrap()).unwrap().workspace.path(), sandbox.home);
}

#[test]
fn refresh_reads_only_histories_that_were_imported_before() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let search = || {
        sandbox.raw(&[r#"CALL sessions {"action": "search", "query": "\u006ftter", "refresh": true}"#]).ok();
        serde_json::from_str::<serde_json::Value>(&model.last_result()).unwrap()
    };
    let records = [sandbox.claude(1, "user", "one"), sandbox.claude(2, "assistant", "otter")];
    sandbox.write_claude(lines(&records[..1]));
    assert_eq!(search()["refresh"]["files_checked"], 0);
    let neighbour = sandbox.write(".claude/projects/q/copy.jsonl", lines(&records[..1]));
    sandbox.import(&[neighbour.to_str().unwrap()]);
    assert_eq!(search()["refresh"]["files_checked"], 1);
    sandbox.import(&[]);
    sandbox.write(".claude/projects/q/notes.json", "{}");
    assert_eq!(search()["refresh"]["files_checked"], 3);
    sandbox.write_claude(lines(&records));
    let found = search();
    assert_eq!(
        (&found["total_sessions"], &found["refresh"]["bytes_read"]),
        (&json!(1), &json!(lines(&records[1..]).len()))
    );
}

#[test]
fn what_a_source_knows_of_a_message_is_kept() {
    let sandbox = Sandbox::new();
    let blocks = json!([
        { "type": "redacted_thinking", "data": "opaque" },
        { "type": "thinking", "thinking": "hm", "signature": "signed" },
        { "type": "tool_use", "id": "t", "name": "Edit", "input": { "file_path": sandbox.work.join("a.rs") } },
    ]);
    let failure = json!([{ "type": "tool_result", "tool_use_id": "t", "is_error": true, "content": "no" }]);
    let mut records = [
        sandbox.claude(1, "user", "go"),
        sandbox.claude(2, "assistant", blocks),
        sandbox.claude(3, "user", failure),
    ];
    (records[0]["gitBranch"], records[1]["uuid"], records[1]["costUSD"]) =
        ("main".into(), ID.into(), 0.25.into());
    records[1]["message"]["usage"]["cache_creation_input_tokens"] = 7.into();
    sandbox.import_claude(&records);

    let (store, id) = (sandbox.store(), ID.parse().unwrap());
    let call = json!(store.items(id, None).unwrap().nth(1).unwrap().unwrap());
    assert_eq!(
        (&call["provenance"], &call["source_id"]),
        (&json!({ "agent": "claude-code", "model": "m", "branch": "main" }), &json!(ID))
    );
    assert_eq!(
        call["message"]["reasoning"],
        json!([{ "text": "", "encrypted": "opaque" }, { "text": "hm", "signature": "signed" }])
    );
    let made = json!(store.tool_calls(id).unwrap());
    assert_eq!(
        (&made[0]["failed"], &made[0]["files"]),
        (&json!(true), &json!([{ "path": "a.rs", "changed": true }]))
    );
    let total = &sandbox.json(&["usage"])["total"];
    assert_eq!(
        json!([total["input_tokens"], total["cache_write_tokens"], total["cost_nano_usd"]]),
        json!([107, 7, 250_000_000])
    );
}

#[test]
fn a_session_that_takes_many_commits_has_a_node_for_each_turn_and_leaves_nothing_when_deleted() {
    let sandbox = Sandbox::new();
    let record = |n| match n % 7 {
        1 => sandbox.claude(n, "user", format!("prompt {n}")),
        _ => sandbox.claude(n, "assistant", format!("answer{n} {}", "-".repeat(6000))),
    };
    sandbox.import_claude(&Vec::from_iter((1..=3500).map(record)));
    let (store, id) = (sandbox.store(), ID.parse().unwrap());
    let starts = Vec::from_iter(store.tree(id).unwrap().nodes.iter().map(|node| node.id));
    let prompts = store.items(id, None).unwrap().step_by(7).map(|item| item.unwrap().node);
    assert_eq!((starts.len(), &starts), (500, &Vec::from_iter(prompts)));
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);

    sandbox.raw(&["sessions", "delete", "--yes", ID]).ok();
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
    assert_eq!((sandbox.hits("answer2"), store.stats().unwrap().database_bytes < 1 << 20), (0, true));
}
