//! The ways to name a scope, a session, an item and an agent, which are the same for every command.

use raw_sessions::{Message, Usage, Workspace};
use serde_json::{Value, json};

use crate::support::*;

/// A session with one request on the branch `main` in each of: a repository, its linked worktree, and another one.
fn three_places() -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, content) in [
        ("work/.git/HEAD", "ref: refs/heads/main\n"),
        ("work/.git/worktrees/w/HEAD", "ref: refs/heads/main\n"),
        ("work/.git/worktrees/w/commondir", "../..\n"),
        ("linked/.git", "gitdir: ../work/.git/worktrees/w\n"),
        ("other/.git/HEAD", "ref: refs/heads/main\n"),
    ] {
        sandbox.write(file, content);
    }
    for name in ["work", "linked", "other"] {
        let id = sandbox.raw_in(name, &["--json", "--shell", &format!("echo otter {name}")]).ok().json()["session"].take();
        let session = sandbox.store().resume(id.as_str().unwrap().parse().unwrap()).unwrap();
        session.record_usage("m", Usage::new(Some(1), Some(1), None)).unwrap();
    }
    sandbox
}

#[test]
fn every_command_takes_each_spelling_of_a_scope() {
    let sandbox = three_places();
    for (scope, count) in [
        ("--scope=directory", 1),
        ("--scope=worktree", 1),
        ("--repo", 2),
        ("--scope=repo", 2),
        ("--all", 3),
        ("--scope=all", 3),
    ] {
        for (command, list) in [
            ("list", "sessions"),
            ("search otter", "sessions"),
            ("grep -l otter", "sessions"),
            ("log", "entries"),
            ("commands", "commands"),
            ("usage --by session", "rows"),
            ("export --format md --force -o ../out/", "sessions"),
        ] {
            let answer = sandbox.json(&Vec::from_iter(command.split(' ').chain([scope])));
            assert_eq!(answer[list].as_array().unwrap().len(), count, "{command} {scope}");
        }
        sandbox.json(&["restore", "--missing", scope]);
        sandbox.json(&["secrets", scope]);
    }
    let entry = sandbox.raw(&["mcp", "install", "claude", "--all", "--json"]).ok().json();
    assert_eq!(entry["after"]["args"], json!(["mcp", "--scope", "all"]));
    sandbox.raw(&["sessions", "sync", "--scope", "worktree"]).fails(2, &["repo, all"]);
    sandbox.raw(&["search", "otter", "--repo", "--all"]).fails(2, &["--all"]);
}

#[test]
fn usage_is_by_repository_or_week_and_a_branch_is_this_repositorys() {
    let sandbox = three_places();
    std::fs::remove_dir_all(sandbox.home.join("linked")).unwrap();
    let requests = |options: &[&str]| {
        let rows = sandbox.json(&[&["usage"], options].concat())["rows"].take();
        Value::from_iter(rows.as_array().unwrap().iter().map(|row| json!([row["key"], row["requests"]])))
    };
    assert_eq!(
        requests(&["--by", "repository"]),
        json!([[sandbox.home.join("other"), 1], [sandbox.work, 2]])
    );
    assert_eq!(requests(&["--by", "model", "--branch", "main"]), json!([["m", 2]]));
    assert_eq!(requests(&["--by", "model", "--branch", "main", "--all"]), json!([["m", 3]]));

    sandbox.import_claude(&[sandbox.claude(1, "user", "hi"), sandbox.claude(2, "assistant", "hello")]);
    assert_eq!(requests(&["--by", "week", "--until", "2026-01"]), json!([["2025-12-29", 1]]));
}

#[test]
fn last_is_found_from_a_subfolder_but_not_in_another_project() {
    let sandbox = Sandbox::new();
    sandbox.write("work/.git/HEAD", "");
    sandbox.write("notes/cloned/.git/HEAD", "");
    let [in_git, plain, _] =
        ["work", "notes", ""].map(|name| sandbox.save_at(&sandbox.folder(name), 0, [Message::user("hi")]));
    let last_from = |folder| sandbox.raw_in(folder, &["show", "last", "--json"]);
    assert_eq!(last_from("work/src/db").ok().json()["session"]["id"], json!(in_git));
    assert_eq!(last_from("notes/2026").ok().json()["session"]["id"], json!(plain));
    last_from("notes/cloned").fails(1, &["no session"]);
    last_from("fresh").fails(1, &["no session"]);

    let ran = sandbox.raw_in("work/src", &["-c", "--shell", "exit 0"]).ok();
    assert!(ran.err.contains(&format!(" in {}", sandbox.work.display())), "{}", ran.err);
    assert_eq!(sandbox.store().session(in_git).unwrap().workspace, Workspace::at(&sandbox.work).unwrap());
}

#[test]
fn an_item_can_be_named_by_its_number() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("one"), Message::assistant("two")]);
    assert_eq!(sandbox.raw(&["sessions", "cat", "last", "2"]).ok().out, "two");
    assert_eq!(sandbox.json(&["read", "last", "2"])["text"], "two");
    assert_eq!(sandbox.json(&["show", "last", "--at", "2"])["items"][0]["text"], "two");
    sandbox.echo(&["-c"], "three");
    assert_eq!(sandbox.json(&["show", "last", "--turn", "2"])["items"][0]["role"], "tool_call");
    sandbox.raw(&["show", "last", "--turn", "3"]).fails(1, &["turns 1 to 2"]);
    for anchor in [json!(2), json!("2")] {
        assert_eq!(ask_over_mcp(&sandbox, "read", json!({ "session": id, "anchor": anchor }))["text"], "two");
    }
    sandbox.raw(&["sessions", "read", "last", "9"]).fails(1, &["nothing named 9"]);
}

#[test]
fn an_agents_short_name_is_enough() {
    let sandbox = Sandbox::new();
    sandbox.write_claude(lines(&[sandbox.claude(1, "user", "hi")]));
    sandbox.raw(&["sessions", "import", "qwen"]).fails(1, &["qwen has no history"]);
    assert_eq!(sandbox.import(&["claude"]), [1, 0, 0]);
    sandbox.save([Message::user("otter")]);
    assert_eq!(sandbox.json(&["handoff", "last", "--to", "claude"])["to"], "claude-code");
    assert_eq!(sandbox.json(&["handoff", "last", "--to", "gemini-cli"])["to"], "gemini");
}
