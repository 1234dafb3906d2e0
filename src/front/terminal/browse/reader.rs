//! Reading a session without resuming it. Older pages are loaded as the top comes near.

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::full_screen::{FullScreen, Key, View};
use crate::front::problem::Problem;
use crate::front::terminal::screen::{Paint, Screen};
use crate::front::terminal::transcript::Transcript;
use crate::store::{HistoryQuery, Session, Store};

pub(super) fn read(full: &mut FullScreen, store: &Store, session: &Session) -> Result<(), Problem> {
    let transcript =
        Transcript { screen: Screen { out: Paint { colored: false }, ..full.screen }, store, full: false };
    let (mut text, mut next, mut from_end) = (Vec::new(), Some(HistoryQuery::default()), 0);
    loop {
        let ((width, height), whole) = (full.room()?, String::from_utf8_lossy(&text).replace('\t', "    "));
        let wrap = |line| textwrap::wrap(line, textwrap::Options::new(width.max(4)).subsequent_indent("  "));
        let lines: Vec<_> = whole.trim_end().lines().flat_map(wrap).collect();
        if let Some(query) = next.take_if(|_| lines.len() < from_end + 2 * height) {
            let (page, mut older) = (store.history(session.id, &query)?, Vec::new());
            page.items.iter().try_for_each(|item| transcript.print(&mut older, item))?;
            text.splice(..0, older);
            next = page.next_cursor.map(|cursor| HistoryQuery { before: Some(cursor), ..query });
            continue;
        }

        from_end = from_end.min(lines.len().saturating_sub(height));
        let shown = &lines[(lines.len() - from_end).saturating_sub(height)..lines.len() - from_end];
        let row = |index: usize, _| {
            let line = Line::from(shown[index].to_string());
            if shown[index].starts_with(' ') { line } else { line.bold() }
        };
        let keys = format!("↑↓ scroll · Esc back · to continue it: raw --resume {}", session.short_id);
        let title = format!("{} · {}", session.title, session.workspace.path().display());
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
