//! Syncing the ledger. Usage has streams of its own, because it outlives its sessions.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::Connection;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::stream::{Description, Stream};
use super::{Arrival, PlannedStep, Replica, Sealed, Sent};
use crate::model::error::{Error, Result};
use crate::model::id::{SessionId, StoreId};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::usage::{Usage, UsageDetails, UsageRecord};
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::ledger::requests::{self, LooseRequest};
use crate::store::merge::packet;
use crate::store::read::delta::Watermark;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::view::exclusions::Exclusions;

const REQUESTS_PER_PACKET: usize = 5000;

/// A row of the ledger in a packet. Its folder is that of its stream.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    uid: Uid,
    session: Option<SessionId>,
    source: String,
    model: String,
    usage: Usage,
    created_at: i64,
    #[serde(flatten)]
    details: UsageDetails,
}

/// The requests of one folder that a remote lacks.
pub(crate) struct Unsent {
    pub(crate) id: SessionId,
    pub(crate) workspace: Workspace,
    /// The remote has the requests up to the store's change `since`, and after the push will have those up to
    /// `until`.
    since: i64,
    until: i64,
    /// The session, time and uid of each request. They are sorted in that order, which compresses best.
    requests: Vec<(i64, Millis, Uid)>,
}

impl Unsent {
    pub(crate) fn requests(&self) -> u64 {
        self.requests.len() as u64
    }
}

impl Request {
    pub(super) fn scrub(&mut self, scrubber: &mut Scrubber) -> u64 {
        let in_tier = self.details.service_tier.as_mut().map_or(0, |tier| scrubber.scrub_text(tier));
        scrubber.scrub_text(&mut self.source) + scrubber.scrub_text(&mut self.model) + in_tier
    }
}

impl Replica {
    /// The requests that the remote lacks, for the folders of this repository or, with `all`, for every folder.
    pub(crate) fn unsent_requests(&mut self, all: bool) -> Result<Vec<Unsent>> {
        let (unsent, without_requests): (Vec<_>, Vec<_>) =
            self.changed_ledgers(all)?.into_iter().partition(|unsent| !unsent.requests.is_empty());
        // Everything new in these ledgers came from the remote. Recording that spares the next sync from reading
        // every request.
        let records = without_requests
            .iter()
            .map(|ledger| self.ledger_sent(ledger, None))
            .collect::<Result<Vec<_>>>()?;
        if !records.is_empty() {
            self.record(self.change, &records)?;
        }
        Ok(unsent)
    }

    /// The ledgers that this store has sent for folders which it has since purged.
    pub(crate) fn purged_ledgers(&self) -> Result<Vec<SessionId>> {
        let store_id = self.store.id()?;
        self.store.shared.database.read(|connection| {
            let purged = Exclusions::purged(connection)?;
            if purged.is_empty() {
                return Ok(Vec::new());
            }
            let mut ledgers = Vec::new();
            for (owner, id, stream) in Stream::all(connection, self.remote)? {
                let about = &stream.about;
                let folder = Path::new(&about.place.path);
                if owner.is_empty() && id == ledger_id(store_id, folder) && purged.covers_folder(folder) {
                    ledgers.push(id);
                }
            }
            Ok(ledgers)
        })
    }

    /// What to record of a ledger whose packets are removed in commit `change`. Its listing no longer names its
    /// folder.
    pub(crate) fn ledger_emptied(&self, id: SessionId, change: i64) -> Sent {
        let about = Description { is_ledger: true, ..Description::default() };
        Sent {
            listing: about.listed(id, change),
            is_fully_pulled: true,
            reached: Watermark::START,
            is_open: false,
            has_originals: false,
        }
    }

    pub(crate) fn ledger_packets(&self, unsent: &Unsent) -> impl Iterator<Item = Result<Sealed>> {
        unsent.requests.chunks(REQUESTS_PER_PACKET).map(|some| {
            let uids = Vec::from_iter(some.iter().map(|&(.., uid)| uid));
            let packed = |LooseRequest { session, request }| {
                let UsageRecord { uid, source, model, usage, created_at, details, .. } = request;
                Request {
                    uid,
                    session,
                    source,
                    model,
                    usage,
                    created_at: Millis::from(created_at).0,
                    details,
                }
            };
            let rows = self.store.shared.database.read(|connection| requests::named(connection, &uids))?;
            Sealed::of(&Vec::from_iter(rows.into_iter().map(packed)))
        })
    }

    /// What to record of a ledger once commit `change` holds its requests. `change` is `None` if it had nothing to
    /// send.
    pub(crate) fn ledger_sent(&self, unsent: &Unsent, change: Option<i64>) -> Result<Sent> {
        let stream =
            self.store.shared.database.read(|connection| Stream::own(connection, self.remote, unsent.id))?;
        let (is_fully_pulled, last) =
            stream.as_ref().map_or((true, 0), |stream| (!stream.is_ahead(), stream.change));
        let about = match (stream, change) {
            (Some(stream), None) => stream.about,
            (None, None) => Description { is_ledger: true, ..Description::default() },
            (_, Some(_)) => Description {
                is_ledger: true,
                place: self.locator.of(&unsent.workspace)?,
                ..Description::default()
            },
        };
        let reached = Watermark { change: unsent.until, item: 0 };
        Ok(Sent {
            listing: about.listed(unsent.id, change.unwrap_or(last)),
            is_fully_pulled,
            reached,
            is_open: false,
            has_originals: false,
        })
    }

    pub(super) fn take_requests<E: From<Error>>(
        &self,
        planned: &PlannedStep,
        workspace: Workspace,
        mut next: impl FnMut() -> Result<Option<Arrival>, E>,
    ) -> Result<(), E> {
        let mut scrubber = Scrubber::of_fingerprints(self.store.fingerprints()?);
        let path = scrubber.scrub_path(workspace.path());
        let mut loose = Vec::new();
        loop {
            let arrival = next()?;
            let requests: Vec<Request> = match &arrival {
                Some(arrival) => packet::open(planned.id, &arrival.body)?,
                None => Vec::new(),
            };
            for mut request in requests {
                request.scrub(&mut scrubber);
                let Request { uid, session, source, model, usage, created_at, details } = request;
                let request = UsageRecord {
                    uid,
                    workspace: path.clone(),
                    source,
                    model,
                    usage,
                    details,
                    created_at: Millis(created_at).into(),
                };
                loose.push(LooseRequest { session, request });
            }
            if arrival.is_some() && loose.len() < REQUESTS_PER_PACKET {
                continue;
            }
            self.store.write(|transaction| {
                requests::enter_via(transaction, Some(self.remote), &std::mem::take(&mut loose))?;
                if arrival.is_none() {
                    self.set_pulled(transaction, planned, planned.change())
                } else {
                    Ok(())
                }
            })?;
            if arrival.is_none() {
                return Ok(());
            }
        }
    }

    fn changed_ledgers(&self, all: bool) -> Result<Vec<Unsent>> {
        let store_id = self.store.id()?;
        self.store.shared.database.read(|connection| {
            let mut folders = BTreeMap::<Vec<u8>, (i64, Vec<i64>)>::new();
            connection.all("SELECT workspace, changed, key FROM usage_accounts", [], |row| {
                let (changed, accounts) = folders.entry(row.get(0)?).or_default();
                *changed = (*changed).max(row.get(1)?);
                accounts.push(row.get(2)?);
                Ok(())
            })?;
            let mut ledgers = Vec::new();
            let mut ledger_of = FxHashMap::default();
            for (path, (changed, accounts)) in folders {
                let folder = columns::path_from(path);
                let id = ledger_id(store_id, &folder);
                let since = Stream::own(connection, self.remote, id)?
                    .map_or(Watermark::START, |stream| stream.sent)
                    .change;
                if changed <= since {
                    continue;
                }
                let workspace = workspace_of(connection, &folder)?;
                if (all || self.locator.is_near(&workspace)) && !self.exclusions.covers(&workspace) {
                    ledger_of.extend(accounts.into_iter().map(|account| (account, ledgers.len())));
                    ledgers.push(Unsent { id, workspace, since, until: changed, requests: Vec::new() });
                }
            }
            let Some(since) = ledgers.iter().map(|ledger| ledger.since).min() else { return Ok(ledgers) };
            let sql = "SELECT account, coalesce(changed, 0), coalesce(session, 0), created_at, uid FROM usage
                       WHERE coalesce(changed, 0) > ? AND via IS NOT ?";
            connection.all(sql, (since, self.remote), |row| {
                let (account, changed, session, created_at, uid): (i64, i64, _, _, _) = row.try_into()?;
                if let Some(&at) = ledger_of.get(&account)
                    && changed > ledgers[at].since
                {
                    ledgers[at].requests.push((session, created_at, uid));
                }
                Ok(())
            })?;
            ledgers.iter_mut().for_each(|ledger| ledger.requests.sort_unstable());
            Ok(ledgers)
        })
    }
}

fn ledger_id(store: StoreId, folder: &Path) -> SessionId {
    SessionId::of_source(
        &store.to_string(),
        &format!("usage in {}", hex::encode(columns::path_bytes(folder))),
    )
}

/// The workspace of `folder`. If the worktree is gone, only its sessions still record its repository.
fn workspace_of(connection: &Connection, folder: &Path) -> Result<Workspace> {
    let sql = "SELECT workspace, worktree, repository FROM sessions
               WHERE workspace = ? AND stage = 'listed' AND repository NOTNULL ORDER BY last_activity_at DESC";
    let recorded =
        connection.first(sql, [columns::path_bytes(folder)], |row| columns::workspace_at(row, 0))?;
    Ok(recorded.unwrap_or_else(|| Workspace::recorded(folder)))
}
