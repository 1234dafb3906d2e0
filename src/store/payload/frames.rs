//! The layout of a payload file: checksummed zstd frames, then a table of them.
//!
//! The table is a skippable frame, so `zstd -d` reads the file as it is. With it, a reader
//! can start at any byte or character, and knows each frame's size before expanding it.

use std::fs::File;
use std::io;

use crate::model::content::{Payload, Sha256Sum};
use crate::sys::files;

/// The most content in one frame. Frames end between characters.
pub(super) const FRAME_BYTES: usize = 1 << 20;

const SKIPPABLE_MAGIC: u32 = 0x184d_2a5a;
/// The magic number and length that open the table.
const HEAD_BYTES: u64 = 8;
const ENTRY_BYTES: u64 = 12;
/// The content's SHA-256 and the number of frames, which close the table.
const FOOT_BYTES: u64 = 36;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) file_bytes: u32,
    pub(super) bytes: u32,
    pub(super) chars: u32,
}

pub(super) fn encode_table(frames: &[Frame], sha256: &Sha256Sum) -> Vec<u8> {
    let count = frames.len() as u32;
    let head = [SKIPPABLE_MAGIC, count * ENTRY_BYTES as u32 + FOOT_BYTES as u32];
    let entries = frames.iter().flat_map(|frame| [frame.file_bytes, frame.bytes, frame.chars]);
    head.into_iter()
        .chain(entries)
        .flat_map(u32::to_le_bytes)
        .chain(*sha256)
        .chain(count.to_le_bytes())
        .collect()
}

/// The frames of `file`, or `None` unless its table agrees with both its size and `payload`.
pub(super) fn read_table(file: &File, payload: &Payload) -> io::Result<Option<Vec<Frame>>> {
    let file_bytes = file.metadata()?.len();
    let mut count = [0; size_of::<u32>()];
    let Some(count_at) = file_bytes.checked_sub(count.len() as u64) else { return Ok(None) };
    files::read_at(file, &mut count, count_at)?;
    let count = u64::from(u32::from_le_bytes(count));
    let table_bytes = HEAD_BYTES + count * ENTRY_BYTES + FOOT_BYTES;
    if count > payload.bytes / (FRAME_BYTES as u64 / 2) + 1 || table_bytes > file_bytes {
        return Ok(None);
    }

    let mut table = vec![0; table_bytes as usize];
    files::read_at(file, &mut table, file_bytes - table_bytes)?;
    let (numbers, _) = table[HEAD_BYTES as usize..(table_bytes - FOOT_BYTES) as usize].as_chunks();
    let frames: Vec<Frame> = (numbers.as_chunks().0.iter())
        .map(|entry| entry.map(u32::from_le_bytes))
        .map(|[file_bytes, bytes, chars]| Frame { file_bytes, bytes, chars })
        .collect();
    let total = |size: fn(&Frame) -> u32| frames.iter().map(|frame| u64::from(size(frame))).sum::<u64>();
    let agrees = table == encode_table(&frames, &payload.sha256)
        && frames
            .iter()
            .all(|frame| frame.bytes as usize <= FRAME_BYTES && frame.file_bytes as usize <= 2 * FRAME_BYTES)
        && total(|frame| frame.file_bytes) == file_bytes - table_bytes
        && total(|frame| frame.bytes) == payload.bytes
        && total(|frame| frame.chars) == payload.chars;
    Ok(agrees.then_some(frames))
}
