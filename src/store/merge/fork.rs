//! Copying one path of a session into a new one.

use super::bulk::Bulk;
use super::head::Ending;
use super::plan::Authority;
use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::store::Store;
use crate::store::db::database::Queries;
use crate::store::read::contents::Contents;
use crate::store::write::catalog::NewSession;

impl Store {
    /// Copies the path to `node`, or to the active leaf, into a new and independent session.
    ///
    /// The copy keeps the node ids, anchors and attachments. Payloads are shared, and usage is not copied.
    pub fn fork(&self, id: SessionId, node: Option<NodeId>) -> Result<SessionId> {
        let (original, mut contents, host_state) = self.view(|view| {
            let rows = view.rows(id)?;
            let host_state = view.value("SELECT host_state FROM sessions WHERE key = ?", [rows.key])?;
            let path = rows.path_to(rows.node_or_leaf(node)?)?;
            Ok((view.session(rows.key)?, Contents::of(self, rows, path)?, host_state))
        })?;
        // Without the branches that split them, these nodes would be joined and lose their ids.
        contents.nodes.iter_mut().for_each(|node| node.head.is_split = false);
        let leaf = contents.nodes.last().map(|node| node.head.id);

        let (mut bulk, copy_id) = (Bulk::new(self), SessionId::random());
        // Its clock starts now, or a copy of an old session could expire at once.
        let new = NewSession {
            created_at: Some(self.now().into()),
            ..NewSession::in_workspace(original.workspace.clone())
        };
        let mut copy = bulk.merge(copy_id, new, Authority::Peer, None)?;
        copy.start_with(host_state, false);
        let copier = self.copy_contents(id, contents, &mut copy)?;
        let (title, stand_in) = original.titles();
        let leaf = leaf.and_then(|leaf| copier.end_of(leaf));
        copy.finish(Ending { leaf, title, stand_in, stamps: None, revisions: 0 }, None)?;
        bulk.flush()?;
        Ok(copy_id)
    }
}
