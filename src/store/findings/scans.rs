//! Searching whole sessions for secrets, and remembering the result, so that each item is searched once.

use std::{io, thread};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use rusqlite::Connection;

use super::scanner::{ATTACHMENT, Scanner, SecretMatch, TITLE};
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::{Anchor, SessionId};
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::read::news::{Mark, News};
use crate::store::read::nodes::Rows;
use crate::store::secrets::mask::KnownSecret;
use crate::store::secrets::rules;
use crate::store::secrets::scrubber::Scrubber;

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
    news: News,
    titles: String,
}

impl Store {
    /// Searches what is new in these sessions, or with `afresh` all of them. One that is gone is left out.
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
                        Err(Error::NotFound { .. }) => {}
                        scan => items += scans.push_mut(scan?).numbers().len(),
                    }
                }
                Ok(())
            })?;
            self.search_due(&mut scans[first..], &scrubber)?;
            self.save_scans(&scans[first..], version)?;
        }
        Ok(scans)
    }

    /// The sessions and runs that have changed since they were last searched.
    pub(in crate::store) fn unscanned_sessions(&self) -> Result<Vec<(Key, SessionId)>> {
        let sql = "SELECT key, id FROM sessions LEFT JOIN scans ON session = key
                   WHERE stage IN ('listed', 'child') AND (rules IS NOT ? OR scans.changed IS NOT sessions.changed)";
        self.shared
            .database
            .read(|connection| connection.all(sql, [version(connection)?], |row| Ok(row.try_into()?)))
    }

    fn search_due(&self, scans: &mut [Scan], scrubber: &Scrubber) -> Result<()> {
        let due = scans.iter().enumerate().filter(|(_, scan)| scan.due.is_some());
        let tasks = Vec::from_iter(due.flat_map(|(at, scan)| {
            scan.numbers()
                .chunks(ITEMS_PER_TASK)
                .map(Some)
                .chain([None])
                .map(move |numbers| (at, scan, numbers))
        }));
        if tasks.is_empty() {
            return Ok(());
        }
        let sql = "SELECT DISTINCT workspace FROM sessions WHERE stage = 'listed'";
        let folders: Vec<Vec<u8>> = self.shared.database.read(|connection| connection.column(sql, []))?;
        let folders = &String::from_utf8_lossy(&folders.join(&b'\n')).into_owned();
        let scanner = || Scanner { store: self, folders, scrubber: scrubber.clone(), found: Vec::new() };
        let search = |scanner: &mut Scanner, &(at, scan, numbers): &(usize, &Scan, Option<&[u32]>)| {
            let searched = match numbers {
                Some(numbers) => scanner.items(scan.key, scan.id, numbers),
                None => scan.due.iter().try_for_each(|due| due.search_rest(scanner)),
            };
            (at, searched, std::mem::take(&mut scanner.found))
        };
        // The pool is our own, so that a host's global one is neither started nor used.
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let pool = ThreadPoolBuilder::new().num_threads(cores.min(tasks.len())).build();
        let pool =
            pool.map_err(io::Error::other).on("start threads to search", self.shared.database.path())?;
        let results: Vec<_> = pool.install(|| tasks.par_iter().map_init(scanner, search).collect());
        for (at, searched, found) in results {
            match searched {
                Err(Error::NotFound { .. }) => {}
                searched => searched.map(|()| scans[at].found.extend(found))?,
            }
        }
        Ok(())
    }

    /// It only spares work, so it neither waits nor fails, and leaves a backup as it is.
    fn save_scans(&self, scans: &[Scan], searched_with: i64) -> Result<()> {
        if scans.iter().all(|scan| scan.due.is_none()) || self.is_backup()? || self.is_read_only() {
            return Ok(());
        }
        let saved =
            self.write_at(CommitMode::IfFree, |transaction| match version(transaction)? == searched_with {
                true => scans.iter().try_for_each(|scan| scan.save(transaction, searched_with)),
                false => Ok(()),
            });
        saved.or_else(|error| if matches!(error, Error::Database { .. }) { Ok(()) } else { Err(error) })
    }
}

/// Stands for all that is looked for: the rules, and what has been redacted.
fn version(connection: &Connection) -> Result<i64> {
    connection.value("SELECT ? + (count(*) << 16) FROM fingerprints", [rules::VERSION])
}

impl Scan {
    /// What was saved with this `version` is taken as it is.
    fn read(rows: Rows, version: Option<i64>) -> Result<Self> {
        let Rows { connection, id, key } = rows;
        let sql = "SELECT scans.changed, item, scans.changed = sessions.changed FROM scans JOIN sessions ON key = session
                   WHERE session = ? AND rules = ?";
        let saved = connection.first(sql, (key, version), |row| Ok(row.try_into()?))?;
        let (mark, mut found) = match saved {
            None => (Mark::START, Vec::new()),
            Some((_, _, true)) => return Ok(Self { id, key, found: saved_sightings(rows)?, due: None }),
            Some((change, item, false)) => (Mark { change, item }, saved_sightings(rows)?),
        };
        rows.tip()?;
        let news = rows.news_since(mark)?;
        found.retain(|old| old.anchor != TITLE && news.numbers.binary_search(&old.anchor.item).is_err());
        let sql = "SELECT concat_ws(char(10), title, iif(last_prompt ISNULL, first_prompt, NULL)) FROM sessions WHERE key = ?";
        Ok(Self { id, key, found, due: Some(Due { news, titles: connection.value(sql, [key])? }) })
    }

    fn numbers(&self) -> &[u32] {
        self.due.as_ref().map_or(&[], |due| &due.news.numbers)
    }

    fn save(&self, transaction: &Connection, version: i64) -> Result<()> {
        let Some(Mark { change, item }) = self.due.as_ref().map(|due| due.news.reached) else {
            return Ok(());
        };
        let sql = "REPLACE INTO scans SELECT key, ?, ?, ? FROM sessions WHERE key = ? AND stage != 'deleted'";
        if transaction.run(sql, (version, change, item, self.key))? == 0 {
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
    /// Searches what is no item.
    fn search_rest(&self, scanner: &mut Scanner) -> Result<()> {
        let mut contents = self.news.attachments.iter().filter_map(|attachment| attachment.content.as_ref());
        contents.try_for_each(|content| scanner.content(ATTACHMENT, content))?;
        scanner.text(TITLE, self.titles.as_bytes(), false);
        Ok(())
    }
}

fn saved_sightings(rows: Rows) -> Result<Vec<SecretMatch>> {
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
