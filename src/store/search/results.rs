//! The steps of a search, from a question to sessions in order.

use rustc_hash::FxHashSet;

use super::candidate::{Candidate, Presence, ScoredItem, ScoredSession};
use super::document::Kind;
use super::evidence::Evidence;
use super::guess::Correction;
use super::hits::Term;
use super::meaning::{self, Meaning};
use super::order::Order;
use super::phrase_check::{Extent, PhraseCheck};
use super::question::{Phrase, Question, Rule};
use super::ranking::Statistics;
use super::{SearchQuery, asker, copies};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, SessionId};
use crate::store::Store;
use crate::store::db::jobs::Job;
use crate::store::view::View;

#[derive(Default)]
pub(super) struct Results {
    /// Every result. Those up to the end of the query's page are in their final order, and those on the page have only
    /// the items that count as their matches.
    pub(super) sessions: Vec<ScoredSession>,
    /// What to mark in an excerpt, each with how much it is worth having there.
    pub(super) marks: Vec<(Phrase, f32)>,
    pub(super) corrections: Vec<Correction>,
    pub(super) meaning_warning: Option<String>,
    /// The term that a session's tier is judged by.
    pub(super) priority: Option<Term>,
}

impl Store {
    /// Finds and orders the sessions for `query`. With `Extent::EveryItem`, all the matches of those on its page are
    /// known, and otherwise only their best ones.
    pub(super) fn results(&self, query: &SearchQuery, extent: Extent) -> Result<Results> {
        let question = Question::parse(&query.words, query.is_unfinished, self.now())?;
        if question.phrases.is_empty() {
            return Ok(Results::default());
        }
        let priority = question.priority(query.exact);
        let all_check = PhraseCheck::new(self, Term::All, &question.phrases);
        let priority_check = PhraseCheck::new(self, priority.term(&question), &priority.phrases);
        let checks = [&all_check, &priority_check];
        let unsure = Vec::from_iter(checks.iter().filter(|check| check.is_needed()).map(|check| check.term));

        // Loading the model for every key that is typed would be too slow.
        let is_by_words = query.exact || query.is_unfinished || question.is_literal();
        let meaning = if is_by_words { Meaning::default() } else { self.meaning_of(&query.words)? };

        let (Evidence { words, corrections, .. }, candidates) = self.view_with_index(|view| {
            let mut evidence = Evidence::gather(view, query, &question, &priority)?;
            if let Some(vector) = &meaning.vector {
                evidence.hits.extend(meaning::hits(view, query, vector)?);
            }
            let mut candidates =
                Candidate::all_of(view, std::mem::take(&mut evidence.hits), &query.workspace)?;
            if !query.exact {
                copies::fold(view, &mut candidates)?;
            }
            Ok((evidence, candidates))
        })?;
        let statistics = Statistics::of(&words, &candidates);
        let mut sessions = statistics.score(candidates, &question.dates, &unsure);

        let order = Order { check: &priority_check, rule: priority.rule, puts_worktree_first: query.exact };
        if query.is_from_another_agent {
            order.sort(&mut sessions);
            self.view(|view| asker::mark(view, &mut sessions))?;
        }
        order.arrange(&mut sessions, query.offset.saturating_add(query.limit))?;
        if !query.first.is_empty() {
            self.view(|view| put_first(view, &query.first, &mut sessions))?;
        }

        let listed = FxHashSet::from_iter(sessions.iter().map(|session| session.key));
        let mut page = Vec::from_iter(sessions.iter_mut().skip(query.offset).take(query.limit));
        if priority.rule != Rule::SpotChecked {
            priority_check.verify(&mut page, extent)?;
        }
        all_check.verify(&mut page, Extent::UntilOneHasThem)?;
        for session in page {
            keep_matches(session, priority_check.term, priority.rule);
            let matches = FxHashSet::from_iter(session.items.iter().map(|item| item.row));
            session
                .copies
                .retain(|copy| matches.contains(&copy.row) && !listed.contains(&copy.later_session));
            session.copies.dedup_by_key(|copy| copy.later_session);
        }

        let worths = (0..words.len()).map(|index| statistics.worth(index, Kind::Answer));
        let word_marks = Vec::from_iter(words.iter().map(|word| word.phrase.clone()).zip(worths));
        let marks = marks_for(&question, word_marks, query.exact);
        Ok(Results {
            sessions,
            marks,
            corrections,
            meaning_warning: meaning.warning,
            priority: Some(priority_check.term),
        })
    }

    /// Runs `work` on a snapshot in which the index is complete. A damaged index is built again, but only once.
    fn view_with_index<T>(&self, work: impl Fn(&View) -> Result<T>) -> Result<T> {
        let mut may_rebuild = !self.is_read_only();
        loop {
            match self.view(|view| Job::Index.next(view)?.is_none().then(|| work(view)).transpose()) {
                Ok(Some(done)) => return Ok(done),
                Ok(None) => self.rebuild_index_if_due(&mut |_| {})?,
                Err(Error::DamagedIndex { .. }) if may_rebuild => {
                    may_rebuild = false;
                    self.rebuild_index(&mut |_| {})?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// Moves the sessions of `first` to the front, and adds those that were not found.
fn put_first(view: &View, first: &[(SessionId, Anchor)], sessions: &mut Vec<ScoredSession>) -> Result<()> {
    for &(id, anchor) in first.iter().rev() {
        let key = view.key(id)?;
        let row = view.locate(id, anchor)?.0.key.row(anchor.item);
        let (all, priority) = (Presence::Certain, Presence::Certain);
        let mut items = vec![ScoredItem { row, kind: Kind::Output, score: 0.0, meaning: 0.0, all, priority }];
        let found = sessions.extract_if(.., |session| session.key == key).flat_map(|session| session.items);
        items.extend(found.filter(|item| item.row != row));
        let session = ScoredSession {
            key,
            score: 0.0,
            items,
            is_in_worktree: true,
            copies: Vec::new(),
            is_asker: false,
        };
        sessions.insert(0, session);
    }
    Ok(())
}

/// If some items have what the query puts first, only those are the session's matches. A pasted message is put first
/// among them, as there may be copies of it that were not checked.
fn keep_matches(session: &mut ScoredSession, term: Term, rule: Rule) {
    let has_it = |item: &ScoredItem| item.presence(term) == Presence::Certain;
    if rule == Rule::SpotChecked {
        session.items.sort_by_key(|item| !has_it(item));
    } else if session.items.iter().any(has_it) {
        session.items.retain(has_it);
    }
}

/// The query's phrases of several words, and then single words. A whole phrase is worth more than all of those.
fn marks_for(question: &Question, words: Vec<(Phrase, f32)>, is_exact: bool) -> Vec<(Phrase, f32)> {
    if is_exact {
        return question.phrases.iter().map(|phrase| (phrase.clone(), question.worth(phrase))).collect();
    }
    let worth_of_all: f32 = words.iter().map(|(_, worth)| worth).sum();
    let is_a_word = |phrase: &Phrase| words.iter().any(|(word, _)| word == phrase);
    let phrases = question.phrases.iter().filter(|phrase| phrase.len() > 1 && !is_a_word(phrase));
    let mut marks =
        Vec::from_iter(phrases.map(|phrase| (phrase.clone(), question.worth(phrase) * worth_of_all)));
    marks.extend(words);
    marks
}
