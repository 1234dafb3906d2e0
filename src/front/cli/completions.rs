//! `raw completions`

use clap::CommandFactory;

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;

#[derive(clap::Args)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args, screen: Screen) -> Result<(), Problem> {
    // Not straight to standard output, where a closed pipe would make it panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "raw", &mut script);
    screen.print(String::from_utf8_lossy(&script).trim_end())
}
