//! `raw sessions exclude`

use serde_json::{Value, json};

use crate::support::*;

/// A session with a run under `~/client`, and one beside it in `~/client-tools`.
fn two_projects(sandbox: &Sandbox) -> [LiveTranscript; 2] {
    let [hidden, open] = ["client/app", "client-tools"].map(|folder| LiveTranscript::new(sandbox, folder));
    hidden.turn(sandbox, "confidential otter", "ok").run().turn(sandbox, "confidential task", "done");
    open.turn(sandbox, "public otter", "ok");
    [hidden, open]
}

fn requests(sandbox: &Sandbox) -> Value {
    sandbox.column("SELECT count(*) FROM usage").remove(0)
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn nothing_of_an_excluded_folder_is_imported_by_any_route_until_that_is_undone() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let [hidden, open] = two_projects(&sandbox);
    other.import(&[sandbox.home.join(".claude").to_str().unwrap()]);
    let export = other.home.join("tree.json").display().to_string();
    other.json(&["export", &hidden.id, "--tree", "-o", &export]);
    sandbox.script("ln -s ~/client ~/link").ok();
    sandbox.raw(&["sessions", "exclude", "../link/"]).ok();
    assert_eq!(
        sandbox.raw(&["sessions", "exclude"]).ok().out,
        format!("{}/client\n", sandbox.home.display())
    );

    assert_eq!(sandbox.json(&["import"])["excluded"], 1);
    let backup = other.backup();
    for flags in [&["--force"][..], &["--session", &hidden.id], &["--force", &backup], &[&export]] {
        sandbox.import(flags);
    }
    hidden.turn(&sandbox, "confidential again", "ok");
    assert_eq!((sandbox.ids(), requests(&sandbox)), (vec![open.id], json!(1)));
    assert!(!sandbox.has_on_disk("confidential"));

    sandbox.raw(&["sessions", "exclude", "--undo", "../client/app"]).fails(1, &["not among the excluded"]);
    assert_eq!(sandbox.json(&["exclude", "--undo", "../client"])["excluded"], json!([]));
    assert_eq!((sandbox.ids().len(), requests(&sandbox)), (2, json!(4)));
}

#[test]
fn a_worktree_is_excluded_with_its_repository() {
    let sandbox = Sandbox::new();
    sandbox.write("client/.git/HEAD", "ref: refs/heads/main");
    sandbox.write("client/.git/worktrees/fix/HEAD", "ref: refs/heads/fix");
    sandbox.write("client/.git/worktrees/fix/commondir", "../..");
    sandbox.write("fix/.git", "gitdir: ../client/.git/worktrees/fix");
    LiveTranscript::new(&sandbox, "fix").turn(&sandbox, "confidential", "ok");
    sandbox.raw(&["sessions", "exclude", "../client"]).ok();
    assert_eq!((sandbox.import(&[]), requests(&sandbox)), ([0, 0, 0], json!(0)));
}

#[test]
fn what_the_store_has_of_an_excluded_folder_stays_for_a_person_and_is_served_to_no_model() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let [hidden, _] = two_projects(&sandbox);
    sandbox.import(&[]);
    assert!(sandbox.raw(&["sessions", "exclude", "../client"]).ok().err.contains("has 1 session"));
    assert_eq!(sandbox.hits("otter"), 2);
    let anchor = sandbox.items(&hidden.id)[0]["anchor"].take();

    sandbox.set("mcp.servers.raw", json!({ "command": sandbox.binary(), "args": ["mcp", "--scope", "all"] }));
    sandbox.set("agents.a.mcp", json!(["raw"]));
    let arguments =
        json!({ "query": "otter", "session": hidden.id, "anchor": anchor, "turn": 1, "scope": "all" });
    for (tool, action, expected) in [
        ("sessions", "search", "public otter"),
        ("sessions", "read", "no other session"),
        ("raw__search", "", "public otter"),
        ("raw__list", "", "public otter"),
        ("raw__read", "", "no other session"),
        ("raw__outline", "", "no other session"),
        ("raw__read_turn", "", "no other session"),
    ] {
        let mut arguments = arguments.clone();
        arguments["action"] = action.into();
        sandbox.raw(&["--no-save", &format!("CALL {tool} {arguments}")]).ok();
        let reply = model.last_result();
        assert!(reply.contains(expected) && !reply.contains("confidential"), "{tool}: {reply}");
    }
    sandbox.raw(&["sessions", "handoff", &hidden.id, "--to", "codex"]).fails(1, &["excluded", "--undo"]);
    sandbox.raw(&["sessions", "handoff", &hidden.id, "--to", "markdown"]).fails(1, &["excluded", "--undo"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_purge_asks_and_leaves_no_text_or_usage_in_the_store_or_its_next_backup() {
    let sandbox = Sandbox::new();
    let [_, open] = two_projects(&sandbox);
    let deleted = LiveTranscript::new(&sandbox, "client/deleted");
    deleted.turn(&sandbox, "confidential and deleted", "ok");
    sandbox.import(&[]);
    sandbox.raw_in("client", &["--shell", "seq 20000 # confidential"]).ok();
    sandbox.raw(&["sessions", "delete", "--yes", &deleted.id]).ok();
    sandbox.json(&["backup", "../nas"]);

    sandbox.raw(&["sessions", "exclude", "../client", "--purge"]).fails(1, &["2 sessions", "--yes"]);
    assert!(sandbox.has_on_disk("confidential"));
    let purged = sandbox.json(&["exclude", "../client", "--purge", "--yes"])["purged"].take();
    assert_eq!(purged, json!({ "sessions": 2, "pulled_sessions": 0, "requests": 3, "obstacles": [] }));
    assert_eq!((sandbox.ids(), requests(&sandbox)), (vec![open.id], json!(1)));
    assert_eq!(sandbox.json(&["stats"])["payload_files"], 0);
    assert!(!sandbox.has_on_disk("confidential") && !sandbox.has_on_disk("client/"));
    sandbox.raw(&["sessions", "verify"]).ok();

    sandbox.json(&["backup", "../nas"]);
    assert_eq!(sandbox.script("grep -rl confidential ~/nas; find ~/nas -name '*.zst'").out, "");
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn an_exclusion_follows_a_move_and_a_restore_to_a_new_store() {
    let (sandbox, restored) = (Sandbox::new(), Sandbox::new());
    let [hidden, _] = two_projects(&sandbox);
    sandbox.import(&[]);
    sandbox
        .script("$RAW sessions exclude ~/client && mv ~/client ~/acme && $RAW sessions move ~/client ~/acme")
        .ok();
    let both = json!(["acme", "client"].map(|name| sandbox.home.join(name)));
    let backup = sandbox.backup();
    assert_eq!(restored.import(&[&backup]), [2, 0, 0]);
    for store in [&sandbox, &restored] {
        assert_eq!(store.json(&["exclude"])["excluded"], both);
        store.raw(&["sessions", "handoff", &hidden.id, "--to", "markdown"]).fails(1, &["excluded"]);
    }

    sandbox.json(&["exclude", "--undo", "../client"]);
    assert_eq!(sandbox.json(&["import", &backup])["excluded_folders"], 0);
    assert!(sandbox.raw(&["sessions", "move", &hidden.id, "."]).ok().err.contains("left an excluded folder"));
}
