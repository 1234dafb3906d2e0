//! Making a consistent copy while others write.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde::Serialize;

use crate::model::error::{Error, IoContext, Result};
use crate::model::time::Millis;
use crate::store::db::database::{self, Queries};
use crate::store::db::open::{self, DATABASE_FILE};
use crate::store::payload::Payloads;
use crate::store::search::index;
use crate::store::write::delete::Removal;
use crate::store::{Session, Standing, Store};
use crate::sys::private;

/// What a backup holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackedUp {
    /// The folder that [`Store::open`] opens it in.
    #[serde(serialize_with = "crate::store::lossy_path")]
    pub folder: PathBuf,
    /// How many sessions.
    pub sessions: u64,
    /// Its size.
    pub bytes: u64,
    /// How many payloads were already missing from the store, and so are from the copy.
    pub missing_payloads: u64,
    /// An earlier backup was there, and only what had changed was copied.
    pub updated: bool,
}

impl Store {
    /// Copies the store as of one moment into `parent/raw`. Nothing in the copy ever expires.
    ///
    /// The folder appears only once it is whole. If it is an earlier backup of this store, it is brought up to date in
    /// one commit, and so loses what the store has lost since. Anything else there is refused.
    pub fn backup(&self, parent: impl AsRef<Path>, mut progress: impl FnMut(u64, u64)) -> Result<BackedUp> {
        let parent = std::path::absolute(&parent).on("find", parent.as_ref())?;
        let (folder, draft) = (parent.join("raw"), parent.join(".raw-unfinished"));
        let Some(payloads) = &self.shared.payloads else {
            return Err(Error::Invalid { reason: "a store in memory has no backup" });
        };
        if folder.symlink_metadata().is_ok() {
            return self.update_backup(payloads, folder, progress);
        }
        private::create_folder(&draft)?;
        let only_one = File::open(&draft).on("read", &draft)?;
        only_one.try_lock().on("make a second backup in", &parent)?;
        for left_by_a_kill in private::names_in(&draft)?.iter().map(|name| draft.join(name)) {
            fs::remove_dir_all(&left_by_a_kill)
                .or_else(|_| fs::remove_file(&left_by_a_kill))
                .on("remove", &left_by_a_kill)?;
        }

        let copied = self
            .copy_into(payloads, &draft, &mut progress)
            .inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
        fs::rename(&draft, &folder).on("create", &folder)?;
        private::sync_folder(&parent)?;
        Ok(BackedUp { folder, ..copied })
    }

    fn copy_into(
        &self,
        payloads: &Payloads,
        draft: &Path,
        progress: &mut impl FnMut(u64, u64),
    ) -> Result<BackedUp> {
        let (_keeps_files, expired) = (payloads.hold()?, self.left_out_of_backups()?);
        let path = draft.join(DATABASE_FILE);
        drop(private::open_file(&path)?);
        self.shared.database.connect(|connection| {
            connection
                .run("VACUUM INTO ?", [database::uri(&path, "")])
                .map_err(|error| database::located(error, &path))
        })?;

        let copy = self.open_copy(draft)?;
        copy.shared
            .database
            .connect(|connection| Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?))?;
        copy.write(|transaction| {
            let sql = "UPDATE store SET is_backup = TRUE, copy_of = id, copied_changes = changes, id = lower(hex(randomblob(16)))";
            transaction.run(sql, []).and_then(|_| copy.retire_all(transaction, &expired))
        })?;
        copy.prune()?;
        while copy.write(index::erase_some)? {}
        copy.shrink()?;

        let wanted =
            copy.shared.database.read(|connection| connection.column("SELECT sha256 FROM payloads", []))?;
        let backed_up = copy.into_report(payloads.copy_to(&Payloads::new(draft), &wanted, progress)?)?;
        File::open(&path).and_then(|file| private::sync(&file)).on("sync", &path)?;
        private::sync_folder(draft).map(|()| backed_up)
    }

    fn update_backup(
        &self,
        payloads: &Payloads,
        folder: PathBuf,
        progress: impl FnMut(u64, u64),
    ) -> Result<BackedUp> {
        let original = |copy: Self| {
            copy.shared.database.read(|connection| connection.value("SELECT copy_of FROM store", []))
        };
        let copy = Self::open_source(&folder.join(DATABASE_FILE)).ok().flatten();
        if copy.map(original).transpose()?.flatten() != Some(self.id()?) {
            let taken =
                io::Error::new(io::ErrorKind::AlreadyExists, "it exists, and is no backup of this store");
            return Err(taken).on("make a backup in", &folder);
        }

        let (_keeps_files, expired) = (payloads.hold()?, self.left_out_of_backups()?);
        let (copy, mut missing_payloads) = (self.open_copy(&folder)?, 0);
        copy.mirror(self, |transaction, wanted| {
            missing_payloads = payloads.copy_to(&Payloads::new(&folder), wanted, progress)?;
            copy.retire_all(transaction, &expired)
        })?;
        copy.prune()?;
        let owes_vacuum =
            copy.shared.database.read(|connection| connection.value("SELECT owes_vacuum FROM store", []))?;
        if owes_vacuum && copy.vacuum(|_, _| {})? {
            copy.write(|transaction| transaction.run("UPDATE store SET owes_vacuum = FALSE", []))?;
        }
        Ok(BackedUp { updated: true, ..copy.into_report(missing_payloads)? })
    }

    /// What has expired, unless the clock is in doubt.
    fn left_out_of_backups(&self) -> Result<Vec<Session>> {
        if self.clock_standing()? == Standing::Ahead { Ok(Vec::new()) } else { self.expired() }
    }

    fn open_copy(&self, folder: &Path) -> Result<Self> {
        let (folder, database) = open::open(folder, &self.patience)?;
        Ok(Self::new(database, Some(folder), self.shared.clock.clone()))
    }

    fn retire_all(&self, transaction: &Connection, expired: &[Session]) -> Result<()> {
        for &Session { id, last_activity_at, .. } in expired {
            let sql = "SELECT key FROM sessions WHERE id = ? AND NOT pinned AND last_activity_at = ?";
            for key in transaction.column(sql, (id, Millis::from(last_activity_at)))? {
                self.retire(transaction, key, id, Removal::Expiry)?;
            }
        }
        Ok(())
    }

    fn into_report(self, missing_payloads: u64) -> Result<BackedUp> {
        let (stats, folder) = (self.stats()?, self.folder().unwrap_or(Path::new("")).to_owned());
        let bytes = stats.database_bytes + stats.payload_bytes;
        Ok(BackedUp { folder, sessions: stats.sessions, bytes, missing_payloads, updated: false })
    }
}
