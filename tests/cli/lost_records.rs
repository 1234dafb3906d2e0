//! Records of Claude Code's that are easy to miss.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn two_records_on_one_line_are_both_read() {
    let sandbox = Sandbox::new();
    let [one, two, three] = [1, 2, 3].map(|n| sandbox.claude(n, "user", format!("prompt {n}")));
    sandbox.write_claude(format!("{one}{two}\n{three}\n"));
    assert_eq!(sandbox.json(&["import"])["skipped_records"], 0);
    assert_eq!(sandbox.history(ID), ["user: prompt 1", "user: prompt 2", "user: prompt 3"]);
}

#[test]
fn a_run_that_is_only_reported_counts_once_whenever_its_own_file_comes() {
    for file_comes in ["never", "first", "later"] {
        let sandbox = Sandbox::new();
        let call =
            json!([{ "type": "tool_use", "id": "t1", "name": "Bash", "input": { "command": "echo otter" } }]);
        let mut run = [sandbox.claude(11, "user", "delegated"), sandbox.claude(12, "assistant", call)];
        let report = |record: &Value| {
            let message = json!({ "type": record["type"], "uuid": record["uuid"], "timestamp": record["timestamp"], "message": record["message"] });
            json!({ "type": "progress", "sessionId": ID, "data": { "type": "agent_progress", "agentId": "a1", "message": message } })
        };
        sandbox.write_claude(lines(&[sandbox.claude(1, "user", "ask"), report(&run[0]), report(&run[1])]));
        if file_comes != "first" {
            sandbox.import(&[]);
        }
        if file_comes != "never" {
            run.iter_mut()
                .for_each(|record| (record["agentId"], record["isSidechain"]) = (json!("a1"), json!(true)));
            sandbox.write(&format!(".claude/projects/p/{ID}/subagents/agent-a1.jsonl"), lines(&run));
        }
        for flags in [&[][..], &["--force"]] {
            sandbox.import(flags);
            let branches = sandbox.everything().into_values().flat_map(|(_, branches)| branches);
            assert_eq!(
                (branches.count(), sandbox.tokens().1, sandbox.hits("otter")),
                (2, 5, 1),
                "{file_comes}"
            );
        }
    }
}

#[test]
fn the_prompts_of_a_session_whose_transcript_is_gone_come_from_the_list_of_prompts() {
    const LOST: &str = "bbbbbbbb-0000-4000-8000-000000000001";
    let sandbox = Sandbox::new();
    let entry = |session: &str, display: &str| {
        let pasted = json!({ "1": { "id": 1, "type": "text", "content": "a long paste" } });
        json!({ "display": display, "pastedContents": pasted, "timestamp": 1_767_225_601_000_u64, "project": sandbox.work, "sessionId": session })
    };
    let entries = [
        entry(ID, "has its file"),
        entry(LOST, "first"),
        entry(LOST, "see [Pasted text #1 +2 lines]"),
        entry("other", "/exit"),
    ];
    sandbox.write(".claude/history.jsonl", lines(&entries));
    sandbox.import_claude(&[sandbox.claude(1, "user", "has its file")]);
    for flags in [&[][..], &["--force"]] {
        assert_eq!(sandbox.import(flags)[..2], [0, 0]);
        assert_eq!((sandbox.ids().len(), sandbox.history(ID).len()), (2, 1));
        assert_eq!(sandbox.history(LOST), ["user: first", "user: see a long paste"]);
    }
    assert_eq!(sandbox.original(LOST), lines(&entries[1..3]).as_bytes());

    // Its transcript turns up after all.
    let found = lines(&[sandbox.claude(1, "user", "first"), sandbox.claude(2, "assistant", "answer")])
        .replace(ID, LOST);
    sandbox.write(&format!(".claude/projects/p/{LOST}.jsonl"), &found);
    sandbox.import(&[]);
    assert_eq!(sandbox.history(LOST), ["user: first", "assistant: answer"]);
    assert_eq!(sandbox.original(LOST), found.as_bytes());
}
