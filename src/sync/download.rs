//! Reading the packets of some streams in order, a few megabytes at a time, each after its payloads.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sqlx::{FromRow, query};

use super::SyncError;
use super::connection::Connection;
use crate::model::content::Sha256Sum;
use crate::store::replica::{Arrival, Case, Inbox, Step};

const BATCH_BYTES: i32 = 4 << 20;

pub(super) struct Download {
    inbox: Inbox,
    /// The role and id of each stream.
    streams: Vec<(String, String)>,
    /// The packets that are yet to be given. The first few have their bodies.
    left: VecDeque<Entry>,
    bodies: VecDeque<Vec<u8>>,
}

struct Entry {
    /// Its place in `streams`.
    stream: usize,
    change: i64,
    part: i32,
    bytes: i32,
    payloads: Vec<u8>,
}

impl Download {
    /// For the pulls among `cases`. It must be within a transaction that keeps their packets as they are.
    pub(super) fn begin(
        server: &mut Connection,
        role: &str,
        cases: &[&Case],
        inbox: Inbox,
    ) -> Result<Self, SyncError> {
        let owner = |case: &Case| if case.owner.is_empty() { role.to_owned() } else { case.owner.clone() };
        let streams = Vec::from_iter(cases.iter().map(|case| (owner(case), case.id.to_string())));
        let since = Vec::from_iter(
            cases.iter().map(|case| if let Step::Pull(since) = case.step { since } else { i64::MAX }),
        );
        let sql = "SELECT at - 1, change, part, length(body), payloads
                   FROM unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY AS wanted (owner, stream, since, at)
                   JOIN raw_sessions.packets USING (owner, stream) WHERE change > since ORDER BY at, change, part";
        let ((owners, ids), mut left): ((Vec<_>, Vec<_>), _) =
            (streams.iter().cloned().unzip(), VecDeque::new());
        server.each(query(sql).bind(owners).bind(ids).bind(since), |row| {
            let (at, change, part, bytes, payloads): (i64, _, _, _, _) =
                FromRow::from_row(&row).map_err(SyncError::unexpected)?;
            left.push_back(Entry { stream: at as usize, change, part, bytes, payloads });
            Ok(())
        })?;
        Ok(Self { inbox, streams, left, bodies: VecDeque::new() })
    }

    /// The next packet of the stream with this place among the cases, and its part. Those of earlier ones are dropped.
    pub(super) fn next(
        &mut self,
        server: &mut Connection,
        stream: usize,
    ) -> Result<Option<(Arrival, i32)>, SyncError> {
        while self.left.pop_front_if(|entry| entry.stream < stream).is_some() {
            self.bodies.pop_front();
        }
        if self.left.front().is_none_or(|entry| entry.stream != stream) {
            return Ok(None);
        }
        if self.bodies.is_empty() {
            self.fetch(server)?;
        }
        let next = self.left.pop_front().zip(self.bodies.pop_front());
        let (Entry { change, part, .. }, body) =
            next.ok_or_else(|| SyncError::unexpected("a packet has gone"))?;
        Ok(Some((Arrival { change, body }, part)))
    }

    fn fetch(&mut self, server: &mut Connection) -> Result<(), SyncError> {
        let mut room = BATCH_BYTES;
        let batch = Vec::from_iter(self.left.iter().take_while(|entry| {
            let has_room = room > 0;
            room = room.saturating_sub(entry.bytes);
            has_room
        }));

        let mut named = BTreeMap::<&str, BTreeSet<Sha256Sum>>::new();
        for entry in &batch {
            named.entry(&self.streams[entry.stream].0).or_default().extend(entry.payloads.as_chunks().0);
        }
        for (owner, sums) in named {
            let sums = Vec::from_iter(sums.into_iter().filter(|sha256| self.inbox.lacks(sha256)));
            if sums.is_empty() {
                continue;
            }
            let sql = "SELECT sha256, body FROM raw_sessions.payloads WHERE owner = $1 AND sha256 = ANY ($2) ORDER BY sha256, part";
            server.each(query(sql).bind(owner).bind(sums), |row| {
                let (sha256, part) = FromRow::from_row(&row).map_err(SyncError::unexpected)?;
                Ok(self.inbox.receive(sha256, part)?)
            })?;
        }

        let sql = "SELECT body FROM unnest($1::text[], $2::text[], $3::bigint[], $4::integer[])
                       WITH ORDINALITY AS wanted (owner, stream, change, part, at)
                   JOIN raw_sessions.packets USING (owner, stream, change, part) ORDER BY at";
        let keys = batch.iter().map(|&&Entry { stream, change, part, .. }| {
            (&*self.streams[stream].0, &*self.streams[stream].1, change, part)
        });
        let (owners, ids, changes, parts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = keys.collect();
        server.each(query(sql).bind(owners).bind(ids).bind(changes).bind(parts), |row| {
            let (body,) = FromRow::from_row(&row).map_err(SyncError::unexpected)?;
            self.bodies.push_back(body);
            Ok(())
        })
    }
}
