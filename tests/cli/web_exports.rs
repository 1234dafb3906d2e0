//! The exports of ChatGPT and Claude.ai, zipped as they are downloaded.

use serde_json::{Value, json};

use crate::support::*;

fn chat(name: &str, texts: &[&str]) -> Value {
    let message = |(at, text): (usize, &&str)| {
        let sender = ["human", "assistant"][at % 2];
        json!({ "uuid": format!("{name}{at}"), "sender": sender, "text": text, "created_at": format!("2026-01-01T00:00:0{at}Z") })
    };
    json!({ "uuid": name, "name": name, "chat_messages": Vec::from_iter(texts.iter().enumerate().map(message)) })
}

fn list<const N: usize>(chats: [Value; N]) -> Vec<u8> {
    serde_json::to_vec(&chats[..]).unwrap()
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_zip_is_read_in_place_and_each_later_export_adds_only_what_is_new() {
    let sandbox = Sandbox::new();
    let halved = String::from_utf8(list([chat("b", &["half HALF"])])).unwrap().replace("HALF", "\\ud83d");
    let first = zipped(&[
        ("../users.json", br#"[{"chat_messages": [], "email": "PRIVATE"}]"#),
        ("export/conversations-000.json", &list([chat("a", &["one"])])),
        ("export/conversations-001.json", halved.as_bytes()),
    ]);
    let second =
        zipped(&[("conversations.json", &list([chat("a", &["one", "two"]), chat("c", &["three"])]))]);
    let [first, second] =
        [("in/first.zip", first), ("in/second", second)].map(|(name, zip)| sandbox.write(name, zip));
    assert_eq!(sandbox.import(&[sandbox.home.join("in").to_str().unwrap()]), [2, 0, 0]);
    assert_eq!(sandbox.import(&[second.to_str().unwrap()]), [1, 1, 0]);
    assert_eq!(sandbox.import(&[first.to_str().unwrap(), "--force"]), [0, 0, 2]);
    assert_eq!(sandbox.history("a"), ["user: one", "assistant: two"]);
    assert_eq!(sandbox.history("b"), ["user: half \u{fffd}"]);
    assert_eq!(sandbox.script("find ~ -name '*.json' | wc -l").out.trim(), "0");
}

#[test]
fn a_broken_export_says_why_and_keeps_what_came_before() {
    let sandbox = Sandbox::new();
    let whole = list([chat("a", &["one"]), chat("b", &["two"])]);
    let zip = zipped(&[("conversations.json", &whole)]);
    let size = (whole.len() as u64).to_le_bytes();
    let mut bomb = zip.clone();
    let stated = bomb.windows(8).rposition(|bytes| bytes == size).unwrap();
    bomb[stated..stated + 8].copy_from_slice(&((16_u64 << 30) + 1).to_le_bytes());
    for (bytes, cause) in [
        (&bomb[..], "limit of 16 GiB"),
        (&zip[..zip.len() / 2], "download it again"),
        (&zipped(&[("inner.zip", &zip)]), "no conversations.json"),
        (&whole[..whole.len() - 9], "cannot be read to its end"),
    ] {
        assert_eq!(sandbox.listed().len(), 0);
        sandbox
            .raw(&["sessions", "import", sandbox.write("export", bytes).to_str().unwrap()])
            .fails(1, &[cause]);
    }
    assert_eq!(sandbox.history("a"), ["user: one"]);
}
