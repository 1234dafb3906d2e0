//! Search over every branch of every session.
//!
//! A query is parsed into a `question`, whose words the `finder` looks up. That `evidence` is scored by
//! `ranking`, sorted into two lists by `order`, and one page of them is `shown`.

mod document;
mod evidence;
mod excerpt;
mod finder;
mod guess;
pub(super) mod index;
mod matcher;
mod nearness;
mod order;
mod question;
mod ranking;
mod rebuild;
mod scope;
mod shown;
mod terms;
mod tokens;
mod words;

use serde::{Deserialize, Serialize};

pub(super) use self::document::Document;
pub(crate) use self::document::SESSIONS_TOOL;
use self::evidence::Evidence;
pub use self::excerpt::Excerpt;
use self::excerpt::Marker;
use self::finder::Finder;
pub use self::guess::Correction;
use self::matcher::Matcher;
use self::nearness::Nearness;
use self::order::{List, Ranker};
use self::question::Question;
use self::ranking::Scored;
use self::scope::SearchScope;
pub use self::shown::SessionMatch;
use self::shown::{EXCERPTS_PER_SESSION, Presenter};
use super::db::jobs::Job;
use super::query::scope::Scope;
use super::{Filter, Store};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;

const MAX_CONTEXT: usize = 50;

/// What to search for, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchQuery {
    /// Literal words, or a question. Punctuation within a word only asks that its parts be adjacent.
    pub words: String,
    /// Where the search is made from. This worktree's sessions come first.
    pub workspace: Workspace,
    /// How far the search reaches from `workspace`.
    pub scope: Scope,
    /// A filter on the sessions in scope, and on their items.
    pub only: Filter,
    /// A session to leave out.
    pub exclude: Option<SessionId>,
    /// The most sessions to return. The default is five.
    pub limit: usize,
    /// How many sessions to pass over first. The related ones count after those that have all the words.
    pub offset: usize,
    /// Leaves out the related sessions, and guesses at no word.
    pub exact: bool,
    /// How many items to return before and after each excerpt, up to 50.
    pub context: usize,
    /// The last word is still being typed.
    pub(crate) is_unfinished: bool,
    /// Sessions that are to have more excerpts, and how many.
    pub(crate) expanded: Vec<(SessionId, usize)>,
}

/// One page of the sessions that match.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchPage {
    /// How many sessions have all the words in one item, or in their title.
    pub total_sessions: usize,
    /// The offset of the next page of those sessions, if there is one.
    pub next_offset: Option<usize>,
    /// The sessions that have all the words. This worktree's come first, then those that match in a prompt or an
    /// answer, and then the order is by score.
    pub sessions: Vec<SessionMatch>,
    /// The sessions that best match some of the words, as many as fill the page. `None` for an exact query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related: Option<Vec<SessionMatch>>,
    /// The offset of the next page of related sessions, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_related_offset: Option<usize>,
    /// What the related sessions were searched for, in place of words that occur nowhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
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
            expanded: Vec::new(),
        }
    }
}

impl SearchPage {
    /// The sessions that have all the words, and then the related ones.
    pub fn all(&self) -> impl Iterator<Item = &SessionMatch> {
        self.sessions.iter().chain(self.related.iter().flatten())
    }
}

impl Store {
    /// Finds the sessions that have an item with all the words, and fills the page with those that have some.
    ///
    /// Case, accents and English endings are ignored. No query is a syntax error. One that is blank, or over
    /// 4 KiB, is refused.
    pub fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        if query.context > MAX_CONTEXT {
            return Err(Error::TooLarge { what: "the context of a match", limit: "50 items on each side" });
        }
        let question = Question::parse(&query.words, query.is_unfinished, self.now())?;
        self.update_masks();
        loop {
            self.rebuild_index_if_due(&mut |_| {})?;
            let page = self.view(|view| {
                // A repair may have begun just now.
                if Job::Index.next(view)?.is_some() {
                    return Ok(None);
                }
                let scope = SearchScope::of(view, query)?;
                answer(&Finder::new(self, view, &scope)?, &question, query).map(Some)
            })?;
            if let Some(page) = page {
                return Ok(page);
            }
        }
    }
}

fn answer(finder: &Finder, question: &Question, query: &SearchQuery) -> Result<SearchPage> {
    let evidence = Evidence::gather(finder, question, query.exact)?;
    let words = evidence.ranked.iter().map(|(word, _)| word);
    let rarities = ranking::rarities(finder.scope, &evidence);
    let doubtful = Matcher::new(question.doubtful_phrases());
    let ranker = Ranker { finder, doubtful, nearness: Nearness::of(words.clone(), &rarities) };
    let [exact, related] =
        ranker.split(ranking::score(finder.scope, &evidence, &question.dates), &evidence.complete)?;
    let expanded = Vec::from_iter(
        query.expanded.iter().filter_map(|&(id, excerpts)| Some((finder.view.key(id).ok()?, excerpts))),
    );
    let page = |list, mut sessions: Vec<Scored>, marker, offset, limit| -> Result<Vec<SessionMatch>> {
        if limit == 0 || offset >= sessions.len() {
            return Ok(Vec::new());
        }
        ranker.sort(list, &mut sessions)?;
        let presenter = Presenter { finder, marker, context: query.context };
        let present = |session: &mut Scored| {
            let excerpts = expanded.iter().find(|(key, _)| *key == session.scoped.key);
            let excerpts = excerpts.map_or(EXCERPTS_PER_SESSION, |&(_, excerpts)| excerpts);
            let (best, matches) = ranker.matches(list, session, excerpts)?;
            presenter.session(session.scoped, &best, matches, excerpts)
        };
        sessions.iter_mut().skip(offset).take(limit).map(present).collect()
    };

    let total_sessions = exact.len();
    let total_related = if query.exact { 0 } else { related.len() };
    let phrases = Marker::new(question.phrases.iter().map(|phrase| (phrase, question.worth(phrase))));
    let sessions = page(List::Exact, exact, phrases, query.offset, query.limit)?;
    let offset = query.offset.saturating_sub(total_sessions);
    let room = query.limit - sessions.len();
    let words = Marker::new(words.map(|word| &word.phrase).zip(rarities.iter().copied()));
    Ok(SearchPage {
        total_sessions,
        next_offset: Some(query.offset.saturating_add(sessions.len())).filter(|&next| next < total_sessions),
        sessions,
        related: (!query.exact).then(|| page(List::Related, related, words, offset, room)).transpose()?,
        next_related_offset: (offset.saturating_add(room) < total_related)
            .then(|| total_sessions + offset + room),
        corrections: evidence.corrections.clone(),
    })
}
