//! A kill at a random moment of each kind of work.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use raw_sessions::Message;
use serde_json::json;

use crate::support::*;

const KINDS: [&str; 13] = [
    "first open",
    "turn",
    "payload",
    "compaction",
    "import",
    "rewrite",
    "restore",
    "delete",
    "sweep",
    "redact",
    "fork",
    "vacuum",
    "grow",
];
const SECRET: &str = "a-secret-to-remove";

fn transcript(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.home.join(format!(".claude/projects/p/{ID}.jsonl"))
}

/// Finishes any work on the imported session, and checks that its originals are the `states` of its file.
fn assert_originals(sandbox: &Sandbox, kind: &str, states: &mut Vec<String>) {
    match kind {
        "import" | "rewrite" | "grow" => {
            sandbox.import(&[]);
            states.pop_if(|_| kind == "grow");
            states.push(std::fs::read_to_string(transcript(sandbox)).unwrap());
        }
        "restore" => {
            sandbox.restore(ID);
            assert!(std::fs::read_to_string(transcript(sandbox)).ok().as_ref() == states.last());
        }
        "redact" => drop(sandbox.piped(&["sessions", "redact"], SECRET).ok()),
        _ if states.is_empty() => return,
        _ => {}
    }
    let is_redacted = ["redact", "fork", "vacuum", "grow"].contains(&kind);
    let expected =
        states.iter().map(|text| text.replace(SECRET, if is_redacted { "[redacted]" } else { SECRET }));
    let kept = kept_in(&sandbox.store(), ID).into_iter().map(|(_, bytes)| bytes);
    assert!(kept.eq(expected.map(String::into_bytes)), "{kind}");
}

/// Prepares one piece of work on session `main`, whose commands leave `mark` behind once they run.
fn start(sandbox: &Sandbox, kind: &str, mark: &str) -> Child {
    let bulky = || {
        (0..300).map(|n| {
            Message::assistant(format!("{mark} {SECRET} {n} ").repeat(if n % 100 == 0 { 3000 } else { 20 }))
        })
    };
    let command = |output: &str| format!("echo >{mark} && {output}");
    let args = match kind {
        "first open" => vec!["--shell".into(), command("echo")],
        "turn" => vec!["-c".into(), format!(r#"CALL bash {{"command": "{}"}}"#, command("echo"))],
        "payload" => {
            let text = String::from_iter((0..20_000).map(|n| format!("{mark}-{n}\n")));
            vec!["-c".into(), "--shell".into(), command(&sandbox.command_printing("long", &text))]
        }
        "compaction" => vec!["-c".into(), "--compact".into()],
        "import" => {
            let text = |n| format!("{mark} {SECRET} {n} ").repeat(if n % 100 == 0 { 9000 } else { 20 });
            let records: Vec<_> =
                (1..400).map(|n| sandbox.claude(n, ["user", "assistant"][n as usize % 2], text(n))).collect();
            sandbox
                .write_claude(lines(&records).replace(&json!(sandbox.work).to_string(), r#""/elsewhere""#));
            vec!["sessions".into(), "import".into()]
        }
        "rewrite" | "grow" => {
            let text = std::fs::read_to_string(transcript(sandbox)).unwrap();
            let more = lines(&[sandbox.claude(400, "user", mark.repeat(9000))]);
            sandbox.write_claude(if kind == "grow" { text + &more } else { text.replace("u7\"", "v7\"") });
            vec!["sessions".into(), "import".into()]
        }
        "restore" => {
            std::fs::remove_file(transcript(sandbox)).unwrap();
            vec!["sessions".into(), "restore".into(), ID.into()]
        }
        "fork" => {
            vec!["sessions".into(), "fork".into(), sandbox.save_at(&sandbox.home, 0, bulky()).to_string()]
        }
        "delete" => vec![
            "sessions".into(),
            "delete".into(),
            "--yes".into(),
            sandbox.save_at(&sandbox.home, 0, bulky()).to_string(),
        ],
        _ => {
            sandbox.save_at(&sandbox.home, if kind == "sweep" { 9 } else { 0 }, bulky());
            vec!["sessions".into(), kind.replace("sweep", "prune")]
        }
    };
    let mut child = sandbox
        .command(&[])
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(if kind == "redact" { SECRET.as_bytes() } else { b"" });
    child
}

#[test]
fn nothing_acknowledged_is_lost_to_a_kill() {
    let (wanted, mut random) = (super::size(30, 1000), fastrand::Rng::with_seed(1));
    let (mut kills, mut usual) = (BTreeMap::<&str, u32>::new(), BTreeMap::<&str, Duration>::new());
    while kills.values().sum::<u32>() < wanted {
        let ((sandbox, _model), mut acknowledged) = (Sandbox::with_model(OPENAI), Vec::new());
        let mut states = Vec::new();
        for kind in KINDS {
            let mark = format!("mark{}", random.u64(..));
            let (mut child, began) = (start(&sandbox, kind, &mark), Instant::now());
            // The first of each kind runs to its end, to learn how long that takes.
            if let Some(usual) = usual.get(kind) {
                std::thread::sleep(usual.mul_f64(random.f64()));
                child.kill().unwrap();
            }
            match child.wait().unwrap().code().unwrap_or(-1) {
                status if was_killed(status) && usual.contains_key(kind) => {
                    *kills.entry(kind).or_default() += 1
                }
                status => assert_eq!((kind, status), (kind, 0)),
            }
            usual.entry(kind).or_insert(began.elapsed());

            // A tool runs only once its call is durable. A child that is not yet a shell still shares the claim.
            acknowledged.extend(sandbox.work.join(&mark).exists().then_some(mark.clone()));
            let store = sandbox.store();
            eventually(|| {
                store
                    .list(&Default::default())
                    .unwrap()
                    .sessions
                    .iter()
                    .all(|session| !session.busy)
                    .then_some(())
            });
            assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0], "{kind}");
            let has_session = !sandbox.json(&[])["sessions"].as_array().unwrap().is_empty();
            sandbox.raw(&[if has_session { "--continue" } else { "--json" }, &format!("after {mark}")]).ok();
            acknowledged.push(format!("after {mark}"));
            let history = sandbox.raw(&["sessions", "show", "last", "--limit", "1000"]).ok().out;
            assert!(acknowledged.iter().all(|said| history.contains(said)), "{kind}");
            assert_eq!(store.verify(|_, _| {}).unwrap().stray_files, [""; 0], "{kind}");

            assert_originals(&sandbox, kind, &mut states);
            if kind == "import" {
                assert_eq!(store.items(ID.parse().unwrap(), None).unwrap().count(), 399);
            }
        }
    }
    println!("kills: {kills:?}");
}
