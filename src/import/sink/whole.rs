//! Reading a file that its agent rewrites whole, within the import's budget.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use serde::Deserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Sink;
use crate::import::error::{SourceResult, invalid};
use crate::import::source::documents::each_list;
use crate::import::source::lines::MAX_LINE_BYTES;
use crate::sys::{decode, json};

impl Sink {
    /// All of a file that has to be read at once, as UTF-8.
    pub(crate) fn whole(&mut self, path: &Path) -> SourceResult<Vec<u8>> {
        self.afford_whole(path)?;
        let mut bytes = Vec::new();
        decode::reader(File::open(path)?).take(MAX_LINE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn afford_whole(&mut self, path: &Path) -> SourceResult {
        match path.metadata()?.len() {
            bytes @ ..=MAX_LINE_BYTES => self.afford(bytes),
            _ => Err(invalid("it is over the limit of 256 MiB for a file that is read at once")),
        }
    }

    /// The JSON in a file. An empty one, as its program leaves for a moment when it saves, is null.
    pub(crate) fn document(&mut self, path: &Path) -> SourceResult<Value> {
        match self.whole(path)?.trim_ascii() {
            [] => Ok(Value::Null),
            bytes => json::parse(bytes).map_err(|error| invalid(format!("it is not whole JSON: {error}"))),
        }
    }

    /// Has `read` write each conversation of an export. Only one is in memory at a time.
    pub(crate) fn each_conversation(
        &mut self,
        path: &Path,
        mut read: impl FnMut(&Value, &mut Self) -> SourceResult,
    ) -> SourceResult {
        each_list(path, |list, bytes| {
            self.afford(bytes)?;
            let room = Cell::new(MAX_LINE_BYTES);
            let mut fault = None;
            let take = |conversation: &RawValue| {
                room.set(MAX_LINE_BYTES);
                match json::parse(conversation.get().as_bytes()) {
                    Ok(conversation) => fault = read(&conversation, self).err(),
                    Err(_) => self.report.skipped_records += 1,
                }
                fault.is_none()
            };
            let reader = BufReader::with_capacity(
                64 << 10,
                LimitedReader { reader: decode::reader(list), room: &room },
            );
            let streamed = serde_json::Deserializer::from_reader(reader).deserialize_seq(Elements(take));
            fault.map_or(Ok(()), Err)?;
            streamed.map_err(|error| invalid(format!("it cannot be read to its end: {error}")))
        })
    }
}

/// Fails once it has used up its `room`.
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

/// Gives each element of a list to a function, until that returns false.
struct Elements<F>(F);

impl<'de, F: FnMut(&RawValue) -> bool> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of conversations")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(element) = list.next_element::<Box<RawValue>>()? {
            if !self.0(&element) {
                return Err(de::Error::custom("it was stopped"));
            }
        }
        Ok(())
    }
}
