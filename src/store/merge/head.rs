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
    /// How many of a source's records set its title or its leaf. It has come further for each, with no new item.
    pub(crate) revisions: u32,
}

impl Ending {
    /// What two peers come to between them.
    pub(super) fn or_later(self, other: Self, plan: &Plan) -> Self {
        let head = Head { leaf: self.leaf, title: self.title, stamps: self.stamps.unwrap_or_default() };
        let Head { leaf, title, stamps } = head.merged(plan, false, &other);
        Self { leaf, title, stamps: Some(stamps), ..other }
    }
}

impl Head {
    /// `was_tip` says that no saved item followed the saved leaf.
    pub(super) fn merged(&self, plan: &Plan, was_tip: bool, ending: &Ending) -> Self {
        let mut head = self.clone();
        let reach = plan.newest.0.saturating_add(ending.revisions.into());
        match plan.authority {
            Authority::Source => {
                head.follow_leaf(plan, was_tip, ending.leaf, reach);
                head.follow_title(ending, reach);
            }
            Authority::Peer => {
                let title = match &ending.title {
                    None => 0,
                    // Any title outranks one that only stands in, and so does having none.
                    given if *given == ending.stand_in => -2,
                    Some(_) => reach.saturating_mul(Stamps::TITLE_SCALE),
                };
                let stamps = ending.stamps.unwrap_or(Stamps { leaf: reach, title, ..Stamps::default() });
                head.take_later(plan, Self { leaf: ending.leaf, title: ending.title.clone(), stamps });
            }
        }
        head
    }

    fn follow_leaf(&mut self, plan: &Plan, was_tip: bool, leaf: Option<Slot>, reach: i64) {
        let outline = &plan.outline;
        let Some(own) = plan.original(self.leaf) else {
            return (self.leaf, self.stamps.leaf) = (leaf, reach);
        };
        if Some(own) == leaf {
            return self.stamps.leaf_is_own = false;
        }
        let is_cut_short = leaf.is_none_or(|leaf| outline.leads_to(leaf, Some(own))) && !is_double(plan, own);
        let is_older_copy = plan.newest < outline[own].created_at;
        let follows = match self.stamps.leaf_is_own {
            true => was_tip && outline.leads_to(own, leaf),
            false => plan.is_incoming(own) || !is_cut_short && !is_older_copy,
        };
        if follows {
            self.leaf = leaf;
            self.stamps.leaf_is_own = false;
            self.stamps.leaf = reach.max(self.stamps.leaf.saturating_add(1));
        } else if self.stamps.leaf_is_own {
            // Staying is a choice too, which a store that has only the source's turns must not undo.
            self.stamps.leaf = self.stamps.leaf.max(reach.saturating_add(1));
        }
    }

    fn follow_title(&mut self, ending: &Ending, reach: i64) {
        // A source that gives no title may only have failed to read it. Release 0.1 took a stand-in for one.
        let has_news =
            self.title != ending.title && (ending.title.is_some() || self.title == ending.stand_in);
        let is_older_copy = self.stamps.title > 0 && reach < self.stamps.title / Stamps::TITLE_SCALE;
        if has_news && !self.stamps.is_renamed && !is_older_copy {
            self.title.clone_from(&ending.title);
            self.stamps.title =
                reach.saturating_mul(Stamps::TITLE_SCALE).max(self.stamps.title.saturating_add(1));
        }
    }

    fn take_later(&mut self, plan: &Plan, other: Self) {
        if self.leaf.is_none() {
            return *self = other;
        }
        let leaf_rank = |head: &Self| {
            let leaf = plan.original(head.leaf)?;
            let depth = plan.outline.ancestry(Some(leaf)).count();
            Some((head.stamps.leaf, depth, plan.outline[leaf].uid, head.stamps.leaf_is_own))
        };
        if leaf_rank(&other) > leaf_rank(self) {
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

/// Whether release 0.1 saved this item a second time, as it did after a record that it had missed.
fn is_double(plan: &Plan, item: Slot) -> bool {
    let entry = &plan.outline[item];
    entry.source_id.is_none()
        && plan.outline.iter().any(|(slot, other)| other.uid == entry.uid && plan.is_incoming(slot))
}
