//! Telling a transcript that has only grown from one that was also edited.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use crate::sys::parallel;

const BUFFER_BYTES: usize = 128 << 10;
/// A long file is checked on several cores, in parts of this size.
const PART_BYTES: u64 = 16 << 20;

/// The CRC-32 of the first `bytes` of a file. The default is the checksum of no bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub(crate) bytes: u64,
    crc: u32,
}

impl Checksum {
    /// The checksum of the file's first `bytes`. The part that `self` already covers is not read again.
    pub(crate) fn extended(self, path: &Path, bytes: u64) -> io::Result<Self> {
        let start = if self.bytes <= bytes { self } else { Self::default() };
        let part_starts = Vec::from_iter((start.bytes..bytes).step_by(PART_BYTES as usize));
        let hash = |(): &mut (), &from: &u64| hash_part(path, from, PART_BYTES.min(bytes - from));
        let mut hasher = Hasher::new_with_initial(start.crc);
        for part in parallel::map(&part_starts, || (), hash) {
            hasher.combine(&part?);
        }
        Ok(Self { bytes, crc: hasher.finalize() })
    }

    /// Whether the file still starts with the bytes that this is the checksum of. `known` holds for it already.
    pub(crate) fn matches_start_of(self, path: &Path, known: Self) -> bool {
        known.extended(path, self.bytes).is_ok_and(|now| now == self)
    }

    /// The checksum once `more` follows.
    pub(crate) fn followed_by(self, more: &[u8]) -> Self {
        let mut hasher = Hasher::new_with_initial(self.crc);
        hasher.update(more);
        Self { bytes: self.bytes + more.len() as u64, crc: hasher.finalize() }
    }
}

fn hash_part(path: &Path, from: u64, bytes: u64) -> io::Result<Hasher> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(from))?;
    let mut part = BufReader::with_capacity(BUFFER_BYTES, file.take(bytes));
    let mut hasher = Hasher::new();
    loop {
        let chunk = part.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok(hasher);
        }
        hasher.update(chunk);
        part.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The standard check value of CRC-32, which is that of `123456789`.
    const OF_NINE: Checksum = Checksum { bytes: 9, crc: 0xcbf4_3926 };
    const OF_FOUR: Checksum = Checksum { bytes: 4, crc: 0x9be3_e0a3 };

    fn extended(from: Checksum, content: &str, bytes: u64) -> Checksum {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        from.extended(file.path(), bytes).unwrap()
    }

    #[test]
    fn the_checksum_is_the_same_from_any_starting_point() {
        for from in [Checksum::default(), OF_FOUR, OF_NINE] {
            assert_eq!(extended(from, "123456789 and more", 9), OF_NINE);
            assert_eq!(extended(from, "123456789 and more", 4), OF_FOUR);
        }
    }

    #[test]
    fn the_part_that_is_already_covered_is_not_read_again() {
        assert_eq!(extended(OF_FOUR, "xxxx56789", 9), OF_NINE);
    }

    #[test]
    fn an_edited_or_truncated_file_has_another_checksum() {
        for content in ["123x56789", "12345678"] {
            assert_ne!(extended(Checksum::default(), content, 9), OF_NINE, "{content}");
        }
    }
}
