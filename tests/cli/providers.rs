use serde_json::{Value, json};

use crate::support::*;

fn fragment(index: Option<u64>, id: Option<&str>, arguments: &str) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": id.map(|_| "bash"), "arguments": arguments } }] })
}

#[test]
fn call_fragments_stay_apart_however_they_are_numbered() {
    let (start, a, b) = (r#"{"command":"#, r#""echo a"}"#, r#""echo b"}"#);
    let in_order = |index, ids: [&str; 2]| {
        vec![
            fragment(index, Some(ids[0]), start),
            fragment(index, None, a),
            fragment(index, Some(ids[1]), start),
            fragment(index, None, b),
        ]
    };
    let interleaved = vec![
        fragment(Some(0), Some("a"), start),
        fragment(Some(1), Some("b"), start),
        fragment(Some(0), None, a),
        fragment(Some(1), None, b),
    ];
    for deltas in [
        in_order(None, ["a", "b"]),
        in_order(Some(0), ["a", "b"]),
        in_order(Some(0), ["", ""]),
        in_order(None, ["x", "x"]),
        interleaved,
    ] {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        model.queue(Canned::deltas(deltas, Some("tool_calls")));
        assert_eq!(sandbox.raw(&["--json", "go"]).ok().json()["usage"]["input_tokens"], 22);
        let results = ["a", "b"].map(|word| format!("tool_result: {word}{LINE_END}"));
        assert_eq!(sandbox.history("last")[3..5], results);
    }
}

#[test]
fn a_call_that_is_cut_off_is_neither_run_nor_sent_back() {
    let arguments = r#"{"command": "touch ran"}"#;
    let block =
        |text| [(json!({ "type": "tool_use", "id": "a", "name": "bash" }), json!({ "partial_json": text }))];
    for (method, response) in [
        (OPENAI, Canned::deltas([fragment(Some(0), Some("a"), &arguments[..22])], None)),
        (OPENAI, Canned::deltas([fragment(Some(0), Some("a"), arguments)], Some("length"))),
        (ANTHROPIC, Canned::blocks(block(&arguments[..22]), None)),
        (ANTHROPIC, Canned::blocks(block(arguments), Some("max_tokens"))),
        (RESPONSES, Canned::answer(RESPONSES, &[Piece::Call("bash", &arguments[..22])], End::Never)),
        (RESPONSES, Canned::answer(RESPONSES, &[Piece::Call("bash", arguments)], End::Length)),
    ] {
        let (sandbox, model) = Sandbox::with_model(method);
        model.queue(response);
        sandbox.raw(&["go"]).fails(1, &["hint:", "raw --resume"]);
        assert_eq!(sandbox.items("last")[1]["role"], "assistant_aborted");
        sandbox.raw(&["-c", "again"]).ok();
        assert!(!model.last().to_string().contains("touch") && !sandbox.work.join("ran").exists());
    }
}

#[test]
fn an_answer_in_5000_pieces_is_one_item() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    model.queue(Canned::deltas((0..5000).map(|_| json!({ "content": "ab " })), Some("stop")));
    sandbox.raw(&["go"]).ok();
    assert_eq!(sandbox.history("last")[1..], [format!("assistant: {}", "ab ".repeat(5000))]);
    assert!(sandbox.listed()[0]["bytes"].as_u64().unwrap() < 1000);
}

#[test]
fn an_absurd_token_count_does_not_stop_the_session() {
    for count in [0, u64::from(u32::MAX), u64::MAX] {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        let answer = Canned::deltas([json!({ "content": "text" })], Some("stop")).0;
        model.queue(Canned(answer.replace(r#""prompt_tokens":11"#, &format!(r#""prompt_tokens":{count}"#))));
        assert_eq!(sandbox.raw(&["--json", "go"]).json()["usage"]["input_tokens"], count);
        sandbox.raw(&["-c", "again"]).ok();
        sandbox.raw(&["-c", "--compact"]).ok();
        sandbox.raw(&["sessions", "usage"]).ok();
    }
}

#[test]
fn an_overload_is_retried_six_times_a_slip_twice_and_the_rest_not_at_all() {
    let soon = "retry-after-ms: 1\r\n";
    let overloaded = || Canned::events([json!({ "type": "error", "error": { "message": "Overloaded" } })]);
    for (responses, requests, error) in [
        (vec![Canned::status(429, soon, ""), overloaded()], 3, None),
        ((0..7).map(|_| Canned::status(529, soon, "busy")).collect(), 7, Some("529 Overloaded: busy")),
        ((0..3).map(|_| Canned::status(500, soon, "slip")).collect(), 3, Some("slip")),
        (
            vec![Canned::status(401, "", json!({ "error": { "message": "bad key" } }))],
            1,
            Some("401 Unauthorized: bad key"),
        ),
        (vec![Canned::status(500, "x-should-retry: false\r\n", "no")], 1, Some("500")),
        (vec![Canned::status(429, soon, "insufficient_quota")], 1, Some("quota")),
        (vec![Canned::status(429, "retry-after: 3600\r\n", "later")], 1, Some("later")),
        (vec![Canned::status(307, "location: /elsewhere\r\n", "")], 1, Some("307")),
        (vec![Canned::status(200, "", "<html>\n<p>hello</p>\n")], 1, Some("event stream")),
    ] {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        responses.into_iter().for_each(|response| model.queue(response));
        let ran = sandbox.raw(&["kept"]);
        match error {
            Some(error) => ran.fails(1, &[error, "hint:"]),
            None => ran.ok(),
        };
        assert_eq!((model.requests().len(), sandbox.history("last")[0].as_str()), (requests, "user: kept"));
    }
}

#[test]
fn a_server_that_is_down_or_silent_is_an_error_and_the_prompt_is_saved() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.request_timeout_ms", 1500);
    sandbox.raw(&["SLOW"]).fails(1, &["timed out"]);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.use_server(OPENAI, &format!("http://{closed}/v1"));
    sandbox.raw(&["-c", "kept"]).fails(1, &["cannot reach", &closed.to_string()]);
    assert_eq!(sandbox.history("last"), ["user: SLOW", "assistant_aborted: word ", "user: kept"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_key_goes_only_to_its_own_service_and_never_to_a_tool_or_the_screen() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let keys = "OPENAI_API_KEY=made-up-1 MINE=made-up-2";
    sandbox.script(&format!("{keys} $RAW --model openai/x --base-url {} hello", model.url)).ok();
    assert!(!model.last_head().contains("made-up"));

    sandbox.set("models.m.api_key_env", "MINE");
    sandbox.script(&format!(r#"{keys} $RAW 'CALL bash {{"command": "env"}}'"#)).ok();
    assert!(model.last_head().contains("Bearer made-up-2"));
    assert!(model.last_result().contains("HOME=") && !model.last_result().contains("made-up"));
    model.queue(Canned::status(401, "", "made-up-2 is wrong"));
    sandbox.script(&format!("{keys} $RAW hello")).fails(1, &["[key] is wrong"]);
}
