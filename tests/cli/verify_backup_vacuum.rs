//! `verify`, `backup` and `vacuum`, with `cleanup` and `usage` beside them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use raw_sessions::{Message, Store, Timestamp, Usage};
use serde_json::json;

use crate::support::*;

#[test]
fn verify_lists_each_fault_and_repair_mends_the_index_alone() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("otter"), Message::assistant("two"), Message::assistant("x".repeat(40_000))]);
    let sql = |sql| sandbox.database().execute_batch(sql).unwrap();
    let stray = sandbox.write(sandbox.state().join("payloads/stray.zst").to_str().unwrap(), "");
    assert_eq!(sandbox.json(&["verify"])["stray_files"], json!([stray]));

    for damage in [
        "DELETE FROM search_prose_docsize",
        "DELETE FROM search_prose_data WHERE id > 10",
        "UPDATE search_prose_data SET block = zeroblob(length(block)) WHERE id > 10",
    ] {
        sql(damage);
        sandbox.raw(&["sessions", "verify"]).fails(1, &["--repair"]);
        sandbox.raw(&["sessions", "verify", "--repair"]).ok();
        assert!(sandbox.json(&["search", "otter"])["total_sessions"] == 1 && !stray.exists());
    }

    sql("UPDATE items SET created_at = 1 WHERE id & 255 = 2; UPDATE nodes SET parent = 7");
    std::fs::remove_dir_all(sandbox.state().join("payloads")).unwrap();
    let faults = sandbox.raw(&["sessions", "verify", "--repair"]).fails(1, &["3 faults"]).out;
    assert!(["node n1", "item 2", ".zst is missing"].iter().all(|fault| faults.contains(fault)), "{faults}");
}

#[test]
fn a_backup_taken_under_eight_writers_verifies_and_never_expires() {
    let (sandbox, is_done) = (Sandbox::new(), &AtomicBool::new(false));
    let print = |name: &str, lines: std::ops::Range<u32>| {
        sandbox.command_printing(name, &String::from_iter(lines.map(|n| format!("{n}\n"))))
    };
    sandbox.raw(&["--title", "kept", "--shell", &print("kept", 1..20_001)]).ok();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let (sandbox, command) = (&sandbox, print(&writer.to_string(), writer..9001));
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    let id = sandbox.raw(&["--json", "--shell", &command]).ok().json()["session"].take();
                    sandbox.raw(&["sessions", "delete", id.as_str().unwrap()]).ok();
                }
            });
        }
        let made: Vec<Ran> =
            (0..8).map(|n| sandbox.raw(&["sessions", "backup", &format!("../copy{n}")])).collect();
        is_done.store(true, Ordering::Relaxed);
        made.into_iter().for_each(|ran| drop(ran.ok()));
    });
    for n in 0..8 {
        Sandbox::on_store_in(sandbox.home.join(format!("copy{n}"))).raw(&["sessions", "verify"]).ok();
        let folder = sandbox.home.join(format!("copy{n}/raw"));
        let sessions = Store::open(&folder).unwrap().stats().unwrap().sessions;
        let later = Store::options()
            .clock(|| Timestamp::now() + Duration::from_secs(60 * 86_400))
            .open(&folder)
            .unwrap();
        later.set_retention(raw_sessions::Retention::Days(1.try_into().unwrap())).unwrap();
        later.prune().unwrap();
        assert!(
            sessions > 0
                && later.stats().unwrap().sessions == sessions
                && later.verify(|_, _| {}).unwrap().faults.is_empty()
        );
    }
    #[cfg(unix)]
    assert_eq!(sandbox.script(r"find ~/copy0 \( -type f ! -perm 600 -o -type d ! -perm 700 \)").out, "");
}

#[test]
fn importing_a_backup_restores_and_merges() {
    let ((home, _model), away) = (Sandbox::with_model(OPENAI), Sandbox::new());
    home.raw(&["gone before the backup"]).ok();
    home.raw(&["sessions", "delete", "last"]).ok();
    let id = home.raw(&["--json", r#"CALL bash {"command": "seq 20000"}"#]).ok().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    let copy = |from: &Sandbox, to: &Sandbox| {
        to.import(&[from.json(&["backup", "copy"])["folder"].as_str().unwrap()])
    };
    assert_eq!(copy(&home, &away), [1, 0, 0]);
    assert!(away.items(&id) == home.items(&id) && away.tokens() == (33, 6));

    away.raw(&["-R", &id, "--shell", "echo away"]).ok();
    assert_eq!(copy(&away, &home), [0, 1, 0]);
    assert!(home.items(&id) == away.items(&id) && home.tokens() == (33, 6));
    home.raw(&["sessions", "delete", "--yes", &id]).ok();
    assert_eq!((home.import(&["copy"]), home.items(&id).len()), ([1, 0, 0], 4));
    home.raw(&["sessions", "verify"]).ok();
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn cleanup_deletes_only_unpinned_sessions_whose_directory_is_surely_gone() {
    let sandbox = Sandbox::new();
    let [gone, pinned, now_a_file, unknown] = ["gone", "pinned", "file", "loop"].map(|name| {
        let folder = sandbox.home.join(name);
        std::fs::create_dir(&folder).unwrap();
        let id = sandbox.save_at(&folder, 0, [Message::user(name)]);
        std::fs::remove_dir(folder).unwrap();
        id.to_string()
    });
    sandbox.raw(&["sessions", "pin", &pinned]).ok();
    sandbox.write("file", "");
    std::os::unix::fs::symlink("loop", sandbox.home.join("loop")).unwrap();
    sandbox.raw(&["sessions", "cleanup", "--yes"]).fails(1, &["loop"]);
    sandbox.raw(&["sessions", "delete", "--yes", &unknown]).ok();
    assert!(
        sandbox
            .raw(&["sessions", "cleanup"])
            .fails(1, &["2 sessions", "--yes"])
            .err
            .contains("Kept 1 pinned")
    );
    assert_eq!(
        sandbox.json(&["cleanup", "--yes"]),
        json!({ "deleted": [now_a_file, gone], "kept": [pinned] })
    );
}

#[test]
fn usage_shows_an_unknown_count_as_unknown() {
    let sandbox = Sandbox::new();
    let session = sandbox.store().resume(sandbox.save([Message::user("x")])).unwrap();
    session.record_usage("known", Usage::new(Some(1200), Some(5), Some(0))).unwrap();
    session.record_usage("silent", Usage::default()).unwrap();
    insta::assert_snapshot!(sandbox.raw(&["sessions", "usage", "--by", "model"]).ok().out, @r"
    MODEL   REQUESTS  IN       CACHED   WRITTEN  OUT      COST
    known   1         1,200    0        unknown  5        unknown
    silent  1         unknown  unknown  unknown  unknown  unknown
    total   2         1,200+   0+       unknown  5+       unknown
    ");
    assert_eq!(sandbox.json(&["usage"])["rows"][0]["requests"], 2);
}

#[test]
fn a_backup_with_a_gap_is_restored_once_it_is_complete_or_by_force() {
    let (home, away, forced) = (Sandbox::new(), Sandbox::new(), Sandbox::new());
    let id = home.save([Message::user("x".repeat(40_000))]).to_string();
    home.save([Message::user("whole")]);
    let folder = home.json(&["backup", "copy"])["folder"].as_str().unwrap().to_owned();
    let (payloads, late) = (home.work.join("copy/raw/payloads"), home.work.join("late"));
    std::fs::rename(&payloads, &late).unwrap();
    away.raw(&["sessions", "import", &folder]).fails(1, &[&id, "is missing", "--force"]);
    assert_eq!((away.listed().len(), forced.import(&[&folder, "--force"])), (1, [2, 0, 0]));
    assert!(forced.history(&id)[0].contains("was lost"));

    std::fs::rename(late, payloads).unwrap();
    assert_eq!((away.import(&[&folder]), away.items(&id)), ([1, 0, 1], home.items(&id)));
}

#[test]
fn a_restore_keeps_agents_usage_and_what_was_renamed_or_deleted() {
    let ((home, _model), away) = (Sandbox::with_model(OPENAI), Sandbox::new());
    let title = json!({ "type": "custom-title", "customTitle": "theirs", "sessionId": ID });
    let kept = home.write_claude(lines(&[home.claude(1, "user", "one"), title]));
    let header =
        json!({ "type": "session", "version": 3, "id": "bbbbbbbb-0000-4000-8000-000000000001", "cwd": "/w" });
    let said = json!({ "type": "message", "id": "a", "message": { "role": "user", "content": "two" } });
    let deleted = home.write(".pi/agent/sessions/w/1.jsonl", lines(&[header, said]));
    home.import(&[]);
    home.raw(&["sessions", "delete", "--yes", "bbbb"]).ok();
    home.raw(&["sessions", "rename", ID, "mine"]).ok();
    home.raw(&["-R", ID, "--agent", "a", "go on"]).ok();

    let folder = home.json(&["backup", "copy"])["folder"].take();
    away.import(&[folder.as_str().unwrap()]);
    away.raw(&["sessions", "delete", "--yes", ID]).ok();
    away.import(&[folder.as_str().unwrap(), "--force"]);
    assert_eq!(away.import(&[kept.to_str().unwrap(), deleted.to_str().unwrap()]), [0, 0, 1]);
    let (store, id) = (away.store(), ID.parse().unwrap());
    assert_eq!((&*store.session(id).unwrap().title, store.session_usage(id).unwrap().requests), ("mine", 1));
    assert_eq!(store.resume(id).unwrap().host_state().unwrap()["agent"], "a");
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn vacuum_keeps_its_copy_of_the_history_off_other_disks() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("small")]);
    // SQLite makes its copy a file only once that outgrows the cache.
    let database = sandbox.database();
    database.execute_batch("CREATE TABLE ballast AS SELECT zeroblob(40000000)").unwrap();
    let untouched = "mkdir tmp && touch -t 200001010000 tmp && touch -t 200101010000 mark
        TMPDIR=$PWD/tmp SQLITE_TMPDIR=$PWD/tmp $RAW sessions vacuum >&2 && find tmp -newer mark";
    assert_eq!(sandbox.script(untouched).ok().out, "");
}

#[test]
#[ignore = "needs strace"]
fn a_backup_goes_to_a_disk_that_refuses_a_full_sync() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("x".repeat(100_000))]);
    let refuse_once = "strace -o calls -e trace=fsync -e inject=fsync:error=EOPNOTSUPP:when=1";
    sandbox.script(&format!("{refuse_once} $RAW sessions backup share && grep INJECTED calls")).ok();
    assert_eq!(Sandbox::new().import(&[sandbox.work.join("share").to_str().unwrap()]), [1, 0, 0]);
}
