//! Streaming content in, in bounded memory.

use std::cell::RefCell;
use std::io::{self, Write};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use zstd::bulk::Compressor;

use super::Payloads;
use super::frames::{self, FRAME_BYTES, Frame};
use crate::codec::record;
use crate::model::content::{Content, Held, INLINE_LIMIT, MAX_ITEM_BYTES, Payload};
use crate::model::error::{Error, InvalidInput, IoContext, Result};
use crate::sys::files;
use crate::sys::{locks, private, text};

/// Collects content of any size, a piece at a time, for [`Turn::push_spooled`](crate::Turn::push_spooled).
///
/// Dropping it leaves nothing behind.
pub struct Spool {
    /// Absent for a store in memory, which keeps everything inline.
    payloads: Option<Payloads>,
    pending: Vec<u8>,
    len: u64,
    file: Option<FrameWriter>,
    /// A write failed, so the file may end in half a frame.
    is_spoilt: bool,
}

/// A complete payload file that is not yet in place.
pub(in crate::store) struct Staged {
    pub(in crate::store) file: NamedTempFile,
    pub(in crate::store) payload: Payload,
    pub(super) file_bytes: u64,
    is_synced: bool,
}

struct FrameWriter {
    file: NamedTempFile,
    hash: Sha256,
    frames: Vec<Frame>,
}

impl Spool {
    pub(in crate::store) fn new(payloads: Option<Payloads>) -> Self {
        Self { payloads, pending: Vec::new(), len: 0, file: None, is_spoilt: false }
    }

    /// Adds bytes. A piece that would pass [`MAX_ITEM_BYTES`] is refused whole.
    ///
    /// After any other error, the spool can no longer be saved.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > self.room() {
            return Err(Error::TooLarge { what: "the content of one item", limit: "1 GiB" });
        }
        for piece in bytes.chunks(FRAME_BYTES) {
            self.pending.extend_from_slice(piece);
            self.len += piece.len() as u64;
            while self.pending.len() > FRAME_BYTES && self.payloads.is_some() {
                self.write_frame(text::cut_before(&self.pending, FRAME_BYTES))?;
            }
        }
        Ok(())
    }

    /// How many more bytes fit.
    pub fn room(&self) -> u64 {
        MAX_ITEM_BYTES - self.len
    }

    /// Up to `bytes` of what was written last.
    pub(crate) fn latest(&self, bytes: usize) -> &[u8] {
        &self.pending[text::cut_after(&self.pending, self.pending.len().saturating_sub(bytes))..]
    }

    pub(in crate::store) fn finish(mut self) -> Result<(Content, Option<Staged>)> {
        if self.len > INLINE_LIMIT as u64 {
            self.write_frame(self.pending.len())?;
        }
        match self.file {
            None => Ok((self.pending.into(), None)),
            Some(file) => file.finish().map(|staged| (Content(Held::Payload(staged.payload)), Some(staged))),
        }
    }

    fn write_frame(&mut self, bytes: usize) -> Result<()> {
        let Some(payloads) = &self.payloads else { return Ok(()) };
        if self.is_spoilt {
            return Err(Error::Invalid(InvalidInput::FailedSpool));
        }
        // This stays set if any step below fails.
        self.is_spoilt = true;
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(FrameWriter::create(payloads)?),
        };
        file.write(&self.pending[..bytes])?;
        self.pending.drain(..bytes);
        self.is_spoilt = false;
        Ok(())
    }
}

impl std::fmt::Debug for Spool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spool").field("len", &self.len).finish_non_exhaustive()
    }
}

impl Staged {
    pub(in crate::store) fn sync(&mut self) -> Result<()> {
        if !self.is_synced {
            files::sync(self.file.as_file()).on("sync", self.file.path())?;
            self.is_synced = true;
        }
        Ok(())
    }
}

impl FrameWriter {
    fn create(payloads: &Payloads) -> Result<Self> {
        private::create_folder(&payloads.staging)?;
        let file = loop {
            // The mark tells a sweep that the file's writer is alive.
            let file = private::temporary_file(&payloads.staging)?;
            if locks::mark_in_use(file.as_file()).on("lock", file.path())? {
                break file;
            }
        };
        Ok(Self { file, hash: Sha256::new(), frames: Vec::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let frame = compress(bytes).on("compress", self.file.path())?;
        self.file.as_file().write_all(&frame).on("write", self.file.path())?;
        self.hash.update(bytes);
        self.frames.push(Frame {
            file_bytes: frame.len() as u32,
            bytes: bytes.len() as u32,
            chars: text::count_chars(bytes) as u32,
        });
        Ok(())
    }

    fn finish(self) -> Result<Staged> {
        let Self { file, hash, frames, .. } = self;
        let total = |size: fn(&Frame) -> u32| frames.iter().map(|frame| u64::from(size(frame))).sum::<u64>();
        let payload = Payload {
            sha256: hash.finalize().into(),
            bytes: total(|frame| frame.bytes),
            chars: total(|frame| frame.chars),
        };
        let table = frames::encode_table(&frames, &payload.sha256);
        file.as_file().write_all(&table).on("write", file.path())?;
        Ok(Staged {
            file,
            payload,
            file_bytes: total(|frame| frame.file_bytes) + table.len() as u64,
            is_synced: false,
        })
    }
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// The compressor is reused, because making its tables takes longer than compressing a small payload.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    COMPRESSOR.with_borrow_mut(|zstd| {
        zstd.set_compression_level(record::ZSTD_LEVEL)?;
        zstd.include_checksum(true)?;
        zstd.compress(bytes)
    })
}
