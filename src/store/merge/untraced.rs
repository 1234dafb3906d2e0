//! Keeping out a secret that release 0.1 redacted. That release saved no fingerprint to recognise the secret by.
//!
//! A source is read from its start, so the original of each redacted item comes before anything that repeats its
//! secret. Whatever the original has where the saved item has a redaction mark is a secret for the rest of this
//! merge.

use rustc_hash::FxHashMap;

use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::secrets::scrubber::{MARKS, MAX_BYTES, MIN_CHARS, Scrubber};

/// The saved messages of one session that may hold a mark, by their time.
pub(super) struct Untraced {
    store: Store,
    marked: FxHashMap<Millis, Vec<Message>>,
}

impl Untraced {
    pub(super) fn read(store: &Store, id: SessionId, key: Key) -> Result<Self> {
        let may_hold_mark = |content: &mut Content| content.inline().is_none() || has_mark(content);
        let mut marked = FxHashMap::<_, Vec<_>>::default();
        for item in store.whole_tree(key, id)?.items {
            let mut item = item?;
            item.message.recall_id = None;
            if item.message.contents_mut().any(may_hold_mark) {
                let same_time = marked.entry(item.created_at.into()).or_default();
                if !same_time.contains(&item.message) {
                    same_time.push(item.message);
                }
            }
        }
        Ok(Self { store: store.clone(), marked })
    }

    /// Adds to `scrubber` the secrets that were redacted from the saved form of `incoming`, whose payloads are in
    /// `holder`.
    ///
    /// Each saved message is matched with only one original. `is_known` says that the store has an item with exactly
    /// this text, in which case only its reasoning can have been redacted.
    pub(super) fn compare(
        &mut self,
        incoming: &mut Message,
        created_at: Millis,
        is_known: bool,
        holder: &Store,
        scrubber: &mut Scrubber,
    ) {
        let Some(same_time) = self.marked.get_mut(&created_at) else { return };
        let original_of = |saved: &mut Message| {
            if !is_same_step(saved, incoming)
                || is_known && saved.content.sha256() != incoming.content.sha256()
            {
                return false;
            }
            let mut is_original = false;
            for (saved, incoming) in saved.contents_mut().zip(incoming.contents_mut()) {
                let (Ok(saved), Ok(incoming)) = (self.store.text(saved), holder.text(incoming)) else {
                    continue;
                };
                is_original |= is_redaction_of(&saved, &incoming);
                for secret in secrets(&saved, &incoming).unwrap_or_default() {
                    scrubber.learn(secret);
                }
            }
            is_original
        };
        if let Some(at) = same_time.iter_mut().position(original_of) {
            same_time.remove(at);
        }
    }
}

/// Whether inline content holds a redaction mark.
pub(super) fn has_mark(content: &Content) -> bool {
    content
        .inline()
        .map(String::from_utf8_lossy)
        .is_some_and(|text| MARKS.iter().any(|mark| text.contains(mark)))
}

/// Whether two messages are of the same kind, and of the same call if they are of any.
pub(super) fn is_same_step(a: &Message, b: &Message) -> bool {
    let step = |message: &Message| {
        (message.role.is_result(), message.role.is_from_model(), message.call.clone().map(|call| call.id))
    };
    step(a) == step(b)
}

/// Whether `saved` is `original` with some secrets replaced by redaction marks.
pub(super) fn is_redaction_of(saved: &str, original: &str) -> bool {
    secrets(saved, original).is_some_and(|secrets| secrets.iter().all(|secret| secret.len() >= MIN_CHARS))
}

/// What `original` has in place of the marks in `saved`, if they agree in all else.
fn secrets<'a>(saved: &str, original: &'a str) -> Option<Vec<&'a str>> {
    MARKS.iter().find_map(|mark| taken_out(saved, original, mark))
}

fn taken_out<'a>(saved: &str, original: &'a str, mark: &str) -> Option<Vec<&'a str>> {
    let (before, after) = saved.split_once(mark)?;
    let mut between: Vec<&str> = after.split(mark).collect();
    let mut rest = original.strip_prefix(before)?.strip_suffix(between.pop()?)?;
    let mut secrets = Vec::new();
    for piece in between {
        let least = rest.char_indices().nth(if rest.starts_with(mark) { 0 } else { MIN_CHARS })?.0;
        let ends = || rest.match_indices(piece).map(|(at, _)| at).filter(|&at| at >= least);
        // The same secret again is likelier than another, and may have `piece` within it.
        let comes_again = |&at: &usize| rest[at + piece.len()..].starts_with(&rest[..at]);
        let end = ends().take_while(|&at| at <= MAX_BYTES).find(comes_again).or_else(|| ends().next())?;
        secrets.push(&rest[..end]);
        rest = &rest[end + piece.len()..];
    }
    secrets.push(rest);
    secrets.retain(|secret| *secret != mark);
    Some(secrets)
}
