//! Search by meaning, with a tiny model that knows a few synonyms, and once with the real one.

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

const TOPICS: [&str; 2] = ["car automobile", "dog hound"];

/// Writes the model into the home folder, and returns where.
fn write_model(sandbox: &Sandbox, topics: &[&str]) -> String {
    for (name, content) in embedding_model(topics) {
        sandbox.write(&format!("model/{name}"), content);
    }
    sandbox.home.join("model").to_str().unwrap().to_owned()
}

fn save(sandbox: &Sandbox, prompt: &str) -> String {
    sandbox.save([Message::user(prompt), Message::assistant("too short to embed")]).to_string()
}

fn found(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let page = sandbox.json(&[&["search"], args].concat());
    page["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["session"].as_str().unwrap().to_owned())
        .collect()
}

fn vectors(sandbox: &Sandbox) -> Value {
    let status = sandbox.json(&["embed", "--status"]);
    json!([status["is_on"], status["vectors"], status["due"]])
}

#[test]
fn a_synonym_is_found_once_asked_for_and_new_prose_follows() {
    let sandbox = Sandbox::new();
    let car = save(&sandbox, "why does the car not start");
    save(&sandbox, "the dog barks all night long");
    assert!(found(&sandbox, &["automobile"]).is_empty());
    assert_eq!(vectors(&sandbox), json!([false, 0, 0]));

    sandbox.raw(&["sessions", "embed", &write_model(&sandbox, &TOPICS)]).ok();
    assert_eq!(vectors(&sandbox), json!([true, 2, 0]));
    assert_eq!(found(&sandbox, &["automobile"]), [&*car]);
    for args in
        [&["--exact", "automobile"][..], &["\"automobile\""], &["--role", "tool", "automobile"], &["walrus"]]
    {
        assert!(found(&sandbox, args).is_empty(), "{args:?}");
    }

    let named = save(&sandbox, "an automobile needs some fuel");
    assert_eq!(found(&sandbox, &["automobile"]), [named, car]);
    sandbox.import_claude(&[sandbox.claude(1, "user", "walk the hound this evening")]);
    assert_eq!(vectors(&sandbox), json!([true, 4, 0]));
    sandbox.raw(&["sessions", "verify", "--repair"]).ok();
    assert_eq!(found(&sandbox, &["dog"]).len(), 2);
}

#[test]
fn vectors_go_with_a_deletion_or_a_redaction_and_can_be_switched_off_and_removed() {
    let sandbox = Sandbox::new();
    let [car, dog] =
        ["the password is 'car keys 4711'", "the dog barks all night long"].map(|text| save(&sandbox, text));
    sandbox.raw(&["sessions", "embed", &write_model(&sandbox, &TOPICS)]).ok();
    assert_eq!(found(&sandbox, &["automobile"]), [car]);
    sandbox.piped(&["sessions", "redact"], "car keys 4711").ok();
    assert_eq!(vectors(&sandbox), json!([true, 1, 1]));
    assert!(found(&sandbox, &["automobile"]).is_empty());

    sandbox.raw(&["sessions", "embed", "--off"]).ok();
    let later = save(&sandbox, "another dog has come to stay");
    assert!(found(&sandbox, &["hound"]).is_empty());
    sandbox.raw(&["sessions", "delete", &dog]).ok();
    assert_eq!(vectors(&sandbox), json!([false, 1, 0]));
    sandbox.raw(&["sessions", "embed"]).ok();
    assert_eq!(found(&sandbox, &["hound"]), [later]);

    let status = sandbox.json(&["embed", "--remove"]);
    assert_eq!(status, json!({ "model": null, "is_on": false, "vectors": 0, "due": 0 }));
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn a_model_that_is_broken_changed_or_gone_leaves_search_by_words() {
    let sandbox = Sandbox::new();
    let car = save(&sandbox, "why does the car not start");
    let model = write_model(&sandbox, &TOPICS);
    sandbox.raw(&["sessions", "embed", &model]).ok();
    let warning = || {
        let ran = sandbox.raw(&["search", "car"]).ok();
        assert!(ran.out.contains(&car[..8]) && ran.err.contains("raw sessions embed"), "{}", ran.err);
        ran.err
    };

    sandbox.write("model/onnx/model.onnx", "not a model");
    sandbox.raw(&["sessions", "embed", &model]).fails(2, &["cannot be used", "ONNX"]);
    assert_eq!(vectors(&sandbox), json!([true, 1, 0]));
    write_model(&sandbox, &["dog hound", "car lorry"]);
    assert!(warning().contains("has changed"));
    sandbox.raw(&["sessions", "embed"]).ok();
    assert_eq!(found(&sandbox, &["lorry"]), [&*car]);

    std::fs::remove_dir_all(&model).unwrap();
    assert!(warning().contains("only words were searched for"));
    sandbox.raw(&["sessions", "embed", "../../a/b"]).fails(2, &["neither a folder nor the name"]);
}

#[test]
fn a_model_is_downloaded_only_when_asked_for_only_once_and_only_whole() {
    let sandbox = Sandbox::new();
    let hub = Hub::start("Xenova/all-MiniLM-L6-v2", embedding_model(&TOPICS));
    let raw = |args: &[&str]| Ran::from(sandbox.command(args).env("HF_ENDPOINT", &hub.url).spawn().unwrap());
    let requests = || std::mem::take(&mut *hub.asked.lock().unwrap()).len();
    let car = save(&sandbox, "why does the car not start");
    raw(&["search", "automobile"]).ok();
    raw(&["sessions", "embed", "--status"]).ok();
    assert_eq!(requests(), 0);

    raw(&["sessions", "embed"]).ok();
    assert_eq!((requests(), found(&sandbox, &["automobile"])), (3, vec![car]));
    raw(&["sessions", "embed"]).ok();
    std::fs::remove_dir_all(sandbox.home.join(".cache")).unwrap();
    raw(&["search", "automobile"]).ok();
    assert_eq!(requests(), 0);
    raw(&["sessions", "embed"]).ok();
    assert_eq!(requests(), 3);

    raw(&["sessions", "embed", "no/such"]).fails(1, &["does not exist"]);
    raw(&["sessions", "embed", "cut/short"]).fails(1, &["could not be downloaded"]);
    assert_eq!(sandbox.home.join(".cache/raw/models/cut/short").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs the default model in the folder RAW_EMBEDDING_MODEL"]
fn the_default_model_finds_a_session_by_other_words() {
    let sandbox = Sandbox::new();
    let prompts = [
        "signing in keeps bouncing me back",
        "the invoice total is wrong ✅ \u{fe0f}",
        "make the build faster",
    ];
    let [login, ..] = prompts.map(|prompt| save(&sandbox, prompt));
    sandbox.raw(&["sessions", "embed", &std::env::var("RAW_EMBEDDING_MODEL").unwrap()]).ok();
    assert_eq!(found(&sandbox, &["login redirect loop"]), [login]);
}
