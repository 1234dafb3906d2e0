//! What `echo` and `printf` print.

use super::syntax::Word;

pub(super) fn echo(arguments: &[Word]) -> String {
    let is_option = |word: &&Word| matches!(word.text.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
    let options: String = arguments.iter().take_while(is_option).map(|word| word.text.as_str()).collect();
    let text =
        Vec::from_iter(arguments.iter().skip_while(is_option).map(|word| word.text.as_str())).join(" ");
    let text = if options.contains('e') { unescaped(&text) } else { text };
    if options.contains('n') { text } else { text + "\n" }
}

/// Widths and precisions are ignored.
pub(super) fn printf(arguments: &[Word]) -> String {
    let mut arguments = arguments.iter().map(|word| word.text.as_str()).skip_while(|word| *word == "--");
    let format = unescaped(arguments.next().unwrap_or_default());
    let mut arguments = arguments.peekable();
    let mut text = String::new();
    // The format is used again for as long as it takes arguments and some are left.
    loop {
        let mut has_taken_one = false;
        let mut letters = format.chars();
        while let Some(letter) = letters.next() {
            if letter != '%' {
                text.push(letter);
                continue;
            }
            match letters.find(|letter| !"-+ #.0123456789".contains(*letter)) {
                Some('%') | None => text.push('%'),
                Some(conversion) => {
                    let argument = arguments.next().unwrap_or_default();
                    text += &if conversion == 'b' { unescaped(argument) } else { argument.to_owned() };
                    has_taken_one = true;
                }
            }
        }
        if !has_taken_one || arguments.peek().is_none() || text.len() > super::edits::MAX_TEXT_BYTES {
            return text;
        }
    }
}

/// Decodes the escapes that matter to the lines of a text, and leaves the others as they are.
pub(super) fn unescaped(text: &str) -> String {
    let decoded = |part: &str| {
        part.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r").replace("\\\"", "\"")
    };
    Vec::from_iter(text.split("\\\\").map(decoded)).join("\\")
}
