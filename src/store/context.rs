//! The context: the nearest compaction's stored messages, then the items after it.

use super::database::Queries;
use super::nodes::{NodeKind, Rows};
use super::{Store, record};
use crate::error::{Error, Result};
use crate::id::{NodeId, SessionId};
use crate::message::Message;

impl Store {
    /// What a model is sent to go on from `node`, or from the active leaf.
    ///
    /// Nothing above the nearest compaction is read. If that compaction's context is damaged,
    /// the messages that it stood for are returned in its place.
    pub fn context(&self, id: SessionId, node: Option<NodeId>) -> Result<Vec<Message>> {
        self.view(|view| {
            let rows = view.rows(id)?;
            let (mut context, mut turns) = (Vec::new(), Vec::new());
            for node in rows.ancestry(rows.node_or_leaf(node)?) {
                let node = node?;
                if node.kind == NodeKind::Turn {
                    turns.push(node);
                    continue;
                }
                match self.stored_context(rows, node.id) {
                    Err(error) if error.is_gap() => {}
                    stored => {
                        context = stored?;
                        break;
                    }
                }
            }
            for turn in turns.iter().rev() {
                context.extend(
                    rows.items(turn, turn.id.0..=turn.last_item, None)?.into_iter().map(|item| item.message),
                );
            }
            Ok(context)
        })
    }

    pub(super) fn stored_context(&self, rows: Rows, compaction: NodeId) -> Result<Vec<Message>> {
        let damaged = || Error::DamagedRow { id: rows.id, what: format!("the context of {compaction}") };
        let sql = "SELECT record FROM contexts WHERE id = ?";
        let record: Option<Vec<u8>> = rows.connection.column(sql, [rows.key.row(compaction.0)])?.pop();
        let json = record.as_deref().and_then(record::unpack_content).ok_or_else(damaged)?;
        serde_json::from_slice(&self.bytes(&json)?).map_err(|_| damaged())
    }
}
