//! Search over every branch of every session.
//!
//! An item is written to the `index` as the `entry` of its `document`. `results` has the steps of a search:
//!
//! 1. The query is parsed into a `question`.
//! 2. The index gives the `hits` for its terms. With those of any `guess` and of `meaning`, they are the `evidence`.
//! 3. Each session with hits is a `candidate`, less what it has only as `copies` of an earlier one's items.
//! 4. `ranking` scores the candidates, and `order` sorts them, with a `phrase_check` of outputs where it needs one.
//! 5. One page of them is `shown`, each with an `excerpt`.

mod asker;
mod best_items;
mod candidate;
mod copies;
mod document;
mod earliest;
mod entry;
mod evidence;
mod excerpt;
mod expression;
mod guess;
mod hits;
pub(super) mod index;
mod matcher;
mod meaning;
mod order;
mod phrase_check;
mod question;
mod ranking;
mod rebuild;
mod results;
mod shown;
mod terms;
mod tokens;
mod words;

use serde::{Deserialize, Serialize};

pub(super) use self::best_items::BestItem;
pub(crate) use self::document::SESSIONS_TOOL;
pub(super) use self::document::{Document, is_own_tool};
pub(super) use self::entry::Entry;
pub use self::excerpt::Excerpt;
use self::excerpt::Marker;
pub(super) use self::excerpt::pieces;
pub use self::guess::Correction;
pub use self::meaning::Embeddings;
#[cfg(feature = "meaning")]
pub(crate) use self::meaning::{TOKENIZER_FILE, WEIGHTS_FILES};
use self::phrase_check::Extent;
use self::shown::{EXCERPTS_PER_SESSION, Presenter};
pub use self::shown::{Matched, SessionMatch};
use super::query::scope::Scope;
use super::{Filter, Store};
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, SessionId};
use crate::model::workspace::Workspace;

const MAX_CONTEXT: usize = 50;

/// What to search for, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchQuery {
    /// Words or a question. Punctuation within a word asks that its parts be adjacent, and quotes ask for a phrase.
    pub words: String,
    /// Where the search is made from.
    pub workspace: Workspace,
    /// How far the search reaches from `workspace`.
    pub scope: Scope,
    /// A filter on the sessions in scope, and on their items.
    pub only: Filter,
    /// A session to leave out.
    pub exclude: Option<SessionId>,
    /// The most sessions to return. The default is five.
    pub limit: usize,
    /// How many sessions to pass over first.
    pub offset: usize,
    /// Finds only the sessions that have all the words in one item, with this worktree's first. It guesses at no word,
    /// and lists a fork apart from its original.
    pub exact: bool,
    /// How many items to return before and after each excerpt, up to 50.
    pub context: usize,
    /// The last word is still being typed.
    pub(crate) is_unfinished: bool,
    /// Another agent is asking, whose own transcript has just been imported with the question in it.
    pub(crate) is_from_another_agent: bool,
    /// Sessions that are to have more excerpts, and how many.
    pub(crate) expanded: Vec<(SessionId, usize)>,
    /// Sessions that are known to be the answer, whatever their words, each with an item to show.
    pub(crate) first: Vec<(SessionId, Anchor)>,
}

/// One page of the sessions that match.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchPage {
    /// How many sessions match, on all pages.
    pub total_sessions: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The sessions on this page, with the best first.
    pub sessions: Vec<SessionMatch>,
    /// What was searched for in place of words that occur nowhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    /// What has kept search by meaning from working fully, if it is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meaning_warning: Option<String>,
}

impl SearchQuery {
    /// A search for `words` in the repository around `workspace`.
    pub fn new(words: impl Into<String>, workspace: Workspace) -> Self {
        Self {
            words: words.into(),
            workspace,
            scope: Scope::Repo,
            only: Filter::default(),
            exclude: None,
            limit: 5,
            offset: 0,
            exact: false,
            context: 0,
            is_unfinished: false,
            is_from_another_agent: false,
            expanded: Vec::new(),
            first: Vec::new(),
        }
    }
}

impl SearchPage {
    /// The sessions on this page, with the best first.
    pub fn all(&self) -> impl Iterator<Item = &SessionMatch> {
        self.sessions.iter()
    }
}

impl Store {
    /// Finds the sessions that best match some words or a question.
    ///
    /// Case, accents and English endings are ignored. No query is a syntax error. One that is blank, or over
    /// 4 KiB, is refused.
    pub fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        if query.context > MAX_CONTEXT {
            return Err(Error::TooLarge { what: "the context of a match", limit: "50 items on each side" });
        }
        self.update_masks();
        let results = self.results(query, Extent::EveryItem)?;
        let sessions = self.view(|view| {
            let marker = Marker::new(results.marks.iter().map(|(phrase, worth)| (phrase, *worth)));
            let presenter = Presenter { view, marker, context: query.context };
            let mut sessions = Vec::new();
            for scored in results.sessions.iter().skip(query.offset).take(query.limit) {
                let expanded = query.expanded.iter().find(|&&(id, _)| view.key(id).ok() == Some(scored.key));
                let excerpts = expanded.map_or(EXCERPTS_PER_SESSION, |&(_, excerpts)| excerpts);
                sessions.extend(presenter.session(scored, excerpts)?);
            }
            Ok(sessions)
        })?;
        let total_sessions = results.sessions.len();
        let next_offset =
            Some(query.offset.saturating_add(query.limit)).filter(|&next| next < total_sessions);
        Ok(SearchPage {
            total_sessions,
            next_offset,
            sessions,
            corrections: results.corrections,
            meaning_warning: results.meaning_warning,
        })
    }
}
