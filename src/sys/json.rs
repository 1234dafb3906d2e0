//! Parsing JSON that other programs wrote, and writing JSON that is safe to print.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Parses `bytes`, reading half a surrogate pair or a byte that is not UTF-8 as U+FFFD.
///
/// JavaScript writes the former whenever it cuts a string inside an emoji.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&without_lone_surrogates(bytes)))
}

fn without_lone_surrogates(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some(backslash) = rest.find('\\') {
        mended.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let (bytes, lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, false),
            (Some(0xd800..=0xdfff), _) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        mended.push_str(if lone { "\u{fffd}" } else { &rest[..bytes] });
        rest = &rest[bytes..];
    }
    mended + rest
}

/// Writes compact JSON in which no character can control a terminal.
pub(crate) fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Inert))?)
}

/// JSON itself only escapes controls up to U+001F.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().fold(0, u8::max) < 0x7f {
            return out.write_all(fragment.as_bytes());
        }
        for piece in fragment.split_inclusive(char::is_control) {
            let plain = piece.trim_end_matches(char::is_control);
            out.write_all(plain.as_bytes())?;
            piece[plain.len()..]
                .chars()
                .try_for_each(|control| write!(out, "\\u{:04x}", u32::from(control)))?;
        }
        Ok(())
    }
}
