//! Import, size and export on a synthetic history. `RAW_BENCH_SCALE=10` makes it ten times as large.

use std::path::Path;
use std::process::{Command, Stdio};

use raw_sessions::{ListQuery, Message, Outcome, Role, Session, Store};
use serde_json::Value;

use crate::measure::{Home, report};

pub(crate) fn scale() -> u32 {
    std::env::var("RAW_BENCH_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

pub(crate) fn run() {
    let scale = scale();
    let mut home = Home::new();
    let manifest = generate(&mut home, scale);
    let (text_bytes, long) =
        (manifest["text_bytes"].as_f64().unwrap(), manifest["long_session"].as_str().unwrap());
    report("text", text_bytes / 1e6, "MB");

    let (seconds, megabytes) = home.seconds_and_megabytes(&["sessions", "import"]);
    report("import", seconds, &format!("s, peak {megabytes:.0} MB"));
    let size = disk_bytes(&home.state());
    report("store", size / 1e6, &format!("MB, {:.3} of the text", size / text_bytes));
    report("its index", index_bytes(&home) / 1e6, "MB");
    home.report_added("import, nothing new", &["sessions", "import"]);
    home.report_added("list", &["sessions", "--all"]);
    home.report_added("show the long session", &["sessions", "show", long]);

    let exports = ["json", "html", "markdown"].map(|format| {
        (format!("export {format}"), vec!["export", long, "--output", "-", "--format", format])
    });
    let others = [
        vec!["search", "self", "--scope", "all"],
        vec!["tree", long],
        vec!["fork", long],
        vec!["delete", "--yes", "last"],
        vec!["verify"],
        vec!["vacuum"],
    ];
    for (name, args) in exports.into_iter().chain(others.map(|args| (args[0].to_owned(), args))) {
        let (seconds, megabytes) = home.seconds_and_megabytes(&[&["sessions"], &args[..]].concat());
        report(&name, seconds, &format!("s, peak {megabytes:.0} MB"));
    }

    if scale == 1 {
        let live = written_live(&home.store());
        report(
            "store written turn by turn",
            live / 1e6,
            &format!("MB, {:.3} of the imported one", live / size),
        );
    }
}

pub(crate) fn generate(home: &mut Home, scale: u32) -> Value {
    generate_with(home, scale, &[])
}

pub(crate) fn generate_with(home: &mut Home, scale: u32, options: &[&str]) -> Value {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/tools/make_corpus.py"));
    command.arg(&home.path).args(options).args([
        "--sessions",
        &(500 * scale).to_string(),
        "--long-turns",
        &(2000 * scale).to_string(),
    ]);
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
    for workspace in std::fs::read_dir(home.path.join("work")).unwrap() {
        assert!(
            home.command("git", &["init", "-q"]).arg(workspace.unwrap().path()).status().unwrap().success()
        );
    }
    rustix::fs::sync();
    home.directory = home.path.join("work/project-00");
    serde_json::from_slice(&std::fs::read(home.path.join("manifest.json")).unwrap()).unwrap()
}

pub(crate) fn disk_bytes(path: &Path) -> f64 {
    use std::os::unix::fs::MetadataExt;

    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| disk_bytes(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().blocks() as f64 * 512.0,
    }
}

fn index_bytes(home: &Home) -> f64 {
    let database = rusqlite::Connection::open(home.state().join("sessions.sqlite")).unwrap();
    database
        .query_row("SELECT total(pgsize) FROM dbstat WHERE name GLOB 'search*'", [], |row| row.get(0))
        .unwrap()
}

fn conversations(store: &Store) -> impl Iterator<Item = (Session, Vec<Message>)> {
    let mut query = ListQuery::default();
    query.limit = usize::MAX;
    store.list(&query).unwrap().sessions.into_iter().map(|session| {
        let mut messages: Vec<Message> =
            store.items(session.id, None).unwrap().map(|item| item.unwrap().message).collect();
        messages
            .iter_mut()
            .for_each(|message| message.content = store.bytes(&message.content).unwrap().into());
        (session, messages)
    })
}

/// The size of the same conversations saved a commit per item, four sessions at a time.
fn written_live(source: &Store) -> f64 {
    let home = Home::new();
    let (store, mut waiting, mut open) = (home.store(), conversations(source), Vec::new());
    loop {
        let started = waiting.by_ref().take(4 - open.len());
        open.extend(started.map(|(session, messages)| {
            (store.create(session.workspace).unwrap(), messages.into_iter().peekable())
        }));
        if open.is_empty() {
            break;
        }
        open.retain_mut(|(session, messages)| {
            let Some(first) = messages.next() else { return false };
            if first.role == Role::Compaction {
                return session.compact(first.content.clone(), vec![first]).is_ok();
            }
            let mut turn = session.begin_turn(first).unwrap();
            while let Some(message) =
                messages.next_if(|message| !matches!(message.role, Role::User | Role::Compaction))
            {
                if message.role.is_result() || messages.peek().is_none_or(|next| next.role == Role::User) {
                    turn.session()
                        .record_usage("bench", raw_sessions::Usage::new(Some(1000), Some(50), None))
                        .unwrap();
                }
                turn.push(message).unwrap();
            }
            turn.finish(Outcome::Completed).is_ok()
        });
    }
    drop((open, store));
    disk_bytes(&home.state())
}
