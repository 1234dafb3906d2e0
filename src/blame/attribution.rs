//! Giving each line that one change added to a file to the edit that wrote it.

use std::cmp::Reverse;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashSet;

use super::edits::Edit;
use super::placement::{Placed, Source, Target};
use super::tokens::Text;
use crate::model::edit::Action;

/// An edit of which most is not in the file may be another piece of work that looks alike. It takes only the lines of a
/// run with this weight, and they are a guess unless the run has the second weight.
const STRAY_WEIGHT: usize = 40;
const SURE_STRAY_WEIGHT: usize = 160;
/// Lines with less weight than this say nothing of who wrote or removed them.
const TELLING_WEIGHT: usize = 12;
const OLD_AGE: SignedDuration = SignedDuration::from_hours(72);

/// A file before and after a commit, or before and after the changes that are not committed yet.
pub(super) struct Change {
    /// `None` if the file is new, or is not in Git.
    old: Option<Text>,
    pub(super) new: Target,
    /// The new file as it is written.
    pub(super) text: String,
    is_added: Vec<bool>,
    /// The exact hashes of the lines that were removed.
    removed: FxHashSet<u64>,
    /// For each new line whose tokens the old file had too, the line that had them. If such a line counts as added, it
    /// was only formatted or moved.
    pub(super) carried_from: Vec<Option<usize>>,
    pub(super) period: Period,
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

#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub(super) edit: &'a Edit,
    pub(super) is_guess: bool,
    /// The weight of what the line has that is new, and is the edit's. With none, it is no evidence by itself.
    pub(super) weight: usize,
    rank: Rank,
}

/// Of two edits that both have a line, the one with the lower rank wrote it, or else the later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Most of the edit is in the file.
    Landed,
    /// Likewise, but it is from after the commit was first made.
    Amended,
    /// Little of it is in the file, or its command failed. The longer run wins.
    Stray(Reverse<usize>),
}

pub(super) struct Attribution<'a> {
    /// For each line of the new file, the edit that wrote it. Only added lines have one.
    pub(super) claims: Vec<Option<Claim<'a>>>,
    /// The edits that took out lines which the change takes out, each with the weight of those lines.
    pub(super) removals: Vec<(&'a Edit, usize)>,
}

impl Change {
    pub(super) fn new(
        old: Option<&str>,
        new: &str,
        removed: &[Range<usize>],
        added: &[Range<usize>],
        period: Period,
    ) -> Self {
        let text = new.trim_start_matches('\u{feff}').to_owned();
        let (old, new) = (old.map(Text::of), Target::new(Text::of(new)));
        let mut is_added = vec![false; new.text.lines.len()];
        for line in added.iter().cloned().flatten().filter(|&line| line < new.text.lines.len()) {
            is_added[line] = true;
        }
        let mut carried_from = vec![None; is_added.len()];
        let mut removed_lines = FxHashSet::default();
        if let Some(old) = &old {
            let source = Source { text: old, is_fragment: false, is_everywhere: false };
            for placed in new.place(&source, |line| u8::from(!is_added[line])) {
                carried_from[placed.line] = Some(*placed.source_lines.start());
            }
            removed_lines.extend(
                removed.iter().cloned().flatten().filter_map(|line| Some(old.lines.get(line)?.exact)),
            );
        }
        Self { old, new, text, is_added, removed: removed_lines, carried_from, period }
    }

    /// The weight of the added lines that have new text, and that no edit has claimed.
    pub(super) fn unexplained_weight(&self, attribution: &Attribution) -> usize {
        let is_unexplained = |&line: &usize| self.is_new(line) && attribution.claims[line].is_none();
        (0..self.is_added.len()).filter(is_unexplained).map(|line| self.new.text.weight_of_line(line)).sum()
    }

    /// `edits` are the file's, newest first. `overwritten` gives what a write of the whole file replaced, if it is known.
    pub(super) fn attribute<'a>(
        &self,
        edits: &[&'a Edit],
        overwritten: impl Fn(&'a Edit) -> Option<&'a Text>,
    ) -> Attribution<'a> {
        let mut all = Attribution { claims: vec![None; self.is_added.len()], removals: Vec::new() };
        for (index, &edit) in
            edits.iter().enumerate().filter(|(_, edit)| edit.call.created_at <= self.period.until)
        {
            let is_since_parent = edit.call.created_at >= self.period.since;
            // Where an older edit's text is in the file twice, it most likely wrote the copy that was there before.
            let liking = |line: usize| match (self.is_added[line], is_since_parent) {
                (true, true) => 1 + u8::from(all.claims[line].is_none()),
                (false, false) => 3,
                (true, false) => u8::from(all.claims[line].is_none()),
                (false, true) => 0,
            };
            let mut placed = self.new.place(&edit.source(), liking);
            let found: usize = placed.iter().map(|placed| placed.weight).sum();
            let has_landed = !edit.call.failed && found * 2 >= edit.new.weight(0..edit.new.tokens.len());
            if has_landed && let Some(weight) = self.weight_removed_by(edit) {
                all.removals.push((edit, weight));
            }
            placed.retain(|placed| self.was_added_by(edit, placed, &edits[index + 1..]));
            let claims =
                placed.iter().filter_map(|placed| Some((placed.line, self.claim(edit, placed, has_landed)?)));
            let mut claims =
                Vec::from_iter(claims.filter(|(line, claim)| claim.beats(all.claims[*line].as_ref())));
            if !claims.is_empty()
                && let Some(text) = overwritten(edit)
            {
                let kept = self.new.place(&Source { text, is_fragment: false, is_everywhere: false }, |_| 0);
                let kept = FxHashSet::from_iter(kept.iter().map(|placed| placed.line));
                claims.retain(|(line, _)| !kept.contains(line));
            }
            for (line, claim) in claims {
                all.claims[line] = Some(claim);
            }
        }
        self.claim_blank_lines(&mut all.claims);
        all
    }

    /// Whether a line was added, and not just formatted or moved.
    pub(super) fn is_new(&self, line: usize) -> bool {
        self.is_added[line] && self.carried_from[line].is_none()
    }

    /// Whether an edit has most likely been committed before, so that the same text now may be someone else's. Being
    /// older than the previous commit is not enough, as a squash puts days of work after the newest one.
    pub(super) fn is_old(&self, edit: &Edit) -> bool {
        let time = edit.call.created_at;
        self.old.is_some() && time < self.period.since && self.period.since.duration_since(time) > OLD_AGE
    }

    fn was_added_by(&self, edit: &Edit, placed: &Placed, earlier: &[&Edit]) -> bool {
        if !self.is_added[placed.line] {
            return false;
        }
        let mut own_lines = placed.source_lines.clone().filter(|&line| edit.adds(line));
        if self.carried_from[placed.line].is_some() {
            // The line was only indented or moved. The edit did that if it has the line just as it is now.
            let exact = self.new.text.lines[placed.line].exact;
            return own_lines.any(|line| edit.new.lines[line].exact == exact);
        }
        let is_known_otherwise = !edit.source().is_everywhere && edit.call.created_at >= self.period.since;
        own_lines.next().is_some()
            && placed
                .part
                .clone()
                .is_none_or(|part| is_known_otherwise || self.had_the_rest(placed.line, part, earlier))
    }

    /// Whether the file had a line that starts and ends as `line` does around `part`. Without this check, an edit that
    /// replaced a word everywhere would take every later line with that word.
    fn had_the_rest(&self, line: usize, part: Range<usize>, earlier: &[&Edit]) -> bool {
        let text = &self.new.text;
        let all = text.lines[line].tokens.clone();
        // The line may have been changed in several places, so either side is enough if it is the longer.
        let (before, after) = (&text.tokens[all.start..part.start], &text.tokens[part.end..all.end]);
        let has_it = |known: &Text| {
            known.lines.iter().map(|line| &known.tokens[line.tokens.clone()]).any(|tokens| {
                let hashes = || tokens.iter().map(|token| token.hash);
                let starts_so = hashes().take(before.len()).eq(before.iter().map(|token| token.hash));
                let ends_so = hashes().rev().take(after.len()).eq(after.iter().rev().map(|token| token.hash));
                starts_so && before.len() >= after.len() || ends_so && after.len() >= before.len()
            })
        };
        let is_file_known = self.old.is_some() || earlier.iter().any(|edit| edit.action == Action::Write);
        !is_file_known || self.old.iter().chain(earlier.iter().map(|edit| &edit.new)).any(has_it)
    }

    fn claim<'a>(&self, edit: &'a Edit, placed: &Placed, has_landed: bool) -> Option<Claim<'a>> {
        let (rank, is_guess) = match has_landed {
            true if edit.call.created_at <= self.period.authored_at => (Rank::Landed, false),
            true => (Rank::Amended, false),
            false if !edit.call.failed && self.is_telling(edit, placed) => {
                (Rank::Stray(Reverse(placed.run_weight)), false)
            }
            false if placed.run_weight < STRAY_WEIGHT && !edit.call.failed => return None,
            false => (Rank::Stray(Reverse(placed.run_weight)), placed.run_weight < SURE_STRAY_WEIGHT),
        };
        let weight = if self.is_new(placed.line) { placed.weight } else { 0 };
        Some(Claim { edit, is_guess: is_guess || placed.is_tied, weight, rank })
    }

    /// Whether one line is enough to go by, though the rest of its edit has been changed since.
    fn is_telling(&self, edit: &Edit, placed: &Placed) -> bool {
        !self.is_old(edit) && placed.weight >= TELLING_WEIGHT && self.new.is_unique(placed.line)
    }

    /// The weight of the lines that `edit` removed, if the change removes most of them too.
    fn weight_removed_by(&self, edit: &Edit) -> Option<usize> {
        if self.removed.is_empty() {
            return None;
        } else if edit.action == Action::Delete {
            let deletes_file = self.new.text.lines.is_empty() && !self.is_old(edit);
            return deletes_file.then_some(TELLING_WEIGHT);
        }
        let text = edit.removed();
        let in_both = (0..text.lines.len()).filter(|&line| self.removed.contains(&text.lines[line].exact));
        let weight: usize = in_both.map(|line| text.weight_of_line(line)).sum();
        (weight >= TELLING_WEIGHT && weight * 2 >= text.weight(0..text.tokens.len())).then_some(weight)
    }

    /// A line with no token goes with the added line below it, or with the one above if it ends the added lines.
    fn claim_blank_lines(&self, claims: &mut [Option<Claim>]) {
        let is_blank = |&line: &usize| self.is_added[line] && self.new.text.lines[line].tokens.is_empty();
        let lines = Vec::from_iter((0..claims.len()).filter(is_blank));
        for blanks in lines.chunk_by(|line, next| line + 1 == *next) {
            let (first, after) = (blanks[0], blanks[blanks.len() - 1] + 1);
            let neighbour =
                if self.is_added.get(after) == Some(&true) { Some(after) } else { first.checked_sub(1) };
            let claim = neighbour.and_then(|line| claims[line]).map(|claim| Claim { weight: 0, ..claim });
            claims[first..after].fill(claim);
        }
    }
}

impl Claim<'_> {
    /// Whether this takes a line from the claim of a later edit.
    fn beats(&self, later: Option<&Self>) -> bool {
        // A write of the whole file does not take the lines that an earlier edit had put there.
        later.is_none_or(|later| {
            self.rank < later.rank || self.rank == later.rank && later.edit.action == Action::Write
        })
    }
}
