//! Where payloads wait between their download and the merge that checks them.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Replica;
use crate::model::content::Sha256Sum;
use crate::model::error::{IoContext, Result};
use crate::store::db::open;
use crate::store::payload::Payloads;
use crate::store::{Clock, INBOX, Store};
use crate::sys::private;

/// The folder of downloaded payloads. It is removed when this is dropped.
pub(crate) struct Inbox {
    /// A store with no sessions, through which the downloaded payloads are read.
    pub(super) store: Store,
    folder: PathBuf,
    own: Payloads,
    of_the_store: Payloads,
    /// The payload that is being downloaded, and its open file.
    open: Option<(Sha256Sum, File)>,
}

impl Replica {
    pub(crate) fn inbox(&self) -> Result<Inbox> {
        let home = self.store.folder().expect("only a store on disk syncs");
        let folder = home.join(INBOX);
        private::remove_folder(&folder)?;
        private::create_folder(&folder.join("payloads"))?;
        let store = Store::new(open::in_memory()?, Some(folder.clone()), Clock::default());
        Ok(Inbox {
            store,
            own: Payloads::new(&folder),
            of_the_store: Payloads::new(home),
            folder,
            open: None,
        })
    }
}

impl Inbox {
    /// Whether a payload must be downloaded. If the store has the payload already, this links it into the inbox.
    pub(crate) fn lacks(&self, sha256: &Sha256Sum) -> bool {
        let path = self.own.path(sha256);
        !path.exists() && fs::hard_link(self.of_the_store.path(sha256), path).is_err()
    }

    /// Takes the next part of a payload.
    pub(crate) fn receive(&mut self, sha256: Sha256Sum, part: &[u8]) -> Result<()> {
        let path = self.own.path(&sha256);
        let (_, file) = match self.open.take().filter(|(open, _)| *open == sha256) {
            Some(open) => self.open.insert(open),
            None => self.open.insert((sha256, private::open_file(&path)?)),
        };
        file.write_all(part).on("write", &path)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        // If this fails, the next sync or the next thorough sweep removes the folder.
        let _ = private::remove_folder(&self.folder);
    }
}
