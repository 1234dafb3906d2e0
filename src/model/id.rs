//! Typed names for sessions, nodes and items. Each is parsed once, at the edge.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::error::{Error, IdKind};

/// The highest number that an item can have within its session.
pub(crate) const MAX_ITEM: u32 = 16_000_000;
/// How much of a malformed id an error repeats.
const MAX_QUOTED_CHARS: usize = 80;
const UUID_CHARS: usize = 36;

/// Names one session. Random rather than time-ordered, so short prefixes differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionId(pub(crate) Uuid);

/// Names one store, for as long as it exists. A backup has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(pub(crate) Uuid);

/// A session as a person types it: an id, the start of one, or `last`.
///
/// Only [`Store::resolve`](crate::Store::resolve) makes it a [`SessionId`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdPrefix(pub(crate) String);

/// Names a turn or a compaction within its session, such as `n12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) u32);

/// Names an item by position and content, such as `12-9f3a01bc`.
///
/// It stays valid as the session grows, and is refused once the item's content changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor {
    pub(crate) item: u32,
    pub(crate) checksum: u32,
}

/// Lets a model ask for the whole of a message that it was sent only part of, such as `r12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecallId(pub(crate) u32);

/// Where the next page of a listing starts. It stays valid while other processes append or delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(pub(crate) Position);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    List { activity: i64, key: i64 },
    History { session: i64, item: u32 },
    Feed { store: i64, change: i64 },
}

impl SessionId {
    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl Anchor {
    /// The anchor of an item whose content is not known.
    pub(crate) fn unknown(item: u32) -> Self {
        Self { item, checksum: 0 }
    }
}

impl IdPrefix {
    pub(crate) fn is_last(&self) -> bool {
        self.0 == "last"
    }
}

impl From<SessionId> for IdPrefix {
    fn from(id: SessionId) -> Self {
        Self(id.to_string())
    }
}

/// A 64-bit hash that is the same in every store and release.
pub(crate) fn stable_hash(parts: &[&[u8]]) -> i64 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    let [a, b, c, d, e, f, g, h, ..]: [u8; 32] = hash.finalize().into();
    i64::from_le_bytes([a, b, c, d, e, f, g, h])
}

pub(crate) fn random_i64() -> i64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}

fn malformed(what: IdKind, text: &str) -> Error {
    Error::Malformed { what, text: text.chars().take(MAX_QUOTED_CHARS).collect() }
}

pub(crate) fn item_number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|number| (1..=MAX_ITEM).contains(number))
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|_| malformed(IdKind::SessionId, text))
    }
}

impl FromStr for StoreId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|_| malformed(IdKind::StoreId, text))
    }
}

impl FromStr for IdPrefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let prefix = Self(text.trim().to_ascii_lowercase());
        let could_start_a_uuid = (1..=UUID_CHARS).contains(&prefix.0.len())
            && prefix.0.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
        if could_start_a_uuid || prefix.is_last() {
            Ok(prefix)
        } else {
            Err(malformed(IdKind::SessionId, text))
        }
    }
}

impl FromStr for NodeId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.strip_prefix('n').unwrap_or(text);
        item_number(digits).map(Self).ok_or_else(|| malformed(IdKind::NodeId, text))
    }
}

impl FromStr for RecallId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.strip_prefix('r')
            .and_then(item_number)
            .map(Self)
            .ok_or_else(|| malformed(IdKind::RecallId, text))
    }
}

impl FromStr for Anchor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (item, checksum) = text.split_once('-')?;
            if checksum.len() != 8 {
                return None;
            }
            Some(Self { item: item_number(item)?, checksum: u32::from_str_radix(checksum, 16).ok()? })
        };
        parse().ok_or_else(|| malformed(IdKind::Anchor, text))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (kind, numbers) = text.split_at_checked(1)?;
            let mut numbers = numbers.split('.').map(|digits| u64::from_str_radix(digits, 16).ok());
            let first = numbers.next()??.cast_signed();
            let second = numbers.next()??.cast_signed();
            let position = match kind {
                "s" => Position::List { activity: first, key: second },
                "h" => Position::History { session: first, item: second.try_into().ok()? },
                "c" => Position::Feed { store: first, change: second },
                _ => return None,
            };
            // The check digits make a mistyped cursor an error rather than another page.
            Some(Self(position)).filter(|cursor| cursor.to_string() == text)
        };
        parse().ok_or_else(|| malformed(IdKind::Cursor, text))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}

impl fmt::Display for RecallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:08x}", self.item, self.checksum)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = match self.0 {
            Position::List { activity, key } => format!("s{activity:x}.{key:x}"),
            Position::History { session, item } => format!("h{session:x}.{item:x}"),
            Position::Feed { store, change } => format!("c{store:x}.{change:x}"),
        };
        write!(f, "{body}.{:04x}", stable_hash(&[body.as_bytes()]) & 0xffff)
    }
}

macro_rules! serde_as_text {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

serde_as_text!(SessionId, StoreId, IdPrefix, NodeId, Anchor, RecallId, Cursor);

const MAX_SOURCE_CHARS: usize = 64;

pub(crate) fn is_source_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-_".contains(&byte);
    (1..=MAX_SOURCE_CHARS).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// An agent's name without its ending, as `claude` for `claude-code`. Either form names the agent.
pub(crate) fn short_agent_name(name: &str) -> &str {
    name.strip_suffix("-code").or(name.strip_suffix("-cli")).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "1a2b3c4d-0000-4000-8000-00000000abcd";

    fn reprinted<T: FromStr + fmt::Display>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|id| id.to_string())
    }

    #[test]
    fn a_node_id_is_an_item_number_with_an_optional_n() {
        for (text, printed) in [
            ("n12", Some("n12")),
            ("12", Some("n12")),
            ("n16000000", Some("n16000000")),
            ("n16000001", None),
            ("n0", None),
            ("r12", None),
            ("n", None),
        ] {
            assert_eq!(reprinted::<NodeId>(text).as_deref(), printed, "{text}");
        }
    }

    #[test]
    fn a_recall_id_needs_its_r() {
        for (text, printed) in [("r12", Some("r12")), ("12", None), ("r0", None)] {
            assert_eq!(reprinted::<RecallId>(text).as_deref(), printed, "{text}");
        }
    }

    #[test]
    fn an_anchor_has_a_number_and_eight_hex_digits() {
        assert_eq!("34-0000A53a".parse::<Anchor>().unwrap(), Anchor { item: 34, checksum: 0xa53a });
        assert_eq!(Anchor { item: 34, checksum: 0xa53a }.to_string(), "34-0000a53a");
        for text in ["34", "34-a53a", "34-06811a53a", "0-6811a53a", "34-6811a53g"] {
            assert_eq!(reprinted::<Anchor>(text), None, "{text}");
        }
    }

    #[test]
    fn a_prefix_is_the_start_of_a_uuid_or_the_word_last() {
        for (text, printed) in [
            (" 1A2b\n", Some("1a2b")),
            ("LAST", Some("last")),
            (UUID, Some(UUID)),
            (&format!("{UUID}0"), None),
            ("", None),
            ("1a%", None),
        ] {
            assert_eq!(reprinted::<IdPrefix>(text).as_deref(), printed, "{text}");
        }
    }

    #[test]
    fn a_cursor_keeps_its_text_form() {
        for (position, text) in [
            (Position::List { activity: 255, key: 2 }, "sff.2.23af"),
            (Position::History { session: 1, item: 12 }, "h1.c.8f49"),
            (Position::Feed { store: -1, change: 16 }, "cffffffffffffffff.10.ac4e"),
        ] {
            assert_eq!(Cursor(position).to_string(), text);
            assert_eq!(text.parse::<Cursor>().unwrap(), Cursor(position));
        }
    }

    #[test]
    fn a_mistyped_cursor_is_refused() {
        for text in ["sff.3.23af", "hff.2.23af", "sff.2", "sff.2.23af.0", "é", ""] {
            assert_eq!(reprinted::<Cursor>(text), None, "{text}");
        }
    }

    #[test]
    fn an_error_names_the_kind_of_id_and_quotes_only_its_start() {
        let error = "x".repeat(500).parse::<SessionId>().unwrap_err();
        assert_eq!(error.to_string(), format!("\"{}\" is not a valid session id", "x".repeat(80)));
    }

    #[test]
    fn the_stable_hash_never_changes_and_depends_on_where_parts_end() {
        assert_eq!(stable_hash(&[b"ab", b"c"]), -3_890_583_990_366_245_309);
        assert_eq!(stable_hash(&[b"a", b"bc"]), -4_701_539_523_273_913_702);
    }
}
