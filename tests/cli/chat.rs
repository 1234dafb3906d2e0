//! The interactive terminal.

use raw_sessions::Message;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const END: &str = "\x1b[F";

fn open(sandbox: &Sandbox, args: &[&str]) -> Terminal {
    Terminal::start(&sandbox.command(args))
}

impl Terminal {
    /// Sends a line, and waits for `reply` and the next prompt.
    #[track_caller]
    fn enter(&mut self, line: &str, reply: &str) -> &mut Self {
        self.prompts().press(line).press("\r").sees(reply).prompts()
    }
}

#[test]
fn a_chat_is_left_and_resumed_with_its_history() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut chat = open(&sandbox, &["--prompt", "first"]);
    chat.sees("reply 1")
        .sees("a · local · context 13 tokens")
        .enter("\x1b[200~二 😀\rlines\x1b[201~", "reply 2");
    chat.enter("/title My chat", "Named")
        .enter("/pin", "pinned")
        .enter("/info", "2 nodes, 1 branch")
        .enter("/export out.md", "Wrote");
    assert_eq!(chat.press("/exit\r").sees("raw --resume").ends(), 0);
    assert_eq!(sandbox.history("last")[2], "user: 二 😀\nlines");

    let mut chat = open(&sandbox, &["-R"]);
    chat.sees("My chat").sees("assistant: reply 2").press("\r").sees("/help").prompts().sees("  reply 2");
    chat.press(UP)
        .sees("› 二 😀")
        .press("\r")
        .sees("reply 3")
        .prompts()
        .press("\x12")
        .sees("New session")
        .enter("fresh", "fresh\nreply 1");
    assert_eq!((chat.press("\x04").ends(), sandbox.listed().len()), (0, 2));
}

#[test]
fn a_chat_hands_its_session_over_and_lets_go_of_it() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut chat = open(&sandbox, &[]);
    chat.enter("first", "reply 1")
        .enter("/handoff", "claude-code, codex")
        .enter("/handoff markdown", "## The rest");
    chat.enter("/handoff codex", "codex resume ");
    let handed = sandbox.json(&["handoff", "last", "--to", "codex"]);
    assert_eq!(handed["written"], false);
    Transcript::handed(Agent::Codex, &handed, &sandbox.work).turn("otter", "", "swims").save(&sandbox.home);
    let id = sandbox.listed()[0]["short_id"].as_str().unwrap().to_owned();
    chat.enter(&format!("/resume {id}"), "swims").enter("third", "reply 3");
}

#[test]
fn the_picker_offers_another_agents_command_whole() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("otter")]);
    let handed = sandbox.json(&["handoff", "last", "--to", "pi"]);
    let unspaced = |text: &str| text.replace(char::is_whitespace, "");
    let command = unspaced(handed["command"].as_str().unwrap());
    open(&sandbox, &["-R"]).until(|screen| unspaced(&screen.contents()).contains(&command));
}

#[test]
fn tree_branches_and_compact_summarises() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let mut chat = open(&sandbox, &[]);
    chat.enter("root", "reply 1").enter("left", "reply 2").press("/tree\r").sees("← active");
    chat.press("roo").until(|screen| !screen.contents().contains("left")).press("\r").sees("files and");
    chat.enter("right", "right\nreply 2").enter("/compact", "compacting").enter("next", "next\nreply");
    let sent = model.last()["messages"].to_string();
    assert!(sent.contains("Summary of") && !sent.contains("left"), "{sent}");
    chat.press("/tree\r").sees("├─○ n3 left").sees("[compaction]").press("\x1b").prompts();
}

#[test]
fn the_picker_deletes_after_asking_and_survives_other_processes() {
    let sandbox = Sandbox::new();
    let [doomed, busy, vanishing] =
        ["doomed", "busy \x1b[?1000h", "vanishing"].map(|prompt| sandbox.save([Message::user(prompt)]));
    let (store, mut picker) = (sandbox.store(), open(&sandbox, &["-R"]));
    let _writer = store.resume(busy).unwrap();
    picker.sees("you: vanishing");
    store.delete(vanishing, raw_sessions::Unfinished::Refuse).unwrap();
    picker.press("\r").sees("no session matches").press("\r").sees("open for writing");
    picker.press("doo").sees("(1)").press(DOWN).press("d").sees("for good?").press("n").sees("d delete");
    assert!(store.session(doomed).is_ok());
    picker.press("\x1b[3~").sees("for good?").press("y").sees("Nothing matches");
    assert!(
        store.session(doomed).is_err()
            && picker.emulator.screen().mouse_protocol_mode() == vt100::MouseProtocolMode::None
    );
    assert_eq!(picker.press("\x1b").ends(), 0);
}

#[test]
fn the_manager_groups_worktrees_and_cleans_up_missing_directories() {
    let sandbox = Sandbox::new();
    for (file, content) in [
        ("work/.git/HEAD", ""),
        ("work/.git/worktrees/w/HEAD", ""),
        ("work/.git/worktrees/w/commondir", "../..\n"),
        ("linked/.git", "gitdir: ../work/.git/worktrees/w\n"),
        ("gone/file", ""),
        ("other/file", ""),
    ] {
        sandbox.write(file, content);
    }
    for name in ["work", "linked", "other", "gone"] {
        sandbox.save_at(&sandbox.home.join(name), 0, [Message::user(format!("in {name}"))]);
    }
    std::fs::remove_dir_all(sandbox.home.join("gone")).unwrap();

    let mut chat = open(&sandbox, &["-c"]);
    let screen = chat.prompts().press("/sessions\r").sees("d delete").text();
    let order = [
        "REPOSITORY",
        "/work  ",
        "in work",
        "/linked",
        "OTHER DIRECTORIES",
        "/other",
        "MISSING DIRECTORIES",
        "/gone",
        "Clean up",
    ];
    assert!(order.map(|text| screen.find(text).unwrap()).is_sorted(), "{screen}");
    chat.press(DOWN)
        .press("dy")
        .sees("session in use")
        .press(DOWN)
        .press("\r")
        .sees("in linked")
        .press("\r")
        .sees("raw --resume");
    chat.press("q")
        .sees("Enter read")
        .press("\x1b")
        .sees("MISSING")
        .press("\x1b[F\r")
        .sees("Delete 1 session")
        .press("y");
    chat.until(|screen| !screen.contents().contains("MISSING")).press("q");
    let elsewhere = sandbox.listed()[0]["id"].as_str().unwrap().to_owned();
    chat.enter(&format!("/resume {elsewhere}"), "belongs to");
    assert_eq!(sandbox.listed().len(), 3);
}

#[test]
fn a_search_is_one_line_until_ctrl_o() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.save([Message::user("hello"), Message::assistant("the otter swims")]);
    let mut chat = open(&sandbox, &[]);
    chat.enter(
        r#"CALL sessions {"action": "search", "query": "otter"}"#,
        "sessions search \"otter\": 1 session, scope repo",
    );
    assert!(!chat.text().contains("swims"));
    chat.press("\x0f")
        .sees("assistant, characters 0 to 15 of 15")
        .sees("the otter swims")
        .sees("there is no more");
    chat.enter(r#"CALL sessions {"action": "search", "query": ""}"#, "query is empty");
}

#[test]
fn ctrl_c_cancels_a_turn_and_an_ask_rule_asks() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.rules.bash", "ask");
    let mut chat = open(&sandbox, &[]);
    chat.prompts().press("SLOW\r").sees("word").press("\x03").sees("cancelled");
    for (key, command, result) in [("n", "echo one", "denied"), ("y", "echo two", "two")] {
        chat.prompts().press(&format!("CALL bash {{\"command\": \"{command}\"}}\r"));
        chat.until(|screen| screen.contents().trim_end().ends_with("always allow bash")).press(key).prompts();
        assert!(model.last_result().starts_with(result));
    }
}

#[test]
fn no_save_leaves_no_trace_of_the_conversation() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut chat = open(&sandbox, &["--no-save"]);
    chat.enter("zebrafish", "reply 1")
        .enter("!yes zebrafish | head -n 9000; echo end$?", "end0")
        .enter("/export", "--no-save");
    chat.enter("/new", "New session").enter("zebrafish", "reply 1").sees("not saved");
    assert_eq!(chat.press("\x04").ends(), 0);
    assert_eq!(sandbox.script("grep -rl zebra ~; find ~ -name '*.zst'").out, "");
    assert_eq!((&sandbox.json(&["verify"])["items"], sandbox.tokens().1), (&0.into(), 4));
}

#[test]
fn with_no_model_it_still_opens_and_a_signal_restores_the_terminal() {
    let sandbox = Sandbox::new();
    let mut chat = open(&sandbox, &[]);
    chat.sees("raw config init")
        .enter("!echo o$((1 + 1))", "o2")
        .enter("hello", "error: no model")
        .press("/resume\r")
        .sees("this one");
    kill_process(Pid::from_raw(chat.child.process_id().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
    assert_eq!(chat.ends(), 143);
}

#[test]
fn markdown_is_styled_as_it_streams() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let answer = "# Title\n- **bold** 2*3 `a*b`\n```\n# kept **\n```\nend *";
    model.queue(Canned::deltas(
        answer.chars().map(|piece| serde_json::json!({ "content": piece })),
        Some("stop"),
    ));
    open(&sandbox, &[]).enter("go", "Title\n• bold 2*3 a*b\n```\n# kept **\n```\nend *");
}

#[test]
fn without_a_terminal_it_reads_a_prompt_per_line() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    assert_eq!(sandbox.piped(&[], "\u{feff}one\r\n\n!echo shell\ntwo").ok().out, "reply 1\nshell\nreply 4\n");
    sandbox.raw(&["-R"]).fails(2, &["needs a terminal", "raw sessions"]);
    sandbox.piped(&[], "/resume\n").fails(2, &["needs a terminal"]);
}

#[test]
fn a_first_message_and_pasted_lines_are_never_commands() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut chat = open(&sandbox, &["--prompt", "!touch ran"]);
    chat.sees("reply 1").enter("\x1b[200~![a](b)\ntouch ran\x1b[201~", "reply 2");
    assert!(!sandbox.work.join("ran").exists());
}

#[test]
fn an_approval_shows_what_an_escape_sequence_would_hide() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.rules.bash", "ask");
    let mut chat = open(&sandbox, &["--prompt", r#"CALL bash {"command": "ls \u001b];touch x #\u0007"}"#]);
    chat.sees(r"ls \u{1b}];touch x #\u{7}").sees("always allow bash").press("n").prompts();
}

#[test]
fn a_resumed_session_keeps_its_own_agent_and_shows_its_interrupted_turn() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.b", serde_json::json!({ "model": "m", "system_prompt": "You are b." }));
    let other = sandbox.raw(&["--json", "--agent", "b", "one"]).ok().json()["session"].take();
    let other = other.as_str().unwrap();
    sandbox.store().resume(other.parse().unwrap()).unwrap().begin_turn(Message::user("cut")).unwrap();
    sandbox.raw(&["--agent", "a", "two"]).ok();
    let mut chat = open(&sandbox, &["-c"]);
    chat.enter("/new", "New session")
        .enter(&format!("/resume {other}"), "[interrupted")
        .enter("go", "reply 3");
    assert!(model.last().to_string().contains("You are b."));
}

#[test]
fn leaving_sweeps_by_the_config_as_it_is_then() {
    let sandbox = Sandbox::new();
    sandbox.save_at(&sandbox.work, 8, [Message::user("old")]);
    let mut chat = open(&sandbox, &[]);
    chat.prompts();
    sandbox.set("sessions.retention_days", "never");
    assert_eq!((chat.press("\x04").ends(), sandbox.listed().len()), (0, 1));
}

#[test]
fn model_and_agent_switch_for_the_next_turn_and_a_bad_name_changes_nothing() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("models.wise", json!({ "method": RESPONSES, "base_url": model.url, "model_id": "owl" }));
    sandbox.set("agents.b", json!({ "model": "m", "system_prompt": "Be brief." }));
    let mut chat = open(&sandbox, &["--prompt", "one"]);
    chat.sees("reply 1").enter("/model", "  wise").enter("/model wise", "goes to owl");
    chat.enter("/model none", "error:").enter("two", "reply 2");
    assert_eq!(model.last()["model"], "owl");
    chat.enter("/agent b", "local at 127.0.0.1, as b").enter("three", "reply 3");
    assert_eq!(chat.press("/exit\r").ends(), 0);
    sandbox.raw(&["-c", "four"]).ok();
    assert!(model.requests()[2..].iter().all(|request| request["messages"][0]["content"] == "Be brief."));
}

#[test]
fn a_switch_keeps_a_private_server_and_does_not_follow_into_a_resumed_session() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.rules.bash", "deny");
    sandbox.set("agents.free.model", "openai/one");
    sandbox.raw(&["careful"]).ok();
    let id = sandbox.listed()[0]["id"].as_str().unwrap().to_owned();
    let mut chat = open(&sandbox, &["--agent", "free", "--base-url", &model.url]);
    chat.enter("/model openai/two", "two at 127.0.0.1");

    sandbox.set("agents.free.model", "m");
    let mut chat = open(&sandbox, &[]);
    chat.enter("/agent free", "as free").enter(&format!("/resume {id}"), "careful");
    chat.enter(r#"CALL bash {"command": "true"}"#, "done");
    assert!(model.last_result().starts_with("denied"));
}

#[test]
fn the_agent_that_the_chat_was_started_with_does_not_replace_that_of_a_resumed_session() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.careful", serde_json::json!({ "model": "m", "system_prompt": "Be careful." }));
    let id = sandbox.raw(&["--json", "--agent", "careful", "hello"]).ok().json()["session"].take();
    let mut terminal = Terminal::start(&sandbox.command(&["--agent", "a"]));
    terminal.prompts().press(&format!("/resume {}\r", id.as_str().unwrap())).sees("reply 1");
    terminal.prompts().press("go on\r").sees("reply 2");
    assert!(model.last()["messages"][0]["content"].as_str().unwrap().contains("Be careful."));
}

#[test]
fn enter_in_the_picker_resumes_in_the_sessions_own_agent_if_that_is_installed() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[sandbox.claude(1, "user", "otter"), sandbox.claude(2, "assistant", "yes")]);
    open(&sandbox, &["-R"]).sees("Enter resume in raw");

    sandbox.write("bin/claude", "#!/bin/sh\necho \"claude $* in ${PWD##*/}\"\n");
    sandbox.script("chmod +x ~/bin/claude").ok();
    let with_claude =
        |args: &[&str]| Terminal::start(sandbox.command(args).env("PATH", sandbox.home.join("bin")));
    let mut picker = with_claude(&["-R"]);
    picker
        .sees("Enter resume in claude · Tab in raw")
        .press("\r")
        .sees(&format!("claude --resume {ID} in work"));
    assert_eq!(picker.ends(), 0);
    with_claude(&["sessions", "browse"])
        .sees("otter")
        .press(DOWN)
        .sees("in claude")
        .press("\r")
        .sees("claude --resume");
    with_claude(&["-R"]).sees("Tab in raw").press("\t").sees("continuing").prompts();
    with_claude(&["-R", "--fork"]).sees("Enter resume in raw");
}

#[test]
fn the_picker_warns_if_it_could_not_catch_up_with_the_session_that_it_resumes() {
    let sandbox = Sandbox::new();
    sandbox.import_claude(&[sandbox.claude(1, "user", "otter"), sandbox.claude(2, "assistant", "yes")]);
    let mut picker = open(&sandbox, &["-R"]);
    picker.sees("Enter resume in raw");
    sandbox.write(".config/raw/config.json", "{");
    picker.press("\r").sees("new history was not read");
}

#[test]
fn the_manager_loads_a_folders_sessions_as_they_are_needed() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("the oldest otter")]);
    for _ in 0..210 {
        sandbox.save([Message::user("another otter")]);
    }
    let mut manager = open(&sandbox, &["sessions", "browse"]);
    manager.sees("211 sessions").press("/otter\r").sees("over 100 sessions").sees("Enter open");
    manager.press("\r").sees("Sessions in").press(END).sees("the oldest otter");
}
