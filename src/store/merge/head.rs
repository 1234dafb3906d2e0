//! Which leaf and which title a session has after a merge. Neither ever goes back.

use super::outline::Slot;
use super::plan::{Authority, Plan};
use crate::model::turn::Stamps;

/// A session's leaf and title.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub(super) leaf: Option<Slot>,
    pub(super) title: Option<String>,
    pub(super) stamps: Stamps,
}

/// What an incoming session says of itself, once all its items have come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    /// The item that the next turn follows.
    pub(crate) leaf: Option<Slot>,
    pub(crate) title: Option<String>,
    /// What to call it while it has neither a title nor a prompt.
    pub(crate) stand_in: Option<String>,
    /// A source has none, and nor has an export from release 0.1.
    pub(crate) stamps: Option<Stamps>,
}

impl Head {
    /// `was_tip` says that no saved item followed the saved leaf.
    pub(super) fn merged(&self, plan: &Plan, was_tip: bool, ending: &Ending) -> Self {
        let mut head = self.clone();
        match plan.authority {
            Authority::Source => {
                head.follow_leaf(plan, was_tip, ending.leaf);
                head.follow_title(plan, ending);
            }
            Authority::Peer => {
                let stamps = ending.stamps.unwrap_or(Stamps { leaf: plan.newest.0, ..Stamps::default() });
                head.take_later(plan, Self { leaf: ending.leaf, title: ending.title.clone(), stamps });
            }
        }
        head
    }

    fn follow_leaf(&mut self, plan: &Plan, was_tip: bool, leaf: Option<Slot>) {
        let (outline, newest) = (&plan.outline, plan.newest.0);
        let Some(own) = plan.original(self.leaf) else {
            return (self.leaf, self.stamps.leaf) = (leaf, newest);
        };
        if Some(own) == leaf {
            return self.stamps.leaf_is_own = false;
        }
        let is_cut_short = leaf.is_none_or(|leaf| outline.leads_to(leaf, Some(own))) && !is_double(plan, own);
        let is_older_copy = !plan.has_added() && plan.newest < outline[own].created_at;
        let follows = match self.stamps.leaf_is_own {
            true => was_tip && outline.leads_to(own, leaf),
            false => plan.is_incoming(own) || !is_cut_short && !is_older_copy,
        };
        if follows {
            (self.leaf, self.stamps.leaf_is_own) = (leaf, false);
            self.stamps.leaf = newest.max(self.stamps.leaf.saturating_add(1));
        } else if self.stamps.leaf_is_own {
            // Staying is a choice too, which a store that has only the source's turns must not undo.
            self.stamps.leaf = self.stamps.leaf.max(newest.saturating_add(1));
        }
    }

    fn follow_title(&mut self, plan: &Plan, ending: &Ending) {
        // A source that gives no title may only have failed to read it. Release 0.1 took a stand-in for one.
        let has_news =
            self.title != ending.title && (ending.title.is_some() || self.title == ending.stand_in);
        let is_older_copy = || {
            let mut lacking = plan.outline.iter().filter(|&(slot, _)| !plan.is_incoming(slot));
            !plan.has_added()
                && lacking.any(|(_, entry)| entry.source_id.is_some() && entry.created_at > plan.newest)
        };
        if has_news && !self.stamps.is_renamed && !is_older_copy() {
            self.title.clone_from(&ending.title);
            self.stamps.title = plan.newest.0.max(self.stamps.title.saturating_add(1));
        }
    }

    fn take_later(&mut self, plan: &Plan, other: Self) {
        let leaf_rank = |head: &Self| {
            let leaf = plan.original(head.leaf)?;
            let depth = plan.outline.ancestry(Some(leaf)).count();
            Some((head.stamps.leaf, depth, plan.outline[leaf].uid, head.stamps.leaf_is_own))
        };
        if leaf_rank(&other) > leaf_rank(self) {
            (self.leaf, self.stamps.leaf, self.stamps.leaf_is_own) =
                (other.leaf, other.stamps.leaf, other.stamps.leaf_is_own);
        }

        let age = |head: &Self| (head.stamps.is_renamed, head.stamps.title);
        let is_later = match (age(&other), age(self)) {
            // Two titles from release 0.1. The source's is the newer if more of the source came with it.
            ((renamed, 0), own) if own == (renamed, 0) => {
                other.title.is_some() && (self.title.is_none() || !renamed && plan.has_added())
            }
            (theirs, own) => (theirs, &other.title) > (own, &self.title),
        };
        if is_later {
            (self.title, self.stamps.title, self.stamps.is_renamed) =
                (other.title, other.stamps.title, other.stamps.is_renamed);
        }
    }
}

/// Whether release 0.1 saved this item a second time, as it did after a record that it had missed.
fn is_double(plan: &Plan, item: Slot) -> bool {
    let entry = &plan.outline[item];
    entry.source_id.is_none()
        && plan.outline.iter().any(|(slot, other)| other.uid == entry.uid && plan.is_incoming(slot))
}
