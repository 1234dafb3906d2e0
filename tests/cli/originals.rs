//! What a source held is kept byte for byte, and belongs to its session.

use std::fs;

use raw_sessions::OriginalKind;
use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "ghp_4fT9xQ2mL7vR1cZ8bN5kW3yH6jD0sAeUgP2o";

/// Text that does not compress.
fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    String::from_iter((0..length).map(|n| if n % 9 == 8 { ' ' } else { random.alphanumeric() }))
}

fn size(sandbox: &Sandbox) -> u64 {
    sandbox.listed()[0]["bytes"].as_u64().unwrap()
}

fn texts(sandbox: &Sandbox) -> Vec<String> {
    sandbox.kept().into_iter().map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect()
}

/// A session in which `text` is only in a field that no item has.
fn with_hidden(sandbox: &Sandbox, text: &str) -> String {
    let mut answer = sandbox.claude(2, "assistant", "done");
    answer["toolUseResult"] = json!({ "originalFile": text });
    lines(&[sandbox.claude(1, "user", "edit it"), answer])
}

#[test]
fn a_file_is_kept_as_it_was_saved_whatever_could_be_read_of_it() {
    let sandbox = Sandbox::new();
    let [first, second] = [1, 2].map(|n| sandbox.claude(n, "user", "二 é"));
    let mut bytes = format!("\u{feff}{first}\r\n\r\n{{\"type\": \"novel\"}}\nnot JSON ").into_bytes();
    bytes.extend(b"\xff\x00\n".iter().chain(format!("  {second}\n{{\"half\":").as_bytes()));
    let path = sandbox.write_claude(&bytes);
    sandbox.import(&[]);
    fs::remove_file(&path).unwrap();
    assert_eq!(sandbox.original(ID), bytes);

    let exported = sandbox.json(&["export", ID, "--format", "original"]);
    assert_eq!(fs::read(exported["path"].as_str().unwrap()).unwrap(), bytes);
    assert_eq!(sandbox.json(&["stats"])["originals"], 1);
}

#[test]
fn every_source_is_kept_and_of_a_database_only_the_sessions_own_rows() {
    let sandbox = Sandbox::new();
    sandbox.furnish();
    sandbox.import_home();
    let store = sandbox.store();
    for id in sandbox.ids() {
        let kept = kept_in(&store, &id);
        assert!(!kept.is_empty(), "{:?}", store.session(id.parse().unwrap()));
        for (original, bytes) in kept {
            let source = fs::read(&original.path).unwrap();
            match original.kind {
                OriginalKind::Transcript | OriginalKind::SideFile => assert_eq!(bytes, source),
                OriginalKind::Record => {
                    assert!(memchr::memmem::find(&source, &bytes).is_some(), "{original:?}")
                }
                _ => assert!(bytes.starts_with(b"{"), "{original:?}"),
            }
        }
    }

    let other = Sandbox::new();
    let database = OpenCode::create(&other.home);
    database.0.execute_batch("CREATE TABLE account (token); INSERT INTO account VALUES ('hunter2')").unwrap();
    for name in ["otter", "heron"] {
        database.session("session", &format!("ses_{name}"), &other.work);
        database.turn(&format!("ses_{name}"), name, "yes");
    }
    other.import(&[]);
    let rows = String::from_utf8(other.original("ses_otter")).unwrap();
    assert!(rows.contains("otter") && !rows.contains("heron") && !rows.contains("hunter2"), "{rows}");
    other.raw(&["sessions", "restore", "ses_otter"]).fails(1, &["other sessions", "--format original"]);
}

#[test]
fn an_original_costs_little_more_than_its_items_and_a_turn_only_its_own_bytes() {
    let [with, without] = [true, false].map(|keeps| {
        let sandbox = Sandbox::new();
        sandbox.set("sessions.keep_originals", keeps);
        let mut transcript = sandbox.transcript(Agent::Claude);
        (0..100).for_each(|n| _ = transcript.turn("q", &noise(n, 10_000), "a"));
        transcript.save(&sandbox.home);
        sandbox.import(&[]);
        let before = size(&sandbox);
        transcript.turn("more", &noise(100, 1000), "a").save(&sandbox.home);
        sandbox.import(&[]);
        assert_eq!(sandbox.kept().len(), usize::from(keeps));
        (before, size(&sandbox) - before)
    });
    assert!(with.0 < without.0 * 11 / 10 && with.1 < 3000, "{with:?} {without:?}");
}

#[test]
fn what_a_cut_or_rewritten_file_lost_is_an_earlier_version() {
    let sandbox = Sandbox::new();
    let records = [1, 2, 3].map(|n| sandbox.claude(n, "user", format!("prompt {n}")));
    let states = [lines(&records), lines(&records[..1]), lines(&records[..2]).replace("prompt 1", "another")];
    for state in &states {
        sandbox.write_claude(state);
        sandbox.import(&[]);
    }
    assert_eq!(texts(&sandbox), states);
    let export = |flags: &[&str]| {
        sandbox.raw(&[&["sessions", "export", ID, "--format", "original", "-o", "-"], flags].concat())
    };
    assert_eq!([export(&["--version", "1"]).ok().out, export(&[]).ok().out], [&*states[0], &states[2]]);
    export(&["--version", "4"]).fails(2, &["raw sessions originals"]);
    assert_eq!(sandbox.raw(&["sessions", "originals", ID]).ok().out.lines().count(), 4);
}

#[test]
fn sources_that_still_exist_are_kept_once_originals_are_turned_on() {
    let sandbox = Sandbox::new();
    sandbox.set("sessions.keep_originals", false);
    let text = with_hidden(&sandbox, "old");
    sandbox.write_claude(&text);
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "export", ID, "--format", "original"]).fails(1, &["keep_originals"]);
    sandbox.set("sessions.keep_originals", true);
    assert_eq!((texts(&sandbox), sandbox.history(ID).len()), (vec![text], 2));
}

#[test]
#[ignore = "needs release 0.2"]
fn so_are_those_that_release_0_2_imported() {
    let sandbox = Sandbox::new();
    let text = with_hidden(&sandbox, "old");
    sandbox.write_claude(&text);
    sandbox.as_release("0.2", || sandbox.import(&[]));
    assert_eq!((texts(&sandbox), sandbox.history(ID).len()), (vec![text], 2));
}

#[test]
fn an_original_goes_with_its_session_and_never_into_a_fork() {
    for way in ["delete", "exclude", "expire"] {
        let sandbox = Sandbox::new();
        let path = sandbox.write_claude(with_hidden(&sandbox, &noise(1, 200_000)));
        sandbox.import(&[]);
        fs::remove_file(path).unwrap();
        let payloads = || fs::read_dir(sandbox.state().join("payloads")).unwrap().count();
        assert_eq!(payloads(), 1);
        match way {
            "delete" => {
                let fork = sandbox.store().fork(ID.parse().unwrap(), None).unwrap();
                assert!(kept_in(&sandbox.store(), &fork.to_string()).is_empty());
                sandbox.json(&["delete", ID, "--yes"])
            }
            "exclude" => sandbox.json(&["exclude", ".", "--purge", "--yes"]),
            _ => {
                sandbox.json(&["unpin", ID]);
                sandbox.set("sessions.retention_days", 7);
                let later = || jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * 9);
                sandbox.json(&["stats"]);
                raw_sessions::Store::options().clock(later).open(sandbox.state()).unwrap().sweep().unwrap();
                Value::Null
            }
        };
        assert_eq!((way, payloads(), &sandbox.json(&["stats"])["originals"]), (way, 0, &json!(0)));
    }
}

#[test]
fn damage_is_found_is_never_handed_out_and_is_mended_from_the_source() {
    let sandbox = Sandbox::new();
    let text = with_hidden(&sandbox, &noise(1, 200_000));
    let path = sandbox.write_claude(&text);
    sandbox.import(&[]);
    let payload = fs::read_dir(sandbox.state().join("payloads")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&payload).unwrap();
    bytes[5000] ^= 1;
    fs::remove_file(&payload).and_then(|()| fs::write(&payload, bytes)).unwrap();
    fs::remove_file(&path).unwrap();

    assert_eq!(sandbox.raw(&["sessions", "verify"]).status, 1);
    let exported = sandbox.raw(&["sessions", "export", ID, "--format", "original", "-o", "-"]);
    assert_eq!((exported.status, exported.out.as_str()), (1, ""));
    assert!(sandbox.raw(&["sessions", "restore", ID]).status == 1 && !path.exists());

    sandbox.write_claude(&text);
    sandbox.import(&["--force"]);
    sandbox.raw(&["sessions", "verify"]).ok();
    assert_eq!(texts(&sandbox), [text]);
}

#[test]
fn a_backup_has_every_version_and_merging_it_again_adds_none() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    for seed in [1, 2] {
        sandbox.write_claude(with_hidden(&sandbox, &noise(seed, 50_000)));
        sandbox.import(&[]);
    }
    for _ in 0..2 {
        sandbox.merge_into(&other);
        other.merge_into(&sandbox);
        assert_eq!((texts(&other).len(), texts(&other)), (2, texts(&sandbox)));
    }
}

#[test]
fn a_secret_that_only_an_original_has_is_found_and_erased_from_every_version() {
    let sandbox = Sandbox::new();
    let state = |n: u32| with_hidden(&sandbox, &format!("{n}\nTOKEN=\"{KEY}\"\n{}", noise(1, 50_000)));
    for n in [1, 2] {
        sandbox.write_claude(state(n));
        sandbox.import(&[]);
    }
    let listed = sandbox.raw(&["sessions", "secrets"]).out;
    assert!(listed.contains("github") && listed.contains("original") && !listed.contains(KEY), "{listed}");
    assert!(
        sandbox
            .raw(&["sessions", "export", ID, "--format", "original", "-o", "-"])
            .ok()
            .err
            .contains("secret")
    );

    sandbox.raw(&["sessions", "secrets", "--redact", "--yes"]).ok();
    // The source still has it, and goes on growing.
    let grown = state(2) + &lines(&[sandbox.claude(3, "user", format!("again {KEY}"))]);
    sandbox.write_claude(&grown);
    sandbox.import(&[]);
    sandbox.import(&["--force"]);
    let kept = texts(&sandbox);
    assert!(
        kept.iter().flat_map(|text| text.lines()).all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
    let mark = sandbox.history(ID)[2].replace("user: again ", "");
    assert_eq!(kept, [state(1), grown].map(|text| text.replace(KEY, &mark)));
    assert!(!sandbox.has_on_disk(KEY));
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn erasing_a_secret_from_items_leaves_their_original_whole() {
    let sandbox = Sandbox::new();
    let mut transcript = sandbox.transcript(Agent::Codex);
    (0..30).for_each(|n| _ = transcript.turn("q", &format!("{} {KEY}", noise(n, 9000)), "a"));
    let text = transcript.text.clone();
    fs::remove_file((transcript.save(&sandbox.home), sandbox.import(&[])).0).unwrap();
    sandbox.piped(&["sessions", "redact"], KEY).ok();
    assert!(texts(&sandbox) == [text.replace(KEY, "[redacted]")]);
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn a_secret_is_erased_where_json_within_json_escapes_its_letters() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[sandbox.claude(1, "user", r#"{"p": "{\"k\": \"hunter2p\\u00e4ssword\"}"}"#)]);
    sandbox.piped(&["sessions", "redact"], "hunter2pässword").ok();
    assert!(![texts(&sandbox), sandbox.history(ID)].concat().iter().any(|text| text.contains("hunter2")));
}

#[test]
fn a_better_importer_reads_the_original_of_a_source_that_is_gone() {
    let sandbox = Sandbox::new();
    let records = [1, 2].map(|n| sandbox.claude(n, "user", format!("prompt {n}")));
    let path = sandbox.write_claude(lines(&records));
    sandbox.import(&[]);
    fs::remove_file(&path).unwrap();
    // This is the store as an importer that missed the second record would have left it.
    let poorer = Sandbox::new();
    poorer.set("sessions.keep_originals", false);
    fs::remove_file((poorer.write_claude(lines(&records[..1])), poorer.import(&[])).0).unwrap();
    let database = poorer.database();
    database.execute("ATTACH ? AS better", [sandbox.state().join("sessions.sqlite").to_str()]).unwrap();
    let copy =
        "INSERT INTO originals SELECT * FROM better.originals; UPDATE originals SET importer_version = 1;
                INSERT INTO original_pieces SELECT * FROM better.original_pieces";
    database.execute_batch(copy).unwrap();

    poorer.set("sessions.keep_originals", true);
    assert_eq!(poorer.history(ID), ["user: prompt 1", "user: prompt 2"]);
    assert_eq!(poorer.import(&[]), [0, 0, 0]);
    assert_eq!(poorer.store().verify(|_, _| {}).unwrap().stray_files, [""; 0]);
}

/// Deletes every source, and has the importers read the originals in their place.
fn assert_rereading_changes_nothing(sandbox: &Sandbox) {
    let before = (sandbox.everything(), sandbox.tokens(), sandbox.kept().len());
    for (original, _) in sandbox.kept() {
        let _ = fs::remove_file(original.path);
    }
    let report = sandbox.json(&["import", "--force"]);
    assert_eq!([&report["imported"], &report["updated"]], [0, 0], "{report}");
    assert!(report["unchanged"].as_u64().unwrap() >= sandbox.ids().len() as u64, "{report}");
    assert_eq!((sandbox.everything(), sandbox.tokens(), sandbox.kept().len()), before);
}

#[test]
fn every_importer_reads_from_its_originals_what_it_read_from_its_sources() {
    let sandbox = Sandbox::new();
    sandbox.furnish();
    sandbox.import_home();
    assert_rereading_changes_nothing(&sandbox);
}

#[test]
#[ignore = "needs the samples"]
fn so_it_does_for_what_the_real_programs_wrote() {
    for variable in ["RAW_SAMPLES", "RAW_MORE_SAMPLES"] {
        let Ok(samples) = std::env::var(variable) else { return println!("{variable} is not set") };
        let sandbox = Sandbox::new();
        sandbox.script(&format!("cp -r '{samples}' copy && chmod -R u+w copy")).ok();
        sandbox.raw(&["sessions", "import", "copy"]);
        assert_rereading_changes_nothing(&sandbox);
    }
}
