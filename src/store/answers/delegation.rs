//! Which call started which delegated run. Few agents record that, so it is inferred from the run's task and its
//! time.

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::time::Millis;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::read::nodes::Rows;
use crate::store::{Session, Store};
use crate::sys::text;

const DELEGATING_CALLS: &str = "SELECT id, created_at FROM facts CROSS JOIN items USING (id)
    WHERE facts.id BETWEEN ?1 AND ?2 AND tool IN (
        SELECT tool FROM tools_used WHERE session = ?3
        AND (tool LIKE 'task' OR tool LIKE 'new%task' OR tool LIKE '%agent' OR tool LIKE '%delegate%' OR tool LIKE '%spawn%')
    )";
/// How many of the calls nearest to a run are read. Agents start several at once.
const CALLS_TRIED: usize = 16;
/// How many calls on each side of a run those are chosen from.
const CALLS_NEARBY: usize = 256;
const ARGUMENT_CHARS: usize = 20_000;

/// A delegated run, and the call that started it if one can be found.
#[derive(Serialize)]
pub(crate) struct Delegation {
    #[serde(flatten)]
    pub(crate) run: Session,
    pub(crate) call: Option<Anchor>,
}

impl Store {
    /// The runs that a session delegated, oldest first.
    pub(crate) fn delegations(&self, id: SessionId) -> Result<Vec<Delegation>> {
        let runs = self.children(id)?;
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        self.view(|view| {
            let rows = view.rows(id)?;
            let (first, last) = rows.key.rows().into_inner();
            let mut calls = view.all(DELEGATING_CALLS, (first, last, rows.key), |row| {
                Ok((columns::number_of_row(row.get(0)?), Timestamp::from(row.get::<_, Millis>(1)?)))
            })?;
            calls.sort_by_key(|&(number, at)| (at, number));
            let mut taken = FxHashSet::default();
            let delegation = |run: Session| {
                let next = calls.partition_point(|&(_, at)| at <= run.created_at);
                let mut nearby =
                    calls[next.saturating_sub(CALLS_NEARBY)..calls.len().min(next + CALLS_NEARBY)].to_vec();
                nearby.sort_by_key(|&(number, at)| {
                    (
                        taken.contains(&number),
                        at > run.created_at,
                        at.duration_until(run.created_at).abs(),
                        number,
                    )
                });
                let task: Option<String> =
                    view.value("SELECT first_prompt FROM sessions WHERE id = ?", [run.id])?;
                let nearest = nearby.iter().take(CALLS_TRIED).map(|&(number, _)| number);
                let call = self.call_with_task(rows, nearest, &task.unwrap_or_default())?;
                taken.extend(call.map(|call| call.item));
                Ok(Delegation { run, call })
            };
            runs.into_iter().map(delegation).collect()
        })
    }

    /// The first of `calls` that has `task` in its arguments, or else simply the first of them.
    fn call_with_task(
        &self,
        rows: Rows,
        calls: impl Iterator<Item = u32>,
        task: &str,
    ) -> Result<Option<Anchor>> {
        let task = task.trim_end_matches('…');
        let mut first = None;
        for number in calls {
            let Some(call) = rows.item(number)? else { continue };
            let arguments = self.text_range(&call.message.content, 0, ARGUMENT_CHARS).unwrap_or_default();
            let fields: serde_json::Map<_, _> = serde_json::from_str(&arguments).unwrap_or_default();
            let mut texts = fields.values().filter_map(|value| value.as_str());
            if texts.any(|text| text::one_line(text, usize::MAX).contains(task)) {
                return Ok(Some(call.anchor));
            }
            first = first.or(Some(call.anchor));
        }
        Ok(first)
    }
}
