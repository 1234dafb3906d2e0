//! Sessions that a search finds while its words are being typed, as rows with a preview.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::rows::RowStyle;
use crate::blame;
use crate::front::terminal::hits;
use crate::model::error::Result;
use crate::store::{Excerpt, Matched, SearchQuery, Session, Store};
use crate::sys::printable::printable_line;

const MAX_FOUND: usize = 30;
/// A shorter query would match nearly everything.
const MIN_QUERY_BYTES: usize = 3;
/// How much of an excerpt comes before its first match, so that the match is on the screen.
const LEAD_CHARS: usize = 24;
const PARTIAL_MARK: &str = "  partly";

pub(super) struct Found {
    pub(super) session: Session,
    /// Empty if the session is listed for a reason other than its content.
    pub(super) excerpts: Vec<Excerpt>,
    /// No one item has all the words.
    is_partial: bool,
}

#[derive(Default)]
pub(super) struct SearchResults {
    pub(super) sessions: Vec<Found>,
    /// What was searched for in place of words that occur nowhere.
    pub(super) remark: String,
}

impl SearchResults {
    pub(super) fn of(store: &Store, query: SearchQuery) -> Result<Self> {
        if query.words.trim().len() < MIN_QUERY_BYTES {
            return Ok(Self::default());
        }
        let page = blame::search(store, &SearchQuery { limit: MAX_FOUND, is_unfinished: true, ..query })?;
        let sessions = page.sessions.iter().filter_map(|found| {
            let session = store.session(found.session).ok()?;
            let excerpts = found.excerpts.clone();
            Some(Found { session, excerpts, is_partial: found.matched == Matched::Some })
        });
        let remark = |guess: &crate::Correction| format!(" · {} for {}", guess.searched, guess.word);
        Ok(Self { sessions: sessions.collect(), remark: page.corrections.iter().map(remark).collect() })
    }
}

impl Found {
    pub(super) fn listed(session: Session) -> Self {
        Self { session, excerpts: Vec::new(), is_partial: false }
    }

    pub(super) fn row(&self, row_style: &RowStyle, width: usize) -> Line<'static> {
        let mark = if self.is_partial { PARTIAL_MARK } else { "" };
        let mut row = row_style.row(&self.session, width.saturating_sub(mark.len()));
        row.spans.insert(2, mark.dim());
        row
    }

    pub(super) fn preview(&self, accent: Style) -> Vec<Line<'static>> {
        let lines = |excerpt| {
            let mut pieces = hits::pieces(excerpt);
            if let Some(first) = pieces.iter().position(|(_, matches)| *matches) {
                let lead: String = pieces.drain(..first).map(|(text, _)| text).collect();
                let cut = lead.char_indices().nth_back(LEAD_CHARS).filter(|&(cut, _)| cut > 0);
                pieces.insert(0, (cut.map_or(lead.clone(), |(cut, _)| format!("…{}", &lead[cut..])), false));
            }
            let span =
                |(text, matches)| Span::styled(text, if matches { accent.bold() } else { Style::new() });
            [Line::from(hits::origin(excerpt)).dim(), pieces.into_iter().map(span).collect()]
        };
        let place = Line::from(printable_line(self.session.workspace.label())).dim();
        std::iter::once(place).chain(self.excerpts.iter().flat_map(lines)).collect()
    }
}
