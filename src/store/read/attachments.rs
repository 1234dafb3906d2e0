//! Content that belongs to a session without being part of its history.

use serde::{Deserialize, Serialize};

use super::delta::Watermark;
use super::nodes::Rows;
use crate::codec::record;
use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::store::Store;
use crate::store::db::queries::Queries;

/// Content that belongs to a session but to none of its turns, such as a fetched page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// The attachment's name, which is unique within its session.
    pub name: String,
    /// The attachment's content, or `None` if its row is damaged.
    pub content: Option<Content>,
}

impl Store {
    /// A session's attachments, in the order of their names.
    pub fn attachments(&self, id: SessionId) -> Result<Vec<Attachment>> {
        self.view(|view| all(view.rows(id)?))
    }
}

pub(in crate::store) fn all(rows: Rows) -> Result<Vec<Attachment>> {
    since(rows, Watermark::START.change)
}

/// The attachments that were saved or rewritten after the store's change number `change`.
pub(super) fn since(rows: Rows, change: i64) -> Result<Vec<Attachment>> {
    rows.connection.all(
        "SELECT name, record FROM attachments WHERE session = ? AND changed > ? ORDER BY name",
        (rows.key, change),
        |row| {
            Ok(Attachment { name: row.get(0)?, content: record::unpack_content(&row.get::<_, Vec<u8>>(1)?) })
        },
    )
}
