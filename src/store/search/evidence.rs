//! All that is found for a question: the hits that rank, and the items that have every word.

use super::finder::{Finder, Hit};
use super::guess::Correction;
use super::question::{Question, Word};
use super::scope::DocId;
use crate::model::error::Result;

/// Past this many hits, the commonest words no longer count towards a rank.
const MAX_RANKED_HITS: usize = 1 << 20;
const MAX_GUESSED_WORDS: usize = 4;

#[derive(Default)]
pub(super) struct Evidence {
    /// The words that count towards a rank, with their hits in order.
    pub(super) ranked: Vec<(Word, Vec<Hit>)>,
    /// The docs that have every word, in order. Their phrases are yet to be checked.
    pub(super) complete: Vec<DocId>,
    pub(super) corrections: Vec<Correction>,
}

impl Evidence {
    /// With `is_exact`, it stops as soon as no item can have every word.
    pub(super) fn gather(finder: &Finder, question: &Question, is_exact: bool) -> Result<Self> {
        let (telling, filler): (Vec<_>, Vec<_>) =
            finder.seek(&question.words)?.into_iter().partition(|sought| sought.word.weight > 0.0);
        let mut evidence = Self::default();
        let mut complete = None::<Vec<DocId>>;
        let mut missing = Vec::new();
        for sought in telling.into_iter().chain(filler) {
            let ranks = sought.word.weight > 0.0;
            let narrows = sought.word.is_required && complete.as_ref().is_none_or(|docs| !docs.is_empty());
            if !narrows && (!ranks || is_exact && complete.as_ref().is_some_and(Vec::is_empty)) {
                continue;
            }
            let hits = finder.hits(&sought)?;
            if narrows {
                complete = Some(narrowed(complete, &hits));
            }
            match (ranks, hits.is_empty()) {
                (true, true) => missing.push(sought.word),
                (true, false) => evidence.rank(sought.word, hits),
                (false, _) => {}
            }
        }
        evidence.complete = complete.unwrap_or_default();

        missing.retain(|word| !is_exact && word.guessable.is_some());
        for word in missing.iter().take(MAX_GUESSED_WORDS) {
            for guess in finder.guess(word, question.is_short() && !question.is_unfinished)? {
                evidence.corrections.push(guess.correction);
                evidence.rank(guess.word, guess.hits);
            }
        }
        Ok(evidence)
    }

    fn rank(&mut self, word: Word, hits: Vec<Hit>) {
        self.ranked.push((word, hits));
        let rarest_required =
            self.ranked.iter().filter(|(word, _)| word.is_required).map(|(_, hits)| hits.len()).min();
        while self.ranked.iter().map(|(_, hits)| hits.len()).sum::<usize>() > MAX_RANKED_HITS {
            // One required word stays, as it is through its hits that the complete items are ranked.
            let may_go =
                |(word, hits): &(Word, Vec<Hit>)| !word.is_required || Some(hits.len()) > rarest_required;
            let commonest = (self.ranked.iter().enumerate().filter(|(_, ranked)| may_go(ranked)))
                .max_by_key(|(_, (_, hits))| hits.len());
            let Some((commonest, _)) = commonest.filter(|_| self.ranked.len() > 1) else { return };
            self.ranked.remove(commonest);
        }
    }
}

fn narrowed(docs: Option<Vec<DocId>>, hits: &[Hit]) -> Vec<DocId> {
    let mut hits = hits.iter().map(|hit| hit.doc).peekable();
    let Some(mut docs) = docs else { return hits.collect() };
    docs.retain(|doc| {
        while hits.next_if(|hit| hit < doc).is_some() {}
        hits.peek() == Some(doc)
    });
    docs
}
