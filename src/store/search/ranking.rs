//! Scoring items and sessions. A session's score is the BM25 of its best item plus that of all its items as one.

use super::document::Profile;
use super::evidence::Evidence;
use super::finder::Hit;
use super::question::Dates;
use super::scope::{Place, Seen, Sight};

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
    pub(super) seen: &'a Seen,
    /// Each item that has any.
    pub(super) items: Vec<ScoredItem>,
    whole: f32,
    closeness: f32,
}

#[derive(Clone, Copy)]
pub(super) struct ScoredItem {
    pub(super) place: Place,
    pub(super) profile: Profile,
    pub(super) score: f32,
}

/// One word in one item.
#[derive(Clone, Copy)]
struct Mention {
    place: Place,
    word: u16,
    profile: Profile,
    strength: f32,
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

/// How much each ranked word tells: the fewer items have it, the more.
pub(super) fn rarities(sight: &Sight, evidence: &Evidence) -> Vec<f32> {
    let items = sight.sessions.iter().map(|session| session.items).sum::<u64>() as f32;
    evidence.ranked.iter().map(|(word, hits)| word.weight * rarity(hits.len() as f32, items)).collect()
}

pub(super) fn score<'a>(sight: &'a Sight, evidence: &Evidence, dates: &Dates) -> Vec<Scored<'a>> {
    let in_one_session = |a, b| std::ptr::eq(sight.session(a), sight.session(b));
    let (among_items, sessions) = (rarities(sight, evidence), sight.sessions.len() as f32);
    let usual_items = sight.sessions.iter().map(|session| session.items).sum::<u64>() as f32 / sessions;
    let (mut mentions, mut among_sessions) = (Vec::new(), Vec::new());
    for (number, (word, hits)) in (0..).zip(&evidence.ranked) {
        mentions.extend(hits.iter().map(|hit| Mention::of(hit, number)));
        let having = hits.chunk_by(|a, b| in_one_session(a.place, b.place)).count();
        among_sessions.push(word.weight * rarity(having as f32, sessions));
    }
    mentions.sort_by_key(|mention| mention.place);

    let score = |mentions: &[Mention]| {
        let seen = sight.session(mentions[0].place);
        Scored {
            seen,
            items: score_items(mentions, &among_items),
            whole: score_whole(mentions, &among_sessions, seen.items as f32 / usual_items.max(1.0)),
            closeness: dates.closeness(&seen.active),
        }
    };
    mentions.chunk_by(|a, b| in_one_session(a.place, b.place)).map(score).collect()
}

impl Mention {
    fn of(&Hit { place, profile, repeats }: &Hit, word: u16) -> Self {
        Self { place, word, profile, strength: strength(profile, repeats.count()) }
    }
}

/// From 0 to 1, what it is worth that a word is `count` times in an item.
fn strength(profile: Profile, count: f32) -> f32 {
    if profile.is_prose() {
        PROSE_FLOOR + (1.0 - PROSE_FLOOR) * saturated(count, profile.text_bytes() / PROSE_BYTES)
    } else {
        PROSE_FLOOR * saturated(count, profile.text_bytes() / OUTPUT_BYTES)
    }
}

fn score_items(mentions: &[Mention], rarities: &[f32]) -> Vec<ScoredItem> {
    let items = Vec::from_iter(mentions.chunk_by(|a, b| a.place == b.place));
    let mut strengths = vec![0.0; rarities.len()];
    let score = |(index, own): (usize, &&[Mention])| {
        let Mention { place, profile, .. } = own[0];
        let before =
            index.checked_sub(1).map(|index| items[index]).filter(|it| it[0].place.is_just_before(place));
        let after = items.get(index + 1).copied().filter(|it| place.is_just_before(it[0].place));
        let nearby = || before.into_iter().chain(after).flatten();
        for mention in nearby() {
            let strength = &mut strengths[usize::from(mention.word)];
            *strength = f32::max(*strength, NEIGHBOUR_SHARE * mention.strength);
        }
        own.iter().for_each(|mention| strengths[usize::from(mention.word)] = mention.strength);
        let words = own.iter().chain(nearby()).map(|mention| usize::from(mention.word));
        let score = words.map(|word| rarities[word] * std::mem::take(&mut strengths[word])).sum();
        ScoredItem { place, profile, score }
    };
    items.iter().enumerate().map(score).collect()
}

/// Of all the output that has a word, only the best counts, so that many logs are no more than one.
fn score_whole(mentions: &[Mention], rarities: &[f32], length: f32) -> f32 {
    let mut counts = vec![(0.0, 0.0); rarities.len()];
    for mention in mentions {
        let (in_prose, in_output) = &mut counts[usize::from(mention.word)];
        if mention.profile.is_prose() {
            *in_prose += mention.strength;
        } else {
            *in_output = mention.strength.max(*in_output);
        }
    }
    let score = |((in_prose, in_output), rarity): ((f32, f32), &f32)| {
        rarity * saturated(in_prose + in_output, length)
    };
    counts.into_iter().zip(rarities).map(score).sum()
}

/// From 0 to 1, for a text that is `length` times as long as is usual.
fn saturated(count: f32, length: f32) -> f32 {
    count / (count + SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length))
}

fn rarity(having: f32, all: f32) -> f32 {
    (1.0 + ((all - having).max(0.0) + 0.5) / (having + 0.5)).ln()
}
