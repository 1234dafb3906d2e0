//! Merging another store, such as a backup, into this one.

use super::bulk::Bulk;
use super::head::Ending;
use super::portable::Branches;
use super::portable::OnDamage;
use super::receiver::Receiver;
use super::session::Merge;
use crate::model::error::{Error, Result};
use crate::model::id::{SessionId, StoreId};
use crate::model::turn::Pin;
use crate::store::Attachment;
use crate::store::db::queries::Queries;
use crate::store::ledger::requests;
use crate::store::secrets::scrubber::Scrubber;
use crate::store::view::exclusions::Exclusions;
use crate::store::write::catalog::Edit;
use crate::store::{Redacted, Session, Store};

impl Store {
    /// Every session that can be opened, each parent before its children.
    pub(crate) fn sessions_to_copy(&self) -> Result<Vec<Session>> {
        let sessions = self.all_sessions()?;
        self.view(|view| {
            sessions
                .iter()
                .filter_map(|&(_, id)| view.find(id).transpose())
                .map(|key| view.session(key?))
                .collect()
        })
    }

    /// Feeds all of `session` from this store to `merge`, which writes to another store.
    pub(crate) fn copy_session(&self, session: &Session, merge: &mut Merge) -> Result<Ending> {
        let sql = "SELECT host_state, has_untraced_redaction, pin_stamp FROM sessions WHERE id = ?";
        let kept = self
            .shared
            .database
            .read(|connection| connection.first(sql, [session.id], |row| Ok(row.try_into()?)))?;
        let (host_state, has_untraced_redaction, pin_stamp) = kept.unwrap_or_default();
        // A store that was put back from a snapshot may have lost a pin. So a copy can add a pin, but never removes
        // one.
        if session.pinned {
            merge.change.edits.push(Edit::PinOfPeer(Pin { stamp: pin_stamp, is_pinned: true }));
        }
        merge.start_with(host_state, has_untraced_redaction);
        merge.read_payloads_from(self);

        let id = session.id;
        let on_damage = if merge.change.records.allows_gaps() { OnDamage::MarkGap } else { OnDamage::Fail };
        let portable = self.portable_session(id, Branches::All, on_damage)?;
        let mut receiver = Receiver::new(id);
        for item in portable.items {
            receiver.take(merge, item?)?;
        }
        for Attachment { name, content } in self.attachments(id)? {
            match content {
                Some(content) => merge.attach(&name, content)?,
                None if on_damage == OnDamage::MarkGap => {}
                None => return Err(Error::DamagedRow { id, what: format!("attachment {name}") }),
            }
        }
        let leaf = portable.leaf_item.and_then(|number| receiver.slot_of(number));
        let (title, fallback_title) = session.titles();
        Ok(Ending { leaf, title, fallback_title, stamps: Some(portable.stamps), revisions: 0 })
    }
}

impl Bulk {
    /// Redacts here whatever `source` has redacted, and keeps it out from now on.
    ///
    /// This must come before the sessions of `source` are merged, because their items' uids are made from the
    /// redacted text.
    pub(crate) fn merge_redactions(&mut self, source: &Store) -> Result<Redacted> {
        self.flush()?;
        let mut fingerprints = source.fingerprints()?;
        let redacted = if self.mode.dry_run {
            Redacted::default()
        } else {
            self.store.adopt_fingerprints(&fingerprints)?
        };
        fingerprints.extend(self.store.fingerprints()?);
        self.scrubber = Scrubber::of_fingerprints(fingerprints);
        Ok(redacted)
    }

    /// Excludes here the folders that `source` excludes, and returns how many that adds.
    ///
    /// A store's own backup adds none, as the user may have undone an exclusion since.
    pub(crate) fn merge_exclusions(&mut self, source: &Store) -> Result<u64> {
        let (original, exclusions): (Option<StoreId>, _) = source.shared.database.read(|connection| {
            Ok((connection.value("SELECT copy_of FROM store", [])?, Exclusions::all(connection)?))
        })?;
        if self.mode.dry_run || exclusions.is_empty() || original == Some(self.store.id()?) {
            return Ok(0);
        }
        self.store.write(|transaction| exclusions.save(transaction))
    }

    /// Copies the records of `source` that outlive their sessions: the ledger, and the tombstones of imported
    /// sessions.
    pub(crate) fn merge_records(&mut self, source: &Store) -> Result<()> {
        self.flush()?;
        if self.mode.dry_run {
            return Ok(());
        }
        let mut next = Some(i64::MIN);
        while let Some(first) = next {
            let mut page = source.shared.database.read(|connection| requests::page(connection, first))?;
            next = page.last().and_then(|last| last.request.uid.0.checked_add(1));
            for loose in &mut page {
                self.scrubber.scrub_usage(&mut loose.request);
            }
            page.retain(|loose| !self.excludes_request(&loose.request));
            if !page.is_empty() {
                self.store.write(|transaction| requests::enter_loose(transaction, &page))?;
            }
        }
        let sql = "SELECT id, has_expired, as_of FROM tombstones WHERE was_imported";
        let deleted: Vec<(SessionId, bool, Option<i64>)> =
            source.shared.database.read(|connection| connection.all(sql, [], |row| Ok(row.try_into()?)))?;
        let sql = "INSERT OR IGNORE INTO tombstones (id, has_expired, was_imported, changed, as_of)
                   SELECT ?1, ?2, TRUE, 0, ?3 WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?1)";
        self.store
            .write(|transaction| deleted.iter().try_for_each(|&row| transaction.run(sql, row).map(drop)))
    }
}
