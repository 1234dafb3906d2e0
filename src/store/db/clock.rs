//! Telling a wrong clock from time that has passed, so that it erases nothing and misplaces nothing.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::Connection;

use super::queries::Queries;
use crate::model::error::Result;
use crate::model::time::{DAY_MILLIS, Millis};

/// A clock that is further than this from the last time that the store believed is doubted.
const TOLERANCE: i64 = 30 * DAY_MILLIS;
/// The start of 2026, before which there was no store.
const EARLIEST: Millis = Millis(1_767_225_600_000);

#[derive(Clone)]
pub(crate) struct Clock {
    read: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// A program that brings its own clock may mean to write in the past.
    is_system: bool,
}

/// How the clock stands to the last time that the store believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ClockSkew {
    #[default]
    None,
    /// It is believed once it has stayed there for a day. Until then nothing is erased.
    Ahead,
    /// It is believed only when told to be, as that gives every session a new date.
    Behind,
}

/// The clock, beside what a store remembers of it.
pub(in crate::store) struct ClockReading {
    pub(in crate::store) now: Millis,
    pub(in crate::store) skew: ClockSkew,
    seen_at: Millis,
    is_saved: bool,
    /// It is behind, though perhaps not by enough to be doubted.
    is_slow: bool,
    doubted_at: Option<Millis>,
}

impl Default for Clock {
    fn default() -> Self {
        Self { read: Arc::new(Timestamp::now), is_system: true }
    }
}

impl Clock {
    pub(in crate::store) fn new(read: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { read: Arc::new(read), is_system: false }
    }

    pub(in crate::store) fn now(&self) -> Millis {
        (self.read)().into()
    }

    pub(in crate::store) fn reading(&self, connection: &Connection) -> Result<ClockReading> {
        let now = self.now();
        let saved =
            connection.first("SELECT seen_at, doubted_at FROM store", [], |row| Ok(row.try_into()?))?;
        let (saved, doubted_at): (Option<Millis>, _) = saved.unwrap_or_default();
        let seen_at = saved.map_or_else(|| self.first_seen(connection, now), Ok)?;
        let skew = match now.0.saturating_sub(seen_at.0) {
            lead if lead > TOLERANCE => ClockSkew::Ahead,
            lead if lead < -TOLERANCE => ClockSkew::Behind,
            _ => ClockSkew::None,
        };
        let is_slow =
            skew == ClockSkew::Behind || self.is_system && seen_at.0.saturating_sub(now.0) > DAY_MILLIS;
        Ok(ClockReading { now, skew, seen_at, is_saved: saved.is_some(), is_slow, doubted_at })
    }

    /// For a store that has recorded no time: its latest activity, unless that is alone in the far future.
    fn first_seen(&self, connection: &Connection, now: Millis) -> Result<Millis> {
        let sql = "SELECT last_activity_at FROM sessions WHERE stage = 'listed' ORDER BY last_activity_at DESC LIMIT 2";
        let seen_at = match connection.column::<Millis>(sql, [])?[..] {
            [latest, other] if latest.0.saturating_sub(now.0) > TOLERANCE => other,
            [latest, ..] => latest,
            [] => now,
        };
        Ok(if self.is_system { seen_at.max(EARLIEST) } else { seen_at })
    }
}

impl ClockReading {
    /// Whether some sessions may be waiting for a true date.
    pub(in crate::store) fn was_doubted(&self) -> bool {
        self.doubted_at.is_some()
    }

    /// Whether [`Self::record`] has anything to write.
    pub(in crate::store) fn is_news(&self) -> bool {
        !self.is_saved
            || match self.skew {
                ClockSkew::None => self.was_doubted() || self.now.0 - self.seen_at.0 > DAY_MILLIS,
                ClockSkew::Ahead => !(0..DAY_MILLIS).contains(&self.doubted_for()),
                ClockSkew::Behind => self.doubted_at.is_none_or(|since| since > self.seen_at),
            }
    }

    pub(in crate::store) fn record(&self, transaction: &Connection) -> Result<()> {
        let doubt = || {
            transaction
                .run("UPDATE store SET seen_at = ?, doubted_at = ?", (self.seen_at, self.now))
                .map(drop)
        };
        match self.skew {
            _ if !self.is_news() => Ok(()),
            ClockSkew::None => self.believe(transaction),
            ClockSkew::Ahead if (0..=TOLERANCE).contains(&self.doubted_for()) => self.believe(transaction),
            ClockSkew::Ahead => self.redate(transaction).and_then(|()| doubt()),
            ClockSkew::Behind => doubt(),
        }
    }

    /// Takes the clock to be right.
    pub(in crate::store) fn believe(&self, transaction: &Connection) -> Result<()> {
        if self.was_doubted() {
            self.redate(transaction)?;
        }
        transaction.run("UPDATE store SET seen_at = ?, doubted_at = NULL", [self.now]).map(drop)
    }

    /// When a session that is written `at` this clock's time was last active: after every other, whatever the clock says.
    pub(in crate::store) fn activity(&self, transaction: &Connection, at: Millis) -> Result<Millis> {
        if !self.is_slow {
            return Ok(at);
        }
        let sql =
            "SELECT max(?1, coalesce(max(last_activity_at), ?1)) + 1 FROM sessions WHERE stage = 'listed'";
        transaction.value(sql, [self.seen_at])
    }

    /// A time from another clock, or the present if that clock was far ahead.
    pub(in crate::store) fn not_in_future(&self, time: Millis) -> Millis {
        let present = self.now.max(self.seen_at);
        if time.0.saturating_sub(present.0) > TOLERANCE { present } else { time }
    }

    /// Dates the sessions that a wrong clock dated to just now, in the order that they had.
    fn redate(&self, transaction: &Connection) -> Result<()> {
        let sql = "UPDATE sessions SET last_activity_at = ?1 - later, created_at = min(created_at, ?1 - later), misdated = FALSE
                   FROM (SELECT key AS wrong, row_number() OVER (ORDER BY last_activity_at DESC, key DESC) AS later
                         FROM sessions WHERE misdated OR last_activity_at > ?1 + ?2)
                   WHERE key = wrong";
        transaction.run(sql, (self.now, TOLERANCE)).map(drop)
    }

    fn doubted_for(&self) -> i64 {
        self.doubted_at.map_or(i64::MAX, |since| self.now.0.saturating_sub(since.0))
    }
}
