//! Telling a transcript that has only grown from one that was also edited.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

const BUFFER_BYTES: usize = 128 << 10;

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
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start.bytes))?;
        let mut rest = BufReader::with_capacity(BUFFER_BYTES, file.take(bytes - start.bytes));
        let mut hasher = crc32fast::Hasher::new_with_initial(start.crc);
        loop {
            let chunk = rest.fill_buf()?;
            let length = chunk.len();
            if length == 0 {
                return Ok(Self { bytes, crc: hasher.finalize() });
            }
            hasher.update(chunk);
            rest.consume(length);
        }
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
