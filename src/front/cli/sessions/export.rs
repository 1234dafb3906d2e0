//! `raw sessions export`

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::originals;
use crate::export::{self, Format, Part};
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::terminal::exports;
use crate::front::terminal::leaving::warn_of_secrets;
use crate::model::error::Error;
use crate::refresh::Purpose;
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
Examples:
  raw sessions export last -o chat.html                        Write the session as a web page
  raw sessions export last --turns 3-7 --format markdown -o -  Print turns 3 to 7 as Markdown
  raw sessions export last --format original -o chat.jsonl     Write its agent's own transcript";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The file to write, or - for standard output [default: a new file in the store's exports folder]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The format to write [default: the one that the extension of PATH names, or else html]. `original` is the
    /// exact bytes that the session was imported from, with no secrets masked
    #[arg(long, value_enum)]
    format: Option<Kind>,
    /// Write every branch as JSON that can be imported without loss. Secrets are not masked
    #[arg(long)]
    tree: bool,
    /// Write only these turns, as `outline` numbers them: 3, 3-7, 3- or -7
    #[arg(long, value_name = "RANGE", value_parser = parse_turns, allow_hyphen_values = true, conflicts_with = "tree")]
    turns: Option<RangeInclusive<usize>>,
    /// Leave out the output of tools and commands, and the notices that an agent injected
    #[arg(long, conflicts_with = "tree")]
    no_tool_output: bool,
    #[command(flatten)]
    original: originals::Choice,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Html,
    #[value(alias = "md")]
    Markdown,
    Json,
    Original,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let format = format_of(&args, json)?;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let Some(format) = format else {
        return originals::export(&session, &args.original, args.output, args.force, context, json);
    };
    let part = Part { turns: args.turns, omits_tool_output: args.no_tool_output };
    let store = &if args.tree { context.store.exact() } else { context.store.clone() };
    let path = match args.output {
        Some(path) if path == Path::new("-") => {
            return match export::export_part(store, session.id, format, &part, io::stdout().lock()) {
                Err(Error::Output { source }) => Err(source.into()),
                Err(error) => Err(error.into()),
                Ok(()) => {
                    warn_of_secrets(&context.screen, store, &session);
                    Ok(())
                }
            };
        }
        Some(path) => path,
        None => exports::default_path(store, session.id, format, &part)?,
    };
    exports::write_file(store, session.id, format, &part, &path, args.force)?;
    warn_of_secrets(&context.screen, store, &session);
    let shown = path.to_string_lossy();
    if json {
        context.screen.json(&serde_json::json!({ "session": session.id, "path": shown }))
    } else {
        context.screen.print(printable_line(shown))
    }
}

fn parse_turns(typed: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = typed.split_once("..").or(typed.split_once(['-', ':'])).unwrap_or((typed, typed));
    let number =
        |text: &str, open: usize| if text.is_empty() { Some(open) } else { text.trim().parse().ok() };
    let range = number(first, 1).zip(number(last, usize::MAX)).map(|(first, last)| first..=last);
    range
        .filter(|range| *range.start() > 0 && !range.is_empty())
        .ok_or("turns count from 1, as in 3, 3-7, 3- or -7")
}

/// The format to write, or `None` for an original.
fn format_of(args: &Args, json: bool) -> Result<Option<Format>, Problem> {
    let path = args.output.as_deref().unwrap_or(Path::new(""));
    let usual = if args.tree || json && path == Path::new("-") { Format::Json } else { Format::Html };
    let format = match args.format {
        Some(Kind::Original) if args.tree || args.turns.is_some() || args.no_tool_output => {
            return Err(Problem::usage("an original is written whole")
                .hint("leave out --tree, --turns and --no-tool-output"));
        }
        Some(Kind::Original) => return Ok(None),
        _ if args.original.is_given() => {
            return Err(
                Problem::usage("--file and --version choose an original").hint("add --format original")
            );
        }
        Some(Kind::Html) => Format::Html,
        Some(Kind::Markdown) => Format::Markdown,
        Some(Kind::Json) => Format::Json,
        None => exports::format_named_by(path)
            .map_err(|problem| problem.hint("use .html, .md or .json, or give --format"))?
            .unwrap_or(usual),
    };
    match (format, args.tree) {
        (Format::Json, true) => Ok(Some(Format::JsonTree)),
        (_, true) => Err(Problem::usage("only JSON can hold the whole tree")
            .hint("use --format json, or leave out --tree")),
        _ => Ok(Some(format)),
    }
}
