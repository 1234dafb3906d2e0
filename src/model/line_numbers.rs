//! The line numbers that agents put before each line of a file that they read, as `cat -n` does.
//!
//! They are a large share of a history, and say nothing. The index leaves them out, and a block works them out again.
//! What this recognises is therefore part of the store format.

const ARROW: &[u8] = "→".as_bytes();
const TAB: &[u8] = b"\t";
const MAX_MARGIN_BYTES: usize = 12;

/// What stands before a line: any spaces, its number, and an arrow or a tab.
struct Margin {
    bytes: Vec<u8>,
    digits_end: usize,
}

impl Margin {
    fn of_first_line(text: &[u8]) -> Option<Self> {
        let start = &text[..text.len().min(MAX_MARGIN_BYTES)];
        let spaces = start.iter().take_while(|&&byte| byte == b' ').count();
        let digits = start[spaces..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits_end = spaces + digits;
        let mark = [ARROW, TAB].into_iter().find(|mark| text[digits_end..].starts_with(mark))?;
        // A table whose first column counts up looks the same, and its ids are worth finding.
        let may_be_table = mark == TAB && spaces == 0 && !text.starts_with(b"1\t");
        (digits > 0 && !may_be_table)
            .then(|| Self { bytes: text[..digits_end + mark.len()].to_vec(), digits_end })
    }

    /// Becomes the margin of the next line.
    fn count_up(&mut self) {
        for digit in self.bytes[..self.digits_end].iter_mut().rev() {
            let carries = *digit == b'9';
            *digit = match *digit {
                b'9' => b'0',
                b' ' => b'1',
                other => other + 1,
            };
            if !carries {
                return;
            }
        }
        self.bytes.insert(0, b'1');
        self.digits_end += 1;
    }
}

/// `text` without the numbers that follow from its first line's, and how many those were. `None` if there are none.
pub(crate) fn remove(text: &[u8]) -> Option<(Vec<u8>, u32)> {
    let mut margin = Margin::of_first_line(text)?;
    let mut bare = Vec::with_capacity(text.len());
    let mut rest = text;
    let mut removed = 0;
    while let Some((line, next)) = split_line(rest) {
        margin.count_up();
        let Some(next) = next.strip_prefix(margin.bytes.as_slice()) else { break };
        bare.extend(line);
        rest = next;
        removed += 1;
    }
    bare.extend(rest);
    (removed > 0).then_some((bare, removed))
}

/// Adds the text that [`remove`] was given to `text`. `None` if `bare` and `removed` cannot have come from there.
pub(crate) fn put_back(bare: &[u8], removed: u32, text: &mut Vec<u8>) -> Option<()> {
    let mut margin = Margin::of_first_line(bare)?;
    let mut rest = bare;
    for _ in 0..removed {
        let (line, next) = split_line(rest)?;
        margin.count_up();
        text.extend(line);
        text.extend(&margin.bytes);
        rest = next;
    }
    text.extend(rest);
    Some(())
}

/// The first line with its end, and what follows it.
fn split_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', text).map(|end| text.split_at(end + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_removed_for_as_long_as_they_count_up() {
        for (text, expected) in [
            ("     9→a\n    10→\n    11→b\n\nmore\n    12→c", Some(("     9→a\n\nb\n\nmore\n    12→c", 2))),
            ("   999\ta\r\n  1000\tb", Some(("   999\ta\r\nb", 1))),
            ("99→a\n100→b\n102→c", Some(("99→a\nb\n102→c", 1))),
            ("1\ta\n2\t2\tb\n", Some(("1\ta\n2\tb\n", 1))),
            ("4711\tAnn\n4712\tBo\n", None),
            ("1→a\n3→b", None),
            ("→a\n1→b", None),
            ("1. a\n2. b", None),
            ("", None),
        ] {
            let expected = expected.map(|(bare, removed)| (bare.as_bytes().to_vec(), removed));
            assert_eq!(remove(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn any_text_is_put_back_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut changed = 0;
        for _ in 0..2000 {
            let first = random.choice([0, 1, 8, 97, 998, 999_998]).unwrap();
            let width = random.usize(0..8);
            let mark = random.choice(["→", "\t"]).unwrap();
            let mut text = String::new();
            for number in first..first + random.u32(0..6) {
                let number = number + u32::from(random.u8(0..9) == 0);
                let line = random.choice(["\n", "a\n", "2\t\n", "b\r\n", "\n\n", "c"]).unwrap();
                text += &format!("{number:>width$}{mark}{line}");
            }
            let Some((bare, removed)) = remove(text.as_bytes()) else { continue };
            let mut again = Vec::new();
            put_back(&bare, removed, &mut again).unwrap();
            assert_eq!(again, text.as_bytes());
            changed += 1;
        }
        assert!(changed > 500, "{changed}");
    }
}
