//! Replacing an earlier backup, without losing what only that backup has.
//!
//! A backup may have sessions that have since expired in the store. It may also have what the store lost by being put
//! back from a snapshot, or copied to another machine. Sessions are matched by their ids and items by their
//! identities, never by their rows.

use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::codec::record::{self, Plain};
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::{SessionId, StoreId};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::store::db::clock::Clock;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::{self, Database};
use crate::store::db::open::{self, Found};
use crate::store::db::queries::Queries;
use crate::store::ledger::requests;
use crate::store::payload::Payloads;
use crate::store::read::records::RecordReader;
use crate::store::{Authority, Bulk, BulkMode, NewSession, Session, Store};
use crate::sys::private;

/// The backup that a new one is to take the place of.
pub(super) struct EarlierBackup {
    store: Store,
    /// The backup's own database. If an older release made it, `store` reads an upgraded copy and not this.
    database: Database,
    folder: PathBuf,
}

/// Enough of an item to recognise it in another store.
struct ItemIdentity {
    number: u32,
    /// The item's uid, which only a damaged item lacks.
    uid: Option<Uid>,
    created_at: Millis,
}

/// What a session has beside its items.
#[derive(Default)]
struct Details {
    is_renamed: bool,
    title_stamp: i64,
    is_pinned: bool,
    pin_stamp: i64,
    attachments: u64,
}

impl Details {
    fn of(store: &Store, id: SessionId) -> Result<Self> {
        let sql = "SELECT renamed, title_stamp, pinned, pin_stamp, (SELECT count(*) FROM attachments WHERE session = key)
                   FROM sessions WHERE id = ?";
        let found = store.shared.database.read(|connection| {
            connection.first(sql, [id], |row| {
                let (is_renamed, title_stamp, is_pinned, pin_stamp, attachments) = row.try_into()?;
                Ok(Self { is_renamed, title_stamp, is_pinned, pin_stamp, attachments })
            })
        })?;
        Ok(found.unwrap_or_default())
    }
}

impl EarlierBackup {
    /// Opens the backup in `folder`, or returns `None` if the folder is missing or empty. It is an error if `store`
    /// may not replace what is there.
    pub(super) fn open(folder: &Path, store: &Store) -> Result<Option<Self>> {
        if folder.symlink_metadata().is_err() || folder.is_dir() && private::names_in(folder)?.is_empty() {
            return Ok(None);
        }
        let no_backup = || {
            let taken = io::Error::new(io::ErrorKind::AlreadyExists, "it exists, and is no backup");
            Err(taken).on("make a backup in", folder)
        };
        if !folder.is_dir() || open::identify(folder)? != Found::Ours {
            return no_backup();
        }
        let (folder, database) = open::open(folder, &store.wait_policy)?;
        let (_, for_reading) = open::open(&folder, &store.wait_policy)?;
        let readable = Store::options().open_unchanged(for_reading, folder.clone())?;
        let earlier = Self { store: readable.with_wait_policy(store.wait_policy()), database, folder };
        if !earlier.store.is_backup()? {
            return no_backup();
        }
        if !earlier.is_of(store)? {
            return Err(Error::BackupOfAnotherStore {});
        }
        Ok(Some(earlier))
    }

    /// Whether this backup was made from `store`, or has been restored into it.
    fn is_of(&self, store: &Store) -> Result<bool> {
        let sql = "SELECT copy_of FROM store";
        let original: Option<StoreId> =
            self.store.shared.database.read(|connection| connection.value(sql, []))?;
        if original == Some(store.id()?) {
            return Ok(true);
        }
        let sessions = self.store.sessions_to_copy()?;
        let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?1) OR EXISTS (SELECT 1 FROM tombstones WHERE id = ?1)";
        store.shared.database.read(|connection| {
            for session in sessions {
                if !connection.value::<bool>(sql, [session.id])? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    pub(super) fn has(&self, id: SessionId) -> Result<bool> {
        Ok(key_in(&self.store, id)?.is_some())
    }

    /// Gives the database in `draft` what only this backup has, and puts it in this one's place.
    ///
    /// The payloads that `draft` names must be in this backup's folder already. Returns the new backup, and how many
    /// sessions have gained from the old one.
    pub(super) fn replace_with(self, draft: &Path, clock: Clock) -> Result<(Store, u64)> {
        let (draft, database) = open::open(draft, &self.store.wait_policy)?;
        // The draft shares this backup's payload files. It must never be swept, as that would remove the files that
        // it has no rows for.
        let payloads = Some(Payloads::new(&self.folder));
        let draft = Store::with_payloads(database, Some(draft), payloads, clock);
        let kept = self.database.rewrite(&self.store.wait_policy, || {
            self.mend_damaged_items(&draft)?;
            self.mend_damaged_contents(&draft)?;
            let kept = self.carry_over(&draft)?;
            // Renaming the draft's file into place would be unsafe beside an open reader or an old WAL.
            draft
                .shared
                .database
                .connect(|source| self.database.connect(|target| database::overwrite(target, source)))?;
            Ok(kept)
        })?;
        let backup = Store::new(self.database, Some(self.folder), draft.shared.clock.clone());
        let backup = backup.with_wait_policy(self.store.wait_policy());
        backup.tidy()?;
        Ok((backup, kept))
    }

    /// Replaces each damaged item in `draft` with this backup's copy, which may be the only sound one.
    fn mend_damaged_items(&self, draft: &Store) -> Result<()> {
        let mut damaged: Vec<(i64, SessionId, Millis, Option<i64>)> = Vec::new();
        let sql = "SELECT items.id, role, items.created_at, record, sessions.id, revised
                   FROM items CROSS JOIN sessions ON key = items.id >> 24 LEFT JOIN facts ON facts.id = items.id
                   WHERE sessions.id NOTNULL";
        let mut reader = RecordReader::default();
        draft.shared.database.read(|connection| {
            connection.all(sql, [], |row| {
                if reader.message(connection, row)?.is_none() {
                    damaged.push((row.get(0)?, row.get(4)?, row.get(2)?, row.get(5)?));
                }
                Ok(())
            })
        })?;

        let mut reader = RecordReader::default();
        for (row, id, created_at, revised) in damaged {
            let Some(key) = key_in(&self.store, id)? else { continue };
            // An item that was rewritten since the backup may have been redacted, so its old text must not come back.
            let sql = "SELECT id, role, created_at, record FROM items LEFT JOIN facts USING (id)
                       WHERE id = ? AND created_at = ? AND revised IS ?";
            let names = (key.row(columns::number_of_row(row)), created_at, revised);
            let earlier_copy: Option<(i64, Option<Plain>)> =
                self.store.shared.database.read(|connection| {
                    connection.first(sql, names, |row| Ok((row.get(1)?, reader.plain(connection, row)?)))
                })?;
            if let Some((role, Some(plain))) = earlier_copy {
                let record = plain.pack();
                let sql = "UPDATE items SET role = ?, record = ? WHERE id = ?";
                draft.write(|transaction| transaction.run(sql, (role, record, row)))?;
            }
        }
        Ok(())
    }

    /// Does the same for the contexts of compactions, and for attachments.
    fn mend_damaged_contents(&self, draft: &Store) -> Result<()> {
        // Nothing says when a context was rewritten, so after a redaction the copy here may have the secret.
        let fingerprints = FxHashSet::from_iter(self.store.fingerprints()?);
        let is_redacted_alike = draft.fingerprints()?.iter().all(|it| fingerprints.contains(it));
        let contexts = "SELECT contexts.id, record, sessions.id, CAST(uid AS TEXT)
                        FROM contexts JOIN nodes USING (id) JOIN sessions ON key = contexts.id >> 24
                        WHERE sessions.id NOTNULL";
        let attachments = "SELECT attachments.rowid, record, id, attachments.changed || ' ' || name
                           FROM attachments JOIN sessions ON key = session WHERE id NOTNULL";
        if is_redacted_alike {
            self.mend_records(draft, contexts, "UPDATE contexts SET record = ? WHERE id = ?")?;
        }
        self.mend_records(draft, attachments, "UPDATE attachments SET record = ? WHERE rowid = ?")
    }

    /// `select` gives each row's id, its record, its session, and a name that the same row has in both databases.
    fn mend_records(&self, draft: &Store, select: &str, update: &str) -> Result<()> {
        let mut damaged = FxHashMap::<(SessionId, String), i64>::default();
        draft.shared.database.read(|connection| {
            connection.all(select, [], |row| {
                if record::unpack_content(row.get_ref(1)?.as_bytes().unwrap_or_default()).is_none() {
                    damaged.insert((row.get(2)?, row.get(3)?), row.get(0)?);
                }
                Ok(())
            })
        })?;
        if damaged.is_empty() {
            return Ok(());
        }
        let mut copies = Vec::new();
        self.store.shared.database.read(|connection| {
            connection.all(select, [], |row| {
                if let Some(&id) = damaged.get(&(row.get(2)?, row.get(3)?)) {
                    copies.push((row.get_ref(1)?.as_bytes().unwrap_or_default().to_vec(), id));
                }
                Ok(())
            })
        })?;
        draft.write(|transaction| {
            copies.into_iter().try_for_each(|copy| transaction.run(update, copy).map(drop))
        })
    }

    /// Merges into `draft` each session of which it lacks something. Returns how many there were, not counting runs.
    fn carry_over(&self, draft: &Store) -> Result<u64> {
        self.share_payloads_and_redactions(draft)?;
        let mut bulk = Bulk::importing(draft, BulkMode { dry_run: false, allows_gaps: true })?;
        bulk.exclude_only_purged()?;
        let mut kept = 0;
        let sessions = self.store.sessions_to_copy()?;
        for session in &sessions {
            let has_lost_parent = match session.parent {
                Some(parent) => !bulk.has(parent)?,
                None => false,
            };
            if has_lost_parent || bulk.excludes(&session.workspace) || !self.must_keep(session, draft)? {
                continue;
            }
            let mut merge = bulk.merge(session.id, NewSession::like(session), Authority::Peer, None)?;
            let ending = self.store.copy_session(session, &mut merge)?;
            merge.finish(ending, None)?;
            kept += u64::from(session.parent.is_none());
        }
        bulk.flush()?;
        for session in sessions.iter().filter(|session| session.owner.is_none()) {
            match bulk.copy_originals(&self.store, session.id) {
                Err(error) if error.is_gap() => {}
                copied => copied?,
            }
        }
        self.carry_over_usage(draft, &mut bulk)?;
        bulk.flush()?;
        Ok(kept)
    }

    /// Lets `draft` use this backup's payload files where they are. Those that it does not use go with the next sweep.
    fn share_payloads_and_redactions(&self, draft: &Store) -> Result<()> {
        let sql = "SELECT sha256, file_bytes FROM payloads";
        let payloads: Vec<(Sha256Sum, u64)> = self
            .store
            .shared
            .database
            .read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
        let fingerprints = self.store.fingerprints()?;
        draft.write(|transaction| {
            for payload in payloads {
                transaction.run(
                    "INSERT OR IGNORE INTO payloads (sha256, file_bytes, unused) VALUES (?, ?, TRUE)",
                    payload,
                )?;
            }
            fingerprints.iter().try_for_each(|fingerprint| fingerprint.save(transaction, false))
        })
    }

    /// Whether this backup has something of `session` that `draft` lacks and that was not deleted on purpose.
    fn must_keep(&self, session: &Session, draft: &Store) -> Result<bool> {
        let sql = "SELECT has_expired FROM tombstones WHERE id = ?";
        let has_expired =
            draft.shared.database.read(|connection| connection.column(sql, [session.id]))?.pop();
        match (has_expired, key_in(draft, session.id)?) {
            (Some(has_expired), None) => Ok(has_expired),
            // Another person's session follows their deletions and redactions, which leave no record here.
            _ if session.owner.is_some() => Ok(false),
            (None, None) => Ok(true),
            (_, Some(key)) => Ok(self.has_later_details(session.id, draft)?
                || self.has_more_items(session.id, &items_of(draft, key)?)?),
        }
    }

    /// Whether this backup has a later name or pin for session `id` than `draft` has, or more attachments.
    fn has_later_details(&self, id: SessionId, draft: &Store) -> Result<bool> {
        let earlier = Details::of(&self.store, id)?;
        let newer = Details::of(draft, id)?;
        Ok(earlier.is_renamed && earlier.title_stamp > newer.title_stamp
            || earlier.is_pinned && !newer.is_pinned && earlier.pin_stamp > newer.pin_stamp
            || earlier.attachments > newer.attachments)
    }

    /// Copies the requests that `draft` lacks. Usage outlives its session, so the ledger is compared separately.
    fn carry_over_usage(&self, draft: &Store, bulk: &mut Bulk) -> Result<()> {
        // A session that the store has removed has lost its usage only if that was purged.
        let sql = "SELECT EXISTS (SELECT 1 FROM usage WHERE uid = ?) OR EXISTS (SELECT 1 FROM tombstones WHERE id = ?)";
        let mut next = Some(i64::MIN);
        while let Some(first) = next {
            let page = self.store.shared.database.read(|connection| requests::page(connection, first))?;
            next = page.last().and_then(|last| last.request.uid.0.checked_add(1));
            draft.shared.database.read(|connection| {
                for loose in page {
                    if !connection.value::<bool>(sql, (loose.request.uid, loose.session))? {
                        bulk.record_usage(loose);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whether session `id` has an item in this backup that is not among `in_draft`.
    fn has_more_items(&self, id: SessionId, in_draft: &[ItemIdentity]) -> Result<bool> {
        let Some(key) = key_in(&self.store, id)? else { return Ok(false) };
        let uids = FxHashSet::from_iter(in_draft.iter().filter_map(|item| item.uid));
        let by_number = FxHashMap::from_iter(in_draft.iter().map(|item| (item.number, item)));
        // A redaction or a better importer gives an item another identity, but leaves it its number and time.
        let is_known = |item: &ItemIdentity| {
            item.uid.is_some_and(|uid| uids.contains(&uid))
                || by_number.get(&item.number).is_some_and(|other| other.created_at == item.created_at)
        };
        Ok(!items_of(&self.store, key)?.iter().all(is_known))
    }
}

fn key_in(store: &Store, id: SessionId) -> Result<Option<Key>> {
    let sql = "SELECT key FROM sessions WHERE id = ? AND stage IN ('listed', 'child')";
    Ok(store.shared.database.read(|connection| connection.column(sql, [id]))?.pop())
}

fn items_of(store: &Store, key: Key) -> Result<Vec<ItemIdentity>> {
    let sql = "SELECT id, uid, created_at FROM items LEFT JOIN facts USING (id) WHERE id BETWEEN ? AND ?";
    store.shared.database.read(|connection| {
        connection.all(sql, key.rows().into_inner(), |row| {
            let (id, uid, created_at) = row.try_into()?;
            Ok(ItemIdentity { number: columns::number_of_row(id), uid, created_at })
        })
    })
}
