//! A real PostgreSQL server of one's own, a PgBouncer in front of it, and a link to it that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};

pub(crate) const PASSWORD: &str = "Tr0ub4dor-and-3";
/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

/// It has the database `history`, which the role `ann` owns and `bob` can connect to.
pub(crate) struct Postgres {
    pub(crate) port: u16,
    pub(crate) folder: tempfile::TempDir,
    server: Option<Child>,
}

/// A PgBouncer with its default settings, apart from the pool's mode.
pub(crate) struct Pooler {
    port: u16,
    process: Child,
}

/// Passes connections on to a server.
pub(crate) struct Link {
    pub(crate) port: u16,
    pub(crate) counts: Arc<Counts>,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// How many more bytes pass, either way, before the connection is cut.
    pub(crate) room: AtomicI64,
    pub(crate) sent: AtomicU64,
    pub(crate) received: AtomicU64,
    /// How often the server has answered after the client spoke.
    pub(crate) round_trips: AtomicU64,
    has_client_spoken: AtomicBool,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), None).unwrap();
        }
        let mut postgres = Self { port: 1, folder, server: None };
        postgres.run(
            "initdb",
            &["-D", "data", "-U", "postgres", "-E", "UTF8", "--no-sync", "--auth-host=scram-sha-256"],
        );
        // Another test may take a free port first.
        while postgres.server.is_none() {
            postgres.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            postgres.serve();
        }
        let roles = ["ann", "bob"].map(|role| format!("CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'"));
        postgres.run(
            "psql",
            &["-c", &roles[0], "-c", &roles[1], "-c", "CREATE DATABASE history OWNER ann", "postgres"],
        );
        postgres
    }

    pub(crate) fn url(&self, role: &str) -> String {
        url(role, self.port)
    }

    /// What a statement gives the superuser.
    pub(crate) fn sql(&self, sql: &str) -> String {
        self.run("psql", &["-qAt", "-c", sql, "history"]).trim().to_owned()
    }

    /// What it gives `role`, or its error.
    pub(crate) fn sql_as(&self, role: &str, sql: &str) -> String {
        let output = self.command("psql").args(["-At", "-U", role, "-c", sql, "history"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().to_owned()
    }

    /// Runs one of PostgreSQL's programs in the server's folder.
    pub(crate) fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Ends the server with no chance to write anything, and has it recover.
    pub(crate) fn crash(&mut self) {
        self.stop();
        self.serve();
        assert!(self.server.is_some());
    }

    /// Replaces the rules of `pg_hba.conf` for TCP.
    pub(crate) fn admit(&mut self, rules: &str) {
        std::fs::write(
            self.folder.path().join("data/pg_hba.conf"),
            format!("local all all trust\n{rules}\n"),
        )
        .unwrap();
        self.crash();
    }

    /// Starts a pooler whose `pool_mode` is `mode`.
    pub(crate) fn pooler(&self, mode: &str) -> Pooler {
        let folder = self.folder.path();
        std::fs::write(folder.join("users.txt"), format!("\"ann\" \"{PASSWORD}\"\n")).unwrap();
        // Another test may take a free port first.
        for _ in 0..10 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let settings = format!(
                "[databases]\nhistory = host=127.0.0.1 port={}\n\
                 [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir = {}\n\
                 auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = {mode}\n",
                self.port,
                folder.display()
            );
            std::fs::write(folder.join("pgbouncer.ini"), settings).unwrap();
            let program = std::env::var("PGBOUNCER").unwrap_or("/usr/sbin/pgbouncer".into());
            let process = self.command(&program).args(["-q", "pgbouncer.ini"]).spawn();
            let mut pooler = Pooler { port, process: process.expect("PGBOUNCER is the path of pgbouncer") };
            while pooler.process.try_wait().unwrap().is_none() {
                // It makes this socket once it has the port.
                if folder.join(format!(".s.PGSQL.{port}")).exists() {
                    return pooler;
                }
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
        panic!("PgBouncer does not start");
    }

    fn serve(&mut self) {
        let (port, folder) = (self.port.to_string(), self.folder.path());
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-p", &port, "-h", "127.0.0.1", "-k"]).arg(folder).stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        while server.try_wait().unwrap().is_none() {
            if self.command("pg_isready").output().unwrap().status.success() {
                return self.server = Some(server);
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            rustix::process::kill_process(
                rustix::process::Pid::from_child(&server),
                rustix::process::Signal::QUIT,
            )
            .unwrap();
            server.wait().unwrap();
        }
    }

    fn command(&self, program: &str) -> Command {
        let programs =
            PathBuf::from(std::env::var_os("POSTGRES_BIN").expect("POSTGRES_BIN names the folder of initdb"));
        let mut command = Command::new(programs.join(program));
        command
            .env_clear()
            .env("PGHOST", self.folder.path())
            .env("PGPORT", self.port.to_string())
            .env("PGUSER", "postgres");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.folder).stdin(Stdio::null());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Pooler {
    pub(crate) fn url(&self, role: &str) -> String {
        url(role, self.port)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Link {
    pub(crate) fn to(postgres: &Postgres) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), postgres.port);
        let counts = Arc::new(Counts { room: i64::MAX.into(), ..Counts::default() });
        let link = Self { port: listener.local_addr().unwrap().port(), counts: counts.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                for (from, to, is_client) in [(&client, &server, true), (&server, &client, false)] {
                    let (from, to, counts) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), counts.clone());
                    std::thread::spawn(move || counts.relay(from, to, is_client));
                }
            }
        });
        link
    }

    pub(crate) fn url(&self, role: &str) -> String {
        url(role, self.port)
    }

    /// The bytes sent and received, and the round trips, since this was last asked.
    pub(crate) fn traffic(&self) -> [u64; 3] {
        [&self.counts.sent, &self.counts.received, &self.counts.round_trips]
            .map(|count| count.swap(0, SeqCst))
    }
}

impl Counts {
    fn relay(&self, mut from: TcpStream, mut to: TcpStream, is_client: bool) {
        let (mut buffer, _) = (vec![0; 64 << 10], to.set_nodelay(true));
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            let passed = self.room.fetch_sub(read as i64, SeqCst).clamp(0, read as i64) as usize;
            if is_client { &self.sent } else { &self.received }.fetch_add(passed as u64, SeqCst);
            self.round_trips
                .fetch_add((self.has_client_spoken.swap(is_client, SeqCst) && !is_client).into(), SeqCst);
            if to.write_all(&buffer[..passed]).is_err() || passed < read {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}

fn url(role: &str, port: u16) -> String {
    format!("postgres://{role}:{PASSWORD}@127.0.0.1:{port}/history")
}
