//! Search as the command, the `sessions` tool and the full screens show it.

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

fn save_three(sandbox: &Sandbox) -> [String; 3] {
    let decided = ["Why is it slow?", "We dropped the retry loop.", "Thanks"];
    [&decided[..], &["Hello", "A loop remains."], &["Nothing of the kind"]].map(|texts| {
        let say =
            |(index, &text)| if index % 2 == 0 { Message::user(text) } else { Message::assistant(text) };
        sandbox.save(texts.iter().enumerate().map(say)).to_string()
    })
}

#[test]
fn related_sessions_and_guesses_are_marked_and_a_hit_opens_in_place() {
    let sandbox = Sandbox::new();
    let [decided, other, _] = save_three(&sandbox);
    let ran = sandbox.raw(&["sessions", "search", "retry", "loop", "--context", "1"]).ok();
    let order = [
        &decided[..8],
        "·   Why is it slow?",
        "  raw  assistant 2-",
        "retry loop",
        "Thanks",
        "are related",
        &other[..8],
    ];
    let places =
        order.map(|part| ran.out.find(part).unwrap_or_else(|| panic!("{part} is not in {}", ran.out)));
    assert!(places.is_sorted(), "{}", ran.out);
    assert!(sandbox.json(&["search", "--exact", "retry", "loop"]).get("related").is_none());

    let ran = sandbox.raw(&["sessions", "search", "retyr"]).ok();
    assert!(ran.out.contains("retry loop") && ran.err.contains(r#"so "retry" was searched for"#));
    let page = sandbox.json(&["search", "retyr"]);
    assert_eq!(page["corrections"], json!([{ "word": "retyr", "searched": "retry" }]));

    let anchor = page["related"][0]["excerpts"][0]["anchor"].as_str().unwrap();
    let shown = sandbox.raw(&["sessions", "show", &decided, "--at", anchor, "--limit", "1"]).ok().out;
    assert!(
        ["dropped", "older: ", "newer: "].iter().all(|part| shown.contains(part))
            && !shown.contains("Thanks")
    );
    sandbox.raw(&["sessions", "show", &other, "--at", anchor]).fails(1, &["stale"]);
}

#[test]
fn the_tool_gives_related_sessions_and_context_within_its_budget() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let [decided, other, _] = save_three(&sandbox);
    let ask = |arguments: Value| -> Value {
        sandbox.raw(&["--no-save", &format!("CALL sessions {arguments}")]).ok();
        serde_json::from_str(&model.last_result()).unwrap()
    };
    let question = json!({ "action": "search", "query": "when did we drop the retry loop?", "context": 1 });
    let page = ask(question.clone());
    assert_eq!(
        [&page["related"][0]["session"], &page["related"][1]["session"]],
        [&json!(decided), &json!(other)]
    );
    assert_eq!(page["related"][0]["excerpts"][0]["before"][0]["text"], "Why is it slow?");
    assert!(
        ask(json!({ "action": "search", "query": "retry loop", "exact": true })).get("related").is_none()
    );

    sandbox.set("agents.a.max_output_bytes", 700);
    let page = ask(question);
    let [only] = &page["related"].as_array().unwrap()[..] else { panic!("{page}") };
    assert!(model.last_result().len() <= 700 && only["excerpts"][0]["text"] == "We dropped the retry loop.");
}

#[test]
fn the_picker_and_the_chat_search_content_as_it_is_typed() {
    let sandbox = Sandbox::new();
    save_three(&sandbox);
    let far = (0..60).map(|n| Message::user(if n == 25 { "far retry".into() } else { format!("line {n}") }));
    sandbox.save_at(&sandbox.home, 0, far);

    let mut chat = Terminal::start(&sandbox.command(&["-R"]));
    chat.sees("(3)").press("retr").sees("(1)").sees("We dropped the retry loop.");
    chat.press("y loo").sees("(2)").sees("related").press("\r").sees("Thanks").prompts();
    chat.press("/search far\r").sees("far retry").press("\r").sees("Esc back · to continue").sees("line 26");
    chat.until(|screen| !screen.contents().contains("line 24"));
    chat.press("\x1b[A\x1b[A\x1b[A")
        .sees("line 24")
        .press("\x1b[F")
        .sees("line 44")
        .press("\x1b[F")
        .sees("line 59");
    chat.press("q").sees("Search all history").press("\x15remains").sees("A loop remains.");
    chat.press("\x1b[B").sees("r resume").press("r").prompts().sees("A loop remains.");
}
