//! Journals: a program's own lines, and the session that they make.

use raw_sessions::{
    Call, Error, Follows, Journal, JournalEntry, JournalMessage, JournalOptions, JournalRequest, Message,
    Retention, SqlQuery, Store, Timestamp, Unfinished, Usage, UsageBy, UsageQuery, Workspace,
};

fn open(store: &Store, name: &str) -> Journal {
    store.journal(JournalOptions::new("mine", name, Workspace::at(".").unwrap())).unwrap()
}

/// An entry whose one line, and whose message's id, is `text`.
fn entry(message: fn(String) -> Message, text: &str, follows: Follows) -> JournalEntry {
    let mut entry = JournalEntry::new(format!("[{text:?}]\n"));
    entry.messages.push(JournalMessage::new(text, message(text.to_owned())));
    entry.follows = follows;
    entry
}

fn prompt(text: &str) -> JournalEntry {
    entry(Message::user, text, Follows::Leaf)
}

fn path(store: &Store, journal: &Journal) -> Vec<String> {
    let items = store.items(journal.session().unwrap(), None).unwrap();
    items.map(|item| store.text(&item.unwrap().message.content).unwrap()).collect()
}

#[test]
fn handles_that_take_turns_read_every_line_once_and_build_one_tree() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut handles = [(); 2].map(|()| (open(&store, "j"), Vec::new()));
    let mut written: Vec<u8> = Vec::new();
    let mut paths = vec![Vec::new()];
    for number in 0..200 {
        let from = if random.u8(..4) == 0 { random.usize(..paths.len()) } else { paths.len() - 1 };
        let mut expected: Vec<String> = paths[from].clone();
        let follows = expected.last().cloned().map_or(Follows::Start, Follows::Message);
        expected.push(number.to_string());
        let message = if random.u8(..3) == 0 { Message::user } else { Message::assistant };
        let mut next = entry(message, &number.to_string(), follows);
        let padding = random.choice([0, 100, 5000, 40_000]).unwrap();
        next.lines
            .extend(std::iter::repeat_with(|| random.alphanumeric() as u8).take(padding).chain([b'\n']));
        written.extend(&next.lines);

        let (journal, known) = &mut handles[random.usize(..2)];
        if let Err(error) = journal.append(next.clone()) {
            assert!(matches!(error, Error::JournalChanged { .. }), "{error}");
            let update = journal.read().unwrap();
            assert!(!update.starts_over);
            known.extend(update.lines);
            journal.append(next.clone()).unwrap();
        }
        known.extend(next.lines);
        assert!(*known == written);
        assert_eq!(path(&store, journal), expected);
        paths.push(expected);
    }
    assert!(open(&store, "j").read().unwrap().lines == written);

    // A merge works the nodes out from the items, and must find the same ones.
    let id = handles[0].0.session().unwrap();
    let backups = tempfile::tempdir().unwrap();
    let backup = Store::open(store.backup(&backups, |_, _| {}).unwrap().folder).unwrap();
    assert!(open(&backup, "j").read().unwrap().lines == written);
    let shape = |store: &Store| {
        Vec::from_iter(store.tree(id).unwrap().nodes.iter().map(|it| (it.id, it.parent, it.items)))
    };
    assert_eq!(shape(&backup), shape(&store));
    assert!(store.verify(|_, _| {}).unwrap().faults.is_empty());
}

#[test]
fn a_result_finds_its_call_in_an_earlier_entry_and_a_request_counts_once() {
    let store = Store::in_memory().unwrap();
    let mut journal = open(&store, "j");
    let calls = ["a", "b"].map(|id| Message::tool_call(Call::new(id, format!("tool {id}")), "{}"));
    let results =
        [Message::tool_error(Call::new("b", ""), "no"), Message::tool_result(Call::new("a", ""), "yes")];
    for message in calls.into_iter().chain(results) {
        let mut entry = JournalEntry::new("{}\n");
        entry.messages.push(JournalMessage::new("m", message));
        entry.requests.push(JournalRequest::new("r1", "gpt-5", Usage::new(Some(10), Some(2), None)));
        journal.append(entry).unwrap();
    }
    let mut rows = Vec::new();
    let query = SqlQuery::new("SELECT tool, failed FROM tool_calls WHERE tool LIKE ? ORDER BY 1")
        .params(["tool%".into()]);
    let take = |_: &[String], row: &[serde_json::Value]| {
        rows.push(serde_json::json!(row).to_string());
        Ok(())
    };
    store.query(&query, take).unwrap();
    assert_eq!(rows, [r#"["tool a",0]"#, r#"["tool b",1]"#]);
    assert_eq!(store.context(journal.session().unwrap(), None).unwrap()[2].tool(), Some("tool b"));
    assert_eq!(store.usage_report(&UsageQuery::new(UsageBy::Source)).unwrap()["mine"].requests, 1);
}

#[test]
fn a_redaction_or_a_deletion_makes_a_journal_start_over() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let mut journal = open(&store, "j");
    journal.append(prompt("use hunter2hunter2")).unwrap();
    store.redact("hunter2hunter2", |_, _| {}).unwrap();
    assert!(matches!(journal.append(prompt("late")), Err(Error::JournalChanged { .. })));
    let update = journal.read().unwrap();
    assert_eq!((update.starts_over, update.lines.as_slice()), (true, &b"[\"use [redacted]\"]\n"[..]));

    store.delete(journal.session().unwrap(), Unfinished::Refuse).unwrap();
    assert!(matches!(journal.append(prompt("late")), Err(Error::JournalChanged { .. })));
    let update = journal.read().unwrap();
    assert!(update.starts_over && update.lines.is_empty());
    journal.append(prompt("anew")).unwrap();
    assert_eq!(path(&store, &journal), ["anew"]);
}

#[test]
fn a_journal_expires_only_once_it_is_unpinned_and_can_then_start_again() {
    let folder = tempfile::tempdir().unwrap();
    let on_day = |day: i64| {
        let now = Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap();
        Store::options().clock(move || now).open(&folder).unwrap()
    };
    let store = on_day(0);
    store.set_retention(Retention::Days(7.try_into().unwrap())).unwrap();
    open(&store, "j").append(prompt("old")).unwrap();

    let store = on_day(10);
    let [listed] = &store.journals("mine", "").unwrap()[..] else { panic!("it is not listed") };
    store.set_pinned(listed.session, false).unwrap();
    assert_eq!(store.journals("mine", "").unwrap(), []);
    let mut journal = open(&store, "j");
    assert!(journal.read().unwrap().lines.is_empty());
    journal.append(prompt("new")).unwrap();
    assert_eq!(
        (journal.session().unwrap(), path(&store, &journal)),
        (listed.session, vec!["new".to_owned()])
    );
}

#[test]
fn journals_are_listed_by_the_start_of_their_names_and_a_short_name_is_no_start_of_an_id() {
    let store = Store::in_memory().unwrap();
    for name in ["a/é", "a/%", "a", "b"] {
        open(&store, name).append(JournalEntry::new("{}\n")).unwrap();
    }
    let names = Vec::from_iter(store.journals("mine", "a/").unwrap().into_iter().map(|journal| journal.name));
    assert_eq!(names, ["a/%", "a/é"]);
    assert_eq!(path(&store, &open(&store, "b")), ["Saved by mine as b"]);
    assert!(open(&store, "c").append(JournalEntry::new("{}")).is_err());

    let start_of_other_id = &open(&store, "b").session().unwrap().to_string()[..4];
    let mut journal = open(&store, start_of_other_id);
    journal.append(prompt("hello")).unwrap();
    let found = store.resolve_name(start_of_other_id, &Workspace::at(".").unwrap()).unwrap();
    assert_eq!(found, journal.session().unwrap());
}
