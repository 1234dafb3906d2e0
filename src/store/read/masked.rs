//! Masking content that is read in pieces, where a secret may span two pieces.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::chunks::Chunks;
use super::delta::Watermark;
use super::items::Items;
use crate::model::content::{Content, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::id::{NodeId, SessionId};
use crate::model::message::Role;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::secrets::mask::{Masker, TextKind};
use crate::sys::text;

/// How much text on each side of a piece is also searched. No secret lies further than this from the keyword that
/// reveals it.
pub(super) const MARGIN_BYTES: usize = 17 << 10;
/// Small enough that a preview of a large output is quick, and large enough that margins add little.
const PIECE_BYTES: usize = 96 << 10;

pub(super) struct MaskedChunks<'a> {
    pub(super) exact: Chunks<'a>,
    masker: Arc<Masker>,
    /// Unmasked bytes. Those before `next` have been handed out already.
    buffer: Vec<u8>,
    next: usize,
    /// The error that ended the exact chunks. It is handed out after all the bytes before it.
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
        self.masker.mask(&mut window, TextKind::Content);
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
            if self.masks_any_since(key, id, Watermark::START)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether this handle masks anything in one session's title, or in what the session has gained since
    /// `watermark`.
    pub(in crate::store) fn masks_any_since(
        &self,
        key: Key,
        id: SessionId,
        watermark: Watermark,
    ) -> Result<bool> {
        if self.masker.as_ref().is_none_or(|masker| masker.has_nothing_to_mask()) {
            return Ok(false);
        }
        let is_masked = |text: &String| self.masked(text.clone()) != *text;
        let delta = self.with_rows(key, id, |rows| rows.delta_since(watermark))?;
        let mut attachments = delta.attachments.iter().filter_map(|attachment| attachment.content.as_ref());
        if is_masked(&self.exact().session(id)?.title)
            || attachments.any(|content| self.masks_content(content))
        {
            return Ok(true);
        }
        for item in Items::numbered(self, key, id, &delta.numbers) {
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

    /// Whether masking changes `content`. Unreadable content cannot leave the store either, so it counts as having no
    /// secret.
    fn masks_content(&self, content: &Content) -> bool {
        let mut shown = Sha256::new();
        let read = self.chunks(content).try_for_each(|chunk| chunk.map(|chunk| shown.update(chunk)));
        read.is_ok() && Sha256Sum::from(shown.finalize()) != content.sha256()
    }
}
