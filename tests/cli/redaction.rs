//! A secret that was redacted is nowhere in the store, and stays out of it.

use raw_sessions::{Call, Message, Reasoning, Usage};
use serde_json::json;

use crate::support::*;

const SECRET: &str = "sk\"zebra9quartz";

/// Whether the state folder holds the secret's word: in any file, any payload, or anything that reads back.
fn holds_secret(sandbox: &Sandbox) -> bool {
    let has = |bytes: &[u8]| bytes.windows(8).any(|window| window == b"a9quartz");
    let in_file = |path: &std::path::Path| {
        let bytes = std::fs::read(path).unwrap();
        has(&bytes) || path.extension() == Some("zst".as_ref()) && has(&zstd::decode_all(&bytes[..]).unwrap())
    };
    let in_session = |session: &serde_json::Value| {
        has(&sandbox
            .raw(&["sessions", "export", session["id"].as_str().unwrap(), "--tree", "--output", "-"])
            .ok()
            .bytes)
    };
    let mut files = walkdir::WalkDir::new(sandbox.state()).into_iter().map(Result::unwrap);
    files.any(|file| file.file_type().is_file() && in_file(file.path()))
        || sandbox.listed().iter().any(in_session)
}

#[test]
fn a_secret_that_a_colour_code_splits_is_redacted_now_and_when_it_comes_again() {
    let sandbox = Sandbox::new();
    let coloured = "got \x1b[01;31m\x1b[Khunt\x1b[m\x1b[Kerzwolfzebra here";
    sandbox.save([Message::user("look"), Message::assistant(coloured)]);
    assert_eq!(
        sandbox.piped(&["sessions", "redact", "--json"], "hunterzwolfzebra").ok().json()["occurrences"],
        1
    );
    sandbox.import_claude(&[sandbox.claude(1, "user", coloured)]);
    assert_eq!([sandbox.hits("hunterzwolfzebra"), sandbox.hits("redacted")], [0, 2]);
    assert!(!sandbox.has_on_disk("zwolfzebra"));
}

#[test]
fn a_redacted_secret_is_nowhere_and_no_import_brings_it_back() {
    let sandbox = Sandbox::new();
    let records =
        [sandbox.claude(1, "user", format!("key {SECRET}")), sandbox.claude(2, "assistant", "more")];
    sandbox.write_claude(lines(&records[..1]));
    sandbox.import(&[]);
    let across_frames = format!("{} {SECRET} {}", "x".repeat((1 << 20) - 5), "otter ".repeat(9));
    let mut call = Message::tool_call(Call::new(SECRET, "bash"), json!({ "command": SECRET }).to_string());
    call.reasoning.push(Reasoning::new(SECRET));
    let id = sandbox.save([Message::user(SECRET), call, Message::assistant(across_frames)]);
    let deleted = sandbox.save([Message::user(SECRET)]);
    sandbox.raw(&["sessions", "delete", &deleted.to_string()]).ok();
    let mut session = sandbox.store().resume(id).unwrap();
    session.compact(SECRET, session.context().unwrap()).unwrap();
    session.attach(SECRET, SECRET).unwrap();
    session.record_usage(SECRET, Usage::default()).unwrap();
    session.delegate().unwrap().begin_turn(Message::user(SECRET)).unwrap();

    sandbox.piped(&["sessions", "redact"], "short").fails(2, &["8 characters"]);
    assert_eq!(
        sandbox.piped(&["sessions", "redact", "--dry-run", "--json"], SECRET).ok().json()["occurrences"],
        14
    );
    sandbox.piped(&["sessions", "redact"], SECRET).fails(1, &["open for writing"]);
    drop(session);
    assert!(holds_secret(&sandbox));
    assert!(sandbox.piped(&["sessions", "redact"], format!("{SECRET}\r\n")).ok().err.contains("backups"));
    assert!(!holds_secret(&sandbox));
    sandbox.raw(&["sessions", "verify"]).ok();
    assert_eq!(sandbox.json(&["search", "--exact", "otter", "redacted"])["total_sessions"], 1);

    sandbox.write_claude(lines(&records));
    assert!(sandbox.import(&[]) == [0, 1, 0] && !holds_secret(&sandbox));
    assert_eq!(sandbox.history(ID), ["user: key [redacted]", "assistant: more"]);
    assert!(sandbox.import(&["--force"]) == [0, 0, 1] && !holds_secret(&sandbox));
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn an_open_reader_keeps_a_redaction_or_a_vacuum_from_claiming_success() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user(SECRET)]);
    let reader = sandbox.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM items").unwrap();
    sandbox.raw(&["sessions", "delete", &id.to_string()]).ok();
    sandbox.piped(&["sessions", "redact"], SECRET).fails(1, &["open reader"]);
    reader.execute_batch("COMMIT").unwrap();
    assert!(sandbox.json(&["vacuum"])["complete"] == true && !holds_secret(&sandbox));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_redaction_reaches_the_pieces_in_previews_and_stubs() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let key: String = (0..150).map(|line| format!("line{line}é-a9quartz\n")).collect();
    sandbox.write("work/key", &key);
    sandbox.raw(&[&key]).ok();
    sandbox.raw(&["-c", "--shell", "cat key"]).ok();
    sandbox.raw(&["-c", "--compact"]).ok();
    sandbox.piped(&["sessions", "redact"], &key).ok();
    assert!(!holds_secret(&sandbox));
    sandbox.raw(&["-c", "go on"]).ok();
    assert!(model.last().to_string().contains(r"[redacted]\n["));
}

#[test]
fn a_source_that_repeats_a_redacted_message_does_not_bring_the_secret_back() {
    let sandbox = Sandbox::new();
    let said = |id: &str, parent: Option<&str>, role: &str, text: &str| json!({ "type": "message", "id": id, "parentId": parent, "message": { "role": role, "content": text } });
    let records = [
        json!({ "type": "session", "version": 3, "id": ID, "cwd": "/w" }),
        said("a", None, "user", SECRET),
        said("b", Some("a"), "assistant", "one"),
        said("c", Some("a"), "assistant", "a branch in mid-turn"),
        json!({ "type": "compaction", "id": "d", "parentId": "c", "summary": "gist", "firstKeptEntryId": "a" }),
    ];
    sandbox.write(".pi/agent/sessions/w/1.jsonl", lines(&records[..3]));
    sandbox.import(&[]);
    sandbox.piped(&["sessions", "redact"], SECRET).ok();
    sandbox.write(".pi/agent/sessions/w/1.jsonl", lines(&records));
    assert!(sandbox.import(&[]) == [0, 1, 0] && !holds_secret(&sandbox));
    assert_eq!(
        sandbox.history(ID),
        ["user: [redacted]", "assistant: a branch in mid-turn", "compaction: gist"]
    );
}

fn redact(sandbox: &Sandbox) {
    sandbox.piped(&["sessions", "redact"], SECRET).ok();
    assert!(!holds_secret(sandbox));
}

#[test]
#[cfg_attr(windows, ignore = "its secret is no name for a folder there")]
fn a_secret_in_the_name_of_a_folder_is_redacted_time_and_again() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let folder = sandbox.work.join(SECRET);
    std::fs::create_dir(&folder).unwrap();
    for _ in 0..2 {
        Ran::from(sandbox.command(&[SECRET]).current_dir(&folder).spawn().unwrap()).ok();
        redact(&sandbox);
    }
    assert_eq!(sandbox.json(&["usage", "--by", "workspace"])["rows"][0]["requests"], 2);
}

#[test]
#[cfg_attr(windows, ignore = "its secret is no name for a folder there")]
fn a_new_session_that_copies_the_secret_is_imported_without_it() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.claude(1, "user", format!("key {SECRET}"));
    sandbox.import_claude([&record]);
    redact(&sandbox);
    (record["cwd"], record["gitBranch"]) = (format!("/{SECRET}").into(), SECRET.into());
    let large = sandbox.claude(2, "assistant", format!("{}{SECRET}", "x ".repeat(40_000)));
    let resumed = ID.replacen("aa", "bb", 1);
    sandbox.write(&format!(".claude/projects/{SECRET}/{resumed}.jsonl"), lines([&record, &large]));
    assert!(sandbox.import(&[]) == [1, 0, 1] && !holds_secret(&sandbox));
    assert_eq!(sandbox.history(&resumed)[0], "user: key [redacted]");
    assert_eq!(sandbox.json(&["import"])["bytes_read"], 0);
}

#[test]
fn a_redaction_travels_with_a_merge_in_either_direction() {
    let [home, fresh, earlier] = [(); 3].map(|()| Sandbox::new());
    let title = json!({ "type": "custom-title", "customTitle": format!("about {SECRET}") });
    let transcript = home.write_claude(lines(&[home.claude(1, "user", SECRET), title]));
    home.import(&[]);
    let native = home.save([Message::user(SECRET), Message::assistant("x ".repeat(40_000) + SECRET)]);
    home.merge_into(&earlier);
    redact(&home);

    assert!(earlier.merge_into(&home) == [0, 0, 2] && !holds_secret(&home));
    home.merge_into(&fresh);
    assert!(fresh.import(&[transcript.to_str().unwrap()]) == [0, 0, 1] && !holds_secret(&fresh));
    home.merge_into(&earlier);
    assert!(!holds_secret(&earlier));
    assert_eq!(earlier.branches(ID), ["[redacted]"]);
    assert_eq!(earlier.items(&native.to_string()), home.items(&native.to_string()));
}

#[test]
fn forcing_a_deleted_session_back_brings_no_secret_with_it() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[sandbox.claude(1, "user", "deleted")]);
    sandbox.save([Message::user(SECRET)]);
    let backup = sandbox.backup();
    redact(&sandbox);
    sandbox.raw(&["sessions", "delete", "--yes", ID]).ok();
    assert_eq!(
        [sandbox.import(&[&backup, "--force", "--dry-run"]), sandbox.import(&[&backup, "--force"])],
        [[1, 0, 1]; 2]
    );
    assert!(!holds_secret(&sandbox));
}

#[test]
fn a_redacted_export_and_its_transcript_are_one_conversation_in_either_order() {
    let [home, export_first, transcript_first] = [(); 3].map(|()| Sandbox::new());
    let transcript = home.write_claude(lines(&[
        home.claude(1, "user", format!("key {SECRET}")),
        home.claude(2, "assistant", "ok"),
    ]));
    home.import(&[]);
    redact(&home);
    let export =
        home.write("export.json", home.raw(&["sessions", "export", ID, "--tree", "--output", "-"]).ok().out);
    for (store, order) in
        [(&export_first, [&export, &transcript]), (&transcript_first, [&transcript, &export])]
    {
        order.iter().for_each(|path| _ = store.import(&[path.to_str().unwrap()]));
    }
    assert_eq!(
        [export_first.branches(ID), transcript_first.branches(ID)],
        [["key [redacted] ok".to_owned()], [format!("key {SECRET} ok")]]
    );
}

#[test]
fn a_second_redaction_travels_like_the_first() {
    let (a, b) = (Sandbox::new(), Sandbox::new());
    for _ in 0..2 {
        b.save([Message::user(SECRET)]);
        redact(&a);
        a.merge_into(&b);
        assert!(!holds_secret(&b));
    }
}

#[test]
fn a_title_that_was_cut_in_the_middle_of_a_secret_loses_that_piece() {
    let (sandbox, key) = (Sandbox::new(), format!("{SECRET}{}", "k".repeat(40)));
    let title = json!({ "type": "custom-title", "customTitle": "t".repeat(480) + &key });
    sandbox.import_claude(&[sandbox.claude(1, "user", "one"), title]);
    sandbox.piped(&["sessions", "redact"], key).ok();
    assert!(!holds_secret(&sandbox));
}

#[test]
fn a_redaction_leaves_no_hash_of_the_old_prompt_in_an_export() {
    let sandbox = Sandbox::new();
    sandbox.import_claude([&sandbox.claude(1, "user", format!("log in with {SECRET}"))]);
    let export = || sandbox.raw(&["sessions", "export", ID, "--tree", "-o", "-"]).ok();
    let old_uid = export().json()["nodes"][0]["uid"].as_str().unwrap().to_owned();
    redact(&sandbox);
    assert!(!export().out.contains(&old_uid));
}
