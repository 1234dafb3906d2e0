//! Editing raw's entry in another agent's config file. The rest of the file is kept exactly as it was
//! written.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::sys::private;

const SERVER: &str = "raw";
/// Stands in for the `\u` of a surrogate while the file is parsed. Real text does not contain U+FDD0.
const ESCAPE_PLACEHOLDER: &str = "\\ufdd0\u{fdd0}";
const BOM: char = '\u{feff}';

pub(super) struct Settings {
    path: PathBuf,
    /// The file's text when it was read.
    text: String,
    document: Document,
}

enum Document {
    /// JSON, which may have comments.
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl Settings {
    /// Reads the file. A file that does not exist counts as empty.
    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        let text = text_of(path)?;
        let body = text.trim_start_matches(BOM);
        let document = if path.extension().is_some_and(|extension| extension == "toml") {
            body.parse().map(Document::Toml).map_err(|error: toml_edit::TomlError| error.message().to_owned())
        } else {
            CstRootNode::parse(&hide_surrogates(body), &Default::default())
                .map(Document::Json)
                .map_err(|error| error.to_string())
        };
        Ok(Self {
            document: document.map_err(|reason| unusable(path, &reason))?,
            path: path.to_owned(),
            text,
        })
    }

    /// Our entry in `table`, if it has one.
    pub(super) fn server(&self, table: &str) -> Result<Option<Value>, Problem> {
        let whole = match &self.document {
            Document::Json(root) => root.to_serde_value().unwrap_or(json!({})),
            Document::Toml(document) => toml_edit::de::from_document(document.clone()).unwrap_or_default(),
        };
        match whole.as_object().map(|fields| fields.get(table)) {
            Some(None) => Ok(None),
            Some(Some(Value::Object(servers))) => Ok(servers.get(SERVER).cloned()),
            _ => Err(unusable(&self.path, &format!("its {table} is no table of servers"))),
        }
    }

    /// Sets raw's entry in `table`. `None` removes the entry, and also the table if that becomes empty.
    pub(super) fn set_server(&mut self, table: &str, entry: Option<&Value>) -> Result<(), Problem> {
        match &mut self.document {
            Document::Json(root) => set_in_json(root, table, entry),
            Document::Toml(document) => set_in_toml(document, table, entry)
                .map_err(|error| unusable(&self.path, &error.to_string()))?,
        }
        Ok(())
    }

    /// Formats `entry` for display, in the syntax of this file.
    pub(super) fn shown(&self, table: &str, entry: &Value) -> String {
        let mut alone = DocumentMut::new();
        match (&self.document, set_in_toml(&mut alone, table, Some(entry))) {
            (Document::Toml(_), Ok(())) => alone.to_string(),
            _ => format!("\"{table}\": {:#}", json!({ SERVER: entry })),
        }
    }

    /// Replaces the file atomically, following any link and keeping its permissions.
    pub(super) fn write(&self) -> Result<(), Problem> {
        let body = match &self.document {
            Document::Json(root) => root.to_string().replace(ESCAPE_PLACEHOLDER, "\\u"),
            Document::Toml(document) if self.text.contains("\r\n") => {
                document.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Document::Toml(document) => document.to_string(),
        };
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        private::create_folder(private::parent_of(&path))?;
        let mut file = private::temporary_file(private::parent_of(&path))?;
        let mark = if self.text.starts_with(BOM) { BOM.to_string() } else { String::new() };
        let keep_mode =
            |file: &fs::File| path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()));
        write!(file, "{mark}{body}")
            .and_then(|()| keep_mode(file.as_file()))
            .and_then(|()| private::sync(file.as_file()))
            .on("write", &path)?;
        if text_of(&self.path)? != self.text {
            return Err(Problem::runtime(format!("{} changed meanwhile", path.display()))
                .hint("try again; nothing was written"));
        }
        Ok(file.persist(&path).map(drop).on("write", &path)?)
    }
}

/// Hides surrogate escapes from the parser, which refuses half a pair. JavaScript writes one wherever it cuts
/// an emoji.
fn hide_surrogates(json: &str) -> String {
    json.replace("\\ud", &format!("{ESCAPE_PLACEHOLDER}d")).replace("\\uD", &format!("{ESCAPE_PLACEHOLDER}D"))
}

fn text_of(path: &Path) -> Result<String, Problem> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(String::new()),
        text => Ok(text.on("read", path)?),
    }
}

fn unusable(path: &Path, reason: &str) -> Problem {
    Problem::runtime(format!("cannot use {}: {}", path.display(), reason.trim()))
        .hint("mend it first; nothing was changed")
}

fn set_in_json(root: &CstRootNode, table: &str, entry: Option<&Value>) {
    let whole = root.object_value_or_set();
    let servers = whole.object_value_or_set(table);
    match (servers.get(SERVER), entry.map(as_input)) {
        (Some(old), Some(entry)) => old.set_value(entry),
        (None, Some(entry)) => {
            servers.append(SERVER, entry);
        }
        (Some(old), None) => old.remove(),
        (None, None) => {}
    }
    let is_empty = servers.to_string().trim_matches(['{', '}']).trim().is_empty();
    if is_empty && let Some(property) = whole.get(table) {
        property.remove();
    }
}

fn as_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(as_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), as_input(value))).collect(),
        ),
    }
}

fn set_in_toml(
    document: &mut DocumentMut,
    table: &str,
    entry: Option<&Value>,
) -> Result<(), toml_edit::ser::Error> {
    let entry = entry.map(toml_edit::ser::to_document).transpose()?;
    let unnamed = || {
        let mut servers = Table::new();
        servers.set_implicit(true);
        Item::Table(servers)
    };
    let Some(servers) = document.entry(table).or_insert_with(unnamed).as_table_like_mut() else {
        return Ok(());
    };
    match entry {
        Some(entry) => servers.insert(SERVER, Item::Table(entry.into_table())),
        None => servers.remove(SERVER),
    };
    Ok(())
}
