//! The handle of a store that masks secrets, and keeping what it knows of them up to date.

use super::mask::{self, Masker, TextKind};
use crate::model::error::Result;
use crate::store::Store;

impl Store {
    /// A handle whose text, titles and excerpts show `[masked…]` in place of each secret.
    ///
    /// The handle masks everything that [`Store::findings`] would report, and those secrets wherever else they occur.
    /// To find them, it searches what is new in the store before it returns any text. Whatever is written, copied or
    /// synced through the handle stays exact.
    #[cfg(feature = "secrets")]
    pub fn with_secrets_masked(&self) -> Self {
        Self { masker: Some(self.masker.clone().unwrap_or_default()), ..self.clone() }
    }

    /// A handle for answering a model. It masks secrets, and hides the sessions of excluded folders.
    #[cfg(feature = "secrets")]
    pub fn for_model(&self) -> Self {
        self.with_secrets_masked().without_excluded()
    }

    /// A handle that hides the sessions of excluded folders.
    pub(crate) fn without_excluded(&self) -> Self {
        Self { hides_excluded: true, ..self.clone() }
    }

    /// A handle that masks nothing, and hides no excluded folder.
    pub(crate) fn exact(&self) -> Self {
        Self { masker: None, hides_excluded: false, ..self.clone() }
    }

    pub(crate) fn masks_secrets(&self) -> bool {
        self.masker.is_some()
    }

    /// Stored `text` as this handle shows it.
    pub(crate) fn masked(&self, text: String) -> String {
        self.masked_with(text, TextKind::Derived)
    }

    /// Like [`Self::masked`], for the text that a title is made from. `searched` is the digest of that text as it was
    /// last searched. A title seldom changes, so continuing a session can show it without loading the rules.
    pub(in crate::store) fn masked_title(&self, text: String, searched: Option<i64>) -> String {
        let is_searched = searched.is_some_and(|digest| digest == mask::title_digest(&text));
        self.masked_with(text, if is_searched { TextKind::SearchedTitle } else { TextKind::Derived })
    }

    /// Masks every string within `value`.
    pub(crate) fn mask_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;

        match value {
            Value::String(text) => *text = self.masked(std::mem::take(text)),
            Value::Array(values) => values.iter_mut().for_each(|value| self.mask_json(value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.mask_json(value)),
            _ => {}
        }
    }

    /// Like [`Self::masked`], for text that is not from the store, and so has never been searched for secrets.
    pub(crate) fn masked_from_outside(&self, text: String) -> String {
        self.masked_with(text, TextKind::Foreign)
    }

    /// Like [`Self::masked_from_outside`], for bytes that need not be text.
    pub(in crate::store) fn masked_bytes_from_outside(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if let Some(masker) = &self.masker {
            masker.mask(&mut bytes, TextKind::Foreign);
        }
        bytes
    }

    fn masked_with(&self, text: String, kind: TextKind) -> String {
        let Some(masker) = &self.masker else { return text };
        let mut bytes = text.into_bytes();
        masker.mask(&mut bytes, kind);
        String::from_utf8(bytes).expect("whole characters replace whole characters")
    }

    /// Searches everything that is new in the store for secrets, if this handle masks. Every method that shows text
    /// calls this first.
    ///
    /// The whole store is searched because an answer may repeat a password that only another message, in any session,
    /// reveals as one.
    pub(crate) fn update_masks(&self) {
        self.update_masks_with_progress(|_, _| {});
    }

    pub(crate) fn update_masks_with_progress(&self, progress: impl FnMut(u64, u64)) {
        if let Some(masker) = &self.masker {
            // If the search fails, the rules are run on all text as it is read, and that read reports the fault.
            let _ = self.scan_new_text(masker, progress);
        }
    }

    #[cfg(feature = "secrets")]
    fn scan_new_text(&self, masker: &Masker, progress: impl FnMut(u64, u64)) -> Result<()> {
        let _one_at_a_time = masker.begin_scan();
        self.shared.database.read(|connection| masker.refresh(connection))?;
        let Some(change) = masker.unsearched_change() else { return Ok(()) };
        let scans = self.scan(&self.unscanned_sessions()?, false, progress)?;
        // Another process may have saved findings meanwhile, for a session that this search then skipped.
        self.shared.database.read(|connection| masker.refresh(connection))?;
        masker.end_scan(change, scans.into_iter().flat_map(|scan| scan.found).map(|found| found.secret));
        Ok(())
    }

    #[cfg(not(feature = "secrets"))]
    fn scan_new_text(&self, _masker: &Masker, _progress: impl FnMut(u64, u64)) -> Result<()> {
        Ok(())
    }
}
