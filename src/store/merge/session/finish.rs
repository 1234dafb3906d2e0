//! The end of a merge: its nodes, its leaf and its title.

use std::collections::BTreeMap;

use super::{Merge, Permission, Written};
use crate::model::error::Result;
use crate::model::id::NodeId;
use crate::model::turn::NodeHead;
use crate::store::merge::head::Ending;
use crate::store::merge::outline::Slot;
use crate::store::merge::untraced;
use crate::store::read::nodes::NodeRow;
use crate::store::sources::Origin;
use crate::store::write::catalog::{Edit, MAX_TITLE_CHARS};
use crate::sys::text;

/// How many items at each end of the active path are tried for the first and last prompt.
const PREVIEW_CANDIDATES: usize = 8;

impl Merge<'_> {
    /// Settles the leaf and the title, and lets the session be seen. It fails if that was needed but not allowed.
    pub(crate) fn finish(mut self, mut ending: Ending, origin: Option<Origin>) -> Result<Written> {
        if self.plan.outline.len() == 0 {
            return Ok(Written::Nothing);
        }
        self.prepare(&mut ending);
        let head = match self.joint {
            Some(joint) => self.joined_head(joint, &mut ending),
            None => self.saved.head.merged(&self.plan, self.saved.leaf_is_tip, &ending),
        };
        let before = self.saved.head.clone();
        let is_reshaped = self.plan.has_changed || head.leaf != self.saved.head.leaf;
        if is_reshaped {
            self.reshape(head.leaf);
        }
        let is_retitled = head.title.is_some() && head.title != before.title;
        let written = match (self.is_new, self.is_updated || head.leaf != before.leaf || is_retitled) {
            (true, _) => Written::Created,
            (false, true) => Written::Updated,
            (false, false) => Written::Unchanged,
        };

        if self.pins_if_changed && written != Written::Unchanged {
            self.pin();
        }
        let previews = (is_reshaped || self.has_revised || head.title != before.title)
            .then(|| self.previews(head.leaf, ending.stand_in));
        let origin = origin.zip(ending.leaf).map(|(origin, leaf)| self.origin(origin, leaf));
        let edits = &mut self.change.edits;
        let stamps = head.stamps;
        let seen = before.stamps;
        edits.extend(previews.into_iter().chain(origin));
        edits.extend(
            ((stamps.leaf, stamps.leaf_is_own) != (seen.leaf, seen.leaf_is_own))
                .then_some(Edit::LeafStamp(stamps)),
        );
        if (&head.title, stamps.title, stamps.is_renamed) != (&before.title, seen.title, seen.is_renamed) {
            edits.push(Edit::Retitle { title: head.title, stamps, seen });
        }
        edits.extend((!self.saved.is_published).then_some(Edit::Publish));
        if self.writes() {
            self.bulk.add(self.change.take())?;
        } else if let Permission::Refused(busy) = std::mem::replace(&mut self.permission, Permission::DryRun)
            && written != Written::Unchanged
        {
            return Err(busy);
        }
        self.bulk.finished.insert(self.id);
        Ok(written)
    }

    /// Gives the titles the form that they are saved in, and the session a leaf.
    fn prepare(&mut self, ending: &mut Ending) {
        for title in [&mut ending.title, &mut ending.stand_in] {
            if let Some(text) = title {
                self.scrubber().cut_text(text);
                // The mark of a cut is how a later redaction knows to look for the start of a secret there.
                *text = match text::split_chars(text.trim(), MAX_TITLE_CHARS) {
                    (whole, "") => whole.to_owned(),
                    (start, _) => format!("{}…", text::split_chars(start, MAX_TITLE_CHARS - 1).0),
                };
                let saved = self.saved.head.title.as_ref();
                saved
                    .filter(|saved| untraced::is_redaction_of(saved, text))
                    .into_iter()
                    .for_each(|saved| text.clone_from(saved));
            }
            title.take_if(|title| title.is_empty());
        }
        let incoming =
            self.plan.outline.iter().map(|(slot, _)| slot).filter(|&slot| self.plan.is_incoming(slot));
        ending.leaf = ending.leaf.or_else(|| incoming.last());
    }

    fn previews(&self, leaf: Option<Slot>, stand_in: Option<String>) -> Edit {
        let path = self.plan.outline.ancestry(leaf).map(|slot| self.plan.outline[slot]);
        let mut candidates: Vec<u32> =
            path.filter(|entry| entry.may_be_typed).map(|entry| entry.number).collect();
        candidates.reverse();
        if candidates.len() > 2 * PREVIEW_CANDIDATES {
            candidates.drain(PREVIEW_CANDIDATES..candidates.len() - PREVIEW_CANDIDATES);
        }
        Edit::Previews { candidates, stand_in, keeps_first: self.saved.cut_at.is_some() }
    }

    fn origin(&mut self, mut origin: Origin, leaf: Slot) -> Edit {
        origin.scrub(self.scrubber());
        Edit::Origin { origin: origin.into(), leaf: self.plan.outline[leaf].number }
    }

    /// Has the next commit add nodes to a new session, and leave those that it has for the last commit to tidy.
    /// Going through them all for every commit would take time by the square of its length.
    pub(super) fn extend(&mut self) -> Option<()> {
        let outline = &self.plan.outline;
        let last = self.last_sent.filter(|_| self.saved.key.is_none())?;
        let end = self.saved.nodes.iter().rfind(|node| node.items.last() == outline[last].number)?;
        self.change.nodes = outline.nodes_after(last, end.head.id)?;
        self.saved.nodes.extend_from_slice(&self.change.nodes);
        self.change.edits.push(self.reshaped(None));
        Some(())
    }

    /// Has the next commit leave the nodes as the plan now has them.
    pub(super) fn reshape(&mut self, leaf: Option<Slot>) {
        let (mut nodes, leaf) = self.plan.outline.nodes(leaf);
        if let Some(NodeHead { id, parent, is_split, .. }) = self.saved.cut_at
            && let Some(root) = nodes.iter_mut().find(|node| node.head.id == id)
        {
            root.head.parent = parent;
            root.head.is_split = is_split;
        }
        let mut gone: BTreeMap<NodeId, NodeRow> =
            self.saved.nodes.drain(..).map(|node| (node.head.id, node)).collect();
        for node in &nodes {
            let old = gone.remove(&node.head.id);
            self.change.nodes.extend((old.as_ref() != Some(node)).then(|| node.clone()));
            let looks_the_same = |old: NodeRow| {
                old.items == node.items && NodeHead { is_split: node.head.is_split, ..old.head } == node.head
            };
            self.is_updated |= !old.is_some_and(looks_the_same);
        }
        self.change.removed_nodes = gone.into_keys().collect();
        self.saved.nodes = nodes;
        self.change.edits.push(self.reshaped(leaf));
    }

    fn reshaped(&self, leaf: Option<NodeId>) -> Edit {
        let is_pulled = self.change.receipt.is_some();
        Edit::Reshape { leaf, last_item: self.plan.last_item, activity: self.plan.newest, is_pulled }
    }
}
