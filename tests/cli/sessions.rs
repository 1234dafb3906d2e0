use raw_sessions::{Call, Message};
use serde_json::json;

use crate::support::*;

#[test]
fn show_previews_long_items_and_names_the_older_page() {
    let sandbox = Sandbox::new();
    let long: String = (1..=30).map(|n| format!("line {n}\n")).collect();
    let call = Call::new("1", "bash");
    sandbox.save([
        Message::user("count"),
        Message::tool_call(call.clone(), r#"{"command":"seq 30"}"#),
        Message::tool_result(call, long),
    ]);

    let shown = sandbox.raw(&["sessions", "show", "last", "--limit", "2"]).ok().out;
    assert!(
        shown.contains("  $ seq 30\n") && shown.contains("  line 12\n  … 144 more characters"),
        "{shown}"
    );
    let older: Vec<&str> =
        shown.lines().last().unwrap().strip_prefix("older: raw ").unwrap().split(' ').collect();
    assert!(sandbox.raw(&older).ok().out.ends_with("\n  count\n\n"));
    assert!(sandbox.raw(&["sessions", "show", "last", "--full"]).ok().out.contains("  line 30\n"));
    sandbox
        .raw(&["sessions", "show", "last", "--before", "garbage"])
        .fails(2, &["not a valid cursor", "hint:"]);
    sandbox.raw(&["sessions", "--before", older[older.len() - 1]]).fails(2, &["not a list"]);
    sandbox.raw(&["sessions", "show", "ffffffff"]).fails(1, &["no session matches", "hint:"]);
}

#[test]
fn stored_text_never_controls_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "a\x1b[?1000hb\x1b]0;owned\x07c\u{9b}31md\x08 otter\x1b]never closed\nseen";
    let id = sandbox
        .save([Message::user(hostile), Message::tool_result(Call::new("1", hostile), hostile)])
        .to_string();
    sandbox.raw(&["sessions", "rename", &id, hostile]).ok();
    for command in [
        &["list"][..],
        &["show", &id],
        &["show", &id, "--full"],
        &["stats"],
        &["tree", &id],
        &["search", "otter"],
        &["pin", &id],
    ] {
        let ran = sandbox.raw(&[&["sessions"], command].concat()).ok();
        let all = ran.out + &ran.err;
        assert!(
            all.contains("abcd otter") && !all.contains(|c: char| c.is_control() && c != '\n'),
            "{command:?}: {all:?}"
        );
    }
    assert!(!sandbox.raw(&["sessions", "--json"]).out.contains('\u{9b}'));
    assert_eq!(
        (&sandbox.listed()[0]["title"], &sandbox.items(&id)[0]["text"]),
        (&json!(hostile), &json!(hostile))
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn colour_follows_the_config_and_no_color() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("hello")]);
    sandbox.set("ui.color", "always");
    assert!(sandbox.script("$RAW sessions show last").out.contains('\x1b'));
    assert!(!sandbox.script("NO_COLOR=1 $RAW sessions show last").out.contains('\x1b'));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("line\n".repeat(200_000))]);
    for command in [
        "sessions show last --full",
        "sessions show last --full --json",
        "sessions grep line",
        "completions bash",
    ] {
        assert_eq!(sandbox.script(&format!("set -o pipefail; $RAW {command} | head -c 1")).ok().err, "");
    }
}

#[test]
fn delete_asks_before_a_pinned_session_or_one_from_elsewhere() {
    let sandbox = Sandbox::new();
    let [plain, pinned] = ["plain", "pinned"].map(|prompt| sandbox.save([Message::user(prompt)]).to_string());
    let elsewhere = sandbox.save_at(&sandbox.home, 0, [Message::user("elsewhere")]).to_string();
    sandbox.raw(&["sessions", "pin", &pinned]).ok();
    sandbox.raw(&["sessions", "rm", &plain, &pinned]).fails(1, &["pinned session", "--yes"]);
    sandbox.raw(&["sessions", "rm", &elsewhere]).fails(1, &[sandbox.home.to_str().unwrap(), "--yes"]);
    assert_eq!(sandbox.json(&["delete", &plain])["deleted"], json!([plain]));
    sandbox.raw(&["sessions", "delete", "--yes", &pinned, &elsewhere]).ok();
    assert!(sandbox.listed().is_empty());
}

#[test]
fn expired_sessions_vanish_at_once_and_a_sweep_says_so() {
    let sandbox = Sandbox::new();
    sandbox.expire_after_a_week();
    let old = sandbox.save_at(&sandbox.work, 8, [Message::user("old")]).to_string();
    sandbox.raw(&["-c", "--shell", "true"]).fails(1, &["no session"]);
    sandbox.raw(&["sessions", "show", &old]).fails(1, &["expired"]);
    assert_eq!(sandbox.json(&["prune", "--dry-run"])["sessions"][0]["id"], old);
    assert!(sandbox.raw(&["sessions"]).ok().err.contains("Removed 1 expired session"));
    assert_eq!(sandbox.json(&["prune"])["sessions"], json!([]));
}

#[test]
fn unpinning_a_session_that_would_expire_asks_first() {
    let sandbox = Sandbox::new();
    let id = sandbox.save_at(&sandbox.work, 6, [Message::user("old")]).to_string();
    sandbox.raw(&["sessions", "pin", &id]).ok();
    sandbox.set("sessions.retention_days", 5);
    sandbox.raw(&["sessions", "unpin", &id]).fails(1, &["expire at once", "--yes"]);
    assert_eq!(sandbox.json(&["unpin", &id, "--yes"])["expired"], json!([id]));
}

#[test]
fn stats_says_when_the_usual_path_holds_a_foreign_database() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(sandbox.state().join("sessions.sqlite").to_str().unwrap(), "");
    rusqlite::Connection::open(path).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
    let stats = sandbox.raw(&["sessions", "stats"]).ok().out;
    assert!(
        stats.replace('\\', "/").contains("raw/stores/") && stats.contains("another program's database"),
        "{stats}"
    );
}

#[test]
fn the_tree_keeps_its_main_line_at_the_margin() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["root"]).ok();
    for (node, prompt) in
        [("n1", "side"), ("n3", "twig"), ("n3", "side again"), ("n1", "main"), ("n9", "tip")]
    {
        assert!(
            sandbox.raw(&["sessions", "checkout", "last", node]).ok().err.contains("files and the world")
        );
        sandbox.raw(&["-c", prompt]).ok();
    }
    insta::assert_snapshot!(sandbox.raw(&["sessions", "tree", "last"]).ok().out, @r"
    ● n1 root
    ├─○ n3 side
    │ ├─○ n5 twig
    │ ○ n7 side again
    ● n9 main
    ● n11 tip  ← active
    ");
    assert_eq!(sandbox.json(&["show", "last", "--node", "n5"])["items"][4]["text"], "twig");
    sandbox.raw(&["sessions", "checkout", "last", "n2"]).fails(1, &["no node n2", "sessions tree"]);

    assert_eq!(sandbox.raw(&["-c", "--fork", "copy"]).ok().out, "reply 4\n");
    assert_eq!((sandbox.listed().len(), &sandbox.json(&["tree", "last"])["branch_count"]), (2, &json!(1)));
}

#[test]
fn search_and_read_refuse_bad_input_clearly() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("use --dry-run here")]);
    assert!(sandbox.raw(&["sessions", "search", "--", "--dry-run"]).ok().out.contains("use --dry-run here"));
    sandbox.raw(&["sessions", "search", " "]).fails(2, &["empty"]);
    sandbox.raw(&["sessions", "search", &"a".repeat(5000)]).fails(2, &["4 KiB"]);
    sandbox.raw(&["sessions", "read", "last", "nonsense"]).fails(2, &["not a valid anchor"]);
    sandbox.raw(&["sessions", "read", "last", "1-00000000"]).fails(1, &["stale"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn usage_moves_with_a_folder_and_with_one_session() {
    let sandbox = Sandbox::new();
    let [alone, deleted, _] =
        ["old", "old/sub", "old/sub"].map(|folder| LiveTranscript::new(&sandbox, folder)).map(|it| {
            it.turn(&sandbox, "hello", "ok");
            it.id
        });
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "delete", "--yes", &deleted]).ok();
    sandbox
        .script(&format!(
            "mv ~/old ~/new && $RAW sessions move ~/old ~/new && $RAW sessions move {alone} ~/work"
        ))
        .ok();
    let report = sandbox.raw(&["sessions", "usage", "--by", "workspace", "--json"]).ok().out;
    assert!(!report.contains("/old") && report.contains("/new/sub") && report.contains("/work"), "{report}");
    assert_eq!(sandbox.column("SELECT count(*) FROM usage GROUP BY workspace ORDER BY workspace"), [2, 1]);
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn turns_that_leave_the_active_path_are_counted() {
    let sandbox = Sandbox::new();
    let id = sandbox.echo(&[], "one");
    sandbox.echo(&["-c"], "two");
    sandbox.echo(&["-c"], "three");
    assert_eq!(sandbox.json(&["show", &id])["turns_off_path"], 0);
    sandbox.json(&["checkout", &id, "n1"]);
    assert_eq!(sandbox.json(&["outline", &id])["turns_off_path"], 2);
    sandbox.echo(&["-c"], "four");
    let line = format!("2 turns are on another branch: raw sessions tree {}", &id[..8]);
    assert!(sandbox.raw(&["show", &id]).ok().out.contains(&line));
    assert!(sandbox.raw(&["sessions", "outline", &id]).ok().err.contains(&line));
}
