//! A scripted model server that refuses invalid histories, and fails its test if it had to.
//!
//! The last line of the last prompt picks the reply: `CALL name {arguments}` calls a tool, `SLOW`
//! says a word and stalls, and anything else gets `reply N`, where N counts the user's texts.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::streams::{CONFORMS, End, Piece};
use super::strict;

pub(crate) const OPENAI: &str = "openai-chat-completions";
pub(crate) const ANTHROPIC: &str = "anthropic-messages";
pub(crate) const RESPONSES: &str = "openai-responses";
pub(crate) const METHODS: [&str; 3] = [OPENAI, ANTHROPIC, RESPONSES];

pub(crate) struct Model {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    requests: Vec<(String, Value)>,
    refusals: Vec<String>,
    canned: VecDeque<Canned>,
    window_bytes: Option<usize>,
}

/// A whole HTTP response, after its version.
pub(crate) struct Canned(pub(crate) String);

impl Canned {
    pub(crate) fn status(status: u16, headers: &str, body: impl std::fmt::Display) -> Self {
        Self(format!("{status} X\r\nconnection: close\r\n{headers}\r\n{body}"))
    }

    pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let body: String = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
        Self::status(200, "content-type: text/event-stream\r\n", body)
    }

    /// An OpenAI stream of these deltas, which ends early unless it has a reason to finish.
    pub(crate) fn deltas(deltas: impl IntoIterator<Item = Value>, finish: Option<&str>) -> Self {
        let chunks = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
        let Some(reason) = finish else { return Self::events(chunks) };
        let usage = json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 2 } });
        let finished =
            Self::events(chunks.chain([json!({ "choices": [{ "finish_reason": reason }] }), usage]));
        Self(finished.0 + "data: [DONE]\n\n")
    }

    /// An Anthropic stream of blocks, each a start and one delta.
    pub(crate) fn blocks(blocks: impl IntoIterator<Item = (Value, Value)>, finish: Option<&str>) -> Self {
        let usage =
            json!({ "input_tokens": 7, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 1 });
        let mut events = vec![
            json!({ "type": "message_start", "message": { "usage": usage } }),
            json!({ "type": "ping" }),
        ];
        for (index, (start, delta)) in blocks.into_iter().enumerate() {
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        if let Some(reason) = finish {
            events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 2 } }));
            events.push(json!({ "type": "message_stop" }));
        }
        Self::events(events)
    }
}

impl Model {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), state: Arc::default() };
        let state = model.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    /// Gives this answer to the next valid request, in place of the script's.
    pub(crate) fn queue(&self, response: Canned) {
        self.state.lock().unwrap().canned.push_back(response);
    }

    /// Makes longer requests overflow.
    pub(crate) fn set_window(&self, bytes: usize) {
        self.state.lock().unwrap().window_bytes = Some(bytes);
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.iter().map(|(_, body)| body.clone()).collect()
    }

    pub(crate) fn last(&self) -> Value {
        self.requests().pop().unwrap()
    }

    /// The conversation that the last request carried, in any format.
    pub(crate) fn last_history(&self) -> Value {
        let request = self.last();
        request.get("input").unwrap_or(&request["messages"]).clone()
    }

    /// The request line and headers of the last request.
    pub(crate) fn last_head(&self) -> String {
        self.state.lock().unwrap().requests.last().unwrap().0.clone()
    }

    /// The last tool result that an OpenAI-style request carried.
    pub(crate) fn last_result(&self) -> String {
        let request = self.last();
        let result =
            request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "tool");
        result.unwrap()["content"].as_str().unwrap().to_owned()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state.lock().unwrap().refusals, [""; 0]);
        }
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let (mut reader, mut head) = (BufReader::new(stream.try_clone().ok()?), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    // A client that was killed has sent only part of its request.
    head.ends_with("\r\n\r\n").then_some(())?;
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;

    let (response, stalls) = respond(&mut state.lock().unwrap(), head, &body);
    stream.write_all(format!("HTTP/1.1 {}", response.0).as_bytes()).ok()?;
    if stalls {
        reader.read_to_end(&mut body).ok()?;
    }
    Some(())
}

fn respond(state: &mut State, head: String, body: &[u8]) -> (Canned, bool) {
    let target = head.split(' ').nth(1).unwrap_or_default();
    let method = METHODS.into_iter().zip(["/chat/completions", "/messages", "/responses"]);
    let method = method.filter(|(_, path)| target.ends_with(path)).map(|(method, _)| method).next();
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    state.requests.push((head, request.clone()));
    let Some(method) = method else {
        return (state.canned.pop_front().unwrap_or(Canned::status(404, "", "")), false);
    };

    let refuse = |message: &str| (Canned::status(400, "", json!({ "error": { "message": message } })), false);
    let messages = match strict::check(&request, method) {
        Ok(messages) => messages,
        Err(rule) => {
            state.refusals.push(format!("{rule}: {:.4000}", request.to_string()));
            return refuse(&rule);
        }
    };
    if state.window_bytes.is_some_and(|window| body.len() > window) {
        return refuse("prompt is too long");
    }
    let (response, stalls) =
        state.canned.pop_front().map_or_else(|| script(method, &messages), |canned| (canned, false));
    log(method, &request, &response);
    (response, stalls)
}

fn script(method: &str, messages: &[Value]) -> (Canned, bool) {
    let texts = |message: &Value| -> Vec<String> {
        let blocks = if message["role"] == "user" { strict::blocks(message) } else { Vec::new() };
        blocks.iter().filter_map(|block| block["text"].as_str().map(String::from)).collect()
    };
    let prompt = messages.last().and_then(|last| texts(last).pop());
    let reply = format!("reply {}", messages.iter().flat_map(texts).count());
    let (piece, end) = match prompt.as_ref().and_then(|prompt| prompt.trim().lines().last()) {
        None => (Piece::Text("done"), End::Done),
        Some("SLOW") => (Piece::Text("word "), End::Never),
        Some(line) => match line.strip_prefix("CALL ").and_then(|call| call.split_once(' ')) {
            Some((name, arguments)) => (Piece::Call(name, arguments), End::Done),
            None => (Piece::Text(&reply), End::Done),
        },
    };
    (Canned::answer(method, &[piece], end), end == End::Never)
}

/// Keeps an exchange in the folder that `RAW_WIRE_LOG` names, for the vendors' SDKs to judge.
fn log(method: &str, request: &Value, response: &Canned) {
    let Some(folder) = std::env::var_os("RAW_WIRE_LOG") else { return };
    let stream =
        response.0.split_once("\r\n\r\n").map(|(_, body)| body).filter(|_| response.0.contains(CONFORMS));
    let file = tempfile::Builder::new().suffix(".json").disable_cleanup(true).tempfile_in(folder).unwrap();
    let exchange = json!({ "method": method, "request": request, "stream": stream });
    std::fs::write(file.path(), exchange.to_string()).unwrap();
}
