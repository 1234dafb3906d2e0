//! Handing sessions to other agents, whose answers are simulated. `tests/clients` runs the real ones.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use raw_sessions::{Message, Outcome};
use serde_json::{Value, json};

use crate::support::*;

/// Those that keep a session in a file.
const TARGETS: [(Agent, &str); 3] =
    [(Agent::Claude, "claude-code"), (Agent::Codex, "codex"), (Agent::Pi, "pi")];

fn begin(sandbox: &Sandbox) -> String {
    sandbox.save([Message::user("first"), Message::assistant("one")]).to_string()
}

fn add_turn(sandbox: &Sandbox, id: &str, prompt: &str, rest: impl IntoIterator<Item = Message>) {
    let store = sandbox.store();
    let mut session = store.resume(id.parse().unwrap()).unwrap();
    let mut turn = session.begin_turn(Message::user(prompt)).unwrap();
    turn.push_all(rest).unwrap();
    turn.finish(Outcome::Completed).unwrap();
}

fn hand(sandbox: &Sandbox, id: &str, (agent, name): (Agent, &str), flags: &[&str]) -> Transcript {
    let handed = sandbox.json(&[&["handoff", id, "--to", name], flags].concat());
    Transcript::handed(agent, &handed, &sandbox.work)
}

fn text_of(handed: &Value) -> String {
    fs::read_to_string(handed["path"].as_str().unwrap()).unwrap()
}

fn prompts(sandbox: &Sandbox, id: &str) -> Vec<String> {
    sandbox.history(id).iter().filter_map(|line| Some(line.strip_prefix("user: ")?.to_owned())).collect()
}

fn places(sandbox: &Sandbox) -> [String; 3] {
    [".claude", ".codex", ".pi"].map(|place| sandbox.home.join(place).to_str().unwrap().to_owned())
}

#[track_caller]
fn assert_is_settled(sandbox: &Sandbox) {
    let before = (sandbox.everything(), sandbox.tokens());
    for flags in [&[][..], &["--force"]] {
        assert_eq!(sandbox.import(flags)[..2], [0, 0]);
    }
    assert_eq!((sandbox.everything(), sandbox.tokens()), before);
}

#[test]
#[cfg(unix)] // Windows has no modes.
fn a_handoff_is_one_new_private_file_and_changes_nothing_here() {
    for (_, name) in TARGETS {
        let sandbox = Sandbox::new();
        let id = begin(&sandbox);
        let before = sandbox.json(&["show", &id])["session"].take();
        let handed = sandbox.json(&["handoff", &id, "--to", name]);
        let path = std::path::Path::new(handed["path"].as_str().unwrap());
        let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(path), mode(path.parent().unwrap())), (0o600, 0o700));
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
        assert!(
            handed["to"] == name
                && handed["command"].as_str().unwrap().contains(handed["id"].as_str().unwrap())
        );
        assert!(handed["left_out"].as_object().unwrap().values().all(|count| count == 0));
        assert_is_settled(&sandbox);
        // Only its size changes, as the new file is kept as an original.
        let mut after = sandbox.json(&["show", &id])["session"].take();
        after["bytes"] = before["bytes"].clone();
        assert_eq!(after, before);

        let first = text_of(&handed);
        add_turn(&sandbox, &id, "second", [Message::assistant("two")]);
        let again = sandbox.json(&["handoff", &id, "--to", name]);
        assert!(again["path"] != handed["path"] && text_of(&again).contains("second"));
        assert_eq!(text_of(&handed), first);
    }
}

#[test]
fn turns_join_the_original_with_their_usage_a_piece_at_a_time() {
    for target in TARGETS {
        let (sandbox, alone) = (Sandbox::new(), Sandbox::new());
        let id = begin(&sandbox);
        let (mut there, mut own) = (hand(&sandbox, &id, target, &[]), alone.transcript(target.0));
        for (count, prompt) in (2..).zip(["otter", "heron", "stork"]) {
            there.turn(prompt, "made", "yes").save(&sandbox.home);
            own.turn(prompt, "made", "yes").save(&alone.home);
            assert_eq!((sandbox.hits(prompt), prompts(&sandbox, &id).len()), (1, count), "{target:?}");
        }
        alone.import(&[]);
        assert_eq!(sandbox.history(&id)[2..], alone.history(ID));
        assert_eq!(
            sandbox.json(&["usage"])["total"]["requests"],
            alone.json(&["usage"])["total"]["requests"]
        );
        let [session] = &sandbox.listed()[..] else { panic!("there is a copy") };
        assert_eq!((&session["title"], &session["pinned"]), (&json!("first"), &json!(true)));
        assert_is_settled(&sandbox);
    }
}

#[test]
fn a_chain_with_compactions_is_one_session_here_and_in_a_store_that_reads_it_later() {
    let sandbox = Sandbox::new();
    sandbox.transcript(Agent::Rho).turn("first", "made", "one").save(&sandbox.home);
    sandbox.import(&[]);
    let mut said = vec!["first".to_owned()];
    for target in TARGETS.into_iter().rev().chain(TARGETS.into_iter().skip(1)) {
        let mut there = hand(&sandbox, ID, target, &[]);
        for turn in 0..2 {
            said.push(format!("prompt {}", said.len()));
            there.turn(said.last().unwrap(), "made", "yes");
            if turn == 0 {
                there.compact(1);
            }
        }
        there.save(&sandbox.home);
        assert_eq!(prompts(&sandbox, ID), said, "{target:?}");
    }
    assert_eq!(sandbox.branches(ID).len(), 1);
    assert_is_settled(&sandbox);

    // It meets the copies before their original, and each before the one that it follows.
    let (later, rho) = (Sandbox::new(), sandbox.home.join(".rho"));
    let [claude, codex, pi] = places(&sandbox);
    later.import(&[&claude, &codex, &pi, rho.to_str().unwrap()]);
    assert_eq!((later.everything(), later.tokens()), (sandbox.everything(), sandbox.tokens()));
    assert_eq!(later.context(ID), sandbox.context(ID));
}

#[test]
fn work_on_both_sides_becomes_branches_and_the_one_here_stays_active() {
    for target in TARGETS {
        let sandbox = Sandbox::new();
        let id = begin(&sandbox);
        let mut there = hand(&sandbox, &id, target, &[]);
        add_turn(&sandbox, &id, "here", [Message::assistant("two")]);
        there.turn("otter", "made", "yes").turn("heron", "made", "yes").save(&sandbox.home);
        assert_eq!(prompts(&sandbox, &id), ["first", "here"]);
        there.rewind(1);
        there.turn("stork", "made", "yes").save(&sandbox.home);
        assert_eq!(prompts(&sandbox, &id), ["first", "here"]);
        let branches = sandbox.branches(&id);
        assert!(
            branches.len() == 3 && branches.iter().all(|branch| branch.starts_with("first one ")),
            "{branches:?}"
        );
        assert_is_settled(&sandbox);
    }
}

#[test]
fn an_earlier_node_is_handed_over_and_the_new_turns_follow_it() {
    for target in TARGETS {
        let sandbox = Sandbox::new();
        let id = begin(&sandbox);
        add_turn(&sandbox, &id, "second", [Message::assistant("two")]);
        let mut there = hand(&sandbox, &id, target, &["--node", "n1"]);
        assert!(!fs::read_to_string(there.save(&sandbox.home)).unwrap().contains("second"));
        assert_eq!(prompts(&sandbox, &id), ["first", "second"]);
        there.turn("otter", "made", "yes").save(&sandbox.home);
        assert_eq!(prompts(&sandbox, &id), ["first", "otter"]);
        assert_eq!(sandbox.branches(&id).len(), 2);
    }
}

#[test]
fn a_copy_does_not_bring_back_a_deleted_session_unless_it_is_forced() {
    let sandbox = Sandbox::new();
    let id = begin(&sandbox);
    let mut there = hand(&sandbox, &id, TARGETS[0], &[]);
    sandbox.raw(&["sessions", "delete", &id, "--force"]).ok();
    there.turn("otter", "made", "yes").save(&sandbox.home);
    assert_eq!((sandbox.json(&["import"])["deleted_here"].as_u64(), sandbox.listed().len()), (Some(1), 0));
    assert_eq!(sandbox.import(&["--force"]), [1, 0, 0]);
    assert_eq!(prompts(&sandbox, "last"), ["first", "otter"]);
}

#[test]
fn a_store_with_a_backup_of_the_original_joins_the_same_turns() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let id = begin(&sandbox);
    sandbox.merge_into(&other);
    let file = hand(&sandbox, &id, TARGETS[0], &[]).turn("otter", "made", "yes").save(&sandbox.home);
    assert_eq!(other.import(&[file.to_str().unwrap()]), [0, 1, 0]);
    assert_eq!(prompts(&sandbox, &id), ["first", "otter"]);
    sandbox.merge_into(&other);
    assert_eq!((other.everything(), other.tokens()), (sandbox.everything(), sandbox.tokens()));
}

#[test]
fn an_agent_that_has_the_session_unchanged_is_offered_and_given_nothing() {
    for (agent, name) in TARGETS {
        let sandbox = Sandbox::new();
        let file = sandbox.transcript(agent).turn("first", "made", "one").save(&sandbox.home);
        sandbox.import(&[]);
        let offers = || sandbox.json(&["show", ID])["resume"].take();
        let handed = sandbox.json(&["handoff", ID, "--to", name]);
        assert_eq!((&handed["written"], &handed["path"]), (&json!(false), &json!(file)));
        assert_eq!(offers(), json!([{ "agent": name, "command": handed["command"] }]));
        assert!(
            sandbox.raw(&["sessions", "show", ID]).ok().out.contains(handed["command"].as_str().unwrap())
        );

        add_turn(&sandbox, ID, "second", [Message::assistant("two")]);
        assert_eq!(offers(), Value::Null);
        let handed = sandbox.json(&["handoff", ID, "--to", name]);
        assert_eq!((&handed["written"], &offers()[0]["command"]), (&json!(true), &handed["command"]));
        fs::remove_file(handed["path"].as_str().unwrap()).unwrap();
        assert_eq!(offers(), Value::Null);
    }
}

#[test]
fn a_long_history_loses_its_oldest_output_and_then_its_oldest_turns() {
    let sandbox = Sandbox::new();
    let mut transcript = sandbox.transcript(Agent::Rho);
    for turn in 0..40 {
        transcript.turn(&format!("prompt-{turn}."), &format!("output-{turn}. {}", "x ".repeat(1000)), "yes");
    }
    transcript.save(&sandbox.home);
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "rename", ID, "A long one"]).ok();
    let within = |tokens: &str| {
        let handed = sandbox.json(&["handoff", ID, "--to", "pi", "--budget", tokens]);
        let text = text_of(&handed);
        let kept =
            |kind: &str| Vec::from_iter((0..40).filter(|turn| text.contains(&format!("{kind}-{turn}."))));
        let lost = |kind: &str| handed["left_out"][kind].as_u64().unwrap() as usize;
        assert_eq!(kept("prompt"), Vec::from_iter(lost("turns")..40));
        assert_eq!(kept("output"), Vec::from_iter(lost("turns") + lost("tool_outputs")..40));
        assert_eq!(text.contains("cut to fit"), lost("tool_outputs") > 0);
        (lost("turns") > 0, lost("tool_outputs") > 0)
    };
    assert_eq!(
        [within("100000"), within("15000"), within("4000")],
        [(false, false), (false, true), (true, true)]
    );
    let ran = sandbox.raw(&["sessions", "handoff", ID, "--to", "codex", "--budget", "4000"]).ok();
    assert!(
        ran.err.contains("too large")
            && ran.err.contains("older turns")
            && ran.out.starts_with("codex resume ")
    );
    assert_is_settled(&sandbox);
}

#[test]
fn a_brief_has_the_goal_the_files_the_latest_turns_and_the_way_to_the_rest_within_its_budget() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.raw(&["mend the 水車\nCALL write_file {\"path\":\"wheel.rs\",\"content\":\"\"}"]).ok();
    let id = sandbox.listed()[0]["id"].as_str().unwrap().to_owned();
    for turn in 0..50 {
        add_turn(
            &sandbox,
            &id,
            &format!("prompt-{turn}.\n# not a heading"),
            [Message::assistant("語 ".repeat(300))],
        );
    }
    for tokens in [200, 1000, 4000] {
        let brief = sandbox
            .raw(&["sessions", "handoff", &id, "--to", "markdown", "--budget", &tokens.to_string()])
            .ok()
            .out;
        assert!(
            brief.len() <= tokens * 3 && !brief.contains("\n# not") && !brief.contains("prompt-0."),
            "{brief}"
        );
        assert!(
            ["水車", "wheel.rs", "prompt-49.", "raw sessions outline"]
                .iter()
                .all(|part| brief.contains(part)),
            "{brief}"
        );
    }
}

#[test]
#[cfg(unix)] // Windows has no modes.
fn run_starts_the_agent_in_the_workspace() {
    let sandbox = Sandbox::new();
    let id = begin(&sandbox);
    let program = sandbox.write("bin/claude", "#!/bin/sh\necho \"$PWD: $*\"; exit 7");
    fs::set_permissions(program, fs::Permissions::from_mode(0o700)).unwrap();
    let ran = sandbox.script(&format!("cd ~; PATH=~/bin $RAW sessions handoff {id} --to claude-code --run"));
    let (work, lines) = (sandbox.work.display(), Vec::from_iter(ran.out.lines()));
    let copy = lines[0].strip_prefix(&format!("cd {work} && claude --resume ")).unwrap();
    assert_eq!((ran.status, lines[1]), (7, &*format!("{work}: --resume {copy}")));
}

#[test]
#[cfg(unix)] // Windows has no modes.
fn what_cannot_be_handed_over_says_why() {
    let sandbox = Sandbox::new();
    let id = begin(&sandbox);
    let hand = |flags: &[&str]| {
        let mut command = sandbox.command(&[&["sessions", "handoff", &id, "--to"], flags].concat());
        Ran::from(command.current_dir(&sandbox.home).env("PATH", sandbox.home.join("bin")).spawn().unwrap())
    };
    hand(&["emacs"]).fails(2, &["claude-code", "markdown"]);
    hand(&["markdown", "--run"]).fails(2, &["--run"]);
    hand(&["pi", "--node", "n9"]).fails(1, &["n9"]);
    hand(&["opencode"]).fails(1, &["`opencode`", "install it"]);
    let program = sandbox.write("bin/opencode", "#!/bin/sh\necho 'no such \x1b[31mfield' >&2; exit 1");
    fs::set_permissions(program, fs::Permissions::from_mode(0o700)).unwrap();
    assert!(
        !hand(&["opencode"]).fails(1, &["opencode import", "no such", "--to markdown"]).err.contains('\x1b')
    );
    fs::remove_dir(&sandbox.work).unwrap();
    hand(&["pi"]).fails(1, &["sessions move"]);
    assert!(places(&sandbox).iter().all(|place| !fs::exists(place).unwrap()));
}

#[test]
fn after_a_redaction_a_copy_that_has_the_secret_is_named_and_not_offered_again() {
    let sandbox = Sandbox::new();
    sandbox.echo(&[], "the code word is bluefalcon");
    let hand_over =
        || sandbox.json(&["handoff", "last", "--to", "codex"])["path"].as_str().unwrap().to_owned();
    let first = hand_over();
    let redacted = sandbox.piped(&["sessions", "redact"], "bluefalcon").ok();
    let second = hand_over();
    assert!(!std::fs::read_to_string(&second).unwrap().contains("bluefalcon"));
    assert!(redacted.err.contains(&first), "{}", redacted.err);
    assert_eq!(hand_over(), second);
}
