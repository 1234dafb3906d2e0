//! Copying one path of a session into a new one.

use super::bulk::{Bulk, BulkMode, BulkSession, NodeDraft};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::turn::NodeKind;
use crate::store::Store;
use crate::store::db::database::Queries;
use crate::store::read::history::Items;
use crate::store::read::nodes::NodeRow;
use crate::store::write::change::NewSession;

impl Store {
    /// Copies the path to `node`, or to the active leaf, into a new and independent session.
    ///
    /// The copy keeps the node ids, anchors and attachments. Payloads are shared, and usage is not copied.
    pub fn fork(&self, id: SessionId, node: Option<NodeId>) -> Result<SessionId> {
        let (original, path, host_state) = self.view(|view| {
            let rows = view.rows(id)?;
            let host_state = view.value("SELECT host_state FROM sessions WHERE key = ?", [rows.key])?;
            Ok((view.session(rows.key)?, rows.path_to(rows.node_or_leaf(node)?)?, host_state))
        })?;

        let (mut bulk, copy_id) = (Bulk::new(self, BulkMode::default()), SessionId::random());
        // Its clock starts now, or a copy of an old session could expire at once.
        let new = NewSession {
            created_at: Some(self.now().into()),
            ..NewSession::in_workspace(original.workspace)
        };
        let mut copy = bulk.session(copy_id, new)?;
        copy.change().host_state = host_state;
        self.copy_nodes(id, &path, &mut copy)?;
        copy.finish(path.last().map(|leaf| leaf.uid), original.named.then_some(&original.title))?;
        bulk.flush()?;
        Ok(copy_id)
    }

    /// Gives `copy` these nodes of session `id`, which come parents first, and all its attachments.
    pub(in crate::store) fn copy_nodes(
        &self,
        id: SessionId,
        nodes: &[NodeRow],
        copy: &mut BulkSession,
    ) -> Result<()> {
        let damaged = |what| Error::DamagedRow { id, what };
        let mut items = self.view(|view| Ok(Items::new(self, view.rows(id)?, nodes.to_vec(), None)))?;
        for node in nodes {
            let parent =
                nodes.binary_search_by_key(&node.parent, |other| Some(other.id)).ok().map(|at| nodes[at].uid);
            copy.begin_node(NodeDraft {
                uid: node.uid,
                parent,
                kind: node.kind,
                outcome: node.outcome,
                id: Some(node.id),
            });
            for item in items.by_ref().take(node.len() as usize) {
                let item = item?;
                if item.damaged {
                    copy.change().pass_over(damaged(format!("item {}", item.anchor.item)))?;
                }
                match node.kind {
                    NodeKind::Turn => copy.push(item.message, item.created_at).map(drop)?,
                    NodeKind::Compaction => {
                        copy.push_summary(item.message, item.created_at, self.context(id, Some(node.id))?)?;
                    }
                }
            }
        }
        for attachment in self.attachments(id)? {
            match attachment.content {
                Some(content) => copy.attach(&attachment.name, content)?,
                None => copy.change().pass_over(damaged(format!("attachment {}", attachment.name)))?,
            }
        }
        Ok(())
    }
}
