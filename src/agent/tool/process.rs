//! Running a shell command and collecting all that it prints.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::{Output, ToolError, ToolResult, failed};
use crate::sys::process::{self, Lifetime, Tree};

const READ_BYTES: usize = 64 << 10;
/// How long to keep reading after the shell has exited. A process that it started may hold the pipe open
/// forever.
const LINGER: Duration = Duration::from_millis(200);
/// How many more reads are made after the shell has exited, in case a process that it started keeps writing.
const MAX_READS_AFTER_EXIT: i32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// Passes output on as it comes.
pub(crate) type Echo<'a> = &'a dyn Fn(Stream, &[u8]);

pub(crate) struct Shell<'a> {
    pub(crate) command: &'a str,
    pub(crate) directory: &'a Path,
    pub(crate) hidden_variables: &'a [String],
    pub(crate) stdin: Stdio,
    /// Keeps standard error apart, at the cost of its exact order with standard output.
    pub(crate) separates_stderr: bool,
}

type Pipe = Box<dyn AsyncRead + Unpin>;

/// A shell that is running.
pub(super) struct Process {
    tree: Tree,
    out: Option<Pipe>,
    err: Option<Pipe>,
}

impl Shell<'_> {
    /// Runs the command to its end, and returns its exit status, or `None` if it was stopped.
    pub(crate) async fn run(
        self,
        timeout: Duration,
        cancel: &CancellationToken,
        output: &mut Output,
        echo: Echo<'_>,
    ) -> ToolResult<Option<i32>> {
        let mut process = self.spawn(Lifetime::MayOutliveUs)?;
        let mut dropped = 0;
        let collect = process.wait(|stream, bytes| {
            echo(stream, bytes);
            let kept = bytes.len().min(usize::try_from(output.spool.room()).unwrap_or(usize::MAX));
            dropped += bytes.len() - kept;
            output.write(&bytes[..kept])
        });
        let ending = tokio::select! {
            biased;
            () = cancel.cancelled() => Err("cancelled".to_owned()),
            () = tokio::time::sleep(timeout) => Err(format!("stopped after {} ms", timeout.as_millis())),
            status = collect => Ok(status?),
        };
        if dropped > 0 {
            output
                .notes
                .push(format!("the last {dropped} bytes passed the limit of 1 GiB, and were not saved"));
        }
        output.failed = ending != Ok(0);
        match &ending {
            Ok(0) => {}
            Ok(status) => output.notes.push(format!("exit status {status}")),
            Err(reason) => output.notes.push(reason.clone()),
        }
        Ok(ending.ok())
    }

    pub(super) fn spawn(self, lifetime: Lifetime) -> ToolResult<Process> {
        let (shell, directory) = (process::shell_name(), self.directory.display());
        self.start(lifetime).map_err(|error| failed(format!("cannot start {shell} in {directory}: {error}")))
    }

    fn start(self, lifetime: Lifetime) -> std::io::Result<Process> {
        let (out, out_writer) = std::io::pipe()?;
        let (err, err_writer) = if self.separates_stderr {
            let (reader, writer) = std::io::pipe()?;
            (Some(reader), writer)
        } else {
            (None, out_writer.try_clone()?)
        };
        let mut command = process::shell(self.command, lifetime);
        command.stdin(self.stdin).stdout(out_writer).stderr(err_writer);
        prepare(&mut command, self.directory, self.hidden_variables);
        let tree = Tree::spawn(command, lifetime)?;
        Ok(Process {
            tree,
            out: Some(process::async_reader(out)?),
            err: err.map(process::async_reader).transpose()?,
        })
    }
}

impl Process {
    /// Hands all output to `take`, and returns the exit status as a shell would give it.
    pub(super) async fn wait(
        &mut self,
        mut take: impl FnMut(Stream, &[u8]) -> ToolResult,
    ) -> ToolResult<i32> {
        let mut out = vec![0; READ_BYTES];
        let mut err = vec![0; READ_BYTES];
        let mut status: Option<ExitStatus> = None;
        let mut reads_left = MAX_READS_AFTER_EXIT;
        while status.is_none() || (self.out.is_some() || self.err.is_some()) && reads_left > 0 {
            tokio::select! {
                Some(bytes) = read(&mut self.out, &mut out) => take(Stream::Out, bytes?)?,
                Some(bytes) = read(&mut self.err, &mut err) => take(Stream::Err, bytes?)?,
                ended = self.tree.leader.inner_mut().wait(), if status.is_none() => status = Some(ended.map_err(failed)?),
                () = tokio::time::sleep(LINGER), if status.is_some() => break,
            }
            if status.is_some() {
                reads_left -= 1;
            }
        }
        self.tree.release();
        Ok(status.and_then(process::status_number).unwrap_or(1))
    }
}

/// Reads from `pipe`, or returns `None` if it is closed. At the end of the stream it returns no bytes and
/// closes the pipe.
async fn read<'a>(pipe: &mut Option<Pipe>, buffer: &'a mut [u8]) -> Option<Result<&'a [u8], ToolError>> {
    let count = pipe.as_mut()?.read(buffer).await;
    if matches!(count, Ok(0)) {
        *pipe = None;
    }
    Some(count.map(|count| &buffer[..count]).map_err(failed))
}

/// Has `command` start in `directory`, and without the `hidden_variables`, unless it sets them itself.
pub(super) fn prepare(command: &mut Command, directory: &Path, hidden_variables: &[String]) {
    for variable in hidden_variables {
        if !command.as_std().get_envs().any(|(name, _)| name == variable.as_str()) {
            command.env_remove(variable);
        }
    }
    command.current_dir(directory).env("PWD", directory);
}
