//! A history format that a user of the library supplies.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::importer::Importer;
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, parts};
use crate::import::error::{SourceError, SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::source::probe::FileProbe;
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::provenance::Provenance;
use crate::model::usage::{Usage, UsageDetails};

type BoxError = Box<dyn StdError + Send + Sync>;

/// A history format, for [`import_format`](crate::import::import_format).
///
/// It gives each conversation whole, as its file now has it. The store works out what is new,
/// passes over files that have not changed, and keeps out what was deleted or redacted.
///
/// ```
/// use std::error::Error;
/// use std::fs::File;
/// use std::io::{BufRead, BufReader};
/// use std::path::Path;
///
/// use raw_sessions::import::{self, Conversation, Conversations, CustomFormat, ImportOptions, Record};
/// use raw_sessions::{Message, Store, Timestamp};
///
/// /// A line for each prompt: the time, a space and the text.
/// struct Prompts;
///
/// impl CustomFormat for Prompts {
///     fn name(&self) -> &str {
///         "prompts"
///     }
///
///     fn recognizes(&self, path: &Path) -> bool {
///         path.extension().is_some_and(|extension| extension == "prompts")
///     }
///
///     fn read(&mut self, path: &Path, found: &mut Conversations) -> Result<(), Box<dyn Error + Send + Sync>> {
///         let records = BufReader::new(File::open(path)?).lines().map(|line| {
///             let line = line?;
///             let (time, text) = line.split_once(' ').ok_or("a line has no time")?;
///             Ok(Record::new(Message::user(text), time.parse::<Timestamp>()?))
///         });
///         found.add(Conversation::new(path.to_string_lossy(), "/work"), records)
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("monday.prompts"), "2026-12-21T09:00:00Z Why did the build fail?")?;
/// let mut options = ImportOptions::default();
/// options.paths.push(folder.path().to_owned());
/// let report = import::import_format(&Store::in_memory()?, &mut Prompts, &options, |_| {})?;
/// assert_eq!(report.total.imported, 1);
/// # Ok::<(), Box<dyn Error>>(())
/// ```
pub trait CustomFormat {
    /// The source of the imported sessions.
    fn name(&self) -> &str;

    /// Raise the version when the reader improves. Every file is then read again, once.
    fn version(&self) -> u32 {
        1
    }

    /// Whether a file is in this format.
    fn recognizes(&self, path: &Path) -> bool;

    /// Adds the file's conversations to `found`. An error is reported for this file, and the others go on.
    fn read(&mut self, path: &Path, found: &mut Conversations<'_>) -> Result<(), BoxError>;
}

/// Takes the conversations of one file.
pub struct Conversations<'a> {
    format: String,
    sink: &'a mut Sink,
}

/// What is true of a whole conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conversation {
    /// The conversation's id in the format. A UUID becomes the session's id. Any other text is hashed to one,
    /// always the same.
    pub id: String,
    /// The directory that it ran in.
    pub workspace: PathBuf,
    /// Its title.
    pub title: Option<String>,
}

/// One message of a conversation. A later import recognises it by its content, its time and its id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// What was said. A prompt starts a turn, and a [`Role::Compaction`] stands in for all before it.
    pub message: Message,
    /// When it was said. It must be the same each time that the file is read.
    pub created_at: Timestamp,
    /// Its id in the format.
    pub id: Option<String>,
    /// The id of the earlier record that it follows, if that is not the last.
    pub parent: Option<String>,
    /// The model and branch behind it. Its agent is the format's name, unless this gives another.
    pub provenance: Provenance,
    /// What the model request for this message used.
    pub usage: Option<Usage>,
}

pub(crate) struct Custom<'a>(pub(crate) &'a mut dyn CustomFormat);

impl Conversation {
    /// A conversation with no title.
    pub fn new(id: impl Into<String>, workspace: impl Into<PathBuf>) -> Self {
        Self { id: id.into(), workspace: workspace.into(), title: None }
    }
}

impl Record {
    /// A record that follows the previous record, with nothing else known.
    pub fn new(message: Message, created_at: Timestamp) -> Self {
        Self { message, created_at, id: None, parent: None, provenance: Provenance::default(), usage: None }
    }
}

impl Conversations<'_> {
    /// Adds a conversation, a record at a time. The last record becomes the leaf. The first error in
    /// `records` is returned.
    ///
    /// A conversation that was deleted from the store, or is open for writing, is skipped and counted in the
    /// report.
    pub fn add(
        &mut self,
        conversation: Conversation,
        records: impl IntoIterator<Item = Result<Record, BoxError>>,
    ) -> Result<(), BoxError> {
        let format = &self.format;
        let id = SessionId::of_source(&self.format, &conversation.id);
        self.sink.session(SessionStart::new(format, id, conversation.workspace), |draft| {
            let mut ends = HashMap::new();
            draft.ending.title = conversation.title;
            for record in records {
                let mut record = record.map_err(SourceError::Custom)?;
                if let Some(parent) = &record.parent {
                    let unknown =
                        || invalid(format!("a record follows {parent:?}, which has not come before it"));
                    draft.go_to(*ends.get(parent).ok_or_else(unknown)?)?;
                }
                let name = record.id.clone();
                record.provenance.agent.get_or_insert_with(|| format.clone());
                push(record, id, draft)?;
                if let Some(name) = name {
                    ends.insert(name, draft.leaf());
                }
            }
            Ok(())
        })?;
        Ok(())
    }
}

fn push(record: Record, session: SessionId, draft: &mut Draft) -> SourceResult {
    let Record { message, created_at, id, provenance, usage, .. } = record;
    draft.at(id.as_deref(), Some(created_at));
    if let Some(usage) = usage {
        let name = id.unwrap_or_else(|| Uid::of_content(&message, created_at.into()).0.to_string());
        draft.record_usage(
            Uid::of_names(&[&session.to_string(), &name]),
            provenance.model.as_deref().unwrap_or_default(),
            usage,
            UsageDetails::default(),
        );
    }
    draft.provenance = provenance;
    match message.role {
        Role::Compaction => draft.compact(parts::text_of(&message), Vec::new()),
        _ if message.is_prompt() => {
            draft.begin_turn()?;
            draft.push(message)
        }
        _ => draft.push(message),
    }
}

impl Importer for Custom<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn version(&self) -> u32 {
        self.0.version()
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn may_own(&self, path: &Path) -> bool {
        path.is_file() && self.0.recognizes(path)
    }

    fn owns_file(&self, _file: &FileProbe) -> bool {
        true
    }

    /// The name goes into the file's stamp, so that a file which another format has seen still counts
    /// as new.
    fn dependency_stamp(&mut self, _path: &Path) -> String {
        self.0.name().to_owned()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let format = self.0.name().to_owned();
        if !self.0.recognizes(path) {
            return Err(invalid(format!("it is not a transcript of {format}")));
        }
        // The store's own failures come back through the format, and must still end the import.
        self.0
            .read(path, &mut Conversations { format, sink })
            .map_err(|error| error.downcast().map_or_else(SourceError::Custom, |own| *own))
    }
}

impl std::fmt::Debug for Conversations<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Conversations").field("format", &self.format).finish_non_exhaustive()
    }
}
