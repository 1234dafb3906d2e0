//! After a first import, what is listed, searched, shown or resumed is current.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::*;

const BEHIND: &str = "the store is behind";

fn other_id(number: u32) -> String {
    format!("{number:08x}-0000-4000-8000-000000000000")
}

/// A Claude Code session of one turn, which has been imported and looked at since.
fn imported(sandbox: &Sandbox) -> Transcript {
    let mut transcript = sandbox.transcript(Agent::Claude);
    transcript.turn("first", "ok", "yes").save(&sandbox.home);
    sandbox.import(&[]);
    sandbox.listed();
    transcript
}

fn search(sandbox: &Sandbox, word: &str) -> (u64, String) {
    let ran = sandbox.raw(&["sessions", "search", "--json", word]).ok();
    (ran.json()["total_sessions"].as_u64().unwrap(), ran.err)
}

#[test]
fn nothing_is_read_before_an_import_and_an_empty_list_says_what_there_is() {
    let sandbox = Sandbox::new();
    assert!(!sandbox.raw(&["sessions"]).ok().err.contains("import"));
    sandbox.transcript(Agent::Codex).turn("otter", "", "yes").save(&sandbox.home);
    for command in [&["sessions"][..], &["sessions", "search", "otter"], &["sessions", "sources"]] {
        let ran = sandbox.raw(command).ok();
        assert!(
            ran.out.is_empty() && ran.err.contains("codex") && ran.err.contains("raw sessions import"),
            "{ran:?}"
        );
    }
}

#[test]
fn new_turns_files_folders_and_agents_are_found_by_the_next_command() {
    let sandbox = Sandbox::new();
    let mut first = imported(&sandbox);
    first.turn("otter", "", "yes").save(&sandbox.home);
    assert_eq!(search(&sandbox, "otter"), (1, String::new()));
    for (number, agent) in (1..).zip(AGENTS) {
        let mut transcript = Transcript::new(agent, &other_id(number), &sandbox.work);
        transcript.turn("heron", "", "yes").save(&sandbox.home);
        assert_eq!(sandbox.listed().len() as u32, number + 1);
        transcript.turn("stork", "", "yes").save(&sandbox.home);
        assert_eq!(sandbox.hits("stork"), u64::from(number));
    }
    let database = OpenCode::create(&sandbox.home);
    database.session("session", "ses_1", &sandbox.work);
    for word in ["crane", "egret"] {
        database.turn("ses_1", word, "yes");
        assert_eq!(sandbox.hits(word), 1);
    }
    let mut elsewhere = Transcript::new(Agent::Claude, &other_id(9), &sandbox.work);
    sandbox.write(&elsewhere.name().replace("/p/", "/q/"), &elsewhere.turn("swift", "", "yes").text);
    assert_eq!(sandbox.history(&other_id(9))[0], "user: swift");
}

#[test]
fn a_file_that_was_named_is_followed_alone_and_a_folder_whole() {
    let sandbox = Sandbox::new();
    let mut files = [1, 2, 3].map(|number| Transcript::new(Agent::Claude, &other_id(number), &sandbox.work));
    let [named, _] = [0, 1].map(|at| files[at].turn("first", "", "yes").save(&sandbox.home));
    sandbox.import(&[named.to_str().unwrap()]);
    files[..2].iter_mut().for_each(|file| _ = file.turn("otter", "", "yes").save(&sandbox.home));
    assert_eq!(sandbox.hits("otter"), 1);

    sandbox.import(&[named.parent().unwrap().to_str().unwrap()]);
    files[2].turn("otter", "", "yes").save(&sandbox.home);
    sandbox.transcript(Agent::Pi).turn("otter", "", "yes").save(&sandbox.home);
    assert_eq!(sandbox.hits("otter"), 3);
}

#[test]
fn an_export_or_backup_is_imported_only_when_asked_for() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    imported(&sandbox);
    other.save([raw_sessions::Message::user("otter")]);
    sandbox.write(
        ".claude/projects/p/export.json",
        other.raw(&["sessions", "export", "last", "--tree", "-o", "-"]).ok().out,
    );
    other.json(&["backup", sandbox.home.join(".claude/projects").to_str().unwrap()]);
    assert_eq!(search(&sandbox, "otter"), (0, String::new()));
    sandbox.import(&[]);
    assert_eq!(sandbox.hits("otter"), 1);
}

#[test]
fn sources_are_listed_outlast_their_files_and_can_be_forgotten_or_turned_off() {
    let sandbox = Sandbox::new();
    let (mut transcript, place) = (imported(&sandbox), sandbox.home.join(".claude").join("projects"));
    let listed = || {
        let mut all = sandbox.json(&["sources"])["followed"].take();
        all.as_array_mut().unwrap().iter_mut().find(|source| source["path"] == json!(place)).map(Value::take)
    };
    let source = listed().unwrap();
    assert_eq!((&source["sources"], &source["sessions"]), (&json!(["claude-code"]), &json!(1)));
    assert!(
        source["read_at"].is_string()
            && sandbox.raw(&["sessions", "sources"]).ok().out.contains("claude-code")
    );

    sandbox.set("sessions.catch_up", false);
    transcript.turn("otter", "", "yes").save(&sandbox.home);
    assert_eq!((sandbox.hits("otter"), sandbox.history(ID).len()), (0, 4));
    sandbox.set("sessions.catch_up", true);
    assert_eq!(sandbox.hits("otter"), 1);

    fs::rename(&place, sandbox.home.join("away")).unwrap();
    assert_eq!((search(&sandbox, "otter"), sandbox.history(ID).len()), ((1, String::new()), 8));
    assert_eq!(listed().unwrap()["exists"], false);
    fs::rename(sandbox.home.join("away"), &place).unwrap();

    let forget = |path: &str| sandbox.raw(&["sessions", "sources", "--forget", path]);
    forget("../.claude/projects/p").fails(1, &["as part of", "--forget"]);
    forget("../.claude").ok();
    forget("../.claude").fails(1, &["nothing at or under"]);
    transcript.turn("heron", "", "yes").save(&sandbox.home);
    assert_eq!((listed(), sandbox.hits("heron"), sandbox.history(ID).len()), (None, 0, 8));
}

#[test]
fn a_turn_in_the_oldest_of_many_sessions_is_found_by_the_next_command() {
    let sandbox = Sandbox::new();
    let mut old = sandbox.transcript(Agent::Claude);
    let path = old.turn("first", "", "yes").save(&sandbox.home);
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    for number in 0..200 {
        let mut other = Transcript::new(Agent::Claude, &other_id(number), &sandbox.work);
        sandbox.write(&other.name().replace("/p/", &format!("/p{number}/")), &other.turn("q", "", "a").text);
    }
    sandbox.import(&[]);
    settle(&sandbox);

    old.turn("otter", "", "yes").save(&sandbox.home);
    assert_eq!(search(&sandbox, "otter"), (1, String::new()));
    let mut new = Transcript::new(Agent::Claude, &other_id(999), &sandbox.work);
    sandbox.write(&new.name().replace("/p/", "/p0/deeper/"), &new.turn("heron", "", "a").text);
    assert_eq!(search(&sandbox, "heron"), (1, String::new()));
}

/// Waits until no folder is so new that every command looks through it anyway.
fn settle(sandbox: &Sandbox) {
    eventually(|| {
        sandbox.listed();
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM watched_paths WHERE stamp = 1)";
        sandbox.database().query_row(sql, [], |row| row.get::<_, bool>(0)).unwrap().then_some(())
    });
}

#[test]
fn a_title_that_an_agent_keeps_in_another_file_is_found_by_the_next_command() {
    let sandbox = Sandbox::new();
    sandbox.transcript(Agent::Codex).turn("first", "", "yes").save(&sandbox.home);
    sandbox.import(&[]);
    settle(&sandbox);
    for title in ["Otter", "Heron at last"] {
        sandbox.write(".codex/session_index.jsonl", lines(&[json!({ "id": ID, "thread_name": title })]));
        assert_eq!(sandbox.listed()[0]["title"], title);
    }
}

#[test]
fn a_folder_with_a_redacted_secret_in_its_name_is_still_followed() {
    let sandbox = Sandbox::new();
    let mut transcript = sandbox.transcript(Agent::Claude);
    let name = transcript.name().replace("/p/", "/correct-horse/");
    sandbox.write(&name, &transcript.turn("first", "", "yes").text);
    sandbox.import(&[]);
    settle(&sandbox);
    sandbox.piped(&["sessions", "redact"], "correct-horse").ok();
    for word in ["otter", "heron"] {
        sandbox.write(&name, &transcript.turn(word, "", "yes").text);
        assert_eq!(sandbox.hits(word), 1);
    }
    assert!(!sandbox.has_on_disk("correct-horse"));
}

#[test]
#[ignore = "needs unshare"]
fn a_transcript_that_cannot_be_read_is_named_by_every_command_until_it_can() {
    let sandbox = Sandbox::new();
    let path = imported(&sandbox).turn("otter", "", "yes").save(&sandbox.home);
    // In a namespace with no user mapped, even root is held to the permissions.
    let search = |mode: &str| {
        let script = format!("chmod {mode} '{}' && unshare -U $RAW sessions search otter", path.display());
        sandbox.script(&script).ok()
    };
    for _ in 0..2 {
        let ran = search("0");
        assert!(!ran.out.contains("otter") && ran.err.contains("Permission denied"), "{ran:?}");
    }
    let doctor = sandbox.script("unshare -U $RAW doctor");
    assert!(doctor.out.contains("cannot be read"), "{doctor:?}");
    let ran = search("600");
    assert!(ran.out.contains("otter") && !ran.err.contains("warning"), "{ran:?}");
}

#[test]
fn a_backup_has_all_that_the_sources_have() {
    let sandbox = Sandbox::new();
    let mut transcript = imported(&sandbox);
    for turn in 0..20 {
        transcript.aside(json!({ "type": "progress", "data": " ".repeat(1 << 20) }));
        transcript.turn(&format!("word{turn}"), "", "yes");
    }
    transcript.save(&sandbox.home);
    let restored = Sandbox::new();
    restored.import(&[&sandbox.backup()]);
    assert_eq!(restored.hits("word19"), 1);
}

#[test]
fn a_backlog_is_read_a_share_at_a_time() {
    let sandbox = Sandbox::new();
    let mut transcript = imported(&sandbox);
    for turn in 0..20 {
        transcript.aside(json!({ "type": "progress", "data": " ".repeat(1 << 20) }));
        transcript.turn(&format!("word{turn}"), "", "yes");
    }
    transcript.save(&sandbox.home);
    let (hits, errors) = search(&sandbox, "word1");
    assert!(hits == 1 && errors.contains(BEHIND) && errors.contains("raw sessions import"), "{errors}");
    assert_eq!((search(&sandbox, "word19").0, search(&sandbox, "word19")), (0, (1, String::new())));
    assert_eq!((sandbox.history(ID).len(), sandbox.branches(ID).len()), (84, 1));
}

#[test]
fn a_busy_store_answers_and_says_that_it_is_behind() {
    let sandbox = Sandbox::new();
    let mut transcript = imported(&sandbox);
    let writer = sandbox.database();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(search(&sandbox, "first"), (1, String::new()));
    transcript.turn("otter", "", "yes").save(&sandbox.home);
    let is_behind =
        |(hits, errors): (u64, String)| hits == 0 && errors.contains(BEHIND) && errors.contains("busy");
    assert!(is_behind(search(&sandbox, "otter")));
    drop(writer);

    let import = File::open(sandbox.state().join("import.lock")).unwrap();
    import.lock().unwrap();
    assert!(is_behind(search(&sandbox, "otter")));
    assert!(sandbox.raw(&["sessions", "show", ID]).ok().err.matches(BEHIND).count() == 1);
    // Wine reports an error for an unlock that has worked.
    assert!(import.unlock().is_ok() || cfg!(windows));
    assert_eq!(search(&sandbox, "otter"), (1, String::new()));
}

#[test]
#[ignore = "needs unshare"]
fn a_read_only_store_answers_and_says_that_it_is_behind() {
    let sandbox = Sandbox::new();
    imported(&sandbox).turn("otter", "", "yes").save(&sandbox.home);
    let script = "mount --bind -o ro ~/.local/state ~/.local/state && $RAW sessions search first";
    let ran =
        Ran::from(sandbox.program("unshare").args(["-Urm", "bash", "-c", script]).spawn().unwrap()).ok();
    assert!(
        ran.out.contains("first") && ran.err.contains(BEHIND) && ran.err.contains("read-only"),
        "{ran:?}"
    );
}

#[test]
fn a_bad_file_is_reported_once_by_catching_up_and_each_time_by_an_import() {
    let sandbox = Sandbox::new();
    imported(&sandbox);
    sandbox.write(&format!(".claude/projects/p/{}.jsonl", other_id(1)), "not json\n");
    assert!(search(&sandbox, "first").1.contains("line 1"));
    assert_eq!(search(&sandbox, "first"), (1, String::new()));
    for _ in 0..2 {
        sandbox.raw(&["sessions", "import"]).fails(1, &["line 1"]);
    }
}

#[test]
fn resuming_goes_on_from_the_source_and_names_its_branch_if_both_went_on() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let mut transcript = imported(&sandbox);
    transcript.turn("otter", "", "yes").save(&sandbox.home);
    let ran = sandbox.raw(&["-R", ID, "here"]).ok();
    assert!(model.last_history().to_string().contains("otter") && !ran.err.contains("both"), "{}", ran.err);

    for word in ["heron", "stork"] {
        transcript.turn(word, "", "yes").save(&sandbox.home);
        let ran = sandbox.raw(&["-c", "again"]).ok();
        assert!(
            !model.last_history().to_string().contains(word)
                && ran.err.contains("both here and in claude-code")
        );
        let errors = sandbox.raw(&["sessions", "show", ID]).ok().err;
        let command: Vec<&str> = errors.split('`').nth(1).unwrap().split(' ').skip(1).collect();
        assert!(sandbox.raw(&command).ok().out.contains(word));
    }
    let errors = sandbox.raw(&["sessions", "show", ID]).ok().err;
    sandbox.raw(&Vec::from_iter(errors.split('`').nth(3).unwrap().split(' ').skip(1))).ok();
    transcript.turn("crane", "", "yes").save(&sandbox.home);
    let shown = sandbox.raw(&["sessions", "show", ID]).ok();
    assert!(shown.out.contains("crane") && shown.err.is_empty(), "{shown:?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn editors_models_and_the_picker_see_what_is_new() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let mut transcript = imported(&sandbox);
    let mut editor = Rpc::start(&sandbox, "acp");
    editor.call("initialize", json!({ "protocolVersion": 1 }));
    transcript.retitle("Otters", true);
    transcript.save(&sandbox.home);
    assert_eq!(editor.call("session/list", json!({}))["result"]["sessions"][0]["title"], "Otters");

    transcript.turn("heron", "", "yes").save(&sandbox.home);
    sandbox.raw(&[r#"CALL sessions {"action": "search", "query": "\u0068eron"}"#]).ok();
    assert!(model.last_result().contains(r#""total_sessions":1"#));

    transcript.retitle("Storks", true);
    transcript.save(&sandbox.home);
    Terminal::start(&sandbox.command(&["-R"])).sees("Storks");
}

#[test]
fn watching_keeps_what_a_source_has_only_for_a_while() {
    let sandbox = Sandbox::new();
    let (mut transcript, log) = (imported(&sandbox), sandbox.home.join("log"));
    let mut watcher = sandbox
        .command(&["sessions", "import", "--watch"])
        .stderr(File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let said = |words: &str| eventually(|| fs::read_to_string(&log).unwrap().contains(words).then_some(()));
    said("Watching");
    let grown = transcript.turn("otter", "", "yes").save(&sandbox.home);
    said("claude-code: 0 imported, 1 updated");
    let mut elsewhere = Transcript::new(Agent::Claude, &other_id(1), &sandbox.work);
    let new =
        sandbox.write(&elsewhere.name().replace("/p/", "/q/"), &elsewhere.turn("otter", "", "yes").text);
    said("claude-code: 1 imported");
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    [grown, new].iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(sandbox.hits("otter"), 2);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn an_empty_list_in_a_subfolder_points_to_the_repository() {
    let sandbox = Sandbox::new();
    sandbox.write("work/.git/HEAD", "ref: refs/heads/main");
    sandbox.write("work/src/main.rs", "");
    sandbox.save([raw_sessions::Message::user("otter")]);
    sandbox.save_at(&sandbox.home, 0, [raw_sessions::Message::user("heron")]);
    let ran = sandbox.script("cd src && $RAW sessions && $RAW sessions --repo").ok();
    assert!(ran.err.contains("has some. List them with: raw sessions --repo"), "{}", ran.err);
    assert!(ran.out.contains("otter") && !ran.out.contains("heron"));
}

#[test]
fn last_is_the_session_that_an_agent_has_only_just_begun_even_for_a_change() {
    let sandbox = Sandbox::new();
    sandbox.write_claude("");
    sandbox.import(&[]);
    sandbox.save([raw_sessions::Message::user("earlier")]);
    let mut record = sandbox.claude(1, "user", "later");
    record["timestamp"] = raw_sessions::Timestamp::now().to_string().into();
    sandbox.write_claude(lines([&record]));
    assert_eq!(sandbox.json(&["pin", "last"])["sessions"][0]["id"], ID);
}
