//! Scoring items and sessions from their hits. It touches no database.
//!
//! A session's score is a weighted sum of a few measures, each from 0 to about 1. The weights were fitted on questions
//! about real coding sessions, as docs/search.md describes.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, Presence, ScoredItem, ScoredSession};
use super::document::Kind;
use super::hits::{Hit, Term};
use super::question::{Dates, Word};

const BEST_ITEM_WEIGHT: f32 = 3.0;
const BEST_PROMPT_WEIGHT: f32 = 4.0;
const BEST_ANSWER_WEIGHT: f32 = 5.0;
const BEST_OUTPUT_WEIGHT: f32 = 1.5;
const NEAR_PAIRS_WEIGHT: f32 = 2.0;
const WHOLE_SESSION_WEIGHT: f32 = 1.0;
const MEANING_WEIGHT: f32 = 9.0;
/// A long session has more chances of one good item, so its score is divided by its length to this power.
const LENGTH_EXPONENT: f32 = 0.06;
/// How much more a session scores if it was going on at a date that the question names.
const DATE_BONUS: f32 = 1.0;
/// What a word counts for in the prose that BM25 likes least, as a share of what it does in the best.
const MIN_STRENGTH: f32 = 0.25;
/// What a word in an output counts for towards the whole session.
const OUTPUT_STRENGTH: f32 = 0.1;
/// BM25's `k1` and `b`, for a whole session.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;

/// How the hits are spread over the candidates. Rarity is judged among these, and not in the whole store, because the
/// words of one project are common there and rare everywhere else.
pub(super) struct Statistics<'a> {
    words: &'a [Word],
    terms: FxHashMap<Term, Spread>,
    sessions: f32,
    items: f32,
}

#[derive(Clone, Copy, Default)]
struct Spread {
    prose_items: u32,
    outputs: u32,
    sessions: u32,
    best_relevance: f32,
}

/// The measures of one session, before they are scaled.
#[derive(Clone, Copy, Default)]
struct Measures {
    best_prompt: f32,
    best_answer: f32,
    best_output: f32,
    near_pairs: f32,
    whole_session: f32,
    meaning: f32,
}

impl<'a> Statistics<'a> {
    pub(super) fn of(words: &'a [Word], candidates: &[Candidate]) -> Self {
        let mut terms = FxHashMap::<Term, Spread>::default();
        let mut last_session = FxHashMap::default();
        for hit in candidates.iter().flat_map(|candidate| &candidate.hits) {
            let spread = terms.entry(hit.term).or_default();
            spread.prose_items += u32::from(hit.kind.is_prose());
            spread.outputs += u32::from(!hit.kind.is_prose());
            spread.sessions += u32::from(last_session.insert(hit.term, hit.session) != Some(hit.session));
            spread.best_relevance = spread.best_relevance.max(hit.relevance);
        }
        let items = candidates.iter().map(|candidate| candidate.length).sum();
        Self { words, terms, sessions: candidates.len() as f32, items }
    }

    /// How much the word with this index tells about an item of this kind.
    pub(super) fn worth(&self, index: usize, kind: Kind) -> f32 {
        let spread = self.terms.get(&Term::Word(index)).copied().unwrap_or_default();
        let having = if kind.is_prose() { spread.prose_items } else { spread.outputs };
        self.words[index].weight * rarity(having, self.items)
    }

    /// Scores each candidate. `unsure` are the terms whose hits in outputs must still be checked in the text.
    pub(super) fn score(
        &self,
        candidates: Vec<Candidate>,
        dates: &Dates,
        unsure: &[Term],
    ) -> Vec<ScoredSession> {
        let items = Vec::from_iter(candidates.iter().map(|candidate| self.items_of(candidate, unsure)));
        let measures = Vec::from_iter(
            candidates.iter().zip(&items).map(|(candidate, items)| self.measure(candidate, items)),
        );
        let highest =
            |measure: fn(&Measures) -> f32| measures.iter().map(measure).fold(f32::EPSILON, f32::max);
        let best_item = highest(|it| it.best_prompt.max(it.best_answer).max(it.best_output * MIN_STRENGTH));
        let best_pairs = highest(|it| it.near_pairs);
        let best_whole = highest(|it| it.whole_session);

        let mut sessions = Vec::new();
        for ((candidate, mut items), it) in candidates.into_iter().zip(items).zip(&measures) {
            let by_items = BEST_ITEM_WEIGHT * it.best_prompt.max(it.best_answer)
                + BEST_PROMPT_WEIGHT * it.best_prompt
                + BEST_ANSWER_WEIGHT * it.best_answer
                + BEST_OUTPUT_WEIGHT * it.best_output.min(best_item);
            let sum = by_items / best_item
                + NEAR_PAIRS_WEIGHT * it.near_pairs / best_pairs
                + WHOLE_SESSION_WEIGHT * it.whole_session / best_whole
                + MEANING_WEIGHT * it.meaning;
            let by_date = 1.0 + DATE_BONUS * dates.closeness(&candidate.active);
            let score = sum * by_date / candidate.length.max(1.0).powf(LENGTH_EXPONENT);
            let merit = |item: &ScoredItem| {
                (BEST_ITEM_WEIGHT + BEST_ANSWER_WEIGHT) * item.score / best_item
                    + MEANING_WEIGHT * item.meaning
            };
            items.sort_by(|a, b| {
                b.kind.is_prose().cmp(&a.kind.is_prose()).then(merit(b).total_cmp(&merit(a)))
            });
            let Candidate { key, is_in_worktree, copies, .. } = candidate;
            sessions.push(ScoredSession { key, score, items, is_in_worktree, copies, is_asker: false });
        }
        sessions
    }

    fn items_of(&self, candidate: &Candidate, unsure: &[Term]) -> Vec<ScoredItem> {
        let of_each_item = candidate.hits.chunk_by(|a, b| a.row == b.row);
        of_each_item.map(|hits| self.item_of(hits, unsure)).collect()
    }

    fn item_of(&self, hits: &[Hit], unsure: &[Term]) -> ScoredItem {
        let Hit { row, kind, .. } = hits[0];
        let mut item = ScoredItem {
            row,
            kind,
            score: 0.0,
            meaning: 0.0,
            all: Presence::Absent,
            priority: Presence::Absent,
        };
        for hit in hits {
            match hit.term {
                Term::Word(index) => item.score += self.worth(index, hit.kind) * self.strength(hit),
                Term::Pair(_) => {}
                Term::Meaning => item.meaning = hit.relevance,
                term @ (Term::All | Term::Priority) => {
                    let is_sure = hit.kind.is_prose() || !unsure.contains(&term);
                    item.set_presence(term, if is_sure { Presence::Certain } else { Presence::Possible });
                }
            }
            if hit.kind == Kind::Prompt {
                item.kind = Kind::Prompt;
            }
        }
        item
    }

    fn measure(&self, candidate: &Candidate, items: &[ScoredItem]) -> Measures {
        let best =
            |kind| items.iter().filter(|item| item.kind == kind).map(|item| item.score).fold(0.0, f32::max);
        let mut measures = Measures {
            best_prompt: best(Kind::Prompt),
            best_answer: best(Kind::Answer),
            best_output: best(Kind::Output),
            meaning: items.iter().map(|item| item.meaning).fold(0.0, f32::max),
            ..Measures::default()
        };
        let mut counts = FxHashMap::<Term, f32>::default();
        for hit in &candidate.hits {
            let count = if hit.kind.is_prose() { self.strength(hit) } else { OUTPUT_STRENGTH };
            *counts.entry(hit.term).or_default() += count;
        }
        let relative_length = candidate.length * self.sessions / self.items.max(1.0);
        for (term, count) in counts {
            let rarity = rarity(self.terms[&term].sessions, self.sessions);
            let often = saturated(count, relative_length);
            match term {
                Term::Word(index) => measures.whole_session += self.words[index].weight * rarity * often,
                Term::All => measures.whole_session += rarity * often,
                Term::Pair(_) => measures.near_pairs += rarity,
                Term::Priority | Term::Meaning => {}
            }
        }
        measures
    }

    /// How well an item matches a word, up to 1 for the item that matches it best.
    fn strength(&self, hit: &Hit) -> f32 {
        if hit.relevance <= 0.0 {
            return 1.0;
        }
        MIN_STRENGTH + (1.0 - MIN_STRENGTH) * hit.relevance / self.terms[&hit.term].best_relevance
    }
}

/// BM25's weight for a count, from 0 to 1, in a text that is `length` times as long as is usual.
fn saturated(count: f32, length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length))
}

/// BM25's inverse document frequency.
fn rarity(having: u32, all: f32) -> f32 {
    let having = having as f32;
    (1.0 + ((all - having).max(0.0) + 0.5) / (having + 0.5)).ln()
}
