//! Where a remote is, and how it is reached.

use std::net::IpAddr;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use super::SyncError;

pub(super) struct Address {
    pub(super) options: PgConnectOptions,
    /// The URL without its password or any option but `hostaddr`, which is all that is ever shown or saved.
    pub(super) name: String,
}

impl Address {
    /// What `url` leaves out comes from libpq's environment variables and from `.pgpass`.
    pub(super) fn parse(url: &str) -> Result<Self, SyncError> {
        let bad = |reason| SyncError::Address { reason };
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        // A stray `/`, `?` or `#` in a password makes the rest of it look like something that may be shown.
        let is_cut = |url: &Url| {
            url.path().contains('@')
                || url.fragment().is_some()
                || url.query_pairs().any(|(key, _)| key.contains('@'))
        };
        let url = url.filter(|url| !is_cut(url));
        let url = url.ok_or(bad("it is not a PostgreSQL URL"))?;
        let options = PgConnectOptions::from_url(&url)
            .map_err(|_| bad("one of its options has a value that is not valid"))?;

        let given = |keys: &[&str], variable: &str| {
            let in_url = url.query_pairs().filter(|(key, _)| keys.contains(&&**key)).last();
            in_url
                .map(|(_, value)| value.into_owned())
                .or_else(|| std::env::var(variable).ok().filter(|value| !value.is_empty()))
        };
        let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
        let address = given(&["hostaddr"], "PGHOSTADDR");
        let mode = match given(&["sslmode", "ssl-mode"], "PGSSLMODE") {
            Some(mode) => mode.parse().map_err(|_| bad("PGSSLMODE is not one of PostgreSQL's modes"))?,
            None if is_this_machine(address.as_deref().unwrap_or(&host)) => PgSslMode::Prefer,
            None => PgSslMode::VerifyFull,
        };
        let authority = given(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
        // libpq checks the certificate here, and sqlx does not.
        let mode = match mode {
            PgSslMode::Require if authority.is_some() => PgSslMode::VerifyCa,
            mode => mode,
        };
        let (user, port) = (options.get_username(), options.get_port());
        // Another address may be another server, which must be agreed to afresh.
        let at = address.filter(|address| *address != host).map(|address| format!("?hostaddr={address}"));
        let database = options.get_database().unwrap_or(user);
        let name = format!("postgres://{user}@{host}:{port}/{database}{}", at.unwrap_or_default());
        Ok(Self { options: options.ssl_mode(mode).application_name("raw").disable_statement_logging(), name })
    }
}

fn is_this_machine(host: &str) -> bool {
    host.starts_with('/')
        || host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
