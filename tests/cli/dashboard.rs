//! The dashboard's server. The page itself is tested in a browser, under `tests/clients`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use raw_sessions::Message;
use serde_json::{Value, json};

use crate::support::*;

struct Server {
    process: Child,
    host: String,
    token: String,
}

impl Server {
    fn start(sandbox: &Sandbox) -> Self {
        let (mut process, mut url) =
            (sandbox.spawn(&["dashboard", "--port", "0", "--no-open"]), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let (host, token) = url.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { process, host: host.into(), token: token.into() }
    }

    fn connect(&self, request: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let _ = write!(
            stream,
            "{request} HTTP/1.0\r\n{headers}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream
    }

    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut response = Vec::new();
        let _ = self.connect(request, headers, body).read_to_end(&mut response);
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn credentials(&self) -> String {
        format!("host: {}\r\nauthorization: Bearer {}", self.host, self.token)
    }

    fn ask(&self, request: &str, body: impl ToString) -> (u16, String) {
        self.send(request, &self.credentials(), &body.to_string())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn a_foreign_host_or_origin_or_no_token_is_refused() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox);
    let (host, good) = (format!("host: {}", server.host), server.credentials());
    let (_, page) = server.send(&format!("GET /?token={}", server.token), &host, "");
    let cookie = page.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert!(cookie.contains("HttpOnly; SameSite=Strict") && page.contains("default-src 'none'"));
    for (headers, status) in [
        (format!("{host}\r\ncookie: a=b; {cookie}\r\norigin: http://{}", server.host), 200),
        (host.clone(), 401),
        (format!("{host}\r\nauthorization: Bearer wrong"), 401),
        (good.replace("127.0.0.1", "rebound.example"), 403),
        (format!("{good}\r\norigin: http://127.0.0.1:1"), 403),
        (format!("{good}\r\norigin: null"), 403),
    ] {
        for request in ["GET /", "GET /assets/app.js", "GET /api/sessions"] {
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

#[test]
#[ignore = "needs release 0.1"]
fn each_route_of_release_0_1_answers_with_all_that_it_did() {
    let answers = |sandbox: &Sandbox| {
        let (server, mut fields) = (Server::start(sandbox), BTreeSet::new());
        let mut ask = |name: &str, id: &str, body: Value| {
            let (status, response) = server.ask(&name.replace("ID", id), body);
            assert_eq!(status, 200, "{name}: {response}");
            let document =
                serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap_or_default();
            fields.extend(crate::interface::fields(name, &document));
            document
        };
        let started: Value =
            ask("POST /api/sessions", "", json!({ "submit_id": "1", "text": "otter", "workspace": "." }));
        let id = started["id"].as_str().unwrap();
        let is_done =
            || (!server.ask(&format!("GET /api/sessions/{id}"), "").1.contains(":true")).then_some(());
        eventually(is_done);
        ask("POST /api/sessions/ID/turns", id, json!({ "submit_id": "2", "text": "on" }));
        eventually(is_done);
        let anchor = sandbox.items(id)[0]["anchor"].as_str().unwrap().to_owned();
        assert!(
            server.ask(&format!("GET /api/sessions/{id}/content?anchor={anchor}"), "").1.ends_with("otter")
        );
        let pages = "/ /new /search /stats /sessions/ID /sessions/ID/tree /api/workspaces /api/search?q=otter&offset=0 \
            /api/stats /api/sessions?filter=otter /api/sessions/ID /api/sessions/ID/history?node=n1 /api/sessions/ID/tree \
            /api/sessions/ID/export?format=md";
        pages.split(' ').for_each(|page| drop(ask(&format!("GET {page}"), id, Value::Null)));
        ask("PATCH /api/sessions/ID", id, json!({ "title": "Named", "pinned": true, "active_leaf": "n1" }));
        ask("POST /api/sessions/ID/stop", id, json!({}));
        ask("DELETE /api/sessions/ID", id, Value::Null);
        fields
    };
    let [(old, _old_model), (new, _new_model)] = [OPENAI; 2].map(Sandbox::with_model);
    let (then, now) = (old.as_release_0_1(|| answers(&old)), answers(&new));
    assert!(then.len() > 80);
    assert_eq!(String::from_iter(then.difference(&now).cloned()), "");
}
