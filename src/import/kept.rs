//! Choosing the originals that make up a session, for writing them out again.

use std::collections::HashSet;
use std::path::PathBuf;

use super::formats::importer::Importer;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::original::OriginalKind;
use crate::store::{Original, Store};

/// The latest version of each original of a session and its runs. A journal is left out, as it was never a file.
pub(super) fn latest(store: &Store, id: SessionId) -> Result<Vec<Original>> {
    let mut originals = store.originals(id)?;
    originals.retain(|original| original.is_latest && original.kind != OriginalKind::Journal);
    Ok(originals)
}

/// Has `write` write the kept transcripts that the files at `paths` continue, and those that these continue in turn.
/// It returns where each is, if it is anywhere.
pub(super) fn each_continued<E: From<Error>>(
    store: &Store,
    importer: &dyn Importer,
    mut paths: Vec<PathBuf>,
    mut write: impl FnMut(&Original) -> Result<Option<PathBuf>, E>,
) -> Result<(), E> {
    let mut met = HashSet::new();
    while let Some(path) = paths.pop() {
        let Some(name) = importer.continued_file(&path).filter(|name| met.insert(name.clone())) else {
            continue;
        };
        for id in store.sessions_with_original(&name)? {
            let originals = match latest(store, id) {
                Err(Error::NotFound { .. }) => continue,
                originals => originals?,
            };
            for original in
                originals.iter().filter(|it| it.source == importer.name() && it.name.contains(&name))
            {
                paths.extend(write(original)?);
            }
        }
    }
    Ok(())
}
