//! SIGKILL at a random moment of each kind of work.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use raw_sessions::Message;

use crate::support::*;

const KINDS: [&str; 10] =
    ["first open", "turn", "payload", "compaction", "import", "delete", "sweep", "redact", "fork", "vacuum"];
const SECRET: &str = "a-secret-to-remove";

/// Prepares one piece of work on session `main`, whose commands leave `mark` behind once they run.
fn start(sandbox: &Sandbox, kind: &str, mark: &str) -> Child {
    let bulky = || {
        (0..300).map(|n| {
            Message::assistant(format!("{mark} {SECRET} {n} ").repeat(if n % 100 == 0 { 3000 } else { 20 }))
        })
    };
    let command = |output: &str| format!("touch {mark}; {output}");
    let args = match kind {
        "first open" => vec!["--shell".into(), command("true")],
        "turn" => vec!["-c".into(), format!(r#"CALL bash {{"command": "{}"}}"#, command("true"))],
        "payload" => vec!["-c".into(), "--shell".into(), command(&format!("seq -f {mark}-%g 20000"))],
        "compaction" => vec!["-c".into(), "--compact".into()],
        "import" => {
            let text = |n| format!("{mark} {n} ").repeat(if n % 100 == 0 { 9000 } else { 20 });
            let records: Vec<_> =
                (1..400).map(|n| sandbox.claude(n, ["user", "assistant"][n as usize % 2], text(n))).collect();
            sandbox.write_claude(lines(&records).replace(sandbox.work.to_str().unwrap(), "/elsewhere"));
            vec!["sessions".into(), "import".into()]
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
        for kind in KINDS {
            let mark = format!("mark{}", random.u64(..));
            let (mut child, began) = (start(&sandbox, kind, &mark), Instant::now());
            // The first of each kind runs to its end, to learn how long that takes.
            if let Some(usual) = usual.get(kind) {
                std::thread::sleep(usual.mul_f64(random.f64()));
                child.kill().unwrap();
            }
            match child.wait().unwrap().code() {
                None => *kills.entry(kind).or_default() += 1,
                Some(status) => assert_eq!((kind, status), (kind, 0)),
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

            if kind == "import" {
                sandbox.import(&[]);
                assert_eq!(store.items(ID.parse().unwrap(), None).unwrap().count(), 399);
            }
        }
    }
    println!("kills: {kills:?}");
}
