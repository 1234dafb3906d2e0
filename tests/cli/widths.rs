//! What a terminal of 80 columns shows.

use raw_sessions::Message;

use crate::support::*;

const SENTENCE: &str = "The well-known checkout test fails because the price is multiplied as a floating-point number and \
    then truncated, which loses one cent whenever the product lies just below a whole number.";

/// The rows of the screen once the command has ended.
fn rows_of(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let mut terminal = Terminal::start(&sandbox.command(args));
    terminal.ends();
    terminal.emulator.screen().rows(0, 80).filter(|row| !row.is_empty()).collect()
}

#[test]
fn a_list_gives_its_room_to_titles_and_says_once_what_every_row_has() {
    let sandbox = Sandbox::new();
    for name in ["clients/a-rather-long-name/shop", "clients/a-rather-long-name/blog"] {
        sandbox.save_at(&sandbox.folder(name), 0, [Message::user(SENTENCE)]);
    }
    let rows = rows_of(&sandbox, &["sessions", "--all"]);
    assert_eq!(Vec::from_iter(rows[0].split_whitespace()), ["ID", "TITLE", "WORKSPACE"]);
    assert!(rows[1].contains(&SENTENCE[..40]) && rows[1].ends_with("blog"), "{rows:?}");
    assert_eq!(rows[3], "On every row: ACTIVE just now · AGENT raw");
    assert!(sandbox.raw(&["sessions", "--all"]).ok().out.contains("AGENT"));
}

#[test]
fn cleanup_counts_what_it_keeps_and_a_path_keeps_its_end() {
    let sandbox = Sandbox::new();
    for number in 0..30 {
        let folder = sandbox.folder(&format!("gone/{}/shop-{number}", "deep/".repeat(20)));
        let id = sandbox.save_at(&folder, 0, [Message::user(SENTENCE)]);
        sandbox.store().set_pinned(id, number > 1).unwrap();
    }
    std::fs::remove_dir_all(sandbox.home.join("gone")).unwrap();
    let rows = rows_of(&sandbox, &["sessions", "cleanup", "--yes"]);
    assert!(rows[1].contains(" …/deep/") && rows[1].ends_with("/shop-1"), "{rows:?}");
    assert_eq!(rows[3], "Kept 28 pinned sessions whose directory is gone.");
}

#[test]
fn no_line_is_broken_inside_a_word() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.save([Message::user("why"), Message::assistant(SENTENCE)]);
    model.queue(Canned::deltas(
        SENTENCE
            .as_bytes()
            .chunks(7)
            .map(|piece| serde_json::json!({ "content": String::from_utf8_lossy(piece) })),
        Some("stop"),
    ));
    for args in [
        &["show", "last"][..],
        &["show", "last", "--full"],
        &["sessions", "log"],
        &["search", "truncated"],
        &["again"],
    ] {
        let rows = rows_of(&sandbox, args);
        let words = Vec::from_iter(rows.iter().flat_map(|row| row.split_whitespace()));
        assert!(words.join(" ").contains(&SENTENCE[30..150]), "{args:?}: {rows:#?}");
    }
}
