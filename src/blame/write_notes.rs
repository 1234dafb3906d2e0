//! Writing down in Git which sessions wrote the lines of commits.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::commits::{COMMITS_PER_BATCH, CommitQuery};
use super::credits::{self, Traced};
use super::note_format::{self, Conversation};
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::store::{ItemPlace, Store};
use crate::sys::paths;

/// What [`Store::write_notes`] did with each commit, by its hash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NotesWritten {
    /// The commits that got a note.
    pub written: Vec<String>,
    /// The commits that had a note already, which was left as it is.
    pub kept: Vec<String>,
    /// The commits in which no agent is known to have written a line.
    pub without_agent: Vec<String>,
}

impl Store {
    /// Adds an authorship note in git-ai's format to each commit that agents wrote lines of, under `refs/notes/ai`.
    ///
    /// A note has line numbers, and the agent, model and id of each session. It has no text from a session, and no guess.
    /// With `is_dry_run`, nothing is written.
    pub fn write_notes(&self, query: &CommitQuery, is_dry_run: bool) -> Result<NotesWritten> {
        let (repository, commits, _) = self.commits_of(query)?;
        let mut objects = repository.objects()?;
        let mut report = NotesWritten::default();
        let mut lacking = Vec::new();
        for commit in commits {
            match objects.note(note_format::REFERENCE, &commit.hash)? {
                Some(_) => report.kept.push(commit.hash),
                None => lacking.push(commit),
            }
        }
        // A note is made to be pushed, so it must not name a session of an excluded folder.
        let store = self.without_excluded();
        for batch in lacking.chunks(COMMITS_PER_BATCH) {
            for traced in credits::all(&store, &repository, batch, &query.within())? {
                let Some(text) = store.note_for(&traced)? else {
                    report.without_agent.push(traced.commit.hash);
                    continue;
                };
                if !is_dry_run {
                    repository.add_note(note_format::REFERENCE, &traced.commit.hash, &text)?;
                }
                report.written.push(traced.commit.hash);
            }
        }
        Ok(report)
    }

    fn note_for(&self, traced: &Traced) -> Result<Option<String>> {
        let mut conversations = FxHashMap::<ItemPlace, Conversation>::default();
        let mut files = BTreeMap::<String, BTreeMap<Conversation, Vec<usize>>>::new();
        for (path, lines) in &traced.files {
            // The format has no way to spell such a path.
            if path.to_str().is_none_or(|path| path.contains(['\n', '\r', '"'])) {
                continue;
            }
            let path = paths::with_slashes(path);
            for (line, writer) in lines {
                let Some(credit) = writer.credit().filter(|credit| credit.evidence != Evidence::Guess) else {
                    continue;
                };
                let conversation = match conversations.entry(credit.place) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.conversation_of(credit.place)?),
                };
                files
                    .entry(path.clone())
                    .or_default()
                    .entry(conversation.clone())
                    .or_default()
                    .push(line + 1);
            }
        }
        Ok((!files.is_empty()).then(|| note_format::text(&traced.commit.hash, &files)))
    }

    fn conversation_of(&self, place: ItemPlace) -> Result<Conversation> {
        let provenance = self.item_at(place)?.map(|call| call.provenance).unwrap_or_default();
        let agent = provenance
            .agent
            .map_or_else(|| self.session(place.session).map(|session| session.agent().to_owned()), Ok)?;
        let model = provenance.model.unwrap_or_else(|| "unknown".to_owned());
        Ok(Conversation { id: self.name_in(&agent, place.session)?, agent, model })
    }
}
