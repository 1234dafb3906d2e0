//! What an incoming session adds to a saved one.
//!
//! An item is known by its identity, never by its place, and is never removed. Only its parent
//! can change: a record that appears in the middle becomes the parent of the one after it, and
//! one that has gone stays where it was, as a branch. The tree is whole after every step.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{Entry, Outline, Slot};
use crate::model::identity::Uid;
use crate::model::time::Millis;
use crate::model::turn::Outcome;

/// How many items in a row, all of one time, a store is taken to have missed at most.
const MAX_MISSED: usize = 256;

/// Who gives a session, which decides who is right where the two differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    /// The program that wrote it. What it says now replaces what it said before.
    Source,
    /// Another store, which may know more or less. Either way round, the result is the same.
    Peer,
}

/// What an incoming item comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    New,
    /// The store has it, though perhaps in another place or with another outcome.
    Saved {
        has_changed: bool,
    },
    /// It has come before in this merge.
    Repeated,
}

pub(super) struct Plan {
    pub(super) authority: Authority,
    pub(super) outline: Outline,
    /// The highest number in use.
    pub(super) last_item: u32,
    /// The time of the newest incoming item.
    pub(super) newest: Millis,
    /// Whether the outline is no longer as it was saved.
    pub(super) has_changed: bool,
    /// For each saved item, whether the incoming session has it.
    met: Vec<bool>,
    unmet: BTreeSet<(Uid, Option<Uid>, Slot)>,
    by_place: FxHashMap<(Option<Slot>, Uid), Slot>,
    /// Release 0.1 copied the start of a turn for a branch in its middle. Each copy stands for its original.
    originals: FxHashMap<Slot, Slot>,
    last_saved: u32,
    new_numbers: FxHashSet<u32>,
    /// Some item is not where the incoming session has it, so a move could close a cycle.
    has_refused: bool,
    /// What comes is only some of a session. No two of its items have one identity, and any may come again.
    is_partial: bool,
    /// The lowest number of an item that the store knows better than the incoming session does.
    first_ahead: Option<u32>,
}

impl Plan {
    /// `saved` has parents first.
    pub(super) fn new(authority: Authority, saved: Outline, last_item: u32) -> Self {
        let mut by_place = FxHashMap::default();
        let mut originals = FxHashMap::default();
        let mut unmet = Vec::new();
        for (slot, entry) in saved.iter() {
            let parent = entry.parent.map(|parent| *originals.get(&parent).unwrap_or(&parent));
            match *by_place.entry((parent, entry.uid)).or_insert(slot) {
                first if first != slot && may_be_same(&saved[first], entry.uid, entry.source_id) => {
                    _ = originals.insert(slot, first)
                }
                _ => unmet.push((entry.uid, entry.source_id, slot)),
            }
        }
        Self {
            authority,
            met: vec![false; saved.len()],
            outline: saved,
            last_item,
            newest: Millis(i64::MIN),
            has_changed: false,
            unmet: BTreeSet::from_iter(unmet),
            by_place,
            originals,
            last_saved: last_item,
            new_numbers: FxHashSet::default(),
            has_refused: false,
            is_partial: false,
            first_ahead: None,
        }
    }

    /// Decides on the next incoming item, whose parent has come before it.
    pub(super) fn take(&mut self, incoming: Entry) -> (Slot, Verdict) {
        self.newest = self.newest.max(incoming.created_at);
        let Some(slot) = self.find(&incoming) else { return (self.add(incoming), Verdict::New) };
        if self.is_incoming(slot) && !self.is_partial {
            return (slot, Verdict::Repeated);
        }
        let saved = self.outline[slot];
        if let Some(met) = self.met.get_mut(slot.index()) {
            *met = true;
        }
        if !self.is_partial {
            self.unmet.remove(&(saved.uid, saved.source_id, slot));
        }
        let merged = self.reconcile(slot, saved, &incoming);
        if merged.parent != saved.parent {
            self.by_place.remove(&(self.original(saved.parent), saved.uid));
            self.by_place.insert((merged.parent, saved.uid), slot);
        }
        let shape = |entry: &Entry| (entry.parent, entry.opens_turn, entry.kind, entry.outcome);
        if (shape(&merged), merged.moves) != (shape(&incoming), incoming.moves) {
            self.first_ahead = Some(self.first_ahead.map_or(merged.number, |first| first.min(merged.number)));
        }
        let has_changed = shape(&merged) != shape(&saved);
        self.has_changed |= has_changed;
        self.outline[slot] = merged;
        (slot, Verdict::Saved { has_changed: has_changed || merged.moves != saved.moves })
    }

    /// Says that what comes from now on leaves out items that have come before, in this merge or an earlier one.
    pub(super) fn expect_parts(&mut self) {
        if !std::mem::replace(&mut self.is_partial, true) {
            let originals = self.outline.iter().filter(|(slot, _)| !self.originals.contains_key(slot));
            self.unmet = originals.map(|(slot, entry)| (entry.uid, entry.source_id, slot)).collect();
            // An item's new parent may not have come before it.
            self.has_refused = true;
        }
    }

    /// An item with this identity that may yet come.
    pub(super) fn named(&self, uid: Uid, source_id: Option<Uid>) -> Option<Slot> {
        let unmet_from = |source_id| self.unmet.range((uid, source_id, Slot(0))..).next().copied();
        let mut candidates = [source_id, None].into_iter().filter_map(unmet_from).map(|(.., slot)| slot);
        candidates.find(|&slot| may_be_same(&self.outline[slot], uid, source_id))
    }

    /// The number up to which the incoming session has every item, just as it is here.
    pub(super) fn covered(&self) -> u32 {
        let unmet = self.outline.iter().filter(|&(slot, _)| !self.is_incoming(slot));
        let first = unmet.map(|(_, entry)| entry.number).chain(self.first_ahead).min();
        first.map_or(self.last_item, |first| first - 1)
    }

    /// Takes it that `item` and all before it have come, the newest of them at `newest`.
    pub(super) fn skip_to(&mut self, item: Slot, newest: Millis) {
        self.newest = newest;
        for slot in self.outline.ancestry(Some(item)) {
            self.met[slot.index()] = true;
        }
        self.unmet.retain(|(.., slot)| !self.met[slot.index()]);
    }

    /// Has a saved item that has not come yet be known as `new` would be.
    pub(super) fn rename(&mut self, slot: Slot, new: &Entry) {
        let old = self.outline[slot];
        let parent = self.original(old.parent);
        self.unmet.remove(&(old.uid, old.source_id, slot));
        self.unmet.insert((new.uid, new.source_id, slot));
        self.by_place.remove(&(parent, old.uid));
        let uid = new.uid;
        let source_id = new.source_id;
        let created_at = new.created_at;
        self.outline[slot] = Entry { uid, source_id, created_at, node_uid: uid, ..old };
        self.has_changed = true;
    }

    /// The item that `incoming` is, if there is one: by preference in the same place, or from the same record.
    pub(super) fn find(&self, incoming: &Entry) -> Option<Slot> {
        let is_it = |&slot: &Slot| may_be_same(&self.outline[slot], incoming.uid, incoming.source_id);
        let in_place = self.by_place.get(&(incoming.parent, incoming.uid)).copied().filter(is_it);
        in_place.or_else(|| self.named(incoming.uid, incoming.source_id))
    }

    pub(super) fn is_incoming(&self, slot: Slot) -> bool {
        self.met.get(slot.index()).is_none_or(|&met| met)
    }

    pub(super) fn original(&self, slot: Option<Slot>) -> Option<Slot> {
        slot.map(|slot| *self.originals.get(&slot).unwrap_or(&slot))
    }

    fn add(&mut self, mut entry: Entry) -> Slot {
        // Keeping its number keeps its anchor and recall id.
        if entry.number <= self.last_saved || !self.new_numbers.insert(entry.number) {
            entry.number = self.last_item + 1;
            self.new_numbers.insert(entry.number);
        }
        self.last_item = self.last_item.max(entry.number);
        self.has_changed = true;
        let slot = self.outline.push(entry);
        if self.is_partial {
            self.unmet.insert((entry.uid, entry.source_id, slot));
        }
        // A source may give the start of a path again for each of its branches. A store gives each item once.
        if self.authority == Authority::Source {
            self.by_place.insert((entry.parent, entry.uid), slot);
        }
        slot
    }

    fn reconcile(&mut self, slot: Slot, saved: Entry, incoming: &Entry) -> Entry {
        let is_elsewhere = self.original(saved.parent) != incoming.parent;
        let merged = Entry {
            source_id: incoming.source_id.or(saved.source_id),
            outcome: std::cmp::max_by_key(saved.outcome, incoming.outcome, weight),
            ..saved
        };
        let placed =
            |moves| Entry { parent: incoming.parent, opens_turn: incoming.opens_turn, moves, ..merged };
        let described = |entry| Entry { kind: incoming.kind, may_be_typed: incoming.may_be_typed, ..entry };
        match self.authority {
            // It follows a copy, and may stay there.
            _ if !is_elsewhere && saved.parent != incoming.parent => merged,
            Authority::Source => described(placed(saved.moves.saturating_add(is_elsewhere.into()))),
            Authority::Peer if !is_elsewhere && incoming.moves == saved.moves => {
                Entry { opens_turn: saved.opens_turn || incoming.opens_turn, ..merged }
            }
            Authority::Peer if self.is_better_place(slot, &saved, incoming) => placed(incoming.moves),
            Authority::Peer => {
                self.has_refused |= is_elsewhere;
                merged
            }
        }
    }

    /// The store that has seen the source move it more often is right. If neither has, the one
    /// that knows of a nearer item before it is, as the other missed that one.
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
        order.is_gt() && !(self.has_refused && self.outline.leads_to(slot, incoming.parent))
    }
}

fn may_be_same(entry: &Entry, uid: Uid, source_id: Option<Uid>) -> bool {
    entry.uid == uid && entry.source_id.zip(source_id).is_none_or(|(a, b)| a == b)
}

/// An item in mid-turn counts as completed, so any other outcome says more.
fn weight(outcome: &Option<Outcome>) -> u8 {
    match outcome {
        None => 0,
        Some(Outcome::Completed) => 1,
        Some(Outcome::MaxSteps) => 2,
        Some(Outcome::Cancelled) => 3,
        Some(Outcome::Error) => 4,
    }
}
