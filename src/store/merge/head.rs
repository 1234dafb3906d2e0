//! Which leaf and which title a session has after a merge. An older copy of the session never takes either back.

use super::outline::Slot;
use super::plan::{Authority, Plan};
use crate::model::turn::Stamps;

/// The stamp of a title that is only a placeholder. Any real title outranks it, and so does having no title.
const PLACEHOLDER_TITLE_STAMP: i64 = -2;

/// A session's leaf and title.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub(super) leaf: Option<Slot>,
    pub(super) title: Option<String>,
    pub(super) stamps: Stamps,
}

/// The leaf and title that an incoming session has, which are known once all its items have come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    /// The item that the next turn follows.
    pub(crate) leaf: Option<Slot>,
    pub(crate) title: Option<String>,
    /// What to call the session while it has neither a title nor a prompt.
    pub(crate) fallback_title: Option<String>,
    /// The sender's stamps. A source has none, and nor has an export from release 0.1.
    pub(crate) stamps: Option<Stamps>,
    /// How many of a source's records set its title or its leaf. Each makes the source newer without adding an item.
    pub(crate) revisions: u32,
}

impl Ending {
    /// Combines the endings of two peers, by the same rules as a merge of one into the other.
    pub(super) fn merged_with_peer(self, other: Self, plan: &Plan) -> Self {
        let head = Head { leaf: self.leaf, title: self.title, stamps: self.stamps.unwrap_or_default() };
        let Head { leaf, title, stamps } = head.merged(plan, false, &other);
        Self { leaf, title, stamps: Some(stamps), ..other }
    }
}

impl Head {
    /// The head after the merge that `plan` describes. `was_tip` says that no saved item followed the saved leaf.
    pub(super) fn merged(&self, plan: &Plan, was_tip: bool, ending: &Ending) -> Self {
        let mut head = self.clone();
        // How new the incoming session is. This is the stamp of a sender that has no stamps of its own.
        let incoming_stamp = plan.newest.0.saturating_add(ending.revisions.into());
        match plan.authority {
            Authority::Source => {
                head.follow_leaf(plan, was_tip, ending.leaf, incoming_stamp);
                head.follow_title(ending, incoming_stamp);
            }
            Authority::Peer => {
                let title = match &ending.title {
                    None => 0,
                    given if *given == ending.fallback_title => PLACEHOLDER_TITLE_STAMP,
                    Some(_) => incoming_stamp.saturating_mul(Stamps::TITLE_SCALE),
                };
                let stamps =
                    ending.stamps.unwrap_or(Stamps { leaf: incoming_stamp, title, ..Stamps::default() });
                head.take_later(plan, Self { leaf: ending.leaf, title: ending.title.clone(), stamps });
            }
        }
        head
    }

    /// Moves the leaf to the source's `leaf`, unless the source is behind or the user has moved the leaf elsewhere.
    fn follow_leaf(&mut self, plan: &Plan, was_tip: bool, leaf: Option<Slot>, incoming_stamp: i64) {
        let outline = &plan.outline;
        let Some(saved_leaf) = plan.canonical(self.leaf) else {
            self.leaf = leaf;
            self.stamps.leaf = incoming_stamp;
            return;
        };
        if Some(saved_leaf) == leaf {
            self.stamps.leaf_is_own = false;
            return;
        }
        let is_cut_short = leaf.is_none_or(|leaf| outline.leads_to(leaf, Some(saved_leaf)))
            && !is_duplicate(plan, saved_leaf);
        let is_older_copy = plan.newest < outline[saved_leaf].created_at;
        let follows = if self.stamps.leaf_is_own {
            was_tip && outline.leads_to(saved_leaf, leaf)
        } else {
            plan.is_incoming(saved_leaf) || (!is_cut_short && !is_older_copy)
        };
        if follows {
            self.leaf = leaf;
            self.stamps.leaf_is_own = false;
            self.stamps.leaf = incoming_stamp.max(self.stamps.leaf.saturating_add(1));
        } else if self.stamps.leaf_is_own {
            // Keeping the leaf is a choice too. Its stamp must outrank a store that has only the source's turns.
            self.stamps.leaf = self.stamps.leaf.max(incoming_stamp.saturating_add(1));
        }
    }

    /// Takes the source's title, unless the source is an older copy or the user has renamed the session.
    fn follow_title(&mut self, ending: &Ending, incoming_stamp: i64) {
        // A source that gives no title may only have failed to read it, so the saved title stays. The exception is a
        // fallback title, which release 0.1 saved as a title.
        let is_different =
            self.title != ending.title && (ending.title.is_some() || self.title == ending.fallback_title);
        let is_older_copy = self.stamps.title > 0 && incoming_stamp < self.stamps.title / Stamps::TITLE_SCALE;
        if is_different && !self.stamps.is_renamed && !is_older_copy {
            self.title.clone_from(&ending.title);
            self.stamps.title =
                incoming_stamp.saturating_mul(Stamps::TITLE_SCALE).max(self.stamps.title.saturating_add(1));
        }
    }

    /// Takes a peer's leaf and its title, each only if it outranks the saved one.
    fn take_later(&mut self, plan: &Plan, other: Self) {
        if self.leaf.is_none() {
            *self = other;
            return;
        }
        let leaf_rank = |head: &Self| {
            let leaf = plan.canonical(head.leaf)?;
            let depth = plan.outline.ancestry(Some(leaf)).count();
            Some((depth, plan.outline[leaf].uid, head.stamps.leaf_is_own))
        };
        let stamp = |head: &Self| plan.canonical(head.leaf).map(|_| head.stamps.leaf);
        // Finding a leaf's depth walks its whole path, so that is left for equal stamps.
        if stamp(&other).cmp(&stamp(self)).then_with(|| leaf_rank(&other).cmp(&leaf_rank(self))).is_gt() {
            self.leaf = other.leaf;
            self.stamps.leaf = other.stamps.leaf;
            self.stamps.leaf_is_own = other.stamps.leaf_is_own;
        }

        let title_rank = |head: &Self| (head.stamps.is_renamed, head.stamps.title, head.title.clone());
        if title_rank(&other) > title_rank(self) {
            self.title = other.title;
            self.stamps.title = other.stamps.title;
            self.stamps.is_renamed = other.stamps.is_renamed;
        }
    }
}

/// Whether `item` is a second copy of an incoming item. Release 0.1 made such copies after a record that it had
/// missed.
fn is_duplicate(plan: &Plan, item: Slot) -> bool {
    let entry = &plan.outline[item];
    entry.source_id.is_none()
        && plan.outline.iter().any(|(slot, other)| other.uid == entry.uid && plan.is_incoming(slot))
}
