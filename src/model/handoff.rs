//! The mark in a session that was handed to another agent, by which any store can join it to its original.

use std::fmt;

use super::id::SessionId;
use super::identity::Uid;
use super::time::Millis;

/// A handoff mark.
///
/// The text form stays in other agents' files, so every future release must be able to parse it. It is safe
/// to use in a file name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handoff {
    pub(crate) original: SessionId,
    /// The last item that was handed over. The other agent's own items follow it.
    pub(crate) last: ItemName,
    /// The time of every record that raw wrote, and of none that the agent adds.
    pub(crate) at: Millis,
}

/// Identifies an item in three ways, because a redaction changes its uid and another store may give it
/// another number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ItemName {
    pub(crate) number: u32,
    pub(crate) created_at: Millis,
    pub(crate) uid: Uid,
}

impl Handoff {
    pub(crate) fn parse(mark: &str) -> Option<Self> {
        let fields: Vec<&str> = mark.split('_').collect();
        let ["raw", original, number, created_at, uid, at] = fields[..] else { return None };
        let last = ItemName {
            number: number.parse().ok()?,
            created_at: Millis(created_at.parse().ok()?),
            uid: Uid(uid.parse().ok()?),
        };
        Some(Self { original: original.parse().ok()?, last, at: Millis(at.parse().ok()?) })
    }
}

impl fmt::Display for Handoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { original, last: ItemName { number, created_at, uid }, at } = self;
        write!(f, "raw_{original}_{number}_{}_{}_{}", created_at.0, uid.0, at.0)
    }
}
