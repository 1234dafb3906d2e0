use raw_sessions::{Call, Message};
use serde_json::json;

use crate::support::*;

fn compactions(sandbox: &Sandbox) -> usize {
    sandbox.items("last").iter().filter(|item| item["role"] == "compaction").count()
}

#[test]
fn compacting_keeps_recent_turns_and_checking_out_its_parent_undoes_it() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["oldest"]).ok();
    sandbox.raw(&["-c", "older"]).ok();
    sandbox.raw(&["-c", "newest"]).ok();
    model.queue(Canned::deltas([json!({ "content": "THE GIST" })], Some("stop")));
    assert_eq!(sandbox.raw(&["-c", "--compact"]).ok().out, "");
    sandbox.raw(&["-c", "next"]).ok();
    let sent = model.last().to_string();
    assert!(sent.contains("THE GIST") && sent.contains("older") && !sent.contains("oldest"));

    sandbox.raw(&["sessions", "checkout", "last", "n5"]).ok();
    assert_eq!(sandbox.raw(&["-c", "without"]).ok().out, "reply 4\n");
}

#[test]
fn passing_the_trigger_compacts_before_the_request() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("models.m.context_window_tokens", 5000);
    sandbox.save([Message::user("word ".repeat(4000)), Message::assistant("noted")]);
    sandbox.raw(&["-c", "the question"]).ok();
    assert_eq!(model.last()["messages"][2]["content"], "the question");
    sandbox.raw(&["-c", "another"]).ok();
    assert_eq!(compactions(&sandbox), 1);
}

#[test]
fn a_history_five_times_the_window_is_summarised_in_pieces() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        model.set_window(10_000);
        sandbox.save((0..50).flat_map(|n| {
            [Message::user(format!("fact-{n}. {}", "word ".repeat(200))), Message::assistant("ok")]
        }));
        sandbox.raw(&["-c", "the question"]).ok();

        let accepted: String =
            model.requests().iter().map(ToString::to_string).filter(|body| body.len() <= 10_000).collect();
        assert!((0..50).all(|n| accepted.contains(&format!("fact-{n}."))));
        assert!(compactions(&sandbox) == 1 && model.last().to_string().contains("the question"));
    }
}

#[test]
fn a_failed_compaction_changes_nothing() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["first"]).ok();
    let before = sandbox.json(&["tree", "last"]);
    for (response, reason) in [
        (Canned::deltas([json!({ "content": " " })], Some("stop")), "empty"),
        (Canned::deltas([json!({ "content": "half a" })], Some("length")), "cut off"),
        (Canned::status(400, "", "no"), "400"),
    ] {
        model.queue(response);
        sandbox.raw(&["-c", "--compact"]).fails(1, &[reason]);
        assert_eq!(sandbox.json(&["tree", "last"]), before);
    }
    model.set_window(5000);
    sandbox.raw(&["word ".repeat(2000).as_str()]).fails(1, &["too long"]);
}

#[test]
fn compacting_forking_or_checking_out_at_any_position_leaves_no_result_without_its_call() {
    let call = Call::new("a", "bash");
    let exchange = [
        Message::user("go"),
        Message::tool_call(call.clone(), "{}"),
        Message::tool_result(call, "out"),
        Message::assistant("done"),
    ];
    for (method, length) in METHODS.into_iter().flat_map(|method| (1..=4).map(move |length| (method, length)))
    {
        let (sandbox, model) = Sandbox::with_model(method);
        sandbox.set("agents.a.compact.keep_recent_turns", 1);
        sandbox.save([&exchange, &exchange[..length]].concat());
        for step in [
            &["-c", "--compact", "a"][..],
            &["-c", "--fork", "--compact", "b"],
            &["sessions", "checkout", "last", "n1"],
            &["-c", "--compact", "c"],
        ] {
            sandbox.raw(step).ok();
        }
        sandbox.set("agents.a.compact.trigger_tokens", 1);
        sandbox.raw(&["-c", r#"CALL bash {"command": "true"}"#]).ok();
        assert!(compactions(&sandbox) == 3 && model.requests().len() == 10);
    }
}
