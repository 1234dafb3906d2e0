//! The `read_file`, `write_file` and `edit_file` tools.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::{Output, ToolContext, ToolError, ToolResult, failed, spec};
use crate::agent::provider::{self, ToolSpec};
use crate::model::message::{Call, Image};
use crate::sys::{paths, private};

/// The largest file whose whole text is shown in the preview of an edit.
const MAX_SHOWN_BYTES: u64 = 1 << 20;
/// The most that one call reads or edits.
const MAX_BYTES: u64 = 32 << 20;

#[derive(Deserialize)]
pub(super) struct ReadArguments {
    path: PathBuf,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct WriteArguments {
    path: PathBuf,
    content: String,
}

#[derive(Deserialize)]
pub(super) struct EditArguments {
    path: PathBuf,
    #[serde(alias = "old_string")]
    old_text: String,
    #[serde(alias = "new_string")]
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

/// What a call does to a file.
pub(crate) struct FileEdit {
    pub(crate) path: PathBuf,
    /// Absent for a new file.
    pub(crate) old_text: Option<String>,
    pub(crate) new_text: String,
    /// The first line that changes, from 1.
    pub(crate) line: Option<u32>,
}

pub(super) fn read_spec() -> ToolSpec {
    let line = json!({ "type": "integer", "description": "First line, from 1" });
    let properties = json!({ "path": { "type": "string" }, "offset": line, "limit": { "type": "integer" } });
    spec("read_file", "Read a text file or an image.", properties, &["path"])
}

pub(super) fn write_spec() -> ToolSpec {
    let properties = json!({ "path": { "type": "string" }, "content": { "type": "string" } });
    spec("write_file", "Create or replace a file.", properties, &["path", "content"])
}

pub(super) fn edit_spec() -> ToolSpec {
    let text = json!({ "type": "string" });
    let properties =
        json!({ "path": text, "old_text": text, "new_text": text, "replace_all": { "type": "boolean" } });
    spec(
        "edit_file",
        "Replace text that occurs once in a file.",
        properties,
        &["path", "old_text", "new_text"],
    )
}

pub(super) fn read(arguments: ReadArguments, context: &ToolContext, output: &mut Output) -> ToolResult {
    let path = locate(&arguments.path, context)?;
    let read_lines = || -> io::Result<Vec<u8>> {
        let mut file = BufReader::new(File::open(&path)?);
        for _ in 1..arguments.offset.unwrap_or(1) {
            if file.skip_until(b'\n')? == 0 {
                break;
            }
        }
        let mut rest = file.take(MAX_BYTES + 1);
        let mut bytes = Vec::new();
        for _ in 0..arguments.limit.unwrap_or(usize::MAX) {
            if rest.read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
        }
        Ok(bytes)
    };
    let mut bytes = read_lines().map_err(cannot("read", &path))?;
    if bytes.len() as u64 > MAX_BYTES {
        bytes.truncate(crate::sys::text::cut_before(&bytes, MAX_BYTES as usize));
        output.notes.push("cut at 32 MiB; use offset to read on".to_owned());
    } else if let Some(media_type) = provider::media_type(&bytes).filter(|_| str::from_utf8(&bytes).is_err())
    {
        output.write(format!("An image of type {media_type}."))?;
        output.images.push(Image::new(media_type, bytes));
        return Ok(());
    }
    output.write(bytes)
}

pub(super) fn write(arguments: WriteArguments, context: &ToolContext, output: &mut Output) -> ToolResult {
    let path = locate(&arguments.path, context)?;
    replace(&path, &arguments.content).map_err(cannot("write", &path))?;
    output.write(format!("Wrote {} bytes to {}.", arguments.content.len(), arguments.path.display()))
}

pub(super) fn edit(arguments: EditArguments, context: &ToolContext, output: &mut Output) -> ToolResult {
    let path = locate(&arguments.path, context)?;
    if fs::metadata(&path).map_err(cannot("read", &path))?.len() > MAX_BYTES {
        return Err(failed("the file is over the limit of 32 MiB; use bash"));
    }
    let text = fs::read_to_string(&path).map_err(cannot("read", &path))?;
    let (edited, count) = edited(&text, &arguments)?;
    replace(&path, &edited).map_err(cannot("write", &path))?;
    output.write(format!(
        "Made {} in {}.",
        crate::sys::human::count(count, "replacement"),
        arguments.path.display()
    ))
}

/// `text` after the edit, and how many replacements that took.
fn edited(text: &str, edit: &EditArguments) -> ToolResult<(String, usize)> {
    // Models write `\n` whatever the file has.
    let has_crlf = text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let as_in_file = |piece: &String| {
        if has_crlf { piece.replace("\r\n", "\n").replace('\n', "\r\n") } else { piece.clone() }
    };
    let [old_text, new_text] = [&edit.old_text, &edit.new_text].map(as_in_file);
    let count = if old_text.is_empty() { 0 } else { text.matches(&old_text).count() };
    match count {
        0 => Err(failed("old_text is not in the file")),
        2.. if !edit.replace_all => {
            Err(failed(format!("old_text occurs {count} times; give more of it, or set replace_all")))
        }
        _ => Ok((text.replace(&old_text, &new_text), count)),
    }
}

impl FileEdit {
    /// The change as the call's arguments describe it. For `edit_file`, that is only the replaced piece.
    pub(crate) fn asked(call: &Call, arguments: &str, workspace: &Path) -> Option<Self> {
        let (path, old_text, new_text) = match call.tool.as_str() {
            "write_file" => {
                let write: WriteArguments = super::parse(arguments).ok()?;
                (write.path, None, write.content)
            }
            "edit_file" => {
                let edit: EditArguments = super::parse(arguments).ok()?;
                (edit.path, Some(edit.old_text), edit.new_text)
            }
            _ => return None,
        };
        Some(Self { path: workspace.join(path), old_text, new_text, line: None })
    }

    /// The change with the whole file before and after, if the file can be read and is not too large to show.
    pub(in crate::agent) fn planned(call: &Call, arguments: &str, context: &ToolContext) -> Option<Self> {
        let asked = Self::asked(call, arguments, context.session.workspace().path())?;
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() <= MAX_SHOWN_BYTES);
        let Some(Ok(old)) = locate(&asked.path, context).ok().filter(is_small).map(fs::read_to_string) else {
            // A placeholder keeps an existing file from being shown as a new one.
            let unshown = asked
                .path
                .metadata()
                .ok()
                .map(|file| format!("[{} bytes that cannot be shown]\n", file.len()));
            return Some(Self { old_text: asked.old_text.or(unshown), ..asked });
        };
        let new = if asked.old_text.is_none() {
            asked.new_text
        } else {
            match super::parse(arguments).and_then(|edit| edited(&old, &edit)) {
                Ok((new, _)) => new,
                Err(_) => return Some(asked),
            }
        };
        let same_lines = old
            .split_inclusive('\n')
            .zip(new.split_inclusive('\n'))
            .take_while(|(old, new)| old == new)
            .count();
        Some(Self {
            path: asked.path,
            old_text: Some(old),
            new_text: new,
            line: u32::try_from(same_lines + 1).ok(),
        })
    }
}

/// The real path of a regular file, or of one that is yet to be made.
fn locate(path: &Path, context: &ToolContext) -> ToolResult<PathBuf> {
    let path = context.session.workspace().path().join(path);
    let Ok(path) = paths::canonical(&path) else { return Ok(path) };
    if !path.is_file() {
        return Err(failed(format!("{} is not a regular file", path.display())));
    }
    if context.history.is_database_file(&path) {
        return Err(failed("that is the session database; use the sessions tool"));
    }
    Ok(path)
}

/// Writes a file so that a failure, such as a full disk, leaves the old one whole.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let folder = private::parent_of(path);
    let Ok(old) = fs::metadata(path) else {
        fs::create_dir_all(folder)?;
        return fs::write(path, content);
    };
    // Check that the file is writable, because a rename would replace even a read-only file.
    File::options().write(true).open(path)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(content.as_bytes())?;
    private::replace(new, path)
}

fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> ToolError {
    move |error| failed(format!("cannot {action} {}: {error}", path.display()))
}
