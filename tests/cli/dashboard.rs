//! The dashboard's server. The page itself is tested in a browser, under `tests/clients`.

use std::io::Read;

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_foreign_host_or_origin_or_no_token_is_refused() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let (host, good) = (format!("host: {}", server.host), server.credentials());
    let (_, page) = server.send(&format!("GET /?token={}", server.token), &host, "");
    let cookie = page.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert!(cookie.contains("HttpOnly; SameSite=Strict") && page.contains("default-src 'none'"));
    let script = page.split('"').find(|word| word.ends_with("/app.js")).unwrap();
    assert!(
        page.contains("no-store") && server.send(&format!("GET {script}"), &good, "").1.contains("immutable")
    );
    for (headers, status) in [
        (format!("{host}\r\ncookie: a=b; {cookie}\r\norigin: http://{}", server.host), 200),
        (host.clone(), 401),
        (format!("{host}\r\nauthorization: Bearer wrong"), 401),
        (good.replace("127.0.0.1", "rebound.example"), 403),
        (format!("{good}\r\norigin: http://127.0.0.1:1"), 403),
        (format!("{good}\r\norigin: null"), 403),
    ] {
        for request in ["GET /", &format!("GET {script}"), "GET /api/sessions"] {
            assert_eq!(server.send(request, &headers, "").0, status, "{request} {headers}");
        }
    }
    assert_eq!(server.send("GET /api/sessions", &format!("{good}\r\nsec-fetch-site: same-site"), "").0, 403);
    sandbox
        .raw(&["dashboard", "--no-open", "--port", server.host.split_once(':').unwrap().1])
        .fails(1, &["--port"]);
}

#[test]
fn a_bad_request_gets_a_4xx_with_its_cause() {
    let sandbox = Sandbox::new();
    let (id, server) = (sandbox.save([Message::user("x")]), Server::start(&sandbox));
    let _writer = sandbox.store().resume(id).unwrap();
    let submit = json!({ "submit_id": "1", "text": "go" }).to_string();
    for (request, body, status, cause) in [
        ("GET /api/sessions?before=garbage".into(), "", 400, "not a valid cursor"),
        ("GET /api/sessions/nonsense".into(), "", 400, "not a valid session id"),
        (format!("GET /api/sessions/{ID}"), "", 404, "no session"),
        ("GET /api/search?q=".into(), "", 400, "empty"),
        (format!("PATCH /api/sessions/{id}"), "{", 400, "JSON"),
        (format!("PATCH /api/sessions/{id}"), &" ".repeat((2 << 20) + 1), 413, "limit"),
        (format!("DELETE /api/sessions/{id}"), "", 409, "open for writing"),
        (format!("POST /api/sessions/{id}/turns"), &submit, 409, "open for writing"),
        ("POST /api/sessions".into(), &submit, 400, "no model"),
    ] {
        let (got, response) = server.ask(&request, body);
        assert!(got == status && response.contains(cause), "{request}: {response}");
    }
}

#[test]
fn a_repeated_submit_runs_one_turn() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let server = Server::start(&sandbox);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(server.ask("POST /api/sessions", json!({ "submit_id": "1", "text": "go" })).0, 200)
            });
        }
    });
    eventually(|| (sandbox.listed()[0]["busy"] == false).then_some(()));
    assert_eq!((sandbox.listed().len(), model.requests().len()), (1, 1));
}

#[test]
fn a_stalled_download_holds_no_read() {
    let sandbox = Sandbox::new();
    let id = sandbox.save((0..600).map(|n| Message::user(format!("{n} ").repeat(7000))));
    let server = Server::start(&sandbox);
    let mut download =
        server.connect(&format!("GET /api/sessions/{id}/export?format=json"), &server.credentials(), "");
    download.read_exact(&mut [0; 1000]).unwrap();
    sandbox.save([Message::user("more")]);
    assert_eq!(sandbox.json(&["vacuum"])["complete"], true);
}

/// A sandbox with the agents `code` and `careful`, whose system prompts are their names.
fn with_two_agents() -> (Sandbox, Model) {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    for name in ["code", "careful"] {
        sandbox.set(&format!("agents.{name}"), json!({ "model": "m", "system_prompt": name }));
    }
    (sandbox, model)
}

fn last_system_prompt(model: &Model) -> Value {
    model.last()["messages"][0]["content"].take()
}

fn latest_id(sandbox: &Sandbox) -> String {
    sandbox.listed()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn flags_hold_only_for_sessions_that_remember_no_choice() {
    let (sandbox, model) = with_two_agents();
    sandbox.raw(&["--agent", "careful", "one"]).ok();
    let careful = latest_id(&sandbox);
    let without_choice = sandbox.save([Message::user("x")]);
    let server = Server::with_flags(&sandbox, &["--agent", "code"]);
    for (path, agent) in [
        (format!("/api/sessions/{careful}/turns"), "careful"),
        (format!("/api/sessions/{without_choice}/turns"), "code"),
        ("/api/sessions".to_owned(), "code"),
    ] {
        server.run_turn(&path, &format!("sent to {path}"));
        assert_eq!(last_system_prompt(&model), agent, "{path}");
    }
}

#[test]
fn the_config_flag_replaces_a_sessions_config_only_once_that_is_gone() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let [own, other] = ["own", "other"].map(|name| {
        let config = json!({
            "models": { "m": { "method": OPENAI, "base_url": model.url, "model_id": "local" } },
            "agents": { "careful": { "model": "m", "system_prompt": name } },
        });
        sandbox.write(&format!("{name}.json"), config.to_string())
    });
    sandbox.raw(&["--config", own.to_str().unwrap(), "one"]).ok();
    let turns = format!("/api/sessions/{}/turns", latest_id(&sandbox));
    let server = Server::with_flags(&sandbox, &["--config", other.to_str().unwrap()]);
    server.run_turn(&turns, "two");
    assert_eq!(last_system_prompt(&model), "own");
    std::fs::remove_file(own).unwrap();
    server.run_turn(&turns, "three");
    assert_eq!(last_system_prompt(&model), "other");
}

#[test]
fn the_address_flag_holds_for_the_model_last_used() {
    let sandbox = Sandbox::new();
    let [previous, named] = [Model::start(), Model::start()];
    sandbox.raw(&["--model", "openai/local", "--base-url", &previous.url, "one"]).ok();
    Server::with_flags(&sandbox, &["--base-url", &named.url]).run_turn("/api/sessions", "two");
    assert_eq!([previous.requests().len(), named.requests().len()], [1, 1]);
}

#[test]
fn a_switch_on_the_page_holds_in_the_terminal_with_no_turn_between() {
    let (sandbox, model) = with_two_agents();
    sandbox.raw(&["one"]).ok();
    let request = format!("POST /api/sessions/{}/choice", latest_id(&sandbox));
    Server::start(&sandbox).json(&request, json!({ "agent": "careful" }));
    sandbox.raw(&["-c", "two"]).ok();
    assert_eq!(last_system_prompt(&model), "careful");
}

#[test]
fn a_switch_in_the_terminal_holds_on_the_page_with_no_turn_between() {
    let (sandbox, model) = with_two_agents();
    sandbox.raw(&["one"]).ok();
    sandbox.piped(&["-c"], "/agent careful\n").ok();
    Server::start(&sandbox).run_turn(&format!("/api/sessions/{}/turns", latest_id(&sandbox)), "two");
    assert_eq!(last_system_prompt(&model), "careful");
}

#[test]
fn a_switch_in_the_terminal_holds_in_the_new_session_that_follows_it() {
    let (sandbox, model) = with_two_agents();
    sandbox.piped(&["--agent", "code"], "one\n/agent careful\n/new\ntwo\n").ok();
    assert_eq!(last_system_prompt(&model), "careful");
}

#[test]
fn a_refused_switch_changes_nothing() {
    let (sandbox, _model) = with_two_agents();
    sandbox.raw(&["--agent", "careful", "one"]).ok();
    let id = latest_id(&sandbox);
    let server = Server::start(&sandbox);
    let choice = format!("/api/sessions/{id}/choice");
    let refuses = |switch: Value, status, cause| {
        let (got, response) = server.ask(&format!("POST {choice}"), switch);
        assert!(got == status && response.contains(cause), "{response}");
        assert_eq!(server.json(&format!("GET {choice}"), Value::Null)["agent"], "careful");
    };
    refuses(json!({ "agent": "code", "model": "none" }), 400, "no model named");
    refuses(json!({ "config": "other.json" }), 422, "unknown field");

    let writer = sandbox.store().resume(id.parse().unwrap()).unwrap();
    refuses(json!({ "agent": "code" }), 409, "open for writing");
    drop(writer);

    let turns = format!("POST /api/sessions/{id}/turns");
    let with_choice = json!({ "submit_id": "1", "text": "go", "picked": { "agent": "code" } });
    assert_eq!(server.ask(&turns, with_choice).0, 400);
    server.json(&turns, json!({ "submit_id": "2", "text": "SLOW" }));
    refuses(json!({ "agent": "code" }), 409, "a turn is running");
}

#[test]
#[cfg(target_os = "linux")]
fn the_token_on_the_browsers_command_line_works_only_once() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let opener = sandbox.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" >\"$HOME/opened\"\n");
    std::fs::set_permissions(&opener, std::fs::Permissions::from_mode(0o755)).unwrap();
    let process =
        sandbox.command(&["dashboard", "--port", "0"]).env("PATH", opener.parent().unwrap()).spawn().unwrap();
    let url = eventually(|| {
        std::fs::read_to_string(sandbox.home.join("opened")).ok().filter(|url| url.ends_with('\n'))
    });
    let (host, token) = url.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
    let server = Server { process, host: host.into(), token: token.into() };

    let open = || server.send(&format!("GET /?token={token}"), &format!("host: {host}"), "");
    let (status, response) = open();
    assert!(status == 200 && response.contains("set-cookie") && !response.contains(token), "{response}");
    assert_eq!(open().0, 401);
}
