//! Removing redacted secrets from incoming items.

use super::{Incoming, Merge};
use crate::model::error::Result;
use crate::store::merge::bulk::Bulk;
use crate::store::payload::Staged;
use crate::store::redact::rewriter::Rewriter;
use crate::store::secrets::scrubber::Scrubber;

impl Merge<'_> {
    /// Removes the secrets from an item. Returns how many there were, and the payloads that were rewritten without
    /// them.
    pub(super) fn scrub_item(
        &mut self,
        incoming: &mut Incoming,
        is_known: bool,
    ) -> Result<(u64, Vec<Staged>)> {
        if let Some((untraced, scrubber)) = &mut self.untraced {
            let holder =
                self.change.records.payload_source.as_ref().map_or(&self.bulk.store, |source| &source.store);
            untraced.compare(&mut incoming.message, incoming.created_at, is_known, holder, scrubber);
        }
        let Incoming { message, context, source_id, provenance, .. } = incoming;
        self.scrub(|rewriter| {
            let in_facts: u64 = source_id
                .iter_mut()
                .chain(provenance.texts_mut())
                .map(|text| rewriter.scrubber.scrub_text(text))
                .sum();
            Ok(in_facts
                + rewriter.message(message)?
                + rewriter.context(context.as_deref_mut().unwrap_or_default())?)
        })
    }

    pub(super) fn scrub(
        &mut self,
        work: impl FnOnce(&mut Rewriter) -> Result<u64>,
    ) -> Result<(u64, Vec<Staged>)> {
        let Bulk { store, scrubber, .. } = &mut *self.bulk;
        let scrubber = self.untraced.as_mut().map_or(scrubber, |(_, scrubber)| scrubber);
        if scrubber.is_empty() {
            return Ok((0, Vec::new()));
        }
        let holder = self.change.records.payload_source.as_ref().map_or(&*store, |source| &source.store);
        let mut rewriter = Rewriter::new(scrubber, holder, Some(store));
        Ok((work(&mut rewriter)?, rewriter.staged))
    }

    pub(super) fn scrubber(&mut self) -> &mut Scrubber {
        self.untraced.as_mut().map_or(&mut self.bulk.scrubber, |(_, scrubber)| scrubber)
    }
}
