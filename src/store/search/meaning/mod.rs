//! Search by meaning: a vector for each piece of prose, which a search compares with that of its question.
//!
//! Every build keeps the table of vectors in step with the items. Only the feature `meaning` can compute them.

#[cfg(feature = "meaning")]
mod embed;
#[cfg(feature = "meaning")]
mod model;
mod similarity;

use std::path::PathBuf;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

#[cfg(feature = "meaning")]
pub(crate) use self::model::{TOKENIZER_FILE, WEIGHTS_FILES};
pub(super) use self::similarity::hits;
use crate::model::error::Result;
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::sys::ranges::Range;

/// How many vectors are deleted in one transaction.
const REMOVED_PER_STEP: usize = 10_000;

/// The state of search by meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Embeddings {
    /// The folder of the model, if one has been chosen.
    pub model: Option<PathBuf>,
    /// Whether searches use the vectors, and new prose gets its own.
    pub is_on: bool,
    /// How many titles, prompts and answers have a vector.
    pub vectors: u64,
    /// How many are waiting for one.
    pub due: u64,
}

/// A question's vector, if search by meaning is on, and what has kept that from working fully.
#[derive(Default)]
pub(super) struct Meaning {
    pub(super) vector: Option<Vec<i8>>,
    pub(super) warning: Option<String>,
}

impl Store {
    /// Says whether search by meaning is on, and how much has been embedded.
    pub fn embeddings(&self) -> Result<Embeddings> {
        let sql =
            "SELECT (SELECT folder FROM embedding_model), EXISTS (SELECT 1 FROM embedding_model WHERE is_on),
                          count(*), (SELECT count(*) FROM embeddings WHERE vector ISNULL)
                   FROM embeddings";
        let found =
            self.shared.database.read(|connection| connection.first(sql, [], |row| Ok(row.try_into()?)))?;
        let (folder, is_on, rows, due): (Option<Vec<u8>>, bool, u64, u64) = found.unwrap_or_default();
        Ok(Embeddings { model: folder.map(columns::path_from), is_on, vectors: rows - due, due })
    }

    /// Switches search by meaning off. The vectors stay, so switching it on again embeds only what is new.
    pub fn stop_embedding(&self) -> Result<()> {
        self.write(|transaction| {
            transaction.run("UPDATE embedding_model SET is_on = FALSE", [])?;
            transaction.run("DELETE FROM embeddings WHERE vector ISNULL", []).map(drop)
        })
    }

    /// Switches search by meaning off, and deletes the vectors. The model's files stay.
    pub fn remove_embeddings(&self) -> Result<()> {
        self.stop_embedding()?;
        let sql = "DELETE FROM embeddings WHERE id IN (SELECT id FROM embeddings LIMIT ?)";
        while self.write(|transaction| transaction.run(sql, [REMOVED_PER_STEP]))? > 0 {}
        self.write(|transaction| {
            transaction
                .execute_batch("DELETE FROM embeddings; DELETE FROM embedding_model")
                .map_err(Into::into)
        })
    }

    #[cfg(not(feature = "meaning"))]
    pub(super) fn meaning_of(&self, _question: &str) -> Result<Meaning> {
        Ok(Meaning::default())
    }
}

/// Notes that the prose in these rows is due to be embedded, if search by meaning is on.
pub(super) fn mark_due(transaction: &Connection, mut rows: impl Iterator<Item = i64>) -> Result<()> {
    if !transaction.value::<bool>("SELECT EXISTS (SELECT 1 FROM embedding_model WHERE is_on)", [])? {
        return Ok(());
    }
    rows.try_for_each(|row| {
        transaction.run("INSERT OR IGNORE INTO embeddings (id) VALUES (?)", [row]).map(drop)
    })
}

pub(super) fn remove(transaction: &Connection, rows: &Range) -> Result<()> {
    transaction.run("DELETE FROM embeddings WHERE id BETWEEN ? AND ?", (rows.start(), rows.end())).map(drop)
}
