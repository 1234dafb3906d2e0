//! The text that `sed -i` and `perl -pi` put into files.

use std::iter::Peekable;
use std::str::Chars;

use super::syntax::Word;
use crate::model::edit::Hunk;

/// The hunks of an edit in place, and the words that name its files. `None` if the command only prints.
pub(super) fn in_place(arguments: &[Word]) -> Option<(Vec<Hunk>, Vec<&Word>)> {
    let mut is_in_place = false;
    let mut scripts = Vec::new();
    // The sed of macOS takes the suffix for a backup as a word of its own, which is mostly empty.
    let mut words = arguments.iter().filter(|word| !word.text.is_empty());
    let mut operands = Vec::new();
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "--expression" => scripts.extend(words.next()),
            long if long.starts_with("--") => is_in_place |= long.starts_with("--in-place"),
            short if short.starts_with('-') => {
                // What follows the `i` is a suffix, and no option.
                let (options, suffix) =
                    short.split_once('i').map_or((short, None), |(options, suffix)| (options, Some(suffix)));
                is_in_place |= suffix.is_some();
                if suffix.is_none() && options.ends_with('e') {
                    scripts.extend(words.next());
                }
            }
            _ => operands.push(word),
        }
    }
    if scripts.is_empty() && !operands.is_empty() {
        scripts.push(operands.remove(0));
    }
    let script = Vec::from_iter(scripts.iter().map(|word| word.text.as_str())).join("\n");
    is_in_place.then(|| (hunks(&script), operands))
}

fn hunks(script: &str) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    let mut letters = script.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '/' => drop(delimited(&mut letters, '/')),
            's' => {
                let Some(delimiter) = letters.next() else { break };
                let pattern = delimited(&mut letters, delimiter);
                hunks.extend(substitution(&pattern, &delimited(&mut letters, delimiter)));
                while letters.next_if(char::is_ascii_alphanumeric).is_some() {}
            }
            'a' | 'i' | 'c' => {
                while letters.next_if_eq(&' ').is_some() {}
                if letters.next_if_eq(&'\\').is_some() {
                    letters.next_if_eq(&'\n');
                }
                let new = literal(&delimited(&mut letters, '\n')) + "\n";
                hunks.push(Hunk { new, is_everywhere: true, ..Hunk::default() });
            }
            _ => {}
        }
    }
    hunks
}

/// The text up to the next `delimiter` that has no backslash. Its escapes stay.
fn delimited(letters: &mut Peekable<Chars>, delimiter: char) -> String {
    let mut text = String::new();
    while let Some(letter) = letters.next().filter(|&letter| letter != delimiter) {
        text.push(letter);
        if letter == '\\' {
            text.extend(letters.next());
        }
    }
    text
}

/// A replacement may repeat parts of what was matched. Those are unknown, so each piece between them is a hunk.
fn substitution(pattern: &str, replacement: &str) -> Vec<Hunk> {
    let mut pieces = vec![String::new()];
    let mut letters = replacement.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter == '&' || "\\$".contains(letter) && letters.next_if(char::is_ascii_digit).is_some() {
            pieces.push(String::new());
        } else if let Some(piece) = pieces.last_mut() {
            piece.push(letter);
            piece.extend(letters.next_if(|_| letter == '\\'));
        }
    }
    let pattern = pattern.trim_start_matches('^').trim_end_matches('$').replace("\\b", "");
    // What was replaced is known only if the pattern is plain text.
    let is_plain = !pattern.contains(['*', '[', '+', '?', '|'])
        && !["\\(", "\\w", "\\d", "\\s", "\\<"].iter().any(|sign| pattern.contains(sign));
    let old = if is_plain && pieces.len() == 1 { literal(&pattern) } else { String::new() };
    let hunk = |piece: &String| Hunk {
        old: old.clone(),
        new: literal(piece),
        is_fragment: true,
        is_everywhere: true,
        ..Hunk::default()
    };
    pieces.iter().filter(|piece| !piece.is_empty() || !old.is_empty()).map(hunk).collect()
}

fn literal(escaped: &str) -> String {
    let mut letters = escaped.chars();
    let next = || match letters.next()? {
        '\\' => letters.next().map(|letter| match letter {
            'n' => '\n',
            't' => '\t',
            other => other,
        }),
        letter => Some(letter),
    };
    std::iter::from_fn(next).collect()
}
