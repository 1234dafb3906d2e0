//! Filters, costs and blame as the commands, the `sessions` tool and MCP take them.

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

/// An old session of Claude Code that changed a file, with a probe beside it, and a new one of raw.
fn two_agents(sandbox: &Sandbox) -> String {
    let usage = json!({ "input_tokens": 1_000_000, "output_tokens": 0, "cache_creation_input_tokens": 0 });
    let edit = json!({ "file_path": sandbox.work.join("a.txt"), "old_string": "old", "new_string": "new" });
    let mut call = sandbox.claude(
        2,
        "assistant",
        json!([{ "type": "tool_use", "id": "t", "name": "Edit", "input": edit }]),
    );
    (call["message"]["model"], call["message"]["usage"], call["gitBranch"]) =
        (json!("claude-opus-4-1"), usage.clone(), json!("fix"));
    let result = sandbox.claude(
        3,
        "user",
        json!([{ "type": "tool_result", "tool_use_id": "t", "content": "otter ok" }]),
    );
    let mut warmed = sandbox.claude(9, "assistant", "ready");
    (warmed["message"]["model"], warmed["message"]["usage"]) = (json!("mock-1"), usage);
    sandbox.write(".claude/projects/p/agent-1.jsonl", lines(&[sandbox.claude(8, "user", "Warmup"), warmed]));
    sandbox.import_claude(&[
        sandbox.claude(1, "user", "mend the otter"),
        call,
        result,
        sandbox.claude(4, "user", "thanks"),
    ]);
    sandbox.write("work/a.txt", "by hand\nnew\n");
    sandbox.save([Message::user("the otter in a.txt")]).to_string()
}

#[test]
fn list_search_and_usage_take_the_same_filters() {
    let sandbox = Sandbox::new();
    let native = two_agents(&sandbox);
    let day = sandbox.json(&["show", ID])["session"]["created_at"].as_str().unwrap()[..10].to_owned();
    let ids = |command: &[&str], key: &str, filter: &[&str]| {
        let page = sandbox.json(&[command, filter].concat());
        Vec::from_iter(
            page["sessions"].as_array().unwrap().iter().map(|it| it[key].as_str().unwrap().to_owned()),
        )
    };
    for (filter, expected) in [
        (["--source", "claude"], ID),
        (["--model", "opus"], ID),
        (["--branch", "fix"], ID),
        (["--tool", "edit"], ID),
        (["--file", "a.txt"], ID),
        (["--until", &day], ID),
        (["--until", &day[..7]], ID),
        (["--until", "yesterday"], ID),
        (["--since", "3d"], &native),
        (["--since", "today"], &native),
        (["--source", "raw"], &native),
    ] {
        assert_eq!(
            [ids(&["list"], "id", &filter), ids(&["search", "otter"], "session", &filter)],
            [[expected]; 2],
            "{filter:?}"
        );
        let requests =
            sandbox.json(&[&["usage"], &filter[..]].concat())["total"]["requests"].as_u64().unwrap();
        assert_eq!(requests > 0, expected == ID, "{filter:?}");
    }
    assert_eq!(ids(&["search", "otter"], "session", &["--role", "tool"]), [ID]);
    sandbox.raw(&["sessions", "--since", "soon"]).fails(2, &["yesterday", "3d"]);
    sandbox.raw(&["sessions", "search", "x", "--role", "robot"]).fails(2, &["assistant"]);
    assert!(sandbox.raw(&["sessions", "--limit", "1", "--until", "0d"]).ok().err.contains("--until=0d"));

    let table = sandbox.raw(&["sessions"]).ok().out;
    let row = Vec::from_iter(table.lines().last().unwrap().split_whitespace().skip(1).take(3));
    assert_eq!(row, [&day, "claude-code", "2"]);
}

#[test]
fn usage_names_what_has_no_price_and_the_config_gives_it_one() {
    let sandbox = Sandbox::new();
    two_agents(&sandbox);
    let report = sandbox.json(&["usage", "--by", "session"]);
    let [row] = &report["rows"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(
        json!([row["key"], row["requests"], row["cost_usd"], row["unpriced_models"]]),
        json!([ID, 2, 15.0, ["mock-1"]])
    );
    let ran = sandbox.raw(&["sessions", "usage", "--by", "model"]).ok();
    assert!(
        ran.out.contains("$15.00+") && ran.out.contains("unknown") && ran.err.contains("no price: mock-1")
    );

    sandbox.raw(&["sessions", "delete", ID, "--yes"]).ok();
    sandbox.set("prices.mock-1", json!({ "input": 2, "output": 8 }));
    let other = Sandbox::new();
    sandbox.merge_into(&other);
    for (store, cost) in [(&sandbox, 17.0), (&other, 15.0)] {
        let row = store.json(&["usage", "--by", "source"])["rows"][0].take();
        assert_eq!(json!([row["key"], row["cost_usd"]]), json!(["claude-code", cost]));
    }
    sandbox.set("prices.mock-1.input", -1);
    sandbox.raw(&["sessions", "usage"]).fails(2, &["prices.mock-1", "below zero"]);
}

#[test]
fn blame_files_and_outline_answer_for_an_imported_session() {
    let sandbox = Sandbox::new();
    two_agents(&sandbox);
    let change = sandbox.json(&["blame", "a.txt:2"])["changes"][0].take();
    assert_eq!(
        json!([change["session"], change["source"], change["tool"], change["prompt"]]),
        json!([ID, "claude-code", "Edit", "mend the otter"])
    );
    let ran = sandbox.raw(&["sessions", "blame", "a.txt:1"]).ok();
    assert!(ran.err.contains("No agent is known to have written that line"));
    sandbox.raw(&["sessions", "blame", "a.txt:3"]).fails(2, &["no line"]);
    sandbox.raw(&["sessions", "blame", "gone.txt:3"]).fails(1, &["gone.txt"]);
    sandbox.raw(&["sessions", "blame", "."]).fails(2, &["folder"]);
    assert_eq!(sandbox.json(&["files", ID])["files"][0]["path"], "a.txt");
    let outline = sandbox.raw(&["sessions", "outline", ID]).ok().out;
    assert!(
        outline
            .lines()
            .skip(1)
            .map(|line| line.rsplit("  ").next().unwrap())
            .eq(["mend the otter", "thanks"])
    );
}

#[test]
fn mcp_lists_outlines_reads_a_turn_and_blames_within_its_scope_and_budget() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    two_agents(&sandbox);
    let far = sandbox.save_at(
        &sandbox.home,
        0,
        (0..40).map(|n| Message::user(format!("far {n} {}", "é".repeat(500)))),
    );
    let server = json!({ "command": sandbox.binary(), "args": ["mcp", "--scope", "all", "--max-output-bytes", "2000"] });
    sandbox.set("mcp.servers.raw", server);
    sandbox.set("agents.a.mcp", json!(["raw"]));
    let ask = |tool: &str, arguments: Value| -> Value {
        sandbox.raw(&["--no-save", &format!("CALL {tool} {arguments}")]).ok();
        assert!(model.last_result().len() <= 2000);
        serde_json::from_str(&model.last_result()).unwrap_or(model.last_result().into())
    };

    assert_eq!(ask("raw__list", json!({}))["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(ask("raw__list", json!({ "file": "a.txt" }))["sessions"][0]["source"], "claude-code");
    assert_eq!(ask("raw__outline", json!({ "session": ID }))["turns"][0]["files"], json!(["a.txt"]));
    let whole_turn = ask("raw__read_turn", json!({ "session": ID, "turn": 1, "everything": true }));
    assert_eq!(whole_turn["items"][2]["text"], "otter ok");
    assert_eq!(
        ask("raw__blame", json!({ "path": "a.txt", "line": 2 }))["changes"][0]["prompt"],
        "mend the otter"
    );
    let by_tool = ask(
        "sessions",
        json!({ "action": "search", "query": "otter", "source": "claude-code", "role": "user" }),
    );
    assert_eq!(
        json!([by_tool["total_sessions"], by_tool["sessions"][0]["omitted_matches"]]),
        json!([1, null])
    );

    for (tool, arguments) in [
        ("raw__outline", json!({ "session": far })),
        ("raw__read_turn", json!({ "session": far, "turn": 1 })),
    ] {
        assert!(ask(tool, arguments).as_str().unwrap().contains("in this scope"));
    }
    let first = ask("raw__outline", json!({ "session": far, "scope": "all" }));
    let next = ask("raw__outline", json!({ "session": far, "scope": "all", "offset": first["next_offset"] }));
    assert_eq!(next["turns"][0]["turn"], first["turns"].as_array().unwrap().len() + 1);
}
