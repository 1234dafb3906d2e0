use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use super::{Sandbox, eventually};

/// A running `raw dashboard`.
pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) host: String,
    pub(crate) token: String,
}

impl Server {
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        Self::with_flags(sandbox, &[])
    }

    pub(crate) fn with_flags(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut process = sandbox.spawn(&[&["dashboard", "--port", "0", "--no-open"], flags].concat());
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let (host, token) = url.trim().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { process, host: host.into(), token: token.into() }
    }

    pub(crate) fn connect(&self, request: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let _ = write!(
            stream,
            "{request} HTTP/1.0\r\n{headers}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream
    }

    pub(crate) fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut response = Vec::new();
        let _ = self.connect(request, headers, body).read_to_end(&mut response);
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    pub(crate) fn credentials(&self) -> String {
        format!("host: {}\r\nauthorization: Bearer {}", self.host, self.token)
    }

    pub(crate) fn ask(&self, request: &str, body: impl ToString) -> (u16, String) {
        self.send(request, &self.credentials(), &body.to_string())
    }

    pub(crate) fn json(&self, request: &str, body: Value) -> Value {
        let (status, response) = self.ask(request, body);
        assert_eq!(status, 200, "{response}");
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// Posts a prompt to `path`, waits for the end of its turn, and returns its session.
    pub(crate) fn run_turn(&self, path: &str, text: &str) -> String {
        let submitted = self.json(&format!("POST {path}"), json!({ "submit_id": text, "text": text }));
        let id = submitted["id"].as_str().unwrap();
        let run = || self.json(&format!("GET /api/sessions/{id}"), Value::Null)["turn"].take();
        eventually(|| (run()["running"] == false).then_some(()));
        id.to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
