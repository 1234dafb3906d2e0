//! Writing content of any length as a field of JSON.

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::export::gap_mark;
use crate::model::content::Content;
use crate::store::Store;

/// Longer content is streamed.
pub(super) const MAX_HELD_BYTES: u64 = 1 << 20;

/// Content as a `text` field, or as `base64` if it is not UTF-8.
pub(super) struct Streamed<'a> {
    pub(super) store: &'a Store,
    pub(super) content: Content,
}

/// Content that is written a chunk at a time, as text or as base64.
struct Encoded<'a> {
    source: &'a Streamed<'a>,
    is_text: bool,
}

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let held = match self.content.inline() {
            Some(exact) if !self.store.masks_secrets() => Some(Cow::from(exact)),
            _ if self.content.len() <= MAX_HELD_BYTES => self.store.bytes(&self.content).ok().map(Cow::from),
            _ => None,
        };
        if let Some(Ok(text)) = held.as_deref().map(str::from_utf8) {
            map.serialize_entry("text", text)?;
            return map.end();
        }
        // Read the content once before writing it, to choose between `text` and `base64` and to find any gap.
        let is_text = |so_far: bool, chunk: crate::Result<_>| {
            chunk.map(|chunk: Cow<[u8]>| so_far && str::from_utf8(&chunk).is_ok())
        };
        match self.store.chunks(&self.content).try_fold(true, is_text) {
            Ok(is_text) => map.serialize_entry(
                if is_text { "text" } else { "base64" },
                &Encoded { source: self, is_text },
            )?,
            Err(error) if error.is_gap() => map.serialize_entry("text", &gap_mark(&error))?,
            Err(error) => return Err(serde::ser::Error::custom(crate::sys::human::causes(&error))),
        }
        map.end()
    }
}

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Encoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source: Streamed { store, content }, is_text } = self;
        // Base64 encodes three bytes at a time, so up to two are carried over to the next chunk.
        let mut pending = Vec::new();
        for chunk in store.chunks(content) {
            match chunk {
                Ok(chunk) if *is_text => f.write_str(str::from_utf8(&chunk).unwrap_or_default())?,
                Ok(chunk) => {
                    pending.extend_from_slice(&chunk);
                    let rest = pending.split_off(pending.len() / 3 * 3);
                    f.write_str(&BASE64_STANDARD.encode(&pending))?;
                    pending = rest;
                }
                // The content was lost after the first reading.
                Err(error) => return f.write_str(&gap_mark(&error)),
            }
        }
        f.write_str(&BASE64_STANDARD.encode(pending))
    }
}
