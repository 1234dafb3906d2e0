//! A turn as it runs: the answer on standard output, and tool activity on standard error.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Write};

use tokio_util::sync::CancellationToken;

use super::screen::{DIM, FAULT, Screen, TOOL};
use crate::agent::{Event, Host};
use crate::config::ReasoningView;
use crate::message::{Message, Role};
use crate::printable::{Printable, printable_line};
use crate::store::Store;
use crate::tool::Stream;
use crate::{human, text};

const LINE_CHARS: usize = 200;

pub(crate) struct Live<'a> {
    screen: Screen,
    /// Whether the answer and a command's output are printed, as they are not under `--json`.
    prints_answer: bool,
    cancel: &'a CancellationToken,
    answer: RefCell<Printable>,
    /// The stream whose last line has not been ended.
    open_line: Cell<Option<Stream>>,
    is_thinking: Cell<bool>,
    /// Why standard output could not be written.
    pub(crate) broken: RefCell<Option<io::Error>>,
}

impl<'a> Live<'a> {
    pub(crate) fn new(screen: Screen, prints_answer: bool, cancel: &'a CancellationToken) -> Self {
        let (answer, open_line, is_thinking, broken) = Default::default();
        Self { screen, prints_answer, cancel, answer, open_line, is_thinking, broken }
    }

    pub(crate) fn end_line(&self) {
        if let Some(stream) = self.open_line.take() {
            self.write(stream, b"\n");
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        if let Some(last) = bytes.last() {
            self.open_line.set((*last != b'\n').then_some(stream));
        }
        match stream {
            Stream::Err => drop(io::stderr().write_all(bytes)),
            Stream::Out => {
                if let Err(error) = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
                    // Nobody is listening any more.
                    self.broken.replace(Some(error));
                    self.cancel.cancel();
                }
            }
        }
    }

    fn aside(&self, line: String) {
        self.end_line();
        self.screen.aside(line);
    }
}

impl Host for Live<'_> {
    fn show(&self, event: Event) {
        if self.broken.borrow().is_some() {
            return;
        }
        let (paint, was_thinking) =
            (self.screen.err, self.is_thinking.replace(matches!(event, Event::Reasoning(_))));
        if was_thinking != self.is_thinking.get() {
            self.end_line();
        }
        match event {
            Event::Text(_) | Event::ShellOutput(..) if !self.prints_answer => {}
            Event::Text(text) => self.write(Stream::Out, self.answer.borrow_mut().push(text).as_bytes()),
            Event::ShellOutput(stream, bytes) => {
                self.write(stream, bytes);
                // Its output is passed on exactly, so only a terminal gets a line end that it lacks.
                let is_open =
                    self.open_line.take().is_some() && (stream == Stream::Err || io::stdout().is_terminal());
                self.open_line.set(is_open.then_some(Stream::Err));
            }
            Event::Reasoning(text) => match self.screen.ui.reasoning {
                ReasoningView::Full => self.write(Stream::Err, paint.with(DIM, text).as_bytes()),
                ReasoningView::Summary if !was_thinking => self.aside(paint.with(DIM, "thinking…")),
                _ => {}
            },
            Event::ToolStarted { call, arguments } => {
                let subject = printable_line(text::one_line(&human::call_subject(arguments), LINE_CHARS));
                self.aside(format!(
                    "{} {subject}",
                    paint.with(TOOL, format!("▸ {}", printable_line(&call.tool)))
                ));
            }
            // A person's own command has shown its output, unless it could not be started.
            Event::ToolFinished { call, result, .. }
                if call.by_user && (result.note.is_some() || result.role == Role::ToolResult) =>
            {
                result.note.iter().for_each(|note| self.aside(paint.with(DIM, note)));
            }
            Event::ToolFinished { result, store, .. } => {
                let style = if result.role == Role::ToolError { FAULT } else { DIM };
                self.aside(paint.with(style, format!("  {}", result_line(store, result))));
            }
            Event::Notice(text) => self.aside(paint.with(DIM, text)),
        }
    }
}

/// A result in a few words: its one short line, or else its size, and its note.
pub(crate) fn result_line(store: &Store, result: &Message) -> String {
    let start = store.text_range(&result.content, 0, LINE_CHARS + 1).unwrap_or_default();
    let gist = match start.trim() {
        "" => "no output".to_owned(),
        line if !line.contains('\n') && result.content.chars() <= LINE_CHARS as u64 => printable_line(line),
        _ => human::bytes(result.content.len()),
    };
    result.note.as_ref().map_or(gist.clone(), |note| format!("{gist} ({note})"))
}
