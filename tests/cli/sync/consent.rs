//! Nothing of a repository or folder leaves before the user has agreed to that.

use serde_json::json;

use super::text_of;
use crate::support::*;

fn git(sandbox: &Sandbox, script: &str) {
    sandbox
        .script(&format!(
            "set -e; git() {{ command git -c user.name=a -c user.email=a@example.com \"$@\"; }}; {script}"
        ))
        .ok();
}

fn session_in(sandbox: &Sandbox, folder: &str) -> LiveTranscript {
    let transcript = LiveTranscript::new(sandbox, folder);
    transcript.turn(sandbox, "hello", "ok");
    sandbox.import(&[]);
    transcript
}

fn sessions_in(sandbox: &Sandbox, folders: &[&str]) {
    for folder in folders {
        session_in(sandbox, folder);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_repository_or_folder_is_asked_about_once_and_a_no_is_remembered() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let url = postgres.url("ann");
    git(&sandbox, "git init");
    sessions_in(&sandbox, &["work", "work/docs", "diary", "notes"]);
    sandbox.raw(&["sessions", "sync", "--yes", &url]).ok();

    let all = ["sessions", "sync", "--all", &url];
    let unattended = sandbox.raw(&all);
    assert!(!text_of(&postgres).contains("/diary") && !text_of(&postgres).contains("/notes"));
    unattended.fails(1, &["/diary", "/notes", "--yes"]);

    let mut terminal = Terminal::start(&sandbox.command(&all));
    terminal.sees("/diary, now and in later syncs?").press("n\r");
    assert_eq!(
        terminal.sees("/notes, now and in later syncs?").press("y\r").sees("Pushed 1 session").ends(),
        0
    );
    sessions_in(&sandbox, &["work/src", "diary", "notes"]);
    assert_eq!(sandbox.json(&all[1..])["pushed"], 2);
    assert_eq!(sandbox.sync(&url, &[])["not_agreed"], json!([sandbox.home.join("diary")]));
    assert!(!text_of(&postgres).contains("/diary"));

    assert_eq!(
        sandbox.raw_in("diary", &["sessions", "sync", "--yes", "--json", &url]).ok().json()["pushed"],
        2
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn dotfiles_in_the_home_folder_do_not_make_it_one_repository() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    git(&sandbox, "cd ~; git init; git commit --allow-empty -m dotfiles");
    sessions_in(&sandbox, &["work", "letters"]);
    assert_eq!(sandbox.json(&["sync", "--yes", &postgres.url("ann")])["pushed"], 1);
    assert!(!text_of(&postgres).contains("/letters"));
    assert_eq!(sandbox.json(&["search", "hello"])["total_sessions"], 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_folder_of_usage_alone_is_asked_about_and_a_redaction_reaches_a_folders_name() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let [deleted, _] = ["job-hunt", "project-bluefalcon"].map(|folder| session_in(&sandbox, folder));
    sandbox.raw(&["sessions", "delete", "--yes", &deleted.id]).ok();
    let all = ["sessions", "sync", "--all", &postgres.url("ann"), "--yes"];
    let asked = sandbox.raw(&all).ok().err;

    sandbox.piped(&["sessions", "redact"], "bluefalcon").ok();
    sandbox.raw(&all[..4]).ok();
    assert!(!text_of(&postgres).contains("bluefalcon"));
    assert!(asked.contains("/job-hunt, with 0 sessions (0 B) and the usage of 1 request"), "{asked}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_excluded_folder_is_synced_neither_way_and_a_purge_takes_back_what_this_store_sent() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let url = postgres.url("ann");
    let (sent, theirs) = (session_in(&laptop, "client"), session_in(&desktop, "employer"));
    super::sync_in_turn(&url, [&laptop, &desktop, &laptop]);
    let employer = desktop.home.join("employer").display().to_string();
    for folder in ["../client", &employer] {
        laptop.raw(&["sessions", "exclude", folder]).ok();
    }
    laptop.raw_in("client", &["--shell", "echo confidential"]).ok();
    laptop.echo(&["-R", &sent.id], "confidential");
    theirs.turn(&desktop, "later", "ok");
    assert_eq!((desktop.synced(&url), laptop.synced(&url)), ([1, 0], [0, 0]));
    assert_eq!(laptop.column("SELECT count(*) FROM usage"), [2]);

    for folder in ["../client", &employer] {
        laptop.raw(&["sessions", "exclude", folder, "--purge", "--yes"]).ok();
    }
    super::sync_in_turn(&url, [&laptop, &desktop, &laptop]);
    assert_eq!((laptop.ids(), desktop.ids()), (vec![], vec![theirs.id]));
    assert!(!text_of(&postgres).contains("/client") && !text_of(&postgres).contains("confidential"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn usage_travels_with_sessions_whose_worktree_is_gone_and_whose_folder_has_moved() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    git(&laptop, "git init ~/old; cd ~/old; git commit --allow-empty -m first; git worktree add ~/fix");
    sessions_in(&laptop, &["old", "fix"]);
    git(&laptop, "cd ~/old; git worktree remove ~/fix; mv ~/old ~/new; $RAW sessions move ~/old ~/new");
    laptop.raw_in("new", &["sessions", "sync", "--yes", &postgres.url("ann")]).ok();
    git(&desktop, &format!("git clone {}/new .", laptop.home.display()));
    assert_eq!(desktop.json(&["sync", "--yes", &postgres.url("ann")])["pulled"], 2);
    assert_eq!(desktop.column("SELECT count(*) FROM usage"), [2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_that_repeats_a_secret_from_another_is_held_back_too() {
    let (postgres, sandbox, password) = (Postgres::start(), Sandbox::new(), "Zq7vK2mXw9Lp4Rt8");
    sandbox.raw_in("other", &["--shell", &format!("echo postgres://app:{password}@db/x")]).ok();
    let [repeats, _] = [password, "plain"].map(|word| sandbox.echo(&[], word));
    let report = sandbox.json(&["sync", "--yes", &postgres.url("ann")]);
    assert_eq!((&report["pushed"], &report["held_sessions"]), (&json!(1), &json!([repeats])));
    assert!(!text_of(&postgres).contains(password));
}
