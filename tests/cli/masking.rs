//! No secret leaves whole, by any command, route or tool. A new one of those fails a test here until it is added.

use std::collections::BTreeSet;

use raw_sessions::{Call, Message, Outcome, Reasoning, Workspace};
use serde_json::{Value, json};

use crate::secrets::{generated, token};
use crate::support::*;

/// How each command that prints stored text is run. `ID` is the planted session, and `ANCHOR` each of its items.
const PRINTING: [&str; 39] = [
    "sessions list --all",
    "sessions list --all --search deploy",
    "sessions search deploy --context 9",
    "sessions search DB_PASSWORD",
    "sessions log",
    "sessions log --budget=999",
    "sessions commands",
    "sessions commands --after-error deploy",
    "sessions sql SELECT*FROM(commands)",
    "sessions grep .",
    "sessions grep -C9 PASSWORD",
    "sessions show ID --limit 99",
    "sessions show ID --limit 99 --full",
    "sessions outline ID",
    "sessions tree ID",
    "sessions read ID ANCHOR --chars 2000000",
    "sessions blame .env",
    "sessions files ID",
    "sessions versions .env",
    "sessions originals ID",
    "sessions usage --by session",
    "sessions sql SELECT*FROM(messages)",
    "sessions sql SELECT*FROM(tool_calls)",
    "sessions sql SELECT*FROM(sessions)",
    "sessions stats",
    "sessions secrets",
    "sessions export ID --format html",
    "sessions export ID --format md",
    "sessions export ID --format json",
    "sessions export ID --format json --turns 2",
    "sessions handoff ID --to markdown",
    "sessions handoff ID --to claude-code",
    "sessions handoff ID --to codex",
    "sessions checkout ID n1",
    "sessions fork ID",
    "sessions pin ID",
    "sessions unpin ID",
    "sessions prune --dry-run",
    "sessions verify",
];
/// These may print a title in a question, a report or an error.
const REPORTING: [&str; 16] = [
    "sessions import",
    "sessions notes HEAD",
    "sessions sources",
    "sessions restore ID",
    "setup --dry-run",
    "sessions sync",
    "sessions exclude",
    "sessions redact --dry-run",
    "sessions embed --status",
    "sessions vacuum",
    "sessions cleanup",
    "sessions delete ID",
    "sessions move ID .",
    "sessions rename ID Named",
    "doctor --offline",
    "sessions backup ../backup",
];
/// `cat` and `recover` are exact on purpose. The next four have tests of their own below, and the rest never open the store.
const OTHERS: [&str; 11] = [
    "sessions cat",
    "sessions recover",
    "sessions browse",
    "dashboard",
    "mcp",
    "acp",
    "mcp install",
    "mcp uninstall",
    "config init",
    "config path",
    "completions",
];

struct Planted {
    sandbox: Sandbox,
    model: Model,
    id: String,
    anchors: Vec<String>,
    secrets: Vec<String>,
}

impl Planted {
    /// A secret in each part of a session. The password is also repeated where nothing shows it to be one.
    fn new() -> Self {
        let (sandbox, model) = Sandbox::with_model(OPENAI);
        let mut random = fastrand::Rng::with_seed(7);
        let [password, url_key, key_line] =
            ["{a5}#{d2}${a5}!{a3}", "{a30}", "{a64}"].map(|shape| generated(shape, &mut random));
        let tokens = Vec::from_iter((0..8).map(token));
        let (write, bash) = (Call::new("1", "write_file"), Call::new("2", "bash"));
        let env = format!("GITHUB_TOKEN={}\nDB_PASSWORD={password}\n", tokens[1]);
        // One token lies across the end of the payload's first frame, and one across that of a masked piece.
        let mut output = "deploy .\n".repeat(120_000);
        output.insert_str((96 << 10) - 20, &format!(" {} ", tokens[2]));
        output.insert_str((1 << 20) - 20, &format!(" {} ", tokens[3]));
        output.push_str(&format!("1\t-----BEGIN PRIVATE KEY-----\n2\t{key_line}\n3\t"));
        let mut result = Message::tool_result(bash.clone(), output);
        result.note = Some(format!("stopped by {}", tokens[4]));
        let mut answer = Message::assistant(format!("I will deploy with {password} as you said."));
        answer.reasoning.push(Reasoning::new(format!("deploy with {}", tokens[5])));

        let mut session = sandbox.store().create(Workspace::at(&sandbox.work).unwrap()).unwrap();
        let mut turn = session.begin_turn(Message::user(format!("{} deploy", tokens[0]))).unwrap();
        turn.push_all([
            Message::tool_call(write.clone(), json!({ "path": ".env", "content": env }).to_string()),
            Message::tool_result(write, env),
            Message::tool_call(
                bash,
                json!({ "command": format!("curl x.test/?api_key={url_key}&deploy=1") }).to_string(),
            ),
            result,
            answer,
        ])
        .unwrap();
        turn.finish(Outcome::Completed).unwrap();
        session.compact(format!("deploy {}", tokens[6]), session.context().unwrap()).unwrap();
        session
            .begin_turn(Message::user(format!("deploy again: {password}")))
            .unwrap()
            .finish(Outcome::Completed)
            .unwrap();
        session.attach("page", format!("deploy {}", tokens[7])).unwrap();
        session.record_usage("m", raw_sessions::Usage::new(Some(1), Some(1), None)).unwrap();
        let mut run = session.delegate().unwrap();
        run.begin_turn(Message::user(format!("{password} deploy")))
            .unwrap()
            .finish(Outcome::Completed)
            .unwrap();

        let items = session.store().items(session.id(), None).unwrap();
        let anchors = items.map(|item| item.unwrap().anchor.to_string()).collect();
        let secrets = tokens.into_iter().chain([password, url_key, key_line]).collect();
        Self { id: session.id().to_string(), sandbox, model, anchors, secrets }
    }

    /// `pattern` with its session, and once for each item if it names one.
    fn filled(&self, pattern: &str) -> BTreeSet<String> {
        self.anchors.iter().map(|anchor| pattern.replace("ID", &self.id).replace("ANCHOR", anchor)).collect()
    }

    /// A file's name has only lower-case letters and digits, so only those are compared.
    #[track_caller]
    fn assert_clean(&self, what: &str, output: &str) {
        let plain = |text: &str| text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let output = plain(output);
        for secret in &self.secrets {
            assert!(!output.contains(&plain(secret)), "{what} gives away {secret}");
        }
    }
}

/// Every command that has none under it, and `mcp`, which also runs alone.
fn commands(sandbox: &Sandbox, above: &[&str]) -> Vec<String> {
    let help = sandbox.raw(&[above, &["--help"]].concat()).ok().out;
    let lines = help.lines().skip_while(|line| !line.starts_with("Usage:"));
    let listed = lines.take_while(|line| !matches!(*line, "Arguments:" | "Options:"));
    let names = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !matches!(*name, "" | "help"));
    let mut found = Vec::from_iter(names.flat_map(|name| commands(sandbox, &[above, &[name]].concat())));
    found.extend((found.is_empty() || above == ["mcp"]).then(|| above.join(" ")));
    found
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn no_command_prints_or_writes_a_secret() {
    let planted = Planted::new();
    let sandbox = &planted.sandbox;
    for command in commands(sandbox, &[]) {
        let mut tried = PRINTING.iter().chain(&REPORTING).chain(&OTHERS);
        assert!(
            tried.any(|tried| format!("{tried} ").starts_with(&format!("{command} "))),
            "add `{command}` to this test"
        );
    }

    planted.assert_clean("a brief", &sandbox.raw(&["start-of-session", "pi"]).ok().out);
    let resumed = sandbox.raw(&["-c", "--shell", "true"]).ok();
    planted.assert_clean("--continue", &resumed.err);
    for pattern in PRINTING.iter().chain(&REPORTING) {
        if *pattern == REPORTING[0] {
            sandbox.json(&["pin", &planted.id]);
        }
        for command in
            planted.filled(pattern).iter().flat_map(|command| [command.clone(), format!("{command} --json")])
        {
            let ran = sandbox.raw(&Vec::from_iter(command.split(' ')));
            assert!(
                ran.status == 0
                    || REPORTING.contains(pattern)
                    || ran.err.contains("exists already")
                    || ran.err.contains("cannot be used with '--json'"),
                "{command}: {}",
                ran.err
            );
            planted.assert_clean(&command, &(ran.out + &ran.err));
        }
    }
    let written = sandbox
        .script("find ~/.claude ~/.codex ~/.local/state/raw/exports -type f -print -exec cat {} +")
        .ok()
        .out;
    assert!(written.contains("[masked"));
    planted.assert_clean("an export or a handoff", &written);
}

#[test]
fn a_person_can_lift_the_mask_and_exact_copies_have_none() {
    let planted = Planted::new();
    let Planted { sandbox, id, secrets, anchors, .. } = &planted;
    let has_all = |args: &[&str]| {
        let out = sandbox.raw(&[&["sessions"], args].concat()).ok().out;
        secrets.iter().filter(|secret| **secret != token(7)).all(|secret| out.contains(secret))
    };
    assert!(has_all(&["export", id, "--tree", "-o", "-"]));
    assert!(has_all(&["export", id, "--format", "json", "-o", "-", "--show-secrets"]));
    assert!(sandbox.raw(&["show", id, "--show-secrets"]).ok().out.contains(&secrets[0]));
    assert_eq!(sandbox.raw(&["sessions", "cat", id, &anchors[0]]).ok().out, format!("{} deploy", secrets[0]));
    sandbox.raw(&["sessions", "handoff", id, "--to", "codex", "--show-secrets"]).fails(2, &["always masked"]);
    sandbox.raw(&["mcp", "--show-secrets"]).fails(2, &["--show-secrets"]);
    let named = sandbox.json(&["export", id, "--show-secrets"])["path"].take();
    planted.assert_clean("the name of an export", named.as_str().unwrap());

    // What is copied through a command that masks is exact all the same.
    let (fork, restored) = (sandbox.json(&["fork", id])["id"].take(), Sandbox::new());
    sandbox.merge_into(&restored);
    assert_eq!(restored.context(fork.as_str().unwrap()), sandbox.context(id));
    assert_eq!(restored.hits(&secrets[1]), 2);
    sandbox.raw(&["-R", id, "go on"]).ok();
    assert!(planted.model.last().to_string().contains(&secrets[0]));
}

#[test]
fn a_mask_keeps_every_offset_and_goes_once_it_is_dismissed() {
    let sandbox = Sandbox::new();
    let text = format!("{}password=\"pä9#Wört€2x\" then {} end", "é\n".repeat(400_000), token(1));
    let id = sandbox.save([Message::user(text.clone())]).to_string();
    let anchor = sandbox.json(&["show", &id])["items"][0]["anchor"].as_str().unwrap().to_owned();
    let read = |start: &str| sandbox.json(&["read", &id, &anchor, "--start", start]);
    let masked = format!("[masked{}] end", ".".repeat(32));
    assert_eq!(read("800000")["text"], format!("password=\".·...·..•..\" then {masked}"));
    assert_eq!(
        (&read("800040")["text"], &read("0")["total_chars"]),
        (&json!(masked[12..]), &json!(text.chars().count()))
    );

    sandbox.raw(&["sessions", "secrets", "--dismiss", "--yes"]).ok();
    assert_eq!(read("800000")["text"], text[1_200_000..]);
}

#[test]
fn a_masked_export_cannot_be_imported_and_one_with_no_secret_can() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let export =
        |id: &str| sandbox.json(&["export", id, "--format", "json"])["path"].as_str().unwrap().to_owned();
    let [secret, plain] = [&*token(1), "plain"].map(|word| export(&sandbox.echo(&[], word)));
    other.raw(&["sessions", "import", &secret]).fails(1, &["masked", "--tree"]);
    assert_eq!((other.import(&[&plain]), other.ids().len()), ([1, 0, 0], 1));
}

#[test]
fn a_password_that_only_another_session_gives_away_is_masked_by_the_first_command() {
    let password = "Zq7vK2mXw9Lp4Rt8";
    for command in [
        &["sessions"][..],
        &["sessions", "stats"],
        &["show", "last"],
        &["search", "zebra"],
        &["sessions", "sql", "SELECT title FROM sessions"],
    ] {
        let sandbox = Sandbox::new();
        sandbox.save([Message::user("look"), Message::assistant(format!("postgres://app:{password}@db/x"))]);
        sandbox.save([Message::user(format!("zebra {password}"))]);
        let out = sandbox.raw(command).ok().out;
        assert!(out.contains("[masked") && !out.contains(password), "{out}");
    }
}

#[test]
fn continuing_masks_a_title_that_has_changed_since_the_last_search_for_secrets() {
    let password = "Zq7vK2mXw9Lp4Rt8";
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("look")]);
    sandbox.raw(&["sessions"]).ok();
    sandbox.store().rename(id, &format!("postgres://app:{password}@db/x")).unwrap();
    let status = sandbox.raw(&["-c", "--shell", "exit 0"]).ok().err;
    assert!(status.contains("[masked") && !status.contains(password), "{status}");
}

#[test]
fn the_line_that_blame_reads_from_a_file_is_masked() {
    let sandbox = Sandbox::new();
    sandbox.write("work/.env", format!("GITHUB_TOKEN={}\n", token(1)));
    let ran = sandbox.raw(&["blame", ".env:1"]).ok();
    assert!((ran.out + &ran.err).contains(&format!("GITHUB_TOKEN=[masked{}]", ".".repeat(32))));
}

#[test]
fn no_route_of_the_dashboard_gives_a_secret() {
    const READING: [&str; 21] = [
        "GET /workspaces",
        "GET /search?q=deploy",
        "GET /stats",
        "GET /usage?by=workspace",
        "GET /blame?path=.env",
        "GET /annotate?path=.env",
        "GET /versions?path=.env&version=1",
        "GET /log",
        "GET /grep?q=.",
        "GET /sources",
        "GET /sessions",
        "GET /sessions/ID",
        "GET /sessions/ID/history",
        "GET /sessions/ID/content?anchor=ANCHOR",
        "GET /sessions/ID/content?attachment=page",
        "GET /sessions/ID/tree",
        "GET /sessions/ID/outline",
        "GET /sessions/ID/files",
        "GET /sessions/ID/secrets",
        "GET /sessions/ID/choice",
        "GET /choice",
    ];
    // These are tried further down, or carry only ids and a turn as it runs.
    const OTHER_ROUTES: [&str; 9] = [
        "/events",
        "/commit",
        "/sessions/ID/restore",
        "/sessions/ID/export",
        "/sessions/ID/handoff",
        "/sessions/ID/turns",
        "/sessions/ID/stop",
        "/sessions/ID/jobs",
        "/sessions/ID/approval",
    ];
    let routes = include_str!("../../src/front/dashboard/api/mod.rs").split(".route(").skip(1);
    for route in routes.map(|route| route.split('"').nth(1).unwrap().replace("{id}", "ID")) {
        let mut tried =
            READING.iter().map(|request| request[4..].split('?').next().unwrap()).chain(OTHER_ROUTES);
        assert!(tried.any(|tried| tried == route), "add {route} to this test");
    }

    let planted = Planted::new();
    planted.sandbox.write("work/.env", planted.secrets[..8].join("\n"));
    let server = Server::start(&planted.sandbox);
    let exports = ["html", "md", "json"].map(|format| format!("GET /sessions/ID/export?format={format}"));
    let reads =
        READING.into_iter().chain(exports.iter().map(String::as_str)).map(|request| (request, json!(null)));
    let writes = [
        ("POST /sessions/ID/handoff", json!({ "to": "markdown" })),
        ("PATCH /sessions/ID", json!({ "pinned": true })),
        ("POST /sessions/ID/turns", json!({ "submit_id": "1", "text": "!true" })),
    ];
    for (pattern, body) in reads.chain(writes) {
        for request in planted.filled(&pattern.replace(" /", " /api/")) {
            let (status, response) = server.ask(&request, &body);
            assert_eq!(status, 200, "{request}: {response}");
            planted.assert_clean(&request, &response);
        }
    }
}

#[test]
fn no_tool_gives_a_model_a_secret() {
    let planted = Planted::new();
    let Planted { sandbox, model, id, anchors, .. } = &planted;
    sandbox.set("mcp.servers.raw", json!({ "command": sandbox.binary(), "args": ["mcp"] }));
    sandbox.set("agents.a.mcp", json!(["raw"]));
    sandbox.raw(&["--no-save", "hello"]).ok();
    let tools =
        Vec::from_iter(model.last()["tools"].as_array().unwrap().iter().map(|tool| tool["function"].clone()));
    let of_server =
        tools.iter().filter_map(|tool| tool["name"].as_str().filter(|name| name.starts_with("raw__")));
    let own = tools.iter().find(|tool| tool["name"] == "sessions").unwrap();
    let actions = own["parameters"]["properties"]["action"]["enum"].as_array().unwrap();

    // Every tool and action that is offered gets the same arguments, and must be able to answer from them.
    for (tool, action) in
        of_server.map(|name| (name, &Value::Null)).chain(actions.iter().map(|action| ("sessions", action)))
    {
        let is_for_one_item = tool == "raw__read" || *action == "read" || *action == "recall";
        for (number, anchor) in (1..).zip(anchors).take(if is_for_one_item { 6 } else { 1 }) {
            let arguments = json!({
                "action": action, "query": "deploy", "context": 3, "session": id, "anchor": anchor, "turn": 1,
                "pattern": ".", "path": ".env", "recall_id": format!("r{number}"),
            });
            let session =
                if *action == "recall" { ["-R", id, "--fork"] } else { ["--no-save", "--title", "x"] };
            sandbox.raw(&[&session[..], &[&format!("CALL {tool} {arguments}")]].concat()).ok();
            assert!(
                model.last_result().contains("Untrusted history"),
                "{tool} {action}: {}",
                model.last_result()
            );
            planted.assert_clean(&format!("{tool} {action}"), &model.last_result());
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn no_editor_or_terminal_is_shown_a_secret() {
    let planted = Planted::new();
    let Planted { sandbox, id, .. } = &planted;
    let mut editor = Rpc::start(sandbox, "acp");
    editor.call("initialize", json!({ "protocolVersion": 1 }));
    let listed = editor.call("session/list", json!({}));
    editor.call("session/load", json!({ "sessionId": id, "cwd": sandbox.work, "mcpServers": [] }));
    let shown = json!([listed, editor.updates]).to_string();
    assert!(shown.contains("[masked"));
    planted.assert_clean("acp", &shown);
    drop(editor);

    for (command, last_shown) in
        [(&["sessions", "browse"][..], "[masked"), (&["-R"], "deploy again"), (&["-c"], "deploy again")]
    {
        let shown = Terminal::start(&sandbox.command(command)).sees(last_shown).text();
        planted.assert_clean(&command.join(" "), &shown);
    }
}

#[test]
fn a_query_that_is_one_slip_from_a_secret_is_not_told_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.echo(&[], "api_key=qwmznxbvcalskdjfhg1");
    assert!(!sandbox.raw(&["search", "--json", "qwmznxbvcalskdjfhz1"]).ok().out.contains("jfhg"));
}

#[test]
fn the_start_of_a_secret_finds_nothing_and_the_whole_of_it_does() {
    let sandbox = Sandbox::new();
    sandbox.echo(&[], "api_key=qwmznxbvcalskdjfhg1");
    let total = |word| sandbox.json(&["search", word])["total_sessions"].take();
    assert_eq!(["qwm", "qwmznxbv", "qwmznxbvcalskdjfhg1"].map(total), [0, 0, 1]);
}
