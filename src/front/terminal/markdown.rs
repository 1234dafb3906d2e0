//! Styling Markdown as it streams in. Nothing is held back but a marker whose meaning is not yet clear.

use anstyle::Style;

use super::screen::{BOLD, DIM, TOOL};

#[derive(Default)]
pub(super) struct Markdown {
    /// Text that is not shown yet: the start of a line until its kind is known, or a `*` that may be the
    /// first of two.
    held: String,
    /// `None` until the line's kind is known.
    line: Option<Line>,
    in_fence: bool,
    is_bold: bool,
    is_code: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Prose,
    Heading,
    Fence,
    Code,
}

impl Markdown {
    /// Takes printable text, and returns what can be shown of it so far.
    pub(super) fn push(&mut self, text: &str) -> String {
        let mut runs: Vec<(Style, String)> = Vec::new();
        for character in text.chars() {
            let shown = self.take(character);
            match runs.last_mut() {
                Some((style, run)) if *style == self.style() => run.push_str(&shown),
                _ => runs.push((self.style(), shown)),
            }
        }
        runs.iter()
            .filter(|(_, run)| !run.is_empty())
            .map(|(style, run)| format!("{style}{run}{style:#}"))
            .collect()
    }

    /// What is still held, once the text has ended.
    pub(super) fn finish(&mut self) -> String {
        std::mem::take(self).held
    }

    fn take(&mut self, character: char) -> String {
        if character == '\n' {
            let rest = std::mem::take(&mut self.held);
            *self = Self { in_fence: self.in_fence, ..Self::default() };
            return rest + "\n";
        }
        match self.line {
            None => self.start_line(character),
            Some(Line::Prose | Line::Heading) => self.inline(character),
            Some(Line::Fence | Line::Code) => character.into(),
        }
    }

    fn start_line(&mut self, character: char) -> String {
        self.held.push(character);
        let start = self.held.trim_start();
        let indent = &self.held[..self.held.len() - start.len()];
        let is_hashes = |text: &str| text.bytes().all(|byte| byte == b'#');
        let (line, shown) = match start {
            "```" => (Line::Fence, Some(self.held.clone())),
            "" | "`" | "``" => return String::new(),
            _ if self.in_fence => (Line::Code, Some(self.held.clone())),
            "-" | "*" => return String::new(),
            "- " | "* " => (Line::Prose, Some(format!("{indent}• "))),
            _ if is_hashes(start) => return String::new(),
            _ if start.strip_suffix(' ').is_some_and(is_hashes) => (Line::Heading, Some(String::new())),
            _ => (Line::Prose, None),
        };
        self.line = Some(line);
        if line == Line::Fence {
            self.in_fence = !self.in_fence;
        }
        let held = std::mem::take(&mut self.held);
        shown.unwrap_or_else(|| held.chars().map(|character| self.inline(character)).collect())
    }

    fn inline(&mut self, character: char) -> String {
        let held = std::mem::take(&mut self.held);
        match character {
            '`' => self.is_code = !self.is_code,
            '*' if !self.is_code && held.is_empty() => self.held.push('*'),
            '*' if !self.is_code => {
                self.is_bold = !self.is_bold;
                return String::new();
            }
            _ => return format!("{held}{character}"),
        }
        held
    }

    fn style(&self) -> Style {
        match self.line {
            Some(Line::Fence) => DIM,
            Some(Line::Code) => TOOL,
            _ if self.is_code => TOOL,
            Some(Line::Heading) => BOLD.underline(),
            _ if self.is_bold => BOLD,
            _ => Style::new(),
        }
    }
}
