//! Every change to a session's catalog row.

use jiff::Timestamp;
use rusqlite::{Connection, named_params};

use super::rehome;
use crate::model::error::{Error, InvalidInput, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::time::Millis;
use crate::model::turn::{Pin, RunState, Stamps};
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::clock::ClockSkew;
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::ledger::entries;
use crate::store::read::nodes::Rows;
use crate::store::read::session::{Session, prompt_start};
use crate::store::search::index;
use crate::store::sources::Origin;

pub(in crate::store) const MAX_TITLE_CHARS: usize = 500;

/// What a session's row starts out with.
#[derive(Clone, Debug)]
pub(crate) struct NewSession {
    pub(crate) workspace: Workspace,
    pub(crate) parent: Option<SessionId>,
    pub(crate) run_state: Option<RunState>,
    pub(crate) pinned: bool,
    pub(crate) source: Option<String>,
    pub(crate) owner: Option<String>,
    /// When the session was created. `None` means the time of its first item.
    pub(crate) created_at: Option<Timestamp>,
}

/// A change to a session's catalog row.
///
/// Each has a statement of its own, because SQLite rewrites every index on a column that an `UPDATE` names.
pub(in crate::store) enum Edit {
    /// A live writer has added items to `leaf`. `prompts` are the starts of those that a person typed.
    Append {
        leaf: NodeId,
        last_item: u32,
        prompts: Vec<String>,
        at: Millis,
    },
    Checkout(NodeId),
    Rename(String),
    /// Pins or unpins the session. For a run this applies to its root too, as a run lasts only as long as its root.
    Pin(bool),
    /// Takes another store's pin if its stamp is the later one. Another person cannot unpin a session here.
    PinOfPeer(Pin),
    /// Makes the session survive any deletion from before this time.
    KeptAt(i64),
    HostState(String),
    RunState(RunState),
    /// Makes a session visible that was hidden while it was being built.
    Publish,
    /// A merge has changed the tree.
    Reshape {
        leaf: Option<NodeId>,
        last_item: u32,
        activity: Millis,
        /// Whether the new items came from a remote.
        is_pulled: bool,
    },
    LeafStamp(Stamps),
    /// Sets the title that a merge has chosen, unless the session was retitled since the merge read the stamps
    /// `expected`.
    Retitle {
        title: Option<String>,
        stamps: Stamps,
        expected: Stamps,
    },
    /// Chooses the first and last prompt again from the items `candidates`. If none is a prompt, `fallback_title` becomes
    /// the first.
    Previews {
        candidates: Vec<u32>,
        fallback_title: Option<String>,
        /// The candidates come only from the end of the session, so the saved first prompt stays.
        keeps_first: bool,
    },
    /// Records the transcript that the session comes from, and the item `leaf` that this source would go on from.
    Origin {
        origin: Box<Origin>,
        leaf: u32,
    },
    /// Notes that something was redacted in the session that has no fingerprint.
    HasUntracedRedaction,
}

impl NewSession {
    pub(crate) fn in_workspace(workspace: Workspace) -> Self {
        Self {
            workspace,
            parent: None,
            run_state: None,
            pinned: false,
            source: None,
            owner: None,
            created_at: None,
        }
    }

    /// The row for a copy of `session` in another store.
    pub(crate) fn like(session: &Session) -> Self {
        Self {
            workspace: session.workspace.clone(),
            parent: session.parent,
            run_state: session.run_state,
            pinned: session.pinned,
            source: session.source.clone(),
            owner: session.owner.clone(),
            created_at: Some(session.created_at),
        }
    }

    /// Adds the session's row, which stays hidden until [`Edit::Publish`].
    pub(super) fn insert(
        &self,
        transaction: &Connection,
        id: SessionId,
        first_item_at: Millis,
    ) -> Result<Key> {
        let created_at = self.created_at.map_or(first_item_at, Millis::from);
        let (path, worktree, repository) = columns::workspace_bytes(&self.workspace);
        super::receipt::forget_earlier_copy(transaction, id)?;
        // The key is chosen here, and not by SQLite, as a session that is no run is its own root.
        let key = transaction
            .value("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'sessions'", [])?;
        transaction.run(
            "INSERT INTO sessions (key, id, stage, parent, root, run_state, pinned, source, owner,
                                   created_at, last_activity_at, workspace, worktree, repository)
             VALUES (:key, :id, 'building', (SELECT key FROM sessions WHERE id = :parent),
                     coalesce((SELECT root FROM sessions WHERE id = :parent), :key), :run_state, :pinned, :source, :owner,
                     :created_at, :created_at, :path, :worktree, :repository)",
            named_params! {
                ":key": key,
                ":id": id,
                ":parent": self.parent,
                ":run_state": self.run_state,
                ":pinned": self.pinned,
                ":source": self.source,
                ":owner": self.owner,
                ":created_at": created_at,
                ":path": path,
                ":worktree": worktree,
                ":repository": repository,
            },
        )?;
        Ok(key)
    }
}

impl Store {
    /// Gives a session a title. This does not count as activity, so it does not put off expiry.
    pub fn rename(&self, id: SessionId, title: &str) -> Result<()> {
        self.edit(id, Edit::Rename(checked_title(title)?.to_owned()))
    }

    /// Pins a session, which keeps it from expiring, or unpins it. An old session expires as soon as it is unpinned.
    ///
    /// For a delegated run, this also pins or unpins the session that the run belongs to.
    pub fn set_pinned(&self, id: SessionId, pinned: bool) -> Result<()> {
        self.edit(id, Edit::Pin(pinned))
    }

    fn edit(&self, id: SessionId, edit: Edit) -> Result<()> {
        self.write(|transaction| edit.apply(self, self.view_of(transaction)?.rows(id)?))
    }
}

impl Edit {
    pub(in crate::store) fn apply(&self, store: &Store, rows: Rows) -> Result<()> {
        let Rows { connection: transaction, id, key } = rows;
        match self {
            Self::Append { leaf, last_item, prompts, at } => {
                let clock = store.shared.clock.reading(transaction)?;
                let activity = clock.activity(transaction, *at)?;
                let misdated = clock.skew == ClockSkew::Behind;
                transaction.run(
                    "UPDATE sessions SET active_leaf = :leaf, leaf_is_own = TRUE, leaf_stamp = max(leaf_stamp + 1, :activity),
                         last_item = :last_item, own_item = :last_item,
                         last_activity_at = max(last_activity_at, :activity), misdated = :misdated,
                         first_prompt = iif(last_prompt IS NULL, coalesce(:first_prompt, first_prompt), first_prompt),
                         last_prompt = coalesce(:last_prompt, last_prompt)
                     WHERE key = :key",
                    named_params! {
                        ":key": key,
                        ":leaf": leaf,
                        ":last_item": last_item,
                        ":activity": activity,
                        ":misdated": misdated,
                        ":first_prompt": prompts.first(),
                        ":last_prompt": prompts.last(),
                    },
                )
            }
            // The stamp outranks all that this store knew of, but not a turn that another store has added since.
            Self::Checkout(node) => transaction.run(
                "UPDATE sessions SET active_leaf = ?, leaf_is_own = TRUE, leaf_stamp = max(leaf_stamp, last_activity_at) + 1
                 WHERE key = ?",
                (node, key),
            ),
            Self::Rename(title) => transaction.run(
                "UPDATE sessions SET title = ?, renamed = TRUE, title_stamp = max(title_stamp + 1, ?) WHERE key = ?",
                (title, store.now().0 * Stamps::TITLE_SCALE, key),
            ),
            Self::Pin(pinned) => transaction.run(
                "UPDATE sessions SET pinned = ?1, pin_stamp = max(pin_stamp + 1, ?2)
                 WHERE key IN (?3, (SELECT root FROM sessions WHERE key = ?3))",
                (pinned, store.now(), key),
            ),
            Self::PinOfPeer(pin) => transaction.run(
                "UPDATE sessions SET pin_stamp = ?1, pinned = ?2
                 WHERE key = ?3 AND (pin_stamp, pinned) < (?1, ?2) AND (owner ISNULL OR ?2)",
                (pin.stamp, pin.is_pinned, key),
            ),
            Self::KeptAt(at) => transaction.run(
                "UPDATE sessions SET kept_at = ?1 WHERE key = ?2 AND ?1 > max(kept_at, last_activity_at)",
                (at, key),
            ),
            Self::HostState(state) => transaction.run("UPDATE sessions SET host_state = ? WHERE key = ?", (state, key)),
            Self::RunState(state) => transaction.run("UPDATE sessions SET run_state = ? WHERE key = ? AND parent NOTNULL", (state, key)),
            Self::Publish => {
                let sql = "DELETE FROM tombstones WHERE id = ? RETURNING NOT has_expired, coalesce(as_of + 1, 0)";
                let tombstone: Option<(bool, i64)> = transaction.first(sql, [id], |row| Ok(row.try_into()?))?;
                // A deleted session that comes back must outrank its deletion, or the next sync would delete it again.
                if let Some((was_deleted, after_deletion)) = tombstone
                    && was_deleted
                {
                    Self::KeptAt(store.now().0.max(after_deletion)).apply(store, rows)?;
                }
                entries::adopt(transaction, key, id)?;
                transaction.run("UPDATE sessions SET stage = iif(parent IS NULL, 'listed', 'child') WHERE key = ?", [key])
            }
            Self::Reshape { leaf, last_item, activity, is_pulled } => {
                let clock = store.shared.clock.reading(transaction)?;
                let sql = "SELECT max(last_activity_at, ?) FROM sessions WHERE key = ?";
                let activity = clock.not_in_future(transaction.value(sql, (activity, key))?);
                transaction.run(
                    "UPDATE sessions SET active_leaf = coalesce(:leaf, 0), last_item = :last_item, last_activity_at = :activity,
                         own_item = iif(:is_pulled OR last_item = :last_item, own_item, :last_item)
                     WHERE key = :key",
                    named_params! {
                        ":key": key,
                        ":leaf": leaf,
                        ":last_item": last_item,
                        ":activity": activity,
                        ":is_pulled": is_pulled,
                    },
                )
            }
            Self::LeafStamp(stamps) => transaction.run(
                "UPDATE sessions SET leaf_stamp = ?, leaf_is_own = ? WHERE key = ?",
                (stamps.leaf, stamps.leaf_is_own, key),
            ),
            Self::Retitle { title, stamps, expected } => transaction.run(
                "UPDATE sessions SET title = ?, title_stamp = ?, renamed = ? WHERE key = ? AND title_stamp = ?",
                (title, stamps.title, stamps.is_renamed, key, expected.title),
            ),
            Self::Previews { candidates, fallback_title, keeps_first } => {
                let first = first_prompt(store, rows, candidates.iter())?;
                let last = first_prompt(store, rows, candidates.iter().rev())?;
                transaction.run(
                    "UPDATE sessions SET last_prompt = coalesce(:last, iif(:keeps_first, last_prompt, NULL)),
                         first_prompt = iif(:keeps_first AND last_prompt NOTNULL, first_prompt,
                                            coalesce(:first, :fallback_title, first_prompt))
                     WHERE key = :key",
                    named_params! {
                        ":key": key,
                        ":first": first,
                        ":last": last,
                        ":fallback_title": fallback_title,
                        ":keeps_first": keeps_first,
                    },
                )
            }
            Self::Origin { origin, leaf } => {
                rehome::place_if_nowhere(transaction, key, &origin.workspace)?;
                origin.write(transaction, key, *leaf)
            }
            Self::HasUntracedRedaction => transaction.run("UPDATE sessions SET has_untraced_redaction = TRUE WHERE key = ?", [key]),
        }?;
        if matches!(self, Self::Rename(_) | Self::Retitle { .. }) {
            index::update_title(transaction, key)?;
        }
        Ok(())
    }
}

/// Works out a session's size afresh.
pub(in crate::store) fn measure(transaction: &Connection, key: Key) -> Result<()> {
    let sql = "UPDATE sessions SET bytes =
                   (SELECT total(length(record)) FROM items WHERE id BETWEEN ?2 AND ?3)
                 + (SELECT total(length(frame)) FROM blocks WHERE id BETWEEN ?2 AND ?3)
                 + (SELECT total(length(record)) FROM contexts WHERE id BETWEEN ?2 AND ?3)
                 + (SELECT total(length(record)) FROM attachments WHERE session = ?1)
                 + (SELECT total(length(record)) FROM original_pieces WHERE original BETWEEN ?2 AND ?3)
                 + (SELECT total(file_bytes) FROM payload_uses JOIN payloads USING (sha256) WHERE session = ?1)
               WHERE key = ?1";
    let (first, last) = key.rows().into_inner();
    transaction.run(sql, (key, first, last)).map(drop)
}

fn first_prompt<'a>(
    store: &Store,
    rows: Rows,
    numbers: impl Iterator<Item = &'a u32>,
) -> Result<Option<String>> {
    for &number in numbers {
        let item = rows.item(number)?.filter(|item| !item.damaged && item.message.is_prompt());
        if let Some(start) =
            item.and_then(|item| prompt_start(&item.message, store.exact_chunks(&item.message.content)))
        {
            return Ok(Some(start));
        }
    }
    Ok(None)
}

pub(super) fn checked_title(title: &str) -> Result<&str> {
    match title.trim() {
        "" => Err(Error::Invalid(InvalidInput::EmptyTitle)),
        title if title.chars().count() > MAX_TITLE_CHARS => {
            Err(Error::TooLarge { what: "the title", limit: "500 characters" })
        }
        title => Ok(title),
    }
}

/// Puts a session in the change feed, which any update of its row does.
pub(in crate::store) fn mark_changed(transaction: &Connection, key: Key) -> Result<()> {
    transaction.run("UPDATE sessions SET bytes = bytes WHERE key = ?", [key]).map(drop)
}
