//! Compressing bytes against a reference: text that a reader will have too, and that they mostly repeat.
//!
//! A delta is one checksummed zstd frame, as `zstd --patch-from` makes. With another reference it fails to expand.

use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use super::block::Block;
use super::record::ZSTD_LEVEL;

/// The least and the most that zstd allows everywhere for the size of its window, as powers of two.
const MIN_WINDOW_LOG: u32 = 10;
const MAX_WINDOW_LOG: u32 = 30;
/// With its usual table, zstd looks only at the last megabyte of a reference. Each entry serves eight bytes.
const USUAL_REACH: usize = 1 << 20;
const BYTES_PER_ENTRY_LOG: u32 = 3;
/// A transcript repeats its reference in many short runs, which zstd's usual level often misses. A better level takes
/// longer to read the reference, so it is used only if there are this many bytes to compress.
const BETTER_LEVEL: i32 = 6;
const BETTER_FROM_BYTES: usize = 64 << 10;
/// Every turn of a growing transcript pays for reading this much again.
const PRECEDING_BYTES: usize = 512 << 10;

pub(crate) fn compress(bytes: &[u8], reference: &[u8]) -> Vec<u8> {
    let log_of = |bytes: usize| bytes.next_power_of_two().ilog2().clamp(MIN_WINDOW_LOG, MAX_WINDOW_LOG);
    let level = if bytes.len() < BETTER_FROM_BYTES { ZSTD_LEVEL } else { BETTER_LEVEL };
    let mut frame = Vec::with_capacity(zstd::compress_bound(bytes.len()));
    let mut compress = || {
        let mut zstd = CCtx::create();
        zstd.set_parameter(CParameter::CompressionLevel(level))?;
        zstd.set_parameter(CParameter::ChecksumFlag(true))?;
        zstd.set_parameter(CParameter::WindowLog(log_of(reference.len() + bytes.len())))?;
        if reference.len() > USUAL_REACH {
            zstd.set_parameter(CParameter::HashLog(log_of(reference.len()) - BYTES_PER_ENTRY_LOG))?;
        }
        zstd.ref_prefix(reference)?;
        zstd.compress2(&mut frame, bytes)
    };
    compress().expect("any bytes can be compressed");
    frame
}

/// Expands a frame that should give `bytes` bytes. `None` if it is damaged, or was made with another reference.
pub(crate) fn expand(frame: &[u8], reference: &[u8], bytes: usize) -> Option<Vec<u8>> {
    let mut expanded = Vec::with_capacity(bytes);
    let mut zstd = DCtx::create();
    zstd.ref_prefix(reference).ok()?;
    (zstd.decompress(&mut expanded, frame) == Ok(bytes)).then_some(expanded)
}

/// Adds the end of the bytes that a delta continues to a reference. Like [`add_block`], this is part of the format.
pub(crate) fn add_preceding(reference: &mut Vec<u8>, preceding: &[u8]) {
    reference.extend(&preceding[preceding.len().saturating_sub(PRECEDING_BYTES)..]);
}

/// Adds the text of a block to a reference, spelt as a transcript in JSON would spell it.
///
/// This is part of the store format. A stored delta needs exactly these bytes.
pub(crate) fn add_block(reference: &mut Vec<u8>, block: &Block) {
    for body in block.bodies() {
        let (metadata, content) = body.split_at(memchr::memchr(b'\n', body).map_or(0, |end| end + 1));
        reference.extend(metadata);
        // A call's arguments are JSON already.
        if content.starts_with(b"{\"") {
            reference.extend(content);
        } else {
            add_escaped(reference, content);
        }
    }
}

fn add_escaped(reference: &mut Vec<u8>, text: &[u8]) {
    let mut copied = 0;
    for (at, &byte) in text.iter().enumerate() {
        let letter = match byte {
            b'"' | b'\\' => byte,
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            _ => continue,
        };
        reference.extend(&text[copied..at]);
        reference.extend([b'\\', letter]);
        copied = at + 1;
    }
    reference.extend(&text[copied..]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::block;
    use crate::codec::record::Plain;
    use crate::model::message::{Call, Message};
    use crate::model::time::Millis;

    #[test]
    fn a_delta_is_small_and_needs_its_own_reference() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut reference = vec![0; 3 * USUAL_REACH];
        random.fill(&mut reference);
        let bytes = [b"new", &reference[..10_000]].concat();
        let frame = compress(&bytes, &reference);
        assert!(frame.len() < 100, "{}", frame.len());
        assert_eq!(expand(&frame, &reference, bytes.len()).as_ref(), Some(&bytes));
        reference[5] ^= 1;
        assert_eq!(expand(&frame, &reference, bytes.len()), None);
    }

    #[test]
    fn the_reference_of_a_block_stays_as_stored_deltas_need_it() {
        let padding = "x".repeat(9000);
        let messages = [
            Message::user("a \"b\"\\\r\n\té\x1b"),
            Message::tool_call(Call::new("c1", "bash"), r#"{"command":"a\nb"}"#),
            Message::user(padding.as_str()),
        ];
        let (_, blocks) =
            block::pack((1..).zip(messages.map(|it| Plain::of(&it, Millis(0)).unwrap())).collect());
        let mut reference = Vec::new();
        add_block(&mut reference, &Block::expand(&blocks[0].frame).unwrap());
        let expected = [
            "\n",
            r#"a \"b\"\\\r\n\té"#,
            "\x1b",
            r#"{"c":["c1","bash"]}"#,
            "\n",
            r#"{"command":"a\nb"}"#,
            "\n",
            &padding,
        ];
        assert_eq!(String::from_utf8(reference).unwrap(), expected.concat());
    }
}
