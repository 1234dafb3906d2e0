//! What the handoff writers share. A writer creates a session in another agent's own files.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::dialogue::Step;
use crate::model::error::Error;
use crate::model::error::IoContext;
use crate::model::handoff::Handoff;
use crate::store::Session;
use crate::sys::{files, private};

const BUFFER_BYTES: usize = 256 << 10;

/// The model name in handed-over answers. Given a real name, an agent would try to go on with that model, which
/// it may not have.
pub(crate) const MODEL: &str = "handed-over";

/// Creates a session in an agent's usual place, given the home folder. Returns the agent's name for the
/// session, and the path of its transcript.
pub(crate) type Writer = fn(&Handed, &Path) -> Result<(String, PathBuf), HandoffError>;

/// What is handed over.
pub(crate) struct Handed<'a> {
    pub(crate) session: &'a Session,
    pub(crate) steps: &'a [Step],
    pub(crate) mark: Handoff,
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

impl Handed<'_> {
    pub(crate) fn workspace(&self) -> &Path {
        self.session.workspace.path()
    }

    /// The time of every record, as JavaScript writes it.
    pub(crate) fn timestamp(&self) -> String {
        format!("{:.3}", jiff::Timestamp::from(self.mark.at))
    }
}

/// Creates a transcript that only its owner can read. The file appears atomically, and never replaces
/// another.
pub(crate) fn create_lines(path: &Path, records: impl IntoIterator<Item = Value>) -> crate::Result<()> {
    let folder = private::parent_of(path);
    private::create_folder(folder)?;
    let file = private::temporary_file(folder)?;
    let write = || {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, file.as_file());
        for record in records {
            serde_json::to_writer(&mut out, &record)?;
            out.write_all(b"\n")?;
        }
        out.flush().and_then(|()| files::sync(file.as_file()))
    };
    write().on("write", path)?;
    private::create_from(file, path).on("create", path)?;
    Ok(private::sync_folder(folder)?)
}

/// A command line, as owned strings.
pub(crate) fn command_line<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
