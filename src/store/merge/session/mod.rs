//! Merging one session. Each incoming item has its secrets removed, is matched by the plan, and is written if it is
//! new or has changed.

mod finish;
mod former;
mod incomplete;
mod join;
mod revise;
mod scrub;
mod undated;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::join::JoinPoint;
use super::bulk::Bulk;
use super::outline::{Entry, Outline, Slot};
use super::plan::{Authority, ItemMatch, Plan};
use super::saved::{self, Saved};
use super::untraced::{self, Untraced};
use crate::model::content::Content;
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, NodeId, RecallId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Message;
use crate::model::pairing::Pairing;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeKind, Outcome};
use crate::model::usage::UsageRecord;
use crate::store::Store;
use crate::store::db::claim::Claim;
use crate::store::db::queries::Queries;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::write::catalog::{Edit, NewSession};
use crate::store::write::change::Change;
use crate::store::write::facts::ItemFacts;
use crate::store::write::records::PayloadSource;

/// The merge of one session, as a part of a bulk write.
pub(crate) struct Merge<'a> {
    bulk: &'a mut Bulk,
    id: SessionId,
    permission: Permission,
    saved: Saved,
    /// The session is new, or had expired and is coming back.
    is_new: bool,
    pub(super) plan: Plan,
    pub(super) change: Change,
    calls: Pairing<u32>,
    /// The session's redactions that have no fingerprint, and the secrets inferred from them. They apply to this
    /// session only.
    untraced: Option<(Untraced, Scrubber)>,
    /// Present if the incoming items were added by an agent that the session was handed to.
    join_point: Option<JoinPoint>,
    /// The session's tree or attachments have changed in a way that a person could see.
    is_updated: bool,
    pins_if_changed: bool,
    /// A saved item was rewritten in a way that may change the first or last prompt.
    has_revised: bool,
    /// The newest item that has been handed to the bulk write.
    last_sent: Option<Slot>,
    /// The saved items by their time. This is built when it is first needed.
    by_time: Option<FxHashMap<Millis, Vec<Slot>>>,
    /// The saved items by their parent. This too is built when it is first needed.
    by_parent: Option<FxHashMap<Option<Slot>, Vec<Slot>>>,
}

/// Whether a merge may write. One that may not still works out what it would have changed.
enum Permission {
    Granted(Claim),
    DryRun,
    Refused(Error),
}

/// One item of an incoming session.
pub(crate) struct Incoming {
    pub(crate) message: Message,
    pub(crate) created_at: Millis,
    /// The item before this one, which must have been added already.
    pub(crate) parent: Option<Slot>,
    pub(crate) opens_turn: bool,
    pub(crate) source_id: Option<String>,
    pub(crate) provenance: Provenance,
    /// For a compaction, the messages that a model is sent in place of everything before it.
    pub(crate) context: Option<Vec<Message>>,
    /// The item is a tool result of which the source has lost a part.
    pub(crate) is_abridged: bool,
    /// The message and time that an earlier importer may have saved for the same record. This item then replaces that
    /// one.
    pub(crate) formerly: Option<(Message, Millis)>,
}

/// A point in a source that a later merge can go on from.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The number of the item that the next one follows.
    item: u32,
    /// The time of the newest item so far.
    newest: i64,
}

/// The facts that an item brings with it from another store.
#[derive(Clone, Copy)]
pub(super) struct AsCopied {
    pub(super) uid: Uid,
    pub(super) anchor: Anchor,
    pub(super) moves: u32,
    pub(super) node_uid: Option<Uid>,
    pub(super) outcome: Option<Outcome>,
}

/// The result of merging a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    Created,
    Updated,
    Unchanged,
    /// The source had no message, so there is no session.
    Nothing,
}

impl Bulk {
    /// Begins to merge into session `id`, which starts as `new` if the store does not have it.
    ///
    /// If the source goes on `from` a position, [`Merge::resume`] comes next.
    pub(crate) fn merge(
        &mut self,
        id: SessionId,
        mut new: NewSession,
        authority: Authority,
        from: Option<Position>,
    ) -> Result<Merge<'_>> {
        self.open(id)?;
        let store = self.store.clone();
        let permission = if self.mode.dry_run {
            Permission::DryRun
        } else {
            match store.shared.claims.take(id) {
                Ok(claim) => Permission::Granted(claim),
                Err(busy @ Error::Busy { .. }) => Permission::Refused(busy),
                Err(error) => return Err(error),
            }
        };
        let key = store
            .shared
            .database
            .read(|connection| connection.column("SELECT key FROM sessions WHERE id = ?", [id]))?
            .pop();
        let mut saved = Saved::default();
        let mut outline = Outline::default();
        let mut untraced = None;
        if let Some(key) = key {
            (saved, outline) = Saved::read(&store, id, key, from.map(|from| from.item))?;
            if saved.has_untraced_redaction && from.is_none() {
                untraced = Some((Untraced::read(&store, id, key)?, self.scrubber.clone()));
            }
        }
        let has_expired = saved.is_published
            && !matches!(permission, Permission::Refused(_))
            && !store.outlives_claim(id)?;

        self.scrubber.scrub_workspace(&mut new.workspace);
        let mut change = Change::new(&store, id, new.workspace.path());
        if has_expired && new.pinned {
            change.edits.push(Edit::Pin(true));
        }
        let was_running = saved.run_state.is_some_and(|state| !state.is_over());
        if let Some(state) = new.run_state
            && was_running
            && state.is_over()
        {
            change.edits.push(Edit::RunState(state));
        }
        change.create = Some(new);
        Ok(Merge {
            bulk: self,
            id,
            permission,
            is_new: !saved.is_published || has_expired,
            plan: Plan::new(authority, outline, saved.last_item),
            saved,
            change,
            calls: Pairing::default(),
            untraced,
            join_point: None,
            is_updated: false,
            pins_if_changed: false,
            has_revised: false,
            last_sent: None,
            by_time: None,
            by_parent: None,
        })
    }
}

impl Merge<'_> {
    /// Takes the next item of a source.
    pub(crate) fn add(&mut self, incoming: Incoming) -> Result<Slot> {
        self.take(incoming, None)
    }

    /// The position that the source has reached, given that its next item will follow `leaf`.
    pub(crate) fn position(&self, leaf: Slot) -> Position {
        Position { item: self.plan.outline[leaf].number, newest: self.plan.newest.0 }
    }

    /// Skips to `from`, and returns the item that the next one follows. `None` means that the source must be read
    /// from its start after all.
    pub(crate) fn resume(&mut self, from: Position) -> Option<Slot> {
        self.skip_to(from).filter(|_| !self.is_new && !self.saved.has_untraced_redaction)
    }

    fn skip_to(&mut self, position: Position) -> Option<Slot> {
        let (slot, _) = self.plan.outline.iter().find(|(_, entry)| entry.number == position.item)?;
        self.plan.skip_to(slot, Millis(position.newest));
        Some(slot)
    }

    /// The number that the first item which is new to the session gets.
    pub(crate) fn first_new_item(&self) -> u32 {
        self.saved.last_item + 1
    }

    pub(crate) fn recall_id(&self, item: Slot) -> RecallId {
        RecallId(self.plan.outline[item].number)
    }

    /// Adds an attachment, unless the session has one of that name.
    pub(crate) fn attach(&mut self, name: &str, mut content: Content) -> Result<()> {
        let mut name = name.to_owned();
        self.scrubber().scrub_text(&mut name);
        if !self.saved.attachments.insert(name.clone()) {
            return Ok(());
        }
        self.is_updated = true;
        if self.writes() {
            let (_, staged) = self.scrub(|rewriter| rewriter.content(&mut content))?;
            self.change.records.staged.extend(staged);
            self.change.records.attach(&name, content)?;
        }
        self.send_if_full()
    }

    pub(crate) fn record_usage(&mut self, mut record: UsageRecord) {
        self.scrubber().scrub_usage(&mut record);
        if self.bulk.excludes_request(&record) {
            return;
        }
        // A source may repeat a request with newer counts. The request still counts for the time when it began.
        if let Some(earlier) = self.change.usage.pop_if(|last| last.uid == record.uid) {
            record.created_at = earlier.created_at;
        }
        self.change.usage.push(record);
    }

    /// The time of the newest incoming item so far.
    pub(crate) fn newest(&self) -> Millis {
        self.plan.newest
    }

    /// Pins the session if this merge changes it, so that what was restored does not expire at once.
    pub(crate) fn pin_if_changed(&mut self) {
        self.pins_if_changed = true;
    }

    pub(crate) fn pin(&mut self) {
        self.change.edits.push(Edit::Pin(true));
    }

    /// Declares that the payloads of incoming items are in another store.
    pub(super) fn read_payloads_from(&mut self, store: &Store) {
        let may_have_gaps = self.bulk.mode.allows_gaps;
        self.change.records.payload_source = Some(PayloadSource { store: store.clone(), may_have_gaps });
    }

    /// Sets the values that only a new session takes from its sender. For a session that the store has already, it
    /// does nothing.
    pub(super) fn start_with(&mut self, host_state: Option<String>, has_untraced_redaction: bool) {
        if self.saved.is_published {
            return;
        }
        if let Some(mut state) = host_state {
            self.scrubber().scrub_text(&mut state);
            self.change.edits.push(Edit::HostState(state));
        }
        if has_untraced_redaction {
            self.change.edits.push(Edit::HasUntracedRedaction);
        }
    }

    /// Merges one item. `copied` is present if the item comes from another store, and absent if it comes from a
    /// source.
    pub(super) fn take(&mut self, mut incoming: Incoming, copied: Option<AsCopied>) -> Result<Slot> {
        incoming.provenance = incoming.provenance.for_role(incoming.message.role);
        let by_content = Uid::of_content(&incoming.message, incoming.created_at);
        let mut entry = incoming.entry(copied.map_or(by_content, |copied| copied.uid), copied);
        let is_named_by_content = entry.uid == by_content;

        let is_known = self.untraced.is_some() && self.plan.find(&entry).is_some();
        let (secrets, staged) = self.scrub_item(&mut incoming, is_known)?;
        // A uid that was made from the unredacted content would let a guess at the secret be checked.
        if secrets > 0 && self.plan.find(&entry).is_none() {
            let uid = if is_named_by_content {
                Uid::of_content(&incoming.message, incoming.created_at)
            } else {
                entry.uid
            };
            entry = incoming.entry(uid, copied);
        }
        let former_anchor = self.former_form(&mut incoming, &entry)?;
        let complete_uid = self.complete_form(&incoming, &entry)?;
        entry.uid = complete_uid.unwrap_or(entry.uid);
        let (slot, verdict) = self.plan.take(entry);
        let Entry { number, uid, moves, .. } = self.plan.outline[slot];
        let role = incoming.message.role;
        let answered = self.calls.follow(&incoming.message, number);
        if !self.writes() {
            return Ok(slot);
        }

        let anchor = copied
            .map(|copied| copied.anchor)
            .filter(|&anchor| is_named_by_content && secrets == 0 && anchor != Anchor::unknown(anchor.item))
            .map(|anchor| anchor.checksum);
        let Incoming { message, created_at, source_id, provenance, context, .. } = incoming;
        let item_facts = ItemFacts { number, uid, moves, anchor, source_id, provenance };
        let is_written = match verdict {
            ItemMatch::New => {
                // An export brings no fingerprints with it, so a redaction mark in its text is all that shows a
                // redaction.
                if copied.is_some()
                    && self.change.records.payload_source.is_none()
                    && untraced::has_mark(&message.content)
                {
                    self.change.edits.push(Edit::HasUntracedRedaction);
                }
                self.change.records.staged.extend(staged);
                if let Some(context) = context {
                    self.change.records.put_context(NodeId(number), context)?;
                }
                self.change.records.add(item_facts, message, created_at)?;
                true
            }
            ItemMatch::Saved { has_changed } => {
                if self.revise_context(NodeId(number), context)? || has_changed {
                    self.change.records.facts.set_moves(number, moves);
                }
                match former_anchor {
                    Some(anchor) => {
                        let item_facts = ItemFacts { anchor: Some(anchor), ..item_facts };
                        self.supersede(item_facts, message, created_at, staged)?;
                        true
                    }
                    // The saved item has more than this one, so it stays as it is.
                    None if complete_uid.is_some() => false,
                    None => self.revise(slot, item_facts, message, staged)?,
                }
            }
            ItemMatch::Repeated => false,
        };
        if is_written && let Some(call) = answered {
            self.change.records.facts.answer(call, number, role);
        }
        self.send_if_full()?;
        Ok(slot)
    }

    fn writes(&self) -> bool {
        matches!(self.permission, Permission::Granted(_))
    }

    fn send_if_full(&mut self) -> Result<()> {
        if !self.writes() || self.plan.outline.len() == 0 || !self.bulk.would_fill(&self.change) {
            return Ok(());
        }
        if self.plan.has_changed && !self.append_nodes() {
            self.reshape(self.saved.head.leaf);
        }
        self.last_sent = self.plan.outline.last();
        self.bulk.add(self.change.take())
    }
}

impl Incoming {
    fn entry(&self, uid: Uid, copied: Option<AsCopied>) -> Entry {
        Entry {
            uid,
            source_id: self.source_id.as_ref().map(|id| Uid::of_names(&[id])),
            number: copied.map_or(0, |copied| copied.anchor.item),
            created_at: self.created_at,
            parent: self.parent,
            moves: copied.map_or(0, |copied| copied.moves),
            opens_turn: self.opens_turn || self.parent.is_none() || self.context.is_some(),
            kind: if self.context.is_some() { NodeKind::Compaction } else { NodeKind::Turn },
            outcome: copied.map_or(Some(Outcome::Completed), |copied| copied.outcome),
            node_uid: copied
                .and_then(|copied| copied.node_uid.filter(|&node| node != copied.uid))
                .unwrap_or(uid),
            may_be_typed: saved::may_be_typed(self.message.role, self.opens_turn),
        }
    }
}

impl Drop for Merge<'_> {
    fn drop(&mut self) {
        if let Permission::Granted(claim) = std::mem::replace(&mut self.permission, Permission::DryRun) {
            self.bulk.release(claim);
        }
    }
}
