//! Stores, backups and exports that the real releases 0.1 and 0.2 wrote, and their processes while they are upgraded.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::*;

const PI_ID: &str = "bbbbbbbb-0000-4000-8000-000000000001";

/// Has a release fill the store with a little of everything, and `records` more.
fn old_store(release: &str, records: u32) -> (Sandbox, Model) {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    // The default has changed, and an explicit period is the same in every release.
    sandbox.set("sessions.retention_days", 3650);
    let entry = |id: &str, parent: Option<&str>, role: &str, text: &str| json!({ "type": "message", "id": id, "parentId": parent, "message": { "role": role, "content": text } });
    let branches_in_mid_turn = [
        json!({ "type": "session", "version": 3, "id": PI_ID, "cwd": "/w", "timestamp": "2026-01-01T00:00:00Z" }),
        entry("a", None, "user", "otter"),
        entry("b", Some("a"), "assistant", "one"),
        entry("c", Some("a"), "assistant", "other"),
    ];
    sandbox.write(".pi/agent/sessions/w/1.jsonl", lines(&branches_in_mid_turn));
    let thought = json!([{ "type": "thinking", "thinking": "hm", "signature": "signed" }, { "type": "text", "text": "so" }]);
    let record = |n| match n % 3 {
        1 => sandbox.claude(n, "user", format!("prompt {n}")),
        2 => sandbox.claude(n, "assistant", thought.clone()),
        _ => sandbox.claude(n, "assistant", format!("answer {n}")),
    };
    sandbox.write_claude(lines(&Vec::from_iter((1..=records).map(record))));
    sandbox.as_release(release, || {
        sandbox.import(&[]);
        sandbox.raw(&["deleted"]).ok();
        sandbox.raw(&["sessions", "delete", "last"]).ok();
        for args in [
            &["--title", "Native", "first otter"][..],
            &["-c", r#"CALL write_file {"path": "a.txt", "content": "text"}"#],
            &["-c", "--shell", "seq 20000"],
            &["sessions", "checkout", "last", "n3"],
            &["-c", r#"CALL bash {"command": "seq 2000"}"#],
            &["-c", "--compact", "next"],
            &["sessions", "fork", "last"],
            &["-R", ID, "--shell", "echo here"],
        ] {
            sandbox.raw(args).ok();
        }
    });
    (sandbox, model)
}

fn ids(sandbox: &Sandbox) -> Vec<String> {
    let mut ids: Vec<String> =
        sandbox.listed().iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

fn export(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.raw(&["sessions", "export", id, "--tree", "--output", "-"]).ok().json()
}

/// Each session's whole content, as any store would have it.
fn contents(sandbox: &Sandbox) -> Value {
    ids(sandbox).iter().map(|id| json!([export(sandbox, id), sandbox.json(&["tree", id])])).collect()
}

/// That, and all that belongs to this one store.
fn everything(sandbox: &Sandbox) -> Value {
    let pages: Vec<Value> =
        ids(sandbox).iter().map(|id| sandbox.json(&["show", id, "--limit", "3"])).collect();
    let older = |page: &Value| {
        let cursor = page["next_cursor"].as_str()?;
        Some(sandbox.json(&["show", page["session"]["id"].as_str()?, "--before", cursor]))
    };
    let others = [&["--all", "--limit", "2"][..], &["usage"]].map(|args| sandbox.json(args));
    json!([
        contents(sandbox),
        pages,
        Vec::from_iter(pages.iter().map(older)),
        others,
        hit_counts(sandbox, "otter")
    ])
}

/// How many items of each session have all of `words`. Release 0.1 finds nothing else, and has no `--exact`.
fn hit_counts(sandbox: &Sandbox, words: &str) -> BTreeMap<String, u64> {
    let search = |options: &[&str]| {
        sandbox.raw(
            &[&["sessions", "search", "--json", "--scope=all", "--limit=999"], options, &["--", words]]
                .concat(),
        )
    };
    let exact = search(&["--exact"]);
    let page = if exact.err.contains("unexpected argument") { search(&[]) } else { exact }.ok().json();
    let count = |found: &Value| {
        found["omitted_matches"].as_u64().unwrap() + found["excerpts"].as_array().unwrap().len() as u64
    };
    page["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| (found["session"].to_string(), count(found)))
        .collect()
}

/// Objects may have gained fields and sessions a title, and nothing else may differ.
#[track_caller]
fn assert_holds(new: &Value, old: &Value) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old
            .iter()
            .for_each(|(name, old)| assert_holds(&json!([name, new.get(name)]), &json!([name, old]))),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds(new, old))
        }
        (Value::String(_), _) if old == "Untitled" => {}
        _ => assert_eq!(new, old),
    }
}

fn checksums(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.script(&format!("find '{folder}' -type f -exec cksum {{}} + | sort")).ok().out
}

#[test]
#[ignore = "needs release 0.1"]
fn a_store_opens_whole_and_its_backup_and_exports_import() {
    let (sandbox, _model) = old_store("0.1", 9);
    let (before, copied, backup) = sandbox.as_release("0.1", || {
        std::env::var("RAW_SAMPLES").iter().for_each(|samples| _ = sandbox.import(&[samples]));
        (everything(&sandbox), contents(&sandbox), sandbox.backup())
    });
    let untouched = checksums(&sandbox, &backup);
    sandbox.set("sessions.catch_up", false);
    assert_holds(&everything(&sandbox), &before);

    let (restored, exported, count) = (Sandbox::new(), Sandbox::new(), ids(&sandbox).len() as u64);
    for (name, session) in copied.as_array().unwrap().iter().enumerate() {
        exported.write(&format!("exports/{name}.json"), session[0].to_string());
    }
    let exports = exported.home.join("exports").display().to_string();
    assert_eq!([restored.import(&[&backup]), exported.import(&[&exports])], [[count, 0, 0]; 2]);
    [&restored, &exported].iter().for_each(|store| assert_holds(&contents(store), &copied));
    sandbox
        .script(&format!("XDG_STATE_HOME={backup}/.. $RAW sessions search otter --scope all | grep Native"))
        .ok();
    assert_eq!(checksums(&sandbox, &backup), untouched);

    // The sources are read again, once, for what release 0.1 dropped. Every anchor holds.
    let anchors = |sandbox: &Sandbox| {
        let of =
            |id: String| sandbox.items(&id).into_iter().map(move |item| format!("{id} {}", item["anchor"]));
        BTreeSet::from_iter(ids(sandbox).into_iter().flat_map(of))
    };
    let kept = anchors(&sandbox);
    for source in std::env::var("RAW_SAMPLES")
        .into_iter()
        .chain([sandbox.home.join(".claude").display().to_string(), "../.pi".into()])
    {
        let [first, second] = [(); 2].map(|()| sandbox.json(&["import", &source]));
        assert!(first["bytes_read"] != 0 && first["imported"] == 0, "{first}");
        assert_eq!(second["bytes_read"], 0);
    }
    let reread = anchors(&sandbox);
    assert_eq!([sandbox.import(&[&backup]), sandbox.import(&[&exports])], [[0, 0, count]; 2]);
    sandbox.merge_into(&restored);
    assert!(reread.is_superset(&kept) && anchors(&sandbox) == reread);
    assert_eq!(restored.everything(), sandbox.everything());
    for store in [&sandbox, &restored] {
        assert_eq!(export(store, ID)["nodes"][0]["items"][1]["reasoning"][0]["signature"], "signed");
        store.raw(&["sessions", "verify"]).ok();
    }
}

#[test]
#[ignore = "needs release 0.1"]
fn what_release_0_1_lost_or_doubled_is_mended_by_the_next_import() {
    let sandbox = Sandbox::new();
    let mut records = vec![sandbox.claude(1, "user", "<command-name>/clear</command-name>")];
    records.extend(
        [(2, "user", "q"), (3, "assistant", "a"), (4, "assistant", "b"), (5, "assistant", "c")]
            .map(|(n, role, text)| sandbox.claude(n, role, text)),
    );
    sandbox.as_release("0.1", || {
        [&[0][..], &[0, 1, 2, 4], &[0, 1, 2, 3, 4]]
            .iter()
            .for_each(|kept| _ = sandbox.import_claude(kept.iter().map(|&at| &records[at])));
        assert_eq!(
            (&sandbox.history(ID)[3..], &sandbox.listed()[0]["title"]),
            (&["assistant: c".to_owned(), "assistant: c".to_owned()][..], &json!("/clear"))
        );
    });
    assert_eq!(sandbox.import(&[]), [0, 1, 0]);
    assert_eq!(sandbox.history(ID)[1..], ["user: q", "assistant: a", "assistant: b", "assistant: c"]);
    assert_eq!(sandbox.listed()[0]["title"], "q");
}

#[test]
#[ignore = "needs release 0.1"]
fn what_release_0_1_redacted_stays_out_when_its_source_is_read_again() {
    let (sandbox, secret) = (Sandbox::new(), "pass word 123");
    let thought = json!([{ "type": "thinking", "thinking": format!("so {secret}"), "signature": "s" }, { "type": "text", "text": "ok" }]);
    let echo = |id: &str, word: &str| json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": word } });
    let mut records = vec![
        sandbox.claude(1, "user", format!("{secret} {secret} and {secret}.")),
        sandbox.claude(2, "assistant", thought),
        sandbox.claude(3, "assistant", "x ".repeat(40_000) + secret),
        sandbox.claude(4, "assistant", json!([echo("a", secret), echo("b", "production")])),
        json!({ "type": "ai-title", "aiTitle": format!("about {secret}") }),
    ];
    let backup = sandbox.as_release("0.1", || {
        sandbox.import_claude(&records);
        let backup = sandbox.backup();
        sandbox.piped(&["sessions", "redact"], secret).ok();
        backup
    });
    assert_eq!(
        [sandbox.import(&["--dry-run"]), sandbox.import(&[]), sandbox.import(&[&backup])],
        [[0, 0, 1]; 3]
    );
    records.push(sandbox.claude(5, "user", format!("again {secret} in production")));
    sandbox.import_claude(&records);
    assert!(!export(&sandbox, ID).to_string().contains(secret) && sandbox.branches(ID).len() == 1);
    assert_eq!(sandbox.history(ID)[5], "user: again [redacted] in production");
}

#[test]
#[ignore = "needs release 0.1"]
fn a_hundred_kills_of_the_upgrade_from_release_0_1_lose_nothing() {
    kill_the_upgrade_a_hundred_times("0.1");
}

#[test]
#[ignore = "needs release 0.2"]
fn a_hundred_kills_of_the_upgrade_from_release_0_2_lose_nothing() {
    kill_the_upgrade_a_hundred_times("0.2");
}

fn kill_the_upgrade_a_hundred_times(release: &str) {
    let (sandbox, _model) = old_store(release, 12_000);
    let mut random = fastrand::Rng::with_seed(1);
    let before = sandbox.as_release(release, || everything(&sandbox));
    sandbox.set("sessions.catch_up", false);
    let reset = || sandbox.script("rm -r ~/.local/state/raw; cp -a ~/original ~/.local/state/raw").ok();
    let upgrade = || sandbox.command(&["sessions", "stats"]).stdout(Stdio::null()).spawn().unwrap();
    let rows = || -> Vec<String> {
        let database = sandbox.database();
        let sql = "SELECT concat_ws(' ', id, hex(record), uid, provenance, tool, failed) FROM items LEFT JOIN facts USING (id)
                   UNION ALL SELECT concat_ws(' ', id, last_item, parent, outcome) FROM nodes
                   UNION ALL SELECT concat_ws(' ', id, root, active_leaf, leaf_stamp, bytes, title, changed, last_message_at) FROM sessions
                   UNION ALL SELECT concat_ws(' ', quarter, session, requests, input_tokens) FROM usage_totals
                   UNION ALL SELECT job FROM backfills UNION ALL SELECT path FROM touched_files
                   UNION ALL SELECT * FROM pragma_integrity_check";
        database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    sandbox.script("cp -a ~/.local/state/raw ~/original").ok();
    let start = Instant::now();
    Ran::from(upgrade()).ok();
    let (usual, undisturbed, mut kills) = (start.elapsed(), rows(), 0);

    while kills < 100 {
        reset();
        // Each run goes on from where the last was killed.
        loop {
            let mut run = upgrade();
            std::thread::sleep(usual.mul_f64(random.f64()));
            run.kill().unwrap();
            match run.wait().unwrap().code() {
                None => kills += 1,
                Some(status) => break assert_eq!(status, 0),
            }
        }
        assert!(rows() == undisturbed, "after {kills} kills");
    }
    assert_holds(&everything(&sandbox), &before);
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
#[ignore = "needs release 0.1 and unshare"]
fn a_disk_that_fills_during_the_upgrade_loses_nothing() {
    let (sandbox, _model) = old_store("0.1", 12_000);
    let last_page = |show: &str| format!("$RAW sessions show {ID} --json --limit 500 {show}");
    sandbox.as_release("0.1", || {
        sandbox.script(&last_page("> ~/before; cp -a ~/.local/state/raw ~/original")).ok()
    });
    sandbox.set("sessions.catch_up", false);
    let without_later_fields = r#"sed -E 's/,"turns(_off_path)?":[0-9]*|,"(commits|pull_requests)":\[\]//g'"#;
    let mut stages = std::collections::BTreeSet::new();
    for free in (0..1800).step_by(90) {
        let script = format!(
            "cp -a ~/original ~/.local/state/raw; fill=~/.local/state/fill
             cat /dev/zero >$fill 2>/dev/null; truncate -s -{free}K $fill
             $RAW sessions stats >/dev/null; status=$?; rm $fill; cp -a ~/.local/state/raw ~/stage{free}
             $RAW sessions verify &>/dev/null && {} || exit 98; exit $status",
            last_page(&format!("| {without_later_fields} | cmp - ~/before"))
        );
        let ran = sandbox.on_small_disk(12_000, &script);
        if ran.status != 0 {
            ran.fails(1, &["free some space"]);
        }
        let database =
            rusqlite::Connection::open(sandbox.home.join(format!("stage{free}/sessions.sqlite"))).unwrap();
        stages.insert(database.query_row("SELECT count(*) FROM facts", [], |row| row.get::<_, i64>(0)).ok());
    }
    println!("facts when the disk filled: {stages:?}");
    assert!(stages.len() >= 3, "the disk filled only at {stages:?}");
}

#[test]
#[ignore = "needs release 0.1"]
fn a_process_of_release_0_1_that_outlives_the_upgrade_fails_cleanly() {
    let (sandbox, _model) = old_store("0.1", 9);
    let prompt =
        |id: &Value| json!({ "sessionId": id, "prompt": [{ "type": "text", "text": "from the editor" }] });
    let (mut editor, id, waiting, busy) = sandbox.as_release("0.1", || {
        let mut editor = Rpc::start(&sandbox, "acp");
        editor.call("initialize", json!({ "protocolVersion": 1 }));
        let id = editor.call("session/new", json!({ "cwd": sandbox.work, "mcpServers": [] }))["result"]["sessionId"].take();
        assert_eq!(editor.call("session/prompt", prompt(&id))["result"]["stopReason"], "end_turn");
        let waiting = sandbox.spawn(&["--shell", "echo $$ >pid; until [ -e go ]; do sleep 0.01; done; seq 20000"]);
        // It commits without a pause, until one of its commands fails.
        let script = "for n in $(seq 9999); do $RAW --shell \"echo acknowledged$n\" 2>/dev/null || break; touch began; done";
        (editor, id, waiting, sandbox.program("bash").args(["-c", script]).spawn().unwrap())
    });
    sandbox.pid_in("pid");
    eventually(|| sandbox.work.join("began").exists().then_some(()));
    sandbox.raw(&["sessions", "stats"]).ok();
    sandbox.write("work/go", "");

    assert_eq!(Ran::from(waiting).status, 1);
    assert!(editor.call("session/prompt", prompt(&id))["error"].is_object());
    sandbox.as_release("0.1", || sandbox.raw(&["sessions"]).fails(1, &["from a newer raw"]));
    // The last may have printed its word before its write failed.
    for word in Ran::from(busy).out.lines().rev().skip(1) {
        assert_eq!(sandbox.json(&["search", word])["sessions"][0]["excerpts"].as_array().unwrap().len(), 2);
    }
    assert_eq!(sandbox.raw(&["-R", id.as_str().unwrap(), "on"]).ok().out, "reply 2\n");
    let verified = sandbox.json(&["verify"]);
    assert_eq!((&verified["faults"], &verified["stray_files"]), (&json!([]), &json!([])));
}

#[test]
#[ignore = "needs release 0.2"]
fn the_backup_and_exports_of_release_0_2_import_whole() {
    let (sandbox, _model) = old_store("0.2", 9);
    let (before, backup) = sandbox.as_release("0.2", || (contents(&sandbox), sandbox.backup()));
    let untouched = checksums(&sandbox, &backup);
    let (restored, exported) = (Sandbox::new(), Sandbox::new());
    for (name, session) in before.as_array().unwrap().iter().enumerate() {
        exported.write(&format!("exports/{name}.json"), session[0].to_string());
    }
    restored.import(&[&backup]);
    exported.import(&["../exports"]);
    for store in [&sandbox, &restored, &exported] {
        assert_holds(&contents(store), &before);
    }
    assert_eq!(checksums(&sandbox, &backup), untouched);
}

#[test]
#[ignore = "needs release 0.2"]
fn a_process_of_release_0_2_that_outlives_the_upgrade_is_told_so() {
    let (sandbox, _model) = old_store("0.2", 9);
    let script = "echo $$ >pid; until [ -e go ]; do sleep 0.01; done";
    let waiting = sandbox.as_release("0.2", || sandbox.spawn(&["--shell", script]));
    sandbox.pid_in("pid");
    sandbox.raw(&["sessions", "stats"]).ok();
    sandbox.write("work/go", "");
    Ran::from(waiting).fails(1, &["from a newer raw"]);
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
#[ignore = "needs release 0.1"]
fn a_backup_of_release_0_1_takes_no_title_back() {
    let (old, fresh) = (Sandbox::new(), Sandbox::new());
    let records =
        [old.claude(1, "user", "<command-name>/clear</command-name>"), old.claude(2, "user", "real")];
    let titles = |sandbox: &Sandbox| {
        Vec::from_iter(sandbox.listed().into_iter().map(|mut session| session["title"].take()))
    };
    let [first, second] = old.as_release("0.1", || {
        old.import_claude(&records[..1]);
        old.raw(&["--title", "was first", "--shell", "true"]).ok();
        let first = old.backup();
        old.raw(&["-c", "--title", "then second", "--shell", "true"]).ok();
        let second = old.backup();
        old.raw(&["sessions", "rename", "last", "and third"]).ok();
        [first, second]
    });
    fresh.import_claude(&records);
    for (store, expected) in [(&fresh, ["then second", "real"]), (&old, ["and third", "/clear"])] {
        [&first, &second, &first].iter().for_each(|backup| _ = store.import(&[backup]));
        assert_eq!(titles(store), expected);
    }
}

#[test]
#[ignore = "needs release 0.1"]
fn the_first_command_mends_what_release_0_1_made_of_a_source_and_keeps_its_anchors() {
    let (upgraded, clean) = (Sandbox::new(), Sandbox::new());
    for sandbox in [&upgraded, &clean] {
        let mut codex = sandbox.transcript(Agent::Codex);
        codex.turn("# Context from my IDE setup:\n## My request for Codex:\notter", "", "yes");
        codex.item(json!({ "type": "web_search_call", "action": { "query": "heron" } }));
        codex.item(
            json!({ "type": "agent_message", "content": [{ "encrypted_content": "gAAAAA".repeat(20) }] }),
        );
        codex.turn("more", "", "yes").save(&sandbox.home);
        Transcript::new(Agent::Pi, PI_ID, &sandbox.work)
            .turn("<skill name=\"s\">S</skill> stork", "", "yes")
            .save(&sandbox.home);
        let mut claude = Transcript::new(Agent::Claude, &ID.replace('a', "c"), &sandbox.work);
        claude.claude("user", "<command-name>/plan</command-name><command-args>crane</command-args>");
        claude.claude(
            "assistant",
            json!([{ "type": "tool_use", "id": "t", "name": "mcp__raw__search", "input": "egret" }]),
        );
        claude.linked(
            json!({ "type": "attachment", "attachment": { "type": "queued_command", "prompt": "swift" } }),
        );
        claude.turn("<teammate-message>Hi.", "", "yes").save(&sandbox.home);
    }
    let anchor = upgraded.as_release("0.1", || {
        upgraded.import(&[]);
        upgraded.items(ID)[0]["anchor"].as_str().unwrap().to_owned()
    });
    clean.import(&[]);
    assert_eq!(["heron", "crane", "swift", "egret"].map(|word| upgraded.hits(word)), [1, 1, 1, 0]);
    assert_eq!(upgraded.everything(), clean.everything());
    assert_eq!(upgraded.raw(&["sessions", "cat", ID, &anchor]).ok().out, "otter");
}

#[test]
#[ignore = "needs release 0.1"]
fn whatever_release_0_1_found_is_still_found() {
    let ((sandbox, _model), mut random) = (old_store("0.1", 30), fastrand::Rng::with_seed(1));
    let counts = |words: &String| hit_counts(&sandbox, words);
    let (queries, before) = sandbox.as_release("0.1", || {
        std::env::var("RAW_SAMPLES").iter().for_each(|samples| _ = sandbox.import(&[samples]));
        let items = Vec::from_iter(ids(&sandbox).iter().flat_map(|id| sandbox.items(id)));
        // Cut anywhere, so that they hold parts of words, paths, escapes and other scripts.
        let query = |_| {
            let text = Vec::from_iter(random.choice(&items)?["text"].as_str()?.chars());
            let words: String =
                text.iter().skip(random.usize(..=text.len())).take(random.usize(2..60)).collect();
            let whole = words
                .split_once(' ')
                .and_then(|(_, rest)| rest.rsplit_once(' '))
                .map(|(whole, _)| whole.to_owned());
            Some(whole.unwrap_or(words)).filter(|words| !words.trim().is_empty() && !words.contains('\0'))
        };
        // The numbers before the lines of a file are no longer searched, and any short number may be one.
        let is_line_number = |word: &str| word.parse::<u16>().is_ok();
        let mut queries = Vec::from_iter((0..300).filter_map(query));
        queries.retain(|words| !words.split(|c: char| !c.is_alphanumeric()).any(is_line_number));
        let before = Vec::from_iter(queries.iter().map(counts));
        (queries, before)
    });
    sandbox.set("sessions.catch_up", false);
    assert!(before.iter().filter(|found| !found.is_empty()).count() > 20);
    for (words, before) in queries.iter().zip(before) {
        let now = counts(words);
        assert!(
            before.iter().all(|(id, count)| now.get(id) >= Some(count)),
            "{words:?}: {before:?} became {now:?}"
        );
    }
}

#[test]
#[ignore = "needs release 0.2"]
fn the_commits_and_edits_of_old_shell_commands_are_known_after_the_upgrade() {
    let sandbox = Sandbox::new();
    let command = "echo 'limit = 30' > a.py; printf '[main 1a2b3c4] Set a limit\\n' || git commit";
    sandbox.as_release("0.2", || sandbox.raw(&["--shell", command]).ok());
    assert_eq!(sandbox.column("SELECT hash || ' ' || subject FROM commits"), ["1a2b3c4 Set a limit"]);
    assert_eq!(sandbox.column("SELECT path FROM file_changes"), ["a.py"]);
}

#[test]
#[ignore = "needs release 0.2"]
fn a_dry_run_leaves_the_store_to_its_own_release() {
    let sandbox = Sandbox::new();
    sandbox.as_release("0.2", || sandbox.raw(&["--shell", "true"]).ok());
    sandbox.write_claude(lines([&sandbox.claude(1, "user", "hello")]));
    assert_eq!(sandbox.import(&["--dry-run"]), [1, 0, 0]);
    sandbox.raw(&["setup", "--dry-run"]).ok();
    sandbox.as_release("0.2", || sandbox.raw(&["sessions"]).ok());
}
