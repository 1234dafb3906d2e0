//! Gathering the hits for a question, and for guesses at its words that occur nowhere.

use rustc_hash::FxHashSet;

use super::SearchQuery;
use super::guess::{self, Correction, Guesser};
use super::hits::{self, Hit, Term, TermQuery};
use super::question::{Priority, Question, Rule, Word};
use crate::model::error::Result;
use crate::store::view::View;

const MAX_GUESSED_WORDS: usize = 4;
/// If fewer sessions than this are found, common words are sought in outputs too.
const ENOUGH_SESSIONS: usize = 10;

pub(super) struct Evidence {
    /// The words of the question, and then the guesses. [`Term::Word`] is an index into these.
    pub(super) words: Vec<Word>,
    pub(super) hits: Vec<Hit>,
    pub(super) corrections: Vec<Correction>,
}

impl Evidence {
    pub(super) fn gather(
        view: &View,
        query: &SearchQuery,
        question: &Question,
        priority: &Priority,
    ) -> Result<Self> {
        let mut words = question.words.clone();
        let mut terms = terms_of(question, priority);
        let mut common = FxHashSet::default();
        // A filter for a tool or a role may leave nothing but outputs.
        if query.only.tool.is_none() && query.only.roles.is_empty() {
            for index in 0..words.len() {
                let is_common_start = |&other: &usize| {
                    common.contains(&Term::Word(other)) && words[index].extends(&words[other])
                };
                // With any ending, a common word has nearly the same hits, and those take far longer to find.
                if let Some(other) = (0..index).find(is_common_start) {
                    words[index].phrase = words[other].phrase.clone();
                    terms[index] = terms[other].as_term(Term::Word(index));
                    common.insert(Term::Word(index));
                } else if terms[index].skip_outputs_if_common(view)? {
                    common.insert(Term::Word(index));
                }
            }
        }
        let mut hits = hits::find(view, query, &terms)?;
        if !common.is_empty() && priority.rule != Rule::Required && has_few_sessions(&hits) {
            common.clear();
            words.clone_from(&question.words);
            hits = hits::find(view, query, &terms_of(question, priority))?;
        }

        let mut evidence = Self { words, hits, corrections: Vec::new() };
        evidence.drop_prefixes_of_secrets(view)?;
        if priority.rule != Rule::Required {
            let is_thorough = question.is_short() && !question.is_unfinished;
            evidence.add_guesses(&Guesser { view, query, is_thorough }, common)?;
        }
        Ok(evidence)
    }

    fn drop_prefixes_of_secrets(&mut self, view: &View) -> Result<()> {
        let is_prefix = |word: &Word| word.phrase.iter().any(|pattern| pattern.is_prefix);
        for (index, word) in self.words.iter().enumerate().filter(|(_, word)| is_prefix(word)) {
            let term = Term::Word(index);
            let own = Vec::from_iter(self.hits.iter().filter(|hit| hit.term == term).copied());
            if own.is_empty() || guess::is_in_shown_text(view, word, &own)? {
                continue;
            }
            // A word that was typed is also a part of the query's phrases and pairs.
            let rows = FxHashSet::from_iter(own.iter().map(|hit| hit.row));
            let depends_on_it = |hit: &Hit| match hit.term {
                Term::Word(_) => hit.term == term,
                _ => word.is_typed && rows.contains(&hit.row),
            };
            self.hits.retain(|hit| !depends_on_it(hit));
        }
        Ok(())
    }

    /// Guesses at the words that have no hit, other than those which are `known` to occur.
    fn add_guesses(&mut self, guesser: &Guesser, mut known: FxHashSet<Term>) -> Result<()> {
        known.extend(self.hits.iter().map(|hit| hit.term));
        let is_missing =
            |&(index, word): &(usize, &Word)| word.guessable.is_some() && !known.contains(&Term::Word(index));
        let missing = self.words.iter().enumerate().filter(is_missing).take(MAX_GUESSED_WORDS);
        for word in Vec::from_iter(missing.map(|(_, word)| word.clone())) {
            for guess in guesser.guess(&word)? {
                let term = Term::Word(self.words.len());
                self.words.push(guess.word);
                self.hits.extend(guess.hits.into_iter().map(|hit| Hit { term, ..hit }));
                self.corrections.push(guess.correction);
            }
        }
        Ok(())
    }
}

impl Priority {
    /// The term of its hits. If it is the whole query, the same hits serve for both.
    pub(super) fn term(&self, question: &Question) -> Term {
        if self.phrases == question.phrases { Term::All } else { Term::Priority }
    }
}

/// Everything to look for, starting with the words.
fn terms_of(question: &Question, priority: &Priority) -> Vec<TermQuery> {
    let mut terms =
        Vec::from_iter(question.words.iter().enumerate().map(|(index, word)| TermQuery::word(index, word)));
    let telling = Vec::from_iter(question.content_words());
    for (index, [first, second]) in telling.array_windows().enumerate() {
        terms.push(TermQuery::pair(index, first, second));
    }
    terms.push(TermQuery::phrases(Term::All, &question.phrases));
    if priority.term(question) == Term::Priority {
        terms.push(TermQuery::phrases(Term::Priority, &priority.phrases));
    }
    terms
}

fn has_few_sessions(hits: &[Hit]) -> bool {
    let mut sessions = FxHashSet::default();
    !hits.iter().any(|hit| sessions.insert(hit.session) && sessions.len() >= ENOUGH_SESSIONS)
}
