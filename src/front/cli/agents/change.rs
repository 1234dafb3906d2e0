//! One change to an agent's config, which can be shown before it is made.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::settings::{self, Settings};
use crate::front::problem::Problem;
use crate::front::terminal::screen::{ADDED, BOLD, REMOVED, Screen};
use crate::model::error::IoContext;
use crate::sys::printable::printable_line;

pub(in crate::front::cli) struct Change {
    pub(in crate::front::cli) path: PathBuf,
    pub(super) place: Place,
    pub(super) before: Option<Value>,
    pub(super) after: Option<Value>,
}

/// The part of the file that changes.
pub(super) enum Place {
    /// The value under these keys.
    Value(Vec<&'static str>),
    /// One element of the list under these keys.
    Element(Vec<&'static str>),
    /// The whole file, whose text is a string.
    File,
}

impl Change {
    pub(in crate::front::cli) fn is_needed(&self) -> bool {
        self.before != self.after
    }

    /// Makes the change. The file is read again, as another change may have been made to it.
    pub(in crate::front::cli) fn apply(&self) -> Result<(), Problem> {
        let (before, after) = (self.before.as_ref(), self.after.as_ref());
        match &self.place {
            Place::Value(keys) => {
                let mut settings = Settings::read(&self.path)?;
                if settings.value(keys)? != self.before {
                    return Err(settings::changed_meanwhile(&self.path));
                }
                settings.set_value(keys, after)?;
                settings.write()
            }
            Place::Element(keys) => {
                let mut settings = Settings::read(&self.path)?;
                settings.replace_element(keys, before, after)?;
                settings.write()
            }
            Place::File => match after.and_then(Value::as_str) {
                Some(text) => {
                    settings::replace_file(&self.path, before.and_then(Value::as_str).unwrap_or(""), text)
                }
                None => Ok(std::fs::remove_file(&self.path).on("remove", &self.path)?),
            },
        }
    }

    pub(in crate::front::cli) fn json(&self, agent: super::Agent) -> Value {
        json!({
            "agent": agent.name(),
            "path": self.path.to_string_lossy(),
            "changed": self.is_needed(),
            "before": self.before,
            "after": self.after,
        })
    }

    /// Prints the change as a diff of raw's entry alone, because the rest of the file may hold keys.
    pub(in crate::front::cli) fn show(&self, screen: Screen) -> Result<(), Problem> {
        let mut out = screen.writer();
        writeln!(out, "{}", screen.out.with(BOLD, printable_line(self.path.display())))?;
        for (entry, mark, style) in [(&self.before, '-', REMOVED), (&self.after, '+', ADDED)] {
            for line in entry.as_ref().map(|entry| self.shown(entry)).unwrap_or_default().lines() {
                writeln!(out, "{}", screen.out.with(style, format!("{mark}{line}")))?;
            }
        }
        Ok(out.flush()?)
    }

    fn shown(&self, entry: &Value) -> String {
        match &self.place {
            Place::Value(keys) => settings::shown(&self.path, keys, entry),
            Place::Element(keys) => format!("{}: {entry}", keys.join(".")),
            Place::File => entry.as_str().unwrap_or_default().to_owned(),
        }
    }
}
