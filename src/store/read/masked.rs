//! Masking content that is read in pieces, where a secret may lie across the end of one.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::chunks::Chunks;
use super::history::Items;
use super::news::Mark;
use crate::model::content::{Content, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::message::Role;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::secrets::mask::Masker;
use crate::sys::text;

/// How much text on each side of a piece is looked at. No secret reaches further from what gives it away.
pub(super) const MARGIN_BYTES: usize = 17 << 10;
/// Small enough that a preview of a large output is quick, and large enough that margins add little.
const PIECE_BYTES: usize = 96 << 10;

pub(super) struct MaskedChunks<'a> {
    pub(super) exact: Chunks<'a>,
    masker: Arc<Masker>,
    /// Exact bytes, of which those before `next` have been handed out.
    buffer: Vec<u8>,
    next: usize,
    /// What ended the exact chunks. It is handed out after all that came before it.
    failure: Option<Error>,
}

impl<'a> MaskedChunks<'a> {
    pub(super) fn new(exact: Chunks<'a>, masker: Arc<Masker>) -> Self {
        Self { exact, masker, buffer: Vec::new(), next: 0, failure: None }
    }

    fn fill_buffer(&mut self) {
        while self.failure.is_none() && self.buffer.len() - self.next < PIECE_BYTES + MARGIN_BYTES {
            match self.exact.next() {
                Some(Ok(chunk)) => {
                    let no_longer_needed = self.next.saturating_sub(MARGIN_BYTES);
                    self.buffer.drain(..no_longer_needed);
                    self.next -= no_longer_needed;
                    self.buffer.extend_from_slice(&chunk);
                }
                Some(Err(error)) => self.failure = Some(error),
                None => break,
            }
        }
    }
}

impl Iterator for MaskedChunks<'_> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.fill_buffer();
        let start = self.next;
        let length = self.buffer.len();
        if start == length {
            return self.failure.take().map(Err);
        }
        let end = if length - start > PIECE_BYTES {
            text::cut_before(&self.buffer, start + PIECE_BYTES)
        } else {
            length
        };
        let window_start = start.saturating_sub(MARGIN_BYTES);
        let mut window = self.buffer[window_start..length.min(end + MARGIN_BYTES)].to_vec();
        self.masker.mask(&mut window, false);
        self.next = end;
        Some(Ok(window[start - window_start..end - window_start].to_vec()))
    }
}

impl Store {
    /// Whether this handle masks anything in a session, on any branch, or in its runs.
    pub(crate) fn masks_any_of(&self, id: SessionId) -> Result<bool> {
        let family =
            self.view(|view| Ok(Vec::from_iter(view.family(id)?.iter().map(|rows| (rows.key, rows.id)))))?;
        for (key, id) in family {
            if self.masks_any_since(key, id, Mark::START)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same for one session's title, and what it has gained since `mark`.
    pub(in crate::store) fn masks_any_since(&self, key: Key, id: SessionId, mark: Mark) -> Result<bool> {
        if self.masker.as_ref().is_none_or(|masker| masker.has_nothing_to_mask()) {
            return Ok(false);
        }
        let is_masked = |text: &String| self.masked(text.clone()) != *text;
        let news = self.with_rows(key, id, |rows| rows.news_since(mark))?;
        let mut attachments = news.attachments.iter().filter_map(|attachment| attachment.content.as_ref());
        if is_masked(&self.exact().session(id)?.title)
            || attachments.any(|content| self.masks_content(content))
        {
            return Ok(true);
        }
        for item in Items::numbered(self, key, id, &news.numbers) {
            let item = item?;
            let context = match item.message.role {
                Role::Compaction => {
                    self.stored_context(key, id, NodeId(item.anchor.item)).unwrap_or_default().1
                }
                _ => Vec::new(),
            };
            for message in context.iter().chain([&item.message]) {
                let mut contents =
                    message.reasoning.iter().map(|block| &block.text).chain([&message.content]);
                if message.note.iter().any(is_masked) || contents.any(|content| self.masks_content(content)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// What cannot be read cannot leave either, so it counts as having no secret.
    fn masks_content(&self, content: &Content) -> bool {
        let mut shown = Sha256::new();
        let read = self.chunks(content).try_for_each(|chunk| chunk.map(|chunk| shown.update(chunk)));
        read.is_ok() && Sha256Sum::from(shown.finalize()) != content.sha256()
    }
}
