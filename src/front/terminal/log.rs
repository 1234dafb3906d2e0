//! The log, for a person to read.

use std::io::{self, Write};

use super::blame::made_by_session;
use super::screen::{BOLD, DIM, PERSON, Screen, TOOL};
use super::wrap;
use crate::export::log::{day_heading, facts, headline};
use crate::store::LogEntry;
use crate::sys::printable::printable_line;
use crate::sys::{human, text};

const TEXT_CHARS: usize = 200;
const FILES: usize = 4;
const COMMITS: usize = 5;
const INDENT: &str = "    ";

pub(crate) fn print(out: &mut impl Write, screen: &Screen, entries: &[LogEntry]) -> io::Result<()> {
    for (index, day) in entries.chunk_by(|one, next| one.date == next.date).enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{}", screen.out.with(BOLD.underline(), day_heading(day)))?;
        for repository in day.chunk_by(|one, next| one.repository == next.repository) {
            write!(
                out,
                "\n{}",
                screen.out.with(PERSON, printable_line(human::folder(&repository[0].repository)))
            )?;
            repository.iter().try_for_each(|entry| print_entry(out, screen, entry))?;
        }
    }
    Ok(())
}

fn print_entry(out: &mut impl Write, screen: &Screen, entry: &LogEntry) -> io::Result<()> {
    let paint = screen.out;
    let mut line = |text: String| writeln!(out, "{}", wrap::filled(&text, screen.width()));
    let (headline, request) = headline(entry, TEXT_CHARS);
    line(format!("\n  {}", paint.with(BOLD, printable_line(headline))))?;
    let mut about = facts(entry);
    about.extend((entry.turns > 0).then(|| human::count(entry.turns, "turn")));
    line(format!(
        "{INDENT}{} {}",
        paint.with(TOOL, &entry.short_id),
        paint.with(DIM, printable_line(about.join(" · ")))
    ))?;

    let outcome = entry.outcome.as_ref().map(|outcome| text::one_line(outcome, TEXT_CHARS));
    let files = (!entry.files.is_empty()).then(|| human::some_of(&entry.files, FILES));
    for (label, text) in [("asked:", request), ("outcome:", outcome), ("files:", files)] {
        if let Some(text) = text {
            line(format!("{INDENT}{} {}", paint.with(DIM, label), printable_line(text)))?;
        }
    }
    let earlier = entry.commits.len().saturating_sub(COMMITS);
    if earlier > 0 {
        line(format!("{INDENT}{}", paint.with(DIM, human::count(earlier, "earlier commit"))))?;
    }
    for made in made_by_session(&entry.commits[earlier..], &entry.pull_requests) {
        let (label, subject) = made.split_once(": ").unwrap_or_default();
        line(format!("{INDENT}{} {}", paint.with(DIM, format!("{label}:")), printable_line(subject)))?;
    }
    Ok(())
}
