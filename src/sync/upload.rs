//! One commit to a remote, sent in statements of a few megabytes.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tokio_postgres::types::Type;

use super::SyncError;
use super::connection::{Connection, Parameter, sha256_column};
use crate::model::content::Sha256Sum;
use crate::model::error::IoContext;
use crate::model::id::SessionId;
use crate::store::replica::{Listing, Sealed, Verdict};

const STATEMENT_BYTES: usize = 4 << 20;
const PART_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Upload {
    /// The number of the commit.
    pub(super) change: i64,
    /// The size of all the packets that have been added.
    pub(super) bytes: usize,
    packets: Vec<PacketRow>,
    bodies: Vec<Vec<u8>>,
    /// The size of `bodies`.
    unsent_bytes: usize,
    payloads: FxHashMap<Sha256Sum, PathBuf>,
    /// A packet has been removed or replaced, so some payload may no longer be needed.
    has_removed: bool,
}

struct PacketRow {
    stream: SessionId,
    change: i64,
    part: i32,
    payloads: Vec<u8>,
}

impl Upload {
    /// Begins a commit, after waiting for the user's other stores to finish theirs. The server ends a commit
    /// whose client has vanished.
    pub(super) fn begin(server: &mut Connection) -> Result<Self, SyncError> {
        let rows = server.script(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL idle_in_transaction_session_timeout = '2min';
             INSERT INTO raw_sessions.people AS mine (change) VALUES (extract(epoch FROM clock_timestamp()) * 1000000)
             ON CONFLICT (owner) DO UPDATE SET change = greatest(mine.change + 1, excluded.change) RETURNING change",
        )?;
        let change = rows.first().and_then(|row| row.get(0)?.parse().ok());
        let change = change.ok_or_else(|| SyncError::unexpected("a commit has no number"))?;
        Ok(Self { change, ..Self::default() })
    }

    /// Adds a part of a stream's commit `change`, or replaces it.
    pub(super) fn packet(
        &mut self,
        server: &mut Connection,
        (stream, change, part): (SessionId, i64, i32),
        Sealed { body, payloads }: Sealed,
    ) -> Result<(), SyncError> {
        self.has_removed |= change != self.change;
        self.packets.push(PacketRow {
            stream,
            change,
            part,
            payloads: payloads.iter().flat_map(|(sha256, _)| *sha256).collect(),
        });
        self.payloads.extend(payloads);
        self.bytes += body.len();
        self.unsent_bytes += body.len();
        self.bodies.push(body);
        if self.unsent_bytes < STATEMENT_BYTES { Ok(()) } else { self.send_packets(server) }
    }

    /// Removes these streams' packets, from commit `first` on.
    pub(super) fn remove(
        &mut self,
        server: &mut Connection,
        streams: &[SessionId],
        first: i64,
    ) -> Result<(), SyncError> {
        self.send_packets(server)?;
        self.has_removed = true;
        let sql = "DELETE FROM raw_sessions.packets WHERE owner = current_user::text AND stream = ANY ($1) AND change >= $2";
        let ids = Vec::from_iter(streams.iter().map(SessionId::to_string));
        server.run(sql, &[(&ids, Type::TEXT_ARRAY), (&first, Type::INT8)])
    }

    pub(super) fn verdicts(
        &mut self,
        server: &mut Connection,
        verdicts: &[Verdict],
    ) -> Result<(), SyncError> {
        let bodies = Vec::from_iter(
            verdicts.iter().map(|verdict| serde_json::json!(verdict).to_string().into_bytes()),
        );
        let sql =
            "INSERT INTO raw_sessions.verdicts (body) SELECT unnest($1::bytea[]) ON CONFLICT DO NOTHING";
        server.run(sql, &[(&bodies, Type::BYTEA_ARRAY)])
    }

    pub(super) fn commit(mut self, server: &mut Connection, listings: &[&Listing]) -> Result<(), SyncError> {
        self.send_packets(server)?;
        self.send_payloads(server)?;
        if self.has_removed {
            server.script(
                "DELETE FROM raw_sessions.payloads WHERE owner = current_user::text AND sha256 IN (
                     SELECT sha256 FROM raw_sessions.payloads WHERE owner = current_user::text
                     EXCEPT SELECT substr(payloads, at, 32) FROM raw_sessions.packets, generate_series(1, length(payloads), 32) AS at
                            WHERE owner = current_user::text
                 )",
            )?;
        }
        let sql = "WITH committed AS (INSERT INTO raw_sessions.commits (change) VALUES ($1))
                   INSERT INTO raw_sessions.streams (change, id, about) SELECT $1, * FROM unnest($2::text[], $3::bytea[])
                   ON CONFLICT (owner, id) DO UPDATE SET change = excluded.change, about = excluded.about";
        let (ids, abouts): (Vec<_>, Vec<_>) =
            listings.iter().map(|listing| (listing.id.to_string(), &listing.about[..])).unzip();
        server.run(
            sql,
            &[(&self.change, Type::INT8), (&ids, Type::TEXT_ARRAY), (&abouts, Type::BYTEA_ARRAY)],
        )?;
        server.script("COMMIT").map(drop)
    }

    fn send_packets(&mut self, server: &mut Connection) -> Result<(), SyncError> {
        if self.packets.is_empty() {
            return Ok(());
        }
        let sql = "INSERT INTO raw_sessions.packets (stream, change, part, payloads, body)
                   SELECT * FROM unnest($1::text[], $2::bigint[], $3::integer[], $4::bytea[], $5::bytea[])
                   ON CONFLICT (owner, stream, change, part) DO UPDATE SET payloads = excluded.payloads, body = excluded.body";
        let packets = std::mem::take(&mut self.packets);
        let bodies = std::mem::take(&mut self.bodies);
        self.unsent_bytes = 0;
        let streams = Vec::from_iter(packets.iter().map(|row| row.stream.to_string()));
        let changes = Vec::from_iter(packets.iter().map(|row| row.change));
        let parts = Vec::from_iter(packets.iter().map(|row| row.part));
        let payloads = Vec::from_iter(packets.iter().map(|row| &row.payloads));
        let parameters: &[Parameter] = &[
            (&streams, Type::TEXT_ARRAY),
            (&changes, Type::INT8_ARRAY),
            (&parts, Type::INT4_ARRAY),
            (&payloads, Type::BYTEA_ARRAY),
            (&bodies, Type::BYTEA_ARRAY),
        ];
        server.run(sql, parameters)
    }

    /// Sends the payloads that the remote lacks.
    fn send_payloads(&mut self, server: &mut Connection) -> Result<(), SyncError> {
        if self.payloads.is_empty() {
            return Ok(());
        }
        let sql = "SELECT sha256 FROM raw_sessions.payloads WHERE owner = current_user::text AND sha256 = ANY ($1) AND part = 0";
        let sums = Vec::from_iter(self.payloads.keys().map(|sha256| sha256.to_vec()));
        server.each(sql, &[(&sums, Type::BYTEA_ARRAY)], |row| {
            self.payloads.remove(&sha256_column(row, 0)?);
            Ok(())
        })?;

        let mut send = |parts: Vec<(Vec<u8>, i32, Vec<u8>)>| {
            let sql = "INSERT INTO raw_sessions.payloads (sha256, part, body) SELECT * FROM unnest($1::bytea[], $2::integer[], $3::bytea[])";
            let (sums, numbers, bodies): (Vec<_>, Vec<_>, Vec<_>) = parts.into_iter().collect();
            if sums.is_empty() {
                Ok(())
            } else {
                server.run(
                    sql,
                    &[(&sums, Type::BYTEA_ARRAY), (&numbers, Type::INT4_ARRAY), (&bodies, Type::BYTEA_ARRAY)],
                )
            }
        };
        let mut parts = Vec::new();
        let mut bytes = 0;
        for (&sha256, path) in &self.payloads {
            let file = File::open(path).on("read", path)?;
            for number in 0.. {
                let mut body = Vec::new();
                match (&file).take(PART_BYTES).read_to_end(&mut body).on("read", path)? {
                    0 => break,
                    read => bytes += read,
                }
                parts.push((sha256.to_vec(), number, body));
                if bytes >= STATEMENT_BYTES {
                    send(std::mem::take(&mut parts))?;
                    bytes = 0;
                }
            }
        }
        send(parts)
    }
}
