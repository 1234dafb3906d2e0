//! Time at the precision that a store keeps.

use jiff::Timestamp;

pub(crate) const DAY_MILLIS: i64 = 86_400_000;

/// A time, in Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Millis(pub(crate) i64);

impl From<Timestamp> for Millis {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl From<Millis> for Timestamp {
    /// A time that is out of range reads as the epoch, so that the rest of a damaged row can still be shown.
    fn from(time: Millis) -> Self {
        Self::from_millisecond(time.0).unwrap_or_default()
    }
}
