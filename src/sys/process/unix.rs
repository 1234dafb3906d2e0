//! On Linux and macOS a tree of processes is a process group, and the shell is bash.

use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncRead;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::Lifetime;

/// A prefix for a command line that kills its process group when standard input closes. That happens however raw exits.
const WATCHDOG: &str =
    "exec 3<&0 </dev/null; { read -r <&3; kill -KILL 0; } &>/dev/null & disown; exec 3<&-; ";

/// A child and its descendants. Dropping this ends them all.
pub(crate) struct Tree {
    pub(crate) leader: Box<dyn ChildWrapper>,
    group: Option<Pid>,
    _lifeline: Option<PipeWriter>,
}

pub(crate) fn run_main(main: fn() -> ExitCode) -> ExitCode {
    main()
}

pub(crate) fn shell_name() -> &'static str {
    "bash"
}

pub(crate) fn shell(line: &str, lifetime: Lifetime) -> Command {
    let watchdog = if lifetime == Lifetime::EndsWithUs { WATCHDOG } else { "" };
    let mut command = Command::new(shell_name());
    command.args(["-c", "--", &format!("{watchdog}{line}")]);
    command
}

impl Tree {
    /// To end with us, `command` must be a [`shell`] of that lifetime, and it gets no input.
    pub(crate) fn spawn(mut command: Command, lifetime: Lifetime) -> io::Result<Self> {
        let mut lifeline = None;
        if lifetime == Lifetime::EndsWithUs {
            let (reader, writer) = io::pipe()?;
            command.stdin(reader);
            lifeline = Some(writer);
        }
        // A new Unix session has no controlling terminal, so a password prompt fails instead of hanging.
        let leader = CommandWrap::from(command).wrap(ProcessSession).spawn()?;
        Ok(Self {
            group: leader.id().and_then(|id| Pid::from_raw(id.cast_signed())),
            leader,
            _lifeline: lifeline,
        })
    }

    pub(crate) fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    /// Keeps a drop from ending what the leader has left running, unless the tree is to end with us.
    pub(crate) fn release(&mut self) {
        self.group = None;
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// The exit status as a shell would give it.
pub(crate) fn status_number(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}

pub(crate) fn async_reader(pipe: PipeReader) -> io::Result<Box<dyn AsyncRead + Unpin>> {
    Ok(Box::new(Receiver::from_owned_fd(pipe.into())?))
}
