//! Everything that one commit adds to one session.
//!
//! The slow work (compressing, stemming, syncing payloads) is done before the write lock is taken,
//! so that the transaction only inserts rows.

use jiff::Timestamp;
use rusqlite::Connection;

use super::usage::{self};
use crate::codec::record;
use crate::model::content::{Content, Held, INLINE_LIMIT, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, MAX_ITEM, NodeId, SessionId};
use crate::model::message::{Message, Role};
use crate::model::time::Millis;
use crate::model::turn::RunState;
use crate::model::usage::UsageRecord;
use crate::model::workspace::Workspace;
use crate::store::Store;
use crate::store::db::columns::{self, Key};
use crate::store::db::database::{Pace, Queries};
use crate::store::payload::{Spool, Staged};
use crate::store::read::chunks::Chunks;
use crate::store::read::nodes::NodeRow;
use crate::store::search::{self, IndexEntry, IndexText};
use crate::sys::text;

/// How much of the first and last prompt the catalog keeps, for titles and filters.
const PROMPT_CHARS: usize = 1000;

/// What a session's row starts out with.
#[derive(Clone, Debug)]
pub(crate) struct NewSession {
    pub(crate) workspace: Workspace,
    pub(crate) parent: Option<SessionId>,
    pub(crate) run_state: Option<RunState>,
    pub(crate) pinned: bool,
    pub(crate) source: Option<String>,
    /// The time of its first item, unless this says otherwise.
    pub(crate) created_at: Option<Timestamp>,
}

pub(in crate::store) struct Change {
    store: Store,
    pub(in crate::store) id: SessionId,
    /// Creates the session if it has no row yet.
    pub(in crate::store) create: Option<NewSession>,
    /// Lets a session that was created by this or an earlier change be seen.
    pub(in crate::store) publish: bool,
    pub(in crate::store) leaf: Option<NodeId>,
    /// Moves the leaf as an import does: only if nobody has moved it here since the last.
    pub(in crate::store) source_leaf: Option<NodeId>,
    pub(in crate::store) title: Option<String>,
    /// Names the session as an import does: only if the name is new, and none was given here.
    pub(in crate::store) source_title: Option<String>,
    pub(in crate::store) host_state: Option<String>,
    pub(in crate::store) activity: Option<Millis>,
    pub(in crate::store) requests: Vec<UsageRecord>,
    /// Where the payloads that it is given are, if not in this store.
    pub(in crate::store) payload_source: Option<PayloadSource>,
    /// A leaf that an import may move from, even if it did not put it there.
    pub(in crate::store) outgrown_leaf: Option<NodeId>,
    /// Whether the session differs from its source by a redaction, if that changes.
    pub(in crate::store) redacted: Option<bool>,
    last_item: Option<u32>,
    replaced: Vec<u32>,
    nodes: Vec<NodeRow>,
    items: Vec<ItemRow>,
    texts: Vec<(u32, IndexText)>,
    index: Vec<(u32, IndexEntry)>,
    contexts: Vec<(NodeId, Vec<u8>)>,
    attachments: Vec<(String, Vec<u8>)>,
    staged: Vec<Staged>,
    uses: Vec<Sha256Sum>,
    first_prompt: Option<String>,
    last_prompt: Option<String>,
    record_bytes: usize,
    index_bytes: usize,
}

/// Another store that a session is copied from.
#[derive(Clone)]
pub(in crate::store) struct PayloadSource {
    pub(in crate::store) store: Store,
    /// Otherwise a gap is an error, since the other store may be a copy that is not yet complete.
    pub(in crate::store) may_have_gaps: bool,
}

struct ItemRow {
    number: u32,
    role: Role,
    created_at: Millis,
    record: Vec<u8>,
}

impl NewSession {
    pub(crate) fn in_workspace(workspace: Workspace) -> Self {
        Self { workspace, parent: None, run_state: None, pinned: false, source: None, created_at: None }
    }
}

impl Change {
    pub(in crate::store) fn new(store: &Store, id: SessionId) -> Self {
        Self {
            store: store.clone(),
            id,
            create: None,
            publish: false,
            leaf: None,
            source_leaf: None,
            title: None,
            source_title: None,
            host_state: None,
            activity: None,
            requests: Vec::new(),
            payload_source: None,
            redacted: None,
            outgrown_leaf: None,
            last_item: None,
            replaced: Vec::new(),
            nodes: Vec::new(),
            items: Vec::new(),
            texts: Vec::new(),
            index: Vec::new(),
            contexts: Vec::new(),
            attachments: Vec::new(),
            staged: Vec::new(),
            uses: Vec::new(),
            first_prompt: None,
            last_prompt: None,
            record_bytes: 0,
            index_bytes: 0,
        }
    }

    /// About how much it will write.
    pub(in crate::store) fn bytes(&self) -> usize {
        self.record_bytes + self.index_bytes
    }

    /// How many files it holds open.
    pub(in crate::store) fn files(&self) -> usize {
        self.staged.len()
    }

    /// Adds a node, or replaces the row of one that has grown or ended.
    pub(in crate::store) fn put_node(&mut self, node: NodeRow) {
        self.nodes.pop_if(|last| last.id == node.id);
        self.nodes.push(node);
    }

    /// Adds `message` as the next item of `node`.
    pub(in crate::store) fn append(
        &mut self,
        node: &mut NodeRow,
        mut message: Message,
        created_at: Millis,
    ) -> Result<Anchor> {
        let number = node.last_item + 1;
        if number > MAX_ITEM {
            return Err(Error::TooLarge { what: "the session", limit: "16 million items" });
        }
        message.contents_mut().try_for_each(|content| self.fetch(content))?;
        if message.opens_exchange() {
            let prompt = prompt_start(&message, self.chunks(&message.content));
            self.first_prompt = self.first_prompt.take().or_else(|| prompt.clone());
            self.last_prompt = prompt.or(self.last_prompt.take());
        }
        let anchor = self.put_item(number, message, created_at)?;
        (self.activity, self.last_item) = (self.activity.max(Some(created_at)), Some(number));
        node.last_item = number;
        self.put_node(*node);
        Ok(anchor)
    }

    /// Gives a saved item other content. Only redaction, and undoing one, alter what was said.
    pub(in crate::store) fn replace(
        &mut self,
        number: u32,
        mut message: Message,
        created_at: Millis,
    ) -> Result<()> {
        message.contents_mut().try_for_each(|content| self.fetch(content))?;
        self.replaced.push(number);
        self.put_item(number, message, created_at).map(drop)
    }

    fn put_item(&mut self, number: u32, mut message: Message, created_at: Millis) -> Result<Anchor> {
        let text = IndexText::of(&message, || self.chunks(&message.content))?;
        message.contents_mut().try_for_each(|content| self.keep(content))?;
        let record = record::pack(&message, created_at)?;
        let anchor = Anchor { item: number, checksum: record::stated_checksum(&record) };

        self.record_bytes += record.len();
        self.items.push(ItemRow { number, role: message.role, created_at, record });
        self.index_bytes += text.as_ref().map_or(0, IndexText::bytes);
        self.texts.extend(text.map(|text| (number, text)));
        Ok(anchor)
    }

    /// The payloads that its records name.
    pub(in crate::store) fn uses(&self) -> &[Sha256Sum] {
        &self.uses
    }

    pub(in crate::store) fn put_context(&mut self, compaction: NodeId, context: Vec<Message>) -> Result<()> {
        let record = self.pack_context(context)?;
        self.contexts.push((compaction, record));
        Ok(())
    }

    pub(in crate::store) fn attach(&mut self, name: &str, mut content: Content) -> Result<()> {
        self.fetch(&mut content)?;
        let record = self.pack_content(content)?;
        self.attachments.push((name.to_owned(), record));
        Ok(())
    }

    /// Takes what a spool collected, as content that this change can save.
    pub(in crate::store) fn adopt(&mut self, spool: Spool) -> Result<Content> {
        let (content, staged) = spool.finish()?;
        self.staged.extend(staged);
        Ok(content)
    }

    fn pack_context(&mut self, mut context: Vec<Message>) -> Result<Vec<u8>> {
        context
            .iter_mut()
            .flat_map(Message::contents_mut)
            .try_for_each(|content| self.fetch(content).and_then(|()| self.keep(content)))?;
        self.pack_content(record::to_json(&context).into())
    }

    fn pack_content(&mut self, mut content: Content) -> Result<Vec<u8>> {
        self.keep(&mut content)?;
        let record = record::pack_content(content)?;
        self.record_bytes += record.len();
        Ok(record)
    }

    /// Lets a copy go on past content that is lost, unless its payload_source forbids that.
    pub(in crate::store) fn pass_over(&self, error: Error) -> Result<()> {
        let is_allowed = error.is_gap()
            && self.payload_source.as_ref().is_none_or(|payload_source| payload_source.may_have_gaps);
        if is_allowed { Ok(()) } else { Err(error) }
    }

    /// Copies a payload from the store that it comes from.
    fn fetch(&mut self, content: &mut Content) -> Result<()> {
        let Some(payload_source) = self.payload_source.as_ref().filter(|_| content.payload().is_some())
        else {
            return Ok(());
        };
        let mut spool = self.store.spool();
        *content = match payload_source.store.chunks(content).try_for_each(|chunk| spool.write(&chunk?)) {
            Ok(()) => self.adopt(spool)?,
            Err(error) => {
                self.pass_over(error)?;
                "[this content was lost from the store that it was copied from]".into()
            }
        };
        Ok(())
    }

    /// Moves large content to a payload, and notes that the session uses it.
    fn keep(&mut self, content: &mut Content) -> Result<()> {
        if let Held::Inline(bytes) = &content.0
            && bytes.len() > INLINE_LIMIT
        {
            let mut spool = self.store.spool();
            spool.write(bytes)?;
            *content = self.adopt(spool)?;
        }
        self.uses.extend(content.payload().map(|payload| payload.sha256));
        Ok(())
    }

    /// Reads content whose payload may still be in staging.
    fn chunks<'a>(&self, content: &'a Content) -> Chunks<'a> {
        Chunks::open(content, |payload| match self.staged.iter().find(|staged| staged.payload == *payload) {
            Some(staged) => Ok(staged.file.path().to_owned()),
            None => self.store.payload_path(payload),
        })
    }

    /// Does the slow part of committing that needs no lock: stemming, and syncing payloads.
    pub(in crate::store) fn prepare(&mut self) -> Result<()> {
        self.index
            .extend(self.texts.drain(..).filter_map(|(number, text)| Some((number, text.into_entry()?))));
        self.staged.iter_mut().try_for_each(Staged::sync)
    }

    /// Commits this change alone, and returns its session's key.
    pub(in crate::store) fn commit(self) -> Result<Key> {
        Ok(Self::commit_all(&self.store.clone(), vec![self], Pace::Single, |_| Ok(()))?[0])
    }

    /// Commits `changes` and whatever `also` writes together, and returns the key of each one's session.
    pub(in crate::store) fn commit_all(
        store: &Store,
        mut changes: Vec<Self>,
        pace: Pace,
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Vec<Key>> {
        changes.iter_mut().try_for_each(Self::prepare)?;
        let staged: Vec<Staged> = changes.iter_mut().flat_map(|change| change.staged.drain(..)).collect();
        let placed: Vec<Sha256Sum> = staged.iter().map(|staged| staged.payload.sha256).collect();
        let keys = store.write_at(pace, |transaction| {
            // Files first: a crash can strand a payload, never a row that needs one.
            if let Some(payloads) = &store.0.payloads {
                payloads.place(transaction, staged)?;
            }
            let keys =
                changes.iter().map(|change| change.write_rows(transaction)).collect::<Result<Vec<_>>>()?;
            also(transaction)?;
            // The index comes last, as FTS5 writes out its buffer whenever another statement could roll back.
            for (change, key) in changes.iter().zip(&keys) {
                if change.index.is_empty() || !search::covers(transaction, *key)? {
                    continue;
                }
                change
                    .index
                    .iter()
                    .try_for_each(|(number, entry)| search::add(transaction, key.row(*number), entry))?;
            }
            Ok(keys)
        })?;
        store.0.payloads.iter().for_each(|payloads| payloads.settle(&placed));
        Ok(keys)
    }

    fn write_rows(&self, transaction: &Connection) -> Result<Key> {
        let key = self.find_or_create(transaction)?;
        for node in &self.nodes {
            let row = (key.row(node.id.0), node.last_item, node.parent, node.kind, node.outcome, node.uid);
            transaction.run("REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
        for row in self.replaced.iter().map(|&number| key.row(number)) {
            search::remove(transaction, row..=row)?;
            transaction.run("DELETE FROM items WHERE id = ?", [row])?;
        }
        for item in &self.items {
            let row = (key.row(item.number), item.role as u8, item.created_at, &item.record);
            transaction.run("INSERT INTO items VALUES (?, ?, ?, ?)", row)?;
        }
        for (node, record) in &self.contexts {
            transaction.run("REPLACE INTO contexts VALUES (?, ?)", (key.row(node.0), record))?;
        }
        for (name, record) in &self.attachments {
            transaction.run("REPLACE INTO attachments VALUES (?, ?, ?)", (key, name, record))?;
        }
        usage::record_all(transaction, Some(key), &self.requests)?;
        let mut bytes = self.record_bytes as u64;
        for sha256 in &self.uses {
            bytes += match &self.store.0.payloads {
                Some(payloads) => payloads.add_use(transaction, key, sha256)?,
                None => return Err(Error::MissingPayload { path: hex::encode(sha256).into() }),
            };
        }
        self.update_catalog(transaction, key, bytes)?;
        Ok(key)
    }

    fn find_or_create(&self, transaction: &Connection) -> Result<Key> {
        let find = || {
            transaction.column("SELECT key FROM sessions WHERE id = ?", [self.id]).map(|mut keys| keys.pop())
        };
        if let Some(key) = find()? {
            return Ok(key);
        }
        let new = self.create.as_ref().ok_or(Error::not_found(self.id))?;
        let first_item_at = self.items.first().map(|item| item.created_at);
        let created_at =
            new.created_at.map(Millis::from).or(first_item_at).unwrap_or_else(|| self.store.now());
        let (path, worktree, repository) = columns::workspace_bytes(&new.workspace);
        transaction.run(
            "INSERT INTO sessions (id, stage, parent, run_state, pinned, source, created_at, last_activity_at,
                                   workspace, worktree, repository)
             VALUES (?1, 'building', (SELECT key FROM sessions WHERE id = ?2), ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?9)",
            (
                self.id,
                new.parent,
                new.run_state,
                new.pinned,
                &new.source,
                created_at,
                path, worktree, repository,
            ),
        )?;
        let key = Key(transaction.last_insert_rowid());
        transaction.run("DELETE FROM deleted_imports WHERE id = ?", [self.id])?;
        Ok(key)
    }

    /// Separate statements, as SQLite rewrites every index whose column an `UPDATE` names.
    fn update_catalog(&self, transaction: &Connection, key: Key, bytes: u64) -> Result<()> {
        if bytes > 0 || self.leaf.is_some() || self.activity.is_some() {
            transaction.run(
                "UPDATE sessions SET bytes = bytes + ?2, leaf = coalesce(?3, leaf), last_item = coalesce(?4, last_item),
                                     last_activity_at = max(last_activity_at, coalesce(?5, last_activity_at)),
                                     first_prompt = coalesce(first_prompt, ?6), last_prompt = coalesce(?7, last_prompt)
                 WHERE key = ?1",
                (
                    key,
                    bytes,
                    self.leaf,
                    self.last_item,
                    self.activity,
                    &self.first_prompt,
                    &self.last_prompt,
                ),
            )?;
        }
        if let Some(leaf) = self.source_leaf {
            let sql = "UPDATE sessions SET leaf = iif(leaf IN (0, source_leaf, ?3), ?2, leaf), source_leaf = ?2 WHERE key = ?1";
            transaction.run(sql, (key, leaf, self.outgrown_leaf))?;
        }
        if let Some(title) = &self.title {
            transaction.run("UPDATE sessions SET title = ?, renamed = TRUE WHERE key = ?", (title, key))?;
        }
        if let Some(redacted) = self.redacted {
            transaction.run(
                "UPDATE sessions SET redacted = ?, source_title = NULL WHERE key = ?",
                (redacted, key),
            )?;
        }
        if let Some(title) = &self.source_title {
            let sql = "UPDATE sessions SET title = ?2, source_title = ?3
                       WHERE key = ?1 AND NOT renamed AND source_title IS NOT ?3";
            transaction.run(sql, (key, title, crate::model::id::stable_hash(&[title.as_bytes()])))?;
        }
        if let Some(state) = &self.host_state {
            transaction.run("UPDATE sessions SET host_state = ? WHERE key = ?", (state, key))?;
        }
        if self.publish {
            let sql = "UPDATE sessions SET stage = iif(parent IS NULL, 'listed', 'child') WHERE key = ?";
            transaction.run(sql, [key])?;
        }
        Ok(())
    }
}

/// The start of what a person typed: a prompt, or `$` and a shell command.
pub(in crate::store) fn prompt_start(message: &Message, mut chunks: Chunks) -> Option<String> {
    let first = chunks.next()?.ok()?;
    let start = message
        .shell_command(&first)
        .map_or_else(|| String::from_utf8_lossy(&first), |command| format!("$ {command}").into());
    Some(text::one_line(&start, PROMPT_CHARS)).filter(|prompt| !prompt.is_empty())
}
