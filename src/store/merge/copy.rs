//! Giving a merge the nodes of another session: from a store, or from an export.

use rustc_hash::FxHashMap;

use super::outline::Slot;
use super::session::{AsCopied, Incoming, Merge};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, RecallId, SessionId};
use crate::model::identity::{LegacyNames, Uid};
use crate::model::message::Message;
use crate::model::turn::{NodeHead, NodeKind, Outcome};
use crate::store::Store;
use crate::store::read::contents::Contents;
use crate::store::read::history::Item;

#[derive(Default)]
pub(crate) struct Copier {
    /// Where each node that was given ends. One with no items ends where its parent does.
    ends: FxHashMap<NodeId, Option<Slot>>,
    /// The items that could not keep their numbers.
    renumbered: FxHashMap<RecallId, RecallId>,
}

impl Copier {
    /// Adds a node, after its parent. `context` is that of a compaction.
    pub(crate) fn node(
        &mut self,
        merge: &mut Merge,
        head: &NodeHead,
        items: impl Iterator<Item = Result<Item>>,
        mut context: Option<Vec<Message>>,
        names: &LegacyNames,
    ) -> Result<()> {
        let unknown_parent = Error::Invalid { reason: "a node comes before its parent" };
        let mut parent =
            head.parent.map_or(Some(None), |parent| self.ends.get(&parent).copied()).ok_or(unknown_parent)?;
        context
            .iter_mut()
            .flatten()
            .for_each(|message| repoint(message, |id| self.renumbered.get(&id).copied()));
        let (mut items, mut node_uid): (_, Option<Uid>) = (items.peekable(), Some(head.uid));
        while let Some(item) = items.next().transpose()? {
            let outcome = if items.peek().is_none() { head.outcome } else { Some(Outcome::Completed) };
            let copied = AsCopied {
                uid: item.uid(names),
                anchor: item.anchor,
                moves: item.moves,
                node_uid: node_uid.take(),
                outcome,
            };
            let Item { message, created_at, source_id, provenance, .. } = item;
            let opens_turn = copied.node_uid.is_some() && !head.is_split;
            let incoming = Incoming {
                message,
                created_at: created_at.into(),
                parent,
                opens_turn,
                source_id,
                provenance,
                context: context.take(),
                is_abridged: false,
                formerly: None,
            };
            let slot = merge.take(incoming, Some(copied))?;
            let (theirs, ours) = (RecallId(copied.anchor.item), merge.recall_id(slot));
            self.renumbered.extend((theirs != ours).then_some((theirs, ours)));
            parent = Some(slot);
        }
        self.ends.insert(head.id, parent);
        Ok(())
    }

    /// The last item of a node that was given.
    pub(crate) fn end_of(&self, node: NodeId) -> Option<Slot> {
        *self.ends.get(&node)?
    }
}

/// Has a message of a context name its original by the number that it has `here`, in a stub's text too.
pub(super) fn repoint(message: &mut Message, here: impl FnOnce(RecallId) -> Option<RecallId>) {
    let Some((theirs, ours)) = message.recall_id.and_then(|id| Some((id, here(id)?))) else { return };
    if let Some(Ok(text)) = message.content.inline().map(str::from_utf8) {
        let mention = format!("recall_id={theirs}");
        let mut pieces = text.split(&mention);
        let first = pieces.next().unwrap_or_default().to_owned();
        let repointed = pieces.fold(first, |text, rest| {
            let id = if rest.starts_with(|c: char| c.is_ascii_digit()) { theirs } else { ours };
            format!("{text}recall_id={id}{rest}")
        });
        message.content = repointed.into();
    }
    message.recall_id = Some(ours);
}

impl Store {
    /// Gives `merge` these contents of session `id`, and all its attachments.
    pub(super) fn copy_contents(
        &self,
        id: SessionId,
        contents: Contents,
        merge: &mut Merge,
    ) -> Result<Copier> {
        let damaged = |what| Error::DamagedRow { id, what };
        let (Contents { nodes, mut items, names, .. }, mut copier) = (contents, Copier::default());
        let allows_gaps = merge.change.records.allows_gaps();
        for node in &nodes {
            let context = (node.head.kind == NodeKind::Compaction)
                .then(|| self.context(id, Some(node.head.id)))
                .transpose()?;
            let items = items.by_ref().take(node.items.len() as usize).map(|item| match item {
                Ok(item) if item.damaged && !allows_gaps => {
                    Err(damaged(format!("item {}", item.anchor.item)))
                }
                item => item,
            });
            if node.head.parent.is_some_and(|parent| copier.end_of(parent).is_none()) {
                return Err(damaged(format!("node {}", node.head.id)));
            }
            copier.node(merge, &node.head, items, context, &names)?;
        }
        for attachment in self.attachments(id)? {
            match attachment.content {
                Some(content) => merge.attach(&attachment.name, content)?,
                None if allows_gaps => {}
                None => return Err(damaged(format!("attachment {}", attachment.name))),
            }
        }
        Ok(copier)
    }
}
