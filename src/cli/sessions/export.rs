//! `raw sessions export`

use std::io;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::cli::context::Context;
use crate::error::Error;
use crate::export::{self, Format};
use crate::printable::printable_line;
use crate::problem::Problem;
use crate::terminal::exports;

#[derive(clap::Args)]
pub(super) struct Args {
    id: String,
    /// The file to write, or - for standard output [default: a new file in the store's exports folder]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// [default: by the extension of PATH, or else html]
    #[arg(long, value_enum)]
    format: Option<Kind>,
    /// Write every branch, as JSON that imports with nothing lost
    #[arg(long)]
    tree: bool,
    /// Replace a file that exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    #[value(alias = "htm")]
    Html,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let (format, session) = (format_of(&args, json)?, context.session(&args.id)?);
    let path = match args.output {
        Some(path) if path == Path::new("-") => {
            return match export::export(&context.store, session.id, format, io::stdout().lock()) {
                Err(Error::Io { source, path, .. }) if path.as_os_str().is_empty() => Err(source.into()),
                written => Ok(written?),
            };
        }
        Some(path) => path,
        None => exports::default_path(&context.store, &session, format)?,
    };
    exports::write_file(&context.store, session.id, format, &path, args.force)?;
    let shown = path.to_string_lossy();
    if json {
        context.screen.json(&serde_json::json!({ "session": session.id, "path": shown }))
    } else {
        context.screen.print(printable_line(shown))
    }
}

fn format_of(args: &Args, json: bool) -> Result<Format, Problem> {
    let extension =
        args.output.as_deref().and_then(Path::extension).filter(|_| args.format.is_none()).map(|extension| {
            Kind::from_str(&extension.to_string_lossy(), true).map_err(|_| {
                Problem::usage(format!("no format has the extension {extension:?}"))
                    .hint("use .html, .md or .json, or give --format")
            })
        });
    let is_document = args.tree || json && args.output.as_deref() == Some(Path::new("-"));
    match (
        args.format.or(extension.transpose()?).unwrap_or(if is_document { Kind::Json } else { Kind::Html }),
        args.tree,
    ) {
        (Kind::Json, true) => Ok(Format::JsonTree),
        (_, true) => Err(Problem::usage("only JSON can hold the whole tree")
            .hint("use --format json, or leave out --tree")),
        (Kind::Json, _) => Ok(Format::Json),
        (Kind::Markdown, _) => Ok(Format::Markdown),
        (Kind::Html, _) => Ok(Format::Html),
    }
}
