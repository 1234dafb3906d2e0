//! A tiny embedding model in the ONNX format, and a model hub on loopback that serves it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Map, json};

/// The files of a model to which the words of each topic mean the same, and all other words nothing.
pub(crate) fn embedding_model(topics: &[&str]) -> [(&'static str, Vec<u8>); 2] {
    let words = topics
        .iter()
        .enumerate()
        .flat_map(|(topic, words)| words.split(' ').map(move |word| (word, Some(topic))));
    let tokens = Vec::from_iter([("[UNK]", None)].into_iter().chain(words));
    let vocabulary =
        Map::from_iter(tokens.iter().enumerate().map(|(id, (token, _))| (token.to_string(), id.into())));
    let tokenizer = json!({
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]" },
    });

    let vector = |&(_, topic): &(&str, Option<usize>)| {
        (0..topics.len()).map(move |axis| f32::from(topic == Some(axis)))
    };
    let weights = Vec::from_iter(tokens.iter().flat_map(vector).flat_map(f32::to_le_bytes));
    // The numbers are those of the fields in onnx.proto. The graph looks each token up in a table of floats.
    let table = [
        number(1, tokens.len()),
        number(1, topics.len()),
        number(2, 1),
        bytes(8, "table"),
        bytes(9, weights),
    ];
    let node = [bytes(1, "table"), bytes(1, "input_ids"), bytes(2, "out"), bytes(4, "Gather")];
    let graph = [
        bytes(1, node.concat()),
        bytes(5, table.concat()),
        bytes(11, bytes(1, "input_ids")),
        bytes(12, bytes(1, "out")),
    ];
    let model = [number(1, 8), bytes(7, graph.concat()), bytes(8, number(2, 17))];
    [("tokenizer.json", tokenizer.to_string().into()), ("onnx/model.onnx", model.concat())]
}

fn varint(number: usize) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

fn number(field: usize, value: usize) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: usize, value: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(value.as_ref().len()), value.as_ref()].concat()
}

pub(crate) struct Hub {
    pub(crate) url: String,
    /// The path of each request so far.
    pub(crate) asked: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    /// Serves `files` as the model `name`, and as `cut/short` with the end of each missing.
    pub(crate) fn start(name: &'static str, files: [(&'static str, Vec<u8>); 2]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let asked = hub.asked.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let path = Vec::from_iter(head)[0].split(' ').nth(1).unwrap().to_owned();
                let file_of =
                    |name| files.iter().find(|(file, _)| path == format!("/{name}/resolve/main/{file}"));
                let (status, length, body) = match (file_of(name), file_of("cut/short")) {
                    (Some((_, body)), _) => (200, body.len(), &body[..]),
                    (_, Some((_, body))) => (200, body.len(), &body[..10]),
                    _ => (404, 0, &[][..]),
                };
                asked.lock().unwrap().push(path);
                let head =
                    format!("HTTP/1.1 {status} -\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n");
                let _ = stream.write_all(&[head.as_bytes(), body].concat());
            }
        });
        hub
    }
}
