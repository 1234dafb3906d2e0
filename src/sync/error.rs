//! Why a sync stopped.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use rustls::CertificateError;

use super::certificate;
use crate::model::error::Error;
use crate::sys::human;

/// A sync that stopped. What it had committed stays, and the next one goes on from there.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum SyncError {
    #[error(transparent)]
    Store(#[from] Error),

    /// [`Question::FirstPush`](super::Question::FirstPush) did not get a yes.
    #[error("nothing was synced")]
    Declined,

    #[error("cannot use that remote: {reason}")]
    #[non_exhaustive]
    Address { reason: &'static str },

    /// An option of the URL, or a `PG…` variable, cannot be honoured. The `remedy` says what to do about it.
    #[error("cannot use that remote: {option} {problem}")]
    #[non_exhaustive]
    BadOption { option: String, problem: String, remedy: String },

    #[error("cannot connect to {remote}: {detail}")]
    #[non_exhaustive]
    Unreachable { remote: String, detail: String },

    #[error("cannot connect securely to {remote}: {detail}")]
    #[non_exhaustive]
    Tls { remote: String, detail: String },

    /// The certificate's authority cannot be checked until the certificate is issued again.
    #[error("cannot connect securely to {remote}: its certificate {flaw}")]
    #[non_exhaustive]
    FlawedCertificate { remote: String, flaw: &'static str },

    #[error("cannot connect securely to {remote}: channel_binding is required, but this login offers none")]
    #[non_exhaustive]
    NoChannelBinding { remote: String },

    #[error("{remote} asks for a password, but {detail}")]
    #[non_exhaustive]
    NoPassword { remote: String, detail: String },

    #[error("cannot log in to {remote}: {detail}")]
    #[non_exhaustive]
    Login { remote: String, detail: String },

    #[error("the connection to {remote} was lost: {detail}")]
    #[non_exhaustive]
    Lost { remote: String, detail: String },

    /// The `code` is its SQLSTATE.
    #[error("{remote} refused: {detail}")]
    #[non_exhaustive]
    Refused { remote: String, code: String, cause: Refusal, detail: String },

    #[error("the remote has format {found}, from a newer raw")]
    #[non_exhaustive]
    NewerRemote { found: i64 },

    /// The role that owns the tables must first call [`set_up_for_originals`](super::set_up_for_originals).
    #[error("{remote} is not set up for originals")]
    #[non_exhaustive]
    NoOriginals { remote: String },

    #[error("the remote's tables are not as raw made them: {detail}")]
    #[non_exhaustive]
    Unexpected { detail: String },
}

/// Why a server or a pooler refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The role or its password is wrong.
    Password,
    /// It wants a client certificate.
    ClientCertificate,
    /// No line of its `pg_hba.conf` admits this role, database and encryption.
    HostRules,
    /// It has no such database.
    NoDatabase,
    /// The role may not connect to the database.
    MayNotConnect,
    /// The role may not use raw's tables, or create them.
    NoPrivilege,
    /// It is a standby.
    ReadOnly,
    /// The pooler does not pass startup options on.
    PoolerOptions,
    /// The pooler allows no transactions.
    StatementPooling,
    /// The pooler does not list the database.
    NoPooledDatabase,
    /// Any other reason.
    Other,
}

impl Refusal {
    /// Some codes stand for several causes, which only the server's message tells apart.
    fn of(code: &str, message: &str) -> Self {
        match code {
            "28000" if message.contains("client certificate") => Self::ClientCertificate,
            "28000" if message.contains("pg_hba.conf") => Self::HostRules,
            "28P01" | "28000" => Self::Password,
            // PgBouncer has this one code for all its refusals.
            "08P01" if message.contains("authentication failed") => Self::Password,
            "08P01" if message.contains("unsupported startup parameter") => Self::PoolerOptions,
            "08P01" if message.contains("statement pooling") => Self::StatementPooling,
            "08P01" if message.contains("no such database") => Self::NoPooledDatabase,
            "3D000" => Self::NoDatabase,
            "42501" if message.contains("for database") => Self::MayNotConnect,
            "42501" => Self::NoPrivilege,
            "25006" => Self::ReadOnly,
            _ => Self::Other,
        }
    }
}

impl SyncError {
    pub(super) fn bad_option(option: &str, problem: impl ToString, remedy: impl ToString) -> Self {
        Self::BadOption {
            option: option.to_owned(),
            problem: problem.to_string(),
            remedy: remedy.to_string(),
        }
    }

    /// `no_password` says why the login had no password, if it had none.
    pub(super) fn connecting(
        remote: &str,
        error: &tokio_postgres::Error,
        no_password: Option<String>,
    ) -> Self {
        let remote = remote.to_owned();
        if let Some(error) = tls_cause(error) {
            return Self::from_tls(remote, error);
        }
        // tokio-postgres shows the kind of an error only in its text.
        let detail = detail_of(error);
        match (error.to_string().as_str(), detail.as_str()) {
            (_, "password missing") => Self::NoPassword { remote, detail: no_password.unwrap_or_default() },
            (_, "server did not use channel binding") => Self::NoChannelBinding { remote },
            ("authentication error", _) => Self::Login { remote, detail },
            ("error performing TLS handshake", _) => Self::Tls { remote, detail },
            _ => match Self::using(&remote, error) {
                Self::Lost { detail, .. } => Self::Unreachable { remote, detail },
                other => other,
            },
        }
    }

    fn from_tls(remote: String, error: &rustls::Error) -> Self {
        if let Some(flaw) = certificate::flaw(error) {
            return Self::FlawedCertificate { remote, flaw };
        }
        let detail = match error {
            rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
                "its certificate is not from a trusted authority".to_owned()
            }
            other => other.to_string(),
        };
        Self::Tls { remote, detail }
    }

    pub(super) fn using(remote: &str, error: &tokio_postgres::Error) -> Self {
        let remote = remote.to_owned();
        let Some(refusal) = error.as_db_error() else {
            return Self::Lost { remote, detail: detail_of(error) };
        };
        let code = refusal.code().code().to_owned();
        let detail = refusal.message().to_owned();
        // The server is going down, or has ended this connection.
        if code.starts_with("57P") || code == "25P03" {
            Self::Lost { remote, detail }
        } else {
            Self::Refused { remote, cause: Refusal::of(&code, &detail), code, detail }
        }
    }

    /// The detail of an error about a server that said nothing for as long as `limit`.
    pub(super) fn silence(limit: Duration) -> String {
        format!("no answer in {}", human::count(limit.as_secs(), "second"))
    }

    pub(super) fn unexpected(error: impl ToString) -> Self {
        Self::Unexpected { detail: error.to_string() }
    }

    pub(super) fn has_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn tls_cause(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    io_cause(error)?.get_ref()?.downcast_ref()
}

fn detail_of(error: &tokio_postgres::Error) -> String {
    if error.is_closed() || io_cause(error).is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
    {
        return "the other side closed it".to_owned();
    }
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}
