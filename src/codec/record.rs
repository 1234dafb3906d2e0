//! The blob in an item, context or attachment row.
//!
//! A record is a 4-byte checksum and then a body, which is zstd-compressed if that makes it
//! smaller. The body is one line of JSON (left empty if it would be `{}`) and then the content.
//! An item's body may be in a [block](super::block) instead.

use std::borrow::Cow;
use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{self, CParameter};

use super::block::{Block, Place};
use crate::model::content::{Content, Held, Payload};
use crate::model::error::{Error, Result};
use crate::model::message::{Call, Image, Message, Reasoning, Role};
use crate::model::time::Millis;

pub(crate) const ZSTD_LEVEL: i32 = 3;
/// Records and blocks are the largest part of a store, and this level makes them about 4% smaller.
const RECORD_LEVEL: i32 = 5;
/// Bounds what a damaged record can make a reader allocate.
pub(super) const MAX_BODY_BYTES: usize = 64 << 20;

/// Most records are too short to compress well alone. This is trained on raw's own source, never on
/// a user's text, where deleted words would live on. It is part of the store format.
const DICTIONARY: &[u8] = include_bytes!("record.dict");

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(compressor().expect(BUILT_IN));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::new(Decompressor::with_dictionary(DICTIONARY).expect(BUILT_IN));
}
const BUILT_IN: &str = "the built-in dictionary is valid";

fn compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::with_dictionary(RECORD_LEVEL, DICTIONARY)?;
    compressor.set_parameter(CParameter::DictIdFlag(false))?;
    Ok(compressor)
}

/// A message without its role and inline content. The keys are short, because every row repeats them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata<'a> {
    #[serde(rename = "p", skip_serializing_if = "Option::is_none")]
    payload: Option<Payload>,
    #[serde(rename = "c", skip_serializing_if = "Option::is_none")]
    call: Option<(Cow<'a, str>, Cow<'a, str>)>,
    #[serde(rename = "u", skip_serializing_if = "std::ops::Not::not")]
    by_user: bool,
    #[serde(rename = "r", skip_serializing_if = "<[_]>::is_empty")]
    reasoning: Cow<'a, [Reasoning]>,
    #[serde(rename = "i", skip_serializing_if = "<[_]>::is_empty")]
    images: Cow<'a, [Image]>,
    #[serde(rename = "n", skip_serializing_if = "Option::is_none")]
    note: Option<Cow<'a, str>>,
    #[serde(rename = "x", skip_serializing_if = "Option::is_none")]
    provider: Option<Cow<'a, serde_json::Value>>,
}

fn body_of(message: &Message) -> Vec<u8> {
    let metadata = Metadata {
        payload: message.content.payload(),
        call: message.call.as_ref().map(|call| (call.id.as_str().into(), call.tool.as_str().into())),
        by_user: message.call.as_ref().is_some_and(|call| call.by_user),
        reasoning: message.reasoning.as_slice().into(),
        images: message.images.as_slice().into(),
        note: message.note.as_deref().map(Cow::from),
        provider: message.provider.as_ref().map(Cow::Borrowed),
    };
    let mut body = to_json(&metadata);
    if body == b"{}" {
        body.clear();
    }
    body.push(b'\n');
    body.extend_from_slice(message.content.inline().unwrap_or_default());
    body
}

/// A body's line of JSON, with its end, and its content.
pub(super) fn split_body(body: &[u8]) -> (&[u8], &[u8]) {
    body.split_at(memchr::memchr(b'\n', body).map_or(0, |end| end + 1))
}

/// The payload that holds the content, according to a body's line of JSON.
pub(super) fn payload_in(metadata: &[u8]) -> Option<Payload> {
    // It is the first field, so no other line need be parsed.
    let line = metadata.starts_with(b"{\"p\":").then_some(metadata)?;
    serde_json::from_slice::<Metadata>(line).ok()?.payload
}

/// A record that is encoded but not yet compressed, so that another thread can compress it.
pub(crate) struct Plain {
    checksum: [u8; 4],
    body: Vec<u8>,
}

impl Plain {
    /// The checksum also covers the role and the time, although they are stored in columns of their own.
    pub(crate) fn of(message: &Message, created_at: Millis) -> Result<Self> {
        let body = body_of(message);
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::TooLarge {
                what: "the part of a message that is kept in its row",
                limit: "64 MiB",
            });
        }
        Ok(Self { checksum: checksum(message.role, created_at, &body), body })
    }

    /// Expands a stored record, without checking it. `block` is the one that it names, if any.
    pub(crate) fn stored(record: &[u8], block: Option<&Block>) -> Option<Self> {
        let (&checksum, stored) = record.split_first_chunk()?;
        let body = match Place::in_record(record) {
            Some(place) => block?.body(place)?,
            None if stored.starts_with(&zstd_safe::MAGICNUMBER.to_le_bytes()) => {
                expand(stored, MAX_BODY_BYTES)?
            }
            None => stored.to_vec(),
        };
        Some(Self { checksum, body })
    }

    /// Decodes the message, or gives `None` if it is damaged.
    pub(crate) fn message(self, role: Role, created_at: Millis) -> Option<Message> {
        let is_intact = self.checksum == checksum(role, created_at, &self.body);
        is_intact.then(|| self.unchecked_message(role))?
    }

    /// Like [`Self::message`], but quicker, as it leaves out the checksum. It is for choosing among many items, of
    /// which the chosen ones are then read with their checksums.
    pub(crate) fn unchecked_message(self, role: Role) -> Option<Message> {
        message_from(self.body, role)
    }

    pub(super) fn body(&self) -> &[u8] {
        &self.body
    }

    pub(crate) fn checksum(&self) -> u32 {
        u32::from_be_bytes(self.checksum)
    }

    pub(crate) fn len(&self) -> usize {
        self.body.len()
    }

    pub(crate) fn pack(self) -> Vec<u8> {
        let compressed = compress(&self.body);
        let stored = if compressed.len() < self.body.len() { compressed } else { self.body };
        [&self.checksum, stored.as_slice()].concat()
    }
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(bytes)).expect("any bytes can be compressed")
}

/// Expands a frame of at most `most` bytes, or gives `None` if it is damaged.
pub(super) fn expand(frame: &[u8], most: usize) -> Option<Vec<u8>> {
    let claimed = usize::try_from(zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, claimed.min(most))).ok()
}

fn message_from(mut body: Vec<u8>, role: Role) -> Option<Message> {
    let line_end = body.iter().position(|&byte| byte == b'\n')?;
    let metadata =
        if line_end == 0 { Metadata::default() } else { serde_json::from_slice(&body[..line_end]).ok()? };
    body.drain(..=line_end);
    Some(Message {
        call: metadata.call.map(|(id, tool)| Call {
            id: id.into(),
            tool: tool.into(),
            by_user: metadata.by_user,
        }),
        reasoning: metadata.reasoning.into(),
        images: metadata.images.into(),
        note: metadata.note.map(String::from),
        provider: metadata.provider.map(Cow::into_owned),
        ..Message::new(role, Content(metadata.payload.map_or(Held::Inline(body), Held::Payload)))
    })
}

/// Encodes a context or an attachment, which is content alone.
pub(crate) fn pack_content(content: Content) -> Result<Vec<u8>> {
    Plain::of(&Message::new(Role::Notice, content), Millis(0)).map(Plain::pack)
}

pub(crate) fn unpack_content(record: &[u8]) -> Option<Content> {
    Plain::stored(record, None)?.message(Role::Notice, Millis(0)).map(|message| message.content)
}

/// The checksum that a record states, which is also the second half of its item's anchor.
pub(crate) fn stated_checksum(record: &[u8]) -> u32 {
    record.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes))
}

/// The checksum that the record of `message` would state.
pub(crate) fn checksum_of(message: &Message, created_at: Millis) -> u32 {
    u32::from_be_bytes(checksum(message.role, created_at, &body_of(message)))
}

/// Encodes a compaction's context, as content for [`pack_content`].
pub(crate) fn pack_context(context: &[Message]) -> Content {
    to_json(&context).into()
}

pub(crate) fn unpack_context(bytes: &[u8]) -> Option<Vec<Message>> {
    serde_json::from_slice(bytes).ok()
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored types have only string keys")
}

fn checksum(role: Role, created_at: Millis, body: &[u8]) -> [u8; 4] {
    let hash =
        Sha256::new().chain_update([role as u8]).chain_update(created_at.0.to_le_bytes()).chain_update(body);
    let [a, b, c, d, ..]: [u8; 32] = hash.finalize().into();
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: Millis = Millis(1000);

    fn unpack(record: &[u8], role: Role, created_at: Millis) -> Option<Message> {
        Plain::stored(record, None)?.message(role, created_at)
    }

    fn pack(message: &Message) -> Vec<u8> {
        Plain::of(message, TIME).unwrap().pack()
    }

    #[test]
    fn a_short_record_is_its_checksum_an_empty_line_and_the_content() {
        let message = Message::user("hi");
        assert_eq!(pack(&message), b"\x2d\xe7\x1f\x2a\nhi");
        assert_eq!(stated_checksum(&pack(&message)), 0x2de7_1f2a);
        assert_eq!(checksum_of(&message, TIME), 0x2de7_1f2a);
    }

    #[test]
    fn every_part_of_a_message_survives_a_round_trip() {
        let full = Message {
            reasoning: vec![Reasoning { signature: Some("s".into()), ..Reasoning::new("two\nlines") }],
            images: vec![Image::new("image/png", vec![0x89, 0xff, 0])],
            note: Some("exit status 1".into()),
            provider: Some(serde_json::json!({ "id": 1 })),
            ..Message::tool_call(Call { by_user: true, ..Call::new("c1", "bash") }, "{}")
        };
        let payload = Content(Held::Payload(Payload { sha256: [7; 32], bytes: 40_000, chars: 39_000 }));
        let like_zstd = zstd_safe::MAGICNUMBER.to_le_bytes().to_vec();
        for message in [
            full,
            Message::user(""),
            Message::user("\n{}\n"),
            Message::user(like_zstd),
            Message::assistant(payload),
        ] {
            assert_eq!(unpack(&pack(&message), message.role, TIME), Some(message));
        }
    }

    #[test]
    fn repetitive_content_is_compressed() {
        let content = Content::from("again ".repeat(1000));
        let record = pack_content(content.clone()).unwrap();
        assert!(record.len() < 100, "{}", record.len());
        assert_eq!(unpack_content(&record), Some(content));
    }

    #[test]
    fn a_damaged_record_never_gives_another_message() {
        for message in [Message::user("hi"), Message::user("again ".repeat(100))] {
            let record = pack(&message);
            for at in 0..record.len() {
                assert_eq!(unpack(&record[..at], Role::User, TIME), None, "cut at {at}");
                let mut damaged = record.clone();
                damaged[at] ^= 0xff;
                assert_eq!(unpack(&damaged, Role::User, TIME), None, "changed at {at}");
            }
        }
    }

    #[test]
    fn a_record_is_refused_under_another_role_or_time() {
        let record = pack(&Message::user("hi"));
        assert_eq!(unpack(&record, Role::Assistant, TIME), None);
        assert_eq!(unpack(&record, Role::User, Millis(1001)), None);
    }
}
