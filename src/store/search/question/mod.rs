//! A query, taken apart into what must be found and what counts towards a rank.

mod dates;
mod english;
mod forms;

use std::ops::ControlFlow;

pub(super) use self::dates::Dates;
use super::terms::{self, Pattern};
use super::tokens;
use super::words::Spelling;
use crate::model::calendar;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::time::Millis;
use crate::store::read::list;

/// Only English is stemmed, so a word of another script that is this long also matches with any ending.
const OPEN_ENDED_CHARS: usize = 4;
/// What a part of a camelCase name counts for, as the whole counts too.
const PART_WEIGHT: f32 = 0.5;
const SHORT_QUESTION_WORDS: usize = 2;

/// Words that must be adjacent.
pub(super) type Phrase = Vec<Pattern>;

pub(super) struct Question {
    /// The pieces between its spaces. An exact match has them all in one item.
    pub(super) phrases: Vec<Phrase>,
    /// What is looked up, each once.
    pub(super) words: Vec<Word>,
    pub(super) dates: Dates,
    pub(super) is_unfinished: bool,
}

/// A word, or two characters of an unspaced script.
#[derive(Clone)]
pub(super) struct Word {
    /// As it is sought in a text.
    pub(super) phrase: Phrase,
    /// As it is sought in the index.
    pub(super) term: Pattern,
    pub(super) is_required: bool,
    /// How much it counts towards a rank. Filler counts for nothing.
    pub(super) weight: f32,
    /// As it was typed and as it was folded, if it could be a slip for another word.
    pub(super) guessable: Option<(String, String)>,
}

impl Word {
    pub(super) fn optional(pattern: Pattern, weight: f32) -> Self {
        Self { phrase: vec![pattern.clone()], term: pattern, is_required: false, weight, guessable: None }
    }

    fn unspaced(character: &str, next: &str) -> Self {
        let characters = [character, next].into_iter().filter(|character| !character.is_empty());
        let phrase = characters.map(|stem| Pattern { stem: stem.to_owned(), is_prefix: false }).collect();
        let term = Pattern { stem: terms::pair(character, next), is_prefix: next.is_empty() };
        Self { phrase, term, is_required: true, weight: 1.0, guessable: None }
    }
}

impl Question {
    /// With `is_unfinished`, the last word is still being typed.
    pub(super) fn parse(query: &str, is_unfinished: bool, now: Millis) -> Result<Self> {
        if list::checked_query(query)?.trim().is_empty() {
            return Err(Error::Invalid(InvalidInput::EmptyQuery));
        }
        let mut question = Self {
            phrases: Vec::new(),
            words: Vec::new(),
            dates: Dates::named_in(query, now),
            is_unfinished,
        };
        let mut pieces = query.split(char::is_whitespace).peekable();
        while let Some(piece) = pieces.next() {
            question.add_piece(piece, is_unfinished && pieces.peek().is_none());
        }
        if question.words.iter().all(|word| !word.is_required || word.weight == 0.0) {
            question.words.iter_mut().filter(|word| word.is_required).for_each(|word| word.weight = 1.0);
        }
        question.add_other_forms();
        Ok(question)
    }

    /// In a longer question the other words make up for one that is missed, so less effort goes into each.
    pub(super) fn is_short(&self) -> bool {
        self.words.iter().filter(|word| word.is_required && word.weight > 0.0).count() <= SHORT_QUESTION_WORDS
    }

    /// The phrases that an item may lack even though the index has it for every word.
    pub(super) fn doubtful_phrases(&self) -> impl Iterator<Item = &Phrase> {
        let is_one_term = |phrase: &Phrase| {
            self.words.iter().any(|word| word.phrase == *phrase && !word.term.is_too_long())
        };
        self.phrases.iter().filter(move |phrase| !is_one_term(phrase))
    }

    /// How much it is worth having `phrase` in an excerpt.
    pub(super) fn worth(&self, phrase: &Phrase) -> f32 {
        self.words.iter().find(|word| word.phrase == *phrase).map_or(1.0, |word| word.weight)
    }

    fn add_piece(&mut self, piece: &str, is_unfinished: bool) {
        let mut phrase = Phrase::new();
        let mut unspaced = Vec::new();
        tokens::split(piece, Spelling::Plain, |token| {
            let is_open_ended = !token.word.is_ascii() && token.word.chars().count() >= OPEN_ENDED_CHARS
                || is_unfinished && token.span.end == piece.len();
            let is_prefix = is_open_ended && !token.is_unspaced();
            let pattern = Pattern { stem: terms::stem(token.word).into(), is_prefix };
            let weight = if english::is_filler(token.word) { 0.0 } else { 1.0 };
            if token.is_part {
                self.add(Word::optional(pattern, weight * PART_WEIGHT));
                return ControlFlow::Continue(());
            }
            if token.is_unspaced() {
                unspaced.push(token.word.to_owned());
            } else {
                self.add_unspaced(std::mem::take(&mut unspaced));
                let guessable = (weight > 0.0 && !calendar::is_date_word(token.word))
                    .then(|| (piece[token.span].to_owned(), token.word.to_owned()));
                self.add(Word { is_required: true, guessable, ..Word::optional(pattern.clone(), weight) });
            }
            phrase.push(pattern);
            ControlFlow::Continue(())
        });
        self.add_unspaced(unspaced);
        if !phrase.is_empty() && !self.phrases.contains(&phrase) {
            self.phrases.push(phrase);
        }
    }

    fn add_other_forms(&mut self) {
        let is_short = self.is_short();
        let mut others = Vec::new();
        let is_plain = |word: &&mut Word| word.weight > 0.0 && word.phrase == [word.term.clone()];
        for word in self.words.iter_mut().filter(is_plain) {
            let mut forms = forms::of(&word.term);
            word.guessable.take_if(|_| english::other_forms(&word.term.stem).next().is_some());
            forms.extend(forms::with_ending(&word.term).filter(|_| is_short && word.is_required));
            others.extend(forms.into_iter().map(|(form, weight)| Word::optional(form, word.weight * weight)));
        }
        others.into_iter().for_each(|other| self.add(other));
    }

    fn add_unspaced(&mut self, characters: Vec<String>) {
        match &characters[..] {
            [only] => self.add(Word::unspaced(only, "")),
            run => run.array_windows().for_each(|[first, next]| self.add(Word::unspaced(first, next))),
        }
    }

    fn add(&mut self, word: Word) {
        match self.words.iter_mut().find(|known| known.term == word.term) {
            Some(known) => {
                known.is_required |= word.is_required;
                known.weight = known.weight.max(word.weight);
            }
            None => self.words.push(word),
        }
    }
}
