//! Tests of the pure part of a merge, on trees whose items are single letters.
//!
//! A capital starts a turn, and a later letter has a later time. So `"AbCd"` is two turns of two items each.

mod head;
mod outline;
mod plan;

use super::outline::{Entry, Outline, Slot};
use super::plan::{Authority, ItemMatch, Plan};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::turn::{NodeKind, Outcome};

/// `a` is at 100, `b` at 200, and so on.
fn time(letter: char) -> i64 {
    100 * i64::from(letter.to_ascii_lowercase() as u8 - b'a' + 1)
}

fn uid(letter: char) -> Uid {
    Uid(i64::from(letter as u8))
}

fn letter(entry: &Entry) -> char {
    char::from(entry.uid.0 as u8)
}

/// An item as a source gives it, with no number yet.
fn entry(letter: char, parent: Option<Slot>) -> Entry {
    Entry {
        uid: uid(letter),
        source_id: None,
        number: 0,
        created_at: Millis(time(letter)),
        parent,
        moves: 0,
        opens_turn: letter.is_uppercase(),
        kind: NodeKind::Turn,
        outcome: Some(Outcome::Completed),
        node_uid: uid(letter),
        may_be_typed: letter.is_uppercase(),
    }
}

fn find(outline: &Outline, wanted: char) -> Option<Slot> {
    outline.iter().find(|(_, entry)| letter(entry) == wanted).map(|(slot, _)| slot)
}

fn slot(outline: &Outline, letter: char) -> Slot {
    find(outline, letter).unwrap()
}

/// The tree with these paths from its root, which are separated by spaces. Items are numbered as they first appear.
fn tree(paths: &str) -> Outline {
    let mut outline = Outline::default();
    for path in paths.split_whitespace() {
        let mut parent = None;
        for letter in path.chars() {
            let number = outline.len() as u32 + 1;
            parent = find(&outline, letter)
                .or_else(|| Some(outline.push(Entry { number, ..entry(letter, parent) })));
        }
    }
    outline
}

/// The path to each item that has no child, in alphabetical order.
fn paths(outline: &Outline) -> String {
    let mut paths = Vec::new();
    for (end, _) in outline.iter() {
        if outline.iter().all(|(_, entry)| entry.parent != Some(end)) {
            let backwards: Vec<char> =
                outline.ancestry(Some(end)).map(|slot| letter(&outline[slot])).collect();
            paths.push(String::from_iter(backwards.iter().rev()));
        }
    }
    paths.sort();
    paths.join(" ")
}

/// Gives a plan for `saved` every item of `incoming`, and returns it with its verdict on each.
fn merge(saved: Outline, authority: Authority, incoming: &Outline) -> (Plan, Vec<ItemMatch>) {
    let last_item = saved.len() as u32;
    let mut plan = Plan::new(authority, saved, last_item);
    let mut slots = Vec::new();
    let mut verdicts = Vec::new();
    for (_, entry) in incoming.iter() {
        let parent = entry.parent.map(|parent| slots[parent.index()]);
        let number = if authority == Authority::Peer { entry.number } else { 0 };
        let (slot, verdict) = plan.take(Entry { parent, number, ..*entry });
        slots.push(slot);
        verdicts.push(verdict);
    }
    (plan, verdicts)
}
