//! Giving a conversation to another agent as a session of its own. Each format's writer is beside its reader.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::{Importer, importers, places};
use crate::model::dialogue::Step;
use crate::model::error::{Error, IoContext};
use crate::model::handoff::Handoff;
use crate::model::id::{NodeId, SessionId};
use crate::store::{ImportedFile, NativeCopy, Origin, Session, SetAside, Store};
use crate::sys::{paths, private};

/// What a handed answer names as its model. An agent would try to go on with a real one, which it may not have.
pub(super) const MODEL: &str = "handed-over";

/// Creates a session in the usual places of its program, given the home folder. Returns its name and its file.
pub(super) type Writer = fn(&Handed, &Path) -> Result<(String, PathBuf), HandoffError>;

/// What is handed over.
pub(crate) struct Handed<'a> {
    pub(crate) session: &'a Session,
    pub(crate) steps: &'a [Step],
    pub(crate) mark: Handoff,
}

/// An agent that sessions can be handed to.
pub(crate) struct Target {
    importer: Box<dyn Importer>,
    write: Writer,
}

/// A session that another agent has, and how to go on with it there.
pub(crate) struct Resumable {
    pub(crate) copy: NativeCopy,
    /// To be run in the session's workspace.
    pub(crate) command: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum HandoffError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("cannot tell where the other agent keeps its sessions, as there is no home folder")]
    NoHome,
    #[error("cannot run `{program}`")]
    NotInstalled { program: String, source: io::Error },
    #[error("`{command}` did not take the session: {output}")]
    Refused { command: &'static str, output: String },
}

impl Target {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        importers().into_iter().filter_map(|importer| Some(Self { write: importer.writer()?, importer }))
    }

    pub(crate) fn name(&self) -> &str {
        self.importer.name()
    }

    /// Creates the session there, and follows it from now on.
    pub(crate) fn receive(&self, store: &Store, handed: &Handed) -> Result<Resumable, HandoffError> {
        let (name, path) = (self.write)(handed, &dirs::home_dir().ok_or(HandoffError::NoHome)?)?;
        let (source, path) = (self.name().to_owned(), paths::resolved(&path).unwrap_or(path));
        let unread = ImportedFile {
            source: Some(source.clone()),
            set_aside: (!places::is_within(&store.places()?, &path)).then_some(SetAside::AllButHanded),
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
        };
        store.note_handoff(handed.mark, origin, unread)?;
        store.set_last_full_look(SystemTime::UNIX_EPOCH);
        let copy = NativeCopy { source, name, path };
        Ok(Resumable { command: self.importer.resume_command(&copy).unwrap_or_default(), copy })
    }
}

/// The other agents' sessions that end where session `id` does, at `node` or its active leaf.
pub(crate) fn resumable(store: &Store, id: SessionId, node: Option<NodeId>) -> crate::Result<Vec<Resumable>> {
    let with_command = |copy: NativeCopy| {
        let importer = importers().into_iter().find(|importer| importer.name() == copy.source)?;
        let is_found = places::is_within(&places::usual(std::slice::from_ref(&importer)), &copy.path);
        let command = (is_found && copy.path.exists()).then(|| importer.resume_command(&copy))??;
        Some(Resumable { copy, command })
    };
    Ok(store.matching_copies(id, node)?.into_iter().filter_map(with_command).collect())
}

impl Handed<'_> {
    pub(super) fn workspace(&self) -> &Path {
        self.session.workspace.path()
    }

    /// The time of every record, as JavaScript writes it.
    pub(super) fn timestamp(&self) -> String {
        format!("{:.3}", jiff::Timestamp::from(self.mark.at))
    }
}

/// Creates a transcript that only its owner can read. It appears whole, and never in place of another file.
pub(super) fn create_lines(path: &Path, records: impl IntoIterator<Item = Value>) -> crate::Result<()> {
    let folder = private::parent_of(path);
    private::create_folder(folder)?;
    let file = private::temporary_file(folder)?;
    let write = || {
        let mut out = BufWriter::with_capacity(256 << 10, file.as_file());
        for record in records {
            serde_json::to_writer(&mut out, &record)?;
            out.write_all(b"\n")?;
        }
        out.flush().and_then(|()| private::sync(file.as_file()))
    };
    write().on("write", path)?;
    file.persist_noclobber(path).map_err(io::Error::from).on("create", path)?;
    private::sync_folder(folder)
}

pub(super) fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
