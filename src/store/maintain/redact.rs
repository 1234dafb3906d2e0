//! Replacing a secret throughout the store.

use std::collections::HashMap;

use rusqlite::Connection;
use serde::Serialize;

use super::catalog;
use super::scrub::Secret;
use crate::model::content::{Content, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::model::turn::NodeKind;
use crate::store::db::columns::Key;
use crate::store::db::database::Queries;
use crate::store::read::{attachments, context};
use crate::store::write::change::Change;
use crate::store::{Store, payload};

/// How much is rewritten in one transaction.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_FILES: usize = 32;

/// What a redaction found, and what it could not do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Redacted {
    /// How often the secret was in a message, a stored context or an attachment.
    pub occurrences: u64,
    /// In how many sessions.
    pub sessions: u64,
    /// How many titles, prompts' starts and paths in the catalog held it.
    pub catalog_fields: u64,
    /// Why it may still be in the store. If there is no reason, it is not.
    pub obstacles: Vec<String>,
}

/// One reading of one session, which may also rewrite it.
struct Pass<'a> {
    store: &'a Store,
    secret: &'a Secret,
    /// How often the secret is in each payload that has been read.
    in_payloads: &'a mut HashMap<Sha256Sum, u64>,
    /// Absent while only counting.
    change: Option<Change>,
    occurrences: u64,
    uses: Vec<Sha256Sum>,
    is_damaged: bool,
}

impl Store {
    /// Counts what [`Store::redact`] would replace.
    pub fn find_secret(&self, secret: &str, progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        self.redact_if(false, &Secret::new(secret)?, progress)
    }

    /// Replaces `secret` with `[redacted]` everywhere, and then erases its traces as [`Store::vacuum`] does.
    ///
    /// Anchors of changed items go stale. Exports, backups and import sources are out of its reach.
    pub fn redact(&self, secret: &str, mut progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        let mut redacted = self.redact_if(true, &Secret::new(secret)?, &mut progress)?;
        // Even with nothing found, as it can be in what was deleted, or left by an earlier try.
        if !self.vacuum(progress)? {
            redacted.obstacles.push("an open reader or a running backup keeps old pages or files".to_owned());
        }
        Ok(redacted)
    }

    fn redact_if(
        &self,
        writes: bool,
        secret: &Secret,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Redacted> {
        let (mut redacted, mut in_payloads, mut sessions, mut done) =
            (Redacted::default(), HashMap::new(), self.all_sessions()?, 0);
        while let Some(&(key, id)) = sessions.get(done) {
            progress(done as u64, sessions.len() as u64);
            match self.redact_session(writes, key, id, secret, &mut in_payloads, &mut redacted) {
                Err(Error::NotFound { .. }) => {}
                Err(busy @ Error::Busy { .. }) => redacted.obstacles.push(busy.to_string()),
                other => other?,
            }
            if secret.replace_in(&mut id.to_string()) > 0 {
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
        let in_catalog = |connection: &Connection| catalog::replace(connection, secret, writes);
        redacted.catalog_fields =
            if writes { self.write(in_catalog)? } else { self.0.database.read(in_catalog)? };
        Ok(redacted)
    }

    fn redact_session(
        &self,
        writes: bool,
        key: Key,
        id: SessionId,
        secret: &Secret,
        in_payloads: &mut HashMap<Sha256Sum, u64>,
        redacted: &mut Redacted,
    ) -> Result<()> {
        let uses = |rows: crate::store::read::nodes::Rows| {
            rows.connection.column("SELECT sha256 FROM payload_uses WHERE session = ?", [key])
        };
        let listed: Vec<Sha256Sum> = self.with_rows(key, id, uses)?;
        let mut pass = Pass {
            store: self,
            secret,
            in_payloads,
            change: None,
            occurrences: 0,
            uses: Vec::new(),
            is_damaged: false,
        };
        pass.run(key, id)?;
        redacted.occurrences += pass.occurrences;
        redacted.sessions += u64::from(pass.occurrences > 0);
        if pass.is_damaged {
            redacted
                .obstacles
                .push(format!("part of session {id} is damaged and cannot be searched; delete that session"));
        }
        // A redaction that was killed can leave a payload listed that no record names any more.
        pass.uses.sort_unstable();
        let has_leftovers =
            !pass.is_damaged && listed.iter().any(|sha256| pass.uses.binary_search(sha256).is_err());
        if !writes || pass.occurrences == 0 && !has_leftovers {
            return Ok(());
        }

        let _claim = self.0.claims.take(id)?;
        (pass.change, pass.uses) = (Some(Change::new(self, id)), Vec::new());
        pass.run(key, id)?;
        pass.commit()?;
        self.write(|transaction| {
            if let Some(payloads) = self.0.payloads.as_ref().filter(|_| !pass.is_damaged) {
                payload::release_all(transaction, key)?;
                pass.uses.iter().try_for_each(|sha256| payloads.add_use(transaction, key, sha256).map(drop))?;
            }
            let (first, last) = key.rows().into_inner();
            transaction.run(
                "UPDATE sessions SET redacted = TRUE, bytes =
                     (SELECT total(length(record)) FROM items WHERE id BETWEEN ?2 AND ?3)
                   + (SELECT total(length(record)) FROM contexts WHERE id BETWEEN ?2 AND ?3)
                   + (SELECT total(length(record)) FROM attachments WHERE session = ?1)
                   + (SELECT total(file_bytes) FROM payload_uses JOIN payloads USING (sha256) WHERE session = ?1)
                 WHERE key = ?1",
                (key, first, last),
            )?;
            Ok(())
        })
    }
}

impl Pass<'_> {
    fn run(&mut self, key: Key, id: SessionId) -> Result<()> {
        let store = self.store;
        let (nodes, items) = store.whole_tree(key, id)?;
        for item in items {
            let mut item = item?;
            self.is_damaged |= item.damaged;
            let count = self.message(&mut item.message)?;
            self.keep(count, |change| {
                change.replace(item.anchor.item, item.message, item.created_at.into())
            })?;
        }
        for node in nodes.iter().filter(|node| node.kind == NodeKind::Compaction) {
            let read = store.with_rows(key, id, |rows| context::stored(rows, node.id));
            let (json, mut messages) =
                match read.and_then(|json| Ok((json.payload(), store.parse_context(id, node.id, &json)?))) {
                    Err(error) if error.is_gap() => {
                        self.is_damaged = true;
                        continue;
                    }
                    read => read?,
                };
            let in_message =
                |message: &mut Message| Ok(self.message(message)? + self.stub(&mut message.content));
            let count = messages.iter_mut().map(in_message).sum::<Result<u64>>()?;
            self.uses
                .extend(json.filter(|_| count == 0 || self.change.is_none()).map(|payload| payload.sha256));
            self.keep(count, |change| change.put_context(node.id, messages))?;
        }
        for attachment in store.with_rows(key, id, attachments::all)? {
            self.is_damaged |= attachment.content.is_none();
            let Some(mut content) = attachment.content else { continue };
            let count = self.content(&mut content)?;
            self.keep(count, |change| change.attach(&attachment.name, content))?;
        }
        Ok(())
    }

    /// Saves a record in which the secret was `count` times.
    fn keep(&mut self, count: u64, save: impl FnOnce(&mut Change) -> Result<()>) -> Result<()> {
        self.occurrences += count;
        let Some(change) = self.change.as_mut().filter(|_| count > 0) else { return Ok(()) };
        save(change)?;
        if change.bytes() > BATCH_BYTES || change.files() > BATCH_FILES { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let Some(change) = self.change.as_mut() else { return Ok(()) };
        self.uses.extend(change.uses());
        std::mem::replace(change, Change::new(self.store, change.id)).commit().map(drop)
    }

    fn message(&mut self, message: &mut Message) -> Result<u64> {
        let in_contents = message.contents_mut().map(|content| self.content(content)).sum::<Result<u64>>()?;
        let Message { call, reasoning, images, note, provider, .. } = message;
        let texts = (call.iter_mut().flat_map(|call| [&mut call.id, &mut call.tool]))
            .chain(
                reasoning.iter_mut().flat_map(|block| block.signature.iter_mut().chain(&mut block.encrypted)),
            )
            .chain(images.iter_mut().map(|image| &mut image.media_type))
            .chain(note);
        let in_provider = provider.as_mut().map_or(0, |fields| self.secret.replace_in_json(fields));
        Ok(in_contents + in_provider + texts.map(|text| self.secret.replace_in(text)).sum::<u64>())
    }

    fn stub(&self, content: &mut Content) -> u64 {
        let Some(Ok(text)) = content.inline().map(str::from_utf8) else { return 0 };
        let mut text = text.to_owned();
        let count = self.secret.replace_at_cuts(&mut text);
        *content = text.into();
        count
    }

    fn content(&mut self, content: &mut Content) -> Result<u64> {
        let sha256 = content.payload().map(|payload| payload.sha256);
        let known = sha256.and_then(|sha256| self.in_payloads.get(&sha256).copied());
        let count =
            match known.map_or_else(|| self.secret.replace(self.store.chunks(content), |_| Ok(())), Ok) {
                Ok(count) => {
                    self.in_payloads.extend(sha256.map(|sha256| (sha256, count)));
                    count
                }
                Err(Error::MissingPayload { .. }) => 0,
                Err(error) if error.is_gap() => {
                    self.is_damaged = true;
                    0
                }
                Err(error) => return Err(error),
            };
        match self.change.as_mut().filter(|_| count > 0) {
            Some(change) => {
                let mut spool = self.store.spool();
                self.secret.replace(self.store.chunks(content), |bytes| {
                    spool.write(&bytes[..bytes.len().min(spool.room() as usize)])
                })?;
                *content = change.adopt(spool)?;
            }
            None => self.uses.extend(sha256),
        }
        Ok(count)
    }
}
