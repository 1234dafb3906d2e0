//! Giving facts to the items of release 0.1. No record is rewritten, so every anchor stays.

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::pairing::Pairing;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::Queries;
use crate::store::db::jobs::Job;
use crate::store::ledger::by_session::any_request;
use crate::store::read::contents::Contents;
use crate::store::read::history::Items;
use crate::store::read::nodes::Rows;
use crate::store::write::facts::{Facts, ItemFacts};

/// How many facts one transaction writes.
const STEP_FACTS: usize = 5000;

/// Facts on their way, and the row before which all will then be done.
struct Step<'a> {
    store: &'a Store,
    sessions: Vec<(Key, Facts)>,
    count: usize,
    /// Told of each commit, if this is the backfill itself.
    reached: Option<&'a mut dyn FnMut(i64)>,
}

/// What release 0.1 knew of where a session's messages came from.
struct Background {
    agent: String,
    /// When each model was asked, oldest first.
    requests: Vec<(Millis, String)>,
    /// raw entered each request just before its answer. An importer's times are not so sure.
    is_native: bool,
    has_one_model: bool,
}

impl Store {
    pub(super) fn fill_facts(&self, next: i64, reached: &mut dyn FnMut(i64)) -> Result<()> {
        let mut step = Step { store: self, sessions: Vec::new(), count: 0, reached: Some(reached) };
        for (key, id) in self.all_sessions()?.into_iter().filter(|&(key, _)| key >= Key::of_row(next)) {
            match step.session(
                key,
                id,
                if key == Key::of_row(next) { columns::number_of_row(next) } else { 0 },
            ) {
                // `verify` reports it, and it must not keep the others from being upgraded.
                Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotFound) => {}
                filled => filled?,
            }
        }
        step.commit(i64::MAX)
    }

    /// Does one session out of turn, as its items must be named before any is moved or rewritten.
    pub(in crate::store) fn fill_facts_of(&self, key: Key, id: SessionId) -> Result<()> {
        let sql = "SELECT (SELECT count(*) FROM items WHERE id BETWEEN ?1 AND ?2) > (SELECT count(*) FROM facts WHERE id BETWEEN ?1 AND ?2)";
        if !self.shared.database.read(|connection| connection.value(sql, key.rows().into_inner()))? {
            return Ok(());
        }
        let mut step = Step { store: self, sessions: Vec::new(), count: 0, reached: None };
        step.session(key, id, 0)?;
        step.commit(0)
    }
}

impl Step<'_> {
    /// Adds the facts of the nodes from number `from` on.
    fn session(&mut self, key: Key, id: SessionId, from: u32) -> Result<()> {
        let store = self.store;
        let (items, names, workspace, background) = store.with_rows(key, id, |rows| {
            let Contents { mut nodes, names, .. } = Contents::of(store, rows, rows.nodes()?)?;
            nodes.retain(|node| node.head.id.0 >= from);
            nodes.sort_by_key(|node| node.head.id);
            let workspace = columns::path_from(
                rows.connection.value("SELECT workspace FROM sessions WHERE key = ?", [key])?,
            );
            Ok((Items::new(store, rows, nodes, None), names, workspace, Background::read(rows)?))
        })?;
        let (mut facts, mut calls) = (Facts::default(), Pairing::default());
        for item in items {
            let item = item?;
            if self.count + facts.len() >= STEP_FACTS {
                self.sessions.push((key, std::mem::take(&mut facts)));
                // Going on from the start of the node lets its results find their calls again.
                self.commit(key.row(item.node.0))?;
            }
            let (number, message) = (item.anchor.item, &item.message);
            let answered = calls.follow(message, number);
            if item.uid.is_none() {
                let provenance = background.at(item.created_at.into()).for_role(message.role);
                let files = Facts::files_of(message, || store.exact_chunks(&message.content), &workspace);
                facts.put(ItemFacts::new(number, item.uid(&names), provenance), message, files, false);
                answered.into_iter().for_each(|call| facts.answer(call, number, message.role));
            }
        }
        self.count += facts.len();
        self.sessions.push((key, facts));
        Ok(())
    }

    fn commit(&mut self, next: i64) -> Result<()> {
        self.store.write(|transaction| {
            for (key, facts) in &self.sessions {
                if transaction.value(
                    "SELECT EXISTS (SELECT 1 FROM sessions WHERE key = ? AND stage != 'deleted')",
                    [key],
                )? {
                    facts.write(transaction, *key)?;
                }
            }
            self.reached.iter().try_for_each(|_| Job::Facts.advance(transaction, next))
        })?;
        (self.sessions, self.count) = Default::default();
        self.reached.iter_mut().for_each(|reached| reached(next));
        Ok(())
    }
}

impl Background {
    fn read(rows: Rows) -> Result<Self> {
        let source: Option<String> =
            rows.connection.value("SELECT source FROM sessions WHERE key = ?", [rows.key])?;
        let sql = format!(
            "SELECT created_at, model FROM usage JOIN usage_accounts ON account = key
             WHERE session = ? AND {} ORDER BY created_at",
            any_request(rows.connection)?
        );
        let mut requests: Vec<(Millis, String)> =
            rows.connection.all(&sql, [rows.key], |row| Ok::<_, Error>(row.try_into()?))?;
        requests.dedup_by(|later, earlier| later.1 == earlier.1);
        let agent = source.unwrap_or("raw".into());
        Ok(Self { is_native: agent == "raw", has_one_model: requests.len() == 1, agent, requests })
    }

    fn at(&self, time: Millis) -> Provenance {
        let asked = self.requests.partition_point(|request| request.0 <= time);
        let request = if self.is_native {
            self.requests[..asked].last()
        } else {
            self.requests.first().filter(|_| self.has_one_model)
        };
        Provenance { model: request.map(|(_, model)| model.clone()), ..Provenance::of_agent(&self.agent) }
    }
}
