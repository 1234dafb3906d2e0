use super::*;

const NEW: ItemMatch = ItemMatch::New;
const SAME: ItemMatch = ItemMatch::Saved { has_changed: false };
const CHANGED: ItemMatch = ItemMatch::Saved { has_changed: true };

fn from_source(saved: &str, incoming: &str) -> (Plan, Vec<ItemMatch>) {
    merge(tree(saved), Authority::Source, &tree(incoming))
}

/// The outlines that two peers have once each has merged the other.
fn both_ways(one: impl Fn() -> Outline, other: impl Fn() -> Outline) -> [Outline; 2] {
    [merge(one(), Authority::Peer, &other()).0.outline, merge(other(), Authority::Peer, &one()).0.outline]
}

/// The number of each of these items.
fn numbers(plan: &Plan, letters: &str) -> Vec<u32> {
    letters.chars().map(|letter| plan.outline[slot(&plan.outline, letter)].number).collect()
}

#[test]
fn a_source_that_grew_adds_only_its_new_items() {
    let (plan, verdicts) = from_source("Ab", "AbCd");
    assert_eq!(verdicts, [SAME, SAME, NEW, NEW]);
    assert_eq!(paths(&plan.outline), "AbCd");
    assert_eq!(numbers(&plan, "AbCd"), [1, 2, 3, 4]);
    assert_eq!(plan.newest, Millis(time('d')));
}

#[test]
fn a_source_that_was_only_cut_changes_nothing() {
    let (plan, verdicts) = from_source("AbCd", "Ab");
    assert_eq!(verdicts, [SAME, SAME]);
    assert_eq!(paths(&plan.outline), "AbCd");
    assert!(!plan.has_changed);
}

#[test]
fn a_record_that_appears_in_the_middle_takes_its_place_and_the_next_number() {
    let (plan, verdicts) = from_source("Ac", "Abc");
    assert_eq!(verdicts, [SAME, NEW, CHANGED]);
    assert_eq!(paths(&plan.outline), "Abc");
    assert_eq!(numbers(&plan, "Abc"), [1, 3, 2]);
    assert_eq!(plan.outline[slot(&plan.outline, 'c')].moves, 1);
}

#[test]
fn a_record_that_the_source_lost_stays_as_a_branch() {
    let (plan, verdicts) = from_source("Abc", "Ac");
    assert_eq!(verdicts, [SAME, CHANGED]);
    assert_eq!(paths(&plan.outline), "Ab Ac");
}

#[test]
fn a_source_that_was_cut_and_went_on_makes_two_branches() {
    assert_eq!(paths(&from_source("AbCd", "AbEf").0.outline), "AbCd AbEf");
}

#[test]
fn a_source_may_repeat_the_start_of_a_path_for_each_branch() {
    let mut plan = Plan::new(Authority::Source, Outline::default(), 0);
    let (root, _) = plan.take(entry('A', None));
    plan.take(entry('b', Some(root)));
    assert_eq!(plan.take(entry('A', None)), (root, ItemMatch::Repeated));
    plan.take(entry('c', Some(root)));
    assert_eq!(paths(&plan.outline), "Ab Ac");
}

#[test]
fn records_with_the_same_text_and_time_are_told_apart_by_their_source_ids() {
    let record = |id| Entry { source_id: Some(Uid(id)), ..entry('A', None) };
    let mut saved = Outline::default();
    let first = saved.push(Entry { number: 1, ..record(1) });
    let mut plan = Plan::new(Authority::Source, saved, 1);
    assert_eq!(plan.take(record(2)).1, NEW);
    assert_eq!(plan.take(record(1)), (first, SAME));
}

#[test]
fn peers_agree_on_the_nearer_parent() {
    let merged = both_ways(|| tree("Ac"), || tree("Abc"));
    assert_eq!(merged.each_ref().map(paths), ["Abc", "Abc"]);
}

#[test]
fn the_peer_that_saw_the_source_move_an_item_wins_over_a_nearer_parent() {
    let moved = || from_source("Abc", "Ac").0.outline;
    let merged = both_ways(moved, || tree("Abc"));
    assert_eq!(merged.each_ref().map(paths), ["Ab Ac", "Ab Ac"]);
}

#[test]
fn a_move_that_would_make_a_cycle_is_refused() {
    let mut saved = tree("Abc");
    let c = slot(&saved, 'c');
    saved[c].moves = 1;
    // The peer has `b` after `c`, and loses only on where `c` is.
    let mut incoming = tree("Acb");
    let b = slot(&incoming, 'b');
    incoming[b].moves = 1;

    let (plan, _) = merge(saved, Authority::Peer, &incoming);
    assert_eq!(paths(&plan.outline), "Abc");
}

#[test]
fn peers_agree_on_the_outcome_that_says_more() {
    use Outcome::{Cancelled, Completed, Error};

    let ending_with = |outcome| {
        let mut outline = tree("A");
        outline[Slot(0)].outcome = outcome;
        outline
    };
    for (weaker, stronger) in [(None, Completed), (Some(Completed), Cancelled), (Some(Completed), Error)] {
        let merged = both_ways(|| ending_with(weaker), || ending_with(Some(stronger)));
        assert_eq!(merged.map(|outline| outline[Slot(0)].outcome), [Some(stronger); 2]);
    }
}

#[test]
fn an_item_of_a_peer_keeps_its_number_unless_that_is_taken() {
    let mut incoming = tree("Ab");
    incoming[Slot(1)].number = 7;
    let (plan, _) = merge(tree("A"), Authority::Peer, &incoming);
    assert_eq!(numbers(&plan, "Ab"), [1, 7]);

    let (plan, _) = merge(tree("Ab"), Authority::Peer, &tree("Acd"));
    assert_eq!(numbers(&plan, "Abcd"), [1, 2, 3, 4]);
}

#[test]
fn a_peer_covers_the_items_before_the_first_that_it_lacks_or_has_elsewhere() {
    let covered = |saved, incoming| merge(tree(saved), Authority::Peer, &tree(incoming)).0.covered();
    assert_eq!(covered("AbCd", "AbCd"), 4);
    assert_eq!(covered("AbCd", "Ab"), 2);
    // The peer has every item, but `c` in the place that loses.
    assert_eq!(covered("Abc", "Ab Ac"), 2);
}

#[test]
fn an_item_that_comes_in_two_pushes_is_added_once() {
    let mut plan = Plan::new(Authority::Peer, tree("A"), 1);
    plan.expect_parts();
    let (added, verdict) = plan.take(entry('b', Some(Slot(0))));
    assert_eq!(verdict, NEW);
    assert_eq!(plan.take(entry('b', Some(Slot(0)))), (added, SAME));
}
