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
    /// Decides the leaf and the title, and makes the session visible.
    ///
    /// It fails with `Error::Busy` if the session had to change but another process holds its claim.
    pub(crate) fn finish(mut self, mut ending: Ending, origin: Option<Origin>) -> Result<Written> {
        if self.plan.outline.len() == 0 {
            return Ok(Written::Nothing);
        }
        self.prepare(&mut ending);
        let head = match self.join_point {
            Some(join_point) => self.joined_head(join_point, &mut ending),
            None => self.saved.head.merged(&self.plan, self.saved.leaf_is_tip, &ending),
        };
        let before = self.saved.head.clone();
        let is_reshaped = self.plan.has_changed || head.leaf != self.saved.head.leaf;
        if is_reshaped {
            self.reshape(head.leaf);
        }
        let is_retitled = head.title.is_some() && head.title != before.title;
        let written = if self.is_new {
            Written::Created
        } else if self.is_updated || head.leaf != before.leaf || is_retitled {
            Written::Updated
        } else {
            Written::Unchanged
        };

        if self.pins_if_changed && written != Written::Unchanged {
            self.pin();
        }
        if is_reshaped || self.has_revised || head.title != before.title {
            let previews = self.previews(head.leaf, ending.fallback_title);
            self.change.edits.push(previews);
        }
        if let (Some(origin), Some(leaf)) = (origin, ending.leaf) {
            let origin = self.origin(origin, leaf);
            self.change.edits.push(origin);
        }
        let stamps = head.stamps;
        let expected = before.stamps;
        if (stamps.leaf, stamps.leaf_is_own) != (expected.leaf, expected.leaf_is_own) {
            self.change.edits.push(Edit::LeafStamp(stamps));
        }
        if (&head.title, stamps.title, stamps.is_renamed)
            != (&before.title, expected.title, expected.is_renamed)
        {
            self.change.edits.push(Edit::Retitle { title: head.title, stamps, expected });
        }
        if !self.saved.is_published {
            self.change.edits.push(Edit::Publish);
        }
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

    /// Redacts and shortens the titles as they will be saved. If `ending` has no leaf, the last incoming item becomes
    /// the leaf.
    fn prepare(&mut self, ending: &mut Ending) {
        for title in [&mut ending.title, &mut ending.fallback_title] {
            if let Some(text) = title {
                self.scrubber().cut_text(text);
                // The `…` tells a later redaction to look for the start of a secret at the cut.
                *text = match text::split_chars(text.trim(), MAX_TITLE_CHARS) {
                    (whole, "") => whole.to_owned(),
                    (start, _) => format!("{}…", text::split_chars(start, MAX_TITLE_CHARS - 1).0),
                };
                if let Some(saved) = &self.saved.head.title
                    && untraced::is_redaction_of(saved, text)
                {
                    text.clone_from(saved);
                }
            }
            title.take_if(|title| title.is_empty());
        }
        let incoming =
            self.plan.outline.iter().map(|(slot, _)| slot).filter(|&slot| self.plan.is_incoming(slot));
        ending.leaf = ending.leaf.or_else(|| incoming.last());
    }

    fn previews(&self, leaf: Option<Slot>, fallback_title: Option<String>) -> Edit {
        let path = self.plan.outline.ancestry(leaf).map(|slot| self.plan.outline[slot]);
        let mut candidates: Vec<u32> =
            path.filter(|entry| entry.may_be_typed).map(|entry| entry.number).collect();
        candidates.reverse();
        if candidates.len() > 2 * PREVIEW_CANDIDATES {
            candidates.drain(PREVIEW_CANDIDATES..candidates.len() - PREVIEW_CANDIDATES);
        }
        Edit::Previews { candidates, fallback_title, keeps_first: self.saved.cut_at.is_some() }
    }

    fn origin(&mut self, mut origin: Origin, leaf: Slot) -> Edit {
        origin.scrub(self.scrubber());
        Edit::Origin { origin: origin.into(), leaf: self.plan.outline[leaf].number }
    }

    /// Adds the nodes of the latest items to the next commit, without regrouping the earlier ones. Returns false
    /// unless the session is new and has grown only at its end.
    ///
    /// Regrouping all nodes for every commit would take quadratic time, so that is left to the last commit.
    pub(super) fn append_nodes(&mut self) -> bool {
        let Some(nodes) = self.nodes_since_last_sent() else { return false };
        self.saved.nodes.extend_from_slice(&nodes);
        self.change.nodes = nodes;
        self.change.edits.push(self.reshaped(None));
        true
    }

    fn nodes_since_last_sent(&self) -> Option<Vec<NodeRow>> {
        if self.saved.key.is_some() {
            return None;
        }
        let outline = &self.plan.outline;
        let last = self.last_sent?;
        let end = self.saved.nodes.iter().rfind(|node| node.items.last() == outline[last].number)?;
        outline.nodes_after(last, end.head.id)
    }

    /// Regroups all items into nodes, and adds the nodes that differ from the saved ones to the next commit.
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
            if old.as_ref() != Some(node) {
                self.change.nodes.push(node.clone());
            }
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
