//! `raw sessions restore`, which puts kept transcripts back where their agents look.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

/// Imports a session of one turn, and deletes its transcript.
fn lost(sandbox: &Sandbox, agent: Agent) -> (std::path::PathBuf, Vec<u8>) {
    let path = sandbox.transcript(agent).turn("first", "out", "yes").save(&sandbox.home);
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 86_400);
    fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago).unwrap();
    sandbox.import(&[]);
    let bytes = fs::read(&path).unwrap();
    fs::remove_dir_all(path.parent().unwrap()).unwrap();
    (path, bytes)
}

#[test]
fn a_transcript_comes_back_exact_private_and_new_and_nothing_doubles() {
    for agent in AGENTS {
        let sandbox = Sandbox::new();
        let (path, bytes) = lost(&sandbox, agent);
        let before = (sandbox.everything(), sandbox.tokens());
        assert_eq!(sandbox.restore(ID), [&*path]);
        let metadata = path.metadata().unwrap();
        assert_eq!(fs::read(&path).unwrap(), bytes);
        assert_private(&path);
        assert!(metadata.modified().unwrap().elapsed().unwrap_or_default() < Duration::from_secs(86_400));
        assert_eq!(sandbox.import(&[])[..2], [0, 0]);
        assert_eq!(((sandbox.everything(), sandbox.tokens()), sandbox.kept().len()), (before, 1));
    }
}

#[test]
fn runs_and_saved_outputs_come_back_too_and_no_file_is_replaced() {
    let sandbox = Sandbox::new();
    let transcript = LiveTranscript::new(&sandbox, "work");
    let run = transcript.turn(&sandbox, "ask", "yes").run();
    run.turn(&sandbox, "delegated", "done");
    let output =
        sandbox.write(&format!(".claude/projects/p/{}/tool-results/big.zst", transcript.id), b"\xff out");
    sandbox.import(&[]);
    let files = [&transcript.path, &run.path, &output];
    let before = files.map(|path| fs::read(path).unwrap());
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    assert_eq!(sandbox.restore(&transcript.id).len(), 3);
    assert_eq!(files.map(|path| fs::read(path).unwrap()), before);

    fs::write(&output, "mine").unwrap();
    let again = sandbox.raw(&["sessions", "restore", &transcript.id]).ok();
    assert!(again.err.contains("there already") && fs::read(&output).unwrap() == b"mine", "{}", again.err);
}

#[test]
fn a_gone_source_is_marked_until_the_missing_ones_are_restored() {
    let sandbox = Sandbox::new();
    let (path, _) = lost(&sandbox, Agent::Claude);
    let marks = || {
        [&["sessions"][..], &["show", ID], &["doctor", "--offline"]].map(|command| {
            let ran = sandbox.raw(command);
            (ran.out + &ran.err).contains("gone")
        })
    };
    assert_eq!(marks(), [true; 3]);
    sandbox.raw(&["sessions", "restore", "--missing"]).fails(1, &["--yes"]);
    assert!(!path.exists());
    assert_eq!(sandbox.json(&["restore", "--missing", "--yes"])["restored"][0]["written"], json!([path]));
    assert_eq!(marks(), [false; 3]);
}

#[test]
fn a_handoff_back_to_its_agent_restores_it() {
    let sandbox = Sandbox::new();
    let (path, bytes) = lost(&sandbox, Agent::Claude);
    let handed = sandbox.json(&["handoff", ID, "--to", "claude-code"]);
    assert_eq!((&handed["id"], fs::read(path).unwrap()), (&json!(ID), bytes));
}

#[test]
fn it_follows_a_moved_folder_and_another_home() {
    for agent in AGENTS {
        let (sandbox, other) = (Sandbox::new(), Sandbox::new());
        let (path, bytes) = lost(&sandbox, agent);
        sandbox.merge_into(&other);
        let written = other.restore(ID).remove(0);
        assert!(written.starts_with(&other.home) && !path.exists(), "{written:?}");
        assert_eq!((fs::read(written).unwrap(), &other.import(&[])[..2]), (bytes, &[0, 0][..]));

        sandbox.json(&["move", ID, sandbox.folder("elsewhere").to_str().unwrap()]);
        let written = sandbox.restore(ID).remove(0);
        let is_by_folder = matches!(agent, Agent::Claude | Agent::Pi);
        assert_eq!(written.to_str().unwrap().contains("elsewhere"), is_by_folder, "{written:?}");
        sandbox.import(&[]);
        assert_eq!(
            (sandbox.ids().len(), &sandbox.listed()[0]["workspace"]),
            (1, &json!(sandbox.folder("elsewhere")))
        );
    }
}

#[test]
fn whatever_a_backup_says_nothing_is_written_outside_the_agents_place() {
    for agent in AGENTS {
        let sandbox = Sandbox::new();
        let (path, _) = lost(&sandbox, agent);
        let (backup, other) = (sandbox.backup(), Sandbox::new());
        let root = path.strip_prefix(&sandbox.home).unwrap().components().next().unwrap();
        let root = other.home.join(root);
        let place = other.home.join(path.parent().unwrap().strip_prefix(&sandbox.home).unwrap());
        let database = rusqlite::Connection::open(format!("{backup}/sessions.sqlite")).unwrap();
        let outside = other.folder("outside");
        for hostile in [
            outside.join("x.jsonl"),
            place.join("../../../../../../outside/x.jsonl"),
            root.join("settings.json"),
        ] {
            let sql = "UPDATE originals SET path = ?, name = '../../../outside/x.jsonl'";
            database.execute(sql, [hostile.to_str().unwrap().as_bytes()]).unwrap();
            other.import(&[&backup, "--force"]);
            let ran = other.raw(&["sessions", "restore", ID]);
            assert!(ran.status == 0 || ran.err.contains("has no place"), "{}", ran.err);
            assert!(fs::read_dir(&outside).unwrap().count() == 0 && !root.join("settings.json").exists());
            other.json(&["delete", ID, "--yes"]);
        }
    }
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn a_link_within_the_agents_place_is_not_followed() {
    let sandbox = Sandbox::new();
    let transcript = LiveTranscript::new(&sandbox, "work");
    transcript.turn(&sandbox, "ask", "yes").run().turn(&sandbox, "delegated", "done");
    sandbox.import(&[]);
    let (folder, outside) = (transcript.path.with_extension(""), sandbox.folder("outside"));
    fs::remove_dir_all(&folder).and_then(|()| std::os::unix::fs::symlink(&outside, &folder)).unwrap();
    sandbox.raw(&["sessions", "restore", &transcript.id]);
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn a_session_with_no_original_says_why() {
    let sandbox = Sandbox::new();
    sandbox
        .raw(&["sessions", "restore", &sandbox.echo(&[], "a")])
        .fails(1, &["raw itself wrote it", "handoff"]);
}

#[test]
fn a_file_that_has_less_than_was_kept_is_pointed_out() {
    let sandbox = Sandbox::new();
    let (path, _) = lost(&sandbox, Agent::Claude);
    assert!(!sandbox.raw(&["sessions", "restore", ID]).ok().err.contains("longer"));
    fs::write(path, "").unwrap();
    assert!(sandbox.raw(&["sessions", "restore", ID]).ok().err.contains("raw has a longer version"));
}

#[test]
fn a_fork_of_codex_comes_back_with_its_parent_or_not_at_all() {
    const PARENT: &str = "bbbbbbbb-0000-4000-8000-000000000001";
    for change in ["none", "delete", "redact"] {
        let sandbox = Sandbox::new();
        let mut parent = Transcript::new(Agent::Codex, PARENT, &sandbox.work);
        let end = parent.turn("open-sesame-please", "out", "yes").text.len();
        parent.turn("later", "out", "yes").save(&sandbox.home);
        let mut fork = sandbox.transcript(Agent::Codex);
        fork.text.clear();
        let base = json!({ "thread_id": PARENT, "end_byte_offset": end });
        fork.codex("session_meta", json!({ "id": ID, "cwd": sandbox.work, "history_base": base }));
        let path = fork.turn("forked", "out", "yes").save(&sandbox.home);
        sandbox.import(&[]);
        fs::remove_dir_all(sandbox.home.join(".codex")).unwrap();
        match change {
            "none" => assert_eq!(sandbox.restore(ID).len(), 2),
            "delete" => drop(sandbox.json(&["delete", PARENT, "--yes"])),
            _ => drop(sandbox.piped(&["sessions", "redact"], "open-sesame-please").ok()),
        }
        if change != "none" {
            sandbox.raw(&["sessions", "restore", ID]).fails(1, &["another session's transcript", "handoff"]);
            assert!(!path.exists());
        }
    }
}
