//! The bytes of a message: held here if small, named by their checksum if large.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use crate::sys::text;

/// Content over this many bytes is stored as a payload file.
pub(crate) const INLINE_LIMIT: usize = 32 << 10;

/// The most bytes that one item can hold: 1 GiB.
pub const MAX_ITEM_BYTES: u64 = 1 << 30;

/// Any bytes, usually text.
///
/// Large content comes back from a store as a reference, so that holding a message costs little.
/// [`Store::text`](crate::Store::text) and its neighbours read either kind. A reference is also
/// serialized as one, and means something only to its own store.
/// [`Store::with_content`](crate::Store::with_content) replaces the references in a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content(pub(crate) Held);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Inline(Vec<u8>),
    Payload(Payload),
}

pub(crate) type Sha256Sum = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Payload {
    #[serde(with = "hex")]
    pub(crate) sha256: Sha256Sum,
    pub(crate) bytes: u64,
    pub(crate) chars: u64,
}

impl Content {
    /// The size in bytes.
    pub fn len(&self) -> u64 {
        match &self.0 {
            Held::Inline(bytes) => bytes.len() as u64,
            Held::Payload(payload) => payload.bytes,
        }
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size in characters, where bytes that are not UTF-8 read as U+FFFD.
    pub fn chars(&self) -> u64 {
        match &self.0 {
            Held::Inline(bytes) => text::count_chars(bytes),
            Held::Payload(payload) => payload.chars,
        }
    }

    /// The bytes, unless they are in a payload file.
    pub fn inline(&self) -> Option<&[u8]> {
        match &self.0 {
            Held::Inline(bytes) => Some(bytes),
            Held::Payload(_) => None,
        }
    }

    pub(crate) fn sha256(&self) -> Sha256Sum {
        match &self.0 {
            Held::Inline(bytes) => Sha256::digest(bytes).into(),
            Held::Payload(payload) => payload.sha256,
        }
    }

    /// This content as a store on disk would return it, which is as a reference if it is large.
    pub(crate) fn as_saved(&self) -> Self {
        if self.len() <= INLINE_LIMIT as u64 {
            return self.clone();
        }
        Self(Held::Payload(Payload { sha256: self.sha256(), bytes: self.len(), chars: self.chars() }))
    }

    pub(crate) fn payload(&self) -> Option<Payload> {
        match self.0 {
            Held::Inline(_) => None,
            Held::Payload(payload) => Some(payload),
        }
    }
}

impl Default for Content {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Held::Inline(bytes))
    }
}

impl From<&[u8]> for Content {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// Content as JSON, inside a stored record.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Encoded<'a> {
    Text(Cow<'a, str>),
    Binary { base64: String },
    Payload(Payload),
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let encoded = match &self.0 {
            Held::Inline(bytes) => match str::from_utf8(bytes) {
                Ok(text) => Encoded::Text(text.into()),
                Err(_) => Encoded::Binary { base64: BASE64_STANDARD.encode(bytes) },
            },
            Held::Payload(payload) => Encoded::Payload(*payload),
        };
        encoded.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Encoded::deserialize(deserializer)? {
            Encoded::Text(text) => text.into_owned().into(),
            Encoded::Binary { base64 } => BASE64_STANDARD.decode(base64).map_err(de::Error::custom)?.into(),
            Encoded::Payload(payload) => Self(Held::Payload(payload)),
        })
    }
}
