//! The main job on a real, tiny model, served by `tests/tools/local-model`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::*;

struct Server {
    process: Child,
    url: String,
}

impl Server {
    fn start(context_tokens: u32) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/local-model"));
        command.arg(address.port().to_string()).env("RAW_LOCAL_MODEL_CTX", context_tokens.to_string());
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { process, url: format!("http://{address}/v1") };
        let is_healthy = || {
            let (mut stream, mut status) = (TcpStream::connect(address).ok()?, [0; 12]);
            stream
                .write_all(b"GET /health HTTP/1.0\r\n\r\n")
                .and_then(|()| stream.read_exact(&mut status))
                .ok()?;
            status.ends_with(b"200").then_some(())
        };
        // The first start installs the server and the model.
        while is_healthy().is_none() {
            assert!(
                server.process.try_wait().unwrap().is_none(),
                "run tests/tools/local-model to see why it stopped"
            );
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
#[ignore = "needs a model server and release 0.1"]
fn a_session_of_release_0_1_is_remembered_after_the_upgrade() {
    let (server, sandbox) = (Server::start(8192), Sandbox::new());
    sandbox.use_server(OPENAI, &server.url);
    sandbox.set("models.m.max_output_tokens", 40);
    sandbox.as_release("0.1", || sandbox.raw(&["The project is called Zephyr."]).ok());
    let answer = sandbox.raw(&["--continue", "What is the project called?"]).ok().out;
    assert!(answer.contains("Zephyr"), "{answer}");
    assert_eq!(sandbox.raw(&["--continue", "--shell", "echo upgraded"]).ok().out, "upgraded\n");
    let cursor = sandbox.json(&["show", "last", "--limit", "5"])["next_cursor"].take();
    let oldest = sandbox.raw(&["sessions", "show", "last", "--before", cursor.as_str().unwrap()]).ok().out;
    assert!(oldest.contains("  The project is called Zephyr.") && !oldest.contains("upgraded"), "{oldest}");
    assert_eq!(sandbox.json(&["stats"])["sessions"], 1);
}

#[test]
#[ignore = "needs a model server"]
fn a_continued_session_remembers_in_every_wire_format() {
    let server = Server::start(8192);
    for method in METHODS {
        let sandbox = Sandbox::new();
        sandbox.use_server(method, &server.url);
        sandbox.set("models.m.max_output_tokens", 40);
        sandbox.raw(&["The project is called Zephyr."]).ok();
        let answer = sandbox.raw(&["--continue", "What is the project called?"]).ok().out;
        assert!(answer.contains("Zephyr"), "{answer}");
        assert!(
            sandbox
                .raw(&["sessions", "show", "last"])
                .ok()
                .out
                .contains(answer.lines().next().unwrap().trim())
        );
        assert!(sandbox.raw(&["sessions", "stats"]).ok().out.contains("The project is called Zephyr."));
    }
}

#[test]
#[ignore = "needs a model server"]
fn a_conversation_outgrows_the_window_compacts_and_goes_on() {
    let (server, sandbox) = (Server::start(512), Sandbox::new());
    sandbox.use_server(OPENAI, &server.url);
    sandbox.set("models.m.max_output_tokens", 30);
    sandbox.set("agents.a.tools", json!([]));
    sandbox.raw(&["The project is called Zephyr."]).ok();
    for n in 0..7 {
        sandbox
            .raw(&[
                "-c",
                &format!("Note {n}: {}", "the build runs on every push and takes a while. ".repeat(8)),
            ])
            .ok();
    }
    let history = sandbox.history("last");
    assert!(
        history.iter().any(|item| item.starts_with("compaction"))
            && history.last().unwrap().starts_with("assistant")
    );

    let mut page = sandbox.json(&["show", "last", "--limit", "3"]);
    while let Some(cursor) = page["next_cursor"].as_str() {
        page = sandbox.json(&["show", "last", "--limit", "3", "--before", cursor]);
    }
    assert_eq!(page["items"][0]["text"], "The project is called Zephyr.");
}
