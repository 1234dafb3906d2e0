//! Working out the facts that older formats lack. Format 1 kept none, and format 2 knew nothing of what shell commands
//! did. No record is rewritten, so every anchor holds.

use rustc_hash::FxHashSet;

use super::names::LegacyNames;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::pairing::Pairing;
use crate::model::provenance::Provenance;
use crate::model::shell;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::jobs::Job;
use crate::store::db::queries::Queries;
use crate::store::read::items::Items;
use crate::store::read::nodes::Rows;
use crate::store::write::facts::{Effects, Facts, ItemFacts};

const FACTS_PER_COMMIT: usize = 5000;

/// The facts that wait for the next commit.
struct Batch<'a> {
    store: &'a Store,
    sessions: Vec<(Key, Facts)>,
    count: usize,
    /// Whether this is an upgrade, or else a repair.
    is_upgrade: bool,
    /// Told after each commit of the row before which all is done.
    reached: &'a mut dyn FnMut(i64),
}

/// What format 1 knew of where a session's messages came from.
struct Background {
    source: Option<String>,
    /// When each model was first asked after another, oldest first.
    models: Vec<(Millis, String)>,
}

impl Store {
    /// Gives facts to each item from row `first` on that has none.
    pub(in crate::store) fn add_missing_facts(&self, first: i64, reached: &mut dyn FnMut(i64)) -> Result<()> {
        let is_upgrade = self.shared.database.read(|connection| Job::Facts.next(connection))?.is_some();
        let mut batch = Batch { store: self, sessions: Vec::new(), count: 0, is_upgrade, reached };
        for (key, id) in self.all_sessions()? {
            if *key.rows().end() < first {
                continue;
            }
            match batch.add_session(key, id, first) {
                // `verify` reports such a session, and it must not keep the others from being upgraded.
                Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotFound) => {}
                added => added?,
            }
        }
        batch.commit(i64::MAX)
    }
}

impl Batch<'_> {
    /// Adds the facts of a session's nodes from row `first` on.
    fn add_session(&mut self, key: Key, id: SessionId, first: i64) -> Result<()> {
        let store = self.store;
        let (mut nodes, background, workspace, lacking) = store.with_rows(key, id, |rows| {
            let workspace = rows.connection.value("SELECT workspace FROM sessions WHERE key = ?", [key])?;
            Ok((
                rows.nodes()?,
                Background::read(rows)?,
                columns::path_from(workspace),
                rows.items_without_facts()?,
            ))
        })?;
        if lacking.is_empty() && !self.is_upgrade {
            return Ok(());
        }
        let lacking = FxHashSet::from_iter(lacking);
        let sql = "SELECT call FROM touched_files WHERE call BETWEEN ? AND ?";
        let with_files: Vec<i64> =
            store.with_rows(key, id, |rows| rows.connection.column(sql, key.rows().into_inner()))?;
        let with_files = FxHashSet::from_iter(with_files);
        let mut names = LegacyNames::new(background.source.as_deref());
        for node in &nodes {
            names.add_node(&node.head, node.items.len());
        }
        nodes.retain(|node| key.row(node.head.id.0) >= first);
        nodes.sort_by_key(|node| node.head.id);

        let mut facts = Facts::default();
        let mut calls = Pairing::default();
        for item in store.with_rows(key, id, |rows| Ok(Items::new(store, rows, nodes, None)))? {
            let item = item?;
            if self.count + facts.len() >= FACTS_PER_COMMIT {
                self.sessions.push((key, std::mem::take(&mut facts)));
                // After a kill, going on from the start of the node lets its results find their calls again.
                self.commit(key.row(item.node.0))?;
            }
            let number = item.anchor.item;
            let message = &item.message;
            let answered_call = calls.follow(message, number);
            let effects = || Effects::of(message, || store.exact_chunks(&message.content), &workspace);
            if !lacking.contains(&number) {
                if self.is_upgrade {
                    let mut effects = effects();
                    // The files that format 2 knew stay, as their paths may be from before their workspace was moved.
                    let is_known =
                        with_files.contains(&key.row(number)) && !message.tool().is_some_and(shell::is_shell);
                    effects.files.retain(|_| !is_known);
                    facts.add_effects(number, effects);
                }
                continue;
            }
            let uid = names.of_item(item.node, number, message, item.created_at.into());
            let provenance = background.at(item.created_at.into()).for_role(message.role);
            facts.put(ItemFacts::new(number, uid, provenance), message, effects(), false);
            if let Some(call) = answered_call {
                facts.answer(call, number, message.role);
            }
        }
        self.count += facts.len();
        self.sessions.push((key, facts));
        Ok(())
    }

    fn commit(&mut self, next: i64) -> Result<()> {
        self.store.write(|transaction| {
            for (key, facts) in &self.sessions {
                // A repair runs beside other processes, which may have deleted the session.
                let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE key = ? AND stage != 'deleted')";
                if transaction.value(sql, [key])? {
                    facts.write(transaction, *key)?;
                }
            }
            // Only an upgrade has a job to record. A repair that is killed starts again.
            if self.is_upgrade {
                Job::Facts.advance(transaction, next)?;
            }
            Ok(())
        })?;
        self.sessions.clear();
        self.count = 0;
        (self.reached)(next);
        Ok(())
    }
}

impl Background {
    fn read(rows: Rows) -> Result<Self> {
        let source = rows.connection.value("SELECT source FROM sessions WHERE key = ?", [rows.key])?;
        let sql = "SELECT created_at, model FROM usage JOIN usage_accounts ON account = key
                   WHERE session = ? ORDER BY created_at";
        let mut models: Vec<(Millis, String)> =
            rows.connection.all(sql, [rows.key], |row| Ok(row.try_into()?))?;
        models.dedup_by(|later, earlier| later.1 == earlier.1);
        Ok(Self { source, models })
    }

    fn at(&self, time: Millis) -> Provenance {
        let agent = self.source.as_deref().unwrap_or("raw");
        let model = match &self.models[..] {
            // raw entered each request just before its answer.
            models if agent == "raw" => models.iter().rfind(|(asked_at, _)| *asked_at <= time),
            // An importer's times are less sure, so the model is known only if there was just one.
            [only] => Some(only),
            _ => None,
        };
        Provenance { model: model.map(|(_, model)| model.clone()), ..Provenance::of_agent(agent) }
    }
}
