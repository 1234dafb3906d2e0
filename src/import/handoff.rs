//! Handoff: writing a session as a transcript of another agent. Each format's writer is beside its reader.

use super::find::places;
use super::formats::importer::Importer;
use super::formats::importers;
use super::formats::writing::{Handed, HandoffError, Writer};
use crate::model::id::{NodeId, SessionId};
use crate::store::{ImportedFile, NativeCopy, Origin, SetAside, Store};
use crate::sys::{folders, paths};

/// An agent that sessions can be handed to.
pub(crate) struct Target {
    importer: Box<dyn Importer>,
    write: Writer,
}

/// A session that another agent has a copy of, and the command that resumes it there.
pub(crate) struct Resumable {
    pub(crate) copy: NativeCopy,
    /// The command and its arguments, to be run in the session's workspace.
    pub(crate) command: Vec<String>,
}

impl Target {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        importers().into_iter().filter_map(|importer| Some(Self { write: importer.writer()?, importer }))
    }

    pub(crate) fn name(&self) -> &str {
        self.importer.name()
    }

    /// Restores this agent's transcripts of session `id`, if the one that ends at `node` or the active leaf may be gone.
    /// Returns whether a transcript was written.
    pub(crate) fn restore_copy(
        &self,
        store: &Store,
        id: SessionId,
        node: Option<NodeId>,
    ) -> crate::Result<bool> {
        let mut copies = store.matching_copies(id, node)?;
        copies.retain(|copy| copy.source == self.name());
        // Of a session from a backup or a remote, it is not known where its transcript ends until that has been read.
        let is_unknown = node.is_none() && store.file_of(id)?.is_none();
        if copies.iter().any(|copy| copy.path.exists()) || copies.is_empty() && !is_unknown {
            return Ok(false);
        }
        // If it cannot be restored, the session is handed over afresh.
        let Ok(restored) = super::restore_files(store, id, Some(self.name())) else { return Ok(false) };
        super::follow(store, &restored.transcripts)?;
        Ok(!restored.transcripts.is_empty())
    }

    /// Writes the session as a transcript of this agent, and follows that transcript from now on.
    pub(crate) fn receive(&self, store: &Store, handed: &Handed) -> Result<Resumable, HandoffError> {
        let home = folders::home().ok_or(HandoffError::NoHome)?;
        let (name, path) = (self.write)(handed, &home)?;
        let source = self.name().to_owned();
        let path = paths::resolved(&path).unwrap_or(path);
        let unread = ImportedFile {
            source: Some(source.clone()),
            set_aside: (!places::is_within(&store.places()?, &path)).then_some(SetAside::NotRequested),
            ..ImportedFile::default()
        };
        let origin = Origin {
            id: SessionId::of_source(&source, &name),
            source: source.clone(),
            name: name.clone(),
            workspace: handed.workspace().to_owned(),
            path: path.clone(),
            progress: None,
            handoff: Some(handed.mark),
            clue: None,
        };
        store.note_handoff(handed.mark, origin, unread)?;
        let copy = NativeCopy { source, name, path };
        Ok(Resumable { command: self.importer.resume_command(&copy).unwrap_or_default(), copy })
    }
}

/// The other agents' sessions that end where session `id` does, at `node` or its active leaf.
pub(crate) fn resumable(store: &Store, id: SessionId, node: Option<NodeId>) -> crate::Result<Vec<Resumable>> {
    let with_command = |copy: NativeCopy| {
        let importer = importers().into_iter().find(|importer| importer.name() == copy.source)?;
        let is_in_usual_place =
            places::is_within(&places::usual(std::slice::from_ref(&importer)), &copy.path);
        if !is_in_usual_place || !copy.path.exists() {
            return None;
        }
        let command = importer.resume_command(&copy)?;
        Some(Resumable { copy, command })
    };
    Ok(store.matching_copies(id, node)?.into_iter().filter_map(with_command).collect())
}
