//! Telling a wrong clock from time that has really passed, so that a wrong clock erases and misdates nothing.
//!
//! The store remembers the last time that it trusted, in `store.seen_at`. It compares the clock with that time, and
//! is then in one of three states. In each example, the last trusted time is 1 March 2026.
//!
//! - [`ClockSkew::None`]: the clock is within 30 days of the trusted time. Say that it reads 9 March. The store
//!   trusts it, and the next write saves 9 March as the trusted time.
//!
//! - [`ClockSkew::Ahead`]: the clock is over 30 days later. Say that it reads 1 June. Either the laptop was off for
//!   three months or the clock is wrong, and the store cannot tell which. It notes in `store.doubted_at` when the
//!   doubt began, and meanwhile a sweep erases no expired session. If the clock reads 2 June a day later, it is
//!   trusted. If it goes back to March, the sessions that were dated June are given the present date.
//!
//! - [`ClockSkew::Behind`]: the clock is over 30 days earlier. Say that a flat battery has reset it to 2001. A session
//!   that is written now still sorts after all the others. It is marked as `misdated`, which keeps it from expiring,
//!   and is given the present date once the clock is right again. Waiting never makes the store trust such a clock.
//!
//! [`Store::prune`](crate::Store::prune) trusts the clock at once, in any state.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::Connection;

use super::queries::Queries;
use crate::model::error::Result;
use crate::model::time::{DAY_MILLIS, Millis};

/// A clock that is further than this from the last trusted time is doubted.
const TOLERANCE: i64 = 30 * DAY_MILLIS;
/// The start of 2026, before which there was no store.
const EARLIEST: Millis = Millis(1_767_225_600_000);

#[derive(Clone)]
pub(crate) struct Clock {
    read: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// False for a clock that the host program supplied. Such a program may mean to write in the past.
    is_system: bool,
}

/// How the clock compares with the last time that the store trusted. The module's header has examples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ClockSkew {
    #[default]
    None,
    /// The clock is far ahead. It is trusted once it has stayed there for a day, and until then nothing is erased.
    Ahead,
    /// The clock is far behind. It is trusted only on request, because that gives every session a new date.
    Behind,
}

/// One reading of the clock, with what the store remembers of earlier readings.
pub(in crate::store) struct ClockReading {
    pub(in crate::store) now: Millis,
    pub(in crate::store) skew: ClockSkew,
    /// The last time that the store trusted.
    seen_at: Millis,
    /// Whether `seen_at` was read from the store, and not estimated from its sessions.
    is_saved: bool,
    /// The clock is behind the trusted time, though perhaps not by enough to be doubted.
    is_slow: bool,
    /// What the clock read when it was first doubted.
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
        let seen_at = match saved {
            Some(seen_at) => seen_at,
            None => self.estimate_trusted_time(connection, now)?,
        };
        let skew = match now.0.saturating_sub(seen_at.0) {
            lead if lead > TOLERANCE => ClockSkew::Ahead,
            lead if lead < -TOLERANCE => ClockSkew::Behind,
            _ => ClockSkew::None,
        };
        let is_slow =
            skew == ClockSkew::Behind || self.is_system && seen_at.0.saturating_sub(now.0) > DAY_MILLIS;
        Ok(ClockReading { now, skew, seen_at, is_saved: saved.is_some(), is_slow, doubted_at })
    }

    /// The trusted time of a store that has recorded none: its latest activity, unless only one session is that far
    /// in the future.
    fn estimate_trusted_time(&self, connection: &Connection, now: Millis) -> Result<Millis> {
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
    pub(in crate::store) fn needs_recording(&self) -> bool {
        if !self.is_saved {
            return true;
        }
        match self.skew {
            ClockSkew::None => self.was_doubted() || self.now.0 - self.seen_at.0 > DAY_MILLIS,
            ClockSkew::Ahead => !(0..DAY_MILLIS).contains(&self.doubted_for()),
            ClockSkew::Behind => self.doubted_at.is_none_or(|since| since > self.seen_at),
        }
    }

    /// Saves what this reading changes: a new trusted time, or the start of a doubt.
    pub(in crate::store) fn record(&self, transaction: &Connection) -> Result<()> {
        if !self.needs_recording() {
            return Ok(());
        }
        match self.skew {
            ClockSkew::None => self.trust(transaction),
            // `needs_recording` has already ruled out a doubt that is less than a day old.
            ClockSkew::Ahead if (0..=TOLERANCE).contains(&self.doubted_for()) => self.trust(transaction),
            // The clock has only just jumped ahead, or has jumped again since it was first doubted.
            ClockSkew::Ahead => {
                self.redate(transaction)?;
                self.begin_doubt(transaction)
            }
            ClockSkew::Behind => self.begin_doubt(transaction),
        }
    }

    fn begin_doubt(&self, transaction: &Connection) -> Result<()> {
        transaction.run("UPDATE store SET seen_at = ?, doubted_at = ?", (self.seen_at, self.now)).map(drop)
    }

    /// Saves the clock's time as the trusted time, and corrects the dates that were given while it was doubted.
    pub(in crate::store) fn trust(&self, transaction: &Connection) -> Result<()> {
        if self.was_doubted() {
            self.redate(transaction)?;
        }
        transaction.run("UPDATE store SET seen_at = ?, doubted_at = NULL", [self.now]).map(drop)
    }

    /// The `last_activity_at` for a session that is written at time `at`. If the clock is slow, this is just after
    /// every other session's, so that the session still sorts as the newest.
    pub(in crate::store) fn activity(&self, transaction: &Connection, at: Millis) -> Result<Millis> {
        if !self.is_slow {
            return Ok(at);
        }
        let sql =
            "SELECT max(?1, coalesce(max(last_activity_at), ?1)) + 1 FROM sessions WHERE stage = 'listed'";
        transaction.value(sql, [self.seen_at])
    }

    /// Returns `time`, which comes from another machine's clock, or the present if `time` is far in the future.
    pub(in crate::store) fn not_in_future(&self, time: Millis) -> Millis {
        let present = self.now.max(self.seen_at);
        if time.0.saturating_sub(present.0) > TOLERANCE { present } else { time }
    }

    /// Moves the sessions that a wrong clock dated to just before now, and keeps their order.
    fn redate(&self, transaction: &Connection) -> Result<()> {
        let sql = "UPDATE sessions SET last_activity_at = ?1 - later, created_at = min(created_at, ?1 - later), misdated = FALSE
                   FROM (SELECT key AS wrong, row_number() OVER (ORDER BY last_activity_at DESC, key DESC) AS later
                         FROM sessions WHERE misdated OR last_activity_at > ?1 + ?2)
                   WHERE key = wrong";
        transaction.run(sql, (self.now, TOLERANCE)).map(drop)
    }

    /// For how many milliseconds the clock has been doubted, or `i64::MAX` if no doubt has been recorded.
    fn doubted_for(&self) -> i64 {
        self.doubted_at.map_or(i64::MAX, |since| self.now.0.saturating_sub(since.0))
    }
}
