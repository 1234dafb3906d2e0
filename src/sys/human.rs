//! Sizes, times and counts as people read them.

use std::path::Path;

use crate::sys::folders;
use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const MINUTE_SECONDS: i64 = 60;
const HOUR_SECONDS: i64 = 60 * MINUTE_SECONDS;
const DAY_SECONDS: i64 = 24 * HOUR_SECONDS;
const WEEK_SECONDS: i64 = 7 * DAY_SECONDS;

/// `1 session`, `2 sessions`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(number)),
    }
}

/// `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `98,765`, `1.23M`, `45.6B`: at most seven columns.
pub(crate) fn abridged(number: u64) -> String {
    match number {
        0..1_000_000 => grouped(number),
        1_000_000..999_995_000 => format!("{:.2}M", number as f64 / 1e6),
        _ => format!("{:.2}B", number as f64 / 1e9),
    }
}

/// `512 B`, `1.5 kB`, `20.0 MB`.
pub(crate) fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// `just now`, `5m ago`, `3d ago`, and after a week the date.
pub(crate) fn age(time: Timestamp) -> String {
    match Timestamp::now().as_second() - time.as_second() {
        ..MINUTE_SECONDS => "just now".to_owned(),
        seconds @ ..WEEK_SECONDS => format!("{} ago", span(seconds)),
        _ => TimeZone::system().to_datetime(time).date().to_string(),
    }
}

/// `2026-12-25 14:03`, in the system's time zone.
pub(crate) fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `2026-03-14`, in the local time zone.
pub(crate) fn local_date(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).date().to_string()
}

/// `5m`, `3h`, `2d`: rounded to the nearest unit, and at least `1m`.
pub(crate) fn span(seconds: i64) -> String {
    let rounded = |unit: i64| ((seconds + unit / 2) / unit).max(1);
    if rounded(MINUTE_SECONDS) < 60 {
        format!("{}m", rounded(MINUTE_SECONDS))
    } else if rounded(HOUR_SECONDS) < 24 {
        format!("{}h", rounded(HOUR_SECONDS))
    } else {
        format!("{}d", rounded(DAY_SECONDS))
    }
}

/// A folder with `~` for the home folder, or `(no folder)` if the path is empty.
pub(crate) fn folder(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let home = folders::home().filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(below) if below.as_os_str().is_empty() => "~".to_owned(),
        Some(below) => Path::new("~").join(below).display().to_string(),
        None if path.as_os_str().is_empty() => "(no folder)".to_owned(),
        None => path.display().to_string(),
    }
}

/// `a, b and 3 more`, with at most `most` of the names.
pub(crate) fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest @ [_, ..])) => {
            format!("{} and {} more", shown.join(", "), grouped(rest.len() as u64))
        }
        _ => names.join(", "),
    }
}

/// An error followed by each of its causes.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_of_one_is_singular() {
        for (number, text) in [(0, "0 runs"), (1, "1 run"), (1_002_003, "1,002,003 runs")] {
            assert_eq!(count(number, "run"), text);
        }
    }

    #[test]
    fn an_abridged_number_changes_unit_before_it_outgrows_seven_columns() {
        for (number, text) in [
            (999, "999"),
            (999_999, "999,999"),
            (1_000_000, "1.00M"),
            (999_994_999, "999.99M"),
            (999_995_000, "1.00B"),
        ] {
            assert_eq!(abridged(number), text);
        }
    }

    #[test]
    fn sizes_are_in_decimal_units() {
        assert_eq!([512, 1500, 20_000_000].map(bytes), ["512 B", "1.5 kB", "20.0 MB"]);
    }

    #[test]
    fn a_span_changes_unit_before_it_rounds_to_60m_or_24h() {
        for (seconds, text) in [
            (0, "1m"),
            (90, "2m"),
            (3569, "59m"),
            (3570, "1h"),
            (84_599, "23h"),
            (84_600, "1d"),
            (129_600, "2d"),
        ] {
            assert_eq!(span(seconds), text, "{seconds}");
        }
    }
}
