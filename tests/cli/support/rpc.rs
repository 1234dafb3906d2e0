use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Sandbox;

/// A JSON-RPC client of `raw acp` or `raw mcp`. Any output that is not JSON fails the test.
pub(crate) struct Rpc {
    pub(crate) child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    last_id: u64,
    /// The notifications that came before the last reply.
    pub(crate) updates: Vec<Value>,
}

impl Rpc {
    pub(crate) fn start(sandbox: &Sandbox, command: &str) -> Self {
        let mut child =
            sandbox.command(&Vec::from_iter(command.split(' '))).stdin(Stdio::piped()).spawn().unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            last_id: 0,
            updates: Vec::new(),
        }
    }

    pub(crate) fn send_bytes(&mut self, line: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_bytes(message.to_string().as_bytes());
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    pub(crate) fn next(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().expect("the server ended").unwrap()).unwrap()
    }

    /// The next message that is no notification.
    pub(crate) fn reply(&mut self) -> Value {
        self.updates.clear();
        loop {
            match self.next() {
                message if message.get("id").is_some() => return message,
                mut message => self.updates.push(message["params"]["update"].take()),
            }
        }
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.reply()
    }
}

/// Calls one tool of `raw mcp`, and returns its reply.
pub(crate) fn ask_over_mcp(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    let mut server = Rpc::start(sandbox, "mcp");
    let client = json!({ "name": "test", "version": "1" });
    server.call(
        "initialize",
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
    );
    server.send(json!({ "method": "notifications/initialized" }));
    let reply = server.call("tools/call", json!({ "name": tool, "arguments": arguments }));
    let text = reply["result"]["content"][0]["text"].as_str().unwrap();
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

impl Drop for Rpc {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.lines.by_ref().for_each(drop);
        self.child.wait().unwrap();
    }
}
