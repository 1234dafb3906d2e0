//! Breaking prose between words, where a terminal would break it inside one. The text may come in pieces.

use textwrap::core::display_width;

/// A word that starts further than this from the edge is shown as it comes, before its end is known.
const HELD_COLUMNS: usize = 24;
const FENCE: &str = "```";
const TAB_COLUMNS: usize = 8;

/// A line that is broken keeps its indent. Code between fences is never broken, and nor is a word, so that both can
/// still be copied.
#[derive(Default)]
pub(super) struct WordWrap {
    width: usize,
    column: usize,
    indent: usize,
    /// What is not yet placed: some spaces, and then the start of a word with its styles.
    spaces: usize,
    word: String,
    word_width: usize,
    is_in_style: bool,
    /// The line's first characters after its indent.
    line_start: String,
    is_in_fence: bool,
}

/// `text` in lines of at most `width` columns, where its words allow that.
pub(super) fn filled(text: &str, width: usize) -> String {
    let mut wrap = WordWrap::new(width);
    wrap.push(text) + &wrap.finish()
}

/// Like [`filled`], but a command at the end of a line stays on one line.
pub(super) fn filled_around_commands(text: &str, width: usize) -> String {
    let fill = |line: &str| {
        let command_at = line.find(": raw ").or(line.find(": ").filter(|_| line.starts_with("resume in ")));
        match command_at.map(|at| (&line[..=at], &line[at + 2..])) {
            Some((words, command)) if display_width(line) > width && display_width(command) + 2 <= width => {
                format!("{}\n  {command}", filled(words, width))
            }
            Some(_) => line.to_owned(),
            None if line.trim_start().starts_with("raw ") => line.to_owned(),
            None => filled(line, width),
        }
    };
    Vec::from_iter(text.split('\n').map(fill)).join("\n")
}

impl WordWrap {
    /// A `width` of `usize::MAX` leaves the text exactly as it is.
    pub(super) fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Takes printable text, which may have styles, and returns what can be shown of it so far.
    pub(super) fn push(&mut self, text: &str) -> String {
        if self.width == usize::MAX {
            return text.to_owned();
        }
        let mut shown = String::new();
        text.chars().for_each(|character| self.take(character, &mut shown));
        if self.column + self.spaces + HELD_COLUMNS <= self.width {
            self.place_word(&mut shown, false);
        }
        shown
    }

    /// What is still held, once the text has ended.
    pub(super) fn finish(&mut self) -> String {
        let mut shown = String::new();
        self.place_word(&mut shown, false);
        *self = Self::new(self.width);
        shown
    }

    fn take(&mut self, character: char, shown: &mut String) {
        if self.is_in_style || character == '\x1b' {
            self.is_in_style = character != 'm';
            return self.word.push(character);
        }
        match character {
            '\n' => {
                self.place_word(shown, false);
                shown.push('\n');
                let is_in_fence = self.is_in_fence != (self.line_start == FENCE);
                *self = Self { is_in_fence, ..Self::new(self.width) };
            }
            ' ' => {
                self.place_word(shown, false);
                self.spaces += 1;
            }
            _ => {
                let columns = if character == '\t' {
                    TAB_COLUMNS
                } else {
                    display_width(character.encode_utf8(&mut [0; 4]))
                };
                if self.line_start.len() < FENCE.len() {
                    self.line_start.push(character);
                }
                self.word.push(character);
                self.word_width += columns;
                // Chinese and Japanese have no spaces, and may be broken before any character.
                if columns == 2 {
                    self.place_word(shown, true);
                }
            }
        }
    }

    fn place_word(&mut self, shown: &mut String, may_break_anywhere: bool) {
        if self.word_width > 0 {
            if self.column == 0 {
                self.indent = self.spaces.min(self.width / 2);
            }
            let may_break = self.column > 0 && (self.spaces > 0 || may_break_anywhere) && !self.is_in_fence;
            if may_break && self.column + self.spaces + self.word_width > self.width {
                shown.push('\n');
                self.column = 0;
                self.spaces = self.indent;
            }
            shown.push_str(&" ".repeat(self.spaces));
            self.column += std::mem::take(&mut self.spaces) + std::mem::take(&mut self.word_width);
        }
        shown.push_str(&std::mem::take(&mut self.word));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_broken_between_words_and_code_is_not() {
        for (text, lines) in [
            ("  one two-part three", "  one\n  two-part\n  three"),
            ("a /very/long/path/name b", "a\n/very/long/path/name\nb"),
            ("```\nls -l one two three\n```\none two three", "```\nls -l one two three\n```\none two\nthree"),
            ("\x1b[1mone two\x1b[0m 345", "\x1b[1mone two\x1b[0m 345"),
            ("一二三四五六七", "一二三四五六\n七"),
        ] {
            assert_eq!(filled(text, 12), lines);
        }
    }

    #[test]
    fn text_in_pieces_is_broken_as_it_is_whole() {
        let text = "Some words that are long enough to need a second line, and then a third one too.";
        let mut wrap = WordWrap::new(40);
        let pieces = String::from_iter(text.chars().map(|character| wrap.push(&character.to_string())));
        assert_eq!(pieces + &wrap.finish(), filled(text, 40));
    }

    #[test]
    fn a_command_stays_on_one_line() {
        let hint = "Put it back with: raw sessions restore 1a2b";
        assert_eq!(filled_around_commands(hint, 30), "Put it back with:\n  raw sessions restore 1a2b");
        assert_eq!(filled_around_commands(hint, 20), hint);
    }
}
