//! Reading a session without resuming it. Pages are loaded as either end comes near.

use std::borrow::Cow;

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::full_screen::{FullScreen, Key, View};
use crate::front::problem::Problem;
use crate::front::terminal::screen::{Paint, Screen};
use crate::front::terminal::transcript::Transcript;
use crate::store::{Excerpt, HistoryQuery, Session, Store};
use crate::sys::human;

/// Opens at `hit`, or else at the end.
pub(super) fn read(
    full: &mut FullScreen,
    store: &Store,
    session: &Session,
    hit: Option<&Excerpt>,
) -> Result<(), Problem> {
    let holder = hit.and_then(|hit| hit.delegated_run).unwrap_or(session.id);
    let transcript = Transcript {
        screen: Screen { out: Paint { colored: false }, ..full.screen },
        store,
        session: holder,
        full: false,
        is_delegated: holder != session.id,
    };
    let load = |query: HistoryQuery| {
        let page = store.history(holder, &query)?;
        let mut text = Vec::new();
        page.items.iter().try_for_each(|item| transcript.print(&mut text, item))?;
        Ok::<_, Problem>((String::from_utf8_lossy(&text).replace('\t', "    "), page))
    };
    let (mut text, first) = load(HistoryQuery { at: hit.map(|hit| hit.anchor), ..HistoryQuery::default() })?;
    let mut older = first.next_cursor;
    let mut newer = first.next_anchor;
    // How many lines lie below the screen. `usize::MAX` asks for the top of the first page, where the hit is.
    let mut from_end = if hit.is_some() { usize::MAX } else { 0 };
    loop {
        let (width, height) = full.room()?;
        let lines = wrapped(&text, width);
        let is_near_end = from_end < height || lines.len() < height;
        if is_near_end && let Some(at) = newer.take() {
            let (more, page) = load(HistoryQuery { at: Some(at), ..HistoryQuery::default() })?;
            from_end = from_end.saturating_add(wrapped(&more, width).len());
            newer = page.next_anchor;
            text.push_str(&more);
            continue;
        }
        if from_end == usize::MAX {
            from_end = lines.len().saturating_sub(height);
        }
        let is_near_start = lines.len() < from_end + 2 * height;
        if is_near_start && let Some(before) = older.take() {
            let (more, page) = load(HistoryQuery { before: Some(before), ..HistoryQuery::default() })?;
            text.insert_str(0, &more);
            older = page.next_cursor;
            continue;
        }

        from_end = from_end.min(lines.len().saturating_sub(height));
        let shown = &lines[(lines.len() - from_end).saturating_sub(height)..lines.len() - from_end];
        let row = |index: usize, _| {
            let line = Line::from(shown[index].to_string());
            if shown[index].starts_with(' ') { line } else { line.bold() }
        };
        let keys = format!("↑↓ scroll · Esc back · to continue it: raw --resume {}", session.short_id);
        let title = format!("{} · {}", session.title, human::folder(session.workspace.path()));
        match full.show(&View {
            title,
            filter: None,
            length: shown.len(),
            row: &row,
            selected: None,
            when_empty: "",
            preview: Vec::new(),
            keys: &keys,
        })? {
            Key::Escape | Key::Enter | Key::Char('q') => return Ok(()),
            Key::Move(rows) => {
                from_end = from_end.saturating_add_signed(rows.saturating_neg()).min(lines.len())
            }
            _ => {}
        }
    }
}

fn wrapped(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(width.max(4))
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrap = |line| textwrap::wrap(line, &options);
    text.trim_end().lines().flat_map(wrap).collect()
}
