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
fn partial_matches_and_guesses_are_marked_and_a_hit_opens_in_place() {
    let sandbox = Sandbox::new();
    let [decided, other, _] = save_three(&sandbox);
    let ran = sandbox.raw(&["sessions", "search", "retry", "loop", "--context", "1"]).ok();
    let order = [
        "Why is it slow?  20",
        " · raw\n",
        "  · user: Why is it slow?",
        "  assistant: We dropped the retry loop.",
        "  · user: Thanks",
        &format!("  raw show {} --at 2-", &decided[..8]),
        &other[..8],
        "# partial match",
    ];
    let places =
        order.map(|part| ran.out.find(part).unwrap_or_else(|| panic!("{part} is not in {}", ran.out)));
    assert!(places.is_sorted(), "{}", ran.out);
    assert_eq!(sandbox.json(&["search", "--exact", "retry", "loop"])["total_sessions"], 1);

    let ran = sandbox.raw(&["sessions", "search", "retyr"]).ok();
    assert!(ran.out.contains("retry loop") && ran.err.contains(r#"so "retry" was searched for"#));
    let page = sandbox.json(&["search", "retyr"]);
    assert_eq!(page["corrections"], json!([{ "word": "retyr", "searched": "retry" }]));

    let anchor = page["sessions"][0]["excerpts"][0]["anchor"].as_str().unwrap();
    let shown = sandbox.raw(&["sessions", "show", &decided, "--at", anchor, "--limit", "1"]).ok().out;
    assert!(
        ["dropped", "older: ", "newer: "].iter().all(|part| shown.contains(part))
            && !shown.contains("Thanks")
    );
    sandbox.raw(&["sessions", "show", &other, "--at", anchor]).fails(1, &["stale"]);
}

#[test]
fn the_tool_gives_partial_matches_and_context_within_its_budget() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let [decided, other, _] = save_three(&sandbox);
    let ask = |arguments: Value| -> Value {
        sandbox.raw(&["--no-save", &format!("CALL sessions {arguments}")]).ok();
        serde_json::from_str(&model.last_result()).unwrap()
    };
    let question = json!({ "action": "search", "query": "when did we drop the retry loop?", "context": 1 });
    let page = ask(question.clone());
    assert_eq!(
        [&page["sessions"][0]["session"], &page["sessions"][1]["session"]],
        [&json!(decided), &json!(other)]
    );
    assert_eq!(page["sessions"][0]["excerpts"][0]["before"][0]["text"], "Why is it slow?");
    assert_eq!(page["sessions"][0]["match"], "some");
    assert_eq!(ask(json!({ "action": "search", "query": "retry loop", "exact": true }))["total_sessions"], 1);

    sandbox.set("agents.a.max_output_bytes", 600);
    let page = ask(question);
    let [only] = &page["sessions"].as_array().unwrap()[..] else { panic!("{page}") };
    assert!(model.last_result().len() <= 600 && only["excerpts"][0]["text"] == "We dropped the retry loop.");
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn the_picker_and_the_chat_search_content_as_it_is_typed() {
    let sandbox = Sandbox::new();
    save_three(&sandbox);
    let far = (0..60).map(|n| Message::user(if n == 25 { "far retry".into() } else { format!("line {n}") }));
    sandbox.save_at(&sandbox.home, 0, far);

    let mut chat = Terminal::start(&sandbox.command(&["-R"]));
    chat.sees("(3)").press("retr").sees("(1)").sees("We dropped the retry loop.");
    chat.press("y loo").sees("(2)").sees("partly").press("\r").sees("Thanks").prompts();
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

#[test]
fn over_mcp_the_askers_own_question_comes_last() {
    let sandbox = Sandbox::new();
    let [decided, other, _] = save_three(&sandbox);
    let question = "when did we drop the retry loop?";
    sandbox.import_claude(&[sandbox.claude(1, "user", question)]);
    assert_eq!(sandbox.json(&["search", question])["sessions"][0]["session"], ID);

    let page = ask_over_mcp(&sandbox, "search", json!({ "query": question }));
    let found = Vec::from_iter(page["sessions"].as_array().unwrap().iter().map(|found| &found["session"]));
    assert_eq!(found, [&decided, &other, ID]);

    // Once the turn has its answer, it is history like any other.
    let call = json!([{ "type": "tool_use", "id": "a", "name": "mcp__raw__search", "input": {} }]);
    let mut records = vec![sandbox.claude(1, "user", question), sandbox.claude(2, "assistant", call)];
    let first = |records: &[Value]| {
        sandbox.import_claude(records);
        ask_over_mcp(&sandbox, "search", json!({ "query": question }))["sessions"][0]["session"].take()
    };
    assert_eq!(first(&records), decided);
    records.push(sandbox.claude(3, "assistant", "Last week."));
    assert_eq!(first(&records), ID);
}

#[test]
fn grep_prints_lines_sessions_or_counts_as_ripgrep_does() {
    let sandbox = Sandbox::new();
    let id =
        sandbox.save([Message::user("one\nOtter (1)\ntwo\nthree\nfour\rfive\n\x1b[31motters")]).to_string();
    let (id, anchor) = (&id[..8], sandbox.items(&id)[0]["anchor"].as_str().unwrap().to_owned());
    let grep = |args: &[&str]| sandbox.raw(&[&["sessions", "grep"], args].concat());
    let printed = |args| grep(args).ok().out.replace(&format!("{id} {anchor}"), "@");

    assert_eq!(printed(&["ot+er"]), "@:6:otters\n");
    assert_eq!(printed(&["-iw", "otter"]), "@:2:Otter (1)\n");
    assert_eq!(printed(&["-iB1", "otter"]), "@-1-one\n@:2:Otter (1)\n--\n@-5-four five\n@:6:otters\n");
    assert_eq!(
        [printed(&["-lF", "("]), printed(&["-ic", "otter"])],
        [format!("{id}\n"), format!("{id}:2\n")]
    );
    assert_eq!(sandbox.json(&["grep", "-C1", "three"])["lines"][2]["text"], "four\rfive");
    assert_eq!(printed(&["-nim1", "-C2", "-e", "otter"]), "@-1-one\n@:2:Otter (1)\n@-3-two\n@-4-three\n");
    assert_eq!(
        sandbox.json(&["grep", "--role", "assistant", "three"]),
        json!({ "lines": [], "unread_items": 0 })
    );
    let nothing = grep(&["walrus"]);
    assert_eq!((nothing.status, nothing.out + &nothing.err), (1, String::new()));
    grep(&["("]).fails(2, &["unclosed group", "-F"]);

    let page = ask_over_mcp(&sandbox, "grep", json!({ "pattern": "^t", "limit": 1, "offset": 0 }));
    assert_eq!([&page["lines"][0]["text"], &page["next_offset"]], [&json!("two"), &json!(1)]);
}

#[test]
fn a_pattern_cannot_spell_out_a_masked_secret() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("postgres://app:Zq7vK2mXw9Lp4Rt8@db/x")]);
    let count = |args: &[&str]| {
        sandbox.json(&[&["grep", "app:Zq"], args].concat())["lines"].as_array().unwrap().len()
    };
    assert_eq!([count(&[]), count(&["--show-secrets"])], [0, 1]);
    assert_eq!(ask_over_mcp(&sandbox, "grep", json!({ "pattern": "app:Zq" }))["lines"], json!([]));
    assert_eq!(sandbox.column("SELECT count(*) FROM messages WHERE text REGEXP 'app:Zq'"), [0]);
}

#[test]
fn the_line_numbers_of_a_file_that_was_read_are_kept_but_not_searched() {
    let sandbox = Sandbox::new();
    let file = String::from_iter((1..=900).map(|number| format!("{number:>6}→let port = 7000;\n")));
    let mut transcript = sandbox.transcript(Agent::Claude);
    let path = transcript.turn("read it", &file, "done").save(&sandbox.home);
    sandbox.import(&[]);
    assert_eq!(["404", "7000"].map(|number| sandbox.hits(number)), [0, 1]);
    assert!(sandbox.items(ID).iter().any(|item| item["text"] == file));
    assert!(sandbox.original(ID) == std::fs::read(path).unwrap());
}
