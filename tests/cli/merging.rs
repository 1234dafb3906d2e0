//! Whatever a source or another store has done, a merge loses nothing and doubles nothing.

use std::io::Write;

use raw_sessions::{Message, Outcome};
use serde_json::{Value, json};

use crate::support::*;

/// A prompt for each word that starts with `q`, and an answer for each other. Its digits number its record.
fn said(sandbox: &Sandbox, words: &str) -> Vec<Value> {
    let record = |word: &str| {
        let number = word.trim_matches(char::is_alphabetic).parse().unwrap();
        sandbox.claude(number, if word.starts_with('q') { "user" } else { "assistant" }, word)
    };
    words.split(' ').map(record).collect()
}

fn active(sandbox: &Sandbox, id: &str) -> String {
    sandbox.items(id).iter().map(|item| item["text"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn turn_sizes(sandbox: &Sandbox) -> Vec<u32> {
    sandbox.store().tree(ID.parse().unwrap()).unwrap().nodes.iter().map(|node| node.items).collect()
}

fn title(text: &str) -> Value {
    json!({ "type": "ai-title", "aiTitle": text })
}

#[test]
fn a_file_that_is_written_while_it_is_read_gives_each_record_once() {
    let sandbox = Sandbox::new();
    // A long line takes long to refuse, and by then more of it has been written.
    let words: Vec<String> = (2..40).map(|n| format!("a{n}{}", "z".repeat(100_000))).collect();
    let text = lines(&said(&sandbox, &words.join(" ")));
    let path = sandbox.write_claude(lines(&said(&sandbox, "q1")));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut file = std::fs::OpenOptions::new().append(true).open(&path).unwrap();
            for piece in text.as_bytes().chunks(97) {
                file.write_all(piece).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(10));
            }
        });
        while !writer.is_finished() {
            assert_eq!(sandbox.json(&["import"])["skipped_records"], 0);
        }
    });
    sandbox.import(&[]);
    assert!(sandbox.branches(ID) == [format!("q1 {}", words.join(" "))]);
}

#[test]
fn a_record_that_appears_in_the_middle_takes_its_place_and_moves_no_anchor() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&said(&sandbox, "q1 a2 a4 q6 a7"));
    let (before, holed) = (sandbox.items(ID), sandbox.backup());
    assert_eq!(sandbox.import_claude(&said(&sandbox, "q1 a2 a3 a4 q5 q6 a7")), [0, 1, 0]);
    assert_eq!(sandbox.import(&[&holed]), [0, 0, 1]);

    assert_eq!(sandbox.branches(ID), ["q1 a2 a3 a4 q5 q6 a7"]);
    assert_eq!(turn_sizes(&sandbox), [4, 1, 2]);
    let after = sandbox.items(ID);
    assert!(before.iter().all(|item| after.contains(item)));
    let (mut paged, mut page) = (Vec::new(), sandbox.json(&["show", ID, "--limit", "1"]));
    while let Some(cursor) = page["next_cursor"].as_str() {
        page = sandbox.json(&["show", ID, "--limit", "1", "--before", cursor]);
        paged.insert(0, page["items"][0].clone());
    }
    assert_eq!(paged, after[..6]);
    let read = sandbox.json(&["read", ID, after[2]["anchor"].as_str().unwrap()]);
    assert_eq!((&read["previous_anchor"], &read["next_anchor"]), (&after[1]["anchor"], &after[3]["anchor"]));

    let (restored, exported) = (Sandbox::new(), Sandbox::new());
    sandbox.merge_into(&restored);
    let export = sandbox.raw(&["sessions", "export", ID, "--tree", "--output", "-"]).ok().out;
    exported.import(&[exported.write("session.json", export).to_str().unwrap()]);
    let fork = sandbox.store().fork(ID.parse().unwrap(), None).unwrap().to_string();
    assert!(restored.items(ID) == after && exported.items(ID) == after && sandbox.items(&fork) == after);
}

#[test]
fn a_file_that_was_cut_and_went_on_gives_two_branches() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&said(&sandbox, "q1 a2 a3 a4"));
    assert_eq!(sandbox.import_claude(&said(&sandbox, "q1 a2")), [0, 0, 1]);
    sandbox.import_claude(&said(&sandbox, "q1 a2 a5 a6 a7 q8 a9"));
    assert_eq!(sandbox.branches(ID), ["q1 a2 a3 a4", "q1 a2 a5 a6 a7 q8 a9"]);
    assert_eq!(active(&sandbox, ID), "q1 a2 a5 a6 a7 q8 a9");
}

#[test]
fn a_record_that_was_edited_is_there_and_its_old_text_is_on_a_branch() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&said(&sandbox, "q1 old2 q3 a4"));
    let earlier = sandbox.backup();
    sandbox.import_claude(&said(&sandbox, "q1 new2 q3 a4"));
    assert_eq!(sandbox.import(&[&earlier]), [0, 0, 1]);
    assert_eq!(sandbox.branches(ID), ["q1 new2 q3 a4", "q1 old2"]);
    assert_eq!(active(&sandbox, ID), "q1 new2 q3 a4");
}

#[test]
fn an_older_backup_or_copy_takes_neither_the_leaf_nor_the_title_back() {
    let sandbox = Sandbox::new();
    let records =
        [said(&sandbox, "q1 a2"), vec![title("old")], said(&sandbox, "q3 a4"), vec![title("new")]].concat();
    sandbox.import_claude(&records[..3]);
    let native = sandbox.save([Message::user("one")]);
    sandbox.store().rename(native, "old").unwrap();
    let backup = sandbox.backup();
    sandbox.import_claude(&records);
    sandbox
        .store()
        .resume(native)
        .unwrap()
        .begin_turn(Message::user("two"))
        .unwrap()
        .finish(Outcome::Completed)
        .unwrap();
    sandbox.store().rename(native, "new").unwrap();

    assert_eq!(sandbox.import(&[&backup]), [0, 0, 2]);
    let copy = sandbox.write(&format!("old/{ID}.jsonl"), lines(&records[..3]));
    assert_eq!(sandbox.import(&[copy.to_str().unwrap()]), [0, 0, 1]);
    assert_eq!([active(&sandbox, ID), active(&sandbox, &native.to_string())], ["q1 a2 q3 a4", "one two"]);
    assert!(sandbox.listed().iter().all(|session| session["title"] == "new"));
}

#[test]
fn a_turn_that_one_store_saw_in_halves_merges_with_the_whole() {
    let (a, b) = (Sandbox::new(), Sandbox::new());
    let records = said(&a, "q1 a2 a3 a4 a5 a6");
    a.import_claude(&records[..3]);
    a.store()
        .resume(ID.parse().unwrap())
        .unwrap()
        .begin_turn(Message::user("here"))
        .unwrap()
        .finish(Outcome::Completed)
        .unwrap();
    a.import_claude(&records);
    b.import_claude(&records);
    a.merge_into(&b);
    assert_eq!(b.branches(ID), ["q1 a2 a3 a4 a5 a6", "q1 a2 a3 here"]);
    assert_eq!(turn_sizes(&b).iter().sum::<u32>(), 7);
    assert_eq!((b.merge_into(&a), active(&b, ID)), ([0, 0, 1], active(&a, ID)));
}

#[test]
fn a_stub_recalls_its_own_output_after_a_merge_has_renumbered_it() {
    let ((a, model), b) = (Sandbox::with_model(OPENAI), Sandbox::new());
    b.use_server(OPENAI, &model.url);
    let id = a.raw(&["--json", "first"]).ok().json()["session"].as_str().unwrap().to_owned();
    a.merge_into(&b);
    for (side, name) in [(&a, "A"), (&b, "B")] {
        side.raw(&["-R", &id, &format!(r#"CALL bash {{"command": "seq -f {name}%g 2000"}}"#)]).ok();
    }
    a.raw(&["-R", &id, "--compact"]).ok();
    a.merge_into(&b);

    let (store, id) = (b.store(), id.parse().unwrap());
    let context = store.context(id, store.tree(id).unwrap().nodes.last().map(|node| node.id)).unwrap();
    let stub = context.iter().find(|message| message.role.is_result()).unwrap();
    let recall_id = stub.recall_id.unwrap();
    assert!(store.text(&stub.content).unwrap().contains(&format!("recall_id={recall_id},")));
    assert!(store.text(&store.recall(id, recall_id).unwrap().message.content).unwrap().starts_with("A1\n"));
}

#[test]
fn a_busy_session_stops_no_other_and_is_a_fault_only_if_it_had_to_change() {
    let (a, b) = (Sandbox::new(), Sandbox::new());
    let first = a.save([Message::user("first")]);
    a.merge_into(&b);
    let open = b.store().resume(first).unwrap();
    (0..5).for_each(|_| _ = a.save([Message::user("other")]));
    assert_eq!(a.merge_into(&b), [5, 0, 1]);

    a.raw(&["-R", &first.to_string(), "--shell", "true"]).ok();
    a.save([Message::user("last")]);
    let backup = a.backup();
    b.raw(&["sessions", "import", &backup]).fails(1, &[&first.to_string(), "open for writing"]);
    assert_eq!(b.listed().len(), 7);
    drop(open);
    assert_eq!(b.import(&[&backup]), [0, 1, 6]);
}

#[test]
fn imports_that_run_at_once_all_succeed() {
    let sandbox = Sandbox::new();
    let text = lines(&said(&sandbox, &(1..200).map(|n| format!("q{n}")).collect::<Vec<_>>().join(" ")));
    for n in 10..40 {
        sandbox.write(&format!(".claude/projects/p/{}.jsonl", ID.replacen("aa", &n.to_string(), 1)), &text);
    }
    let running = [(); 3].map(|()| sandbox.spawn(&["sessions", "import", "--json"]));
    let imported = running.map(|import| Ran::from(import).ok().json()["imported"].as_u64().unwrap());
    assert_eq!((imported.iter().sum::<u64>(), sandbox.listed().len()), (30, 30));
}

#[test]
fn a_turn_that_was_running_in_one_backup_ends_as_it_did_in_the_next() {
    let home = Sandbox::new();
    let mut session = home.store().create(raw_sessions::Workspace::at(&home.work).unwrap()).unwrap();
    let turn = session.begin_turn(Message::user("one")).unwrap();
    let running = home.backup();
    turn.finish(Outcome::Cancelled).unwrap();
    let cancelled = home.backup();
    for order in [[&running, &cancelled], [&cancelled, &running]] {
        let away = Sandbox::new();
        order.iter().for_each(|backup| _ = away.import(&[backup]));
        assert_eq!(away.store().tree(session.id()).unwrap().nodes[0].outcome, Some(Outcome::Cancelled));
    }
}

#[test]
fn a_command_names_a_session_only_until_its_first_prompt() {
    let sandbox = Sandbox::new();
    let records = [
        sandbox.claude(1, "user", "<command-name>/clear</command-name>"),
        sandbox.claude(2, "user", "fix it"),
    ];
    sandbox.import_claude(&records[..1]);
    assert_eq!(sandbox.listed()[0]["title"], "/clear");
    sandbox.import_claude(&records);
    assert_eq!(sandbox.listed()[0]["title"], "fix it");
}

#[test]
fn one_session_of_a_backup_is_restored_alone() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&said(&sandbox, "q1"));
    let other = sandbox.save([Message::user("other")]).to_string();
    sandbox
        .store()
        .resume(ID.parse().unwrap())
        .unwrap()
        .delegate()
        .unwrap()
        .begin_turn(Message::user("run"))
        .unwrap();
    let backup = sandbox.backup();
    sandbox.raw(&["sessions", "delete", "--yes", "--force", ID, &other]).ok();

    assert_eq!(sandbox.import(&[&backup, "--session", &ID[..8]]), [1, 0, 0]);
    assert_eq!(
        (sandbox.listed().len(), sandbox.store().children(ID.parse().unwrap()).unwrap().len()),
        (1, 1)
    );
    sandbox.raw(&["sessions", "import", &backup, "--session", "0123456789"]).fails(1, &["0123456789"]);
}

#[test]
fn an_interruption_is_no_prompt() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[
        sandbox.claude(1, "user", "go"),
        sandbox.claude(2, "user", "[Request interrupted by user]"),
    ]);
    assert_eq!(sandbox.history(ID), ["user: go", "notice: [Request interrupted by user]"]);
}

#[test]
fn a_whole_output_stays_when_its_source_has_cleaned_up_the_file() {
    let sandbox = Sandbox::new();
    let whole = sandbox.write(&format!(".claude/projects/p/{ID}/tool-results/t.txt"), "whole");
    let mut result =
        sandbox.claude(2, "user", json!([{ "type": "tool_result", "tool_use_id": "t", "content": "stub" }]));
    result["toolUseResult"] = json!({ "persistedOutputPath": whole });
    let records = [said(&sandbox, "q1"), vec![result], said(&sandbox, "a3")].concat();
    sandbox.import_claude(&records[..2]);
    std::fs::remove_file(whole).unwrap();
    sandbox.import_claude(&records);
    assert_eq!(sandbox.branches(ID), ["q1 whole a3"]);
}

#[test]
fn an_older_copy_is_older_even_if_it_has_a_record_more_or_only_a_title_less() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let records = [said(&sandbox, "q1 a2 q4 a5"), vec![title("old"), title("new")]].concat();
    other.import_claude(&records[..5]);
    sandbox.import_claude(&records);
    other.merge_into(&sandbox);
    for copy in [&records[..5], &[said(&sandbox, "q1 a2 a3"), vec![title("old")]].concat()] {
        sandbox.import(&[sandbox.write(&format!("old/{ID}.jsonl"), lines(copy)).to_str().unwrap()]);
        assert_eq!(
            (active(&sandbox, ID), &sandbox.listed()[0]["title"]),
            ("q1 a2 q4 a5".into(), &json!("new"))
        );
    }
}
