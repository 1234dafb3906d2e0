//! The time that a question names, and how close a session is to it.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;

use crate::model::calendar::{Days, MAX_WORDS};
use crate::model::time::{DAY_MILLIS, Millis};

/// A session this far from the date gets half the credit, as people misremember, and speak of a day after it.
const HALF_CREDIT_DAYS: f32 = 3.0;

#[derive(Default)]
pub(in crate::store::search) struct Dates(Vec<RangeInclusive<Millis>>);

impl Dates {
    pub(super) fn named_in(query: &str, now: Millis) -> Self {
        let query = query.to_ascii_lowercase();
        let words = query.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        let words = Vec::from_iter(words.filter(|word| !matches!(*word, "" | "of" | "the")));
        let zone = TimeZone::system();
        let today = zone.to_datetime(now.into()).date();
        // The longest name wins, so that `14 march 2025` is not taken for all of March. Then the last one does,
        // so that `in march 14` is not either.
        let phrases = (1..=MAX_WORDS).rev().flat_map(|length| words.windows(length).rev());
        let named = phrases.map(|phrase| Days::named(phrase, today)).find(|days| !days.is_empty());
        let periods = named.into_iter().flatten().filter_map(|days| days.in_zone(&zone));
        Self(periods.map(|period| period.start.into()..=Millis(Millis::from(period.end).0 - 1)).collect())
    }

    /// 1 for a session that was going on at a named time, and towards 0 the further it is from any.
    pub(in crate::store::search) fn closeness(&self, active: &RangeInclusive<Millis>) -> f32 {
        let closeness = |named: &RangeInclusive<Millis>| {
            let gap =
                named.start().max(active.start()).0.saturating_sub(named.end().min(active.end()).0).max(0);
            1.0 / (1.0 + gap as f32 / DAY_MILLIS as f32 / HALF_CREDIT_DAYS)
        };
        self.0.iter().map(closeness).fold(0.0, f32::max)
    }
}
