//! `raw sessions log`, and the brief that `raw setup --brief` makes of it.

use serde_json::{Value, json};

use crate::support::*;

/// A session on `main` that edits and commits on 1 January, and goes on the next day on `topic` after a mere "yes".
fn two_days(sandbox: &Sandbox) {
    sandbox.write("work/.git/HEAD", "ref: refs/heads/topic\n");
    sandbox.set("prices.m", json!({ "input": 10_000, "output": 0 }));
    let call = |id, name, input| json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]);
    let result = |id, text| json!([{ "type": "tool_result", "tool_use_id": id, "content": text }]);
    let write = |name| json!({ "file_path": sandbox.work.join(name), "content": "x" });
    let said = [
        ("user", json!("Round the <prices>")),
        ("assistant", call("a", "Write", write("price.rs"))),
        ("user", result("a", "ok")),
        ("assistant", call("b", "Bash", json!({ "command": "git commit -m Round" }))),
        ("user", result("b", "[main 1a2b3c4] Round")),
        ("assistant", json!("## Done\n\nPrices are **rounded**.\n\n| a | b |\n|---|---|")),
        ("user", json!("yes")),
        ("assistant", json!("Now the tax.")),
        ("assistant", call("c", "Write", write("tax.rs"))),
        ("user", result("c", "ok")),
    ];
    let records = (1..).zip(said).map(|(n, (role, content))| {
        let mut record = sandbox.claude(n, role, content);
        record["gitBranch"] = json!(if n < 7 { "main" } else { "topic" });
        record["timestamp"] = json!(format!("2026-01-0{}T10:00:{n:02}Z", if n < 7 { 1 } else { 2 }));
        record
    });
    sandbox.import_claude(&Vec::from_iter(records));
}

fn entries(sandbox: &Sandbox, options: &[&str]) -> Vec<Value> {
    let log = sandbox.json(&[&["log"], options].concat());
    let brief = |entry: &Value| {
        let [date, request, outcome, branches, files] =
            ["date", "request", "outcome", "branches", "files"].map(|name| &entry[name]);
        json!([
            date,
            request,
            outcome,
            branches,
            files,
            entry["commits"][0]["hash"],
            entry["usage"]["cost_usd"]
        ])
    };
    log["entries"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn each_day_has_only_its_own_work_and_a_fork_repeats_none() {
    let sandbox = Sandbox::new();
    two_days(&sandbox);
    sandbox.json(&["fork", ID]);
    let first = json!([
        "2026-01-01",
        "Round the <prices>",
        "Done Prices are rounded. …",
        ["main"],
        ["price.rs"],
        "1a2b3c4",
        3.0
    ]);
    let second =
        json!(["2026-01-02", "Round the <prices>", "Now the tax.", ["topic"], ["tax.rs"], null, 2.0]);
    assert_eq!(entries(&sandbox, &["--since", "2026-01"]), [second.clone(), first.clone()]);
    assert_eq!(entries(&sandbox, &["--since", "2026-01-02"]), [second]);
    assert_eq!(entries(&sandbox, &["--since", "2026-01", "--branch", "main"]), [first]);
}

#[test]
fn it_starts_yesterday_and_leads_to_the_latest_work_if_there_is_none_since() {
    let sandbox = Sandbox::new();
    two_days(&sandbox);
    assert!(sandbox.raw(&["sessions", "log"]).ok().err.contains("raw sessions log --since=2026-01-02"));

    sandbox.save_at(&sandbox.folder("blog"), 1, [raw_sessions::Message::user("Fix the feed")]);
    sandbox.save_at(&sandbox.work, 9, [raw_sessions::Message::user("Too old")]);
    for options in [&[][..], &["--since", "last monday"]] {
        let out = sandbox.raw(&[&["sessions", "log"], options].concat()).ok().out;
        assert!(
            out.replace('\\', "/").contains("~/blog\n  Fix the feed") && !out.contains("Too old"),
            "{out}"
        );
    }
    assert_eq!(entries(&sandbox, &["--repo"]), [""; 0]);
}

#[test]
fn markdown_keeps_text_as_text_and_fits_any_budget() {
    let sandbox = Sandbox::new();
    two_days(&sandbox);
    let log = |options: &[&str]| {
        let out = sandbox.raw(&[&["sessions", "log", "--since", "2026-01"], options].concat()).ok().out;
        out.replace(r"~\\work", "~/work")
    };
    insta::assert_snapshot!(log(&["--format", "md"]), @r"
    ## Friday 2026-01-02 · $2.00

    ### ~/work

    - **Round the \<prices\>** (aaaaaaaa, claude-code, topic, $2.00)
      - Outcome: Now the tax.
      - Files: `tax.rs`

    ## Thursday 2026-01-01 · $3.00

    ### ~/work

    - **Round the \<prices\>** (aaaaaaaa, claude-code, main, $3.00)
      - Outcome: Done Prices are rounded. …
      - Files: `price.rs`
      - Commit 1a2b3c4: Round
    ");
    for tokens in [50, 80, 110] {
        let out = log(&["--budget", &tokens.to_string()]);
        assert!(out.len() <= 3 * tokens && out.contains("2026-01-02"), "{tokens}: {out}");
    }
    assert!(log(&["--budget", "50"]).ends_with("1 more left out, back to 2026-01-01.\n"));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_brief_is_given_only_if_asked_for_to_a_new_session_and_of_its_own_branch() {
    let sandbox = Sandbox::new();
    two_days(&sandbox);
    let hook_after = |options: &[&str]| {
        sandbox.raw(&[&["setup"], options].concat()).ok();
        let settings =
            std::fs::read_to_string(sandbox.home.join(".claude/settings.json")).unwrap_or("{}".into());
        serde_json::from_str::<Value>(&settings).unwrap()["hooks"]["SessionStart"][0]["hooks"][0]["command"]
            .clone()
    };
    assert_eq!(hook_after(&[]), Value::Null);
    let hook = hook_after(&["--brief"]);
    assert_eq!(hook_after(&[]), hook);

    let run = |source: &str| {
        let event = json!({ "source": source, "cwd": sandbox.work });
        sandbox.script(&format!("cd /; echo '{event}' | HOME=/nowhere {}", hook.as_str().unwrap())).ok().out
    };
    let brief =
        serde_json::from_str::<Value>(&run("startup")).unwrap()["hookSpecificOutput"]["additionalContext"]
            .to_string();
    assert!(brief.contains("Now the tax.") && !brief.contains("rounded") && brief.len() <= 900, "{brief}");
    assert_eq!(run("resume"), "");
    sandbox.json(&["exclude", sandbox.work.to_str().unwrap()]);
    assert_eq!(run("startup"), "");

    assert_eq!(hook_after(&["--no-brief"]), Value::Null);
    hook_after(&["--brief"]);
    assert_eq!(hook_after(&["--undo"]), Value::Null);
}
