//! Making an edit to a text as the agent's tool did.

use crate::model::edit::Hunk;

/// The text after `hunks`, or `None` unless each fits it in just one way.
///
/// With `takes_line_end`, deleting the text of whole lines also deletes the last line's end, as Claude Code does.
pub(super) fn hunks(text: &str, hunks: &[Hunk], takes_line_end: bool) -> Option<String> {
    let mut text = text.to_owned();
    // A patch's hunks are in the order of the file.
    let mut from = 0;
    for hunk in hunks {
        if hunk.old.is_empty() {
            // An empty text to replace says where the new one goes only in an empty file.
            text = text.is_empty().then(|| hunk.new.clone())?;
        } else if hunk.is_fragment {
            text = replaced(&text, hunk, takes_line_end)?;
        } else {
            if !text.ends_with('\n') {
                text.push('\n');
            }
            let start = start_of_lines(&text, from, hunk)?;
            text.replace_range(start..start + hunk.old.len(), &hunk.new);
            from = start + hunk.new.len();
        }
    }
    (!hunks.is_empty()).then_some(text)
}

fn replaced(text: &str, Hunk { old, new, is_everywhere, .. }: &Hunk, takes_line_end: bool) -> Option<String> {
    let with_end = format!("{old}\n");
    let loses_end = takes_line_end && new.is_empty() && !old.ends_with('\n') && text.contains(&with_end);
    let count = text.matches(old.as_str()).count();
    (count == 1 || count > 1 && *is_everywhere)
        .then(|| text.replace(if loses_end { &with_end } else { old }, new))
}

/// Where the old lines of a hunk are, at or after `from`. If they are there twice, the hunk must name a line above.
fn start_of_lines(text: &str, from: usize, hunk: &Hunk) -> Option<usize> {
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(end, _)| end + 1));
    let line_starts = line_starts.filter(|&start| start >= from);
    let is_place =
        |&start: &usize| text[start..].lines().next().is_some_and(|line| line.trim() == hunk.place);
    let place = line_starts.clone().find(is_place).filter(|_| !hunk.place.is_empty());
    let mut matches =
        line_starts.filter(|&start| Some(start) > place && text[start..].starts_with(&hunk.old));
    matches.next().filter(|_| place.is_some() || matches.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunk(place: &str, old: &str, new: &str, is_fragment: bool) -> Hunk {
        Hunk { place: place.into(), old: old.into(), new: new.into(), is_fragment, is_everywhere: false }
    }

    #[test]
    fn a_fragment_must_be_there_once_unless_it_is_replaced_everywhere() {
        assert_eq!(hunks("a b", &[hunk("", "b", "c", true)], false).unwrap(), "a c");
        assert_eq!(hunks("a a", &[hunk("", "a", "c", true)], false), None);
        assert_eq!(
            hunks("a a", &[Hunk { is_everywhere: true, ..hunk("", "a", "c", true) }], false).unwrap(),
            "c c"
        );
        assert_eq!(hunks("a", &[hunk("", "b", "c", true)], false), None);
        assert_eq!(hunks("a", &[hunk("", "", "c", true)], false), None);
        assert_eq!(hunks("", &[hunk("", "", "c", true)], false).unwrap(), "c");
    }

    #[test]
    fn only_some_tools_delete_a_line_with_its_end() {
        let deletion = [hunk("", "b", "", true)];
        assert_eq!(
            [true, false].map(|takes| hunks("a\nb\nc", &deletion, takes).unwrap()),
            ["a\nc", "a\n\nc"]
        );
    }

    #[test]
    fn lines_that_are_there_twice_need_a_place_or_an_earlier_hunk() {
        let text = "fn a\n  x\nfn b\n  x\n";
        let change = |place| hunk(place, "  x\n", "  y\n", false);
        assert_eq!(hunks(text, &[change("")], false), None);
        assert_eq!(hunks(text, &[change("fn b")], false).unwrap(), "fn a\n  x\nfn b\n  y\n");
        assert_eq!(
            hunks(text, &[hunk("", "fn b\n", "fn c\n", false), change("")], false).unwrap(),
            "fn a\n  x\nfn c\n  y\n"
        );
    }
}
