//! Addresses, passwords and TLS.

use serde_json::json;

use crate::support::*;

#[test]
fn an_address_that_cannot_be_used_is_refused_without_being_repeated() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["sessions", "sync"]).fails(2, &["no remote is named", "postgres://USER@HOST/DATABASE"]);
    sandbox
        .set("sync.remotes", json!({ "home": "postgres://localhost/a", "work": "postgres://localhost/b" }));
    sandbox.raw(&["sessions", "sync", "hom"]).fails(2, &["no remote named \"hom\"", "home, work"]);
    for address in [
        "host=localhost password=hunter2",
        "mysql://ann:hunter2@localhost/db",
        "postgres://localhost:12/hunter2@localhost/db",
        "postgres://localhost:12?hunter2@localhost/db",
        "postgres://localhost:12#hunter2@localhost/db",
        "postgres://ann:hunter2@localhost/db?sslmode=hunter2",
    ] {
        assert!(
            !sandbox
                .raw(&["sessions", "sync", address])
                .fails(2, &["cannot use that remote"])
                .err
                .contains("hunter2")
        );
    }
    for key in ["sync.remotes", "sync"] {
        sandbox.set(key, "postgres://ann:hunter2@localhost/db");
        assert!(!sandbox.raw(&["sessions"]).fails(2, &["at sync", "remotes"]).err.contains("hunter2"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_comes_from_the_url_the_environment_or_pgpass_and_is_kept_nowhere() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let (url, bare) = (postgres.url("ann"), format!("postgres://ann@127.0.0.1:{}/history", postgres.port));
    sandbox.start("one");
    sandbox.set("sync.remotes.home", bare.as_str());
    sandbox
        .raw(&["sessions", "sync", "--yes"])
        .fails(1, &[&bare, "password authentication failed", "PGPASSWORD"]);
    let said = [
        format!("$RAW sessions sync {url} --yes --json"),
        format!("PGPASSWORD={PASSWORD} $RAW sessions sync home"),
        format!("umask 77; echo '127.0.0.1:*:history:ann:{PASSWORD}' > ~/.pgpass; $RAW sessions sync"),
    ]
    .map(|script| sandbox.script(&script).ok());
    assert_eq!(said[0].json()["remote"], bare.as_str());

    let absent = sandbox
        .raw(&["sessions", "sync", &url.replace("history", "absent")])
        .fails(1, &["create that database"]);
    drop(postgres);
    let down = sandbox.raw(&["sessions", "sync", &url]).fails(1, &["cannot connect", &bare]);
    assert!(
        said.iter()
            .chain([&absent, &down])
            .all(|ran| !ran.out.contains(PASSWORD) && !ran.err.contains(PASSWORD))
    );
    assert_eq!(sandbox.script(&format!("grep -rl {PASSWORD} ~/.local ~/.config")).out, "");
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn tls_follows_sslmode_and_is_verified_unless_the_server_is_on_this_machine() {
    let (mut postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let sync =
        |url: &str, options: &str| sandbox.raw(&["sessions", "sync", "--yes", &format!("{url}?{options}")]);
    // The system reads this as the loopback address, but raw takes it for a name of elsewhere.
    let (near, far) = (postgres.url("ann"), postgres.url("ann").replace("127.0.0.1", "127.1"));
    sync(&far, "").fails(1, &["cannot connect securely", "does not support TLS"]);
    sync(&near, "sslmode=require").fails(1, &["does not support TLS"]);
    sync(&far, "sslmode=disable").ok();

    let data = postgres.folder.path().join("data").display().to_string();
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    sandbox
        .script(&format!(
            "{new} -subj /CN=authority -keyout ca.key -out ca.crt &&
             {new} -subj /CN=stranger -keyout other.key -out other.crt &&
             {new} -subj /CN=server -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
                 -addext subjectAltName=IP:127.0.0.1 -keyout {data}/server.key -out {data}/server.crt &&
             chown --reference {data} {data}/server.*"
        ))
        .ok();
    postgres.sql("ALTER SYSTEM SET ssl = on");
    postgres.crash();
    let by_name = near.replace("127.0.0.1", "localhost");
    sync(&near, "sslmode=require").ok();
    sync(&near, "sslmode=require&sslrootcert=other.crt").fails(1, &["cannot connect securely"]);
    sync(&by_name, "sslmode=require&sslrootcert=ca.crt").ok();
    sync(&near, "sslmode=verify-full").fails(1, &["cannot connect securely", "sslrootcert"]);
    sync(&near, "sslmode=verify-full&sslrootcert=ca.crt").ok();
    sync(&by_name, "sslmode=verify-full&sslrootcert=ca.crt").fails(1, &["not valid for name"]);
    sync(&by_name, "sslmode=verify-ca&sslrootcert=ca.crt").ok();
}
