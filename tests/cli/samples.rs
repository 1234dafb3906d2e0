//! Files that the real programs wrote, in the folder that `RAW_SAMPLES` names, against its `expected.json`.

use raw_sessions::{Role, Session, Store};
use serde_json::Value;

use crate::support::*;

/// Its transcript lacks a result that only a compaction holds, and the import recovers it.
const RECOVERS_A_RESULT: &str = "ec7d70a4-ada4-4e51-981e-85a72fafd15f";

fn is_described(store: &Store, session: &Session, expected: &Value) -> bool {
    let items: Vec<_> = store.items(session.id, None).unwrap().map(|item| item.unwrap().message).collect();
    let texts = |roles: &[Role]| -> Vec<String> {
        let texts = items
            .iter()
            .filter(|message| roles.contains(&message.role))
            .map(|message| store.text(&message.content).unwrap());
        texts.filter(|text| !text.trim().is_empty() || !roles.contains(&Role::Assistant)).collect()
    };
    let (tree, results) = (store.tree(session.id).unwrap(), texts(&[Role::ToolResult, Role::ToolError]));
    let counts = [
        ("human_prompts", texts(&[Role::User]).len()),
        ("assistant_texts", texts(&[Role::Assistant, Role::AssistantAborted]).len()),
        ("tool_calls", texts(&[Role::ToolCall]).len()),
        ("tool_results", results.len() - usize::from(expected["source_id"] == RECOVERS_A_RESULT)),
        ("tool_errors", texts(&[Role::ToolError]).len()),
        ("compactions", texts(&[Role::Compaction]).len()),
        ("leaves", tree.branch_count),
    ];
    let has = |texts: &[String], key: &str| {
        expected[key].as_str().is_none_or(|phrase| texts.iter().any(|text| text.contains(phrase)))
    };
    let is_abandoned = |prompt: &Value| {
        tree.nodes.iter().any(|node| !node.active && node.preview.starts_with(prompt.as_str().unwrap()))
    };
    println!("{} {:?} {counts:?}", session.id, session.title);
    counts.iter().all(|(key, count)| expected[key] == *count)
        && has(&texts(&[Role::User]), "prompt_phrase")
        && has(&results, "tool_output_phrase")
        && expected["title"].as_str().is_none_or(|title| title == session.title)
        && expected["abandoned_prompts"].as_array().into_iter().flatten().all(is_abandoned)
        && expected["cwd"] == session.workspace.path().to_str().unwrap()
        && expected["subagent_of"].is_string() == session.parent.is_some()
}

#[test]
#[ignore = "needs the samples"]
fn every_sample_imports_continues_and_survives_a_round_trip() {
    let Ok(samples) = std::env::var("RAW_SAMPLES") else { return println!("RAW_SAMPLES is not set") };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(format!("{samples}/expected.json")).unwrap()).unwrap();
    let (sandbox, model, other) = (Sandbox::new(), Model::start(), Sandbox::new());
    // OpenCode's sessions are there twice: in its database, and as it exported them.
    let found: u64 = sandbox.import(&[&samples]).iter().sum();
    assert_eq!([sandbox.import(&[&samples]), sandbox.import(&[&samples, "--force"])], [[0, 0, found]; 2]);

    let store = sandbox.store();
    let listed: Vec<Session> = sandbox
        .listed()
        .iter()
        .map(|session| store.session(session["id"].as_str().unwrap().parse().unwrap()).unwrap())
        .collect();
    let all: Vec<Session> =
        listed.iter().flat_map(|session| store.children(session.id).unwrap()).chain(listed.clone()).collect();
    let mut unmatched = all.clone();
    for expected in expected["sessions"].as_array().unwrap() {
        let id = expected["source_id"].as_str().unwrap().parse().ok();
        let could_be = |session: &Session| {
            id.is_none_or(|id| session.id == id) && expected["tool"] == session.source.as_deref().unwrap()
        };
        let found =
            unmatched.iter().position(|session| could_be(session) && is_described(&store, session, expected));
        unmatched.remove(found.unwrap_or_else(|| panic!("nothing matches {expected}")));
    }
    for source in ["claude-code", "codex", "opencode", "pi", "rho"] {
        let sessions = listed.iter().filter(|session| session.source.as_deref() == Some(source));
        let items: Vec<_> =
            sessions.flat_map(|session| store.items(session.id, None).unwrap().map(Result::unwrap)).collect();
        let some = |has: fn(&raw_sessions::Item) -> bool| items.iter().any(has);
        assert!(items.iter().all(|item| item.provenance.agent.as_deref() == Some(source)));
        assert!(
            some(|item| item.provenance.model.is_some()) && some(|item| item.source_id.is_some()),
            "{source}"
        );
        assert_eq!(some(|item| item.provenance.provider.is_some()), source != "claude-code");
        assert_eq!(some(|item| item.provenance.branch.is_some()), source.starts_with('c'));
    }
    assert!(unmatched.iter().all(|session| session.parent.is_some()));

    for id in listed.iter().map(|session| session.id.to_string()) {
        let export =
            |from: &Sandbox| from.raw(&["sessions", "export", &id, "--tree", "--output", "-"]).ok().out;
        other.import(&[other.write("session.json", export(&sandbox)).to_str().unwrap()]);
        assert!(export(&other) == export(&sandbox), "{id}");
    }
    for session in &all {
        sandbox.raw(&["sessions", "move", session.workspace.path().to_str().unwrap(), "."]);
        for name in ["openai/m", "anthropic/m"] {
            sandbox
                .raw(&["-R", &session.id.to_string(), "--model", name, "--base-url", &model.url, "go on"])
                .ok();
        }
    }
}

#[test]
#[ignore = "needs the samples and release 0.1"]
fn what_release_0_1_imported_gains_what_it_missed_and_nothing_twice() {
    let Ok(samples) = std::env::var("RAW_SAMPLES") else { return println!("RAW_SAMPLES is not set") };
    let (upgraded, clean) = (Sandbox::new(), Sandbox::new());
    upgraded.as_release("0.1", || upgraded.import(&[&samples]));
    upgraded.set("sessions.catch_up", false);
    let before = upgraded.everything();
    [&upgraded, &clean].iter().for_each(|sandbox| _ = sandbox.import(&[&samples]));
    assert!(before != clean.everything());
    assert_eq!((upgraded.everything(), upgraded.tokens()), (clean.everything(), clean.tokens()));
}

/// The prompts, answers and calls that a model would be sent.
fn dialogue(store: &Store, session: &Session) -> Vec<(Role, String)> {
    let context = store.context(session.id, None).unwrap();
    let said = context.iter().filter_map(|message| {
        let text = store.text(&message.content).unwrap();
        match message.role {
            Role::User => Some((Role::User, text.trim().to_owned())),
            Role::Assistant | Role::AssistantAborted => Some((Role::Assistant, text.trim().to_owned())),
            Role::ToolCall => {
                // Arguments that are not an object go as the `input` of one.
                let arguments = serde_json::from_str(&text).ok().filter(Value::is_object);
                let arguments = arguments.unwrap_or_else(|| serde_json::json!({ "input": text }));
                Some((Role::ToolCall, format!("{} {arguments}", message.tool().unwrap())))
            }
            _ => None,
        }
    });
    said.filter(|(_, text)| !text.is_empty()).collect()
}

#[test]
#[ignore = "needs the samples and OpenCode"]
fn every_sample_is_handed_to_every_agent_and_read_back_the_same() {
    let Ok(samples) = std::env::var("RAW_SAMPLES") else { return println!("RAW_SAMPLES is not set") };
    let opencode = std::path::PathBuf::from(std::env::var_os("OPENCODE_BINARY").unwrap());
    let path = format!("{}:{}", opencode.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let (sandbox, empty) = (Sandbox::new(), Sandbox::new());
    sandbox.set("sessions.catch_up", false);
    sandbox.import(&[&samples]);
    let store = sandbox.store();
    let listed = sandbox.listed().into_iter().map(|session| session["id"].as_str().unwrap().parse().unwrap());
    let family = |id| store.children(id).unwrap().into_iter().chain(store.session(id));
    let sessions: Vec<Session> = listed.flat_map(family).collect();

    let mut expected = Vec::new();
    for session in &sessions {
        sandbox.raw(&["sessions", "move", session.workspace.path().to_str().unwrap(), "."]);
        for agent in ["claude-code", "codex", "gemini", "opencode", "pi"] {
            let id = session.id.to_string();
            let mut command = sandbox.command(&["sessions", "handoff", &id, "--to", agent, "--json"]);
            command
                .env("PATH", &path)
                .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
                .env("npm_config_offline", "1");
            let handed = Ran::from(command.spawn().unwrap()).ok().json();
            expected.push((agent, handed["id"].as_str().unwrap().to_owned(), session));
        }
    }

    // A store without the originals takes each copy whole.
    let places = [".claude", ".codex", ".gemini", ".local/share/opencode/opencode.db", ".pi"]
        .map(|place| sandbox.home.join(place));
    empty.import(&places.each_ref().map(|place| place.to_str().unwrap()));
    assert_eq!((empty.listed().len(), empty.tokens()), (expected.len(), (0, 0)));
    let other = empty.store();
    for (agent, name, original) in expected {
        let id = empty.json(&["show", &name])["session"]["id"].as_str().unwrap().parse().unwrap();
        let copy = other.session(id).unwrap();
        assert_eq!(dialogue(&other, &copy), dialogue(&store, original), "{} in {agent}", original.id);
    }
    // One with them takes nothing.
    let before = (sandbox.everything(), sandbox.tokens());
    assert_eq!(sandbox.import(&[])[..2], [0, 0]);
    assert!((sandbox.everything(), sandbox.tokens()) == before);
}
