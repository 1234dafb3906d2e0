//! What a search found, for a person to read.

use std::io::{self, Write};

use super::screen::{BOLD, DIM, MARK, Paint, TOOL};
use crate::store::{Correction, Excerpt, SearchPage, SessionMatch};
use crate::sys::human;
use crate::sys::printable::{Printable, printable_line};

pub(crate) fn print(out: &mut impl Write, paint: Paint, page: &SearchPage) -> io::Result<()> {
    page.sessions.iter().try_for_each(|found| session(out, paint, found))?;
    let Some(related) = page.related.as_ref().filter(|related| !related.is_empty()) else { return Ok(()) };
    writeln!(out, "{}\n", paint.with(BOLD, "Sessions that are related, with some of the words:"))?;
    related.iter().try_for_each(|found| session(out, paint, found))
}

pub(crate) fn correction(Correction { word, searched }: &Correction) -> String {
    format!(
        "No session has \"{}\", so \"{}\" was searched for.",
        printable_line(word),
        printable_line(searched)
    )
}

/// The time, agent and role of an excerpt's item.
pub(super) fn origin(excerpt: &Excerpt) -> String {
    let delegated = if excerpt.delegated_run.is_some() { " sub-agent" } else { "" };
    let time = human::local_time(excerpt.created_at);
    let agent = printable_line(&excerpt.agent);
    format!("{time}  {agent}{delegated}  {}", excerpt.role)
}

/// The excerpt on one line, in pieces that each say whether they are a match.
pub(super) fn pieces(excerpt: &Excerpt) -> Vec<(String, bool)> {
    let ellipsis = || ("…".to_owned(), false);
    let mut pieces = one_line(excerpt.pieces());
    if excerpt.start > 0 {
        pieces.insert(0, ellipsis());
    }
    let end = excerpt.start + excerpt.text.chars().count() as u64;
    if end < excerpt.total_chars {
        pieces.push(ellipsis());
    }
    pieces
}

fn session(out: &mut impl Write, paint: Paint, found: &SessionMatch) -> io::Result<()> {
    let title = one_line(found.title_pieces()).into_iter();
    let title: String =
        title.map(|(text, matches)| paint.with(if matches { MARK } else { BOLD }, text)).collect();
    let place = printable_line(found.workspace.label());
    writeln!(out, "{}  {title}  {}", paint.with(TOOL, &found.short_id), paint.with(DIM, place))?;
    for hit in &found.excerpts {
        hit.before.iter().try_for_each(|beside| excerpt(out, paint, beside, "  · "))?;
        excerpt(out, paint, hit, "  ")?;
        hit.after.iter().try_for_each(|beside| excerpt(out, paint, beside, "  · "))?;
    }
    if found.omitted_matches > 0 {
        writeln!(
            out,
            "  {}",
            paint.with(DIM, format!("and {}", human::count(found.omitted_matches, "more item")))
        )?;
    }
    writeln!(out)
}

fn excerpt(out: &mut impl Write, paint: Paint, excerpt: &Excerpt, margin: &str) -> io::Result<()> {
    let about = format!("{margin}{} {} --start {}", origin(excerpt), excerpt.anchor, excerpt.start);
    let mark = |(text, matches)| if matches { paint.with(MARK, text) } else { text };
    let text: String = pieces(excerpt).into_iter().map(mark).collect();
    writeln!(out, "{}\n{}  {text}", paint.with(DIM, about), paint.with(DIM, margin))
}

fn one_line<'a>(pieces: impl Iterator<Item = (&'a str, bool)>) -> Vec<(String, bool)> {
    // All the pieces share one filter, because a match can lie inside an escape sequence.
    let mut safe = Printable::default();
    let mut is_after_space = true;
    let clean = |(piece, matches)| {
        let mut line = String::new();
        for character in safe.push(piece).chars() {
            if !character.is_whitespace() {
                line.push(character);
            } else if !is_after_space {
                line.push(' ');
            }
            is_after_space = character.is_whitespace();
        }
        (line, matches)
    };
    let mut pieces = Vec::from_iter(pieces.map(clean));
    if let Some((last, _)) = pieces.last_mut() {
        last.truncate(last.trim_end().len());
    }
    pieces.retain(|(text, _)| !text.is_empty());
    pieces
}
