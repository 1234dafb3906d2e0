//! What the full screens share: the terminal, key handling, and the layout of a title, a list and a key
//! legend.

use std::io::{self, BufWriter, Stdout};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Paragraph};

use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::front::terminal::terminal_mode;
use crate::sys::printable::printable_line;

const MAX_TYPED_BYTES: usize = 1000;

pub(super) struct FullScreen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    pub(super) screen: Screen,
    /// A message that replaces the key legend until the next key press.
    pub(super) message: Option<String>,
    /// How many rows of the list fitted when it was last drawn.
    page: usize,
    top: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    /// Up or down by this many rows.
    Move(isize),
    Enter,
    Tab,
    Escape,
    Delete,
    Backspace,
    ClearText,
    Char(char),
    /// Nothing to do but draw again.
    Other,
}

/// Everything that is needed to draw one frame.
pub(super) struct View<'a> {
    pub(super) title: String,
    /// What has been typed, on a screen that is taking text.
    pub(super) filter: Option<&'a str>,
    pub(super) length: usize,
    /// Draws the row at an index to a width. Only the rows on screen are asked for.
    pub(super) row: &'a dyn Fn(usize, usize) -> Line<'static>,
    pub(super) selected: Option<usize>,
    pub(super) when_empty: &'a str,
    pub(super) preview: Vec<Line<'static>>,
    pub(super) keys: &'a str,
}

impl FullScreen {
    pub(super) fn open(screen: Screen, otherwise: &str) -> Result<Self, Problem> {
        if !terminal_mode::is_interactive() {
            return Err(Problem::usage("choosing from a list needs a terminal").hint(otherwise));
        }
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        let full_screen = Self { terminal, screen, message: None, page: 1, top: 0 };
        terminal_mode::enter_full_screen()?;
        Ok(full_screen)
    }

    pub(super) fn accent(&self) -> Style {
        if self.screen.out.colored { Style::new().fg(Color::Cyan) } else { Style::new() }
    }

    /// The columns that a row has, and how many rows show.
    pub(super) fn room(&self) -> io::Result<(usize, usize)> {
        let size = self.terminal.size()?;
        Ok((usize::from(size.width).saturating_sub(2), usize::from(size.height).saturating_sub(3)))
    }

    /// Draws `view`, and waits for a key.
    pub(super) fn show(&mut self, view: &View) -> io::Result<Key> {
        self.draw(view)?;
        // Windows also reports the release of each key.
        let key = loop {
            match event::read()? {
                Event::Key(key) if key.is_release() => {}
                Event::Key(key) => break key,
                _ => return Ok(Key::Other),
            }
        };
        self.message = None;
        let page = self.page.cast_signed();
        Ok(match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => Key::Move(-1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => Key::Move(1),
            (KeyCode::PageUp, _) => Key::Move(-page),
            (KeyCode::PageDown, _) => Key::Move(page),
            (KeyCode::Home, _) => Key::Move(isize::MIN),
            (KeyCode::End, _) => Key::Move(isize::MAX),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => Key::Enter,
            (KeyCode::Tab, _) => Key::Tab,
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'd'), true) => Key::Escape,
            (KeyCode::Delete, _) => Key::Delete,
            (KeyCode::Backspace, _) => Key::Backspace,
            (KeyCode::Char('u' | 'w'), true) => Key::ClearText,
            (KeyCode::Char(character), false) => Key::Char(character),
            _ => Key::Other,
        })
    }

    /// Asks a question below `view`. Only `y` counts as yes.
    pub(super) fn confirm(&mut self, view: &View, question: &str) -> io::Result<bool> {
        loop {
            self.message = Some(format!("{question} [y/N]"));
            match self.show(view)? {
                Key::Other => {}
                key => return Ok(matches!(key, Key::Char('y' | 'Y'))),
            }
        }
    }

    /// Returns the value of `result`, or shows its error in place of the key legend. No error here closes the
    /// screen.
    pub(super) fn attempt<T>(&mut self, result: Result<T, impl Into<Problem>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(problem) => {
                self.message = Some(problem.into().message);
                None
            }
        }
    }

    fn draw(&mut self, view: &View) -> io::Result<()> {
        let accent = self.accent();
        let Self { terminal, message, page, top, .. } = self;
        terminal.draw(|frame| {
            let whole = frame.area();
            let footer = message.as_ref().map_or(view.keys.to_owned(), printable_line);
            let footer = textwrap::wrap(&footer, usize::from(whole.width).max(1));
            let preview = if view.preview.is_empty() { 0 } else { whole.height / 3 };
            let heights = [
                Constraint::Length(1),
                Constraint::Length(1),
                Constraint::Fill(1),
                Constraint::Length(preview),
                Constraint::Length(footer.len() as u16),
            ];
            let [title, filter, list, below, keys] = Layout::vertical(heights).areas(whole);

            *page = usize::from(list.height).max(1);
            // Scroll just far enough to show the selected row, and the row above it if there is room.
            *top = view.selected.map_or(0, |selected| {
                let min_top = (selected + 1).saturating_sub(*page);
                let max_top = selected.saturating_sub(usize::from(*page > 1));
                (*top).clamp(min_top, max_top)
            });
            *top = (*top).min(view.length.saturating_sub(*page));
            let rows = (*top..view.length).take(*page).map(|index| {
                let mut row = (view.row)(index, usize::from(list.width).saturating_sub(2));
                let is_selected = Some(index) == view.selected;
                row.spans.insert(0, if is_selected { "> " } else { "  " }.into());
                if is_selected { row.reversed() } else { row }
            });
            let rows = if view.length == 0 {
                vec![Line::from(format!("  {}", view.when_empty)).dim()]
            } else {
                rows.collect()
            };

            frame.render_widget(Line::from(printable_line(&view.title)).bold(), title);
            if let Some(text) = view.filter {
                let line = Line::from(vec![ratatui::text::Span::styled("filter: ", accent), text.into()]);
                frame.set_cursor_position((
                    filter.x + (line.width() as u16).min(filter.width.saturating_sub(1)),
                    filter.y,
                ));
                frame.render_widget(line, filter);
            }
            frame.render_widget(Paragraph::new(rows), list);
            // The preview's border takes one of its rows.
            let preview_rows = usize::from(preview).saturating_sub(1);
            let latest = view.preview[view.preview.len().saturating_sub(preview_rows)..].to_vec();
            frame.render_widget(
                Paragraph::new(latest)
                    .block(Block::new().borders(Borders::TOP).border_style(Style::new().dim())),
                below,
            );
            let footer = Paragraph::new(footer.into_iter().map(Line::from).collect::<Vec<_>>());
            frame.render_widget(
                if message.is_some() { footer.style(accent).bold() } else { footer.dim() },
                keys,
            );
        })?;
        Ok(())
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        terminal_mode::restore();
    }
}

impl Key {
    /// Applies this key to a line of text, and says whether that changed.
    pub(super) fn edit(self, text: &mut String) -> bool {
        match self {
            Self::Char(character) if text.len() < MAX_TYPED_BYTES => text.push(character),
            Self::Backspace => return text.pop().is_some(),
            Self::ClearText => text.clear(),
            _ => return false,
        }
        true
    }
}

/// `selected` moved by `rows`, within a list of `length`.
pub(super) fn moved(selected: usize, rows: isize, length: usize) -> usize {
    selected.saturating_add_signed(rows).min(length.saturating_sub(1))
}
