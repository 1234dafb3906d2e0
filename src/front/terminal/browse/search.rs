//! The search screen: every directory's sessions, by their content, as a person types.

use super::found::SearchResults;
use super::full_screen::{FullScreen, Key, View, moved};
use super::reader;
use super::rows::{self, Resumed};
use crate::catch_up::CatchUp;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{Scope, SearchQuery, Store};

/// Starts with `words` typed. It returns a session of `here`, claimed, if the person chose to resume one.
pub(crate) fn search(
    store: &Store,
    screen: Screen,
    here: &Workspace,
    in_use: SessionId,
    words: &str,
) -> Result<Option<Resumed>, Problem> {
    screen.print_warnings(CatchUp::new(store).around(here));
    let mut full = FullScreen::open(screen, "use `raw sessions search`")?;
    let mut words = words.to_owned();
    let mut selected = 0;
    let mut is_in_list = false;
    let accent = full.accent();
    let mut results = SearchResults::default();
    let mut is_stale = true;
    loop {
        if is_stale {
            let query = SearchQuery { scope: Scope::All, ..SearchQuery::new(&words, here.clone()) };
            results = full.attempt(SearchResults::of(store, query)).unwrap_or_default();
            is_stale = false;
        }
        let found = &results.sessions;
        let chosen = results.sessions.get(selected);
        let row_style = rows::RowStyle::of(found.iter().map(|found| &found.session), Some(in_use), accent);
        let resumable = chosen
            .map(|found| &found.session)
            .filter(|session| is_in_list && session.id != in_use && session.workspace.path() == here.path());
        let view = View {
            title: format!("Search all history{}", results.remark),
            filter: Some(&words),
            length: found.len(),
            row: &|index, width| found[index].row(&row_style, width),
            selected: Some(selected),
            when_empty: if words.trim().is_empty() {
                "Type words or a question."
            } else {
                "Nothing matches."
            },
            preview: chosen.map(|found| found.preview(accent)).unwrap_or_default(),
            keys: match resumable {
                Some(_) => "↑↓ move · Enter read there · r resume · Esc back",
                None => "type to search · ↑↓ move · Enter read there · Esc back",
            },
        };
        match (full.show(&view)?, chosen) {
            (Key::Escape, _) => return Ok(None),
            (Key::Move(rows), _) => {
                selected = moved(selected, rows, found.len());
                is_in_list = true;
            }
            (Key::Enter, Some(found)) => {
                let read = reader::read(&mut full, store, &found.session, found.excerpts.first());
                full.attempt(read);
            }
            (Key::Char('r'), _) if let Some(session) = resumable => {
                if let Some(claimed) = full.attempt(rows::resume(store, session.id)) {
                    return Ok(Some(claimed));
                }
            }
            (key, _) if key.edit(&mut words) => {
                selected = 0;
                is_in_list = false;
                is_stale = true;
            }
            _ => {}
        }
    }
}
