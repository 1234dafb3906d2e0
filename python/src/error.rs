//! Turning the library's errors into the exceptions of `raw_sessions.errors`.

use std::error::Error as _;

use pyo3::prelude::*;
use raw_sessions::{Error, ErrorKind};

/// Why a call failed. It can be made without the GIL.
pub(crate) enum Failure {
    Store(Error),
    Invalid(String),
    /// No session has this name.
    Unnamed(String),
    /// Names what was used after it was closed.
    Closed(&'static str),
    Forked,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Failure {
    pub(crate) fn into_exception(self, py: Python<'_>) -> PyErr {
        let (class, message) = match self {
            Self::Store(error) => (class_of(&error), describe(&error)),
            Self::Invalid(reason) => ("InvalidInputError", reason),
            Self::Unnamed(name) => ("NotFoundError", format!("no session has the id or the name {name:?}")),
            Self::Closed(what) => ("ClosedError", format!("the {what} is closed")),
            Self::Forked => (
                "ForkError",
                "this process was forked while a store was open, and SQLite cannot be carried across a fork: open \
                 the store only after forking, close it before, or start processes with \
                 multiprocessing.get_context(\"spawn\")"
                    .to_owned(),
            ),
        };
        let exception =
            py.import("raw_sessions.errors").and_then(|errors| errors.call_method1(class, (message,)));
        exception.map_or_else(|failed| failed, PyErr::from_value)
    }
}

fn class_of(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::InvalidInput => "InvalidInputError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Busy => "BusyError",
        ErrorKind::Conflict => "ConflictError",
        ErrorKind::Damaged => "DamagedError",
        ErrorKind::NewerStore => "NewerStoreError",
        ErrorKind::StorageFull => "StorageFullError",
        ErrorKind::PermissionDenied => "PermissionDeniedError",
        _ => "Error",
    }
}

/// The error with its causes, and the way out if there is a usual one.
fn describe(error: &Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        message += &format!(": {cause}");
    }
    let hint = match error.kind() {
        ErrorKind::Busy => "; nothing was changed, so try again once that has ended",
        ErrorKind::Damaged => "; `raw sessions verify` checks the whole store",
        ErrorKind::NewerStore => "; upgrade raw-sessions-python",
        _ => "",
    };
    message + hint
}
