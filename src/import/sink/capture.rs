//! Reading a source's bytes for the store, to be kept as an original.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{Range, RangeInclusive};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use crate::import::error::{SourceError, SourceResult};
use crate::import::source::checksum::Checksum;
use crate::import::source::file;
use crate::import::source::segments::{self, Cuts};
use crate::model::id::SessionId;
use crate::model::original::Source;
use crate::store::{Extent, Keeper, Segment};

/// One original that is yet to be kept.
pub(super) struct Capture {
    pub(super) session: SessionId,
    pub(super) source: Source,
    pub(super) supply: Supply,
    pub(super) cuts: Cuts,
    pub(super) landmarks: Landmarks,
    /// What is kept already is not trusted.
    pub(super) starts_over: bool,
}

/// Where an original's bytes are.
pub(super) enum Supply {
    /// In the file at the source's path.
    File {
        /// The checksum of some of its start, which has just been worked out.
        checked: Checksum,
        /// How far it has been imported, if that is not to its end.
        until: Option<u64>,
    },
    /// Here, as they are only a part of a file.
    Held { content: Mutex<SpooledTempFile>, bytes: u64, progress: Option<String> },
}

/// Offsets in a source, in order, each with the number of an item that was read near it.
#[derive(Clone, Default)]
pub(super) struct Landmarks(pub(super) Vec<(u64, u32)>);

/// How much of a file has been kept. The store has it as JSON.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Kept {
    /// The file's stamp, if all of it was kept.
    stamp: Option<i64>,
    all: Checksum,
    /// The index of the last segment, which may yet grow, and the checksum of all before it.
    last_segment: u32,
    before_last: Checksum,
}

impl Capture {
    pub(super) fn run(&self, mut keeper: Keeper) -> SourceResult {
        keeper.writer.mends = self.starts_over;
        match &self.supply {
            Supply::File { checked, until } => self.read_file(keeper, *checked, *until),
            Supply::Held { content, bytes, progress } => {
                let mut content = content.lock().unwrap_or_else(PoisonError::into_inner);
                content.rewind()?;
                let reader = BufReader::new(content.by_ref().take(*bytes));
                self.read(&mut keeper, reader, &mut Kept::default(), Extent::Whole)?;
                keeper.writer.set_progress(progress.clone());
                Ok(())
            }
        }
    }

    fn read_file(&self, mut keeper: Keeper, checked: Checksum, until: Option<u64>) -> SourceResult {
        let path = &self.source.path;
        let mut opened = File::open(path)?;
        let stamp = file::stamp(&opened.metadata()?);
        let progress = keeper.writer.progress().map(String::from);
        let kept =
            progress.as_ref().filter(|_| !self.starts_over).and_then(|json| serde_json::from_str(json).ok());
        let is_compressed = file::is_compressed(path);
        let mut kept: Kept = match kept {
            Some(Kept { stamp: Some(same), .. }) if same == stamp => {
                keeper.writer.set_progress(progress);
                return Ok(());
            }
            Some(kept) if !is_compressed && kept.all.matches_start_of(path, checked) => kept,
            _ => Kept::default(),
        };

        // A copy of the file from elsewhere may simply be an older one.
        let may_lack_end = until.is_some() || keeper.writer.is_of_other_file();
        let extent = if may_lack_end { Extent::Start } else { Extent::Whole };
        let start = kept.before_last.bytes;
        opened.seek(SeekFrom::Start(start))?;
        let reader: Box<dyn Read> =
            if is_compressed { Box::new(zstd::Decoder::new(opened)?) } else { Box::new(opened) };
        let reader = BufReader::new(reader.take(until.unwrap_or(u64::MAX).saturating_sub(start)));
        if self.read(&mut keeper, reader, &mut kept, extent)? {
            kept.stamp = Some(stamp).filter(|_| until.is_none());
            keeper.writer.set_progress(serde_json::to_string(&kept).ok());
        } else {
            keeper.writer.leave_unchanged();
        }
        Ok(())
    }

    /// Gives the store the segments from the last of `kept` on, and brings `kept` up to date. Returns false if the
    /// store has more already.
    fn read(
        &self,
        keeper: &mut Keeper,
        reader: impl BufRead,
        kept: &mut Kept,
        extent: Extent,
    ) -> SourceResult<bool> {
        let first = kept.last_segment;
        let new_from = kept.all.bytes;
        kept.all = kept.before_last;
        let segment = |(index, bytes): (u32, io::Result<Vec<u8>>)| {
            let bytes = bytes?;
            *kept = Kept {
                stamp: None,
                all: kept.all.followed_by(&bytes),
                last_segment: index,
                before_last: kept.all,
            };
            let items = self.landmarks.items_in(kept.before_last.bytes.max(new_from)..kept.all.bytes);
            Ok::<_, SourceError>(Segment { bytes, items })
        };
        keeper.write(first, (first..).zip(segments::of(reader, self.cuts)).map(segment), extent)
    }
}

impl Landmarks {
    /// For a source that was read at once, and whose new items start with number `first`.
    pub(super) fn from_item(first: u32) -> Self {
        Self(vec![(0, first), (u64::MAX, u32::MAX)])
    }

    /// The numbers of the items that were read from these bytes, and of some around them.
    fn items_in(&self, bytes: Range<u64>) -> Option<RangeInclusive<u32>> {
        let from = self.0.partition_point(|&(offset, _)| offset <= bytes.start).saturating_sub(1);
        let to = self.0.partition_point(|&(offset, _)| offset < bytes.end);
        let numbers = self.0.iter().take(to + 1).skip(from).map(|&(_, item)| item);
        Some(numbers.clone().min()?..=numbers.max()?)
    }
}
