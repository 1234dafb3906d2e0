//! Importing a format of one's own.

use std::path::Path;

use raw_sessions::import::{
    self, Conversation, Conversations, CustomFormat, ImportOptions, ImportReport, Record,
};
use raw_sessions::*;

use crate::support::Fixture;

/// Lines of `id parent text`. Version 1 takes every line for a prompt, and misses those of the model.
struct Notes {
    version: u32,
}

impl CustomFormat for Notes {
    fn name(&self) -> &str {
        "notes"
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn recognizes(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "notes")
    }

    fn read(
        &mut self,
        path: &Path,
        found: &mut Conversations,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (text, mut records) = (std::fs::read_to_string(path)?, Vec::new());
        for line in text.lines() {
            let [id, parent, text] = line.split(' ').collect::<Vec<_>>()[..] else {
                return Err("a line is short".into());
            };
            let role = match (text, self.version) {
                ("answer", 1) => continue,
                ("answer", _) => Role::Assistant,
                ("injected", 2..) => Role::Notice,
                _ => Role::User,
            };
            let mut record = Record::new(Message::new(role, text), Timestamp::from_second(1_790_000_000)?);
            (record.id, record.parent) = (Some(id.into()), (parent != "-").then(|| parent.into()));
            record.usage = (role == Role::Assistant).then(|| Usage::new(Some(7), Some(1), None));
            records.push(record);
        }
        found.add(Conversation::new(path.to_string_lossy(), "/w"), records.into_iter().map(Ok))
    }
}

fn import(store: &Fixture, version: u32, files: &[(&str, &str)]) -> ImportReport {
    files.iter().for_each(|(name, text)| std::fs::write(store.root.path().join(name), text).unwrap());
    let mut options = ImportOptions::default();
    options.paths.push(store.root.path().to_owned());
    import::import_format(store, &mut Notes { version }, &options, |_| {}).unwrap()
}

#[test]
fn a_better_importer_reads_an_old_file_again_once_and_no_anchor_goes_stale() {
    let store = Fixture::new();
    let id =
        import(&store, 1, &[("a.notes", "1 - injected\n2 - prompt\n3 - answer\n4 - prompt")]).sessions[0];
    let before = store.newest(id);
    assert_eq!((import(&store, 1, &[]).bytes_read, &*store.session(id).unwrap().title), (0, "injected"));

    assert_eq!([import(&store, 2, &[]).total.updated, import(&store, 2, &[]).bytes_read], [1, 0]);
    let after = store.newest(id);
    assert!(after.iter().map(|item| item.message.role).eq([
        Role::Notice,
        Role::User,
        Role::Assistant,
        Role::User
    ]));
    assert!(before.iter().all(|item| store.item(id, item.anchor).unwrap().source_id == item.source_id));
    assert!(store.tree(id).unwrap().nodes.iter().map(|node| node.items).eq([3, 1]));
    let session = store.session(id).unwrap();
    assert_eq!(
        (&*session.title, session.source.as_deref(), store.session_usage(id).unwrap().requests),
        ("prompt", Some("notes"), 1)
    );
    let mut query = SearchQuery::new("injected", store.workspace.clone());
    query.scope = Scope::All;
    assert_eq!(
        (store.search(&query).unwrap().total_sessions, store.verify(|_, _| {}).unwrap().faults),
        (0, vec![])
    );
}

#[test]
fn records_branch_at_their_parents_and_a_bad_file_stops_no_other() {
    let store = Fixture::new();
    let files = [
        ("a.notes", "1 - prompt\n2 - answer\n3 1 answer"),
        ("b.notes", "short"),
        ("c.notes", "1 9 prompt"),
        ("d.txt", ""),
    ];
    let report = import(&store, 2, &files);
    assert_eq!((report.files_checked, store.tree(report.sessions[0]).unwrap().branch_count), (3, 2));
    let errors: Vec<&str> = report.failed.iter().map(|failed| &*failed.error).collect();
    assert_eq!(errors, ["a line is short", r#"a record follows "9", which has not come before it"#]);
}
