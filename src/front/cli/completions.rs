//! `raw completions`

use std::path::PathBuf;

use clap::CommandFactory;

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::error::IoContext;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Args {
    shell: Option<clap_complete::Shell>,
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    man_pages: Option<PathBuf>,
}

pub(super) fn run(Args { shell, man_pages }: Args, screen: Screen) -> Result<(), Problem> {
    let mut command = super::Cli::command();
    if let Some(folder) = man_pages {
        let written = std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command.clone(), &folder));
        written.on("write", &folder)?;
    }
    let Some(shell) = shell else { return Ok(()) };
    // Not straight to standard output, where a closed pipe would make it panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "raw", &mut script);
    screen.print(String::from_utf8_lossy(&script).trim_end())
}
