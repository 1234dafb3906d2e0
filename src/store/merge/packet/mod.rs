//! What one store tells others of a session through a remote: the items that are new, and its leaf and title.
//!
//! A push is one or more packets, each a checksummed zstd frame of JSON. Pushes are merged by the rules for peers,
//! so their order makes no difference, and nor does one that comes twice. Numbers are those of the sender.

mod originals;
mod pack;
mod scrub;
mod unpack;

use std::io::Read;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(in crate::store) use self::originals::DueSegments;
use self::originals::PortableSegment;
pub(crate) use self::pack::Packer;
pub(in crate::store) use self::scrub::Renamed;
pub(in crate::store) use self::unpack::Unpacker;
use super::portable::PortableItem;
use crate::codec::record::ZSTD_LEVEL;
use crate::model::content::{Content, Payload, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::turn::Stamps;
use crate::store::Store;

/// Bounds what a packet can make a reader allocate. Only one with a very large item comes near it.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::store) struct Packet {
    /// The push that this packet belongs to has every item of the session.
    is_whole: bool,
    /// The items of earlier pushes that this packet refers to, as a parent, the leaf or an original in a context.
    known: Vec<Known>,
    /// Parents first.
    items: Vec<PortableItem>,
    attachments: Vec<(String, Content)>,
    /// Present only in the last packet of a push that has items.
    end: Option<End>,
    /// A packet that has this has nothing else, and comes after the one with `end`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::store) original: Option<PortableSegment>,
}

/// An item that the receiver has already, with the number that the sender uses for it.
#[derive(Serialize, Deserialize)]
struct Known {
    number: u32,
    uid: Uid,
    source_id: Option<Uid>,
}

/// The state of the session at the end of a push.
#[derive(Serialize, Deserialize)]
struct End {
    leaf: u32,
    title: Option<String>,
    // Remotes hold it under this name.
    #[serde(rename = "stand_in")]
    fallback_title: Option<String>,
    stamps: Stamps,
    active_at: i64,
    has_untraced_redaction: bool,
}

/// A packet, compressed and ready to send.
pub(crate) struct Sealed {
    pub(crate) body: Vec<u8>,
    /// The payload files that the packet names. They are sent separately.
    pub(crate) payloads: Vec<(Sha256Sum, PathBuf)>,
}

impl Packet {
    /// Compresses the packet. Its payloads are in `holder`, and are checked now because a remote keeps the first copy
    /// that it gets.
    fn seal(mut self, holder: &Store) -> Result<Sealed> {
        let messages = self
            .items
            .iter_mut()
            .flat_map(|item| item.context.iter_mut().flatten().chain([&mut item.message]));
        let contents = messages
            .flat_map(Message::contents_mut)
            .chain(self.attachments.iter_mut().map(|(_, content)| content));
        let mut payloads = Vec::new();
        for content in contents {
            let Some(payload @ Payload { sha256, .. }) = content.payload() else { continue };
            if payloads.iter().all(|&(other, _)| other != sha256) {
                holder.exact_chunks(content).try_for_each(|chunk| chunk.map(drop))?;
                payloads.push((sha256, holder.payload_path(&payload)?));
            }
        }
        Ok(Sealed { payloads, ..Sealed::of(&self)? })
    }
}

impl Sealed {
    pub(in crate::store) fn of(value: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_vec(value).expect("packets have only string keys");
        if json.len() as u64 > MAX_BYTES {
            return Err(Error::TooLarge { what: "one message with its context", limit: "512 MiB" });
        }
        let compress = || {
            let mut zstd = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
            zstd.include_checksum(true).and_then(|()| zstd.compress(&json))
        };
        Ok(Self { body: compress().expect("any bytes can be compressed"), payloads: Vec::new() })
    }
}

/// Reads the body of a packet of stream `id`.
pub(in crate::store) fn open<T: DeserializeOwned>(id: SessionId, body: &[u8]) -> Result<T> {
    let mut json = Vec::new();
    let expanded =
        zstd::Decoder::with_buffer(body).and_then(|zstd| zstd.take(MAX_BYTES).read_to_end(&mut json));
    expanded.ok().and_then(|_| serde_json::from_slice(&json).ok()).ok_or_else(|| damaged(id))
}

fn damaged(id: SessionId) -> Error {
    Error::DamagedRow { id, what: "the remote's copy".into() }
}
