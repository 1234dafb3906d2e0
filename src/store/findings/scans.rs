//! Searching whole sessions for secrets, and remembering the result, so that each item is searched once.

use rusqlite::Connection;

use super::scanner::{ATTACHMENT, Scanner, SecretMatch, TITLE};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, SessionId};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::read::delta::{Delta, Watermark};
use crate::store::read::nodes::Rows;
use crate::store::secrets::RULES_VERSION;
use crate::store::secrets::mask::{self, KnownSecret};
use crate::store::secrets::scrubber::Scrubber;
use crate::sys::parallel;

/// How many items one thread takes at a time, and about how many are searched between two commits.
const ITEMS_PER_TASK: usize = 256;
const ITEMS_PER_STEP: usize = 20_000;

/// What is known of one session's secrets.
pub(in crate::store) struct Scan {
    pub(in crate::store) id: SessionId,
    pub(in crate::store) found: Vec<SecretMatch>,
    key: Key,
    /// What is yet to be searched.
    due: Option<Due>,
}

struct Due {
    delta: Delta,
    titles: String,
    title_digest: i64,
}

impl Store {
    /// Searches what is new in these sessions, or with `afresh` everything in them. A session that is gone is left
    /// out.
    pub(in crate::store) fn scan(
        &self,
        sessions: &[(Key, SessionId)],
        afresh: bool,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Scan>> {
        let version = self.shared.database.read(version)?;
        let scrubber = Scrubber::of_fingerprints(self.fingerprints()?);
        let mut scans = Vec::new();
        let mut left = sessions.iter();
        while left.len() > 0 {
            progress((sessions.len() - left.len()) as u64, sessions.len() as u64);
            let first = scans.len();
            let mut items = 0;
            self.shared.database.read(|connection| {
                while items < ITEMS_PER_STEP
                    && let Some(&(key, id)) = left.next()
                {
                    match Scan::read(Rows { connection, id, key }, Some(version).filter(|_| !afresh)) {
                        Ok(scan) => {
                            items += scan.numbers().len();
                            scans.push(scan);
                        }
                        Err(Error::NotFound { .. }) => {}
                        Err(error) => return Err(error),
                    }
                }
                Ok(())
            })?;
            self.scan_due(&mut scans[first..], &scrubber)?;
            self.save_scans(&scans[first..], version)?;
        }
        Ok(scans)
    }

    /// The sessions and runs that have changed since they were last searched.
    pub(in crate::store) fn unscanned_sessions(&self) -> Result<Vec<(Key, SessionId)>> {
        // The inner query needs only an index, so the rows of the sessions that have not changed are never read.
        let sql = "SELECT key, id FROM sessions WHERE stage IN ('listed', 'child') AND key IN (
                       SELECT key FROM sessions INDEXED BY sessions_by_change LEFT JOIN scans ON session = key
                       WHERE rules IS NOT ? OR scans.changed IS NOT sessions.changed
                   )";
        self.shared
            .database
            .read(|connection| connection.all(sql, [version(connection)?], |row| Ok(row.try_into()?)))
    }

    fn scan_due(&self, scans: &mut [Scan], scrubber: &Scrubber) -> Result<()> {
        // A task is some of a session's items or, with `None`, its title and attachments.
        let mut tasks = Vec::new();
        for (at, scan) in scans.iter().enumerate().filter(|(_, scan)| scan.due.is_some()) {
            for numbers in scan.numbers().chunks(ITEMS_PER_TASK) {
                tasks.push((at, scan, Some(numbers)));
            }
            tasks.push((at, scan, None));
        }
        if tasks.is_empty() {
            return Ok(());
        }
        let folders = &self.folders()?;
        let scanner = || Scanner { store: self, folders, scrubber: scrubber.clone(), found: Vec::new() };
        let search = |scanner: &mut Scanner, &(at, scan, numbers): &(usize, &Scan, Option<&[u32]>)| {
            let searched = match (numbers, &scan.due) {
                (Some(numbers), _) => scanner.items(scan.key, scan.id, numbers),
                (None, Some(due)) => due.scan_rest(scanner),
                (None, None) => Ok(()),
            };
            (at, searched, std::mem::take(&mut scanner.found))
        };
        for (at, searched, found) in parallel::map(&tasks, scanner, search) {
            match searched {
                Ok(()) => scans[at].found.extend(found),
                Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The paths of all workspaces, one on each line.
    pub(super) fn folders(&self) -> Result<String> {
        let sql = "SELECT DISTINCT workspace FROM sessions WHERE stage = 'listed'";
        let folders: Vec<Vec<u8>> = self.shared.database.read(|connection| connection.column(sql, []))?;
        Ok(String::from_utf8_lossy(&folders.join(&b'\n')).into_owned())
    }

    fn save_scans(&self, scans: &[Scan], searched_with: i64) -> Result<()> {
        if scans.iter().all(|scan| scan.due.is_none()) {
            return Ok(());
        }
        self.save_if_free(searched_with, |transaction| {
            scans.iter().try_for_each(|scan| scan.save(transaction, searched_with))
        })
    }

    /// Saves the results of a search. That only spares later work, so this never waits, ignores database errors, and
    /// leaves a backup unchanged.
    pub(super) fn save_if_free(
        &self,
        searched_with: i64,
        save: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<()> {
        if self.is_backup()? || self.is_read_only() {
            return Ok(());
        }
        let saved = self.write_at(CommitMode::IfFree, |transaction| {
            if version(transaction)? == searched_with { save(transaction) } else { Ok(()) }
        });
        match saved {
            Err(Error::Database { .. }) => Ok(()),
            other => other,
        }
    }
}

/// A number that changes whenever what is looked for changes: the rules, or the redacted secrets.
pub(super) fn version(connection: &Connection) -> Result<i64> {
    connection.value("SELECT ? + (count(*) << 16) FROM fingerprints", [RULES_VERSION])
}

impl Scan {
    /// Reads what is known of a session, and what is left to search. Only results that were saved with this `version`
    /// are reused.
    fn read(rows: Rows, version: Option<i64>) -> Result<Self> {
        let Rows { connection, id, key } = rows;
        let sql = "SELECT scans.changed, item, scans.changed = sessions.changed FROM scans JOIN sessions ON key = session
                   WHERE session = ? AND rules = ?";
        let saved = connection.first(sql, (key, version), |row| Ok(row.try_into()?))?;
        let (watermark, mut found) = match saved {
            None => (Watermark::START, Vec::new()),
            Some((_, _, true)) => return Ok(Self { id, key, found: saved_matches(rows)?, due: None }),
            Some((change, item, false)) => (Watermark { change, item }, saved_matches(rows)?),
        };
        rows.tip()?;
        let delta = rows.delta_since(watermark)?;
        found.retain(|old| old.anchor != TITLE && delta.numbers.binary_search(&old.anchor.item).is_err());
        // A first prompt is searched as an item, unless it is only a title that stands in for one.
        let sql = "SELECT concat_ws(char(10), title, iif(last_prompt ISNULL, first_prompt, NULL)),
                          coalesce(title, first_prompt, '')
                   FROM sessions WHERE key = ?";
        let (titles, shown): (String, String) =
            connection.first(sql, [key], |row| Ok(row.try_into()?))?.unwrap_or_default();
        Ok(Self {
            id,
            key,
            found,
            due: Some(Due { delta, titles, title_digest: mask::title_digest(&shown) }),
        })
    }

    fn numbers(&self) -> &[u32] {
        self.due.as_ref().map_or(&[], |due| &due.delta.numbers)
    }

    fn save(&self, transaction: &Connection, version: i64) -> Result<()> {
        let Some(due) = &self.due else { return Ok(()) };
        let Watermark { change, item } = due.delta.reached;
        let sql =
            "REPLACE INTO scans SELECT key, ?, ?, ?, ? FROM sessions WHERE key = ? AND stage != 'deleted'";
        if transaction.run(sql, (version, change, item, due.title_digest, self.key))? == 0 {
            return Ok(());
        }
        transaction.run("DELETE FROM findings WHERE item BETWEEN ? AND ?", self.key.rows().into_inner())?;
        self.found.iter().try_for_each(|SecretMatch { anchor, secret, kind, preview, .. }| {
            let KnownSecret { digest, start, bytes } = secret;
            let row = (self.key.row(anchor.item), digest, start, bytes, anchor.checksum, kind, preview);
            transaction.run("INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
        })
    }
}

impl Due {
    /// Searches the attachments and the title.
    fn scan_rest(&self, scanner: &mut Scanner) -> Result<()> {
        let mut contents = self.delta.attachments.iter().filter_map(|attachment| attachment.content.as_ref());
        contents.try_for_each(|content| scanner.content(ATTACHMENT, content))?;
        scanner.text(TITLE, self.titles.as_bytes(), false);
        Ok(())
    }
}

fn saved_matches(rows: Rows) -> Result<Vec<SecretMatch>> {
    let sql =
        "SELECT item, anchor, digest, start, bytes, kind, preview FROM findings WHERE item BETWEEN ? AND ?";
    rows.connection.all(sql, rows.key.rows().into_inner(), |row| {
        let (item, checksum, digest, start, bytes, kind, preview) = row.try_into()?;
        let anchor = Anchor { item: columns::number_of_row(item), checksum };
        Ok(SecretMatch {
            anchor,
            secret: KnownSecret { digest, start, bytes },
            kind,
            preview,
            spellings: Vec::new(),
        })
    })
}
