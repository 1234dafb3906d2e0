//! The process of an MCP server that speaks on standard input and output.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::agent::tool::ToolContext;
use crate::agent::tool::process::prepare;
use crate::sys::process::{Lifetime, Tree};
use crate::sys::{programs, text};

/// How long the server has to exit after its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for the rest of a failed server's standard error.
const STDERR_WAIT: Duration = Duration::from_millis(300);
const LINE_BYTES: u64 = 4096;
const SHOWN_CHARS: usize = 300;
/// How many lines after an error are taken to be the rest of its report.
const LINES_AFTER_ERROR: usize = 3;

pub(super) struct Child {
    tree: Tree,
    /// The latest line of its standard error that is worth showing.
    error_line: watch::Receiver<Option<String>>,
}

impl Child {
    pub(super) fn spawn(
        program: &Path,
        args: &[String],
        env: &BTreeMap<String, String>,
        context: &ToolContext,
    ) -> Result<Self, String> {
        let start = || {
            let (errors, error_writer) = std::io::pipe()?;
            let mut command = Command::from(programs::command(program));
            command.args(args).envs(env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(error_writer);
            prepare(&mut command, context.session.workspace().path(), context.hidden_variables);
            let tree = Tree::spawn(command, Lifetime::MayOutliveUs)?;
            let (latest, error_line) = watch::channel(None);
            // This needs a thread, because no async task runs between turns and a full pipe would block the
            // server.
            std::thread::Builder::new().spawn(move || listen(errors, &latest))?;
            Ok(Self { tree, error_line })
        };
        start().map_err(|error: std::io::Error| format!("cannot run {}: {error}", program.display()))
    }

    pub(super) fn pipes(&mut self) -> Result<(ChildStdout, ChildStdin), String> {
        let leader = &mut self.tree.leader;
        leader.stdout().take().zip(leader.stdin().take()).ok_or("it has no pipes".into())
    }

    /// The last error line of a server that has failed.
    pub(super) async fn last_error_line(child: Option<&Self>) -> Option<String> {
        let mut error_line = child?.error_line.clone();
        // The condition never holds, so this waits until standard error closes or the time is up.
        let _ = timeout(STDERR_WAIT, error_line.wait_for(|_| false)).await;
        error_line.borrow().clone()
    }

    /// Waits for the server to exit once its input is closed. It then gets SIGTERM, and is finally killed on
    /// drop.
    pub(super) async fn end(mut self) {
        if timeout(GRACE, self.tree.leader.inner_mut().wait()).await.is_err() {
            self.tree.ask_to_end();
            let _ = timeout(GRACE, self.tree.leader.inner_mut().wait()).await;
        }
    }
}

/// Keeps the most useful line of standard error in `latest`. A crash report often ends in a trace or a
/// version number, so a line that names an error is not replaced by the few lines after it.
fn listen(errors: PipeReader, latest: &watch::Sender<Option<String>>) {
    let mut errors = BufReader::new(errors);
    let mut line = Vec::new();
    let mut since_error = usize::MAX;
    while errors.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        let is_indented = line.first().is_some_and(u8::is_ascii_whitespace);
        let words = text::one_line(&String::from_utf8_lossy(&std::mem::take(&mut line)), SHOWN_CHARS);
        if is_indented || words.is_empty() {
            continue;
        }
        since_error = if words.to_lowercase().contains("error") { 0 } else { since_error.saturating_add(1) };
        if !(1..=LINES_AFTER_ERROR).contains(&since_error) {
            latest.send_replace(Some(words));
        }
    }
}
