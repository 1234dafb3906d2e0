//! Saved items, printed for a person to read.

use std::io::Write;

use anstyle::Style;

use super::cards::Card;
use super::screen::{DIM, FAULT, MARK, MODEL, PERSON, Screen, TOOL};
use crate::agent::config::{Density, ReasoningView};
use crate::front::problem::Problem;
use crate::model::content::Content;
use crate::store::{Item, Store};
use crate::sys::printable::{Printable, printable, printable_line};
use crate::sys::{human, text};
use crate::transcript::{Entry, Kind};

const INDENT: &str = "  ";
const REASONING_SUMMARY_CHARS: usize = 100;
/// A call is shown as its command if it has one, and is no longer than this.
const MAX_COMMAND_BYTES: u64 = 1 << 20;

pub(crate) struct Transcript<'a> {
    pub(crate) screen: Screen,
    pub(crate) store: &'a Store,
    /// Long items are printed whole.
    pub(crate) full: bool,
}

impl Transcript<'_> {
    pub(crate) fn print(&self, out: &mut impl Write, item: &Item) -> Result<(), Problem> {
        let (message, entry, paint) = (&item.message, Entry::of(&item.message), self.screen.out);
        let place = format!("{}  {}", human::local_time(item.created_at), item.anchor);
        writeln!(
            out,
            "{}  {}",
            paint.with(style_of(entry.kind), printable_line(entry.speaker())),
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
        self.body(out, entry)?;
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

    fn body(&self, out: &mut impl Write, Entry { kind, message }: Entry) -> Result<(), Problem> {
        if let Some(card) = Card::of(self.store, message).filter(|_| !self.full) {
            return self.remark(out, Style::new(), &card.line());
        }
        let is_short_call = kind.is_call() && message.content.len() <= MAX_COMMAND_BYTES;
        let command =
            is_short_call.then(|| message.shell_command(&self.store.bytes(&message.content).ok()?)).flatten();
        let command = command.map(|command| Content::from(format!("$ {command}")));
        let content = command.as_ref().unwrap_or(&message.content);
        let printed = if self.full { self.whole(out, content)? } else { self.preview(out, kind, content)? };
        match printed {
            Err(error) if error.is_gap() => self.remark(out, FAULT, &format!("[{error}]")),
            printed => Ok(printed?),
        }
    }

    /// The outer error is the terminal's, and the inner one the store's.
    fn whole(&self, out: &mut impl Write, content: &Content) -> Result<crate::Result<()>, Problem> {
        let (mut safe, mut at_line_start) = (Printable::default(), true);
        let mut result = Ok(());
        for chunk in self.store.chunks(content) {
            let Ok(chunk) = chunk.map_err(|error| result = Err(error)) else { break };
            for line in safe.push(&String::from_utf8_lossy(&chunk)).split_inclusive('\n') {
                write!(out, "{}{line}", if at_line_start && line != "\n" { INDENT } else { "" })?;
                at_line_start = line.ends_with('\n');
            }
        }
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
        let lines = match self.screen.ui.density {
            Density::Compact => 3,
            Density::Normal => 12,
            Density::Verbose => 60,
        } * if kind.is_speech() { 4 } else { 1 };
        let start = match self.store.text_range(content, 0, lines * 100) {
            Ok(start) => start,
            Err(error) => return Ok(Err(error)),
        };
        let shown: String = start.split_inclusive('\n').take(lines).collect();
        for line in printable(&shown).trim_end().lines() {
            writeln!(out, "{}", format!("{INDENT}{line}").trim_end())?;
        }
        let more = content.chars() - shown.chars().count() as u64;
        if more > 0 {
            self.remark(out, DIM, &format!("… {}", human::count(more, "more character")))?;
        }
        Ok(Ok(()))
    }

    fn remark(&self, out: &mut impl Write, style: Style, text: &str) -> Result<(), Problem> {
        Ok(printable(text)
            .lines()
            .try_for_each(|line| writeln!(out, "{INDENT}{}", self.screen.out.with(style, line)))?)
    }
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
