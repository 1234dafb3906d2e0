//! Why a sync stopped.

use crate::model::error::Error;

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

    #[error("cannot connect to {remote}: {detail}")]
    #[non_exhaustive]
    Unreachable { remote: String, detail: String },

    #[error("cannot connect securely to {remote}: {detail}")]
    #[non_exhaustive]
    Tls { remote: String, detail: String },

    #[error("the connection to {remote} was lost: {detail}")]
    #[non_exhaustive]
    Lost { remote: String, detail: String },

    /// With its SQLSTATE.
    #[error("{remote} refused: {detail}")]
    #[non_exhaustive]
    Refused { remote: String, code: String, detail: String },

    #[error("the remote has format {found}, from a newer raw")]
    #[non_exhaustive]
    NewerRemote { found: i64 },

    #[error("the remote's tables are not as raw made them: {detail}")]
    #[non_exhaustive]
    Unexpected { detail: String },
}

impl SyncError {
    pub(super) fn connecting(remote: &str, error: sqlx::Error) -> Self {
        let remote = remote.to_owned();
        match error {
            sqlx::Error::Tls(cause) => Self::Tls { remote, detail: cause.to_string() },
            // This is how rustls refuses a certificate.
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                Self::Tls { remote, detail: cause.to_string() }
            }
            error => match Self::using(&remote, error) {
                Self::Lost { detail, .. } => Self::Unreachable { remote, detail },
                other => other,
            },
        }
    }

    pub(super) fn using(remote: &str, error: sqlx::Error) -> Self {
        let remote = remote.to_owned();
        match error {
            sqlx::Error::Database(refusal) => {
                let (code, detail) =
                    (refusal.code().unwrap_or_default().into_owned(), refusal.message().to_owned());
                // The server is going down, or has ended this connection.
                if code.starts_with("57P") || code == "25P03" {
                    Self::Lost { remote, detail }
                } else {
                    Self::Refused { remote, code, detail }
                }
            }
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                Self::Lost { remote, detail: "the other side closed it".into() }
            }
            sqlx::Error::Io(cause) => Self::Lost { remote, detail: cause.to_string() },
            other => Self::Lost { remote, detail: other.to_string() },
        }
    }

    pub(super) fn unexpected(error: impl ToString) -> Self {
        Self::Unexpected { detail: error.to_string() }
    }

    pub(super) fn has_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }
}
