use super::*;
use crate::model::turn::Stamps;
use crate::store::merge::head::{Ending, Head};

fn last(path: &str) -> char {
    path.chars().last().unwrap()
}

/// The stamps that a store has after it took its leaf and title from a source that ended with `letter`.
fn stamps_at(letter: char) -> Stamps {
    Stamps { leaf: time(letter), title: time(letter) * Stamps::TITLE_SCALE, ..Stamps::default() }
}

/// One side of a merge: a single path, with its leaf and title.
#[derive(Clone, Copy)]
struct Side {
    path: &'static str,
    leaf: char,
    title: Option<&'static str>,
    stamps: Stamps,
}

/// A session with no title, whose leaf is the end of `path`.
fn side(path: &'static str) -> Side {
    Side { path, leaf: last(path), title: None, stamps: stamps_at(last(path)) }
}

impl Side {
    fn titled(self, title: &'static str) -> Self {
        Self { title: Some(title), ..self }
    }

    fn renamed(self, title: &'static str) -> Self {
        Self { stamps: Stamps { is_renamed: true, ..self.stamps }, ..self.titled(title) }
    }

    fn checked_out(self, leaf: char, stamp: i64) -> Self {
        Self { leaf, stamps: Stamps { leaf: stamp, leaf_is_own: true, ..self.stamps }, ..self }
    }

    /// The leaf, title and stamps that this side has after it merges `other`.
    fn merging(self, authority: Authority, other: Self) -> (char, Option<String>, Stamps) {
        let (plan, _) = merge(tree(self.path), authority, &tree(other.path));
        let saved = Head {
            leaf: find(&plan.outline, self.leaf),
            title: self.title.map(String::from),
            stamps: self.stamps,
        };
        let ending = Ending {
            leaf: find(&plan.outline, other.leaf),
            title: other.title.map(String::from),
            stamps: (authority == Authority::Peer).then_some(other.stamps),
            ..Ending::default()
        };
        let head = saved.merged(&plan, self.leaf == last(self.path), &ending);
        (letter(&plan.outline[head.leaf.unwrap()]), head.title, head.stamps)
    }
}

/// The leaf and its stamp after `saved` reads a source that has `path`.
fn leaf_after_import(saved: Side, path: &'static str) -> (char, i64) {
    let (leaf, _, stamps) = saved.merging(Authority::Source, side(path));
    (leaf, stamps.leaf)
}

fn title_after_import(saved: Side, source: Side) -> Option<String> {
    saved.merging(Authority::Source, source).1
}

/// The leaf and title of two peers, which must be the same whichever merges the other.
fn agreed(one: Side, other: Side) -> (char, Option<String>) {
    let merged = one.merging(Authority::Peer, other);
    assert_eq!(merged, other.merging(Authority::Peer, one));
    (merged.0, merged.1)
}

#[test]
fn the_leaf_follows_a_source_that_grew_or_took_another_branch() {
    assert_eq!(leaf_after_import(side("Ab"), "AbCd"), ('d', 400));
    assert_eq!(leaf_after_import(side("AbCd"), "AbEf"), ('f', 600));
}

#[test]
fn the_leaf_stays_if_the_source_was_only_cut_or_is_an_older_copy() {
    assert_eq!(leaf_after_import(side("AbCd"), "Ab"), ('d', 400));
    assert_eq!(leaf_after_import(side("AbEf"), "AbCd"), ('f', 600));
}

#[test]
fn a_leaf_that_was_checked_out_stays_and_outranks_the_new_turns() {
    assert_eq!(leaf_after_import(side("AbCd").checked_out('b', 401), "AbCdEf"), ('b', 601));
}

#[test]
fn a_leaf_that_was_checked_out_follows_a_source_that_goes_on_from_it() {
    let (leaf, _, stamps) = side("Ab").checked_out('b', 201).merging(Authority::Source, side("AbCd"));
    assert_eq!((leaf, stamps.leaf, stamps.leaf_is_own), ('d', 400, false));
}

#[test]
fn a_stamp_rises_even_if_the_source_has_a_slow_clock() {
    assert_eq!(leaf_after_import(side("Ab").checked_out('b', 9000), "AbCd"), ('d', 9001));
}

#[test]
fn the_title_follows_the_source() {
    let (_, title, stamps) = side("Ab").titled("old").merging(Authority::Source, side("AbCd").titled("new"));
    assert_eq!((title.as_deref(), stamps.title), (Some("new"), 400 * Stamps::TITLE_SCALE));
}

#[test]
fn the_title_stays_if_the_source_has_none_or_is_an_older_copy() {
    let saved = side("AbCd").titled("saved");
    assert_eq!(title_after_import(saved, side("AbCdEf")).as_deref(), Some("saved"));
    assert_eq!(title_after_import(saved, side("Ab").titled("older")).as_deref(), Some("saved"));
}

#[test]
fn a_title_given_in_raw_outranks_a_newer_one_from_the_source() {
    let renamed = side("Ab").renamed("mine");
    let newer = side("AbCd").titled("theirs");
    assert_eq!(title_after_import(renamed, newer).as_deref(), Some("mine"));
    assert_eq!(agreed(renamed, newer), ('d', Some("mine".into())));
}

#[test]
fn peers_agree_on_the_higher_stamps() {
    assert_eq!(agreed(side("AbCd").titled("old"), side("AbEf").titled("new")), ('f', Some("new".into())));
    assert_eq!(agreed(side("AbCd").checked_out('b', 401), side("AbCd")), ('b', None));
    assert_eq!(agreed(side("AbCd").checked_out('b', 401), side("AbCdEf")), ('f', None));
}

#[test]
fn peers_with_equal_stamps_agree_on_the_deeper_leaf() {
    assert_eq!(agreed(side("Ae").checked_out('e', 900), side("Abc").checked_out('c', 900)), ('c', None));
}

#[test]
fn a_placeholder_title_in_an_old_export_loses_even_to_no_title() {
    let (plan, _) = merge(tree("Ab"), Authority::Peer, &tree("AbCd"));
    let saved = Head { leaf: find(&plan.outline, 'b'), ..Head::default() };
    let title_after = |fallback_title: Option<&str>| {
        let fallback_title = fallback_title.map(String::from);
        let ending = Ending {
            leaf: plan.outline.last(),
            title: Some("/clear".into()),
            fallback_title,
            ..Ending::default()
        };
        saved.merged(&plan, true, &ending).title
    };
    assert_eq!(title_after(Some("/clear")), None);
    assert_eq!(title_after(None).as_deref(), Some("/clear"));
}
