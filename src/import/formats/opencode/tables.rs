//! OpenCode's tables. Version 2 has its own, beside those of version 1.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::error::Result;
use crate::store::ForeignDatabase;

/// The tables of sessions and of messages, and the order of the messages, in each version.
const VERSIONS: [[&str; 3]; 2] =
    [["session", "message", "time_created, id"], ["session_v2", "session_message", "seq"]];

#[derive(Default)]
pub(super) struct Session {
    /// The session's row, from the newest version's table that has one.
    pub(super) row: Value,
    /// A text that changes when a message is added or removed. It can be computed from the indexes alone.
    pub(super) signature: String,
    pub(super) last_message_at: i64,
    in_version: [bool; 2],
}

pub(super) struct Tables<'a>(pub(super) &'a ForeignDatabase);

impl Tables<'_> {
    /// All sessions, oldest first, so that a parent comes before its runs.
    pub(super) fn sessions(&self) -> Result<Vec<Session>> {
        let mut sessions = HashMap::<String, Session>::new();
        let has_new = self.0.has_table(VERSIONS[1][0])?;
        for (version, [of_sessions, of_messages, _]) in VERSIONS.into_iter().enumerate() {
            // With neither table, the first query says what is wrong.
            if !self.0.has_table(of_sessions)? && (has_new || version > 0) {
                continue;
            }
            let slug = if self.0.has_column(of_sessions, "slug")? { "slug," } else { "" };
            let sql = format!(
                "SELECT id, {slug} parent_id, directory, title, revert, time_created, signature, last_at FROM {of_sessions}
                 LEFT JOIN (SELECT session_id, count(*) || max(id) AS signature, max(time_created) AS last_at
                            FROM {of_messages} GROUP BY session_id) ON session_id = id"
            );
            for row in self.0.rows(&sql, [])? {
                let session = sessions.entry(row["id"].to_string()).or_default();
                session.signature += row["signature"].as_str().unwrap_or_default();
                session.last_message_at = session.last_message_at.max(row["last_at"].as_i64().unwrap_or(0));
                session.row = row;
                session.in_version[version] = true;
            }
        }
        let mut sessions = Vec::from_iter(sessions);
        // OpenCode's session ids count down, so the greater id is the older.
        sessions.sort_by_cached_key(|(id, session)| {
            (session.row["time_created"].as_i64(), std::cmp::Reverse(id.clone()))
        });
        Ok(sessions.into_iter().map(|(_, session)| session).collect())
    }

    pub(super) fn has_session(&self, id: &str) -> bool {
        let has = |table| self.0.rows(&format!("SELECT id FROM {table} WHERE id = ?"), [id]);
        VERSIONS.iter().any(|[table, ..]| has(table).is_ok_and(|rows| !rows.is_empty()))
    }

    /// The newest messages, newest first.
    pub(super) fn last_messages(&self) -> Result<Vec<Value>> {
        self.0.rows("SELECT data FROM message ORDER BY rowid DESC LIMIT 200", [])
    }

    /// The session's messages in the tables of version 1 and of version 2.
    pub(super) fn messages(&self, session: &Session) -> Result<[Vec<Value>; 2]> {
        let [old, new] = [(0, ""), (1, "type,")].map(|(version, kind)| {
            let [_, table, order] = VERSIONS[version];
            let sql = format!(
                "SELECT id, {kind} time_created, data FROM {table} WHERE session_id = ? ORDER BY {order}"
            );
            let id = session.row["id"].as_str();
            if session.in_version[version] { self.0.rows(&sql, [id]) } else { Ok(Vec::new()) }
        });
        Ok([old?, new?])
    }

    pub(super) fn parts(&self, message: &str, is_version_2: bool) -> Result<Vec<Value>> {
        if !is_version_2 {
            self.0.rows("SELECT data FROM part WHERE message_id = ? ORDER BY id", [message])
        } else if self.0.has_table("session_part")? {
            self.0.rows("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal", [message])
        } else {
            Ok(Vec::new())
        }
    }
}
