//! Reading the packets of some streams in order, a few megabytes at a time, each after its payloads.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tokio_postgres::types::Type;

use super::SyncError;
use super::connection::{Connection, Parameter, column, sha256_column};
use crate::model::content::Sha256Sum;
use crate::store::replica::{Arrival, Inbox, PlannedStep, Step};

const BATCH_BYTES: i32 = 4 << 20;

pub(super) struct Download {
    inbox: Inbox,
    /// The role and id of each stream.
    streams: Vec<(String, String)>,
    /// The packets that [`Self::next`] has not returned yet. The bodies of the first few are in `bodies`.
    left: VecDeque<Entry>,
    bodies: VecDeque<Vec<u8>>,
}

struct Entry {
    /// The index in `streams`.
    stream: usize,
    change: i64,
    part: i32,
    bytes: i32,
    payloads: Vec<u8>,
}

impl Download {
    /// Lists the packets of the pulls among `planned_steps`. Call this within a transaction that keeps those packets
    /// unchanged.
    pub(super) fn begin(
        server: &mut Connection,
        role: &str,
        planned_steps: &[&PlannedStep],
        inbox: Inbox,
    ) -> Result<Self, SyncError> {
        let owner = |planned: &PlannedStep| {
            if planned.owner.is_empty() { role.to_owned() } else { planned.owner.clone() }
        };
        let streams =
            Vec::from_iter(planned_steps.iter().map(|planned| (owner(planned), planned.id.to_string())));
        let since = Vec::from_iter(
            planned_steps
                .iter()
                .map(|planned| if let Step::Pull(since) = planned.step { since } else { i64::MAX }),
        );
        let sql = "SELECT at - 1, change, part, length(body), payloads
                   FROM unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY AS wanted (owner, stream, since, at)
                   JOIN raw_sessions.packets USING (owner, stream) WHERE change > since ORDER BY at, change, part";
        let owners = Vec::from_iter(streams.iter().map(|(owner, _)| owner));
        let ids = Vec::from_iter(streams.iter().map(|(_, id)| id));
        let parameters: &[Parameter] =
            &[(&owners, Type::TEXT_ARRAY), (&ids, Type::TEXT_ARRAY), (&since, Type::INT8_ARRAY)];
        let mut left = VecDeque::new();
        server.each(sql, parameters, |row| {
            left.push_back(Entry {
                stream: column::<i64>(row, 0)? as usize,
                change: column(row, 1)?,
                part: column(row, 2)?,
                bytes: column(row, 3)?,
                payloads: column(row, 4)?,
            });
            Ok(())
        })?;
        Ok(Self { inbox, streams, left, bodies: VecDeque::new() })
    }

    /// The next packet, and its part number, of the stream with this index among the steps. Unread packets of
    /// earlier streams are dropped.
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
            let sums = Vec::from_iter(
                sums.iter().filter(|sha256| self.inbox.lacks(sha256)).map(|sha256| &sha256[..]),
            );
            if sums.is_empty() {
                continue;
            }
            let sql = "SELECT sha256, body FROM raw_sessions.payloads WHERE owner = $1 AND sha256 = ANY ($2) ORDER BY sha256, part";
            server.each(sql, &[(&owner, Type::TEXT), (&sums, Type::BYTEA_ARRAY)], |row| {
                Ok(self.inbox.receive(sha256_column(row, 0)?, column(row, 1)?)?)
            })?;
        }

        let sql = "SELECT body FROM unnest($1::text[], $2::text[], $3::bigint[], $4::integer[])
                       WITH ORDINALITY AS wanted (owner, stream, change, part, at)
                   JOIN raw_sessions.packets USING (owner, stream, change, part) ORDER BY at";
        let owners = Vec::from_iter(batch.iter().map(|entry| &self.streams[entry.stream].0));
        let ids = Vec::from_iter(batch.iter().map(|entry| &self.streams[entry.stream].1));
        let changes = Vec::from_iter(batch.iter().map(|entry| entry.change));
        let parts = Vec::from_iter(batch.iter().map(|entry| entry.part));
        let parameters: &[Parameter] = &[
            (&owners, Type::TEXT_ARRAY),
            (&ids, Type::TEXT_ARRAY),
            (&changes, Type::INT8_ARRAY),
            (&parts, Type::INT4_ARRAY),
        ];
        server.each(sql, parameters, |row| {
            self.bodies.push_back(column(row, 0)?);
            Ok(())
        })
    }
}
