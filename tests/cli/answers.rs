//! How an answer can end, and what of it goes back to the model.

use serde_json::json;

use crate::support::*;

const ECHO: Piece = Piece::Call("bash", r#"{"command": "echo ran"}"#);
const TOUCH: Piece = Piece::Call("bash", r#"{"command": "touch ran"}"#);

#[test]
fn an_item_that_came_before_the_reasoning_goes_back_without_its_id() {
    let (sandbox, model) = Sandbox::with_model(RESPONSES);
    let pieces = [Piece::Text("first"), Piece::Thinking("plan", "SEALED"), ECHO];
    model.queue(Canned::answer(RESPONSES, &pieces, End::Done));
    sandbox.raw(&["go"]).ok();
    let request = model.last();
    assert_eq!([&request["input"][1]["id"], &request["input"][3]["id"]], [&json!(null), &json!("fc_2")]);
}

#[test]
fn encrypted_reasoning_goes_back_with_its_items_and_only_to_its_own_model() {
    let (sandbox, model) = Sandbox::with_model(RESPONSES);
    model.queue(Canned::answer(RESPONSES, &[Piece::Thinking("plan", "SEALED"), ECHO], End::Done));
    assert_eq!(sandbox.raw(&["go"]).ok().out, "done\n");
    sandbox.raw(&["-c", "more"]).ok();
    let request = model.last();
    assert_eq!(
        (&request["store"], &request["include"]),
        (&json!(false), &json!(["reasoning.encrypted_content"]))
    );
    let summary = json!([{ "type": "summary_text", "text": "plan" }]);
    assert_eq!(
        request["input"][1],
        json!({ "type": "reasoning", "id": "rs_0", "summary": summary, "encrypted_content": "SEALED" })
    );
    assert_eq!(
        [&request["input"][2]["id"], &request["input"][3]["output"]],
        ["fc_1", &format!("ran{LINE_END}")]
    );

    sandbox.set("models.m.model_id", "gpt-4.1");
    sandbox.raw(&["-c", "again"]).ok();
    assert!(
        ["SEALED", "fc_1", "encrypted_content"].iter().all(|own| !model.last().to_string().contains(own))
    );
}

#[test]
fn a_session_passes_between_any_two_formats_and_back() {
    for (first, second) in METHODS.into_iter().flat_map(|first| METHODS.map(|second| (first, second))) {
        let (sandbox, model) = (Sandbox::new(), Model::start());
        for (turn, method) in [first, second, first].into_iter().enumerate() {
            sandbox.use_server(method, &model.url);
            let seal = format!("sealed by {method}");
            let pieces = [Piece::Thinking("plan", &seal), Piece::Text("Looking."), ECHO, ECHO];
            model.queue(Canned::answer(method, &pieces, End::Done));
            sandbox.raw(&["-c", "go"][usize::from(turn == 0)..]).ok();
            let sent = model.last().to_string();
            assert_eq!(
                sent.matches(&json!(format!("ran{LINE_END}")).to_string()).count(),
                2 * (turn + 1),
                "{first} to {second}"
            );
            assert_eq!(sent.matches("sealed by").count(), sent.matches(&seal).count(), "{first} to {second}");
        }
    }
}

#[test]
fn a_refusal_says_why_fails_runs_nothing_and_is_not_sent_again() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        sandbox.raw(&["harmless"]).ok();
        model.queue(Canned::answer(method, &[TOUCH], End::Refused("against the policy")));
        let ran = sandbox.raw(&["-c", "dubious"]).fails(1, &["refused", "against the policy", "--model"]);
        assert!(!ran.err.contains("output tokens") && !sandbox.work.join("ran").exists());

        sandbox.raw(&["-c", "reworded"]).ok();
        assert!(
            model.last().to_string().contains("harmless") && !model.last().to_string().contains("dubious")
        );
        sandbox.set("agents.a.compact.keep_recent_turns", 0);
        let id = sandbox.listed()[0]["id"].as_str().unwrap().to_owned();
        sandbox.raw(&["-c", "--fork", "--compact"]).ok();
        assert!(
            model.last().to_string().contains("harmless") && !model.last().to_string().contains("dubious")
        );
        sandbox.set("models.m.model_id", "other");
        sandbox.raw(&["-R", &id, "try it"]).ok();
        assert!(model.last().to_string().contains("dubious"), "{method}");
    }
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    model.queue(Canned::deltas([], Some("content_filter")));
    sandbox.raw(&["go"]).fails(1, &["refused"]);
}

#[test]
fn an_answer_that_ends_in_an_error_is_not_complete_and_its_call_does_not_run() {
    let function = json!({ "name": "bash", "arguments": r#"{"command": "touch ran"}"# });
    let call = json!({ "tool_calls": [{ "index": 0, "id": "a", "function": function }] });
    let by_reason =
        (OPENAI, Canned::deltas([json!({ "content": "So" }), call], Some("error")), "finish_reason");
    let by_event = METHODS.map(|method| {
        (method, Canned::answer(method, &[Piece::Text("So"), TOUCH], End::Failed("it melted")), "it melted")
    });
    for (method, response, cause) in by_event.into_iter().chain([by_reason]) {
        let (sandbox, model) = Sandbox::with_model(method);
        model.queue(response);
        sandbox.raw(&["go"]).fails(1, &["broke off", cause]);
        assert_eq!(sandbox.items("last")[1]["role"], "assistant_aborted");
        assert!(!sandbox.work.join("ran").exists() && model.requests().len() == 1);
    }
}

#[test]
fn an_answer_used_up_by_thinking_is_a_failure_and_a_short_one_is_not() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        model.queue(Canned::answer(method, &[Piece::Thinking("on and on", "s")], End::Length));
        sandbox.raw(&["go"]).fails(1, &["thinking", "max_output_tokens"]);
        model.queue(Canned::answer(method, &[Piece::Text("Half")], End::Length));
        assert!(sandbox.raw(&["-c", "again"]).ok().err.contains("cut off"));
    }
}

#[test]
fn an_overload_during_hidden_thinking_is_retried() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        model.queue(Canned::answer(method, &[Piece::Thinking("", "")], End::Failed("Overloaded")));
        assert_eq!(sandbox.raw(&["go"]).ok().out, "reply 1\n");
        assert_eq!(sandbox.history("last"), ["user: go", "assistant: reply 1"]);
    }
}

#[test]
fn a_slow_model_is_asked_once_and_the_setting_is_named() {
    let (sandbox, listener) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.use_server(OPENAI, &format!("http://{}/v1", listener.local_addr().unwrap()));
    sandbox.set("agents.a.request_timeout_ms", 500);
    let ran = sandbox.raw(&["go"]).fails(1, &["timed out", "request_timeout_ms"]);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.incoming().map_while(Result::ok).count() == 1 && !ran.err.contains("cannot reach"));
    assert_eq!(
        sandbox.store().usage_report(&raw_sessions::UsageQuery::new(raw_sessions::UsageBy::Model)).unwrap()["local"]
            .requests,
        1
    );
}

#[test]
fn reasoning_that_is_rejected_is_left_out() {
    for (method, complaint) in [
        (ANTHROPIC, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (RESPONSES, "The encrypted content for item rs_0 could not be verified."),
    ] {
        let (sandbox, model) = Sandbox::with_model(method);
        model.queue(Canned::answer(
            method,
            &[Piece::Thinking("plan", "STALE"), Piece::Text("Yes.")],
            End::Done,
        ));
        sandbox.raw(&["one"]).ok();
        model.queue(Canned::status(400, "", json!({ "error": { "message": complaint } })));
        assert_eq!(sandbox.raw(&["-c", "two"]).ok().out, "reply 2\n");
        let was_sent = model.requests().into_iter().map(|request| request.to_string().contains("STALE"));
        assert!(was_sent.eq([false, true, false]));
    }
}

#[test]
fn cache_writes_are_counted_apart_from_other_input() {
    for method in [ANTHROPIC, RESPONSES] {
        let (sandbox, _model) = Sandbox::with_model(method);
        sandbox.raw(&["go"]).ok();
        let usage = sandbox
            .store()
            .usage_report(&raw_sessions::UsageQuery::new(raw_sessions::UsageBy::Model))
            .unwrap()
            .remove("local")
            .unwrap()
            .usage;
        assert_eq!((usage.input_tokens, usage.cache_write_tokens), (Some(11), Some(1)));
    }
}
