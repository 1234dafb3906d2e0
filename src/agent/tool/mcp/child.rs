//! The process of an MCP server that speaks on standard input and output.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::agent::tool::ToolContext;
use crate::agent::tool::process::Group;
use crate::sys::text;

/// How long it has to end after its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How long the end of its errors is waited for.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(300);
const LINE_BYTES: u64 = 4096;
const SHOWN_CHARS: usize = 300;

pub(super) struct Child {
    group: Group,
    /// The latest line of its standard error that is worth showing.
    complaint: watch::Receiver<Option<String>>,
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
            let mut command = Command::new(program);
            command.args(args).envs(env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(error_writer);
            let group = Group::spawn(command, context.session.workspace().path(), context.hidden_variables)?;
            let (latest, complaint) = watch::channel(None);
            // A thread, as no task runs between turns, and a full pipe would stop the server.
            std::thread::Builder::new().spawn(move || listen(errors, &latest))?;
            Ok(Self { group, complaint })
        };
        start().map_err(|error: std::io::Error| format!("cannot run {}: {error}", program.display()))
    }

    pub(super) fn pipes(&mut self) -> Result<(ChildStdout, ChildStdin), String> {
        let leader = &mut self.group.leader;
        leader.stdout().take().zip(leader.stdin().take()).ok_or("it has no pipes".into())
    }

    /// The last error line of a server that has failed.
    pub(super) async fn last_words(child: Option<&Self>) -> Option<String> {
        let mut complaint = child?.complaint.clone();
        let _ = timeout(LAST_WORDS_WAIT, complaint.wait_for(|_| false)).await;
        complaint.borrow().clone()
    }

    /// Its input has been closed. What has not ended after that and a SIGTERM is killed.
    pub(super) async fn end(mut self) {
        if timeout(GRACE, self.group.leader.inner_mut().wait()).await.is_err() {
            self.group.signal(Signal::TERM);
            let _ = timeout(GRACE, self.group.leader.inner_mut().wait()).await;
        }
    }
}

/// A runtime ends its report of a crash with a trace or its own version, so a line that names an error outranks them.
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
        if !(1..=3).contains(&since_error) {
            latest.send_replace(Some(words));
        }
    }
}
