//! Who changed a file, or wrote one of its lines.

use std::fs;

use raw_sessions::Role::{ToolError, ToolResult};
use raw_sessions::*;
use serde_json::json;

use crate::support::Fixture;

fn prompts(store: &Fixture, path: &str, line: Option<u32>) -> Vec<String> {
    let mut query = BlameQuery::new(store.workspace.path().join(path));
    query.line = line;
    store.blame(&query).unwrap().changes.into_iter().map(|change| change.prompt).collect()
}

fn write(store: &Fixture, path: &str, content: impl AsRef<[u8]>) {
    let path = store.workspace.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
}

#[test]
fn each_agents_way_to_change_a_line_is_known_and_what_it_only_kept_is_not_its_own() {
    let patch =
        "*** Begin Patch\n*** Update File: src/a.rs\n@@ fn main\n kept\n-old\n+it's \"new\"\n*** End Patch\n";
    let (old, new) = ("kept\nold", "kept\nit's \"new\"");
    for (tool, arguments) in [
        ("Edit", json!({ "file_path": "src/a.rs", "old_string": old, "new_string": new }).to_string()),
        (
            "MultiEdit",
            json!({ "file_path": "./src/../src/a.rs", "edits": [{ "old_string": old, "new_string": new }] })
                .to_string(),
        ),
        ("edit", json!({ "filePath": "src/a.rs", "oldString": "old", "newString": "'s \"new" }).to_string()),
        ("edit", json!({ "path": "src/a.rs", "edits": [{ "oldText": old, "newText": new }] }).to_string()),
        ("edit", json!({ "input": "[src/a.rs#1A2B]\nPUT 2:\n+it's \"new\"\n" }).to_string()),
        ("str_replace", json!({ "path": "src/a.rs", "old_string": old, "new_string": new }).to_string()),
        ("edit_file", json!({ "path": "src/a.rs", "old_text": old, "new_text": new }).to_string()),
        ("apply_patch", patch.to_owned()),
        ("apply_patch", json!({ "patchText": patch }).to_string()),
        (
            "shell",
            json!({ "command": ["apply_patch", patch.replace("src/", "")], "workdir": "src" }).to_string(),
        ),
        ("exec_command", json!({ "cmd": format!("apply_patch <<'E'\n{patch}E") }).to_string()),
        ("exec", format!("text(await tools.apply_patch({}))", json!(patch))),
        ("exec", format!("await tools.apply_patch('{}')", patch.replace('\n', "\\n").replace('\'', "\\'"))),
    ] {
        let store = Fixture::new();
        let id = store.start("hello");
        store.call(id, "asked", tool, &arguments, ToolResult);
        store.call(id, "refused", tool, &arguments, ToolError);
        for file in [format!("{new}\n"), format!("\u{feff}{}", new.replace('\n', "\r\n"))] {
            write(&store, "src/a.rs", file);
            let found = [None, Some(2), Some(1)].map(|line| prompts(&store, "src/a.rs", line).join(","));
            assert_eq!(found, ["asked", "asked", ""], "{arguments}");
        }
        let [changed] = &store.changed_files(id).unwrap()[..] else { panic!("{arguments}") };
        assert_eq!((changed.path.as_str(), changed.changes), ("src/a.rs", 1));
    }
}

#[test]
fn a_line_is_blamed_on_what_wrote_its_present_text_in_its_place() {
    let store = Fixture::new();
    let id = store.start("hello");
    let edit = |prompt, old, new| {
        store.call(
            id,
            prompt,
            "Edit",
            json!({ "file_path": "a", "old_string": old, "new_string": new }),
            ToolResult,
        )
    };
    store.call(
        id,
        "create",
        "Write",
        json!({ "file_path": "a", "content": "fn a() {\n  one\n  two\n}\n" }),
        ToolResult,
    );
    edit("first try", "two", "three");
    edit("second try", "three", "four");
    edit("add b", "four\n}", "four\n}\nfn b() {\n  five\n}");
    store.call(id, "look", "Read", json!({ "file_path": "a" }), ToolResult);
    write(&store, "a", "// by hand\nfn a() {\n  one\n  four\n}\nfn b() {\n  five\n}\n");

    assert_eq!(prompts(&store, "a", None), ["add b", "second try", "first try", "create"]);
    let lines = [1, 2, 3, 4, 6, 8].map(|line| prompts(&store, "a", Some(line)).join(","));
    assert_eq!(lines, ["", "create", "create", "second try", "add b", "add b"]);

    let mut query = BlameQuery::new(store.workspace.path().join("a"));
    (query.limit, query.offset) = (2, 1);
    let page = store.blame(&query).unwrap();
    assert_eq!((page.changes[0].prompt.as_str(), page.next_offset), ("second try", Some(3)));
    for line in [0, 9] {
        query.line = Some(line);
        assert_eq!(store.blame(&query).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_piece_of_a_line_that_could_be_anywhere_and_a_patch_that_is_only_quoted_are_not_blamed() {
    let store = Fixture::new();
    let id = store.start("hello");
    for (new, everywhere) in [("timeout=30", false), ("True", false), ("log", true)] {
        let arguments =
            json!({ "file_path": "a", "old_string": "x", "new_string": new, "replace_all": everywhere });
        store.call(id, new, "Edit", arguments, ToolResult);
    }
    let quoted = "cat > notes <<E\n*** Begin Patch\n*** Delete File: a\n*** End Patch\nE";
    store.call(id, "quoted", "exec_command", json!({ "cmd": quoted }), ToolResult);
    write(&store, "a", "get(timeout=30)\nput(timeout=300)\nA = True\nB = True\nlog(1)\nlog(2)\n");
    let lines = [1, 2, 3, 4, 5, 6].map(|line| prompts(&store, "a", Some(line)).join(","));
    assert_eq!(
        (lines, prompts(&store, "a", None).len()),
        (["timeout=30", "", "", "", "log", "log"].map(String::from), 3)
    );
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn a_file_is_followed_through_worktrees_links_and_folders_but_not_into_another_repository() {
    let store = Fixture::new();
    for (path, content) in [
        ("main/.git/HEAD", ""),
        ("main/.git/worktrees/w/HEAD", ""),
        ("main/.git/worktrees/w/commondir", "../.."),
        ("main/src/a.rs", ""),
        ("linked/.git", "gitdir: ../main/.git/worktrees/w"),
        ("other/.git/HEAD", ""),
    ] {
        write(&store, path, content);
    }
    let root = store.workspace.path();
    std::os::unix::fs::symlink(root.join("main"), root.join("link")).unwrap();
    for (folder, path) in [
        ("main", "src/a.rs"),
        ("main/src", "a.rs"),
        ("linked", "src/a.rs"),
        ("other", "../link/src/a.rs"),
        ("main", ".claude/worktrees/gone/src/a.rs"),
        ("other", "src/a.rs"),
        ("main", "vendor/src/a.rs"),
    ] {
        let id = store.start_in(&Workspace::at(root.join(folder)).unwrap(), "hello");
        store.call(
            id,
            &format!("{folder} {path}"),
            "write",
            json!({ "path": path, "content": "" }),
            ToolResult,
        );
    }
    let expected = [
        "main .claude/worktrees/gone/src/a.rs",
        "other ../link/src/a.rs",
        "linked src/a.rs",
        "main/src a.rs",
        "main src/a.rs",
    ];
    assert_eq!(prompts(&store, "linked/src/a.rs", None), expected);
    fs::remove_dir_all(root.join("linked")).unwrap();
    assert_eq!(prompts(&store, "link/src/a.rs", None), expected);
}

#[test]
fn a_delegated_change_has_the_persons_prompt_a_fork_repeats_none_and_what_expired_is_gone() {
    let store = Fixture::new();
    let id = store.start("tidy up");
    let mut child = store.resume(id).unwrap().delegate().unwrap();
    child.begin_turn(Message::user("do it")).unwrap().finish(Outcome::Completed).unwrap();
    let run = child.id();
    drop(child);
    store.call(run, "write it", "write", json!({ "path": "a", "content": "" }), ToolResult);
    store.call(id, "again", "write", json!({ "path": "a", "content": "more" }), ToolResult);
    store.fork(id, None).unwrap();

    let changes = store.blame(&BlameQuery::new(store.workspace.path().join("a"))).unwrap().changes;
    let seen = Vec::from_iter(
        changes.iter().map(|it| (it.session, it.delegated_run, it.prompt.as_str(), it.source.as_str())),
    );
    assert_eq!(seen, [(id, None, "again", "raw"), (id, Some(run), "tidy up", "raw")]);
    assert_eq!(store.item(id, changes[1].anchor).unwrap().message.tool(), Some("write"));
    assert_eq!(store.changed_files(id).unwrap()[0].changes, 2);
    assert!(store.outline(id).unwrap().iter().all(|turn| turn.files.contains("a")));
    let mut rows = Vec::new();
    let keep = |_: &[String], row: &[serde_json::Value]| {
        rows.push(json!(row));
        Ok(())
    };
    store.query(&SqlQuery::new("SELECT session FROM file_changes"), keep).unwrap();
    assert_eq!(rows, [json!([id]), json!([id])]);
    store.wait(8 * crate::support::DAY);
    assert!(prompts(&store, "a", None).is_empty());
}
