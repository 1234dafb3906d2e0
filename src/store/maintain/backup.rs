//! Making a consistent copy while others write.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::store::db::database::{self, Queries};
use crate::store::db::open::{self, DATABASE_FILE};
use crate::store::payload::Payloads;
use crate::store::search::index;
use crate::store::write::delete::Removal;
use crate::store::{Standing, Store};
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
}

impl Store {
    /// Copies the store as of one moment into `parent/raw`, which must not exist. Nothing in the copy ever expires.
    ///
    /// The folder appears only once it is whole.
    pub fn backup(&self, parent: impl AsRef<Path>, mut progress: impl FnMut(u64, u64)) -> Result<BackedUp> {
        let parent = std::path::absolute(&parent).on("find", parent.as_ref())?;
        let (folder, draft) = (parent.join("raw"), parent.join(".raw-unfinished"));
        let Some(payloads) = &self.shared.payloads else {
            return Err(Error::Invalid { reason: "a store in memory has no backup" });
        };
        if folder.symlink_metadata().is_ok() {
            return Err(std::io::ErrorKind::AlreadyExists).on("make a backup in", &folder);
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
        let _keeps_files = payloads.hold()?;
        let expired = if self.clock_standing()? == Standing::Ahead { Vec::new() } else { self.expired()? };
        let path = draft.join(DATABASE_FILE);
        drop(private::open_file(&path)?);
        self.shared.database.connect(|connection| {
            connection
                .run("VACUUM INTO ?", [database::uri(&path, "")])
                .map_err(|error| database::located(error, &path))
        })?;

        let copy = Self::new(
            open::open(draft, &self.patience)?.1,
            Some(draft.to_owned()),
            self.shared.clock.clone(),
        );
        copy.shared
            .database
            .connect(|connection| Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?))?;
        copy.write(|transaction| {
            for session in &expired {
                let sql = "SELECT key FROM sessions WHERE id = ? AND NOT pinned";
                for key in transaction.column(sql, [session.id])? {
                    copy.retire(transaction, key, session.id, Removal::Expiry)?;
                }
            }
            transaction.run("UPDATE store SET is_backup = TRUE, id = lower(hex(randomblob(16)))", [])
        })?;
        copy.prune()?;
        while copy.write(index::erase_some)? {}
        copy.shrink()?;

        let wanted: Vec<Sha256Sum> =
            copy.shared.database.read(|connection| connection.column("SELECT sha256 FROM payloads", []))?;
        let mut missing_payloads = 0;
        for (done, sha256) in wanted.iter().enumerate() {
            progress(done as u64, wanted.len() as u64);
            missing_payloads += u64::from(!payloads.copy_to(&Payloads::new(draft), sha256)?);
        }
        let stats = copy.stats()?;
        drop(copy);
        File::open(&path).and_then(|file| private::sync(&file)).on("sync", &path)?;
        [draft.join("payloads"), draft.to_owned()]
            .iter()
            .filter(|folder| folder.exists())
            .try_for_each(|folder| private::sync_folder(folder))?;
        Ok(BackedUp {
            folder: draft.to_owned(),
            sessions: stats.sessions,
            bytes: stats.database_bytes + stats.payload_bytes,
            missing_payloads,
        })
    }
}
