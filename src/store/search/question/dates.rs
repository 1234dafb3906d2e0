//! The time that a question names: `2026-03-14`, `14 March`, `March 2026`, `in 2025`, `yesterday` or `last week`.
//!
//! Days are taken in UTC. A session that is a few hours off is still close.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::model::time::{DAY_MILLIS, Millis};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// A date with no year is sought in this many.
const YEARS_BACK: i16 = 10;
/// A session this far from the date gets half the credit, as people misremember, and speak of a day after it.
const HALF_CREDIT_DAYS: f32 = 3.0;

#[derive(Default)]
pub(in crate::store::search) struct Dates(Vec<RangeInclusive<Millis>>);

impl Dates {
    pub(super) fn named_in(query: &str, now: Millis) -> Self {
        let query = query.to_ascii_lowercase();
        let words = query.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        let words = Vec::from_iter(words.filter(|word| !matches!(*word, "" | "of" | "the")));
        let today = TimeZone::UTC.to_datetime(Timestamp::from(now)).date();
        let days = (0..words.len()).map(|at| days_at(&words, at, today)).find(|days| !days.is_empty());
        let millis = |day: Date| TimeZone::UTC.to_timestamp(day.into()).ok().map(Millis::from);
        let period = |(first, last)| Some(millis(first)?..=Millis(millis(last)?.0 + DAY_MILLIS - 1));
        Self(days.into_iter().flatten().filter_map(period).collect())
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

/// Whether `word` can only be part of a date, so that there is no use in guessing at what else it could be.
pub(super) fn is_date_word(word: &str) -> bool {
    MONTHS.contains(&word) || year(word).is_some() || matches!(word, "today" | "yesterday")
}

/// The first and last day of each period that the word `at` may name with its neighbours.
fn days_at(words: &[&str], at: usize, today: Date) -> Vec<(Date, Date)> {
    let word =
        |offset: isize| at.checked_add_signed(offset).and_then(|at| words.get(at)).copied().unwrap_or("");
    let ago = |days: i64| today.saturating_sub(days.days());
    if let Ok(day) = Date::strptime("%F", word(0)) {
        return vec![(day, day)];
    }
    if let Some(month) = month(word(0)) {
        let day = day(word(1)).or(day(word(-1)));
        let year = year(word(1)).or(year(word(2)).filter(|_| day.is_some()));
        // Alone, `may` and `march` are more often verbs.
        if day.is_some() || year.is_some() || matches!(word(-1), "in" | "last" | "during" | "early" | "late")
        {
            let years = year.map_or(today.year() - YEARS_BACK..=today.year(), |year| year..=year);
            let firsts = years.filter_map(|year| Date::new(year, month, day.unwrap_or(1)).ok());
            return firsts
                .map(|first| (first, if day.is_some() { first } else { first.last_of_month() }))
                .collect();
        }
    }
    let new_year = year(word(0)).and_then(|year| Date::new(year, 1, 1).ok());
    Vec::from_iter(match (word(-1), word(0)) {
        (_, "today") => Some((today, today)),
        (_, "yesterday") => Some((ago(1), ago(1))),
        ("this", "week") => Some((ago(6), today)),
        ("last", "week") => Some((ago(13), ago(3))),
        ("this", "month") => Some((today.first_of_month(), today)),
        ("last", "month") => Some(ago(today.day().into())).map(|last| (last.first_of_month(), last)),
        ("in" | "during", _) => new_year.map(|first| (first, first.last_of_year())),
        _ => None,
    })
}

fn month(word: &str) -> Option<i8> {
    (1..).zip(MONTHS).find(|(_, name)| word == *name || word == &name[..3]).map(|(month, _)| month)
}

fn day(word: &str) -> Option<i8> {
    let number = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    number.parse().ok().filter(|day| (1..=31).contains(day))
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (2000..2100).contains(year))
}
