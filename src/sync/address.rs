//! Where a remote is: its servers, the role and database there, and the name that stores know it by.

use std::net::IpAddr;
use std::path::Path;

use super::SyncError;
use super::options::Options;

const DEFAULT_PORT: u16 = 5432;
/// Where Debian, macOS and PostgreSQL's own builds keep the server's socket, in the order in which they are tried.
pub(super) const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

pub(super) struct Address {
    /// The URL without its password or any option but `hostaddr`, which is all that is ever shown or saved.
    pub(super) name: String,
    pub(super) user: String,
    pub(super) database: String,
    /// The servers to try. There is at least one.
    pub(super) servers: Vec<Server>,
    pub(super) options: Options,
}

pub(super) struct Server {
    /// A name, an IP address or the folder of a socket. It is absent if the URL and the environment give none.
    host: Option<String>,
    /// Where to connect, in place of looking the host up.
    pub(super) hostaddr: Option<IpAddr>,
    pub(super) port: u16,
}

impl Address {
    /// What `url` leaves out comes from libpq's environment variables.
    pub(super) fn parse(url: &str) -> Result<Self, SyncError> {
        Self::from_options(Options::read(url, |name| std::env::var_os(name))?)
    }

    fn from_options(options: Options) -> Result<Self, SyncError> {
        // These are shown in the remote's name, and a typing slip can carry a password into them.
        for name in ["user", "host", "dbname"] {
            if options.get(name).is_some_and(|value| value.contains("password=") || value.contains("://")) {
                let remedy = "give only a name there; a URL's options begin with ? and are joined by &";
                return Err(options.refuse(name, "holds more than a name", remedy));
            }
        }
        let user = match options.get("user") {
            Some(user) => user.to_owned(),
            None => whoami::username().map_err(|_| {
                options.refuse(
                    "user",
                    "is not given, and this account has no name",
                    "name the role in the URL",
                )
            })?,
        };
        let database = options.get("dbname").unwrap_or(&user).to_owned();
        let servers = servers(&options)?;
        Ok(Self { name: name(&user, &servers, &options), user, database, servers, options })
    }
}

impl Server {
    /// The name that a certificate and the password file are matched against, or the folder of a socket.
    pub(super) fn host(&self) -> String {
        match (&self.host, self.hostaddr) {
            (Some(host), _) => host.trim_matches(['[', ']']).to_owned(),
            (None, Some(address)) => address.to_string(),
            (None, None) => default_host(self.port).to_owned(),
        }
    }

    pub(super) fn is_socket(&self) -> bool {
        self.hostaddr.is_none() && self.host().starts_with('/')
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.host();
        match self.hostaddr.or(host.parse().ok()) {
            Some(address) => address.is_loopback(),
            None => host.eq_ignore_ascii_case("localhost"),
        }
    }
}

/// Pairs up the lists in `host`, `hostaddr` and `port`.
fn servers(options: &Options) -> Result<Vec<Server>, SyncError> {
    let list = |name| options.get(name).map_or(Vec::new(), |list| list.split(',').collect());
    let hosts = list("host");
    let addresses = list("hostaddr");
    let ports = list("port");
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err(options.refuse("hostaddr", "does not match the list of hosts", "give one for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        let remedy = "give one port, or one for each host";
        return Err(options.refuse("port", "does not match the list of hosts", remedy));
    }
    if hosts.iter().any(|host| host.starts_with('@')) {
        return Err(options.refuse("host", "names an abstract socket", "give a socket's folder or a host"));
    }

    let bad_address = |_| options.refuse("hostaddr", "is not an IP address", "give a name as the host");
    let bad_port = || {
        let remedy = "give a number from 1 to 65535, and percent-encode any @ / ? # in a password";
        options.refuse("port", "is not a port number", remedy)
    };
    let mut servers = Vec::new();
    for at in 0..count {
        let host = hosts.get(at).filter(|host| !host.is_empty());
        let address = addresses.get(at).filter(|address| !address.is_empty());
        let port = match ports.get(at).or(ports.first()).filter(|port| !port.is_empty()) {
            Some(port) => port.trim().parse().ok().filter(|&port| port > 0).ok_or_else(bad_port)?,
            None => DEFAULT_PORT,
        };
        servers.push(Server {
            host: host.map(|host| host.to_string()),
            hostaddr: address.map(|address| address.parse()).transpose().map_err(bad_address)?,
            port,
        });
    }
    Ok(servers)
}

/// A store keeps what it knows of a remote under this name, so the same URL must give the same name in every release.
fn name(user: &str, servers: &[Server], options: &Options) -> String {
    let hosts = Vec::from_iter(
        servers.iter().map(|server| server.host.as_deref().unwrap_or_else(|| default_host(server.port))),
    );
    let places =
        Vec::from_iter(hosts.iter().zip(servers).map(|(host, server)| format!("{host}:{}", server.port)));
    let database = options.get_even_if_empty("dbname").unwrap_or(user);
    let name = format!("postgres://{user}@{}/{database}", places.join(","));
    // Another address may be another server, which must be agreed to afresh.
    match options.get("hostaddr") {
        Some(addresses) if addresses != hosts.join(",") => format!("{name}?hostaddr={addresses}"),
        _ => name,
    }
}

/// libpq has one socket folder compiled in. raw cannot know which, so it looks for the socket.
fn default_host(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::options::tests::read;

    fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Address, SyncError> {
        Address::from_options(read(url, variables)?)
    }

    #[test]
    fn a_remote_has_the_name_that_release_0_2_saved() {
        for (url, name) in [
            ("postgresql://ann:pw@DB.example/history?sslmode=require", "ann@DB.example:5432/history"),
            ("postgres://ann@db:06432", "ann@db:6432/ann"),
            ("postgres://a%40b@db/my%20history", "a@b@db:5432/my history"),
            ("postgres://ann@[0:0::1]/h", "ann@[::1]:5432/h"),
            ("postgres:///h?host=::1&user=ann", "ann@::1:5432/h"),
            ("postgres://ann@%2Frun%2Fpg/h", "ann@/run/pg:5432/h"),
            ("postgres://ann@db/h?host=/run/pg&port=1&dbname=other", "ann@/run/pg:1/other"),
            ("postgres://ann@db/h?hostaddr=127.0.0.2", "ann@db:5432/h?hostaddr=127.0.0.2"),
            ("postgres://ann@127.0.0.2/h?hostaddr=127.0.0.2", "ann@127.0.0.2:5432/h"),
            ("postgres:///h?user=ann&port=1&hostaddr=127.0.0.2", "ann@localhost:1/h?hostaddr=127.0.0.2"),
        ] {
            assert_eq!(parse(url, &[]).unwrap().name, format!("postgres://{name}"));
        }
        let variables = [("PGHOST", "db"), ("PGPORT", "1"), ("PGUSER", "ann"), ("PGDATABASE", "")];
        assert_eq!(parse("postgres://", &variables).unwrap().name, "postgres://ann@db:1/");
    }

    #[test]
    fn ports_are_paired_with_a_list_of_hosts() {
        assert_eq!(parse("postgres://ann@a:1,b/h", &[]).unwrap().name, "postgres://ann@a:1,b:5432/h");
        assert_eq!(parse("postgres://ann@a,b/h?port=1", &[]).unwrap().name, "postgres://ann@a:1,b:1/h");
        for (url, fault) in [
            ("postgres://a,b?port=1,2,3", "port does not match"),
            ("postgres://a,b?hostaddr=127.0.0.1", "hostaddr does not match"),
            ("postgres://a?hostaddr=b", "not an IP address"),
            ("postgres://a:65536", "not a port number"),
            ("postgres://a:0", "not a port number"),
        ] {
            assert!(parse(url, &[]).err().expect(url).to_string().contains(fault), "{url}");
        }
    }

    #[test]
    fn hostaddr_decides_whether_a_server_is_on_this_machine() {
        for (url, is_loopback) in [
            ("postgres://ann@LocalHost", true),
            ("postgres://ann@[::1]", true),
            ("postgres://ann@db?hostaddr=127.0.0.1", true),
            ("postgres://ann@localhost?hostaddr=192.0.2.1", false),
            ("postgres://ann@db", false),
        ] {
            assert_eq!(parse(url, &[]).unwrap().servers[0].is_loopback(), is_loopback, "{url}");
        }
    }
}
