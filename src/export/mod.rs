//! Writing a session out as HTML, Markdown, JSON or in an open format. Each is streamed, so any length fits in little memory.

mod atif;
pub(crate) mod brief;
pub(crate) mod html;
mod json;
pub(crate) mod log;
mod markdown;
mod openai;
mod runs;
mod steps;

use std::io::{self, Write};
use std::ops::RangeInclusive;

use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::SessionId;
use crate::model::message::{Message, Role};
use crate::model::notice::Notice;
use crate::store::Branches;
use crate::store::{Item, Session, Store};
use crate::sys::text;

const TITLE_CHARS: usize = 60;
const SLUG_CHARS: usize = 48;
const BUFFER_BYTES: usize = 64 << 10;

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The active path and its delegated runs, as one page that runs no script and fetches nothing.
    Html,
    /// The active path and its delegated runs, as Markdown.
    Markdown,
    /// The active path as a JSON document, which can be imported.
    Json,
    /// Every branch, with usage and delegated runs. Importing it gives the same tree, contexts and bytes.
    JsonTree,
    /// The active path and its delegated runs, as one line of JSON in the Agent Trajectory Interchange Format.
    Atif,
    /// The active path as one line of JSON with a list of OpenAI's chat messages, as data sets for fine-tuning have.
    OpenAiJsonl,
}

/// Which items to write. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Part {
    /// Only these turns, as [`Store::outline`] numbers them.
    pub(crate) turns: Option<RangeInclusive<usize>>,
    /// Leaves out what tools returned.
    pub(crate) omits_tool_output: bool,
}

impl Part {
    fn items(&self, store: &Store, id: SessionId) -> Result<impl Iterator<Item = Result<Item>> + use<>> {
        let omits_tool_output = self.omits_tool_output;
        let is_omitted = move |item: &Item| omits_tool_output && item.message.role.is_result();
        Ok(self.items_with_results(store, id)?.filter(move |item| !item.as_ref().is_ok_and(is_omitted)))
    }

    /// Like [`Self::items`], but a result whose output is left out keeps its place, which shows where a response ends.
    fn items_with_results(
        &self,
        store: &Store,
        id: SessionId,
    ) -> Result<impl Iterator<Item = Result<Item>> + use<>> {
        let items: Box<dyn Iterator<Item = Result<Item>> + Send> = match self.turns.clone() {
            Some(turns) => Box::new(store.turns(id, turns)?),
            None => Box::new(store.items(id, None)?),
        };
        let omits_tool_output = self.omits_tool_output;
        Ok(items.filter_map(move |item| match item {
            Ok(item) if omits_tool_output => without_output(item).map(Ok),
            item => Some(item),
        }))
    }

    /// The session, with the title to give this part. The real title may quote a prompt that the part leaves
    /// out.
    pub(crate) fn heading(&self, store: &Store, id: SessionId) -> Result<Session> {
        store.update_masks();
        let mut session = store.session(id)?;
        if let Some(first) = self.turns.as_ref().map(|turns| *turns.start()).filter(|&first| first > 1) {
            let (turns, _) = store.outline_of(id, first..=first)?;
            session.title =
                turns.first().map(|turn| text::one_line(&turn.prompt, TITLE_CHARS)).unwrap_or_default();
            session.named = false;
        }
        Ok(session)
    }
}

/// Empties tool results. Agents also put output and files into notices, so of a notice only what a person typed
/// is kept.
fn without_output(mut item: Item) -> Option<Item> {
    match item.message.role {
        role @ (Role::ToolResult | Role::ToolError) => {
            item.message = Message { call: item.message.call, ..Message::new(role, "[left out]") };
            Some(item)
        }
        Role::Notice => {
            let notice = String::from_utf8_lossy(item.message.content.inline()?);
            let typed = match Notice::of(&notice) {
                Notice::Request => notice.to_string(),
                // The output follows the command's line.
                Notice::Shell => notice.lines().next()?.to_owned(),
                Notice::Report | Notice::Boilerplate => return None,
            };
            item.message = Message::new(Role::Notice, typed);
            Some(item)
        }
        _ => Some(item),
    }
}

/// Writes session `id` to `out`. Content that is lost or damaged is marked, and the rest is written.
///
/// Secrets are masked if `store` is a handle that masks them. A failure to write to `out` is an [`Error::Output`].
pub fn export(store: &Store, id: SessionId, format: Format, out: impl Write) -> Result<()> {
    export_part(store, id, format, &Part::default(), out)
}

/// Like [`export`], for some of the active path. As JSON, a part has the format `raw-part` and cannot be imported.
pub(crate) fn export_part(
    store: &Store,
    id: SessionId,
    format: Format,
    part: &Part,
    out: impl Write,
) -> Result<()> {
    let session = part.heading(store, id)?;
    let mut out = io::BufWriter::with_capacity(BUFFER_BYTES, out);
    let written = match (format, *part == Part::default()) {
        (Format::Html, _) => html::write(store, &session, part, &mut out),
        (Format::Markdown, _) => markdown::write(store, &session, part, &mut out),
        (Format::Atif, _) => atif::write(store, &session, part, &mut out),
        (Format::OpenAiJsonl, _) => openai::write(store, session.id, part, &mut out),
        (Format::Json, false) => json::write_part(store, session, part.items(store, id)?, &mut out),
        (Format::JsonTree, false) => {
            return Err(Error::Invalid(InvalidInput::PartOfTree));
        }
        (Format::Json | Format::JsonTree, true) => {
            let branches = if format == Format::JsonTree { Branches::All } else { Branches::ActivePath };
            json::write(store, session, branches, &mut out)
        }
    };
    written
        .and_then(|()| out.flush())
        .map_err(|error| error.downcast().unwrap_or_else(|source| Error::Output { source }))
}

impl Format {
    /// The usual ending of a file's name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Markdown => "md",
            Self::Json | Self::JsonTree | Self::Atif => "json",
            Self::OpenAiJsonl => "jsonl",
        }
    }

    /// A file name made of `time`, the short id and the title. It has no characters that are special in a
    /// path.
    pub(crate) fn file_name(self, session: &Session, time: jiff::Timestamp) -> String {
        let title = crate::sys::printable::printable(&session.title).to_lowercase();
        let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let slug: String = words.flat_map(|word| "-".chars().chain(word.chars())).take(SLUG_CHARS).collect();
        let time = jiff::tz::TimeZone::system().to_datetime(time).strftime("%Y%m%d-%H%M%S");
        format!("{time}-{}{}.{}", session.short_id, slug.trim_end_matches('-'), self.extension())
    }
}

/// Wraps a store error so that it can pass through code that returns `io::Result`. [`export_part`] unwraps
/// it.
fn into_io_error(error: Error) -> io::Error {
    io::Error::other(error)
}

/// Hands `content` to `write` as printable text, a piece at a time, ending in a mark if some is lost.
fn each_piece(
    store: &Store,
    content: &crate::Content,
    mut write: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<()> {
    let mut safe = crate::sys::printable::Printable::default();
    store.chunks(content).try_for_each(|chunk| match chunk {
        Ok(chunk) => write(&safe.push(&String::from_utf8_lossy(&chunk))),
        Err(error) if error.is_gap() => write(&gap_mark(&error)),
        Err(error) => Err(into_io_error(error)),
    })
}

/// The text that stands in for lost content. It names no path, because exports are sent to other people.
fn gap_mark(error: &Error) -> String {
    let state = if matches!(error, Error::MissingPayload { .. }) { "missing from" } else { "damaged in" };
    format!("[this content is {state} the store]")
}

/// Whether following a link can only open a page or a mail.
fn is_safe_link(url: &str) -> bool {
    ["https://", "http://", "mailto:"]
        .iter()
        .any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

/// The most text that is parsed as Markdown, or as a call's arguments. More is shown as it is.
const MAX_PARSED_BYTES: u64 = 1 << 20;

/// The text of `content`, if it is small enough to parse and can be read.
fn parseable(store: &Store, content: &crate::Content) -> Option<String> {
    if content.len() > MAX_PARSED_BYTES {
        return None;
    }
    let text = store.text(content).ok()?;
    Some(crate::sys::printable::printable(&text))
}
