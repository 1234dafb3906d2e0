//! The manager: every directory's sessions, this one first and those that are gone last.

use std::collections::HashMap;
use std::path::Path;

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::full_screen::{FullScreen, Key, View, moved};
use super::reader;
use super::rows::{self, Resumption};
use crate::catch_up::{CatchUp, Purpose};
use crate::front::problem::Problem;
use crate::front::resume;
use crate::front::terminal::screen::Screen;
use crate::front::terminal::table::end_of;
use crate::import::handoff::Resumable;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{ListQuery, Session, Store};
use crate::sys::human;

/// How many of this directory's sessions the overview lists. Enter on its row lists them all.
const OVERVIEW_SESSIONS: usize = 8;
/// How many matches of a filter the overview lists for each directory.
const MATCHES_PER_DIRECTORY: usize = 100;
/// How many sessions are loaded when a directory is opened. More follow as the selection moves past them.
const FIRST_LOADED: usize = 200;

enum Row {
    Heading(String),
    /// A directory, and how many of its sessions match, such as "3 sessions".
    Directory(Workspace, String),
    Session(Box<Session>),
    Cleanup(Vec<Workspace>),
}

impl Row {
    fn of_session(session: Session) -> Self {
        Self::Session(Box::new(session))
    }

    fn session(&self) -> Option<&Session> {
        if let Self::Session(session) = self { Some(session) } else { None }
    }
}

struct Manager<'a> {
    store: &'a Store,
    here: &'a Workspace,
    in_use: Option<SessionId>,
    narrowed: Option<Narrowed>,
    filter: String,
}

/// The one directory that is shown, after Enter on its row.
struct Narrowed {
    workspace: Workspace,
    /// How many of its sessions are loaded.
    limit: usize,
}

impl Narrowed {
    fn to(workspace: Workspace) -> Self {
        Self { workspace, limit: FIRST_LOADED }
    }
}

/// Runs the manager. It returns a session of `here`, if the person chose to resume one. A chat has a session `in_use`,
/// and resumes others only in raw.
pub(crate) fn manage(
    store: &Store,
    screen: Screen,
    here: &Workspace,
    in_use: Option<SessionId>,
) -> Result<Option<Resumption>, Problem> {
    screen.print_warnings(CatchUp::new(store).around(here));
    let mut full = FullScreen::open(screen, "use `raw sessions --all`")?;
    let mut manager = Manager { store, here, in_use, narrowed: None, filter: String::new() };
    let mut rows = manager.rows()?;
    let mut selected = 0;
    let mut is_typing = false;
    let accent = full.accent();
    loop {
        selected = step(&rows, selected, 0);
        let row_style = rows::RowStyle::of(rows.iter().filter_map(Row::session), in_use, accent);
        let resumable =
            rows.get(selected).and_then(Row::session).filter(|it| in_use.is_none() && manager.can_resume(it));
        let agent = resumable.and_then(|session| resume::own_agent(store, session));
        let keys = manager.keys(rows.get(selected), is_typing, agent.as_ref());
        let view = View {
            title: manager.narrowed.as_ref().map_or("Sessions".to_owned(), |only| {
                format!("Sessions in {}", human::folder(only.workspace.path()))
            }),
            filter: (is_typing || !manager.filter.is_empty()).then_some(&manager.filter),
            length: rows.len(),
            row: &|index, width| manager.draw(&rows[index], width, &row_style),
            selected: Some(selected),
            when_empty: "No sessions.",
            preview: Vec::new(),
            keys: &keys,
        };
        match (full.show(&view)?, rows.get(selected)) {
            (Key::Other, _) => continue,
            (Key::Move(by), _) => {
                let target = selected.saturating_add_signed(by);
                if let Some(only) = &mut manager.narrowed
                    && rows.len() == only.limit
                    && target >= rows.len()
                {
                    only.limit = target.saturating_mul(2);
                    rows = manager.rows()?;
                }
                selected = step(&rows, selected, by);
                is_typing = false;
                continue;
            }
            (Key::Enter, _) if is_typing => is_typing = false,
            (Key::Escape, _) if is_typing || !manager.filter.is_empty() => {
                manager.filter = String::new();
                is_typing = false;
            }
            (key, _) if is_typing => {
                let has_changed = key.edit(&mut manager.filter);
                if has_changed {
                    manager.narrowed = manager.narrowed.map(|only| Narrowed::to(only.workspace));
                    selected = 0;
                }
            }
            (Key::Char('/'), _) => is_typing = true,
            (Key::Escape, _) if manager.narrowed.is_some() => {
                manager.narrowed = None;
                selected = 0;
            }
            (Key::Escape | Key::Char('q'), _) => return Ok(None),
            (Key::Enter, Some(Row::Directory(workspace, _))) => {
                manager.narrowed = Some(Narrowed::to(workspace.clone()));
                selected = 0;
            }
            (key @ (Key::Enter | Key::Tab), Some(Row::Session(session))) if manager.can_resume(session) => {
                let agent = agent.filter(|_| key == Key::Enter);
                if let Some(resumption) = full.attempt(rows::resume_in(agent, store, session)) {
                    return Ok(Some(resumption));
                }
            }
            (Key::Enter | Key::Char(' '), Some(Row::Session(session))) => {
                CatchUp::new(store).session(session.id, Purpose::Read);
                let read = reader::read(&mut full, store, session, None);
                full.attempt(read);
            }
            (Key::Char('d') | Key::Delete, Some(row)) | (Key::Enter, Some(row @ Row::Cleanup(_))) => {
                let deleted = manager.delete(row, &mut full, &view);
                full.attempt(deleted);
            }
            _ => {}
        }
        rows = manager.rows()?;
    }
}

/// The nearest row that can be selected, `by` rows on.
fn step(rows: &[Row], from: usize, by: isize) -> usize {
    let target = moved(from, by, rows.len());
    let can_select = |&at: &usize| rows.get(at).is_some_and(|row| !matches!(row, Row::Heading(_)));
    let above = (0..=target).rfind(can_select);
    let below = (target..rows.len()).find(can_select);
    let nearest = if by < 0 { above.or(below) } else { below.or(above) };
    nearest.unwrap_or(0)
}

impl Manager<'_> {
    fn sessions(&self, workspace: &Workspace, limit: usize) -> Result<Vec<Session>, Problem> {
        let filter = Some(self.filter.clone()).filter(|filter| !filter.is_empty());
        let query =
            ListQuery { workspace: Some(workspace.clone()), text: filter, limit, ..ListQuery::default() };
        Ok(self.store.list(&query)?.sessions)
    }

    fn rows(&self) -> Result<Vec<Row>, Problem> {
        if let Some(only) = &self.narrowed {
            let sessions = self.sessions(&only.workspace, only.limit)?;
            return Ok(sessions.into_iter().map(Row::of_session).collect());
        }
        // A directory that cannot be looked at is not known to be gone.
        let (missing, mut present): (Vec<_>, Vec<_>) =
            self.store.workspaces()?.into_iter().partition(|(place, _)| place.is_gone().unwrap_or(false));
        present.sort_by_key(|(place, _)| {
            (place.path() != self.here.path(), !crate::store::Scope::Repo.includes(self.here, place))
        });
        let mut folders_in = HashMap::<&Path, usize>::new();
        for repository in present.iter().filter_map(|(place, _)| place.repository()) {
            *folders_in.entry(repository).or_default() += 1;
        }
        let mut sections: Vec<(String, Vec<_>)> = Vec::new();
        let mut section_of = HashMap::new();
        for (place, count) in present.iter().cloned() {
            let heading = match place.repository().filter(|&repository| folders_in[repository] > 1) {
                Some(_) => format!("REPOSITORY {}", human::folder(place.project())),
                None if place.path() == self.here.path() => "THIS DIRECTORY".to_owned(),
                None => "OTHER DIRECTORIES".to_owned(),
            };
            let index = *section_of.entry(heading.clone()).or_insert(sections.len());
            match sections.get_mut(index) {
                Some((_, places)) => places.push((place, count)),
                None => sections.push((heading, vec![(place, count)])),
            }
        }
        sections.push(("MISSING DIRECTORIES".to_owned(), missing.clone()));

        let mut rows = Vec::new();
        for (heading, places) in sections {
            let mut section = Vec::new();
            for (place, count) in places {
                section.extend(self.rows_of_directory(place, count)?);
            }
            if !section.is_empty() {
                rows.push(Row::Heading(heading));
                rows.extend(section);
            }
        }
        if !missing.is_empty() && self.filter.is_empty() {
            rows.push(Row::Cleanup(missing.into_iter().map(|(place, _)| place).collect()));
        }
        Ok(rows)
    }

    /// The overview's rows for a directory that has `total` sessions. There are none if the filter matches nothing there.
    fn rows_of_directory(&self, place: Workspace, total: u64) -> Result<Vec<Row>, Problem> {
        let (sessions, count) = if self.filter.is_empty() {
            let is_here = place.path() == self.here.path();
            let sessions = if is_here { self.sessions(&place, OVERVIEW_SESSIONS)? } else { Vec::new() };
            (sessions, human::count(total, "session"))
        } else {
            let mut matches = self.sessions(&place, MATCHES_PER_DIRECTORY + 1)?;
            let count = match matches.len() {
                0 => return Ok(Vec::new()),
                count @ ..=MATCHES_PER_DIRECTORY => human::count(count, "session"),
                _ => format!("over {MATCHES_PER_DIRECTORY} sessions"),
            };
            matches.truncate(MATCHES_PER_DIRECTORY);
            (matches, count)
        };
        let mut rows = vec![Row::Directory(place, count)];
        rows.extend(sessions.into_iter().map(Row::of_session));
        Ok(rows)
    }

    fn draw(&self, row: &Row, width: usize, row_style: &rows::RowStyle) -> Line<'static> {
        match row {
            Row::Heading(heading) => Line::from(rows::fitted(heading, width)).bold(),
            Row::Directory(place, count) => {
                let here = if place.path() == self.here.path() { "here, " } else { "" };
                let count = format!("  {here}{count}");
                let room = width.saturating_sub(count.len());
                Line::from(vec![
                    rows::fitted(&end_of(&human::folder(place.path()), room), room).into(),
                    count.dim(),
                ])
            }
            Row::Session(session) => {
                let indent = if self.narrowed.is_some() { "" } else { "  " };
                let mut line = row_style.row(session, width.saturating_sub(indent.len()));
                line.spans.insert(0, indent.into());
                line
            }
            Row::Cleanup(_) => Line::styled(
                rows::fitted("Clean up: delete the sessions of these directories…", width),
                row_style.accent,
            ),
        }
    }

    fn keys(&self, row: Option<&Row>, is_typing: bool, agent: Option<&Resumable>) -> String {
        let keys = match row {
            _ if is_typing => "type to filter · Enter or ↑↓ done · Esc clear",
            Some(Row::Session(session)) if self.can_resume(session) => {
                &format!("{} · Space read · d delete · / filter · Esc back", rows::resume_keys(agent))
            }
            Some(Row::Session(_)) => "↑↓ move · Enter read · d delete · / filter · Esc back",
            Some(Row::Cleanup(_)) => "↑↓ move · Enter clean up · Esc back",
            _ => "↑↓ move · Enter open · d delete its sessions · / filter · Esc back",
        };
        keys.to_owned()
    }

    fn can_resume(&self, session: &Session) -> bool {
        session.workspace.path() == self.here.path() && Some(session.id) != self.in_use
    }

    fn delete(&self, row: &Row, full: &mut FullScreen, view: &View) -> Result<(), Problem> {
        let places = match row {
            Row::Session(session) if full.confirm(view, &rows::deletion_question(session))? => {
                return rows::delete(self.store, session.id, self.in_use);
            }
            Row::Directory(place, _) => std::slice::from_ref(place),
            Row::Cleanup(places) => places,
            _ => return Ok(()),
        };
        let sessions = places
            .iter()
            .map(|place| self.sessions(place, usize::MAX))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        // A pulled session's folder may exist only on another machine, and a sync would delete the session there too.
        let pulled =
            if matches!(row, Row::Cleanup(_)) { self.store.pulled_sessions()? } else { Default::default() };
        let is_kept = |session: &Session| {
            session.pinned || pulled.contains(&session.id) || Some(session.id) == self.in_use
        };
        let (kept, to_delete): (Vec<_>, Vec<_>) = sessions.into_iter().partition(is_kept);
        let spared = if kept.is_empty() {
            String::new()
        } else {
            format!(" {} pinned, pulled or in use will stay.", kept.len())
        };
        if to_delete.is_empty() {
            return Err(Problem::runtime(
                "Each of these is pinned, pulled or in use. A session can be deleted on its own row.",
            ));
        }
        if !full.confirm(
            view,
            &format!("Delete {} for good?{spared}", human::count(to_delete.len(), "session")),
        )? {
            return Ok(());
        }
        // Try every session before reporting an error, so that one refusal does not stop the rest.
        let results: Vec<_> =
            to_delete.iter().map(|session| rows::delete(self.store, session.id, self.in_use)).collect();
        results.into_iter().collect()
    }
}
