//! Saved items, printed for a person to read.

use std::io::Write;

use anstyle::Style;

use super::cards::Card;
use super::screen::{ADDED, BOLD, DIM, FAULT, MARK, MODEL, PERSON, Paint, REMOVED, Screen, TOOL};
use super::wrap::{self, WordWrap};
use crate::config::{Density, ReasoningView};
use crate::front::problem::Problem;
use crate::model::content::Content;
use crate::model::id::SessionId;
use crate::model::notice;
use crate::store::{Item, Store};
use crate::sys::printable::{Printable, printable, printable_line};
use crate::sys::{human, text};
use crate::transcript::{Drawing, Entry, Kind, LineKind, folded, tidied};
use crate::versions;

const INDENT: &str = "  ";
const REASONING_SUMMARY_CHARS: usize = 100;
const LINE_CHARS: usize = 400;
/// A preview reads this many characters for each line that it may show.
const PREVIEW_CHARS_PER_LINE: usize = 100;
/// A longer call or notice is shown as it is.
const MAX_PARSED_BYTES: u64 = 1 << 20;

pub(crate) struct Transcript<'a> {
    pub(crate) screen: Screen,
    pub(crate) store: &'a Store,
    /// The session or run that the items are from.
    pub(crate) session: SessionId,
    /// Long items are printed whole.
    pub(crate) full: bool,
    /// The items are a delegated run's.
    pub(crate) is_delegated: bool,
}

impl Transcript<'_> {
    pub(crate) fn print(&self, out: &mut impl Write, item: &Item) -> Result<(), Problem> {
        let message = &item.message;
        let entry = Entry::of(&item.message);
        let paint = self.screen.out;
        let place = format!("{}  {}", human::local_time(item.created_at), item.anchor);
        writeln!(
            out,
            "{}  {}",
            paint.with(style_of(entry.kind), printable_line(entry.speaker_in(self.is_delegated))),
            paint.with(DIM, place)
        )?;

        for reasoning in entry.thoughts() {
            let thought = match self.screen.ui.reasoning {
                ReasoningView::Hidden => continue,
                ReasoningView::Full => self.store.text(&reasoning.text),
                ReasoningView::Summary => {
                    (self.store.text_range(&reasoning.text, 0, 4 * REASONING_SUMMARY_CHARS))
                        .map(|start| text::one_line(&start, REASONING_SUMMARY_CHARS))
                }
            };
            self.remark(
                out,
                DIM,
                &format!("thinking: {}", thought.unwrap_or_else(|error| error.to_string())),
            )?;
        }
        self.body(out, item)?;
        for image in &message.images {
            self.remark(
                out,
                DIM,
                &format!("[image: {}, {}]", image.media_type, human::bytes(image.data.len())),
            )?;
        }
        if let Some(note) = &message.note {
            self.remark(out, DIM, &format!("[{note}]"))?;
        }
        if item.interrupted {
            self.remark(out, MARK, "[interrupted: the process ended here]")?;
        }
        if self.screen.ui.density != Density::Compact {
            writeln!(out)?;
        }
        Ok(())
    }

    fn body(&self, out: &mut impl Write, item: &Item) -> Result<(), Problem> {
        let Entry { kind, message } = Entry::of(&item.message);
        if let Some(card) = Card::of(self.store, message).filter(|_| !self.full) {
            return self.remark(out, Style::new(), &card.line());
        }
        let content = &message.content;
        let is_parsed =
            (kind.is_call() || kind == Kind::Notice && !self.full) && content.len() <= MAX_PARSED_BYTES;
        let text = if is_parsed { self.store.text(content).ok() } else { None };
        let printed = match text {
            Some(arguments) if kind.is_call() => {
                let tool = message.tool().unwrap_or_default();
                // Without the old text, the call can still be drawn.
                let drawing =
                    match versions::overwritten_by(self.store, self.session, item).unwrap_or_default() {
                        Some(replaced) => Drawing::of_overwrite(tool, &arguments, &replaced),
                        None => Drawing::of(tool, &arguments),
                    };
                let most = if self.full {
                    usize::MAX
                } else {
                    self.lines_for(kind) * if drawing.language == "diff" { 2 } else { 1 }
                };
                for line in drawn(&drawing, most, self.screen.out) {
                    let lines = wrap::filled(&line, self.width_for(kind));
                    writeln!(out, "{INDENT}{}", lines.replace('\n', &format!("\n{INDENT}")))?;
                }
                return Ok(());
            }
            Some(text) => match folded(&text) {
                Some(line) => return self.remark(out, DIM, &line),
                None => self.preview(out, kind, &notice::unwrapped(&text).trim().into())?,
            },
            None if self.full => self.whole(out, kind, content)?,
            None => self.preview(out, kind, content)?,
        };
        match printed {
            Err(error) if error.is_gap() => self.remark(out, FAULT, &format!("[{error}]")),
            printed => Ok(printed?),
        }
    }

    /// Prints all of `content`. The outer error comes from writing to the terminal, and the inner one from
    /// the store.
    fn whole(
        &self,
        out: &mut impl Write,
        kind: Kind,
        content: &Content,
    ) -> Result<crate::Result<()>, Problem> {
        let mut safe = Printable::default();
        let mut wrap = WordWrap::new(self.width_for(kind));
        let mut at_line_start = true;
        let mut write = |text: &str| {
            for line in text.split_inclusive('\n') {
                write!(out, "{}{line}", if at_line_start && line != "\n" { INDENT } else { "" })?;
                at_line_start = line.ends_with('\n');
            }
            std::io::Result::Ok(())
        };
        let mut result = Ok(());
        for chunk in self.store.chunks(content) {
            let chunk = match chunk {
                Ok(chunk) => chunk,
                Err(error) => {
                    result = Err(error);
                    break;
                }
            };
            write(&wrap.push(&safe.push(&String::from_utf8_lossy(&chunk))))?;
        }
        write(&wrap.finish())?;
        if !at_line_start {
            writeln!(out)?;
        }
        Ok(result)
    }

    fn preview(
        &self,
        out: &mut impl Write,
        kind: Kind,
        content: &Content,
    ) -> Result<crate::Result<()>, Problem> {
        let lines = self.lines_for(kind);
        let start = match self.store.text_range(content, 0, lines * PREVIEW_CHARS_PER_LINE) {
            Ok(start) => start,
            Err(error) => return Ok(Err(error)),
        };
        let shown: String = start.split_inclusive('\n').take(lines).collect();
        let text = if kind.is_result() { tidied(&shown) } else { shown.clone() };
        for line in wrap::filled(printable(&text).trim_end(), self.width_for(kind)).lines() {
            writeln!(out, "{}", format!("{INDENT}{line}").trim_end())?;
        }
        let more = content.chars() - shown.chars().count() as u64;
        if more > 0 {
            self.remark(out, DIM, &format!("… {}", human::count(more, "more character")))?;
        }
        Ok(Ok(()))
    }

    /// The columns that an item's text is broken to. In full, a call or a result is left as it is, to be copied.
    fn width_for(&self, kind: Kind) -> usize {
        match self.screen.width() {
            _ if self.full && (kind.is_call() || kind.is_result()) => usize::MAX,
            usize::MAX => usize::MAX,
            width => width.saturating_sub(INDENT.len()),
        }
    }

    /// How many lines a preview has.
    fn lines_for(&self, kind: Kind) -> usize {
        let lines = match self.screen.ui.density {
            Density::Compact => 3,
            Density::Normal => 12,
            Density::Verbose => 60,
        };
        if kind.is_speech() { 4 * lines } else { lines }
    }

    fn remark(&self, out: &mut impl Write, style: Style, text: &str) -> Result<(), Problem> {
        for line in wrap::filled(&printable(text), self.width_for(Kind::Notice)).lines() {
            writeln!(out, "{INDENT}{}", self.screen.out.with(style, line))?;
        }
        Ok(())
    }
}

/// The first `most` lines of a call, painted, and how many more there are.
pub(super) fn drawn(Drawing { lines, .. }: &Drawing, most: usize, paint: Paint) -> Vec<String> {
    let line = |(kind, line): &(LineKind, String)| {
        let style = match kind {
            LineKind::Plain => Style::new(),
            LineKind::File => BOLD,
            LineKind::Added => ADDED,
            LineKind::Removed => REMOVED,
            LineKind::Remark => DIM,
        };
        match text::split_chars(line, if most == usize::MAX { most } else { LINE_CHARS }) {
            (whole, "") => paint.with(style, whole),
            (start, _) => paint.with(style, format!("{start}…")),
        }
    };
    let mut painted = Vec::from_iter(lines.iter().take(most).map(line));
    if lines.len() > most {
        painted.push(paint.with(DIM, format!("… {}", human::count(lines.len() - most, "more line"))));
    }
    painted
}

fn style_of(kind: Kind) -> Style {
    match kind {
        Kind::Prompt | Kind::Command => PERSON,
        Kind::Answer => MODEL,
        Kind::Call | Kind::Output => TOOL,
        Kind::Failure => FAULT,
        Kind::Summary => MARK,
        Kind::Notice => DIM,
    }
}
