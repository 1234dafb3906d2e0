//! Remotes that release 0.2 filled.

use super::*;

#[test]
#[ignore = "needs PostgreSQL and release 0.2"]
fn release_0_2_and_this_one_share_a_remote() {
    let postgres = Postgres::start();
    let url = postgres.url("ann");
    let (old, new) = (Sandbox::new(), Sandbox::new());
    let by_old = |args: &[&str]| old.as_release("0.2", || old.raw(args).ok());
    let sync = ["sessions", "sync", &url, "--all", "--yes"];
    by_old(&["--title", "Shared", "--shell", "seq 20000"]);
    by_old(&sync);

    assert_eq!(new.synced(&url), [0, 1]);
    let id = new.ids().remove(0);
    new.say(id.parse().unwrap(), "from the new one", "yes");
    assert_eq!(new.synced(&url), [1, 0]);
    by_old(&sync);
    assert_eq!(old.as_release("0.2", || old.history(&id)), new.history(&id));

    // Its upgrade is no news to the remote.
    assert_eq!(old.synced(&url), [0, 0]);
    assert_eq!(old.shared_state(), new.shared_state());
}

#[test]
#[ignore = "needs PostgreSQL, and RAW_RELEASED"]
fn the_saved_remote_of_release_0_2_is_pulled_whole() {
    let Ok(released) = std::env::var("RAW_RELEASED") else { return };
    let (postgres, original, fresh) = (Postgres::start(), Sandbox::new(), Sandbox::new());
    let url = postgres.url("postgres");
    postgres.sql(&format!("ALTER ROLE postgres PASSWORD '{PASSWORD}'"));
    original.script(&format!("tar -xf '{released}/0.2/store.tar.zst' -C ~")).ok();
    original
        .script(&format!(
            "{}/psql -q -v ON_ERROR_STOP=1 '{url}' <~/remote.sql",
            std::env::var("POSTGRES_BIN").unwrap()
        ))
        .ok();

    fresh.sync(&url, &["--pull"]);
    let (pulled, all) = (fresh.everything(), original.everything());
    let on_remote = postgres.sql(
        "SELECT count(*) FROM raw_sessions.streams, convert_from(about, 'utf8') AS json
                                  WHERE json LIKE '%\"is_ledger\":false%\"deleted_at\":null%'",
    );
    assert!(
        pulled.len() > 1 && pulled.len().to_string() == on_remote.trim(),
        "{} of {on_remote}",
        pulled.len()
    );
    for (id, session) in &pulled {
        assert_eq!(session, &all[id]);
    }
    fresh.raw(&["sessions", "verify"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL and release 0.2"]
fn release_0_2_is_kept_out_of_a_remote_once_that_may_have_originals() {
    let postgres = Postgres::start();
    let url = postgres.url("ann");
    let (old, new) = (Sandbox::new(), Sandbox::new());
    new.start("hello");
    new.sync(&url, &["--originals"]);
    old.as_release("0.2", || old.raw(&["sessions", "sync", &url, "--all", "--yes"]).fails(1, &["format 2"]));
}
