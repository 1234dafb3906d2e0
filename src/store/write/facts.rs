//! Writing the facts of items: what the store knows of them without decompressing their records.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::model::error::Result;
use crate::model::git_mentions::{self, GitMention};
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::provenance::Provenance;
use crate::model::touched::{TouchedFile, applied_files, touched_files};
use crate::store::db::columns::{self, Key};
use crate::store::db::queries::Queries;
use crate::store::read::chunks::Chunks;
use crate::store::read::history::Item;

/// Longer content is not searched for effects.
const MAX_CONTENT_BYTES: u64 = 16 << 20;
/// How many pending facts are searched for a result's call. A call among them is written once, together with its
/// result.
const NEARBY_FACTS: usize = 16;

// Both statements take the same row of values, in the order of the columns of `INSERT`.
const INSERT: &str =
    "INSERT OR IGNORE INTO facts (id, uid, source_id, moves, anchor, provenance, tool, is_typed_by_user, result, failed)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
const REPLACE: &str =
    "UPDATE facts SET uid = ?2, source_id = ?3, moves = ?4, anchor = ?5, provenance = ?6, tool = ?7,
                           is_typed_by_user = ?8, result = coalesce(?9, result), failed = coalesce(?10, failed),
                           revised = (SELECT changes + 1 FROM store)
                       WHERE id = ?1";

/// The facts of an item that are not in its message.
pub(in crate::store) struct ItemFacts {
    pub(in crate::store) number: u32,
    pub(in crate::store) uid: Uid,
    /// How often the item's source has given it another parent.
    pub(in crate::store) moves: u32,
    /// The checksum that the item's anchor keeps, even if its record now has another.
    pub(in crate::store) anchor: Option<u32>,
    /// The id of the record in another agent's transcript that the item was read from.
    pub(in crate::store) source_id: Option<String>,
    pub(in crate::store) provenance: Provenance,
}

/// What an item's content says of the world outside its session.
#[derive(Default)]
pub(in crate::store) struct Effects {
    pub(in crate::store) files: Vec<TouchedFile>,
    git: Vec<GitMention>,
}

/// Changes to the facts of one session, in order.
#[derive(Default)]
pub(in crate::store) struct Facts(Vec<Fact>);

enum Fact {
    Item {
        item: ItemFacts,
        tool: Option<String>,
        effects: Effects,
        is_typed_by_user: bool,
        replaces: bool,
        answer: Option<Answer>,
    },
    Origin {
        number: u32,
        source_id: Option<String>,
        provenance: Provenance,
    },
    Effects {
        number: u32,
        effects: Effects,
    },
    Moves {
        number: u32,
        moves: u32,
    },
    Answer {
        call: u32,
        answer: Answer,
    },
}

#[derive(Clone, Copy)]
struct Answer {
    result: u32,
    failed: bool,
}

impl ItemFacts {
    pub(in crate::store) fn new(number: u32, uid: Uid, provenance: Provenance) -> Self {
        Self { number, uid, moves: 0, anchor: None, source_id: None, provenance }
    }

    /// The facts for a saved item whose text is about to be rewritten.
    pub(in crate::store) fn of(item: &Item, uid: Uid) -> Self {
        Self {
            moves: item.moves,
            source_id: item.source_id.clone(),
            ..Self::new(item.anchor.item, uid, item.provenance.clone())
        }
    }
}

impl Effects {
    /// The effects of `message`, whose content `open` reads.
    pub(in crate::store) fn of<'a>(
        message: &Message,
        open: impl Fn() -> Chunks<'a>,
        workspace: &Path,
    ) -> Self {
        let content = || match message.content.inline() {
            _ if message.content.len() > MAX_CONTENT_BYTES => None,
            Some(bytes) => Some(Cow::from(bytes)),
            None => Some(open().collect::<Result<Vec<_>>>().ok()?.concat().into()),
        };
        let files = match (called_tool(message), &message.note) {
            (Some(tool), _) => touched_files(tool, content, workspace),
            (None, Some(note)) if message.role == Role::Assistant => applied_files(note, workspace),
            _ => Vec::new(),
        };
        Self { files, git: git_mentions::of(message, content) }
    }

    fn write(&self, transaction: &Connection, item: i64) -> Result<()> {
        for file in &self.files {
            let sql = "INSERT OR IGNORE INTO touched_files (call, path, is_changed) VALUES (?, ?, ?)";
            transaction.run(sql, (item, &file.path, file.changed))?;
        }
        for mention in &self.git {
            let (kind, name, branch, subject) = match mention {
                GitMention::CommitCommand { index, subject } => {
                    ("commit_command", index.to_string(), None, Some(subject))
                }
                GitMention::Commit { hash, branch, subject } => {
                    ("commit", hash.clone(), Some(branch), Some(subject))
                }
                GitMention::PullRequestCommand { base } => {
                    ("pull_request_command", String::new(), Some(base), None)
                }
                GitMention::PullRequest { url } => ("pull_request", url.clone(), None, None),
                GitMention::PullRequestLink { url } => ("pull_request_link", url.clone(), None, None),
            };
            let sql = "INSERT OR IGNORE INTO git_mentions (item, kind, name, branch, subject)
                       VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''))";
            transaction.run(sql, (item, kind, name, branch, subject))?;
        }
        Ok(())
    }
}

impl Facts {
    pub(in crate::store) fn len(&self) -> usize {
        self.0.len()
    }

    /// Gives an item its facts. If the item has facts already, they stay unless `replaces` is set.
    pub(in crate::store) fn put(
        &mut self,
        item: ItemFacts,
        message: &Message,
        effects: Effects,
        replaces: bool,
    ) {
        let tool = called_tool(message).map(String::from);
        let is_typed_by_user = message.is_typed_by_user();
        self.0.push(Fact::Item { item, tool, effects, is_typed_by_user, replaces, answer: None });
    }

    /// Adds to the effects of an item that has its facts.
    pub(in crate::store) fn add_effects(&mut self, number: u32, effects: Effects) {
        if !effects.files.is_empty() || !effects.git.is_empty() {
            self.0.push(Fact::Effects { number, effects });
        }
    }

    /// Replaces a saved item's provenance, and the id of its record in the transcript.
    pub(in crate::store) fn set_origin(
        &mut self,
        number: u32,
        source_id: Option<String>,
        provenance: Provenance,
    ) {
        self.0.push(Fact::Origin { number, source_id, provenance });
    }

    /// Saves an item's count of moves. This also marks the item as revised, so that the next sync sends it again.
    pub(in crate::store) fn set_moves(&mut self, number: u32, moves: u32) {
        self.0.push(Fact::Moves { number, moves });
    }

    /// Notes that item `call` is answered by item `result`, of this role.
    pub(in crate::store) fn answer(&mut self, call: u32, result: u32, role: Role) {
        let answer = Answer { result, failed: role == Role::ToolError };
        let unwritten = self.0.iter_mut().rev().take(NEARBY_FACTS).find_map(|fact| match fact {
            Fact::Item { item, answer, .. } if item.number == call => Some(answer),
            _ => None,
        });
        match unwritten {
            Some(unwritten) => *unwritten = Some(answer),
            None => self.0.push(Fact::Answer { call, answer }),
        }
    }

    pub(in crate::store) fn write(&self, transaction: &Connection, key: Key) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut known = FxHashMap::default();
        let mut number_of = |provenance| -> Result<Option<u32>> {
            if let Some(&number) = known.get(provenance) {
                return Ok(number);
            }
            let number = provenance_number(transaction, key, provenance)?;
            known.insert(provenance, number);
            Ok(number)
        };
        let mut new_turns = 0;
        let mut tools = BTreeSet::new();
        let mut insert = transaction.prepare_cached(INSERT)?;
        for fact in &self.0 {
            match fact {
                Fact::Item { item, tool, effects, is_typed_by_user, replaces, answer } => {
                    let id = key.row(item.number);
                    let source_id = item.source_id.as_deref().map(columns::source_id_value);
                    let row = (
                        id,
                        item.uid,
                        source_id,
                        item.moves,
                        item.anchor,
                        number_of(&item.provenance)?,
                        tool,
                        is_typed_by_user,
                        answer.map(|answer| answer.result),
                        answer.map(|answer| answer.failed),
                    );
                    let written = if *replaces {
                        // An imported turn has the uid of its first item, which is a hash of that item's old text.
                        let sql = "UPDATE nodes SET uid = ?2 WHERE id = ?1 AND uid = (SELECT uid FROM facts WHERE id = ?1)";
                        transaction.run(sql, (id, item.uid))?;
                        transaction.run("DELETE FROM touched_files WHERE call = ?", [id])?;
                        transaction.run("DELETE FROM git_mentions WHERE item = ?", [id])?;
                        new_turns -= transaction.value::<i64>(
                            "SELECT count(*) FROM facts WHERE id = ? AND is_typed_by_user",
                            [id],
                        )?;
                        transaction.run(REPLACE, row)?
                    } else {
                        insert.execute(row)?
                    };
                    if written > 0 {
                        new_turns += i64::from(*is_typed_by_user);
                        tools.extend(tool);
                        effects.write(transaction, id)?;
                    } else if let Some(answer) = answer {
                        answer.write(transaction, id)?;
                    }
                }
                Fact::Origin { number, source_id, provenance } => {
                    let row = (
                        source_id.as_deref().map(columns::source_id_value),
                        number_of(provenance)?,
                        key.row(*number),
                    );
                    let sql = "UPDATE facts SET source_id = ?, provenance = ?, revised = (SELECT changes + 1 FROM store)
                               WHERE id = ?";
                    transaction.run(sql, row)?;
                }
                Fact::Effects { number, effects } => effects.write(transaction, key.row(*number))?,
                Fact::Moves { number, moves } => {
                    let sql =
                        "UPDATE facts SET moves = ?, revised = (SELECT changes + 1 FROM store) WHERE id = ?";
                    transaction.run(sql, (moves, key.row(*number)))?;
                }
                Fact::Answer { call, answer } => answer.write(transaction, key.row(*call))?,
            }
        }
        if new_turns != 0 {
            transaction.run("UPDATE sessions SET turns = turns + ? WHERE key = ?", (new_turns, key))?;
        }
        let sql = "INSERT OR IGNORE INTO tools_used (session, tool) VALUES (?, ?)";
        tools.into_iter().try_for_each(|tool| transaction.run(sql, (key, tool)).map(drop))
    }
}

impl Answer {
    fn write(self, transaction: &Connection, call: i64) -> Result<()> {
        transaction
            .run("UPDATE facts SET result = ?, failed = ? WHERE id = ?", (self.result, self.failed, call))
            .map(drop)
    }
}

fn called_tool(message: &Message) -> Option<&str> {
    message.tool().filter(|_| message.role == Role::ToolCall)
}

/// The number of `provenance` within the session, after adding its row if that is new.
///
/// Each session has its own rows, so that the names of its Git branches are deleted with it.
fn provenance_number(transaction: &Connection, key: Key, provenance: &Provenance) -> Result<Option<u32>> {
    if provenance.is_unknown() {
        return Ok(None);
    }
    let Provenance { agent, provider, model, branch } = provenance;
    let (first, last) = key.rows().into_inner();
    let row = (first, last, agent, provider, model, branch);
    let find = "SELECT id - ?1 FROM provenances
                WHERE id BETWEEN ?1 AND ?2 AND (agent, provider, model, branch) IS (?3, ?4, ?5, ?6) LIMIT 1";
    let add = "INSERT INTO provenances (id, agent, provider, model, branch)
               VALUES ((SELECT coalesce(max(id), ?1) + 1 FROM provenances WHERE id BETWEEN ?1 AND ?2), ?3, ?4, ?5, ?6)
               RETURNING id - ?1";
    match transaction.column(find, row)?.pop() {
        None => transaction.value(add, row),
        found => Ok(found),
    }
}
