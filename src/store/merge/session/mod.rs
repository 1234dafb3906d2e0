//! Merging one session: each incoming item is scrubbed, judged by the plan, and written as it says.

mod finish;
mod former;
mod join;
mod poorer;
mod revise;
mod scrub;
mod undated;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::join::JoinPoint;
use super::bulk::Bulk;
use super::outline::{Entry, Outline, Slot};
use super::plan::{Authority, Plan, Verdict};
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

/// One session of a bulk write.
pub(crate) struct Merge<'a> {
    bulk: &'a mut Bulk,
    id: SessionId,
    permission: Permission,
    saved: Saved,
    /// It is new, or had expired and comes back.
    is_new: bool,
    pub(super) plan: Plan,
    pub(super) change: Change,
    calls: Pairing<u32>,
    /// Its redactions that have no fingerprint, and the secrets inferred from them. They hold for this session alone.
    untraced: Option<(Untraced, Scrubber)>,
    /// What comes was added by an agent that the session was handed to.
    joint: Option<JoinPoint>,
    /// Its tree or attachments have changed in a way that a person could see.
    is_updated: bool,
    pins_if_changed: bool,
    /// Some item has another role than it had.
    has_revised: bool,
    /// The newest item that is on its way to the store.
    last_sent: Option<Slot>,
    /// The saved items by their time, once that is needed.
    by_time: Option<FxHashMap<Millis, Vec<Slot>>>,
    /// The same by their parent.
    by_parent: Option<FxHashMap<Option<Slot>, Vec<Slot>>>,
}

/// A merge that may not write still works out whether it would have to.
enum Permission {
    Granted(Claim),
    DryRun,
    Refused(Error),
}

/// One item of an incoming session.
pub(crate) struct Incoming {
    pub(crate) message: Message,
    pub(crate) created_at: Millis,
    /// The item before it, which has been added.
    pub(crate) parent: Option<Slot>,
    pub(crate) opens_turn: bool,
    pub(crate) source_id: Option<String>,
    pub(crate) provenance: Provenance,
    /// It is a compaction, and this stands in for all before it.
    pub(crate) context: Option<Vec<Message>>,
    /// It is a result of which its source has lost a part.
    pub(crate) is_abridged: bool,
    /// What an earlier read may have saved for the same record, and with what time. This then takes its place.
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

/// What another store has made of an item.
#[derive(Clone, Copy)]
pub(super) struct AsCopied {
    pub(super) uid: Uid,
    pub(super) anchor: Anchor,
    pub(super) moves: u32,
    pub(super) node_uid: Option<Uid>,
    pub(super) outcome: Option<Outcome>,
}

/// What merging a session came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    Created,
    Updated,
    Unchanged,
    /// It had no message, so there is no session.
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
        let permission = match (!self.mode.dry_run).then(|| store.shared.claims.take(id)) {
            None => Permission::DryRun,
            Some(Err(busy @ Error::Busy { .. })) => Permission::Refused(busy),
            Some(claim) => Permission::Granted(claim?),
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

        self.scrubber.workspace(&mut new.workspace);
        let mut change = Change::new(&store, id, new.workspace.path());
        change.edits.extend((has_expired && new.pinned).then_some(Edit::Pin(true)));
        let was_running = saved.run_state.is_some_and(|state| !state.is_over());
        change.edits.extend(new.run_state.filter(|state| was_running && state.is_over()).map(Edit::RunState));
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
            joint: None,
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

    /// Where the source has come to, if the next item follows `leaf`.
    pub(crate) fn position(&self, leaf: Slot) -> Position {
        Position { item: self.plan.outline[leaf].number, newest: self.plan.newest.0 }
    }

    /// The item that the next one follows, or `None` if the source must be given from its start after all.
    pub(crate) fn resume(&mut self, from: Position) -> Option<Slot> {
        self.skip_to(from).filter(|_| !self.is_new && !self.saved.has_untraced_redaction)
    }

    fn skip_to(&mut self, position: Position) -> Option<Slot> {
        let (slot, _) = self.plan.outline.iter().find(|(_, entry)| entry.number == position.item)?;
        self.plan.skip_to(slot, Millis(position.newest));
        Some(slot)
    }

    pub(crate) fn recall_id(&self, item: Slot) -> RecallId {
        RecallId(self.plan.outline[item].number)
    }

    /// Adds an attachment, unless the session has one of that name.
    pub(crate) fn attach(&mut self, name: &str, mut content: Content) -> Result<()> {
        let mut name = name.to_owned();
        self.scrubber().text(&mut name);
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
        self.scrubber().usage(&mut record);
        if self.bulk.excludes_request(&record) {
            return;
        }
        self.change.usage.pop_if(|last| last.uid == record.uid);
        self.change.usage.push(record);
    }

    /// The time of the newest item that it has been given.
    pub(crate) fn newest(&self) -> Millis {
        self.plan.newest
    }

    /// Has the session pinned if this merge brings anything back, so that what was restored does not expire.
    pub(crate) fn pin_if_changed(&mut self) {
        self.pins_if_changed = true;
    }

    pub(crate) fn pin(&mut self) {
        self.change.edits.push(Edit::Pin(true));
    }

    /// Says that the payloads it is given are in another store.
    pub(super) fn read_payloads_from(&mut self, store: &Store) {
        let may_have_gaps = self.bulk.mode.allows_gaps;
        self.change.records.payload_source = Some(PayloadSource { store: store.clone(), may_have_gaps });
    }

    /// Gives a session that is new here what no later merge will change.
    pub(super) fn start_with(&mut self, mut host_state: Option<String>, has_untraced_redaction: bool) {
        if !self.saved.is_published {
            host_state.iter_mut().for_each(|state| _ = self.scrubber().text(state));
            self.change.edits.extend(host_state.map(Edit::HostState));
            self.change.edits.extend(has_untraced_redaction.then_some(Edit::HasUntracedRedaction));
        }
    }

    pub(super) fn take(&mut self, mut incoming: Incoming, copied: Option<AsCopied>) -> Result<Slot> {
        incoming.provenance = incoming.provenance.for_role(incoming.message.role);
        let by_content = Uid::of_content(&incoming.message, incoming.created_at);
        let mut entry = incoming.entry(copied.map_or(by_content, |copied| copied.uid), copied);
        let is_named_by_content = entry.uid == by_content;

        let is_known = self.untraced.is_some() && self.plan.find(&entry).is_some();
        let (secrets, staged) = self.scrub_item(&mut incoming, is_known)?;
        // A name made from the content would let a guess at the secret be checked.
        if secrets > 0 && self.plan.find(&entry).is_none() {
            let uid = if is_named_by_content {
                Uid::of_content(&incoming.message, incoming.created_at)
            } else {
                entry.uid
            };
            entry = incoming.entry(uid, copied);
        }
        let former = self.former_form(&mut incoming, &entry)?;
        let fuller = self.fuller_form(&incoming, &entry)?;
        entry.uid = fuller.unwrap_or(entry.uid);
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
        let label = ItemFacts { number, uid, moves, anchor, source_id, provenance };
        let is_written = match verdict {
            Verdict::New => {
                // An export brings no fingerprints with it.
                if copied.is_some()
                    && self.change.records.payload_source.is_none()
                    && untraced::has_mark(&message.content)
                {
                    self.change.edits.push(Edit::HasUntracedRedaction);
                }
                self.change.records.staged.extend(staged);
                context
                    .map(|context| self.change.records.put_context(NodeId(number), context))
                    .transpose()?;
                self.change.records.add(label, message, created_at).map(|_| true)?
            }
            Verdict::Saved { has_changed } => {
                if self.revise_context(NodeId(number), context)? || has_changed {
                    self.change.records.facts.set_moves(number, moves);
                }
                match former {
                    Some(anchor) => self.supersede(
                        ItemFacts { anchor: Some(anchor), ..label },
                        message,
                        created_at,
                        staged,
                    )?,
                    None => fuller.is_none() && self.revise(slot, label, message, staged)?,
                }
            }
            Verdict::Repeated => false,
        };
        answered
            .filter(|_| is_written)
            .into_iter()
            .for_each(|call| self.change.records.facts.answer(call, self.plan.outline[slot].number, role));
        self.send_if_full().map(|()| slot)
    }

    fn writes(&self) -> bool {
        matches!(self.permission, Permission::Granted(_))
    }

    fn send_if_full(&mut self) -> Result<()> {
        if !self.writes() || self.plan.outline.len() == 0 || !self.bulk.would_fill(&self.change) {
            return Ok(());
        }
        if self.plan.has_changed && self.extend().is_none() {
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
