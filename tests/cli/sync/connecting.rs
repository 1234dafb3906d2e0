//! Addresses, passwords, TLS and poolers. Where raw is to do as libpq does, psql is given the same URL.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;

use crate::support::*;

/// The options of `openssl req` for a key that is quick to make.
const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
const FOR_LOCALHOST: &str = "basicConstraints=CA:FALSE\nsubjectAltName=DNS:localhost";

/// A server, and a machine on which raw and psql both try to reach it.
struct Trial {
    postgres: Postgres,
    sandbox: Sandbox,
    variables: Vec<(&'static str, String)>,
}

impl Trial {
    fn new() -> Self {
        Self { postgres: Postgres::start(), sandbox: Sandbox::new(), variables: Vec::new() }
    }

    /// The URL of `ann` at `localhost`.
    fn url(&self, options: &str) -> String {
        format!("{}?{options}", self.postgres.url("ann").replace("127.0.0.1", "localhost"))
    }

    #[track_caller]
    fn raw(&self, url: &str) -> Ran {
        let mut command = self.sandbox.command(&["sessions", "sync", "--yes", "--json", url]);
        let ran = Ran::from(command.envs(self.variables.clone()).spawn().unwrap());
        assert!(!ran.out.contains(PASSWORD) && !ran.err.contains(PASSWORD), "{}{}", ran.out, ran.err);
        ran
    }

    fn psql(&self, url: &str) -> Ran {
        let psql = Path::new(&std::env::var("POSTGRES_BIN").unwrap()).join("psql");
        let mut command = self.sandbox.program(psql);
        command.args(["-Xw", "-c", "SELECT", url]).envs(self.variables.clone()).spawn().unwrap().into()
    }

    /// Returns the name that raw gives the remote.
    #[track_caller]
    fn both_connect(&self, url: &str) -> String {
        self.psql(url).ok();
        self.raw(url).ok().json()["remote"].as_str().unwrap().to_owned()
    }

    /// raw must exit with `status`, and say each of `parts`.
    #[track_caller]
    fn both_refuse(&self, url: &str, status: i32, parts: &[&str]) {
        assert_ne!(self.psql(url).status, 0, "psql connects");
        self.raw(url).fails(status, parts);
    }

    /// Makes `NAME.crt` and `NAME.key` as PostgreSQL's manual does, for an authority or for a server.
    fn self_sign(&self, name: &str, common_name: &str) {
        let files = format!("-keyout {name}.key -out {name}.crt");
        self.sandbox.script(&format!("openssl req -x509 {NEW_KEY} -subj /CN={common_name} {files}")).ok();
    }

    /// Has the authority `ca` sign `NAME.crt`. With no extensions, OpenSSL before 3.2 makes it of version 1.
    fn issue(&self, name: &str, common_name: &str, extensions: &str) {
        fs::write(self.sandbox.work.join("extensions"), extensions).unwrap();
        let extend = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.sandbox
            .script(&format!(
                "openssl req -new {NEW_KEY} -subj /CN={common_name} -keyout {name}.key |
                 openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial {extend} -out {name}.crt"
            ))
            .ok();
    }

    /// Restarts the server with TLS, and the certificate `NAME.crt`.
    fn serve(&mut self, name: &str) {
        let data = self.postgres.folder.path().join("data").display().to_string();
        self.sandbox
            .script(&format!(
                "cp {name}.crt {data}/server.crt && cp {name}.key {data}/server.key &&
                 chown --reference {data} {data}/server.*"
            ))
            .ok();
        self.postgres.sql("ALTER SYSTEM SET ssl = on");
        self.postgres.crash();
    }

    /// Makes the authority `ca`, and serves a certificate for `localhost` from it.
    fn serve_from_authority(&mut self) {
        self.self_sign("ca", "authority");
        self.issue("server", "server", FOR_LOCALHOST);
        self.serve("server");
    }
}

#[test]
fn an_address_that_cannot_be_used_is_refused_without_being_repeated() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["sessions", "sync"]).fails(2, &["no remote is named", "postgres://USER@HOST/DATABASE"]);
    sandbox
        .set("sync.remotes", json!({ "home": "postgres://localhost/a", "work": "postgres://localhost/b" }));
    sandbox.raw(&["sessions", "sync", "hom"]).fails(2, &["no remote named \"hom\"", "home, work"]);
    let folder = sandbox.work.display().to_string().replace('/', "%2F");
    for address in [
        "host=localhost password=hunter2",
        "mysql://ann:hunter2@localhost/db",
        "postgres://localhost:12/hunter2@localhost/db",
        "postgres://localhost:12?hunter2@localhost/db",
        "postgres://localhost:12#hunter2@localhost/db",
        "postgres://ann:hunter2@localhost/db?sslmode=hunter2",
        &format!("postgres://ann@{folder}/db&password=hunter2"),
        &format!("postgres://ann@{folder}/db?user=ann?password=hunter2"),
        &format!("postgres://ann@{folder}/db?password=a&hunter2=b"),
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
    sandbox.raw(&["sessions", "sync", "--yes"]).fails(1, &[&bare, "asks for a password", "PGPASSWORD"]);
    sandbox
        .script("PGPASSWORD=wrong $RAW sessions sync --yes")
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

#[test]
fn an_option_that_cannot_be_honoured_is_refused_with_a_way_out() {
    let sandbox = Sandbox::new();
    let url = format!("postgres:///history?host={}", sandbox.work.display());
    for (option, parts) in [
        ("sslmod=require", ["sslmod is not a PostgreSQL option", "did you mean sslmode?"]),
        ("pgbouncer=true", ["pgbouncer is not a PostgreSQL option", "remove it"]),
        ("channel_binding=yes", ["channel_binding has a value", "disable, prefer, require"]),
        ("service=home", ["service is not supported", "in the URL"]),
        ("gssencmode=require", ["gssencmode has a value", "sslmode=verify-full"]),
        ("require_auth=md5", ["require_auth is not supported", "channel_binding=require"]),
        ("target_session_attrs=primary", ["target_session_attrs has a value", "read-write"]),
    ] {
        sandbox.raw(&["sessions", "sync", &format!("{url}&{option}")]).fails(2, &parts);
    }
    for variable in ["PGSERVICE", "PGPORT", "PGHOSTADDR", "PGREQUIREPEER", "PGCONNECT_TIMEOUT"] {
        sandbox.script(&format!("{variable}=x $RAW sessions sync '{url}'")).fails(2, &[variable, "hint:"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn required_channel_binding_refuses_any_login_without_it() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    let refusal = ["channel_binding is required", "sslmode=verify-full"];
    trial.both_connect(&trial.url("sslmode=require&channel_binding=require"));
    trial.both_refuse(&trial.url("sslmode=disable&channel_binding=require"), 1, &refusal);

    trial.variables = vec![("PGCHANNELBINDING", "require".into())];
    for method in ["password", "trust"] {
        trial.postgres.admit(&format!("host all all 127.0.0.1/32 {method}"));
        trial.both_refuse(&trial.url("sslmode=require"), 1, &refusal);
        trial.both_connect(&trial.url("sslmode=require&channel_binding=prefer"));
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_root_file_is_the_only_authority_that_is_trusted() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    trial.self_sign("other", "stranger");
    // This makes the server's authority one of the system's.
    trial.variables = vec![("SSL_CERT_FILE", "ca.crt".into())];
    let refusal = ["not from a trusted authority", "sslrootcert"];
    for mode in ["require", "verify-ca", "verify-full"] {
        trial.both_refuse(&trial.url(&format!("sslmode={mode}&sslrootcert=other.crt")), 1, &refusal);
        trial.both_connect(&trial.url(&format!("sslmode={mode}&sslrootcert=ca.crt")));
    }
    trial.both_refuse(&trial.url("sslmode=verify-ca"), 2, &["no authority is named", "sslrootcert=FILE"]);
    trial.raw(&trial.url("sslmode=verify-full")).ok();
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn the_root_file_and_revocation_list_in_the_home_folder_are_used() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    trial.self_sign("other", "stranger");
    trial.sandbox.script("mkdir ~/.postgresql && cp other.crt ~/.postgresql/root.crt").ok();
    trial.both_refuse(&trial.url("sslmode=require"), 1, &["not from a trusted authority", "root.crt"]);
    trial.sandbox.script("cp ca.crt ~/.postgresql/root.crt").ok();
    trial.both_connect(&trial.url("sslmode=verify-full"));

    let settings = "[ca]\ndefault_ca = own\n[own]\ndatabase = index\ncrlnumber = number\n";
    fs::write(trial.sandbox.work.join("ca.cnf"), settings).unwrap();
    let ca = "openssl ca -config ca.cnf -cert ca.crt -keyfile ca.key -md sha256 -crldays 1";
    trial
        .sandbox
        .script(&format!(
            "touch index && echo 01 > number && {ca} -gencrl -out before.crl &&
             {ca} -revoke server.crt && {ca} -gencrl -out ~/.postgresql/root.crl"
        ))
        .ok();
    trial.both_refuse(&trial.url("sslmode=verify-full"), 1, &["Revoked"]);
    trial.both_connect(&trial.url("sslmode=verify-full&sslcrl=before.crl"));
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn sslrootcert_is_the_system_or_a_file_that_must_be_there() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    trial.both_refuse(
        &trial.url("sslmode=verify-full&sslrootcert=absent.crt"),
        2,
        &["sslrootcert", "absent.crt"],
    );
    trial.both_refuse(&trial.url("sslmode=verify-full&sslrootcert=ca.key"), 2, &["ca.key", "PEM"]);

    // psql has `system` only from version 16.
    let url = trial.url("sslrootcert=system");
    trial.raw(&url).fails(1, &["not from a trusted authority"]);
    trial.variables = vec![("SSL_CERT_FILE", "ca.crt".into())];
    trial.raw(&url).ok();
    trial.raw(&url.replace("localhost", "127.0.0.1")).fails(1, &["not valid for name"]);
    trial.raw(&format!("{url}&sslmode=require")).fails(2, &["too weak", "verify-full"]);
}

#[test]
#[ignore = "needs PostgreSQL, openssl and faketime"]
fn a_self_signed_certificate_can_be_its_own_root() {
    let mut trial = Trial::new();
    trial.self_sign("server", "localhost");
    trial.self_sign("other", "localhost");
    trial.serve("server");
    let url = trial.url("sslmode=verify-full&sslrootcert=server.crt");
    trial.both_connect(&url);
    trial.both_refuse(&url.replace("server.crt", "other.crt"), 1, &["not from a trusted authority"]);
    let by_address = url.replace("localhost", "127.0.0.1");
    trial.both_refuse(&by_address, 1, &["not valid for name"]);
    trial.both_connect(&by_address.replace("verify-full", "verify-ca"));

    let files = "-subj /CN=localhost -keyout server.key -out server.crt";
    trial.sandbox.script(&format!("faketime 2020-01-01 openssl req -x509 {NEW_KEY} {files}")).ok();
    trial.serve("server");
    trial.both_refuse(&url, 1, &["Expired"]);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_certificate_of_version_1_encrypts_but_must_be_issued_again_to_be_verified() {
    let mut trial = Trial::new();
    trial.self_sign("ca", "authority");
    trial.issue("server", "localhost", "");
    trial.serve("server");
    trial.postgres.admit("hostssl all all 127.0.0.1/32 scram-sha-256");
    for options in
        ["", "sslmode=require&channel_binding=require", "sslmode=require&ssl_max_protocol_version=TLSv1.2"]
    {
        trial.both_connect(&trial.url(options));
    }

    let verified = trial.url("sslmode=verify-full&sslrootcert=ca.crt");
    if trial.sandbox.script("openssl x509 -in server.crt -text").out.contains("Version: 1") {
        trial.raw(&verified).fails(1, &["version 1", "-extfile", "subjectAltName"]);
    }
    trial.issue("server", "localhost", "basicConstraints=CA:TRUE");
    trial.serve("server");
    trial.raw(&verified).fails(1, &["marked as an authority", "CA:FALSE"]);

    // The common name counts only where there is no alternative name.
    trial.issue("server", "localhost", "basicConstraints=CA:FALSE");
    trial.serve("server");
    trial.both_connect(&verified);
    trial.issue("server", "localhost", "subjectAltName=DNS:other.invalid");
    trial.serve("server");
    trial.both_refuse(&verified, 1, &["not valid for name"]);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn allow_and_prefer_try_the_other_way_and_tls_versions_are_kept_to() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    trial.self_sign("other", "stranger");
    trial.postgres.admit("hostnossl all all 127.0.0.1/32 scram-sha-256");
    trial.both_connect(&trial.url("sslmode=prefer"));
    trial.both_connect(&trial.url("sslmode=prefer&sslrootcert=other.crt"));
    trial.both_refuse(&trial.url("sslmode=require"), 1, &["pg_hba.conf"]);

    trial.postgres.sql("ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    trial.postgres.admit("hostssl all all 127.0.0.1/32 scram-sha-256");
    trial.both_connect(&trial.url("sslmode=allow"));
    trial.both_refuse(
        &trial.url("sslmode=prefer&sslrootcert=other.crt"),
        1,
        &["not from a trusted authority"],
    );
    trial.both_refuse(&trial.url("sslmode=require&ssl_min_protocol_version=TLSv1.3"), 1, &["securely"]);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_client_certificate_comes_from_the_options_or_the_home_folder() {
    let mut trial = Trial::new();
    trial.serve_from_authority();
    trial.issue("ann", "ann", "");
    let authority = trial.postgres.folder.path().join("ca.crt");
    fs::copy(trial.sandbox.work.join("ca.crt"), &authority).unwrap();
    trial.postgres.sql(&format!("ALTER SYSTEM SET ssl_ca_file = '{}'", authority.display()));
    trial.postgres.admit("hostssl all all 127.0.0.1/32 cert");

    trial.both_refuse(&trial.url("sslmode=require"), 1, &["client certificate", "sslcert"]);
    trial.both_connect(&trial.url("sslmode=require&sslcert=ann.crt&sslkey=ann.key"));
    trial.both_refuse(
        &trial.url("sslmode=require&sslcert=ann.crt&sslkey=ca.key"),
        2,
        &["sslkey", "matching"],
    );
    let install = "mkdir ~/.postgresql && cp ann.crt ~/.postgresql/postgresql.crt && cp ann.key ~/.postgresql/postgresql.key";
    trial.sandbox.script(install).ok();
    trial.both_connect(&trial.url("sslmode=require"));
    trial.raw(&trial.url("sslmode=require&sslcertmode=disable")).fails(1, &["client certificate"]);
    trial.sandbox.script("chmod 644 ~/.postgresql/postgresql.key").ok();
    trial.both_refuse(&trial.url("sslmode=require"), 2, &["postgresql.key", "chmod 600"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_file_is_matched_as_libpq_matches_it() {
    let trial = Trial::new();
    trial.postgres.sql("CREATE DATABASE ann OWNER ann");
    let url = format!("postgres://ann@127.0.0.1:{}", trial.postgres.port);
    trial.sandbox.script(&format!("umask 77; echo '127.0.0.1:*:ann:ann:{PASSWORD}' > ~/.pgpass")).ok();
    assert_eq!(trial.both_connect(&url), format!("{url}/ann"));
    trial.both_refuse(&format!("{url}/history"), 1, &[".pgpass has none for 127.0.0.1", "history:ann"]);
    trial.both_refuse(&format!("{url}?passfile=absent"), 1, &["absent cannot be read"]);

    trial.sandbox.script("mv ~/.pgpass passwords").ok();
    trial.both_connect(&format!("{url}?passfile=passwords"));
    trial.sandbox.script("chmod 644 passwords").ok();
    trial.both_refuse(&format!("{url}?passfile=passwords"), 1, &["passwords is ignored", "mode 600"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_socket_can_be_named_in_each_way_and_needs_no_tls() {
    let trial = Trial::new();
    let folder = trial.postgres.folder.path().display().to_string();
    let port = trial.postgres.port;
    for url in [
        format!("postgres://ann@/history?host={folder}&port={port}"),
        format!("postgres://ann@:{port}/history?host={folder}&sslmode=verify-full&sslrootcert=absent.crt"),
        format!("postgres://ann@{}:{port}/history?sslmode=require", folder.replace('/', "%2F")),
    ] {
        assert_eq!(trial.both_connect(&url), format!("postgres://ann@{folder}:{port}/history"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_list_of_hosts_is_tried_in_turn() {
    let trial = Trial::new();
    let read_only = Postgres::start();
    read_only.sql("ALTER DATABASE history SET default_transaction_read_only = on");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap();
    let hosts = format!("{silent},127.0.0.1:{},127.0.0.1:{}", read_only.port, trial.postgres.port);

    trial.sandbox.start("one");
    let options = "connect_timeout=2&target_session_attrs=read-write";
    let name = trial.both_connect(&format!("postgres://ann:{PASSWORD}@{hosts}/history?{options}"));
    assert_eq!(name, format!("postgres://ann@{hosts}/history"));
    assert!(super::text_of(&trial.postgres).contains("one"));

    let url = format!("postgres://ann:{PASSWORD}@{silent},127.0.0.1:{}/history?{options}", read_only.port);
    trial.both_refuse(&url, 1, &["no answer in 2 seconds", "does not allow writes"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn options_and_the_application_name_reach_the_server() {
    let mut trial = Trial::new();
    trial.raw(&trial.url("keepalives_idle=30&keepalives_count=3&tcp_user_timeout=9000")).ok();
    trial.postgres.sql(
        "ALTER TABLE raw_sessions.commits
         ADD seen text DEFAULT current_setting('application_name') || ' ' || current_setting('work_mem')",
    );
    trial.sandbox.start("one");
    trial.variables = vec![("PGAPPNAME", "nightly".into())];
    trial.both_connect(&trial.url("options=-c%20work_mem%3D7MB"));
    let latest = "SELECT seen FROM raw_sessions.commits ORDER BY change DESC LIMIT 1";
    assert_eq!(trial.postgres.sql(latest), "nightly 7MB");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn stores_meet_through_pgbouncer_in_session_and_transaction_mode() {
    for mode in ["session", "transaction"] {
        let postgres = Postgres::start();
        let pooler = postgres.pooler(mode);
        let url = &pooler.url("ann");
        let machines = [Sandbox::new(), Sandbox::new(), Sandbox::new()];
        // Syncs that run at once make the pooler hand each server connection from one to another.
        std::thread::scope(|scope| {
            for (seed, machine) in (0..).zip(&machines) {
                scope.spawn(move || {
                    let id = machine.start("one");
                    for round in 0..3 {
                        machine.say(id, "more", &super::bulky(seed * 3 + round));
                        machine.sync(url, &[]);
                    }
                });
            }
        });
        let [laptop, desktop, server] = &machines;
        let spare = laptop.start("spare").to_string();
        super::sync_in_turn(url, [laptop, desktop, server]);
        laptop.raw(&["sessions", "delete", &spare, "--yes"]).ok();
        super::sync_in_turn(url, [laptop, desktop, server]);
        assert_eq!(server.listed().len(), 3, "{mode}");
        assert_eq!(laptop.shared_state(), desktop.shared_state(), "{mode}");
        assert_eq!(laptop.shared_state(), server.shared_state(), "{mode}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn what_pgbouncer_refuses_comes_with_a_way_out() {
    let trial = Trial::new();
    let pooler = trial.postgres.pooler("statement");
    let url = pooler.url("ann");
    trial.both_refuse(&url.replace(PASSWORD, "wrong"), 1, &["PGPASSWORD"]);
    trial.both_refuse(&url.replace("history", "absent"), 1, &["that the pooler lists"]);
    trial.both_refuse(&format!("{url}?options=-c%20work_mem%3D7MB"), 1, &["remove options"]);
    trial.sandbox.start("one");
    trial.raw(&url).fails(1, &["transaction or session mode"]);
}
