//! Finding the lines that match a regular expression, by reading every item in scope.
//!
//! All cores first look for the items that match at all. The calling thread then reads those again with their secrets
//! masked, and hands on their lines one at a time, so memory does not grow with the number of matches.

mod lines;

use std::io;
use std::ops::{ControlFlow, Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use self::lines::{LineFinder, Pattern};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, SessionId};
use crate::model::message::{Message, Role};
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::scope::Scope;
use crate::store::read::records::RecordReader;
use crate::store::search::{self, is_own_tool};
use crate::store::view::View;
use crate::store::{Filter, Store};
use crate::sys::parallel;

/// How many items one thread reads in one transaction, and how many such tasks are shared out at a time.
const ITEMS_PER_TASK: u32 = 512;
const TASKS_PER_ROUND: usize = 256;

/// What to look for line by line, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GrepQuery {
    /// A regular expression in the syntax of the `regex` crate, which is ripgrep's. It cannot span lines.
    pub pattern: String,
    /// Where the search is made from.
    pub workspace: Workspace,
    /// How far the search reaches from `workspace`.
    pub scope: Scope,
    /// A filter on the sessions in scope, and on their items.
    pub only: Filter,
    /// A session to leave out.
    pub exclude: Option<SessionId>,
    /// Takes the pattern as plain text.
    pub fixed: bool,
    /// Ignores the case of letters.
    pub ignore_case: bool,
    /// Matches only where no letter, digit or underscore touches the match.
    pub whole_words: bool,
    /// How many lines of the same item to give before each match.
    pub lines_before: usize,
    /// How many lines of the same item to give after each match.
    pub lines_after: usize,
    /// The most matching lines to give of one session.
    pub max_per_session: usize,
}

/// A line that matches, or one beside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GrepLine {
    /// The session's id.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// The delegated run that holds the item, if that is not the session itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The anchor of the item.
    pub anchor: Anchor,
    /// The role of the item's message.
    pub role: Role,
    /// The line's number within the item, from 1.
    pub line: u64,
    /// False for a line that is only beside a match.
    pub is_match: bool,
    /// The line without its ending. Of a line over 500 bytes, it is that much around the first match, with `…` at each
    /// cut.
    pub text: String,
    #[serde(skip)]
    highlights: Vec<Range<usize>>,
}

/// How a grep ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GrepReport {
    /// How many items could not be read to their end, as they are damaged or have a line of over 64 MiB.
    pub unread_items: u64,
}

/// Some items of a session or of one of its runs.
struct Task {
    session: SessionId,
    holder: SessionId,
    rows: RangeInclusive<i64>,
}

/// One run of a query, as its lines are handed on.
struct Grep<'a> {
    store: &'a Store,
    query: &'a GrepQuery,
    finder: LineFinder<'a>,
    take: &'a mut dyn FnMut(GrepLine) -> io::Result<ControlFlow<()>>,
    /// The session of the last match, and how many lines of it have matched.
    counted: Option<(SessionId, usize)>,
    report: GrepReport,
}

impl GrepQuery {
    /// A search for the regular expression `pattern` in the repository around `workspace`.
    pub fn new(pattern: impl Into<String>, workspace: Workspace) -> Self {
        Self {
            pattern: pattern.into(),
            workspace,
            scope: Scope::Repo,
            only: Filter::default(),
            exclude: None,
            fixed: false,
            ignore_case: false,
            whole_words: false,
            lines_before: 0,
            lines_after: 0,
            max_per_session: usize::MAX,
        }
    }
}

impl GrepLine {
    /// The text in pieces, each with whether it is a match.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        search::pieces(&self.text, &self.highlights)
    }
}

impl Store {
    /// Calls `take` with each line that matches, until it breaks. The latest session comes first, and its items come in
    /// the order in which they were saved, from every branch.
    ///
    /// If this handle masks secrets, an item must match with its masks too, and its lines have them.
    pub fn grep(
        &self,
        query: &GrepQuery,
        mut take: impl FnMut(GrepLine) -> io::Result<ControlFlow<()>>,
    ) -> Result<GrepReport> {
        let pattern = Pattern::of(query)?;
        self.update_masks();
        let tasks = self.view(|view| tasks(view, query))?;
        let finder = LineFinder::new(&pattern, query.lines_before, query.lines_after);
        let mut grep = Grep {
            store: self,
            query,
            finder,
            take: &mut take,
            counted: None,
            report: GrepReport::default(),
        };
        for round in tasks.chunks(TASKS_PER_ROUND) {
            let start = || LineFinder::new(&pattern, 0, 0);
            let found = parallel::map(round, start, |finder, task| self.items_to_read(finder, task, query));
            for (task, numbers) in round.iter().zip(found) {
                if grep.hand_on(task, &numbers?)?.is_break() {
                    return Ok(grep.report);
                }
            }
        }
        Ok(grep.report)
    }

    /// The numbers of the task's items that may match. A payload may be long, so it is read once the transaction has
    /// ended. An item that cannot be read is included, to be counted.
    fn items_to_read(&self, finder: &mut LineFinder, task: &Task, query: &GrepQuery) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        let mut in_files = Vec::new();
        let mut reader = RecordReader::default();
        self.shared.database.read(|connection| {
            let sql = "SELECT id, role, created_at, record FROM items WHERE id BETWEEN ? AND ? ORDER BY id";
            connection.all(sql, (task.rows.start(), task.rows.end()), |row| {
                let number = columns::number_of_row(row.get(0)?);
                let created_at: Millis = row.get(2)?;
                if !query.only.period().contains(&created_at) {
                    return Ok(());
                }
                let Some(message) = reader.unchecked_message(connection, row)? else {
                    numbers.push(number);
                    return Ok(());
                };
                if self.is_wanted(&message, &query.only) {
                    match message.content.inline() {
                        Some(text) => numbers.extend(finder.has_match(text).then_some(number)),
                        None => in_files.push((number, message.content)),
                    }
                }
                Ok(())
            })
        })?;
        for (number, content) in in_files {
            if finder.has_match_in(self.exact_chunks(&content)).unwrap_or(true) {
                numbers.push(number);
            }
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn is_wanted(&self, message: &Message, only: &Filter) -> bool {
        let is_of_tool =
            |wanted: &String| message.tool().is_some_and(|tool| tool.eq_ignore_ascii_case(wanted));
        // A model would otherwise find the replies to its own earlier searches.
        let is_echo = self.hides_excluded && message.tool().is_some_and(is_own_tool);
        (only.roles.is_empty() || only.roles.contains(&message.role))
            && only.tool.as_ref().is_none_or(is_of_tool)
            && !is_echo
    }
}

impl Grep<'_> {
    /// Hands on the matching lines of these items of `task`.
    fn hand_on(&mut self, task: &Task, numbers: &[u32]) -> Result<ControlFlow<()>> {
        if numbers.is_empty() || self.room_in(task.session) == 0 {
            return Ok(ControlFlow::Continue(()));
        }
        let read = self.store.view(|view| {
            let rows = view.rows(task.holder)?;
            let items = numbers.iter().filter_map(|&number| rows.item(number).transpose());
            Ok((view.session(view.key(task.session)?)?.short_id, items.collect::<Result<Vec<_>>>()?))
        });
        let (short_id, items) = match read {
            // The session has been deleted or has expired meanwhile.
            Err(Error::NotFound { .. }) => return Ok(ControlFlow::Continue(())),
            read => read?,
        };
        for item in items {
            let mut room = self.room_in(task.session);
            if room == 0 {
                break;
            }
            let mut flow = ControlFlow::Continue(());
            let mut last_match = 0;
            let is_whole = !item.damaged
                && self.finder.each_line(self.store.chunks(&item.message.content), |line| {
                    // The last match that is wanted still gets the lines after it.
                    if room == 0
                        && (line.is_match || line.number - last_match > self.query.lines_after as u64)
                    {
                        return Ok(false);
                    }
                    if line.is_match {
                        room -= 1;
                        last_match = line.number;
                    }
                    flow = (self.take)(GrepLine {
                        session: task.session,
                        short_id: short_id.clone(),
                        delegated_run: (task.holder != task.session).then_some(task.holder),
                        anchor: item.anchor,
                        role: item.message.role,
                        line: line.number,
                        is_match: line.is_match,
                        text: line.text,
                        highlights: line.highlights,
                    })
                    .map_err(|source| Error::Output { source })?;
                    Ok(flow.is_continue() && (room > 0 || self.query.lines_after > 0))
                })?;
            self.report.unread_items += u64::from(!is_whole);
            self.counted = Some((task.session, self.query.max_per_session - room));
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// How many more matching lines of `session` are wanted.
    fn room_in(&self, session: SessionId) -> usize {
        let counted = self.counted.filter(|&(last, _)| last == session).map_or(0, |(_, lines)| lines);
        self.query.max_per_session - counted
    }
}

/// All the items in scope, in the order in which their matches are given.
fn tasks(view: &View, query: &GrepQuery) -> Result<Vec<Task>> {
    let mut condition = view.sessions_matching(&query.only)?;
    query.scope.narrow(&query.workspace, &mut condition);
    let excluded = condition.bind(query.exclude);
    condition.and(format!("id IS NOT {excluded}"));
    let order = "ORDER BY last_activity_at DESC, key DESC";
    let sessions: Vec<(Key, SessionId)> =
        condition.select(view, "SELECT key, id FROM sessions", order, |row| Ok(row.try_into()?))?;

    let mut tasks = Vec::new();
    for (root, session) in sessions {
        let sql = "SELECT key, id, last_item FROM sessions WHERE root = ? AND stage IN ('listed', 'child') ORDER BY key";
        let members: Vec<(Key, SessionId, u32)> = view.all(sql, [root], |row| Ok(row.try_into()?))?;
        for (key, holder, last_item) in members {
            if view.withheld()?.contains(&key) || query.exclude == Some(holder) {
                continue;
            }
            for first in (1..=last_item).step_by(ITEMS_PER_TASK as usize) {
                let last = last_item.min(first + ITEMS_PER_TASK - 1);
                tasks.push(Task { session, holder, rows: key.row(first)..=key.row(last) });
            }
        }
    }
    Ok(tasks)
}
