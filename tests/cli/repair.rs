//! Every stored session can be continued, in every wire format. The model checks each request.

use raw_sessions::{Call, Image, Message, Reasoning, Role};
use serde_json::json;

use crate::support::*;

fn call(id: &str, arguments: &str) -> Message {
    Message::tool_call(Call::new(id, "my tool!"), arguments)
}

fn result(id: &str, output: impl Into<raw_sessions::Content>) -> Message {
    Message::tool_result(Call::new(id, "my tool!"), output)
}

fn png(bytes: usize) -> Image {
    let mut file = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x10\0\0\0\x10".to_vec();
    file.resize(bytes, 0);
    Image::new("image/png", file)
}

#[test]
fn untidy_histories_make_valid_requests_with_a_stable_prefix() {
    let long_id = "x".repeat(80);
    let mut unsigned = Message::assistant("thought");
    unsigned.reasoning.push(Reasoning::new("private"));
    let history = [
        result("orphan", "no call"),
        Message::assistant("  "),
        call("a", "{}"),
        call("b", "{not json"),
        result("a", ""),
        Message::user(""),
        call("a|1", "[1]"),
        call("a_1", ""),
        call(&long_id, "{}"),
        Message::user("between"),
        result("a|1", "late"),
        call("a", r#"{"x": "\ud83d"}"#),
        result("a", "again"),
        result("a", "twice"),
        Message::new(Role::ToolCall, "no id"),
        unsigned,
    ];
    for (method, skipped) in METHODS.into_iter().flat_map(|method| [(method, 0), (method, 1)]) {
        let (sandbox, model) = Sandbox::with_model(method);
        sandbox.save(history[skipped..].to_vec());
        sandbox.raw(&["-c", "one"]).ok();
        let first = model.last_history().to_string();
        sandbox.raw(&["-c", "two"]).ok();
        assert!(model.last_history().to_string().starts_with(first.trim_end_matches(']')));
        assert!(
            ["late", "again", "twice", "unknown"].iter().all(|kept| first.contains(kept))
                && !first.contains("private")
        );
    }
}

#[test]
fn signed_thinking_goes_back_only_while_all_before_it_is_unchanged() {
    let (sandbox, model) = Sandbox::with_model(ANTHROPIC);
    let blocks = [
        (json!({ "type": "thinking" }), json!({ "thinking": "hmm", "signature": "SIGNED" })),
        (json!({ "type": "redacted_thinking", "data": "SEALED" }), json!({})),
        (json!({ "type": "text" }), json!({ "text": "answer" })),
    ];
    model.queue(Canned::blocks(blocks, Some("end_turn")));
    assert_eq!(sandbox.raw(&["one"]).ok().out, "answer\n");
    sandbox.raw(&["-c", "two"]).ok();
    let thinking = json!({ "type": "thinking", "thinking": "hmm", "signature": "SIGNED" });
    let sent = json!([thinking, { "type": "redacted_thinking", "data": "SEALED" }, { "type": "text", "text": "answer" }]);
    assert_eq!(model.last()["messages"][1]["content"], sent);

    sandbox.set("agents.a.system_prompt", "changed");
    sandbox.raw(&["-c", "three"]).ok();
    assert_eq!(model.last()["messages"][1]["content"], json!([sent[2]]));
}

#[test]
fn reasoning_content_goes_back_to_its_own_model_only() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    model.queue(Canned::deltas(
        [json!({ "reasoning_content": "hmm" }), json!({ "content": "answer" })],
        Some("stop"),
    ));
    sandbox.raw(&["one"]).ok();
    sandbox.raw(&["-c", "two"]).ok();
    assert_eq!(model.last()["messages"][2]["reasoning_content"], "hmm");
    for other in ["openai/other", "anthropic/local"] {
        sandbox.raw(&["-c", "--model", other, "--base-url", &model.url, "three"]).ok();
        assert!(!model.last().to_string().contains("hmm"));
    }
}

#[test]
fn an_image_that_cannot_be_sent_becomes_a_placeholder_and_stays_stored() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        let mut prompt = Message::user("");
        prompt.images = vec![png(6_000_000), png(99), Image::new("image/png", "not one")];
        let id = sandbox.save([prompt]);
        sandbox.raw(&["-c", "look"]).ok();
        let sent = model.last().to_string();
        assert_eq!((sent.matches("is left out").count(), sent.matches("iVBORw0KGgo").count()), (2, 1));
        assert_eq!(sandbox.store().context(id, None).unwrap()[0].images[0].data.len(), 6_000_000);

        model.queue(Canned::status(400, "", "image input is not supported"));
        sandbox.raw(&["-c", "again"]).ok();
        assert!(!model.last().to_string().contains("iVBORw0KGgo"));
    }
}

#[test]
fn a_long_result_is_cut_between_characters_and_names_its_recall_id() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.max_output_bytes", 100);
    for shift in 0..4 {
        let output = format!("{}{}{0}", "a".repeat(shift), "😀".repeat(9000));
        sandbox.save([Message::user("😀".repeat(2000)), call("a", "{}"), result("a", output)]);
        sandbox.raw(&["-c", "go"]).ok();
        let sent = model.last_result();
        assert!(sent.contains("recall_id=r3") && sent.len() < 200 && !sent.contains('\u{fffd}'), "{sent}");
    }
}

#[test]
fn a_damaged_row_and_a_missing_payload_are_marked_by_show_and_resume() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.save([Message::user("go"), call("a", "{}"), result("a", "x".repeat(40_000))]);
    let database = sandbox.database();
    database.execute("UPDATE items SET record = x'00' WHERE id & 255 = 2", []).unwrap();
    std::fs::remove_dir_all(sandbox.state().join("payloads")).unwrap();

    for full in [&[][..], &["--full"]] {
        let shown = sandbox.raw(&[&["sessions", "show", "last"], full].concat()).ok().out;
        assert!(shown.contains("is damaged") && shown.contains(".zst is missing"), "{shown}");
    }
    let items = sandbox.items("last");
    assert_eq!(items.iter().map(|item| item["gap"].is_string()).collect::<Vec<_>>(), [false, true, true]);
    sandbox
        .raw(&["sessions", "cat", "last", items[2]["anchor"].as_str().unwrap()])
        .fails(1, &[".zst is missing"]);
    sandbox.raw(&["-c", "go on"]).ok();
    assert!(model.last().to_string().contains("missing from the store"));
}
