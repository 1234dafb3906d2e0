//! Setting a remote up, and asking it what is new.

use rustc_hash::FxHashSet;
use tokio_postgres::types::Type;

use super::connection::{Connection, Parameter, column};
use super::{Refusal, SyncError};
use crate::store::replica::{Listing, Verdict};

/// The newest format of a remote that this release knows. It differs from format 1 only in that packets may have
/// originals, which release 0.2 would leave as they are when it redacts.
pub(super) const FORMAT: i64 = 2;
/// The SQLSTATEs for a missing table or schema.
const NO_SUCH_TABLE: [&str; 2] = ["42P01", "3F000"];
/// The SQLSTATEs that mean that another store has just created the same tables.
const MADE_MEANWHILE: [&str; 4] = ["23505", "42P06", "42P07", "42710"];

/// What a remote has gained.
#[derive(Default)]
pub(super) struct News {
    pub(super) role: String,
    pub(super) format: i64,
    /// The user's latest commit.
    pub(super) change: i64,
    /// The remote lacks the last commit that this store saw, as it would after a restore from a backup.
    pub(super) has_gone_back: bool,
    pub(super) listings: Vec<Listing>,
    /// All of the user's redactions and dismissed findings.
    pub(super) verdicts: FxHashSet<Verdict>,
    /// The other people that were asked about, and have ever pushed.
    pub(super) others: Vec<String>,
    /// The role is a superuser or has `BYPASSRLS`, and other people have pushed there, whose rows it could change.
    pub(super) bypasses_row_security: bool,
}

impl Connection {
    /// Creates raw's tables. A remote that already has them is not changed.
    pub(super) fn set_up(&mut self) -> Result<(), SyncError> {
        match self.script(include_str!("schema.sql")) {
            Err(error) if error.has_code(&MADE_MEANWHILE) => Ok(()),
            made => made.map(drop),
        }
    }

    /// Raises the remote's format, so that no release that knows nothing of originals can use it. Only the role that
    /// made the tables may do that.
    pub(super) fn admit_originals(&mut self) -> Result<(), SyncError> {
        let sql = format!(
            "DO $$ BEGIN IF (SELECT version FROM raw_sessions.format) < {FORMAT} THEN
                 CREATE OR REPLACE VIEW raw_sessions.format AS SELECT {FORMAT} AS version;
             END IF; END $$"
        );
        match self.script(&sql) {
            Err(SyncError::Refused { remote, cause: Refusal::NoPrivilege, .. }) => {
                Err(SyncError::NoOriginals { remote })
            }
            raised => raised.map(drop),
        }
    }

    /// Fetches, in one round trip, what changed after the user's commit `since` and after the given commits
    /// of `others`. With `team`, everyone else's streams are included too. `None` if the remote is not set
    /// up.
    pub(super) fn news(
        &mut self,
        since: i64,
        others: &[(String, i64)],
        team: bool,
    ) -> Result<Option<News>, SyncError> {
        let sql = "WITH known (owner, since) AS (
                 SELECT current_user::text, $1 UNION ALL SELECT * FROM unnest($2, $3)
             ),
             asked AS (
                 SELECT owner, coalesce(max(since), 0) AS since FROM raw_sessions.people LEFT JOIN known USING (owner)
                 WHERE $4 OR since NOTNULL GROUP BY owner
             )
             SELECT 'format', current_user::text, '', version::bigint, ''::bytea FROM raw_sessions.format
             UNION ALL SELECT 'latest', '', '', coalesce(max(change), 0), '' FROM raw_sessions.commits WHERE owner = current_user::text
             UNION ALL SELECT 'found', '', '', change, '' FROM raw_sessions.commits WHERE owner = current_user::text AND change = $1
             UNION ALL SELECT 'verdict', '', '', 0, body FROM raw_sessions.verdicts WHERE owner = current_user::text
             UNION ALL SELECT 'other', owner, '', 0, '' FROM asked WHERE owner != current_user::text
             UNION ALL SELECT 'bypass', '', '', 0, '' FROM pg_catalog.pg_roles
                 WHERE rolname = current_user AND (rolsuper OR rolbypassrls)
                     AND EXISTS (SELECT FROM raw_sessions.people WHERE owner != current_user::text)
             UNION ALL SELECT 'stream', CASE owner WHEN current_user::text THEN '' ELSE owner END, id, change, about
                 FROM asked, LATERAL (
                     SELECT id, change, about FROM raw_sessions.streams WHERE streams.owner = asked.owner AND change > since OFFSET 0
                 ) AS changed";
        let names = Vec::from_iter(others.iter().map(|(name, _)| name));
        let changes = Vec::from_iter(others.iter().map(|(_, change)| change));
        let parameters: &[Parameter] = &[
            (&since, Type::INT8),
            (&names, Type::TEXT_ARRAY),
            (&changes, Type::INT8_ARRAY),
            (&team, Type::BOOL),
        ];
        let mut news = News { has_gone_back: since > 0, ..News::default() };
        let outcome = self.each(sql, parameters, |row| {
            let kind: &str = column(row, 0)?;
            let owner: String = column(row, 1)?;
            let id: &str = column(row, 2)?;
            let number: i64 = column(row, 3)?;
            let body: Vec<u8> = column(row, 4)?;
            match kind {
                "format" if number > FORMAT => return Err(SyncError::NewerRemote { found: number }),
                "format" => {
                    news.role = owner;
                    news.format = number;
                }
                "latest" => news.change = number,
                "found" => news.has_gone_back = false,
                "verdict" => {
                    if let Ok(verdict) = serde_json::from_slice::<Verdict>(&body) {
                        news.verdicts.insert(verdict);
                    }
                }
                "other" => news.others.push(owner),
                "bypass" => news.bypasses_row_security = true,
                _ => {
                    if let Ok(id) = id.parse() {
                        news.listings.push(Listing { owner, id, change: number, about: body });
                    }
                }
            }
            Ok(())
        });
        // A newer format may have other tables, and must not be taken for a remote that was wiped.
        if matches!(outcome, Err(SyncError::Refused { .. }))
            && let Ok(rows) = self.script("SELECT version FROM raw_sessions.format")
            && let Some(found) =
                rows.first().and_then(|row| row.get(0)?.parse().ok()).filter(|&it| it > FORMAT)
        {
            return Err(SyncError::NewerRemote { found });
        }
        match outcome {
            Ok(()) => Ok(Some(news)),
            Err(error) if error.has_code(&NO_SUCH_TABLE) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
