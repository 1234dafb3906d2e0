//! A backup, or any other store of raw's.

use std::path::{Path, PathBuf};

use super::sink::{Header, Sink};
use super::walk::{self, SourceFile};
use super::{Importer, SourceResult, invalid};
use crate::store::Store;

pub(super) struct Backup;

impl Importer for Backup {
    fn name(&self) -> &'static str {
        "backup"
    }

    fn usual_places(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// One that is damaged or too new is ours too, so that it is reported.
    fn owns_file(&self, file: &SourceFile) -> bool {
        !matches!(Store::open_source(&file.path), Ok(None))
    }

    /// It is always read, as a restore must bring back what was deleted since the last one.
    fn surroundings(&mut self, path: &Path) -> String {
        if walk::name_of(path) == "sessions.sqlite" {
            crate::id::random_uid().to_string()
        } else {
            String::new()
        }
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let source = Store::open_source(path)?.ok_or_else(|| invalid("it is not a store of raw's"))?;
        for session in source.sessions_to_copy()? {
            let mut header =
                Header::new(session.source.as_deref().unwrap_or("raw"), session.id, session.workspace.path())
                    .under(session.parent);
            (header.session.created_at, header.session.run_state) =
                (Some(session.created_at), session.run_state);
            header.session.workspace = session.workspace;
            sink.session(header, |draft| {
                let leaf = source.copy_session(session.id, &mut draft.session)?;
                draft.title = session.named.then_some(session.title);
                draft.set_leaf(leaf);
                Ok(())
            })?;
        }
        Ok(sink.merge_ledger(&source)?)
    }
}
