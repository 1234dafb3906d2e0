//! Reading an agent's database of many sessions, skipping those that have not changed since the last import.

use serde_json::Value;

use super::Sink;
use crate::import::draft::parts;
use crate::import::error::SourceResult;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::store::{ForeignDatabase, OwnRows};

/// A session as a cheap listing query gives it, with a hash by which a change can be seen.
pub(crate) struct Listed<T> {
    id: SessionId,
    signature: Uid,
    session: T,
}

/// The state in which a session was read. The session is read again once its stamp differs.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    importer_version: u32,
    signature: Uid,
}

impl<T> Listed<T> {
    /// `signature` must change whenever the session does.
    pub(crate) fn new(id: SessionId, signature: &Value, session: T) -> Self {
        Self { id, signature: Uid::of_names(&[&signature.to_string()]), session }
    }
}

impl Listed<Value> {
    /// Lists rows that each have an `id` column. The whole row serves as the signature.
    pub(crate) fn rows(source: &str, rows: Vec<Value>) -> impl Iterator<Item = Self> {
        rows.into_iter().map(move |row| {
            let id = SessionId::of_source(source, parts::text(&row["id"]));
            Self::new(id, &row.clone(), row)
        })
    }
}

impl Stamp {
    /// The form in which the stamp is saved as the session's progress.
    pub(crate) fn text(self, is_run: bool) -> String {
        format!("{} {} {is_run}", self.importer_version, self.signature.0)
    }
}

impl Sink {
    /// Calls `read` for each session whose signature has changed, until the budget runs out. The session that
    /// it saves has its `own_rows` kept.
    pub(crate) fn each_changed<T>(
        &mut self,
        database: &ForeignDatabase,
        own_rows: OwnRows,
        sessions: impl IntoIterator<Item = Listed<T>>,
        mut read: impl FnMut(T, &mut Self) -> SourceResult,
    ) -> SourceResult {
        let known = self.progress_in_file()?;
        database.take_bytes_read();
        for Listed { id, signature, session } in sessions {
            let stamp = Stamp { importer_version: self.new_record.importer_version, signature };
            // A saved stamp also says whether its session is a run.
            let unchanged =
                [false, true].into_iter().find(|&is_run| known.get(&id) == Some(&stamp.text(is_run)));
            if let Some(is_run) = unchanged {
                self.count_unchanged(is_run);
                continue;
            }
            if self.waiting.is_retry && self.has_written(id) {
                // The report lists every session that was written, except for runs.
                let is_run = !self.listed.contains(&id);
                self.count_unchanged(is_run);
                continue;
            }
            if self.budget.bytes_left() == 0 {
                self.fall_behind();
                break;
            }
            self.stamp = Some(stamp);
            let written = read(session, self);
            self.stamp = None;
            // A session that is empty, or was deleted from the store, gets no stamp and is read every time.
            // It is not charged for, or it could use up every budget.
            let bytes = database.take_bytes_read();
            self.count_read(if self.has_written(id) { bytes } else { 0 });
            written?;
            self.keep_rows(database, own_rows, stamp)?;
        }
        Ok(())
    }
}
