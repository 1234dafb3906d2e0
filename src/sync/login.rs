//! Logging in: trying each server of an address, with and without TLS, in libpq's order.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Server};
use super::options::Options;
use super::tls::{self, Mode};
use super::{SyncError, password};

const DEFAULT_TIMEOUT_SECONDS: u32 = 15;
/// The SQLSTATE with which `pg_hba.conf` turns a connection away, as it may for having or lacking TLS.
const NOT_ADMITTED: &str = "28000";

pub(super) struct Login {
    pub(super) client: Client,
    /// Reads and writes the socket for the client. It ends when the client is dropped, or with what broke the connection.
    pub(super) task: JoinHandle<Result<(), tokio_postgres::Error>>,
}

/// Goes on to the next server if one cannot be reached, but not if one refuses the login.
pub(super) async fn log_in(address: &Address) -> Result<Login, SyncError> {
    let mut servers = Vec::from_iter(&address.servers);
    if address.options.get("load_balance_hosts") == Some("random") {
        servers.sort_by_cached_key(|_| uuid::Uuid::new_v4());
    }
    let mut failures = Vec::new();
    for server in servers {
        match log_in_to(address, server).await {
            Err(SyncError::Unreachable { detail, .. }) if address.servers.len() > 1 => {
                failures.push(format!("{}:{}: {detail}", server.host(), server.port));
            }
            outcome => return outcome,
        }
    }
    Err(SyncError::Unreachable { remote: address.name.clone(), detail: failures.join("; ") })
}

async fn log_in_to(address: &Address, server: &Server) -> Result<Login, SyncError> {
    let mode = Mode::of(&address.options, server)?;
    let first_mode = match mode {
        Mode::Disable | Mode::Allow => SslMode::Disable,
        Mode::Prefer => SslMode::Prefer,
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
    };
    let first_error = match attempt(address, server, mode, first_mode).await {
        Ok(login) => return Ok(login),
        Err(error) => error,
    };
    let second_mode = match mode {
        Mode::Allow if depends_on_tls(&first_error) => SslMode::Prefer,
        Mode::Prefer if depends_on_tls(&first_error) => SslMode::Disable,
        _ => return Err(first_error),
    };
    match attempt(address, server, mode, second_mode).await {
        // If both attempts fail in this way, the error of the attempt with TLS says more.
        Err(error) if mode == Mode::Prefer && depends_on_tls(&error) => Err(first_error),
        outcome => outcome,
    }
}

/// Whether the login might go otherwise with TLS, or without it.
fn depends_on_tls(error: &SyncError) -> bool {
    match error {
        SyncError::Tls { .. } | SyncError::FlawedCertificate { .. } | SyncError::NoChannelBinding { .. } => {
            true
        }
        // PgBouncer has one code for all its refusals, so only its message shows that it wants TLS.
        SyncError::Refused { code, detail, .. } => code == NOT_ADMITTED || detail == "SSL required",
        _ => false,
    }
}

async fn attempt(
    address: &Address,
    server: &Server,
    mode: Mode,
    ssl_mode: SslMode,
) -> Result<Login, SyncError> {
    let Address { name, options, .. } = address;
    let mut config = shared_config(options);
    config.user(&address.user).dbname(&address.database).port(server.port).ssl_mode(ssl_mode);
    config.host(server.host());
    if let Some(hostaddr) = server.hostaddr {
        config.hostaddr(hostaddr);
    }
    let password = password::find(address, server);
    if let Ok(password) = &password {
        config.password(password);
    }
    let tls = match ssl_mode {
        SslMode::Disable => None,
        _ => Some(MakeRustlsConnect::new(tls::client_config(options, mode)?)),
    };

    let seconds = options.number("connect_timeout").unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let limit = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds.into()) };
    match tokio::time::timeout(limit, connect(&config, tls)).await {
        Ok(outcome) => outcome.map_err(|error| SyncError::connecting(name, &error, password.err())),
        Err(_) => Err(SyncError::Unreachable { remote: name.clone(), detail: SyncError::silence(limit) }),
    }
}

async fn connect(config: &Config, tls: Option<MakeRustlsConnect>) -> Result<Login, tokio_postgres::Error> {
    if let Some(tls) = tls {
        let (client, connection) = config.connect(tls).await?;
        Ok(Login { client, task: tokio::spawn(connection) })
    } else {
        let (client, connection) = config.connect(NoTls).await?;
        Ok(Login { client, task: tokio::spawn(connection) })
    }
}

/// The settings that are the same for every server.
fn shared_config(options: &Options) -> Config {
    let mut config = Config::new();
    let application = options.get("application_name").or(options.get("fallback_application_name"));
    config.application_name(application.unwrap_or("raw"));
    if let Some(switches) = options.get("options") {
        config.options(switches);
    }
    config.channel_binding(match options.get("channel_binding") {
        Some("disable") => ChannelBinding::Disable,
        Some("require") => ChannelBinding::Require,
        _ => ChannelBinding::Prefer,
    });
    config.target_session_attrs(match options.get("target_session_attrs") {
        Some("read-write") => TargetSessionAttrs::ReadWrite,
        Some("read-only") => TargetSessionAttrs::ReadOnly,
        _ => TargetSessionAttrs::Any,
    });
    if options.get("sslnegotiation") == Some("direct") {
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    if options.get("load_balance_hosts") == Some("random") {
        config.load_balance_hosts(LoadBalanceHosts::Random);
    }

    config.keepalives(options.number("keepalives") != Some(0));
    // For each of these, zero asks for the system's default.
    let positive = |name| options.number(name).filter(|&number| number > 0);
    if let Some(seconds) = positive("keepalives_idle") {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval") {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count") {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = positive("tcp_user_timeout") {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    config
}
