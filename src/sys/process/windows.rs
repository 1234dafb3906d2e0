//! On Windows a tree of processes is a job object. The shell is the bash of Git for Windows, or else cmd.

use std::io::{self, PipeReader, Read};
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::sync::LazyLock;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::process::Command;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

use super::Lifetime;
use crate::sys::{folders, programs};

const PIPE_BYTES: usize = 64 << 10;
/// Windows gives the main thread a stack of only 1 MiB, and the other systems give this much.
const MAIN_STACK_BYTES: usize = 8 << 20;

/// It is looked for from `git`, as a `bash` on the PATH may be the one that starts WSL.
static GIT_BASH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let git = programs::find("git")?;
    git.ancestors().skip(2).take(2).map(|top| top.join(r"bin\bash.exe")).find(|path| path.is_file())
});

/// A child and its descendants. Dropping this ends them all.
pub(crate) struct Tree {
    pub(crate) leader: Box<dyn ChildWrapper>,
    is_released: bool,
}

/// Runs `main` as the other systems would.
pub(crate) fn run_main(main: fn() -> ExitCode) -> ExitCode {
    keep_standard_streams_from_children();
    // The older console prints colour codes as text until it is asked to obey them.
    anstyle_query::windows::enable_ansi_colors();
    match std::thread::Builder::new().stack_size(MAIN_STACK_BYTES).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}

/// Otherwise a child inherits them beside the streams that it is given. Whoever reads our output would then wait for the
/// child too, as an agent would for the import that its hook leaves running.
#[allow(unsafe_code, reason = "the standard library has no stable call for this")]
fn keep_standard_streams_from_children() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: The call only changes a flag, and fails harmlessly if the handle is not open.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

pub(crate) fn shell_name() -> &'static str {
    if GIT_BASH.is_some() { "bash" } else { "cmd.exe" }
}

pub(crate) fn shell(line: &str, _lifetime: Lifetime) -> Command {
    let Some(bash) = &*GIT_BASH else {
        // With /s, cmd takes off the outer quotes and leaves the rest as it was typed.
        let mut command = Command::new(folders::path_from_env("ComSpec").unwrap_or(shell_name().into()));
        command.raw_arg(format!("/d /s /c \"{line}\""));
        return command;
    };
    // This bash splits its arguments by rules of its own, which lose backslashes. A variable arrives unchanged.
    let mut command = Command::new(bash);
    command.args(["-c", "eval \"$RAW_COMMAND_LINE\""]).env("RAW_COMMAND_LINE", line);
    command
}

impl Tree {
    pub(crate) fn spawn(command: Command, lifetime: Lifetime) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        if lifetime == Lifetime::EndsWithUs {
            command.wrap(KillOnDrop);
        }
        Ok(Self { leader: command.wrap(JobObject).spawn()?, is_released: false })
    }

    /// Windows has no way to ask.
    pub(crate) fn ask_to_end(&self) {}

    /// Keeps a drop from ending what the leader has left running, unless the tree is to end with us.
    pub(crate) fn release(&mut self) {
        self.is_released = true;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.is_released {
            let _ = self.leader.start_kill();
        }
    }
}

pub(crate) fn status_number(status: ExitStatus) -> Option<i32> {
    status.code()
}

/// Such a pipe can only be read by blocking. That gets a plain thread, which a runtime does not wait for when it ends.
pub(crate) fn async_reader(mut pipe: PipeReader) -> io::Result<Box<dyn AsyncRead + Unpin>> {
    let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; PIPE_BYTES];
        while let Ok(count @ 1..) = pipe.read(&mut buffer)
            && runtime.block_on(writer.write_all(&buffer[..count])).is_ok()
        {}
    })?;
    Ok(Box::new(reader))
}
