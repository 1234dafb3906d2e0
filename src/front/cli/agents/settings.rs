//! Editing raw's entries in another agent's config file. The rest of the file is kept exactly as it was
//! written.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::sys::files;
use crate::sys::{paths, private};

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
        let document = if is_toml(path) {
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

    pub(super) fn whole(&self) -> Value {
        match &self.document {
            Document::Json(root) => root.to_serde_value().unwrap_or(json!({})),
            Document::Toml(document) => toml_edit::de::from_document(document.clone()).unwrap_or_default(),
        }
    }

    /// The value under `keys`, if there is one.
    pub(super) fn value(&self, keys: &[&str]) -> Result<Option<Value>, Problem> {
        let mut value = self.whole();
        for (depth, key) in keys.iter().enumerate() {
            let Value::Object(fields) = &mut value else {
                let name = if depth == 0 { "content" } else { keys[depth - 1] };
                return Err(unusable(&self.path, &format!("its {name} is no table")));
            };
            let Some(inner) = fields.remove(*key) else { return Ok(None) };
            value = inner;
        }
        Ok(Some(value))
    }

    /// The elements of the list under `keys`.
    pub(super) fn elements(&self, keys: &[&str]) -> Result<Vec<Value>, Problem> {
        match self.value(keys)? {
            None => Ok(Vec::new()),
            Some(Value::Array(elements)) => Ok(elements),
            Some(_) => Err(unusable(&self.path, &format!("its {} is no list", keys.join(".")))),
        }
    }

    /// Sets the value under `keys`. `None` removes it, and also its table if that becomes empty.
    pub(super) fn set_value(&mut self, keys: &[&str], value: Option<&Value>) -> Result<(), Problem> {
        match &mut self.document {
            Document::Json(root) => set_in_json(&root.object_value_or_set(), keys, value),
            Document::Toml(document) => {
                if let ([key], None) = (keys, value) {
                    keep_comment_above(document, key);
                }
                set_in_toml(document.as_table_mut(), keys, value)
                    .map_err(|error| unusable(&self.path, &error.to_string()))?;
            }
        }
        Ok(())
    }

    /// Puts `new` in the place of `old`, or else at the end, of the JSON list under `keys`. A list that becomes empty
    /// is removed.
    pub(super) fn replace_element(
        &mut self,
        keys: &[&str],
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Result<(), Problem> {
        let elements = self.elements(keys)?;
        let (Document::Json(root), [tables @ .., key]) = (&self.document, keys) else {
            return Err(unusable(&self.path, "it is not JSON"));
        };
        let table =
            tables.iter().fold(root.object_value_or_set(), |table, key| table.object_value_or_set(key));
        let list = table.array_value_or_set(key);
        let index = elements.iter().position(|element| Some(element) == old);
        if let Some(new) = new {
            list.insert(index.map_or(elements.len(), |index| index + 1), as_input(new));
        }
        if let Some(index) = index {
            list.elements().swap_remove(index).remove();
        }
        if is_blank(&list.to_string()) { self.set_value(keys, None) } else { Ok(()) }
    }

    pub(super) fn write(&self) -> Result<(), Problem> {
        let body = match &self.document {
            Document::Json(root) => root.to_string().replace(ESCAPE_PLACEHOLDER, "\\u"),
            Document::Toml(document) if self.text.contains("\r\n") => {
                document.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Document::Toml(document) => document.to_string(),
        };
        let mark = if self.text.starts_with(BOM) { BOM.to_string() } else { String::new() };
        replace_file(&self.path, &self.text, &(mark + &body))
    }
}

/// Formats `value` under its `keys` for display, in the syntax of the file at `path`.
pub(super) fn shown(path: &Path, keys: &[&str], value: &Value) -> String {
    let mut alone = DocumentMut::new();
    if is_toml(path) && set_in_toml(alone.as_table_mut(), keys, Some(value)).is_ok() {
        return alone.to_string();
    }
    let inner = keys[1..].iter().rfold(value.clone(), |inner, key| json!({ *key: inner }));
    format!("\"{}\": {inner:#}", keys[0])
}

/// Replaces a file that still holds `old`. This is atomic, follows any link and keeps the permissions.
pub(super) fn replace_file(path: &Path, old: &str, new: &str) -> Result<(), Problem> {
    let target = paths::canonical(path).unwrap_or(path.to_owned());
    private::create_folder(private::parent_of(&target))?;
    let mut file = private::temporary_file(private::parent_of(&target))?;
    let keep_mode =
        |file: &fs::File| target.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()));
    file.write_all(new.as_bytes())
        .and_then(|()| keep_mode(file.as_file()))
        .and_then(|()| files::sync(file.as_file()))
        .on("write", &target)?;
    if text_of(path)? != old {
        return Err(changed_meanwhile(&target));
    }
    Ok(private::replace(file, &target).on("write", &target)?)
}

pub(super) fn changed_meanwhile(path: &Path) -> Problem {
    Problem::runtime(format!("{} changed meanwhile", path.display())).hint("try again; nothing was written")
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// Hides surrogate escapes from the parser, which refuses half a pair. JavaScript writes one wherever it cuts
/// an emoji.
fn hide_surrogates(json: &str) -> String {
    let hide = |piece: &str| {
        piece
            .replace("\\ud", &format!("{ESCAPE_PLACEHOLDER}d"))
            .replace("\\uD", &format!("{ESCAPE_PLACEHOLDER}D"))
    };
    // The second backslash of an escaped backslash starts no escape.
    Vec::from_iter(json.split("\\\\").map(hide)).join("\\\\")
}

/// The text of a file, which is empty if the file does not exist.
pub(super) fn text_of(path: &Path) -> Result<String, Problem> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(String::new()),
        text => Ok(text.on("read", path)?),
    }
}

fn unusable(path: &Path, reason: &str) -> Problem {
    Problem::runtime(format!("cannot use {}: {}", path.display(), reason.trim()))
        .hint("mend it first; nothing was changed")
}

fn set_in_json(table: &CstObject, keys: &[&str], value: Option<&Value>) {
    match keys {
        [] => {}
        [key] => match (table.get(key), value.map(as_input)) {
            (Some(old), Some(value)) => old.set_value(value),
            (None, Some(value)) => {
                table.append(key, value);
            }
            (Some(old), None) => old.remove(),
            (None, None) => {}
        },
        [key, deeper @ ..] => {
            let inner = table.object_value_or_set(key);
            set_in_json(&inner, deeper, value);
            if is_blank(&inner.to_string()) {
                set_in_json(table, &[key], None);
            }
        }
    }
}

/// Whether the text of a table or a list holds neither values nor comments.
fn is_blank(json: &str) -> bool {
    json[1..json.len() - 1].trim().is_empty()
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

/// Moves the comment above a key to the top of the file, as it would otherwise be removed with the key.
fn keep_comment_above(document: &mut DocumentMut, key: &str) {
    let comment = document.key(key).and_then(|key| key.leaf_decor().prefix()?.as_str()).map(String::from);
    document.decor_mut().set_prefix(comment.unwrap_or_default());
}

fn set_in_toml(
    table: &mut dyn TableLike,
    keys: &[&str],
    value: Option<&Value>,
) -> Result<(), toml_edit::ser::Error> {
    match (keys, value) {
        ([], _) => {}
        ([key], None) => {
            table.remove(key);
        }
        ([key], Some(value)) => {
            let item = Item::Value(value.serialize(toml_edit::ser::ValueSerializer::new())?);
            table.insert(key, item.into_table().map_or_else(|item| item, Item::Table));
        }
        ([key, deeper @ ..], _) => {
            let mut unnamed = Table::new();
            unnamed.set_implicit(true);
            if let Some(inner) = table.entry(key).or_insert(Item::Table(unnamed)).as_table_like_mut() {
                set_in_toml(inner, deeper, value)?;
            }
        }
    }
    Ok(())
}
