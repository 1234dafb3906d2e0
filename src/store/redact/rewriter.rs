//! Taking secrets out of every part of a message, payloads included.

use crate::model::content::{Content, Held, Sha256Sum};
use crate::model::error::{Error, Result};
use crate::model::message::Message;
use crate::store::Store;
use crate::store::payload::Staged;
use crate::store::secrets::scrubber::Scrubber;

/// Replaces the secrets in messages. Each method returns how many secrets it found.
pub(in crate::store) struct Rewriter<'a> {
    pub(in crate::store) scrubber: &'a mut Scrubber,
    /// The store that has the payloads.
    holder: &'a Store,
    /// The store that the rewritten payloads go to. It is absent while only counting.
    target: Option<&'a Store>,
    /// The rewritten payloads, which must be committed together with the records that name them.
    pub(in crate::store) staged: Vec<Staged>,
    /// The payloads that were left unchanged.
    pub(in crate::store) kept: Vec<Sha256Sum>,
    /// Some content could not be read, and so was not searched.
    pub(in crate::store) is_damaged: bool,
}

impl<'a> Rewriter<'a> {
    pub(in crate::store) fn new(
        scrubber: &'a mut Scrubber,
        holder: &'a Store,
        target: Option<&'a Store>,
    ) -> Self {
        Self { scrubber, holder, target, staged: Vec::new(), kept: Vec::new(), is_damaged: false }
    }

    pub(in crate::store) fn message(&mut self, message: &mut Message) -> Result<u64> {
        let in_contents = message.contents_mut().map(|content| self.content(content)).sum::<Result<u64>>()?;
        let Message { call, reasoning, images, note, provider, .. } = message;
        let call_texts = call.iter_mut().flat_map(|call| [&mut call.id, &mut call.tool]);
        let reasoning_texts =
            reasoning.iter_mut().flat_map(|block| block.signature.iter_mut().chain(&mut block.encrypted));
        let media_types = images.iter_mut().map(|image| &mut image.media_type);
        let texts = call_texts.chain(reasoning_texts).chain(media_types).chain(note);
        let in_provider = provider.as_mut().map_or(0, |fields| self.scrubber.scrub_json(fields));
        Ok(in_contents + in_provider + texts.map(|text| self.scrubber.scrub_text(text)).sum::<u64>())
    }

    /// Rewrites a compaction's context. Its shortened messages may have been cut in the middle of a secret.
    pub(in crate::store) fn context(&mut self, context: &mut [Message]) -> Result<u64> {
        let mut count = 0;
        for message in context {
            count += self.message(message)?;
            if let Some(Ok(text)) = message.content.inline().map(str::from_utf8) {
                let mut text = text.to_owned();
                count += self.scrubber.cut_text(&mut text);
                message.content = text.into();
            }
        }
        Ok(count)
    }

    pub(in crate::store) fn content(&mut self, content: &mut Content) -> Result<u64> {
        let sha256 = match &mut content.0 {
            Held::Inline(bytes) => return Ok(self.scrubber.scrub_bytes(bytes)),
            Held::Payload(payload) => payload.sha256,
        };
        let count = match self.count_in_payload(content, sha256) {
            Err(Error::MissingPayload { .. }) => 0,
            Err(error) if error.is_gap() => {
                self.is_damaged = true;
                0
            }
            count => count?,
        };
        let Some(target) = self.target.filter(|_| count > 0) else {
            self.kept.push(sha256);
            return Ok(count);
        };
        let mut spool = target.spool();
        self.scrubber.replace(self.holder.exact_chunks(content), |bytes| {
            spool.write(&bytes[..bytes.len().min(spool.room() as usize)])
        })?;
        let (replacement, staged) = spool.finish()?;
        *content = replacement;
        self.staged.extend(staged);
        Ok(count)
    }

    fn count_in_payload(&mut self, content: &Content, sha256: Sha256Sum) -> Result<u64> {
        // A cached total does not say which secrets it counts, so it is no use when they are counted by label.
        if let Some(&count) =
            self.scrubber.in_payloads.get(&sha256).filter(|_| self.scrubber.counts.is_none())
        {
            return Ok(count);
        }
        self.scrubber.learn_from(self.holder.exact_chunks(content))?;
        let count = self.scrubber.replace(self.holder.exact_chunks(content), |_| Ok(()))?;
        self.scrubber.in_payloads.insert(sha256, count);
        Ok(count)
    }
}
