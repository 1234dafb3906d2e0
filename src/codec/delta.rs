//! Compressing bytes against a reference: text that a reader will have too, and that they mostly repeat.
//!
//! A delta is one checksummed zstd frame, as `zstd --patch-from` makes. With another reference it fails to expand.

use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use super::block::Block;
use super::record::{self, ZSTD_LEVEL};
use crate::model::content::Payload;
use crate::model::error::Result;
use crate::model::line_numbers;

/// The least and the most that zstd allows everywhere for the size of its window, as powers of two.
const MIN_WINDOW_LOG: u32 = 10;
const MAX_WINDOW_LOG: u32 = 30;
/// zstd finds only what its table has room for, so that gets an entry for every four bytes, within these limits.
const BYTES_PER_ENTRY_LOG: u32 = 2;
const MIN_TABLE_LOG: u32 = 16;
const MAX_TABLE_LOG: u32 = 21;
/// A transcript repeats its reference in many short runs, which zstd's usual level often misses. A better level takes
/// longer to read the reference, so it is used only if there are this many bytes to compress.
const BETTER_LEVEL: i32 = 6;
const BETTER_FROM_BYTES: usize = 64 << 10;
/// A shorter match saves little, and keeps a longer one out of the table.
const MIN_MATCH_BYTES: u32 = 6;
/// Every turn of a growing transcript pays for reading this much again.
const PRECEDING_BYTES: usize = 512 << 10;
/// A larger payload is left out of a reference. Agents keep so long an output out of their transcripts.
const MAX_PAYLOAD_BYTES: u64 = 256 << 10;

pub(crate) fn compress(bytes: &[u8], reference: &[u8]) -> Vec<u8> {
    let window_log =
        (reference.len() + bytes.len()).next_power_of_two().ilog2().clamp(MIN_WINDOW_LOG, MAX_WINDOW_LOG);
    let table_log = (window_log - BYTES_PER_ENTRY_LOG).clamp(MIN_TABLE_LOG, MAX_TABLE_LOG);
    let level = if bytes.len() < BETTER_FROM_BYTES { ZSTD_LEVEL } else { BETTER_LEVEL };
    let mut frame = Vec::with_capacity(zstd::compress_bound(bytes.len()));
    let mut compress = || {
        let mut zstd = CCtx::create();
        zstd.set_parameter(CParameter::CompressionLevel(level))?;
        zstd.set_parameter(CParameter::ChecksumFlag(true))?;
        zstd.set_parameter(CParameter::WindowLog(window_log))?;
        zstd.set_parameter(CParameter::HashLog(table_log))?;
        zstd.set_parameter(CParameter::MinMatch(MIN_MATCH_BYTES))?;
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

/// Adds the text of a block to a reference, spelt as a transcript in JSON would spell it. `read` gives the content of
/// an item that is in a payload.
///
/// This is part of the store format. A stored delta needs exactly these bytes.
pub(crate) fn add_block(
    reference: &mut Vec<u8>,
    block: &Block,
    read: impl Fn(Payload) -> Result<Vec<u8>>,
) -> Result<()> {
    for entry in block.entries() {
        reference.extend(entry.metadata);
        // A transcript may have a file that was read both with its line numbers and without them.
        if let Some(payload) = record::payload_in(entry.metadata).filter(|it| it.bytes <= MAX_PAYLOAD_BYTES) {
            let content = read(payload)?;
            add_content(reference, &content);
            if let Some((bare, _)) = line_numbers::remove(&content) {
                add_content(reference, &bare);
            }
        } else if entry.removed_numbers > 0 {
            let mut content = Vec::new();
            line_numbers::put_back(entry.bare_content, entry.removed_numbers, &mut content);
            add_content(reference, &content);
        }
        add_content(reference, entry.bare_content);
    }
    Ok(())
}

fn add_content(reference: &mut Vec<u8>, content: &[u8]) {
    // A call's arguments are JSON already.
    if content.starts_with(b"{\"") {
        reference.extend(content);
    } else {
        add_escaped(reference, content);
    }
}

fn add_escaped(reference: &mut Vec<u8>, text: &[u8]) {
    const ESCAPE_LETTERS: [u8; 256] = {
        let mut letters = [0; 256];
        letters[b'"' as usize] = b'"';
        letters[b'\\' as usize] = b'\\';
        letters[b'\n' as usize] = b'n';
        letters[b'\r' as usize] = b'r';
        letters[b'\t' as usize] = b't';
        letters
    };
    // Code has so many escapes that a branch for each would be slow. Two bytes are written, and one or both are kept.
    let mut end = reference.len();
    reference.resize(end + 2 * text.len(), 0);
    for &byte in text {
        let letter = ESCAPE_LETTERS[usize::from(byte)];
        reference[end..end + 2].copy_from_slice(&[if letter == 0 { byte } else { b'\\' }, letter]);
        end += 1 + usize::from(letter != 0);
    }
    reference.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::block;
    use crate::codec::record::Plain;
    use crate::model::content::{Content, Held};
    use crate::model::message::{Call, Message};
    use crate::model::time::Millis;

    #[test]
    fn a_delta_is_small_and_needs_its_own_reference() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut reference = vec![0; 3 << 20];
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
            Message::user("1→a\n2→b"),
            Message::user(Content(Held::Payload(Payload { sha256: [0; 32], bytes: 7, chars: 7 }))),
            Message::user(padding.as_str()),
        ];
        let (_, blocks) =
            block::pack((1..).zip(messages.map(|it| Plain::of(&it, Millis(0)).unwrap())).collect());
        let mut reference = Vec::new();
        let block = Block::expand(&blocks[0].frame).unwrap();
        add_block(&mut reference, &block, |_| Ok(b"1\tc\n2\td".to_vec())).unwrap();
        let payload = format!(r#"{{"p":{{"sha256":"{}","bytes":7,"chars":7}}}}"#, "0".repeat(64));
        let expected = [
            "\n",
            r#"a \"b\"\\\r\n\té"#,
            "\x1b",
            r#"{"c":["c1","bash"]}"#,
            "\n",
            r#"{"command":"a\nb"}"#,
            "\n",
            r"1→a\n2→b1→a\nb",
            &payload,
            "\n",
            r"1\tc\n2\td1\tc\nd",
            "\n",
            &padding,
        ];
        assert_eq!(String::from_utf8(reference).unwrap(), expected.concat());
    }
}
