//! The picker: this directory's sessions, filtered by title and then by content as a person types.

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::found::{Found, SearchResults};
use super::full_screen::{FullScreen, Key, View, moved};
use super::rows::{self, Resumption};
use crate::catch_up::CatchUp;
use crate::front::problem::Problem;
use crate::front::resume::{self, Offer};
use crate::front::terminal::screen::Screen;
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::Scope;
use crate::store::{HistoryQuery, ListQuery, SearchQuery, Session, Store};
use crate::sys::printable::printable_line;
use crate::sys::{human, text};
use crate::transcript::{Entry, call_subject, folded};

/// How many more sessions are loaded than the selection needs.
const PAGE: usize = 100;
const PREVIEW_ITEMS: usize = 12;
/// A call is read this far, as its subject is found only if its arguments are whole.
const PREVIEW_CHARS: usize = 8000;

/// Where the picker was opened, which decides what it lists and what Enter does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PickerMode {
    /// A session of this worktree, in its own agent if that can resume it.
    OwnAgent,
    /// A session of this worktree, in raw.
    Raw,
    /// A session of this directory, in place of the one that the chat has.
    Chat(SessionId),
}

/// Lets the person choose a session. `None` if they chose none, or the one in use.
pub(crate) fn pick(
    store: &Store,
    screen: Screen,
    workspace: &Workspace,
    resumes: PickerMode,
) -> Result<Option<Resumption>, Problem> {
    let (scope, in_use) = match resumes {
        PickerMode::Chat(id) => (Scope::Directory, Some(id)),
        _ => (Scope::Worktree, None),
    };
    screen.print_warnings(CatchUp::new(store).around(workspace));
    let mut full = FullScreen::open(screen, "name the session: `raw sessions` lists the ids")?;
    let mut filter = String::new();
    let mut selected = 0;
    let mut is_in_list = false;
    let accent = full.accent();
    let mut results = SearchResults::default();
    let mut searched = String::new();
    loop {
        // The list is read again for every frame, so that changes by other processes show after the next key.
        let query = ListQuery {
            workspace: Some(workspace.clone()),
            scope,
            text: Some(filter.clone()),
            limit: selected + PAGE,
            ..ListQuery::default()
        };
        let page = store.list(&query)?;
        if searched != filter {
            let query = SearchQuery { scope, ..SearchQuery::new(&filter, workspace.clone()) };
            results = full.attempt(SearchResults::of(store, query)).unwrap_or_default();
            searched = filter.clone();
        }
        let listed = Vec::from_iter(page.sessions.into_iter().map(Found::listed));
        let mut found = Vec::from_iter(&listed);
        for by_content in results.sessions.iter().filter(|_| page.next_cursor.is_none()) {
            if listed.iter().all(|listed| listed.session.id != by_content.session.id) {
                found.push(by_content);
            }
        }
        selected = moved(selected, 0, found.len());
        let chosen = found.get(selected).map(|found| &found.session);
        let more = if page.next_cursor.is_some() { "+" } else { "" };
        let row_style = rows::RowStyle::of(found.iter().map(|found| &found.session), in_use, accent);
        let agent =
            chosen.filter(|_| resumes == PickerMode::OwnAgent).and_then(|it| resume::own_agent(store, it));
        let resume_keys = rows::resume_keys(agent.as_ref());
        let keys = if is_in_list {
            format!("↑↓ move · {resume_keys} · d delete · Esc cancel")
        } else {
            format!("type to filter · {resume_keys} · Del delete · Esc cancel")
        };
        let view = View {
            title: format!(
                "Resume a session ({}{more}{}) in {}",
                found.len(),
                results.remark,
                human::folder(workspace.path())
            ),
            filter: Some(&filter),
            length: found.len(),
            row: &|index, width| found[index].row(&row_style, width),
            selected: Some(selected),
            when_empty: if filter.is_empty() {
                "No sessions here yet. `raw sessions browse` shows other directories."
            } else {
                "Nothing matches."
            },
            preview: match found.get(selected) {
                Some(found) if found.excerpts.is_empty() => {
                    let width = full.room()?.0;
                    [preview(store, &found.session, width), offers(store, &found.session, workspace, width)]
                        .concat()
                }
                found => found.map(|found| found.preview(accent)).unwrap_or_default(),
            },
            keys: &keys,
        };
        match (full.show(&view)?, chosen) {
            (Key::Escape, _) => return Ok(None),
            (Key::Enter | Key::Tab, Some(session)) if Some(session.id) == in_use => return Ok(None),
            (key @ (Key::Enter | Key::Tab), Some(session)) => {
                let agent = agent.filter(|_| key == Key::Enter);
                if let Some(resumption) = full.attempt(rows::resume_in(agent, store, session)) {
                    return Ok(Some(resumption));
                }
            }
            (Key::Move(rows), _) => {
                selected = moved(selected, rows, found.len());
                is_in_list = true;
            }
            (key @ (Key::Delete | Key::Char('d')), Some(session)) if key == Key::Delete || is_in_list => {
                if full.confirm(&view, &rows::deletion_question(session))? {
                    full.attempt(rows::delete(store, session.id, in_use));
                }
                searched.clear();
            }
            (key, _) if key.edit(&mut filter) => {
                selected = 0;
                is_in_list = false;
            }
            _ => {}
        }
    }
}

/// The newest items, a line each.
fn preview(store: &Store, session: &Session, width: usize) -> Vec<Line<'static>> {
    let items = store
        .history(session.id, &HistoryQuery { limit: PREVIEW_ITEMS, ..HistoryQuery::default() })
        .map(|page| page.items);
    let line = |item: crate::store::Item| {
        let start = store.text_range(&item.message.content, 0, PREVIEW_CHARS).unwrap_or_default();
        let start = match item.message.role {
            Role::ToolCall => call_subject(item.message.tool().unwrap_or_default(), &start),
            Role::Notice => folded(&start).unwrap_or(start),
            _ => start,
        };
        let speaker = format!("{}: ", printable_line(Entry::of(&item.message).speaker()));
        let room = width.saturating_sub(speaker.chars().count()).max(2);
        Line::from(vec![speaker.dim(), text::one_line(&printable_line(start), room).into()])
    };
    items.unwrap_or_default().into_iter().map(line).collect()
}

/// The commands that resume the session in other agents. They are wrapped, because a command that is cut off
/// is useless.
fn offers(store: &Store, session: &Session, here: &Workspace, width: usize) -> Vec<Line<'static>> {
    let lines = |Offer { command, .. }| {
        let text = format!("or run: {}", printable_line(command));
        Vec::from_iter(
            textwrap::wrap(
                &text,
                textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation),
            )
            .into_iter()
            .map(|line| Line::from(line.into_owned())),
        )
    };
    resume::offers(store, session, Some(here.path())).into_iter().flat_map(lines).collect()
}
