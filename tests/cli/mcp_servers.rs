//! `raw` as a client of MCP servers. `tests/clients/test_mcp.py` has the same with real ones, also over HTTP.

use serde_json::{Value, json};

use crate::support::*;

/// Like a server on rmcp 1, it ends at any request before `initialize`. It logs what it hears.
const SERVER: &str = r#"
trap 'echo TERM >>heard; exit' TERM
answer() { echo "{\"jsonrpc\": \"2.0\", \"id\": $id, \"result\": $1}"; }
while read -r line; do
  echo "$line" >>heard
  [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]}
  case $line in
    *'"initialize"'*) greeted=1; answer '{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "instructions": "Mind the gap.", "serverInfo": {"name": "s", "version": "1"}}' ;;
    *tools/list*) answer "{\"tools\": $(cat tools)}" ;;
    *tools/call*crash*) echo 'Error: out of cheese' >&2; exit 1 ;;
    *tools/call*) answer '{"content": [{"type": "text", "text": "it ran"}]}' ;;
  esac
  [[ $greeted ]] || exit 1
done
echo END >>heard
[[ -e stubborn ]] && sleep 100 & wait
"#;

fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

fn with_server(tools: &[Value]) -> (Sandbox, Model) {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.write("work/tools", json!(tools).to_string());
    sandbox.set("mcp.servers.fs", json!({ "command": "bash", "args": ["-c", SERVER] }));
    sandbox.set("agents.a", json!({ "model": "m", "tools": [], "mcp": ["fs"] }));
    (sandbox, model)
}

fn heard(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(sandbox.work.join("heard")).unwrap()
}

fn offered(model: &Model) -> Vec<String> {
    let name = |tool: &Value| tool["function"]["name"].as_str().unwrap().to_owned();
    model.last()["tools"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn a_rule_holds_for_a_tool_whose_name_is_rewritten() {
    let long = "x".repeat(100);
    for (name, rule) in [("files.delete", "files.delete"), ("files.delete", "files_delete"), (&long, &long)] {
        let (sandbox, model) = with_server(&[tool(name)]);
        sandbox.set("agents.a.rules", json!({ format!("fs__{rule}"): "deny" }));
        let seen = format!("{:.64}", format!("fs__{}", name.replace('.', "_")));
        let errors = sandbox.raw(&[&format!("CALL {seen} {{}}")]).ok().err;
        assert!(model.last_result().starts_with("denied") && !heard(&sandbox).contains("tools/call"));
        assert!(!errors.contains("matches no tool"), "{errors}");
    }
}

#[test]
fn tools_with_one_rewritten_name_are_both_offered_and_both_under_its_rule() {
    let (sandbox, model) = with_server(&[tool("a.b"), tool("a_b")]);
    sandbox.set("agents.a.rules.fs__misspelt", "deny");
    assert!(sandbox.raw(&["hi"]).ok().err.contains("the rule for fs__misspelt matches no tool"));
    for (rule, expected) in [("fs__a.b", ["denied", "it ran"]), ("fs__a_b", ["denied", "denied"])] {
        sandbox.set("agents.a.rules", json!({ rule: "deny" }));
        let results = Vec::from_iter(offered(&model).iter().map(|name| {
            sandbox.raw(&[&format!("CALL {name} {{}}")]).ok();
            model.last_result()[..6].to_owned()
        }));
        assert_eq!(results, expected);
    }
    assert!(heard(&sandbox).contains(r#""name":"a_b""#) && !heard(&sandbox).contains(r#""name":"a.b""#));
}

#[test]
fn a_tool_whose_schema_providers_refuse_is_left_out() {
    let either =
        json!({ "name": "either", "inputSchema": { "type": "object", "anyOf": [{ "required": ["a"] }] } });
    let (sandbox, model) = with_server(&[either, tool("plain")]);
    assert!(sandbox.raw(&["hi"]).ok().err.contains("fs__either is left out"));
    assert_eq!(offered(&model), ["fs__plain"]);
}

#[test]
fn an_old_server_is_started_again_and_greeted_by_name_and_its_instructions_are_passed_on() {
    let (sandbox, model) = with_server(&[tool("plain")]);
    sandbox.raw(&["CALL fs__plain {}"]).ok();
    let messages = Vec::<Value>::from_iter(heard(&sandbox).lines().flat_map(serde_json::from_str));
    assert_eq!([&messages[0]["method"], &messages[1]["method"]], ["server/discover", "initialize"]);
    let greeting = &messages[1]["params"];
    assert_eq!([&greeting["clientInfo"]["name"], &greeting["protocolVersion"]], ["raw", "2025-11-25"]);
    assert!(model.last()["messages"][0]["content"].as_str().unwrap().ends_with("Mind the gap."));
}

#[test]
fn a_server_that_fails_shows_its_last_error_line() {
    let (sandbox, model) = with_server(&[tool("crash")]);
    sandbox.raw(&["CALL fs__crash {}"]).ok();
    assert!(model.last_result().contains("out of cheese"), "{}", model.last_result());

    let trace = r"printf 'starting\nError: TOKEN is not set\n    at main (x.js:1)\n\nNode.js v22\n' >&2";
    sandbox.set("mcp.servers.fs.args", json!(["-c", trace]));
    let errors = sandbox.raw(&["hi"]).ok().err;
    assert!(errors.contains("server fs are left out: it says: Error: TOKEN is not set"), "{errors}");
}

#[test]
fn a_server_is_given_the_end_of_its_input_and_then_a_sigterm() {
    let (sandbox, _model) = with_server(&[]);
    sandbox.raw(&["hi"]).ok();
    assert!(heard(&sandbox).ends_with("\nEND\n"));
    sandbox.write("work/stubborn", "");
    sandbox.raw(&["hi"]).ok();
    assert!(heard(&sandbox).ends_with("\nEND\nTERM\n"));
}

#[test]
fn a_running_servers_tools_are_listed_again_each_turn() {
    let (sandbox, model) = with_server(&[tool("old")]);
    let mut chat = Terminal::start(&sandbox.command(&["--prompt", "one"]));
    chat.sees("reply 1").prompts();
    sandbox.write("work/tools", json!([tool("new")]).to_string());
    chat.press("two\r").sees("reply 2");
    assert_eq!(
        (offered(&model), heard(&sandbox).matches(r#""initialize""#).count()),
        (vec!["fs__new".into()], 1)
    );
}

#[test]
fn a_server_over_http_gets_its_headers_and_its_refusal_is_shown_without_its_key() {
    let ((sandbox, _model), server) = (Sandbox::with_model(OPENAI), Model::start());
    (0..4).for_each(|_| server.queue(Canned::status(403, "", "made-up-0123456789 has no entry")));
    let headers = json!({ "Authorization": "Bearer ${TOKEN}" });
    sandbox.set(
        "mcp.servers.web",
        json!({ "url": format!("{}/mcp?key=made-up", server.url), "headers": headers }),
    );
    sandbox.set("agents.a.mcp", json!(["web"]));
    let errors = sandbox.script("TOKEN=made-up-0123456789 $RAW hi").ok().err;
    assert!(
        errors.contains("server web are left out") && errors.contains("403") && !errors.contains("made-up"),
        "{errors}"
    );
    assert!(server.last_head().contains("authorization: Bearer made-up-0123456789\r\n"));
}

#[test]
fn a_call_over_http_that_breaks_off_repeats_no_key() {
    let ((sandbox, model), server) = (Sandbox::with_model(OPENAI), Model::start());
    let answer = |id: u32, result: Value| {
        let body = json!({ "jsonrpc": "2.0", "id": id, "result": result });
        Canned::status(200, "content-type: application/json\r\n", body)
    };
    let info = json!({ "name": "s", "version": "1" });
    let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info });
    let tools = answer(1, json!({ "tools": [tool("t")] }));
    let broken = || Canned("nonsense".into());
    for response in [broken(), answer(0, greeting), Canned::status(202, "", ""), tools, broken()] {
        server.queue(response);
    }
    sandbox.set("mcp.servers.web.url", format!("{}/mcp?key=made-up", server.url));
    sandbox.set("agents.a.mcp", json!(["web"]));
    sandbox.raw(&["CALL web__t {}"]).ok();
    let result = model.last_result();
    assert!(result.contains("server web failed") && !result.contains("made-up"), "{result}");
}
