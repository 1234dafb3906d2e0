//! Rebuilding everything that can be derived from the items and the ledger.

use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::ledger::totals;

impl Store {
    /// Rebuilds the search index and the totals of usage, gives facts to any item that lacks them, and removes stray files.
    ///
    /// No history is deleted. Other processes go on reading and writing, but a search waits for the index.
    pub fn repair(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        self.write(totals::rebuild)?;
        self.add_missing_facts(0, &mut |_| {})?;
        let sessions = self.all_sessions()?;
        let total = sessions.len() as u64;
        self.rebuild_index(&mut |row| {
            let done = sessions.partition_point(|&(key, _)| key < Key::of_row(row));
            progress(done as u64, total);
        })?;
        progress(total, total);
        self.tidy()
    }
}
