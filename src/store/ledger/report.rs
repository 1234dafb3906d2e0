//! Totals of the ledger, with what they cost.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::totals::{self, Sum};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::prices::{Prices, Rate};
use crate::model::time::Millis;
use crate::model::usage::Usage;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::query::condition::Condition;
use crate::store::view::View;
use crate::store::{Filter, Store};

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
    /// What the models cost.
    pub prices: Prices,
}

/// The sum of some requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageTotal {
    /// How many requests were made.
    pub requests: u64,
    /// How many of the requests have an unknown input or output count, which the sums leave out.
    pub unknown_requests: u64,
    /// The sum of the counts that are known.
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(rename = "cost_usd", serialize_with = "as_usd", deserialize_with = "from_usd")]
    cost_nano_usd: Option<u64>,
    /// The models with requests that [`Self::cost_usd`] leaves out, as they have no price.
    pub unpriced_models: BTreeSet<String>,
    /// How many requests may have cost more, as their cache writes were not recorded.
    pub underpriced_requests: u64,
}

/// A workspace and a model, with that model's price. The ledger keeps its sums by account.
struct Account {
    workspace: String,
    model: String,
    rate: Rate,
}

impl UsageQuery {
    /// A query for the whole ledger, at the built-in prices.
    pub fn new(by: UsageBy) -> Self {
        Self { by, only: Filter::default(), prices: Prices::default() }
    }
}

impl UsageTotal {
    /// The cost in US dollars of the requests that have a price, or `None` if no request has one.
    pub fn cost_usd(&self) -> Option<f64> {
        self.cost_nano_usd.map(usd)
    }

    fn of(sum: &Sum, account: &Account) -> Self {
        let cost_nano_usd = account.rate.nano_usd(&sum.usage, sum.long_prompt);
        let unpriced = (cost_nano_usd.is_none() && !account.rate.is_known()).then(|| account.model.clone());
        let Sum { requests, unknown_requests, usage, .. } = *sum;
        Self {
            requests,
            unknown_requests,
            usage,
            cost_nano_usd,
            underpriced_requests: if account.rate.may_be_low(&usage) { requests } else { 0 },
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
        UsageQuery { by, only, prices }: &UsageQuery,
        mut add: impl FnMut(Millis, &str, &UsageTotal),
    ) -> Result<()> {
        self.view(|view| {
            let accounts = view.accounts(only, prices)?;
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
            let needs_sources = only.source.is_some() || *by == UsageBy::Source;
            let sources = if needs_sources { view.usage_sources(only)? } else { FxHashMap::default() };

            let mut dates = Dates::new(*by);
            totals::each(view, only.period(), |sum| {
                let Some(account) = accounts.get(&sum.account) else { return };
                let root = roots.get(&sum.session);
                let source = sources.get(&sum.session);
                if filters_sessions && root.is_none() || only.source.is_some() && source.is_none() {
                    return;
                }
                let name = match by {
                    UsageBy::Day | UsageBy::Month => dates.name(sum.quarter),
                    UsageBy::Model => &account.model,
                    UsageBy::Workspace => &account.workspace,
                    UsageBy::Session => root.map_or("none", String::as_str),
                    UsageBy::Source => source.map_or("unknown", String::as_str),
                };
                add(sum.quarter, name, &UsageTotal::of(&sum, account));
            })
        })
    }

    /// The total of one session's own requests, at the built-in prices.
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

    /// Each pair of a workspace and a model in the ledger, by its key. Of `filter`, only the model applies.
    fn accounts(&self, filter: &Filter, prices: &Prices) -> Result<FxHashMap<i64, Account>> {
        let mut rates = FxHashMap::<String, Rate>::default();
        let mut condition = Condition::default();
        if let Some(is_model) = filter.model_clause(&mut condition) {
            condition.and(is_model);
        }
        let accounts =
            condition.select(self, "SELECT key, workspace, model FROM usage_accounts", "", |row| {
                let workspace = columns::path_from(row.get(1)?).display().to_string();
                let model: String = row.get(2)?;
                let rate = rates.entry(model.clone()).or_insert_with(|| prices.rate(&model)).clone();
                Ok((row.get(0)?, Account { workspace, model, rate }))
            })?;
        Ok(accounts.into_iter().collect())
    }

    /// The source behind each of the ledger's sessions, where that passes `filter`.
    fn usage_sources(&self, filter: &Filter) -> Result<FxHashMap<Key, String>> {
        let mut condition = Condition::default();
        filter.narrow_by_source(&mut condition);
        let sources = condition
            .select(self, "SELECT session, source FROM usage_sources", "", |row| Ok(row.try_into()?))?;
        Ok(sources.into_iter().collect())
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

/// Names the day or month that a quarter of an hour is in. It remembers the last name, as quarters mostly come in
/// order.
struct Dates {
    /// The system's time zone. Looking it up is slow, so that waits until it is needed.
    zone: Option<TimeZone>,
    format: &'static str,
    last: Option<jiff::civil::Date>,
    name: String,
}

impl Dates {
    fn new(by: UsageBy) -> Self {
        Self {
            zone: None,
            format: if by == UsageBy::Month { "%Y-%m" } else { "%F" },
            last: None,
            name: String::new(),
        }
    }

    fn name(&mut self, quarter: Millis) -> &str {
        let date = self.zone.get_or_insert_with(TimeZone::system).to_datetime(quarter.into()).date();
        if self.last.replace(date) != Some(date) {
            self.name = date.strftime(self.format).to_string();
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
