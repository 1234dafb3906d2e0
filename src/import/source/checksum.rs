//! Telling a transcript that has only grown from one that was also edited.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

const BUFFER_BYTES: usize = 128 << 10;

/// The CRC-32 of the first `bytes` of a file. The default is the checksum of no bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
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
