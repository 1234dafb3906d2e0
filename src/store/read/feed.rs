//! The change feed: which sessions have changed since a cursor.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{Cursor, Position, SessionId, StoreId};
use crate::store::Store;
use crate::store::db::queries::Queries;

/// One page of the change feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// The changed sessions. Each is listed once, in the order of its latest change.
    pub sessions: Vec<SessionChange>,
    /// The cursor to pass to [`Store::changes`] for the changes after these, now or at any later time.
    pub cursor: Cursor,
}

/// A session that has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionChange {
    /// The session's id.
    pub id: SessionId,
    /// What has become of the session.
    pub kind: ChangeKind,
}

/// What has become of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The session is new, or its items, tree, title, pin, workspace or usage changed.
    Updated,
    /// Someone deleted the session.
    Deleted,
    /// The session expired, and a sweep removed it.
    Expired,
}

impl Store {
    /// The store's id.
    pub fn id(&self) -> Result<StoreId> {
        self.shared.database.read(|connection| connection.value("SELECT id FROM store", []))
    }

    /// Up to `limit` of the sessions, delegated runs included, that any process has changed since `since`.
    ///
    /// With no cursor, the feed starts with the store's first session. A cursor from another store is refused. So is
    /// a cursor that is ahead of this store, as after a rollback, so that the caller knows to start again.
    pub fn changes(&self, since: Option<&Cursor>, limit: usize) -> Result<Changes> {
        let sql =
            "SELECT changed, id, NULL FROM sessions WHERE changed > ?1 AND +stage IN ('listed', 'child')
                   UNION ALL SELECT changed, id, has_expired FROM tombstones WHERE changed > ?1
                   ORDER BY changed LIMIT ?2";
        self.shared.database.read(|connection| {
            let (own, latest) = end_of_feed(connection)?;
            let mut change = match since {
                None => 0,
                Some(&Cursor(Position::Feed { store, change })) if store == own && change <= latest => change,
                Some(_) => {
                    return Err(Error::Invalid(InvalidInput::NotAFeedCursor));
                }
            };
            let sessions = connection.all(sql, (change, limit.min(i64::MAX as usize)), |row| {
                change = row.get(0)?;
                let kind = match row.get(2)? {
                    None => ChangeKind::Updated,
                    Some(false) => ChangeKind::Deleted,
                    Some(true) => ChangeKind::Expired,
                };
                Ok(SessionChange { id: row.get(1)?, kind })
            })?;
            Ok(Changes { sessions, cursor: Cursor(Position::Feed { store: own, change }) })
        })
    }

    /// A cursor for the present moment. Pass it to [`Store::changes`] to get only the changes from now on.
    pub fn latest_change(&self) -> Result<Cursor> {
        let (store, change) = self.shared.database.read(end_of_feed)?;
        Ok(Cursor(Position::Feed { store, change }))
    }

    /// A number that changes whenever an item that the session had is rewritten or moved, as by a redaction.
    pub(crate) fn revision(&self, id: SessionId) -> Result<i64> {
        let sql = "SELECT coalesce(max(revised), 0) FROM facts WHERE id BETWEEN ? AND ?";
        self.view(|view| view.value(sql, view.key(id)?.rows().into_inner()))
    }

    /// The sessions that are open for writing, each with its writer's process id if that is known. Claims are not in
    /// the feed.
    pub(crate) fn open_writers(&self) -> Result<Vec<(SessionId, Option<u32>)>> {
        let claims = &self.shared.claims;
        Ok(claims.held()?.into_iter().map(|id| (id, claims.holder(id))).collect())
    }
}

/// The number by which a cursor identifies this store, and the number of the store's latest change.
fn end_of_feed(connection: &Connection) -> Result<(i64, i64)> {
    let id: StoreId = connection.value("SELECT id FROM store", [])?;
    Ok((id.0.as_u64_pair().0.cast_signed(), connection.value("SELECT changes FROM store", [])?))
}
