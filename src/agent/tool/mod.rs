//! The tools that a model can call.

mod bash;
mod files;
mod jobs;
mod mcp;
mod process;
mod sessions;
pub(crate) mod skill;
mod web;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub(crate) use self::files::FileEdit;
pub(crate) use self::jobs::Jobs;
pub(crate) use self::mcp::Server;
pub(crate) use self::process::{Echo, Shell, Stream};
use super::provider::ToolSpec;
use crate::model::error::Error;
use crate::model::message::Image;
use crate::model::prices::Prices;
use crate::store::{SessionWriter, Spool, Store};

/// What a tool works with.
pub(crate) struct ToolContext<'a> {
    pub(crate) session: &'a SessionWriter,
    /// The store on disk. Under `--no-save`, the session itself is in another store.
    pub(crate) history: &'a Store,
    /// Environment variables that no process is given.
    pub(crate) hidden_variables: &'a [String],
    pub(crate) jobs: &'a Jobs,
    pub(crate) prices: &'a Prices,
    pub(crate) max_output_bytes: usize,
    /// How long a server may take to answer.
    pub(crate) timeout: std::time::Duration,
    pub(crate) cancel: &'a CancellationToken,
}

/// What a tool has produced so far. It is saved whether or not the tool succeeds.
pub(crate) struct Output {
    pub(crate) spool: Spool,
    pub(crate) images: Vec<Image>,
    pub(crate) notes: Vec<String>,
    pub(crate) failed: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    /// The model is told, and the turn goes on.
    #[error("{0}")]
    Failed(String),
    /// The output cannot be saved, which ends the turn.
    #[error(transparent)]
    Store(#[from] Error),
}

pub(crate) type ToolResult<T = ()> = Result<T, ToolError>;

impl Output {
    pub(crate) fn new(store: &Store) -> Self {
        Self { spool: store.spool(), images: Vec::new(), notes: Vec::new(), failed: false }
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) -> ToolResult {
        Ok(self.spool.write(bytes.as_ref())?)
    }
}

/// A tool that needs nothing but a [`ToolContext`].
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Bash,
    ReadFile,
    WriteFile,
    EditFile,
    Sessions,
    WebFetch,
}

impl Builtin {
    pub(crate) fn spec(self) -> ToolSpec {
        match self {
            Self::Bash => bash::spec(),
            Self::ReadFile => files::read_spec(),
            Self::WriteFile => files::write_spec(),
            Self::EditFile => files::edit_spec(),
            Self::Sessions => sessions::spec(),
            Self::WebFetch => web::spec(),
        }
    }

    pub(crate) async fn run(
        self,
        arguments: &str,
        context: &ToolContext<'_>,
        output: &mut Output,
        echo: Echo<'_>,
    ) -> ToolResult {
        match self {
            Self::Bash => bash::run(parse(arguments)?, context, output, echo).await,
            Self::ReadFile => files::read(parse(arguments)?, context, output),
            Self::WriteFile => files::write(parse(arguments)?, context, output),
            Self::EditFile => files::edit(parse(arguments)?, context, output),
            Self::Sessions => sessions::run(parse(arguments)?, context, output),
            Self::WebFetch => web::run(parse(arguments)?, context, output).await,
        }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(arguments: &str) -> ToolResult<T> {
    crate::sys::json::parse(arguments.as_bytes())
        .map_err(|error| failed(format!("the arguments are not valid: {error}")))
}

pub(crate) fn failed(reason: impl ToString) -> ToolError {
    ToolError::Failed(reason.to_string())
}

pub(crate) fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}
