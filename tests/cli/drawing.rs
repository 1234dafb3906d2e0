//! Edits as diffs, commands as commands and injected text as a line, wherever a session is shown.

use raw_sessions::{Call, Message, Role};
use serde_json::json;

use crate::support::*;

fn session(sandbox: &Sandbox) -> String {
    let call =
        |tool, arguments: serde_json::Value| Message::tool_call(Call::new("1", tool), arguments.to_string());
    let patch = "apply_patch <<E\n*** Begin Patch\n*** Delete File: b.rs\n*** End Patch\nE\nrm c.rs";
    let id = sandbox.save([
        Message::user("first"),
        Message::new(
            Role::Notice,
            format!("<system-reminder>\nBe brief.\n{}\n</system-reminder>", "and so on\n".repeat(30)),
        ),
        call(
            "Edit",
            json!({ "file_path": "a.rs", "old_string": "kept\nold", "new_string": "kept\n<new>\u{1b}[2J" }),
        ),
        Message::tool_result(Call::new("1", "Edit"), "the output"),
        Message::user("second"),
        call("shell", json!({ "command": ["bash", "-lc", "ls -l"], "workdir": "src" })),
        call("exec_command", json!({ "cmd": patch })),
        Message::new(Role::Notice, "<bash-stdout>Vec<u8></bash-stdout>"),
        Message::user("third"),
    ]);
    id.to_string()
}

#[test]
fn show_and_the_exports_draw_what_was_done() {
    let sandbox = Sandbox::new();
    let id = session(&sandbox);
    let export = |format| sandbox.raw(&["sessions", "export", &id, "--format", format, "-o", "-"]).ok().out;
    let (shown, markdown, html) =
        (sandbox.raw(&["sessions", "show", &id]).ok().out, export("md"), export("html"));
    for text in [shown.replace("\n  ", "\n"), markdown.clone()] {
        for part in [
            "a.rs\n kept\n-old\n+<new>\n",
            "$ ls -l\n# workdir: src\n",
            "rm c.rs\nb.rs (deleted)\n",
            "\nVec<u8>\n",
        ] {
            assert!(text.contains(part), "{part:?} is not in {text}");
        }
        assert_eq!(text.lines().filter(|line| line.contains("and so on")).count(), 1);
        assert!(!text.contains("old_string") && !text.contains("<system") && !text.contains('\x1b'));
    }
    assert!(markdown.contains("```diff\na.rs"));
    assert!(
        html.contains("<del>-old</del>\n<ins>+&lt;new&gt;</ins>")
            && html.contains("<span>system-reminder: Be brief.")
    );
    assert_eq!(sandbox.raw(&["sessions", "show", &id, "--full"]).ok().out.matches("and so on").count(), 30);
}

#[test]
fn an_export_takes_a_range_of_turns_and_can_leave_out_tool_output() {
    let sandbox = Sandbox::new();
    let id = session(&sandbox);
    for format in ["md", "html", "json"] {
        let has = |options: &[&str]| {
            let text = sandbox
                .raw(&[&["sessions", "export", &id, "--format", format, "-o", "-"], options].concat())
                .ok()
                .out;
            ["kept", "the output", "second", "third"].map(|part| text.contains(part))
        };
        assert_eq!(has(&["--turns", "2"]), [false, false, true, false]);
        assert_eq!(has(&["--turns", "2-"]), [false, false, true, true]);
        assert_eq!(has(&["--turns", "-2", "--no-tool-output"]), [true, false, true, false]);
    }
    sandbox.raw(&["sessions", "export", &id, "--turns", "4"]).fails(1, &["turns 1 to 3", "outline"]);
    sandbox.raw(&["sessions", "export", &id, "--turns", "3-2"]).fails(2, &["count from 1"]);

    let part = sandbox.raw(&["sessions", "export", &id, "--turns", "3", "--json", "-o", "-"]).ok();
    assert_eq!(part.json()["nodes"][0]["items"][0]["text"], "third");
    let file = sandbox.write("part.json", &part.out);
    sandbox.raw(&["sessions", "import", file.to_str().unwrap()]).fails(1, &["part.json"]);
}

#[test]
fn the_chat_draws_an_edit_that_was_made_and_not_one_that_failed() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.write("work/a.txt", "one\n");
    let mut chat = Terminal::start(&sandbox.command(&[]));
    for (old, new, reply) in [("absent", "never", "done"), ("one", "two", "+two")] {
        let arguments = json!({ "path": "a.txt", "old_text": old, "new_text": new });
        chat.prompts().press(&format!("CALL edit_file {arguments}\r")).sees(reply);
    }
    assert!(chat.text().contains("-one") && !chat.text().contains("+never"));
}

#[test]
fn a_run_is_titled_with_its_task_and_not_with_its_answer() {
    let sandbox = Sandbox::new();
    let [codex, gemini] = ["bbbbbbbb", "cccccccc"].map(|start| ID.replace("aaaaaaaa", start));
    let record =
        |kind, payload| json!({ "timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload });
    let task = "Message Type: NEW_TASK\nTask name: /root/count\nSender: /root\nPayload:\nCount the otters.";
    let records = [
        record("session_meta", json!({ "id": codex, "cwd": sandbox.work })),
        record(
            "response_item",
            json!({ "type": "agent_message", "content": [{ "type": "input_text", "text": task }] }),
        ),
        record(
            "response_item",
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Nine." }] }),
        ),
    ];
    sandbox.write(&format!(".codex/sessions/rollout-2026-01-01T00-00-00-{codex}.jsonl"), lines(&records));
    let records = [
        json!({ "sessionId": gemini, "projectHash": "h", "kind": "subagent", "startTime": "2026-01-01T00:00:00Z" }),
        json!({ "id": "1", "type": "user", "timestamp": "2026-01-01T00:00:01Z", "content": "Count the voles." }),
        json!({ "$set": { "summary": "{\"response\": \"Four.\"}" } }),
    ];
    sandbox.write(".gemini/tmp/p/chats/session-1.jsonl", lines(&records));
    sandbox.import(&[]);
    assert_eq!(
        [&codex, &gemini].map(|id| sandbox.json(&["show", id])["session"]["title"].take()),
        ["Count the otters.", "Count the voles."]
    );
}
