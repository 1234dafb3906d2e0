//! The command line: a file per command, each a thin layer over the store and the agent.

mod agents;
mod completions;
mod config;
mod context;
mod doctor;
mod end_of_turn;
mod help;
mod mcp;
mod mistyped_command;
mod model_hub;
mod price_list;
mod prompt;
mod run;
mod scope;
mod serve;
mod sessions;
mod setup;
mod start_of_session;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use super::terminal::screen::Screen;
use crate::config::Ui;
use crate::sys::process;

/// The commands of `raw sessions` that also run without that word.
const SHORTCUTS: [&str; 4] = ["search", "show", "blame", "usage"];

const EXAMPLES: &str = "\
`raw search`, `raw show`, `raw blame` and `raw usage` are short for `raw sessions search` and so on.

Examples:
  raw setup                                       Import your agents' history, and keep it current
  raw search why was it refused                   Search that history
  raw sessions log                                See what was done since yesterday
  raw --model ollama/qwen3 \"explain src/main.rs\"  Run a task in a new session
  raw --shell 'cargo test'                        Save a command's output; needs no model
  raw -c \"why did it fail?\"                       Continue the latest session in this folder";

/// Keep your coding-agent conversations in one store, search them, and continue them in any agent
#[derive(Parser)]
#[command(name = "raw", bin_name = "raw", version)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Import, search, read, hand off and manage sessions
    Sessions(Box<sessions::Args>),
    /// Read, search and run sessions in a browser
    Dashboard(serve::DashboardArgs),
    /// Run as an editor's agent, over the Agent Client Protocol (ACP)
    Acp(run::ModelArgs),
    /// Run an MCP server that lets other agents search your history
    Mcp(mcp::Args),
    /// Import your agents' history, and have them keep it current
    Setup(setup::Args),
    /// Import what is new, as the hook that `raw setup` installs
    #[command(hide = true)]
    EndOfTurn(end_of_turn::Args),
    /// Print the latest work on this branch, as the hook that `raw setup --brief` installs
    #[command(hide = true)]
    StartOfSession(start_of_session::Args),
    /// Check the config, the store, the sources and the model for problems
    Doctor(doctor::Args),
    /// Create or locate the config file
    #[command(subcommand)]
    Config(config::Command),
    /// Print a shell completion script, or write the man pages
    Completions(completions::Args),
}

/// Runs the `raw` command. It is public only so that the binary can call it.
pub fn main() -> ExitCode {
    process::run_main(run_command)
}

fn run_command() -> ExitCode {
    let cli = parse().unwrap_or_else(|error| error.exit());
    // A command that reads the config replaces this screen.
    let mut screen = Screen::new(Ui::default());
    let result = match cli.command {
        None => run::run(cli.run, &mut screen),
        Some(Command::Sessions(args)) => sessions::run(*args, &mut screen),
        Some(Command::Dashboard(args)) => serve::dashboard(args, &mut screen),
        Some(Command::Acp(args)) => serve::acp(args, &mut screen),
        Some(Command::Mcp(args)) => mcp::run(args, &mut screen),
        Some(Command::Setup(args)) => setup::run(args, &mut screen),
        Some(Command::EndOfTurn(args)) => {
            end_of_turn::run(args, &mut screen);
            Ok(())
        }
        Some(Command::StartOfSession(args)) => {
            start_of_session::run(args, &mut screen);
            Ok(())
        }
        Some(Command::Doctor(args)) => doctor::run(args, &mut screen),
        Some(Command::Config(command)) => config::run(command, screen),
        Some(Command::Completions(args)) => completions::run(args, screen),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            screen.problem(&problem);
            problem.status.into()
        }
    }
}

fn parse() -> Result<Cli, clap::Error> {
    let mut words = Vec::from_iter(std::env::args_os());
    let is_shortcut = words.get(1).is_some_and(|first| SHORTCUTS.iter().any(|name| first == name));
    if is_shortcut {
        words.insert(1, "sessions".into());
    }
    Cli::try_parse_from(&words).map_err(|mut error| {
        if error.kind() == ErrorKind::DisplayHelp {
            return help::grouped(Cli::command()).try_get_matches_from(&words).err().unwrap_or(error);
        }
        let has_stray_word = error.kind() == ErrorKind::UnknownArgument
            && error.get(ContextKind::InvalidArg).is_some_and(|word| !word.to_string().starts_with('-'));
        if has_stray_word && (is_shortcut || words.get(1).is_some_and(|first| first != "sessions")) {
            let tip = "to run these words as a task, put them in quotes, or `--` before them";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error
    })
}
