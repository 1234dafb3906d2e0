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

/// Where the items that another agent added after a handoff join the original session.
#[derive(Clone, Copy)]
pub(crate) struct JoinPoint {
    pub(crate) original: SessionId,
    /// The last item that was handed over.
    position: Position,
    handed_at: Millis,
}

impl Bulk {
    /// Finds where a handed copy joins its original. Returns `None` if the store lacks the last item that was handed
    /// over.
    pub(crate) fn join_point(&mut self, handoff: &Handoff) -> Result<Option<JoinPoint>> {
        self.flush_session(handoff.original)?;
        Ok(self.store.last_handed(handoff)?.map(|(item, time)| JoinPoint {
            original: handoff.original,
            position: Position { item, newest: time.0 },
            handed_at: handoff.at,
        }))
    }
}

impl Merge<'_> {
    /// Declares that every incoming item follows `join_point`. Returns the item at that point, unless this merge goes on
    /// from a later one.
    pub(crate) fn join(&mut self, join_point: JoinPoint) -> Option<Slot> {
        self.join_point = Some(join_point);
        self.skip_to(join_point.position)
    }

    /// Whether `item` is the last item that was handed over.
    pub(crate) fn is_join_point(&self, item: Slot) -> bool {
        self.join_point.is_some_and(|join_point| join_point.position.item == self.plan.outline[item].number)
    }

    /// The head after a handed copy is merged. The title stays the original's, and so does the leaf until the agent
    /// has added something.
    pub(super) fn joined_head(&mut self, join_point: JoinPoint, ending: &mut Ending) -> Head {
        ending.title = None;
        ending.fallback_title = None;
        let mut head = self.saved.head.clone();
        let outline = &self.plan.outline;
        if self.plan.newest.0 == join_point.position.newest
            && ending.leaf.is_none_or(|leaf| self.is_join_point(leaf))
        {
            return head;
        }
        let has_just_come_back = outline.iter().any(|(_, entry)| {
            entry.number > self.saved.last_item
                && entry.parent.is_some_and(|parent| self.is_join_point(parent))
        });
        if has_just_come_back {
            // If nothing was said here meanwhile, the work that comes back is the latest, on whatever branch.
            head.stamps.leaf_is_own &=
                head.leaf.is_some_and(|leaf| outline[leaf].created_at > join_point.handed_at);
            // The session now holds another agent's history, which must not expire.
            self.change.edits.push(Edit::Pin(true));
        }
        head.merged(&self.plan, self.saved.leaf_is_tip, ending)
    }
}
