//! What a remote says of a stream, and how much of it the store has in common with it.

use std::rc::Rc;

use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::turn::{Pin, RunState};
use crate::store::db::queries::Queries;
use crate::store::read::delta::Watermark;

/// A row of a remote's catalog.
#[derive(Clone)]
pub(crate) struct Listing {
    /// The remote role that owns the stream. It is empty for the user's own streams.
    pub(crate) owner: String,
    pub(crate) id: SessionId,
    /// The remote's last commit to the stream.
    pub(crate) change: i64,
    /// A [`Description`], as JSON.
    pub(crate) about: Vec<u8>,
}

/// The description of a stream, which is enough to tell whether it is wanted. It holds no text of the conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Description {
    /// The stream holds usage, and is not a session.
    pub(super) is_ledger: bool,
    pub(super) place: Location,
    pub(super) parent: Option<SessionId>,
    pub(super) source: Option<String>,
    pub(super) run_state: Option<RunState>,
    pub(super) pin: Pin,
    pub(super) created_at: i64,
    /// The time of the session's last message.
    pub(super) active_at: i64,
    /// When the session was last brought back from a deletion.
    pub(super) kept_at: i64,
    /// Present if the session was deleted. It is the time of the last activity that the deleting store knew of.
    pub(super) deleted_at: Option<i64>,
    /// The commit that the stream's packets start with. Whatever was pushed before that is gone.
    pub(super) born_in: i64,
    /// The last commit that took a secret out of the stream.
    pub(super) redacted_in: i64,
}

/// The store's record of one stream: its listing on the remote, and how much of it each side has.
#[derive(Clone)]
pub(super) struct Stream {
    /// The remote's last commit to the stream. It is 0 for a ledger that has had nothing to send.
    pub(super) change: i64,
    pub(super) about: Description,
    /// The last of the stream's commits that has been merged here.
    pub(super) pulled: i64,
    /// How much of the local session the remote has.
    pub(super) sent: Watermark,
    /// The newest item that was sent must be sent again, because its turn had not ended.
    pub(super) is_open: bool,
    /// The change up to which the remote has the session's originals.
    pub(super) sent_originals: i64,
    /// The local session was created by a pull.
    pub(super) was_pulled: bool,
    /// The session was pulled while its repository was not known on this machine.
    pub(super) is_homeless: bool,
}

/// SQL for "this stream is the user's, and has nothing to pull".
///
/// If some session's `changed` also equals the stream's `sent_change`, there is nothing to push either. That session
/// must be the stream's own, as no two sessions have the same place in the change feed.
macro_rules! is_fully_pulled {
    () => {
        "owner = '' AND pulled >= change AND arrival IS NOT 'homeless'"
    };
}
pub(super) use is_fully_pulled;

macro_rules! streams {
    ($($rest:expr),*) => {
        concat!(
            "SELECT owner, id, change, about, pulled, sent_change, sent_item, arrival NOTNULL, arrival IS 'homeless', is_open,
                    sent_originals
             FROM streams WHERE remote = ? ",
            $($rest),*
        )
    };
}

impl Description {
    /// The session's last activity or restoration. It survives a deletion by a store that knew only of an earlier
    /// time.
    pub(super) fn alive_at(&self) -> i64 {
        self.active_at.max(self.kept_at)
    }

    pub(super) fn listed(&self, id: SessionId, change: i64) -> Listing {
        let about = serde_json::to_vec(self).expect("it has only string keys");
        Listing { owner: String::new(), id, change, about }
    }
}

impl Listing {
    /// Saves the listing. An unreadable listing is skipped, so that one person's bad row cannot stop another's sync.
    pub(super) fn save(&self, transaction: &Connection, remote: i64) -> Result<()> {
        let Ok(Description { born_in, .. }) = serde_json::from_slice(&self.about) else { return Ok(()) };
        let sql = "INSERT INTO streams (remote, owner, id, change, about, born_in) VALUES (?, ?, ?, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET change = ?4, about = ?5, born_in = ?6, pulled = iif(born_in = ?6, pulled, 0),
                       sent_change = iif(born_in = ?6, sent_change, -1), sent_item = iif(born_in = ?6, sent_item, 0),
                       sent_originals = iif(born_in = ?6, sent_originals, 0)";
        transaction.run(sql, (remote, &self.owner, self.id, self.change, &self.about, born_in)).map(drop)
    }
}

impl Stream {
    /// Every stream of a remote, each with its owner and id.
    pub(super) fn all(connection: &Connection, remote: i64) -> Result<Vec<(String, SessionId, Rc<Self>)>> {
        connection.all(streams!(""), [remote], Self::named)
    }

    /// Like [`Self::all`], without the streams that have nothing to pull or to push.
    pub(super) fn unsettled(
        connection: &Connection,
        remote: i64,
    ) -> Result<Vec<(String, SessionId, Rc<Self>)>> {
        let sql = streams!(
            "AND NOT (",
            is_fully_pulled!(),
            " AND EXISTS (SELECT 1 FROM sessions WHERE changed = sent_change))"
        );
        connection.all(sql, [remote], Self::named)
    }

    pub(super) fn own(connection: &Connection, remote: i64, id: SessionId) -> Result<Option<Self>> {
        connection.first(streams!("AND owner = '' AND id = ?"), (remote, id), Self::from_row)
    }

    /// Whether the stream has commits that have not been merged here.
    pub(super) fn is_ahead(&self) -> bool {
        self.pulled < self.change
    }

    /// How much of the session need not be sent again.
    pub(super) fn resume_point(&self) -> Watermark {
        Watermark { item: self.sent.item.saturating_sub(self.is_open.into()), ..self.sent }
    }

    fn named(row: &Row) -> Result<(String, SessionId, Rc<Self>)> {
        Ok((row.get(0)?, row.get(1)?, Self::from_row(row)?.into()))
    }

    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            change: row.get(2)?,
            about: serde_json::from_slice(row.get_ref(3)?.as_bytes().unwrap_or_default()).unwrap_or_default(),
            pulled: row.get(4)?,
            sent: Watermark { change: row.get(5)?, item: row.get(6)? },
            was_pulled: row.get(7)?,
            is_homeless: row.get(8)?,
            is_open: row.get(9)?,
            sent_originals: row.get(10)?,
        })
    }
}
