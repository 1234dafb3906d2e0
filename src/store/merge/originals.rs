//! Keeping originals as part of a bulk write, from sources or from another store.
//!
//! This comes after the sessions' items have been committed, because an original is compressed against their blocks.

use super::bulk::Bulk;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::original::Source;
use crate::store::db::columns::Key;
use crate::store::db::queries::Queries;
use crate::store::originals::pieces::{self, Digest};
use crate::store::originals::reader::SegmentReader;
use crate::store::originals::writer::{Extent, OriginalWriter, Segment, Version};
use crate::store::originals::{self, Original};
use crate::store::secrets::scrubber::Scrubber;
use crate::store::sources::SourceNote;
use crate::store::{Store, sources};
use crate::sys::parallel;

/// Takes what a source holds of one original.
pub(crate) struct Keeper<'a> {
    pub(crate) writer: &'a mut OriginalWriter,
    scrubber: &'a mut Scrubber,
}

impl Keeper<'_> {
    /// See [`OriginalWriter::write`].
    pub(crate) fn write<E: From<Error>>(
        &mut self,
        first: u32,
        segments: impl Iterator<Item = Result<Segment, E>>,
        extent: Extent,
    ) -> Result<bool, E> {
        self.writer.write(first, segments, extent, self.scrubber)
    }
}

impl Bulk {
    /// Keeps an original for each of `tasks`, on all cores. Returns the tasks that `read` failed for, with the errors.
    ///
    /// `describe` names a task's session and source. No two may be for the same original. If no task fails, `notes` are
    /// taken and committed too.
    pub(crate) fn keep_originals<'t, Task: Sync, E: From<Error> + Send>(
        &mut self,
        tasks: &'t [Task],
        describe: impl Fn(&Task) -> (SessionId, Source) + Send + Sync,
        read: impl Fn(&Task, Keeper) -> Result<(), E> + Send + Sync,
        notes: &mut Vec<SourceNote>,
    ) -> Result<Vec<(&'t Task, E)>> {
        self.flush()?;
        let keep = |scrubber: &mut Scrubber, task: &Task| {
            let (session, source) = describe(task);
            let Some(mut writer) = OriginalWriter::new(&self.store, session, source, scrubber)? else {
                return Ok(None);
            };
            read(task, Keeper { writer: &mut writer, scrubber })?;
            Ok::<_, E>(Some(writer).filter(OriginalWriter::has_unsaved))
        };
        let mut writers = Vec::new();
        let mut failures = Vec::new();
        for (task, kept) in tasks.iter().zip(parallel::map(tasks, || self.scrubber.clone(), keep)) {
            match kept {
                Ok(writer) => writers.extend(writer),
                Err(error) => failures.push((task, error)),
            }
        }
        let mut notes =
            if failures.is_empty() && !writers.is_empty() { std::mem::take(notes) } else { Vec::new() };
        notes.iter_mut().for_each(|note| self.scrub_note(note));
        OriginalWriter::commit(&mut writers, |transaction| {
            notes.iter().try_for_each(|note| note.write(transaction))
        })?;
        Ok(failures)
    }

    /// Copies the versions of the originals of session `id` that `source` has and this store lacks, or has damaged.
    ///
    /// If `source` has a damaged one, the others are still copied, and then the error is returned.
    pub(crate) fn copy_originals(&mut self, source: &Store, id: SessionId) -> Result<()> {
        let theirs = originals_in(source, id)?;
        if theirs.is_empty() || self.mode.dry_run {
            return Ok(());
        }
        self.flush()?;
        let ours = originals_in(&self.store, id)?;
        let mut reader = SegmentReader::new(source, id);
        let mut outcome = Ok(());
        for original in &theirs {
            match self.copy_version(source, &mut reader, original, &ours) {
                Err(gap) if gap.is_gap() => outcome = Err(gap),
                copied => copied?,
            }
        }
        outcome
    }

    fn copy_version(
        &mut self,
        source: &Store,
        reader: &mut SegmentReader,
        original: &Original,
        ours: &[Original],
    ) -> Result<()> {
        let store = &self.store;
        let Some(mut writer) =
            OriginalWriter::new(store, original.session, original.source(), &mut self.scrubber)?
        else {
            return Ok(());
        };
        let mut name = original.name.clone();
        self.scrubber.scrub_text(&mut name);
        let mut versions = Vec::new();
        for other in ours.iter().filter(|other| other.origin == original.origin && other.name == name) {
            let segments =
                store.shared.database.read(|connection| pieces::segments(connection, other.row))?;
            versions.push(Version { row: other.row, kept_at: other.kept_at.into(), segments });
        }

        let segments =
            source.shared.database.read(|connection| pieces::segments(connection, original.row))?;
        let mut digests = Vec::from_iter(segments.iter().map(|segment| segment.digest));
        if !self.scrubber.is_empty()
            && !versions.is_empty()
            && !versions.iter().any(|it| is_same(it, &digests))
        {
            for (index, digest) in (0..).zip(&mut digests) {
                let mut bytes = reader.segment(original.row, index)?.to_vec();
                self.scrubber.scrub_transcript(&mut bytes);
                *digest = Digest::of(&bytes);
            }
        }
        let mut own_reader = SegmentReader::new(store, original.session);
        for version in versions.into_iter().rev() {
            if !may_start_with(&version, &digests) {
                continue;
            }
            let mut last = None;
            let mut is_sound = true;
            for index in 0..digests.len() as u32 {
                last = own_reader.sound_segment(version.row, index)?;
                is_sound &= last.is_some();
            }
            if is_sound && digests.last().zip(last).is_some_and(|(digest, bytes)| digest.is_start_of(&bytes))
            {
                return Ok(());
            }
            if is_same(&version, &digests) {
                writer.mend(version);
                break;
            }
        }

        writer.kept_at = Some(original.kept_at.into());
        let segments = (0..digests.len() as u32).map(|index| {
            let items =
                source.shared.database.read(|it| pieces::items_of_segment(it, original.row, index))?;
            Ok::<_, Error>(Segment { bytes: reader.segment(original.row, index)?.to_vec(), items })
        });
        writer.write(0, segments, Extent::Whole, &mut self.scrubber)?;
        // The other store's importer may have been an older one, and the next command must then notice.
        OriginalWriter::commit(&mut [writer], sources::watch::invalidate)
    }
}

fn originals_in(store: &Store, id: SessionId) -> Result<Vec<Original>> {
    store.shared.database.read(|connection| {
        let key = connection.column::<Key>("SELECT key FROM sessions WHERE id = ?", [id])?.pop();
        key.map_or(Ok(Vec::new()), |key| originals::of_session(connection, key))
    })
}

fn is_same(version: &Version, digests: &[Digest]) -> bool {
    version.segments.iter().map(|segment| &segment.digest).eq(digests)
}

/// Whether `version` has the segments with these digests, apart from the last, for which it has one as long or longer.
fn may_start_with(version: &Version, digests: &[Digest]) -> bool {
    let Some((last, before)) = digests.split_last() else { return false };
    let is_long_enough =
        version.segments.get(before.len()).is_some_and(|segment| segment.digest.bytes >= last.bytes);
    is_long_enough && version.segments.iter().zip(before).all(|(segment, digest)| segment.digest == *digest)
}
