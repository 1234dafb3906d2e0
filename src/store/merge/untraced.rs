//! Honouring a redaction by release 0.1, which left nothing to know the secret by.
//!
//! A source is read from its start, so each item that was redacted passes by before anything can
//! repeat it. Whatever it has where the saved item has a mark is a secret, for the rest of this merge.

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
        let may_hold_mark = |content: &mut Content| {
            content
                .inline()
                .map(String::from_utf8_lossy)
                .is_none_or(|text| MARKS.iter().any(|mark| text.contains(mark)))
        };
        let mut marked = FxHashMap::<_, Vec<_>>::default();
        for item in store.whole_tree(key, id)?.items {
            let mut item = item?;
            if item.message.contents_mut().any(may_hold_mark) {
                marked.entry(item.created_at.into()).or_default().push(item.message);
            }
        }
        Ok(Self { store: store.clone(), marked })
    }

    /// Teaches `scrubber` what was taken out of `incoming`, whose payloads are in `holder`.
    pub(super) fn compare(
        &mut self,
        incoming: &mut Message,
        created_at: Millis,
        holder: &Store,
        scrubber: &mut Scrubber,
    ) {
        for saved in self.marked.get_mut(&created_at).into_iter().flatten() {
            if saved.role.is_result() != incoming.role.is_result()
                || saved.call.is_some() != incoming.call.is_some()
            {
                continue;
            }
            for (saved, incoming) in saved.contents_mut().zip(incoming.contents_mut()) {
                if let (Ok(saved), Ok(incoming)) = (self.store.text(saved), holder.text(incoming)) {
                    secrets(&saved, &incoming)
                        .into_iter()
                        .flatten()
                        .for_each(|secret| scrubber.learn(secret));
                }
            }
        }
    }
}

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
