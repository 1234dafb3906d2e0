//! `raw setup`, and the hook that it installs.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const HOOKS: &str = "{\n  // mine\n  \"key\": \"secret\",\n  \"hooks\": {\n    \"Stop\": [\n      { \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\n    ]\n  }\n}\n";
const CONFIGS: [(&str, &str); 9] = [
    (".claude.json", "{\n  \"key\": \"secret\"\n}\n"),
    (".claude/settings.json", HOOKS),
    (".codex/config.toml", "# mine\nmodel = 'm'\n\n[tui]\nx = 1\n"),
    (".gemini/settings.json", HOOKS),
    (".qwen/settings.json", HOOKS),
    (".config/opencode/opencode.json", "{\n  \"key\": \"secret\"\n}\n"),
    (".pi/agent/mcp.json", "{\n  \"key\": \"secret\"\n}\n"),
    (".cursor/mcp.json", "{\n  \"key\": \"secret\"\n}\n"),
    (".cursor/hooks.json", "{\n  \"version\": 1\n}\n"),
];

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.home.join(name)).unwrap()
}

/// Sets up Claude Code, and returns the command of its hook.
fn hook_of_claude(sandbox: &Sandbox, setup: &str) -> String {
    sandbox.folder(".claude");
    sandbox.script(setup).ok();
    let settings: Value = serde_json::from_str(&read(sandbox, ".claude/settings.json")).unwrap();
    settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn it_imports_shows_its_changes_keeps_the_rest_and_is_undone_to_the_byte() {
    for form in [|text: &str| text.to_owned(), |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))]
    {
        let sandbox = Sandbox::new();
        let before = CONFIGS.map(|(name, text)| fs::read_to_string(sandbox.write(name, form(text))).unwrap());
        let now = || CONFIGS.map(|(name, _)| read(&sandbox, name));
        sandbox.write_claude(lines(&[sandbox.claude(1, "user", "hello")]));

        let shown = sandbox.raw(&["setup", "--dry-run"]).ok().out;
        assert!(shown.contains("end-of-turn") && !shown.contains("secret") && !shown.contains("say done"));
        assert_eq!((now(), sandbox.ids().len()), (before.clone(), 0));
        assert_eq!((sandbox.raw(&["setup"]).ok().out, sandbox.ids().len()), (shown, 1));
        // On Windows, each kind of file spells a path in its own way.
        let program = sandbox.binary().to_str().unwrap().replace('\\', "/");
        assert!(now().iter().all(|text| text.replace(r"\\", "/").replace('\\', "/").contains(&program)));
        let plugins = [".pi/agent/extensions/raw.js", ".config/opencode/plugins/raw.js"];
        assert!(plugins.iter().all(|name| read(&sandbox, name).contains("\"--state-home\"")));
        assert_eq!(sandbox.raw(&["setup", "--json"]).ok().json()["changes"], json!([]));

        sandbox.raw(&["setup", "--undo"]).ok();
        assert_eq!((now(), sandbox.ids().len()), (before, 1));
        assert!(!plugins.iter().any(|name| sandbox.home.join(name).exists()));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn it_asks_on_a_terminal_and_leaves_absent_agents_alone() {
    let sandbox = Sandbox::new();
    assert!(sandbox.raw(&["setup"]).ok().err.contains("No agent"));
    sandbox.folder(".gemini");
    for (answer, is_written) in [("n\r", false), ("y\r", true)] {
        Terminal::start(&sandbox.command(&["setup"])).sees("Make these changes?").press(answer).ends();
        assert_eq!(sandbox.home.join(".gemini/settings.json").exists(), is_written);
    }
    assert!(
        ![".claude", ".claude.json", ".codex", ".pi"].iter().any(|name| sandbox.home.join(name).exists())
    );
}

#[test]
fn a_config_that_cannot_be_used_is_left_and_the_other_agents_are_set_up() {
    for broken in ["{\"hooks\": ", "{\"hooks\": []}", "{\"hooks\": {\"Stop\": 1}}", "[]"] {
        let sandbox = Sandbox::new();
        let path = sandbox.write(".claude/settings.json", broken);
        sandbox.folder(".gemini");
        sandbox.raw(&["setup"]).fails(1, &[path.to_str().unwrap(), "mend it"]);
        assert_eq!(read(&sandbox, ".claude/settings.json"), broken);
        assert!(read(&sandbox, ".gemini/settings.json").contains("end-of-turn"));
    }
    let sandbox = Sandbox::new();
    sandbox.write(".pi/agent/extensions/raw.js", "// mine\n");
    sandbox.raw(&["setup"]).fails(1, &["another plugin"]);
    sandbox.raw(&["setup", "--undo"]);
    assert_eq!(read(&sandbox, ".pi/agent/extensions/raw.js"), "// mine\n");
}

#[test]
fn codex_keeps_its_own_notify_program_and_gets_a_hook_to_approve() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "notify = ['say']\n");
    assert!(sandbox.raw(&["setup"]).ok().err.contains("/hooks"));
    assert!(read(&sandbox, ".codex/hooks.json").contains("end-of-turn"));
    sandbox.raw(&["setup", "--undo"]).ok();
    assert_eq!(read(&sandbox, ".codex/config.toml"), "notify = ['say']\n");
    assert!(!read(&sandbox, ".codex/hooks.json").contains("end-of-turn"));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_binary_of_another_name_knows_its_own_entries() {
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/settings.json", HOOKS);
    sandbox.script("cp $RAW ~/history && ~/history setup && ~/history setup && ~/history setup --undo").ok();
    assert_eq!(read(&sandbox, ".gemini/settings.json"), HOOKS);
}

#[test]
fn a_comment_above_what_is_taken_out_stays() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "");
    sandbox.raw(&["setup"]).ok();
    sandbox.write(".codex/config.toml", format!("# mine\n{}", read(&sandbox, ".codex/config.toml")));
    sandbox.raw(&["setup", "--undo"]).ok();
    assert_eq!(read(&sandbox, ".codex/config.toml"), "# mine\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn the_hook_stores_a_transcript_in_the_store_that_was_set_up() {
    let sandbox = Sandbox::new();
    let hook = hook_of_claude(&sandbox, r#"XDG_STATE_HOME="$HOME/it's \$a 二" $RAW setup"#);
    let text = lines(&[sandbox.claude(1, "user", "hello")]);
    sandbox.write_claude(&text);
    let ran = sandbox.script(&format!("set -o pipefail; echo '{{}}' | ({hook})")).ok();
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("", ""));
    let store = raw_sessions::Store::open(sandbox.home.join("it's $a 二/raw")).unwrap();
    eventually(|| store.originals(ID.parse().unwrap()).ok().filter(|kept| !kept.is_empty()));
    assert_eq!(kept_in(&store, ID)[0].1, text.as_bytes());
    assert!(!sandbox.state().exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn the_hook_is_silent_and_succeeds_whatever_is_wrong() {
    let sandbox = Sandbox::new();
    sandbox.script("cp $RAW ~/raw").ok();
    let hook = hook_of_claude(&sandbox, "~/raw setup");
    for fault in [
        "echo '{' > ~/.config/raw/config.json",
        "rm ~/.config/raw/*; echo x > ~/.local/state/raw/sessions.sqlite",
        "rm ~/raw",
    ] {
        let ran = sandbox.script(&format!("mkdir -p ~/.config/raw; {fault}; {hook}")).ok();
        assert_eq!(ran.out + &ran.err, "");
        let direct = sandbox.raw(&["end-of-turn", r#"{"type": "agent-turn-complete"}"#]).ok();
        assert_eq!(direct.out + &direct.err, "");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn doctor_notes_an_agent_that_deletes_its_history_and_has_no_hook() {
    let sandbox = Sandbox::new();
    let notes = || {
        let findings = sandbox.raw(&["doctor", "--offline", "--json"]).ok().json()["findings"].take();
        findings.as_array().unwrap().iter().filter(|finding| finding["subject"] == "hooks").count()
    };
    assert_eq!(notes(), 0);
    for folder in [".claude", ".gemini", ".codex"] {
        sandbox.folder(folder);
    }
    assert_eq!(notes(), 2);
    sandbox.script("cp $RAW ~/raw && ~/raw setup").ok();
    assert_eq!(notes(), 0);
    fs::remove_file(sandbox.home.join("raw")).unwrap();
    assert_eq!(notes(), 2);
    sandbox.write(".claude/settings.json", r#"{"cleanupPeriodDays": 99999}"#);
    assert_eq!(notes(), 1);
}
