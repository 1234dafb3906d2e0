//! Masking content that is read in pieces, where a secret may lie across the end of one.

use std::sync::Arc;

use super::chunks::Chunks;
use crate::model::error::{Error, Result};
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
        let (start, length) = (self.next, self.buffer.len());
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
