//! The agents beyond the first five, each on a small history that has its format's traps.

use std::fmt::Write;

use raw_sessions::{Role, Session};
use serde_json::Value;

use crate::support::*;

const SESSIONS: u64 = 40;

fn id_of(sandbox: &Sandbox, title: &str) -> String {
    let found = sandbox.listed().into_iter().find(|session| session["title"] == title);
    found.unwrap_or_else(|| panic!("{title} is not listed"))["id"].as_str().unwrap().to_owned()
}

fn fixture(fixtures: &[Fixture], ending: &str) -> Fixture {
    fixtures.iter().find(|fixture| fixture.name_with_slashes().ends_with(ending)).unwrap().clone()
}

/// Every session and run as a person would know it, by source and title.
fn described(sandbox: &Sandbox) -> String {
    let store = sandbox.store();
    let describe = |session: Session| {
        let (tree, usage) = (store.tree(session.id).unwrap(), store.session_usage(session.id).unwrap().usage);
        let place = session.workspace.path().to_str().unwrap();
        let kind = if session.parent.is_some() { "run" } else { "session" };
        let tokens =
            [usage.input_tokens, usage.output_tokens, usage.cost_nano_usd].map(Option::unwrap_or_default);
        let mut text =
            format!("{} {kind} {:?} in {place:?}, used {tokens:?}\n", session.source.unwrap(), session.title);
        for item in store.items(session.id, None).unwrap().map(Result::unwrap) {
            let (message, model) =
                (&item.message, item.provenance.model.filter(|_| item.message.role == Role::Assistant));
            let thought = message
                .reasoning
                .first()
                .map(|block| format!("after {:?}", store.text(&block.text).unwrap()));
            let about = [message.tool().map(String::from), model, thought]
                .into_iter()
                .flatten()
                .map(|fact| format!(" {fact}"));
            writeln!(
                text,
                "  {}{}: {:?}",
                message.role,
                String::from_iter(about),
                store.text(&message.content).unwrap()
            )
            .unwrap();
        }
        if tree.nodes.iter().any(|node| node.active && node.preview == "gist") {
            writeln!(text, "  (context: {} messages)", store.context(session.id, None).unwrap().len())
                .unwrap();
        }
        tree.nodes
            .iter()
            .filter(|node| !node.active)
            .for_each(|node| writeln!(text, "  (aside: {:?})", node.preview).unwrap());
        text
    };
    let listed = sandbox.listed().into_iter().map(|session| session["id"].as_str().unwrap().parse().unwrap());
    let mut all = Vec::from_iter(
        listed.flat_map(|id| store.children(id).unwrap().into_iter().chain(store.session(id))).map(describe),
    );
    all.sort();
    // On Windows the fixtures have the workspace with slashes, and raw may add a name to it with a backslash.
    let work = sandbox.work.to_str().unwrap();
    let spellings = [work.replace('\\', r"\\"), work.replace('\\', "/")];
    let all = spellings.iter().fold(all.join("\n"), |all, spelling| all.replace(spelling, "WORK"));
    all.replace(r"WORK\\\\", "WORK/")
}

fn assert_same(a: &Sandbox, b: &Sandbox) {
    let [a, b] = [a, b].map(described);
    assert!(a == b, "{}", similar::TextDiff::from_lines(&a, &b).unified_diff());
}

#[test]
fn every_history_is_found_in_its_usual_place_and_only_read() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    let bytes = || Vec::from_iter(fixtures.iter().map(|fixture| std::fs::read(&fixture.path).unwrap()));
    let (before, found) = (bytes(), sandbox.json(&["sources"])["found"].take());
    let mut sources =
        Vec::from_iter(found.as_array().unwrap().iter().map(|place| place["source"].as_str().unwrap()));
    sources.dedup();
    assert_eq!(
        sources.join(" "),
        "qwen claude-cowork gemini openclaw kilo copilot-cli vscode-copilot cursor roo cline goose crush zed llm antigravity \
         hermes kimi kiro openhands mistral-vibe raw-ts"
    );

    assert_eq!(sandbox.import_home(), [SESSIONS, 0, 0]);
    let all = described(&sandbox);
    insta::assert_snapshot!(all);
    assert!(!all.contains("PRIVATE") && sandbox.hits("PRIVATE") == 0);
    assert_eq!(
        [sandbox.import_home(), sandbox.import(&["--force"])].map(|counts| counts[0] + counts[1]),
        [0, 0]
    );
    assert!(described(&sandbox) == all && bytes() == before);
}

#[test]
fn every_session_continues_on_every_provider() {
    let (sandbox, model) = (Sandbox::new(), Model::start());
    sandbox.furnish();
    sandbox.import_home();
    for session in sandbox.listed() {
        let id = session["id"].as_str().unwrap();
        sandbox.raw(&["sessions", "move", id, "."]).ok();
        for method in METHODS {
            sandbox.use_server(method, &model.url);
            sandbox.raw(&["--resume", id, "go on"]).ok();
        }
    }
    assert_eq!(model.requests().len() as u64, 3 * SESSIONS);
}

#[test]
fn blame_knows_the_edits_of_each() {
    let sandbox = Sandbox::new();
    sandbox.furnish();
    sandbox.import_home();
    let sources = "aider antigravity claude-cowork cline copilot-cli crush cursor gemini goose hermes kilo kimi kiro \
                   mistral-vibe openclaw openhands qwen raw-ts roo vscode-copilot zed";
    for source in sources.split(' ') {
        std::fs::write(sandbox.work.join("a.py"), format!("by = \"{source}\"\n")).unwrap();
        let changes = sandbox.json(&["blame", "a.py:1"])["changes"].take();
        assert_eq!(
            Vec::from_iter(changes.as_array().unwrap().iter().map(|change| &change["source"])),
            [source]
        );
    }
    // The edit that was denied is not among them.
    assert_eq!(
        sandbox.json(&["blame", "a.py"])["changes"].as_array().unwrap().len(),
        sources.split(' ').count()
    );
}

#[test]
fn each_is_known_by_its_content_under_any_name() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    let sources = [
        ("00000001.jsonl", "gemini"),
        ("00000003.json", "gemini"),
        ("00000004-0000-4000-8000-000000000000.jsonl", "qwen"),
        ("events.jsonl", "copilot-cli"),
        ("00000006-0000-4000-8000-000000000000.jsonl", "vscode-copilot"),
        ("globalStorage/state.vscdb", "cursor"),
        ("00000009-0000-4000-8000-000000000000.jsonl", "cursor"),
        (".txt", "cursor"),
        ("1_a.messages.json", "cline"),
        ("0000/ui_messages.json", "cline"),
        ("kilo.db", "kilo"),
        (".md", "aider"),
        ("sessions.db", "goose"),
        ("120000.jsonl", "goose"),
        ("crush.db", "crush"),
        ("threads.db", "zed"),
        ("logs.db", "llm"),
        ("chatgpt/conversations.json", "chatgpt"),
        ("claude/conversations.json", "claude-ai"),
        ("sessions.sqlite", "raw-ts"),
        ("00000020-0000-4000-8000-000000000000.db", "antigravity"),
        ("logs/transcript.jsonl", "antigravity"),
        ("state.db", "hermes"),
        ("main/wire.jsonl", "kimi"),
        ("00000026-0000-4000-8000-000000000000/wire.jsonl", "kimi"),
        ("00000027-0000-4000-8000-000000000000/messages.jsonl", "kiro"),
        ("00000028-0000-4000-8000-000000000000.jsonl", "kiro"),
        ("data.sqlite3", "kiro"),
        ("openclaw-agent.sqlite", "openclaw"),
        ("trajectory.json", "atif"),
        ("chats.jsonl", "openai-jsonl"),
    ];
    for (number, (ending, source)) in sources.into_iter().enumerate() {
        let copy = sandbox
            .write(&format!("copies/{number}.bak"), std::fs::read(fixture(&fixtures, ending).path).unwrap());
        let report = sandbox.json(&["import", "--dry-run", copy.to_str().unwrap()]);
        assert!(report["sources"][source]["imported"].as_u64() > Some(0), "{ending}: {report}");
    }
    let other =
        Fixture { path: sandbox.home.join("other.db"), text: "CREATE TABLE t (a)".into(), is_database: true };
    other.save();
    sandbox.raw(&["sessions", "import", other.name()]).fails(1, &["not a transcript of any agent"]);
    let cut = sandbox.write("cut.db", &std::fs::read(fixture(&fixtures, "logs.db").path).unwrap()[..200]);
    sandbox.raw(&["sessions", "import", cut.to_str().unwrap()]).fails(1, &["damaged"]);
}

#[test]
fn a_row_that_the_typescript_raw_has_twice_is_read_once() {
    let (sandbox, clean) = (Sandbox::new(), Sandbox::new());
    clean.furnish();
    clean.import_home();
    let repeat = "INSERT INTO history SELECT * FROM history WHERE kind = 'tool_call'";
    fixture(&sandbox.furnish(), "sessions.sqlite").run(repeat);
    sandbox.import_home();
    assert_same(&sandbox, &clean);
}

#[test]
fn catching_up_after_every_write_equals_one_import() {
    let (sandbox, clean) = (Sandbox::new(), Sandbox::new());
    clean.furnish();
    clean.import_home();
    let fixtures = sandbox.furnish();
    let is_log = |fixture: &&Fixture| {
        fixture.is_database
            || fixture.name().ends_with(".jsonl") && !fixture.name().ends_with("history.jsonl")
    };
    let is_list = |fixture: &&Fixture| fixture.name().ends_with("ui_messages.json");
    let start =
        |fixture: &Fixture, lines| Vec::from_iter(fixture.text.split_inclusive('\n').take(lines)).concat();
    let write = |lines: usize| {
        for fixture in fixtures
            .iter()
            .filter(is_log)
            .filter(|fixture| !fixture.name_with_slashes().contains("workspaceStorage/1/state"))
        {
            match fixture.text.lines().nth(lines - 1) {
                Some(sql) if fixture.is_database && lines > 1 => fixture.run(sql),
                Some(_) => Fixture { text: start(fixture, lines), ..fixture.clone() }.save(),
                None => {}
            }
        }
        for fixture in fixtures.iter().filter(is_list) {
            let all: Vec<Value> = serde_json::from_str(&fixture.text).unwrap();
            Fixture { text: serde_json::to_string(&all[..lines.min(all.len())]).unwrap(), ..fixture.clone() }
                .save();
        }
    };
    write(1);
    sandbox.import_home();
    for lines in 2..=fixtures.iter().filter(is_log).map(|fixture| fixture.text.lines().count()).max().unwrap()
    {
        write(lines);
        sandbox.listed();
    }
    assert_same(&sandbox, &clean);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let changes: [fn(&Fixture) -> String; 3] = [
        |file| format!("\u{feff}{}", file.text.replace('\n', "\r\n")),
        |file| {
            if file.name().contains(".json") {
                format!("\n{}", file.text.replace('\n', "\n\n"))
            } else {
                file.text.clone()
            }
        },
        |file| file.text.trim_end_matches('\n').to_owned(),
    ];
    let clean = Sandbox::new();
    clean.furnish();
    clean.import_home();
    for change in changes {
        let sandbox = Sandbox::new();
        for file in
            sandbox.furnish().iter().filter(|file| !file.is_database && !file.name().contains("payloads"))
        {
            Fixture { text: change(file), ..file.clone() }.save();
        }
        sandbox.import_home();
        assert_same(&sandbox, &clean);
    }
}

#[test]
fn goose_sessions_of_two_machines_stay_apart_though_their_ids_are_the_same() {
    let sandbox = Sandbox::new();
    let ours = fixture(&sandbox.furnish(), "sessions.db");
    let theirs = Fixture { path: sandbox.home.join("laptop.db"), ..ours.clone() };
    theirs.save();
    theirs.run("UPDATE messages SET created_timestamp = created_timestamp + 7; UPDATE sessions SET created_at = '2026-01-01 00:00:07'");
    assert_eq!(sandbox.import(&[ours.name()]), [1, 0, 0]);
    assert_eq!(sandbox.history("20260101_1")[0], "user: edit it");
    assert_eq!((sandbox.import(&[theirs.name()]), sandbox.tokens()), ([1, 0, 0], (400, 12)));
    sandbox.raw(&["sessions", "show", "20260101_1"]).fails(2, &["20260101_1"]);
}

#[test]
fn a_message_with_no_time_keeps_the_one_that_it_was_first_seen_at() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    sandbox.import_home();
    let (zed, before) = (id_of(&sandbox, "Zed"), described(&sandbox));
    sandbox.piped(&["sessions", "redact"], "Contents of /b.md").ok();
    fixture(&fixtures, "threads.db").run(
        r#"UPDATE threads SET updated_at = '2026-02-02T00:00:00Z',
           data = json_insert(data, '$.messages[#]', json('{"Agent":{"content":[{"Text":"Later."}]}}')) WHERE summary = 'Zed'"#,
    );
    let mut elsewhere = sandbox.command(&["sessions", "import", "--force"]);
    Ran::from(elsewhere.env("TZ", "Asia/Tokyo").spawn().unwrap()).ok();
    let times = Vec::from_iter(
        sandbox.items(&zed).iter().map(|item| item["created_at"].as_str().unwrap()[..10].to_owned()),
    );
    assert_eq!(times, [["2026-01-01"; 6].as_slice(), &["2026-02-02"]].concat());
    assert_eq!(described(&sandbox).lines().count(), before.lines().count() + 1);
}

#[test]
fn a_chat_that_cursor_has_in_both_places_comes_once_from_the_editor() {
    let sandbox = Sandbox::new();
    let transcript = fixture(&sandbox.furnish(), "00000009-0000-4000-8000-000000000000.jsonl");
    let twin = Fixture { path: transcript.name().replace("00000009", "00000007").into(), ..transcript };
    twin.save();
    sandbox.import_home();
    twin.save();
    assert_eq!(sandbox.import_home()[..2], [0, 0]);
    assert_eq!(sandbox.branches(&id_of(&sandbox, "Cursor")).len(), 1);
    assert_eq!(sandbox.history(&id_of(&sandbox, "Cursor"))[0], "user: replace it");
}

#[test]
#[ignore = "needs git"]
fn histories_in_projects_are_found_later_too_unless_they_came_with_the_repository() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    let [aider, crush, projects] =
        [".md", "crush.db", "projects.json"].map(|ending| fixture(&fixtures, ending));
    [&aider, &crush, &projects].iter().for_each(|file| std::fs::remove_file(&file.path).unwrap());
    sandbox.import_home();
    let sources = || {
        ["aider", "crush"].map(|source| sandbox.listed().iter().any(|session| session["source"] == source))
    };
    [&aider, &crush, &projects].iter().for_each(|file| file.save());
    sandbox
        .script("git init -q && git add -f .aider.chat.history.md && git update-index --index-version 4")
        .ok();
    assert_eq!(sources(), [false, true]);
    let without_git = sandbox.script("PATH=/nowhere $RAW sessions --all --source aider --json").ok();
    assert_eq!(without_git.json()["sessions"], serde_json::json!([]));
    sandbox.script("git rm -q --cached .aider.chat.history.md").ok();
    assert_eq!(sources(), [true, true]);
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn a_session_with_no_folder_is_found_everywhere_and_asks_once_where_to_go_on() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let export = fixture(&sandbox.furnish(), "chatgpt/conversations.json");
    sandbox.import(&[export.name()]);
    let id = id_of(&sandbox, "ChatGPT");
    let found = |flags: &[&str]| {
        sandbox.json(&[&["search", "two"], flags].concat())["sessions"].as_array().unwrap().len()
    };
    assert_eq!([found(&[]), found(&["--scope", "all"])], [0, 1]);
    assert_eq!(sandbox.json(&[])["sessions"], serde_json::json!([]));
    assert!(sandbox.raw(&["sessions", "--all"]).out.contains("(no folder)"));
    assert_eq!(sandbox.json(&["cleanup"])["kept"], serde_json::json!([]));
    sandbox.raw(&["--resume", &id, "go on"]).fails(1, &["no folder", &format!("raw sessions move {id} .")]);

    std::fs::create_dir(sandbox.home.join("chosen")).unwrap();
    let mut terminal = Terminal::start(&sandbox.command(&["--resume", &id, "go on"]));
    terminal.sees("Continue it in").press("missing\r").sees("cannot find").press("~/chosen\r");
    assert_eq!(terminal.ends(), 0);
    sandbox.import(&[export.name(), "--force"]);
    sandbox.raw(&["--resume", &id, "and on"]).ok();
    assert_eq!(sandbox.listed()[0]["workspace"], sandbox.home.join("chosen").to_str().unwrap());
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_damaged_database_fails_alone_even_for_a_store_in_memory() {
    let sandbox = Sandbox::new();
    let fixtures = sandbox.furnish();
    let database = fixtures.iter().find(|it| it.is_database && it.name().contains("antigravity")).unwrap();
    database.run("UPDATE steps SET idx = 'x' WHERE idx = 1");
    let mut options = raw_sessions::import::ImportOptions::default();
    let hermes = fixtures.iter().find(|it| it.is_database && it.name().contains("hermes")).unwrap();
    options.paths = vec![database.path.clone(), hermes.path.parent().unwrap().to_owned()];
    let store = raw_sessions::Store::in_memory().unwrap();
    let report = raw_sessions::import::import(&store, &options, |_| {}).unwrap();
    assert_eq!(Vec::from_iter(report.failed.iter().map(|failed| &failed.path)), [&database.path]);
    assert!(report.sources["hermes"].imported > 0);
}
