//! What a remote says of a stream, and how much of it the store has in common with it.

use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::turn::{Pin, RunState};
use crate::store::db::queries::Queries;
use crate::store::read::news::Mark;

/// A row of a remote's catalog.
#[derive(Clone)]
pub(crate) struct Listing {
    /// Empty for the user's own.
    pub(crate) owner: String,
    pub(crate) id: SessionId,
    /// The last commit to it.
    pub(crate) change: i64,
    /// An [`About`], as JSON.
    pub(crate) about: Vec<u8>,
}

/// Enough of a stream to tell whether it is wanted. It holds nothing that was said.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct About {
    /// It holds requests to models, and is no session.
    pub(super) is_ledger: bool,
    pub(super) place: Location,
    pub(super) parent: Option<SessionId>,
    pub(super) source: Option<String>,
    pub(super) run_state: Option<RunState>,
    pub(super) pin: Pin,
    pub(super) created_at: i64,
    /// The time of its last message.
    pub(super) active_at: i64,
    /// When it was last brought back from a deletion.
    pub(super) kept_at: i64,
    /// It has been deleted, by a store whose copy was alive up to this time.
    pub(super) deleted_at: Option<i64>,
    /// The commit that its packets start with. Whatever was pushed before that is gone.
    pub(super) born_in: i64,
    /// The last commit that took a secret out of it.
    pub(super) redacted_in: i64,
}

#[derive(Clone)]
pub(super) struct Stream {
    /// It is 0 for a ledger that has had nothing to send.
    pub(super) change: i64,
    pub(super) about: About,
    pub(super) pulled: i64,
    pub(super) sent: Mark,
    /// The newest item that was sent must go again.
    pub(super) is_open: bool,
    /// A pull made the session.
    pub(super) has_arrived: bool,
    /// It did so while the session's repository was not known here.
    pub(super) is_homeless: bool,
}

/// SQL for "this stream is the user's, and has nothing for the store". No two sessions have one place in the change feed,
/// so the session at its `sent_change` is its own, and has nothing for the remote.
macro_rules! is_level {
    () => {
        "owner = '' AND pulled >= change AND arrival IS NOT 'homeless'"
    };
}
pub(super) use is_level;

macro_rules! streams {
    ($($rest:expr),*) => {
        concat!(
            "SELECT owner, id, change, about, pulled, sent_change, sent_item, arrival NOTNULL, arrival IS 'homeless', is_open
             FROM streams WHERE remote = ? ",
            $($rest),*
        )
    };
}

impl About {
    /// It outlives the deletion of a copy that was alive only up to an earlier time.
    pub(super) fn alive_at(&self) -> i64 {
        self.active_at.max(self.kept_at)
    }

    pub(super) fn listed(&self, id: SessionId, change: i64) -> Listing {
        let about = serde_json::to_vec(self).expect("it has only string keys");
        Listing { owner: String::new(), id, change, about }
    }
}

impl Listing {
    /// One that cannot be read is left out, so that nobody's bad row stops another's sync.
    pub(super) fn save(&self, transaction: &Connection, remote: i64) -> Result<()> {
        let Ok(About { born_in, .. }) = serde_json::from_slice(&self.about) else { return Ok(()) };
        let sql = "INSERT INTO streams (remote, owner, id, change, about, born_in) VALUES (?, ?, ?, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET change = ?4, about = ?5, born_in = ?6, pulled = iif(born_in = ?6, pulled, 0),
                       sent_change = iif(born_in = ?6, sent_change, -1), sent_item = iif(born_in = ?6, sent_item, 0)";
        transaction.run(sql, (remote, &self.owner, self.id, self.change, &self.about, born_in)).map(drop)
    }
}

impl Stream {
    /// Each with its owner and id.
    pub(super) fn all(connection: &Connection, remote: i64) -> Result<Vec<(String, SessionId, Self)>> {
        connection.all(streams!(""), [remote], Self::named)
    }

    /// The same, without those that are just as their sessions are here.
    pub(super) fn unsettled(connection: &Connection, remote: i64) -> Result<Vec<(String, SessionId, Self)>> {
        let sql = streams!(
            "AND NOT (",
            is_level!(),
            " AND EXISTS (SELECT 1 FROM sessions WHERE changed = sent_change))"
        );
        connection.all(sql, [remote], Self::named)
    }

    pub(super) fn own(connection: &Connection, remote: i64, id: SessionId) -> Result<Option<Self>> {
        connection.first(streams!("AND owner = '' AND id = ?"), (remote, id), Self::from_row)
    }

    /// Whether it has commits that have not been merged.
    pub(super) fn is_ahead(&self) -> bool {
        self.pulled < self.change
    }

    /// What need not be sent again.
    pub(super) fn settled(&self) -> Mark {
        Mark { item: self.sent.item.saturating_sub(self.is_open.into()), ..self.sent }
    }

    fn named(row: &Row) -> Result<(String, SessionId, Self)> {
        Ok((row.get(0)?, row.get(1)?, Self::from_row(row)?))
    }

    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            change: row.get(2)?,
            about: serde_json::from_slice(row.get_ref(3)?.as_bytes().unwrap_or_default()).unwrap_or_default(),
            pulled: row.get(4)?,
            sent: Mark { change: row.get(5)?, item: row.get(6)? },
            has_arrived: row.get(7)?,
            is_homeless: row.get(8)?,
            is_open: row.get(9)?,
        })
    }
}
