//! The latest versions of originals, as they travel through a remote. Each packet has one whole segment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Packet, Sealed};
use crate::model::content::Content;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::original::{OriginalKind, Source};
use crate::model::time::Millis;
use crate::store::Store;
use crate::store::db::columns::Key;
use crate::store::merge::bulk::Bulk;
use crate::store::originals::reader::SegmentReader;
use crate::store::originals::writer::{Extent, OriginalWriter, Segment};
use crate::store::originals::{self, Original, pieces};
use crate::store::secrets::scrubber::Scrubber;
use crate::store::sources::watch;
use crate::store::write::receipt::Receipt;

#[derive(Serialize, Deserialize)]
pub(in crate::store) struct PortableSegment {
    source: Source,
    kept_at: i64,
    index: u32,
    /// The first and last number of the items that it was compressed against.
    items: Option<(u32, u32)>,
    content: Content,
}

/// The segments of one session's originals that a remote lacks.
pub(in crate::store) struct DueSegments {
    store: Store,
    reader: SegmentReader,
    left: std::vec::IntoIter<(Original, u32)>,
}

impl DueSegments {
    /// The segments that have changed since the store's change `sent`.
    ///
    /// If another machine may have appended to a journal too, all of that goes. Its end would otherwise be joined to the
    /// other machine's lines.
    pub(in crate::store) fn since(
        store: &Store,
        key: Key,
        id: SessionId,
        sent: i64,
        may_have_diverged: bool,
    ) -> Result<Self> {
        let mut due = Vec::new();
        store.shared.database.read(|connection| {
            for original in
                originals::of_session(connection, key)?.iter().filter(|original| original.is_latest)
            {
                let segments = pieces::segments(connection, original.row)?;
                let goes_whole = may_have_diverged
                    && original.kind == OriginalKind::Journal
                    && segments.iter().any(|segment| segment.changed > sent);
                let unsent = (0..).zip(segments).filter(|(_, segment)| goes_whole || segment.changed > sent);
                due.extend(unsent.map(|(index, _)| (original.clone(), index)));
            }
            Ok(())
        })?;
        Ok(Self { store: store.clone(), reader: SegmentReader::new(store, id), left: due.into_iter() })
    }

    /// Whether `masking` would mask anything in these segments.
    pub(in crate::store) fn has_masked(mut self, masking: &Store) -> Result<bool> {
        for (original, index) in self.left {
            let bytes = self.reader.segment(original.row, index)?;
            if masking.masked_bytes_from_outside(bytes.to_vec()) != *bytes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn pack(&mut self, original: &Original, index: u32) -> Result<Sealed> {
        let items =
            self.store.shared.database.read(|it| pieces::items_of_segment(it, original.row, index))?;
        let mut source = original.source();
        // A packet is JSON, so its paths must be text.
        for path in [&mut source.path, &mut source.workspace] {
            *path = PathBuf::from(path.to_string_lossy().into_owned());
        }
        let segment = PortableSegment {
            source,
            kept_at: Millis::from(original.kept_at).0,
            index,
            items: items.map(|items| items.into_inner()),
            content: self.reader.segment(original.row, index)?.to_vec().into(),
        };
        Sealed::of(&Packet { original: Some(segment), ..Packet::default() })
    }
}

impl Iterator for DueSegments {
    type Item = Result<Sealed>;

    fn next(&mut self) -> Option<Self::Item> {
        let (original, index) = self.left.next()?;
        Some(self.pack(&original, index))
    }
}

impl PortableSegment {
    /// Replaces the secrets in it, and returns how many there were.
    pub(super) fn scrub(&mut self, scrubber: &mut Scrubber) -> u64 {
        let mut bytes = self.content.inline().unwrap_or_default().to_vec();
        let mut count = scrubber.scrub_transcript(&mut bytes) + scrubber.scrub_text(&mut self.source.name);
        self.content = bytes.into();
        for path in [&mut self.source.path, &mut self.source.workspace] {
            let scrubbed = scrubber.scrub_path(path);
            count += u64::from(std::mem::replace(path, scrubbed) != *path);
        }
        count
    }
}

impl Bulk {
    /// Adds a pulled segment to the originals of session `id`, unless the store has a later version.
    pub(in crate::store) fn take_segment(
        &mut self,
        id: SessionId,
        segment: PortableSegment,
        receipt: Receipt,
    ) -> Result<()> {
        let PortableSegment { source, kept_at, index, items, content } = segment;
        self.flush()?;
        let is_journal = source.kind == OriginalKind::Journal;
        let Some(mut writer) = OriginalWriter::new(&self.store, id, source, &mut self.scrubber)? else {
            return Ok(());
        };
        if writer.is_later_than(Millis(kept_at)) {
            return if is_journal { writer.mark_unsent() } else { Ok(()) };
        }
        writer.kept_at = Some(Millis(kept_at));
        writer.receipt = Some(receipt);
        let bytes = content.inline().ok_or_else(|| super::damaged(id))?.to_vec();
        let segment = Segment { bytes, items: items.map(|(first, last)| first..=last) };
        writer.write::<Error>(index, std::iter::once(Ok(segment)), Extent::Start, &mut self.scrubber)?;
        if !writer.has_new_bytes() {
            return Ok(());
        }
        // The sender's importer may have been an older one, and the next command must then notice.
        OriginalWriter::commit(&mut [writer], watch::invalidate)
    }
}
