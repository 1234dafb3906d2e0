//! Reading content, whether it is inline or in a payload file.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use super::masked::{MARGIN_BYTES, MaskedChunks};
use crate::model::content::{Content, Held, Payload};
use crate::model::error::{Error, Result};
use crate::model::message::Message;
use crate::store::Store;
use crate::store::payload::PayloadReader;
use crate::sys::text;

/// An iterator over content, in pieces that never split a character.
///
/// Each piece is checked for damage before it is returned. The iterator ends after an error.
pub struct Chunks<'a>(Source<'a>);

enum Source<'a> {
    Inline(Option<&'a [u8]>),
    Payload(Box<PayloadReader>),
    Failed(Option<Error>),
    Masked(Box<MaskedChunks<'a>>),
}

/// The start and end of content that is too long to use whole.
pub(crate) struct Ends {
    pub(crate) head: String,
    /// Empty if `head` is the whole content.
    pub(crate) tail: String,
}

impl<'a> Chunks<'a> {
    /// Reads `content`, from the file that `locate` names if it is a payload.
    pub(in crate::store) fn open(
        content: &'a Content,
        locate: impl FnOnce(&Payload) -> Result<PathBuf>,
    ) -> Self {
        Self(match &content.0 {
            Held::Inline(bytes) => Source::Inline(Some(bytes)),
            Held::Payload(payload) => {
                match locate(payload).and_then(|path| PayloadReader::open(path, *payload)) {
                    Ok(reader) => Source::Payload(Box::new(reader)),
                    Err(error) => Source::Failed(Some(error)),
                }
            }
        })
    }

    /// Skips the whole frames before `offset`, and returns how far it skipped. `skip` decides whether these count
    /// bytes or characters.
    fn skip_towards(&mut self, offset: u64, skip: fn(&mut PayloadReader, u64) -> u64) -> u64 {
        match &mut self.0 {
            Source::Payload(reader) => skip(reader, offset),
            // A secret at `offset` may be recognisable only by the text before it.
            Source::Masked(masked) => {
                masked.exact.skip_towards(offset.saturating_sub(MARGIN_BYTES as u64), skip)
            }
            Source::Inline(_) | Source::Failed(_) => 0,
        }
    }

    fn bytes(mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut at = self.skip_towards(range.start, PayloadReader::skip_bytes);
        let mut bytes = Vec::new();
        while at < range.end
            && let Some(chunk) = self.next().transpose()?
        {
            let within = |offset: u64| offset.saturating_sub(at).min(chunk.len() as u64) as usize;
            bytes.extend_from_slice(&chunk[within(range.start)..within(range.end)]);
            at += chunk.len() as u64;
        }
        Ok(bytes)
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = Result<Cow<'a, [u8]>>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Inline(bytes) => bytes.take().map(|bytes| Ok(bytes.into())),
            Source::Payload(reader) => reader.next().map(|frame| frame.map(Cow::from)),
            Source::Failed(error) => error.take().map(Err),
            Source::Masked(masked) => masked.next().map(|piece| piece.map(Cow::from)),
        }
    }
}

impl std::fmt::Debug for Chunks<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}

impl Ends {
    /// At most `bytes` of `content`: all of it if it fits, or else half from each end.
    pub(in crate::store) fn read<'a>(
        content: &Content,
        bytes: usize,
        open: impl Fn() -> Chunks<'a>,
    ) -> Result<Self> {
        let len = content.len();
        let half = bytes / 2;
        if len <= bytes as u64 {
            return Ok(Self { head: lossy(open().bytes(0..len)?), tail: String::new() });
        }
        let mut head = open().bytes(0..half as u64 + 1)?;
        head.truncate(text::cut_before(&head, half));
        let mut tail = open().bytes(len - half as u64..len)?;
        tail.drain(..text::cut_after(&tail, 0));
        Ok(Self { head: lossy(head), tail: lossy(tail) })
    }
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

impl Store {
    /// Streams the bytes of `content`, in bounded memory. They are exact, unless this handle masks secrets.
    pub fn chunks<'a>(&self, content: &'a Content) -> Chunks<'a> {
        let exact = self.exact_chunks(content);
        match &self.masker {
            Some(masker) => Chunks(Source::Masked(Box::new(MaskedChunks::new(exact, masker.clone())))),
            None => exact,
        }
    }

    /// Streams `content` with no masks. The store's own work uses this, so that no mask is ever saved or copied.
    pub(in crate::store) fn exact_chunks<'a>(&self, content: &'a Content) -> Chunks<'a> {
        Chunks::open(content, |payload| self.payload_path(payload))
    }

    pub(in crate::store) fn exact_bytes(&self, content: &Content) -> Result<Vec<u8>> {
        self.exact_chunks(content).bytes(0..content.len())
    }

    /// The bytes of `content`, all at once.
    pub fn bytes(&self, content: &Content) -> Result<Vec<u8>> {
        self.chunks(content).bytes(0..content.len())
    }

    /// All of `content` as text. Bytes that are not UTF-8 read as U+FFFD.
    pub fn text(&self, content: &Content) -> Result<String> {
        self.bytes(content).map(lossy)
    }

    /// Returns `message` with all its content read into memory, so that it can be serialized for use outside this
    /// store.
    pub fn with_content(&self, mut message: Message) -> Result<Message> {
        for content in message.contents_mut() {
            *content = self.bytes(content)?.into();
        }
        Ok(message)
    }

    /// Up to `chars` characters of `content`, from character `start`. Only the part of a payload that holds them is
    /// read.
    pub fn text_range(&self, content: &Content, start: u64, chars: usize) -> Result<String> {
        let mut chunks = self.chunks(content);
        let mut before = start - chunks.skip_towards(start, PayloadReader::skip_chars);
        let mut text = String::new();
        let mut wanted = chars;
        while wanted > 0
            && let Some(chunk) = chunks.next().transpose()?
        {
            let chunk = String::from_utf8_lossy(&chunk);
            let (skipped, rest) = text::split_chars(&chunk, usize::try_from(before).unwrap_or(usize::MAX));
            let (piece, _) = text::split_chars(rest, wanted);
            text.push_str(piece);
            before -= skipped.chars().count() as u64;
            wanted -= piece.chars().count();
        }
        Ok(text)
    }

    pub(crate) fn ends(&self, content: &Content, bytes: usize) -> Result<Ends> {
        Ends::read(content, bytes, || self.chunks(content))
    }

    pub(in crate::store) fn payload_path(&self, payload: &Payload) -> Result<PathBuf> {
        match &self.shared.payloads {
            Some(payloads) => Ok(payloads.path(&payload.sha256)),
            None => Err(Error::MissingPayload { path: hex::encode(payload.sha256).into() }),
        }
    }
}
