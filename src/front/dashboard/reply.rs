//! Answers and refusals over HTTP.

use std::io::{self, Write};

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::front::problem::{self, Problem};

const CHOOSE_A_MODEL: &str = "choose one with the Model button, as in ollama/qwen3";

pub(super) type Reply<T = Json<Value>> = Result<T, Refusal>;

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    problem: Problem,
}

/// A problem as the page shows it.
#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Explanation {
    error: String,
    hint: Option<String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: &str) -> Self {
        Self { status, problem: Problem::runtime(message) }
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let status = match problem.status {
            _ if problem.is_not_found => StatusCode::NOT_FOUND,
            problem::USAGE => StatusCode::BAD_REQUEST,
            problem::BUSY => StatusCode::CONFLICT,
            _ if problem.is_conflict => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, problem }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(Explanation::from(self.problem))).into_response()
    }
}

impl From<Problem> for Explanation {
    fn from(Problem { message, hint, .. }: Problem) -> Self {
        let for_the_page = |hint: String| match hint.as_str() {
            problem::CHOOSE_A_MODEL => CHOOSE_A_MODEL.to_owned(),
            hint => hint.replace("with --agent", "with /agent").replace("another --model", "another model"),
        };
        Self { error: message, hint: hint.map(for_the_page) }
    }
}

/// Runs blocking work on another thread, so that the server's one thread stays free.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Reply<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Problem::runtime)??)
}

/// A body that `write` fills as fast as the browser takes it. A failure breaks the download off.
pub(super) fn streamed(write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static) -> Body {
    let (sender, mut pieces) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut out = ChannelWriter(sender);
        if let Err(error) = write(&mut out) {
            let _ = out.0.blocking_send(Err(error));
        }
    });
    Body::from_stream(futures_util::stream::poll_fn(move |context| pieces.poll_recv(context)))
}

struct ChannelWriter(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(bytes.to_vec()))
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
