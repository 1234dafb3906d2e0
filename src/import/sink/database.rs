//! Reading a database of many sessions, of which few have changed since the last time.

use serde_json::Value;

use super::Sink;
use crate::import::error::SourceResult;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::store::ForeignDatabase;

/// A session, as far as a cheap query tells of it.
pub(crate) struct Listed<T> {
    id: SessionId,
    outline: Uid,
    session: T,
}

/// How a session looked, and to which version of its importer.
#[derive(Clone, Copy)]
pub(crate) struct Stamp(u32, Uid);

impl<T> Listed<T> {
    /// `outline` must change whenever the session does.
    pub(crate) fn new(id: SessionId, outline: &Value, session: T) -> Self {
        Self { id, outline: Uid::of_names(&[&outline.to_string()]), session }
    }
}

impl Listed<Value> {
    /// Rows that each have an `id`, and are their own outline.
    pub(crate) fn rows(source: &str, rows: Vec<Value>) -> impl Iterator<Item = Self> {
        rows.into_iter().map(move |row| {
            Self::new(
                SessionId::of_source(source, crate::import::draft::parts::text(&row["id"])),
                &row.clone(),
                row,
            )
        })
    }
}

impl Stamp {
    pub(crate) fn text(self, is_run: bool) -> String {
        format!("{} {} {is_run}", self.0, self.1.0)
    }
}

impl Sink {
    /// Has `read` write each of the sessions whose outline is not as it was, as far as the budget goes.
    pub(crate) fn each_changed<T>(
        &mut self,
        database: &ForeignDatabase,
        sessions: impl IntoIterator<Item = Listed<T>>,
        mut read: impl FnMut(T, &mut Self) -> SourceResult,
    ) -> SourceResult {
        let known = self.progress_in_file()?;
        database.take_bytes_read();
        for Listed { id, outline, session } in sessions {
            let stamp = Stamp(self.seen.importer_version, outline);
            let same = [false, true].into_iter().find(|&is_run| known.get(&id) == Some(&stamp.text(is_run)));
            let is_done = self.waiting.is_retry && self.has_written(id);
            if let Some(is_run) = same.or_else(|| is_done.then(|| !self.report.sessions.contains(&id))) {
                self.pass_over(is_run);
                continue;
            }
            if self.budget.left() == 0 {
                self.fall_behind();
                break;
            }
            self.stamp = Some(stamp);
            let written = read(session, self);
            self.stamp = None;
            // One that is empty or was deleted here gets no stamp, and must not use up every budget.
            let bytes = database.take_bytes_read();
            self.count_read(if self.has_written(id) { bytes } else { 0 });
            written?;
        }
        Ok(())
    }
}
