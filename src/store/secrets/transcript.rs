//! Replacing secrets in a file as its agent wrote it, so that JSON stays valid and all other bytes stay the same.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scrubber::{Scrubber, splice};
use crate::sys::json;

/// A JSON string, or else a number or a word. No token of JSON spans two lines.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)"(?:[^"\\\n]|\\.)*"|[^\s,:\[\]{}"]+"#).expect("the pattern is valid")
});
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\\(?:u[0-9a-fA-F]{4}|.)").expect("the pattern is valid"));

const UTF8_BOM: &[u8] = "\u{feff}".as_bytes();

/// A part of a text, and what takes its place.
type Replacement = (Range<usize>, Vec<u8>);

impl Scrubber {
    /// Replaces the secrets in whole lines of a file, and returns how many there were.
    pub(in crate::store) fn scrub_transcript(&mut self, bytes: &mut Vec<u8>) -> u64 {
        if self.is_empty() {
            return 0;
        }
        if let Some(mut text) = from_utf16(bytes).map(String::into_bytes) {
            let count = self.scrub_transcript(&mut text);
            if count > 0 {
                *bytes = text;
            }
            return count;
        }
        if !is_json(bytes) {
            return self.scrub_bytes(bytes);
        }
        // The last step changes nothing in JSON. It is for a line that only looks like it.
        self.in_strings(bytes) + self.as_written(bytes) + self.scrub_bytes(bytes)
    }

    /// Replaces the secrets in each string that has escapes, as they would be in an item that was read from it.
    fn in_strings(&mut self, json: &mut Vec<u8>) -> u64 {
        let mut count = 0;
        let mut replacements: Vec<Replacement> = Vec::new();
        for token in TOKEN.find_iter(json).filter(|token| token.as_bytes().contains(&b'\\')) {
            let Ok(mut text) = json::parse::<String>(token.as_bytes()) else { continue };
            let found = self.scrub_text(&mut text);
            if found > 0 {
                count += found;
                replacements.push((token.range(), serde_json::Value::from(text).to_string().into()));
            }
        }
        splice(json, &replacements);
        count
    }

    /// Replaces the secrets as they are written. One may start within an escape, be a number, or span several tokens.
    fn as_written(&mut self, json: &mut Vec<u8>) -> u64 {
        let secrets = self.places(json);
        if secrets.is_empty() {
            return 0;
        }
        let mut replacements: Vec<Replacement> = Vec::new();
        for token in TOKEN.find_iter(json) {
            let later = &secrets[secrets.partition_point(|(secret, _)| secret.end <= token.start())..];
            let escapes = LazyCell::new(|| escapes_in(token));
            for (secret, mark) in later.iter().take_while(|(secret, _)| secret.start < token.end()) {
                if !token.as_bytes().starts_with(b"\"") {
                    replacements.push((token.range(), format!("\"{mark}\"").into()));
                    break;
                }
                let within = secret.start.max(token.start() + 1)..secret.end.min(token.end() - 1);
                if !within.is_empty() {
                    replacements.push((with_whole_escapes(within, &escapes), mark.as_bytes().to_vec()));
                }
            }
        }
        splice(json, &replacements);
        secrets.len() as u64
    }
}

fn is_json(file: &[u8]) -> bool {
    matches!(file.strip_prefix(UTF8_BOM).unwrap_or(file).trim_ascii_start(), [b'{' | b'[', ..])
}

/// The text of a file in UTF-16, or `None` if it has no byte order mark for that.
pub(in crate::store) fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    Some(String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit))))
}

fn escapes_in(string: regex::bytes::Match) -> Vec<Range<usize>> {
    let escapes = ESCAPE.find_iter(string.as_bytes());
    escapes.map(|escape| string.start() + escape.start()..string.start() + escape.end()).collect()
}

/// Widens a `part` of a string until it neither starts nor ends within one of its `escapes`.
fn with_whole_escapes(part: Range<usize>, escapes: &[Range<usize>]) -> Range<usize> {
    let around = |place: usize| {
        let next = escapes.get(escapes.partition_point(|escape| escape.end <= place));
        next.filter(|escape| escape.start < place)
    };
    let start = around(part.start).map_or(part.start, |escape| escape.start);
    start..around(part.end).map_or(part.end, |escape| escape.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(secret: &str, file: impl Into<Vec<u8>>) -> String {
        let mut bytes = file.into();
        assert!(Scrubber::of_secret(secret).unwrap().scrub_transcript(&mut bytes) > 0, "{secret}");
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn json_stays_valid_wherever_the_secret_is() {
        for (secret, before, after) in [
            ("hunter2hunter2", r#"{ "a" : "x hunter2hunter2" }"#, r#"{ "a" : "x [redacted]" }"#),
            ("a<b>c&d=e", r#"{"a":"a\u003cb\u003ec\u0026d=e!"}"#, r#"{"a":"[redacted]!"}"#),
            ("nine-lives", r#"{"a":"x\nine-lives"}"#, r#"{"a":"x[redacted]"}"#),
            ("ends-with\\", r#"{"a":"ends-with\"x"}"#, r#"{"a":"[redacted]x"}"#),
            ("12345678", r#"{"pin":912345678,"n":1}"#, r#"{"pin":"[redacted]","n":1}"#),
            (r#"pin":"4711"#, r#"{"my pin":"4711 x"}"#, r#"{"my [redacted]":"[redacted] x"}"#),
            (
                "say \"friend\"",
                r#"["{\"a\":\"{\\\"b\\\":\\\"say \\\\\\\"friend\\\\\\\"\\\"}\"}"]"#,
                r#"["{\"a\":\"{\\\"b\\\":\\\"[redacted]\\\"}\"}"]"#,
            ),
        ] {
            assert_eq!(scrubbed(secret, before), after);
            serde_json::from_str::<serde_json::Value>(after).unwrap();
        }
    }

    #[test]
    fn a_broken_line_plain_text_and_utf16_lose_the_secret_too() {
        assert!(!scrubbed("open sesame", "{\"a\":\"cut at open sesame\n{}\n").contains("sesame"));
        assert_eq!(scrubbed("open sesame", "$ echo open sesame\n"), "$ echo [redacted]\n");
        let utf16 = Vec::from_iter("\u{feff}[\"open sesame\"]".encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(scrubbed("open sesame", utf16), "[\"[redacted]\"]");
    }
}
