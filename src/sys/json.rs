//! Parsing JSON that other programs wrote, and writing JSON that is safe to print.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Parses `bytes`, reading half a surrogate pair or a byte that is not UTF-8 as U+FFFD.
///
/// JavaScript writes half a pair whenever it cuts a string inside an emoji.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&without_lone_surrogates(bytes)))
}

fn without_lone_surrogates(bytes: &[u8]) -> String {
    const ESCAPE_BYTES: usize = r"\u0000".len();
    let text = String::from_utf8_lossy(bytes);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some(backslash) = rest.find('\\') {
        mended.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let (length, is_lone) = match (unit(rest), rest.get(ESCAPE_BYTES..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (2 * ESCAPE_BYTES, false),
            (Some(0xd800..=0xdfff), _) => (ESCAPE_BYTES, true),
            // The second backslash of an escaped backslash does not start an escape.
            _ if rest.starts_with("\\\\") => (2, false),
            _ => (1, false),
        };
        mended.push_str(if is_lone { "\u{fffd}" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}

/// Writes compact JSON in which no character can control a terminal.
pub(crate) fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, EscapeControls))?)
}

/// Also escapes DEL and the C1 controls. JSON itself only escapes the controls up to U+001F.
struct EscapeControls;

impl serde_json::ser::Formatter for EscapeControls {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_reads_as_a_replacement_character() {
        for (json, text) in [
            (&br#""a\ud83d""#[..], "a\u{fffd}"),
            (br#""\ude00\n""#, "\u{fffd}\n"),
            (br#""\ud83d\ud83d\ude00""#, "\u{fffd}😀"),
            (br#""\\ud83d \ud83d""#, "\\ud83d \u{fffd}"),
            (b"\"a\xff\"", "a\u{fffd}"),
        ] {
            assert_eq!(parse::<String>(json).unwrap(), text);
        }
    }

    #[test]
    fn json_that_is_cut_off_is_still_an_error() {
        for json in [r#""a"#, r#""a\"#, r#""\ud8"#, ""] {
            assert!(parse::<String>(json.as_bytes()).unwrap_err().is_eof(), "{json}");
        }
    }

    #[test]
    fn every_control_character_is_written_as_an_escape() {
        let mut out = Vec::new();
        write(&mut out, &["\x1b[0m\n", "a\x7f", "é\u{9b}\u{85}b"]).unwrap();
        assert_eq!(str::from_utf8(&out), Ok(r#"["\u001b[0m\n","a\u007f","é\u009b\u0085b"]"#));
    }
}
