//! What was done, with an entry for each day of each session.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::commits::{PullRequest, SessionCommit};
use super::reasons::MAX_GO_AHEADS;
use crate::model::error::Result;
use crate::model::go_ahead::is_go_ahead;
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::notice::Notice;
use crate::model::prices::Prices;
use crate::model::time::Millis;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;
use crate::store::read::session::markdown_heading;
use crate::store::view::View;
use crate::store::{Filter, ListQuery, Scope, Session, Store, UsageBy, UsageQuery, UsageTotal, lossy_path};
use crate::sys::{paths, text};

const TEXT_CHARS: usize = 400;

/// Which work to list. The default is all of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogQuery {
    /// Only the sessions in the `scope` around this workspace.
    pub workspace: Option<Workspace>,
    /// How far from `workspace` the log reaches. The default is its repository.
    pub scope: Scope,
    /// Its period is that of the log. With a branch, only the days on which a session was on that branch are listed.
    pub only: Filter,
    /// Go back only as many days as it takes to have this many sessions.
    pub latest_sessions: Option<usize>,
    /// The prices that take the place of list prices.
    pub prices: Prices,
}

/// What was done in a period.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Log {
    /// The latest day comes first. Within a day, the entries of one repository are together.
    pub entries: Vec<LogEntry>,
    /// Whether [`LogQuery::latest_sessions`] may have left out earlier days.
    pub has_earlier: bool,
}

/// What one session and its delegated runs did on one day. Nothing from outside the log's period counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// The day, in the system's time zone.
    pub date: Date,
    /// See [`Workspace::project`].
    #[serde(serialize_with = "lossy_path")]
    pub repository: PathBuf,
    /// The folder that [`Self::files`] start from. Outside Git it is the session's workspace.
    #[serde(serialize_with = "lossy_path")]
    pub worktree: PathBuf,
    /// The session's id.
    pub session: SessionId,
    /// See [`Session::short_id`].
    pub short_id: String,
    /// The session's title.
    pub title: String,
    /// The agent that the session comes from, such as `raw` or `codex`.
    pub source: String,
    /// See [`Session::owner`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The session's first item of the day, unless only its runs were at work.
    pub anchor: Option<Anchor>,
    /// When the day's first item was saved.
    pub started_at: Timestamp,
    /// When the day's last item was saved.
    pub ended_at: Timestamp,
    /// The start of the day's first prompt that asks for something, or else of the one that was being worked on.
    pub request: String,
    /// The start of the day's last answer that ended a turn, or else of its last of all.
    pub outcome: Option<String>,
    /// How many things the person typed.
    pub turns: usize,
    /// The Git branches that the work was on, in the order of their first use.
    pub branches: Vec<String>,
    /// The files that were changed, the most often changed first. Paths within the worktree start from its top.
    pub files: Vec<String>,
    /// The commits that were made, oldest first.
    pub commits: Vec<SessionCommit>,
    /// The pull requests that were opened or linked.
    pub pull_requests: Vec<PullRequest>,
    /// The day's requests to models.
    pub usage: UsageTotal,
}

/// What is known of an item without decompressing it.
struct Step {
    row: i64,
    created_at: Millis,
    role: Option<Role>,
    is_typed: bool,
    branch: Option<String>,
}

/// Works out the entries of one session after another.
struct Builder<'a> {
    view: &'a View<'a>,
    only: &'a Filter,
    zone: TimeZone,
    /// The items so far. A fork, or a transcript that was resumed into a new file, repeats those of an older session.
    seen: FxHashSet<(Uid, Millis)>,
}

impl Store {
    /// What was asked, answered, changed, committed and spent, by day and repository.
    pub fn log(&self, query: &LogQuery) -> Result<Log> {
        self.update_masks();
        let start = self.start_of_latest(query)?;
        let only = Filter { since: query.only.since.max(start), ..query.only.clone() };
        let mut entries = self.view(|view| {
            let mut condition = view.sessions_matching(&only)?;
            if let Some(workspace) = &query.workspace {
                query.scope.narrow(workspace, &mut condition);
            }
            let originals_first = "ORDER BY created_at, last_activity_at, key";
            let keys: Vec<Key> =
                condition.select(view, "SELECT key FROM sessions", originals_first, |row| Ok(row.get(0)?))?;
            let mut builder =
                Builder { view, only: &only, zone: TimeZone::system(), seen: FxHashSet::default() };
            let mut entries = Vec::new();
            for key in keys {
                entries.extend(builder.entries_of(&view.session(key)?)?);
            }
            Ok(entries)
        })?;
        entries.retain(|entry| only.branch.as_ref().is_none_or(|branch| entry.branches.contains(branch)));

        let period = Filter { since: only.since, until: only.until, ..Filter::default() };
        let by_session =
            UsageQuery { only: period, prices: query.prices.clone(), ..UsageQuery::new(UsageBy::Session) };
        let mut usage = self.usage_by_day(&by_session)?;
        for entry in &mut entries {
            let of_day = usage.get_mut(&entry.date.to_string());
            entry.usage = of_day.and_then(|day| day.remove(&entry.session.to_string())).unwrap_or_default();
        }
        sort(&mut entries);
        Ok(Log { entries, has_earlier: start > query.only.since })
    }

    /// The start of the day on which the oldest of the latest sessions ended. `None` if there are no more than those.
    fn start_of_latest(&self, query: &LogQuery) -> Result<Option<Timestamp>> {
        let Some(limit) = query.latest_sessions else { return Ok(None) };
        let LogQuery { workspace, scope, only, .. } = query.clone();
        let page = self.list(&ListQuery { workspace, scope, only, limit, ..ListQuery::default() })?;
        let Some(oldest) = page.sessions.last().filter(|_| page.next_cursor.is_some()) else {
            return Ok(None);
        };
        let end_of_period = Millis(query.only.period().end.0 - 1);
        let end = Timestamp::from(Millis::from(oldest.last_activity_at).min(end_of_period));
        let zone = TimeZone::system();
        Ok(zone.to_timestamp(zone.to_datetime(end).date().into()).ok())
    }
}

impl Builder<'_> {
    fn entries_of(&mut self, session: &Session) -> Result<Vec<LogEntry>> {
        let view = self.view;
        let mut family = view.family(session.id)?;
        let withheld = view.withheld()?;
        family.retain(|rows| !withheld.contains(&rows.key));
        let mut days = BTreeMap::<Date, Vec<Step>>::new();
        for rows in &family {
            for step in self.new_steps(*rows)? {
                days.entry(self.zone.to_datetime(step.created_at.into()).date()).or_default().push(step);
            }
        }
        // Merely opening a session can add notices to it.
        days.retain(|_, steps| steps.iter().any(|step| step.is_typed || step.role != Some(Role::Notice)));
        if days.is_empty() {
            return Ok(Vec::new());
        }

        let top = session.workspace.worktree().unwrap_or(session.workspace.path());
        let changes =
            view.changes_by(&family, &Workspace { path: top.to_owned(), ..session.workspace.clone() })?;
        let mut commits = Vec::new();
        let mut pull_requests = Vec::new();
        for rows in &family {
            let range = rows.key.rows().into_inner();
            commits.extend(view.commits_among(range, None, |_| true)?.into_iter().map(|it| it.what));
            pull_requests.extend(view.pull_requests_among(range, None)?.into_iter().map(|it| it.what));
        }
        commits.sort_by_key(|commit| commit.created_at);
        for commit in &mut commits {
            commit.subject = view.store.masked(std::mem::take(&mut commit.subject));
        }

        let mut entries = Vec::new();
        for (date, mut steps) in days {
            steps.sort_by_key(|step| step.created_at);
            let times = FxHashSet::from_iter(steps.iter().map(|step| Timestamp::from(step.created_at)));
            let mut entry = self.entry(session, date, &steps)?;
            entry.files =
                most_changed_first(changes.iter().filter(|(_, at)| times.contains(at)).map(|(path, _)| path));
            entry.commits = commits.extract_if(.., |it| times.contains(&it.created_at)).collect();
            entry.pull_requests = pull_requests.extract_if(.., |it| times.contains(&it.created_at)).collect();
            entry.pull_requests.sort_by_key(|it| it.number);
            entry.pull_requests.dedup_by(|one, other| one.url == other.url);
            entries.push(entry);
        }
        Ok(entries)
    }

    /// The items of the period that no earlier session has had.
    fn new_steps(&mut self, rows: Rows) -> Result<Vec<Step>> {
        let sql = "SELECT items.id, created_at, role, is_typed_by_user, branch, uid FROM items CROSS JOIN facts USING (id)
                   LEFT JOIN provenances ON provenances.id = ?1 + provenance
                   WHERE items.id BETWEEN ?1 AND ?2 AND created_at >= ?3 AND created_at < ?4 ORDER BY items.id";
        let ((first, last), period) = (rows.key.rows().into_inner(), self.only.period());
        let steps = self.view.all(sql, (first, last, period.start, period.end), |row| {
            let (row, created_at, role, is_typed, branch, uid) = row.try_into()?;
            let step = Step { row, created_at, role: columns::role_from(role), is_typed, branch };
            Ok(self.seen.insert((uid, created_at)).then_some(step))
        })?;
        Ok(steps.into_iter().flatten().collect())
    }

    /// The entry as far as the day's `steps` tell it. There is at least one, and they are in the order of their times.
    fn entry(&self, session: &Session, date: Date, steps: &[Step]) -> Result<LogEntry> {
        let rows = self.view.rows(session.id)?;
        let own = Vec::from_iter(steps.iter().filter(|step| Key::of_row(step.row) == rows.key));
        let typed = Vec::from_iter(own.iter().copied().filter(|step| step.is_typed));
        let outcome = last_answer(&own).map(|step| self.start_of(rows, step)).transpose()?;
        let first_item = own.first().map(|step| rows.item(columns::number_of_row(step.row))).transpose()?;
        let mut branches = Vec::new();
        for branch in steps.iter().filter_map(|step| step.branch.as_ref()) {
            if !branches.contains(branch) {
                branches.push(branch.clone());
            }
        }
        let request = self.request(rows, &typed, steps[0].created_at)?;
        Ok(LogEntry {
            date,
            repository: session.workspace.project().to_owned(),
            worktree: session.workspace.worktree().unwrap_or(session.workspace.path()).to_owned(),
            session: session.id,
            short_id: session.short_id.clone(),
            title: session.title.clone(),
            source: session.agent().to_owned(),
            owner: session.owner.clone(),
            anchor: first_item.flatten().map(|item| item.anchor),
            started_at: steps[0].created_at.into(),
            ended_at: steps[steps.len() - 1].created_at.into(),
            request: text::one_line(markdown_heading(&request).unwrap_or(&request), TEXT_CHARS),
            outcome: outcome.map(|answer| without_markup(&answer)).filter(|answer| !answer.is_empty()),
            turns: typed.len(),
            branches,
            files: Vec::new(),
            commits: Vec::new(),
            pull_requests: Vec::new(),
            usage: UsageTotal::default(),
        })
    }

    /// The first of `typed` that asks for something, or else the first shell command, or else what was asked by `start`.
    fn request(&self, rows: Rows, typed: &[&Step], start: Millis) -> Result<String> {
        let mut command = None;
        for step in typed.iter().take(MAX_GO_AHEADS) {
            let prompt = self.start_of(rows, step)?;
            if Notice::of(&prompt) == Notice::Shell {
                command.get_or_insert(prompt);
            } else if !is_go_ahead(&prompt) {
                return Ok(prompt);
            }
        }
        let start = typed.first().map_or(start, |step| step.created_at);
        command.map_or_else(|| Ok(self.view.store.request(rows, rows.last_typed_by(start)?)?.0), Ok)
    }

    fn start_of(&self, rows: Rows, step: &Step) -> Result<String> {
        let item = rows.item(columns::number_of_row(step.row))?;
        Ok(item.and_then(|item| self.view.store.start_of(&item.message)).unwrap_or_default())
    }
}

/// What a model says before a call is mostly what it is about to do, so an answer that ends its turn is preferred.
fn last_answer<'a>(steps: &[&'a Step]) -> Option<&'a Step> {
    let is_answer = |step: &&Step| step.role == Some(Role::Assistant);
    let last_of_turn = |turn: &[&'a Step]| turn.iter().copied().rfind(|step| step.role != Some(Role::Notice));
    let turns = steps.chunk_by(|_, next| !next.is_typed);
    turns.rev().filter_map(last_of_turn).find(is_answer).or(steps.iter().copied().rfind(is_answer))
}

/// The marks of Markdown's headings and bold text are only noise once an answer is on one line, and so is all of a table
/// or a block of code. The answer ends before the first of those.
fn without_markup(answer: &str) -> String {
    let table = answer.find(" | ").filter(|_| answer.contains("--|") || answer.contains("-- |"));
    let end = table.into_iter().chain(answer.find(" ```")).min();
    let prose = end.map_or(answer.to_owned(), |end| format!("{} …", &answer[..end]));
    let words = prose.split(' ').filter(|word| !word.bytes().all(|byte| byte == b'#'));
    let is_path = |word: &&str| word.contains("**/") || word.contains("/**");
    let plain = |word: &str| if is_path(&word) { word.to_owned() } else { word.replace("**", "") };
    text::one_line(&Vec::from_iter(words.map(plain)).join(" "), TEXT_CHARS)
}

/// Each of `paths` once. Those outside the worktree, such as an agent's own notes, come last.
fn most_changed_first<'a>(paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut counts = FxHashMap::<&String, usize>::default();
    for path in paths {
        *counts.entry(path).or_default() += 1;
    }
    let mut files = Vec::from_iter(counts);
    files.sort_by_key(|&(path, count)| (paths::is_absolute_anywhere(path.as_ref()), Reverse(count), path));
    files.into_iter().map(|(path, _)| path.clone()).collect()
}

/// Puts the latest day first, within it the repository that was last worked in, and within that the latest session.
fn sort(entries: &mut [LogEntry]) {
    let mut ends = FxHashMap::<(Date, PathBuf), Timestamp>::default();
    for entry in entries.iter() {
        let end = ends.entry((entry.date, entry.repository.clone())).or_insert(entry.ended_at);
        *end = entry.ended_at.max(*end);
    }
    entries.sort_by_cached_key(|entry| {
        let place = (entry.date, entry.repository.clone());
        Reverse((ends[&place], place, entry.ended_at, entry.session))
    });
}
