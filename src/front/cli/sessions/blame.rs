//! `raw sessions blame`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::blame::{Blame, BlameQuery, CommitBlame, CommitQuery, Commits};
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::blame as print;
use crate::front::terminal::screen::BOLD;
use crate::front::terminal::screen::Screen;
use crate::front::typed;
use crate::model::error::Error;
use crate::model::git_mentions::is_hash;
use crate::model::id::Anchor;
use crate::sys::printable::printable_line;
use crate::sys::text;

/// Of a range, no more lines than this are printed above its changes.
const SHOWN_LINES: usize = 12;

const USAGE: &str = "\
raw sessions blame [OPTIONS] <PATH[:LINES]|COMMIT|A..B>
       raw sessions blame [OPTIONS] --pr <N>";
const EXAMPLES: &str = "\
A path wins over a commit of the same name. `raw blame NAME --` means the commit, and
`raw blame -- NAME` the path.

Examples:
  raw blame HEAD                    List the sessions behind a commit
  raw blame main..topic             List those behind a range of commits
  raw blame --pr 128                List those behind a pull request
  raw blame src/main.rs             List the changes to a file, newest first
  raw blame src/main.rs:42          Find the change that wrote line 42, or give 40-45
  raw blame src/main.rs --annotate  Print the file with a session beside each line";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = USAGE)]
#[command(group = clap::ArgGroup::new("subject").args(["name", "path", "pr"]).required(true))]
pub(super) struct Args {
    /// A file, some of its lines as they are now, a commit, or a range of commits
    #[arg(value_name = "PATH[:LINES]|COMMIT|A..B")]
    name: Option<PathBuf>,
    #[arg(last = true, hide = true)]
    path: Option<PathBuf>,
    /// The number of a pull request
    #[arg(long, value_name = "N", conflicts_with = "annotate")]
    pr: Option<u32>,
    /// Print the file's lines, each with the session that wrote it
    #[arg(long)]
    annotate: bool,
    /// Maximum number of changes to a file to print
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Number of changes to skip, to get a later page
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let Some(name) = args.name.as_ref().or(args.path.as_ref()) else {
        return print_commits(
            &of_commits(Commits::PullRequest(args.pr.unwrap_or_default()), context)?,
            context,
            json,
        );
    };
    let revisions = || Commits::Revisions(name.to_string_lossy().into());
    // Clap drops a `--` that nothing follows.
    if args.name.is_some() && std::env::args_os().next_back().is_some_and(|last| last == "--") {
        return print_commits(&of_commits(revisions(), context)?, context, json);
    }

    let query =
        BlameQuery { limit: args.limit.into(), offset: args.offset, ..typed::file_and_lines(name.clone())? };
    if args.annotate {
        let annotation = store.annotate(&query)?;
        if json {
            return screen.json(&annotation);
        }
        let mut out = screen.writer();
        print::annotation(&mut out, screen, &annotation)?;
        return Ok(out.flush()?);
    }
    let is_path = args.path.is_some() || query.line.is_some() || name.symlink_metadata().is_ok();
    if !is_path && !store.has_changed(name)? {
        match of_commits(revisions(), context) {
            Ok(blame) => return print_commits(&blame, context, json),
            Err(Error::NoRepository { .. } | Error::UnknownRevision { .. } | Error::Git { .. })
                if !looks_like_revisions(&name.to_string_lossy()) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let blame = store.blame(&query)?;
    if json {
        return screen.json(&blame);
    }
    print_changes(&blame, &query, context)?;
    if let Some(next) = blame.next_offset {
        let name = name.to_string_lossy();
        screen.status(format!(
            "more: raw sessions blame --limit {} --offset {next} -- {}",
            args.limit,
            quoted(&name)
        ));
    }
    Ok(())
}

fn looks_like_revisions(name: &str) -> bool {
    is_hash(name)
        || name.starts_with("HEAD")
        || name.contains("@{")
        || name.split('/').any(|part| part.contains("..") && part != "..")
}

fn of_commits(commits: Commits, context: &Context) -> crate::Result<CommitBlame> {
    let query = CommitQuery {
        prices: context.prices.clone(),
        ..CommitQuery::new(commits, context.workspace.clone())
    };
    context.store.blame_commits(&query)
}

fn print_commits(blame: &CommitBlame, Context { screen, .. }: &Context, json: bool) -> Result<(), Problem> {
    if json {
        return screen.json(blame);
    }
    let mut out = screen.writer();
    print::commits(&mut out, screen, blame)?;
    out.flush()?;
    if let Some(first) = blame.sessions.first() {
        say_how_to_read(screen, &first.short_id, first.anchor);
    }
    Ok(())
}

fn say_how_to_read(screen: &Screen, short_id: &str, anchor: Anchor) {
    screen.status(format!("Read the first with: raw sessions show {short_id} --at {anchor}"));
}

fn print_changes(blame: &Blame, query: &BlameQuery, Context { screen, .. }: &Context) -> Result<(), Problem> {
    let mut out = screen.writer();
    let lines = Vec::from_iter(blame.line.iter().flat_map(|lines| lines.split('\n')));
    if let Some(first) = query.line.filter(|_| lines.len() <= SHOWN_LINES) {
        for (number, line) in (first..).zip(&lines) {
            let line = printable_line(format!(
                "{number}: {}",
                text::one_line(line, screen.width().saturating_sub(8).max(20))
            ));
            writeln!(out, "{}", screen.out.with(BOLD, line))?;
        }
        writeln!(out)?;
    }
    print::changes(&mut out, screen, &blame.changes, lines.len() > 1)?;
    out.flush()?;
    if let Some(first) = blame.changes.first() {
        say_how_to_read(screen, &first.short_id, first.anchor);
        return Ok(());
    }
    screen.status(match lines.len() {
        _ if query.offset > 0 => "There are no more.",
        0 if query.path.exists() => "No agent is known to have changed that file.",
        0 => {
            let path = query.path.display();
            let problem = Problem::runtime(format!(
                "there is no file or commit {path}, and no agent has changed such a file"
            ));
            return Err(problem.hint("give a file, FILE:LINE, a commit or a range of commits"));
        }
        1 => "No agent is known to have written that line. `git blame` has its commit.",
        _ => "No agent is known to have written those lines. `git blame` has their commits.",
    });
    Ok(())
}
