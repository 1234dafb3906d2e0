//! Bringing a backup up to date.

use std::fs;
use std::time::Instant;

use raw_sessions::{Message, Store, Unfinished};

use crate::support::*;

/// A sandbox whose store is the backup in `~/copy`.
fn copy_of(sandbox: &Sandbox) -> Sandbox {
    Sandbox::on_store_in(sandbox.home.join("copy"))
}

/// Copies the store, and returns a function that puts that copy back.
fn snapshot(sandbox: &Sandbox) -> impl FnOnce() {
    let (store, snapshot) = (sandbox.state(), sandbox.home.join("snapshot"));
    copy_folder(&store, &snapshot);
    move || fs::remove_dir_all(&store).and_then(|()| fs::rename(snapshot, store)).unwrap()
}

/// What tells a file from another that has taken its name.
fn identity(file: &fs::Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(file);
    #[cfg(windows)]
    return std::os::windows::fs::MetadataExt::creation_time(file);
}

fn large(word: &str) -> Message {
    Message::assistant(format!("{word} ").repeat(10_000))
}

#[test]
fn a_second_backup_reuses_payload_files_and_loses_what_was_deleted_or_redacted() {
    let (sandbox, backup) = (Sandbox::new(), ["backup", "../copy"]);
    sandbox.expire_after_a_week();
    let [kept, deleted, _] =
        ["otter", "regretted", "hunter2hunter2"].map(|word| sandbox.save([Message::user(word), large(word)]));
    assert_eq!(sandbox.json(&backup)["updated"], false);
    let files = || {
        let payloads = fs::read_dir(sandbox.home.join("copy/raw/payloads")).unwrap();
        Vec::from_iter(
            payloads
                .map(|file| file.unwrap().metadata().unwrap())
                .map(|file| (identity(&file), file.modified().unwrap())),
        )
    };
    let (before, copy) = (files(), copy_of(&sandbox));

    let print = sandbox.command_printing("long", &"badger\n".repeat(9000));
    sandbox.raw(&["-R", &kept.to_string(), "--title", "Named", "--shell", &print]).ok();
    sandbox.import_claude(&[sandbox.claude(1, "user", "imported"), sandbox.claude(2, "assistant", "too")]);
    sandbox.store().delete(deleted, Unfinished::Refuse).unwrap();
    sandbox.save_at(&sandbox.work, 9, [Message::user("expired")]);
    assert_eq!(sandbox.json(&backup)["updated"], true);
    assert_eq!((copy.everything(), copy.tokens(), copy.listed().len()), (sandbox.everything(), (100, 5), 3));
    assert_eq!((files().iter().filter(|file| before.contains(file)).count(), files().len()), (2, 3));
    assert_eq!(["otter", "badger", "regretted", "expired"].map(|word| copy.hits(word)), [1, 1, 0, 0]);

    sandbox.piped(&["sessions", "redact"], "hunter2hunter2").ok();
    sandbox.json(&backup);
    assert_eq!(
        (copy.everything(), copy.hits("hunter2hunter2"), copy.hits("redacted")),
        (sandbox.everything(), 0, 1)
    );
    assert!(!copy.has_on_disk("hunter2"));
}

#[test]
fn damage_does_not_spread_to_a_backup_and_no_other_folder_is_overwritten() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let (id, folder) = (sandbox.save([Message::user("whole")]), sandbox.home.join("copy"));
    let backup = ["sessions", "backup", folder.to_str().unwrap()];
    sandbox.raw(&backup).ok();
    sandbox.database().execute_batch("UPDATE items SET record = x'00'").unwrap();
    sandbox.store().rename(id, "Changed").unwrap();
    sandbox.raw(&backup).ok();
    assert_eq!(copy_of(&sandbox).everything()[&id.to_string()], ("Changed".into(), vec!["whole".into()]));

    other.raw(&backup).fails(1, &["of another store", "another folder", "raw sessions import"]);
    sandbox
        .raw(&["sessions", "backup", sandbox.state().parent().unwrap().to_str().unwrap()])
        .fails(1, &["is no backup"]);
    let thesis = sandbox.write("papers/raw/thesis.txt", "mine");
    sandbox.raw(&["sessions", "backup", "../papers"]).fails(1, &["is no backup"]);
    let left = walkdir::WalkDir::new(sandbox.home.join("papers")).into_iter().flatten();
    let files = left.filter(|entry| entry.file_type().is_file());
    assert_eq!(Vec::from_iter(files.map(|file| file.into_path())), [thesis]);

    // A store that it has been restored into takes it over.
    other.import(&[folder.to_str().unwrap()]);
    other.raw(&backup).ok();
}

#[test]
fn a_store_that_was_put_back_from_a_snapshot_gives_a_true_backup_and_takes_nothing_from_it() {
    let sandbox = Sandbox::new();
    let base = sandbox.echo(&[], "base");
    let roll_back = snapshot(&sandbox);
    let alpha = sandbox.echo(&[], "alpha");
    sandbox.echo(&["-R", &base], "lost");
    sandbox.json(&["backup", "../copy"]);
    roll_back();
    let [bravo, charlie] = ["bravo", "charlie"].map(|word| sandbox.echo(&[], word));
    sandbox.echo(&["-R", &base], "later");
    let report = sandbox.json(&["backup", "../copy"]);

    let copy = copy_of(&sandbox);
    for (session, words) in
        [(&bravo, "bravo"), (&charlie, "charlie"), (&alpha, "alpha"), (&base, "base later lost")]
    {
        let sql = format!(
            "SELECT rtrim(text, char(10, 13)) FROM messages WHERE session = '{session}' AND role = 'tool_result' ORDER BY 1"
        );
        assert_eq!(copy.column(&sql), Vec::from_iter(words.split(' ')));
    }
    assert_eq!((copy.history(&base), &report["kept_sessions"]), (sandbox.history(&base), &2.into()));
    copy.raw(&["sessions", "verify"]).ok();
}

#[test]
fn a_damaged_payload_in_a_backup_is_mended_and_a_sound_one_is_not_spoilt() {
    for is_backup_spoilt in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.save([Message::user(String::from_iter((0..20_000).map(|n| format!("{n}\n"))))]);
        sandbox.json(&["backup", "../copy"]);
        let spoilt = if is_backup_spoilt { sandbox.home.join("copy/raw") } else { sandbox.state() };
        let payload = fs::read_dir(spoilt.join("payloads")).unwrap().next().unwrap().unwrap().path();
        let mut bytes = fs::read(&payload).unwrap();
        bytes[99..103].copy_from_slice(b"XXXX");
        fs::write(payload, bytes).unwrap();
        sandbox.json(&["backup", "../copy"]);
        copy_of(&sandbox).raw(&["sessions", "verify"]).ok();
    }
}

#[test]
fn the_backup_of_an_older_release_is_read_as_it_is_and_can_be_brought_up_to_date() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stores/0.2/conversation");
    let sandbox = Sandbox::new();
    copy_folder(fixture, sandbox.home.join("copy/raw"));
    let database = sandbox.home.join("copy/raw/sessions.sqlite");
    rusqlite::Connection::open(&database)
        .unwrap()
        .execute_batch("UPDATE store SET is_backup = TRUE")
        .unwrap();
    let (copy, bytes) = (copy_of(&sandbox), fs::read(&database).unwrap());
    let texts = copy.column("SELECT text FROM messages ORDER BY 1");
    assert!(!texts.is_empty() && fs::read(&database).unwrap() == bytes);

    sandbox.import(&["../copy"]);
    assert_eq!(sandbox.json(&["backup", "../copy"])["kept_sessions"], 0);
    assert_eq!(copy.column("SELECT text FROM messages ORDER BY 1"), texts);
}

#[test]
fn a_backup_that_is_killed_while_it_is_updated_is_as_it_was_or_as_it_should_be() {
    let (sandbox, mut random, mut usual) = (Sandbox::new(), fastrand::Rng::with_seed(1), None);
    let state = |store: Store| {
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
        Vec::from_iter(
            store.list(&Default::default()).unwrap().sessions.into_iter().map(|session| session.id),
        )
    };
    sandbox.json(&["backup", "../copy"]);
    let mut before = Vec::new();
    for round in 0..crate::campaign::size(12, 200) {
        let old = state(sandbox.store()).get(2).copied();
        old.into_iter().for_each(|id| sandbox.store().delete(id, Unfinished::Refuse).unwrap());
        sandbox.save((0..6).map(|n| large(&format!("w{round}-{n}"))));
        let (mut child, began) = (sandbox.spawn(&["sessions", "backup", "../copy"]), Instant::now());
        if let Some(usual) = usual {
            std::thread::sleep(std::time::Duration::mul_f64(usual, random.f64()));
            child.kill().unwrap();
        }
        let ran = Ran::from(child);
        assert!(ran.status == 0 || was_killed(ran.status) && !ran.err.contains("error"), "{ran:?}");
        usual.get_or_insert(began.elapsed());
        let now = state(Store::open(sandbox.home.join("copy/raw")).unwrap());
        assert!(now == before || now == state(sandbox.store()));
        before = now;
    }
    sandbox.json(&["backup", "../copy"]);
    assert_eq!(copy_of(&sandbox).everything(), sandbox.everything());
}

#[test]
fn a_rolled_back_store_takes_no_name_usage_or_turn_from_its_backup_even_after_a_redaction() {
    let sandbox = Sandbox::new();
    let [continued, renamed] = ["continued", "renamed"].map(|word| sandbox.echo(&[], word));
    let roll_back = snapshot(&sandbox);
    sandbox.echo(&["-R", &continued], "unique");
    sandbox.json(&["rename", &renamed, "Named"]);
    sandbox
        .import_claude(&[sandbox.claude(1, "user", "deleted"), sandbox.claude(2, "assistant", "with usage")]);
    sandbox.json(&["delete", "--yes", ID]);
    sandbox.json(&["backup", "../copy"]);
    roll_back();
    sandbox.echo(&["-R", &continued], "hunter2hunter2");
    sandbox.piped(&["sessions", "redact"], "hunter2hunter2").ok();
    sandbox.json(&["backup", "../copy"]);

    let copy = copy_of(&sandbox);
    assert_eq!((copy.hits("unique"), copy.hits("Named"), copy.tokens()), (1, 1, (100, 5)));
}

#[test]
fn a_damaged_context_or_attachment_is_taken_from_the_earlier_backup() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("long ago")]);
    let mut session = sandbox.store().resume(id).unwrap();
    session.attach("page", "its text").unwrap();
    session.compact("in short", vec![Message::user("the context")]).unwrap();
    drop(session);
    let folder = sandbox.home.join("copy");
    let backup = ["sessions", "backup", folder.to_str().unwrap()];
    sandbox.raw(&backup).ok();
    sandbox
        .database()
        .execute_batch("UPDATE contexts SET record = x'00'; UPDATE attachments SET record = x'00'")
        .unwrap();
    sandbox.raw(&backup).ok();

    let store = copy_of(&sandbox).store();
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
    assert_eq!(store.attachments(id).unwrap()[0].content, Some("its text".into()));
    assert_eq!(store.context(id, None).unwrap()[0].content, "the context".into());
}
