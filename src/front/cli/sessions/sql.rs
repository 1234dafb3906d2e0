//! `raw sessions sql`

use std::io::{self, BufWriter, IsTerminal, Seek, Write};

use serde_json::Value;

use crate::front::cli::context::Context;
use crate::front::problem::{CANCELLED, Problem};
use crate::model::error::{Error, IoContext};
use crate::store::SqlQuery;
use crate::sys::printable::printable;
use crate::sys::{decode, human, json, signals, text};

const VIEWS_AND_EXAMPLES: &str = "\
Views (times are UTC; in the rows of a delegated run, `session` is the run's root):
  sessions      id, title, source, workspace, repository, created_at,
                last_activity_at, turns, pinned, bytes
  messages      session, delegated_run, anchor, number, role, created_at,
                source, model, branch, text
  tool_calls    session, delegated_run, anchor, number, created_at, source,
                model, branch, tool, failed, arguments, output
  commands      session, delegated_run, anchor, created_at, source, branch,
                command, folder, failed, exit_status
  file_changes  session, delegated_run, anchor, created_at, source, tool,
                workspace, path
  commits       session, delegated_run, anchor, created_at, source, workspace,
                hash, branch, subject
  usage         session, delegated_run, created_at, source, model, workspace,
                input_tokens, output_tokens, cached_tokens,
                cache_write_tokens, cost_usd, is_complete, requests, service_tier
  search(TEXT)  session, delegated_run, anchor, score, match

Examples:
  raw sessions sql 'SELECT source, count(*) FROM sessions GROUP BY source'
  raw sessions sql \"SELECT session, anchor, score FROM search('retry loop')\"
  raw sessions sql \"SELECT session FROM messages WHERE text REGEXP 'E[0-9]{4}'\"
  raw sessions sql --csv - < report.sql";
const MAX_TABLE_ROWS: usize = 20_000;
const CELL_CHARS: usize = 200;
/// A result larger than this is buffered in a temporary file instead of in memory.
const HELD_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(after_help = VIEWS_AND_EXAMPLES)]
pub(super) struct Args {
    /// One SELECT statement, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Print the result as CSV. Text that a spreadsheet would run as a formula is prefixed with '
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let sql = if args.query == "-" { decode::read_to_string(io::stdin())? } else { args.query };
    signals::listen()?;
    let mut query = SqlQuery::new(sql).cancel_when(signals::was_received);
    query.prices = context.prices.clone();
    let printed = match (json, args.csv) {
        (true, _) => as_json(&query, context),
        (_, true) => as_csv(&query, context),
        _ => as_table(&query, context),
    };
    if signals::was_received() { Err(Problem::silent(CANCELLED)) } else { printed }
}

fn as_table(query: &SqlQuery, Context { store, screen, .. }: &Context) -> Result<(), Problem> {
    let mut rows = Vec::new();
    let columns = store.query(query, |_, row| {
        rows.push(Vec::from_iter(row.iter().map(|value| text::one_line(&plain(value), CELL_CHARS))));
        if rows.len() > MAX_TABLE_ROWS { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
    });
    if rows.len() > MAX_TABLE_ROWS {
        return Err(
            Problem::usage("a table holds 20,000 rows at most").hint("add a LIMIT, or --csv or --json")
        );
    }
    let columns = columns?;
    let count = rows.len();
    screen.columns(&Vec::from_iter(columns.iter().map(String::as_str)), rows, |_| true)?;
    screen.status(human::count(count, "row"));
    Ok(())
}

fn as_json(query: &SqlQuery, context: &Context) -> Result<(), Problem> {
    let mut separator = "";
    let write = |mut out: &mut dyn Write, row: &[Value]| {
        out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
        json::write(&mut out, &row)
    };
    let head = |mut out: &mut dyn Write, columns: Vec<String>| {
        out.write_all(b"{\"columns\":")?;
        json::write(&mut out, &columns)?;
        out.write_all(b",\"rows\":[")
    };
    spooled(query, context, write, head, "]}\n")
}

fn as_csv(query: &SqlQuery, context: &Context) -> Result<(), Problem> {
    let is_terminal = io::stdout().is_terminal();
    let write = |out: &mut dyn Write, row: &[Value]| {
        let cells = row.iter().map(|value| match value.as_str() {
            Some(text) if is_terminal => escape_formula(&printable(text)),
            Some(text) => escape_formula(text),
            None => plain(value),
        });
        let mut line = csv::Writer::from_writer(Vec::new());
        line.write_record(cells)?;
        out.write_all(&line.into_inner().map_err(|error| error.into_error())?)
    };
    spooled(
        query,
        context,
        write,
        |out, columns| write(out, &Vec::from_iter(columns.into_iter().map(Value::from))),
        "",
    )
}

/// Buffers the rows and prints them after the query has ended. A slow reader then holds no database snapshot
/// open, and an error leaves no partial output.
fn spooled(
    query: &SqlQuery,
    Context { store, screen, .. }: &Context,
    mut write_row: impl FnMut(&mut dyn Write, &[Value]) -> io::Result<()>,
    write_head: impl FnOnce(&mut dyn Write, Vec<String>) -> io::Result<()>,
    tail: &str,
) -> Result<(), Problem> {
    let folder = store.folder().filter(|_| !store.is_read_only()).map_or_else(std::env::temp_dir, Into::into);
    let mut rows = BufWriter::new(tempfile::spooled_tempfile_in(HELD_BYTES, &folder));
    let columns = match store.query(query, |_, row| write_row(&mut rows, row)) {
        Err(Error::Output { source }) => Err(source).on("write in", &folder)?,
        columns => columns?,
    };
    rows.rewind().on("write in", &folder)?;
    let mut out = screen.writer();
    write_head(&mut out, columns)?;
    io::copy(rows.get_mut(), &mut out)?;
    Ok(out.write_all(tail.as_bytes()).and_then(|()| out.flush())?)
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

/// Prefixes `text` with `'` if a spreadsheet would run it as a formula.
fn escape_formula(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
