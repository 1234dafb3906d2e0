//! A query, taken apart into what must be found and what counts towards a rank.

mod dates;
mod english;
mod forms;
mod pieces;

use std::ops::ControlFlow;

pub(super) use self::dates::Dates;
use self::pieces::Piece;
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

#[derive(Default)]
pub(super) struct Question {
    /// Each different piece between its spaces, or between quotes. An item has all the words if it has all of these.
    pub(super) phrases: Vec<Phrase>,
    /// The words that count towards a rank, each once.
    pub(super) words: Vec<Word>,
    pub(super) dates: Dates,
    pub(super) is_unfinished: bool,
    /// The whole query as one phrase.
    verbatim: Phrase,
    quoted: Vec<Phrase>,
    identifiers: Vec<Phrase>,
}

/// A word, or two characters of an unspaced script.
#[derive(Clone)]
pub(super) struct Word {
    pub(super) phrase: Phrase,
    /// Whether it is in the query itself. If not, it is a part, another form or a guess.
    pub(super) is_typed: bool,
    /// How much it counts towards a rank. Filler counts for nothing.
    pub(super) weight: f32,
    /// As it was typed and as it was folded, if it could be a typo for another word.
    pub(super) guessable: Option<(String, String)>,
}

/// The phrases that put a session ahead of any that lacks them, whatever their scores. One item must have them all.
pub(super) struct Priority {
    pub(super) phrases: Vec<Phrase>,
    pub(super) rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// A session without the phrases is no result.
    Required,
    /// A session without them comes later.
    Preferred,
    /// Like `Preferred`, but the phrase is unlikely to be anywhere, so only a few outputs are read to look for it.
    SpotChecked,
}

impl Word {
    pub(super) fn derived(pattern: Pattern, weight: f32) -> Self {
        Self { phrase: vec![pattern], is_typed: false, weight, guessable: None }
    }

    /// Whether this is `other` with any ending, which nobody has typed.
    pub(super) fn extends(&self, other: &Self) -> bool {
        let ([own], [start]) = (&self.phrase[..], &other.phrase[..]) else { return false };
        !self.is_typed && own.is_prefix && own.stem == start.stem
    }
}

impl Question {
    /// With `is_unfinished`, the last word is still being typed.
    pub(super) fn parse(query: &str, is_unfinished: bool, now: Millis) -> Result<Self> {
        if list::checked_query(query)?.trim().is_empty() {
            return Err(Error::Invalid(InvalidInput::EmptyQuery));
        }
        let mut question = Self { dates: Dates::named_in(query, now), is_unfinished, ..Self::default() };
        let mut pieces = pieces::of(query).into_iter().peekable();
        while let Some(piece) = pieces.next() {
            let is_last = pieces.peek().is_none() && !query.ends_with(char::is_whitespace);
            question.add_piece(piece, is_unfinished && is_last && !piece.is_quoted);
        }
        // A query of nothing but filler must still find something.
        if question.content_words().next().is_none() {
            question.words.iter_mut().filter(|word| word.is_typed).for_each(|word| word.weight = 1.0);
        }
        question.words.retain(|word| word.weight > 0.0);
        question.add_other_forms();
        Ok(question)
    }

    /// The words that were typed and are no filler, in order.
    pub(super) fn content_words(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(|word| word.is_typed && word.weight > 0.0)
    }

    /// In a longer question the other words make up for one that is missed, so less effort goes into each.
    pub(super) fn is_short(&self) -> bool {
        self.content_words().count() <= SHORT_QUESTION_WORDS
    }

    /// Someone who gives a name, a code or just a word or two wants the sessions that have exactly that. A longer
    /// query may be a message that was pasted. Any other is a question, and an item that happens to have all its
    /// words is often only a long log.
    pub(super) fn priority(&self, is_exact: bool) -> Priority {
        let (phrases, rule) = if is_exact {
            (self.phrases.clone(), Rule::Required)
        } else if !self.quoted.is_empty() {
            (self.quoted.clone(), Rule::Required)
        } else if self.is_short() || self.phrases.len() == 1 {
            let telling = self.phrases.iter().filter(|phrase| self.worth(phrase) > 0.0);
            (telling.cloned().collect(), Rule::Preferred)
        } else if !self.identifiers.is_empty() {
            (self.identifiers.clone(), Rule::Preferred)
        } else {
            (vec![self.verbatim.clone()], Rule::SpotChecked)
        };
        Priority { phrases, rule }
    }

    /// Whether it asks for exactly what it says, so that a text which only means the same would be no answer.
    pub(super) fn is_literal(&self) -> bool {
        !self.quoted.is_empty() || self.phrases == self.identifiers
    }

    /// How much it is worth having `phrase` in an excerpt. Filler is worth nothing.
    pub(super) fn worth(&self, phrase: &Phrase) -> f32 {
        let is_telling = |word: &Word| phrase.iter().any(|pattern| word.phrase.contains(pattern));
        if self.content_words().any(is_telling) { 1.0 } else { 0.0 }
    }

    fn add_piece(&mut self, piece: Piece, is_unfinished: bool) {
        let mut phrase = Phrase::new();
        tokens::split(piece.text, Spelling::Plain, |token| {
            let is_open_ended = !token.word.is_ascii() && token.word.chars().count() >= OPEN_ENDED_CHARS
                || is_unfinished && token.span.end == piece.text.len();
            let is_prefix = is_open_ended && !token.is_unspaced();
            let pattern = Pattern { stem: terms::stem(token.word).into(), is_prefix };
            let weight = if english::is_stop_word(token.word) && !piece.is_quoted { 0.0 } else { 1.0 };
            if token.is_part {
                self.add(Word::derived(pattern, weight * PART_WEIGHT));
                return ControlFlow::Continue(());
            }
            if !token.is_unspaced() {
                let guessable = (weight > 0.0 && !calendar::is_date_word(token.word))
                    .then(|| (piece.text[token.span].to_owned(), token.word.to_owned()));
                self.add(Word { phrase: vec![pattern.clone()], is_typed: true, weight, guessable });
            }
            phrase.push(pattern);
            ControlFlow::Continue(())
        });
        self.add_unspaced(&phrase);
        self.verbatim.extend(phrase.iter().cloned());
        if phrase.is_empty() {
            return;
        }
        let add_once = |phrases: &mut Vec<Phrase>| {
            if !phrases.contains(&phrase) {
                phrases.push(phrase.clone());
            }
        };
        if piece.is_quoted {
            add_once(&mut self.quoted);
        } else if piece.is_identifier() {
            add_once(&mut self.identifiers);
        }
        add_once(&mut self.phrases);
    }

    /// Nothing says where the words of an unspaced script end, so each two neighbouring characters count as one.
    fn add_unspaced(&mut self, phrase: &Phrase) {
        for run in phrase.split(|pattern| !pattern.is_unspaced()) {
            for characters in run.windows(run.len().clamp(1, 2)) {
                self.add(Word { phrase: characters.to_vec(), is_typed: true, weight: 1.0, guessable: None });
            }
        }
    }

    fn add_other_forms(&mut self) {
        let is_short = self.is_short();
        let mut others = Vec::new();
        for word in &mut self.words {
            let [pattern] = &word.phrase[..] else { continue };
            let mut forms = forms::of(pattern);
            // An irregular verb that occurs only in its other forms is no typo.
            word.guessable.take_if(|_| english::other_forms(&pattern.stem).next().is_some());
            forms.extend(forms::with_ending(pattern).filter(|_| is_short && word.is_typed));
            others.extend(forms.into_iter().map(|(form, weight)| Word::derived(form, word.weight * weight)));
        }
        others.into_iter().for_each(|other| self.add(other));
    }

    fn add(&mut self, word: Word) {
        match self.words.iter_mut().find(|known| known.phrase == word.phrase) {
            Some(known) => {
                known.is_typed |= word.is_typed;
                known.weight = known.weight.max(word.weight);
            }
            None => self.words.push(word),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn priority(query: &str) -> (String, Rule) {
        let Priority { phrases, rule } = Question::parse(query, false, Millis(0)).unwrap().priority(false);
        let stems = |phrase: &Phrase| Vec::from_iter(phrase.iter().map(|word| word.stem.as_str())).join("+");
        (Vec::from_iter(phrases.iter().map(stems)).join(" "), rule)
    }

    #[test]
    fn the_form_of_a_query_says_what_comes_first() {
        assert_eq!(priority("the retry loop"), ("retri loop".into(), Rule::Preferred));
        assert_eq!(priority("not-on-the-path-yet"), ("not+on+the+path+yet".into(), Rule::Preferred));
        assert_eq!(priority("why does db.rs drop locks"), ("db+rs".into(), Rule::Preferred));
        assert_eq!(priority("when \"the lock\" is held in db.rs"), ("the+lock".into(), Rule::Required));
        assert_eq!(priority("drop the old lock"), ("drop+the+old+lock".into(), Rule::SpotChecked));
    }
}
