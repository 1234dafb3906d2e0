//! Scoring items and sessions. A session's score is the BM25 of its best item plus that of all its items as one.

use super::document::Profile;
use super::evidence::Evidence;
use super::finder::Hit;
use super::question::Dates;
use super::scope::{DocId, ScopedSession, SearchScope};

/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// The lengths that count as usual.
const PROSE_BYTES: f32 = 600.0;
const OUTPUT_BYTES: f32 = 1500.0;
/// A word counts for at least this in prose, however long, and for less in output, however often it is there.
const PROSE_FLOOR: f32 = 0.4;
/// What a word counts for in an item that lacks it, if the one before or after has it.
const NEIGHBOUR_SHARE: f32 = 0.5;
/// Above 1, as a word is rarer among items than among sessions.
const WHOLE_SESSION_SHARE: f32 = 2.0;
/// How much more a session scores if it was going on at a date that the question names.
const DATE_BONUS: f32 = 1.0;

/// A session that has some of the words.
pub(super) struct Scored<'a> {
    pub(super) scoped: &'a ScopedSession,
    /// Those that have any, in order.
    pub(super) items: Vec<ScoredItem>,
    whole: f32,
    closeness: f32,
}

#[derive(Clone, Copy)]
pub(super) struct ScoredItem {
    pub(super) doc: DocId,
    pub(super) profile: Profile,
    pub(super) score: f32,
}

/// A word as ranking goes through the sessions.
struct Ranked<'a> {
    /// Its hits in the sessions that are still to come.
    hits: &'a [Hit],
    among_items: f32,
    among_sessions: f32,
}

/// An item of the session that is being scored. It has a profile if it has any of the words itself.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    profile: Option<Profile>,
}

impl Scored<'_> {
    /// Taking its first item for the best.
    pub(super) fn score(&self) -> f32 {
        (self.items[0].score + WHOLE_SESSION_SHARE * self.whole) * (1.0 + DATE_BONUS * self.closeness)
    }
}

impl ScoredItem {
    /// Adds what its text earns, which in output counts for as little as its words do.
    pub(super) fn add_credit(&mut self, credit: f32) {
        self.score += credit * strength(self.profile, 1.0);
    }
}

impl<'a> Ranked<'a> {
    fn take_hits(&mut self, session: &ScopedSession) -> &'a [Hit] {
        let count = self.hits.iter().take_while(|hit| hit.doc < session.docs.end).count();
        self.hits.split_off(..count).unwrap_or_default()
    }
}

/// How much each ranked word tells: the fewer items have it, the more.
pub(super) fn rarities(scope: &SearchScope, evidence: &Evidence) -> Vec<f32> {
    let items = scope.sessions.iter().map(|session| session.items).sum::<u64>() as f32;
    evidence.ranked.iter().map(|(word, hits)| word.weight * rarity(hits.len() as f32, items)).collect()
}

/// Each session that has any of the words, in order.
pub(super) fn score<'a>(
    scope: &'a SearchScope,
    evidence: &Evidence,
    dates: &Dates,
) -> impl Iterator<Item = Scored<'a>> {
    let sessions = scope.sessions.len() as f32;
    let usual_items = scope.sessions.iter().map(|session| session.items).sum::<u64>() as f32 / sessions;
    let mut words = Vec::from_iter(evidence.ranked.iter().zip(rarities(scope, evidence)).map(
        |((word, hits), among_items)| {
            let mut counted = Ranked { hits, among_items, among_sessions: 0.0 };
            let having =
                scope.sessions.iter().filter(|session| !counted.take_hits(session).is_empty()).count();
            Ranked { hits, among_items, among_sessions: word.weight * rarity(having as f32, sessions) }
        },
    ));
    let mut tallies = Vec::new();
    scope.sessions.iter().filter_map(move |scoped| {
        let next_hits = words.iter().filter_map(|word| word.hits.first());
        let first = next_hits.map(|hit| hit.doc).min().filter(|first| scoped.docs.contains(first))?;
        let mut whole = 0.0;
        let length = scoped.items as f32 / usual_items.max(1.0);
        for word in &mut words {
            let count = tally(word.take_hits(scoped), word.among_items, first, &mut tallies);
            whole += word.among_sessions * saturated(count, length);
        }
        let items = (first.0..).zip(tallies.drain(..)).filter_map(|(doc, Tally { score, profile })| {
            Some(ScoredItem { doc: DocId(doc), profile: profile?, score })
        });
        Some(Scored { scoped, items: items.collect(), whole, closeness: dates.closeness(&scoped.active) })
    })
}

/// Credits one word to the items of one session, which `tallies` has from `first` on.
///
/// Returns how often the word counts as being in the session. Of its tool outputs, only the best-matching one adds to
/// that.
fn tally(hits: &[Hit], rarity: f32, first: DocId, tallies: &mut Vec<Tally>) -> f32 {
    let index = |hit: &Hit| (hit.doc.0 - first.0) as usize;
    let Some(last) = hits.last() else { return 0.0 };
    tallies.resize(tallies.len().max(index(last) + 2), Tally::default());
    let mut in_prose = 0.0;
    let mut in_output = 0.0;
    // The item after the last hit, and what it has been lent.
    let mut next = 0;
    let mut lent = 0.0;
    for hit in hits {
        let at = index(hit);
        let strength = strength(hit.profile, hit.repeats.count());
        let own = rarity * strength;
        let share = NEIGHBOUR_SHARE * rarity * strength;
        match at - next {
            0 => tallies[at].score -= lent,
            1 => tallies[at - 1].score += f32::max(share - lent, 0.0),
            _ => tallies[at - 1].score += share,
        }
        tallies[at] = Tally { score: tallies[at].score + own, profile: Some(hit.profile) };
        next = at + 1;
        lent = share;
        tallies[next].score += lent;
        if hit.profile.is_prose() {
            in_prose += strength;
        } else {
            in_output = strength.max(in_output);
        }
    }
    in_prose + in_output
}

/// From 0 to 1, what it is worth that a word is `count` times in an item.
fn strength(profile: Profile, count: f32) -> f32 {
    if profile.is_prose() {
        PROSE_FLOOR + (1.0 - PROSE_FLOOR) * saturated(count, profile.text_bytes() / PROSE_BYTES)
    } else {
        PROSE_FLOOR * saturated(count, profile.text_bytes() / OUTPUT_BYTES)
    }
}

/// From 0 to 1, for a text that is `length` times as long as is usual.
fn saturated(count: f32, length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length))
}

fn rarity(having: f32, all: f32) -> f32 {
    (1.0 + ((all - having).max(0.0) + 0.5) / (having + 0.5)).ln()
}
