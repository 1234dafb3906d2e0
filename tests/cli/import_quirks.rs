//! Records that only some version of an agent writes, in a new store and in one into which release 0.2 misread them.

use serde_json::{Value, json};

use crate::support::*;

const CURSOR: &str = "Cursor/User/globalStorage/state.vscdb";
const PATCH: &str = "*** Begin Patch\n*** Add File: a.py\n+rate = 19\n*** End Patch";

fn only_history(sandbox: &Sandbox) -> Vec<String> {
    let [id] = &sandbox.ids()[..] else { panic!("{:?}", sandbox.listed()) };
    sandbox.history(id)
}

fn prefaced_prompts(sandbox: &Sandbox) -> Vec<String> {
    let transcript = &mut sandbox.transcript(Agent::Claude);
    transcript.claude("user", "<system-reminder>A</system-reminder>\n\notter");
    transcript.claude("assistant", "one");
    transcript.claude("user", "<ide_selection>B</ide_selection><system-reminder>C</system-reminder> heron");
    transcript.claude("assistant", "two");
    transcript.claude("user", "<system-reminder>D</system-reminder><task-notification>E");
    let not_typed = json!({ "content": "<system-reminder>F</system-reminder> G" });
    transcript.linked(json!({ "type": "user", "isMeta": true, "message": not_typed }));
    transcript.save(&sandbox.home);
    Vec::new()
}

fn cache_writes(sandbox: &Sandbox) -> Vec<String> {
    let transcript = &mut sandbox.transcript(Agent::Codex);
    transcript.item(json!({ "type": "message", "role": "user", "content": [{ "text": "otter" }] }));
    transcript.item(json!({ "type": "message", "role": "assistant", "content": [{ "text": "yes" }] }));
    let tokens = |input: u64, written: u64| json!({ "input_tokens": input, "output_tokens": input / 100, "cache_write_input_tokens": written });
    for total in [tokens(100, 60), tokens(100, 60), tokens(300, 90)] {
        transcript
            .codex("event_msg", json!({ "type": "token_count", "info": { "total_token_usage": total } }));
    }
    transcript.codex("token_usage_record", json!({ "response_id": "r", "usage": tokens(400, 7) }));
    transcript.save(&sandbox.home);
    Vec::new()
}

fn marked_answer(sandbox: &Sandbox) -> Vec<String> {
    let answer = "Ask \u{e200}entity\u{e202}[\"people\",\"Ada Lovelace\",0]\u{e201}.\u{e200}cite\u{e202}turn0search1\u{e201} \
                  So it says.\u{e200}filecite\u{e202}turn0file0\u{e201}";
    let node = |number: u64, role: &str, words: &str| {
        let content = json!({ "content_type": "text", "parts": [words] });
        let message = json!({ "author": { "role": role }, "create_time": number, "content": content });
        json!({ "parent": (number > 1).then(|| (number - 1).to_string()), "message": message })
    };
    let mapping = json!({ "1": node(1, "user", "Who?"), "2": node(2, "assistant", answer), "3": node(3, "user", "Good.") });
    let export = json!([{ "id": "c", "title": "Who", "current_node": "3", "mapping": mapping }]);
    vec![sandbox.write("conversations.json", export.to_string()).to_str().unwrap().to_owned()]
}

fn write_cursor_transcript(sandbox: &Sandbox, name: &str, content: &str) -> Vec<String> {
    let words = sandbox.work.to_str().unwrap().split(|letter: char| !letter.is_ascii_alphanumeric());
    let project = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    sandbox.write(&format!(".cursor/projects/{project}/agent-transcripts/{name}"), content);
    Vec::new()
}

fn patch_in_text(sandbox: &Sandbox) -> Vec<String> {
    let content =
        format!("user:\n<user_query>otter</user_query>\nassistant:\n[Tool call] ApplyPatch{PATCH}\nDone.\n");
    write_cursor_transcript(sandbox, "a.txt", &content)
}

fn patch_in_json(sandbox: &Sandbox) -> Vec<String> {
    let record = |role: &str, block: Value| json!({ "role": role, "message": { "content": [block] } });
    let records = [
        record("user", json!({ "type": "text", "text": "<user_query>otter</user_query>" })),
        record("assistant", json!({ "type": "tool_use", "name": "ApplyPatch", "input": PATCH })),
        record("assistant", json!({ "type": "text", "text": "Done." })),
    ];
    write_cursor_transcript(sandbox, "a/a.jsonl", &lines(&records))
}

fn chat_with_header(sandbox: &Sandbox) -> Vec<String> {
    let chat = json!({ "createdAt": 1, "conversation": [{ "bubbleId": "b", "type": 1, "text": "otter" }] });
    let header = json!({ "composerId": "c", "workspaceIdentifier": { "uri": { "fsPath": sandbox.work } } });
    let headers = json!({ "allComposers": [header] });
    let script = format!(
        "CREATE TABLE ItemTable (key TEXT UNIQUE, value BLOB);
         CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB);
         INSERT INTO cursorDiskKV VALUES ('composerData:c', '{chat}');
         INSERT INTO ItemTable VALUES ('composer.composerHeaders', '{headers}');"
    );
    vec![sandbox.write_database(CURSOR, script)]
}

fn edit_by_content_ids(sandbox: &Sandbox) -> Vec<String> {
    let params = json!({ "relativeWorkspacePath": sandbox.work.join("a.py") }).to_string();
    let result = json!({ "beforeContentId": "composer.content.1", "afterContentId": "composer.content.2" });
    let tool = json!({ "name": "edit_file_v2", "params": params, "result": result.to_string() });
    let chat =
        json!({ "createdAt": 1, "fullConversationHeadersOnly": [{ "bubbleId": "a" }, { "bubbleId": "b" }] });
    let prompt = json!({ "type": 1, "text": "otter" });
    let edit = json!({ "type": 2, "toolFormerData": tool });
    sandbox.write(
        "Cursor/User/workspaceStorage/w/workspace.json",
        json!({ "folder": url::Url::from_file_path(&sandbox.work).unwrap().as_str() }).to_string(),
    );
    let script = format!(
        "CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB);
         CREATE TABLE composerHeaders (composerId TEXT, workspaceId TEXT, value TEXT);
         INSERT INTO composerHeaders VALUES ('c', 'w', '{{}}');
         INSERT INTO cursorDiskKV VALUES ('composerData:c', '{chat}'), ('bubbleId:c:a', '{prompt}'), ('bubbleId:c:b', '{edit}'),
             ('composer.content.1', 'rate = 7\nkept = 1\n'), ('composer.content.2', CAST('rate = 19\nkept = 1\n' AS BLOB)),
             ('composer.content.3', 'of another chat');"
    );
    vec![sandbox.write_database(CURSOR, script)]
}

fn scripts_of_codex(sandbox: &Sandbox) -> Vec<String> {
    let transcript = &mut sandbox.transcript(Agent::Codex);
    transcript.item(json!({ "type": "message", "role": "user", "content": [{ "text": "otter" }] }));
    let with_patch = format!("await tools.apply_patch({}); test()", json!(PATCH));
    for (id, script, code) in [("a", "test()", 0), ("b", "test()", 1), ("c", &with_patch, 2)] {
        let printed =
            json!({ "chunk_id": "f", "wall_time_seconds": 0.1, "exit_code": code, "output": "one\n\"two\"" });
        let output = json!([{ "text": "Script completed\nOutput:" }, { "text": printed.to_string() }]);
        transcript
            .item(json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": script }));
        transcript.item(json!({ "type": "custom_tool_call_output", "call_id": id, "output": output }));
    }
    transcript.save(&sandbox.home);
    Vec::new()
}

fn task_as_sent(sandbox: &Sandbox) -> Vec<String> {
    let details =
        format!("<environment_details> Directory ({}) Files</environment_details>", sandbox.work.display());
    let input = json!({ "absolutePath": sandbox.work.join("a.py"), "content": "rate = 19\n" });
    let call = |id| json!([{ "type": "tool_use", "id": id, "name": "write_to_file", "input": input }]);
    let messages = json!([
        { "role": "user", "ts": 1, "content": format!("<task>otter</task>{details}") },
        { "role": "assistant", "ts": 2, "content": call("a") },
        { "role": "user", "ts": 3, "content": "[write_to_file for 'a.py'] Result:\nThe user denied this." },
        { "role": "assistant", "ts": 4, "content": call("b") },
        { "role": "user", "ts": 5, "content": "[write_to_file for 'a.py'] Result:\nSaved." },
    ]);
    sandbox.write(".cline/data/tasks/1000/api_conversation_history.json", messages.to_string());
    Vec::new()
}

fn summaries_of_copilot(sandbox: &Sandbox) -> Vec<String> {
    let round = |id: &str| json!({ "id": id, "response": id, "toolCalls": [{ "id": id, "name": "run_in_terminal" }] });
    let results =
        json!({ "early": { "content": "fine" }, "late": { "content": "Command exited with code 2" } });
    let summaries = json!([{ "toolCallRoundId": "early", "text": "The gist." }]);
    let metadata = json!({ "toolCallRounds": [round("early"), round("late")], "toolCallResults": results, "summaries": summaries });
    let request = json!({ "requestId": "r", "timestamp": 1, "message": { "text": "otter" }, "result": { "metadata": metadata } });
    let chat = json!({ "sessionId": "s", "creationDate": 1, "requests": [request] });
    vec![sandbox.write("chat.json", chat.to_string()).to_str().unwrap().to_owned()]
}

#[test]
fn a_prompt_after_a_reminder_is_a_prompt() {
    let sandbox = Sandbox::importing(prefaced_prompts);
    assert_eq!(
        only_history(&sandbox),
        [
            "notice: <system-reminder>A</system-reminder>",
            "user: otter",
            "assistant: one",
            "notice: <ide_selection>B</ide_selection><system-reminder>C</system-reminder>",
            "user: heron",
            "assistant: two",
            "notice: <system-reminder>D</system-reminder><task-notification>E",
            "notice: <system-reminder>F</system-reminder> G",
        ]
    );
    assert_eq!(sandbox.listed()[0]["title"], "otter");
}

#[test]
fn the_cache_writes_of_codex_count_from_totals_and_from_records() {
    let written =
        Sandbox::importing(cache_writes).column("SELECT cache_write_tokens FROM usage ORDER BY input_tokens");
    assert_eq!(written, [60, 30, 7]);
}

#[test]
fn a_marker_of_chatgpt_reads_as_its_name_or_as_nothing() {
    assert_eq!(
        only_history(&Sandbox::importing(marked_answer))[1],
        "assistant: Ask Ada Lovelace. So it says."
    );
}

#[test]
fn a_patch_of_cursor_is_an_edit_in_both_kinds_of_transcript() {
    for write in [patch_in_text, patch_in_json] {
        let sandbox = Sandbox::importing(write);
        sandbox.write("work/a.py", "rate = 19\n");
        assert_eq!(sandbox.json(&["blame", "a.py:1"])["changes"][0]["prompt"], "otter");
        assert_eq!(only_history(&sandbox).last().unwrap(), "assistant: Done.");
    }
}

#[test]
fn a_chat_of_cursor_gets_the_folder_that_only_its_header_names() {
    let sandbox = Sandbox::importing(chat_with_header);
    assert_eq!(sandbox.listed()[0]["workspace"], json!(sandbox.work));
}

#[test]
fn copilot_chat_is_found_in_the_folder_of_a_remote_server() {
    let sandbox = Sandbox::new();
    for (server, word) in [(".vscode-server", "otter"), (".vscode-server-insiders", "heron")] {
        let chat =
            json!({ "sessionId": word, "requests": [{ "requestId": word, "message": { "text": word } }] });
        sandbox
            .write(&format!("{server}/data/User/workspaceStorage/1/chatSessions/a.json"), chat.to_string());
    }
    sandbox.import(&[]);
    assert_eq!(["otter", "heron"].map(|word| sandbox.hits(word)), [1, 1]);
}

#[test]
fn an_edit_of_cursor_has_the_text_that_its_result_only_names() {
    let sandbox = Sandbox::importing(edit_by_content_ids);
    sandbox.write("work/a.py", "rate = 19\nkept = 1\n");
    assert_eq!(sandbox.json(&["blame", "a.py:1"])["changes"][0]["prompt"], "otter");
    assert_eq!(sandbox.listed()[0]["workspace"], json!(sandbox.work));

    let kept = String::from_utf8(sandbox.original(&sandbox.ids()[0])).unwrap();
    assert!(kept.contains("rate = 7") && !kept.contains("another chat"), "{kept}");
}

#[test]
fn a_script_of_codex_has_plain_output_and_fails_with_its_command() {
    let sandbox = Sandbox::importing(scripts_of_codex);
    let start = "Script completed\nOutput:\n";
    assert_eq!(
        sandbox.rows(
            "SELECT role, text FROM messages WHERE role IN ('tool_result', 'tool_error') ORDER BY number"
        ),
        json!([
            ["tool_result", format!("{start}one\n\"two\"")],
            ["tool_error", format!("{start}Process exited with code 1\none\n\"two\"")],
            ["tool_result", format!("{start}Process exited with code 2\none\n\"two\"")],
        ])
    );
    assert_eq!(sandbox.column("SELECT path FROM file_changes"), ["a.py"]);
}

#[test]
fn a_task_that_has_only_what_was_sent_keeps_its_results_and_edits() {
    let sandbox = Sandbox::importing(task_as_sent);
    assert_eq!(sandbox.rows("SELECT failed FROM tool_calls ORDER BY number"), json!([[1], [0]]));
    assert_eq!(only_history(&sandbox).last().unwrap(), "tool_result: Saved.");
    assert_eq!(sandbox.column("SELECT path FROM file_changes"), ["a.py"]);
}

#[test]
fn a_summary_of_copilot_chat_stands_for_the_rounds_up_to_its_own() {
    let sandbox = Sandbox::importing(summaries_of_copilot);
    assert_eq!(
        sandbox.context(&sandbox.ids()[0]),
        ["The gist.", "otter", "late", "{}", "Command exited with code 2"]
    );
    assert_eq!(sandbox.rows("SELECT failed FROM tool_calls ORDER BY number"), json!([[0], [1]]));
}

#[test]
fn the_list_of_a_claude_ai_export_says_which_file_to_download() {
    let sandbox = Sandbox::new();
    let manifest = json!({ "total_files": 1, "data_files": [{ "export_url": "https://example.com/once" }] });
    let path = sandbox.write("manifest.json", manifest.to_string());
    sandbox.raw(&["sessions", "import", path.to_str().unwrap()]).fails(1, &["conversations-000.zip"]);
    assert!(!sandbox.has_on_disk("example.com/once"));
}

#[test]
fn rows_that_another_program_has_not_committed_are_not_imported() {
    let sandbox = Sandbox::new();
    let paths = chat_with_header(&sandbox);
    let owner = rusqlite::Connection::open(&paths[0]).unwrap();
    // With so small a cache, the update spills into the database's own file before it commits.
    let update = "PRAGMA cache_size = 1; BEGIN;
                  UPDATE cursorDiskKV SET value = replace(value, 'otter', 'heron');
                  INSERT INTO ItemTable VALUES ('filler', zeroblob(4000000)), ('more', zeroblob(4000000));";
    owner.execute_batch(update).unwrap();
    sandbox.raw(&["sessions", "import", &paths[0]]).fails(1, &["locked"]);
    owner.execute_batch("ROLLBACK").unwrap();
    sandbox.import_paths(&paths);
    assert_eq!(["otter", "heron"].map(|word| sandbox.hits(word)), [1, 0]);
}

#[test]
#[ignore = "needs release 0.2"]
fn what_release_0_2_misread_is_corrected_in_place() {
    let state = |sandbox: &Sandbox| {
        let session = &sandbox.listed()[0];
        (
            only_history(sandbox).join("\n").replace(sandbox.work.to_str().unwrap(), "WORK"),
            sandbox.branches(session["id"].as_str().unwrap()).len(),
            session["title"].clone(),
            session["workspace"] == "",
            sandbox.column("SELECT cache_write_tokens FROM usage ORDER BY input_tokens"),
            sandbox.column("SELECT count(*) FROM file_changes"),
        )
    };
    for write in [
        prefaced_prompts,
        cache_writes,
        marked_answer,
        patch_in_text,
        patch_in_json,
        edit_by_content_ids,
        scripts_of_codex,
        task_as_sent,
        summaries_of_copilot,
    ] {
        assert_eq!(state(&Sandbox::importing_after_0_2(write)), state(&Sandbox::importing(write)));
    }
}

#[test]
fn a_repeated_record_beside_an_equal_one_adds_nothing_when_it_is_read_again() {
    let sandbox = Sandbox::new();
    let node = |id: &str, parent: Option<&str>| {
        let history = json!([{ "User": [{ "Text": parent.map_or("otter", |_| "heron") }] }]);
        json!({
            "type": "node", "id": id, "parent_id": parent, "timestamp": "5", "kind": "commit",
            "transition": { "snapshot": { "history": history } }, "display_messages": [{ "model": 0 }],
        })
    };
    let header = json!({ "type": "session", "version": 3, "id": ID, "timestamp": "1", "cwd": sandbox.work });
    let records = [header, node("a", None), node("b", Some("a")), node("c", Some("a")), node("c", Some("a"))];
    let path = sandbox.write("rho.jsonl", lines(&records));
    sandbox.import(&[path.to_str().unwrap()]);
    assert_eq!(sandbox.import(&["--force", path.to_str().unwrap()]), [0, 0, 1]);
    assert_eq!(sandbox.column("SELECT text FROM messages ORDER BY number"), ["otter", "heron", "heron"]);
}
