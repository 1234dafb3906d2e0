//! Finding other programs, and starting them as a person's shell would.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What Windows tries after a program's name. Node installs an agent as a `.cmd` file.
const WINDOWS_ENDINGS: [&str; 4] = [".exe", ".com", ".cmd", ".bat"];

/// The paths at which a program of this `name` would be found.
pub(crate) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let endings: &[&str] = if cfg!(windows) { &WINDOWS_ENDINGS } else { &[""] };
    let in_folder =
        move |folder: PathBuf| endings.iter().map(move |ending| folder.join(format!("{name}{ending}")));
    folders.into_iter().filter(|folder| folder.is_absolute()).flat_map(in_folder)
}

/// The program that a shell would run for this `name`.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    on_path(name).find(|path| path.is_file())
}

/// Like [`Command::new`], which on Windows finds only an `.exe`. Rust quotes the arguments for a `.cmd` file itself.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let program = Path::new(&program);
    let bare_name = program.to_str().filter(|_| cfg!(windows) && program.components().count() == 1);
    Command::new(bare_name.and_then(find).as_deref().unwrap_or(program))
}

/// Has `command` take this process's place. It returns only if that could not be started.
#[cfg(unix)]
pub(crate) fn hand_over_to(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

/// Windows cannot replace a process, so this one waits. Ctrl+C reaches both, and is for the other to answer.
#[cfg(windows)]
pub(crate) fn hand_over_to(command: &mut Command) -> io::Error {
    #[cfg(feature = "agent")]
    let _ = super::signals::listen();
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Keeps `command` from ending with this process's terminal, or at a Ctrl+C there.
#[cfg(unix)]
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    std::os::unix::process::CommandExt::process_group(command, 0)
}

#[cfg(windows)]
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW)
}
