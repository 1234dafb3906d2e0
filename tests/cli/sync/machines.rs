//! One person's machines.

use raw_sessions::{Call, Message, Outcome};
use serde_json::json;

use super::{bulky, counts, sync_in_turn, text_of};
use crate::support::*;

const GIT: &str = "git -c user.name=n -c user.email=n@example.com";

#[test]
#[ignore = "needs PostgreSQL"]
fn the_first_sync_asks_and_then_turns_titles_pins_and_usage_converge() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, id) = (&postgres.url("ann"), laptop.start("one"));
    let asked = laptop.raw(&["sessions", "sync", url]).fails(1, &["New there", "1 session", "--yes"]);
    assert!(asked.err.contains(laptop.work.to_str().unwrap()));
    assert_eq!(counts(&laptop.json(&["sync", url, "--dry-run"]), ["pushed", "pulled"]), [1, 0]);
    assert_eq!(postgres.sql("SELECT to_regnamespace('raw_sessions')"), "");
    Terminal::start(&laptop.command(&["sessions", "sync", url]))
        .sees("now and in later syncs?")
        .press("y\r")
        .sees("Pushed 1 session");

    assert_eq!(counts(&desktop.sync(url, &["--dry-run"]), ["pushed", "pulled"]), [0, 1]);
    assert_eq!(counts(&desktop.sync(url, &["--push"]), ["pushed", "pulled"]), [0, 0]);
    assert_eq!((desktop.listed().len(), desktop.synced(url)), (0, [0, 1]));
    assert_eq!(desktop.items(&id.to_string()), laptop.items(&id.to_string()));

    laptop.say(id, "on the laptop", "yes");
    laptop.store().set_pinned(id, true).unwrap();
    desktop.say(id, "on the desktop", "no");
    desktop.store().rename(id, "Named").unwrap();
    assert_eq!(counts(&laptop.json(&["sync", url, "--pull"]), ["pushed", "pulled"]), [0, 0]);
    assert_eq!([&laptop, &desktop, &laptop].map(|machine| machine.synced(url)), [[1, 0], [1, 1], [0, 1]]);
    assert_eq!([&desktop, &laptop].map(|machine| machine.synced(url)), [[0, 0]; 2]);
    assert_eq!(laptop.shared_state(), desktop.shared_state());
    assert_eq!(laptop.branches(&id.to_string()), ["one on the desktop no", "one on the laptop yes"]);
    assert_eq!(
        (&desktop.listed()[0]["pinned"], &laptop.listed()[0]["title"]),
        (&json!(true), &json!("Named"))
    );
    assert_eq!((laptop.tokens(), laptop.hits("desktop")), ((20, 2), 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_what_is_new_travels_and_a_payload_travels_once() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (link, id) = (Link::to(&postgres), laptop.save([Message::user("one"), Message::assistant(bulky(1))]));
    (0..8).for_each(|n| laptop.say(id, "more", &bulky(n)[..20_000]));
    let url = &link.url("ann");
    assert_eq!([laptop.synced(url), desktop.synced(url)], [[1, 0], [0, 1]]);
    assert!(link.traffic()[..2].iter().all(|&bytes| bytes > 120_000));

    laptop.say(id, "again", &bulky(1));
    laptop.save([Message::user("two"), Message::assistant(bulky(1))]);
    assert_eq!([laptop.synced(url), desktop.synced(url)], [[2, 0], [0, 2]]);
    assert!(link.traffic()[..2].iter().all(|&bytes| bytes < 30_000));
    assert_eq!(laptop.shared_state(), desktop.shared_state());

    // TLS is offered, the session is opened with two steps for the password, and one question is asked.
    assert_eq!((desktop.synced(url), link.traffic()[2]), ([0, 0], 5));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_payload_that_was_spoilt_on_the_way_is_refused_and_the_rest_arrives() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, id) = (&postgres.url("ann"), laptop.save([Message::user("one"), Message::assistant(bulky(1))]));
    let (garbled, _) = (laptop.start("two"), laptop.start("three"));
    laptop.synced(url);
    postgres.sql("UPDATE raw_sessions.payloads SET body = set_byte(body, 5000, get_byte(body, 5000) # 1)");
    postgres.sql(&format!(
        "UPDATE raw_sessions.packets SET body = substr(body, 1, 40) WHERE stream = '{garbled}'"
    ));
    let refused = desktop.raw(&["sessions", "sync", url, "--all", "--yes"]);
    assert!(
        refused.status == 1
            && [id, garbled].iter().all(|id| refused.err.contains(&format!("{id} was left out"))),
        "{}",
        refused.err
    );
    assert_eq!(Vec::from_iter(desktop.everything().into_values()), [("three".into(), vec!["three".into()])]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_turn_that_is_synced_as_it_runs_arrives_whole_with_its_runs_compaction_and_attachments() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, id, call) = (&postgres.url("ann"), laptop.start("one"), Call::new("c1", "bash"));
    let both = || [&laptop, &desktop].map(|machine| machine.synced(url));
    both();
    desktop.say(id, "takes the next numbers", "here");
    let mut session = laptop.store().resume(id).unwrap();
    let mut turn = session.begin_turn(Message::user("two")).unwrap();
    turn.push(Message::tool_call(call.clone(), "{}")).unwrap();
    both();
    turn.push(Message::tool_error(call, "it failed")).unwrap();
    assert_eq!(laptop.sync(url, &[])["busy"], json!([id]));
    desktop.synced(url);
    turn.finish(Outcome::Cancelled).unwrap();
    session.attach("page", bulky(2)).unwrap();
    let mut run = session.delegate().unwrap();
    run.begin_turn(Message::user("delegated")).unwrap().finish(Outcome::Completed).unwrap();
    session.compact("summary", session.context().unwrap().split_off(3)).unwrap();
    drop((session, run));
    both();
    both();

    let (store, shown) = (desktop.store(), desktop.json(&["show", &id.to_string()]));
    assert_eq!((laptop.shared_state(), laptop.shared_state().len()), (desktop.shared_state(), 3));
    assert_eq!(
        store.text(store.attachments(id).unwrap()[0].content.as_ref().unwrap()).unwrap(),
        bulky(2),
        "{shown}"
    );
    let original = store.recall(id, store.context(id, None).unwrap()[0].recall_id.unwrap()).unwrap();
    assert_eq!(store.text(&original.message.content).unwrap(), "it failed");
    assert_eq!(
        desktop.raw(&["sessions", "sql", "--csv", "SELECT failed FROM tool_calls"]).ok().out,
        "failed\n1\n"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_import_that_moves_an_item_moves_it_everywhere_and_a_shared_history_is_sent_once() {
    let (postgres, laptop, desktop, server) =
        (Postgres::start(), Sandbox::new(), Sandbox::new(), Sandbox::new());
    let mut records = Vec::from_iter(
        (1..=4).map(|n| laptop.claude(n, ["assistant", "user"][n as usize % 2], format!("said{n}"))),
    );
    let (url, missed) = (&postgres.url("ann"), records.remove(1));
    records[1]["parentUuid"] = "u1".into();
    laptop.import_claude(&records);
    laptop.merge_into(&desktop);
    sync_in_turn(url, [&laptop, &desktop, &server]);
    assert_eq!(text_of(&postgres).matches("said3").count(), 1);

    records[1]["parentUuid"] = "u2".into();
    records.insert(1, missed);
    laptop.import_claude(&records);
    assert_eq!([&laptop, &desktop, &server].map(|machine| machine.synced(url)[1]), [0, 1, 1]);
    assert_eq!(server.branches(ID), ["said1 said2 said3 said4"]);
    assert!(
        laptop.shared_state() == server.shared_state() && desktop.shared_state() == server.shared_state()
    );
    assert_eq!(server.json(&["sources"])["followed"], json!([]));
}

#[test]
#[ignore = "needs PostgreSQL and git"]
fn a_repository_is_known_at_another_path_and_no_setting_comes_with_a_session() {
    let (postgres, (laptop, model)) = (Postgres::start(), Sandbox::with_model(OPENAI));
    let (url, desktop, server) = (&postgres.url("ann"), Sandbox::new(), Sandbox::new());
    laptop
        .script(&format!("git init -q && mkdir src && touch src/a && git add . && {GIT} commit -qm one"))
        .ok();
    laptop.script("git remote add origin gcrypt::https://me:t0ken@git.example.com/acme/app.git").ok();
    laptop
        .script(&format!("cd src && $RAW --config ~/.config/raw/config.json --base-url {} first", model.url))
        .ok();
    laptop.save_at(&laptop.home, 0, [Message::user("elsewhere")]);
    assert_eq!(laptop.json(&["sync", url, "--yes"])["pushed"], 1);
    let sent = text_of(&postgres);
    assert!(
        ["t0ken", "config.json", &model.url, "elsewhere"].iter().all(|private| !sent.contains(private)),
        "{sent}"
    );
    assert_eq!(laptop.synced(url), [1, 0]);

    // This clone shares the first commit.
    desktop.script(&format!("git clone -q {} .", laptop.work.display())).ok();
    assert_eq!(desktop.json(&["sync", url, "--yes"])["pulled"], 1);
    assert_eq!(desktop.json(&["--repo"])["sessions"][0]["workspace"], json!(desktop.work.join("src")));
    desktop.script("cd src && $RAW -c next").fails(2, &["no model"]);
    assert_eq!(
        desktop.script("cd src && $RAW -c --shell pwd").ok().out.trim(),
        desktop.work.join("src").to_str().unwrap()
    );

    let moved = laptop.save_at(&laptop.home, 0, [Message::user("moved")]).to_string();
    laptop.synced(url);
    laptop.raw(&["sessions", "move", &moved, "."]).ok();
    laptop.synced(url);
    assert_eq!(desktop.json(&["sync", url, "--pull"])["pulled"], 1);
    laptop.raw(&["sessions", "delete", &moved]).ok();
    laptop.synced(url);

    // This one shares the origin, and is made after its sessions have come.
    assert_eq!(server.synced(url), [0, 2]);
    server.script("git init -q && git remote add origin git@git.example.com:Acme/app").ok();
    assert_eq!(counts(&server.json(&["sync", url]), ["pushed", "pulled"]), [0, 0]);
    assert_eq!(server.json(&["--repo"])["sessions"][0]["workspace"], json!(server.work.join("src")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_edit_by_absolute_path_is_blamed_in_a_clone_elsewhere() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, call) = (&postgres.url("ann"), Call::new("1", "Write"));
    for machine in [&laptop, &desktop] {
        machine
            .script("git init -q && git remote add origin git@git.example.com:acme/app && echo new > a.rs")
            .ok();
    }
    let arguments = json!({ "file_path": laptop.work.join("a.rs"), "content": "new\n" }).to_string();
    laptop.save([
        Message::user("write it"),
        Message::tool_call(call.clone(), arguments),
        Message::tool_result(call, ""),
    ]);
    laptop.synced(url);
    desktop.synced(url);
    std::fs::remove_dir_all(&laptop.work).unwrap();
    assert_eq!(desktop.json(&["blame", "a.rs:1"])["changes"][0]["prompt"], "write it");
    assert_eq!(desktop.json(&["files", "last"])["files"][0]["path"], "a.rs");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_remote_that_was_restored_or_wiped_is_noticed_and_filled_again() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let (url, kept, deleted) = (&postgres.url("ann"), laptop.start("kept"), laptop.start("deleted"));
    sync_in_turn(url, [&laptop, &desktop]);
    postgres.run("pg_dump", &["--clean", "-f", "dump.sql", "history"]);
    laptop.say(kept, "after the dump", "yes");
    laptop.raw(&["sessions", "delete", &deleted.to_string()]).ok();
    desktop.start("new");
    sync_in_turn(url, [&laptop, &desktop, &laptop]);

    for damage in [["-f", "dump.sql"], ["-c", "DROP SCHEMA raw_sessions CASCADE"]] {
        postgres.run("psql", &[&damage[..], &["history"]].concat());
        assert_eq!(
            [&laptop, &desktop, &laptop].map(|machine| machine.sync(url, &[])["refilled"].take()),
            [true, true, false]
        );
        let fresh = Sandbox::new();
        assert_eq!((fresh.synced(url), fresh.shared_state()), ([0, 2], laptop.shared_state()));
        assert_eq!(desktop.shared_state(), laptop.shared_state());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sixteen_stores_set_a_remote_up_and_sync_at_once() {
    let (postgres, machines) = (Postgres::start(), [(); 16].map(|()| Sandbox::new()));
    for machine in &machines {
        machine.say(machine.start("own"), "the same payload", &bulky(1));
    }
    for _ in 0..2 {
        let running = machines
            .each_ref()
            .map(|machine| machine.spawn(&["sessions", "sync", &postgres.url("ann"), "--all", "--yes"]));
        running.into_iter().for_each(|child| drop(Ran::from(child).ok()));
    }
    let first = machines[0].shared_state();
    assert!(first.len() == 17 && machines.iter().all(|machine| machine.shared_state() == first));
    assert_eq!(postgres.sql("SELECT count(*) FROM raw_sessions.payloads"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_handed_transcript_that_two_machines_share_goes_on_feeding_its_original() {
    let (postgres, laptop, desktop) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let url = postgres.url("ann");
    let original = laptop.start("otter").to_string();
    laptop.synced(&url);
    let copy = LiveTranscript::handed(&laptop, &original);
    copy.turn(&laptop, "heron", "one");
    let shared =
        desktop.write(&format!(".claude/projects/p/{}.jsonl", copy.id), std::fs::read(&copy.path).unwrap());
    desktop.import(&[shared.to_str().unwrap()]);
    sync_in_turn(&url, [&desktop, &laptop]);

    copy.turn(&laptop, "newt", "two");
    assert_eq!(laptop.ids(), [original.as_str()]);
    assert!(laptop.history(&original).contains(&"user: newt".to_owned()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_remote_in_a_short_form_that_git_expands_names_the_same_repository() {
    let (postgres, laptop, server) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    laptop.script("git init -q && git remote add origin https://example.com/acme/app").ok();
    server.script("git init -q && git remote add origin ex:app && git config --global url.https://example.com/acme/.insteadOf ex:").ok();
    laptop.start("otter");
    laptop.synced(&postgres.url("ann"));
    assert_eq!(server.json(&["sync", &postgres.url("ann"), "--yes"])["pulled"], 1);
}
