//! `raw completions`

use std::io;
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::error::IoContext;

const EXAMPLES: &str = "\
Examples:
  source <(raw completions bash)                       Turn on completions in this shell
  raw completions --man-pages ~/.local/share/man/man1  Install the man pages";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(required = true, multiple = false)]
pub(super) struct Args {
    /// The shell to print a completion script for
    shell: Option<clap_complete::Shell>,
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    man_pages: Option<PathBuf>,
}

pub(super) fn run(Args { shell, man_pages }: Args, screen: Screen) -> Result<(), Problem> {
    let mut command = super::Cli::command();
    if let Some(folder) = man_pages {
        let mut root = command.clone().disable_help_subcommand(true);
        root.build();
        std::fs::create_dir_all(&folder).and_then(|()| write_pages(&root, &folder)).on("write", &folder)?;
    }
    let Some(shell) = shell else { return Ok(()) };
    // The script is buffered, because clap_complete panics if it writes to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "raw", &mut script);
    screen.print(String::from_utf8_lossy(&script).trim_end())
}

fn write_pages(command: &clap::Command, folder: &Path) -> io::Result<()> {
    clap_mangen::Man::new(command.clone())
        .source(concat!("raw ", env!("CARGO_PKG_VERSION")))
        .generate_to(folder)?;
    command.get_subcommands().try_for_each(|sub| write_pages(sub, folder))
}
