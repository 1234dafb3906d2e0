//! `raw sessions search`

use std::io::Write;
use std::num::NonZeroUsize;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::front::terminal::screen::{BOLD, DIM, MARK, Paint, TOOL};
use crate::import::places;
use crate::store::{Excerpt, Scope, SearchQuery};
use crate::sys::human;
use crate::sys::printable::{Printable, printable_line};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Literal words, all in one message. Put `--` before any that start with a dash
    #[arg(required = true)]
    words: Vec<String>,
    /// This Git repository with its worktrees, this worktree, or everything
    #[arg(long, default_value = "repo", value_parser = PossibleValuesParser::new(["repo", "worktree", "all"])
        .try_map(|name| serde_json::from_value::<Scope>(name.into())))]
    scope: Scope,
    /// How many sessions to print
    #[arg(long, value_name = "N", default_value = "5")]
    limit: NonZeroUsize,
    /// How many sessions to pass over first
    #[arg(long, value_name = "N", default_value = "0")]
    offset: usize,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, workspace } = context;
    let Args { words, scope, limit, offset } = args;
    let query = SearchQuery {
        scope,
        limit: limit.into(),
        offset,
        ..SearchQuery::new(words.join(" "), workspace.clone())
    };
    let page = store.search(&query)?;
    if json {
        return screen.json(&page);
    }

    let (mut out, paint) = (screen.writer(), screen.out);
    for found in &page.sessions {
        let (title, place) = (printable_line(&found.title), printable_line(found.workspace.path().display()));
        writeln!(
            out,
            "{}  {}  {}",
            paint.with(TOOL, &found.short_id),
            paint.with(BOLD, title),
            paint.with(DIM, place)
        )?;
        for excerpt in &found.excerpts {
            let about = format!("{} {} --start {}", excerpt.role, excerpt.anchor, excerpt.start);
            writeln!(out, "  {}\n    {}", paint.with(DIM, about), highlighted(excerpt, paint))?;
        }
        if found.omitted_matches > 0 {
            writeln!(
                out,
                "  {}",
                paint.with(DIM, format!("and {}", human::count(found.omitted_matches, "more item")))
            )?;
        }
        writeln!(out)?;
    }
    out.flush()?;

    let total = human::count(page.total_sessions, "session");
    screen.status(match page.total_sessions {
        0 if scope == Scope::All => "Nothing matches.".to_owned(),
        0 => "Nothing matches here; --scope all looks everywhere.".to_owned(),
        _ => format!("{total}. Read a hit with: raw sessions read ID ANCHOR --start N"),
    });
    if page.total_sessions == 0 {
        super::sources::invitation(&places::unfollowed(store)?)
            .inspect(|invitation| screen.status(invitation));
    }
    if let Some(next) = page.next_offset {
        let scope = serde_json::json!(scope);
        let (scope, words) = (scope.as_str().unwrap_or_default(), quoted(&query.words));
        screen.status(format!(
            "more: raw sessions search --scope {scope} --limit {limit} --offset {next} -- {words}"
        ));
    }
    Ok(())
}

/// The excerpt on one line, with its matches marked.
fn highlighted(excerpt: &Excerpt, paint: Paint) -> String {
    // One cleaner for all the pieces, as a match can lie inside an escape sequence.
    let mut safe = Printable::default();
    let mark = |(piece, matches)| if matches { paint.with(MARK, safe.push(piece)) } else { safe.push(piece) };
    let text: String = excerpt.pieces().map(mark).collect();
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    let is_cut_after = excerpt.start + (excerpt.text.chars().count() as u64) < excerpt.total_chars;
    format!(
        "{}{}{}",
        ellipsis(excerpt.start > 0),
        text.split_whitespace().collect::<Vec<_>>().join(" "),
        ellipsis(is_cut_after)
    )
}
