//! Putting the scored sessions in order, and reading no more outputs than that takes.

use std::cmp::Reverse;

use super::candidate::{Presence, ScoredSession};
use super::hits::Term;
use super::phrase_check::{Extent, PhraseCheck};
use super::question::Rule;
use crate::model::error::Result;

/// Under [`Rule::SpotChecked`], only so many outputs of so many sessions are read.
const SESSIONS_TRIED: usize = 12;
const OUTPUTS_TRIED: usize = 2;

/// Where a session has the phrases of the query's priority. A higher tier comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Nowhere,
    /// In an output, or possibly so.
    Output,
    Prose,
}

pub(super) struct Order<'a> {
    pub(super) check: &'a PhraseCheck<'a>,
    pub(super) rule: Rule,
    pub(super) puts_worktree_first: bool,
}

impl Tier {
    pub(super) fn of(session: &ScoredSession, term: Term) -> Self {
        // The items with prose come first.
        match session.items.iter().find(|item| item.presence(term) != Presence::Absent) {
            Some(item) if item.kind.is_prose() => Self::Prose,
            Some(_) => Self::Output,
            None => Self::Nowhere,
        }
    }
}

impl Order<'_> {
    /// Puts at least the first `wanted` sessions in their final order, and drops every session that is no result.
    pub(super) fn arrange(&self, sessions: &mut Vec<ScoredSession>, wanted: usize) -> Result<()> {
        self.sort(sessions);
        match self.rule {
            Rule::Required => {
                self.check_in_order(sessions, usize::MAX)?;
                sessions.retain(|session| session.presence(self.check.term) == Presence::Certain);
            }
            Rule::Preferred => self.check_in_order(sessions, wanted)?,
            Rule::SpotChecked => {
                self.give_up_on_most(sessions);
                self.check_in_order(sessions, usize::MAX)?;
            }
        }
        self.sort(sessions);
        Ok(())
    }

    /// Sorts as if every session that possibly has the phrases did have them.
    pub(super) fn sort(&self, sessions: &mut [ScoredSession]) {
        sessions.sort_by(|a, b| {
            b.score.total_cmp(&a.score).then((b.is_in_worktree, b.key).cmp(&(a.is_in_worktree, a.key)))
        });
        sessions.sort_by_cached_key(|session| {
            let is_here = self.puts_worktree_first && session.is_in_worktree;
            Reverse((!session.is_asker, is_here, Tier::of(session, self.check.term)))
        });
    }

    /// Checks the sessions in order, until `wanted` of them are certain to have the phrases or none is left.
    fn check_in_order(&self, sessions: &mut [ScoredSession], wanted: usize) -> Result<()> {
        let term = self.check.term;
        let mut hopeful =
            Vec::from_iter(sessions.iter_mut().filter(|it| it.presence(term) != Presence::Absent));
        let mut certain = 0;
        let mut checked = 0;
        while certain < wanted && checked < hopeful.len() {
            // The batches grow, so that a phrase which is rare keeps all the cores busy.
            let size = (wanted - certain).max(checked).min(hopeful.len() - checked);
            let batch = &mut hopeful[checked..checked + size];
            self.check.verify(batch, Extent::UntilOneHasThem)?;
            certain +=
                batch.iter().filter(|it| it.presence(term) == Presence::Certain && !it.is_asker).count();
            checked += size;
        }
        Ok(())
    }

    fn give_up_on_most(&self, sessions: &mut [ScoredSession]) {
        let term = self.check.term;
        let hopeful = sessions.iter_mut().filter(|session| session.presence(term) == Presence::Possible);
        for (rank, session) in hopeful.enumerate() {
            let tried = if rank < SESSIONS_TRIED { OUTPUTS_TRIED } else { 0 };
            let possible = session.items.iter_mut().filter(|item| item.presence(term) == Presence::Possible);
            possible.skip(tried).for_each(|item| item.set_presence(term, Presence::Absent));
        }
    }
}
