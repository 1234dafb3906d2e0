//! The edits that agents made to one file, in the form in which they are compared.

use std::path::Path;
use std::sync::OnceLock;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::placement::Source;
use super::tokens::Text;
use crate::model::edit::{Action, Hunk, Mark};
use crate::model::error::{Error, InvalidInput, Result};
use crate::store::{ChangeCall, Store, Within};
use crate::versions;

/// One hunk of one call.
pub(super) struct Edit {
    pub(super) call: ChangeCall,
    /// The text that it put in place, with the lines that it kept as context.
    pub(super) new: Text,
    pub(super) action: Action,
    hunk: Hunk,
    changes: OnceLock<Changes>,
    overwritten: OnceLock<Option<Text>>,
}

/// How the two texts of a hunk differ.
struct Changes {
    /// For each line of the new text, whether the old one lacks it.
    is_added: Vec<bool>,
    removed: Text,
    moves_lines: bool,
}

impl Edit {
    /// The edits to the file at `path` up to a time, newest first.
    pub(super) fn all_to(store: &Store, path: &Path, within: Within, until: Timestamp) -> Result<Vec<Self>> {
        let mut calls = match store.changes_to(path, within) {
            // A folder has taken the file's name since.
            Err(Error::Invalid(InvalidInput::PathIsFolder)) => Vec::new(),
            calls => calls?,
        };
        calls.retain(|call| call.created_at <= until);
        let mut all = Vec::new();
        for (call, edits) in calls.iter().zip(store.edits_of(&calls)?) {
            for edit in edits.into_iter().rev() {
                let deletion = (edit.action == Action::Delete).then(Hunk::default);
                all.extend(edit.hunks.into_iter().chain(deletion).rev().map(|hunk| Self {
                    call: call.clone(),
                    new: Text::of(&hunk.new),
                    action: edit.action.clone(),
                    hunk,
                    changes: OnceLock::new(),
                    overwritten: OnceLock::new(),
                }));
            }
        }
        Ok(all)
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source { text: &self.new, is_fragment: self.hunk.is_fragment, is_everywhere: self.hunk.is_everywhere }
    }

    /// Whether it added a line of its new text, and did not just keep it.
    pub(super) fn adds(&self, line: usize) -> bool {
        self.changes().is_added.get(line).copied().unwrap_or(true)
    }

    /// The lines that it took out.
    pub(super) fn removed(&self) -> &Text {
        &self.changes().removed
    }

    /// Whether it took out a line with words that it also put in elsewhere.
    pub(super) fn moves_lines(&self) -> bool {
        self.changes().moves_lines
    }

    /// What it replaces within one line, and by what.
    pub(super) fn replacement(&self) -> Option<(&str, &str)> {
        let Hunk { old, new, is_fragment, .. } = &self.hunk;
        (*is_fragment && !old.is_empty() && old != new && !old.contains('\n') && !new.contains('\n'))
            .then_some((old, new))
    }

    /// What the file had before, if this wrote all of it and its session had noted or read that.
    pub(super) fn overwritten(&self, store: &Store) -> Option<&Text> {
        // If neither can be read, the write is judged as one whose agent never looked at the file.
        let noted = || {
            let call = store.item_at(self.call.place).ok()??;
            versions::overwritten_by(&store.exact(), self.call.place.holder, &call).ok()?
        };
        let read = || {
            Some(
                store
                    .last_read_before(&self.call)
                    .ok()??
                    .lines()
                    .flat_map(|line| [unnumbered(line), "\n"])
                    .collect(),
            )
        };
        let find = || noted().or_else(read).as_deref().map(Text::of);
        (self.action == Action::Write && self.call.follows_a_touch())
            .then(|| self.overwritten.get_or_init(find).as_ref())?
    }

    fn changes(&self) -> &Changes {
        self.changes.get_or_init(|| {
            let mut is_added = Vec::new();
            let mut removed = String::new();
            for (mark, line) in self.hunk.lines() {
                match mark {
                    Mark::Removed => removed.extend([line, "\n"]),
                    _ => is_added.push(mark == Mark::Added),
                }
            }
            let removed = Text::of(&removed);
            let added = (0..self.new.lines.len())
                .filter(|&line| is_added.get(line) == Some(&true) && self.new.weight_of_words(line) > 0);
            let added = FxHashSet::from_iter(added.map(|line| self.new.lines[line].exact));
            Changes {
                moves_lines: removed.lines.iter().any(|line| added.contains(&line.exact)),
                is_added,
                removed,
            }
        })
    }
}

/// A line without the number that a tool has put before it.
fn unnumbered(line: &str) -> &str {
    let rest = line.trim_start().trim_start_matches(|letter: char| letter.is_ascii_digit());
    rest.strip_prefix(['\t', '→']).filter(|_| rest.len() < line.trim_start().len()).unwrap_or(line)
}
