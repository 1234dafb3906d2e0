//! A session finds its folder and its repository from whatever its source knows.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const GIT: &str = "git -c user.name=Dev -c user.email=dev@example.com -c protocol.file.allow=always";

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script(&format!("git init -q && {GIT} commit -q --allow-empty -m Start")).ok();
    sandbox
}

fn hits_in(sandbox: &Sandbox, folder: &str, word: &str) -> Value {
    sandbox.raw_in(folder, &["sessions", "search", "--json", "--exact", word]).json()["total_sessions"]
        .clone()
}

fn gemini_chat(sandbox: &Sandbox, project: &str, id: &str, prompt: &str) {
    let hash = hex::encode(Sha256::digest(sandbox.home.join(project).to_str().unwrap()));
    let header = json!({ "sessionId": id, "projectHash": hash, "startTime": "2026-01-01T00:00:00Z" });
    let prompt = json!({ "id": "1", "timestamp": "2026-01-01T00:00:01Z", "type": "user", "content": prompt });
    sandbox.write(&format!(".gemini/tmp/{hash}/chats/session-1.jsonl"), lines(&[header, prompt]));
}

#[test]
fn a_chat_in_a_hashed_folder_is_found_from_that_folder_and_chats_that_share_an_id_stay_apart() {
    let sandbox = Sandbox::new();
    gemini_chat(&sandbox, "shop", "a2a-server", "otter");
    gemini_chat(&sandbox, "garden", "a2a-server", "heron");
    assert_eq!(sandbox.import(&[]), [2, 0, 0]);
    assert_eq!(["shop", "garden"].map(|folder| hits_in(&sandbox, folder, "otter")), [1, 0]);
    assert_eq!(hits_in(&sandbox, "garden", "heron"), 1);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_session_of_a_removed_worktree_is_found_by_its_repositorys_url() {
    let sandbox = repository();
    let url = "https://example.com/shop.git";
    sandbox
        .script(&format!(
            "git remote add origin {url}; git init -q ../other; git -C ../other remote add origin {url}x"
        ))
        .ok();
    let meta = json!({ "id": ID, "cwd": sandbox.home.join(".codex/worktrees/1/shop"), "git": { "repository_url": "git@example.com:shop" } });
    let prompt = json!({ "type": "message", "role": "user", "content": [{ "text": "otter" }] });
    let records = [
        json!({ "type": "session_meta", "payload": meta }),
        json!({ "type": "response_item", "payload": prompt }),
    ];
    sandbox.import(&[sandbox.write("thread.jsonl", lines(&records)).to_str().unwrap()]);
    assert_eq!(["other", "work"].map(|folder| hits_in(&sandbox, folder, "otter")), [0, 1]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_repository_has_the_sessions_of_its_submodules_and_a_bare_one_those_of_its_worktrees() {
    let sandbox = repository();
    let setup = "git clone -q --bare . ../bare; git -C ../bare worktree add -q ../tree";
    sandbox.script(&format!("{setup}; {GIT} submodule -q add ../bare inner")).ok();
    for (folder, word) in [("work/inner", "otter"), ("work", "heron"), ("tree", "newt")] {
        LiveTranscript::new(&sandbox, folder).turn(&sandbox, word, "yes");
    }
    sandbox.import(&[]);
    assert_eq!(["work", "work/inner", "tree"].map(|folder| hits_in(&sandbox, folder, "otter")), [1, 1, 0]);
    assert_eq!(hits_in(&sandbox, "work/inner", "heron"), 0);
    assert_eq!(hits_in(&sandbox, "bare", "newt"), 1);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_session_that_began_above_a_repository_belongs_to_it_if_it_changed_a_file_there() {
    let sandbox = repository();
    sandbox.script("git init -q ../work2; git init -q ../read").ok();
    let call = |tool: &str, file: &str| {
        let input = json!({ "file_path": sandbox.home.join(file), "content": "x" });
        json!([{ "type": "tool_use", "id": tool, "name": tool, "input": input }])
    };
    let mut records = [
        sandbox.claude(1, "user", "otter"),
        sandbox.claude(2, "assistant", call("Read", "read/a")),
        sandbox.claude(3, "assistant", call("Write", "work2/a")),
    ];
    records.iter_mut().for_each(|record| record["cwd"] = json!(sandbox.home));
    sandbox.import_claude(&records);
    assert_eq!(["work2", "work", "read"].map(|folder| hits_in(&sandbox, folder, "otter")), [1, 0, 0]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn sessions_follow_a_renamed_folder_that_left_a_link() {
    let sandbox = Sandbox::new();
    LiveTranscript::new(&sandbox, "shop").turn(&sandbox, "otter", "yes");
    sandbox.import(&[]);
    sandbox.script("mv ../shop ../store; ln -s store ../shop").ok();
    assert_eq!(["work", "store", "shop"].map(|folder| hits_in(&sandbox, folder, "otter")), [0, 1, 1]);
    assert_eq!(sandbox.column("SELECT workspace FROM usage"), [json!(sandbox.home.join("store"))]);
}

#[test]
fn a_handoff_to_claude_code_composes_the_accents_in_a_folders_name() {
    let sandbox = Sandbox::new();
    let session = LiveTranscript::new(&sandbox, "cafe\u{301}");
    session.turn(&sandbox, "otter", "yes");
    sandbox.import(&[]);
    let copy = LiveTranscript::handed(&sandbox, &session.id);
    assert!(copy.path.parent().unwrap().to_str().unwrap().ends_with("-caf-"), "{:?}", copy.path);
}

#[test]
#[cfg(target_os = "linux")]
fn the_places_of_sandboxed_programs_are_read() {
    let sandbox = Sandbox::new();
    sandbox.furnish();
    let moves = "mkdir -p .cache/.gemini .var/app/dev.zed.Zed/data; mv .gemini/tmp .cache/.gemini; mv .local/share/zed .var/app/*/data";
    sandbox.script(&format!("cd; {moves}")).ok();
    let sources = &sandbox.json(&["import"])["sources"];
    assert!(
        ["gemini", "zed"].iter().all(|source| sources[source]["imported"].as_u64() > Some(0)),
        "{sources}"
    );
}
