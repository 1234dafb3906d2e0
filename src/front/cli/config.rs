//! `raw config`

use std::io::Write;

use crate::config::{self, STARTER};
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::error::IoContext;
use crate::sys::printable::printable_line;
use crate::sys::private;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Write a starter config file, unless one exists
    Init,
    /// Print the path of the global config file
    Path,
}

pub(super) fn run(command: Command, screen: Screen) -> Result<(), Problem> {
    let path = config::global_path()?;
    if let Command::Init = command {
        if path.symlink_metadata().is_ok() {
            return Err(Problem::runtime(format!("{} exists already", path.display()))
                .hint("edit it, or move it aside"));
        }
        let folder = private::parent_of(&path);
        private::create_folder(folder)?;
        let mut file = private::temporary_file(folder)?;
        file.write_all(STARTER.as_bytes()).on("write", &path)?;
        private::create_from(file, &path).on("write", &path)?;
        screen.status("Wrote a config for a local Ollama server. Edit its model to use another:");
    }
    screen.print(printable_line(path.display()))
}
