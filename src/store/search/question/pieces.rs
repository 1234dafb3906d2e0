//! Cutting a query at its spaces and quotes.

/// A number with fewer digits is more often a year or an amount than a code.
const MIN_CODE_DIGITS: usize = 5;
/// A word in capitals with fewer letters is more often an abbreviation than a code.
const MIN_CODE_CAPITALS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece<'a> {
    pub(super) text: &'a str,
    pub(super) is_quoted: bool,
}

/// A quote opens a phrase only at the start of a piece, and only if another closes it. Any other is punctuation.
pub(super) fn of(query: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = query.trim_start();
    while !rest.is_empty() {
        let quoted = rest.strip_prefix(['"', '“', '„']).and_then(|inside| inside.split_once(['"', '”', '“']));
        let (text, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        pieces.push(Piece { text, is_quoted: quoted.is_some() });
        rest = after.trim_start();
    }
    pieces
}

impl Piece<'_> {
    /// Whether it looks like a name, a path, an option, an error code or a hash, and not like a word or a date.
    pub(super) fn is_identifier(self) -> bool {
        let text = self.text.trim_matches(|letter: char| !letter.is_alphanumeric());
        let count = |is_counted: fn(&u8) -> bool| text.bytes().filter(is_counted).count();
        let digits = count(u8::is_ascii_digit);
        let letters = count(u8::is_ascii_alphabetic);
        let capitals = count(u8::is_ascii_uppercase);
        if letters == 0 {
            return digits == text.len() && digits >= MIN_CODE_DIGITS;
        }
        let is_ordinal = matches!(text.trim_start_matches(char::is_numeric), "st" | "nd" | "rd" | "th");
        let is_camel_case =
            text.as_bytes().array_windows().any(|[a, b]| a.is_ascii_lowercase() && b.is_ascii_uppercase());
        // Two letters with a dot between them are an abbreviation such as "e.g.".
        let is_joined = text.contains(['_', '.', '/', '\\', ':', '=', '@']) && letters > 2;
        self.text.starts_with("--")
            || is_joined
            || is_camel_case
            || digits > 0 && !is_ordinal
            || capitals == letters && capitals >= MIN_CODE_CAPITALS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closed_quote_at_the_start_of_a_piece_makes_a_phrase() {
        let pieces = of(" a\"b \"c d\", “e f” \"g");
        let pieces = Vec::from_iter(pieces.iter().map(|piece| (piece.text, piece.is_quoted)));
        assert_eq!(pieces, [("a\"b", false), ("c d", true), (",", false), ("e f", true), ("\"g", false)]);
    }

    #[test]
    fn identifiers_are_told_from_words() {
        let is_identifier = |text| Piece { text, is_quoted: false }.is_identifier();
        for text in
            ["src/db.rs", "max_retries", "parseHeaders", "E0382", "7dd74ae", "ENOENT", "--force", "404404"]
        {
            assert!(is_identifier(text), "{text}");
        }
        for text in
            ["loop?", "Retry", "mid-turn", "claude's", "e.g.", "2026", "2026-03-14", "14th", "API", "服务"]
        {
            assert!(!is_identifier(text), "{text}");
        }
    }
}
