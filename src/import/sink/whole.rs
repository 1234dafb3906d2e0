//! Reading a file that its agent rewrites whole, within the import's budget.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use serde::Deserializer;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Sink;
use crate::import::error::{SourceResult, invalid};
use crate::import::source::documents::each_list;
use crate::import::source::elements::Elements;
use crate::import::source::lines::{Lines, MAX_RECORD_BYTES};
use crate::sys::{decode, json};

const BUFFER_BYTES: usize = 64 << 10;

impl Sink {
    /// Reads a whole file into memory, as UTF-8.
    pub(crate) fn whole(&mut self, path: &Path) -> SourceResult<Vec<u8>> {
        self.charge_file(path)?;
        let mut bytes = Vec::new();
        decode::reader(File::open(path)?).take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Charges the budget for reading a whole file. Fails if the file is too large for that.
    pub(crate) fn charge_file(&mut self, path: &Path) -> SourceResult {
        match path.metadata()?.len() {
            bytes @ ..=MAX_RECORD_BYTES => self.charge(bytes),
            _ => Err(invalid("it is over the limit of 256 MiB for a file that is read at once")),
        }
    }

    /// Reads a file as one JSON value. An empty file gives null, because an agent empties its file for a
    /// moment when it saves.
    pub(crate) fn document(&mut self, path: &Path) -> SourceResult<Value> {
        match self.whole(path)?.trim_ascii() {
            [] => Ok(Value::Null),
            bytes => json::parse(bytes).map_err(|error| invalid(format!("it is not whole JSON: {error}"))),
        }
    }

    /// Reads all the records of a JSON Lines file, for a format that cannot be read from a bookmark.
    pub(crate) fn records(&mut self, path: &Path) -> SourceResult<Vec<Value>> {
        self.charge_file(path)?;
        let mut lines = Lines::open(path)?;
        let mut records = Vec::new();
        while let Some(record) = lines.next()? {
            records.push(record);
        }
        self.note_skipped(lines);
        Ok(records)
    }

    /// Calls `read` for each conversation of an export. Only one conversation is parsed at a time.
    pub(crate) fn each_conversation(
        &mut self,
        path: &Path,
        mut read: impl FnMut(&Value, &mut Self) -> SourceResult,
    ) -> SourceResult {
        each_list(path, |list, bytes| {
            self.charge(bytes)?;
            let room = Cell::new(MAX_RECORD_BYTES);
            let mut fault = None;
            let take = &mut |conversation: Box<RawValue>| {
                room.set(MAX_RECORD_BYTES);
                match json::parse(conversation.get().as_bytes()) {
                    Ok(parsed) => {
                        let keep = |sink: &mut Self| sink.keep_record("json", conversation.get().as_bytes());
                        fault = read(&parsed, self).and_then(|()| keep(self)).err();
                    }
                    Err(_) => self.report.skipped_records += 1,
                }
                fault.is_none()
            };
            let reader = BufReader::with_capacity(
                BUFFER_BYTES,
                LimitedReader { reader: decode::reader(list), room: &room },
            );
            let conversations = Elements { name: "conversations", take };
            let streamed = serde_json::Deserializer::from_reader(reader).deserialize_seq(conversations);
            if let Some(fault) = fault {
                return Err(fault);
            }
            streamed.map_err(|error| invalid(format!("it cannot be read to its end: {error}")))
        })
    }
}

/// A reader that fails once it has read more than `room` bytes. The caller refills `room` for each
/// conversation.
struct LimitedReader<'a, R> {
    reader: R,
    room: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.reader.read(buffer)?;
        let room = self.room.get().checked_sub(bytes as u64);
        self.room.set(room.ok_or_else(|| io::Error::other("a conversation is over the limit of 256 MiB"))?);
        Ok(bytes)
    }
}
