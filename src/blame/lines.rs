//! Who changed a file, and who wrote its lines.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use similar::DiffOp;

use super::change::with_slack;
use super::tracer::MAX_FILE_BYTES;
use super::walk::{File, Written, line_diff};
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::model::workspace::Workspace;
use crate::store::{FileChange, ItemPlace, Scope, Store, Within, setters};

/// Which file to ask about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlameQuery {
    /// The file's path. The file need not exist any more, unless `line` is given.
    pub path: PathBuf,
    /// Only the change that wrote this line of the file as it is now. Lines count from 1.
    pub line: Option<u32>,
    /// With `line`, the changes that wrote the lines from that one to this one.
    pub last_line: Option<u32>,
    /// The most changes to return. The default is 50.
    pub limit: usize,
    /// How many changes to pass over first.
    pub offset: usize,
    /// Only the changes of the sessions in this scope around this workspace.
    pub within: Option<(Scope, Workspace)>,
}

/// One page of the changes to a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    /// The changes, newest first.
    pub changes: Vec<FileChange>,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The text of the line or the lines that were asked about.
    #[serde(skip)]
    pub line: Option<String>,
}

/// The lines of a file, with the changes that wrote them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Annotation {
    /// The lines, in order.
    pub lines: Vec<AnnotatedLine>,
    /// The changes, newest first.
    pub changes: Vec<FileChange>,
}

/// One line of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnnotatedLine {
    /// Its number, from 1.
    pub number: u32,
    /// Its text, without its end.
    pub text: String,
    /// The index of the change that wrote it, if an agent's did.
    pub change: Option<usize>,
}

impl BlameQuery {
    /// Every change to the file at `path`, in any worktree of its repository.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), line: None, last_line: None, limit: 50, offset: 0, within: None }
    }
}

setters!(BlameQuery {
    line: u32 => Some(line),
    last_line: u32 => Some(last_line),
    limit: usize => limit,
    offset: usize => offset,
    within: (Scope, Workspace) => Some(within),
});

impl Store {
    /// The changes that agents made to a file, each with the prompt that led to it.
    ///
    /// In a Git repository this runs `git`, to follow renames and to learn when each line was committed.
    pub fn blame(&self, query: &BlameQuery) -> Result<Blame> {
        let (mut changes, line) = if query.line.is_some() {
            let Annotation { lines, changes } = self.annotate(query)?;
            let text = Vec::from_iter(lines.into_iter().map(|line| line.text)).join("\n");
            (
                Vec::from_iter(changes.into_iter().skip(query.offset).take(query.limit.saturating_add(1))),
                Some(text),
            )
        } else {
            self.update_masks();
            let places = self.places_of_changes(&query.path, query.within.as_ref())?;
            let page = places.into_iter().skip(query.offset).take(query.limit.saturating_add(1));
            (page.map(|place| self.change_at(place)).collect::<Result<_>>()?, None)
        };
        let next_offset = (changes.len() > query.limit).then(|| query.offset + query.limit);
        changes.truncate(query.limit);
        Ok(Blame { changes, next_offset, line })
    }

    /// The lines that `query` names, or else all the file's, each with the change that wrote it. There are no pages.
    pub fn annotate(&self, query: &BlameQuery) -> Result<Annotation> {
        self.update_masks();
        let file = File::at(&query.path)?;
        let text = self.text_of_file(&file.top.join(&file.path))?;
        let count = text.lines().count();
        let wanted = match query.line.map(|first| (first as usize, query.last_line.unwrap_or(first) as usize))
        {
            None => 0..count,
            Some((first, last)) if (1..=count.min(last)).contains(&first) => first - 1..last.min(count),
            Some(_) => return Err(Error::Invalid(InvalidInput::NoSuchLine)),
        };

        let mut changes = Vec::new();
        for Written { place, evidence, commit, lines } in
            file.trace(self, &text, wanted.clone(), query.within.as_ref())?
        {
            let lines = lines.into_iter().map(|line| line as u32 + 1).collect();
            changes.push(FileChange { lines, evidence: Some(evidence), commit, ..self.change_at(place)? });
        }
        changes.sort_by_key(|change| (Reverse((change.created_at, change.anchor.item)), change.lines[0]));
        let texts = self.masked_lines(&text).into_iter().enumerate().skip(wanted.start).take(wanted.len());
        let mut lines = Vec::from_iter(texts.map(|(index, text)| AnnotatedLine {
            number: index as u32 + 1,
            text,
            change: None,
        }));
        for (index, change) in changes.iter().enumerate() {
            for &number in &change.lines {
                lines[number as usize - 1 - wanted.start].change = Some(index);
            }
        }
        Ok(Annotation { lines, changes })
    }

    /// The calls that changed a file under its present name or a former one, newest first.
    fn places_of_changes(&self, path: &Path, within: Within) -> Result<Vec<ItemPlace>> {
        let file = File::at(path)?;
        let mut calls = self.changes_to(path, within)?;
        if let Some((repository, mut objects, head)) = file.repository() {
            let mut names = vec![(file.committed_path(&repository, &mut objects, &head)?, Timestamp::MAX)];
            for (commit, name) in repository.former_paths(&names[0].0)? {
                // Another file may have had the name since.
                names.extend(objects.commit(&commit)?.map(|rename| (name, with_slack(rename.committed_at))));
            }
            for (name, until) in
                names.iter().filter(|(name, _)| *name != file.path && !file.top.join(name).is_dir())
            {
                let earlier = self.changes_to(&file.top.join(name), within)?;
                calls.extend(earlier.into_iter().filter(|call| call.created_at <= *until));
            }
        }
        // A command that failed may have written the file first, but a patch that failed has changed nothing.
        for call in Vec::from_iter(calls.extract_if(.., |call| call.failed)) {
            if !self.edits_of(std::slice::from_ref(&call))?.iter().all(Vec::is_empty) {
                calls.push(call);
            }
        }
        calls.sort_by_key(|call| Reverse(call.created_at));
        let mut seen = FxHashSet::default();
        Ok(calls.iter().filter(|call| seen.insert(call.place)).map(|call| call.place).collect())
    }

    fn text_of_file(&self, path: &Path) -> Result<String> {
        let file = path.metadata().on("read", path)?;
        if !file.is_file() || self.is_database_file(path) {
            return Err(Error::Invalid(InvalidInput::NotARegularFile));
        } else if file.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge { what: "a file whose lines are asked about", limit: "8 MiB" });
        }
        let bytes = std::fs::read(path).on("read", path)?;
        if bytes.contains(&0) {
            return Err(Error::Invalid(InvalidInput::BinaryFile));
        }
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// The lines of a file as this handle shows them. The mask of a key that has several lines is in the first.
    fn masked_lines(&self, text: &str) -> Vec<String> {
        let masked = self.masked_from_outside(text.to_owned());
        let shown = Vec::from_iter(masked.lines());
        let mut lines = vec![String::new(); text.lines().count()];
        for (_, own, new) in line_diff(text, &masked).iter().map(DiffOp::as_tag_tuple) {
            lines[own].iter_mut().zip(&shown[new]).for_each(|(line, shown)| line.push_str(shown));
        }
        lines
    }
}
