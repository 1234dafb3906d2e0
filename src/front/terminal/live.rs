//! A turn as it runs: the answer on standard output, and tool activity on standard error.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};

use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

use super::approval::{self, Answer};
use super::cards::Card;
use super::markdown::Markdown;
use super::screen::{DIM, FAULT, MARK, Screen, TOOL};
use super::transcript::drawn;
use super::wrap::WordWrap;
use crate::agent::tool::Stream;
use crate::agent::{Event, Host, Proposal};
use crate::config::ReasoningView;
use crate::model::message::{Call, Message, Role};
use crate::store::{SESSIONS_TOOL, Store};
use crate::sys::printable::{Printable, printable_line, revealed};
use crate::sys::signals::Interruptible;
use crate::sys::{human, text};
use crate::transcript::{Drawing, call_subject, spelled_out};

const LINE_CHARS: usize = 200;
const DIFF_LINES: usize = 24;

pub(crate) struct Live<'a> {
    screen: Screen,
    /// Whether the answer and a command's output are printed. They are not under `--json`.
    prints_answer: bool,
    cancel: &'a CancellationToken,
    answer: RefCell<Printable>,
    wrap: RefCell<WordWrap>,
    /// The stream whose last line has not been ended.
    open_line: Cell<Option<Stream>>,
    is_thinking: Cell<bool>,
    /// Styles the answer, in a chat that has colour.
    markdown: Option<RefCell<Markdown>>,
    /// In a chat, the diff of the running call, which is shown if the call succeeds.
    diff: Option<Cell<Option<Drawing>>>,
    /// The tools that the user has always allowed. `None` if there is nobody to ask.
    allowed: Option<&'a RefCell<HashSet<String>>>,
    /// Why standard output could not be written.
    write_error: RefCell<Option<io::Error>>,
}

impl<'a> Live<'a> {
    pub(crate) fn new(screen: Screen, prints_answer: bool, cancel: &'a CancellationToken) -> Self {
        Self {
            screen,
            prints_answer,
            cancel,
            answer: RefCell::default(),
            wrap: RefCell::new(WordWrap::new(screen.width())),
            open_line: Cell::new(None),
            is_thinking: Cell::new(false),
            markdown: None,
            diff: None,
            allowed: None,
            write_error: RefCell::new(None),
        }
    }

    /// Turns on approval questions, if there is a terminal to ask at.
    pub(crate) fn asking(self, allowed: &'a RefCell<HashSet<String>>) -> Self {
        Self { allowed: (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(allowed), ..self }
    }

    pub(crate) fn in_chat(self, allowed: &'a RefCell<HashSet<String>>) -> Self {
        Self {
            markdown: self.screen.out.colored.then(RefCell::default),
            diff: Some(Cell::default()),
            ..self.asking(allowed)
        }
    }

    /// Ends the last line, and says whether standard output took everything.
    pub(crate) fn finish(self) -> io::Result<()> {
        self.end_line();
        self.write_error.take().map_or(Ok(()), Err)
    }

    fn say(&self, text: &str) {
        let text = self.answer.borrow_mut().push(text);
        if text.is_empty() {
            return;
        }
        let styled = self.markdown.as_ref().map(|markdown| markdown.borrow_mut().push(&text));
        self.write(Stream::Out, self.wrap.borrow_mut().push(styled.as_ref().unwrap_or(&text)).as_bytes());
        self.open_line.set((!text.ends_with('\n')).then_some(Stream::Out));
    }

    async fn ask(&self, call: &Call, arguments: &str) -> Option<bool> {
        let allowed = self.allowed?;
        if allowed.borrow().contains(&call.tool) {
            return Some(true);
        }
        // The line above may have been cut short, and nobody should approve what they have not seen.
        let paint = self.screen.err;
        let whole = revealed(&spelled_out(arguments));
        if whole != text::one_line(&call_subject(&call.tool, arguments), LINE_CHARS) {
            for line in whole.lines() {
                self.aside(format!("    {line}"));
            }
        }
        let question = paint
            .with(MARK, format!("  Run it? y: yes, n: no, a: always allow {} ", printable_line(&call.tool)));
        let answer = approval::ask(|| self.write(Stream::Err, question.as_bytes())).await.ok()?;
        if answer == Answer::Always {
            allowed.borrow_mut().insert(call.tool.clone());
        }
        if answer == Answer::CancelTurn {
            self.cancel.cancel();
        }
        self.end_line();
        Some(matches!(answer, Answer::Yes | Answer::Always))
    }

    fn end_line(&self) {
        let held = self.markdown.as_ref().map(|markdown| markdown.borrow_mut().finish()).unwrap_or_default();
        let mut wrap = self.wrap.borrow_mut();
        let rest = wrap.push(&held) + &wrap.finish();
        if !rest.is_empty() {
            self.write(Stream::Out, rest.as_bytes());
        }
        if let Some(stream) = self.open_line.take() {
            self.write(stream, b"\n");
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        if let Some(last) = bytes.last() {
            self.open_line.set((*last != b'\n').then_some(stream));
        }
        match stream {
            Stream::Err => {
                let _ = Interruptible::new(io::stderr()).write_all(bytes);
            }
            Stream::Out => {
                let mut out = Interruptible::new(io::stdout());
                if let Err(error) = out.write_all(bytes).and_then(|()| out.flush()) {
                    // Standard output is closed, so nobody would see the rest of the turn.
                    self.write_error.replace(Some(error));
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
        if self.write_error.borrow().is_some() && !matches!(event, Event::Notice(_) | Event::Activity(_)) {
            return;
        }
        let paint = self.screen.err;
        let was_thinking = self.is_thinking.replace(matches!(event, Event::Reasoning(_)));
        if was_thinking != self.is_thinking.get() {
            self.end_line();
        }
        match event {
            Event::Text(_) | Event::ShellOutput(..) if !self.prints_answer => {}
            Event::Text(text) => self.say(text),
            // A search or a read takes no time, and gets one line once it is done.
            Event::ToolStarted { proposal, .. } if proposal.call.tool == SESSIONS_TOOL => {}
            Event::PromptSaved | Event::ToolOutput(_) => {}
            Event::ShellOutput(stream, bytes) => {
                self.write(stream, bytes);
                // Piped output must stay exact. If a terminal shows an unended line, it is ended on standard
                // error.
                let is_open =
                    self.open_line.take().is_some() && (stream == Stream::Err || io::stdout().is_terminal());
                self.open_line.set(is_open.then_some(Stream::Err));
            }
            Event::Reasoning(text) => match self.screen.ui.reasoning {
                ReasoningView::Full => self.write(Stream::Err, paint.with(DIM, text).as_bytes()),
                ReasoningView::Summary if !was_thinking => self.aside(paint.with(DIM, "thinking…")),
                _ => {}
            },
            Event::ToolStarted { proposal: Proposal { call, arguments, .. }, .. } => {
                let subject =
                    printable_line(text::one_line(&call_subject(&call.tool, arguments), LINE_CHARS));
                self.aside(format!(
                    "{} {subject}",
                    paint.with(TOOL, format!("▸ {}", printable_line(&call.tool)))
                ));
                if let Some(diff) = &self.diff {
                    diff.set(
                        Some(Drawing::of(&call.tool, arguments)).filter(|drawing| drawing.language == "diff"),
                    );
                }
            }
            // A person's own command has shown its output, unless it could not be started.
            Event::ToolFinished { call, result, .. }
                if call.by_user && (result.note.is_some() || result.role == Role::ToolResult) =>
            {
                if let Some(note) = &result.note {
                    self.aside(paint.with(DIM, note));
                }
            }
            Event::ToolFinished { call, result, store } => {
                let diff = self.diff.as_ref().and_then(Cell::take);
                if result.role == Role::ToolResult
                    && let Some(diff) = diff
                {
                    for line in drawn(&diff, DIFF_LINES, paint) {
                        self.aside(format!("  {line}"));
                    }
                }
                let style = if result.role == Role::ToolError { FAULT } else { DIM };
                let lead = if call.tool == SESSIONS_TOOL {
                    paint.with(TOOL, "▸ sessions")
                } else {
                    " ".to_owned()
                };
                let line = Card::of(store, result)
                    .map_or_else(|| result_line(store, result), |card| printable_line(card.line()));
                self.aside(format!("{lead} {}", paint.with(style, line)));
            }
            Event::Notice(text) | Event::Activity(text) => self.aside(paint.with(DIM, text)),
        }
    }

    fn approve<'b>(&'b self, proposal: &'b Proposal) -> LocalBoxFuture<'b, bool> {
        Box::pin(async { self.ask(proposal.call, proposal.arguments).await.unwrap_or(false) })
    }
}

/// A result in a few words: its one short line, or else its size, and its note.
fn result_line(store: &Store, result: &Message) -> String {
    let start = store.text_range(&result.content, 0, LINE_CHARS + 1).unwrap_or_default();
    let gist = match start.trim() {
        "" => "no output".to_owned(),
        line if !line.contains('\n') && result.content.chars() <= LINE_CHARS as u64 => printable_line(line),
        _ => human::bytes(result.content.len()),
    };
    result.note.as_ref().map_or(gist.clone(), |note| format!("{gist} ({note})"))
}
