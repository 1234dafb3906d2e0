//! Replacing a secret throughout the store.

mod catalog;
mod originals;
pub(super) mod rewriter;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::originals::OriginalsPass;
use self::rewriter::Rewriter;
use super::db::columns::{self, Key};
use super::db::database;
use super::db::queries::Queries;
use super::originals::pieces;
use super::read::attachments;
use super::read::contents::Contents;
use super::secrets::fingerprint::Fingerprint;
use super::secrets::scrubber::{MARKS, Scrubber};
use super::write::blocks;
use super::write::catalog::measure;
use super::write::change::Change;
use super::write::facts::ItemFacts;
use super::write::records::Records;
use super::{Store, payload};
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::turn::NodeKind;

/// How much is rewritten in one transaction.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_FILES: usize = 32;
/// How much of another program's file is searched at a time.
const FILE_CHUNK_BYTES: u64 = 1 << 20;

const FORGET_FINDINGS: &str = "DELETE FROM findings; DELETE FROM scans; DELETE FROM original_findings; UPDATE originals SET scanned_with = NULL";

/// What a redaction found, and what it could not do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Redacted {
    /// How often the secret was in a message, a stored context or an attachment.
    pub occurrences: u64,
    /// How often the secret was in the kept originals, which mostly repeat the messages.
    pub in_originals: u64,
    /// How many sessions held the secret.
    pub sessions: u64,
    /// How many titles, prompt previews and paths in the catalog held the secret.
    pub catalog_fields: u64,
    /// The files in which other agents keep those sessions, including copies from a handoff. These files are not
    /// changed.
    pub copies: Vec<String>,
    /// The reasons why the secret may still be in the store. If this is empty, the secret is gone.
    pub obstacles: Vec<String>,
}

/// One reading of one session, which may also rewrite it.
struct Pass<'a> {
    store: &'a Store,
    rewriter: Rewriter<'a>,
    /// The change that collects the rewritten records. It is absent while only counting.
    change: Option<Change>,
    occurrences: u64,
}

impl Store {
    /// Counts what [`Store::redact`] would replace.
    pub fn find_secret(&self, secret: &str, progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        self.scrub(false, &mut Scrubber::of_secret(secret)?, progress)
    }

    /// Replaces `secret` with `[redacted]` everywhere, and then erases its traces as [`Store::vacuum`] does.
    ///
    /// The store keeps a fingerprint, which is a salted hash of the secret, and removes the secret from whatever is
    /// imported later. The anchors of changed items go stale. Exports, backups and other agents' transcripts are not
    /// changed.
    pub fn redact(&self, secret: &str, progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        self.redact_all(Scrubber::of_secret(secret)?, progress)
    }

    /// The marks that may stand for a secret in this store's text. The list is empty if nothing was ever redacted.
    pub(crate) fn redaction_marks(&self) -> Result<&'static [&'static str]> {
        let sql = "SELECT EXISTS (SELECT 1 FROM fingerprints) OR EXISTS (SELECT 1 FROM sessions WHERE has_untraced_redaction)";
        Ok(if self.shared.database.read(|connection| connection.value(sql, []))? { &MARKS } else { &[] })
    }

    /// Whether a file of another program's holds something that has been redacted here.
    pub(crate) fn has_redacted_secret(&self, file: &Path) -> Result<bool> {
        let mut scrubber = Scrubber::of_fingerprints(self.fingerprints()?);
        if scrubber.is_empty() {
            return Ok(false);
        }
        // A database may have its latest rows in its WAL.
        for path in [file.to_owned(), database::beside(file, "-wal")].iter().filter(|path| path.exists()) {
            let file = File::open(path).on("read", path)?;
            scrubber.learn_from(std::iter::from_fn(|| {
                let mut chunk = Vec::new();
                let read = (&file).take(FILE_CHUNK_BYTES).read_to_end(&mut chunk).on("read", path);
                read.map(|bytes| (bytes > 0).then_some(chunk)).transpose()
            }))?;
        }
        Ok(scrubber.spellings().next().is_some())
    }

    pub(in crate::store) fn redact_all(
        &self,
        mut scrubber: Scrubber,
        progress: impl FnMut(u64, u64),
    ) -> Result<Redacted> {
        let _no_import = self.lock_imports()?;
        // The fingerprints get a new salt each time, so that a peer which has applied the old ones searches itself
        // again.
        let fingerprints = Fingerprint::of_all(scrubber.spellings());
        self.write(|transaction| {
            fingerprints.iter().try_for_each(|fingerprint| fingerprint.save(transaction, true))
        })?;
        self.scrub_and_erase(&mut scrubber, progress)
    }

    /// Saves another store's fingerprints, and carries out any redaction that is new or was left unfinished.
    pub(in crate::store) fn adopt_fingerprints(&self, fingerprints: &[Fingerprint]) -> Result<Redacted> {
        if !fingerprints.is_empty() {
            self.write(|transaction| {
                fingerprints.iter().try_for_each(|fingerprint| fingerprint.save(transaction, false))
            })?;
        }
        let unapplied = self.unapplied_fingerprints()?;
        if unapplied.is_empty() {
            return Ok(Redacted::default());
        }
        let redacted = self.scrub_and_erase(&mut Scrubber::of_fingerprints(unapplied), |_, _| {})?;
        if redacted.obstacles.is_empty() {
            self.write(|transaction| transaction.run("UPDATE fingerprints SET is_applied = TRUE", []))?;
        }
        Ok(redacted)
    }

    fn scrub_and_erase(
        &self,
        scrubber: &mut Scrubber,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Redacted> {
        let mut redacted = self.scrub(true, scrubber, &mut progress)?;
        // Findings hold a hash of each secret, which would let a guess be checked.
        self.write(|transaction| Ok(transaction.execute_batch(FORGET_FINDINGS)?))?;
        // The vacuum runs even if nothing was found, as the secret can be in deleted pages or be left from an earlier
        // attempt.
        if !self.vacuum(progress)? {
            redacted.obstacles.push("an open reader or a running backup keeps old pages or files".to_owned());
        }
        Ok(redacted)
    }

    pub(in crate::store) fn scrub(
        &self,
        writes: bool,
        scrubber: &mut Scrubber,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Redacted> {
        let mut redacted = Redacted::default();
        let mut sessions = self.all_sessions()?;
        let mut done = 0;
        while let Some(&(key, id)) = sessions.get(done) {
            progress(done as u64, sessions.len() as u64);
            match self.scrub_session(writes, key, id, scrubber, &mut redacted) {
                Err(Error::NotFound { .. }) => {}
                Err(busy @ Error::Busy { .. }) => redacted.obstacles.push(busy.to_string()),
                other => other?,
            }
            if scrubber.scrub_text(&mut id.to_string()) > 0 {
                redacted
                    .obstacles
                    .push("it is in a session's id, which cannot change; delete that session".to_owned());
            }
            done += 1;
            if done == sessions.len() {
                // A fork made meanwhile may have copied the secret.
                sessions.extend(self.all_sessions()?.into_iter().filter(|&(newer, _)| newer > key));
            }
        }
        redacted.copies.sort();
        redacted.copies.dedup();
        // Fields of the catalog are counted apart from occurrences.
        let counts = scrubber.counts.take();
        redacted.catalog_fields = self.scrub_catalog(scrubber, writes)?;
        scrubber.counts = counts;
        Ok(redacted)
    }

    fn scrub_session(
        &self,
        writes: bool,
        key: Key,
        id: SessionId,
        scrubber: &mut Scrubber,
        redacted: &mut Redacted,
    ) -> Result<()> {
        // A fork that is under way has rows that cannot be read yet, so its claim is reported as an obstacle. If its
        // process has died, the vacuum removes it.
        if writes && self.with_rows(key, id, |rows| rows.tip())?.1 == 0 {
            self.shared.claims.take(id)?;
        }
        let (listed, workspace, has_old_blocks) = self.with_rows(key, id, |rows| {
            let listed: Vec<Sha256Sum> =
                rows.connection.column("SELECT sha256 FROM payload_uses WHERE session = ?", [key])?;
            let workspace = rows.connection.value("SELECT workspace FROM sessions WHERE key = ?", [key])?;
            let has_old_blocks = writes && !blocks::with_old_bodies(rows.connection, key)?.is_empty();
            Ok((listed, columns::path_from(workspace), has_old_blocks))
        })?;
        let (occurrences, Rewriter { mut kept, is_damaged, .. }) = Pass::run(self, key, id, scrubber, None)?;
        // The originals repeat the items, so they are left out of the counts for each secret.
        let counts = scrubber.counts.take();
        let in_originals = OriginalsPass::new(self, key, id, scrubber).count()?;
        scrubber.counts = counts;
        redacted.occurrences += occurrences;
        redacted.in_originals += in_originals.occurrences;
        let has_secret = occurrences + in_originals.occurrences > 0;
        let is_damaged = is_damaged || in_originals.is_damaged;
        if has_secret {
            redacted.sessions += 1;
            let sql = "SELECT path FROM origins WHERE session = ?";
            let paths = self.shared.database.read(|connection| connection.column(sql, [key]))?;
            let files = paths.into_iter().map(columns::path_from).filter(|path| path.exists());
            redacted.copies.extend(files.map(|path| path.to_string_lossy().into_owned()));
        }
        if is_damaged {
            redacted
                .obstacles
                .push(format!("part of session {id} is damaged and cannot be searched; delete that session"));
        }
        // A redaction that was killed can leave a payload listed that no record names any more.
        kept.extend(
            self.shared.database.read(|connection| pieces::payloads(connection, key))?.unwrap_or_default(),
        );
        kept.sort_unstable();
        let has_leftovers = !is_damaged && listed.iter().any(|sha256| kept.binary_search(sha256).is_err());
        if !writes || !has_secret && !has_leftovers && !has_old_blocks {
            return Ok(());
        }

        let _claim = self.shared.claims.take(id)?;
        let change = Change::new(self, id, &scrubber.scrub_path(&workspace));
        let (_, Rewriter { kept, is_damaged, .. }) = Pass::run(self, key, id, scrubber, Some(change))?;
        OriginalsPass::new(self, key, id, scrubber).rewrite()?;
        self.write(|transaction| {
            if let Some(payloads) = self.shared.payloads.as_ref().filter(|_| !is_damaged)
                && let Some(of_originals) = pieces::payloads(transaction, key)?
            {
                payload::release_all(transaction, key)?;
                kept.iter()
                    .chain(&of_originals)
                    .try_for_each(|sha256| payloads.add_use(transaction, key, sha256).map(drop))?;
            }
            measure(transaction, key)
        })
    }
}

impl<'a> Pass<'a> {
    /// Returns how often a secret was met, and a rewriter whose `kept` are all the payloads that the session now uses.
    fn run(
        store: &'a Store,
        key: Key,
        id: SessionId,
        scrubber: &'a mut Scrubber,
        change: Option<Change>,
    ) -> Result<(u64, Rewriter<'a>)> {
        let rewriter = Rewriter::new(scrubber, store, change.is_some().then_some(store));
        let mut pass = Self { store, rewriter, change, occurrences: 0 };
        let Contents { nodes, items, .. } = store.whole_tree(key, id)?;
        for item in items {
            let mut item = item?;
            pass.rewriter.is_damaged |= item.damaged;
            let created_at = item.created_at.into();
            let uid = item.uid;
            let is_named_by_content =
                pass.change.is_some() && uid == Uid::of_content(&item.message, created_at);
            let count = pass.rewriter.message(&mut item.message)?;
            pass.save_if_changed(count, |records| {
                // A uid that was made from the old content would let a guess at the secret be checked.
                let uid = if is_named_by_content { Uid::of_content(&item.message, created_at) } else { uid };
                records.replace(ItemFacts::of(&item, uid), item.message, created_at)
            })?;
        }
        for node in nodes.iter().map(|node| node.head).filter(|node| node.kind == NodeKind::Compaction) {
            let (holder, mut context) = match store.stored_context(key, id, node.id) {
                Err(error) if error.is_gap() => {
                    pass.rewriter.is_damaged = true;
                    continue;
                }
                read => read?,
            };
            let count = pass.rewriter.context(&mut context)?;
            let is_unchanged = count == 0 || pass.change.is_none();
            if is_unchanged && let Some(payload) = holder {
                pass.rewriter.kept.push(payload.sha256);
            }
            pass.save_if_changed(count, |records| records.put_context(node.id, context))?;
        }
        for attachment in store.with_rows(key, id, attachments::all)? {
            pass.rewriter.is_damaged |= attachment.content.is_none();
            let Some(mut content) = attachment.content else { continue };
            let count = pass.rewriter.content(&mut content)?;
            pass.save_if_changed(count, |records| records.attach(&attachment.name, content))?;
        }
        pass.commit()?;
        Ok((pass.occurrences, pass.rewriter))
    }

    /// Counts the `count` secrets of one record, and saves the record if it had any.
    fn save_if_changed(&mut self, count: u64, save: impl FnOnce(&mut Records) -> Result<()>) -> Result<()> {
        self.occurrences += count;
        let Some(Change { records, .. }) = self.change.as_mut().filter(|_| count > 0) else { return Ok(()) };
        records.staged.append(&mut self.rewriter.staged);
        save(records)?;
        if records.bytes() > BATCH_BYTES || records.staged.len() > BATCH_FILES {
            self.commit()
        } else {
            Ok(())
        }
    }

    fn commit(&mut self) -> Result<()> {
        let Some(change) = self.change.as_mut().map(Change::take) else { return Ok(()) };
        self.rewriter.kept.extend(change.records.uses());
        change.commit(self.store).map(drop)
    }
}
