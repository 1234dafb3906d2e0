//! What a session has gained since some earlier look at it, for work that must not be done twice.

use super::attachments::{self, Attachment};
use super::nodes::Rows;
use crate::model::error::Result;
use crate::store::db::columns;
use crate::store::db::queries::Queries;

/// How far a session had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::store) struct Mark {
    /// Its place in the change feed.
    pub(in crate::store) change: i64,
    /// The number of its newest item. Whatever comes later has a higher one.
    pub(in crate::store) item: u32,
}

pub(in crate::store) struct News {
    pub(in crate::store) reached: Mark,
    /// Of the items that are new, or have been moved or rewritten, in order.
    pub(in crate::store) numbers: Vec<u32>,
    pub(in crate::store) attachments: Vec<Attachment>,
}

impl Mark {
    /// Before anything.
    pub(in crate::store) const START: Self = Self { change: -1, item: 0 };
}

impl Rows<'_> {
    pub(in crate::store) fn news_since(self, mark: Mark) -> Result<News> {
        let Self { connection, key, .. } = self;
        let change = connection.value("SELECT changed FROM sessions WHERE key = ?", [key])?;
        let reached = Mark { change, item: self.tip()?.1 };
        let sql = "SELECT id FROM facts WHERE id BETWEEN ?1 AND ?2 AND revised > ?4
                   UNION ALL SELECT id FROM items WHERE id > ?2 AND id <= ?3";
        let bounds = (key.row(0), key.row(mark.item), key.row(reached.item), mark.change);
        let numbers = connection.all(sql, bounds, |row| Ok(columns::number_of_row(row.get(0)?)))?;
        Ok(News { reached, numbers, attachments: attachments::since(self, mark.change)? })
    }
}
