//! Searching the parts of a session for secrets.

use crate::model::content::Content;
use crate::model::error::Result;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::message::{Message, Role};
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::read::items::Items;
use crate::store::secrets::mask::KnownSecret;
use crate::store::secrets::rules::{self, Match, Span};
use crate::store::secrets::scrubber::Scrubber;

/// The kind of a secret that has been redacted, and has turned up again.
const REDACTED_BEFORE: &str = "redacted-before";
const PREVIEW_CHARS: usize = 6;

/// The anchors that stand for a session's title, its attachments and its originals, which are not items.
pub(in crate::store) const TITLE: Anchor = Anchor { item: 0, checksum: 0 };
pub(in crate::store) const ATTACHMENT: Anchor = Anchor { item: 0, checksum: 1 };
pub(in crate::store) const ORIGINAL: Anchor = Anchor { item: 0, checksum: 2 };

/// A secret at one place in a session.
#[derive(Clone)]
pub(in crate::store) struct SecretMatch {
    pub(in crate::store) anchor: Anchor,
    pub(in crate::store) secret: KnownSecret,
    pub(in crate::store) kind: String,
    pub(in crate::store) preview: String,
    /// The secret, and how it is written at this place. These are never saved.
    pub(in crate::store) spellings: Vec<String>,
}

impl SecretMatch {
    /// The matches for one secret. There are two if an escape gives `spelling` another start, because a mask must
    /// know both starts.
    fn of(anchor: Anchor, kind: &str, secret: String, spelling: String) -> Vec<Self> {
        let chars = secret.chars().count();
        let preview = format!(
            "{}… ({chars} characters)",
            String::from_iter(secret.chars().take(PREVIEW_CHARS.min(chars / 5)))
        );
        let Some(known) = KnownSecret::of(secret.as_bytes()) else { return Vec::new() };
        let other_start = spelling.as_bytes().first_chunk().copied().filter(|start| *start != known.start);
        let plain =
            Self { anchor, secret: known, kind: kind.to_owned(), preview, spellings: vec![secret, spelling] };
        let as_spelt =
            other_start.map(|start| Self { secret: KnownSecret { start, ..known }, ..plain.clone() });
        [plain].into_iter().chain(as_spelt).collect()
    }
}

pub(in crate::store) struct Scanner<'a> {
    pub(in crate::store) store: &'a Store,
    /// The paths of all workspaces, one on each line.
    pub(in crate::store) folders: &'a str,
    /// Recognises the secrets that have been redacted.
    pub(in crate::store) scrubber: Scrubber,
    pub(in crate::store) found: Vec<SecretMatch>,
}

impl Scanner<'_> {
    /// Searches the items with these numbers. Damaged content is skipped, as it cannot leave the store either.
    pub(in crate::store) fn items(&mut self, key: Key, id: SessionId, numbers: &[u32]) -> Result<()> {
        for item in Items::numbered(self.store, key, id, numbers) {
            let item = item?;
            self.message(item.anchor, &item.message)?;
            if item.message.role != Role::Compaction {
                continue;
            }
            match self.store.stored_context(key, id, NodeId(item.anchor.item)) {
                Err(error) if error.is_gap() => {}
                stored => stored?.1.iter().try_for_each(|message| self.message(item.anchor, message))?,
            }
        }
        Ok(())
    }

    pub(in crate::store) fn content(&mut self, anchor: Anchor, content: &Content) -> Result<()> {
        if let Some(bytes) = content.inline() {
            self.text(anchor, bytes, false);
            return Ok(());
        }
        let mut chunks = self.store.exact_chunks(content).peekable();
        let mut window = Vec::new();
        while let Some(chunk) =
            chunks.next().filter(|chunk| !chunk.as_ref().is_err_and(|error| error.is_gap()))
        {
            window.drain(..window.len().saturating_sub(rules::AHEAD));
            window.extend_from_slice(&chunk?);
            self.text(anchor, &window, chunks.peek().is_some());
        }
        Ok(())
    }

    pub(in crate::store) fn text(&mut self, anchor: Anchor, text: &[u8], is_cut: bool) {
        for secret in self.scrubber.find(text) {
            let secret = String::from_utf8_lossy(secret).into_owned();
            self.found.extend(SecretMatch::of(anchor, REDACTED_BEFORE, secret.clone(), secret));
        }
        for Match { kind, secret, with_context } in rules::find(text, is_cut) {
            // A secret is replaced wherever it occurs. One that is also in a workspace's path is taken with its
            // context, so that no project is renamed.
            let Span { text: secret, place } =
                if self.folders.contains(&secret.text) { with_context } else { secret };
            let spelling = String::from_utf8_lossy(&text[place]).into_owned();
            self.found.extend(SecretMatch::of(anchor, kind, secret, spelling));
        }
    }

    /// Searches one message. Pictures, signatures and encrypted reasoning are skipped, as they look random and hold
    /// no text.
    fn message(&mut self, anchor: Anchor, message: &Message) -> Result<()> {
        if let Some(note) = &message.note {
            self.text(anchor, note.as_bytes(), false);
        }
        let thoughts = message.reasoning.iter().map(|block| &block.text);
        std::iter::once(&message.content)
            .chain(thoughts)
            .try_for_each(|content| self.content(anchor, content))
    }
}
