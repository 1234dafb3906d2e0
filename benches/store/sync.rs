//! Secrets, sync and backups on the synthetic history. `POSTGRES_BIN` names the folder of PostgreSQL's `initdb`.

use std::process::Stdio;

use serde_json::Value;

use crate::corpus::{generate, scale};
use crate::measure::{Home, RAW, median_millis, millis, report};
use crate::postgres::{Link, Postgres};

const STORES_AT_ONCE: usize = 16;

pub(crate) fn run() {
    let (postgres, mut home, other) = (Postgres::start(), Home::new(), Home::new());
    let manifest = generate(&mut home, scale());
    let (url, long) = (&postgres.url("ann"), manifest["long_session"].as_str().unwrap());
    let sync = ["sync", url, "--all", "--yes"];
    let timed = |name: &str, home: &Home, args: &[&str]| {
        rustix::fs::sync();
        let (seconds, megabytes) = home.seconds_and_megabytes(&[&["sessions"], args].concat());
        report(name, seconds, &format!("s, peak {megabytes:.0} MB"));
        seconds
    };
    let json = |home: &Home, args: &[&str]| -> Value {
        serde_json::from_slice(&home.raw(&[&["sessions", "--json"], args].concat())).unwrap()
    };
    let add_turn = |home: &Home| drop(home.raw(&["--resume", long, "--shell", "seq 2000"]));

    timed("import", &home, &["import"]);
    let seconds = timed("search for secrets", &home, &["secrets"]);
    report("its rate", manifest["text_bytes"].as_f64().unwrap() / 1e6 / seconds, "MB/s");
    add_turn(&home);
    timed("again, after one more turn", &home, &["secrets"]);
    // The standard library's tests have keys and passwords in them.
    report(
        "findings",
        json(&home, &["secrets", "--dismiss", "--yes"])["findings"].as_array().unwrap().len() as f64,
        "",
    );
    rusqlite::Connection::open(home.state().join("sessions.sqlite"))
        .unwrap()
        .execute("DELETE FROM scans", [])
        .unwrap();

    timed("first push, with its search for secrets", &home, &sync);
    let bytes = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'raw_sessions'::regnamespace AND relkind = 'r'";
    report("the remote", postgres.sql(bytes).parse::<f64>().unwrap() / 1e6, "MB");
    timed("first pull", &other, &sync);
    assert_eq!(json(&other, &["stats"])["sessions"], manifest["sessions"]);
    for (name, home, args) in [
        ("this repository", &home, &sync[..2]),
        ("all", &home, &sync),
        ("all, after the pull", &other, &sync),
    ] {
        report(&format!("nothing new, {name}"), median_millis(21, || drop(json(home, args))), "ms");
    }
    add_turn(&home);
    timed("push a turn of the long session", &home, &sync);
    timed("pull it", &other, &sync);

    let (link, probe) = (Link::to(&postgres), Home::new());
    let through_link = || (json(&probe, &["sync", &link.url("ann"), "--yes"]), link.traffic()).1;
    let [_, [sent, received, round_trips]] = [through_link(), through_link()];
    report(
        "nothing new, with logging in",
        round_trips as f64,
        &format!("round trips, {} bytes", sent + received),
    );
    crowd(url);

    timed("first backup", &home, &["backup", "copy"]);
    add_turn(&home);
    timed("the next, after one more turn", &home, &["backup", "copy"]);
    home.store().redact("def getaddrinfo", |_, _| {}).unwrap();
    timed("push a redaction", &home, &sync);
}

/// New stores that each push a session of one directory and pull the others', all at once.
fn crowd(url: &str) {
    let shared = Home::new();
    // Otherwise its repository is this checkout, which has the whole corpus in its target folder.
    assert!(shared.command("git", &["init", "-q"]).status().unwrap().success());
    let homes = [(); STORES_AT_ONCE].map(|()| {
        let mut home = Home::new();
        home.directory.clone_from(&shared.directory);
        home.raw(&["--shell", "seq 20000"]);
        home
    });
    let together = || {
        let start = |home: &Home| {
            home.command(RAW, &["sessions", "sync", url, "--yes"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        };
        assert!(
            homes.each_ref().map(start).into_iter().all(|child| child.unwrap().wait().unwrap().success())
        );
    };
    report("16 new stores at once", millis(together), "ms");
    together();
    assert!(homes.iter().all(|home| home.store().stats().unwrap().sessions == STORES_AT_ONCE as u64));
}
