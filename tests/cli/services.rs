//! What each service needs, by its docs. Where raw goes by a service's address, the mock is its proxy.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use raw_sessions::{Image, Message};
use serde_json::{Value, json};

use crate::support::*;

/// Runs `raw` with the model as its proxy, so that a request for any host goes there.
fn proxied(sandbox: &Sandbox, model: &Model, args: &[&str]) -> Ran {
    let mut command = sandbox.command(args);
    command.env("ALL_PROXY", model.url.trim_end_matches("/v1")).env("OPENAI_API_KEY", "made-up");
    command.spawn().unwrap().into()
}

fn at(method: &str, url: &str, model_id: &str) -> (Sandbox, Model) {
    let sandbox = Sandbox::new();
    sandbox.use_server(method, url);
    sandbox.set("models.m.model_id", model_id);
    (sandbox, Model::start())
}

fn rejection(message: &str) -> Canned {
    Canned::status(400, "", json!({ "error": { "message": message } }))
}

#[test]
fn the_openai_prefix_uses_responses_at_its_own_address_and_chat_elsewhere() {
    let (sandbox, model) = (Sandbox::new(), Model::start());
    proxied(&sandbox, &model, &["--model", "openai/gpt-6-sol", "hi"])
        .fails(1, &["https://api.openai.com/v1/responses"]);
    assert!(model.last_head().starts_with("CONNECT api.openai.com:443 "));
    sandbox.raw(&["--model", "openai/gpt-6-sol", "--base-url", &model.url, "hi"]).ok();
    assert!(model.last_head().starts_with("POST /v1/chat/completions "));

    sandbox.use_server(OPENAI, &model.url);
    model.queue(rejection(
        "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.",
    ));
    sandbox.raw(&["hi"]).fails(1, &["method to openai-responses"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn effort_fields_and_headers_from_the_config_reach_the_server() {
    for (method, effort) in
        METHODS.into_iter().zip(["/reasoning_effort", "/output_config/effort", "/reasoning/effort"])
    {
        let (sandbox, model) = Sandbox::with_model(method);
        let tool_choice = if method == ANTHROPIC { json!({ "type": "auto" }) } else { json!("auto") };
        sandbox.set("models.m.reasoning_effort", "high");
        sandbox.set(
            "models.m.extra_body",
            json!({ "service_tier": "auto", "stream_options": null, "tool_choice": tool_choice }),
        );
        sandbox.set(
            "models.m.extra_headers",
            json!({ "X-Team": "t-${TEAM}", "anthropic-version": "2026-10-21" }),
        );
        sandbox.raw(&["hi"]).fails(2, &["TEAM is not set"]);
        sandbox.script(r#"TEAM=otters $RAW 'CALL bash {"command": "env"}'"#).ok();

        let (request, head) = (model.last(), model.last_head());
        assert_eq!([request.pointer(effort).unwrap(), &request["service_tier"]], ["high", "auto"]);
        assert!(request.get("stream_options").is_none() && !request.to_string().contains("otters"));
        assert!(
            head.contains("x-team: t-otters\r\n")
                && head.contains("2026-10-21")
                && !head.contains("2023-06-01")
        );
        sandbox.script("TEAM=otters $RAW -c --compact").ok();
        assert!(request["tool_choice"] == tool_choice && model.last()["tool_choice"].is_null());
    }
}

#[test]
fn a_server_that_drops_the_start_of_the_conversation_is_noticed() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    assert!(!sandbox.raw(&["short"]).ok().err.contains("dropped"));
    let errors = sandbox.raw(&["-c", &"word ".repeat(4000)]).ok().err;
    assert!(errors.contains("counted 11 tokens") && errors.contains("OLLAMA_CONTEXT_LENGTH"), "{errors}");
}

#[test]
fn an_image_is_left_out_however_its_rejection_is_worded() {
    for complaint in [
        "Multimodal data provided, but model does not support multimodal requests.",
        "Provider returned error",
    ] {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        let mut prompt = Message::user("look");
        prompt.images.push(Image::new(
            "image/png",
            &b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x10\0\0\0\x10\x08\x02\0\0\0"[..],
        ));
        sandbox.save([prompt]);
        model.queue(rejection(complaint));
        assert!(sandbox.raw(&["-c", "never mind"]).ok().err.contains("without its images"));
        assert!(
            model
                .requests()
                .iter()
                .map(|request| request.to_string().contains("image_url"))
                .eq([true, false])
        );
    }
}

#[test]
fn claude_has_room_to_think_and_shows_its_thinking() {
    let shown = json!({ "type": "adaptive", "display": "summarized" });
    for (id, tokens, thinking) in [
        ("claude-opus-5-5", 32_000, shown),
        ("claude-haiku-4-5", 32_000, Value::Null),
        ("qwen3", 8192, Value::Null),
    ] {
        let (sandbox, model) = Sandbox::with_model(ANTHROPIC);
        sandbox.raw(&["--model", &format!("anthropic/{id}"), "--base-url", &model.url, "hi"]).ok();
        assert_eq!((&model.last()["max_tokens"], &model.last()["thinking"]), (&json!(tokens), &thinking));
    }
}

#[test]
fn openrouter_gets_its_signatures_back_caches_claude_and_has_its_cause_shown() {
    let (sandbox, model) = at(OPENAI, "http://openrouter.ai/api/v1", "anthropic/claude-opus-5");
    let text = |text, signature: Option<&str>| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let sealed = json!({ "type": "reasoning.encrypted", "index": 1, "data": "SEALED" });
    let details = [text("a ", None), text("plan", Some("SIGNED")), sealed.clone()];
    let deltas = details.map(|detail| json!({ "reasoning": detail["text"], "reasoning_details": [detail] }));
    model.queue(Canned::deltas(deltas.into_iter().chain([json!({ "content": "Yes." })]), Some("stop")));
    proxied(&sandbox, &model, &["one"]).ok();

    let upstream = json!({ "error": { "message": "credit balance is too low" } }).to_string();
    let report =
        json!({ "error": { "message": "Provider returned error", "metadata": { "raw": upstream } } });
    model.queue(Canned::status(402, "", report));
    proxied(&sandbox, &model, &["-c", "two"]).fails(1, &["credit balance is too low"]);
    assert_eq!(
        model.last()["messages"][2]["reasoning_details"],
        json!([text("a plan", Some("SIGNED")), sealed])
    );
    assert_eq!(model.last()["cache_control"], json!({ "type": "ephemeral" }));
}

#[test]
fn a_compaction_inside_a_turn_keeps_the_signature_of_geminis_call() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("models.m.context_window_tokens", 10_000);
    sandbox.raw(&["earlier"]).ok();
    let signature = json!({ "google": { "thought_signature": "SIGNED" } });
    let function = json!({ "name": "bash", "arguments": r#"{"command": "true"}"# });
    let call = json!({ "tool_calls": [{ "index": 0, "id": "a", "function": function, "extra_content": signature }] });
    let counted = Canned::deltas([call], Some("tool_calls")).0;
    model.queue(Canned(counted.replace(r#""prompt_tokens":11"#, r#""prompt_tokens":9000"#)));
    sandbox.raw(&["-c", "go"]).ok();
    assert!(sandbox.history("last").iter().any(|item| item.starts_with("compaction")));
    let history = model.last_history();
    assert_eq!(
        history.as_array().unwrap().iter().nth_back(1).unwrap()["tool_calls"][0]["extra_content"],
        signature
    );

    model.queue(rejection("Corrupted thought signature."));
    sandbox.raw(&["-c", "on"]).ok();
    assert!(!model.last().to_string().contains("SIGNED"));
}

#[test]
fn an_overflow_is_compacted_in_any_services_words() {
    for complaint in [
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "The input (300 tokens) is longer than the model's context length (200 tokens).",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "Your request exceeded model token limit: 262144 (requested: 300000)",
        "Input is too long for requested model.",
        "the input length exceeds the context length",
        "Your input exceeds the context window of this model.",
    ] {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        sandbox.save([Message::user("earlier"), Message::assistant("noted")]);
        model.queue(rejection(complaint));
        sandbox.raw(&["-c", "go"]).ok();
        assert!(sandbox.history("last").iter().any(|item| item.starts_with("compaction")), "{complaint}");
    }
}

#[test]
fn every_host_of_openais_models_gets_max_completion_tokens() {
    for (host, field) in [
        ("eu.api.openai.com", "max_completion_tokens"),
        ("example.openai.azure.com", "max_completion_tokens"),
        ("imitator.example", "max_tokens"),
    ] {
        let (sandbox, model) = at(OPENAI, &format!("http://{host}/v1"), "gpt-5.5");
        sandbox.set("models.m.max_output_tokens", 99);
        proxied(&sandbox, &model, &["hi"]).ok();
        assert_eq!(model.last()[field], 99, "{host}");
    }
}

#[test]
fn mistral_gets_call_ids_of_nine_letters_or_digits() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&[r#"CALL bash {"command": "true"}"#]).ok();
    sandbox.set("models.m.model_id", "mistral-large-latest");
    sandbox.raw(&["-c", "on"]).ok();
    let id = model.last()["messages"][3]["tool_call_id"].as_str().unwrap().to_owned();
    assert!(id.len() == 9 && id.chars().all(|letter| letter.is_ascii_alphanumeric()), "{id}");
}

#[test]
fn a_socks_proxy_is_used() {
    let (sandbox, model) = at(OPENAI, "http://model.example/v1", "local");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = sandbox.command(&["hi"]);
    let task =
        command.env("ALL_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap())).spawn().unwrap();

    let (mut client, _) = proxy.accept().unwrap();
    let mut exchange = |expected: &[u8], answer: &[u8]| {
        let mut heard = vec![0; expected.len()];
        client.read_exact(&mut heard).unwrap();
        assert_eq!(heard, expected);
        client.write_all(answer).unwrap();
    };
    exchange(b"\x05\x01\x00", b"\x05\x00");
    exchange(b"\x05\x01\x00\x03\x0dmodel.example\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0");
    let server = TcpStream::connect(model.url.split('/').nth(2).unwrap()).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| std::io::copy(&mut &client, &mut &server));
        std::io::copy(&mut &server, &mut &client).unwrap();
        assert_eq!(Ran::from(task).ok().out, "reply 1\n");
    });
}
