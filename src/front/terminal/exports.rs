//! Putting an export in a file, which appears whole or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::export::{self, Format, Part};
use crate::front::problem::Problem;
use crate::model::error::{Error, IoContext};
use crate::model::id::SessionId;
use crate::store::Store;
use crate::sys::private;

/// A new name in the store's own folder for exports.
pub(crate) fn default_path(
    store: &Store,
    id: SessionId,
    format: Format,
    part: &Part,
) -> Result<PathBuf, Problem> {
    Ok(folder(store)?.join(file_name(store, id, format, part, Timestamp::now())?))
}

pub(crate) fn file_name(
    store: &Store,
    id: SessionId,
    format: Format,
    part: &Part,
    time: Timestamp,
) -> Result<String, Problem> {
    // A file's name is more exposed than its content, so the name is masked even under `--show-secrets`.
    Ok(format.file_name(&part.heading(&store.with_secrets_masked(), id)?, time))
}

pub(crate) fn folder(store: &Store) -> Result<PathBuf, Problem> {
    let folder = store.folder().unwrap_or(Path::new(".")).join("exports");
    private::create_folder(&folder)?;
    Ok(folder)
}

pub(crate) fn write_file(
    store: &Store,
    id: SessionId,
    format: Format,
    part: &Part,
    path: &Path,
    replace: bool,
) -> Result<(), Problem> {
    write_with(store, path, replace, |file| export::export_part(store, id, format, part, file))
}

/// Creates the file at `path` from what `write` writes, which reports a failure to write as [`Error::Output`].
pub(crate) fn write_with(
    store: &Store,
    path: &Path,
    replace: bool,
    write: impl FnOnce(&mut File) -> Result<(), Error>,
) -> Result<(), Problem> {
    if path.exists() && (!path.is_file() || store.is_database_file(path)) {
        return Err(Problem::runtime(format!("{} cannot be replaced", path.display()))
            .hint("name a file, or - for standard output"));
    }
    if !replace && path.symlink_metadata().is_ok() {
        return Err(
            Problem::runtime(format!("{} exists already", path.display())).hint("add --force to replace it")
        );
    }
    let mut file = private::temporary_file(private::parent_of(path))?;
    match write(file.as_file_mut()) {
        Err(Error::Output { source }) => Err(source).on("write", path)?,
        written => written?,
    }
    let persisted = if replace { private::replace(file, path) } else { private::create_from(file, path) };
    Ok(persisted.on("write", path)?)
}

/// The format that a file's extension names, if it has one.
pub(crate) fn format_named_by(path: &Path) -> Result<Option<Format>, Problem> {
    let named = |extension: &std::ffi::OsStr| match extension.to_string_lossy().to_lowercase().as_str() {
        "html" | "htm" => Ok(Format::Html),
        "md" | "markdown" => Ok(Format::Markdown),
        "json" => Ok(Format::Json),
        "jsonl" => Ok(Format::OpenAiJsonl),
        other => Err(Problem::usage(format!("no format has the extension .{other}"))
            .hint("use .html, .md, .json or .jsonl")),
    };
    path.extension().map(named).transpose()
}
