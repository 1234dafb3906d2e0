//! Each kind of thing that a history holds, in each format that can hold it.

use serde_json::{Value, json};

use crate::support::*;

/// Imports the transcript, which must have nothing unknown in it, and returns its history.
fn history(sandbox: &Sandbox, transcript: &mut Transcript) -> Vec<String> {
    transcript.save(&sandbox.home);
    assert_eq!(sandbox.json(&["import"])["unknown_kinds"], json!({}));
    sandbox.history(ID)
}

fn title(sandbox: &Sandbox) -> String {
    sandbox.listed()[0]["title"].as_str().unwrap().to_owned()
}

fn attachment(transcript: &mut Transcript, attachment: Value) {
    transcript.linked(json!({ "type": "attachment", "attachment": attachment }));
}

fn queue(transcript: &mut Transcript, operation: &str, content: impl Into<Value>) {
    transcript.aside(json!({ "type": "queue-operation", "operation": operation, "content": content.into() }));
}

fn text(words: &str) -> Value {
    json!({ "type": "text", "text": words })
}

#[test]
fn what_is_typed_in_mid_turn_is_a_prompt_once_and_in_its_place() {
    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    transcript.claude("user", "q");
    for typed in ["attached", "absorbed", "withdrawn", "next", "<task-notification>done"] {
        queue(transcript, "enqueue", typed);
    }
    transcript.claude("assistant", "a");
    queue(transcript, "remove", Value::Null);
    attachment(transcript, json!({ "type": "queued_command", "prompt": [text("attached")] }));
    queue(transcript, "remove", "absorbed");
    queue(transcript, "popAll", "withdrawn");
    queue(transcript, "remove", "<task-notification>done");
    attachment(
        transcript,
        json!({ "type": "queued_command", "prompt": "done", "commandMode": "task-notification" }),
    );
    transcript.claude("assistant", "b");
    let start =
        ["user: q", "assistant: a", "user: attached", "notice: done", "user: absorbed", "assistant: b"];
    assert_eq!(history(&sandbox, transcript), [&start[..], &["user: next"]].concat());

    transcript.claude("assistant", "c");
    queue(transcript, "dequeue", Value::Null);
    transcript.claude("user", "next");
    assert_eq!(history(&sandbox, transcript), [&start[..], &["assistant: c", "user: next"]].concat());
    assert_eq!(sandbox.branches(ID).len(), 1);
}

#[test]
fn what_is_typed_after_a_command_is_found_and_gives_a_short_title() {
    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    let command = |name: &str, words: &str| {
        format!("<command-name>/{name}</command-name><command-args>{words}</command-args>")
    };
    transcript.claude("user", command("plan", &"otter\n".repeat(99)));
    transcript
        .linked(json!({ "type": "system", "subtype": "local_command", "content": command("btw", "heron") }));
    transcript.claude("user", "<bash-input>make stork</bash-input>");
    transcript.claude("user", command("crane", ""));
    transcript.claude("user", "<local-command-stdout>/egret is done</local-command-stdout>");
    history(&sandbox, transcript);
    assert_eq!(["otter", "heron", "stork", "crane", "egret"].map(|word| sandbox.hits(word)), [1, 1, 1, 0, 0]);
    assert!(title(&sandbox).starts_with("/plan otter otter") && title(&sandbox).chars().count() == 60);
}

#[test]
fn a_session_in_which_nothing_was_said_is_not_the_last() {
    let sandbox = Sandbox::new();
    let mut cleared = Transcript::new(Agent::Claude, "bbbbbbbb-0000-4000-8000-000000000002", &sandbox.work);
    (0..20).for_each(|_| cleared.claude("user", "<command-name>/clear</command-name>"));
    cleared.save(&sandbox.home);
    history(&sandbox, sandbox.transcript(Agent::Claude).turn("otter", "", "yes"));
    assert_eq!((title(&sandbox), &sandbox.history("last")[0][..]), ("/clear".into(), "user: otter"));
}

#[test]
fn injected_text_is_kept_but_is_neither_a_prompt_nor_a_title() {
    let ide = "# Context from my IDE setup:\n\n## Active file: a.rs\n\n## My request for Codex:";
    let (skill, file) =
        ("<skill name=\"s\" location=\"/s\">\nDo so.\n</skill>", "<file name=\"/a\">\nA\n</file>");
    let check = |agent, injected: &str, write: &dyn Fn(&mut Transcript), typed: &str| {
        let sandbox = Sandbox::new();
        let transcript = &mut sandbox.transcript(agent);
        write(transcript);
        let history = history(&sandbox, transcript.turn(typed, "", "yes"));
        let prompts = Vec::from_iter(history.iter().filter(|item| item.starts_with("user")));
        assert!(
            history.contains(&format!("notice: {injected}")) && prompts == ["user: otter"],
            "{history:?}"
        );
        assert_eq!(title(&sandbox), "otter");
    };
    for injected in ["<teammate-message id=\"r\">Hi.", "<cross-session-message from=\"a\">Hi."] {
        check(Agent::Claude, injected, &|transcript| transcript.claude("user", injected), "otter");
    }
    let from_peer = json!({ "type": "user", "origin": { "kind": "peer" }, "message": { "content": "Hi." } });
    check(Agent::Claude, "Hi.", &|transcript| transcript.linked(from_peer.clone()), "otter");
    let kinds = json!({ "content_item_kinds": ["plugins.new"] });
    for (injected, metadata) in [("<recommended_plugins>\nNone.", Value::Null), ("Plugins: none.", kinds)] {
        let mut item = json!({ "type": "message", "role": "user", "content": [text(injected)] });
        item["internal_chat_message_metadata_passthrough"] = metadata;
        check(Agent::Codex, injected, &|transcript| transcript.item(item.clone()), "otter");
    }
    for (agent, injected) in
        [(Agent::Codex, ide), (Agent::Pi, skill), (Agent::Pi, &format!("{file}\n{file}"))]
    {
        check(agent, injected, &|_| {}, &format!("{injected}\n\notter\n"));
    }
    let notification = "[process notification] It ended.";
    check(Agent::Rho, notification, &|transcript| _ = transcript.turn(notification, "", "ok"), "otter");
}

#[test]
fn a_compaction_gives_the_model_what_it_kept() {
    for agent in [Agent::Claude, Agent::Pi, Agent::Codex] {
        let sandbox = Sandbox::new();
        let transcript = &mut sandbox.transcript(agent);
        transcript.turn("old", "", "otter").turn("kept", "heron", "stork").compact(1);
        history(&sandbox, transcript);
        let context = sandbox.context(ID);
        match agent {
            Agent::Codex => {
                assert!(context.len() == 1 && context[0].ends_with("\n\notter\n\nstork"), "{context:?}")
            }
            _ => assert_eq!(context[1..], ["kept", r#"{"command":"make"}"#, "heron", "stork"]),
        }
    }

    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    ["one", "two", "three"].iter().for_each(|words| transcript.claude("user", *words));
    let kept = json!({ "preservedMessages": { "uuids": ["r1", "r3"], "anchorUuid": "r4" } });
    transcript.linked(json!({ "type": "system", "subtype": "compact_boundary", "compactMetadata": kept }));
    transcript.linked(json!({ "type": "user", "isCompactSummary": true, "message": { "content": "gist" } }));
    history(&sandbox, transcript);
    assert_eq!(sandbox.context(ID), ["one", "three", "gist"]);

    let (sandbox, user) = (Sandbox::new(), json!({ "role": "user" }));
    let database = OpenCode::create(&sandbox.home);
    database.session("session", ID, &sandbox.work);
    database.turn(ID, "old", "otter");
    let tail = database.message(ID, user.clone(), &[text("kept")]);
    database.message(ID, user, &[json!({ "type": "compaction", "tail_start_id": tail })]);
    database.message(ID, json!({ "role": "assistant", "summary": true }), &[text("gist")]);
    sandbox.import(&[]);
    assert_eq!(sandbox.context(ID), ["gist", "kept"]);
}

#[test]
fn what_came_with_a_prompt_is_kept() {
    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    let document = json!({ "type": "document", "title": "d", "source": { "type": "text", "data": "D" } });
    transcript.claude("user", json!([document, text("q")]));
    attachment(
        transcript,
        json!({ "type": "file", "filename": "/a", "content": { "file": { "content": "A" } } }),
    );
    attachment(transcript, json!({ "type": "selected_lines_in_ide", "filename": "/b", "content": "B" }));
    attachment(transcript, json!({ "type": "hook_additional_context", "content": ["H"] }));
    attachment(transcript, json!({ "type": "todo_reminder", "content": "no" }));
    let selected = "notice: Contents of the lines selected in /b:\nB";
    let expected =
        ["notice: Contents of d:\nD", "user: q", "notice: Contents of /a:\nA", selected, "notice: H"];
    assert_eq!(history(&sandbox, transcript), expected);
}

#[test]
fn a_failed_request_says_why() {
    for agent in [Agent::Codex, Agent::Pi] {
        let sandbox = Sandbox::new();
        let transcript = &mut sandbox.transcript(agent);
        let failed =
            json!({ "role": "assistant", "content": [], "stopReason": "error", "errorMessage": "429" });
        match transcript.turn("q", "", "a") {
            pi if agent == Agent::Pi => pi.linked(json!({ "type": "message", "message": failed })),
            codex => {
                codex.codex("event_msg", json!({ "type": "task_complete", "error": { "message": "429" } }))
            }
        }
        assert_eq!(history(&sandbox, transcript)[4..], ["notice: The request failed: 429"]);
    }
    let sandbox = Sandbox::new();
    let database = OpenCode::create(&sandbox.home);
    database.session("session", ID, &sandbox.work);
    for error in [
        json!({ "name": "APIError", "data": { "message": "429" } }),
        json!({ "name": "MessageAbortedError" }),
    ] {
        database.message(ID, json!({ "role": "assistant", "error": error }), &[]);
    }
    sandbox.import(&[]);
    assert_eq!(sandbox.history(ID), ["notice: The request failed: 429"]);
}

#[test]
fn a_tool_that_the_server_ran_is_a_call_with_a_result_and_no_ciphertext_is_text() {
    let (sandbox, cipher) = (Sandbox::new(), format!("gAAAAA{}", "Bx_9".repeat(30)));
    let transcript = &mut sandbox.transcript(Agent::Codex);
    transcript.item(json!({ "type": "web_search_call", "action": { "query": "otter" } }));
    for words in [&cipher[..], "heron"] {
        transcript.item(
            json!({ "type": "agent_message", "content": [text("From a:"), { "encrypted_content": words }] }),
        );
    }
    let arguments = json!({ "message": cipher }).to_string();
    transcript.item(
        json!({ "type": "function_call", "call_id": "c", "name": "send_message", "arguments": arguments }),
    );
    let history_of_codex = history(&sandbox, transcript);
    assert!(history_of_codex[1].starts_with("tool_result") && sandbox.hits("otter") == 1);
    let expected =
        ["notice: From a:\n[encrypted]", "notice: From a:\nheron", r#"tool_call: {"message":"[encrypted]"}"#];
    assert_eq!(history_of_codex[2..], expected);

    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    let pages = json!([{ "title": "Otters", "encrypted_content": cipher }]);
    let call = json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} });
    transcript.claude(
        "assistant",
        json!([call, { "type": "web_search_tool_result", "tool_use_id": "s", "content": pages }]),
    );
    assert_eq!(history(&sandbox, transcript), ["tool_call: {}", r#"tool_result: [{"title":"Otters"}]"#]);
}

#[test]
fn calls_to_our_own_server_are_kept_but_not_found() {
    let sandbox = Sandbox::new();
    let transcript = &mut sandbox.transcript(Agent::Claude);
    let tools = [("mcp__raw__search", "otter"), ("raw_read", "heron"), ("mcp__draw__search", "stork")];
    for (tool, word) in tools {
        transcript.claude(
            "assistant",
            json!([{ "type": "tool_use", "id": word, "name": tool, "input": { "q": word } }]),
        );
        transcript.claude("user", json!([{ "type": "tool_result", "tool_use_id": word, "content": word }]));
    }
    assert_eq!(
        (history(&sandbox, transcript).len(), tools.map(|(_, word)| sandbox.hits(word))),
        (6, [0, 0, 1])
    );
}

#[test]
fn opencode_2_goes_on_from_the_rows_that_it_copied() {
    let sandbox = Sandbox::new();
    let database = OpenCode::create(&sandbox.home);
    ["session", "session_v2"].iter().for_each(|table| database.session(table, "ses_1", &sandbox.work));
    database.turn("ses_1", "old", "yes");
    let copy = r#"INSERT INTO session_message SELECT id, session_id, 'user', 0, time_created, '{"text": "copy"}' FROM message"#;
    database.0.execute(copy, []).unwrap();
    database.message_v2("ses_1", "user", json!({ "text": "new" }));
    let state = json!({ "status": "error", "input": {}, "error": { "message": "no" } });
    let tokens = json!({ "input": 7, "output": 1, "reasoning": 1 });
    database.message_v2(
        "ses_1",
        "assistant",
        json!({ "content": [{ "type": "tool", "id": "c", "name": "shell", "state": state }] }),
    );
    let answer = database.message_v2("ses_1", "assistant", json!({ "content": [], "tokens": tokens }));
    database
        .0
        .execute("INSERT INTO session_part VALUES (?, 0, ?)", (answer, text("apart").to_string()))
        .unwrap();
    database.message_v2(
        "ses_1",
        "shell",
        json!({ "command": "ls", "status": "exited", "output": { "output": "a" } }),
    );
    database.message_v2("ses_1", "compaction", json!({ "status": "completed", "summary": "gist" }));
    database.message_v2("ses_1", "hologram", json!({}));
    assert_eq!(sandbox.json(&["import"])["unknown_kinds"], json!({ "opencode: message/hologram": 1 }));

    // Its own id names it, with or without the source.
    drop(database);
    std::fs::remove_dir_all(sandbox.home.join(".local/share")).unwrap();
    let expected = "user: old|assistant: yes|user: new|tool_call: {}|tool_error: no|assistant: apart|notice: $ ls\na|compaction: gist";
    assert_eq!((sandbox.history("ses_1").join("|"), sandbox.tokens()), (expected.into(), (7, 2)));
    sandbox.raw(&["sessions", "show", "ses_2"]).fails(2, &["ses_2"]);
}

#[test]
fn an_export_of_opencode_is_the_session_that_its_database_has() {
    let sandbox = Sandbox::new();
    let database = OpenCode::create(&sandbox.home);
    database.session("session", "ses_1", &sandbox.work);
    let id = database.message("ses_1", json!({ "role": "user" }), &[text("otter")]);
    let time: i64 = database.0.query_row("SELECT time_created FROM message", [], |row| row.get(0)).unwrap();
    let (info, time) = (json!({ "id": "ses_1", "directory": sandbox.work }), json!({ "created": time }));
    let old = json!({ "info": { "id": id, "role": "user", "time": time }, "parts": [text("otter")] });
    let new = json!({ "id": id, "type": "user", "time": time, "text": "otter" });
    for (message, counts) in [(old, [1, 0, 0]), (new, [0, 0, 1])] {
        let export = format!(
            "\u{feff}Exporting session: ses_1\r\n{:#}",
            json!({ "info": info, "messages": [message] })
        );
        assert_eq!(sandbox.import(&[sandbox.write("export.json", export).to_str().unwrap()]), counts);
    }
    assert_eq!((sandbox.import(&[]), sandbox.history("ses_1")), ([0, 0, 1], vec!["user: otter".into()]));
}

#[test]
fn a_trimmed_export_of_opencode_displaces_no_output() {
    let sandbox = Sandbox::new();
    let database = OpenCode::create(&sandbox.home);
    database.session("session", "ses_1", &sandbox.work);
    let run = |output: &str| {
        let state = json!({ "status": "completed", "input": { "command": "ls" }, "output": output });
        json!({ "type": "tool", "tool": "bash", "callID": "c", "state": state })
    };
    let id = database.message(
        "ses_1",
        json!({ "role": "assistant", "time": { "completed": 1 } }),
        &[run("all of it")],
    );
    let time: i64 = database.0.query_row("SELECT time_created FROM message", [], |row| row.get(0)).unwrap();
    let info = json!({ "id": id, "role": "assistant", "time": { "created": time, "completed": 1 } });
    let messages = json!([{ "info": info, "parts": [run("all…")] }]);
    let export = json!({ "info": { "id": "ses_1", "directory": sandbox.work }, "messages": messages });
    sandbox.import(&[]);
    assert_eq!(
        sandbox.import(&[sandbox.write("export.json", export.to_string()).to_str().unwrap()]),
        [0, 0, 1]
    );
    assert_eq!(sandbox.history("ses_1")[1], "tool_result: all of it");
}

#[test]
fn a_header_need_not_be_first_and_an_unknown_kind_is_counted_and_named() {
    for (agent, source) in AGENTS.into_iter().zip(["claude-code", "codex", "pi", "rho"]) {
        let sandbox = Sandbox::new();
        let mut transcript = sandbox.transcript(agent);
        let (header, unknown) = (transcript.text.clone(), json!({ "type": "hologram", "payload": {} }));
        transcript.text = format!("{unknown}\n{header}");
        transcript.turn("q", "", "a").aside(unknown);
        transcript.text += &header;
        transcript.turn("again", "", "b").save(&sandbox.home);
        let ran = sandbox.raw(&["sessions", "import"]).ok();
        assert!(ran.err.contains(&format!("left out: {source}: hologram (2)\n")), "{}", ran.err);
        assert_eq!((sandbox.history(ID).len(), title(&sandbox)), (8, "q".into()));
    }
}

#[test]
fn the_tokens_of_nested_requests_count() {
    let sandbox = Sandbox::new();
    let steps = json!([{ "type": "message", "input_tokens": 10 }, { "type": "advisor_message", "model": "big", "input_tokens": 200 }]);
    let message = json!({ "id": "m", "model": "m", "content": "a", "usage": { "input_tokens": 10, "iterations": steps } });
    let claude = &mut sandbox.transcript(Agent::Claude);
    (0..2).for_each(|_| claude.linked(json!({ "type": "assistant", "message": message })));
    history(&sandbox, claude);
    assert_eq!(sandbox.tokens().0, 210);

    let (sandbox, usage) = (Sandbox::new(), json!({ "input": 100 }));
    let pi = &mut sandbox.transcript(Agent::Pi);
    pi.linked(
        json!({ "type": "message", "message": { "role": "toolResult", "content": "r", "usage": usage } }),
    );
    ["usage", "compaction", "branch_summary"]
        .iter()
        .for_each(|kind| pi.linked(json!({ "type": kind, "usage": usage })));
    history(&sandbox, pi);
    assert_eq!(sandbox.tokens().0, 400);
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn a_linked_project_is_imported_and_any_other_link_is_named() {
    let sandbox = Sandbox::new();
    let mut transcript = sandbox.transcript(Agent::Claude);
    let file =
        sandbox.write(&format!("synced/{ID}.jsonl"), std::mem::take(&mut transcript.turn("q", "", "a").text));
    std::fs::create_dir_all(sandbox.home.join(".claude/projects")).unwrap();
    std::os::unix::fs::symlink(file.parent().unwrap(), sandbox.home.join(".claude/projects/p")).unwrap();
    std::os::unix::fs::symlink(&sandbox.home, file.with_file_name("loop")).unwrap();
    assert!(sandbox.raw(&["sessions", "import"]).ok().err.contains("p/loop is a link"));
    sandbox.listed();
    transcript.turn("otter", "", "a").save(&sandbox.home);
    assert_eq!(sandbox.hits("otter"), 1);
}

#[test]
fn a_windows_folder_moves_however_it_was_spelt() {
    let sandbox = Sandbox::new();
    let folders =
        [r"C:\dev\shop", r"c:\Dev\shop\api", r"\\?\C:\dev\shop\", "C:/dev/shop/api", r"C:\dev\shopping"];
    for (number, folder) in folders.iter().enumerate() {
        let id = format!("0000000{number}-0000-4000-8000-000000000000");
        Transcript::new(Agent::Pi, &id, folder.as_ref()).turn("q", "", "a").save(&sandbox.home);
    }
    sandbox.import(&[]);
    assert_eq!(sandbox.json(&["move", r"C:\dev\shop", "."])["moved"], 4);
    let place = |number| sandbox.json(&["show", &format!("0000000{number}")])["session"]["workspace"].take();
    let (top, api) = (json!(sandbox.work), json!(sandbox.work.join("api")));
    assert_eq!([0, 1, 2, 3, 4].map(place), [top.clone(), api.clone(), top, api, json!(folders[4])]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn many_transcripts_with_no_message_do_not_use_up_the_open_files() {
    let sandbox = Sandbox::new();
    for number in 0..200 {
        let header =
            serde_json::json!({ "type": "session", "version": 3, "id": format!("s{number}"), "cwd": "/w" });
        sandbox.write(&format!("empty/{number}.jsonl"), lines([&header]));
    }
    let report = sandbox.script("ulimit -n 100; $RAW sessions import ~/empty --json").ok().json();
    assert_eq!(report["failed"], serde_json::json!([]));
}
