//! What has to be known of an edit beyond its text. Each answer is slow, so it is found only when it is asked for.

use std::path::Path;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::commit_commands;
use super::edits::Edit;
use super::placement::{Placed, Target};
use super::tokens::Text;
use super::tracer::MAX_FILE_BYTES;
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{Store, Within};
use crate::sys::git::{Commit, Objects, Repository};
use crate::sys::paths;

/// How many of the commits that changed a file after an edit are searched for that edit.
const COMMITS_TRIED: usize = 2;

/// A file in a commit, or in the worktree. Its paths start from the top of the worktree.
pub(super) struct FileRevision<'a> {
    pub(super) commit: Option<&'a Commit>,
    pub(super) path: &'a Path,
    /// The commit before the change and the file's path there, unless the file is new.
    pub(super) previous: Option<(&'a str, &'a Path)>,
    /// The lines that are asked about, unless all are.
    pub(super) asked: Option<FxHashSet<usize>>,
}

pub(super) struct Background<'a> {
    store: &'a Store,
    top: &'a Workspace,
    within: Within<'a>,
    version: &'a FileRevision<'a>,
    /// `None` outside Git.
    pub(super) objects: Option<&'a mut Objects>,
    /// The earlier commits that changed the file, oldest first, and the time since which they are known.
    history: Option<(Timestamp, Vec<Commit>)>,
    /// The file in some of those commits, by their hashes.
    texts: FxHashMap<String, Target>,
    committers: Option<Vec<SessionId>>,
}

impl FileRevision<'_> {
    pub(super) fn old_path(&self) -> Option<&Path> {
        self.previous.map(|(_, path)| path)
    }
}

impl<'a> Background<'a> {
    pub(super) fn new(
        store: &'a Store,
        top: &'a Workspace,
        within: Within<'a>,
        version: &'a FileRevision<'a>,
        objects: Option<&'a mut Objects>,
    ) -> Self {
        Self {
            store,
            top,
            within,
            version,
            objects,
            history: None,
            texts: FxHashMap::default(),
            committers: None,
        }
    }

    /// Whether it can change the answer that an edit has these lines, and perhaps has removed some.
    pub(super) fn matters(&self, mut lines: impl Iterator<Item = usize>, has_removed: bool) -> bool {
        match &self.version.asked {
            Some(asked) => lines.any(|line| asked.contains(&line)),
            None => has_removed || lines.next().is_some(),
        }
    }

    /// What a write of the whole file replaced, if its session knows that.
    pub(super) fn overwritten_by<'e>(&self, edit: &'e Edit) -> Option<&'e Text> {
        edit.overwritten(self.store)
    }

    /// Whether the change is not committed, while the edit was made to the same file in another worktree.
    pub(super) fn is_from_elsewhere(&self, edit: &Edit) -> bool {
        let is_other =
            |path: std::path::PathBuf| path.exists() && path != self.top.path().join(self.version.path);
        self.version.commit.is_none() && paths::resolved(&edit.call.path()).is_some_and(is_other)
    }

    pub(super) fn made_the_commit(&mut self, session: SessionId) -> Result<bool> {
        let Some(commit) = self.version.commit else { return Ok(false) };
        if self.committers.is_none() {
            let credits =
                commit_commands::credits(self.store, std::slice::from_ref(commit), self.top, self.within)?
                    .concat();
            let certain = credits.iter().filter(|credit| credit.evidence != Evidence::Guess);
            self.committers = Some(certain.map(|credit| credit.place.session).collect());
        }
        Ok(self.committers.iter().flatten().any(|committer| *committer == session))
    }

    /// Whether an earlier commit has all that the edit added. Then the same text in this change is someone else's.
    pub(super) fn was_committed_before(&mut self, edit: &Edit) -> Result<bool> {
        let (Some((parent, path)), Some(objects)) = (self.version.previous, self.objects.as_deref_mut())
        else {
            return Ok(false);
        };
        let time = edit.call.created_at;
        let added = Vec::from_iter(
            (0..edit.new.lines.len()).filter(|&line| edit.adds(line) && edit.new.weight_of_words(line) > 0),
        );
        if added.is_empty() || objects.commit(parent)?.is_none_or(|parent| parent.authored_at < time) {
            return Ok(false);
        }
        if self.history.as_ref().is_none_or(|(since, _)| time < *since) {
            // Older edits come next, and will mostly find their commits in the same list.
            let since = time.saturating_sub(super::attribution::MAX_EDIT_AGE).unwrap_or(time);
            let hashes = Repository::at(self.top.path()).commits_changing(parent, path, since)?;
            let commits = hashes.iter().rev().filter_map(|hash| objects.commit(hash).transpose());
            self.history = Some((since, commits.collect::<Result<_, _>>()?));
        }
        let later =
            self.history.iter().flat_map(|(_, commits)| commits).filter(|commit| commit.authored_at >= time);
        let mut place_in = |commit: &str| -> Result<Vec<Placed>> {
            if !self.texts.contains_key(commit) {
                let text = objects.text(commit, path, MAX_FILE_BYTES)?.unwrap_or_default();
                self.texts.insert(commit.to_owned(), Target::new(Text::of(&text)));
            }
            Ok(self.texts[commit].place(&edit.source(), |_| 0))
        };
        for commit in later.take(COMMITS_TRIED) {
            let placed = place_in(&commit.hash)?;
            let has_it = match commit.parents.first().filter(|_| edit.source().is_everywhere) {
                // The word that was put everywhere may have been in the file all along.
                Some(parent) => placed.len() > place_in(parent)?.len(),
                None => {
                    let found =
                        FxHashSet::from_iter(placed.into_iter().flat_map(|placed| placed.source_lines));
                    added.iter().all(|line| found.contains(line))
                }
            };
            if has_it {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
