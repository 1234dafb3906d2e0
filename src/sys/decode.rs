//! Turning the bytes of people's files into text. A byte order mark is dropped, and one for UTF-16 is honoured.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A reader that converts marked UTF-16 to UTF-8. All other bytes pass through unchanged, even if they are
/// not UTF-8.
pub(crate) fn reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All the text, or an error if it is in another encoding.
pub(crate) fn read_to_string(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(reader(bytes))
}

/// The text, with U+FFFD in place of any malformed bytes.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
