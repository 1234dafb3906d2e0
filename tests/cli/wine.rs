//! One history between this system and Windows, whose binary `RAW_WINDOWS` names and Wine runs.

use std::path::Path;
use std::process::Command;

use raw_sessions::Message;

use crate::support::*;

/// The path by which a program under Wine knows a file.
fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', r"\")
}

/// A sandbox whose store is where Windows has it.
fn of_windows() -> (tempfile::TempDir, Sandbox) {
    let local_app_data = tempfile::tempdir().unwrap();
    let sandbox = Sandbox::on_store_in(local_app_data.path().to_owned());
    (local_app_data, sandbox)
}

/// Runs the Windows binary on the home and the store of `sandbox`. An argument may have no `"` or `%`.
#[track_caller]
fn run_on_windows(sandbox: &Sandbox, args: &[&str]) -> Ran {
    run_on_windows_in(&sandbox.work, sandbox, args)
}

#[track_caller]
fn run_on_windows_in(folder: &Path, sandbox: &Sandbox, args: &[&str]) -> Ran {
    let binary = std::env::var_os("RAW_WINDOWS").expect("RAW_WINDOWS must name raw.exe");
    let (home, local) = (on_drive(&sandbox.home), on_drive(sandbox.state().parent().unwrap()));
    let git = std::env::var_os("RAW_WINDOWS_GIT").expect("RAW_WINDOWS_GIT must name a folder");
    // Wine sets these variables itself, so they are changed from within.
    let script = [
        format!("@set USERPROFILE={home}"),
        format!("@set APPDATA={home}"),
        format!("@set LOCALAPPDATA={local}"),
        format!("@set PATH={};%PATH%", on_drive(git.as_ref())),
        format!("@\"{}\" \"{}\"", on_drive(binary.as_ref()), args.join("\" \"")),
        "@exit %ERRORLEVEL%\r\n".into(),
    ];
    let script = sandbox.write("run.cmd", script.join("\r\n"));
    let mut wine = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/wine"));
    let kept = ["HOME", "PATH", "XDG_CACHE_HOME", "RAW_WINE_PREFIX"];
    wine.env_clear().envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())));
    let output = wine.args(["cmd", "/c", &on_drive(&script)]).current_dir(folder).output().unwrap();
    Ran::from(output).ok()
}

/// Gives `sandbox` a transcript, and a session with a payload, and returns that session's id.
fn fill(sandbox: &Sandbox) -> String {
    sandbox.write_claude(lines(&[sandbox.claude(1, "user", "heron"), sandbox.claude(2, "assistant", "né")]));
    sandbox.save([Message::user("otter"), Message::assistant("stork ".repeat(50_000))]).to_string()
}

#[test]
#[ignore = "needs Wine"]
fn each_system_opens_the_store_of_the_other() {
    let (_folder, sandbox) = of_windows();
    let id = fill(&sandbox);
    sandbox.import(&[]);
    let export = ["sessions", "export", &id, "--tree", "-o", "-"];
    run_on_windows(&sandbox, &["sessions", "verify"]);
    assert!(run_on_windows(&sandbox, &export).bytes == sandbox.raw(&export).ok().bytes);
    assert_eq!(
        run_on_windows(&sandbox, &["search", "--all", "--json", "herons"]).json()["total_sessions"],
        1
    );
    // The same transcript has another path there.
    run_on_windows(&sandbox, &["sessions", "import"]);
    assert_eq!((sandbox.ids().len(), sandbox.items(ID).len()), (2, 2));

    let (_folder, sandbox) = of_windows();
    let transcript = sandbox.write_claude(lines(&[sandbox.claude(1, "user", "heron")]));
    sandbox.write("work/long", "stork ".repeat(50_000));
    run_on_windows(&sandbox, &["sessions", "import"]);
    let made = run_on_windows(&sandbox, &["--json", "--shell", "type long"]).json();
    let bytes = std::fs::read(&transcript).unwrap();
    std::fs::remove_file(&transcript).unwrap();
    sandbox.raw(&["sessions", "verify"]).ok();
    assert_eq!([sandbox.hits("heron"), sandbox.hits("stork")], [1, 1]);
    assert_eq!(std::fs::read(sandbox.restore(ID).remove(0)).unwrap(), bytes);
    let id = made["session"].as_str().unwrap();
    sandbox.json(&["move", &on_drive(&sandbox.work), "."]);
    assert_eq!(sandbox.echo(&["-R", id], "badger"), id);
}

#[test]
#[ignore = "needs Wine"]
fn a_backup_goes_there_and_back_whole() {
    let (here, (_folder, there), back) = (Sandbox::new(), of_windows(), Sandbox::new());
    fill(&here);
    here.import(&[]);
    run_on_windows(&there, &["sessions", "import", &on_drive(here.backup().as_ref())]);
    run_on_windows(&there, &["sessions", "backup", "copy"]);
    back.import(&[there.work.join("copy").to_str().unwrap()]);
    assert!((back.everything(), back.tokens()) == (here.everything(), here.tokens()));
    assert_eq!(back.original(ID), here.original(ID));

    let restored = run_on_windows(&there, &["sessions", "restore", ID, "--json"]).json();
    let written = restored["restored"][0]["written"][0].as_str().unwrap();
    assert!(written.starts_with(&on_drive(&there.home.join(".claude/projects"))), "{written}");
    let path = written.trim_start_matches("Z:").replace('\\', "/");
    assert_eq!(std::fs::read(path).unwrap(), here.original(ID));
}

#[test]
#[ignore = "needs Wine, Git and PostgreSQL"]
fn both_systems_sync_through_one_remote() {
    let (postgres, here, (_folder, there)) = (Postgres::start(), Sandbox::new(), of_windows());
    let url = postgres.url("ann");
    let sync = ["sessions", "sync", &url, "--all", "--yes", "--originals"];
    here.git(&["init", "-q"]);
    here.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
    let id = fill(&here);
    here.import(&[]);
    here.raw(&sync).ok();
    there.git(&["clone", "-q", here.work.to_str().unwrap(), "."]);
    let made =
        run_on_windows_in(&there.folder("work/src/tax"), &there, &["--json", "--shell", "echo badger"])
            .json();
    run_on_windows(&there, &sync);
    here.raw(&sync).ok();
    assert_eq!(here.everything().len(), 3);
    assert!((there.everything(), there.tokens()) == (here.everything(), here.tokens()));
    assert_eq!(there.original(ID), here.original(ID));

    // Each session is in the same folder of the other system's clone.
    let workspace = |sandbox: &Sandbox, id: &str| sandbox.json(&["show", id])["session"]["workspace"].take();
    assert_eq!(
        workspace(&here, made["session"].as_str().unwrap()),
        here.work.join("src/tax").to_str().unwrap()
    );
    assert_eq!(workspace(&there, &id), on_drive(&there.work));
}
