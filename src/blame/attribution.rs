//! Giving each line that one change added to a file to the edit that wrote it.

use std::cmp::Reverse;
use std::ops::Range;

use jiff::SignedDuration;
use rustc_hash::FxHashSet;

use super::background::Background;
use super::change::Change;
use super::edits::Edit;
use super::placement::{Placed, Source};
use super::tokens::{Text, Token};
use super::weights;
use crate::model::edit::Action;
use crate::model::error::Result;

/// Work that is older than this when it is committed may have been thrown away, and written again by someone else.
pub(super) const MAX_EDIT_AGE: SignedDuration = SignedDuration::from_hours(72);
/// A change to lines that are no older than this is a part of the same sitting.
const MAX_REWORK_AGE: SignedDuration = SignedDuration::from_hours(6);

#[derive(Clone, Copy)]
pub(super) struct LineMatch<'a> {
    pub(super) edit: &'a Edit,
    pub(super) is_guess: bool,
    /// The weight of what the edit changed in the line. With none, the line is no evidence by itself.
    pub(super) weight: usize,
    rank: Rank,
}

/// How well an edit fits a change, with the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Most of the edit is in the file.
    Landed,
    /// Likewise, but its command failed, or it is from after the commit was first made.
    Late,
    /// Little of it is in the file, or it was made in another worktree. The longer run is the better.
    Stray(Reverse<usize>),
}

/// How much a place is preferred for an edit whose text is in the file more than once, with the worst first.
enum Preference {
    Unlikely,
    Claimed,
    Free,
    /// An edit from before the previous commit most likely wrote the copy that was there already.
    Older,
}

pub(super) struct Attribution<'a> {
    /// For each line of the new file, the edit that wrote it. Only added lines have one.
    pub(super) claims: Vec<Option<LineMatch<'a>>>,
    /// The edits that took out lines which the change takes out, each with the weight of those lines.
    pub(super) removals: Vec<(&'a Edit, usize)>,
    /// The edits that had just written lines which the change rewrites or removes, each with how many.
    pub(super) reworked: Vec<(&'a Edit, u64)>,
}

/// One edit, as it is compared with one change.
struct Candidate<'a, 'b> {
    change: &'b Change,
    edit: &'a Edit,
    /// All the file's edits, and those of them that came before this one.
    all: &'b [&'a Edit],
    earlier: &'b [&'a Edit],
}

impl<'a> Attribution<'a> {
    /// `edits` are the file's, newest first.
    pub(super) fn of(change: &Change, edits: &[&'a Edit], background: &mut Background) -> Result<Self> {
        let mut this = Self {
            claims: vec![None; change.new.text.lines.len()],
            removals: Vec::new(),
            reworked: Vec::new(),
        };
        let edits = &edits[edits.partition_point(|edit| edit.call.created_at > change.period.until)..];
        for (index, &edit) in edits.iter().enumerate() {
            let candidate = Candidate { change, edit, all: edits, earlier: &edits[index + 1..] };
            this.take(&candidate, background)?;
            this.reworked.extend(Some((edit, candidate.reworked_lines())).filter(|(_, lines)| *lines > 0));
        }
        this.claim_blank_lines(change);
        Ok(this)
    }

    /// The weight of the added lines that have new text, and that no edit has claimed.
    pub(super) fn unexplained_weight(&self, change: &Change) -> usize {
        let is_unexplained = |&line: &usize| change.is_new(line) && self.claims[line].is_none();
        (0..self.claims.len()).filter(is_unexplained).map(|line| change.new.text.weight_of_line(line)).sum()
    }

    /// Takes the claims of an edit that is older than all those so far.
    fn take(&mut self, candidate: &Candidate<'a, '_>, background: &mut Background) -> Result<()> {
        let Candidate { change, edit, .. } = *candidate;
        let removed = candidate.removed_weight();
        // Most of a file's edits are old, and common lines alone would be no evidence for one.
        if !candidate.is_fresh() && removed.is_none() && !change.resembles(&edit.new) {
            return Ok(());
        }
        let placed = change
            .new
            .place(&edit.source(), |line| candidate.preference(line, self.claims[line].is_some()) as u8);
        let found: usize = placed.iter().map(|placed| placed.weight).sum();
        let has_landed = found * 2 >= edit.new.weight(0..edit.new.tokens.len());
        let mut claims = candidate.claims(&placed, has_landed);
        let removed = removed.filter(|_| has_landed);
        if !claims.is_empty() && background.is_from_elsewhere(edit) {
            claims.iter_mut().for_each(|(_, claim)| {
                *claim = LineMatch { rank: Rank::Stray(Reverse(0)), is_guess: true, ..*claim }
            });
        }

        let mut won = Vec::new();
        for (line, claim) in claims {
            if self.claims[line].map_or(Ok(true), |later| claim.beats(&later, background))? {
                won.push((line, claim));
            }
        }
        let matters = background.matters(won.iter().map(|&(line, _)| line), removed.is_some());
        if matters && background.was_committed_before(edit)? {
            return Ok(());
        }
        self.removals.extend(removed.map(|weight| (edit, weight)));
        if matters
            && !won.is_empty()
            && let Some(text) = background.overwritten_by(edit)
        {
            let kept = FxHashSet::from_iter(
                change.new.place(&Source::whole(text), |_| 0).iter().map(|placed| placed.line),
            );
            won.retain(|(line, _)| !kept.contains(line));
        }
        for (line, claim) in won {
            self.claims[line] = Some(claim);
        }
        Ok(())
    }

    /// A line with no token goes with the added line below it, or with the one above if it ends the added lines.
    fn claim_blank_lines(&mut self, change: &Change) {
        let is_blank = |&line: &usize| change.is_added(line) && change.new.text.lines[line].tokens.is_empty();
        let lines = Vec::from_iter((0..self.claims.len()).filter(is_blank));
        for blanks in lines.chunk_by(|line, next| line + 1 == *next) {
            let (first, after) = (blanks[0], blanks[blanks.len() - 1] + 1);
            let neighbour = if change.is_added(after) { Some(after) } else { first.checked_sub(1) };
            let claim =
                neighbour.and_then(|line| self.claims[line]).map(|claim| LineMatch { weight: 0, ..claim });
            self.claims[first..after].fill(claim);
        }
    }
}

impl LineMatch<'_> {
    /// Whether this takes a line from the claim of a `later` edit. Of two that fit equally, the later mostly wrote it.
    fn beats(&self, later: &Self, background: &mut Background) -> Result<bool> {
        if self.rank != later.rank {
            return Ok(self.rank < later.rank);
        }
        let [own, other] = [self, later].map(|claim| claim.edit.call.place.session);
        // A write of the whole file does not take the lines that an earlier edit had put there.
        if later.edit.action == Action::Write && later.edit.call.path() == self.edit.call.path() {
            return Ok(true);
        }
        // Two sessions may have written the same, each on a branch of its own.
        Ok(own != other && background.made_the_commit(own)? && !background.made_the_commit(other)?)
    }
}

impl<'a> Candidate<'a, '_> {
    fn is_since_parent(&self) -> bool {
        self.edit.call.created_at >= self.change.period.since
    }

    fn is_fresh(&self) -> bool {
        self.change.period.age_of(self.edit.call.created_at) <= MAX_EDIT_AGE
    }

    fn is_amendment(&self) -> bool {
        self.edit.call.created_at > self.change.period.authored_at
    }

    fn preference(&self, line: usize, is_claimed: bool) -> Preference {
        match self.change.is_added(line) {
            true if is_claimed => Preference::Claimed,
            true => Preference::Free,
            false if self.is_since_parent() => Preference::Unlikely,
            false => Preference::Older,
        }
    }

    fn claims(&self, placed: &[Placed], has_landed: bool) -> Vec<(usize, LineMatch<'a>)> {
        let Self { change, edit, .. } = *self;
        let rank = if edit.call.failed || self.is_amendment() { Rank::Late } else { Rank::Landed };
        let replaced = FxHashSet::from_iter(
            edit.replacement().iter().flat_map(|(old, new)| change.lines_made_by(old, new)),
        );
        let firm = |line: usize| LineMatch {
            edit,
            is_guess: false,
            weight: change.new.text.weight_of_words(line),
            rank,
        };
        let mut claims = Vec::from_iter(replaced.iter().map(|&line| (line, firm(line))));
        for placed in
            placed.iter().filter(|placed| !replaced.contains(&placed.line) && self.has_added(placed))
        {
            let is_telling = placed.weight >= weights::TELLING && change.new.is_unique(placed.line);
            let stray = Rank::Stray(Reverse(placed.run_weight));
            let (rank, is_guess) = match has_landed {
                true => (rank, false),
                false if is_telling => (stray, !self.is_fresh()),
                false if placed.run_weight >= weights::UNUSUAL => {
                    (stray, placed.run_weight < weights::CERTAIN)
                }
                false => continue,
            };
            // A write has the lines that someone else has only moved, too.
            let is_evidence =
                change.is_new(placed.line) || self.is_since_parent() && edit.action != Action::Write;
            let weight = if is_evidence { change.new.text.weight_of_words(placed.line) } else { 0 };
            claims
                .push((placed.line, LineMatch { edit, is_guess: is_guess || placed.is_tied, weight, rank }));
        }

        let weight: usize = claims.iter().map(|(_, claim)| claim.weight).sum();
        if !self.is_since_parent()
            && claims.iter().all(|&(line, _)| change.new.text.weight_of_words(line) == 0)
        {
            // An older edit's last bracket has only met the one that was added beside it.
            claims.clear();
        }
        let may_be_from_a_rebase =
            self.is_amendment() && edit.action == Action::Write && change.old.is_some();
        if may_be_from_a_rebase || !self.is_fresh() && weight < weights::UNUSUAL {
            claims.iter_mut().for_each(|(_, claim)| claim.is_guess = true);
        }
        claims
    }

    /// Whether the edit added a line that it has, and did not just keep it or come upon it.
    fn has_added(&self, placed: &Placed) -> bool {
        let Self { change, edit, .. } = *self;
        if !change.is_added(placed.line) {
            return false;
        }
        let exact = change.new.text.lines[placed.line].exact;
        let mut own_lines = placed.source_lines.clone().filter(|&line| edit.adds(line));
        if self.is_amendment() && self.was_taken_out_since(exact) {
            return false;
        } else if !change.is_new(placed.line) {
            // The line was only indented or moved. The edit did that if it has the line just as it is now.
            let is_exact = |line: usize| edit.new.lines[line].exact == exact;
            // If an edit swaps two lines, its own diff and Git's need not agree on which one has moved.
            return own_lines.any(is_exact)
                || placed.source_lines.clone().any(is_exact) && edit.moves_lines();
        }
        let names_its_place = !edit.source().is_everywhere && self.is_since_parent();
        own_lines.next().is_some()
            && placed
                .part
                .clone()
                .is_none_or(|part| names_its_place || self.had_a_line_to_change(placed.line, part))
    }

    /// Whether an edit removed a line after the commit was first made. If one also adds it, the line was only moved, and
    /// in some later commit. A rebase has since made this commit look later than that.
    fn was_taken_out_since(&self, exact: u64) -> bool {
        let mut late =
            self.all.iter().take_while(|edit| edit.call.created_at > self.change.period.authored_at);
        let has_words = |text: &Text, line: usize| text.weight_of_words(line) > 0;
        late.any(|edit| {
            edit.removed()
                .lines
                .iter()
                .enumerate()
                .any(|(at, line)| line.exact == exact && has_words(edit.removed(), at))
        })
    }

    /// Whether the file had a line from which the edit could make `line`, by putting in `part`. Without this check, an
    /// edit that replaced a word everywhere would take every later line with the new word.
    fn had_a_line_to_change(&self, line: usize, part: Range<usize>) -> bool {
        let text = &self.change.new.text;
        let all = text.lines[line].tokens.clone();
        let (before, after) = (&text.tokens[all.start..part.start], &text.tokens[part.end..all.end]);
        let replaced = self.edit.removed();
        let replaced = if replaced.lines.len() == 1 { &replaced.tokens[..] } else { &[] };
        let could_be_it = |tokens: &[Token]| {
            // The line may have been changed in several places, so only the longer side has to be the same.
            let has_side = if before.len() >= after.len() {
                tokens.starts_with(before)
            } else {
                tokens.ends_with(after)
            };
            has_side
                && (replaced.is_empty() || tokens.windows(replaced.len()).any(|window| window == replaced))
        };
        let has_one =
            |text: &Text| text.lines.iter().any(|line| could_be_it(&text.tokens[line.tokens.clone()]));
        let is_file_known =
            self.change.old.is_some() || self.earlier.iter().any(|edit| edit.action == Action::Write);
        !is_file_known || self.change.old.iter().chain(self.earlier.iter().map(|edit| &edit.new)).any(has_one)
    }

    /// How many lines the edit had added shortly before the change rewrote or removed them.
    fn reworked_lines(&self) -> u64 {
        let Self { change, edit, .. } = *self;
        if edit.call.failed
            || self.is_amendment()
            || change.period.age_of(edit.call.created_at) > MAX_REWORK_AGE
        {
            return 0;
        }
        let is_reworked = |&line: &usize| {
            change.loses(edit.new.lines[line].exact)
                && edit.new.weight_of_words(line) >= weights::TELLING
                && edit.adds(line)
        };
        (0..edit.new.lines.len()).filter(is_reworked).count() as u64
    }

    /// The weight of the lines that the edit removed, if the change removes most of them too.
    fn removed_weight(&self) -> Option<usize> {
        let Self { change, edit, .. } = *self;
        if !change.removes_lines() || self.is_amendment() && change.adds_lines() {
            return None;
        } else if edit.action == Action::Delete {
            return (change.new.text.lines.is_empty() && self.is_fresh()).then_some(weights::TELLING);
        }
        let text = edit.removed();
        let in_both = (0..text.lines.len()).filter(|&line| change.removes(text.lines[line].exact));
        let weight: usize = in_both.map(|line| text.weight_of_line(line)).sum();
        let enough = if self.is_fresh() { weights::TELLING } else { weights::CERTAIN };
        (weight >= enough && weight * 2 >= text.weight(0..text.tokens.len())).then_some(weight)
    }
}
