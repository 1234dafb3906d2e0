//! Making a consistent copy while others write.
//!
//! Every backup starts as a fresh copy of the database, in a draft folder. If an earlier backup is in the way, the
//! draft first takes over what only that one has, and then replaces it in one transaction.

mod earlier;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::earlier::EarlierBackup;
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::time::Millis;
use crate::store::db::open::{self, DATABASE_FILE};
use crate::store::db::queries::Queries;
use crate::store::db::{database, errors};
use crate::store::payload::Payloads;
use crate::store::write::delete::Removal;
use crate::store::{ClockSkew, Session, Store};
use crate::sys::files;
use crate::sys::{locks, private};

/// What a backup holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackedUp {
    /// The backup's folder, which [`Store::open`] can open.
    #[serde(serialize_with = "crate::store::lossy_path")]
    pub folder: PathBuf,
    /// How many sessions the backup holds.
    pub sessions: u64,
    /// The size of the backup's database and payloads, in bytes.
    pub bytes: u64,
    /// How many payloads were already missing from the store, and so are missing from the backup too.
    pub missing_payloads: u64,
    /// Whether an earlier backup was in the folder, and has been replaced.
    pub updated: bool,
    /// How many sessions were kept from the earlier backup, because the store lacks them or some of their messages.
    pub kept_sessions: u64,
}

impl Store {
    /// Copies the store as of one moment into `parent/raw`. Nothing in the copy ever expires.
    ///
    /// The folder is a whole backup at every moment. An earlier backup there loses what has since been deleted,
    /// purged or redacted, and nothing else. A folder that holds anything but a backup is refused.
    pub fn backup(&self, parent: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<BackedUp> {
        let parent = std::path::absolute(&parent).on("find", parent.as_ref())?;
        let Some(payloads) = &self.shared.payloads else {
            return Err(Error::Invalid(InvalidInput::BackupInMemory));
        };
        let draft = DraftFolder::claim(&parent)?;
        let folder = parent.join("raw");
        let earlier = EarlierBackup::open(&folder, self)?;

        let _keeps_files = payloads.hold()?;
        let copy = self.copy_database(&draft.path, earlier.as_ref())?;
        let wanted =
            copy.shared.database.read(|connection| connection.column("SELECT sha256 FROM payloads", []))?;

        let Some(earlier) = earlier else {
            let missing_payloads = payloads.copy_to(&Payloads::new(&draft.path), &wanted, progress)?;
            let report = BackedUp { missing_payloads, ..copy.describe_backup(&folder)? };
            // Closing the copy moves its WAL into its database.
            drop(copy);
            draft.publish(&folder)?;
            return Ok(report);
        };
        drop(copy);
        let missing_payloads = payloads.copy_to(&Payloads::new(&folder), &wanted, progress)?;
        let (backup, kept_sessions) = earlier.replace_with(&draft.path, self.shared.clock.clone())?;
        Ok(BackedUp { missing_payloads, kept_sessions, updated: true, ..backup.describe_backup(&folder)? })
    }

    /// Copies the database into `draft`, and makes a backup of it.
    fn copy_database(&self, draft: &Path, earlier: Option<&EarlierBackup>) -> Result<Self> {
        let mut expired = Vec::new();
        if self.clock_skew()? != ClockSkew::Ahead {
            for session in self.expired()? {
                let is_backed_up = match earlier {
                    Some(earlier) => earlier.has(session.id)?,
                    None => false,
                };
                if !is_backed_up {
                    expired.push(session);
                }
            }
        }

        let path = draft.join(DATABASE_FILE);
        drop(private::open_file(&path)?);
        self.shared.database.connect(|connection| {
            connection
                .run("VACUUM INTO ?", [database::uri(&path, "")])
                .map_err(|error| errors::located(error, &path))
        })?;

        let (folder, database) = open::open(draft, &self.wait_policy)?;
        let copy = Self::new(database, Some(folder), self.shared.clock.clone());
        copy.shared
            .database
            .connect(|connection| Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?))?;
        copy.write(|transaction| {
            let sql = "UPDATE store SET is_backup = TRUE, copy_of = id, id = lower(hex(randomblob(16)))";
            transaction.run(sql, [])?;
            for &Session { id, last_activity_at, .. } in &expired {
                // The session may have been pinned or continued after it was found to have expired, and before the
                // copy was made.
                let sql = "SELECT key FROM sessions WHERE id = ? AND NOT pinned AND last_activity_at = ?";
                for key in transaction.column(sql, (id, Millis::from(last_activity_at)))? {
                    copy.mark_deleted(transaction, key, id, Removal::Expiry)?;
                }
            }
            Ok(())
        })?;
        copy.prune()?;
        copy.rebuild_index_if_due(&mut |_| {})?;
        copy.erase_removed_terms()?;
        copy.shrink()?;
        Ok(copy)
    }

    fn describe_backup(&self, folder: &Path) -> Result<BackedUp> {
        let stats = self.stats()?;
        Ok(BackedUp {
            folder: folder.to_owned(),
            sessions: stats.sessions,
            bytes: stats.database_bytes + stats.payload_bytes,
            missing_payloads: 0,
            updated: false,
            kept_sessions: 0,
        })
    }
}

/// Where a backup is put together. Holding it keeps out a second backup, and dropping it removes it.
struct DraftFolder {
    path: PathBuf,
    is_published: bool,
    _lock: File,
}

impl DraftFolder {
    fn claim(parent: &Path) -> Result<Self> {
        let path = parent.join(".raw-unfinished");
        private::create_folder(&path)?;
        let lock = locks::lock_folder(&path).on("make a second backup in", parent)?;
        for left_by_a_kill in private::names_in(&path)?.iter().map(|name| path.join(name)) {
            fs::remove_dir_all(&left_by_a_kill)
                .or_else(|_| fs::remove_file(&left_by_a_kill))
                .on("remove", &left_by_a_kill)?;
        }
        Ok(Self { path, is_published: false, _lock: lock })
    }

    /// Makes the draft durable, and renames it to `folder`.
    fn publish(mut self, folder: &Path) -> Result<()> {
        let database = self.path.join(DATABASE_FILE);
        files::sync(&private::open_file(&database)?).on("sync", &database)?;
        private::sync_folder(&self.path)?;
        private::rename(&self.path, folder)?;
        self.is_published = true;
        Ok(())
    }
}

impl Drop for DraftFolder {
    fn drop(&mut self) {
        if !self.is_published {
            // If this fails, the next backup removes what is left.
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
