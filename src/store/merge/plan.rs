//! What an incoming session adds to a saved one.
//!
//! An item is matched by its identity, never by its position, and is never removed. Only its parent can change. A
//! record that appears in the middle becomes the parent of the record after it, and a record that has gone from the
//! source stays where it was, as a branch. The tree is valid after every step.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{Entry, Outline, Slot};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::turn::Outcome;

/// The most consecutive items with the same time that one store is assumed to have missed.
const MAX_MISSED: usize = 256;

/// Who gives a session, which decides who is right where the two differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    /// The agent that wrote the session. What it says now replaces what it said before.
    Source,
    /// Another store, which may know more or less than this one. The result is the same whichever is merged into the
    /// other.
    Peer,
}

/// What the plan decides about an incoming item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ItemMatch {
    New,
    /// The store has the item. `has_changed` says that this merge has moved it, or changed its outcome or kind.
    Saved {
        has_changed: bool,
    },
    /// The item has already come in this merge.
    Repeated,
}

/// The saved outline of a session, as it is changed by one incoming item after another.
pub(super) struct Plan {
    pub(super) authority: Authority,
    pub(super) outline: Outline,
    /// The highest number in use.
    pub(super) last_item: u32,
    /// The time of the newest incoming item.
    pub(super) newest: Millis,
    /// Whether the outline is no longer as it was saved.
    pub(super) has_changed: bool,
    /// For each saved item, whether an incoming item has been matched with it.
    is_matched: Vec<bool>,
    /// The items that an incoming item may still be matched with, by uid and source id.
    unmatched: BTreeSet<(Uid, Option<Uid>, Slot)>,
    /// Items by their parent and uid, so that a match in the same position is preferred.
    by_place: FxHashMap<(Option<Slot>, Uid), Slot>,
    /// Maps copies to the items that they are copies of. For a branch in the middle of a turn, release 0.1 copied the start of that
    /// turn.
    canonical_of: FxHashMap<Slot, Slot>,
    /// The highest number that was in use before this merge.
    last_saved: u32,
    /// The numbers that this merge has given to new items.
    new_numbers: FxHashSet<u32>,
    /// Some item is not where the incoming session has it, so each later move must be checked for making a cycle.
    must_check_cycles: bool,
    /// The incoming items are only a part of a session. No two of them have the same identity, and any may come
    /// again.
    is_partial: bool,
    /// The lowest number of an item that the store knows better than the incoming session does.
    first_ahead: Option<u32>,
}

impl Plan {
    /// Starts a plan from the saved outline, in which every item must come after its parent.
    pub(super) fn new(authority: Authority, saved: Outline, last_item: u32) -> Self {
        let mut by_place = FxHashMap::default();
        let mut canonical_of = FxHashMap::default();
        let mut unmatched = Vec::new();
        for (slot, entry) in saved.iter() {
            let parent = entry.parent.map(|parent| *canonical_of.get(&parent).unwrap_or(&parent));
            let first = *by_place.entry((parent, entry.uid)).or_insert(slot);
            if first != slot && may_be_same(&saved[first], entry.uid, entry.source_id) {
                canonical_of.insert(slot, first);
            } else {
                unmatched.push((entry.uid, entry.source_id, slot));
            }
        }
        Self {
            authority,
            is_matched: vec![false; saved.len()],
            outline: saved,
            last_item,
            newest: Millis(i64::MIN),
            has_changed: false,
            unmatched: BTreeSet::from_iter(unmatched),
            by_place,
            canonical_of,
            last_saved: last_item,
            new_numbers: FxHashSet::default(),
            must_check_cycles: false,
            is_partial: false,
            first_ahead: None,
        }
    }

    /// Decides on the next incoming item, whose parent has come before it.
    pub(super) fn take(&mut self, incoming: Entry) -> (Slot, ItemMatch) {
        self.newest = self.newest.max(incoming.created_at);
        let Some(slot) = self.find(&incoming) else { return (self.add(incoming), ItemMatch::New) };
        if self.is_incoming(slot) && !self.is_partial {
            return (slot, ItemMatch::Repeated);
        }
        let saved = self.outline[slot];
        if let Some(is_matched) = self.is_matched.get_mut(slot.index()) {
            *is_matched = true;
        }
        if !self.is_partial {
            self.unmatched.remove(&(saved.uid, saved.source_id, slot));
        }
        let merged = self.reconcile(slot, saved, &incoming);
        if merged.parent != saved.parent {
            self.by_place.remove(&(self.canonical(saved.parent), saved.uid));
            self.by_place.insert((merged.parent, saved.uid), slot);
        }
        // If the source repeats the item, the repeat must find it and not an equal item from another record.
        if self.authority == Authority::Source {
            self.by_place.insert((incoming.parent, incoming.uid), slot);
        }
        let shape = |entry: &Entry| (entry.parent, entry.opens_turn, entry.kind, entry.outcome);
        if (shape(&merged), merged.moves) != (shape(&incoming), incoming.moves) {
            self.first_ahead = Some(self.first_ahead.map_or(merged.number, |first| first.min(merged.number)));
        }
        let has_changed = shape(&merged) != shape(&saved);
        self.has_changed |= has_changed;
        self.outline[slot] = merged;
        (slot, ItemMatch::Saved { has_changed: has_changed || merged.moves != saved.moves })
    }

    /// Declares that the items from now on are only a part of the session. The rest came earlier, in this merge or
    /// another.
    pub(super) fn expect_parts(&mut self) {
        if self.is_partial {
            return;
        }
        self.is_partial = true;
        let canonical_of = self.outline.iter().filter(|(slot, _)| !self.canonical_of.contains_key(slot));
        self.unmatched = canonical_of.map(|(slot, entry)| (entry.uid, entry.source_id, slot)).collect();
        // In a part, an item's new parent need not have come before it.
        self.must_check_cycles = true;
    }

    /// An item with this identity that can still be matched.
    pub(super) fn find_by_identity(&self, uid: Uid, source_id: Option<Uid>) -> Option<Slot> {
        let unmatched_from = |source_id| self.unmatched.range((uid, source_id, Slot(0))..).next().copied();
        let mut candidates = [source_id, None].into_iter().filter_map(unmatched_from).map(|(.., slot)| slot);
        candidates.find(|&slot| may_be_same(&self.outline[slot], uid, source_id))
    }

    /// The highest number up to which the incoming session has every item exactly as this store has it.
    pub(super) fn covered(&self) -> u32 {
        let unmatched = self.outline.iter().filter(|&(slot, _)| !self.is_incoming(slot));
        let first = unmatched.map(|(_, entry)| entry.number).chain(self.first_ahead).min();
        first.map_or(self.last_item, |first| first - 1)
    }

    /// Treats `item` and all its ancestors as having come already. `newest` is the time of the newest of them.
    pub(super) fn skip_to(&mut self, item: Slot, newest: Millis) {
        self.newest = newest;
        for slot in self.outline.ancestry(Some(item)) {
            self.is_matched[slot.index()] = true;
        }
        self.unmatched.retain(|(.., slot)| !self.is_matched[slot.index()]);
    }

    /// Gives a saved item that is not matched yet the identity of `new`, so that `new` will match it.
    pub(super) fn rename(&mut self, slot: Slot, new: &Entry) {
        let old = self.outline[slot];
        let parent = self.canonical(old.parent);
        self.unmatched.remove(&(old.uid, old.source_id, slot));
        self.unmatched.insert((new.uid, new.source_id, slot));
        self.by_place.remove(&(parent, old.uid));
        let uid = new.uid;
        let source_id = new.source_id;
        let created_at = new.created_at;
        self.outline[slot] = Entry { uid, source_id, created_at, node_uid: uid, ..old };
        self.has_changed = true;
    }

    /// The item that `incoming` matches, if any. A match under the same parent is preferred, and then one from the
    /// same record.
    pub(super) fn find(&self, incoming: &Entry) -> Option<Slot> {
        let is_match = |&slot: &Slot| may_be_same(&self.outline[slot], incoming.uid, incoming.source_id);
        let in_place = self.by_place.get(&(incoming.parent, incoming.uid)).copied().filter(is_match);
        in_place.or_else(|| self.find_by_identity(incoming.uid, incoming.source_id))
    }

    /// Whether the incoming session has this item, either because it was matched or because it is new.
    pub(super) fn is_incoming(&self, slot: Slot) -> bool {
        self.is_matched.get(slot.index()).is_none_or(|&is_matched| is_matched)
    }

    /// The item that `slot` is a copy of, or `slot` itself if it is no copy.
    pub(super) fn canonical(&self, slot: Option<Slot>) -> Option<Slot> {
        slot.map(|slot| *self.canonical_of.get(&slot).unwrap_or(&slot))
    }

    fn add(&mut self, mut entry: Entry) -> Slot {
        // An item keeps the sender's number if that is free, because that keeps its anchor and recall id too.
        if entry.number <= self.last_saved || !self.new_numbers.insert(entry.number) {
            entry.number = self.last_item + 1;
            self.new_numbers.insert(entry.number);
        }
        self.last_item = self.last_item.max(entry.number);
        self.has_changed = true;
        let slot = self.outline.push(entry);
        if self.is_partial {
            self.unmatched.insert((entry.uid, entry.source_id, slot));
        }
        // A source may give the start of a path again for each of its branches. A store gives each item once.
        if self.authority == Authority::Source {
            self.by_place.insert((entry.parent, entry.uid), slot);
        }
        slot
    }

    /// Combines a saved item with the incoming item that matches it. Above all, this decides which parent it has.
    fn reconcile(&mut self, slot: Slot, saved: Entry, incoming: &Entry) -> Entry {
        let is_elsewhere = self.canonical(saved.parent) != incoming.parent;
        let merged = Entry {
            source_id: incoming.source_id.or(saved.source_id),
            outcome: std::cmp::max_by_key(saved.outcome, incoming.outcome, outcome_rank),
            ..saved
        };
        let moved =
            |moves| Entry { parent: incoming.parent, opens_turn: incoming.opens_turn, moves, ..merged };
        let with_incoming_kind =
            |entry| Entry { kind: incoming.kind, may_be_typed: incoming.may_be_typed, ..entry };
        match self.authority {
            // The saved item follows a copy of the incoming item's parent, and may stay there.
            _ if !is_elsewhere && saved.parent != incoming.parent => merged,
            Authority::Source => with_incoming_kind(moved(saved.moves.saturating_add(is_elsewhere.into()))),
            Authority::Peer if !is_elsewhere && incoming.moves == saved.moves => {
                Entry { opens_turn: saved.opens_turn || incoming.opens_turn, ..merged }
            }
            Authority::Peer if self.is_better_place(slot, &saved, incoming) => moved(incoming.moves),
            Authority::Peer => {
                self.must_check_cycles |= is_elsewhere;
                merged
            }
        }
    }

    /// Whether a peer's parent for an item wins over the saved parent.
    ///
    /// The store that has seen the source move the item more often is right. On a tie, the store with the later
    /// parent is right, as the other store must have missed that item.
    fn is_better_place(&self, slot: Slot, saved: &Entry, incoming: &Entry) -> bool {
        let rank = |entry: &Entry| {
            let time = entry.parent.map(|parent| self.outline[parent].created_at);
            (entry.moves, time.filter(|&time| time <= entry.created_at))
        };
        let follows = |a: &Entry, b: &Entry| {
            b.parent.is_none_or(|other| {
                self.outline.ancestry(a.parent).take(MAX_MISSED).any(|slot| slot == other)
            })
        };
        let tiebreak =
            |a: &Entry, b: &Entry| (follows(a, b), a.parent.map(|parent| self.outline[parent].uid));
        let order = rank(incoming)
            .cmp(&rank(saved))
            .then_with(|| tiebreak(incoming, saved).cmp(&tiebreak(saved, incoming)));
        let would_make_cycle = || self.must_check_cycles && self.outline.leads_to(slot, incoming.parent);
        order.is_gt() && !would_make_cycle()
    }
}

fn may_be_same(entry: &Entry, uid: Uid, source_id: Option<Uid>) -> bool {
    entry.uid == uid && entry.source_id.zip(source_id).is_none_or(|(a, b)| a == b)
}

/// Of two outcomes, the one with the higher rank wins. An item in mid-turn counts as completed, so any other outcome
/// says more.
fn outcome_rank(outcome: &Option<Outcome>) -> u8 {
    match outcome {
        None => 0,
        Some(Outcome::Completed) => 1,
        Some(Outcome::MaxSteps) => 2,
        Some(Outcome::Cancelled) => 3,
        Some(Outcome::Error) => 4,
    }
}
