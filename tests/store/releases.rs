//! A store written by each release, in `tests/fixtures/stores`, opens whole. Those files are never changed.
//!
//! To add the next release's, run these tests with `RAW_NEW_FIXTURE` set to its folder.

use std::path::{Path, PathBuf};

use raw_sessions::*;
use serde_json::{Value, json};

const WRITTEN_AT: i64 = 1_800_000_000;
const SECRET: &str = "correct-horse-battery";

fn open(folder: &Path) -> Store {
    Store::options().clock(|| Timestamp::from_second(WRITTEN_AT).unwrap()).open(folder).unwrap()
}

fn build_log() -> String {
    (0..4000).map(|line| format!("compiling crate{line} ✓\n")).collect()
}

fn thirty_days() -> Retention {
    Retention::Days(30.try_into().unwrap())
}

fn say(session: &mut SessionWriter, prompt: &str, rest: impl IntoIterator<Item = Message>) {
    let mut turn = session.begin_turn(Message::user(prompt)).unwrap();
    turn.push_all(rest).unwrap();
    turn.finish(Outcome::Completed).unwrap();
}

fn fill(store: &Store) {
    store.set_retention(thirty_days()).unwrap();
    let (mut session, call) = (store.create(Workspace::at("/").unwrap()).unwrap(), Call::new("c1", "bash"));
    let work = [Message::tool_call(call.clone(), "{}"), Message::tool_result(call, build_log())];
    say(&mut session, "Build it", work);
    let root = store.tree(session.id()).unwrap().active_leaf;
    say(&mut session, "Try caching", [Message::assistant("Abandoned")]);
    session.checkout(root).unwrap();
    say(&mut session, "Try the café", [Message::assistant("Kept")]);
    session.compact("It builds", vec![Message::user("So far it builds")]).unwrap();
    say(&mut session, "Ship it", []);

    session.set_title("Release").unwrap();
    session.attach("page.txt", "A fetched page").unwrap();
    session.record_usage("tiny", Usage::new(Some(120), Some(30), None)).unwrap();
    store.set_pinned(session.id(), true).unwrap();
    let mut child = session.delegate().unwrap();
    say(&mut child, "Look around", [Message::assistant("Found")]);
    child.set_run_state(RunState::Done).unwrap();
}

fn check(store: &Store) {
    let text = |content: &Content| store.text(content).unwrap();
    let history = |id, node| -> Vec<String> {
        store.items(id, node).unwrap().map(|item| text(&item.unwrap().message.content)).collect()
    };
    let [session] = &store.list(&ListQuery::default()).unwrap().sessions[..] else {
        panic!("not one session")
    };
    let (id, log) = (session.id, build_log());
    assert_eq!(
        (&*session.title, session.pinned, session.created_at.as_second()),
        ("Release", true, WRITTEN_AT)
    );
    assert_eq!(store.retention().unwrap(), thirty_days());

    assert_eq!(history(id, None), ["Build it", "{}", &log, "Try the café", "Kept", "It builds", "Ship it"]);
    let tree = store.tree(id).unwrap();
    let abandoned = tree.nodes.iter().find(|node| node.preview == "Try caching").unwrap();
    assert_eq!(history(id, Some(abandoned.id))[3..], ["Try caching", "Abandoned"]);
    let context: Vec<_> = store.context(id, None).unwrap().iter().map(|sent| text(&sent.content)).collect();
    assert_eq!(context, ["So far it builds", "Ship it"]);

    let [child] = &store.children(id).unwrap()[..] else { panic!("not one child") };
    assert_eq!(child.run_state, Some(RunState::Done));
    assert_eq!(history(child.id, None), ["Look around", "Found"]);
    assert_eq!(text(store.attachments(id).unwrap()[0].content.as_ref().unwrap()), "A fetched page");
    let usage = &store.usage_report(&UsageQuery::new(UsageBy::Model)).unwrap()["tiny"];
    assert_eq!(
        (usage.requests, usage.usage.input_tokens, usage.usage.output_tokens),
        (1, Some(120), Some(30))
    );

    for word in ["cached", "CAFE", "crate3999"] {
        let found = store.search(&SearchQuery::new(word, session.workspace.clone())).unwrap();
        assert_eq!(found.total_sessions, 1, "{word}");
    }
    say(&mut store.resume(id).unwrap(), "Go on", [Message::assistant(log)]);
    let verified = store.verify(|_, _| {}).unwrap();
    assert_eq!((verified.faults, verified.sessions, verified.items, verified.payloads), (vec![], 2, 13, 1));
}

/// What format 2 has added: facts, a fuller ledger, the change feed and redactions that hold.
fn fill_facts(store: &Store) {
    let (mut session, call) = (store.create(Workspace::at("/").unwrap()).unwrap(), Call::new("c1", "Write"));
    let (mut provenance, mut usage) =
        (Provenance::of_agent("codex"), Usage::new(Some(120), Some(30), Some(20)));
    (provenance.model, provenance.branch, usage.cache_write_tokens) =
        (Some("tiny".into()), Some("main".into()), Some(7));
    session.set_provenance(provenance);
    let edit = Message::tool_call(call.clone(), r#"{"file_path":"/src/price.rs","content":"round()"}"#);
    say(&mut session, &format!("Mend parseHeaders with {SECRET}"), [edit, Message::tool_result(call, "ok")]);
    session.record_usage("tiny", usage).unwrap();
    let mut deleted = store.create(Workspace::at("/").unwrap()).unwrap();
    say(&mut deleted, "Forget this", []);
    let id = deleted.id();
    drop((session, deleted));
    store.delete(id, Unfinished::Refuse).unwrap();
    store.redact(SECRET, |_, _| {}).unwrap();
}

fn check_facts(store: &Store) {
    let mut query = ListQuery::default();
    (query.only.branch, query.only.model) = (Some("main".into()), Some("tiny".into()));
    let [session] = &store.list(&query).unwrap().sessions[..] else { panic!("not one session") };
    let [change] = &store.blame(&BlameQuery::new("/src/price.rs")).unwrap().changes[..] else {
        panic!("not one change")
    };
    assert_eq!(
        (change.session, &*change.source, change.prompt.contains(SECRET)),
        (session.id, "codex", false)
    );
    assert_eq!(
        store.search(&SearchQuery::new("headers", session.workspace.clone())).unwrap().total_sessions,
        1
    );
    assert_eq!(store.session_usage(session.id).unwrap().usage.cache_write_tokens, Some(7));
    let changes = store.changes(None, 9).unwrap().sessions;
    assert_eq!(changes.iter().filter(|change| change.kind == ChangeKind::Deleted).count(), 1);
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
}

/// A transcript of Claude Code, in which a file is read. Each line of the file has its number before it.
fn transcript(answer: &str) -> String {
    let read =
        json!({ "type": "tool_use", "id": "t1", "name": "Read", "input": { "file_path": "/src/price.rs" } });
    let result = json!({ "type": "tool_result", "tool_use_id": "t1", "content": numbered_file() });
    let turn = [
        ("user", json!("Read price.rs")),
        ("assistant", json!([read])),
        ("user", json!([result])),
        ("assistant", json!([{ "type": "text", "text": answer }])),
    ];
    let line = |(number, (role, content)): (usize, (&str, Value))| {
        let record = json!({
            "type": role,
            "sessionId": "5b0c1f6e-3d52-4a7b-9c1e-0f2a6d8e4b71",
            "uuid": format!("m{number}"),
            "parentUuid": number.checked_sub(1).map(|parent| format!("m{parent}")),
            "cwd": "/",
            "timestamp": "2027-01-01T09:00:00Z",
            "message": { "role": role, "content": content },
        });
        format!("{record}\n")
    };
    turn.into_iter().enumerate().map(line).collect()
}

fn numbered_file() -> String {
    (1..=120).map(|line| format!("{line:6}→let cents{line} = round(price);\n")).collect()
}

fn journal(store: &Store) -> Journal {
    store.journal(JournalOptions::new("mine", "thread", Workspace::at("/").unwrap())).unwrap()
}

const ANSWERS: [&str; 2] = ["It rounds", "It rounds to cents"];
const JOURNAL_LINE: &str = "{\"said\":\"Hello\"}\n";

/// What format 3 has added: blocks, an original with two versions, a journal and an exclusion.
#[cfg(feature = "import")]
fn fill_originals(store: &Store) {
    let folder = tempfile::tempdir().unwrap();
    let mut options = import::ImportOptions::default();
    options.paths.push(folder.path().join("session.jsonl"));
    for answer in ANSWERS {
        std::fs::write(&options.paths[0], transcript(answer)).unwrap();
        import::import(store, &options, |_| {}).unwrap();
    }
    let mut entry = JournalEntry::new(JOURNAL_LINE);
    entry.messages.push(JournalMessage::new("m1", Message::user("Hello")));
    journal(store).append(entry).unwrap();
    store.exclude("/confidential").unwrap();
}

fn check_originals(store: &Store) {
    let query = ListQuery::default().only(Filter::default().source("claude-code"));
    let [session] = &store.list(&query).unwrap().sessions[..] else { panic!("not one session") };
    let items = store.items(session.id, None).unwrap();
    let texts = Vec::from_iter(items.map(|item| store.text(&item.unwrap().message.content).unwrap()));
    assert_eq!(texts[2..], [&numbered_file(), ANSWERS[1]]);

    let text_of = |original: &Original| {
        String::from_utf8(store.original_chunks(original).unwrap().flat_map(Result::unwrap).collect())
            .unwrap()
    };
    // The order of a line's keys depends on the crate's features, so lines are compared as JSON.
    let records = |text: &str| Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    let kept = Vec::from_iter(store.originals(session.id).unwrap().iter().map(|it| records(&text_of(it))));
    assert_eq!(kept, ANSWERS.map(|answer| records(&transcript(answer))));

    let found = store.search(&SearchQuery::new("cents77", session.workspace.clone())).unwrap();
    assert_eq!(found.total_sessions, 1);
    assert_eq!(journal(store).read().unwrap().lines, JOURNAL_LINE.as_bytes());
    assert!(store.exclusions().unwrap()[0].ends_with("confidential"));
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stores").join(name)
}

fn release_0_1() -> PathBuf {
    fixture("0.1")
}

fn copy_of(folder: &Path) -> (tempfile::TempDir, PathBuf) {
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("raw");
    copy_folder(folder, &copy);
    (scratch, copy)
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = std::fs::copy(from, to).unwrap() }
    }
}

fn check_copy_of(folder: &Path) {
    check(&open(&copy_of(folder).1));
}

#[test]
fn the_store_of_release_0_1_opens_whole() {
    check_copy_of(&release_0_1());
}

#[test]
fn the_stores_of_release_0_2_open_whole() {
    check_copy_of(&fixture("0.2/conversation"));
    check_facts(&open(&copy_of(&fixture("0.2/facts")).1));
}

#[test]
fn the_stores_of_release_0_3_open_whole() {
    check_copy_of(&fixture("0.3/conversation"));
    check_facts(&open(&copy_of(&fixture("0.3/facts")).1));
    check_originals(&open(&copy_of(&fixture("0.3/originals")).1));
}

#[test]
fn the_upgrade_of_release_0_1_reports_progress_and_gives_each_item_its_facts() {
    let (_scratch, copy) = copy_of(&release_0_1());
    let mut steps = Vec::new();
    let store = Store::options().on_upgrade(|done, total| steps.push((done, total))).open(&copy).unwrap();
    assert_eq!((steps.first(), steps.last()), (Some(&(0, 33)), Some(&(33, 33))));
    let id = store.list(&ListQuery::default()).unwrap().sessions[0].id;
    let [call] = &store.tool_calls(id).unwrap()[..] else { panic!("not one call") };
    assert_eq!((&*call.tool, call.failed), ("bash", Some(false)));
    assert_eq!(store.changes(None, 9).unwrap().sessions.len(), 2);
    Store::options().on_upgrade(|_, _| panic!("it is upgraded again")).open(&copy).unwrap();
}

/// Every table, column, index and trigger, whatever the order of the columns and the comments in their SQL.
fn schema_of(folder: &Path) -> Vec<String> {
    let sql = "SELECT concat_ws(' ', t.name, t.wr, t.strict, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk, c.hidden)
               FROM pragma_table_list AS t, pragma_table_xinfo(t.name) AS c WHERE t.schema = 'main'
               UNION ALL SELECT concat_ws(' ', type, name, tbl_name, sql) FROM sqlite_schema WHERE type != 'table'
               UNION ALL SELECT concat_ws(' ', version, name, checksum) FROM refinery_schema_history
               UNION ALL SELECT job FROM backfills UNION ALL SELECT 'format ' || user_version FROM pragma_user_version
               ORDER BY 1";
    let database = rusqlite::Connection::open(folder.join("sessions.sqlite")).unwrap();
    database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn the_migrations_lead_to_the_schema_of_a_new_store() {
    let scratch = tempfile::tempdir().unwrap();
    drop(open(scratch.path()));
    for release in ["0.1", "0.2/conversation", "0.3/conversation"] {
        let (_scratch, old) = copy_of(&fixture(release));
        drop(open(&old));
        assert_eq!(schema_of(&old), schema_of(scratch.path()), "{release}");
    }
}

#[test]
fn a_process_that_opens_the_store_during_its_upgrade_waits_and_is_told_why() {
    let (_scratch, old) = copy_of(&release_0_1());
    let mut refusals = Vec::new();
    let other_process = |done, total| {
        if done < total {
            let impatient = WaitPolicy::default().limit(std::time::Duration::ZERO);
            refusals.push(Store::options().wait_policy(impatient).open(&old).unwrap_err());
        }
    };
    Store::options().on_upgrade(other_process).open(&old).unwrap();
    assert!(refusals.len() > 1);
    for refusal in refusals {
        assert_eq!(refusal.kind(), ErrorKind::Busy);
        assert!(refusal.to_string().ends_with("another process is upgrading the store"), "{refusal}");
    }
}

/// A copy of a release's store, marked as a backup.
fn backup_of(release: &str, table: &str) -> (tempfile::TempDir, PathBuf) {
    let (scratch, backup) = copy_of(&fixture(release));
    let database = rusqlite::Connection::open(backup.join("sessions.sqlite")).unwrap();
    database.execute_batch(&format!("UPDATE {table} SET is_backup = TRUE")).unwrap();
    (scratch, backup)
}

#[test]
fn an_old_backup_gives_every_answer_that_its_upgrade_would() {
    for (release, table) in [("0.1", "settings"), ("0.2/conversation", "store")] {
        let (_scratch, backup) = backup_of(release, table);
        let store = open(&backup);
        let with_bash = store.list(&ListQuery::default().only(Filter::default().tool("bash"))).unwrap();
        let [session] = &with_bash.sessions[..] else { panic!("not one session") };
        assert_eq!(store.outline(session.id).unwrap()[0].tool_calls, 1);
        let found = store.search(&SearchQuery::new("crate3999", session.workspace.clone())).unwrap();
        assert_eq!(found.total_sessions, 1);
        let mut calls = Vec::new();
        let each_row = |_: &[String], row: &[Value]| {
            calls.push((row[0].clone(), store.session(session.id).unwrap().title));
            Ok(())
        };
        store.query(&SqlQuery::new("SELECT tool FROM tool_calls"), each_row).unwrap();
        assert_eq!(calls, [("bash".into(), "Release".to_owned())]);
    }
}

#[test]
fn a_new_backup_takes_the_place_of_an_old_one() {
    let (scratch, backup) = backup_of("0.1", "settings");
    let (_other_scratch, live) = copy_of(&release_0_1());
    let store = open(&live);
    assert!(store.backup(scratch.path(), |_, _| {}).unwrap().updated);
    let replaced = Store::options().on_upgrade(|_, _| panic!("it is still old")).open(&backup).unwrap();
    assert_eq!(replaced.verify(|_, _| {}).unwrap().items, 11);
}

#[test]
fn the_requests_of_release_0_1_are_each_counted_once() {
    let (_scratch, old) = copy_of(&release_0_1());
    let rows = "DELETE FROM usage;
                WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
                INSERT INTO usage SELECT (i - 6000) << 50, nullif(i % 2, 0), 1, 1800000000000 + i * 1000, 3, 1, NULL FROM n";
    rusqlite::Connection::open(old.join("sessions.sqlite")).unwrap().execute_batch(rows).unwrap();
    let store = open(&old);
    let totals = Vec::from_iter(store.usage_report(&UsageQuery::new(UsageBy::Model)).unwrap().into_values());
    assert_eq!((totals[0].requests, totals[0].usage.input_tokens), (12_000, Some(36_000)));
    assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
}

#[test]
#[cfg(feature = "import")]
fn a_backup_of_release_0_1_is_not_changed_by_being_read_or_imported() {
    let (scratch, backup) = backup_of("0.1", "settings");
    let contents =
        || crate::support::files_in(&backup).into_iter().map(|file| (std::fs::read(&file).unwrap(), file));
    let before: Vec<_> = contents().collect();

    let (restored, mut options) = (open(&scratch.path().join("restored")), import::ImportOptions::default());
    options.paths.push(backup.clone());
    let counts = [(); 2].map(|()| import::import(&restored, &options, |_| {}).unwrap().total);
    assert_eq!((counts[0].imported, counts[1].unchanged), (1, 1));
    let read = open(&backup);
    read.set_retention(thirty_days()).and_then(|()| read.sweep()).unwrap();
    let id = read.list(&ListQuery::default()).unwrap().sessions[0].id;
    let anchors =
        |store: &Store| store.items(id, None).unwrap().map(|item| item.unwrap().anchor).collect::<Vec<_>>();
    assert_eq!((anchors(&read), read.verify(|_, _| {}).unwrap().faults), (anchors(&restored), vec![]));
    let refusal = read.resume(id).and_then(|mut session| session.set_title("Changed")).unwrap_err();
    assert!(matches!(refusal, Error::Database { fault: DatabaseFault::OldBackup, .. }), "{refusal}");
    drop(read);
    assert!(contents().eq(before));

    restored.set_retention(thirty_days()).unwrap();
    check(&restored);
}

#[test]
fn a_store_written_now_holds_the_same() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = std::env::var_os("RAW_NEW_FIXTURE").map_or(scratch.path().join("raw"), PathBuf::from);
    let [conversation, facts] = ["conversation", "facts"].map(|name| folder.join(name));
    fill(&open(&conversation));
    check_copy_of(&conversation);
    fill_facts(&open(&facts));
    check_facts(&open(&copy_of(&facts).1));
    #[cfg(feature = "import")]
    {
        let originals = folder.join("originals");
        fill_originals(&open(&originals));
        check_originals(&open(&copy_of(&originals).1));
    }
}
