//! Streaming a payload out, a checked frame at a time.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::frames::{self, Frame};
use crate::model::content::Payload;
use crate::model::error::{Error, IoContext, Result};
use crate::sys::files;

pub(in crate::store) struct PayloadReader {
    path: PathBuf,
    file: File,
    payload: Payload,
    frames: Vec<Frame>,
    next: usize,
    offset: u64,
    /// The hash of everything read so far. It is dropped once a frame is skipped.
    hash: Option<Sha256>,
}

impl PayloadReader {
    pub(in crate::store) fn open(path: PathBuf, payload: Payload) -> Result<Self> {
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::MissingPayload { path }),
            opened => opened.on("read", &path)?,
        };
        let Some(frames) = frames::read_table(&file, &payload).on("read", &path)? else {
            return Err(Error::DamagedPayload {
                path,
                reason: "it is cut short, or is not the file that was saved".into(),
            });
        };
        Ok(Self { path, file, payload, frames, next: 0, offset: 0, hash: Some(Sha256::new()) })
    }

    /// Skips the whole frames within the next `bytes`, and returns how many bytes that was.
    pub(in crate::store) fn skip_bytes(&mut self, bytes: u64) -> u64 {
        self.skip_frames(bytes, |frame| frame.bytes)
    }

    /// Skips the whole frames within the next `chars`, and returns how many characters that was.
    pub(in crate::store) fn skip_chars(&mut self, chars: u64) -> u64 {
        self.skip_frames(chars, |frame| frame.chars)
    }

    fn skip_frames(&mut self, most: u64, size: fn(&Frame) -> u32) -> u64 {
        let mut skipped = 0;
        while let Some(frame) =
            self.frames.get(self.next).filter(|frame| skipped + u64::from(size(frame)) <= most)
        {
            skipped += u64::from(size(frame));
            self.offset += u64::from(frame.file_bytes);
            self.next += 1;
            self.hash = None;
        }
        skipped
    }

    fn read(&mut self, frame: Frame) -> Result<Vec<u8>> {
        let mut stored = vec![0; frame.file_bytes as usize];
        files::read_at(&self.file, &mut stored, self.offset).on("read", &self.path)?;
        self.offset += u64::from(frame.file_bytes);
        self.next += 1;

        let damaged =
            |reason: &str| Error::DamagedPayload { path: self.path.clone(), reason: reason.to_lowercase() };
        let bytes = zstd::bulk::decompress(&stored, frame.bytes as usize)
            .map_err(|error| damaged(&error.to_string()))?;
        if bytes.len() != frame.bytes as usize {
            return Err(damaged("a frame has the wrong size"));
        }
        if let Some(hash) = &mut self.hash {
            hash.update(&bytes);
            if self.next == self.frames.len() && hash.finalize_reset()[..] != self.payload.sha256 {
                return Err(damaged("its content does not match its name"));
            }
        }
        Ok(bytes)
    }
}

impl Iterator for PayloadReader {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let frame = *self.frames.get(self.next)?;
        Some(self.read(frame).inspect_err(|_| self.frames.clear()))
    }
}
