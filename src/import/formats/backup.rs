//! A backup, or any other store of raw's.

use std::collections::HashSet;
use std::path::Path;

use super::importer::Importer;
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceError, SourceResult};
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::store::{NewSession, Session, Store};

pub(super) struct Backup;

impl Importer for Backup {
    fn name(&self) -> &'static str {
        "backup"
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        Store::is_store_database(&file.path)
    }

    /// A random stamp makes every import read the backup, because a restore must bring back what was deleted
    /// since the last restore.
    fn dependency_stamp(&mut self, path: &Path) -> String {
        if Store::is_store_database(path) {
            crate::model::id::random_i64().to_string()
        } else {
            String::new()
        }
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let source = Store::open_source(path)?;
        sink.merge_redactions(&source)?;
        let mut left_out = HashSet::new();
        let sessions = source.sessions_to_copy()?;
        for session in &sessions {
            let id = session.id;
            if session.parent.is_some_and(|parent| left_out.contains(&parent)) {
                left_out.insert(id);
                continue;
            }
            match restore(&source, session, sink) {
                Err(SourceError::Store(gap)) if gap.is_gap() && !sink.is_store_failure(&gap) => {
                    left_out.insert(id);
                    let error = format!(
                        "session {id} is not whole, as {gap}; complete the copy, or add --force to mark the gap"
                    );
                    sink.fail(error);
                }
                restored => restored?,
            }
        }
        for Session { id, .. } in sessions {
            match sink.copy_originals(&source, id) {
                Err(gap) if gap.is_gap() && !sink.is_store_failure(&gap) => {
                    sink.fail(format!("an original of session {id} was not restored, as {gap}"))
                }
                copied => copied?,
            }
        }
        Ok(sink.merge_records(&source)?)
    }
}

fn restore(source: &Store, session: &Session, sink: &mut Sink) -> SourceResult {
    let id = session.id;
    let new = NewSession { pinned: true, ..NewSession::like(session) };
    let is_selective = sink.is_selective();
    sink.session(SessionStart::of_peer(id, new), |draft| {
        draft.ending = source.copy_session(session, &mut draft.merge)?;
        // A full restore merges the whole ledger afterwards. A restore of one session must copy its requests.
        if is_selective {
            for request in source.requests(id)? {
                draft.merge.record_usage(request);
            }
        }
        Ok(())
    })
}
