//! The states of a file that history knows, from what agents read, wrote and edited.
//!
//! `reads` and `reports` say what one call has seen of the file, `apply` makes an edit, `commands` tells whether a
//! shell command may have changed the file unseen, and `timeline` puts these together.

mod apply;
mod commands;
mod reads;
mod reports;
mod timeline;

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use self::reports::Reports;
use self::timeline::Timeline;
use crate::model::edit::{self, Action};
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::store::{Item, Store};

/// One state of a file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileVersion {
    /// Its place in the list, from 1 for the oldest.
    pub version: usize,
    /// When the call was made that it is known from.
    pub created_at: Timestamp,
    /// The session that made the call, or that delegated the run which did.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// The delegated run that made the call, if it was not the session itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The anchor of the call.
    pub anchor: Anchor,
    /// The agent that made the call.
    pub source: String,
    /// What the call did.
    pub event: Event,
    /// Whether its text is known, whole and for certain.
    pub whole: bool,
    /// Why it is not whole, unless it is, or is a deletion.
    pub doubt: Option<Doubt>,
    /// The size of its text, if it has any.
    pub bytes: Option<usize>,
    /// The SHA-256 of its text in hexadecimal, if it is whole.
    pub sha256: Option<String>,
    /// Its text, with no secret masked. Unless the version is `whole`, this is only the likeliest text.
    #[serde(skip)]
    pub text: Option<Arc<str>>,
}

/// How a version is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// An agent read it.
    Read,
    /// It is what an edit or a write replaced.
    Replaced,
    /// An agent wrote all of it.
    Written,
    /// It is the result of an edit or a patch.
    Edited,
    /// An agent deleted the file, or moved it away.
    Deleted,
}

/// Why a version is not whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Doubt {
    #[error("only the edit is known, not the rest of the file")]
    OnlyTheEdit,
    #[error("a shell command may have changed the file before the edit")]
    Command,
    #[error("the file may have changed since another session saw it")]
    OtherSession,
    #[error("the call has no result, so it may not have run")]
    NoResult,
    #[error("the read does not show how its lines end")]
    LineEnds,
    #[error("the agent could not decode some of its bytes")]
    Encoding,
    #[error("a secret in it has been redacted")]
    Redacted,
}

/// The versions of the file at `path`, oldest first. The file need not exist any more.
///
/// What shell commands and people did to the file is known only once an agent has read it again.
pub fn of_file(store: &Store, path: impl AsRef<Path>) -> Result<Vec<FileVersion>> {
    let store = &store.exact();
    let calls = store.file_calls(path.as_ref(), None)?;
    let reports = Reports::of(store, calls.iter().map(|it| (it.session.id, &it.call)))?;
    Timeline::of(store, &calls, &reports)
}

/// The text that `call` overwrote, if it is a write of a whole file and session `id` knows that for certain. Secrets
/// are masked if `store` masks them.
pub(crate) fn overwritten_by(store: &Store, id: SessionId, call: &Item) -> Result<Option<String>> {
    let exact = &store.exact();
    let edits = edit::edits(call.message.tool().unwrap_or_default(), &exact.bytes(&call.message.content)?);
    let [edit] = &edits[..] else { return Ok(None) };
    if edit.action != Action::Write {
        return Ok(None);
    }
    let holder = exact.session(id)?;
    let root = exact.root_of(id)?;
    let text = match Reports::of(exact, [(root, call)])?.take(root, call) {
        Some(report) => report.before,
        None => {
            let mut calls = exact.file_calls(&holder.workspace.path().join(&edit.path), Some(root))?;
            let Some(index) = calls.iter().position(|it| it.holder == id && it.call.anchor == call.anchor)
            else {
                return Ok(None);
            };
            calls.truncate(index + 1);
            Timeline::before_last(exact, &calls)?
        }
    };
    Ok(text.filter(|text| !text.is_empty()).map(|text| store.masked_from_outside(text)))
}
