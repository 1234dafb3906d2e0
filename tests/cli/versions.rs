//! `raw sessions versions` and `recover`: the states of a file that history knows.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// A Claude Code session that works on `a.txt`.
struct Work<'a> {
    sandbox: &'a Sandbox,
    records: Vec<Value>,
}

impl<'a> Work<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, records: vec![sandbox.claude(1, "user", "work on it")] }
    }

    /// Adds a call, and its result with what the agent noted beside that.
    fn call(&mut self, tool: &str, mut input: Value, result: &str, noted: Value) -> &mut Self {
        let n = self.records.len() as u32 + 1;
        if tool != "Bash" {
            input["file_path"] = json!(self.sandbox.work.join("a.txt"));
        }
        let (id, is_error) = (format!("toolu_{n:03}"), result.starts_with("Error"));
        let call = json!([{ "type": "tool_use", "id": id, "name": tool, "input": input }]);
        let result =
            json!([{ "type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error }]);
        self.records
            .extend([self.sandbox.claude(n, "assistant", call), self.sandbox.claude(n + 1, "user", result)]);
        self.records.last_mut().unwrap()["toolUseResult"] = noted;
        self
    }

    fn write(&mut self, content: &str, noted: Value) -> &mut Self {
        self.call("Write", json!({ "content": content }), "ok", noted)
    }

    fn edit(&mut self, old: &str, new: &str) -> &mut Self {
        self.call("Edit", json!({ "old_string": old, "new_string": new }), "ok", Value::Null)
    }

    fn shell(&mut self, command: &str) -> &mut Self {
        self.call("Bash", json!({ "command": command }), "", Value::Null)
    }

    /// Imports the session, and deletes its transcript.
    fn import(&self) {
        let path = self.sandbox.write_claude(lines(&self.records));
        self.sandbox.import(&[]);
        fs::remove_file(path).unwrap();
    }
}

/// `event: text` for each whole version, and `event? doubt` for any other.
fn versions(sandbox: &Sandbox) -> Vec<String> {
    let describe = |version: &Value| {
        let (event, number) = (version["event"].as_str().unwrap(), version["version"].to_string());
        let ran = sandbox.raw(&["sessions", "recover", "a.txt", "--version", &number, "-o", "-"]);
        assert_eq!(
            (ran.status == 0, ran.out.is_empty()),
            (version["whole"] == true, version["whole"] == false)
        );
        match version["doubt"].as_str() {
            None => format!("{event}: {}", ran.out),
            Some(doubt) => format!("{event}? {doubt}"),
        }
    };
    sandbox.json(&["versions", "a.txt"])["versions"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn reads_edits_writes_and_what_they_replaced_are_versions_and_a_failed_call_is_none() {
    let sandbox = Sandbox::new();
    Work::new(&sandbox)
        .call("Read", json!({}), "1\tone\n2\t二\n3\t", Value::Null)
        .edit("one", "two")
        .call("Edit", json!({ "old_string": "two", "new_string": "never" }), "Error: refused", Value::Null)
        .shell("git status")
        .edit("two", "three")
        .write("new\r\n", json!({ "originalFile": "a person's only copy" }))
        .import();
    let expected = [
        "read: one\n二\n",
        "edited: two\n二\n",
        "edited: three\n二\n",
        "replaced: a person's only copy",
        "written: new\r\n",
    ];
    assert_eq!(versions(&sandbox), expected);
    let shown = sandbox.raw(&["show", ID]).ok().out;
    assert!(shown.contains("-a person's only copy") && shown.contains("+new"), "{shown}");
}

#[test]
fn a_version_that_cannot_be_known_is_never_passed_off_as_whole() {
    let sandbox = Sandbox::new();
    Work::new(&sandbox)
        .call("Read", json!({ "limit": 1 }), "1\tone", Value::Null)
        .edit("one", "two")
        .write("a b", Value::Null)
        .shell("make format")
        .edit("a", "c")
        .import();
    assert_eq!(versions(&sandbox), ["edited? only_the_edit", "written: a b", "edited? command"]);
    sandbox
        .raw(&["sessions", "recover", "a.txt"])
        .fails(1, &["not known whole", "--best-guess", "--version 2"]);
    assert!(!sandbox.work.join("a.txt").exists());
    let guess = sandbox.raw(&["sessions", "recover", "a.txt", "--best-guess", "-o", "-"]).ok();
    assert!(guess.out == "c b" && guess.err.contains("best guess"));
}

#[test]
fn a_persons_own_changes_and_an_agents_blind_spots_are_allowed_for() {
    let sandbox = Sandbox::new();
    let mut work = Work::new(&sandbox);
    let changed = json!({ "userModified": true, "oldString": "a", "newString": "  b" });
    work.write("a\r\n", Value::Null).call("Read", json!({}), "1\ta\n2\t", Value::Null);
    work.call("Edit", json!({ "old_string": "a", "new_string": "b" }), "ok", changed);
    work.records.push(sandbox.claude(8, "user", "<bash-input>sed -i s/b/bb/ a.txt</bash-input>"));
    work.edit("b", "c").call("Read", json!({}), "1\tcaf\u{fffd}", Value::Null).import();
    assert_eq!(
        versions(&sandbox),
        ["written: a\r\n", "edited:   b\r\n", "edited? command", "read? encoding"]
    );
}

#[test]
fn a_redacted_text_is_not_whole() {
    let sandbox = Sandbox::new();
    Work::new(&sandbox).write("the word is open-sesame", Value::Null).import();
    sandbox.piped(&["sessions", "redact"], "open-sesame").ok();
    assert_eq!(versions(&sandbox), ["written? redacted"]);
}

#[test]
fn a_file_is_followed_from_one_agent_to_another_and_through_a_patch() {
    let sandbox = Sandbox::new();
    let mut codex = Transcript::new(Agent::Codex, "bbbbbbbb-0000-4000-8000-000000000001", &sandbox.work);
    (0..9).for_each(|_| codex.codex("turn_context", json!({ "model": "m" })));
    for (id, change) in
        [("c1", "*** Update File: a.txt\n@@\n one\n-two\n+deux"), ("c2", "*** Delete File: a.txt")]
    {
        let patch = format!("*** Begin Patch\n{change}\n*** End Patch\n");
        codex.item(
            json!({ "type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch }),
        );
        codex.item(json!({ "type": "custom_tool_call_output", "call_id": id, "output": "Success." }));
    }
    codex.save(&sandbox.home);
    Work::new(&sandbox).write("one\ntwo\n", Value::Null).import();
    let listed = sandbox.json(&["versions", "a.txt"])["versions"].take();
    let steps = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["source"], it["event"]).replace('"', ""));
    assert_eq!(Vec::from_iter(steps), ["claude-code written", "codex edited", "codex deleted"]);
    sandbox.raw(&["sessions", "recover", "a.txt"]).ok();
    assert_eq!(fs::read_to_string(sandbox.work.join("a.txt")).unwrap(), "one\ndeux\n");
}

#[test]
fn a_file_is_replaced_only_with_force() {
    let sandbox = Sandbox::new();
    Work::new(&sandbox).write("old", Value::Null).write("new", Value::Null).import();
    let (file, recover) = (sandbox.write("work/a.txt", "mine"), ["sessions", "recover", "a.txt"]);
    sandbox.raw(&recover).fails(1, &["exists already", "--force"]);
    sandbox.raw(&[&recover[..], &["--version", "1", "-o", "kept/b.txt"]].concat()).ok();
    assert_eq!(
        [&file, &sandbox.work.join("kept/b.txt")].map(|path| fs::read_to_string(path).unwrap()),
        ["mine", "old"]
    );
    sandbox.raw(&[&recover[..], &["--force"]].concat()).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    sandbox.raw(&[&recover[..], &["--version", "3"]].concat()).fails(2, &["no version 3"]);
    sandbox.raw(&["sessions", "recover", "unknown.txt"]).fails(1, &["no text of"]);
}

#[test]
fn an_append_or_the_report_of_another_call_is_not_taken_for_the_whole_file() {
    let sandbox = Sandbox::new();
    let [first, second] = ["a.py", "b.py"].map(|name| sandbox.work.join(name));
    let mut records = vec![sandbox.claude(1, "user", "write both")];
    for (number, path, content) in [(2, &first, "of a\n"), (4, &second, "of b\n")] {
        let input = serde_json::json!({ "file_path": path, "content": content });
        let call =
            serde_json::json!([{ "type": "tool_use", "id": "call_0", "name": "Write", "input": input }]);
        let result =
            serde_json::json!([{ "type": "tool_result", "tool_use_id": "call_0", "content": "done" }]);
        let mut result = sandbox.claude(number + 1, "user", result);
        result["toolUseResult"] = serde_json::json!({ "filePath": path, "content": content });
        records.extend([sandbox.claude(number, "assistant", call), result]);
    }
    sandbox.import_claude(&records);
    assert_eq!(sandbox.raw(&["sessions", "recover", "a.py", "-o", "-"]).ok().out, "of a\n");

    let call = raw_sessions::Call::new("1", "WriteFile");
    let append = serde_json::json!({ "path": second, "content": "more\n", "mode": "append" }).to_string();
    let [call, result] = [
        raw_sessions::Message::tool_call(call.clone(), append),
        raw_sessions::Message::tool_result(call, "done"),
    ];
    sandbox.save([raw_sessions::Message::user("add to it"), call, result]);
    assert_ne!(sandbox.raw(&["sessions", "recover", "b.py", "-o", "-"]).out, "more\n");
}
