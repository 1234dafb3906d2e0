//! `raw mcp install`, which changes one entry of another program's config.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

const JSON: &str = "{\n  // mine\n  \"theme\": \"cut \\ud83d C:\\\\udir\",\n  \"big\": 12345678901234567890123,\n  \"SERVERS\": {\n    \"other\": { \"key\": \"secret\" }\n  }\n}\n";
const TOML: &str = "# mine\nmodel = 'm'\n\n[mcp_servers.other]\nkey = \"secret\" # why\n\n[tui]\nx = 1\n";

fn configs() -> [(&'static str, &'static str, String); 4] {
    [
        ("claude-code", ".claude.json", JSON.replace("SERVERS", "mcpServers")),
        ("codex", ".codex/config.toml", TOML.to_owned()),
        ("opencode", ".config/opencode/opencode.jsonc", JSON.replace("SERVERS", "mcp")),
        ("gemini", ".gemini/settings.json", JSON.replace("SERVERS", "mcpServers")),
    ]
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn it_shows_its_change_keeps_the_rest_and_is_undone_to_the_byte() {
    for (agent, name, config) in configs() {
        let without_servers =
            if agent == "codex" { "model = 'm'\n" } else { "{\n  \"theme\": \"dark\"\n}\n" };
        for before in
            [config.clone(), format!("\u{feff}{}", config.replace('\n', "\r\n")), without_servers.to_owned()]
        {
            let sandbox = Sandbox::new();
            let (real, link) = (sandbox.write("dotfiles/config", &before), sandbox.write(name, ""));
            fs::remove_file(&link).and_then(|()| std::os::unix::fs::symlink(&real, &link)).unwrap();
            fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
            let now = || fs::read_to_string(&real).unwrap();

            let shown = sandbox.raw(&["mcp", "install", agent, "--dry-run"]).ok().out;
            assert!(
                shown.contains(sandbox.binary().to_str().unwrap())
                    && !shown.contains("secret")
                    && now() == before
            );
            assert_eq!(sandbox.raw(&["mcp", "install", agent]).ok().out, shown);
            assert!(now().contains(sandbox.state().parent().unwrap().to_str().unwrap()), "{}", now());
            assert_eq!(sandbox.raw(&["mcp", "install", agent, "--json"]).ok().json()["changed"], false);
            assert_eq!(now().replace("\r\n", "").contains('\n'), !before.contains('\r'));

            sandbox.raw(&["mcp", "uninstall", agent]).ok();
            assert_eq!((now(), real.metadata().unwrap().permissions().mode() & 0o777), (before, 0o640));
            assert!(link.is_symlink());
        }
    }
}

#[test]
fn a_missing_config_is_made_and_one_that_is_broken_or_has_another_raw_is_left() {
    for (agent, name, _) in configs() {
        let sandbox = Sandbox::new();
        assert!(sandbox.raw(&["mcp", "uninstall", agent]).ok().err.contains("It is not in"));
        let report = sandbox.raw(&["mcp", "install", agent, "--json"]).ok().json();
        assert!(fs::read_to_string(report["path"].as_str().unwrap()).unwrap().contains("XDG_STATE_HOME"));

        let sandbox = Sandbox::new();
        let server = json!({ "raw": { "command": "other" } });
        let taken = match agent {
            "codex" => "[mcp_servers.raw]\ncommand = 'other'".to_owned(),
            _ => json!({ "mcp": server, "mcpServers": server }).to_string(),
        };
        for (config, cause) in [("[ {", "cannot use"), (&taken, "another server")] {
            let file = sandbox.write(name, config);
            for command in ["install", "uninstall"] {
                sandbox.raw(&["mcp", command, agent]).fails(1, &[cause, "nothing was changed"]);
            }
            assert_eq!(fs::read_to_string(file).unwrap(), config);
        }
    }
}

#[test]
fn claude_code_is_told_in_its_older_file_if_it_still_has_that() {
    let sandbox = Sandbox::new();
    let older = sandbox.write(".claude/.config.json", "{}");
    sandbox.raw(&["mcp", "install", "claude-code"]).ok();
    assert!(std::fs::read_to_string(older).unwrap().contains("mcpServers"));
    assert!(!sandbox.home.join(".claude.json").exists());
}
