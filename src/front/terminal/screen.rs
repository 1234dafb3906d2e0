//! Results on standard output, status on standard error, and colour only where it is wanted.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use comfy_table::Table;

use super::wrap;
use crate::catch_up::CatchUp;
use crate::config::{Color, Ui};
use crate::front::problem::Problem;
use crate::sys::printable::printable;
use crate::sys::signals::Interruptible;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const PERSON: Style = AnsiColor::Green.on_default().bold();
pub(crate) const MODEL: Style = AnsiColor::Magenta.on_default().bold();
pub(crate) const TOOL: Style = AnsiColor::Cyan.on_default();
pub(crate) const FAULT: Style = AnsiColor::Red.on_default().bold();
pub(crate) const ADDED: Style = AnsiColor::Green.on_default();
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();
pub(crate) const MARK: Style = AnsiColor::Yellow.on_default().bold();

/// Styles text for one stream. Whatever passes through it is made safe to print.
#[derive(Clone, Copy)]
pub(crate) struct Paint {
    pub(crate) colored: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    pub(crate) ui: Ui,
    pub(crate) out: Paint,
    pub(crate) err: Paint,
}

impl Paint {
    pub(crate) fn with(self, style: Style, text: impl Display) -> String {
        let text = printable(&text.to_string());
        if self.colored && !text.is_empty() { format!("{style}{text}{style:#}") } else { text }
    }
}

impl Screen {
    pub(crate) fn new(ui: Ui) -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let paint = |is_terminal| Paint {
            colored: variable("NO_COLOR").is_empty()
                && (ui.color == Color::Always
                    || ui.color == Color::Auto && is_terminal && variable("TERM") != "dumb"),
        };
        Self { ui, out: paint(io::stdout().is_terminal()), err: paint(io::stderr().is_terminal()) }
    }

    /// The width of standard output in columns. A pipe or a file has no limit.
    pub(crate) fn width(&self) -> usize {
        Table::new().width().map_or(usize::MAX, usize::from)
    }

    /// Buffered standard output. It must be flushed, so that a failure to write is seen.
    pub(crate) fn writer(&self) -> BufWriter<Interruptible<io::StdoutLock<'static>>> {
        BufWriter::with_capacity(64 << 10, Interruptible::new(io::stdout().lock()))
    }

    /// Prints a line of results, which the caller has made printable.
    pub(crate) fn print(&self, line: impl Display) -> Result<(), Problem> {
        let mut out = self.writer();
        Ok(writeln!(out, "{line}").and_then(|()| out.flush())?)
    }

    pub(crate) fn json(&self, document: &impl serde::Serialize) -> Result<(), Problem> {
        let mut out = self.writer();
        crate::sys::json::write(&mut out, document)?;
        Ok(writeln!(out).and_then(|()| out.flush())?)
    }

    /// Prints names and values in two columns.
    pub(crate) fn facts(&self, facts: &[(&str, String)]) -> Result<(), Problem> {
        facts.iter().try_for_each(|(name, value)| {
            self.print(format!("{name:<11}{}", crate::sys::printable::printable_line(value)))
        })
    }

    /// Prints a status line on standard error. A failure to write it is ignored.
    pub(crate) fn status(&self, text: impl Display) {
        self.aside(self.err.with(DIM, self.filled_for_errors(&text.to_string())));
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.labelled(MARK, "warning:", &text.to_string());
    }

    pub(crate) fn print_warnings(&self, mut caught_up: CatchUp) {
        for remark in caught_up.take_warnings() {
            self.warn(remark);
        }
    }

    pub(crate) fn problem(&self, problem: &Problem) {
        if problem.message.is_empty() {
            return;
        }
        self.labelled(FAULT, "error:", &problem.message);
        if let Some(hint) = &problem.hint {
            self.labelled(TOOL, "hint:", &hint.replace('\n', "\n      "));
        }
    }

    fn labelled(&self, style: Style, label: &str, text: &str) {
        let lines = self.filled_for_errors(&format!("{label} {text}"));
        self.aside(self.err.with(style, label) + &lines[label.len()..]);
    }

    /// `text` made printable, and broken between words to the width of standard output.
    pub(crate) fn filled(&self, text: &str) -> String {
        wrap::filled_around_commands(&printable(text), self.width())
    }

    fn filled_for_errors(&self, text: &str) -> String {
        if io::stderr().is_terminal() { self.filled(text) } else { printable(text) }
    }

    /// Prints a line that is already painted on standard error.
    pub(crate) fn aside(&self, line: String) {
        let _ = Interruptible::new(io::stderr()).write_all((line + "\n").as_bytes());
    }

    /// Asks a yes-or-no question, unless `--yes` has answered it. With no terminal, it refuses.
    pub(crate) fn confirm(&self, question: &str, yes: bool) -> Result<bool, Problem> {
        if yes {
            return Ok(true);
        }
        if !io::stdin().is_terminal() {
            let message = format!("there is no terminal to ask: {question}");
            return Err(Problem::runtime(message).hint("to go ahead without being asked, add --yes"));
        }
        let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}
