use raw_sessions::Message;
use serde_json::json;

use crate::support::*;

#[test]
fn the_server_searches_and_goes_on_after_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("the otter swims")]);
    let mut server = Rpc::start(&sandbox, "mcp");
    server.call("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } }));
    server.send(json!({ "method": "notifications/initialized" }));
    server.send_bytes(b"{not json");
    assert_eq!(server.reply()["error"]["code"], -32700);
    // A search may import, so a client must not skip its approval.
    let tools = server.call("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!([0, 1].map(|tool| tools[tool]["annotations"]["readOnlyHint"] == true), [false, true]);

    let mut call =
        |name, arguments| server.call("tools/call", json!({ "name": name, "arguments": arguments }));
    assert_eq!(call("teleport", json!({}))["error"]["code"], -32602);
    assert_eq!(call("read", json!({ "session": "ffff", "anchor": "1-00000000" }))["result"]["isError"], true);
    assert!(
        call("search", json!({ "query": "otters" }))["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("the otter swims")
    );
}

#[test]
fn an_edited_prompt_tools_skills_and_servers_apply_at_the_next_resume() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["the otter"]).ok();
    sandbox.write(
        "skills/review/SKILL.md",
        "\u{feff}---\r\nname: review\r\ndescription: >\r\n  Reviews\r\n  code\r\n---\r\nRead it twice.",
    );
    sandbox.set("mcp.servers.own", json!({ "command": sandbox.binary(), "args": ["mcp"] }));
    sandbox.set("agents.a", json!({ "model": "m", "system_prompt": "New.", "tools": ["bash"], "skills": ["~/skills/review"], "mcp": ["own"] }));

    sandbox.raw(&["-c", r#"CALL skill {"name": "review"}"#]).ok();
    let request = model.last();
    let (system, tools) =
        (request["messages"][0]["content"].as_str().unwrap(), request["tools"].as_array().unwrap());
    assert!(
        system.starts_with("New.")
            && system.contains("- review: Reviews code\n")
            && model.last_result().starts_with("Read it twice.")
    );
    assert!(
        tools.iter().map(|tool| &tool["function"]["name"]).eq([
            "bash",
            "skill",
            "own__search",
            "own__read",
            "own__grep",
            "own__list",
            "own__outline",
            "own__read_turn",
            "own__blame"
        ]
        .iter())
    );
    assert_eq!((&request["messages"][1]["content"], sandbox.listed().len()), (&json!("the otter"), 1));

    let search = r#"CALL own__search {"query": "otter"}"#;
    sandbox.raw(&["-c", search]).ok();
    assert!(model.last_result().contains("the otter"));
    sandbox.set("agents.a.rules.own", "deny");
    sandbox.raw(&["-c", search]).ok();
    assert!(model.last_result().starts_with("denied"));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_server_that_is_absent_dies_or_hangs_does_not_end_the_turn() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.mcp", json!(["bad"]));
    sandbox.set("agents.a.request_timeout_ms", 2000);
    let until_a_call = |then| {
        format!(
            r#"while read -r line; do [[ $line = *tools/call* ]] && {then}; echo "$line"; done | $RAW mcp"#
        )
    };
    for (script, told) in [
        ("exit".into(), "no tool named"),
        ("sleep 100".into(), "no tool named"),
        (until_a_call("exit"), "failed"),
        (until_a_call("sleep 100"), "did not answer"),
    ] {
        sandbox.set("mcp.servers.bad", json!({ "command": "bash", "args": ["-c", script] }));
        sandbox.raw(&[r#"CALL bad__search {"query": "x"}"#]).ok();
        assert!(model.last_result().contains(told), "{}", model.last_result());
    }
    sandbox.set("mcp.servers.bad.command", "/absent");
    assert!(sandbox.raw(&["hello"]).ok().err.contains("cannot run /absent"));
}

#[test]
fn the_server_has_one_repository_unless_it_was_started_for_all() {
    let sandbox = Sandbox::new();
    let far = sandbox.raw_in("other", &["--json", "--shell", "echo otter"]).ok().json()["session"].take();
    for (command, is_served) in [("mcp", false), ("mcp --scope all", true)] {
        let mut server = Rpc::start(&sandbox, command);
        server.call("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } }));
        server.send(json!({ "method": "notifications/initialized" }));
        let arguments = json!({ "query": "otter", "session": far, "turn": 1, "scope": "all" });
        for tool in ["search", "list", "outline", "read_turn"] {
            let reply =
                server.call("tools/call", json!({ "name": tool, "arguments": arguments })).to_string();
            assert_eq!(
                (reply.contains("echo otter"), reply.contains("--scope all")),
                (is_served, !is_served),
                "{reply}"
            );
        }
    }
}

#[test]
fn install_passes_a_scope_on_and_keeps_it_until_another_is_given() {
    let sandbox = Sandbox::new();
    for (agent, key) in [("claude-code", "args"), ("codex", "args"), ("opencode", "command")] {
        for (options, is_all) in
            [(&[][..], false), (&["--scope", "all"], true), (&[], true), (&["--scope", "repo"], false)]
        {
            let words =
                sandbox.raw(&[&["mcp", "install", agent, "--json"], options].concat()).ok().json()["after"]
                    [key]
                    .to_string();
            assert!(
                words.ends_with(if is_all { r#""mcp","--scope","all"]"# } else { r#""mcp"]"# }),
                "{words}"
            );
        }
    }
}

#[test]
fn a_hit_names_its_turn_which_reads_as_its_prompt_and_answers() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("first"), Message::assistant("yes")]);
    let mut session = sandbox.store().resume(id).unwrap();
    let call = raw_sessions::Call::new("1", "bash");
    let mut turn = session.begin_turn(Message::user("second")).unwrap();
    turn.push_all([
        Message::new(raw_sessions::Role::Notice, "<environment_context>…"),
        Message::tool_call(call.clone(), "{}"),
        Message::tool_result(call, "an otter"),
        Message::assistant("found"),
    ])
    .unwrap();
    turn.finish(raw_sessions::Outcome::Completed).unwrap();

    let hit =
        ask_over_mcp(&sandbox, "search", json!({ "query": "otter" }))["sessions"][0]["excerpts"][0].take();
    assert_eq!(hit, json!({ "anchor": hit["anchor"], "turn": 2, "role": "tool_result", "text": "an otter" }));
    let read = |everything| {
        ask_over_mcp(&sandbox, "read_turn", json!({ "session": id, "turn": 2, "everything": everything }))
    };
    let usual = read(false);
    assert!(usual["items"].as_array().unwrap().iter().map(|item| &item["text"]).eq(["second", "found"]));
    assert_eq!((&usual["left_out"], read(true)["items"].as_array().unwrap().len()), (&json!(3), 5));
}
