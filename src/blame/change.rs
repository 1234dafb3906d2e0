//! One file before and after a commit, or before and after the changes that are not committed yet.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::placement::{Source, Target};
use super::tokens::{self, Text};
use crate::model::error::Result;
use crate::sys::git::{Commit, Objects};

/// Git's times are whole seconds, and an agent may note a call a little after it has started.
pub(super) const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Change {
    /// `None` if the file is new, or is not in Git.
    pub(super) old: Option<Text>,
    pub(super) new: Target,
    /// The new file as it is written.
    pub(super) text: String,
    /// For each new line whose tokens the old file had too, the line that had them. If such a line counts as added, it
    /// was only formatted or moved.
    pub(super) carried_from: Vec<Option<usize>>,
    pub(super) period: Period,
    is_added: Vec<bool>,
    /// The added lines, by their exact hashes.
    added: FxHashMap<u64, Vec<usize>>,
    /// The words of the added lines that are rare in the file.
    rare_words: FxHashSet<u64>,
    /// The text of the removed lines, and their exact hashes.
    removed_text: String,
    removed: FxHashSet<u64>,
    /// The same for those whose tokens are gone too, so that they were not just formatted or moved.
    lost: FxHashSet<u64>,
}

/// When the work on a change was done.
#[derive(Clone, Copy)]
pub(super) struct Period {
    /// When the commit before it was made. Earlier edits count too, as people commit one piece of work in parts.
    pub(super) since: Timestamp,
    /// When the commit was first made. A later edit can be in it only through an amend or a rebase.
    pub(super) authored_at: Timestamp,
    /// No later edit can be in it.
    pub(super) until: Timestamp,
}

impl Change {
    pub(super) fn new(
        old: Option<&str>,
        new: &str,
        removed: &[Range<usize>],
        added: &[Range<usize>],
        period: Period,
    ) -> Self {
        let old_lines = Vec::from_iter(old.unwrap_or_default().trim_start_matches('\u{feff}').lines());
        let removed =
            Vec::from_iter(removed.iter().cloned().flatten().filter_map(|line| old_lines.get(line).copied()));
        let text = new.trim_start_matches('\u{feff}').to_owned();
        let (old, new) = (old.map(Text::of), Target::new(Text::of(new)));

        let mut is_added = vec![false; new.text.lines.len()];
        let mut by_hash = FxHashMap::<u64, Vec<usize>>::default();
        for line in added.iter().cloned().flatten().filter(|&line| line < new.text.lines.len()) {
            if !std::mem::replace(&mut is_added[line], true) {
                by_hash.entry(new.text.lines[line].exact).or_default().push(line);
            }
        }
        let rare_words = by_hash.values().flatten().flat_map(|&line| new.rare_words(line)).collect();
        let mut lost = FxHashSet::from_iter(removed.iter().copied().map(tokens::exact_hash));
        let mut carried_from = vec![None; is_added.len()];
        for placed in
            old.iter().flat_map(|old| new.place(&Source::whole(old), |line| u8::from(!is_added[line])))
        {
            carried_from[placed.line] = Some(*placed.source_lines.start());
            for line in placed.source_lines {
                lost.remove(&tokens::exact_hash(old_lines[line]));
            }
        }
        let (removed_text, removed) =
            (removed.join("\n"), removed.into_iter().map(tokens::exact_hash).collect());
        Self {
            old,
            new,
            text,
            carried_from,
            period,
            is_added,
            added: by_hash,
            rare_words,
            removed_text,
            removed,
            lost,
        }
    }

    pub(super) fn is_added(&self, line: usize) -> bool {
        self.is_added.get(line) == Some(&true)
    }

    /// Whether a line was added, and not just formatted or moved.
    pub(super) fn is_new(&self, line: usize) -> bool {
        self.is_added(line) && self.carried_from[line].is_none()
    }

    /// Whether `text` has a rare word of the added lines. It is a quick way to rule out most texts.
    pub(super) fn resembles(&self, text: &Text) -> bool {
        self.rare_words.is_empty() && self.adds_lines()
            || text.tokens.iter().any(|token| self.rare_words.contains(&token.hash))
    }

    pub(super) fn adds_lines(&self) -> bool {
        !self.added.is_empty()
    }

    pub(super) fn removes_lines(&self) -> bool {
        !self.removed.is_empty()
    }

    /// Whether it removes a line with this exact hash.
    pub(super) fn removes(&self, exact: u64) -> bool {
        self.removed.contains(&exact)
    }

    /// Whether it removes a line with this exact hash, and does not add it again in any form.
    pub(super) fn loses(&self, exact: u64) -> bool {
        self.lost.contains(&exact)
    }

    /// The added lines that are exactly a removed line with `old` replaced by `new`. A line that was added more often
    /// than that is left out, as there is no telling which is meant.
    pub(super) fn lines_made_by(&self, old: &str, new: &str) -> Vec<usize> {
        let mut made = FxHashMap::<u64, usize>::default();
        if self.removed_text.contains(old) {
            for line in self.removed_text.lines().filter(|line| line.contains(old)) {
                let forms = [line.replace(old, new), line.replacen(old, new, 1)]
                    .map(|form| tokens::exact_hash(&form));
                let form = forms.into_iter().find(|form| self.added.contains_key(form));
                form.into_iter().for_each(|form| *made.entry(form).or_default() += 1);
            }
        }
        let lines = made.iter().map(|(form, count)| (&self.added[form], count));
        lines.filter(|(lines, count)| lines.len() <= **count).flat_map(|(lines, _)| lines).copied().collect()
    }
}

impl Period {
    pub(super) fn of(commit: &Commit, objects: &mut Objects) -> Result<Self> {
        let parent = commit.parents.first().map(|parent| objects.commit(parent)).transpose()?.flatten();
        // A rebase may have put the commit after a later one, which says nothing of when its work began.
        let since = parent.map(|parent| parent.authored_at).filter(|&since| since <= commit.authored_at);
        Ok(Self {
            since: since.unwrap_or(Timestamp::MIN),
            authored_at: with_slack(commit.authored_at),
            until: with_slack(commit.authored_at.max(commit.committed_at)),
        })
    }

    /// The period of the changes that have been made since `head`.
    pub(super) fn since(head: Option<&Commit>) -> Self {
        let since = head.map_or(Timestamp::MIN, |head| head.authored_at);
        Self { since, authored_at: Timestamp::MAX, until: Timestamp::MAX }
    }

    /// How old something from that time was when it was committed. What is not committed has no age.
    pub(super) fn age_of(&self, time: Timestamp) -> SignedDuration {
        if self.authored_at == Timestamp::MAX {
            SignedDuration::ZERO
        } else {
            self.authored_at.duration_since(time)
        }
    }
}

pub(super) fn with_slack(time: Timestamp) -> Timestamp {
    time.saturating_add(CLOCK_SLACK).unwrap_or(time)
}
