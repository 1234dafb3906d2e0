//! Why one file could not be imported.

use std::io;

use crate::model::error::Error;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SourceError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("cannot read it")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    /// A read that resumed at a bookmark must start again further back. `Sink::log` handles this.
    #[error("a record refers to one that has not been read")]
    NeedsEarlier,
    /// The file does not fit the read budget. It is set aside for a command with a larger budget.
    #[error("it is too long to be read now")]
    TooLong,
}

pub(crate) type SourceResult<T = ()> = std::result::Result<T, SourceError>;

pub(crate) fn invalid(reason: impl ToString) -> SourceError {
    SourceError::Invalid(reason.to_string())
}
