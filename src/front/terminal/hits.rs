//! What a search found, for a person to read.

use std::io::{self, Write};

use textwrap::WordSplitter;
use textwrap::core::display_width;
use unicode_truncate::UnicodeTruncateStr;

use super::screen::{BOLD, DIM, MARK, Paint, Screen, TOOL};
use crate::model::workspace::Workspace;
use crate::store::{Correction, Excerpt, Matched, SearchPage, SessionMatch};
use crate::sys::human;
use crate::sys::printable::{Printable, printable_line};

/// Prints each session as a heading, its best passage and the command that opens it. `here` is left out of the headings.
pub(crate) fn print(
    out: &mut impl Write,
    screen: &Screen,
    page: &SearchPage,
    here: &Workspace,
) -> io::Result<()> {
    let paint = screen.out;
    let width = screen.width();
    for found in &page.sessions {
        writeln!(out, "{}", heading(paint, found, here, width))?;
        let mut command = format!("raw show {}", found.short_id);
        if let Some(hit) = found.excerpts.first() {
            for beside in &hit.before {
                writeln!(out, "{}", passage(paint, beside, "  · ", width))?;
            }
            writeln!(out, "{}", passage(paint, hit, "  ", width))?;
            for beside in &hit.after {
                writeln!(out, "{}", passage(paint, beside, "  · ", width))?;
            }
            command += &format!(" --at {}", hit.anchor);
        }
        writeln!(out, "  {}{}\n", paint.with(TOOL, command), paint.with(DIM, remarks(found)))?;
    }
    Ok(())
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

/// The title, and then the date, agent and branch of the best hit. Both are cut short to fit one line.
fn heading(paint: Paint, found: &SessionMatch, here: &Workspace, width: usize) -> String {
    const MIN_TITLE_WIDTH: usize = 40;

    let hit = found.excerpts.first();
    let date = human::local_date(hit.map_or(found.last_activity_at, |hit| hit.created_at));
    let place = (found.workspace.path() != here.path()).then(|| found.workspace.label().to_string());
    let facts = [Some(date), hit.map(|hit| hit.agent.clone()), hit.and_then(|hit| hit.branch.clone()), place];
    let facts = printable_line(Vec::from_iter(facts.into_iter().flatten()).join(" · "));

    let room_for_facts = width.saturating_sub(display_width(&found.title).min(MIN_TITLE_WIDTH) + 2);
    let facts = cut_to(&facts, room_for_facts);

    let mut room = width.saturating_sub(display_width(&facts) + 2);
    let mut title = String::new();
    for (text, matches) in one_line(found.title_pieces()) {
        let style = if matches { MARK } else { BOLD };
        title += &paint.with(style, cut_to(&text, room));
        match room.checked_sub(display_width(&text)) {
            Some(left @ 1..) => room = left,
            _ => break,
        }
    }
    format!("{title}  {}", paint.with(DIM, facts))
}

fn cut_to(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.to_owned();
    }
    format!("{}…", text.unicode_truncate(width.saturating_sub(1)).0)
}

/// A shell comment, so that the whole line can be pasted.
fn remarks(found: &SessionMatch) -> String {
    let others = found.omitted_matches + found.excerpts.len().saturating_sub(1);
    let mut remarks = Vec::new();
    match found.matched {
        Matched::Some => remarks.push("partial match".to_owned()),
        Matched::All if others > 0 => remarks.push(human::count(others, "more hit")),
        Matched::All => {}
    }
    if !found.copies.is_empty() {
        remarks.push(format!("also in {}", human::count(found.copies.len(), "fork")));
    }
    if remarks.is_empty() { String::new() } else { format!("  # {}", remarks.join(", ")) }
}

/// Who said it and what, in lines that start with `margin` and break between words.
fn passage(paint: Paint, excerpt: &Excerpt, margin: &str, width: usize) -> String {
    let speaker = if excerpt.delegated_run.is_some() { "sub-agent " } else { "" };
    let mark = |(text, matches)| if matches { paint.with(MARK, text) } else { text };
    let text: String = pieces(excerpt).into_iter().map(mark).collect();
    let text = format!("{} {text}", paint.with(DIM, format!("{speaker}{}:", excerpt.role)));
    let options = textwrap::Options::new(width)
        .initial_indent(margin)
        .subsequent_indent(margin)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&text, options)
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
