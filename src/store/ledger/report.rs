//! Totals of the ledger, with what they cost.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::ToSpan;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::totals::{self, Sum};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::prices::{Prices, Rate, Rates};
use crate::model::time::Millis;
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::condition::Condition;
use crate::store::view::View;
use crate::store::{Filter, Scope, Store};
use crate::sys::human;

/// How to group the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UsageBy {
    /// By date, in the system's time zone.
    Day,
    /// By model name.
    Model,
    /// By directory.
    Workspace,
    /// By month, as in `2026-12`.
    Month,
    /// By the id of a session, with its delegated runs. The group `none` has the requests of no session, or of one
    /// that is gone.
    Session,
    /// By the agent that made the request, such as `raw` or `codex`.
    Source,
    /// By week, which is named by the date of its Monday.
    Week,
    /// By Git repository, with its worktrees and submodules. Outside Git, by directory.
    Repository,
}

/// Which requests to total, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UsageQuery {
    /// How the requests are grouped.
    pub by: UsageBy,
    /// Which requests count. The time, source and model are tested on each request, and the other fields on its
    /// session.
    pub only: Filter,
    /// The prices that take the place of list prices.
    pub prices: Prices,
    /// Only the requests that were made in this scope around this workspace.
    pub within: Option<(Scope, Workspace)>,
}

/// The sum of some requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageTotal {
    /// How many requests were made.
    pub requests: u64,
    /// How many of the requests have an input or output count that is unknown or incomplete, so that the sums are
    /// too low.
    pub unknown_requests: u64,
    /// The sum of the counts that are known.
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(rename = "cost_usd", serialize_with = "as_usd", deserialize_with = "from_usd")]
    cost_nano_usd: Option<u64>,
    /// The models with requests that [`Self::cost_usd`] leaves out, as they have no price.
    pub unpriced_models: BTreeSet<String>,
    /// How many requests may have cost more, as their cache writes, the sizes of their prompts or the price of their
    /// faster service are not known.
    pub underpriced_requests: u64,
}

/// What some requests have in common, with their price. The ledger keeps its sums by account.
struct Account {
    workspace: PathBuf,
    source: String,
    model: String,
    rate: Rate,
}

impl UsageQuery {
    /// A query for the whole ledger, at list prices.
    pub fn new(by: UsageBy) -> Self {
        Self { by, only: Filter::default(), prices: Prices::default(), within: None }
    }
}

impl UsageTotal {
    /// The cost in US dollars of the requests that have a price, or `None` if no request has one.
    pub fn cost_usd(&self) -> Option<f64> {
        self.cost_nano_usd.map(usd)
    }

    /// Whether [`Self::cost_usd`] is all that the requests cost. If not, it is the least that they did.
    pub fn is_complete(&self) -> bool {
        self.unpriced_models.is_empty() && self.unknown_requests + self.underpriced_requests == 0
    }

    /// `$1.23`, with a `+` if some requests have no price or lack a count.
    pub(crate) fn cost_label(&self) -> String {
        let at_least = if self.is_complete() { "" } else { "+" };
        match self.cost_usd() {
            None => "unknown".to_owned(),
            Some(usd) if usd > 0.0 && usd < 0.005 => format!("${usd:.4}{at_least}"),
            Some(usd) => {
                let cents = (usd * 100.0).round() as u64;
                format!("${}.{:02}{at_least}", human::grouped(cents / 100), cents % 100)
            }
        }
    }

    fn of(sum: &Sum, account: &Account) -> Self {
        let cost_nano_usd = account.rate.nano_usd(&sum.usage, sum.prompts);
        let unpriced = (cost_nano_usd.is_none() && !account.rate.is_known()).then(|| account.model.clone());
        let Sum { requests, unknown_requests, usage, .. } = *sum;
        Self {
            requests,
            unknown_requests,
            usage,
            cost_nano_usd,
            underpriced_requests: if account.rate.may_be_low(&usage, sum.prompts) { requests } else { 0 },
            unpriced_models: unpriced.into_iter().collect(),
        }
    }
}

impl std::ops::AddAssign<&Self> for UsageTotal {
    fn add_assign(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unknown_requests += other.unknown_requests;
        self.underpriced_requests += other.underpriced_requests;
        self.usage += other.usage;
        self.cost_nano_usd =
            self.cost_nano_usd.into_iter().chain(other.cost_nano_usd).reduce(u64::saturating_add);
        for model in &other.unpriced_models {
            if !self.unpriced_models.contains(model) {
                self.unpriced_models.insert(model.clone());
            }
        }
    }
}

impl Store {
    /// The ledger's totals, by date (`2026-12-25`), by model, or however else the query groups them.
    pub fn usage_report(&self, query: &UsageQuery) -> Result<BTreeMap<String, UsageTotal>> {
        let mut groups = BTreeMap::new();
        self.each_total(query, |_, name, total| *group(&mut groups, name) += total)?;
        Ok(groups)
    }

    /// A separate [`Self::usage_report`] for each date on which there was a request.
    pub(crate) fn usage_by_day(
        &self,
        query: &UsageQuery,
    ) -> Result<BTreeMap<String, BTreeMap<String, UsageTotal>>> {
        let mut days = BTreeMap::new();
        let mut dates = Dates::new(UsageBy::Day);
        self.each_total(query, |quarter, name, total| {
            *group(group(&mut days, dates.name(quarter)), name) += total
        })?;
        Ok(days)
    }

    /// Calls `add` with each sum that is asked for, its quarter of an hour, and the name of its group.
    fn each_total(
        &self,
        UsageQuery { by, only, prices, within }: &UsageQuery,
        mut add: impl FnMut(Millis, &str, &UsageTotal),
    ) -> Result<()> {
        self.view(|view| {
            let mut accounts = view.accounts(only, prices)?;
            for key in view.withheld_accounts()? {
                accounts.remove(&key);
            }
            let needs_repositories = within.is_some() || *by == UsageBy::Repository;
            let places =
                if needs_repositories { view.workspaces_of(&accounts)? } else { FxHashMap::default() };
            if let Some((scope, here)) = within {
                accounts.retain(|_, account| scope.includes(here, &places[&account.workspace]));
            }
            // A request has a time, a source and a model of its own. The rest of the filter is about its session.
            let of_session = Filter {
                since: None,
                until: None,
                source: None,
                model: None,
                roles: Vec::new(),
                ..only.clone()
            };
            let filters_sessions = of_session != Filter::default();
            let needs_roots = filters_sessions || *by == UsageBy::Session;
            let roots = if needs_roots { view.root_ids(&of_session)? } else { FxHashMap::default() };

            let mut dates = Dates::new(*by);
            totals::each(view, only.period(), |sum| {
                let Some(account) = accounts.get(&sum.account) else { return };
                let root = roots.get(&sum.session);
                if filters_sessions && root.is_none() {
                    return;
                }
                let name = match by {
                    UsageBy::Day | UsageBy::Week | UsageBy::Month => dates.name(sum.quarter),
                    UsageBy::Model => &account.model,
                    UsageBy::Workspace => &account.workspace.to_string_lossy(),
                    UsageBy::Repository => &places[&account.workspace].project().to_string_lossy(),
                    UsageBy::Session => root.map_or("none", String::as_str),
                    UsageBy::Source => &account.source,
                };
                add(sum.quarter, name, &UsageTotal::of(&sum, account));
            })
        })
    }

    /// The total of one session's own requests, at list prices.
    pub fn session_usage(&self, id: SessionId) -> Result<UsageTotal> {
        self.view(|view| view.usage_of(&[view.key(id)?], &Prices::default()))
    }

    /// The total of one session's requests and those of its delegated runs.
    pub(crate) fn family_usage(&self, id: SessionId, prices: &Prices) -> Result<UsageTotal> {
        self.view(|view| view.usage_of(&Vec::from_iter(view.family(id)?.iter().map(|rows| rows.key)), prices))
    }
}

impl View<'_> {
    fn usage_of(&self, sessions: &[Key], prices: &Prices) -> Result<UsageTotal> {
        let accounts = self.accounts(&Filter::default(), prices)?;
        let mut total = UsageTotal::default();
        for &session in sessions {
            for sum in totals::of_session(self, session)? {
                if let Some(account) = accounts.get(&sum.account) {
                    total += &UsageTotal::of(&sum, account);
                }
            }
        }
        Ok(total)
    }

    /// The accounts of the ledger, by their keys. Of `filter`, only the source and the model apply.
    fn accounts(&self, filter: &Filter, prices: &Prices) -> Result<FxHashMap<i64, Account>> {
        let mut rates = Rates::new(self.price_list()?, prices.clone());
        let mut condition = Condition::default();
        filter.narrow_by_source(&mut condition);
        if let Some(is_model) = filter.model_clause(&mut condition) {
            condition.and(is_model);
        }
        let sql = "SELECT key, workspace, source, model, service_tier FROM usage_accounts";
        let accounts = condition.select(self, sql, "", |row| {
            let workspace = columns::path_from(row.get(1)?);
            let model: String = row.get(3)?;
            let rate = rates.of(model.clone(), row.get(4)?).clone();
            Ok((row.get(0)?, Account { workspace, source: row.get(2)?, model, rate }))
        })?;
        Ok(accounts.into_iter().collect())
    }

    /// The workspace at each account's folder. Its sessions still know the repository of a worktree that is gone.
    fn workspaces_of(&self, accounts: &FxHashMap<i64, Account>) -> Result<FxHashMap<PathBuf, Workspace>> {
        let sql =
            "SELECT workspace, worktree, repository FROM sessions WHERE workspace = ? AND stage = 'listed'
                   ORDER BY last_activity_at DESC LIMIT 1";
        let mut workspaces = FxHashMap::default();
        for path in BTreeSet::from_iter(accounts.values().map(|account| &account.workspace)) {
            let saved = self.first(sql, [columns::path_bytes(path)], |row| columns::workspace_at(row, 0))?;
            let in_git = saved.filter(|workspace| workspace.repository().is_some());
            workspaces.insert(path.clone(), in_git.unwrap_or_else(|| Workspace::recorded(path)));
        }
        Ok(workspaces)
    }

    /// For each session that passes `filter`, and each of its runs, the id of that session.
    fn root_ids(&self, filter: &Filter) -> Result<FxHashMap<Key, String>> {
        let sessions =
            self.sessions_matching(filter)?
                .select(self, "SELECT key, id FROM sessions", "", |row| Ok(row.try_into()?))?;
        let mut ids: FxHashMap<Key, String> = sessions.into_iter().collect();
        let sql = "SELECT key, root FROM sessions WHERE parent NOTNULL AND stage = 'child'";
        let runs: Vec<(Key, Key)> = self.all(sql, [], |row| Ok(row.try_into()?))?;
        for (run, root) in runs {
            if let Some(id) = ids.get(&root) {
                ids.insert(run, id.clone());
            }
        }
        Ok(ids)
    }
}

fn group<'a, T: Default>(groups: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    groups.entry(name.to_owned()).or_default()
}

/// Names the day, week or month that a quarter of an hour is in. It remembers the last name, as quarters mostly come in
/// order.
struct Dates {
    /// The system's time zone. Looking it up is slow, so that waits until it is needed.
    zone: Option<TimeZone>,
    by: UsageBy,
    last: Option<jiff::civil::Date>,
    name: String,
}

impl Dates {
    fn new(by: UsageBy) -> Self {
        Self { zone: None, by, last: None, name: String::new() }
    }

    fn name(&mut self, quarter: Millis) -> &str {
        let date = self.zone.get_or_insert_with(TimeZone::system).to_datetime(quarter.into()).date();
        if self.last.replace(date) != Some(date) {
            self.name = match self.by {
                UsageBy::Month => date.strftime("%Y-%m").to_string(),
                UsageBy::Week => {
                    date.saturating_sub(date.weekday().to_monday_zero_offset().days()).to_string()
                }
                _ => date.to_string(),
            };
        }
        &self.name
    }
}

fn usd(nano_usd: u64) -> f64 {
    nano_usd as f64 / 1e9
}

fn as_usd<S: Serializer>(nano_usd: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    nano_usd.map(usd).serialize(serializer)
}

fn from_usd<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.map(|usd| (usd * 1e9).round() as u64))
}
