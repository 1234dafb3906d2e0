//! Seeded mutation of valid input, for each parser of our own. The campaign gives each ten minutes.

use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use raw_sessions::import::{ImportOptions, import};
use raw_sessions::*;
use serde_json::{Value, json};

use crate::support::*;

const PIECES: [&str; 16] = [
    "\"",
    "\\",
    "\\ud83d",
    "\\u00e9",
    "😀",
    "\u{301}",
    "服",
    "ﷺ",
    "\0",
    "\n",
    "-",
    ".",
    " ",
    "9999999999999999999999",
    "NOT",
    "*",
];

fn rounds(name: &str, small: u64, mut round: impl FnMut(&mut Rng)) {
    let start = Instant::now();
    let goes_on = |seed: &u64| super::size(*seed < small, start.elapsed() < Duration::from_secs(600));
    let done = (0..).take_while(goes_on).map(|seed| round(&mut Rng::with_seed(seed))).count();
    println!("fuzz: {done} rounds of {name}");
}

fn mutate_text(random: &mut Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=characters.len());
        let piece = if random.bool() {
            PIECES[random.usize(..PIECES.len())].into()
        } else {
            random.char('\0'..'\u{1ffff}').to_string()
        };
        characters.splice(at..characters.len().min(at + random.usize(..3)), piece.chars());
    }
    characters.into_iter().collect()
}

/// Changes a few bytes of something binary, such as a protocol buffer, and at times cuts it short.
fn mutate_bytes(random: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..random.u8(1..4) {
        if let Some(byte) = random.choice(&mut bytes) {
            *byte = random.u8(..);
        }
    }
    if random.u8(..5) == 0 {
        bytes.truncate(random.usize(..=bytes.len()));
    }
    bytes
}

/// Changes one value somewhere inside `value`, at times to one from `donor`.
fn mutate_value(random: &mut Rng, value: &mut Value, donor: &Value) {
    fn child<'a>(random: &mut Rng, value: &'a Value) -> &'a Value {
        let children = value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
        random
            .choice(children.collect::<Vec<_>>())
            .filter(|_| random.u8(..5) > 0)
            .map_or(value, |next| child(random, next))
    }
    match (value, random.u8(..12)) {
        (Value::Array(values), 1..) if !values.is_empty() => {
            let at = random.usize(..values.len());
            mutate_value(random, &mut values[at], donor);
        }
        (Value::Object(fields), 1..) if !fields.is_empty() => {
            let at = random.usize(..fields.len());
            mutate_value(random, fields.values_mut().nth(at).unwrap(), donor);
        }
        (Value::String(text), ..5) => *text = mutate_text(random, text),
        (value, ..9) => *value = child(random, donor).clone(),
        (value, _) => {
            *value = [
                json!(null),
                json!(true),
                json!(-1),
                json!(u64::MAX),
                json!(i64::MIN),
                json!(""),
                json!([]),
                json!({}),
            ][random.usize(..8)]
            .clone()
        }
    }
}

fn mutate_records(random: &mut Rng, mut records: Vec<Value>) -> Vec<String> {
    for _ in 0..random.usize(1..6) {
        let (at, other) = (random.usize(..records.len()), random.usize(..records.len()));
        let donor = records[other].clone();
        match random.u8(..8) {
            0 => records.swap(at, other),
            1 => records.insert(at, donor),
            2 if records.len() > 1 => drop(records.remove(at)),
            _ => mutate_value(random, &mut records[at], &donor),
        }
    }
    records
        .iter()
        .map(
            |record| {
                if random.u8(..40) == 0 {
                    mutate_text(random, &record.to_string())
                } else {
                    record.to_string()
                }
            },
        )
        .collect()
}

/// Transcripts of every JSON format: our own small ones, and in the campaign those under `RAW_SAMPLES`.
fn transcripts(sandbox: &Sandbox) -> Vec<Vec<Value>> {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/transcripts");
    let samples = super::size(None, std::env::var("RAW_SAMPLES").ok()).unwrap_or_default();
    let files = sandbox.script(&format!("find {own} {samples} -name '*.jsonl' -size -30k | sort")).out;
    let read = |path| {
        std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>()
    };
    let id = sandbox.save([
        Message::user("q"),
        Message::tool_call(Call::new("t", "bash"), "{}"),
        Message::tool_result(Call::new("t", "bash"), "ok"),
        Message::assistant("a"),
    ]);
    sandbox.store().resume(id).unwrap().compact("gist", vec![Message::user("kept")]).unwrap();
    let export = sandbox.raw(&["sessions", "export", "last", "--tree", "--output", "-"]).json();
    let open = ["atif", "openai-jsonl"].map(|format| {
        vec![sandbox.raw(&["sessions", "export", "last", "--format", format, "-o", "-"]).json()]
    });
    files.lines().map(read).filter(|records| !records.is_empty()).chain([vec![export]]).chain(open).collect()
}

#[test]
fn importers_keep_the_store_sound_and_a_second_import_adds_nothing() {
    let sandbox = Sandbox::new();
    let transcripts = transcripts(&sandbox);
    rounds("importers", 400, |random| {
        let original = random.choice(&transcripts).unwrap();
        let (lines, store) = (mutate_records(random, original.clone()), Store::in_memory().unwrap());
        let import_lines = |lines: &[String]| {
            let mut options = ImportOptions::default();
            options.paths =
                vec![sandbox.write(
                    if original.len() == 1 { "fuzz/x.json" } else { "fuzz/x.jsonl" },
                    lines.join("\n"),
                )];
            options.reread = true;
            import(&store, &options, |_| {}).unwrap()
        };
        import_lines(&lines[..random.usize(..=lines.len())]);
        let (whole, again) = (import_lines(&lines), import_lines(&lines));
        let faults = store.verify(|_, _| {}).unwrap().faults;
        // Two versions of one conversation in a file each replace the other, and are reported as updated.
        let has_two_versions = original.len() == 1 && lines.len() > 1;
        assert!(
            again.total.imported == 0 && (again.total.updated == 0 || has_two_versions) && faults.is_empty(),
            "{faults:?}\n{}",
            lines.join("\n")
        );
        for id in whole.sessions {
            let mut kept = kept_in(&store, &id.to_string());
            kept.retain(|(original, _)| original.is_latest && original.kind == OriginalKind::Transcript);
            assert!(kept.iter().all(|(_, bytes)| *bytes == lines.join("\n").as_bytes()));
            store.context(id, None).unwrap();
            use export::Format::{Atif, Html, JsonTree, Markdown, OpenAiJsonl};
            for format in [Html, Markdown, JsonTree, Atif, OpenAiJsonl] {
                export::export(&store, id, format, std::io::sink()).unwrap();
            }
        }
    });
}

/// Changes a few cells of a database, and at times drops or repeats a row.
fn mutate_database(random: &mut Rng, fixture: &Fixture) {
    let database = rusqlite::Connection::open(&fixture.path).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF").unwrap();
    let sql = "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'";
    let mut columns = database.prepare(sql).unwrap();
    let columns: Vec<(String, String)> =
        columns.query_map([], |row| row.try_into()).unwrap().map(|row| row.unwrap()).collect();
    for _ in 0..random.usize(1..8) {
        let (table, column) = random.choice(&columns).unwrap();
        let row = |skipped| {
            format!(
                "WHERE rowid = (SELECT rowid FROM {table} LIMIT 1 OFFSET {skipped} % max(1, (SELECT count(*) FROM {table})))"
            )
        };
        let cell = |row: &str| {
            let text =
                database.query_row(&format!("SELECT CAST({column} AS TEXT) FROM {table} {row}"), [], |row| {
                    row.get(0)
                });
            let text: String = text.unwrap_or_default();
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        };
        let (own, other) = (row(random.u8(..)), row(random.u8(..)));
        let mut value = cell(&own);
        mutate_value(random, &mut value, &cell(&other));
        let blob = database.query_row(&format!("SELECT {column} FROM {table} {own}"), [], |row| row.get(0));
        let value: rusqlite::types::Value = match (blob, value) {
            (Ok(bytes), _) if random.u8(..4) > 0 => mutate_bytes(random, bytes).into(),
            (_, Value::Null) => rusqlite::types::Value::Null,
            (_, Value::String(text)) => text.into(),
            (_, other) => other.as_i64().map_or(other.to_string().into(), Into::into),
        };
        // A constraint may refuse it.
        let _ = match random.u8(..10) {
            0 => database.execute(&format!("DELETE FROM {table} {own}"), []),
            1 => database.execute(&format!("INSERT INTO {table} SELECT * FROM {table} {own}"), []),
            _ => database.execute(&format!("UPDATE {table} SET {column} = ? {own}"), [value]),
        };
    }
}

fn mutate_fixture(random: &mut Rng, fixture: &Fixture) {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let records = fixture.text.lines().map(|line| parse(line).unwrap_or(line.into())).collect();
    let text = match parse(&fixture.text) {
        _ if fixture.is_database => return mutate_database(random, fixture),
        Some(Value::Array(elements)) => format!("[{}]", mutate_records(random, elements).join(",")),
        Some(document) => mutate_records(random, vec![document]).swap_remove(0),
        None if fixture.name().ends_with(".jsonl") => mutate_records(random, records).join("\n"),
        None => {
            let lines = mutate_records(random, records)
                .into_iter()
                .map(|line| serde_json::from_str(&line).unwrap_or(line));
            Vec::from_iter(lines).join("\n")
        }
    };
    std::fs::write(&fixture.path, text).unwrap();
}

/// The folder that has the fixture, or the whole session if the fixture is only one of its parts.
fn folder_to_import(fixture: &Fixture) -> &Path {
    let holds_parts = |folder: &&Path| {
        ["events", "chunks", "generations", "journal"].iter().any(|name| folder.ends_with(name))
    };
    fixture.path.ancestors().find(holds_parts).unwrap_or(&fixture.path).parent().unwrap()
}

#[test]
fn so_do_those_of_the_further_agents() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    rounds("further importers", 600, |random| {
        let (fixture, store) = (random.choice(&fixtures).unwrap(), Store::in_memory().unwrap());
        let mut options = ImportOptions::default();
        (options.paths, options.reread) = (vec![folder_to_import(fixture).into()], true);
        let import = || import(&store, &options, |_| {}).unwrap();
        random.bool().then(import);
        mutate_fixture(random, fixture);
        if fixture.name().ends_with("conversations.json") && random.bool() {
            let mut zip = zipped(&[("conversations.json", &std::fs::read(&fixture.path).unwrap())]);
            (0..random.u8(..3)).for_each(|_| *random.choice(&mut zip).unwrap() = random.u8(..));
            std::fs::write(&fixture.path, zip).unwrap();
        }
        // One conversation may now be in the file twice, and is then reported as updated, though it ends as it was.
        let first = import();
        let trees =
            || Vec::from_iter(first.sessions.iter().map(|&id| format!("{:?}", store.tree(id).unwrap())));
        let (before, again) = (trees(), import());
        let faults = store.verify(|_, _| {}).unwrap().faults;
        if again.total.imported > 0 || trees() != before || !faults.is_empty() {
            let copy = std::env::temp_dir().join("raw-fuzz-failure");
            std::fs::copy(&fixture.path, &copy).unwrap();
            panic!("{faults:?} {:?} for {}, now in {}", again.total, fixture.name(), copy.display());
        }
        for id in first.sessions {
            store.context(id, None).unwrap();
            for format in [export::Format::Html, export::Format::Atif, export::Format::OpenAiJsonl] {
                export::export(&store, id, format, std::io::sink()).unwrap();
            }
        }
        fixture.save();
    });
}

#[test]
fn any_provider_stream_ends_cleanly_and_its_session_continues() {
    let call = Piece::Call("none", "{}");
    let pieces = [Piece::Thinking("hm", "s"), Piece::Text("text"), call, call];
    let streams = METHODS.map(|method| Canned::answer(method, &pieces, End::Done));
    let sandboxes = METHODS.map(Sandbox::with_model);
    rounds("provider streams", 40, |random| {
        let which = random.usize(..METHODS.len());
        let (sandbox, model) = &sandboxes[which];
        let events = streams[which]
            .0
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect();
        model.queue(Canned::status(
            200,
            "",
            mutate_records(random, events)
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>(),
        ));
        let ran = sandbox.raw(&["go"]);
        assert!(ran.status == 0 || ran.status == 1, "{}", ran.err);
        sandbox.raw(&["-c", "again"]).ok();
    });
}

fn small_store() -> (Store, SessionId, HistoryPage) {
    let store = Store::in_memory().unwrap();
    let mut session = store.create(Workspace::at("/").unwrap()).unwrap();
    session.begin_turn(Message::user("one")).unwrap().push(Message::user("two")).unwrap();
    let mut query = HistoryQuery::default();
    query.limit = 1;
    (store.clone(), session.id(), store.history(session.id(), &query).unwrap())
}

#[test]
fn a_changed_cursor_is_never_another_page() {
    let (store, id, page) = small_store();
    let valid = page.next_cursor.unwrap().to_string();
    rounds("cursors", 20_000, |random| {
        let (text, mut query) = (mutate_text(random, &valid), HistoryQuery::default());
        query.before = text.parse().ok();
        assert!(query.before.is_none() || text == valid || store.history(id, &query).is_err(), "{text:?}");
    });
}

#[test]
fn a_changed_anchor_is_never_another_item() {
    let (store, id, page) = small_store();
    rounds("anchors", 20_000, |random| {
        let text = mutate_text(random, &page.items[0].anchor.to_string());
        let item = text.parse().ok().and_then(|anchor| store.item(id, anchor).ok());
        assert!(item.is_none_or(|item| item.message == page.items[0].message), "{text:?}");
    });
}

#[test]
fn any_text_is_a_query_that_finds_itself() {
    let (store, workspace) = (Store::in_memory().unwrap(), Workspace::at("/").unwrap());
    rounds("queries", 1000, |random| {
        let words = (0..random.usize(1..5))
            .fold("src/db.rs 服务 Café".to_owned(), |text, _| mutate_text(random, &text))
            + " found";
        let mut session = store.create(workspace.clone()).unwrap();
        session.begin_turn(Message::user(format!("{} {words}", "é ".repeat(random.usize(..300))))).unwrap();
        let id = { session }.id();
        let page = store.search(&SearchQuery::new(&words, workspace.clone())).unwrap();
        let excerpt = &page.sessions.first().unwrap_or_else(|| panic!("{words:?}")).excerpts[0];
        assert_eq!(store.read(id, excerpt.anchor, excerpt.start, 320).unwrap().text, excerpt.text);
        assert_eq!(excerpt.pieces().map(|piece| piece.0).collect::<String>(), excerpt.text);
        store.delete(id, Unfinished::Refuse).unwrap();
    });
}
