//! `raw sessions export`

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;

use super::originals;
use crate::catch_up::{CatchUp, Purpose};
use crate::export::{self, Format, Part};
use crate::filters::FilterArgs;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::Problem;
use crate::front::terminal::exports;
use crate::front::terminal::sharing::warn_of_secrets;
use crate::model::error::Error;
use crate::store::{ListQuery, Scope, Session, Store};
use crate::sys::printable::printable_line;
use crate::sys::private;

const EXAMPLES: &str = "\
Examples:
  raw sessions export last -o chat.html                        Write the session as a web page
  raw sessions export last --turns 3-7 --format markdown -o -  Print turns 3 to 7 as Markdown
  raw sessions export last --format original -o chat.jsonl     Write its agent's own transcript
  raw sessions export --all --since 7d --format atif -o week   Write a trajectory for each recent session";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Each session's id, the start of it, or `last`. Without one, the scope and the filters choose the sessions, by default
    /// among those of this directory
    #[arg(value_name = "ID", conflicts_with = "reach")]
    ids: Vec<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The file to write, - for standard output, or a folder for several sessions [default: in the store's exports
    /// folder]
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
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Html,
    #[value(alias = "md")]
    Markdown,
    Json,
    Atif,
    OpenaiJsonl,
    Original,
}

/// What the sessions are written with.
struct Job<'a> {
    store: &'a Store,
    format: Format,
    part: Part,
    replaces: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let format = format_of(&args, json)?;
    let is_one = args.ids.len() == 1;
    if format.is_none() && !is_one {
        return Err(Problem::usage("originals are written one at a time").hint("name one session"));
    }
    let sessions = chosen(&args, context)?;
    let Some(format) = format else {
        return originals::export(&sessions[0], &args.original, args.output, args.force, context, json);
    };
    let store = &if args.tree { context.store.exact() } else { context.store.clone() };
    let part = Part { turns: args.turns, omits_tool_output: args.no_tool_output };
    let job = Job { store, format, part, replaces: args.force };
    let paths = match args.output {
        Some(path) if path == Path::new("-") => job.print(&sessions).map(|()| Vec::new())?,
        Some(path)
            if !is_folder(&path) && (is_one || job.shares_file(&path) || has_extension_of_format(&path)) =>
        {
            job.write_together(&sessions, path)?
        }
        None if format == Format::OpenAiJsonl => {
            job.write_together(&sessions, exports::default_path(store, sessions[0].id, format, &job.part)?)?
        }
        folder => sessions
            .iter()
            .map(|session| job.write_into(session, folder.as_deref()))
            .collect::<Result<_, _>>()?,
    };
    sessions.iter().for_each(|session| warn_of_secrets(&context.screen, store, session));

    let mut shown = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
    if json && !shown.is_empty() {
        let written = Vec::from_iter(
            sessions.iter().zip(shown).map(|(session, path)| json!({ "session": session.id, "path": path })),
        );
        return context.screen.json(&if is_one { json!(written[0]) } else { json!({ "sessions": written }) });
    }
    shown.dedup();
    shown.into_iter().try_for_each(|path| context.screen.print(printable_line(path)))
}

/// The sessions that were named, or else those that the filters choose, oldest first. There is at least one.
fn chosen(args: &Args, context: &Context) -> Result<Vec<Session>, Problem> {
    let has_filters = args.filters != FilterArgs::default();
    if !args.ids.is_empty() && has_filters {
        return Err(Problem::usage("filters choose sessions, and do not apply to those that are named")
            .hint("leave out the ids or the filters"));
    }
    if !args.ids.is_empty() {
        let mut sessions = Vec::<Session>::new();
        for id in &args.ids {
            let session = context.caught_up_session(id, Purpose::Read)?;
            if sessions.iter().all(|other| other.id != session.id) {
                sessions.push(session);
            }
        }
        return Ok(sessions);
    }
    if !has_filters && args.scope.given().is_none() {
        return Err(Problem::usage("no session is chosen")
            .hint("give an id, `last`, --repo, --all, or a filter such as --since"));
    }
    context.screen.print_warnings(CatchUp::new(&context.store).everything());
    context.catch_up();
    let query = ListQuery {
        workspace: Some(context.workspace.clone()),
        scope: args.scope.given().unwrap_or(Scope::Directory),
        only: args.filters.resolve(&context.workspace, None)?,
        limit: usize::MAX,
        ..ListQuery::default()
    };
    let mut sessions = context.store.list(&query)?.sessions;
    sessions.reverse();
    if sessions.is_empty() {
        return Err(Problem::runtime("no session matches").hint("--repo and --all look beyond this folder"));
    }
    Ok(sessions)
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

fn has_extension_of_format(path: &Path) -> bool {
    matches!(exports::format_named_by(path), Ok(Some(_)))
}

impl Job<'_> {
    /// Whether several sessions go into the one file at `path`, a line for each.
    fn shares_file(&self, path: &Path) -> bool {
        self.format == Format::OpenAiJsonl
            || self.format == Format::Atif && path.extension().is_some_and(|it| it == "jsonl")
    }

    fn write_all(&self, sessions: &[Session], mut out: impl Write) -> Result<(), Error> {
        sessions.iter().try_for_each(|session| {
            export::export_part(self.store, session.id, self.format, &self.part, &mut out)
        })
    }

    fn check_fit_one_file(&self, sessions: &[Session]) -> Result<(), Problem> {
        if sessions.len() > 1 && !matches!(self.format, Format::Atif | Format::OpenAiJsonl) {
            return Err(
                Problem::usage("this format has a file for each session").hint("give a folder with -o")
            );
        }
        Ok(())
    }

    fn print(&self, sessions: &[Session]) -> Result<(), Problem> {
        self.check_fit_one_file(sessions)?;
        self.write_all(sessions, io::stdout().lock()).map_err(Problem::printing)
    }

    /// Returns the path for each session.
    fn write_together(&self, sessions: &[Session], path: PathBuf) -> Result<Vec<PathBuf>, Problem> {
        self.check_fit_one_file(sessions)?;
        exports::write_with(self.store, &path, self.replaces, |file| self.write_all(sessions, file))?;
        Ok(vec![path; sessions.len()])
    }

    /// Writes a new file into `folder`, or else into the store's own folder for exports.
    fn write_into(&self, session: &Session, folder: Option<&Path>) -> Result<PathBuf, Problem> {
        let Self { store, format, part, replaces } = self;
        let path = match folder {
            None => exports::default_path(store, session.id, *format, part)?,
            // The name has the session's own time, so that exporting again does not double the files.
            Some(folder) => {
                private::create_folder(folder)?;
                folder.join(exports::file_name(store, session.id, *format, part, session.created_at)?)
            }
        };
        exports::write_file(store, session.id, *format, part, &path, *replaces)?;
        Ok(path)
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
                Problem::usage("--name and --version choose an original").hint("add --format original")
            );
        }
        Some(Kind::Html) => Format::Html,
        Some(Kind::Markdown) => Format::Markdown,
        Some(Kind::Json) => Format::Json,
        Some(Kind::Atif) => Format::Atif,
        Some(Kind::OpenaiJsonl) => Format::OpenAiJsonl,
        None if is_folder(path) || args.ids.len() != 1 && !has_extension_of_format(path) => usual,
        None => exports::format_named_by(path)
            .map_err(|problem| problem.hint("use .html, .md, .json or .jsonl, or give --format"))?
            .unwrap_or(usual),
    };
    match (format, args.tree) {
        (Format::Json, true) => Ok(Some(Format::JsonTree)),
        (_, true) => Err(Problem::usage("only JSON can hold the whole tree")
            .hint("use --format json, or leave out --tree")),
        _ => Ok(Some(format)),
    }
}
