//! Records that only some version of an agent writes, in a new store and in one into which release 0.2 misread them.

use serde_json::{Value, json};

use crate::support::*;

const PATCH: &str = "*** Begin Patch\n*** Add File: a.py\n+rate = 19\n*** End Patch";

/// Writes a history, and returns what an import has to be told to find it.
type Writer = fn(&Sandbox) -> Vec<String>;

fn import(sandbox: &Sandbox, paths: &[String]) {
    sandbox.import(&Vec::from_iter(paths.iter().map(String::as_str)));
}

fn imported(write: Writer) -> Sandbox {
    let sandbox = Sandbox::new();
    import(&sandbox, &write(&sandbox));
    sandbox
}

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
    let path = sandbox.home.join("Cursor/User/globalStorage/state.vscdb");
    Fixture { path: path.clone(), text: script, is_database: true }.save();
    vec![path.to_str().unwrap().to_owned()]
}

#[test]
fn a_prompt_after_a_reminder_is_a_prompt() {
    let sandbox = imported(prefaced_prompts);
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
    let written = imported(cache_writes).column("SELECT cache_write_tokens FROM usage ORDER BY input_tokens");
    assert_eq!(written, [60, 30, 7]);
}

#[test]
fn a_marker_of_chatgpt_reads_as_its_name_or_as_nothing() {
    assert_eq!(only_history(&imported(marked_answer))[1], "assistant: Ask Ada Lovelace. So it says.");
}

#[test]
fn a_patch_of_cursor_is_an_edit_in_both_kinds_of_transcript() {
    for write in [patch_in_text, patch_in_json] {
        let sandbox = imported(write);
        sandbox.write("work/a.py", "rate = 19\n");
        assert_eq!(sandbox.json(&["blame", "a.py:1"])["changes"][0]["prompt"], "otter");
        assert_eq!(only_history(&sandbox).last().unwrap(), "assistant: Done.");
    }
}

#[test]
fn a_chat_of_cursor_gets_the_folder_that_only_its_header_names() {
    let sandbox = imported(chat_with_header);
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
#[ignore = "needs release 0.2"]
fn what_release_0_2_misread_is_corrected_in_place() {
    let state = |sandbox: &Sandbox| {
        let session = &sandbox.listed()[0];
        (
            only_history(sandbox),
            sandbox.branches(session["id"].as_str().unwrap()).len(),
            session["title"].clone(),
            sandbox.column("SELECT cache_write_tokens FROM usage ORDER BY input_tokens"),
            sandbox.column("SELECT count(*) FROM file_changes"),
        )
    };
    for write in [prefaced_prompts, cache_writes, marked_answer, patch_in_text, patch_in_json] {
        let upgraded = Sandbox::new();
        let paths = write(&upgraded);
        upgraded.as_release("0.2", || import(&upgraded, &paths));
        import(&upgraded, &paths);
        assert_eq!(state(&upgraded), state(&imported(write)));
    }
}
