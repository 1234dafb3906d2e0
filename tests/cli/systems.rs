//! What differs between Linux, macOS and Windows: places, paths, open files, shells and kills. These run on all three.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use raw_sessions::Message;
use serde_json::json;

use crate::support::*;

/// Opens a file as a virus scanner might, which on Windows keeps it from being replaced or removed.
fn held_open(path: &Path) -> File {
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 3);
    options.read(true).open(path).unwrap()
}

fn payloads(sandbox: &Sandbox) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(sandbox.state()).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.extension().is_some_and(|ending| ending == "zst")).collect()
}

/// A transcript of Claude Code's, in which it writes the file `path` from the folder `cwd`.
fn wrote(sandbox: &Sandbox, cwd: &str, path: &str) -> PathBuf {
    let call = json!([{ "type": "tool_use", "id": "a", "name": "Write", "input": { "file_path": path, "content": "otter\n" } }]);
    let result = json!([{ "type": "tool_result", "tool_use_id": "a", "content": "ok" }]);
    let said = [("user", json!("Round the prices")), ("assistant", call), ("user", result)];
    let mut records =
        Vec::from_iter((1..).zip(said).map(|(n, (role, content))| sandbox.claude(n, role, content)));
    records.iter_mut().for_each(|record| record["cwd"] = json!(cwd));
    sandbox.write_claude(lines(&records))
}

#[test]
fn a_command_is_run_as_typed_and_saved_in_the_usual_place() {
    let sandbox = Sandbox::new();
    let ran = sandbox.raw(&["--shell", shell_line(r#"echo '"a & b"'; exit 7"#, r#"echo "a & b"& exit 7"#)]);
    assert_eq!((ran.status, ran.out.trim_end()), (7, r#""a & b""#));
    sandbox.raw(&["-c", "--shell", "echo otter"]).ok();
    assert_eq!(sandbox.items("last").len(), 4);
    assert_eq!(sandbox.json(&["stats"])["path"], json!(sandbox.state().join("sessions.sqlite")));
    assert_eq!(sandbox.json(&["search", "otters"])["total_sessions"], 1);
}

#[test]
fn a_tool_that_times_out_ends_with_all_that_it_started() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    // The inner raw keeps its session open for as long as it lives.
    let inner = shell_line(r#""$RAW" --shell 'sleep 30'; true"#, r#""%RAW%" --shell "ping -n 30 127.0.0.1""#);
    sandbox.raw(&[&format!("CALL bash {}", json!({ "command": inner, "timeout_ms": 3000 }))]).ok();
    assert!(model.last_result().contains("stopped after 3000 ms"), "{}", model.last_result());
    eventually(|| sandbox.listed().iter().all(|session| session["busy"] != true).then_some(()));
}

#[test]
fn a_killed_writer_is_named_while_it_lives_and_its_session_goes_on() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut writer = sandbox.spawn(&["SLOW"]);
    eventually(|| sandbox.listed().first().filter(|session| session["busy"] == true).map(drop));
    sandbox.raw(&["-c", "me too"]).fails(4, &[&format!("process {}", writer.id())]);
    writer.kill().unwrap();
    writer.wait().unwrap();
    sandbox.raw(&["-c", "go on"]).ok();
    assert_eq!(sandbox.history("last")[0], "user: SLOW");
    sandbox.raw(&["sessions", "verify"]).ok();
}

#[test]
fn an_import_that_is_killed_at_any_time_is_finished_by_the_next() {
    let sandbox = Sandbox::new();
    let said = |n: u32| {
        sandbox.claude(n, ["assistant", "user"][n as usize % 2], format!("{n} ").repeat(n as usize * 20))
    };
    let path = sandbox.write_claude(lines(&Vec::from_iter((1..=600).map(said))));
    for millis in [0, 20, 50, 100, 200, 400, 800] {
        let mut import = sandbox.spawn(&["sessions", "import"]);
        std::thread::sleep(std::time::Duration::from_millis(millis));
        import.kill().unwrap();
        import.wait().unwrap();
    }
    sandbox.import(&[]);
    sandbox.raw(&["sessions", "verify"]).ok();
    assert_eq!(sandbox.items(ID).len(), 600);
    let original = sandbox.raw(&["sessions", "export", ID, "--format", "original", "-o", "-"]).ok().bytes;
    assert!(original == fs::read(path).unwrap());
}

#[test]
fn processes_can_open_a_new_store_together() {
    let sandbox = Sandbox::new();
    let children = Vec::from_iter((0..8).map(|_| sandbox.spawn(&["--shell", "echo x"])));
    children.into_iter().for_each(|child| drop(Ran::from(child).ok()));
    assert_eq!(sandbox.listed().len(), 8);
}

#[test]
fn any_spelling_of_a_long_path_names_the_same_workspace_and_file() {
    let sandbox = Sandbox::new();
    sandbox.write("work/.git/HEAD", "ref: refs/heads/main\n");
    let name = format!("{}Price.rs", "a-long-name-for-a-folder/".repeat(12));
    let file = sandbox.write(&format!("work/{name}"), "otter\n");
    let respelt = |path: &Path| match path.to_str().unwrap() {
        path if cfg!(target_os = "linux") => path.replace("/work", "//work/."),
        path => path.to_lowercase().replace("\\work", "/work"),
    };
    wrote(&sandbox, &respelt(&sandbox.work), &respelt(&file));
    sandbox.import(&[]);

    assert_eq!(sandbox.json(&["list"])["sessions"][0]["workspace"], json!(sandbox.work));
    for typed in [name.clone(), respelt(&file)] {
        assert_eq!(
            sandbox.json(&["blame", "--", &typed])["changes"][0]["prompt"],
            "Round the prices",
            "{typed}"
        );
    }
    fs::remove_file(&file).unwrap();
    sandbox.json(&["recover", &respelt(&file)]);
    assert_eq!(fs::read_to_string(file).unwrap(), "otter\n");
}

#[test]
#[cfg(not(target_os = "linux"))] // There, letter case matters.
fn a_folder_that_is_gone_is_excluded_in_any_letter_case() {
    let sandbox = Sandbox::new();
    let gone = sandbox.work.join("Client");
    sandbox.json(&["exclude", gone.to_str().unwrap()]);
    wrote(&sandbox, &gone.to_str().unwrap().to_uppercase(), "a.rs");
    sandbox.import(&[]);
    assert_eq!(sandbox.ids(), [""; 0]);
}

#[test]
fn a_session_of_the_other_kind_of_system_has_the_same_files() {
    for (cwd, path) in
        [(r"C:\Projects\Shop", r"c:\projects\shop\src\price.rs"), ("/srv/shop", "/srv/shop/src/price.rs")]
    {
        let sandbox = Sandbox::new();
        wrote(&sandbox, cwd, path);
        sandbox.import(&[]);
        assert_eq!(sandbox.listed()[0]["workspace"], cwd);
        sandbox.json(&["move", cwd, sandbox.work.to_str().unwrap()]);
        assert_eq!(
            sandbox.json(&["blame", "--", "src/price.rs"])["changes"][0]["prompt"],
            "Round the prices",
            "{cwd}"
        );
    }
}

#[test]
fn open_files_fail_no_backup_restore_or_sweep() {
    let sandbox = Sandbox::new();
    let transcript = wrote(&sandbox, sandbox.work.to_str().unwrap(), "a.rs");
    sandbox.import(&[]);
    let large = "otter ".repeat(50_000);
    let id = sandbox.save([Message::user(large.as_str())]).to_string();
    let held = Vec::from_iter(payloads(&sandbox).iter().chain([&transcript]).map(|path| held_open(path)));
    let _open = sandbox.store();

    let backup = sandbox.home.join("copy");
    for _ in 0..2 {
        sandbox.json(&["backup", backup.to_str().unwrap()]);
    }
    sandbox.json(&["restore", ID]);
    sandbox.json(&["delete", "--yes", &id]);
    sandbox.json(&["vacuum"]);
    drop(held);
    sandbox.json(&["vacuum"]);
    assert_eq!(payloads(&sandbox), Vec::<PathBuf>::new());

    let other = Sandbox::new();
    other.import(&[backup.to_str().unwrap()]);
    assert!(other.history(&id) == [format!("user: {large}")]);
    let bytes = fs::read(&transcript).unwrap();
    fs::remove_file(&transcript).unwrap();
    sandbox.json(&["restore", "--missing", "--yes"]);
    assert_eq!(fs::read(&transcript).unwrap(), bytes);
}

#[test]
fn a_hook_runs_in_its_shell_and_is_taken_out_again() {
    let sandbox = Sandbox::new();
    sandbox.folder(".qwen");
    sandbox.raw(&["setup"]).ok();
    let settings = || fs::read_to_string(sandbox.home.join(".qwen/settings.json")).unwrap_or("{}".into());
    let hooks: serde_json::Value = serde_json::from_str(&settings()).unwrap();
    wrote(&sandbox, sandbox.work.to_str().unwrap(), "a.rs");
    let hook = hooks["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    sandbox.set("sessions.catch_up", false);
    sandbox.raw(&["--no-save", "--shell", hook]).ok();
    eventually(|| sandbox.store().session(ID.parse().unwrap()).ok());
    sandbox.raw(&["setup", "--undo"]).ok();
    assert!(!settings().contains("end-of-turn"));
}

#[test]
#[cfg(target_os = "linux")]
fn under_wsl_this_users_editors_are_found_on_the_windows_side() {
    let sandbox = Sandbox::new();
    for fixture in sandbox.furnish() {
        if let Ok(rest) = fixture.path.strip_prefix(sandbox.home.join(".config")) {
            for user in ["me", "other"] {
                Fixture {
                    path: sandbox.home.join("c/Users").join(user).join("AppData/Roaming").join(rest),
                    ..fixture.clone()
                }
                .save();
            }
        }
    }
    fs::remove_dir_all(sandbox.home.join(".config")).unwrap();
    let mut import = sandbox.command(&["sessions", "import"]);
    import
        .env("WSL_DISTRO_NAME", "Debian")
        .env("PATH", sandbox.home.join("c/Users/me/AppData/Local/Microsoft/WindowsApps"));
    Ran::from(import.spawn().unwrap()).ok();
    let followed = sandbox.json(&["sources"]).to_string();
    assert!(
        followed.contains("me/AppData/Roaming/Code/User") && !followed.contains("Users/other"),
        "{followed}"
    );
}

#[test]
#[ignore = "needs Git"]
fn git_leads_from_a_commit_and_a_line_to_their_session_whatever_the_line_ends() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "-q"]);
    sandbox.git(&["config", "core.autocrlf", "true"]);
    sandbox.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
    let content = "def price(total):\n    return round(total, 2)\n";
    let file = sandbox.write("work/né t/Price.py", content.replace('\n', "\r\n") + "import mine\r\n");
    let id = sandbox.save_write("Round the prices", &file, content);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-q", "-m", "Add prices"]);

    let commit = sandbox.json(&["blame", "HEAD"]);
    assert_eq!(
        json!([commit["sessions"][0]["session"], commit["agent_lines"], commit["added_lines"]]),
        json!([id, 2, 3])
    );
    let mut spellings = vec!["né t/Price.py", file.to_str().unwrap()];
    if !cfg!(target_os = "linux") {
        spellings.push(if cfg!(windows) { r"NÉ T\price.py" } else { "NE\u{301} T/price.py" });
    }
    for typed in spellings {
        let [of_agent, of_person] = [2, 3].map(|line| sandbox.json(&["blame", &format!("{typed}:{line}")]));
        assert_eq!(of_agent["changes"][0]["prompt"], "Round the prices", "{typed}");
        assert_eq!(of_person["changes"], json!([]), "{typed}");
    }

    sandbox.git(&["worktree", "add", "-q", "../other"]);
    let found = sandbox.raw_in("other", &["sessions", "--repo", "--json"]).ok().json();
    assert_eq!(found["sessions"][0]["id"], json!(id));
}

#[test]
fn the_end_of_a_hook_does_not_wait_for_its_import() {
    let sandbox = Sandbox::new();
    sandbox.import(&[]);
    wrote(&sandbox, sandbox.work.to_str().unwrap(), "a.rs");
    let store = sandbox.store();
    // The import cannot end until this does, and the hook's output is read to its end before that.
    let writer = sandbox.database();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.raw(&["end-of-turn"]).ok();
    drop(writer);
    eventually(|| store.session(ID.parse().unwrap()).ok());
}

#[test]
fn an_agent_is_started_through_its_launcher() {
    let sandbox = Sandbox::new();
    let id = sandbox.save([Message::user("Round the prices"), Message::assistant("Done.")]).to_string();
    let launcher = if cfg!(windows) {
        sandbox.write("my tools/claude.cmd", "@echo %1 %2\r\n@exit /b 7\r\n")
    } else {
        sandbox.write("my tools/claude", "#!/bin/sh\necho $1 $2\nexit 7\n")
    };
    #[cfg(unix)]
    fs::set_permissions(&launcher, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let mut handoff = sandbox.command(&["sessions", "handoff", &id, "--to", "claude-code", "--run"]);
    let ran = Ran::from(handoff.env("PATH", launcher.parent().unwrap()).spawn().unwrap());
    assert!(ran.status == 7 && ran.out.contains("--resume "), "{ran:?}");
}
