//! What a session has gained since an earlier point, so that a sync or a search for secrets handles each item once.

use super::attachments::{self, Attachment};
use super::nodes::Rows;
use crate::model::error::Result;
use crate::store::db::columns;
use crate::store::db::queries::Queries;

/// A point in a session's life, up to which some work has been done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct Watermark {
    /// The session's place in the change feed at that point.
    pub(in crate::store) change: i64,
    /// The number of the session's newest item at that point. Every later item has a higher number.
    pub(in crate::store) item: u32,
}

/// What has changed in a session since a [`Watermark`].
pub(in crate::store) struct Delta {
    /// The session's watermark now.
    pub(in crate::store) reached: Watermark,
    /// The numbers of the items that are new, or have been moved or rewritten, in ascending order.
    pub(in crate::store) numbers: Vec<u32>,
    pub(in crate::store) attachments: Vec<Attachment>,
}

impl Watermark {
    /// The point before the session had anything.
    pub(in crate::store) const START: Self = Self { change: -1, item: 0 };
}

impl Rows<'_> {
    pub(in crate::store) fn delta_since(self, watermark: Watermark) -> Result<Delta> {
        let Self { connection, key, .. } = self;
        let change = connection.value("SELECT changed FROM sessions WHERE key = ?", [key])?;
        let reached = Watermark { change, item: self.tip()?.1 };
        let sql = "SELECT id FROM facts WHERE id BETWEEN ?1 AND ?2 AND revised > ?4
                   UNION ALL SELECT id FROM items WHERE id > ?2 AND id <= ?3";
        let bounds = (key.row(0), key.row(watermark.item), key.row(reached.item), watermark.change);
        let numbers = connection.all(sql, bounds, |row| Ok(columns::number_of_row(row.get(0)?)))?;
        Ok(Delta { reached, numbers, attachments: attachments::since(self, watermark.change)? })
    }
}
