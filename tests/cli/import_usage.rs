//! Each request counts once, for the session and the agent that made it, and an incomplete figure says so.

use serde_json::{Value, json};

use crate::support::*;

const LEDGER: &str = "SELECT input_tokens, output_tokens, requests, is_complete FROM usage ORDER BY 1, 2";
/// Its file is read before that of the session `ID`.
const EARLIER_NAME: &str = "00000000-0000-4000-8000-000000000002";

fn copilot(sandbox: &Sandbox, events: &[(&str, Value)]) -> Vec<String> {
    let start = ("session.start", json!({ "sessionId": ID, "selectedModel": "gpt-5-mini" }));
    let event = |(number, (kind, data)): (usize, &(&str, Value))| json!({ "type": kind, "id": number.to_string(), "timestamp": 1000 + number, "data": data });
    let events = Vec::from_iter([&start].into_iter().chain(events).enumerate().map(event));
    sandbox.write(&format!(".copilot/session-state/{ID}/events.jsonl"), lines(&events));
    Vec::new()
}

fn copilot_answer(output: u64) -> (&'static str, Value) {
    ("assistant.message", json!({ "content": "yes", "outputTokens": output }))
}

fn copilot_exit(model: &str, requests: u64, input: u64, output: u64) -> (&'static str, Value) {
    let usage = json!({ "inputTokens": input, "outputTokens": output });
    (
        "session.shutdown",
        json!({ "modelMetrics": { model: { "requests": { "count": requests }, "usage": usage } } }),
    )
}

fn qwen_with_telemetry(sandbox: &Sandbox) -> Vec<String> {
    let report = |prompt: &str, input: u64| {
        let event = json!({ "prompt_id": prompt, "model": "gpt-5", "input_token_count": input, "output_token_count": 1 });
        json!({ "type": "system", "subtype": "ui_telemetry", "systemPayload": { "uiEvent": event } })
    };
    let answer = |input: u64| {
        let counts = json!({ "promptTokenCount": input, "candidatesTokenCount": 1 });
        json!({ "type": "assistant", "model": "gpt-5", "message": { "parts": [{ "text": "yes" }] }, "usageMetadata": counts })
    };
    let save = |name: &str, run: Option<&str>, mut records: Vec<Value>| {
        for (number, record) in records.iter_mut().enumerate() {
            record["uuid"] = format!("{name} {number}").into();
            record["parentUuid"] = format!("{name} {}", number as i64 - 1).into();
            record["timestamp"] = format!("2026-01-01T00:00:0{number}Z").into();
            record["sessionId"] = ID.into();
            record["agentId"] = run.into();
            record["isSidechain"] = run.is_some().into();
        }
        sandbox.write(&format!(".qwen/projects/p/{name}.jsonl"), lines(&records));
    };
    let of_run = |run: &str, input| report(&format!("{ID}#{run}#0"), input);
    let own = format!("{ID}########0");
    save(
        &format!("chats/{ID}"),
        None,
        vec![
            report("plain", 10),
            answer(10),
            report("title", 30),
            report(&own, 30),
            answer(30),
            of_run("lost", 40),
            of_run("kept", 50),
        ],
    );
    save("subagents/agent-kept", Some("kept"), vec![answer(50)]);
    Vec::new()
}

fn equal_runs_of_codex(sandbox: &Sandbox) -> Vec<String> {
    for id in [ID, EARLIER_NAME] {
        let transcript = &mut Transcript::new(Agent::Codex, id, &sandbox.work);
        transcript.item(json!({ "type": "message", "role": "user", "content": [{ "text": "PASS?" }] }));
        let total = json!({ "total_token_usage": { "input_tokens": 70, "output_tokens": 5 } });
        transcript.codex("event_msg", json!({ "type": "token_count", "info": total }));
        transcript.save(&sandbox.home);
    }
    Vec::new()
}

fn resumed_copy(sandbox: &Sandbox) -> Vec<String> {
    let mut records = vec![sandbox.claude(1, "user", "otter"), sandbox.claude(2, "assistant", "one")];
    sandbox.write_claude(lines(&records));
    for mut record in [sandbox.claude(3, "user", "heron"), sandbox.claude(4, "assistant", "two")] {
        record["sessionId"] = EARLIER_NAME.into();
        records.push(record);
    }
    sandbox.write(&format!(".claude/projects/p/{EARLIER_NAME}.jsonl"), lines(&records));
    Vec::new()
}

fn zed_threads(sandbox: &Sandbox) -> Vec<String> {
    let turn = json!({ "input_tokens": 60_000, "output_tokens": 100 });
    let thread = |total: Value, turns: Value| {
        let answer = json!({ "Agent": { "content": [{ "Text": "yes" }] } });
        json!({
            "model": { "model": "gemini-2.5-pro" }, "messages": [answer, answer],
            "cumulative_token_usage": total, "request_token_usage": turns,
        })
    };
    let summed = thread(json!({ "input_tokens": 300_000, "output_tokens": 500 }), json!({ "a": turn }));
    let unsummed = thread(json!({}), json!({ "a": turn, "b": turn }));
    let script = format!(
        "CREATE TABLE threads (id, summary, updated_at, data_type, data);
         INSERT INTO threads VALUES ('a', '', '2026-01-01T00:00:00Z', 'json', CAST('{summed}' AS BLOB)),
                                    ('b', '', '2026-01-01T00:00:00Z', 'json', CAST('{unsummed}' AS BLOB));"
    );
    vec![sandbox.write_database("threads.db", script)]
}

fn copilot_chat(sandbox: &Sandbox) -> Vec<String> {
    let turn = |id: &str| {
        let metadata = json!({ "toolCallRounds": [{}, {}, {}], "outputTokens": 3, "resolvedModel": "gpt-5" });
        json!({
            "requestId": id, "timestamp": 1, "modelId": "copilot/auto", "message": { "text": id }, "promptTokens": 60,
            "completionTokens": 9, "result": { "metadata": metadata },
        })
    };
    let mut with_totals = turn("b");
    with_totals["modelTotals"] = json!([{ "model": "gpt-5-mini", "inputTokens": 900, "outputTokens": 9 }]);
    with_totals["copilotCredits"] = 25.into();
    let chat = json!({ "sessionId": "s", "creationDate": 1, "requests": [turn("a"), with_totals] });
    vec![sandbox.write("chat.json", chat.to_string()).to_str().unwrap().to_owned()]
}

fn faster_services(sandbox: &Sandbox) -> Vec<String> {
    let mut records = vec![sandbox.claude(1, "user", "otter")];
    for (number, model, speed) in
        [(2, "claude-opus-5-5", "standard"), (3, "claude-opus-5-5", "fast"), (4, "claude-haiku-4-5", "fast")]
    {
        let mut record = sandbox.claude(number, "assistant", "yes");
        record["message"]["model"] = model.into();
        record["message"]["usage"] = json!({ "input_tokens": 1000, "cache_creation_input_tokens": 0, "output_tokens": 0, "speed": speed });
        records.push(record);
    }
    sandbox.write_claude(lines(&records));

    let transcript = &mut Transcript::new(Agent::Codex, EARLIER_NAME, &sandbox.work);
    transcript.item(json!({ "type": "message", "role": "user", "content": [{ "text": "otter" }] }));
    transcript.codex("turn_context", json!({ "model": "gpt-6-sol" }));
    for tier in ["default", "priority"] {
        let settings =
            json!({ "type": "thread_settings_applied", "thread_settings": { "service_tier": tier } });
        transcript.codex("event_msg", settings);
        let usage = json!({ "input_tokens": 1000, "cache_write_input_tokens": 0, "output_tokens": 0 });
        transcript.codex("token_usage_record", json!({ "response_id": tier, "usage": usage }));
    }
    transcript.save(&sandbox.home);
    Vec::new()
}

fn tasks(sandbox: &Sandbox) -> Vec<String> {
    let request = json!({ "role": "user", "ts": 2, "content": "<task>otter</task><environment_details><model>gpt-5</model>" });
    let shown = json!([
        { "ts": 1, "type": "say", "say": "text", "text": "otter" },
        { "ts": 2, "type": "say", "say": "api_req_started", "text": r#"{"tokensIn":10,"tokensOut":1}"# },
    ]);
    sandbox.write("roo/1/history_item.json", "{}");
    sandbox.write("roo/1/api_conversation_history.json", json!([request]).to_string());
    let roo = sandbox.write("roo/1/ui_messages.json", shown.to_string());

    let answer = |prompt: u64| {
        let metrics = json!({ "tokens": { "prompt": prompt, "completion": 1 } });
        json!({ "role": "assistant", "ts": prompt, "content": "yes", "metrics": metrics, "modelInfo": { "modelId": "gpt-5-mini" } })
    };
    sandbox.write(".cline/data/state/taskHistory.json", r#"[{ "id": "2", "tokensIn": 50, "tokensOut": 2 }]"#);
    let sent = json!([request, answer(20), answer(30)]);
    let cline = sandbox.write(".cline/data/tasks/2/api_conversation_history.json", sent.to_string());
    Vec::from_iter([roo, cline].map(|path| path.to_str().unwrap().to_owned()))
}

/// A session of Claude Code's that goes on in Codex, and then in raw.
fn handed_on(sandbox: &Sandbox) {
    sandbox.import_claude(&[sandbox.claude(1, "user", "otter"), sandbox.claude(2, "assistant", "one")]);
    let handoff = sandbox.json(&["handoff", ID, "--to", "codex"]);
    Transcript::handed(Agent::Codex, &handoff, &sandbox.work).turn("heron", "out", "two").save(&sandbox.home);
    sandbox.import(&[]);
    sandbox.raw(&["--resume", ID, "go on"]).ok();
}

#[test]
fn the_totals_of_copilot_take_the_place_of_its_answers_counts_at_each_exit() {
    let sandbox = Sandbox::new();
    let resume = ("session.resume", json!({}));
    let mut events = Vec::new();
    for (more, ledger) in [
        (vec![copilot_answer(2), copilot_answer(3)], json!([[null, 5, 2, 0]])),
        (vec![copilot_exit("gpt-5-mini", 2, 100, 5)], json!([[100, 5, 2, 1]])),
        // These totals go on from the last, and the next start afresh.
        (
            vec![resume.clone(), copilot_answer(4), copilot_exit("gpt-5-mini", 3, 300, 9)],
            json!([[100, 5, 2, 1], [200, 4, 1, 1]]),
        ),
        (
            vec![resume.clone(), copilot_answer(6), copilot_exit("gpt-5-mini", 1, 400, 6)],
            json!([[100, 5, 2, 1], [200, 4, 1, 1], [400, 6, 1, 1]]),
        ),
        (
            vec![resume, copilot_answer(7), copilot_exit("gpt-5", 1, 500, 7)],
            json!([[100, 5, 2, 1], [200, 4, 1, 1], [400, 6, 1, 1], [500, 7, 1, 1]]),
        ),
    ] {
        events.extend(more);
        sandbox.import_paths(&copilot(&sandbox, &events));
        assert_eq!(sandbox.rows(LEDGER), ledger);
        sandbox.import(&["--force"]);
        assert_eq!(sandbox.rows(LEDGER), ledger);
    }
}

#[test]
fn a_request_of_qwen_counts_once_whichever_records_have_it() {
    let sandbox = Sandbox::importing(qwen_with_telemetry);
    sandbox.import(&["--force"]);
    let sql = "SELECT input_tokens, delegated_run NOTNULL FROM usage ORDER BY 1";
    assert_eq!(sandbox.rows(sql), json!([[10, 0], [30, 0], [30, 0], [40, 0], [50, 1]]));
}

#[test]
fn equal_requests_of_two_codex_threads_stay_two() {
    assert_eq!(Sandbox::importing(equal_runs_of_codex).tokens(), (140, 10));
}

#[test]
fn a_request_that_runs_past_midnight_counts_for_the_day_when_it_began() {
    let sandbox = Sandbox::new();
    let block = |number, time: &str, output: u64| {
        let mut record = sandbox.claude(number, "assistant", "part");
        record["timestamp"] = time.into();
        record["message"]["id"] = "one".into();
        record["message"]["usage"] = json!({ "input_tokens": 5, "output_tokens": output });
        record
    };
    let prompt = sandbox.claude(1, "user", "otter");
    sandbox.import_claude(&[
        prompt,
        block(2, "2026-02-03T23:59:59Z", 1),
        block(3, "2026-02-04T00:00:01Z", 9),
    ]);
    assert_eq!(sandbox.rows("SELECT date(created_at), output_tokens FROM usage"), json!([["2026-02-03", 9]]));
}

#[test]
fn a_resumed_copy_is_not_charged_for_its_original() {
    let sandbox = Sandbox::importing(resumed_copy);
    assert_eq!(sandbox.column("SELECT session FROM usage ORDER BY created_at"), [ID, EARLIER_NAME]);
}

#[test]
fn a_fork_of_codex_or_pi_is_not_charged_for_its_original_even_if_it_is_imported_first() {
    let threads = ["01a00000-0000-7000-8000-000000000000", "01a00002-0000-7000-8000-000000000000"];
    let codex = |index: usize| {
        let record = |kind: &str, payload: Value| json!({ "timestamp": 1000 * index, "type": kind, "payload": payload });
        let turn = "01a00001-0000-7000-8000-000000000000";
        vec![
            record("session_meta", json!({ "id": threads[index], "cwd": "/" })),
            record("event_msg", json!({ "type": "task_started", "turn_id": turn })),
            record(
                "response_item",
                json!({ "type": "message", "role": "assistant", "content": [{ "text": "yes" }] }),
            ),
            record("token_usage_record", json!({ "turn_id": turn, "usage": { "input_tokens": 7 } })),
        ]
    };
    let pi = |index: usize| {
        let answer = json!({ "role": "assistant", "content": "yes", "usage": { "input": 7 } });
        vec![
            json!({ "type": "session", "id": threads[index], "timestamp": format!("2026-01-0{}T00:00:00Z", 1 + 2 * index) }),
            json!({ "type": "message", "id": "a", "timestamp": "2026-01-02T00:00:00Z", "message": answer }),
        ]
    };
    for records in [[codex(1), codex(0)], [pi(1), pi(0)]] {
        let sandbox = Sandbox::new();
        for (records, name) in records.iter().zip(["fork.jsonl", "original.jsonl"]) {
            sandbox.import(&[sandbox.write(name, lines(records)).to_str().unwrap()]);
        }
        assert_eq!(sandbox.column("SELECT session FROM usage"), [threads[0]]);
    }
}

#[test]
fn a_sum_has_the_price_of_short_prompts_and_is_marked_if_one_may_have_been_long() {
    let sandbox = Sandbox::importing(zed_threads);
    assert_eq!(sandbox.rows(LEDGER), json!([[120_000, 200, 2, 0], [300_000, 500, 2, 0]]));
    assert_eq!(sandbox.column("SELECT cost_usd FROM usage ORDER BY 1"), [0.152, 0.38]);
    let total = &sandbox.json(&["usage"])["total"];
    assert_eq!([&total["requests"], &total["unknown_requests"], &total["underpriced_requests"]], [4, 2, 2]);
    assert_eq!(total["is_complete"], false);
    assert!(sandbox.raw(&["usage"]).ok().out.contains("$0.53+"));
}

#[test]
fn copilot_chat_counts_its_totals_and_credits_or_else_marks_its_last_round() {
    let sandbox = Sandbox::importing(copilot_chat);
    assert_eq!(sandbox.rows(LEDGER), json!([[60, 9, 3, 0], [900, 9, 3, 1]]));
    assert_eq!(
        sandbox.rows("SELECT model, cost_usd FROM usage ORDER BY 1"),
        json!([["gpt-5", 0.000165], ["gpt-5-mini", 0.25]])
    );
}

#[test]
fn a_faster_service_has_its_own_price_or_is_marked() {
    assert_eq!(
        Sandbox::importing(faster_services)
            .rows("SELECT model, service_tier, cost_usd, is_complete FROM usage ORDER BY 1, 2"),
        json!([
            ["claude-haiku-4-5", "fast", 0.001, 0],
            ["claude-opus-5-5", null, 0.004, 1],
            ["claude-opus-5-5", "fast", 0.008, 1],
            ["gpt-6-sol", null, 0.002, 1],
            ["gpt-6-sol", "priority", 0.004, 1],
        ])
    );
}

#[test]
fn a_task_counts_each_request_for_the_model_that_it_names() {
    assert_eq!(
        Sandbox::importing(tasks).rows("SELECT source, model, input_tokens FROM usage ORDER BY 3"),
        json!([["roo", "gpt-5", 10], ["cline", "gpt-5-mini", 20], ["cline", "gpt-5-mini", 30]])
    );
}

#[test]
fn after_a_handoff_each_agent_has_its_own_requests_in_every_copy_of_the_store() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    handed_on(&sandbox);
    let from_backup = Sandbox::new();
    sandbox.merge_into(&from_backup);
    let from_export = Sandbox::new();
    let export = sandbox.raw(&["sessions", "export", ID, "--tree", "-o", "-"]).ok().out;
    from_export.import(&[from_export.write("export.json", export).to_str().unwrap()]);

    for sandbox in [sandbox, from_backup, from_export] {
        assert_eq!(
            sandbox.rows("SELECT source, session FROM usage ORDER BY 1"),
            json!([["claude-code", ID], ["codex", ID], ["raw", ID]])
        );
        assert_eq!(sandbox.json(&["usage", "--source", "codex"])["total"]["requests"], 1);
    }
}

#[test]
#[ignore = "needs release 0.2"]
fn what_release_0_2_miscounted_is_corrected_and_its_backup_does_not_bring_that_back() {
    let sql = "SELECT session, source, model, input_tokens, output_tokens, cost_usd, is_complete FROM usage ORDER BY 1, 3, 4, 6";
    for write in [
        qwen_with_telemetry,
        equal_runs_of_codex,
        resumed_copy,
        zed_threads,
        copilot_chat,
        faster_services,
        tasks,
    ] {
        let right = Sandbox::importing(write);
        let ledger = right.rows(sql);
        assert_eq!(Sandbox::importing_after_0_2(write).rows(sql), ledger);

        let old = Sandbox::new();
        let paths = write(&old);
        let backup = old.as_release("0.2", || {
            old.import_paths(&paths);
            old.backup()
        });
        right.import(&[&backup]);
        assert_eq!(right.rows(sql), ledger);
    }
}

#[test]
#[ignore = "needs release 0.2"]
fn an_upgrade_gives_each_request_to_its_agent_without_the_transcripts() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.as_release("0.2", || handed_on(&sandbox));
    for folder in [".claude", ".codex"] {
        std::fs::remove_dir_all(sandbox.home.join(folder)).unwrap();
    }
    assert_eq!(sandbox.column("SELECT source FROM usage ORDER BY 1"), ["claude-code", "codex", "raw"]);
}
