//! Merging what another agent has added to a session that was handed to it.

use super::{Merge, Position};
use crate::model::error::Result;
use crate::model::handoff::Handoff;
use crate::model::id::SessionId;
use crate::model::time::Millis;
use crate::store::merge::bulk::Bulk;
use crate::store::merge::head::{Ending, Head};
use crate::store::merge::outline::Slot;
use crate::store::write::catalog::Edit;

/// Where an agent's own items join the original.
#[derive(Clone, Copy)]
pub(crate) struct JoinPoint {
    pub(crate) original: SessionId,
    /// The last item that was handed over.
    position: Position,
    handed_at: Millis,
}

impl Bulk {
    /// `None` if the store does not have the original as far as it was handed over.
    pub(crate) fn joint(&mut self, handoff: &Handoff) -> Result<Option<JoinPoint>> {
        self.settle(handoff.original)?;
        Ok(self.store.last_handed(handoff)?.map(|(item, time)| JoinPoint {
            original: handoff.original,
            position: Position { item, newest: time.0 },
            handed_at: handoff.at,
        }))
    }
}

impl Merge<'_> {
    /// Says that all that comes follows `joint`. Returns its item, unless this merge goes on from a later one.
    pub(crate) fn join(&mut self, joint: JoinPoint) -> Option<Slot> {
        self.joint = Some(joint);
        self.skip_to(joint.position)
    }

    pub(crate) fn is_joint(&self, item: Slot) -> bool {
        self.joint.is_some_and(|joint| joint.position.item == self.plan.outline[item].number)
    }

    /// The title stays the original's, and so does the leaf until the agent has added something.
    pub(super) fn joined_head(&mut self, joint: JoinPoint, ending: &mut Ending) -> Head {
        ending.title = None;
        ending.stand_in = None;
        let mut head = self.saved.head.clone();
        let outline = &self.plan.outline;
        if self.plan.newest.0 == joint.position.newest && ending.leaf.is_none_or(|leaf| self.is_joint(leaf)) {
            return head;
        }
        let has_just_come_back = outline.iter().any(|(_, entry)| {
            entry.number > self.saved.last_item && entry.parent.is_some_and(|parent| self.is_joint(parent))
        });
        if has_just_come_back {
            // If nothing was said here meanwhile, the work that comes back is the latest, on whatever branch.
            head.stamps.leaf_is_own &=
                head.leaf.is_some_and(|leaf| outline[leaf].created_at > joint.handed_at);
            // It holds another agent's history now, which does not expire.
            self.change.edits.push(Edit::Pin(true));
        }
        head.merged(&self.plan, self.saved.leaf_is_tip, ending)
    }
}
