//! The days that some words name, such as `2026-03-14`, `14 march` or `last week`. Filters and questions share this.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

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
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// A date with no year may be in this year, or in as many before it.
const YEARS_BACK: i16 = 10;
/// The most words that a date can be written in.
pub(crate) const MAX_WORDS: usize = 3;

/// Some whole days in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Days {
    first: Date,
    last: Date,
}

impl Days {
    /// The days that these lower-case `words` name, all of them together. A date with no year gives one
    /// result for each recent year, oldest first.
    pub(crate) fn named(words: &[&str], today: Date) -> Vec<Self> {
        let monday = today.saturating_sub(today.weekday().to_monday_zero_offset().days());
        let one = match *words {
            ["today"] => Some(Self::day(today)),
            ["yesterday"] => today.yesterday().ok().map(Self::day),
            ["this", "week"] => Some(Self { first: monday, last: today }),
            ["last", "week"] => {
                Some(Self { first: monday.saturating_sub(7.days()), last: monday.saturating_sub(1.day()) })
            }
            ["this", "month"] => Some(Self { first: today.first_of_month(), last: today }),
            ["last", "month"] => today.first_of_month().yesterday().ok().map(Self::month),
            ["in" | "during", word] if let Some(year) = year(word) => {
                Date::new(year, 1, 1).ok().map(|first| Self { first, last: first.last_of_year() })
            }
            [word] => Self::in_figures(word),
            _ => return Self::with_month_name(words, today),
        };
        Vec::from_iter(one)
    }

    /// The latest such day for `monday`, which may be today, and the latest before today for `last monday`.
    pub(crate) fn weekday(words: &[&str], today: Date) -> Option<Self> {
        let (name, latest) = match *words {
            [name] => (name, today),
            ["last", name] => (name, today.yesterday().ok()?),
            _ => return None,
        };
        let (wanted, _) = (0..).zip(WEEKDAYS).find(|(_, day)| name == *day || name == &day[..3])?;
        let days_back = (latest.weekday().to_monday_zero_offset() - wanted).rem_euclid(7);
        Some(Self::day(latest.saturating_sub(days_back.days())))
    }

    /// From the start of the first day to the end of the last, in `zone`.
    pub(crate) fn in_zone(self, zone: &TimeZone) -> Option<Range<Timestamp>> {
        let start_of = |day: Date| zone.to_timestamp(day.into()).ok();
        Some(start_of(self.first)?..start_of(self.last.tomorrow().ok()?)?)
    }

    pub(crate) fn has_begun(self, today: Date) -> bool {
        self.first <= today
    }

    /// `2026-03-14` or `2026-03`.
    fn in_figures(word: &str) -> Option<Self> {
        let days = match Date::strptime("%F", word) {
            Ok(day) => Self::day(day),
            Err(_) => Self::month(Date::strptime("%F", format!("{word}-01")).ok()?),
        };
        // `26-03-14` would be read as a day in the year 26.
        (days.first.year() > 99).then_some(days)
    }

    /// `14 march`, `march 14 2026`, `march 2026` or `in march`. Alone, `may` and `march` are more often verbs.
    fn with_month_name(words: &[&str], today: Date) -> Vec<Self> {
        let (words, named_year) = match words {
            [rest @ .., last] if let Some(year) = year(last) => (rest, Some(year)),
            _ => (words, None),
        };
        let (month, day) = match *words {
            [name] if named_year.is_some() => (month(name), None),
            ["in" | "during" | "last" | "early" | "late", name] => (month(name), None),
            [name, number] | [number, name] if let Some(day) = day(number) => (month(name), Some(day)),
            _ => (None, None),
        };
        let Some(month) = month else { return Vec::new() };
        let years = named_year.map_or(today.year() - YEARS_BACK..=today.year(), |year| year..=year);
        let firsts = years.filter_map(|year| Date::new(year, month, day.unwrap_or(1)).ok());
        firsts.map(if day.is_some() { Self::day } else { Self::month }).collect()
    }

    fn day(day: Date) -> Self {
        Self { first: day, last: day }
    }

    fn month(within: Date) -> Self {
        Self { first: within.first_of_month(), last: within.last_of_month() }
    }
}

/// Whether `word` is most likely part of a date.
pub(crate) fn is_date_word(word: &str) -> bool {
    MONTHS.contains(&word) || year(word).is_some() || matches!(word, "today" | "yesterday")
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

#[cfg(test)]
mod tests {
    use super::*;

    /// As of Thursday, 31 December 2026.
    fn named(text: &str) -> Vec<String> {
        let days = Days::named(&Vec::from_iter(text.split(' ')), jiff::civil::date(2026, 12, 31));
        days.iter().map(|days| format!("{} {}", days.first, days.last)).collect()
    }

    #[test]
    fn words_name_whole_days() {
        for (text, days) in [
            ("yesterday", "2026-12-30 2026-12-30"),
            ("this week", "2026-12-28 2026-12-31"),
            ("last week", "2026-12-21 2026-12-27"),
            ("last month", "2026-11-01 2026-11-30"),
            ("2024-02", "2024-02-01 2024-02-29"),
            ("2026-03-14", "2026-03-14 2026-03-14"),
            ("14th march 2025", "2025-03-14 2025-03-14"),
            ("mar 14 2025", "2025-03-14 2025-03-14"),
            ("march 2025", "2025-03-01 2025-03-31"),
            ("in 2025", "2025-01-01 2025-12-31"),
        ] {
            assert_eq!(named(text), [days], "{text}");
        }
    }

    #[test]
    fn a_date_with_no_year_is_given_for_each_year_that_has_it() {
        assert_eq!(
            named("29 february"),
            ["2016-02-29 2016-02-29", "2020-02-29 2020-02-29", "2024-02-29 2024-02-29"]
        );
        assert_eq!(named("in may").len(), 11);
    }

    #[test]
    fn a_weekday_is_the_latest_such_day() {
        let thursday = jiff::civil::date(2026, 12, 31);
        for (text, day) in [("monday", 28), ("fri", 25), ("thursday", 31), ("last thursday", 24)] {
            let days = Days::weekday(&Vec::from_iter(text.split(' ')), thursday);
            assert_eq!(days, Some(Days::day(jiff::civil::date(2026, 12, day))), "{text}");
        }
    }

    #[test]
    fn other_words_name_nothing() {
        for text in ["may", "2025", "26-03-14", "2026-13", "30 february", "in time", "14 2026", ""] {
            assert_eq!(named(text), [""; 0], "{text}");
        }
    }
}
