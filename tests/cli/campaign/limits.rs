//! Each limit, just under and just over, with the heap capped.

use std::fmt::Write;

use raw_sessions::{Error, Message};

use super::size;
use crate::support::*;

fn capped(sandbox: &Sandbox, megabytes: u32, command: &str) -> Ran {
    sandbox.script(&format!("set -o pipefail; ulimit -d {}; $RAW {command}", megabytes * 1000))
}

#[test]
fn an_item_holds_a_gibibyte_and_more_is_marked() {
    let sandbox = Sandbox::new();
    assert!(matches!(sandbox.store().spool().write(&vec![0; (1 << 30) + 1]), Err(Error::TooLarge { .. })));
    for bytes in size(vec![100 << 20], vec![1 << 30, (1 << 30) + 1]) {
        capped(&sandbox, 64, &format!("--shell 'head -c {bytes} /dev/zero' >/dev/null")).ok();
        let result = sandbox.json(&["show", "last"])["items"][1].take();
        assert_eq!(result["note"].as_str().is_some_and(|note| note.contains("1 GiB")), bytes > 1 << 30);
        let read = capped(&sandbox, 64, &format!("sessions cat last {} | wc -c", result["anchor"])).ok();
        assert_eq!(read.out.trim(), bytes.min(1 << 30).to_string());
    }
}

#[test]
fn a_session_holds_sixteen_million_items() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("first")]);
    let database = sandbox.database();
    database.execute("UPDATE sessions SET last_item = 15999998", []).unwrap();
    capped(&sandbox, 64, "-c --shell 'echo last'").ok();
    capped(&sandbox, 64, "-c --shell true").fails(2, &["16 million"]);
    assert_eq!(sandbox.history("last")[2], "tool_result: last\n");
}

#[test]
fn a_query_holds_4_kib() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("a ".repeat(3000))]);
    let words: String = (0..2000).map(|n| format!("{n} ")).collect();
    for query in ["a-".repeat(2048), words[..4096].into()] {
        capped(&sandbox, 64, &format!("sessions search '{query}'")).ok();
        capped(&sandbox, 64, &format!("sessions search 'a{query}'")).fails(2, &["4 KiB"]);
    }
}

#[test]
fn an_imported_line_holds_256_mib() {
    for bytes in size(vec![(256 << 20) + 1], vec![256 << 20, (256 << 20) + 1]) {
        let sandbox = Sandbox::new();
        let [first, long, last] = [(1, "first"), (2, "FILL"), (3, "last")]
            .map(|(n, text)| sandbox.claude(n, "user", text).to_string());
        sandbox.write_claude(format!(
            "{first}\n{}\n{last}\n",
            long.replace("FILL", &"x".repeat(bytes + 4 - long.len()))
        ));
        // The cap also counts what is only reserved, and the release files' allocator reserves a gibibyte at a time.
        let (report, is_over) =
            (capped(&sandbox, 2000, "sessions import --json").ok().json(), bytes > 256 << 20);
        assert_eq!(
            report["skipped"][0]["reason"].as_str().is_some_and(|reason| reason.contains("256 MiB")),
            is_over
        );
        assert_eq!(sandbox.json(&["show", ID])["items"].as_array().unwrap().len(), 3 - usize::from(is_over));
    }
}

#[test]
fn a_file_that_expands_far_past_its_recorded_size_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["--shell", "head -c 900000 /dev/urandom"]).ok();
    let path = std::fs::read_dir(sandbox.state().join("payloads")).unwrap().next().unwrap().unwrap().path();
    let mut file = std::fs::read(&path).unwrap();
    let bomb = zstd::encode_all(std::io::Read::take(std::io::repeat(0), 1 << 30), 1).unwrap();
    file[..bomb.len()].copy_from_slice(&bomb);
    std::fs::write(path, file).unwrap();
    let anchor = sandbox.json(&["show", "last"])["items"][1]["anchor"].take();
    assert!(
        capped(&sandbox, 64, &format!("sessions cat last {anchor}"))
            .fails(1, &["is damaged"])
            .bytes
            .is_empty()
    );
}

#[test]
fn json_nested_10000_deep_is_refused_wherever_it_comes_from() {
    let ((sandbox, model), deep) = (Sandbox::with_model(OPENAI), "[".repeat(10_000) + &"]".repeat(10_000));
    sandbox.write_claude(format!("{}{{\"message\":{deep}}}\n", lines(&[sandbox.claude(1, "user", "kept")])));
    assert_eq!(sandbox.json(&["import"])["skipped_records"], 1);
    sandbox.write("work/deep.json", format!("{{\"format\":\"raw-session\",\"session\":{{\"x\":{deep}}}}}"));
    sandbox.raw(&["sessions", "import", "deep.json"]).fails(1, &["recursion"]);
    sandbox.raw(&[&format!("CALL bash {{\"command\":{deep}}}")]).ok();
    model.queue(Canned::status(
        200,
        "x-should-retry: false\r\n",
        format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"a\"}}}}]}}\n\ndata: {deep}\n\n"),
    ));
    sandbox.raw(&["go"]).fails(1, &["recursion"]);
    let mut agent = Rpc::start(&sandbox, "acp");
    agent.send_bytes(deep.as_bytes());
    assert!(agent.reply()["error"].is_object());
    sandbox.write(".config/raw/config.json", format!("{{\"sessions\":{{\"retention_days\":{deep}}}}}"));
    sandbox.raw(&["sessions"]).fails(2, &["recursion"]);
}

#[test]
fn a_chain_of_200000_nodes_is_walked_without_recursion() {
    let ((sandbox, _model), nodes) = (Sandbox::with_model(OPENAI), size(5000, 200_000));
    let mut transcript = String::new();
    (1..=nodes).for_each(|n| writeln!(transcript, "{}", sandbox.claude(n, "user", n.to_string())).unwrap());
    sandbox.write_claude(transcript);
    for command in [
        "import",
        "tree last",
        "export last --tree --output -",
        "fork last",
        "checkout last n2",
        "verify",
        "delete --yes last",
    ] {
        capped(&sandbox, 200, &format!("sessions {command} >/dev/null")).ok();
    }
    assert_eq!(sandbox.raw(&["-c", "go on"]).ok().out, format!("reply {}\n", nodes + 1));
}

#[test]
fn an_export_is_streamed_from_its_zip() {
    use std::io::Write;

    let (sandbox, mut random, chats) = (Sandbox::new(), fastrand::Rng::with_seed(1), size(120, 40_000));
    let path = sandbox.home.join("export.zip");
    let mut zip = zip::ZipWriter::new(std::io::BufWriter::new(std::fs::File::create(&path).unwrap()));
    let options = zip::write::SimpleFileOptions::default().large_file(true).compression_level(Some(1));
    zip.start_file("conversations.json", options).unwrap();
    // Most of a real export is what raw has no use for.
    let unused = "x".repeat(size(1 << 20, 50_000));
    for chat in 0..chats {
        let words = String::from_iter((0..200).map(|_| format!("w{} ", random.u16(..))));
        let message = format!(r#"{{"uuid":"m","sender":"human","text":"{words}","unused":"{unused}"}}"#);
        write!(
            zip,
            r#"{}{{"uuid":"{chat}","chat_messages":[{message}]}}"#,
            if chat == 0 { '[' } else { ',' }
        )
        .unwrap();
    }
    zip.write_all(b"]").and_then(|()| zip.finish()?.flush()).unwrap();
    let report = capped(&sandbox, size(100, 200), "sessions import --json ~/export.zip").ok().json();
    assert!(
        report["imported"] == chats && report["bytes_read"].as_u64() > Some(size(120_000_000, 2_000_000_000))
    );
}
