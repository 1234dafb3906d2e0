//! Computing the vectors that are due.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::Meaning;
use super::model::Model;
use crate::model::content::Sha256Sum;
use crate::model::error::{Error, IoContext, Result};
use crate::store::Store;
use crate::store::db::columns;
use crate::store::db::database::CommitMode;
use crate::store::db::queries::Queries;
use crate::store::search::document::Kind;
use crate::sys::human;

/// A shorter prompt is a "yes, do that", and a shorter answer is a "Let me run the tests".
const MIN_PROMPT_BYTES: usize = 20;
const MIN_ANSWER_BYTES: usize = 200;
const ROWS_PER_STEP: usize = 200;
/// A search first takes up to this many steps, so that it does not keep its caller waiting for minutes.
const STEPS_BEFORE_A_SEARCH: usize = 5;

impl Store {
    /// Switches search by meaning on, and embeds all the prose that has no vector from this model yet.
    ///
    /// `folder` holds a sentence-embedding model with mean pooling, as `tokenizer.json` and an ONNX file. Every search
    /// loads it from there, and first embeds what is new.
    pub fn embed_with(&self, folder: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<()> {
        let folder = std::path::absolute(&folder).on("find", folder.as_ref())?;
        let model = Model::load(&folder)?;
        // A model that cannot run must not cost the vectors of the one before.
        model.embed(&["test"])?;
        let earlier = self.shared.database.read(chosen_model)?;
        if earlier.is_some_and(|earlier| earlier.sha256 != model.sha256) {
            self.remove_embeddings()?;
        }
        self.rebuild_index_if_due(&mut |_| {})?;
        self.write(|transaction| {
            let sql = "REPLACE INTO embedding_model (only, folder, sha256, is_on) VALUES (1, ?, ?, TRUE)";
            transaction.run(sql, (columns::path_bytes(&folder), model.sha256))?;
            transaction
                .run("INSERT OR IGNORE INTO embeddings (id) SELECT rowid FROM search_prose", [])
                .map(drop)
        })?;
        self.embed_all(&model, progress)
    }

    /// Embeds all the prose that is due, if search by meaning is on. That spares the next search the wait.
    pub fn embed_new(&self, progress: impl FnMut(u64, u64)) -> Result<()> {
        if self.due_count()? > 0
            && let Some(model) = self.model_in_use()?
        {
            self.embed_all(&model, progress)?;
        }
        Ok(())
    }

    /// Embeds `question`, after some of the prose that is due. If the model cannot be used, the search goes on by words.
    pub(in crate::store::search) fn meaning_of(&self, question: &str) -> Result<Meaning> {
        let model = match self.model_in_use() {
            Ok(Some(model)) => model,
            Ok(None) => return Ok(Meaning::default()),
            Err(error @ (Error::EmbeddingModel { .. } | Error::Io { .. })) => {
                let warning = format!("only words were searched for: {}", human::causes(&error));
                return Ok(Meaning { vector: None, warning: Some(warning) });
            }
            Err(error) => return Err(error),
        };
        let steps = if self.is_read_only() || self.is_backup()? { 0 } else { STEPS_BEFORE_A_SEARCH };
        for _ in 0..steps {
            match self.embed_some(&model, CommitMode::IfFree) {
                // Another process is writing, or the disk is full. The warning below says what is left.
                Ok(0) | Err(Error::Database { .. }) => break,
                embedded => embedded?,
            };
        }
        let due = self.due_count()?;
        let warning = (due > 0)
            .then(|| format!("{} not embedded yet, and can be found only by words", messages_are(due)));
        Ok(Meaning { vector: model.embed(&[question])?.pop(), warning })
    }

    fn model_in_use(&self) -> Result<Option<Model>> {
        let Some(chosen) = self.shared.database.read(chosen_model)?.filter(|chosen| chosen.is_on) else {
            return Ok(None);
        };
        let model = Model::load(&chosen.folder)?;
        if model.sha256 != chosen.sha256 {
            let reason = "it has changed since the history was embedded".to_owned();
            return Err(Error::EmbeddingModel { folder: chosen.folder, reason });
        }
        Ok(Some(model))
    }

    fn due_count(&self) -> Result<u64> {
        self.shared
            .database
            .read(|connection| connection.value("SELECT count(*) FROM embeddings WHERE vector ISNULL", []))
    }

    fn embed_all(&self, model: &Model, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let total = self.due_count()?;
        let mut done = 0;
        loop {
            progress(done, total);
            match self.embed_some(model, CommitMode::Single)? {
                0 => return Ok(()),
                rows => done += rows as u64,
            }
        }
    }

    /// Embeds the newest rows that are due, and returns how many it has dealt with. No lock is held while the model
    /// runs.
    fn embed_some(&self, model: &Model, mode: CommitMode) -> Result<usize> {
        let due = self.shared.database.read(|connection| {
            let sql = "SELECT id FROM embeddings WHERE vector ISNULL ORDER BY id DESC LIMIT ?";
            connection.all(sql, [ROWS_PER_STEP], |row| {
                let row = row.get(0)?;
                Ok((row, self.text_to_embed(connection, row)?))
            })
        })?;
        if due.is_empty() {
            return Ok(0);
        }
        let texts = Vec::from_iter(due.iter().filter_map(|(_, text)| text.as_deref()));
        let mut vectors = model.embed(&texts)?.into_iter();
        self.write_at(mode, |transaction| {
            if chosen_model(transaction)?.is_none_or(|chosen| chosen.sha256 != model.sha256) {
                return Ok(0);
            }
            for (row, text) in &due {
                let vector = text.as_ref().and_then(|_| vectors.next());
                // A redaction may have replaced the text meanwhile, and then the row stays due.
                if self.text_to_embed(transaction, *row)? != *text {
                    continue;
                }
                match vector.map(|vector| Vec::from_iter(vector.into_iter().map(i8::cast_unsigned))) {
                    Some(vector) => {
                        transaction.run("UPDATE embeddings SET vector = ? WHERE id = ?", (vector, row))?
                    }
                    None => transaction.run("DELETE FROM embeddings WHERE id = ?", [row])?,
                };
            }
            Ok(due.len())
        })
    }

    /// The text in `row`, unless it is too short to have a subject.
    fn text_to_embed(&self, connection: &Connection, row: i64) -> Result<Option<String>> {
        let Some(document) = self.document(connection, row)? else { return Ok(None) };
        let min_bytes = if document.kind == Kind::Prompt { MIN_PROMPT_BYTES } else { MIN_ANSWER_BYTES };
        let text = document.readings().next().map(|(text, _)| text);
        Ok(text.filter(|text| text.len() >= min_bytes).map(String::from))
    }
}

struct ChosenModel {
    folder: PathBuf,
    sha256: Sha256Sum,
    is_on: bool,
}

fn chosen_model(connection: &Connection) -> Result<Option<ChosenModel>> {
    connection.first("SELECT folder, sha256, is_on FROM embedding_model", [], |row| {
        Ok(ChosenModel { folder: columns::path_from(row.get(0)?), sha256: row.get(1)?, is_on: row.get(2)? })
    })
}

fn messages_are(count: u64) -> String {
    format!("{} {}", human::count(count, "message"), if count == 1 { "is" } else { "are" })
}
