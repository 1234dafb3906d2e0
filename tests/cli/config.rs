use raw_sessions::Message;
use serde_json::json;

use crate::support::*;

const GLOBAL: &str = ".config/raw/config.json";

#[test]
fn an_error_names_the_file_the_key_and_the_line() {
    let sandbox = Sandbox::new();
    for (text, place) in [
        (
            "{\n\"agents\": {\"a\": {\"model\": \"ollama/x\",\n\"max_steps\": \"many\"}}}",
            "line 3, at agents.a.max_steps",
        ),
        ("{\n\n\"agnets\": {}}", "line 3, at agnets"),
        ("{\"agents\": {\"a\": {\n\"model\": \"absent\"}}}", "line 2, at agents.a.model"),
        (
            "{\"agents\": {\"a\": {\"model\": \"ollama/x\", \"rules\": {\n\"bsah\": \"deny\"}}}}",
            "line 2, at agents.a.rules.bsah",
        ),
        ("{}\n}", "line 2"),
    ] {
        let path = sandbox.write(GLOBAL, text);
        sandbox.raw(&["task"]).fails(2, &[path.to_str().unwrap(), place]);
    }
}

#[test]
fn a_config_reads_the_same_with_a_bom_and_crlf() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let clean = std::fs::read_to_string(sandbox.home.join(GLOBAL)).unwrap();
    sandbox.write(GLOBAL, format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n\r\n")));
    assert_eq!(sandbox.raw(&["task"]).ok().out, "reply 1\n");
}

#[test]
fn the_starter_is_valid_and_never_replaces_a_config() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["config", "init"]).ok();
    let model = Model::start();
    sandbox.raw(&["--base-url", &model.url, "task"]).ok();
    sandbox.raw(&["config", "init"]).fails(1, &["exists already"]);
}

#[test]
fn a_session_remembers_names_and_not_contents() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let own = |prompt: &str| {
        let models = json!({ "m": { "method": OPENAI, "base_url": model.url, "model_id": "own" } });
        sandbox.write(
            "work/own.json",
            json!({ "models": models, "agents": { "b": { "model": "m", "system_prompt": prompt } } })
                .to_string(),
        )
    };
    let sent = |args: &[&str]| {
        sandbox.raw(args).ok();
        format!("{} {}", model.last()["model"], model.last()["messages"][0]["content"]).replace('"', "")
    };
    own("first");
    assert_eq!(sent(&["--config", "own.json", "task"]), "own first");
    let path = own("edited");
    assert_eq!(sent(&["-c", "--model", "openai/named", "--base-url", &model.url, "task"]), "named edited");
    assert_eq!(sent(&["-c", "task"]), "named edited");
    assert_eq!(sent(&["-c", "--agent", "b", "task"]), "own edited");

    std::fs::remove_file(path).unwrap();
    sandbox.raw(&["-c", "task"]).fails(2, &["own.json, which is gone", "--config"]);
    assert!(
        sent(&["-c", "--config", sandbox.home.join(GLOBAL).to_str().unwrap(), "task"]).starts_with("local")
    );
}

#[test]
fn an_unclear_retention_is_an_error_and_deletes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.save_at(&sandbox.work, 20, [Message::user("old")]);
    for value in ["0", "-1", "1.5", "null", "\"1y\"", "\"7\"", "7,"] {
        sandbox.write(GLOBAL, format!("{{\"sessions\": {{\"retention_days\": {value}}}}}"));
        sandbox.raw(&["sessions", "prune"]).fails(2, &["line 1"]);
    }
    sandbox.set("sessions.retention_days", 30);
    let other = sandbox.write("other.json", r#"{"sessions": {"retention_days": 1}}"#);
    sandbox
        .raw(&["--config", other.to_str().unwrap(), "--shell", "true"])
        .fails(2, &["only the global config"]);

    sandbox.write(GLOBAL, "{}");
    assert_eq!((sandbox.listed().len(), &sandbox.json(&["stats"])["retention_days"]), (1, &json!(30)));
}
