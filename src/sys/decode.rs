//! Turning the bytes of people's files into text. A byte order mark is dropped, and one for UTF-16 is honoured.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Gives UTF-8. Bytes that are neither that nor marked as UTF-16 pass through as they are.
pub(crate) fn reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All the text, or an error if it is in another encoding.
pub(crate) fn read_to_string(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(reader(bytes))
}

/// The text, with U+FFFD for any bytes that are not.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
