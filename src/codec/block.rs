//! A block: the bodies of items that were saved together, compressed together.
//!
//! Expanded, a block is each body after its length, as four bytes. An item's record then has its checksum and a
//! [`Place`], and no body of its own.

use super::record::{self, Plain};

/// A block is full once it has this many bytes. Reading one item expands its whole block.
const FULL_BYTES: usize = 128 << 10;
/// Fewer bytes than this gain nothing from sharing a block.
const MIN_BYTES: usize = 8 << 10;
const LENGTH_BYTES: usize = size_of::<u32>();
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
        record::expand(frame, FULL_BYTES + LENGTH_BYTES + record::MAX_BODY_BYTES).map(Self)
    }

    pub(crate) fn body(&self, place: Place) -> Option<&[u8]> {
        first_body(self.0.get(place.offset as usize..)?).map(|(body, _)| body)
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::successors(first_body(&self.0), |(_, rest)| first_body(rest)).map(|(body, _)| body)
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
        let mut bytes = 0;
        while let Some((number, plain)) = items.next_if(|_| bytes < FULL_BYTES) {
            bytes += LENGTH_BYTES + plain.len();
            group.push((number, plain));
        }
        if bytes < MIN_BYTES {
            records.extend(group.into_iter().map(|(_, plain)| plain.pack()));
            continue;
        }

        let numbers = || group.iter().map(|&(number, _)| number);
        let number = numbers().min().unwrap_or_default();
        let mut expanded = Vec::with_capacity(bytes);
        for (_, plain) in &group {
            records.push(Place { block: number, offset: expanded.len() as u32 }.record(plain.checksum()));
            expanded.extend((plain.len() as u32).to_le_bytes());
            expanded.extend(plain.body());
        }
        let last_item = numbers().max().unwrap_or_default();
        blocks.push(Packed { number, last_item, frame: record::compress(&expanded) });
    }
    (records, blocks)
}

/// The body at the start of `bytes`, and what follows it.
fn first_body(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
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
        let messages =
            Vec::from_iter([100_000, 50_000, 200_000, 10].map(|bytes| Message::user("x".repeat(bytes))));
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
