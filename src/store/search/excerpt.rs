//! Finding the place in an item to show.

use std::ops::{ControlFlow, Range};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::document::{self, SEARCHED_BYTES};
use super::matcher::Matcher;
use super::question::Phrase;
use super::words::Spelling;
use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::message::Role;
use crate::store::read::chunks::Ends;
use crate::store::{Item, Store};
use crate::sys::text;

const EXCERPT_CHARS: usize = 320;
/// How much comes before the match, and how close matches must be to count as one place.
const LEAD_CHARS: usize = 80;
const NEAR_BYTES: usize = 200;
const MIN_BYTES_AFTER_MATCH: usize = 100;
/// Once something has matched, how much further a better place is looked for.
const LOOK_ON_BYTES: usize = 32 << 10;

/// Up to 320 characters of an item, around a match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The anchor of the item.
    pub anchor: Anchor,
    /// The node that holds the item.
    pub node: NodeId,
    /// The role of the item's message.
    pub role: Role,
    /// How many characters of the item come before `text`.
    pub start: u64,
    /// How many characters the whole item has.
    pub total_chars: u64,
    /// What [`Store::read`] returns from `start`. It is empty if the item can no longer be read.
    pub text: String,
    /// The bytes of `text` that match, in order and not overlapping.
    #[serde(skip)]
    pub highlights: Vec<Range<usize>>,
    /// When the item was saved.
    pub created_at: Timestamp,
    /// The agent that the message was said in, such as `claude-code` or `raw`.
    pub agent: String,
    /// The Git branch that was checked out, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The delegated run that holds the item, if that is not the session itself. [`Store::read`] takes either id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_run: Option<SessionId>,
    /// The items before this one, in reading order, as many as [`SearchQuery::context`](crate::SearchQuery::context)
    /// asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Excerpt>,
    /// The items after this one, likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Excerpt>,
}

/// What to mark in a text, and what to choose the place by.
pub(super) struct Marker<'a> {
    all: Matcher<'a>,
    /// Those phrases that are worth something, and how much.
    telling: Matcher<'a>,
    worths: Vec<f32>,
}

impl Excerpt {
    /// `agent` stands in if the item does not know its own.
    pub(super) fn of(store: &Store, item: &Item, agent: &str, marker: &Marker) -> Result<Self> {
        let content = &item.message.content;
        let Ends { head, tail } = match store.ends(content, SEARCHED_BYTES) {
            Ok(ends) if !item.damaged => ends,
            Err(error) if !error.is_gap() => return Err(error),
            _ => Ends { head: String::new(), tail: String::new() },
        };
        let total_chars = content.chars();
        let spellings = document::spellings(item.message.role, &head);
        let readings =
            [&head, &tail].into_iter().flat_map(|end| spellings.iter().map(move |&spelling| (end, spelling)));
        let (source, spelling, place) = readings
            .filter_map(|(end, spelling)| Some((end, spelling, marker.best_place(end, spelling)?)))
            .next()
            .unwrap_or((&head, spellings[0], 0));
        let skipped = if std::ptr::eq(source, &head) { 0 } else { total_chars - tail.chars().count() as u64 };

        // Near the end of the item, more of what comes before fits.
        let lead = LEAD_CHARS.max(EXCERPT_CHARS - source[place..].chars().take(EXCERPT_CHARS).count());
        let from = source[..place].char_indices().rev().take(lead).last().map_or(place, |(index, _)| index);
        let from = match source[from..place].find([' ', '\n']) {
            Some(space) if from > 0 => from + space + 1,
            _ => from,
        };
        let text = whole_words(&source[from..], place - from);
        Ok(Self {
            anchor: item.anchor,
            node: item.node,
            role: item.message.role,
            start: skipped + source[..from].chars().count() as u64,
            total_chars,
            highlights: marker.highlights(text, spelling),
            text: text.to_owned(),
            created_at: item.created_at,
            agent: item.provenance.agent.as_deref().unwrap_or(agent).to_owned(),
            branch: item.provenance.branch.clone().map(|branch| store.masked(branch)),
            delegated_run: None,
            before: Vec::new(),
            after: Vec::new(),
        })
    }

    /// The text in pieces, each with whether it is a match.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        pieces(&self.text, &self.highlights)
    }
}

/// As much of the start of `text` as an excerpt has room for. It ends at a space, unless the last one is close to the
/// match at byte `place`, as it may be in a long name or in an unspaced script.
fn whole_words(text: &str, place: usize) -> &str {
    let (start, rest) = text::split_chars(text, EXCERPT_CHARS);
    if rest.is_empty() || rest.starts_with(char::is_whitespace) {
        return start;
    }
    match start.rfind(char::is_whitespace) {
        Some(space) if space > place + MIN_BYTES_AFTER_MATCH => start[..space].trim_end(),
        _ => start,
    }
}

/// `text` in pieces, each with whether it is one of the `highlights`.
pub(in crate::store) fn pieces<'a>(
    text: &'a str,
    highlights: &[Range<usize>],
) -> impl Iterator<Item = (&'a str, bool)> {
    let edges = highlights.iter().flat_map(|range| [range.start, range.end]).chain([text.len()]);
    let mut from = 0;
    edges.enumerate().filter_map(move |(index, to)| {
        Some((text.get(std::mem::replace(&mut from, to)..to)?, index % 2 == 1))
    })
}

impl<'a> Marker<'a> {
    pub(super) fn new(phrases: impl Iterator<Item = (&'a Phrase, f32)> + Clone) -> Self {
        let (telling, worths): (Vec<_>, _) = phrases.clone().filter(|&(_, worth)| worth > 0.0).unzip();
        Self { all: Matcher::new(phrases.map(|(phrase, _)| phrase)), telling: Matcher::new(telling), worths }
    }

    pub(super) fn highlights(&self, text: &str, spelling: Spelling) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        self.all.find(text, spelling, |_, mut span| {
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end >= span.start) {
                span = span.start.min(earlier.start)..span.end.max(earlier.end);
            }
            spans.push(span);
            ControlFlow::Continue(())
        });
        spans
    }

    /// The byte at which the phrases that are near each other are worth the most, as early as can be.
    fn best_place(&self, text: &str, spelling: Spelling) -> Option<usize> {
        let mut latest = vec![None; self.worths.len()];
        let most = self.worths.iter().sum::<f32>();
        let mut best: Option<(f32, usize)> = None;
        self.telling.find(text, spelling, |phrase, span| {
            latest[phrase] = Some(span.start);
            let near = latest.iter().zip(&self.worths).filter_map(|(start, worth)| {
                start.filter(|start| start + NEAR_BYTES >= span.start).map(|start| (worth, start))
            });
            let here =
                near.fold((0.0, span.start), |(sum, first), (worth, start)| (sum + worth, first.min(start)));
            let (worth, start) = *best.insert(best.filter(|best| best.0 >= here.0).unwrap_or(here));
            if worth >= most || span.start > start + LOOK_ON_BYTES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        best.map(|(_, start)| start)
    }
}
