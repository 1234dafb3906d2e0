//! The context: the nearest compaction's stored messages, then the items after it.

use super::nodes::{NodeRow, Rows};
use super::records::RecordReader;
use crate::codec::record;
use crate::model::content::{Content, Payload};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::message::Message;
use crate::model::turn::NodeKind;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;

impl Store {
    /// The messages that a model is sent to go on from `node`, or from the active leaf.
    ///
    /// Nothing before the nearest compaction is read. If that compaction's context is damaged, the messages that it
    /// summarised are returned in its place.
    pub fn context(&self, id: SessionId, node: Option<NodeId>) -> Result<Vec<Message>> {
        self.update_masks();
        let mut context = self.view(|view| {
            let rows = view.rows(id)?;
            self.context_at(rows, rows.node_or_leaf(node)?)
        })?;
        context.iter_mut().for_each(|message| self.mask_details(message));
        Ok(context)
    }

    pub(in crate::store) fn context_at(&self, rows: Rows, end: NodeRow) -> Result<Vec<Message>> {
        let mut context = Vec::new();
        let mut turns = Vec::new();
        for node in rows.ancestry(end) {
            let node = node?;
            if node.head.kind == NodeKind::Turn {
                turns.push(node);
                continue;
            }
            match stored(rows, node.head.id).and_then(|json| self.parse_context(rows.id, node.head.id, &json))
            {
                Err(error) if error.is_gap() => {}
                stored => {
                    context = stored?;
                    break;
                }
            }
        }
        let mut reader = RecordReader::default();
        for turn in turns.iter().rev() {
            context.extend(
                rows.items(&mut reader, turn, 0..turn.items.len(), None)?
                    .into_iter()
                    .map(|item| item.message),
            );
        }
        Ok(context)
    }

    /// The context of a compaction, with the payload that holds it if it is large.
    pub(in crate::store) fn stored_context(
        &self,
        key: Key,
        id: SessionId,
        compaction: NodeId,
    ) -> Result<(Option<Payload>, Vec<Message>)> {
        let json = self.with_rows(key, id, |rows| stored(rows, compaction))?;
        Ok((json.payload(), self.parse_context(id, compaction, &json)?))
    }

    fn parse_context(&self, id: SessionId, compaction: NodeId, json: &Content) -> Result<Vec<Message>> {
        record::unpack_context(&self.exact_bytes(json)?).ok_or_else(|| damaged(id, compaction))
    }
}

/// The context of a compaction, as JSON.
fn stored(rows: Rows, compaction: NodeId) -> Result<Content> {
    let sql = "SELECT record FROM contexts WHERE id = ?";
    let record: Option<Vec<u8>> = rows.connection.column(sql, [rows.key.row(compaction.0)])?.pop();
    record.as_deref().and_then(record::unpack_content).ok_or_else(|| damaged(rows.id, compaction))
}

fn damaged(id: SessionId, compaction: NodeId) -> Error {
    Error::DamagedRow { id, what: format!("the context of {compaction}") }
}
