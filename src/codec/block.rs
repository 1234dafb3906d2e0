//! A block: the bodies of items that were saved together, compressed together.
//!
//! Expanded, a block is a series of entries. Each has its length and how many line numbers were taken out of its
//! content, as four bytes each, and then the body without those numbers. An item's record then has its checksum and a
//! [`Place`], and no body of its own.

use super::record::{self, Plain};
use crate::model::line_numbers;

/// A block is full once it has this many bytes. Reading one item expands its whole block.
const FULL_BYTES: usize = 256 << 10;
/// Fewer bytes than this gain nothing from sharing a block.
const MIN_BYTES: usize = 8 << 10;
const HEADER_BYTES: usize = 2 * size_of::<u32>();
/// Follows the checksum in a record that has a place. No body, plain or compressed, starts with it.
const IN_BLOCK: u8 = 0;

/// Where an item's body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The number of the block, which is the lowest number of its items.
    pub(crate) block: u32,
    offset: u32,
}

/// A block as it is stored.
pub(crate) struct Packed {
    pub(crate) number: u32,
    /// The highest number of its items.
    pub(crate) last_item: u32,
    pub(crate) frame: Vec<u8>,
}

/// An expanded block.
pub(crate) struct Block(Vec<u8>);

/// One item's body as a block has it.
pub(crate) struct Entry<'a> {
    /// The line of JSON, with its end.
    pub(super) metadata: &'a [u8],
    /// The content, less any line numbers.
    pub(super) bare_content: &'a [u8],
    pub(super) removed_numbers: u32,
}

impl Place {
    /// The place that `record` names, or `None` if it has a body of its own.
    pub(crate) fn in_record(record: &[u8]) -> Option<Self> {
        let [_, _, _, _, IN_BLOCK, numbers @ ..] = record else { return None };
        let (&[block, offset], []) = numbers.as_chunks() else { return None };
        Some(Self { block: u32::from_le_bytes(block), offset: u32::from_le_bytes(offset) })
    }

    fn record(self, checksum: u32) -> Vec<u8> {
        [&checksum.to_be_bytes()[..], &[IN_BLOCK], &self.block.to_le_bytes(), &self.offset.to_le_bytes()]
            .concat()
    }
}

impl Block {
    /// `None` if the frame is damaged.
    pub(crate) fn expand(frame: &[u8]) -> Option<Self> {
        record::expand(frame, FULL_BYTES + HEADER_BYTES + record::MAX_BODY_BYTES).map(Self)
    }

    pub(crate) fn body(&self, place: Place) -> Option<Vec<u8>> {
        let (entry, _) = Entry::first_in(self.0.get(place.offset as usize..)?)?;
        let mut body = entry.metadata.to_vec();
        match entry.removed_numbers {
            0 => body.extend(entry.bare_content),
            removed => line_numbers::put_back(entry.bare_content, removed, &mut body)?,
        }
        Some(body)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let with_rests = std::iter::successors(Entry::first_in(&self.0), |(_, rest)| Entry::first_in(rest));
        with_rests.map(|(entry, _)| entry)
    }
}

impl<'a> Entry<'a> {
    /// The entry at the start of `bytes`, and what follows it.
    fn first_in(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&length, rest) = bytes.split_first_chunk()?;
        let (&removed_numbers, rest) = rest.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
        let (metadata, bare_content) = record::split_body(body);
        Some((Self { metadata, bare_content, removed_numbers: u32::from_le_bytes(removed_numbers) }, rest))
    }
}

/// Compresses new items, each given with its number. Returns their records in the same order, and the blocks that
/// those name.
pub(crate) fn pack(items: Vec<(u32, Plain)>) -> (Vec<Vec<u8>>, Vec<Packed>) {
    let mut records = Vec::new();
    let mut blocks = Vec::new();
    let mut items = items.into_iter().peekable();
    while items.peek().is_some() {
        let mut group = Vec::new();
        let mut expanded = Vec::new();
        while let Some((number, plain)) = items.next_if(|_| expanded.len() < FULL_BYTES) {
            let offset = expanded.len() as u32;
            add_entry(&mut expanded, plain.body());
            group.push((number, offset, plain));
        }
        if expanded.len() < MIN_BYTES {
            records.extend(group.into_iter().map(|(_, _, plain)| plain.pack()));
            continue;
        }

        let numbers = || group.iter().map(|&(number, ..)| number);
        let number = numbers().min().unwrap_or_default();
        for &(_, offset, ref plain) in &group {
            records.push(Place { block: number, offset }.record(plain.checksum()));
        }
        let last_item = numbers().max().unwrap_or_default();
        blocks.push(Packed { number, last_item, frame: record::compress(&expanded) });
    }
    (records, blocks)
}

fn add_entry(block: &mut Vec<u8>, body: &[u8]) {
    let (metadata, content) = record::split_body(body);
    let shortened = line_numbers::remove(content);
    let (content, removed_numbers) =
        shortened.as_ref().map_or((content, 0), |(bare, removed)| (bare, *removed));
    block.extend(((metadata.len() + content.len()) as u32).to_le_bytes());
    block.extend(removed_numbers.to_le_bytes());
    block.extend(metadata);
    block.extend(content);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::message::{Message, Role};
    use crate::model::time::Millis;

    fn numbered(messages: &[Message]) -> Vec<(u32, Plain)> {
        (1..).zip(messages.iter().map(|message| Plain::of(message, Millis(0)).unwrap())).collect()
    }

    #[test]
    fn every_item_is_found_in_its_block_and_a_short_rest_stands_alone() {
        let file = |lines| String::from_iter((1..=lines).map(|number| format!("{number:>6}→some text\n")));
        let messages = Vec::from_iter([20_000, 10_000, 40_000, 2].map(|lines| Message::user(file(lines))));
        let (records, blocks) = pack(numbered(&messages));
        assert_eq!(
            Vec::from_iter(blocks.iter().map(|block| (block.number, block.last_item))),
            [(1, 2), (3, 3)]
        );
        for (record, message) in records.iter().zip(messages) {
            let packed =
                Place::in_record(record).and_then(|at| blocks.iter().find(|it| it.number == at.block));
            let block = packed.and_then(|packed| Block::expand(&packed.frame));
            let plain = Plain::stored(record, block.as_ref()).unwrap();
            assert_eq!(plain.message(Role::User, Millis(0)), Some(message));
        }
    }
}
