//! What the store has from other files, for an importer whose file only repeats parts of those.

use std::collections::HashSet;

use super::Sink;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::ActivePeriod;

impl Sink {
    /// Whether the store has a source's session `id` from any other place than the current file.
    pub(crate) fn has_from_elsewhere(&mut self, id: SessionId) -> Result<bool> {
        if self.rereading.is_some() || self.session_for(id)?.is_none() {
            return Ok(false);
        }
        Ok(self.has_written(id) || self.store.file_of(id)? != Some(self.bulk.remembered_as(&self.path)))
    }

    /// The runs of a source's session `id` that the store has from any other place than the current file.
    pub(crate) fn runs_from_elsewhere(&mut self, id: SessionId) -> Result<HashSet<SessionId>> {
        if self.rereading.is_some() {
            return Ok(HashSet::new());
        }
        self.store.runs_not_from(id, &self.bulk.remembered_as(&self.path))
    }

    /// When the current source's sessions were active, apart from those of the current file.
    pub(crate) fn active_periods(&mut self) -> Result<Vec<ActivePeriod>> {
        if self.rereading.is_some() {
            return Ok(Vec::new());
        }
        self.bulk.flush()?;
        let path = self.bulk.remembered_as(&self.path);
        self.store.active_periods(self.new_record.source.as_deref().unwrap_or_default(), &path)
    }
}
