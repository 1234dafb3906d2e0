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

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "1a2b3c4d-0000-4000-8000-00000000abcd";

    #[test]
    fn a_mark_keeps_its_text_form() {
        let text = format!("raw_{ID}_7_1000_-42_2000");
        let last = ItemName { number: 7, created_at: Millis(1000), uid: Uid(-42) };
        let mark = Handoff { original: ID.parse().unwrap(), last, at: Millis(2000) };
        assert_eq!(mark.to_string(), text);
        assert_eq!(Handoff::parse(&text), Some(mark));
    }

    #[test]
    fn other_text_is_not_a_mark() {
        for text in [
            "brave-otter",
            "raw_1a2b_7_1000_-42_2000",
            &format!("war_{ID}_7_1000_-42_2000"),
            &format!("raw_{ID}_7_1000_-42"),
            &format!("raw_{ID}_7_1000_-42_2000_1"),
            &format!("raw_{ID}_-7_1000_-42_2000"),
        ] {
            assert_eq!(Handoff::parse(text), None, "{text}");
        }
    }
}
