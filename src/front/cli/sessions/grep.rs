//! `raw sessions grep`

use std::io::{self, Write};
use std::ops::ControlFlow;

use serde::Serialize;

use super::search::Place;
use crate::front::cli::context::Context;
use crate::front::problem::{Problem, RUNTIME};
use crate::front::terminal::screen::{DIM, MARK, Paint, TOOL};
use crate::model::id::SessionId;
use crate::store::{GrepLine, GrepQuery, GrepReport};
use crate::sys::human;
use crate::sys::printable::Printable;

const EXAMPLES: &str = "\
Each match is printed as `SESSION ANCHOR:LINE:TEXT`, with the latest session first. Text is matched
as it is stored, with its colour codes, and a tool's arguments are JSON. The exit status is 1 if
nothing matches, except under --json.

Examples:
  raw sessions grep 'error\\[E[0-9]+\\]'     Find a regular expression in this repository's sessions
  raw sessions grep -F -C 2 'a[i] += 1'     Find plain text, with two lines on each side
  raw sessions grep -il --scope all kafka   List the sessions of every folder that mention a word";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A regular expression, as ripgrep reads it. Put `--` before one that starts with a dash
    #[arg(required_unless_present = "regexp")]
    pattern: Option<String>,
    /// The pattern, given as an option
    #[arg(short = 'e', long, value_name = "PATTERN", conflicts_with = "pattern", allow_hyphen_values = true)]
    regexp: Option<String>,
    /// Does nothing, as line numbers are always printed
    #[arg(short = 'n', long, hide = true)]
    line_number: bool,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Ignore the case of letters
    #[arg(short, long)]
    ignore_case: bool,
    /// Match only whole words
    #[arg(short, long)]
    word_regexp: bool,
    /// Print only the id of each session that has a match
    #[arg(short = 'l', long, alias = "files-with-matches", conflicts_with = "count")]
    sessions_with_matches: bool,
    /// Print only how many lines match in each session
    #[arg(short, long)]
    count: bool,
    /// Print at most N matching lines of each session
    #[arg(short, long, value_name = "N")]
    max_count: Option<usize>,
    /// Print N lines before and after each match
    #[arg(short = 'C', long, value_name = "N", default_value = "0")]
    context: usize,
    /// Print N lines before each match
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<usize>,
    /// Print N lines after each match
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<usize>,
    #[command(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct SessionCount {
    session: SessionId,
    short_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let is_summary = args.count || args.sessions_with_matches;
    let lines_beside = |side: Option<usize>| if is_summary { 0 } else { side.unwrap_or(args.context) };
    let query = GrepQuery {
        scope: args.place.scope(),
        only: args.place.filter(&context.workspace)?,
        fixed: args.fixed_strings,
        ignore_case: args.ignore_case,
        whole_words: args.word_regexp,
        lines_before: lines_beside(args.before_context),
        lines_after: lines_beside(args.after_context),
        max_per_session: args.max_count.unwrap_or(usize::MAX).min(if args.sessions_with_matches {
            1
        } else {
            usize::MAX
        }),
        ..GrepQuery::new(args.pattern.or(args.regexp).unwrap_or_default(), context.workspace.clone())
    };
    let (has_match, report) = match (is_summary, json) {
        (true, _) => print_sessions(&query, context, args.count, json)?,
        (false, true) => print_json(&query, context)?,
        (false, false) => print_lines(&query, context)?,
    };
    if report.unread_items > 0 {
        context.screen.warn(format!(
            "{} could not be read to the end, for damage or for a line of over 64 MiB",
            human::count(report.unread_items, "item")
        ));
    }
    if has_match || json { Ok(()) } else { Err(Problem::silent(RUNTIME)) }
}

fn print_lines(query: &GrepQuery, context: &Context) -> Result<(bool, GrepReport), Problem> {
    let mut out = context.screen.writer();
    let has_context = query.lines_before > 0 || query.lines_after > 0;
    let mut previous = None;
    let report = context.store.grep(query, |line| {
        let item = (line.session, line.delegated_run, line.anchor);
        if has_context && previous.is_some_and(|previous| previous != (item, line.line - 1)) {
            writeln!(out, "--")?;
        }
        previous = Some((item, line.line));
        writeln!(out, "{}", formatted(context.screen.out, &line)).map(ControlFlow::Continue)
    });
    let report = report.map_err(Problem::printing)?;
    out.flush()?;
    Ok((previous.is_some(), report))
}

fn formatted(paint: Paint, line: &GrepLine) -> String {
    // All the pieces share one filter, because a match can lie inside an escape sequence.
    let mut safe = Printable::default();
    let mut text = String::new();
    for (piece, matches) in line.pieces() {
        // A lone carriage return comes back as a line end, but a match must stay on its one line.
        let piece = safe.push(piece).replace('\n', " ");
        text += &if matches { paint.with(MARK, piece) } else { piece };
    }
    let separator = if line.is_match { ':' } else { '-' };
    let place = paint.with(DIM, format!("{}{separator}{}{separator}", line.anchor, line.line));
    format!("{} {place}{text}", paint.with(TOOL, &line.short_id))
}

/// Prints each line as it comes, since there may be more than fit in memory.
fn print_json(query: &GrepQuery, context: &Context) -> Result<(bool, GrepReport), Problem> {
    let mut out = context.screen.writer();
    let mut has_match = false;
    let report = context.store.grep(query, |line| {
        out.write_all(if has_match { b"," } else { b"{\"lines\":[" })?;
        has_match = true;
        serde_json::to_writer(&mut out, &line).map(ControlFlow::Continue).map_err(io::Error::from)
    });
    let report = report.map_err(Problem::printing)?;
    let start = if has_match { "" } else { "{\"lines\":[" };
    writeln!(out, "{start}],\"unread_items\":{}}}", report.unread_items)?;
    out.flush()?;
    Ok((has_match, report))
}

fn print_sessions(
    query: &GrepQuery,
    context: &Context,
    with_counts: bool,
    json: bool,
) -> Result<(bool, GrepReport), Problem> {
    let mut sessions = Vec::<SessionCount>::new();
    let report = context.store.grep(query, |GrepLine { session, short_id, .. }| {
        match sessions.last_mut().filter(|last| last.session == session) {
            Some(last) => last.count = last.count.map(|count| count + 1),
            None => sessions.push(SessionCount { session, short_id, count: with_counts.then_some(1) }),
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if json {
        context
            .screen
            .json(&serde_json::json!({ "sessions": sessions, "unread_items": report.unread_items }))?;
    } else {
        for SessionCount { short_id, count, .. } in &sessions {
            let count = count.map(|count| format!(":{count}")).unwrap_or_default();
            context.screen.print(format!("{}{count}", context.screen.out.with(TOOL, short_id)))?;
        }
    }
    Ok((!sessions.is_empty(), report))
}
