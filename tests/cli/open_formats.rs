//! Exporting several sessions, and ATIF and OpenAI's JSON Lines in both directions.

use serde_json::{Value, json};

use crate::support::*;

const SAID: &str =
    "SELECT role, text FROM messages WHERE role IN ('user', 'assistant', 'tool_call') AND text != ''";

fn exported(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.raw(&[&["sessions", "export", "-o", "-"], args].concat()).ok().out
}

fn importing(text: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.piped(&[&["sessions", "import", "-"], flags].concat(), text).ok();
    sandbox
}

/// The prompts, answers and calls on the active path of each session. Arguments are compared as JSON.
fn conversations(sandbox: &Sandbox) -> Vec<String> {
    let said = |item: &Value| {
        let text = item["text"].as_str().unwrap();
        let is_said = ["user", "assistant", "tool_call"].iter().any(|role| item["role"] == *role);
        is_said.then(|| format!("{} {}\n", item["role"], text.parse().unwrap_or(json!(text))))
    };
    let mut all: Vec<String> =
        sandbox.ids().iter().map(|id| sandbox.items(id).iter().filter_map(said).collect()).collect();
    all.sort();
    all
}

/// A prompt with a picture, two calls whose results come late and of which one is no JSON, and a call with no result.
fn tangled(sandbox: &Sandbox) {
    let call =
        |id: &str, input: Value| json!([{ "type": "tool_use", "id": id, "name": "run", "input": input }]);
    let result = |id: &str| json!([{ "type": "tool_result", "tool_use_id": id, "content": id, "is_error": id == "b" }]);
    let picture = json!({ "type": "image", "source": { "media_type": "image/png", "data": "aGk=" } });
    sandbox.import_claude(&[
        sandbox.claude(1, "user", json!([{ "type": "text", "text": "otter" }, picture])),
        sandbox.claude(2, "assistant", call("a", json!({ "n": 1 }))),
        sandbox.claude(3, "assistant", "And then."),
        sandbox.claude(4, "assistant", call("b", json!("not JSON"))),
        sandbox.claude(5, "user", result("b")),
        sandbox.claude(6, "user", result("a")),
        sandbox.claude(7, "assistant", call("c", json!({}))),
    ]);
}

#[test]
fn every_agents_sessions_read_back_with_the_same_prompts_answers_and_calls() {
    let sandbox = Sandbox::new();
    sandbox.furnish();
    sandbox.import_home();
    tangled(&sandbox);
    for format in ["atif", "openai-jsonl"] {
        let copy = importing(&exported(&sandbox, &["--all", "--format", format]), &[]);
        let (mut expected, mut read) = (conversations(&sandbox), conversations(&copy));
        expected.dedup();
        read.dedup();
        assert_eq!(read, expected, "{format}");
    }
}

#[test]
fn a_trajectory_keeps_results_failures_pictures_usage_and_its_agent() {
    let sandbox = Sandbox::new();
    tangled(&sandbox);
    let text = exported(&sandbox, &[ID, "--format", "atif"]);
    let trajectory: Value = serde_json::from_str(&text).unwrap();
    let steps = trajectory["steps"].as_array().unwrap();
    let answered =
        Vec::from_iter(steps.iter().map(|step| &step["observation"]["results"][0]["source_call_id"]));
    assert_eq!(json!(answered), json!([null, "a", "b", null]));
    assert_eq!(trajectory["final_metrics"]["total_prompt_tokens"], 400);

    let copy = importing(&text, &[]);
    let session = &copy.listed()[0];
    assert_eq!([&session["source"], &session["workspace"]], [&json!("claude-code"), &json!(sandbox.work)]);
    assert_eq!(copy.rows("SELECT failed FROM tool_calls ORDER BY number"), json!([[0], [1], [null]]));
    assert_eq!(copy.tokens(), sandbox.tokens());
    let items = copy.store().items(copy.ids()[0].parse().unwrap(), None).unwrap();
    assert_eq!(items.map(|item| item.unwrap().message.images.len()).sum::<usize>(), 1);
}

#[test]
fn a_trajectory_has_its_runs_and_adds_nothing_to_the_store_that_it_came_from() {
    let sandbox = Sandbox::new();
    let session = LiveTranscript::new(&sandbox, "work");
    session.turn(&sandbox, "otter", "one").run().turn(&sandbox, "heron", "two");
    sandbox.import(&[]);
    let text = exported(&sandbox, &["last", "--format", "atif"]);
    let sql = "SELECT text FROM messages WHERE delegated_run NOTNULL ORDER BY number";
    assert_eq!(importing(&text, &[]).column(sql), ["heron", "two"]);

    let before = (sandbox.rows(SAID), sandbox.tokens());
    sandbox.piped(&["sessions", "import", "-"], &text).ok();
    assert_eq!((sandbox.rows(SAID), sandbox.tokens()), before);
}

#[test]
fn each_call_in_a_list_of_messages_is_followed_by_its_result() {
    let sandbox = Sandbox::new();
    tangled(&sandbox);
    let line: Value = serde_json::from_str(&exported(&sandbox, &[ID, "--format", "openai-jsonl"])).unwrap();
    let messages = line["messages"].as_array().unwrap();
    let roles = Vec::from_iter(messages.iter().map(|message| message["role"].as_str().unwrap()));
    assert_eq!(roles.join(" "), "user assistant tool assistant tool assistant tool");
    assert_eq!(messages[0]["content"][1]["image_url"]["url"], "data:image/png;base64,aGk=");
    assert_eq!(messages[6], json!({ "role": "tool", "tool_call_id": "c", "content": "[no result]" }));
}

#[test]
fn standard_input_takes_a_source_is_not_followed_and_adds_nothing_twice() {
    let chat = |prompt: &str| json!({ "messages": [{ "role": "user", "content": prompt }] });
    let text = format!("\u{feff}{}\r\n\r\n{}\r\n{{\"other\":1}}", chat("otter"), chat("heron"));
    let sandbox = importing(&text, &["--source", "my-bot"]);
    let again = sandbox.piped(&["sessions", "import", "-", "--json"], &text).ok().json();
    assert_eq!([&again["unchanged"], &again["skipped_records"]], [2, 1]);
    assert_eq!(
        sandbox.rows("SELECT source, title FROM sessions ORDER BY 2"),
        json!([["my-bot", "heron"], ["my-bot", "otter"]])
    );
    assert!(!sandbox.json(&["sources"]).to_string().contains("standard-input"));

    sandbox.piped(&["sessions", "import", "-", "--source", "My Bot"], &text).fails(2, &["source"]);
    sandbox
        .piped(&["sessions", "import", "-"], "{\"a\":1}")
        .fails(1, &["standard input: ", "not a transcript"]);
}

#[test]
fn a_request_counts_once_if_its_trajectory_is_imported_before_its_transcript() {
    let sandbox = Sandbox::new();
    tangled(&sandbox);
    let copy = importing(&exported(&sandbox, &[ID, "--format", "atif"]), &[]);
    tangled(&copy);
    assert_eq!(copy.tokens(), sandbox.tokens());
    assert_eq!(copy.column("SELECT DISTINCT session FROM usage"), [ID]);
}

#[test]
fn runs_of_one_task_stay_apart_and_a_total_alone_is_counted() {
    let run = |name: Option<&str>, answer: &str, tokens: u64| {
        let answer = json!({ "source": "agent", "message": answer, "metrics": { "prompt_tokens": tokens } });
        let steps = json!([{ "source": "user", "message": "task" }, answer]);
        json!({ "schema_version": "ATIF-v1.6", "session_id": name, "agent": { "name": "My Agent" }, "steps": steps })
    };
    let mut summed = run(Some("summed"), "e", 0);
    summed["steps"][1]["metrics"].take();
    summed["final_metrics"] = json!({ "total_prompt_tokens": 10_000, "total_completion_tokens": 5 });
    let runs = [
        run(None, "a", 1),
        run(None, "b", 10),
        run(Some("same"), "c", 100),
        run(Some("same"), "d", 1000),
        summed,
    ];
    let sandbox = importing(&lines(&runs), &[]);
    assert_eq!(sandbox.column("SELECT source FROM sessions"), ["my-agent"; 4]);
    assert_eq!(sandbox.tokens(), (11_111, 5));
}

#[test]
fn every_form_of_call_and_result_is_read_and_what_is_left_out_is_named() {
    let chat = json!({ "created_at": 1_700_000_000, "messages": [
        { "role": "user", "content": [{ "type": "text", "text": "look" }, { "type": "file", "file": {} }] },
        { "role": "assistant", "function_call": { "name": "old", "arguments": "{}" } },
        { "role": "function", "name": "old", "content": "one" },
        { "role": "assistant", "tool_calls": [{ "id": "c", "custom": { "name": "patch", "input": "text" } }] },
        { "role": "tool", "tool_call_id": "c", "content": { "k": 2 } },
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "u", "name": "block", "input": {} }] },
        { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "u", "content": "three" }] },
    ] });
    for text in [format!("{chat}"), format!("{chat:#}")] {
        let sandbox = Sandbox::new();
        let report = sandbox.piped(&["sessions", "import", "-", "--json"], &text).ok().json();
        assert_eq!(report["unknown_kinds"], json!({ "openai-jsonl: content/file": 1 }));
        assert_eq!(
            sandbox.rows("SELECT tool, arguments, output FROM tool_calls ORDER BY number"),
            json!([["old", "{}", "one"], ["patch", "text", "{\"k\":2}"], ["block", "{}", "three"]])
        );
        assert_eq!(sandbox.rows("SELECT date(created_at), turns FROM sessions"), json!([["2023-11-14", 1]]));
    }
}

#[test]
fn several_sessions_are_named_or_filtered_and_go_to_one_file_or_a_folder() {
    let sandbox = Sandbox::new();
    let [otter, heron] = ["otter", "heron"].map(|word| sandbox.echo(&[], word));
    LiveTranscript::new(&sandbox, "other").turn(&sandbox, "newt", "yes");
    sandbox.import(&[]);
    let lines_of =
        |args: &[&str]| exported(&sandbox, &[args, &["--format", "openai-jsonl"]].concat()).lines().count();
    assert_eq!(
        [lines_of(&[&otter, &heron, &otter]), lines_of(&["--all"]), lines_of(&["--since", "1d"])],
        [2, 3, 2]
    );
    assert_eq!(lines_of(&["--all", "--source", "claude"]), 1);

    let written = sandbox.json(&["export", "--all", "--format", "markdown", "-o", "notes"]);
    assert_eq!(written["sessions"].as_array().unwrap().len(), 3);
    let again = sandbox.json(&["export", "--all", "--format", "markdown", "-o", "notes", "--force"]);
    assert_eq!(again, written);
    assert_eq!(std::fs::read_dir(sandbox.work.join("notes")).unwrap().count(), 3);
    assert!(sandbox.raw(&["sessions", "export", &otter, "-o", "one/"]).ok().out.starts_with("one/"));
    assert_eq!(sandbox.raw(&["sessions", "export", "--all", "-o", "all.jsonl"]).ok().out, "all.jsonl\n");

    for (args, status, cause) in [
        (&["--all", "-o", "all.jsonl"][..], 1, "exists already"),
        (&["--all", "-o", "-"], 2, "a file for each session"),
        (&["--all", "-o", "all.html"], 2, "a file for each session"),
        (&["--source", "codex"], 1, "no session matches"),
        (&["last", "--since", "1d"], 2, "leave out the ids or the filters"),
        (&["--all", "--format", "original"], 2, "one at a time"),
        (&[], 2, "no session is chosen"),
    ] {
        sandbox.raw(&[&["sessions", "export"], args].concat()).fails(status, &[cause]);
    }
}

#[test]
fn secrets_are_masked_in_the_open_formats() {
    let sandbox = Sandbox::new();
    let secret = ["ghp_", "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"].concat();
    sandbox.echo(&[], &secret);
    for format in ["atif", "openai-jsonl"] {
        assert!(!exported(&sandbox, &["last", "--format", format]).contains(&secret));
        assert!(exported(&sandbox, &["last", "--format", format, "--show-secrets"]).contains(&secret));
    }
}

#[test]
fn a_shell_command_is_the_persons_and_responses_stay_apart_without_their_output() {
    let sandbox = Sandbox::new();
    let call_and_result = |id| {
        let call = raw_sessions::Call::new(id, "read");
        [
            raw_sessions::Message::tool_call(call.clone(), "{}"),
            raw_sessions::Message::tool_result(call, "private"),
        ]
    };
    let messages = [raw_sessions::Message::user("look")]
        .into_iter()
        .chain(["a", "b"].into_iter().flat_map(call_and_result));
    let id = sandbox.save(messages).to_string();
    sandbox.raw(&["--resume", &id, "--shell", "echo hi"]).ok();

    let line = exported(&sandbox, &[&id, "--format", "openai-jsonl", "--no-tool-output"]);
    assert!(!line.contains("private"), "{line}");
    let line: Value = serde_json::from_str(&line).unwrap();
    let messages = line["messages"].as_array().unwrap();
    let roles = Vec::from_iter(messages.iter().map(|message| message["role"].as_str().unwrap()));
    assert_eq!(roles.join(" "), "user assistant tool assistant tool user system");
    assert_eq!([&messages[2]["content"], &messages[5]["content"]], ["[left out]", "$ echo hi"]);
}
