//! Stored text, made unable to control a terminal.

use anstream::adapter::StripStr;

/// Removes escape sequences whole, even when they arrive in pieces, and every other control
/// character but the tab and the line end.
#[derive(Default)]
pub(crate) struct Printable {
    escapes: StripStr,
    after_return: bool,
}

impl Printable {
    pub(crate) fn push(&mut self, text: &str) -> String {
        let mut out = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let body = seven_bit(line.trim_end_matches('\n'));
            for character in self.escapes.strip_next(&body).flat_map(str::chars) {
                // A lone carriage return would overwrite its line, as in a progress bar, so it becomes a line
                // end.
                if self.after_return && character != '\r' {
                    out.push('\n');
                }
                self.after_return = character == '\r';
                if character == '\t' || !(character.is_control() || reorders_text(character)) {
                    out.push(character);
                }
            }
            if line.ends_with('\n') {
                // A sequence that is never closed must not hide the rest of the text.
                *self = Self::default();
                out.push('\n');
            }
        }
        out
    }
}

pub(crate) fn printable(text: &str) -> String {
    Printable::default().push(text)
}

/// Like [`printable`], with line ends and tabs turned into spaces.
pub(crate) fn printable_line(text: impl ToString) -> String {
    printable(&text.to_string()).replace(['\n', '\t'], " ")
}

/// Text with its control characters written out, for when nothing in it may be hidden.
pub(crate) fn revealed(text: &str) -> String {
    let is_hidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || reorders_text(c);
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Spells the one-character forms of CSI, OSC and the like with ESC, which the parser knows.
fn seven_bit(text: &str) -> std::borrow::Cow<'_, str> {
    let is_c1 = |character| ('\u{80}'..='\u{9f}').contains(&character);
    if text.is_ascii() || !text.contains(is_c1) {
        return text.into();
    }
    let spell = |c: char| if is_c1(c) { vec!['\x1b', char::from(c as u8 - 0x40)] } else { vec![c] };
    text.chars().flat_map(spell).collect::<String>().into()
}

fn reorders_text(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
